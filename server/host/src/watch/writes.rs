//! Passes the writes that concern the workspace to the recorder, and lets the others go on at once.

use std::cell::RefCell;
use std::collections::HashSet;
#[cfg(target_os = "linux")]
use std::path::Path;
use std::path::PathBuf;
use std::sync::mpsc;

use countersign_core::scope::Scope;

use super::inbox::Message;
use super::rebuilt::Rebuilt;
use crate::sandbox::Fence;
#[cfg(target_os = "linux")]
use {
    super::calls::Caller,
    super::inbox::{Effect, Write},
    super::on_behalf,
    super::repositories::{is_git, is_gits_lock, may_be_gits},
    super::writers::Thread,
    crate::sandbox::reports::Reports,
    countersign_core::change::{LeftOut, Why},
    rustix::process::Pid,
    std::sync::Arc,
};

/// The end of a watch that takes the kernel's reports. Dropping it ends the watch.
#[cfg_attr(not(target_os = "linux"), expect(dead_code))]
pub struct Writes {
    pub(super) scope: Scope,
    fence: Fence,
    rebuilt: Rebuilt,
    recorder: mpsc::Sender<Message>,
    /// The rebuilt folders that the recorder has been told of.
    named: RefCell<HashSet<PathBuf>>,
}

impl Drop for Writes {
    fn drop(&mut self) {
        let _ = self.recorder.send(Message::Ended);
    }
}

impl Writes {
    pub(super) fn new(
        scope: Scope,
        fence: Fence,
        rebuilt: Rebuilt,
        recorder: mpsc::Sender<Message>,
    ) -> Self {
        Self { scope, fence, rebuilt, recorder, named: RefCell::default() }
    }
}

#[cfg(target_os = "linux")]
impl Writes {
    pub(super) fn pass_on(
        &self,
        reports: Arc<Reports>,
        call: libc::seccomp_notif,
        keeper: Option<Pid>,
    ) {
        match Caller(call.pid).write(&call.data, Some(&self.scope.root)) {
            Ok(Some(write)) if on_behalf::carry_out(&self.fence, &reports, &call, &write) => return,
            Ok(Some(write)) if self.concerns_us(&write, call.pid) => {
                // Git would get the signal between making the lock and noting it, and leave the lock behind.
                let locker = (write.effect == Effect::Creates
                    && is_gits_lock(&self.scope.root, &write.path))
                .then_some(Caller(call.pid));
                let for_answer = reports.clone();
                let answer = Box::new(move |may_go_on| {
                    match may_go_on && !locker.is_some_and(|it| it.is_being_ended()) {
                        true => for_answer.let_go_on(call.id),
                        false => for_answer.answer(call.id, libc::EPERM),
                    }
                });
                let thread = Thread::new(call.pid, call.data.nr, call.data.args, keeper);
                if self.recorder.send(Message::Write(write, thread, answer)).is_err() {
                    reports.answer(call.id, libc::EIO);
                }
                return;
            }
            Err(_) if reports.is_waiting(call.id) => self.name(PathBuf::new(), Why::Unwatched),
            _ => {}
        }
        reports.let_go_on(call.id);
    }

    fn concerns_us(&self, Write { path, effect }: &Write, thread: u32) -> bool {
        // What git checks out is tracked, whatever it is called.
        if let (Effect::MakesFolder, Some(folder)) = (effect, self.scope.name_of(path))
            && self.rebuilt.around(folder, true) == Some(folder)
            && is_git(thread)
        {
            self.rebuilt.set(folder, false);
        }
        let is_ours = |path: &Path| match self.scope.name_of(path) {
            None => {
                self.note_if_stopped(path, effect);
                may_be_gits(&self.scope.root, path)
            }
            Some(relative) => {
                let Some(folder) = self.rebuilt.around(relative, *effect == Effect::MakesFolder)
                else {
                    return true;
                };
                if folder == relative && matches!(effect, Effect::Moves { .. }) {
                    return true;
                }
                if self.named.borrow_mut().insert(folder.into()) {
                    self.name(folder.into(), Why::Rebuilt);
                }
                false
            }
        };
        match effect {
            Effect::Removes if is_gits_lock(&self.scope.root, path) => false,
            Effect::Moves { from, .. } => is_ours(from) | is_ours(path),
            _ => is_ours(path),
        }
    }

    /// A call that would fail outside the sandbox too is not the sandbox's doing.
    fn note_if_stopped(&self, path: &Path, effect: &Effect) {
        let may_write = |it: &Path| rustix::fs::access(it, rustix::fs::Access::WRITE_OK).is_ok();
        let would_work = || match (effect, path.symlink_metadata().is_ok()) {
            (Effect::Creates | Effect::MakesFolder | Effect::Links(_), true) => false,
            (Effect::Removes | Effect::SetsMode, false) => false,
            (Effect::Appends | Effect::Overwrites | Effect::SetsMode, true) => may_write(path),
            _ => path.parent().is_some_and(may_write),
        };
        if self.fence.forbids(path) && would_work() {
            self.fence.note_stopped(path);
        }
    }

    fn name(&self, path: PathBuf, why: Why) {
        let _ = self.recorder.send(Message::LeftOut(LeftOut { path, why }));
    }
}
