//! The keeper: the parent of one program, which ends that program's whole tree when Countersign lets go or dies.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use countersign_core::limits::STOP_GRACE_TIME;
use rustix::process::{Pid, Signal, WaitOptions};
use tokio::io::AsyncReadExt;
use tokio::signal::unix::{SignalKind, signal};

use super::job::{Job, Preparation, Report, Streams};
use super::launch::CONTROL_FD;
use super::program::{ForkedChild, adopt_stdio};
use super::{channel, tree};

/// How often a tree that is being ended is looked at.
const ENDING_POLL: Duration = Duration::from_millis(5);

pub(crate) fn run() -> io::Result<i32> {
    serve(&take_control()?).map(|()| 0)
}

/// Waits for a job, and returns once its whole tree has ended.
pub(crate) fn serve(control: &UnixStream) -> io::Result<()> {
    let (Preparation { restrictions, reporting, wants_greeting }, _) = channel::receive(control)?;
    if wants_greeting {
        channel::send(control, &(), &[])?;
    }
    let has_tap = reporting.is_some();
    let forked = restrictions
        .prepare(reporting)
        .and_then(|(steps, serve)| Ok((ForkedChild::fork(steps)?, serve)));
    // The runtime and its first handler are made while there is nothing else to do.
    block_on(async {
        let child_changed = signal(SignalKind::child())?;
        let (job, tap, _held_input) = match receive_job(control, has_tap) {
            Ok(received) => received,
            Err(error) => return forked.map(|(child, _)| child.end()).and(Err(error)),
        };
        let stop = stop_requested(control)?;
        // A failure is told only now, on the job's own standard error.
        let (child, serve) = forked?;
        let program = child.start(&job)?;
        serve(tap);
        let tree = Tree { program, control, may_linger: job.may_linger, exited: false };
        drop(job);
        release_stdio();
        keep(tree, child_changed, stop).await;
        Ok(())
    })?
}

/// Returns the job, its tap, and the input that is to be held open.
fn receive_job(
    control: &UnixStream,
    has_tap: bool,
) -> io::Result<(Job, Option<OwnedFd>, Option<OwnedFd>)> {
    let ((job, streams), mut fds) = channel::receive::<(Job, Streams)>(control)?;
    let mut held_input = None;
    match streams {
        Streams::KeepersOwn => {}
        Streams::HeldInput => held_input = (!fds.is_empty()).then(|| fds.remove(0)),
        Streams::Brought => fds = adopt_stdio(fds)?,
    }
    let tap = if has_tap { fds.pop() } else { None };
    Ok((Job { extra_fd: fds.pop(), ..job }, tap, held_input))
}

/// Takes the socket to Countersign, and shields this process from the programs that share its sandbox.
pub(crate) fn take_control() -> io::Result<UnixStream> {
    // SAFETY: `fcntl` only asks whether the descriptor is open.
    if unsafe { libc::fcntl(CONTROL_FD, libc::F_GETFD) } < 0 {
        return Err(io::Error::other("this option is for Countersign's own use"));
    }
    // SAFETY: it is open, and a helper calls this once, before it opens anything else.
    let control = unsafe { UnixStream::from_raw_fd(CONTROL_FD) };
    channel::close_on_exec(&control)?;
    #[cfg(target_os = "linux")]
    {
        rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable)?;
        close_inherited();
    }
    adopt_orphans()?;
    Ok(control)
}

/// Has the orphans below this process become its children, where the system can do that.
pub(crate) fn adopt_orphans() -> io::Result<()> {
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    Ok(())
}

/// Descriptors left open by an editor or by the sandbox program would be a way out of the sandbox.
#[cfg(target_os = "linux")]
fn close_inherited() {
    let entries = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let open: Vec<i32> =
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for fd in open.into_iter().filter(|fd| *fd > CONTROL_FD) {
        // SAFETY: nothing in this process owns a descriptor above the control socket yet.
        unsafe { libc::close(fd) };
    }
}

pub(crate) fn block_on<T>(future: impl Future<Output = T>) -> io::Result<T> {
    Ok(tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(future))
}

/// Completes when Countersign closes its end, or dies.
pub(crate) async fn released(control: &UnixStream) -> io::Result<()> {
    control.set_nonblocking(true)?;
    tokio::net::UnixStream::from_std(control.try_clone()?)?.read(&mut [0]).await.map(drop)
}

/// Catches the signals that ask a process to end, from now on.
fn stop_requested(control: &UnixStream) -> io::Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut hangup = signal(SignalKind::hangup())?;
    Ok(async move {
        tokio::select! {
            _ = released(control) => {}
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
            _ = hangup.recv() => {}
        }
    })
}

async fn keep(
    mut tree: Tree<'_>,
    mut child_changed: tokio::signal::unix::Signal,
    stop: impl Future<Output = ()>,
) {
    let mut stop = std::pin::pin!(stop);
    while tree.reap() && (tree.may_linger || !tree.exited) {
        tokio::select! {
            _ = child_changed.recv() => {}
            () = tokio::time::sleep(STOP_GRACE_TIME), if tree.exited && !tree::ADOPTS_ORPHANS => {}
            () = &mut stop => break,
        }
    }
    tree.end();
}

/// Lets the other end of a pipe see its end as soon as the program closes it.
fn release_stdio() {
    if let Ok(null) = File::options().read(true).write(true).open("/dev/null") {
        let _ = (
            rustix::stdio::dup2_stdin(&null),
            rustix::stdio::dup2_stdout(&null),
            rustix::stdio::dup2_stderr(&null),
        );
    }
}

struct Tree<'a> {
    program: Pid,
    control: &'a UnixStream,
    may_linger: bool,
    exited: bool,
}

impl Tree<'_> {
    /// Collects the dead, reports the program's exit, and says whether anything still runs.
    fn reap(&mut self) -> bool {
        let mut wait_status = None;
        let has_children = reap_children(|pid, status| {
            if pid == self.program {
                wait_status = Some(status);
            }
        });
        let alive = has_children
            || !tree::ADOPTS_ORPHANS
                && rustix::process::test_kill_process_group(self.program).is_ok();
        if let Some(wait_status) = wait_status {
            self.exited = true;
            // Countersign may be dead, and the tree must end all the same.
            let _ = self
                .control
                .write_all(&Report { wait_status, lingering: alive && self.may_linger }.encode());
        }
        alive
    }

    fn end(&mut self) {
        self.may_linger = false;
        let program = self.program;
        let mut known = Vec::new();
        let send = |signal| {
            if tree::ADOPTS_ORPHANS {
                known.clear();
            }
            // Where orphans are not adopted, those seen earlier and the program's group are all that can be found.
            let found: Vec<_> = tree::descendants(rustix::process::getpid())
                .into_iter()
                .filter(|pid| !known.contains(pid))
                .collect();
            known.extend(found);
            for pid in &known {
                let _ = rustix::process::kill_process(*pid, signal);
            }
            if !tree::ADOPTS_ORPHANS {
                let _ = rustix::process::kill_process_group(program, signal);
            }
        };
        end_all(|| self.reap(), send);
    }
}

/// Collects every dead child, and says whether a living one is left.
pub(crate) fn reap_children(mut on_exit: impl FnMut(Pid, i32)) -> bool {
    loop {
        match rustix::io::retry_on_intr(|| rustix::process::wait(WaitOptions::NOHANG)) {
            Ok(Some((pid, status))) => on_exit(pid, status.as_raw()),
            Ok(None) => return true,
            Err(_) => return false,
        }
    }
}

/// SIGTERM, then SIGKILL until nothing is alive. A process that may not be signalled is given up on.
pub(crate) fn end_all(mut alive: impl FnMut() -> bool, mut send: impl FnMut(Signal)) {
    if !alive() {
        return;
    }
    send(Signal::TERM);
    send(Signal::CONT);
    let started = Instant::now();
    while alive() && started.elapsed() < STOP_GRACE_TIME * 5 {
        if started.elapsed() >= STOP_GRACE_TIME {
            send(Signal::KILL);
        }
        std::thread::sleep(ENDING_POLL);
    }
}
