//! Which calls the kernel reports to a watch, in 64-bit and 32-bit programs.

use std::io;
use std::os::fd::OwnedFd;

use libc::{ENOSYS, SECCOMP_RET_ERRNO, SECCOMP_RET_USER_NOTIF, seccomp_data};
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

/// Puts the filter on this thread, and returns the descriptor that its reports come from.
pub(super) fn install() -> io::Result<OwnedFd> {
    let wide = rules(|name| Some(name.parse::<Sysno>().ok()?.id()));
    let narrow = rules(|name| Some(name.parse::<NarrowSysno>().ok()?.id()));
    let filter = seccomp::filter_of(&[(ARCHITECTURE, wide), (NARROW_ARCHITECTURE, narrow)]);
    seccomp::install_reporting(&filter)
}

/// The kernel's name for a call.
pub(super) fn name(call: &seccomp_data) -> Option<&'static str> {
    match call.arch {
        ARCHITECTURE => Some(Sysno::new(call.nr as usize)?.name()),
        _ => Some(NarrowSysno::new(call.nr as usize)?.name()),
    }
}

/// Whether a call is a write or a change of handler, either of which may have been reported.
pub(super) fn holds_up(call: &seccomp_data) -> bool {
    match name(call).unwrap_or_default() {
        "open" => call.args[1] as i32 & OPEN_FOR_WRITING != 0,
        "openat" => call.args[2] as i32 & OPEN_FOR_WRITING != 0,
        name => name == "rt_sigaction" || OTHER_WRITES.split_whitespace().any(|it| it == name),
    }
}

fn rules(number: impl Fn(&str) -> Option<i32>) -> Vec<Rule> {
    let rule = |name: &str, arguments: Vec<Argument>, action| {
        Some(Rule { call: number(name)? as u32, arguments, action })
    };
    let report = |name, arguments| rule(name, arguments, SECCOMP_RET_USER_NOTIF);
    let signals = UNGUARDED_SIGNALS.map(|signal| Argument::IsNot(0, signal));
    let attaches = [libc::PTRACE_TRACEME, libc::PTRACE_ATTACH, libc::PTRACE_SEIZE];
    let rules = [
        report("openat", vec![Argument::HasAnyOf(2, OPEN_FOR_WRITING)]),
        report("open", vec![Argument::HasAnyOf(1, OPEN_FOR_WRITING)]),
        report("rt_sigaction", [&[Argument::IsNot(1, 0)], &signals[..]].concat()),
        // What is done through a ring goes round the filter. Programs fall back on ordinary calls.
        rule("io_uring_setup", Vec::new(), SECCOMP_RET_ERRNO | ENOSYS as u32),
    ];
    let rules = rules
        .into_iter()
        .chain(OTHER_WRITES.split_whitespace().map(|name| report(name, Vec::new())))
        .chain(attaches.map(|request| report("ptrace", vec![Argument::Is(0, request as i32)])));
    rules.flatten().collect()
}
