//! Asks the kernel whether anything listens on a port. A command that waits for its own server to start must not ask the user.

use std::net::{IpAddr, SocketAddr};

use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink};

use super::servers::takes;

const SOCK_DIAG_BY_FAMILY: u16 = 20;
const LISTENING: u32 = 1 << 10;
/// The sizes of `nlmsghdr` and `inet_diag_req_v2`.
const HEAD_BYTES: usize = 16;
const REQUEST_BYTES: usize = 56;

/// `to` is an address of this machine. It is also true if the kernel does not say.
pub(super) fn may_be_at(to: SocketAddr) -> bool {
    let is_there =
        |own: &SocketAddr| own.port() == to.port() && takes(own.ip(), own.is_ipv6(), to.ip());
    let (v4, v6) = (list(libc::AF_INET), list(libc::AF_INET6));
    v4.is_none_or(|it| it.iter().chain(v6.iter().flatten()).any(is_there))
}

/// The files in `/proc/net` say the same, but take tens of milliseconds to read.
fn list(family: i32) -> Option<Vec<SocketAddr>> {
    let kernel = rustix::net::socket_with(
        AddressFamily::NETLINK,
        SocketType::DGRAM,
        SocketFlags::CLOEXEC,
        Some(netlink::SOCK_DIAG),
    )
    .ok()?;
    let mut request = [
        &((HEAD_BYTES + REQUEST_BYTES) as u32).to_ne_bytes()[..],
        &SOCK_DIAG_BY_FAMILY.to_ne_bytes(),
        &((libc::NLM_F_REQUEST | libc::NLM_F_DUMP) as u16).to_ne_bytes(),
        &[0; 8],
        &[family as u8, libc::IPPROTO_TCP as u8, 0, 0],
        &LISTENING.to_ne_bytes(),
    ]
    .concat();
    request.resize(HEAD_BYTES + REQUEST_BYTES, 0);
    rustix::net::send(&kernel, &request, SendFlags::empty()).ok()?;

    let (mut found, mut batch) = (Vec::new(), vec![0; 32 << 10]);
    loop {
        let (length, _) = rustix::net::recv(&kernel, &mut batch[..], RecvFlags::empty()).ok()?;
        let mut rest = &batch[..length];
        while let Some(length) = rest.first_chunk().map(|it| u32::from_ne_bytes(*it) as usize) {
            let message;
            (message, rest) = rest.split_at_checked(length.max(HEAD_BYTES))?;
            let (kind, body) =
                (u16::from_ne_bytes(*message[4..].first_chunk()?), &message[HEAD_BYTES..]);
            if kind != SOCK_DIAG_BY_FAMILY {
                return (i32::from(kind) == libc::NLMSG_DONE && body.starts_with(&[0; 4]))
                    .then_some(found);
            }
            let (port, address) =
                (u16::from_be_bytes(*body.get(4..)?.first_chunk()?), body.get(8..)?);
            let address = match family {
                libc::AF_INET => IpAddr::from(*address.first_chunk::<4>()?),
                _ => IpAddr::from(*address.first_chunk::<16>()?),
            };
            found.push(SocketAddr::new(address, port));
        }
    }
}
