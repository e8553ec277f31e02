//! The deny rules on files, for what does not pass the gate as a call: attachments, imports, landings and undo.

use std::path::Path;

use countersign_core::action::{Action, Fate, Mode, ReadExtent};
use countersign_core::verdict::{Decider, Verdict};
use countersign_host::disk;
use countersign_policy::gate::{self, Context, Sandboxing};
use countersign_policy::rules::{Effect, Pattern, Rule};

use crate::failure::Result;
use crate::project::Project;

pub struct Denied<'a> {
    project: &'a Project,
    rules: Vec<Rule>,
}

impl<'a> Denied<'a> {
    /// A conversation's own rules only ever allow, so the project's and the config's are all that count.
    pub fn load(project: &'a Project) -> Result<Self> {
        let stored = project.rules.all()?.into_iter().map(|entry| entry.rule);
        Ok(Self { project, rules: stored.chain(project.configured()?.deny).collect() })
    }

    pub fn folders(&self) -> impl Iterator<Item = &Path> {
        self.rules.iter().filter_map(|rule| match (rule.effect, &rule.pattern) {
            (Effect::Deny, Pattern::Read { folder }) => Some(folder.as_path()),
            _ => None,
        })
    }

    /// The rule that forbids reading the file at `real`, which was reached as `named`.
    pub fn rule_against(&self, named: &Path, real: &Path) -> Option<String> {
        self.rule_on(&Action::Read {
            path: real.into(),
            named: Some(named.into()),
            extent: ReadExtent::File,
            pattern: None,
        })
    }

    /// Why an edit of this file would be refused, as a clause. With `heeds_mode` false, it may be read-only.
    pub fn bar_to_writing(&self, relative: &Path, heeds_mode: bool) -> Option<String> {
        let path = self.project.root().join(relative);
        let is_read_only = heeds_mode && disk::is_read_only(&path);
        let rule =
            self.rule_on(&Action::Edit { path, named: None, fate: Fate::Stays, is_held: false });
        let forbidden = rule.map(|rule| format!("a rule forbids changing it: {rule}"));
        forbidden.or(is_read_only.then(|| "it is read-only".into()))
    }

    fn rule_on(&self, action: &Action) -> Option<String> {
        self.rules.iter().find(|rule| rule.effect == Effect::Deny)?;
        let context = Context {
            workspace: self.project.root(),
            // The rules hold wherever the file is.
            included: &["/".into()],
            temporary: &[],
            installed: &[],
            is_confined: false,
            home: &self.project.setup.folders.home,
            mode: Mode::Confirm,
            rules: &self.rules,
            hidden: &[],
            public: &[],
            contentless: &[],
            sandbox: &Sandboxing::Off,
        };
        match gate::judge(action, None, &context) {
            Verdict::Refuse { by: Decider::Rule { rules }, .. } => Some(rules.join(", ")),
            _ => None,
        }
    }
}
