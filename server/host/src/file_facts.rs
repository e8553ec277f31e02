//! Questions about files that may be anywhere. Nothing here writes.

use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use countersign_core::limits;

/// How far a file system's clock may lag behind ours.
pub(crate) const CLOCK_LAG: Duration = Duration::from_millis(20);

/// Changes whenever the file does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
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

/// Tells a folder from another that has taken its place.
pub fn identity(path: &Path) -> Option<(u64, Option<SystemTime>)> {
    path.metadata().ok().map(|found| (found.ino(), found.created().ok()))
}

pub fn has_other_links(path: &Path) -> bool {
    path.metadata().is_ok_and(|it| it.is_file() && it.nlink() > 1)
}

pub fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}

pub fn mode(path: &Path) -> Option<u32> {
    path.metadata().ok().map(|file| file.mode() & 0o7777)
}

/// Whether the name stays within 255 bytes when an agent adds a suffix for its temporary file.
pub fn has_room_for_suffix(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.len() <= 200)
}

/// Whether a program can rename a new file over this one, and lose no hard link, owner or protection.
pub fn is_replaceable(path: &Path) -> bool {
    has_room_for_suffix(path)
        && path.metadata().map_or(true, |file| {
            file.nlink() == 1
                && file.uid() == rustix::process::geteuid().as_raw()
                && file.mode() & 0o200 != 0
        })
}

/// What an absolute glob may match, or `None` if that is too much to check.
///
/// The `glob` crate's own walk panics on a name that is not UTF-8. Here such a name matches any wildcard.
pub fn matches(pattern: &str) -> Option<Vec<PathBuf>> {
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..Default::default() };
    let mut found = vec![PathBuf::from("/")];
    // To the shell `**` is `*`.
    for part in pattern.replace("**", "*").split('/').filter(|part| !part.is_empty()) {
        if !part.contains(['*', '?', '[']) {
            found = found.iter().map(|folder| folder.join(part)).collect();
            continue;
        }
        let wanted = glob::Pattern::new(part).ok()?;
        let fits =
            |name: &OsString| name.to_str().is_none_or(|name| wanted.matches_with(name, options));
        let inside = found
            .iter()
            .flat_map(|folder| names_in(folder).filter(fits).map(|name| folder.join(name)));
        found = inside.take(limits::GLOB_MATCHES + 1).collect();
        if found.len() > limits::GLOB_MATCHES {
            return None;
        }
    }
    found.retain(|path| path.symlink_metadata().is_ok());
    Some(found)
}

pub fn paths_in(folder: &Path) -> Vec<PathBuf> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

/// With `.` and `..`, which an old bash matches too.
fn names_in(folder: &Path) -> impl Iterator<Item = OsString> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries.map(|entry| entry.file_name()).chain([".".into(), "..".into()])
}

/// `path` and whatever can be listed below it, without following a symlink there.
pub fn walk(path: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    walkdir::WalkDir::new(path).into_iter().flatten().map(walkdir::DirEntry::into_path)
}

/// The files at or below `path`, also those that are reached through a symlink.
pub fn files_under(path: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries =
        walkdir::WalkDir::new(path).follow_links(true).into_iter().take(limits::WALK_ENTRIES);
    entries.flatten().filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path)
}
