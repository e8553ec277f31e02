//! Carries out a command's `socket`, `listen` and `connect` for it.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream, ToSocketAddrs, UdpSocket};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use countersign_core::destination::{Destination, LOCALHOST};
use countersign_core::limits::PROXY_HEAD_BYTES;
use rustix::net::{AddressFamily, SocketAddrUnix, SocketType, sockopt};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags};

use super::datagrams::DNS_PORT;
use super::relay::{self, Relay};
use super::{Gate, Request, proxy, servers, sockets};
use crate::sandbox::reports::Reports;
use crate::watch::Caller;

/// One reported call, whose thread waits for its answer.
pub(crate) struct Call {
    pub gate: Arc<Gate>,
    pub relay: Arc<Relay>,
    pub reports: Arc<Reports>,
    pub report: libc::seccomp_notif,
}

/// Where a TCP connection is to go, once that has been agreed to.
enum Way {
    /// To a server of the commands' own.
    Own(SocketAddr),
    Out(Vec<SocketAddr>),
    Proxy(String, u16),
}

impl Call {
    /// `name` is the call's. This blocks, and for a relayed connection returns only when that has ended.
    pub fn carry_out(self, name: &str) {
        let result = match name {
            "socket" => self.hand_over_datagrams(),
            "listen" => self.listen(),
            _ => self.connect(),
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
            self.gate.network.servers.add(socket.as_fd(), seen_at)?;
            self.reports.let_go_on(self.report.id);
            return Ok(());
        }
        rustix::net::listen(&socket, self.report.data.args[1] as i32)?;
        self.gate.network.servers.add(socket.as_fd(), seen_at)?;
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
        let file = sockets::open(&self.gate, self.report.pid, path)?;
        Ok(rustix::net::connect(socket, &SocketAddrUnix::new(sockets::link_to(&file))?)?)
    }

    fn connect_stream(&self, socket: BorrowedFd, to: SocketAddr) -> io::Result<()> {
        // Some programs call it again to learn whether it has worked.
        if let Ok(Some(_)) = rustix::net::getpeername(socket) {
            return Err(error(libc::EISCONN));
        }
        let is_v6 = sockopt::socket_domain(socket)? == AddressFamily::INET6;
        let (near, far) = match self.way_to(socket, to)? {
            Way::Own(to) => return connect_to(socket, to).map(|()| self.succeed()),
            Way::Out(all) => match all.iter().find(|it| is_v6 || it.is_ipv4()) {
                Some(to) if !self.relay.is_apart() => {
                    return connect_to(socket, *to).map(|()| self.succeed());
                }
                _ => {
                    let far = TcpStream::connect(&all[..])?;
                    (self.relay.take_in(socket)?, far)
                }
            },
            Way::Proxy(name, port) => {
                let near = self.relay.take_in(socket)?;
                self.succeed();
                return self.ask_proxy(&near, (name.trim_matches(['[', ']']), port));
            }
        };
        self.succeed();
        relay::join(&near, &far);
        Ok(())
    }

    /// Blocks while the user is asked.
    fn way_to(&self, socket: BorrowedFd, to: SocketAddr) -> io::Result<Way> {
        let network = &self.gate.network;
        let allow = |to, by_way_of| match self.gate.answers.allows(Request { to, by_way_of }) {
            true => Ok(()),
            false => Err(error(libc::ENETUNREACH)),
        };
        let name = network.datagrams.names.of(to.ip());
        let spelt = name.clone().unwrap_or_else(|| to.ip().to_string());
        if network.proxies.contains(&Destination::host(&spelt, to.port())) {
            return Ok(Way::Proxy(spelt, to.port()));
        }
        let mut all = vec![to];
        if let Some(name) = &name {
            allow(Destination::host(name, to.port()), None)?;
            all = (name.as_str(), to.port()).to_socket_addrs()?.collect();
        }
        let all: Vec<_> = all.into_iter().map(as_the_kernel_takes).collect();
        if let Some(own) =
            all.iter().find(|it| is_local(it.ip()) && network.servers.has_port(socket, **it))
        {
            return Ok(Way::Own(*own));
        }
        let (private, public): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|it| is_private(it.ip()));
        if name.is_some() && !public.is_empty() {
            return Ok(Way::Out(public));
        }
        let is_there = |to: &SocketAddr| !is_local(to.ip()) || servers::is_listened_on(*to);
        let to = private
            .into_iter()
            .chain(public)
            .find(is_there)
            .ok_or_else(|| error(libc::ECONNREFUSED))?;
        let address = if is_local(to.ip()) { LOCALHOST.into() } else { to.ip().to_string() };
        allow(Destination::host(&address, to.port()), name)?;
        Ok(Way::Out(vec![to]))
    }

    /// The call has been answered by now, so a refusal is the proxy's kind.
    fn ask_proxy(&self, mut near: &TcpStream, proxy: (&str, u16)) -> io::Result<()> {
        let (mut reader, mut head) =
            (BufReader::new(near.take(PROXY_HEAD_BYTES as u64)), Vec::new());
        while !head.ends_with(b"\n\r\n")
            && !head.ends_with(b"\n\n")
            && reader.read_until(b'\n', &mut head)? > 0
        {}
        let request = proxy::parse(&head).and_then(|request| {
            let is_allowed =
                self.gate.answers.allows(Request { to: request.to.clone(), by_way_of: None });
            is_allowed.then_some(request).ok_or("403 Refused by Countersign")
        });
        let opened = request.and_then(|it| {
            Ok((it, TcpStream::connect(proxy).map_err(|_| "502 Your proxy did not answer")?))
        });
        let (request, mut far) = match opened {
            Ok(opened) => opened,
            Err(status) => {
                return write!(
                    near,
                    "HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
                );
            }
        };
        far.write_all(&request.head)?;
        let mut rest = reader.buffer().chain(near);
        if let Some(length) = request.body {
            let replies = far.try_clone()?;
            return std::thread::scope(|scope| {
                std::thread::Builder::new()
                    .spawn_scoped(scope, move || io::copy(&mut rest.take(length), &mut far))?;
                let copied = io::copy(&mut &replies, &mut near);
                near.shutdown(std::net::Shutdown::Both).and(copied.map(drop))
            });
        }
        // A proxy that refuses the tunnel may go on to read another request, so nothing is passed on until it has agreed.
        let mut reply = Vec::new();
        for byte in BufReader::with_capacity(1, &far).take(PROXY_HEAD_BYTES as u64).bytes() {
            reply.push(byte?);
            if reply.ends_with(b"\r\n\r\n") {
                break;
            }
        }
        near.write_all(&reply)?;
        if reply.get(b"HTTP/1.1 ".len()) == Some(&b'2') {
            far.write_all(rest.get_mut().0)?;
            relay::join(near, &far);
        }
        Ok(())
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

fn as_the_kernel_takes(to: SocketAddr) -> SocketAddr {
    let address = match to.ip().to_canonical() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
        address => address,
    };
    SocketAddr::new(address, to.port())
}

/// Whether it is one of this machine's.
fn is_local(address: IpAddr) -> bool {
    // The system sends from an address to itself only if it has that address. Connecting sends nothing.
    let any = if address.is_ipv4() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED)
    } else {
        Ipv6Addr::UNSPECIFIED.into()
    };
    let source = || {
        UdpSocket::bind((any, 0))
            .and_then(|it| it.connect((address, 9)).and_then(|()| it.local_addr()))
    };
    address.is_loopback() || source().is_ok_and(|it| it.ip() == address)
}

fn is_private(address: IpAddr) -> bool {
    is_local(address)
        || match address {
            // The last is the range that carriers and overlay networks share.
            IpAddr::V4(it) => it.is_private() || it.is_link_local() || it.to_bits() >> 22 == 0x191,
            IpAddr::V6(it) => it.is_unique_local() || it.is_unicast_link_local(),
        }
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

fn connect_as_given(socket: BorrowedFd, address: &[u8]) -> io::Result<()> {
    // SAFETY: the kernel reads no more than the length that it is given.
    match unsafe { libc::connect(socket.as_raw_fd(), address.as_ptr().cast(), address.len() as _) }
    {
        ..0 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}
