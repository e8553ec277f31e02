//! The process namespace that one agent's commands share, so that one can stop a server that another started.
//! When the namespace's first process exits, the kernel ends all the others.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::{Child, Stdio};
use std::sync::mpsc;

use countersign_core::limits::{SANDBOX_PROBE_TIME, STOP_GRACE_TIME};
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::process::{Signal, getpid};
use tokio::signal::unix::{SignalKind, signal};

use super::reused::Reused;
use crate::helper;
use crate::process::{channel, keeper, launch};

pub(super) struct Namespaces {
    pub user: OwnedFd,
    pub processes: OwnedFd,
    /// The latest command's sandbox, which ends with these.
    pub reused: Option<Reused>,
    init: NamespaceHolder,
}

impl Namespaces {
    /// Blocking.
    pub fn start(around: &[OsString], joined: Vec<OwnedFd>) -> io::Result<Self> {
        let (init, [user, processes]) =
            NamespaceHolder::start(helper::SANDBOX_INIT, around, joined, Vec::new())?;
        Ok(Self { user, processes, reused: None, init })
    }

    /// The first process sends nothing after its greeting, so anything to read is its end.
    pub fn is_alive(&self) -> bool {
        rustix::event::poll(
            &mut [PollFd::new(&self.init.control, PollFlags::IN)],
            Some(&Timespec::default()),
        ) == Ok(0)
    }
}

/// A helper that greets with descriptors for its namespaces, and lives until it is dropped.
#[derive(Debug)]
pub(crate) struct NamespaceHolder {
    pub control: UnixStream,
    sandbox: Option<Child>,
}

impl NamespaceHolder {
    /// Blocking.
    pub fn start<const N: usize>(
        role: &str,
        around: &[OsString],
        joined: Vec<OwnedFd>,
        fds: Vec<OwnedFd>,
    ) -> io::Result<(Self, [OwnedFd; N])> {
        let (mut command, control) = launch::helper_command(role, around, joined, fds)?;
        let mut sandbox =
            command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
        drop(command);
        control.set_read_timeout(Some(SANDBOX_PROBE_TIME))?;
        if let Ok(Ok(fds)) = channel::receive::<()>(&control).map(|((), fds)| fds.try_into()) {
            return Ok((Self { control, sandbox: Some(sandbox) }, fds));
        }
        drop(control);
        let _ = sandbox.kill();
        let complaint = sandbox.wait_with_output()?.stderr;
        Err(io::Error::other(String::from_utf8_lossy(&complaint).trim().to_owned()))
    }

    /// Blocks until the helper has exited, but not for long, as a command may have stopped it.
    pub fn end(mut self) {
        let _ = self.release().recv_timeout(STOP_GRACE_TIME);
    }

    /// The channel closes when the helper has exited.
    fn release(&mut self) -> mpsc::Receiver<()> {
        launch::stop(&self.control);
        let (running, exited) = mpsc::channel();
        if let Some(mut sandbox) = self.sandbox.take() {
            let _ = std::thread::Builder::new().spawn(move || {
                let _ = sandbox.wait();
                drop(running);
            });
        }
        exited
    }
}

impl Drop for NamespaceHolder {
    fn drop(&mut self) {
        self.release();
    }
}

/// The namespace's first process. Commands cannot signal it, so it ends even those that killed their keeper.
pub(crate) fn run_init() -> io::Result<i32> {
    // Anywhere else, signalling "every process" would reach the user's own.
    if !getpid().is_init() {
        return Err(io::Error::other("this option is for Countersign's own use"));
    }
    let control = keeper::take_control()?;
    let (user, processes) = (File::open("/proc/self/ns/user")?, File::open("/proc/self/ns/pid")?);
    channel::send(&control, &(), &[user.as_fd(), processes.as_fd()])?;

    keeper::block_on(async {
        let mut child_changed = signal(SignalKind::child())?;
        let mut released = std::pin::pin!(keeper::released(&control));
        loop {
            keeper::reap_children(|_, _| {});
            tokio::select! {
                _ = child_changed.recv() => {}
                _ = &mut released => return io::Result::Ok(()),
            }
        }
    })??;

    // SAFETY: `kill` touches no memory, and in this namespace "every process" is the commands.
    let signal_all = |signal| unsafe { libc::kill(-1, signal) } == 0;
    let alive = || keeper::reap_children(|_, _| {}) || signal_all(0);
    keeper::end_all(alive, |signal: Signal| _ = signal_all(signal.as_raw()));
    Ok(0)
}
