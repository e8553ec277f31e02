//! Runs a command of the user's own in a broker's sandbox, with no agent in between.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;

use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;

use super::connection::{RETRIES, exit_code, prepare};
use super::environment::overlay;
use super::grants::Granted;
use super::wrapper::Request;
use super::{Broker, Confinement, Grant, GrantError, Shared, Terminal};
use crate::process::launch::Launch;

pub(super) const STOPPED: &str = "it was stopped";

#[derive(Debug)]
pub struct Ran {
    /// The status as a shell reports it.
    pub code: i32,
    /// The end of what the command printed, on either stream.
    pub output: Vec<u8>,
    pub is_cut: bool,
}

impl Broker {
    /// Whatever the command started ends with it. Dropping the future ends them too.
    pub async fn run(
        &self,
        command: &str,
        confinement: Confinement,
        cwd: PathBuf,
        env: Vec<(OsString, OsString)>,
        output_bytes: usize,
    ) -> Result<Ran, GrantError> {
        let (granted, mut retries) =
            (redeem(&self.grant(command, confinement)?, &self.shared)?, 0..RETRIES);
        loop {
            let (launch, (reader, writer)) =
                (self.launch(&granted, &cwd, &env).await?, io::pipe()?);
            let mut running =
                launch.start([Stdio::null(), writer.try_clone()?.into(), writer.into()])?;
            let mut reader = pipe::Receiver::from_owned_fd(OwnedFd::from(reader))?;
            let (mut output, mut is_cut, mut chunk) = (VecDeque::new(), false, vec![0; 8192]);
            while let length @ 1.. = reader.read(&mut chunk).await? {
                output.extend(&chunk[..length]);
                is_cut |= output.drain(..output.len().saturating_sub(output_bytes)).count() > 0;
            }
            let code = exit_code(running.exited().await?.status());
            if !running.never_began() || retries.next().is_none() {
                return Ok(Ran { code, output: output.into(), is_cut });
            }
        }
    }

    /// As [`Self::run`], once the user has opened `terminal`. It ends when they close that.
    pub async fn run_in(
        &self,
        terminal: Terminal,
        grant: &Grant,
        cwd: PathBuf,
        mut env: Vec<(OsString, OsString)>,
    ) -> io::Result<()> {
        let mut attached = terminal.attached().await?;
        overlay(&mut env, Vec::from_iter(attached.kind.take().map(|it| ("TERM".into(), it))));
        let (granted, mut retries) = (redeem(grant, &self.shared)?, 0..RETRIES);
        loop {
            let (launch, stdio) = (self.launch(&granted, &cwd, &env).await?, &attached.stdio);
            let mut running = launch.start(
                [stdio.try_clone()?, stdio.try_clone()?, stdio.try_clone()?].map(Stdio::from),
            )?;
            tokio::select! {
                exited = running.exited() => exited?,
                () = attached.closed() => return Ok(()),
            };
            if !running.never_began() || retries.next().is_none() {
                return Ok(());
            }
        }
    }

    async fn launch(
        &self,
        granted: &Granted,
        cwd: &Path,
        env: &[(OsString, OsString)],
    ) -> io::Result<Launch> {
        let request = Request { script: OsString::new(), cwd: cwd.into(), env: env.into() };
        granted_launch(granted.clone(), request, &self.shared).await
    }
}

pub(super) fn redeem(grant: &Grant, shared: &Shared) -> io::Result<Granted> {
    shared.grants.redeem(&grant.placeholder).ok_or(io::Error::other(STOPPED))
}

/// The granted command takes the place of the request's script. Nothing that it starts outlasts it.
pub(super) async fn granted_launch(
    granted: Granted,
    request: Request,
    shared: &Arc<Shared>,
) -> io::Result<Launch> {
    let (request, shared) =
        (Request { script: granted.placeholder().into(), ..request }, shared.clone());
    let (launch, _) =
        tokio::task::spawn_blocking(move || prepare(granted, request, &shared)).await??;
    Ok(Launch { may_linger: false, ..launch })
}
