//! Keeps a signal from failing a reported call.
//!
//! Until the listener has taken a report, a signal ends the call with `EINTR`, unless its handler has `SA_RESTART`. A disk
//! never does that, so programs do not try again. A process that sets such a handler is therefore traced, with its forks
//! until they run another program, and a signal that interrupts a reported call is held back until that call is over.
//!
//! A process has one tracer, so ours lets go when a debugger wants the place.

use std::collections::{HashMap, HashSet};
use std::io;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use std::sync::Once;
use std::time::Duration;

use libc::{c_long, seccomp_data};

use super::calls::Caller;
use super::filter::{self, Wanted};
use crate::process::tree;

/// Ends a tracer's wait.
const WAKE: i32 = libc::SIGURG;
/// What a stop on the way into or out of a call is reported as.
const AT_CALL: i32 = libc::SIGTRAP | 0x80;

/// Traces the process that `thread` is in, on a thread that lasts as long as that. `go_on` is called once it has begun.
pub(super) fn guard(thread: u32, wanted: Wanted, go_on: impl Fn() + Clone + Send + 'static) {
    let when_traced = go_on.clone();
    let trace = move || {
        seize_threads(thread);
        when_traced();
        Tracer { wanted, held: HashMap::new() }.run();
    };
    if tracer_of(thread).is_some() || std::thread::Builder::new().spawn(trace).is_err() {
        go_on();
    }
}

/// Lets go of the process that a `ptrace` call of `thread`'s is about, and then calls `go_on`.
pub(super) fn make_way(
    thread: u32,
    call: &seccomp_data,
    go_on: impl Fn() + Clone + Send + 'static,
) {
    let (when_free, [request, target, ..]) = (go_on.clone(), call.args);
    let release = move || {
        let wanted = match request == libc::PTRACE_TRACEME as u64 {
            true => vec![thread],
            false => threads_known_as(thread, target as u32),
        };
        wanted.into_iter().filter_map(tracer_of).for_each(end_tracer);
        when_free();
    };
    if std::thread::Builder::new().spawn(release).is_err() {
        go_on();
    }
}

/// The threads near `caller` that have `id` in their own namespace.
fn threads_known_as(caller: u32, id: u32) -> Vec<u32> {
    let ancestor = rustix::process::Pid::from_raw(caller as i32).and_then(tree::branch_of);
    let processes = ancestor.into_iter().flat_map(tree::descendants);
    let all = processes.flat_map(|it| threads(it.as_raw_nonzero().get() as u32));
    all.filter(|it| Caller(*it).status("NSpid") == Some(id.to_string())).collect()
}

fn threads(of: u32) -> Vec<u32> {
    let entries = std::fs::read_dir(format!("/proc/{of}/task")).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

fn tracer_of(thread: u32) -> Option<u32> {
    Caller(thread).status("TracerPid")?.parse().ok().filter(|id| *id != 0)
}

/// The kernel lets go of all that a thread traced when it ends. A tracer of another process is left alone.
fn end_tracer(tracer: u32) {
    extern "C" fn ignore(_: i32) {}
    static HANDLER: Once = Once::new();
    // SAFETY: the structure is plain numbers, and the handler does nothing.
    HANDLER.call_once(|| unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = ignore as *const () as usize;
        libc::sigaction(WAKE, &action, std::ptr::null_mut());
    });
    // SAFETY: the call takes only numbers. It fails once this process has no such thread.
    while unsafe { libc::syscall(libc::SYS_tgkill, std::process::id(), tracer, WAKE) } == 0 {
        std::thread::sleep(Duration::from_micros(200));
    }
}

fn seize_threads(of: u32) {
    let options = libc::PTRACE_O_TRACESYSGOOD
        | libc::PTRACE_O_TRACECLONE
        | libc::PTRACE_O_TRACEFORK
        | libc::PTRACE_O_TRACEVFORK
        | libc::PTRACE_O_TRACEEXEC;
    let mut seen = HashSet::new();
    // A thread that is not traced yet may start another meanwhile.
    loop {
        let new: Vec<u32> = threads(of).into_iter().filter(|it| seen.insert(*it)).collect();
        let seize = |thread: &u32| ptrace(libc::PTRACE_SEIZE as _, *thread, 0, options as usize);
        if new.into_iter().filter(seize).count() == 0 {
            return;
        }
    }
}

struct Tracer {
    wanted: Wanted,
    /// The threads whose signals are held back: each one's own mask, and whether its call has begun again.
    held: HashMap<u32, (u64, bool)>,
}

impl Tracer {
    /// Returns when nothing is left to trace, or when it is woken while no signal is held back.
    fn run(mut self) {
        loop {
            let mut status = 0;
            // SAFETY: the kernel writes only to `status`. Other threads' children are not waited for.
            match unsafe { libc::waitpid(-1, &mut status, libc::__WALL | libc::__WNOTHREAD) } {
                ..0 if self.held.is_empty() => return,
                ..0 if io::Error::last_os_error().kind() != io::ErrorKind::Interrupted => return,
                ..0 => {}
                thread if libc::WIFSTOPPED(status) => self.resume(thread as u32, status),
                thread => drop(self.held.remove(&(thread as u32))),
            }
        }
    }

    fn resume(&mut self, thread: u32, status: i32) {
        let mut passed_on = 0;
        match (status >> 16, libc::WSTOPSIG(status)) {
            (libc::PTRACE_EVENT_EXEC, _) => {
                self.held.remove(&thread);
                ptrace(libc::PTRACE_DETACH as _, thread, 0, 0);
                return;
            }
            // Job control has stopped it, and it stays so until it is continued.
            (libc::PTRACE_EVENT_STOP, signal) if signal != libc::SIGTRAP => {
                ptrace(libc::PTRACE_LISTEN as _, thread, 0, 0);
                return;
            }
            (0, AT_CALL) => match self.held.remove(&thread) {
                Some((mask, false)) => drop(self.held.insert(thread, (mask, true))),
                Some((mask, true)) => set_mask(thread, mask),
                None => {}
            },
            (0, signal) => {
                passed_on = signal as usize;
                if !self.held.contains_key(&thread) && must_not_be_interrupted(thread, self.wanted)
                {
                    let mut mask = 0_u64;
                    ptrace(libc::PTRACE_GETSIGMASK as _, thread, 8, &raw mut mask as usize);
                    self.held.insert(thread, (mask, false));
                    // The kernel queues a signal again that is blocked by the time it is passed on, and restarts the call.
                    set_mask(thread, u64::MAX);
                }
            }
            _ => {}
        }
        let stops_at_calls = self.held.contains_key(&thread);
        let request = if stops_at_calls { libc::PTRACE_SYSCALL } else { libc::PTRACE_CONT };
        ptrace(request as _, thread, 0, passed_on);
    }
}

/// Whether a stopped thread is in a call that only its report could have made wait.
fn must_not_be_interrupted(thread: u32, wanted: Wanted) -> bool {
    let Some(call) = interrupted_call(thread) else { return false };
    let is_pipe = |path: &Path| {
        let mut in_sandbox = std::ffi::OsString::from(format!("/proc/{thread}/root"));
        in_sandbox.push(path);
        Path::new(&in_sandbox).symlink_metadata().is_ok_and(|it| it.file_type().is_fifo())
    };
    match (filter::name(&call), Caller(thread).write(&call, None)) {
        // Opening a named pipe waits for its other end, and an alarm must be able to end that.
        (Some("open" | "openat" | "openat2" | "creat"), Ok(Some(write))) => !is_pipe(&write.path),
        _ => filter::holds_up(&call, wanted),
    }
}

#[cfg(target_arch = "x86_64")]
fn interrupted_call(thread: u32) -> Option<seccomp_data> {
    const ERESTARTSYS: i32 = 512;
    const NARROW_CODE_SEGMENT: u64 = 0x23;
    // SAFETY: the structure is plain numbers.
    let mut it: libc::user_regs_struct = unsafe { std::mem::zeroed() };
    ptrace(libc::PTRACE_GETREGS as _, thread, 0, &raw mut it as usize);
    let (arch, args) = match it.cs {
        NARROW_CODE_SEGMENT => {
            (filter::NARROW_ARCHITECTURE, [it.rbx, it.rcx, it.rdx, it.rsi, it.rdi, it.rbp])
        }
        _ => {
            (crate::sandbox::seccomp::ARCHITECTURE, [it.rdi, it.rsi, it.rdx, it.r10, it.r8, it.r9])
        }
    };
    let call = seccomp_data { nr: it.orig_rax as i32, arch, instruction_pointer: it.rip, args };
    (it.rax as i32 == -ERESTARTSYS).then_some(call)
}

/// On Arm, the kernel has already set an interrupted thread back to the instruction that makes the call.
#[cfg(not(target_arch = "x86_64"))]
fn interrupted_call(thread: u32) -> Option<seccomp_data> {
    const MAKES_CALL: u32 = 0xd400_0001;
    let (mut registers, mut code) = ([0_u64; 34], [0; 4]);
    let mut space =
        libc::iovec { iov_base: registers.as_mut_ptr().cast(), iov_len: size_of_val(&registers) };
    ptrace(
        libc::PTRACE_GETREGSET as _,
        thread,
        libc::NT_PRSTATUS as usize,
        &raw mut space as usize,
    );
    let [a, b, c, d, e, f, _, _, number, .., instruction_pointer, _] = registers;
    Caller(thread).read(instruction_pointer, &mut code).ok()?;
    let (arch, args) = (crate::sandbox::seccomp::ARCHITECTURE, [a, b, c, d, e, f]);
    let call = seccomp_data { nr: number as i32, arch, instruction_pointer, args };
    (u32::from_le_bytes(code) == MAKES_CALL).then_some(call)
}

fn set_mask(thread: u32, mask: u64) {
    ptrace(libc::PTRACE_SETSIGMASK as _, thread, size_of_val(&mask), &raw const mask as usize);
}

/// Says whether it worked. It does not for a thread that has just been killed, whose end is then reported as usual.
fn ptrace(request: c_long, thread: u32, address: usize, data: usize) -> bool {
    // SAFETY: where a request takes a pointer, each caller passes one to a live value of the size that it needs.
    unsafe { libc::syscall(libc::SYS_ptrace, request, c_long::from(thread), address, data) == 0 }
}
