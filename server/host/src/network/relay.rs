//! Takes a command's connection in itself: where the command has a network of its own, or talks to the user's proxy.

use std::io;
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixDatagram;
use std::sync::{Mutex, PoisonError};

use countersign_core::limits::SANDBOX_PROBE_TIME;
use rustix::net::sockopt::{self, Timeout};

use super::addresses::connect_to;
use super::servers::namespace_of;

/// A listener on the loopback that the command has.
pub(crate) struct Relay {
    listener: Mutex<TcpListener>,
    /// The same, for asking about the interfaces that the command has.
    pub(super) socket: OwnedFd,
    /// The command's network namespace, and that of this process.
    pub(super) namespaces: [u64; 2],
}

impl Relay {
    /// For a keeper to call, inside the sandbox.
    pub fn listen() -> io::Result<OwnedFd> {
        Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.into())
    }

    pub fn new(listener: OwnedFd) -> io::Result<Self> {
        let namespaces = [listener.as_fd(), UnixDatagram::unbound()?.as_fd()].map(namespace_of);
        sockopt::set_socket_timeout(&listener, Timeout::Recv, Some(SANDBOX_PROBE_TIME))?;
        Ok(Self {
            socket: listener.try_clone()?,
            listener: Mutex::new(listener.into()),
            namespaces,
        })
    }

    pub(super) fn is_apart(&self) -> bool {
        self.namespaces[0] != self.namespaces[1]
    }

    /// Connects a command's socket, and returns the other end.
    pub(super) fn take_in(&self, socket: BorrowedFd) -> io::Result<TcpStream> {
        let listener = self.listener.lock().unwrap_or_else(PoisonError::into_inner);
        match connect_to(socket, listener.local_addr()?) {
            Err(error) if error.raw_os_error() != Some(libc::EINPROGRESS) => return Err(error),
            _ => {}
        }
        let own = std::net::SocketAddr::try_from(rustix::net::getsockname(socket)?)?;
        loop {
            // Any other program may have connected to it too.
            let (stream, peer) = listener.accept()?;
            if (peer.ip(), peer.port()) == (own.ip().to_canonical(), own.port()) {
                stream.set_read_timeout(None)?;
                return Ok(stream);
            }
        }
    }
}

/// Passes bytes both ways until both ends are done. Blocks.
pub(super) fn join(near: &TcpStream, far: &TcpStream) {
    let pass = |mut from: &TcpStream, mut to: &TcpStream| {
        let _ = to.set_nodelay(true);
        let how =
            if io::copy(&mut from, &mut to).is_ok() { Shutdown::Write } else { Shutdown::Both };
        let _ = to.shutdown(how);
    };
    std::thread::scope(|scope| {
        if std::thread::Builder::new().spawn_scoped(scope, || pass(near, far)).is_ok() {
            pass(far, near);
        }
    });
}
