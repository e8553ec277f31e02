//! Notices that the user has switched branch while a change waits, so that it is not written there without a word.

use countersign_host::draft::branch_name;
use countersign_host::git::CheckedOut;
use countersign_protocol::Level;

use super::context::Context;
use crate::editor::Notice;
use crate::failure::{Result, fail};
use crate::project::Project;

pub struct BranchSwitch {
    checked_out: CheckedOut,
    was: String,
    /// As the user was last told.
    now: String,
}

impl BranchSwitch {
    /// Blocks. `None` outside a repository.
    pub fn from_now(project: &Project) -> Option<Self> {
        let checked_out = project.git.checked_out(project.root())?;
        checked_out.now().map(|was| Self::since(checked_out, was))
    }

    pub fn since(checked_out: CheckedOut, was: String) -> Self {
        Self { checked_out, now: was.clone(), was }
    }

    /// Tells the user of a switch that is news, and says whether the warning has changed.
    pub fn look(&mut self, cx: &Context) -> bool {
        let is_changed = self.read();
        if let Some(warning) = self.warning().filter(|_| is_changed) {
            cx.editor.tell(Notice::new(Level::Warning, warning));
        }
        is_changed
    }

    /// Fails once if the user is about to write on a branch that they have not been warned of.
    pub fn check(&mut self) -> Result<()> {
        match (self.read(), self.warning()) {
            (true, Some(warning)) => fail!("Nothing was written. {warning}"),
            _ => Ok(()),
        }
    }

    pub fn warning(&self) -> Option<String> {
        let (was, now) = (branch_name(&self.was), branch_name(&self.now));
        (self.was != self.now).then(|| {
            format!(
                "This was made on {was}, and you have switched to {now}. Approving writes it there."
            )
        })
    }

    fn read(&mut self) -> bool {
        self.checked_out.now().is_some_and(|now| std::mem::replace(&mut self.now, now) != self.now)
    }
}
