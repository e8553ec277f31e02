//! This executable as a child that answers questions, within limits on time and memory. Everything here blocks.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use rustix::process::{Resource, Rlimit};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{RunError, channel};

/// A child that took longer may hold much memory, so it is not kept.
const QUICK: Duration = Duration::from_millis(100);

/// Starting a child takes longer than most answers, so one is kept for the next question. It ends when Countersign does.
pub struct Limited {
    /// The first argument, on which the executable must call [`Self::serve`].
    role: &'static str,
    /// This limit is enforced on Linux only.
    memory: usize,
    time: Duration,
    idle: Mutex<Option<Worker>>,
}

struct Worker(Child, UnixStream);

impl Limited {
    pub const fn new(role: &'static str, memory: usize, time: Duration) -> Self {
        Self { role, memory, time, idle: Mutex::new(None) }
    }

    pub fn ask<Answer: DeserializeOwned>(
        &self,
        question: &impl Serialize,
    ) -> Result<Answer, RunError> {
        let idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner).take();
        match idle.map(|it| self.ask_of(it, question)) {
            // One that was kept may have been killed meanwhile.
            None | Some(Err(RunError::Failed(_))) => self.ask_of(self.start()?, question),
            Some(outcome) => outcome,
        }
    }

    fn start(&self) -> io::Result<Worker> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(self.time))?;
        ours.set_write_timeout(Some(self.time))?;
        let mut command = Command::new(crate::helper::running_image()?);
        command.arg0("countersign").arg(self.role).env_clear().current_dir("/");
        command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Worker(command.spawn()?, ours))
    }

    fn ask_of<Answer: DeserializeOwned>(
        &self,
        mut worker: Worker,
        question: &impl Serialize,
    ) -> Result<Answer, RunError> {
        let began = Instant::now();
        match channel::send(&worker.1, question, &[]).and_then(|()| channel::receive(&worker.1)) {
            Ok((answer, _)) => {
                *self.idle.lock().unwrap_or_else(PoisonError::into_inner) =
                    (began.elapsed() < QUICK).then_some(worker);
                Ok(answer)
            }
            // Each signal starts the socket's timeout again, so the child's own alarm may come first.
            Err(error)
                if error.kind() == io::ErrorKind::WouldBlock || began.elapsed() > self.time =>
            {
                Err(RunError::TimedOut(self.time))
            }
            Err(_) => Err(RunError::Failed(worker.end()?)),
        }
    }

    /// The child's side. It limits itself, since doing that between fork and exec would take a slower way to start it.
    pub fn serve<Question: DeserializeOwned, Answer: Serialize>(
        &self,
        answer: impl Fn(Question) -> Answer,
    ) -> io::Result<()> {
        let limit = |resource, most: u64| {
            let most =
                Some(rustix::process::getrlimit(resource).maximum.map_or(most, |it| it.min(most)));
            rustix::process::setrlimit(resource, Rlimit { current: most, maximum: most })
        };
        if cfg!(target_os = "linux") {
            limit(Resource::Data, self.memory as u64)?;
        }
        limit(Resource::Core, 0)?;
        // SAFETY: `alarm` touches no memory.
        let end_after = |seconds| unsafe { libc::alarm(seconds) };
        let parent = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
        while let Ok((question, _)) = channel::receive(&parent) {
            // This ends a spinning child even if Countersign is killed first.
            end_after(self.time.as_secs() as u32 + 2);
            channel::send(&parent, &answer(question), &[])?;
            end_after(0);
        }
        Ok(())
    }
}

impl Worker {
    fn end(&mut self) -> io::Result<std::process::ExitStatus> {
        self.0.kill().and_then(|()| self.0.wait())
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.end();
    }
}
