//! Passes a command's output on to its agent, and keeps a copy.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::termios;

use super::Output;

const CHUNK_BYTES: usize = 64 << 10;

/// Each stream has a thread, which closes the agent's end once the command's last process has closed its own.
pub(super) struct Tee(Vec<Weak<Stream>>);

struct Stream {
    from: File,
    /// It is locked from a read until what was read has been written.
    to: Mutex<File>,
    copy: Arc<Output>,
}

impl Tee {
    /// Returns the streams to give the command.
    pub fn insert(
        stdio: [OwnedFd; 3],
        copy: Option<Arc<Output>>,
    ) -> io::Result<(Self, [OwnedFd; 3])> {
        let mut tee = Self(Vec::new());
        let Some(copy) = copy else { return Ok((tee, stdio)) };
        let [input, output, errors] = stdio;
        // Through one pipe, output and errors keep their order.
        let is_shared = identity(&output)? == identity(&errors)?;
        let output = tee.add(output, &copy)?;
        let errors = if is_shared { output.try_clone()? } else { tee.add(errors, &copy)? };
        Ok((tee, [input, output, errors]))
    }

    /// Whether the agent is known to have all that was printed so far. It does not block.
    pub fn is_flushed(&self) -> bool {
        self.0.iter().filter_map(Weak::upgrade).all(|stream| {
            let is_empty = |_held| rustix::io::ioctl_fionread(&stream.from) == Ok(0);
            !stream.from.is_terminal() && stream.to.try_lock().is_ok_and(is_empty)
        })
    }

    /// Blocks until the agent has all that was printed so far.
    pub fn flush(self) {
        for stream in self.0.iter().filter_map(Weak::upgrade) {
            // A terminal holds more than it admits to. The bound is for a process that goes on printing.
            let waiting = rustix::io::ioctl_fionread(&stream.from).unwrap_or_default() as usize;
            let (mut left, mut chunk) = (waiting + 2 * CHUNK_BYTES, vec![0; CHUNK_BYTES]);
            while let (1.., Ok(length @ 1..)) = (left, stream.pass_on(&mut chunk)) {
                left = left.saturating_sub(length);
            }
        }
    }

    fn add(&mut self, to: OwnedFd, copy: &Arc<Output>) -> io::Result<OwnedFd> {
        let (from, for_command) = match to.is_terminal() {
            true => terminal_like(&to)?,
            false => io::pipe().map(|(from, to)| (from.into(), to.into()))?,
        };
        // Node drops what a pipe has no room for when a script exits, whereas the agent's own file takes it all.
        #[cfg(target_os = "linux")]
        let _ = rustix::pipe::fcntl_setpipe_size(&from, 16 * CHUNK_BYTES);
        rustix::io::ioctl_fionbio(&from, true)?;
        let stream =
            Arc::new(Stream { from: from.into(), to: Mutex::new(to.into()), copy: copy.clone() });
        self.0.push(Arc::downgrade(&stream));
        // The pool has a thread ready, and the command waits for this.
        tokio::task::spawn_blocking(move || stream.run());
        Ok(for_command)
    }
}

impl Stream {
    fn run(&self) {
        let mut chunk = vec![0; CHUNK_BYTES];
        loop {
            wait(&self.from, PollFlags::IN);
            match self.pass_on(&mut chunk) {
                Ok(1..) => {}
                Err(error) if is_passing(&error) => {}
                _ => return,
            }
        }
    }

    /// A server goes on printing after its agent has stopped listening, so a failed write ends nothing.
    fn pass_on(&self, chunk: &mut [u8]) -> io::Result<usize> {
        let mut to = self.to.lock().unwrap_or_else(PoisonError::into_inner);
        let length = (&self.from).read(chunk)?;
        let mut rest = &chunk[..length];
        if length > 0 {
            self.copy.add(rest);
        }
        while !rest.is_empty() {
            match to.write(rest) {
                Ok(written @ 1..) => rest = &rest[written..],
                Err(error) if is_passing(&error) => wait(&*to, PollFlags::OUT),
                _ => break,
            }
        }
        Ok(length)
    }
}

/// Both ends of a terminal of the same size, as a command would notice a pipe. It leaves line endings to `other`.
fn terminal_like(other: &OwnedFd) -> io::Result<(OwnedFd, OwnedFd)> {
    let (ours, theirs) = super::terminal::pair()?;
    let mut modes = termios::tcgetattr(other)?;
    modes.output_modes.remove(termios::OutputModes::OPOST);
    termios::tcsetattr(&theirs, termios::OptionalActions::Now, &modes)?;
    termios::tcsetwinsize(&theirs, termios::tcgetwinsize(other)?)?;
    Ok((ours, theirs))
}

fn is_passing(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted)
}

fn wait(stream: &impl AsFd, ready: PollFlags) {
    let _ = poll(&mut [PollFd::new(stream, ready)], None);
}

fn identity(stream: &OwnedFd) -> io::Result<impl PartialEq + use<>> {
    Ok(rustix::fs::fstat(stream).map(|it| (it.st_dev, it.st_ino))?)
}
