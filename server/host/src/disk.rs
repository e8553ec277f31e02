//! Reads workspace files, and replaces them with approved bytes.

pub(crate) mod place;
mod write;

use std::io;
use std::path::{Path, PathBuf};

use countersign_core::change::{Content, Digest};
use countersign_core::{limits, visible};

use self::place::{Found, Place};
use crate::paths::{self, WorkspacePath};

#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", visible::path(path))]
pub struct DiskError {
    /// Relative to the workspace root.
    pub path: PathBuf,
    pub cause: Cause,
}

#[derive(Debug, thiserror::Error)]
pub enum Cause {
    #[error("it changed on disk in the meantime, so nothing was written; review it again")]
    Changed,
    #[error("it is read-only, so nothing was written; make it writable (chmod u+w) and try again")]
    ReadOnly,
    #[error("it is inside a .git, which is never written; use a git command instead")]
    InGit,
    #[error("it is larger than {} MiB, the limit for a reviewed file; change it with a command instead", limits::FILE_BYTES >> 20)]
    TooLarge,
    #[error("it is a folder; name a file in it")]
    Folder,
    #[error("it is a pipe, socket or device; name an ordinary file")]
    Special,
    #[error("it became a symlink after it was checked; try again to see where it leads")]
    Symlink,
    #[error("{} is a file or a symlink, where a folder is needed; move it or choose another path", visible::path(.0))]
    NotAFolder(PathBuf),
    #[error("it does not lead to a file inside the workspace")]
    Outside,
    #[error(
        "it does not hold what was just written, so another program may be writing it; check the file"
    )]
    Unverified,
    #[error("{0}{advice}", advice = advice(.0))]
    Io(io::Error),
}

fn advice(error: &io::Error) -> &'static str {
    match error.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
            "; free some disk space and try again"
        }
        io::ErrorKind::ReadOnlyFilesystem => "; mount the disk for writing and try again",
        io::ErrorKind::PermissionDenied => "; check the permissions of the file and its folders",
        _ => "",
    }
}

impl From<io::Error> for Cause {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl From<rustix::io::Errno> for Cause {
    fn from(errno: rustix::io::Errno) -> Self {
        Self::Io(errno.into())
    }
}

impl Cause {
    pub(crate) fn at(self, path: &Path) -> DiskError {
        DiskError {
            path: if path.as_os_str().is_empty() { ".".into() } else { path.to_owned() },
            cause: self,
        }
    }
}

/// The bytes of an ordinary file, or `None` when it is missing.
pub fn read(path: &WorkspacePath) -> Result<Option<Vec<u8>>, DiskError> {
    match Found::at(path.workspace(), path.relative()) {
        Ok(Found::Nothing) => Ok(None),
        Ok(Found::File(file)) => Ok(Some(file.bytes)),
        Ok(Found::Symlink(_)) => Err(Cause::Symlink),
        Err(cause) => Err(cause),
    }
    .map_err(|cause| cause.at(path.relative()))
}

/// Whether [`replace`] would refuse the file as read-only.
pub fn is_read_only(path: &WorkspacePath) -> bool {
    let Ok(Some(place)) = Place::find(path.workspace(), path.relative()) else { return false };
    matches!(place.read(), Ok(Found::File(file)) if place.is_read_only(&file))
}

/// What [`replace`] found and what it left, as a `FileChange` holds them.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Replaced {
    pub before: Option<Content>,
    pub after: Option<Content>,
}

/// Writes `new`, or deletes the file for `None`, if the disk still holds `expected` (`None`: no file).
///
/// On success the change has been synced and read back.
pub fn replace(
    path: &WorkspacePath,
    expected: Option<&Digest>,
    new: Option<&[u8]>,
) -> Result<Replaced, DiskError> {
    replace_as(path, expected, new, None)
}

/// The same. A `mode` is for a moved file, which would otherwise follow the umask.
pub fn replace_as(
    path: &WorkspacePath,
    expected: Option<&Digest>,
    new: Option<&[u8]>,
    mode: Option<u32>,
) -> Result<Replaced, DiskError> {
    try_replace(path, expected, new, mode).map_err(|cause| cause.at(path.relative()))
}

fn try_replace(
    path: &WorkspacePath,
    expected: Option<&Digest>,
    new: Option<&[u8]>,
    mode: Option<u32>,
) -> Result<Replaced, Cause> {
    let (workspace, relative) = (path.workspace(), path.relative());
    if paths::is_in_git(path.absolute()) {
        return Err(Cause::InGit);
    }
    if new.is_some_and(|bytes| bytes.len() > limits::FILE_BYTES) {
        return Err(Cause::TooLarge);
    }
    let found = Found::at(workspace, relative)?;
    if matches!(found, Found::Symlink(_)) {
        return Err(Cause::Symlink);
    }
    let before = found.content();
    if before.as_ref().and_then(Content::digest) != expected {
        return Err(Cause::Changed);
    }
    let wanted = new.map(Digest::of);
    if wanted.as_ref() == expected {
        return Ok(Replaced { after: before.clone(), before });
    }

    let place = Place::make(workspace, relative)?;
    if matches!(&found, Found::File(file) if place.is_read_only(file)) {
        return Err(Cause::ReadOnly);
    }
    match new {
        Some(bytes) => place.write(&found, bytes, mode)?,
        None => place.remove(&found)?,
    }
    let after = place.read()?.content();
    if after.as_ref().map(Content::digest) != wanted.as_ref().map(Some) {
        return Err(Cause::Unverified);
    }
    Ok(Replaced { before, after })
}

#[cfg(test)]
pub(crate) mod tests;
