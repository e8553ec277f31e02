//! A keeper's child, from its fork until it becomes the program of a job.
//!
//! The child is forked and restricted before the job is known. The kernel takes about a millisecond to put a filter on, which
//! a command would otherwise wait for.

use std::convert::Infallible;
use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use rustix::process::{Pid, WaitOptions};
use rustix::stdio::{self, stderr, stdin, stdout};

use super::job::Job;
use super::launch::{EXTRA_FD, inherit_as};
use super::processor::SameProcessor;
use super::{CANNOT_RUN, channel};

pub(crate) trait ChildStep: FnOnce() -> io::Result<()> {}
impl<T: FnOnce() -> io::Result<()>> ChildStep for T {}

/// How the child restricts itself.
pub(crate) struct ChildSteps<Early, Late> {
    pub before_job: Early,
    /// By then it has the job's standard streams.
    pub before_exec: Late,
}

pub(super) struct ForkedChild {
    pid: Pid,
    socket: UnixStream,
}

impl ForkedChild {
    /// The keeper must have only one thread.
    pub fn fork(steps: ChildSteps<impl ChildStep, impl ChildStep>) -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        let same_processor = SameProcessor::hold();
        // SAFETY: with one thread, the child may do whatever its parent may.
        let forked = unsafe { libc::fork() };
        if forked < 0 {
            return Err(io::Error::last_os_error());
        }
        if let Some(pid) = Pid::from_raw(forked) {
            return Ok(Self { pid, socket });
        }
        drop(socket);
        let ChildSteps { before_job, before_exec } = steps;
        let early = detach().and_then(|()| before_job());
        drop(same_processor);
        // A failure is told only now, on the job's own standard error.
        if let Ok((job, fds)) = channel::receive(&theirs) {
            let Err(error) = become_program(job, fds, || early.and_then(|()| before_exec()));
            let _ = writeln!(io::stderr(), "countersign: {error}");
        }
        // SAFETY: the child must not return into the keeper's code.
        unsafe { libc::_exit(CANNOT_RUN) }
    }

    /// The program gets the standard streams that the keeper has now.
    pub fn start(self, job: &Job) -> io::Result<Pid> {
        let extra = job.extra_fd.as_ref().map(AsFd::as_fd);
        let fds = Vec::from_iter([stdin(), stdout(), stderr()].into_iter().chain(extra));
        channel::send(&self.socket, job, &fds).map(|()| self.pid)
    }

    /// For a keeper that gets no job. Nothing else may be there to reap the child.
    pub fn end(self) {
        let _ = rustix::process::kill_process(self.pid, rustix::process::Signal::KILL);
        let _ = rustix::process::waitpid(Some(self.pid), WaitOptions::empty());
    }
}

fn detach() -> io::Result<()> {
    #[cfg(target_os = "linux")]
    rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL))?;
    // An editor under `nohup` passes on an ignored signal, and a shell could then neither trap it nor be stopped by it.
    for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGTERM, libc::SIGCHLD] {
        // SAFETY: this installs no handler.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
    // In a group of its own, the program's `kill 0` spares the keeper.
    Ok(rustix::process::setpgid(None, None)?)
}

fn become_program(job: Job, fds: Vec<OwnedFd>, restrict: impl ChildStep) -> io::Result<Infallible> {
    let extra_fd = adopt_stdio(fds)?.pop();
    let [program, args @ ..] = &job.argv[..] else {
        return Err(io::Error::other("there is no program to run"));
    };
    let explain = |doing: &str, path, error| {
        io::Error::other(format!("cannot {doing} {}: {error}", Path::display(path)))
    };
    restrict().map_err(|error| explain("start", program.as_ref(), error))?;
    std::env::set_current_dir(&job.cwd)
        .map_err(|error| explain("enter", job.cwd.as_ref(), error))?;
    if let Some(fd) = &extra_fd {
        inherit_as(fd.as_fd(), EXTRA_FD)?;
    }
    let error = Command::new(program).args(args).env_clear().envs(job.env).exec();
    Err(explain("start", program.as_ref(), error))
}

/// Makes the first three descriptors this process's standard streams, and returns the rest.
pub(super) fn adopt_stdio(mut fds: Vec<OwnedFd>) -> io::Result<Vec<OwnedFd>> {
    let [input, output, errors, ..] = &fds[..] else {
        return Err(io::Error::other("the job came without its standard streams"));
    };
    stdio::dup2_stdin(input)?;
    stdio::dup2_stdout(output)?;
    stdio::dup2_stderr(errors)?;
    Ok(fds.split_off(3))
}
