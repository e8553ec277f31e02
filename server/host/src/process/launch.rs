//! Starts a keeper, inside a sandbox if one is given, and hands it its job.

use std::ffi::OsString;
use std::io::{self, Read};
use std::mem;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use countersign_core::limits::AGENT_STDERR_BYTES;
use serde::Serialize;

use super::job::{Job, Preparation, Streams};
use super::running::Running;
use super::{Spec, channel};
use crate::helper;
use crate::sandbox::Restrictions;
use crate::watch::Tap;

/// Where a helper finds its socket to Countersign.
pub(crate) const CONTROL_FD: RawFd = 3;
/// Where a program finds [`Job::extra_fd`].
pub(crate) const EXTRA_FD: RawFd = 63;

/// How a sandbox encloses a program. The default encloses nothing.
#[derive(Debug, Default)]
pub struct Wrapping {
    /// Namespaces to join first. Each descriptor is above [`CONTROL_FD`].
    pub(crate) joined: Vec<OwnedFd>,
    /// A command line that the keeper's own is appended to.
    pub(crate) around_keeper: Vec<OsString>,
    /// Descriptors that `around_keeper` names by number. Each is above [`CONTROL_FD`].
    pub(crate) fds: Vec<OwnedFd>,
    /// The socket to a keeper that already waits in such a sandbox, which saves starting one.
    pub(crate) waiting: Option<UnixStream>,
    /// A command line that the program's own is appended to.
    pub(crate) around_program: Vec<OsString>,
    pub(crate) restrictions: Restrictions,
    /// Has the program's writes watched.
    pub tap: Option<Tap>,
}

pub(crate) struct Launch {
    pub job: Job,
    pub wrapping: Wrapping,
}

impl From<Spec> for Launch {
    fn from(spec: Spec) -> Self {
        let argv = [spec.program.path().into()].into_iter().chain(spec.args).collect();
        let wrapping = spec.confinement.unwrap_or_default();
        Self { job: Job::new(argv, spec.env, spec.cwd), wrapping }
    }
}

impl Launch {
    pub fn start(self, stdio: [Stdio; 3]) -> io::Result<Running> {
        let (keeper, control) = self.start_with(stdio, spawn_async)?;
        Running::new(Some(keeper), control)
    }

    /// The keeper holds the program's input open too. An agent would take its end for a denial, and go on with its turn.
    pub fn start_piped(mut self) -> io::Result<Running> {
        let (keeper, socket) =
            self.wrapping.start_keeper([(); 3].map(|()| Stdio::piped()), spawn_async)?;
        let input = Vec::from_iter(keeper.stdin.as_ref().map(AsFd::as_fd));
        let control = Control::prepare(socket, self.wrapping, false);
        let socket = control.hand_over(self.job, Streams::HeldInput, &input);
        Running::new(Some(keeper), socket)
    }

    /// `spawn` chooses between a blocking child and an asynchronous one.
    pub fn start_with<Child>(
        mut self,
        stdio: [Stdio; 3],
        spawn: impl FnOnce(Command) -> io::Result<Child>,
    ) -> io::Result<(Child, UnixStream)> {
        let (child, socket) = self.wrapping.start_keeper(stdio, spawn)?;
        let control = Control::prepare(socket, self.wrapping, false);
        Ok((child, control.hand_over(self.job, Streams::KeepersOwn, &[])))
    }
}

impl Wrapping {
    /// Uses up the part that goes around the keeper, and leaves the part that goes around its program.
    fn start_keeper<Child>(
        &mut self,
        [stdin, stdout, stderr]: [Stdio; 3],
        spawn: impl FnOnce(Command) -> io::Result<Child>,
    ) -> io::Result<(Child, UnixStream)> {
        let (joined, fds) = (mem::take(&mut self.joined), mem::take(&mut self.fds));
        let (mut command, control) =
            helper_command(helper::KEEPER, &self.around_keeper, joined, fds)?;
        command.stdin(stdin).stdout(stdout).stderr(stderr);
        Ok((spawn(command)?, control))
    }
}

fn spawn_async(command: Command) -> io::Result<tokio::process::Child> {
    tokio::process::Command::from(command).spawn()
}

/// Our end of a keeper that is being prepared, and what has to go with its job.
struct Control {
    socket: UnixStream,
    around_program: Vec<OsString>,
    tap: Option<Tap>,
}

impl Control {
    fn prepare(socket: UnixStream, wrapping: Wrapping, wants_greeting: bool) -> Self {
        let Wrapping { around_program, restrictions, tap, .. } = wrapping;
        let reporting = tap.as_ref().map(|tap| tap.reporting.clone());
        tell(&socket, &Preparation { restrictions, reporting, wants_greeting }, &[]);
        Self { socket, around_program, tap }
    }

    fn hand_over(self, mut job: Job, streams: Streams, fds: &[BorrowedFd]) -> UnixStream {
        job.argv.splice(..0, self.around_program);
        let tap = self.tap.as_ref().map(|tap| &*tap.socket);
        let others = job.extra_fd.iter().chain(tap).map(AsFd::as_fd);
        tell(&self.socket, &(&job, streams), &Vec::from_iter(fds.iter().copied().chain(others)));
        self.socket
    }
}

/// A sandbox that fails to start says why on standard error, which helps more than a broken pipe.
fn tell(keeper: &UnixStream, message: &impl Serialize, fds: &[BorrowedFd]) {
    if let Err(error) = channel::send(keeper, message, fds) {
        tracing::debug!(%error, "the keeper is not listening");
    }
}

/// A keeper that waits in its sandbox for a job. Dropping it ends it.
pub(crate) struct IdleKeeper {
    /// `None` if it is not our child.
    keeper: Option<tokio::process::Child>,
    control: Control,
}

impl IdleKeeper {
    /// Blocks until the keeper is in its sandbox. If the sandbox program gives up, the error is what that said.
    ///
    /// The sandbox program gets no stream of the job's, as it would hold that open for as long as anything lingers. The
    /// exception is a `terminal`: bubblewrap gives one a name in the sandbox only if it is its own output.
    pub fn start(mut wrapping: Wrapping, terminal: Option<OwnedFd>) -> io::Result<Self> {
        if let Some(socket) = wrapping.waiting.take() {
            return Ok(Self { keeper: None, control: Control::prepare(socket, wrapping, false) });
        }
        let (errors, to_errors) = io::pipe()?;
        let output = terminal.map_or_else(Stdio::null, Stdio::from);
        let (keeper, socket) =
            wrapping.start_keeper([Stdio::null(), output, to_errors.into()], spawn_async)?;
        let control = Control::prepare(socket, wrapping, true);
        if channel::receive::<()>(&control.socket).is_ok() {
            return Ok(Self { keeper: Some(keeper), control });
        }
        let mut said = Vec::new();
        errors.take(AGENT_STDERR_BYTES as u64).read_to_end(&mut said)?;
        Err(io::Error::other(match String::from_utf8_lossy(&said).trim() {
            "" => "its sandbox ended before it began",
            complaint => complaint,
        }))
    }

    pub fn run(self, job: Job, stdio: [BorrowedFd; 3]) -> io::Result<Running> {
        Running::new(self.keeper, self.control.hand_over(job, Streams::Brought, &stdio))
    }
}

/// A command for this executable in `role`, and our end of its control socket. Drop the command once it is spawned.
pub(crate) fn helper_command(
    role: &str,
    around: &[OsString],
    joined: Vec<OwnedFd>,
    fds: Vec<OwnedFd>,
) -> io::Result<(Command, UnixStream)> {
    let mut command;
    if let [program, args @ ..] = around {
        command = Command::new(program);
        command.args(args).arg(helper::executable()?);
    } else {
        command = Command::new(helper::running_image()?);
        command.arg0("countersign");
    }
    command.arg(role).env_clear().current_dir("/");

    let (ours, theirs) = UnixStream::pair()?;
    let theirs = above_control_fd(theirs)?;
    let prepare = move || {
        // A session of its own keeps the editor's terminal, and signals meant for our process group, away from the child.
        rustix::process::setsid()?;
        joined.iter().try_for_each(join_namespace)?;
        fds.iter().try_for_each(|fd| rustix::io::fcntl_setfd(fd, rustix::io::FdFlags::empty()))?;
        inherit_as(theirs.as_fd(), CONTROL_FD)
    };
    // SAFETY: the closure only makes system calls, which is allowed between fork and exec.
    unsafe { command.pre_exec(prepare) };
    Ok((command, ours))
}

#[cfg(target_os = "linux")]
fn join_namespace(namespace: &OwnedFd) -> io::Result<()> {
    Ok(rustix::thread::move_into_link_name_space(namespace.as_fd(), None)?)
}

#[cfg(not(target_os = "linux"))]
fn join_namespace(_: &OwnedFd) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// A copy of `fd` whose number cannot collide with the standard streams or the control socket.
pub(crate) fn above_control_fd(fd: impl AsFd) -> io::Result<OwnedFd> {
    Ok(rustix::io::fcntl_dupfd_cloexec(fd, CONTROL_FD + 1)?)
}

/// For use between fork and exec only, where nothing owns `number` any more.
pub(crate) fn inherit_as(fd: BorrowedFd<'_>, number: RawFd) -> io::Result<()> {
    // SAFETY: `fd` is open, and `dup2` touches no memory.
    if unsafe { libc::dup2(fd.as_raw_fd(), number) } < 0 {
        Err(io::Error::last_os_error())
    } else {
        Ok(())
    }
}

/// Tells the helper at the other end of `control` to end its tree, leaving the way back open for its report.
pub(crate) fn stop(control: impl AsFd) {
    // This fails only if the helper has already gone.
    let _ = rustix::net::shutdown(control, rustix::net::Shutdown::Write);
}
