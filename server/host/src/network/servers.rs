//! Tells the servers that an agent's commands have started from the user's own.

use std::fs;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustix::net::{SocketAddrAny, SocketAddrUnix, sockopt};

use crate::process::tree;

/// Past this many, those that have closed are forgotten.
const TIDY_AT: usize = 1024;

#[derive(Default)]
pub(super) struct Servers(Mutex<Vec<Server>>);

struct Server {
    namespace: u64,
    address: SocketAddrAny,
    takes_both_families: bool,
    /// What a link to its socket reads as in `/proc`, and where one last was.
    link: String,
    last_seen: String,
}

impl Servers {
    /// `seen_at` is the link in `/proc` to a socket that `listen` makes a server. No connection finds it in between.
    pub fn add(
        &self,
        socket: BorrowedFd,
        seen_at: String,
        listen: impl FnOnce() -> rustix::io::Result<()>,
    ) -> rustix::io::Result<()> {
        let mut servers = self.servers();
        listen()?;
        let server = Server {
            namespace: namespace_of(socket),
            address: rustix::net::getsockname(socket)?,
            takes_both_families: sockopt::ipv6_v6only(socket) == Ok(false),
            link: format!("socket:[{}]", rustix::fs::fstat(socket)?.st_ino),
            last_seen: seen_at,
        };
        servers.retain(|it| (it.namespace, &it.address) != (server.namespace, &server.address));
        if servers.len() % TIDY_AT == TIDY_AT - 1 {
            let open: Vec<_> = open_files().map(|(_, link)| link).collect();
            servers.retain(|it| open.contains(&it.link));
        }
        servers.push(server);
        Ok(())
    }

    /// `to` is an address of this machine.
    pub fn has_port(&self, socket: BorrowedFd, to: SocketAddr) -> bool {
        self.has(socket, |server| {
            let Ok(own) = SocketAddr::try_from(server.address.clone()) else { return false };
            own.port() == to.port() && takes(own.ip(), server.takes_both_families, to.ip())
        })
    }

    pub fn has_path(&self, socket: BorrowedFd, path: &Path) -> bool {
        self.has(socket, |server| {
            SocketAddrUnix::try_from(server.address.clone())
                .is_ok_and(|it| it.path_bytes() == Some(path.as_os_str().as_encoded_bytes()))
        })
    }

    pub fn has_abstract(&self, socket: BorrowedFd, name: &[u8]) -> bool {
        self.has(socket, |server| {
            SocketAddrUnix::try_from(server.address.clone())
                .is_ok_and(|it| it.abstract_name() == Some(name))
        })
    }

    /// One that has closed does not count, as a service of the user's may have its address by now.
    fn has(&self, socket: BorrowedFd, is_wanted: impl Fn(&Server) -> bool) -> bool {
        let namespace = namespace_of(socket);
        let is_wanted = |server: &Server| server.namespace == namespace && is_wanted(server);
        let mut servers = self.servers();
        servers.retain_mut(|server| !is_wanted(server) || server.is_open());
        servers.iter().any(is_wanted)
    }

    fn servers(&self) -> MutexGuard<'_, Vec<Server>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Server {
    fn is_open(&mut self) -> bool {
        if fs::read_link(&self.last_seen).is_ok_and(|it| it == *self.link) {
            return true;
        }
        // A server that forks may have left it to a child.
        let found = open_files().find(|(_, link)| *link == self.link);
        found.map(|(place, _)| self.last_seen = place).is_some()
    }
}

/// Each descriptor of each process below this one, and what it leads to.
fn open_files() -> impl Iterator<Item = (String, String)> {
    let processes = tree::descendants(rustix::process::getpid()).into_iter();
    let folders =
        processes.flat_map(|it| fs::read_dir(format!("/proc/{}/fd", it.as_raw_nonzero())));
    folders.flatten().flatten().filter_map(|entry| {
        let link = entry.path().read_link().ok()?;
        Some((entry.path().to_str()?.into(), link.to_str()?.into()))
    })
}

pub(super) fn takes(own: IpAddr, takes_both_families: bool, to: IpAddr) -> bool {
    let own = own.to_canonical();
    own == to || own.is_unspecified() && (own.is_ipv4() == to.is_ipv4() || takes_both_families)
}

/// Names the network namespace that a socket is in.
pub(super) fn namespace_of(socket: BorrowedFd) -> u64 {
    const SO_NETNS_COOKIE: i32 = 71;
    let (mut cookie, mut length) = (0_u64, size_of::<u64>() as libc::socklen_t);
    // SAFETY: the kernel writes no more than `length` bytes to `cookie`. Every kernel that reports calls has this option.
    unsafe {
        libc::getsockopt(
            socket.as_raw_fd(),
            libc::SOL_SOCKET,
            SO_NETNS_COOKIE,
            (&raw mut cookie).cast(),
            &raw mut length,
        )
    };
    cookie
}
