//! Tells when a write is over. The kernel reports neither the end of a call nor the closing of a file.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::process::Pid;

use crate::process::tree;

/// A thread, in the call that it made.
pub(super) struct Thread {
    id: u32,
    /// As `/proc` spells it.
    call: (i32, [u64; 6]),
    /// Its time in user space when it was first seen running since.
    user_time: Option<String>,
}

impl Thread {
    #[cfg(target_os = "linux")]
    pub fn new(id: u32, number: i32, arguments: [u64; 6]) -> Self {
        Self { id, call: (number, arguments), user_time: None }
    }

    pub fn id(&self) -> u32 {
        self.id
    }

    pub fn link(&self, name: &str) -> Option<PathBuf> {
        fs::read_link(format!("/proc/{}/{name}", self.id)).ok()
    }

    pub fn arguments(&self) -> Vec<String> {
        let line = fs::read(format!("/proc/{}/cmdline", self.id)).unwrap_or_default();
        String::from_utf8_lossy(&line).split('\0').map(Into::into).collect()
    }

    fn may_be_in_call(&mut self) -> bool {
        let read = |name| fs::read_to_string(format!("/proc/{}/{name}", self.id));
        let Ok(now) = read("syscall") else { return false };
        if now.trim() != "running" {
            let (number, arguments) = self.call;
            return now.starts_with(&format!(
                "{number} {:#x} {:#x} {:#x} ",
                arguments[0], arguments[1], arguments[2]
            ));
        }
        let stat = read("stat").unwrap_or_default();
        // The name, in brackets, may hold anything.
        let time = stat.rsplit(')').next().and_then(|it| it.split_whitespace().nth(11));
        time.is_some_and(|time| self.user_time.get_or_insert_with(|| time.into()) == time)
    }
}

/// The threads whose latest call may not be over, each with the paths that it is aimed at.
#[derive(Default)]
pub(super) struct Writers {
    calls: HashMap<u32, (Thread, Vec<PathBuf>)>,
    /// The child of this process that they all descend from.
    ancestor: Option<Pid>,
}

impl Writers {
    pub fn add(&mut self, thread: Thread, paths: Vec<PathBuf>) {
        if self.ancestor.is_none() {
            self.ancestor = Pid::from_raw(thread.id as i32).and_then(tree::branch_of);
        }
        self.calls.insert(thread.id, (thread, paths));
    }

    /// The paths that a call may yet change, and those of the files that are open for writing. All are relative to `root`.
    pub fn busy(&mut self, root: &Path) -> HashSet<PathBuf> {
        // The calls come first, as one that ends meanwhile leaves an open file.
        self.calls.retain(|_, (thread, _)| thread.may_be_in_call());
        let mut busy: HashSet<_> =
            self.calls.values().flat_map(|(_, paths)| paths).cloned().collect();
        let processes = self.ancestor.into_iter().flat_map(tree::descendants);
        let open = processes.flat_map(open_for_writing);
        busy.extend(open.filter_map(|path| Some(path.strip_prefix(root).ok()?.to_owned())));
        busy
    }
}

fn open_for_writing(process: Pid) -> Vec<PathBuf> {
    let folder = PathBuf::from(format!("/proc/{}", process.as_raw_nonzero()));
    let links = folder.join("fd").read_dir().into_iter().flatten().flatten();
    // A descriptor's link has the permissions that it was opened with.
    let writable =
        links.filter(|it| it.metadata().is_ok_and(|it| it.permissions().mode() & 0o200 != 0));
    let mut files: Vec<_> = writable.filter_map(|it| it.path().read_link().ok()).collect();
    // A shared mapping can be written after its descriptor has been closed.
    let maps = fs::read(folder.join("maps")).unwrap_or_default();
    let maps = String::from_utf8_lossy(&maps);
    let shared = maps.lines().filter(|line| line.split(' ').nth(1) == Some("rw-s"));
    files.extend(shared.filter_map(|line| Some(PathBuf::from(&line[line.find('/')?..]))));
    files
}
