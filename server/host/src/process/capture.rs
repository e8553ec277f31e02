//! Runs a program to completion, within limits on time and output. Everything here blocks.

use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::process::{Child, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};

use super::Spec;
use super::job::Report;
use super::launch::{self, Launch};

#[derive(Debug)]
pub struct Output {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error("it could not be run: {0}")]
    Io(#[from] io::Error),
    #[error("it did not finish within {}", humantime::format_duration(*.0))]
    TimedOut(Duration),
    #[error("it printed more than {0} bytes")]
    TooMuchOutput(usize),
    /// Only [`super::Limited`] gives this error; running out of memory or stack ends this way.
    #[error("it failed ({0})")]
    Failed(ExitStatus),
}

/// Runs a program under a keeper, with no input. Its tree has ended by the time this returns.
pub fn run(spec: Spec, time: Duration, output_bytes: usize) -> Result<Output, RunError> {
    run_with_input(spec, &[], time, output_bytes)
}

pub(crate) fn run_with_input(
    spec: Spec,
    input: &[u8],
    time: Duration,
    output_bytes: usize,
) -> Result<Output, RunError> {
    capture(spec.into(), input, time, output_bytes)
}

pub(crate) fn capture(
    launch: Launch,
    input: &[u8],
    time: Duration,
    output_bytes: usize,
) -> Result<Output, RunError> {
    let stdin = if input.is_empty() { Stdio::null() } else { Stdio::piped() };
    let stdio = [stdin, Stdio::piped(), Stdio::piped()];
    let (mut keeper, control) = launch.start_with(stdio, |mut command| command.spawn())?;
    let printed = exchange(&mut keeper, input, control.try_clone()?.into(), time, output_bytes);
    launch::stop(&control);
    let keeper_status = keeper.wait()?;
    let [stdout, stderr, report] = printed?;
    Ok(Output {
        status: Report::decode(&report).map_or(keeper_status, Report::status),
        stdout,
        stderr,
    })
}

/// Writes `input`, and reads standard output, standard error and `control` to their ends.
fn exchange(
    child: &mut Child,
    mut input: &[u8],
    control: OwnedFd,
    time: Duration,
    output_bytes: usize,
) -> Result<[Vec<u8>; 3], RunError> {
    let started = Instant::now();
    let mut stdin = child.stdin.take();
    let sources = [
        child.stdout.take().map(OwnedFd::from),
        child.stderr.take().map(OwnedFd::from),
        Some(control),
    ];
    let mut sources = sources.map(|source| source.map(std::fs::File::from));
    if let Some(pipe) = &stdin {
        rustix::io::ioctl_fionbio(pipe, true).map_err(io::Error::from)?;
    }
    for pipe in sources.iter().flatten() {
        rustix::io::ioctl_fionbio(pipe, true).map_err(io::Error::from)?;
    }

    let mut printed = [const { Vec::new() }; 3];
    loop {
        if let Some(pipe) = &mut stdin {
            match pipe.write(input) {
                Ok(written) => input = &input[written..],
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                Err(_) => input = &[],
            }
            stdin.take_if(|_| input.is_empty());
        }
        for (source, bytes) in sources.iter_mut().zip(&mut printed) {
            let Some(pipe) = source else { continue };
            let room = output_bytes.max(Report::BYTES).saturating_add(1) - bytes.len();
            let read = pipe.take(room as u64).read_to_end(bytes);
            if bytes.len() > output_bytes.max(Report::BYTES) {
                return Err(RunError::TooMuchOutput(output_bytes));
            }
            source.take_if(|_| !read.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock));
        }

        let mut waiting: Vec<_> =
            sources.iter().flatten().map(|pipe| PollFd::new(pipe, PollFlags::IN)).collect();
        if waiting.is_empty() {
            return Ok(printed);
        }
        waiting.extend(stdin.iter().map(|pipe| PollFd::new(pipe, PollFlags::OUT)));
        let left = time.checked_sub(started.elapsed()).ok_or(RunError::TimedOut(time))?;
        match rustix::event::poll(&mut waiting, Timespec::try_from(left).ok().as_ref()) {
            Ok(_) | Err(rustix::io::Errno::INTR) => {}
            Err(error) => return Err(RunError::Io(error.into())),
        }
    }
}
