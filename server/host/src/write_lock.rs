//! Lets one writer at a time change a file, across conversations and editor windows.
//!
//! An edit holds its files' locks from reading them until its bytes are checked on disk, also while the agent's tool does
//! the writing. A landing or an undo may have thousands of files, so it takes one lock that excludes every edit.

use std::collections::BTreeSet;
use std::fs::{File, OpenOptions, TryLockError};
use std::io;
use std::path::PathBuf;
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
    /// Takes real paths, and blocks until no other writer has one of them.
    pub fn files(folders: &Folders, paths: &[PathBuf]) -> io::Result<Self> {
        // Paths share 4,096 locks, so that the folder stays small.
        let name =
            |path: &PathBuf| format!("{:.3}", Digest::of(path.as_os_str().as_encoded_bytes()));
        let names: BTreeSet<_> = paths.iter().map(name).collect();
        Self::wait(|| {
            let shared = attempt(folders, EVERY_FILE, File::try_lock_shared);
            let own = names.iter().map(|name| attempt(folders, name, File::try_lock));
            [shared].into_iter().chain(own).collect()
        })
    }

    /// Blocks until the edits under way are done.
    pub fn every_file(folders: &Folders) -> io::Result<Self> {
        Self::wait(|| Ok(attempt(folders, EVERY_FILE, File::try_lock)?.map(|file| vec![file])))
    }

    /// The wait is bounded, as the other writer's editor may have been suspended.
    fn wait(take: impl Fn() -> io::Result<Option<Vec<File>>>) -> io::Result<Self> {
        let started = Instant::now();
        while started.elapsed() < WRITE_LOCK_TIME {
            if let Some(_held) = take()? {
                return Ok(Self { _held });
            }
            std::thread::sleep(WRITE_RETRY_TIME);
        }
        Err(io::Error::other(
            "Another conversation is still writing. Let it finish, and try again.",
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
