//! Tells when a write is over. The kernel reports neither the end of a call nor the closing of a file.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use countersign_core::scope::Scope;
use rustix::process::Pid;

use super::links::Links;
use crate::process::tree;

/// A thread, in the call that it made.
pub(super) struct Thread {
    id: u32,
    /// As `/proc` spells it.
    call: (i32, [u64; 6]),
    /// Its time in user space when it was first seen running since.
    user_time: Option<String>,
    keeper: Option<Pid>,
}

impl Thread {
    #[cfg(target_os = "linux")]
    pub fn new(id: u32, number: i32, arguments: [u64; 6], keeper: Option<Pid>) -> Self {
        Self { id, call: (number, arguments), user_time: None, keeper }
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
    /// They all descend from it.
    keeper: Option<Pid>,
}

/// Why a path may yet change. Of several reasons, the greatest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Busy {
    /// A call is aimed at it. Whether that leaves it open, and how, is not known yet.
    InCall,
    /// It is open for writing.
    Open,
    /// It is a log that is appended to, so another program's lines may lie between the command's.
    AppendedLog,
    /// It is only written, and ends where that writing does. Another program's would have gone past it.
    OwnLog,
}

impl Writers {
    pub fn add(&mut self, thread: Thread, paths: Vec<PathBuf>) {
        self.keeper = thread.keeper;
        self.calls.insert(thread.id, (thread, paths));
    }

    /// Paths are as the scope names them.
    pub fn busy(&mut self, scope: &Scope, links: &Links) -> HashMap<PathBuf, Busy> {
        let mut busy = HashMap::new();
        let mut note = |path: &Path, why: Busy| {
            for name in links.names(path) {
                busy.entry(name).and_modify(|it| *it = why.max(*it)).or_insert(why);
            }
        };
        // The calls come first, as one that ends meanwhile leaves an open file.
        self.calls.retain(|_, (thread, _)| thread.may_be_in_call());
        for path in self.calls.values().flat_map(|(_, paths)| paths) {
            note(path, Busy::InCall);
        }
        let keeper = self.keeper.filter(|it| !tree::keeps_nothing(*it));
        let processes = keeper.into_iter().flat_map(tree::descendants);
        for (file, details) in processes.flat_map(open_for_writing) {
            let Some(path) = scope.name_of(&file) else { continue };
            note(path, details.map_or(Busy::Open, |it| how_open(&file, &it)));
        }
        busy
    }
}

/// `details` is where `/proc` describes a descriptor of `file`.
fn how_open(file: &Path, details: &Path) -> Busy {
    // The size comes first, as a log may grow meanwhile.
    let size = file.metadata().map_or(u64::MAX, |it| it.len());
    // A shell moves a redirection's descriptor to another number right after opening it.
    let Ok(details) = fs::read_to_string(details) else { return Busy::InCall };
    let number = |name, radix| {
        let line = details.lines().find_map(|line| line.strip_prefix(name))?;
        u64::from_str_radix(line.trim(), radix).ok()
    };
    let flags = number("flags:", 8).unwrap_or_default() as i32;
    match flags & libc::O_ACCMODE == libc::O_WRONLY && number("pos:", 10) >= Some(size) {
        true if flags & libc::O_APPEND == 0 => Busy::OwnLog,
        true => Busy::AppendedLog,
        false => Busy::Open,
    }
}

/// Each file, with the place in `/proc` that describes its descriptor.
fn open_for_writing(process: Pid) -> Vec<(PathBuf, Option<PathBuf>)> {
    let folder = PathBuf::from(format!("/proc/{}", process.as_raw_nonzero()));
    let links = folder.join("fd").read_dir().into_iter().flatten().flatten();
    // A descriptor's link has the permissions that it was opened with.
    let writable =
        links.filter(|it| it.metadata().is_ok_and(|it| it.permissions().mode() & 0o200 != 0));
    let file = |link: fs::DirEntry| {
        Some((link.path().read_link().ok()?, Some(folder.join("fdinfo").join(link.file_name()))))
    };
    let mut files: Vec<_> = writable.filter_map(file).collect();
    // A shared mapping can be written after its descriptor has been closed.
    let maps = fs::read(folder.join("maps")).unwrap_or_default();
    let maps = String::from_utf8_lossy(&maps);
    let shared = maps.lines().filter(|line| line.split(' ').nth(1) == Some("rw-s"));
    files.extend(shared.filter_map(|line| Some((PathBuf::from(&line[line.find('/')?..]), None))));
    files
}
