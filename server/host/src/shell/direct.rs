//! Runs a command of the user's own in a broker's sandbox, with no agent in between.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;

use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;

use super::connection::exit_code;
use super::enclosed::Enclosed;
use super::environment::overlay;
use super::{Broker, Confinement, Grant, GrantError, Terminal};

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
        let enclosed = self.enclose(&self.grant(command, confinement)?, env, None).await?;
        let no_input = File::open("/dev/null")?;
        let (reader, writer) = io::pipe()?;
        let stdio = [no_input.as_fd(), writer.as_fd(), writer.as_fd()];
        let mut running = enclosed.start_alone(cwd, stdio, &self.shared)?;
        drop(writer);
        let mut reader = pipe::Receiver::from_owned_fd(OwnedFd::from(reader))?;
        let (mut output, mut is_cut, mut chunk) = (VecDeque::new(), false, vec![0; 8192]);
        while let length @ 1.. = reader.read(&mut chunk).await? {
            output.extend(&chunk[..length]);
            is_cut |= output.drain(..output.len().saturating_sub(output_bytes)).count() > 0;
        }
        Ok(Ran { code: exit_code(running.exited().await?.status()), output: output.into(), is_cut })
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
        let enclosed = self.enclose(grant, env, Some(attached.stdio.try_clone()?)).await?;
        let mut running = enclosed.start_alone(cwd, [attached.stdio.as_fd(); 3], &self.shared)?;
        tokio::select! {
            exited = running.exited() => exited.map(drop),
            () = attached.closed() => Ok(()),
        }
    }

    async fn enclose(
        &self,
        grant: &Grant,
        env: Vec<(OsString, OsString)>,
        terminal: Option<OwnedFd>,
    ) -> io::Result<Enclosed> {
        Enclosed::build(self.shared.redeem(grant)?, env, terminal, &self.shared).await?
    }
}
