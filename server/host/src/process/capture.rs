//! Runs a program to completion, within limits on time and output. Everything here blocks.

use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use countersign_core::limits::{HELPER_MESSAGE_BYTES, SANDBOX_PROBE_TIME};
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::process::{Pid, Signal};

use super::Spec;
use super::job::Report;
use super::launch::{self, Launch};
use crate::programs::Program;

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

/// What a program prints when it is asked about itself, as with `--version`, or nothing if that fails.
///
/// Such a program starts no other, so it goes without a keeper, which takes longer to start than the program does.
pub(crate) fn self_description(program: &Program, option: &str) -> String {
    let mut command = Command::new(program.path());
    command.arg(option).env_clear().current_dir("/").process_group(0);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let Ok(mut child) = command.spawn() else { return String::new() };
    let printed = exchange(&mut child, &[], None, SANDBOX_PROBE_TIME, HELPER_MESSAGE_BYTES);
    let _ = rustix::process::kill_process_group(Pid::from_child(&child), Signal::KILL);
    let _ = child.wait();
    printed.map(|[stdout, ..]| String::from_utf8_lossy(&stdout).into()).unwrap_or_default()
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
    let printed =
        exchange(&mut keeper, input, Some(control.try_clone()?.into()), time, output_bytes);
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
    control: Option<OwnedFd>,
    time: Duration,
    output_bytes: usize,
) -> Result<[Vec<u8>; 3], RunError> {
    let started = Instant::now();
    let mut stdin = child.stdin.take();
    let sources =
        [child.stdout.take().map(OwnedFd::from), child.stderr.take().map(OwnedFd::from), control];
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
