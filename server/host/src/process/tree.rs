//! Who is whose parent among the running processes.

use std::collections::HashMap;

use rustix::process::{Pid, getpid};
pub(crate) use system::parent;

/// Whether a keeper becomes the parent of its program's orphans.
pub(crate) const ADOPTS_ORPHANS: bool = cfg!(target_os = "linux");

/// Every process below `ancestor`, parents first.
pub(crate) fn descendants(ancestor: Pid) -> Vec<Pid> {
    let mut children = HashMap::<Pid, Vec<Pid>>::new();
    for pid in system::all() {
        if let Some(parent) = parent(pid) {
            children.entry(parent).or_default().push(pid);
        }
    }
    let mut found = children.remove(&ancestor).unwrap_or_default();
    let mut next = 0;
    while let Some(pid) = found.get(next) {
        found.extend(children.remove(pid).unwrap_or_default());
        next += 1;
    }
    found
}

/// The child of this process that `pid` is, or descends from.
pub(crate) fn branch_of(pid: Pid) -> Option<Pid> {
    // A reused process id could make a cycle.
    const DEEPEST: usize = 256;
    let lineage = std::iter::successors(Some(pid), |pid| parent(*pid));
    lineage.take(DEEPEST).find(|pid| parent(*pid) == Some(getpid()))
}

#[cfg(target_os = "linux")]
mod system {
    use rustix::process::Pid;

    pub(super) fn all() -> Vec<Pid> {
        let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        entries
            .filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?))
            .collect()
    }

    pub(crate) fn parent(pid: Pid) -> Option<Pid> {
        let stat = std::fs::read(format!("/proc/{}/stat", pid.as_raw_nonzero())).ok()?;
        // The name, in brackets, may hold anything. The state and the parent follow it.
        let after_name = stat.rsplit(|byte| *byte == b')').next()?;
        Pid::from_raw(str::from_utf8(after_name).ok()?.split_whitespace().nth(1)?.parse().ok()?)
    }
}

#[cfg(target_os = "macos")]
mod system {
    use std::mem::MaybeUninit;

    use rustix::process::Pid;

    /// Every possible process id.
    const MOST_PROCESSES: usize = 100_000;

    pub(super) fn all() -> Vec<Pid> {
        let mut pids = vec![0 as libc::pid_t; MOST_PROCESSES];
        // SAFETY: the size given is the buffer's.
        let count = unsafe {
            libc::proc_listallpids(pids.as_mut_ptr().cast(), size_of_val(&pids[..]) as libc::c_int)
        };
        pids.into_iter().take(count.max(0) as usize).filter_map(Pid::from_raw).collect()
    }

    pub(crate) fn parent(pid: Pid) -> Option<Pid> {
        let mut info = MaybeUninit::<libc::proc_bsdinfo>::uninit();
        let size = size_of::<libc::proc_bsdinfo>() as libc::c_int;
        let pid = pid.as_raw_nonzero().get();
        // SAFETY: the size given is the buffer's, and it is read only if the call filled it.
        let info = unsafe {
            (libc::proc_pidinfo(pid, libc::PROC_PIDTBSDINFO, 0, info.as_mut_ptr().cast(), size)
                == size)
                .then(|| info.assume_init())
        }?;
        Pid::from_raw(info.pbi_ppid.try_into().ok()?)
    }
}
