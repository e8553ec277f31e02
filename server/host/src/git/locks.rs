//! The locks of a git that was ended with its server, which would stop undo and the user's own git.
//!
//! Git leaves one if it is killed, or gets the signal just as it takes the lock.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::Git;
use crate::file_facts;

/// Whether a process or a thread is git's.
pub(crate) fn is_git(id: u32) -> bool {
    let program = std::fs::read_link(format!("/proc/{id}/exe")).unwrap_or_default();
    program.file_name().is_some_and(|name| name == "git" || name.as_bytes().starts_with(b"git-"))
}

impl Git {
    /// Removes those taken `until` then, if it can be seen that no git is at work in the repository.
    pub(crate) fn remove_left_locks(&self, root: &Path, name: &Path, until: SystemTime) {
        let Some(repository) = self.named(root, name) else { return };
        let Some(folders) = repository.folders() else { return };
        let checkouts = || folders.iter().filter_map(|it| it.parent()).chain([&*repository.top]);
        let works_here = |process: &PathBuf| {
            let id = process.file_name().and_then(|it| it.to_str()?.parse().ok());
            let is_inside = |cwd: PathBuf| checkouts().any(|it| cwd.starts_with(it));
            id.is_some_and(is_git) && process.join("cwd").read_link().map_or(true, is_inside)
        };
        let processes = file_facts::paths_in("/proc".as_ref());
        if processes.is_empty() || processes.iter().any(works_here) {
            return;
        }
        let files = folders.iter().flat_map(|it| {
            // A commit starts git's maintenance, whose lock is among the objects.
            let listed = [it.clone(), it.join("objects")].map(|it| file_facts::paths_in(&it));
            listed.into_iter().flatten().chain(file_facts::walk(&it.join("refs")))
        });
        for lock in files.filter(|it| it.extension().is_some_and(|it| it == "lock")) {
            if file_facts::modified(&lock).is_some_and(|it| it <= until) {
                let _ = std::fs::remove_file(lock);
            }
        }
    }
}
