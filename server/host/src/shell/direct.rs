//! Runs a command of the user's own in a broker's sandbox, with no agent in between.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::process::Stdio;

use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;

use super::connection::{exit_code, prepare};
use super::wrapper::Request;
use super::{Broker, Confinement, GrantError};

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
        let script = self.grant(command, confinement)?.placeholder;
        let granted = self.grants().redeem(&script).ok_or(io::Error::other("it was stopped"))?;
        let request = Request { script: script.into(), cwd: cwd.into(), env };
        let shared = self.shared.clone();
        let preparing = tokio::task::spawn_blocking(move || prepare(granted, request, &shared));
        let (mut launch, _) = preparing.await.map_err(io::Error::other)??;
        launch.may_linger = false;

        let (reader, writer) = io::pipe()?;
        let mut running =
            launch.start([Stdio::null(), writer.try_clone()?.into(), writer.into()])?;
        let mut reader = pipe::Receiver::from_owned_fd(OwnedFd::from(reader))?;
        let (mut output, mut is_cut, mut chunk) = (VecDeque::new(), false, vec![0; 8192]);
        while let length @ 1.. = reader.read(&mut chunk).await? {
            output.extend(&chunk[..length]);
            is_cut |= output.drain(..output.len().saturating_sub(output_bytes)).count() > 0;
        }
        Ok(Ran { code: exit_code(running.exited().await?.status()), output: output.into(), is_cut })
    }
}
