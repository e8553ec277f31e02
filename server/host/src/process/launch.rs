//! Starts a keeper, inside a sandbox if one is given, and hands it its job.

use std::ffi::OsString;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};
use std::{io, mem};

use countersign_core::limits::AGENT_STDERR_BYTES;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncReadExt;

use super::{Spec, channel};
use crate::helper;
use crate::sandbox::Restrictions;
use crate::watch::Tap;

/// Where a helper finds its socket to Countersign.
pub(crate) const CONTROL_FD: RawFd = 3;
/// Where a program finds [`Launch::extra_fd`].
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

/// What a keeper runs. It travels over the socket, so the sandbox program and the keeper have an empty environment:
/// no secret shows in theirs, and no `LD_PRELOAD` acts on them.
#[derive(Serialize, Deserialize)]
pub(crate) struct Job {
    pub argv: Vec<OsString>,
    pub env: Vec<(OsString, OsString)>,
    pub cwd: OsString,
    pub may_linger: bool,
    pub restrictions: Restrictions,
    /// The standard streams come with it, ahead of [`Launch::extra_fd`].
    pub brings_stdio: bool,
    /// In their place, the writing end of its input comes with it. See [`Launch::start_piped`].
    pub holds_input: bool,
    /// A tap comes with it, last.
    pub is_watched: bool,
}

/// What a keeper says when its program has exited.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Report {
    pub wait_status: i32,
    /// Something that the program started still runs.
    pub lingering: bool,
}

impl Report {
    pub const BYTES: usize = 5;

    pub fn encode(self) -> [u8; Self::BYTES] {
        let [a, b, c, d] = self.wait_status.to_le_bytes();
        [a, b, c, d, self.lingering.into()]
    }

    /// With no whole report, the sandbox or the keeper itself failed, and its status stands in.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let &[a, b, c, d, lingering] = bytes else { return None };
        Some(Self { wait_status: i32::from_le_bytes([a, b, c, d]), lingering: lingering != 0 })
    }

    pub fn status(self) -> ExitStatus {
        ExitStatus::from_raw(self.wait_status)
    }
}

pub(crate) struct Launch {
    pub argv: Vec<OsString>,
    pub env: Vec<(OsString, OsString)>,
    pub cwd: PathBuf,
    pub wrapping: Wrapping,
    /// Whether what the program started may go on after it exits.
    pub may_linger: bool,
    pub extra_fd: Option<OwnedFd>,
}

impl From<Spec> for Launch {
    fn from(spec: Spec) -> Self {
        let argv = [spec.program.path().into()].into_iter().chain(spec.args).collect();
        let wrapping = spec.confinement.unwrap_or_default();
        Self { argv, env: spec.env, cwd: spec.cwd, wrapping, may_linger: false, extra_fd: None }
    }
}

impl Launch {
    pub fn start(self, stdio: [Stdio; 3]) -> io::Result<Running> {
        let (keeper, control) = self.start_with(stdio, spawn_async)?;
        Running::new(Some(keeper), control)
    }

    /// The keeper holds the program's input open too. An agent would take its end for a denial, and go on with its turn.
    pub fn start_piped(mut self) -> io::Result<Running> {
        let (keeper, control) =
            self.wrapping.start_keeper([(); 3].map(|()| Stdio::piped()), spawn_async)?;
        self.hand_over(&control, None, keeper.stdin.as_ref().map(AsFd::as_fd));
        Running::new(Some(keeper), control)
    }

    /// `spawn` chooses between a blocking child and an asynchronous one.
    pub fn start_with<Child>(
        mut self,
        stdio: [Stdio; 3],
        spawn: impl FnOnce(Command) -> io::Result<Child>,
    ) -> io::Result<(Child, UnixStream)> {
        let (child, control) = self.wrapping.start_keeper(stdio, spawn)?;
        self.hand_over(&control, None, None);
        Ok((child, control))
    }

    /// As [`Self::start`], but a sandbox that fails says why in [`Running::complaint`].
    pub fn start_on(mut self, stdio: &[OwnedFd; 3]) -> io::Result<Running> {
        let tap = self.wrapping.tap.take();
        let wrapping = mem::replace(&mut self.wrapping, Wrapping { tap, ..Wrapping::default() });
        self.start_in(IdleKeeper::start(wrapping)?, stdio)
    }

    /// Runs in the sandbox of `idle`, in place of its own.
    pub fn start_in(self, idle: IdleKeeper, stdio: &[OwnedFd; 3]) -> io::Result<Running> {
        let wrapping = Wrapping { tap: self.wrapping.tap, ..idle.wrapping };
        Self { wrapping, ..self }.hand_over(&idle.control, Some(stdio), None);
        Running::new(idle.keeper, idle.control)
    }

    fn hand_over(
        self,
        control: &UnixStream,
        stdio: Option<&[OwnedFd; 3]>,
        input: Option<BorrowedFd>,
    ) {
        let job = Job {
            argv: self.wrapping.around_program.into_iter().chain(self.argv).collect(),
            env: self.env,
            cwd: self.cwd.into(),
            may_linger: self.may_linger,
            restrictions: self.wrapping.restrictions,
            brings_stdio: stdio.is_some(),
            holds_input: input.is_some(),
            is_watched: self.wrapping.tap.is_some(),
        };
        let tap = self.wrapping.tap.as_ref().map(|tap| &*tap.socket);
        let fds = stdio.into_iter().flatten().chain(&self.extra_fd).chain(tap).map(AsFd::as_fd);
        let fds = input.into_iter().chain(fds);
        // A sandbox that fails to start says why on standard error, which helps more than a broken pipe.
        if let Err(error) = channel::send(control, &job, &fds.collect::<Vec<_>>()) {
            tracing::debug!(%error, "the keeper did not take its job");
        }
    }
}

impl Wrapping {
    /// Uses up the part that goes around the keeper, and leaves the part that goes with its job.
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

/// A keeper that waits in its sandbox for a job. Dropping it ends it.
pub(crate) struct IdleKeeper {
    /// `None` if it is not our child.
    keeper: Option<tokio::process::Child>,
    control: UnixStream,
    wrapping: Wrapping,
}

impl IdleKeeper {
    /// The sandbox program gets no stream of the job's, as it would hold that open for as long as anything lingers.
    pub fn start(mut wrapping: Wrapping) -> io::Result<Self> {
        if let Some(control) = wrapping.waiting.take() {
            return Ok(Self { keeper: None, control, wrapping });
        }
        let (keeper, control) =
            wrapping.start_keeper([Stdio::null(), Stdio::null(), Stdio::piped()], spawn_async)?;
        Ok(Self { keeper: Some(keeper), control, wrapping })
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

/// A keeper at work. Dropping it closes the control socket, which ends the tree.
pub(crate) struct Running {
    /// `None` if it is not our child. Only the end of `control` then shows that it has gone.
    pub keeper: Option<tokio::process::Child>,
    control: tokio::net::UnixStream,
    report: Vec<u8>,
}

impl Running {
    fn new(keeper: Option<tokio::process::Child>, control: UnixStream) -> io::Result<Self> {
        control.set_nonblocking(true)?;
        Ok(Self { keeper, control: tokio::net::UnixStream::from_std(control)?, report: Vec::new() })
    }

    /// Waits for the program itself. Cancel-safe.
    pub async fn exited(&mut self) -> io::Result<Report> {
        loop {
            if let Some(report) = Report::decode(&self.report) {
                return Ok(report);
            }
            let missing = (Report::BYTES - self.report.len()) as u64;
            if !matches!(
                (&mut self.control).take(missing).read_buf(&mut self.report).await,
                Ok(1..)
            ) {
                let wait_status = match &mut self.keeper {
                    Some(keeper) => keeper.wait().await?.into_raw(),
                    None => libc::SIGKILL,
                };
                return Ok(Report { wait_status, lingering: false });
            }
        }
    }

    /// Once it has exited: whether bubblewrap gave up before the keeper began, so that the program never ran.
    pub fn never_began(&mut self) -> bool {
        let status = self.keeper.as_mut().and_then(|it| it.try_wait().ok()?);
        self.report.is_empty() && status.is_some_and(|status| status.code() == Some(1))
    }

    /// What the sandbox program said as it gave up, for a keeper that was idle.
    pub async fn complaint(&mut self) -> String {
        let mut said = String::new();
        if let Some(errors) = self.keeper.as_mut().and_then(|it| it.stderr.take()) {
            let _ = errors.take(AGENT_STDERR_BYTES as u64).read_to_string(&mut said).await;
        }
        said.trim().into()
    }

    /// Waits for the whole tree. Cancel-safe.
    pub async fn ended(&mut self) -> io::Result<()> {
        match &mut self.keeper {
            Some(keeper) => keeper.wait().await.map(drop),
            None => {
                while let Ok(1..) = self.control.read_buf(&mut self.report).await {}
                Ok(())
            }
        }
    }

    pub fn stop(&self) {
        stop(&self.control);
    }

    /// Stops the tree and waits for it.
    pub async fn end(&mut self) -> io::Result<Report> {
        self.stop();
        self.ended().await?;
        Ok(Report { lingering: false, ..self.exited().await? })
    }
}

/// Tells the helper at the other end of `control` to end its tree, leaving the way back open for its report.
pub(crate) fn stop(control: impl AsFd) {
    // This fails only if the helper has already gone.
    let _ = rustix::net::shutdown(control, rustix::net::Shutdown::Write);
}
