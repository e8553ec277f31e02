//! Reads and replaces files in a workspace or a draft, following no symlink.

pub(crate) mod place;
mod write;

use std::collections::BTreeSet;
use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use countersign_core::change::Content;
use countersign_core::version::Version;
use countersign_core::{limits, visible};

use rustix::fs::Access;
use rustix::io::Errno;
use tempfile::TempDir;
use walkdir::WalkDir;

use self::place::{Found, Place, Source};
use crate::paths::{self, Workspace, WorkspacePath};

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
    read_in(path.workspace(), path.relative())
}

pub(crate) fn read_in(tree: &Workspace, relative: &Path) -> Result<Option<Vec<u8>>, DiskError> {
    match Found::at(tree, relative) {
        Ok(Found::Nothing) => Ok(None),
        Ok(Found::File(file)) => Ok(Some(file.bytes)),
        Ok(Found::Symlink(_)) => Err(Cause::Symlink),
        Err(cause) => Err(cause),
    }
    .map_err(|cause| cause.at(relative))
}

/// What a path holds, following no symlink. A folder counts as nothing.
pub fn version(workspace: &Workspace, relative: &Path) -> Result<Version, Cause> {
    version_of(Found::at(workspace, relative))
}

/// The same for a file of any size.
pub fn any_version(workspace: &Workspace, relative: &Path) -> Result<Version, Cause> {
    version_of(Found::of_any_size(workspace, relative))
}

fn version_of(found: Result<Found, Cause>) -> Result<Version, Cause> {
    match found {
        Err(Cause::Folder | Cause::NotAFolder(_)) => Ok(Version::default()),
        found => Ok(found?.into_version()),
    }
}

/// The mode of the folder at a path, if one is there.
pub fn folder_mode(workspace: &Workspace, relative: &Path) -> Option<u32> {
    let is_reached =
        relative.as_os_str().is_empty() || matches!(Place::find(workspace, relative), Ok(Some(_)));
    let found = workspace.root().join(relative).symlink_metadata().ok();
    found
        .filter(|it| it.is_dir() && is_reached)
        .map(|it| it.permissions().mode() & place::PERMISSION_BITS)
}

/// The mode is checked too, because root may write anything.
pub fn is_read_only(path: &Path) -> bool {
    let is_denied = || rustix::fs::access(path, Access::WRITE_OK) == Err(Errno::ACCESS);
    path.symlink_metadata()
        .is_ok_and(|found| found.is_file() && (found.permissions().readonly() || is_denied()))
}

/// Why no file can be put at a path as things stand.
pub(crate) fn obstruction(
    workspace: &Workspace,
    relative: &Path,
    may_enter_git: bool,
) -> Option<Cause> {
    match workspace.root().join(relative).symlink_metadata() {
        _ if paths::is_in_git(relative) && !may_enter_git => Some(Cause::InGit),
        Ok(found) if found.is_dir() => {
            Place::find(workspace, relative).err().or(Some(Cause::Folder))
        }
        _ => Place::find(workspace, relative).err(),
    }
}

/// Makes a path a folder with `mode`. With none, it removes the folder there, which must be empty.
pub(crate) fn set_folder(
    workspace: &Workspace,
    relative: &Path,
    mode: Option<u32>,
) -> Result<(), Cause> {
    match mode {
        Some(mode) if relative.as_os_str().is_empty() => {
            Ok(std::fs::set_permissions(workspace.root(), Permissions::from_mode(mode))?)
        }
        Some(mode) => Place::make(workspace, relative, false)?.set_folder(mode),
        None if folder_mode(workspace, relative).is_none() => Ok(()),
        None => Place::find(workspace, relative)?.map_or(Ok(()), |it| it.remove_folder()),
    }
}

/// Gives a file or folder a name that is free. One that has it already is left there.
pub(crate) fn rename(workspace: &Workspace, from: &Path, to: &Path) -> Result<(), Cause> {
    let taken = |path| Ok::<_, Cause>(Place::find(workspace, path)?.filter(Place::is_taken));
    match (taken(from)?, taken(to)?) {
        (Some(source), None) => source.move_to(&Place::make(workspace, to, true)?),
        (None, Some(_)) => Ok(()),
        _ => Err(Cause::Changed),
    }
}

/// How [`replace`] writes.
#[derive(Clone, Copy)]
pub(crate) struct Manner<'a> {
    /// Without it, a file keeps its mode and a new one follows the umask.
    pub sets_mode: bool,
    /// The file's other hard links keep the old bytes.
    pub parts_links: bool,
    pub is_synced: bool,
    /// Only what a command did inside a `.git` is written there, or taken back.
    pub may_enter_git: bool,
    /// Holds the new version's bytes, if it is large.
    pub large: Option<&'a File>,
    /// A private folder outside the workspace, where a new file can have a name until it takes its own.
    pub staging: Option<&'a Path>,
}

impl Manner<'_> {
    pub const EDIT: Self = Self {
        sets_mode: false,
        parts_links: false,
        is_synced: true,
        may_enter_git: false,
        large: None,
        staging: None,
    };

    /// A draft's file becomes exactly the new version, and no file that it is linked to changes.
    pub const IN_DRAFT: Self = Self { sets_mode: true, parts_links: true, ..Self::EDIT };
}

/// Makes a path hold `new`, if it holds `expected` or that already. Returns what was read back.
pub(crate) fn replace(
    workspace: &Workspace,
    relative: &Path,
    expected: &Option<Content>,
    new: &Version,
    manner: Manner,
) -> Result<Option<Content>, Cause> {
    if paths::is_in_git(relative) && !manner.may_enter_git {
        return Err(Cause::InGit);
    }
    if new.bytes.len() > limits::FILE_BYTES || new.is_large() && manner.large.is_none() {
        return Err(Cause::TooLarge);
    }
    let is = |found: &Option<Content>, wanted: &Option<Content>| match (found, wanted) {
        (Some(Content::File { digest, .. }), Some(wanted)) if !manner.sets_mode => {
            Some(digest) == wanted.digest()
        }
        _ => found == wanted,
    };
    let (found, is_folder) = match Found::of_any_size(workspace, relative) {
        Err(Cause::Folder) => (Found::Nothing, true),
        Err(Cause::NotAFolder(_)) => (Found::Nothing, false),
        found => (found?, false),
    };
    match found.content() {
        content if is(&content, &new.content) => return Ok(content),
        content if !is(&content, expected) => return Err(Cause::Changed),
        _ => {}
    }
    if is_folder {
        let entries: Vec<_> = entries_under(workspace, relative).collect();
        if entries.iter().any(|(_, is_folder)| !is_folder) {
            return Err(Cause::Folder);
        }
        remove_if_empty(workspace, entries.iter().map(|(folder, _)| folder.as_path()).collect());
    }
    let place = Place::make(workspace, relative, manner.is_synced)?;
    match &new.content {
        None => place.remove(&found)?,
        Some(Content::Symlink { target }) => place.symlink(&found, target)?,
        Some(Content::File { mode, .. }) => {
            let source = manner.large.map_or(Source::Bytes(&new.bytes), Source::File);
            place.write(&found, source, manner.sets_mode.then_some(*mode), manner)?
        }
    }
    let after = place.read()?.content();
    if is(&after, &new.content) { Ok(after) } else { Err(Cause::Unverified) }
}

pub(crate) fn staging_folder() -> Option<TempDir> {
    let private = Permissions::from_mode(0o700);
    tempfile::Builder::new().prefix("countersign-").permissions(private).tempdir().ok()
}

/// Many files are quicker to sync together, with the rest of their file system. Only Linux can wait for that.
pub(crate) fn syncs_one_by_one(files: usize) -> bool {
    files <= 32 || !cfg!(target_os = "linux")
}

#[cfg(target_os = "linux")]
pub(crate) fn sync_file_system(folder: &Path) -> io::Result<()> {
    Ok(rustix::fs::syncfs(std::fs::File::open(folder)?)?)
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn sync_file_system(_: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// `folder` and all in it, each with whether it is a folder.
pub(crate) fn entries_under(
    workspace: &Workspace,
    folder: &Path,
) -> impl Iterator<Item = (PathBuf, bool)> {
    let root = workspace.root();
    let entries = WalkDir::new(root.join(folder)).follow_root_links(false).into_iter().flatten();
    entries.map(move |entry| {
        (entry.path().strip_prefix(root).unwrap_or(entry.path()).into(), entry.file_type().is_dir())
    })
}

pub(crate) fn remove_if_empty(workspace: &Workspace, folders: BTreeSet<&Path>) {
    // In reverse order, a folder comes after all that is in it.
    for folder in folders.into_iter().rev().filter(|folder| !paths::is_in_git(folder)) {
        if let Ok(Some(place)) = Place::find(workspace, folder) {
            place.remove_folder().ok();
        }
    }
}

#[cfg(test)]
pub(crate) mod tests;
