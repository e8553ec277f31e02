//! Starts programs under a keeper, so that nothing they start outlives this process.

mod capture;
pub(crate) mod channel;
pub(crate) mod job;
pub(crate) mod keeper;
pub(crate) mod launch;
mod limited;
pub(crate) mod processor;
pub(crate) mod program;
pub(crate) mod running;
pub(crate) mod tree;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use capture::{Output, RunError, run};
pub(crate) use capture::{capture, run_with_input, self_description};
use launch::Launch;
pub use launch::Wrapping;
pub use limited::Limited;
use running::Running;
use rustix::process::Pid;
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};

use crate::programs::Program;

/// The exit code of a program that was refused or could not be started, as in the shell.
pub const CANNOT_RUN: i32 = 126;

pub struct Spec {
    pub program: Program,
    pub args: Vec<OsString>,
    /// The whole environment; nothing is inherited.
    pub env: Vec<(OsString, OsString)>,
    pub cwd: PathBuf,
    /// From [`crate::shell::Broker::confine`].
    pub confinement: Option<Wrapping>,
}

/// A running program. Dropping it ends the program and everything it started.
pub struct Kept {
    pub stdin: Option<ChildStdin>,
    pub stdout: Option<ChildStdout>,
    pub stderr: Option<ChildStderr>,
    running: Running,
    keeper: Option<u32>,
}

/// Must be called inside a Tokio runtime.
pub fn spawn(spec: Spec) -> io::Result<Kept> {
    let mut running = Launch::from(spec).start_piped()?;
    let child = running.keeper.as_mut().ok_or_else(|| io::Error::other("it has no keeper"))?;
    let keeper = child.id();
    kept().extend(keeper);
    Ok(Kept {
        stdin: child.stdin.take(),
        stdout: child.stdout.take(),
        stderr: child.stderr.take(),
        running,
        keeper,
    })
}

/// Whether this child process was started by [`spawn`], as agents are and their commands are not.
pub(crate) fn is_kept(child: Pid) -> bool {
    kept().contains(&child.as_raw_nonzero().get().unsigned_abs())
}

fn kept() -> MutexGuard<'static, BTreeSet<u32>> {
    static KEPT: Mutex<BTreeSet<u32>> = Mutex::new(BTreeSet::new());
    KEPT.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Drop for Kept {
    fn drop(&mut self) {
        kept().retain(|keeper| Some(*keeper) != self.keeper);
    }
}

impl Kept {
    /// The program's own exit code or signal, once its whole tree has ended. Cancel-safe, and may be called again.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        let status = self.running.exited().await?.status();
        self.running.ended().await?;
        Ok(status)
    }

    /// Sends the whole tree SIGTERM and, after a moment, SIGKILL. Returns at once; [`Kept::wait`] tells when it is done.
    pub fn stop(&self) {
        self.running.stop();
    }
}
