//! Who is whose parent among the running processes.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Mutex, PoisonError};

use rustix::process::{Pid, getpid};

/// Whether a keeper becomes the parent of its program's orphans.
pub(crate) const ADOPTS_ORPHANS: bool = cfg!(target_os = "linux");

/// Tells a process from an earlier one with the same id.
type Life = u64;

/// Every process below `ancestor`, parents first. That is this process, or one below it.
pub(crate) fn descendants(ancestor: Pid) -> Vec<Pid> {
    /// The processes that are not below this one, and so never will be. A machine may have thousands.
    static STRANGERS: Mutex<BTreeSet<(i32, Life)>> = Mutex::new(BTreeSet::new());
    let mut strangers = STRANGERS.lock().unwrap_or_else(PoisonError::into_inner);
    let known = std::mem::take(&mut *strangers);
    let (mut children, mut lives) = (HashMap::<Pid, Vec<Pid>>::new(), HashMap::new());
    let mut others = Vec::new();
    for (pid, life) in system::all() {
        match life.map(|life| (pid.as_raw_nonzero().get(), life)) {
            Some(it) if known.contains(&it) => {
                strangers.insert(it);
                others.push(pid);
            }
            it => {
                lives.extend(it.map(|it| (pid, it)));
                match system::parent(pid).map(Pid::from_raw) {
                    Some(Some(parent)) => children.entry(parent).or_default().push(pid),
                    Some(None) => others.push(pid),
                    None => {}
                }
            }
        }
    }
    // Only a whole line of parents shows a stranger. One whose parent has just gone may be ours.
    let own = getpid();
    while let Some(pid) = others.pop() {
        if pid != own {
            strangers.extend(lives.get(&pid));
            others.extend(children.remove(&pid).unwrap_or_default());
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

/// Whether a keeper is known to have nothing below it, which is much quicker to learn than [`descendants`].
pub(crate) fn keeps_nothing(keeper: Pid) -> bool {
    let id = keeper.as_raw_nonzero();
    // Its first thread starts the program and adopts the orphans. Not every kernel has this file.
    match std::fs::read(format!("/proc/{id}/task/{id}/children")) {
        Ok(children) => children.is_empty(),
        Err(_) => rustix::process::test_kill_process(keeper) == Err(rustix::io::Errno::SRCH),
    }
}

pub(crate) fn parent(pid: Pid) -> Option<Pid> {
    Pid::from_raw(system::parent(pid)?)
}

/// The child of this process that `pid` is, or descends from.
pub(crate) fn branch_of(pid: Pid) -> Option<Pid> {
    // A reused process id could make a cycle.
    const DEEPEST: usize = 256;
    let lineage = std::iter::successors(Some(pid), |pid| parent(*pid));
    let mut lineage = lineage.take(DEEPEST).peekable();
    while let Some(pid) = lineage.next() {
        if lineage.peek() == Some(&getpid()) {
            return Some(pid);
        }
    }
    None
}

#[cfg(target_os = "linux")]
mod system {
    use std::os::unix::fs::DirEntryExt;

    use rustix::process::Pid;

    /// Each process's folder gets a new inode number.
    pub(super) fn all() -> Vec<(Pid, Option<super::Life>)> {
        let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        // The kernel gives 1 where it could not look the folder up.
        let life = |entry: &std::fs::DirEntry| Some(entry.ino()).filter(|it| *it > 1);
        entries
            .filter_map(|it| {
                Some((Pid::from_raw(it.file_name().to_str()?.parse().ok()?)?, life(&it)))
            })
            .collect()
    }

    pub(super) fn parent(pid: Pid) -> Option<i32> {
        let mut start = [0; 128];
        let file = std::fs::File::open(format!("/proc/{}/stat", pid.as_raw_nonzero())).ok()?;
        let stat = rustix::io::read(file, &mut start).map(|length| &start[..length]).ok()?;
        // The name, in brackets, may hold anything. The state and the parent follow it.
        let after_name = stat.rsplit(|byte| *byte == b')').next()?;
        str::from_utf8(after_name).ok()?.split_whitespace().nth(1)?.parse().ok()
    }
}

#[cfg(target_os = "macos")]
mod system {
    use std::mem::MaybeUninit;

    use rustix::process::Pid;

    /// Every possible process id.
    const MOST_PROCESSES: usize = 100_000;

    pub(super) fn all() -> Vec<(Pid, Option<super::Life>)> {
        let mut pids = vec![0 as libc::pid_t; MOST_PROCESSES];
        // SAFETY: the size given is the buffer's.
        let count = unsafe {
            libc::proc_listallpids(pids.as_mut_ptr().cast(), size_of_val(&pids[..]) as libc::c_int)
        };
        pids.into_iter()
            .take(count.max(0) as usize)
            .filter_map(Pid::from_raw)
            .map(|it| (it, None))
            .collect()
    }

    pub(super) fn parent(pid: Pid) -> Option<i32> {
        let mut info = MaybeUninit::<libc::proc_bsdinfo>::uninit();
        let size = size_of::<libc::proc_bsdinfo>() as libc::c_int;
        let pid = pid.as_raw_nonzero().get();
        // SAFETY: the size given is the buffer's, and it is read only if the call filled it.
        let info = unsafe {
            (libc::proc_pidinfo(pid, libc::PROC_PIDTBSDINFO, 0, info.as_mut_ptr().cast(), size)
                == size)
                .then(|| info.assume_init())
        }?;
        info.pbi_ppid.try_into().ok()
    }
}
