//! Takes the kernel's reports, and passes those that concern the workspace to the recorder.
//!
//! It never waits for the recorder: until a report has been taken, a signal can interrupt its call.

use std::cell::RefCell;
use std::collections::HashSet;
use std::io;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock, mpsc};

use countersign_core::change::{LeftOut, Why};

use super::calls::Caller;
use super::inbox::{Effect, Message, Write};
use super::rebuilt::Rebuilt;
use super::repositories::{is_git, is_gits_lock, may_be_gits};
use super::writers::Thread;
use super::{filter, signals};
use crate::process::channel;
use crate::sandbox::Restrictions;
use crate::sandbox::reports::Reports;

/// How often the keeper is told the number of a call.
pub(super) const REPORT_EVERY: u64 = 512;

pub(super) fn is_possible() -> bool {
    static IS_POSSIBLE: OnceLock<bool> = OnceLock::new();
    *IS_POSSIBLE.get_or_init(|| {
        // A filter ends with the thread that it was put on.
        let trial = std::thread::Builder::new().spawn(|| filter::install().map(drop));
        Restrictions::CAN_FILTER_CALLS
            && Caller::can_be_read()
            && trial.is_ok_and(|it| it.join().is_ok_and(|it| it.is_ok()))
    })
}

pub(super) fn start(
    socket: UnixStream,
    root: PathBuf,
    rebuilt: Rebuilt,
    recorder: mpsc::Sender<Message>,
) -> io::Result<()> {
    channel::send(&socket, &root.as_os_str(), &[])?;
    std::thread::Builder::new().spawn(move || {
        if let Some(reports) = Reports::receive(&socket).map(Arc::new) {
            let (recorder, named) = (recorder.clone(), RefCell::default());
            let listener = Listener { reports, root, rebuilt, recorder, named };
            let mut reported = None::<u64>;
            while let Some(call) = listener.reports.next() {
                if reported.is_none_or(|id| call.id.wrapping_sub(id) >= REPORT_EVERY) {
                    reported = channel::send(&socket, &call.id, &[]).ok().map(|()| call.id);
                }
                listener.pass_on(call);
            }
        }
        let _ = recorder.send(Message::Ended);
    })?;
    Ok(())
}

struct Listener {
    reports: Arc<Reports>,
    root: PathBuf,
    rebuilt: Rebuilt,
    recorder: mpsc::Sender<Message>,
    /// The rebuilt folders that the recorder has been told of.
    named: RefCell<HashSet<PathBuf>>,
}

impl Listener {
    fn pass_on(&self, call: libc::seccomp_notif) {
        let (reports, id) = (self.reports.clone(), call.id);
        match filter::name(&call.data) {
            Some("rt_sigaction") if Caller(call.pid).sets_interrupting_handler(&call.data) => {
                return signals::guard(call.pid, move || reports.let_go_on(id));
            }
            Some("ptrace") => {
                return signals::make_way(call.pid, &call.data, move || reports.let_go_on(id));
            }
            _ => {}
        }
        match Caller(call.pid).write(&call.data) {
            Ok(Some(write)) if self.concerns_us(&write, call.pid) => {
                // Git would get the signal between making the lock and noting it, and leave the lock behind.
                let locker = (write.effect == Effect::Creates
                    && is_gits_lock(&self.root, &write.path))
                .then_some(Caller(call.pid));
                let answer = Box::new(move |may_go_on| {
                    match may_go_on && !locker.is_some_and(|it| it.is_being_ended()) {
                        true => reports.let_go_on(id),
                        false => reports.answer(id, libc::EPERM),
                    }
                });
                let thread = Thread::new(call.pid, call.data.nr, call.data.args);
                if self.recorder.send(Message::Write(write, thread, answer)).is_err() {
                    self.reports.answer(call.id, libc::EIO);
                }
                return;
            }
            Err(_) if self.reports.is_waiting(call.id) => self.name(PathBuf::new(), Why::Unwatched),
            _ => {}
        }
        self.reports.let_go_on(call.id);
    }

    fn concerns_us(&self, Write { path, effect }: &Write, thread: u32) -> bool {
        // What git checks out is tracked, whatever it is called.
        if let (Effect::MakesFolder, Ok(folder)) = (effect, path.strip_prefix(&self.root))
            && self.rebuilt.around(folder, true) == Some(folder)
            && is_git(thread)
        {
            self.rebuilt.set(folder, false);
        }
        let is_ours = |path: &Path| match path.strip_prefix(&self.root) {
            Err(_) => may_be_gits(&self.root, path),
            Ok(relative) => {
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
            Effect::Removes if is_gits_lock(&self.root, path) => false,
            Effect::Moves { from, .. } => is_ours(from) | is_ours(path),
            _ => is_ours(path),
        }
    }

    fn name(&self, path: PathBuf, why: Why) {
        let _ = self.recorder.send(Message::LeftOut(LeftOut { path, why }));
    }
}
