//! Runs a hook as a command would be run.
//!
//! The agent starts an administrator's hook itself. That is known by its input, which only the agent writes.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use countersign_core::hook::{Hindrance, Outcome, StartedHook};
use countersign_core::limits::{AGENT_LINE_BYTES, SANDBOX_PROBE_TIME};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;
use rustix::net::{RecvFlags, recv};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::sync::oneshot;

use super::connection::exit_code;
use super::enclosed::Enclosed;
use super::wrapper::Request;
use super::{Broker, Event, Grant, STOPPED, Shared};
use crate::process::Wrapping;
use crate::process::job::Job;
use crate::process::launch::Launch;

const PEEKED_BYTES: usize = 16 * 1024;

type Explain = fn(&str) -> Option<String>;

/// Whether this is a hook's input, by what `is_input` makes of its start. The input is left unread.
pub(super) async fn is_hook(input: &OwnedFd, is_input: fn(&[u8]) -> bool) -> bool {
    let Ok(input) = input.try_clone() else { return false };
    let start = tokio::task::spawn_blocking(move || peek(&input)).await;
    matches!(start, Ok(Ok(start)) if is_input(&start))
}

/// Has a hook that the agent started run, and returns the code for the wrapper to exit with.
pub(super) async fn hand_over(
    request: Request,
    [input, output, errors]: [OwnedFd; 3],
    shared: &Shared,
) -> io::Result<i32> {
    let read = move || io::read_to_string(File::from(input).take(AGENT_LINE_BYTES as u64));
    let text = |it: OsString| it.to_string_lossy().into_owned();
    let hook = StartedHook {
        input: tokio::task::spawn_blocking(read).await??,
        script: text(request.script),
        cwd: request.cwd.into(),
        variables: request.env.into_iter().map(|(name, value)| (text(name), text(value))).collect(),
    };
    let (reply, outcome) = oneshot::channel();
    let _ = shared.events.send(Event::Hook { hook, reply });
    let outcome = outcome.await.map_err(io::Error::other)?;
    let answer = move || {
        for (stream, bytes) in [(output, outcome.output), (errors, outcome.errors)] {
            // The exit code decides, and must arrive even if the text cannot.
            let _ = File::from(stream).write_all(&bytes);
        }
        outcome.code
    };
    Ok(tokio::task::spawn_blocking(answer).await?)
}

/// What a hook runs.
#[derive(Clone)]
pub enum HookScript {
    Granted(Grant),
    /// To run outside the sandbox.
    Unconfined(String),
}

/// A hook that Countersign starts.
pub struct HookRun {
    pub script: HookScript,
    pub cwd: PathBuf,
    pub env: Vec<(OsString, OsString)>,
    pub input: String,
    pub patience: Duration,
    /// It is given the errors of a hook that failed in the sandbox.
    pub explain_blocked: Option<Explain>,
}

impl HookRun {
    /// The hook ends when its grant or the broker's commands are stopped, or the future is dropped.
    pub fn start(self, broker: &Broker) -> impl Future<Output = Outcome> + use<> {
        let (shared, mut all) = (broker.shared.clone(), broker.shared.stop.subscribe());
        let (script, patience) = (self.script.clone(), self.patience);
        async move {
            let own = async {
                match script {
                    HookScript::Granted(grant) => grant.stopped().await,
                    HookScript::Unconfined(_) => std::future::pending().await,
                }
            };
            let outcome = tokio::select! {
                outcome = self.run(&shared) => outcome.map_err(|error| error.to_string()),
                () = tokio::time::sleep(patience) => Err(format!("it took over {} s", patience.as_secs_f32())),
                () = own => Err(STOPPED.into()),
                _ = all.changed() => Err(STOPPED.into()),
            };
            shared.standby.discard();
            outcome.unwrap_or_else(Outcome::not_run)
        }
    }

    async fn run(self, shared: &Arc<Shared>) -> io::Result<Outcome> {
        let Self { script, cwd, env, input, explain_blocked, .. } = self;
        let ((from_input, mut to_input), (output, to_output), (errors, to_errors)) =
            (io::pipe()?, io::pipe()?, io::pipe()?);
        let stdio: [OwnedFd; 3] = [from_input.into(), to_output.into(), to_errors.into()];
        let mut running = match script {
            HookScript::Granted(grant) => {
                let enclosed = Enclosed::build(shared.redeem(&grant)?, env, None, shared).await??;
                let running = enclosed.start_alone(cwd, stdio.each_ref().map(AsFd::as_fd), shared);
                drop(stdio);
                running?
            }
            HookScript::Unconfined(script) => {
                let env = shared.environment.apply(env);
                let job = Job::new(shared.bash_running(script.into()), env, cwd);
                Launch { job, wrapping: Wrapping::default() }.start(stdio.map(Stdio::from))?
            }
        };
        // A hook need not read its input.
        tokio::task::spawn_blocking(move || to_input.write_all(input.as_bytes()));
        let (output, errors) = tokio::try_join!(read(output), read(errors))?;
        let code = exit_code(running.exited().await?.status());
        let explanation = explain_blocked.and_then(|it| it(&String::from_utf8_lossy(&errors)));
        Ok(Outcome { code, output, errors, hindrance: explanation.map(Hindrance::Blocked) })
    }
}

/// Blocks until there is some input.
fn peek(input: &OwnedFd) -> io::Result<Vec<u8>> {
    let patience = SANDBOX_PROBE_TIME.try_into().ok();
    retry_on_intr(|| poll(&mut [PollFd::new(input, PollFlags::IN)], patience.as_ref()))?;
    let mut start = vec![0; PEEKED_BYTES];
    let (length, _) = recv(input, &mut start[..], RecvFlags::PEEK | RecvFlags::DONTWAIT)?;
    start.truncate(length);
    Ok(start)
}

async fn read(stream: io::PipeReader) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let stream = pipe::Receiver::from_owned_fd(stream.into())?;
    stream.take(AGENT_LINE_BYTES as u64).read_to_end(&mut bytes).await?;
    Ok(bytes)
}
