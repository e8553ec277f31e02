//! Carries out a command's calls on sockets for it.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use rustix::fs::OFlags;
use rustix::net::{AddressFamily, SocketAddrUnix, SocketType, sockopt};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags};

use super::datagrams::DNS_PORT;
use super::relay::Relay;
use super::tcp::Connection;
use super::{NetworkGate, servers, sockets};
use crate::sandbox::reports::Reports;
use crate::sandbox::seccomp::ARCHITECTURE;
use crate::watch::Caller;

/// One reported call, whose thread waits for its answer.
pub(crate) struct SystemCall {
    pub gate: Arc<NetworkGate>,
    pub relay: Arc<Relay>,
    pub reports: Arc<Reports>,
    pub report: libc::seccomp_notif,
}

impl SystemCall {
    /// `name` is the call's. This blocks, and for a relayed connection returns only when that has ended.
    pub fn carry_out(self, name: &str) {
        let result = match name {
            "socket" => self.hand_over_datagrams(),
            "listen" => self.listen(),
            "connect" => self.connect(),
            _ if self.report.data.arch == ARCHITECTURE => self.describe_interfaces(),
            // A 32-bit program's structures are laid out otherwise, so it sees the loopback alone.
            _ => return self.reports.let_go_on(self.report.id),
        };
        if let Err(error) = result {
            self.reports.answer(self.report.id, error.raw_os_error().unwrap_or(libc::EHOSTUNREACH));
        }
    }

    fn succeed(&self) {
        self.reports.answer(self.report.id, 0);
    }

    fn hand_over_datagrams(&self) -> io::Result<()> {
        let [family, kind, ..] = self.report.data.args.map(|it| it as i32);
        let socket = self.gate.network.datagrams.socket(family == libc::AF_INET6)?;
        rustix::io::ioctl_fionbio(&socket, kind & libc::SOCK_NONBLOCK != 0)?;
        let is_given = self.reports.hand_over(self.report.id, &File::from(socket), kind as u32);
        if is_given { Ok(()) } else { Err(error(libc::EMFILE)) }
    }

    fn listen(&self) -> io::Result<()> {
        // Listening reaches nothing, so a process that cannot be looked into may do it all the same.
        let Ok((socket, seen_at)) = self.socket() else {
            self.reports.let_go_on(self.report.id);
            return Ok(());
        };
        // A Unix socket tells its clients who called `listen`, so that must be its own process.
        if sockopt::socket_domain(&socket)? == AddressFamily::UNIX {
            self.gate.network.servers.add(socket.as_fd(), seen_at, || Ok(()))?;
            self.reports.let_go_on(self.report.id);
            return Ok(());
        }
        let listen = || rustix::net::listen(&socket, self.report.data.args[1] as i32);
        self.gate.network.servers.add(socket.as_fd(), seen_at, listen)?;
        if let Ok(address) = std::net::SocketAddr::try_from(rustix::net::getsockname(&socket)?) {
            self.gate.note_listening(address, self.relay.is_apart());
        }
        self.succeed();
        Ok(())
    }

    /// A copy of the socket that is the call's first argument, and the link to that in `/proc`.
    fn socket(&self) -> io::Result<(OwnedFd, String)> {
        let number = self.report.data.args[0] as i32;
        let process =
            Caller(self.report.pid).status("Tgid").and_then(|it| Pid::from_raw(it.parse().ok()?));
        let process = process.ok_or_else(|| error(libc::ESRCH))?;
        let handle = rustix::process::pidfd_open(process, PidfdFlags::empty())?;
        let socket = rustix::process::pidfd_getfd(handle, number, PidfdGetfdFlags::empty())?;
        // Its id may be another process's by now.
        self.reports.is_waiting(self.report.id).then_some(()).ok_or_else(|| error(libc::ESRCH))?;
        Ok((socket, format!("/proc/{}/fd/{number}", process.as_raw_nonzero())))
    }

    fn connect(&self) -> io::Result<()> {
        let [_, place, length, ..] = self.report.data.args;
        let mut address = [0; size_of::<libc::sockaddr_storage>()];
        let address =
            address.get_mut(..length as u32 as usize).ok_or_else(|| error(libc::EINVAL))?;
        Caller(self.report.pid).read(place, address)?;
        let (socket, _) = self.socket()?;
        let (family, rest) = address.split_first_chunk().ok_or_else(|| error(libc::EINVAL))?;
        let (family, socket) = (i32::from(u16::from_ne_bytes(*family)), socket.as_fd());
        let is_unix = sockopt::socket_domain(socket)? == AddressFamily::UNIX;
        // A namespace that is neither the command's nor ours leads nowhere. Every UDP socket is in one.
        let is_sealed = !self.relay.namespaces.contains(&servers::namespace_of(socket));
        match (family, internet_address(family, rest)) {
            (libc::AF_UNIX, _) if is_unix => self.connect_unix(socket, rest)?,
            // It stands in for a UDP socket, and is connected already.
            (_, Some(to)) if is_unix && to.port() == DNS_PORT => {}
            (_, Some(_)) if is_unix => return Err(error(libc::ENETUNREACH)),
            (libc::AF_UNSPEC | libc::AF_NETLINK, _) => connect_as_given(socket, address)?,
            (_, Some(_)) if is_sealed => connect_as_given(socket, address)?,
            (_, Some(to)) if sockopt::socket_type(socket)? == SocketType::STREAM => {
                return self.connect_stream(socket, to);
            }
            _ => return Err(error(libc::EAFNOSUPPORT)),
        }
        self.succeed();
        Ok(())
    }

    fn connect_unix(&self, socket: BorrowedFd, name: &[u8]) -> io::Result<()> {
        if let [0, name @ ..] = name {
            if !self.gate.network.servers.has_abstract(socket, name) {
                return Err(error(libc::ECONNREFUSED));
            }
            return Ok(rustix::net::connect(socket, &SocketAddrUnix::new_abstract_name(name)?)?);
        }
        let path =
            Path::new(OsStr::from_bytes(name.split(|byte| *byte == 0).next().unwrap_or_default()));
        let file = sockets::open(&self.gate, socket, self.report.pid, path)?;
        Ok(rustix::net::connect(socket, &SocketAddrUnix::new(sockets::link_to(&file))?)?)
    }

    fn connect_stream(&self, socket: BorrowedFd, to: SocketAddr) -> io::Result<()> {
        // A program with one thread is waiting for this connection anyway, and would give up on one that stayed silent.
        let cannot_wait = || {
            rustix::fs::fcntl_getfl(socket).is_ok_and(|it| it.contains(OFlags::NONBLOCK))
                && Caller(self.report.pid).status("Threads").is_some_and(|it| it != "1")
        };
        let (gate, relay) = (&*self.gate, &*self.relay);
        Connection { gate, relay, socket, succeed: &|| self.succeed(), cannot_wait: &cannot_wait }
            .make(to)
    }

    /// Programs ask about the machine's interfaces through a UDP socket, and a command's is in a namespace that has none.
    fn describe_interfaces(&self) -> io::Result<()> {
        const REQUEST_BYTES: usize = size_of::<libc::ifreq>();
        const MOST_LISTED: usize = 1024;
        let ([_, code, place, ..], caller) = (self.report.data.args, Caller(self.report.pid));
        let ask = |request: *mut u8| {
            // SAFETY: the filter reports only codes that fill in the structure which each caller passes.
            match unsafe { libc::ioctl(self.relay.socket.as_raw_fd(), code as u32 as _, request) } {
                ..0 => Err(io::Error::last_os_error()),
                _ => Ok(()),
            }
        };
        let mut request = [0; REQUEST_BYTES];
        caller.read(place, &mut request)?;
        if code as u32 != libc::SIOCGIFCONF as u32 {
            ask(request.as_mut_ptr())?;
            return caller.write_to(place, &request).map(|()| self.succeed());
        }
        let [length, list] =
            [0, 8].map(|at| u64::from_ne_bytes(std::array::from_fn(|it| request[at + it])));
        let mut listed = vec![0_u8; (length as u32 as usize).min(MOST_LISTED * REQUEST_BYTES)];
        let mut own = [listed.len() as u64, if list == 0 { 0 } else { listed.as_mut_ptr() as u64 }];
        ask(own.as_mut_ptr().cast())?;
        if list != 0 {
            caller.write_to(list, listed.get(..own[0] as u32 as usize).unwrap_or_default())?;
        }
        caller.write_to(place, &(own[0] as u32).to_ne_bytes()).map(|()| self.succeed())
    }
}

fn error(number: i32) -> io::Error {
    io::Error::from_raw_os_error(number)
}

/// `rest` is what follows the family in a socket's address.
fn internet_address(family: i32, rest: &[u8]) -> Option<SocketAddr> {
    let (port, rest) = rest.split_first_chunk()?;
    let address = match family {
        libc::AF_INET => IpAddr::from(*rest.first_chunk::<4>()?),
        libc::AF_INET6 => IpAddr::from(*rest.get(size_of::<u32>()..)?.first_chunk::<16>()?),
        _ => return None,
    };
    Some(SocketAddr::new(address.to_canonical(), u16::from_be_bytes(*port)))
}

fn connect_as_given(socket: BorrowedFd, address: &[u8]) -> io::Result<()> {
    // SAFETY: the kernel reads no more than the length that it is given.
    match unsafe { libc::connect(socket.as_raw_fd(), address.as_ptr().cast(), address.len() as _) }
    {
        ..0 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}
