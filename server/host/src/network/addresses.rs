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
use rustix::net::AddressFamily;
use rustix::net::sockopt::{self, Timeout};

/// How long an address that has answered is taken to work.
const REMEMBERED: Duration = Duration::from_secs(60);
/// How many are waited for in vain. A program that does not block is held up meanwhile.
const SILENT_ADDRESSES: usize = 2;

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
        let (mut refusal, mut silent) = (Errno::NETUNREACH.into(), Vec::new());
        let mut untried = all.iter();
        while silent.len() < SILENT_ADDRESSES
            && let Some(to) = untried.next()
        {
            match try_briefly(socket, *to) {
                Ok(true) => {
                    self.answered().insert(*to, Instant::now());
                    return Ok(());
                }
                Ok(false) => silent.push(to),
                Err(error) => refusal = error,
            }
            rustix::net::connect_unspec(socket)?;
        }
        // The network may only be slow, so the last attempt gets as long as the program gives it.
        connect_to(socket, *untried.chain(silent).next().ok_or(refusal)?)
    }

    fn answered(&self) -> MutexGuard<'_, HashMap<SocketAddr, Instant>> {
        let mut answered = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        answered.retain(|_, when| when.elapsed() < REMEMBERED);
        answered
    }
}

/// Says whether the address answered in time, whether or not the socket blocks.
fn try_briefly(socket: BorrowedFd, to: SocketAddr) -> io::Result<bool> {
    let (began, own_limit) = (Instant::now(), sockopt::socket_timeout(socket, Timeout::Send)?);
    sockopt::set_socket_timeout(socket, Timeout::Send, Some(ADDRESS_TIME))?;
    let started = connect_to(socket, to);
    sockopt::set_socket_timeout(socket, Timeout::Send, own_limit)?;
    match started {
        Err(error) if Errno::from_io_error(&error) == Some(Errno::INPROGRESS) => {}
        started => return started.map(|()| true),
    }
    let left = Timespec::try_from(ADDRESS_TIME.saturating_sub(began.elapsed())).ok();
    let mut waiting = [PollFd::new(&socket, PollFlags::OUT)];
    let is_over = retry_on_intr(|| poll(&mut waiting, left.as_ref()))? > 0;
    Ok(sockopt::socket_error(socket)?.map(|()| is_over)?)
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
