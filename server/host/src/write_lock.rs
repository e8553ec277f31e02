//! Lets one writer at a time change a file, across conversations and editor windows.
//!
//! An edit holds its files' locks from reading them until its bytes are checked on disk, also while the agent's tool does
//! the writing. A landing or an undo may have thousands of files, so it takes one lock that excludes every edit.

use std::fs::{File, OpenOptions, TryLockError};
use std::io;
use std::path::Path;
use std::time::Instant;

use countersign_core::change::Digest;
use countersign_core::limits::{WRITE_LOCK_TIME, WRITE_RETRY_TIME};

use crate::folders::{self, Folders};

const EVERY_FILE: &str = "all";

/// Released when dropped, or when the process ends.
#[derive(Debug)]
pub struct WriteLock {
    _held: Vec<File>,
}

impl WriteLock {
    /// Takes real paths. `None` if another writer has one of them.
    pub fn try_files<'a>(
        folders: &Folders,
        paths: impl Iterator<Item = &'a Path>,
    ) -> io::Result<Option<Self>> {
        // Paths share 4,096 locks, so that the folder stays small.
        let name = |path: &Path| format!("{:.3}", Digest::of(path.as_os_str().as_encoded_bytes()));
        let mut names: Vec<_> = paths.map(name).collect();
        names.sort();
        names.dedup();
        let shared = attempt(folders, EVERY_FILE, File::try_lock_shared);
        let own = names.iter().map(|name| attempt(folders, name, File::try_lock));
        let held = [shared].into_iter().chain(own).collect::<io::Result<Option<_>>>()?;
        Ok(held.map(|_held| Self { _held }))
    }

    /// Blocks until the edits under way are done. The wait is bounded, as their editor may have been suspended.
    pub fn every_file(folders: &Folders) -> io::Result<Self> {
        let started = Instant::now();
        while started.elapsed() < WRITE_LOCK_TIME {
            if let Some(file) = attempt(folders, EVERY_FILE, File::try_lock)? {
                return Ok(Self { _held: vec![file] });
            }
            std::thread::sleep(WRITE_RETRY_TIME);
        }
        Err(io::Error::other(
            "another conversation is still writing an edit; let it finish, and try again",
        ))
    }
}

fn attempt(
    folders: &Folders,
    name: &str,
    lock: fn(&File) -> Result<(), TryLockError>,
) -> io::Result<Option<File>> {
    let path = folders.write_locks().join(name);
    let file =
        folders::open_private(&path, OpenOptions::new().append(true).read(true).create(true))?;
    match lock(&file) {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error),
    }
}
