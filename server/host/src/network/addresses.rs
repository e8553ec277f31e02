//! Connects a command's socket to whichever address of a name answers. The command knows only one, which is made up.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::BorrowedFd;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use countersign_core::limits::ADDRESS_TIME;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{AddressFamily, sockopt};

/// How long an address that has answered is taken to work.
const REMEMBERED: Duration = Duration::from_secs(60);

/// Those that have answered, and when. Waiting for each connection would hold up a program that makes many at once.
#[derive(Default)]
pub(super) struct Addresses(Mutex<HashMap<SocketAddr, Instant>>);

impl Addresses {
    /// As `connect` does, it may fail with `EINPROGRESS`.
    pub fn connect(&self, socket: BorrowedFd, all: &[SocketAddr]) -> io::Result<()> {
        let known = all.iter().find(|it| all.len() == 1 || self.answered().contains_key(it));
        if let Some(to) = known {
            return connect_to(socket, *to);
        }
        let mut outcome = Err(Errno::NETUNREACH.into());
        for to in all {
            rustix::net::connect_unspec(socket)?;
            outcome = connect_to(socket, *to).or_else(|error| finish(socket, error));
            if outcome.is_ok() {
                self.answered().insert(*to, Instant::now());
                break;
            }
        }
        outcome
    }

    fn answered(&self) -> MutexGuard<'_, HashMap<SocketAddr, Instant>> {
        let mut answered = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        answered.retain(|_, when| when.elapsed() < REMEMBERED);
        answered
    }
}

/// Waits a while for the connection of a socket that does not block. `error` is what starting it gave.
fn finish(socket: BorrowedFd, error: io::Error) -> io::Result<()> {
    let (mut waiting, time) =
        ([PollFd::new(&socket, PollFlags::OUT)], Timespec::try_from(ADDRESS_TIME).ok());
    if Errno::from_io_error(&error) != Some(Errno::INPROGRESS)
        || retry_on_intr(|| poll(&mut waiting, time.as_ref()))? == 0
    {
        return Err(error);
    }
    Ok(sockopt::socket_error(socket)??)
}

pub(super) fn connect_to(socket: BorrowedFd, to: SocketAddr) -> io::Result<()> {
    let address = match to.ip() {
        IpAddr::V4(address) if sockopt::socket_domain(socket)? == AddressFamily::INET6 => {
            address.to_ipv6_mapped().into()
        }
        address => address,
    };
    Ok(rustix::net::connect(socket, &SocketAddr::new(address, to.port()))?)
}
