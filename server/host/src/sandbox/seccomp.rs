//! Filters of system calls, for what neither a read-only mount nor Landlock can do.

use std::io;
use std::os::fd::{FromRawFd, OwnedFd};

use libc::{
    BPF_ABS, BPF_ALU, BPF_AND, BPF_JA, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_JSET, BPF_K, BPF_LD, BPF_RET,
    BPF_W, c_long, sock_filter,
};

/// `AUDIT_ARCH_*`. A program of another architecture has other call numbers, and is ended.
pub(crate) const ARCHITECTURE: u32 =
    if cfg!(target_arch = "x86_64") { 0xC000_003E } else { 0xC000_00B7 };
const FCHMODAT2: c_long = 452;
/// `setxattrat`. This and all later calls are reported as missing, which also covers the x32 numbers.
const FIRST_UNREVIEWED: u32 = 463;

const REFUSED: &[c_long] = &[
    // Networks, and any service behind a socket. A datagram pair could be aimed at one too.
    libc::SYS_socket,
    libc::SYS_connect,
    libc::SYS_sendto,
    libc::SYS_sendmsg,
    libc::SYS_sendmmsg,
    libc::SYS_io_uring_setup,
    // The kernel's store of keys.
    libc::SYS_add_key,
    libc::SYS_keyctl,
    libc::SYS_request_key,
    // Metadata.
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    FCHMODAT2,
    libc::SYS_fchown,
    libc::SYS_fchownat,
    libc::SYS_utimensat,
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    libc::SYS_fsetxattr,
    libc::SYS_removexattr,
    libc::SYS_lremovexattr,
    libc::SYS_fremovexattr,
];

#[cfg(target_arch = "x86_64")]
const REFUSED_OLD_FORMS: &[c_long] = &[
    libc::SYS_chmod,
    libc::SYS_chown,
    libc::SYS_lchown,
    libc::SYS_utime,
    libc::SYS_utimes,
    libc::SYS_futimesat,
];
#[cfg(not(target_arch = "x86_64"))]
const REFUSED_OLD_FORMS: &[c_long] = &[];

const STAT_CALLS: &[c_long] = &[
    libc::SYS_newfstatat,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_stat,
];

const SIGNALS: &[c_long] = &[
    libc::SYS_kill,
    libc::SYS_tkill,
    libc::SYS_tgkill,
    libc::SYS_rt_sigqueueinfo,
    libc::SYS_rt_tgsigqueueinfo,
    libc::SYS_pidfd_send_signal,
];

pub(super) fn read_only_filter(refuse_signals: bool) -> Vec<sock_filter> {
    let refused =
        REFUSED.iter().chain(REFUSED_OLD_FORMS).chain(if refuse_signals { SIGNALS } else { &[] });
    let mut filter = refusing(refused);
    filter.push(answer(libc::SECCOMP_RET_ALLOW));
    filter
}

/// For a command in a draft, where there is no network namespace to put it in.
pub(super) fn offline_filter(allow_unix: bool) -> Vec<sock_filter> {
    let mut filter = refusing(&[libc::SYS_io_uring_setup, libc::SYS_keyctl, libc::SYS_request_key]);
    filter.extend([
        step(BPF_JMP | BPF_JEQ | BPF_K, libc::SYS_socket as u32, 1, 0),
        answer(libc::SECCOMP_RET_ALLOW),
    ]);
    if allow_unix {
        filter.extend([
            load(std::mem::offset_of!(libc::seccomp_data, args)),
            step(BPF_JMP | BPF_JEQ | BPF_K, libc::AF_UNIX as u32, 0, 1),
            answer(libc::SECCOMP_RET_ALLOW),
        ]);
    }
    filter.push(answer(libc::SECCOMP_RET_ERRNO | libc::ENETUNREACH as u32));
    filter
}

/// Reports each `openat` that reads a file, and `with_sizes` each call that asks for a file's size by its name.
pub(super) fn reads_filter(with_sizes: bool) -> Vec<sock_filter> {
    let flags = std::mem::offset_of!(libc::seccomp_data, args) + 2 * size_of::<u64>();
    let not_a_read = libc::O_WRONLY | libc::O_RDWR | libc::O_DIRECTORY | libc::O_PATH;
    let mut filter = refusing(&[]);
    for call in STAT_CALLS.iter().filter(|_| with_sizes) {
        filter.push(step(BPF_JMP | BPF_JEQ | BPF_K, *call as u32, 0, 1));
        filter.push(answer(libc::SECCOMP_RET_USER_NOTIF));
    }
    filter.extend([
        step(BPF_JMP | BPF_JEQ | BPF_K, libc::SYS_openat as u32, 0, 3),
        load(flags),
        step(BPF_JMP | BPF_JSET | BPF_K, not_a_read as u32, 1, 0),
        answer(libc::SECCOMP_RET_USER_NOTIF),
        answer(libc::SECCOMP_RET_ALLOW),
    ]);
    filter
}

/// What the low half of the argument at some place must be like for a rule to apply.
#[derive(Clone, Copy)]
pub(crate) enum Argument {
    Is(usize, i32),
    IsNot(usize, i32),
    HasAnyOf(usize, i32),
    /// The bits of a mask, and their value.
    Masked(usize, i32, i32),
}

pub(crate) struct Rule {
    pub call: u32,
    pub arguments: Vec<Argument>,
    /// One of `SECCOMP_RET_*`.
    pub action: u32,
}

/// Each architecture has its own rules, of which the first that applies decides. Every other call is allowed.
pub(crate) fn filter_of(architectures: &[(u32, Vec<Rule>)]) -> Vec<sock_filter> {
    /// Marks the numbers of a rare third kind of program, which would match no rule.
    const X32_BIT: u32 = 0x4000_0000;
    let mut filter = Vec::new();
    for (architecture, rules) in architectures {
        let mut sorted = Vec::from_iter(rules);
        sorted.sort_by_key(|rule| rule.call);
        let steps = search(&Vec::from_iter(sorted.chunk_by(|a, b| a.call == b.call)));
        filter.extend([
            load(std::mem::offset_of!(libc::seccomp_data, arch)),
            step(BPF_JMP | BPF_JEQ | BPF_K, *architecture, 1, 0),
            step(BPF_JMP | BPF_JA, steps.len() as u32 + 3, 0, 0),
        ]);
        filter.extend([
            load(std::mem::offset_of!(libc::seccomp_data, nr)),
            step(BPF_JMP | BPF_JSET | BPF_K, X32_BIT, 0, 1),
            answer(libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32),
        ]);
        filter.extend(steps);
    }
    filter.push(answer(libc::SECCOMP_RET_ALLOW));
    filter
}

/// Finds the rules of the call whose number is loaded, by halving. Installing a filter runs it for every call that there is,
/// so a list would cost each command a millisecond.
fn search(calls: &[&[&Rule]]) -> Vec<sock_filter> {
    let allow = answer(libc::SECCOMP_RET_ALLOW);
    match calls {
        [] => vec![allow],
        [rules] => {
            let is_it = step(BPF_JMP | BPF_JEQ | BPF_K, rules[0].call, 1, 0);
            let steps = rules.iter().flat_map(|rule| rule.steps());
            [is_it, allow].into_iter().chain(steps).chain([allow]).collect()
        }
        _ => {
            let (lower, higher) = calls.split_at(calls.len() / 2);
            let is_higher = step(BPF_JMP | BPF_JGE | BPF_K, higher[0][0].call, 0, 1);
            let (lower, higher) = (search(lower), search(higher));
            let over_lower = step(BPF_JMP | BPF_JA, lower.len() as u32, 0, 0);
            [vec![is_higher, over_lower], lower, higher].concat()
        }
    }
}

impl Rule {
    fn steps(&self) -> Vec<sock_filter> {
        // A test that fails jumps over the later ones, and over the answer.
        let to_end = |tests_done: usize| (3 * (self.arguments.len() - tests_done) + 1) as u8;
        let mut steps = Vec::new();
        for (index, argument) in self.arguments.iter().enumerate() {
            let (place, test, value, (if_so, if_not)) = match *argument {
                Argument::Is(place, value) | Argument::Masked(place, _, value) => {
                    (place, BPF_JEQ, value, (0, to_end(index + 1)))
                }
                Argument::IsNot(place, value) => (place, BPF_JEQ, value, (to_end(index + 1), 0)),
                Argument::HasAnyOf(place, bits) => (place, BPF_JSET, bits, (0, to_end(index + 1))),
            };
            let mask = if let Argument::Masked(_, mask, _) = *argument { mask } else { -1 };
            steps.extend([
                load(std::mem::offset_of!(libc::seccomp_data, args) + place * size_of::<u64>()),
                step(BPF_ALU | BPF_AND | BPF_K, mask as u32, 0, 0),
                step(BPF_JMP | test | BPF_K, value as u32, if_so, if_not),
            ]);
        }
        steps.push(answer(self.action));
        steps
    }
}

/// The start of a filter. It leaves the call's number loaded.
fn refusing<'a>(calls: impl IntoIterator<Item = &'a c_long>) -> Vec<sock_filter> {
    let fail_if = |test, call, errno: i32| {
        [step(BPF_JMP | test | BPF_K, call, 0, 1), answer(libc::SECCOMP_RET_ERRNO | errno as u32)]
    };
    let mut filter = vec![
        load(std::mem::offset_of!(libc::seccomp_data, arch)),
        step(BPF_JMP | BPF_JEQ | BPF_K, ARCHITECTURE, 1, 0),
        answer(libc::SECCOMP_RET_KILL_PROCESS),
        load(std::mem::offset_of!(libc::seccomp_data, nr)),
    ];
    filter.extend(fail_if(BPF_JGE, FIRST_UNREVIEWED, libc::ENOSYS));
    filter.extend(calls.into_iter().flat_map(|call| fail_if(BPF_JEQ, *call as u32, libc::EPERM)));
    filter
}

fn step(code: u32, k: u32, jt: u8, jf: u8) -> sock_filter {
    sock_filter { code: code as u16, jt, jf, k }
}

fn load(offset: usize) -> sock_filter {
    step(BPF_LD | BPF_W | BPF_ABS, offset as u32, 0, 0)
}

fn answer(action: u32) -> sock_filter {
    step(BPF_RET | BPF_K, action, 0, 0)
}

pub(super) fn install(filter: &[sock_filter]) -> io::Result<()> {
    install_with(filter, 0).map(drop)
}

/// Returns the descriptor that the filter's reports come from.
pub(crate) fn install_reporting(filter: &[sock_filter]) -> io::Result<OwnedFd> {
    let flags =
        libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    // SAFETY: with these flags the call returns a new descriptor, which nothing else owns.
    install_with(filter, flags).map(|fd| unsafe { OwnedFd::from_raw_fd(fd) })
}

fn install_with(filter: &[sock_filter], flags: libc::c_ulong) -> io::Result<i32> {
    rustix::thread::set_no_new_privs(true)?;
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_ptr().cast_mut() };
    // SAFETY: the kernel only reads `program` and the filter, both of which outlive the call.
    let result = unsafe {
        libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program)
    };
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result as i32) }
}
