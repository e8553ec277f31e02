//! Runs a hook that the agent's administrator set, as a command would be run, and has its outcome reviewed.
//!
//! A hook is known by its input, which only the agent writes. The agent cannot be asked, as it answers nothing while a
//! hook for its start is running.

use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::process::Stdio;
use std::sync::Arc;

use countersign_core::hook::{Hindrance, Outcome, Protocol};
use countersign_core::limits::{AGENT_LINE_BYTES, SANDBOX_PROBE_TIME};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;
use rustix::net::{RecvFlags, recv};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;

use super::connection::{exit_code, prepare};
use super::wrapper::Request;
use super::{Confinement, GrantError, Shared};
use crate::process::CANNOT_RUN;

/// The event is named ahead of anything long.
const PEEKED_BYTES: usize = 16 * 1024;

#[derive(Clone, Copy)]
pub(super) struct Hooks {
    pub protocol: Protocol,
    pub confinement: Confinement,
    pub explain_blocked: fn(&str) -> Option<String>,
}

impl Hooks {
    /// The event, if this is a hook's input. The input is left unread.
    pub async fn event(&self, input: &OwnedFd) -> Option<String> {
        let input = input.try_clone().ok()?;
        let start = tokio::task::spawn_blocking(move || peek(&input)).await.ok()?.ok()?;
        (self.protocol.event)(&start)
    }

    /// Returns the code for the wrapper to exit with. Dropping the future ends the hook.
    pub async fn run(
        &self,
        event: &str,
        request: Request,
        [input, output, errors]: [OwnedFd; 3],
        shared: &Arc<Shared>,
    ) -> io::Result<i32> {
        let outcome = self.capture(request, input, shared).await.unwrap_or_else(|error| Outcome {
            code: CANNOT_RUN,
            hindrance: Some(Hindrance::NotRun(error.to_string())),
            ..Outcome::default()
        });
        // Like a command, the hook may have changed what a sandbox must protect.
        shared.standby.discard();
        let outcome = (self.protocol.review)(event, outcome);
        tokio::task::spawn_blocking(move || {
            for (stream, bytes) in [(output, outcome.output), (errors, outcome.errors)] {
                // The exit code decides, and must arrive even if the text cannot.
                let _ = std::fs::File::from(stream).write_all(&bytes);
            }
            outcome.code
        })
        .await
        .map_err(io::Error::other)
    }

    async fn capture(
        &self,
        request: Request,
        input: OwnedFd,
        shared: &Arc<Shared>,
    ) -> Result<Outcome, GrantError> {
        let grant = shared.grants.grant(&request.script.to_string_lossy(), self.confinement)?;
        let granted =
            shared.grants.redeem(&grant.placeholder).ok_or(io::Error::other("it was stopped"))?;
        let (request, shared) =
            (Request { script: grant.placeholder.into(), ..request }, shared.clone());
        let preparing = tokio::task::spawn_blocking(move || prepare(granted, request, &shared));
        let (mut launch, _) = preparing.await.map_err(io::Error::other)??;
        launch.may_linger = false;

        let ((output, to_output), (errors, to_errors)) = (io::pipe()?, io::pipe()?);
        let mut running = launch.start([Stdio::from(input), to_output.into(), to_errors.into()])?;
        let (output, errors) = tokio::try_join!(read(output), read(errors))?;
        let code = exit_code(running.exited().await?.status());
        if running.never_began() {
            return Err(io::Error::other(String::from_utf8_lossy(&errors).trim()).into());
        }
        let may_be_blocked = code != 0 && self.confinement != Confinement::Unconfined;
        let explanation =
            may_be_blocked.then(|| (self.explain_blocked)(&String::from_utf8_lossy(&errors)));
        Ok(Outcome {
            code,
            output,
            errors,
            hindrance: explanation.flatten().map(Hindrance::Blocked),
        })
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
