//! Takes the kernel's reports, and passes those that concern the workspace to the recorder.
//!
//! It never waits for the recorder: until a report has been taken, a signal would make its call fail with `EINTR`.

use std::cell::RefCell;
use std::collections::HashSet;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock, mpsc};

use countersign_core::change::{LeftOut, Why};

use super::calls::{Caller, OLD_FORMS, OPEN_FOR_WRITING, OPENS, OTHER_WRITES};
use super::inbox::{Effect, Message, Write};
use super::rebuilt::Rebuilt;
use super::repositories::may_be_gits;
use super::writers::Thread;
use crate::process::channel;
use crate::sandbox::Restrictions;
use crate::sandbox::reports::Reports;
use crate::sandbox::seccomp::{self, ARCHITECTURE};

/// How often the keeper is told the number of a call.
pub(super) const REPORT_EVERY: u64 = 512;

pub(super) fn is_possible() -> bool {
    static IS_POSSIBLE: OnceLock<bool> = OnceLock::new();
    *IS_POSSIBLE.get_or_init(|| {
        // A filter ends with the thread that it was put on.
        let trial = std::thread::Builder::new().spawn(|| filter().map(drop));
        Restrictions::CAN_FILTER_CALLS
            && Caller::can_be_read()
            && trial.is_ok_and(|it| it.join().is_ok_and(|it| it.is_ok()))
    })
}

pub(super) fn filter() -> io::Result<OwnedFd> {
    let others = [OTHER_WRITES, OLD_FORMS].concat();
    seccomp::install_reporting(&seccomp::writes_filter(OPENS, OPEN_FOR_WRITING, &others))
}

pub(super) fn is_gits_lock(root: &Path, path: &Path) -> bool {
    may_be_gits(root, path) && path.extension().is_some_and(|it| it == "lock")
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
        let write = match call.data.arch {
            ARCHITECTURE => Caller(call.pid).write(&call.data),
            _ => Err(io::ErrorKind::Unsupported.into()),
        };
        match write {
            Ok(Some(write)) if self.concerns_us(&write) => {
                let (reports, id) = (self.reports.clone(), call.id);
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

    fn concerns_us(&self, Write { path, effect }: &Write) -> bool {
        let is_ours = |path: &Path| match path.strip_prefix(&self.root) {
            Err(_) => may_be_gits(&self.root, path),
            Ok(relative) => {
                let Some(folder) = self.rebuilt.around(relative, *effect == Effect::MakesFolder)
                else {
                    return true;
                };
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
