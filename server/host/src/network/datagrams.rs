//! Gives commands UDP sockets that lead nowhere but to each other and to [`Names`].
//!
//! A datagram's address is not in sight of a filter. So each socket comes from a network namespace that has only a loopback.
//! Without namespaces, it is one end of a pair, which serves for DNS alone.

use std::io;
use std::net::{IpAddr, Ipv4Addr, UdpSocket};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, PoisonError};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType};
use rustix::thread::UnshareFlags;

use super::names::Names;
use crate::helper;
use crate::process::{channel, keeper};
use crate::sandbox::NamespaceHolder;

pub(super) const DNS_PORT: u16 = 53;
const QUERY_BYTES: usize = 1500;
/// A resolver uses no more.
const MOST_SERVERS: usize = 3;

pub(super) struct Datagrams {
    pub names: Arc<Names>,
    has_namespace: bool,
    /// Started by the first command that needs it, and again when the system's name servers change, as on another network.
    /// There is none if AppArmor lets only bubblewrap make a namespace.
    holder: Mutex<(Vec<IpAddr>, Option<NamespaceHolder>)>,
}

impl Datagrams {
    pub fn new(has_namespace: bool) -> Self {
        Self { names: Arc::default(), has_namespace, holder: Mutex::default() }
    }

    /// Blocks.
    pub fn socket(&self, is_v6: bool) -> io::Result<OwnedFd> {
        let (servers, holder) = &mut *self.holder.lock().unwrap_or_else(PoisonError::into_inner);
        let now = name_servers();
        if self.has_namespace && *servers != now {
            let started = self.start_holder();
            *holder =
                started.inspect_err(|error| tracing::info!(%error, "commands get no UDP")).ok();
            *servers = now;
        }
        let Some(holder) = holder else { return self.pair() };
        channel::send(&holder.control, &is_v6, &[])?;
        let ((), mut fds) = channel::receive(&holder.control)?;
        fds.pop().ok_or_else(|| io::Error::from_raw_os_error(libc::EAFNOSUPPORT))
    }

    fn pair(&self) -> io::Result<OwnedFd> {
        let (ours, theirs) = rustix::net::socketpair(
            AddressFamily::UNIX,
            SocketType::SEQPACKET,
            SocketFlags::CLOEXEC,
            None,
        )?;
        let names = self.names.clone();
        std::thread::Builder::new().spawn(move || {
            let mut query = [0; QUERY_BYTES];
            while let Ok((length @ 1.., _)) =
                rustix::net::recv(&ours, &mut query, RecvFlags::empty())
            {
                let Some(reply) = names.reply(&query[..length]) else { return };
                let _ = rustix::net::send(&ours, &reply, SendFlags::NOSIGNAL);
            }
        })?;
        Ok(theirs)
    }

    fn start_holder(&self) -> io::Result<NamespaceHolder> {
        let (holder, []) = NamespaceHolder::start(helper::DATAGRAMS, &[], Vec::new(), Vec::new())?;
        let ((), servers) = channel::receive(&holder.control)?;
        let servers: Vec<UdpSocket> = servers.into_iter().map(Into::into).collect();
        let (names, control) = (self.names.clone(), holder.control.try_clone()?);
        std::thread::Builder::new().spawn(move || serve_names(&names, &servers, &control))?;
        Ok(holder)
    }
}

/// Where a resolver may send its queries.
fn name_servers() -> Vec<IpAddr> {
    let settings = std::fs::read_to_string("/etc/resolv.conf").unwrap_or_default();
    let named =
        settings.lines().filter_map(|it| it.strip_prefix("nameserver")?.trim().parse().ok());
    named.take(MOST_SERVERS).chain([IpAddr::V4(Ipv4Addr::LOCALHOST)]).collect()
}

/// Returns when the holder has ended.
fn serve_names(names: &Names, servers: &[UdpSocket], control: &UnixStream) {
    let mut query = [0; QUERY_BYTES];
    loop {
        let mut waiting: Vec<_> = servers.iter().map(|it| PollFd::new(it, PollFlags::IN)).collect();
        waiting.push(PollFd::new(control, PollFlags::RDHUP));
        if rustix::io::retry_on_intr(|| poll(&mut waiting, None)).is_err()
            || waiting.last().is_some_and(|it| !it.revents().is_empty())
        {
            return;
        }
        for (server, _) in servers.iter().zip(&waiting).filter(|(_, it)| !it.revents().is_empty()) {
            if let Ok((length, asker)) = server.recv_from(&mut query)
                && let Some(reply) = names.reply(&query[..length])
            {
                let _ = server.send_to(&reply, asker);
            }
        }
    }
}

/// The process that holds the namespace. It stands in for the system's name servers there, and makes sockets until it is let go.
pub(crate) fn run_holder() -> io::Result<i32> {
    let control = keeper::take_control()?;
    // SAFETY: this process has one thread, and neither flag touches its descriptors.
    unsafe {
        rustix::thread::unshare_unsafe(UnshareFlags::NEWNET).or_else(|_| {
            rustix::thread::unshare_unsafe(UnshareFlags::NEWUSER | UnshareFlags::NEWNET)
        })?;
    }
    configure("lo", libc::SIOCSIFFLAGS, |request| request.ifr_ifru.ifru_flags = libc::IFF_UP as _)?;
    let listen = |(index, address): (usize, IpAddr)| {
        if !address.is_loopback() {
            add_address(index, address).ok()?;
        }
        UdpSocket::bind((address, DNS_PORT)).ok()
    };
    let servers: Vec<_> = name_servers().into_iter().enumerate().filter_map(listen).collect();
    channel::send(&control, &(), &[])?;
    channel::send(&control, &(), &Vec::from_iter(servers.iter().map(AsFd::as_fd)))?;
    while let Ok((is_v6, _)) = channel::receive(&control) {
        let family = if is_v6 { AddressFamily::INET6 } else { AddressFamily::INET };
        let socket = rustix::net::socket(family, SocketType::DGRAM, None).ok();
        // A program may bind to one of the machine's addresses, which this namespace lacks.
        socket.iter().for_each(|it| _ = rustix::net::sockopt::set_ip_freebind(it, true));
        channel::send(&control, &(), socket.as_ref().map(AsFd::as_fd).as_slice())?;
    }
    Ok(0)
}

fn add_address(index: usize, address: IpAddr) -> io::Result<()> {
    const LOOPBACK_INDEX: i32 = 1;
    match address {
        IpAddr::V4(address) => {
            let set = |address: Ipv4Addr| {
                move |request: &mut libc::ifreq| {
                    let [a, b, c, d] = address.octets().map(|it| it as libc::c_char);
                    let sa_data = [0, 0, a, b, c, d, 0, 0, 0, 0, 0, 0, 0, 0];
                    request.ifr_ifru.ifru_addr =
                        libc::sockaddr { sa_family: libc::AF_INET as _, sa_data };
                }
            };
            configure(&format!("lo:{index}"), libc::SIOCSIFADDR, set(address))?;
            configure(&format!("lo:{index}"), libc::SIOCSIFNETMASK, set(Ipv4Addr::BROADCAST))
        }
        IpAddr::V6(address) => {
            let ifr6_addr = libc::in6_addr { s6_addr: address.octets() };
            let request =
                libc::in6_ifreq { ifr6_addr, ifr6_prefixlen: 128, ifr6_ifindex: LOOPBACK_INDEX };
            ask_kernel(AddressFamily::INET6, libc::SIOCSIFADDR, request)
        }
    }
}

fn configure(
    device: &str,
    code: libc::c_ulong,
    fill: impl FnOnce(&mut libc::ifreq),
) -> io::Result<()> {
    // SAFETY: the structure is plain numbers.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    for (place, byte) in request.ifr_name.iter_mut().zip(device.bytes()) {
        *place = byte as libc::c_char;
    }
    fill(&mut request);
    ask_kernel(AddressFamily::INET, code, request)
}

/// `T` must be the structure that `code` takes.
fn ask_kernel<T>(family: AddressFamily, code: libc::c_ulong, mut request: T) -> io::Result<()> {
    let socket = rustix::net::socket(family, SocketType::DGRAM, None)?;
    // SAFETY: the kernel touches only `request`.
    match unsafe { libc::ioctl(socket.as_raw_fd(), code as _, &raw mut request) } {
        ..0 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}
