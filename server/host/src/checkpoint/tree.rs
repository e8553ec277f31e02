//! A snapshot's folders. One that did not change is shared between snapshots, in memory and on disk.

use std::ffi::OsStr;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use countersign_core::change::{Content, Digest, Why};
use rustix::fs::Stat;
use serde::{Deserialize, Serialize};

use super::{Store, StoreError};

/// Starts each stored listing. One in another format counts as gone, and the workspace is scanned afresh.
const FORMAT: u8 = 1;

/// Nanoseconds since 1970.
pub(super) type Time = u64;

pub(super) fn time(of: SystemTime) -> Time {
    of.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as Time)
}

/// A hash of the metadata that any write changes. Its lowest bit says that the last write was so recent that
/// another could follow within the same tick of the file system's clock, and change nothing.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Stamp(u64);

impl Stamp {
    pub fn new(stat: &Stat, scan_start: Time) -> Self {
        let nanoseconds = |seconds: i128, fraction: i128| seconds * 1_000_000_000 + fraction;
        let changed = nanoseconds(stat.st_ctime.into(), stat.st_ctime_nsec.into());
        let modified = nanoseconds(stat.st_mtime.into(), stat.st_mtime_nsec.into());
        let tick = if stat.st_ctime_nsec == 0 { 2_100_000_000 } else { 50_000_000 };
        let now = i128::from(scan_start);
        let is_racy = changed > now - tick || (modified - now).abs() < tick;

        let mut hasher = DefaultHasher::new();
        (stat.st_ino, stat.st_size, stat.st_mode, changed, modified).hash(&mut hasher);
        Self(hasher.finish() << 1 | u64::from(is_racy))
    }

    pub fn looks_like(self, other: Self) -> bool {
        self.0 >> 1 == other.0 >> 1
    }

    pub fn proves_unchanged(self, now: Self) -> bool {
        self.0 & 1 == 0 && self.looks_like(now)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) enum Node<F = Arc<Folder>> {
    File(SavedFile),
    Symlink(Box<[u8]>),
    Folder(F),
    /// A file of which there is no copy.
    Unsaved(Stamp, Why),
    /// A folder that was not entered, or a name of which nothing is known.
    Unseen(Why),
    /// Nothing, or a pipe, socket or device.
    Absent,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct SavedFile {
    pub stamp: Stamp,
    pub hash: [u8; 32],
    /// When the file was created, if the file system says; otherwise zero.
    pub born: Time,
    pub size: u32,
    pub mode: u16,
}

impl SavedFile {
    pub fn digest(&self) -> Digest {
        Digest::from_bytes(self.hash)
    }
}

impl<F> Node<F> {
    pub fn content(&self) -> Option<Content> {
        match self {
            Self::File(file) => {
                Some(Content::File { digest: file.digest(), mode: file.mode.into() })
            }
            Self::Symlink(target) => {
                Some(Content::Symlink { target: OsStr::from_bytes(target).into() })
            }
            _ => None,
        }
    }

    pub fn folder(&self) -> Option<&F> {
        if let Self::Folder(folder) = self { Some(folder) } else { None }
    }

    pub fn file(&self) -> Option<&SavedFile> {
        if let Self::File(file) = self { Some(file) } else { None }
    }

    pub fn left_out(&self) -> Option<Why> {
        if let Self::Unsaved(_, why) | Self::Unseen(why) = self { Some(*why) } else { None }
    }
}

impl Node {
    /// Whether the walk stopped short here or below, and so may have missed a change.
    pub fn is_partial(&self) -> bool {
        matches!(self, Self::Unseen(Why::TooMany | Why::OutOfTime))
            || self.folder().is_some_and(|folder| folder.is_partial)
    }
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Listing<F = Arc<Folder>> {
    pub stamp: Stamp,
    /// Identifies the ignore rules that sorted the entries.
    pub rules: u64,
    /// Sorted and joined by `/`, since one allocation for each name would double a snapshot's memory.
    pub names: Vec<u8>,
    pub nodes: Vec<Node<F>>,
}

pub(super) fn split_names(names: &[u8]) -> impl Iterator<Item = &OsStr> {
    names.split(|byte| *byte == b'/').filter(|name| !name.is_empty()).map(OsStr::from_bytes)
}

impl<F> Listing<F> {
    pub fn entries(&self) -> impl Iterator<Item = (&OsStr, &Node<F>)> {
        split_names(&self.names).zip(&self.nodes)
    }

    fn map_folders<G>(
        &self,
        convert: impl Fn(&F) -> Result<G, StoreError>,
    ) -> Result<Listing<G>, StoreError> {
        let mut nodes = Vec::with_capacity(self.nodes.len());
        for node in &self.nodes {
            nodes.push(match node {
                Node::Folder(folder) => Node::Folder(convert(folder)?),
                Node::File(file) => Node::File(*file),
                Node::Symlink(target) => Node::Symlink(target.clone()),
                Node::Unsaved(stamp, why) => Node::Unsaved(*stamp, *why),
                Node::Unseen(why) => Node::Unseen(*why),
                Node::Absent => Node::Absent,
            });
        }
        Ok(Listing { stamp: self.stamp, rules: self.rules, names: self.names.clone(), nodes })
    }
}

impl Listing<Digest> {
    pub fn read(store: &Store, id: &Digest) -> Result<Self, StoreError> {
        match store.get(id)?.split_first() {
            Some((&FORMAT, bytes)) => postcard::from_bytes(bytes).map_err(|_| StoreError::Gone),
            _ => Err(StoreError::Gone),
        }
    }
}

#[derive(Debug)]
pub(super) struct Folder {
    /// The digest of the stored listing.
    pub id: Digest,
    pub listing: Listing,
    /// Entries and saved bytes, at any depth.
    pub entries: usize,
    pub bytes: usize,
    pub is_partial: bool,
}

impl PartialEq for Folder {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Folder {
    pub fn save(store: &Store, listing: Listing) -> Result<Arc<Self>, StoreError> {
        let id = postcard::to_extend(&listing.map_folders(|folder| Ok(folder.id))?, vec![FORMAT])
            .map_err(io::Error::other)
            .and_then(|bytes| store.blobs.add(&bytes))
            .map_err(|cause| store.failed(cause))?;
        Ok(Self::new(id, listing))
    }

    pub fn load(store: &Store, id: Digest) -> Result<Arc<Self>, StoreError> {
        Ok(Self::new(id, Listing::read(store, &id)?.map_folders(|id| Self::load(store, *id))?))
    }

    fn new(id: Digest, listing: Listing) -> Arc<Self> {
        let (mut entries, mut bytes) = (listing.nodes.len(), 0);
        for node in &listing.nodes {
            match node {
                Node::File(file) => bytes += file.size as usize,
                Node::Folder(folder) => {
                    (entries, bytes) = (entries + folder.entries, bytes + folder.bytes)
                }
                _ => {}
            }
        }
        Arc::new(Self {
            id,
            is_partial: listing.nodes.iter().any(Node::is_partial),
            listing,
            entries,
            bytes,
        })
    }
}
