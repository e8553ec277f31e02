//! Questions about files that may be anywhere. Nothing here writes.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use countersign_core::change::{Content, Digest};
use countersign_core::limits;

/// Changes whenever the file does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    inode: u64,
    length: u64,
    changed: (i64, i64),
}

pub fn stamp(path: &Path) -> Option<Stamp> {
    let file = path.metadata().ok()?;
    Some(Stamp {
        inode: file.ino(),
        length: file.len(),
        changed: (file.ctime(), file.ctime_nsec()),
    })
}

/// The bytes of an ordinary file within the size limit.
pub fn contents(path: &Path) -> Option<Vec<u8>> {
    let file = path.metadata().ok()?;
    (file.is_file() && file.len() <= limits::FILE_BYTES as u64).then(|| std::fs::read(path).ok())?
}

/// How the journal names `bytes` at `path`: with that file's mode, or the usual one for a new file.
pub fn content_at(path: &Path, bytes: &[u8]) -> Content {
    Content::File { digest: Digest::of(bytes), mode: mode(path).unwrap_or(0o644) }
}

pub fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}

pub fn mode(path: &Path) -> Option<u32> {
    path.metadata().ok().map(|file| file.mode() & 0o7777)
}

/// Whether a program that renames a new file over this one would lose no hard link, owner or protection.
pub fn is_replaceable(path: &Path) -> bool {
    path.metadata().map_or(true, |file| {
        file.nlink() == 1
            && file.uid() == rustix::process::geteuid().as_raw()
            && file.mode() & 0o200 != 0
    })
}

/// What an absolute glob matches, or `None` if that is too much to check.
pub fn matches(pattern: &str) -> Option<Vec<PathBuf>> {
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..Default::default() };
    // To the shell `**` is `*`, whereas here it would walk the whole tree.
    let found = glob::glob_with(&pattern.replace("**", "*"), options).ok()?;
    let found: Vec<_> = found.flatten().take(limits::GLOB_MATCHES + 1).collect();
    (found.len() <= limits::GLOB_MATCHES).then_some(found)
}

/// The files at or below `path`, also those that are reached through a symlink.
pub fn files_under(path: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries =
        walkdir::WalkDir::new(path).follow_links(true).into_iter().take(limits::WALK_ENTRIES);
    entries.flatten().filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path)
}
