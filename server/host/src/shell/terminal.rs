//! A shell for the user inside a broker's sandbox, shown in a terminal of their own.
//!
//! The shell gets a terminal that the server makes, so nothing in the sandbox can type into the user's. A small program
//! in theirs fetches the other end over a socket, once, and passes keys and output on.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use rustix::fs::{Mode, OFlags};
use rustix::stdio::stdin;
use rustix::{pty, termios};
use tokio::net::UnixListener;
use tokio::signal::unix::{SignalKind, signal};

use super::{Broker, exit_code, random_hex};
use crate::helper;
use crate::process::{channel, keeper};

/// Both ends of a new terminal: that of whoever shows it, and that of the programs in it.
pub(super) fn pair() -> io::Result<(OwnedFd, OwnedFd)> {
    let outer = pty::openpt(pty::OpenptFlags::RDWR | pty::OpenptFlags::NOCTTY)?;
    rustix::io::fcntl_setfd(&outer, rustix::io::FdFlags::CLOEXEC)?;
    pty::grantpt(&outer)?;
    pty::unlockpt(&outer)?;
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let inner = rustix::fs::open(pty::ptsname(&outer, Vec::new())?, flags, Mode::empty())?;
    Ok((outer, inner))
}

/// A terminal that waits for the user to open it.
pub struct Terminal {
    listener: UnixListener,
    /// What the user's terminal is to run.
    pub command: Vec<OsString>,
    /// What the sandbox is to run, with the shell as one more argument.
    pub inner_command: Vec<OsString>,
}

/// Open for as long as the user's terminal is.
pub struct Attached {
    pub stdio: OwnedFd,
    /// The `TERM` of the user's terminal.
    pub kind: Option<OsString>,
    socket: tokio::net::UnixStream,
}

impl Terminal {
    /// Its socket is in the broker's folder, which commands cannot reach.
    pub fn new(broker: &Broker) -> io::Result<Self> {
        let socket = broker.folder.path.join(&random_hex()?[..8]);
        let program = OsString::from(helper::executable()?);
        Ok(Self {
            listener: UnixListener::bind(&socket)?,
            command: vec![program.clone(), helper::TERMINAL.into(), socket.into()],
            inner_command: vec![program, helper::SHELL.into()],
        })
    }

    pub async fn attached(self) -> io::Result<Attached> {
        let socket = self.listener.accept().await?.0.into_std()?;
        let greet = move || {
            socket.set_nonblocking(false)?;
            socket.set_read_timeout(Some(countersign_core::limits::SANDBOX_PROBE_TIME))?;
            let (outer, stdio) = pair()?;
            channel::send(&socket, &(), &[outer.as_fd()])?;
            // The answer comes once the terminal has its size.
            let (kind, _) = channel::receive(&socket)?;
            socket.set_nonblocking(true)?;
            io::Result::Ok((stdio, kind, socket))
        };
        let (stdio, kind, socket) = tokio::task::spawn_blocking(greet).await??;
        Ok(Attached { stdio, kind, socket: tokio::net::UnixStream::from_std(socket)? })
    }
}

impl Attached {
    pub async fn closed(&mut self) {
        let _ = tokio::io::AsyncReadExt::read(&mut self.socket, &mut [0]).await;
    }
}

/// The program in the user's terminal.
pub(crate) fn show(socket: PathBuf) -> io::Result<i32> {
    let gone = |_| {
        io::Error::other(
            "this terminal has been opened already, or its draft is gone; ask for another",
        )
    };
    let modes = termios::tcgetattr(stdin())
        .map_err(|_| io::Error::other("this must be run in a terminal"))?;
    let server = UnixStream::connect(socket).map_err(gone)?;
    let outer = File::from(
        channel::receive::<()>(&server).map_err(gone)?.1.pop().ok_or(io::ErrorKind::InvalidData)?,
    );
    let resize = |outer: &File| termios::tcsetwinsize(outer, termios::tcgetwinsize(stdin())?);
    resize(&outer)?;
    channel::send(&server, &std::env::var_os("TERM"), &[])?;

    let mut raw = modes.clone();
    raw.make_raw();
    termios::tcsetattr(stdin(), termios::OptionalActions::Now, &raw)?;
    let (mut keys, sized) = (outer.try_clone()?, outer.try_clone()?);
    std::thread::spawn(move || pass_on(&mut io::stdin(), &mut keys));
    std::thread::spawn(move || {
        keeper::block_on(async {
            let mut resized = signal(SignalKind::window_change())?;
            while resized.recv().await.is_some() && resize(&sized).is_ok() {}
            io::Result::Ok(())
        })
    });
    // Reading fails once the last program in the terminal has ended.
    let _ = pass_on(&mut &outer, &mut io::stdout());
    termios::tcsetattr(stdin(), termios::OptionalActions::Drain, &modes)?;
    Ok(0)
}

fn pass_on(from: &mut impl Read, to: &mut impl Write) -> io::Result<()> {
    let mut chunk = [0; 8192];
    while let length @ 1.. = from.read(&mut chunk)? {
        to.write_all(&chunk[..length])?;
        to.flush()?;
    }
    Ok(())
}

/// The program in the sandbox. A shell has job control, and Ctrl-C, only as the leader of its terminal's session.
pub(crate) fn run_shell(shell: OsString) -> io::Result<i32> {
    let mut command = Command::new(shell);
    let lead = || {
        rustix::process::setsid()?;
        Ok(rustix::process::ioctl_tiocsctty(stdin())?)
    };
    // SAFETY: both are plain system calls, which are safe after a fork.
    unsafe { command.arg("-i").pre_exec(lead) };
    Ok(exit_code(command.status()?))
}
