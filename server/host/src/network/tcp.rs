//! Works out where a command's TCP connection leads, has that agreed to, and makes it.

use std::cell::OnceCell;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream, ToSocketAddrs, UdpSocket};
use std::os::fd::BorrowedFd;
use std::time::Duration;

use countersign_core::destination::{Destination, LOCALHOST};
use rustix::io::Errno;
use rustix::net::{AddressFamily, sockopt};

use super::relay::{self, Relay};
use super::{NetworkGate, Request, listeners, through_proxy};

pub(super) struct Connection<'a> {
    pub gate: &'a NetworkGate,
    pub relay: &'a Relay,
    pub socket: BorrowedFd<'a>,
    /// Ends the command's call with success.
    pub succeed: &'a dyn Fn(),
    /// Whether the call must return while the user is asked, as the rest of its program would stand still.
    pub cannot_wait: &'a dyn Fn() -> bool,
}

/// Where it is to go, once that has been agreed to.
enum Way {
    /// To a server of the commands' own.
    Own(SocketAddr),
    Out(Vec<SocketAddr>),
    Proxy(String, u16),
}

impl Connection<'_> {
    /// Blocks, and for a relayed connection returns only when that has ended.
    pub fn make(&self, to: SocketAddr) -> io::Result<()> {
        // Some programs call it again to learn whether it has worked.
        if let Ok(Some(_)) = rustix::net::getpeername(self.socket) {
            return Err(Errno::ISCONN.into());
        }
        let near = OnceCell::new();
        let take_in =
            || near.get_or_init(|| self.relay.take_in(self.socket).inspect(|_| (self.succeed)()));
        let is_v6 = sockopt::socket_domain(self.socket)? == AddressFamily::INET6;
        let far = self.way_to(to, &|| _ = (self.cannot_wait)().then(take_in)).and_then(|way| {
            let direct = match &way {
                _ if near.get().is_some() => Vec::new(),
                Way::Own(to) => vec![*to],
                Way::Out(all) if !self.relay.is_apart() => {
                    all.iter().copied().filter(|it| is_v6 || it.is_ipv4()).collect()
                }
                _ => Vec::new(),
            };
            match (&direct[..], &way) {
                ([_, ..], _) => {
                    self.gate.network.addresses.connect(self.socket, &direct)?;
                    (self.succeed)();
                    Ok(None)
                }
                (_, Way::Own(to)) => TcpStream::connect(to).map(Some),
                (_, Way::Out(all)) => TcpStream::connect(&all[..]).map(Some),
                (_, Way::Proxy(name, port)) => {
                    let near = take_in().as_ref().map_err(|it| it.kind())?;
                    let proxy = (name.trim_matches(['[', ']']), *port);
                    through_proxy::pass_on(&self.gate.answers, near, proxy).map(|()| None)
                }
            }
        });
        match (far, near.get()) {
            (Ok(Some(far)), _) => relay::join(take_in().as_ref().map_err(|it| it.kind())?, &far),
            (Ok(None), _) => {}
            // Closing it at once resets it, which its program cannot take for an empty reply.
            (Err(_), Some(Ok(near))) => sockopt::set_socket_linger(near, Some(Duration::ZERO))?,
            (Err(error), _) => return Err(error),
        }
        Ok(())
    }

    /// Blocks while the user is asked, and calls `is_slow` if that is not over in a moment.
    fn way_to(&self, to: SocketAddr, is_slow: &dyn Fn()) -> io::Result<Way> {
        let network = &self.gate.network;
        let allow =
            |to, by_way_of| match self.gate.answers.allows(Request { to, by_way_of }, is_slow) {
                true => Ok(()),
                false => Err(Errno::NETUNREACH),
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
        let (private, public): (Vec<_>, Vec<_>) =
            all.into_iter().map(as_the_kernel_takes).partition(|it| is_private(it.ip()));
        if name.is_some() && !public.is_empty() {
            return Ok(Way::Out(public));
        }
        let is_own =
            |to: &&SocketAddr| is_local(to.ip()) && network.servers.has_port(self.socket, **to);
        let own = || private.iter().find(is_own).map(|it| Way::Own(*it));
        if let Some(own) = own() {
            return Ok(own);
        }
        let is_there = |to: &&SocketAddr| !is_local(to.ip()) || listeners::may_be_at(**to);
        let to = *private.iter().chain(&public).find(is_there).ok_or(Errno::CONNREFUSED)?;
        // The server that it is waiting for may have started just now.
        if let Some(own) = own() {
            return Ok(own);
        }
        let address = if is_local(to.ip()) { LOCALHOST.into() } else { to.ip().to_string() };
        allow(Destination::host(&address, to.port()), name)?;
        Ok(Way::Out(vec![to]))
    }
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
