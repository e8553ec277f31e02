//! Follows a keeper from its job to the end of its tree.

use std::io;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;

use tokio::io::AsyncReadExt;

use super::job::Report;
use super::launch::stop;

/// A keeper at work. Dropping it closes the control socket, which ends the tree.
pub(crate) struct Running {
    /// `None` if it is not our child. Only the end of `control` then shows that it has gone.
    pub keeper: Option<tokio::process::Child>,
    control: tokio::net::UnixStream,
    report: Vec<u8>,
}

impl Running {
    pub(super) fn new(
        keeper: Option<tokio::process::Child>,
        control: UnixStream,
    ) -> io::Result<Self> {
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
