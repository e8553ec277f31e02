//! Which calls the kernel reports to a watch, in 64-bit and 32-bit programs.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::{Mutex, PoisonError};

use libc::{SECCOMP_RET_USER_NOTIF as REPORT, seccomp_data};
use serde::{Deserialize, Serialize};
use syscalls::Sysno;
#[cfg(not(target_arch = "x86_64"))]
use syscalls::arm::Sysno as NarrowSysno;
#[cfg(target_arch = "x86_64")]
use syscalls::x86::Sysno as NarrowSysno;

use crate::sandbox::seccomp::{self, ARCHITECTURE, Argument, Rule};

/// `AUDIT_ARCH_*` of the 32-bit programs that this machine can run.
pub(super) const NARROW_ARCHITECTURE: u32 =
    if cfg!(target_arch = "x86_64") { 0x4000_0003 } else { 0x4000_0028 };

pub(super) const OPEN_FOR_WRITING: i32 =
    libc::O_WRONLY | libc::O_RDWR | libc::O_CREAT | libc::O_TRUNC;

/// Not every architecture has them all.
const OTHER_WRITES: &str = "openat2 creat truncate truncate64 unlink unlinkat rmdir mkdir mkdirat mknod mknodat \
    symlink symlinkat link linkat rename renameat renameat2 chmod fchmod fchmodat fchmodat2";

/// A thread's own faults never interrupt its call. Nearly every program handles the requests to stop, and they come once.
const UNGUARDED_SIGNALS: [i32; 14] = {
    use libc::*;
    [
        SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGSEGV, SIGSYS, SIGPIPE, SIGXFSZ, SIGTTIN,
        SIGTTOU, SIGINT, SIGQUIT, SIGTERM,
    ]
};

/// These only read, and all but the first take an `ifreq`.
const INTERFACE_QUERIES: [libc::c_ulong; 13] = {
    use libc::*;
    [
        SIOCGIFCONF,
        SIOCGIFNAME,
        SIOCGIFFLAGS,
        SIOCGIFADDR,
        SIOCGIFDSTADDR,
        SIOCGIFBRDADDR,
        SIOCGIFNETMASK,
        SIOCGIFMETRIC,
        SIOCGIFMTU,
        SIOCGIFHWADDR,
        SIOCGIFINDEX,
        SIOCGIFTXQLEN,
        SIOCGIFMAP,
    ]
};

/// What is to be reported.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Wanted {
    pub writes: bool,
    pub network: bool,
    /// New handlers of signals, and debuggers, for [`super::signals`].
    pub handlers: bool,
}

/// It is compiled in the server, as a keeper would have to load that code while its command waits.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Filter(Vec<(u16, u8, u8, u32)>);

impl Filter {
    pub fn of(wanted: Wanted) -> Self {
        static COMPILED: Mutex<BTreeMap<Wanted, Filter>> = Mutex::new(BTreeMap::new());
        let mut compiled = COMPILED.lock().unwrap_or_else(PoisonError::into_inner);
        compiled.entry(wanted).or_insert_with(|| Self::compile(wanted)).clone()
    }

    fn compile(wanted: Wanted) -> Self {
        let wide = rules(wanted, |name| Some(name.parse::<Sysno>().ok()?.id()));
        let narrow = rules(wanted, |name| Some(name.parse::<NarrowSysno>().ok()?.id()));
        let steps = seccomp::filter_of(&[(ARCHITECTURE, wide), (NARROW_ARCHITECTURE, narrow)]);
        Self(steps.iter().map(|it| (it.code, it.jt, it.jf, it.k)).collect())
    }

    /// What it returns puts the filter on the calling thread, and gives the descriptor that its reports come from.
    pub fn installer(self) -> impl Fn() -> io::Result<OwnedFd> {
        let step = |(code, jt, jf, k)| libc::sock_filter { code, jt, jf, k };
        let steps = Vec::from_iter(self.0.into_iter().map(step));
        move || seccomp::install_reporting(&steps)
    }
}

/// The kernel's name for a call.
pub(super) fn name(call: &seccomp_data) -> Option<&'static str> {
    match call.arch {
        ARCHITECTURE => Some(Sysno::new(call.nr as usize)?.name()),
        _ => Some(NarrowSysno::new(call.nr as usize)?.name()),
    }
}

pub(super) fn is_for_network(name: &str) -> bool {
    matches!(name, "socket" | "listen" | "connect" | "ioctl")
}

/// Whether a call is of a kind that is reported. A `connect` that has been taken up is not interrupted either.
pub(super) fn holds_up(call: &seccomp_data, wanted: Wanted) -> bool {
    match name(call).unwrap_or_default() {
        "open" => call.args[1] as i32 & OPEN_FOR_WRITING != 0,
        "openat" => call.args[2] as i32 & OPEN_FOR_WRITING != 0,
        "ioctl" => wanted.network && INTERFACE_QUERIES.contains(&(call.args[1] as u32).into()),
        name if is_for_network(name) => wanted.network,
        name => name == "rt_sigaction" || OTHER_WRITES.split_whitespace().any(|it| it == name),
    }
}

type Entry = (&'static str, Vec<Argument>, u32);

fn rules(wanted: Wanted, number: impl Fn(&str) -> Option<i32>) -> Vec<Rule> {
    // What is done through a ring goes round the filter. Programs fall back on ordinary calls.
    let mut entries = vec![("io_uring_setup", Vec::new(), fail(libc::ENOSYS))];
    if wanted.handlers {
        let signals = UNGUARDED_SIGNALS.map(|signal| Argument::IsNot(0, signal));
        entries.push(("rt_sigaction", [&[Argument::IsNot(1, 0)], &signals[..]].concat(), REPORT));
        let attaches = [libc::PTRACE_TRACEME, libc::PTRACE_ATTACH, libc::PTRACE_SEIZE];
        entries.extend(attaches.map(|it| ("ptrace", vec![Argument::Is(0, it as i32)], REPORT)));
    }
    if wanted.writes {
        entries.push(("openat", vec![Argument::HasAnyOf(2, OPEN_FOR_WRITING)], REPORT));
        entries.push(("open", vec![Argument::HasAnyOf(1, OPEN_FOR_WRITING)], REPORT));
        entries.extend(OTHER_WRITES.split_whitespace().map(|name| (name, Vec::new(), REPORT)));
    }
    if wanted.network {
        entries.extend(for_network());
    }
    let rule = |(name, arguments, action): Entry| {
        Some(Rule { call: number(name)? as u32, arguments, action })
    };
    entries.into_iter().filter_map(rule).collect()
}

fn for_network() -> Vec<Entry> {
    use Argument::{HasAnyOf, Is, Masked};
    use libc::*;
    const KIND_BITS: i32 = 0xf;

    let mut entries = vec![
        ("connect", vec![], REPORT),
        ("listen", vec![], REPORT),
        // An old 32-bit program makes every call on a socket through this one, whose arguments a filter cannot see.
        ("socketcall", vec![], fail(ENOSYS)),
        // With this flag, sending connects too.
        ("sendto", vec![HasAnyOf(3, MSG_FASTOPEN)], fail(EOPNOTSUPP)),
        ("sendmsg", vec![HasAnyOf(2, MSG_FASTOPEN)], fail(EOPNOTSUPP)),
        ("sendmmsg", vec![HasAnyOf(3, MSG_FASTOPEN)], fail(EOPNOTSUPP)),
    ];
    entries.extend(
        [AF_UNIX, AF_NETLINK, AF_ALG].map(|it| ("socket", vec![Is(0, it)], SECCOMP_RET_ALLOW)),
    );
    for family in [AF_INET, AF_INET6] {
        let of = |kind, protocol| vec![Is(0, family), Masked(1, KIND_BITS, kind), Is(2, protocol)];
        entries
            .extend([0, IPPROTO_TCP].map(|it| ("socket", of(SOCK_STREAM, it), SECCOMP_RET_ALLOW)));
        entries.extend([0, IPPROTO_UDP].map(|it| ("socket", of(SOCK_DGRAM, it), REPORT)));
        entries.push(("socket", vec![Is(0, family)], fail(EPROTONOSUPPORT)));
    }
    entries.push(("socket", vec![], fail(EAFNOSUPPORT)));
    entries.extend(INTERFACE_QUERIES.map(|it| ("ioctl", vec![Is(1, it as i32)], REPORT)));
    // The C library gives up a look-up if it cannot set this on a stand-in for a UDP socket.
    let options = [(SOL_IP, IP_RECVERR), (SOL_IPV6, IPV6_RECVERR)];
    entries
        .extend(options.map(|(level, it)| ("setsockopt", vec![Is(1, level), Is(2, it)], fail(0))));
    entries
}

const fn fail(error: i32) -> u32 {
    libc::SECCOMP_RET_ERRNO | error as u32
}
