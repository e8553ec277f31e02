//! Reaches a file by descriptor, one folder at a time, so that no symlink is ever followed.

use std::ffi::{OsStr, OsString};
use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use countersign_core::change::{Content, Digest};
use countersign_core::limits;
use countersign_core::version::Version;
use rustix::fs::{self, AtFlags, FileType, Mode, OFlags};
use rustix::io::Errno;

use super::Cause;
use crate::paths::Workspace;

pub(crate) const PERMISSION_BITS: u32 = 0o7777;
/// `NONBLOCK` keeps a pipe that was swapped in from hanging the open.
pub(super) const CAREFULLY: OFlags =
    OFlags::NOFOLLOW.union(OFlags::NONBLOCK).union(OFlags::CLOEXEC);

/// A name in an open folder.
pub(crate) struct Place {
    pub(super) folder: OwnedFd,
    pub(super) name: OsString,
    pub(super) is_synced: bool,
}

pub(crate) enum Found {
    Nothing,
    File(Box<OpenFile>),
    Symlink(PathBuf),
}

pub(crate) struct OpenFile {
    pub(super) handle: File,
    /// Taken before the bytes were read.
    pub metadata: Metadata,
    /// Empty for a large file.
    pub bytes: Vec<u8>,
    /// Only a large file's is worked out at once.
    large: Option<Digest>,
}

/// Where a file's bytes come from.
#[derive(Clone, Copy)]
pub(crate) enum Source<'a> {
    Bytes(&'a [u8]),
    /// For a large one.
    File(&'a File),
}

impl Source<'_> {
    pub fn write_to(self, mut target: &File) -> io::Result<()> {
        match self {
            Self::Bytes(bytes) => target.write_all(bytes),
            Self::File(mut file) => {
                file.rewind().and_then(|()| io::copy(&mut file, &mut target).map(drop))
            }
        }
    }
}

pub(crate) fn digest_of(file: &File) -> io::Result<Digest> {
    Ok(Digest::from_bytes(blake3::Hasher::new().update_reader(file)?.finalize().into()))
}

pub(crate) fn open_folder(parent: impl AsFd, name: &OsStr) -> Result<OwnedFd, Errno> {
    fs::openat(parent, name, OFlags::RDONLY | OFlags::DIRECTORY | CAREFULLY, Mode::empty())
}

impl Place {
    /// `None` when a folder on the way is missing.
    pub fn find(workspace: &Workspace, relative: &Path) -> Result<Option<Self>, Cause> {
        Self::reach(workspace, relative, false, true)
    }

    /// Creates the missing folders on the way.
    pub fn make(workspace: &Workspace, relative: &Path, is_synced: bool) -> Result<Self, Cause> {
        Self::reach(workspace, relative, true, is_synced)?.ok_or(Cause::Changed)
    }

    fn reach(
        workspace: &Workspace,
        relative: &Path,
        create: bool,
        is_synced: bool,
    ) -> Result<Option<Self>, Cause> {
        let (start, relative) = match relative.strip_prefix("/") {
            Ok(rest) if workspace.takes_absolute_names => (Path::new("/"), rest),
            _ => (workspace.root(), relative),
        };
        if !relative.components().all(|component| matches!(component, Component::Normal(_))) {
            return Err(Cause::Outside);
        }
        let mut names = relative.iter();
        let name = names.next_back().ok_or(Cause::Folder)?.to_owned();
        let mut folder = open_folder(fs::CWD, start.as_os_str())?;
        for (depth, name) in names.enumerate() {
            let mut opened = open_folder(&folder, name);
            if create && matches!(opened, Err(Errno::NOENT)) {
                match fs::mkdirat(&folder, name, Mode::from_raw_mode(0o777)) {
                    Ok(()) | Err(Errno::EXIST) => sync_folder(&folder, is_synced)?,
                    Err(errno) => return Err(errno.into()),
                }
                opened = open_folder(&folder, name);
            }
            folder = match opened {
                // A folder such as `/home` may be passed through, and not listed.
                #[cfg(target_os = "linux")]
                Err(Errno::ACCESS) if start != workspace.root() => fs::openat(
                    &folder,
                    name,
                    OFlags::PATH | OFlags::DIRECTORY | CAREFULLY,
                    Mode::empty(),
                )?,
                Err(Errno::NOENT) => return Ok(None),
                Err(Errno::NOTDIR | Errno::LOOP) => {
                    return Err(Cause::NotAFolder(relative.iter().take(depth + 1).collect()));
                }
                opened => opened?,
            };
        }
        Ok(Some(Self { folder, name, is_synced }))
    }

    pub fn read(&self) -> Result<Found, Cause> {
        Found::within(&self.folder, &self.name, true)
    }
}

pub(super) fn sync_folder(folder: &OwnedFd, is_wanted: bool) -> Result<(), Errno> {
    match if is_wanted { fs::fsync(folder) } else { Ok(()) } {
        // Some network and shared file systems cannot sync a folder.
        Err(Errno::INVAL | Errno::NOTSUP) => Ok(()),
        result => result,
    }
}

impl Found {
    pub fn at(workspace: &Workspace, relative: &Path) -> Result<Self, Cause> {
        let place = Place::find(workspace, relative)?;
        place.map_or(Ok(Self::Nothing), |it| Self::in_folder(&it.folder, &it.name))
    }

    /// A file past the size limit is found too, without its bytes.
    pub fn of_any_size(workspace: &Workspace, relative: &Path) -> Result<Self, Cause> {
        Place::find(workspace, relative)?.map_or(Ok(Self::Nothing), |place| place.read())
    }

    pub fn in_folder(folder: &OwnedFd, name: &OsStr) -> Result<Self, Cause> {
        Self::within(folder, name, false)
    }

    fn within(folder: &OwnedFd, name: &OsStr, may_be_large: bool) -> Result<Self, Cause> {
        // Merely opening a device can have effects, so look first.
        let kind = match fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW) {
            Err(Errno::NOENT) => return Ok(Self::Nothing),
            stat => FileType::from_raw_mode(stat?.st_mode),
        };
        match kind {
            FileType::RegularFile => {
                Ok(Self::File(Box::new(OpenFile::read(folder, name, may_be_large)?)))
            }
            FileType::Symlink => Ok(Self::Symlink(
                OsString::from_vec(fs::readlinkat(folder, name, Vec::new())?.into_bytes()).into(),
            )),
            FileType::Directory => Err(Cause::Folder),
            _ => Err(Cause::Special),
        }
    }

    pub fn into_version(self) -> Version {
        let content = self.content();
        let bytes = if let Self::File(file) = self { file.bytes } else { Vec::new() };
        Version { content, bytes: bytes.into() }
    }

    pub fn content(&self) -> Option<Content> {
        match self {
            Self::Nothing => None,
            Self::File(file) => Some(Content::File {
                digest: file.digest(),
                mode: file.metadata.mode() & PERMISSION_BITS,
            }),
            Self::Symlink(target) => Some(Content::Symlink { target: target.clone() }),
        }
    }
}

impl OpenFile {
    pub fn digest(&self) -> Digest {
        self.large.unwrap_or_else(|| Digest::of(&self.bytes))
    }

    pub fn source(&self) -> Source<'_> {
        if self.large.is_some() { Source::File(&self.handle) } else { Source::Bytes(&self.bytes) }
    }

    fn read(folder: &OwnedFd, name: &OsStr, may_be_large: bool) -> Result<Self, Cause> {
        const LIMIT: u64 = limits::FILE_BYTES as u64;
        let handle =
            File::from(fs::openat(folder, name, OFlags::RDONLY | CAREFULLY, Mode::empty())?);
        let metadata = handle.metadata()?;
        if !metadata.is_file() {
            return Err(Cause::Special);
        }
        if metadata.len() > LIMIT {
            let large = may_be_large.then(|| digest_of(&handle)).ok_or(Cause::TooLarge)??;
            return Ok(Self { handle, metadata, bytes: Vec::new(), large: Some(large) });
        }
        let mut bytes = Vec::with_capacity(metadata.len() as usize);
        if (&handle).take(LIMIT + 1).read_to_end(&mut bytes)? > limits::FILE_BYTES {
            return Err(Cause::TooLarge);
        }
        Ok(Self { handle, metadata, bytes, large: None })
    }
}
