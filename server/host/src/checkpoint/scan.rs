//! Walks the workspace by descriptor and saves what changed. An unchanged file costs one `stat`.

use std::ffi::OsStr;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Instant, SystemTime};

use countersign_core::change::Why;
use countersign_core::limits;
use rayon::prelude::*;
use rustix::fs::{self, AtFlags, Dir, FileType, Stat};
use rustix::io::Errno;
use walkdir::WalkDir;

use super::tree::{self, Folder, Listing, Node, SavedFile, Stamp, Time};
use super::{Snapshot, Store, StoreError};
use crate::disk::Cause;
use crate::disk::place::{Found, PERMISSION_BITS, open_folder};
use crate::ignores::{IGNORE_FILE, Rules};
use crate::paths;
use crate::rebuilt::is_rebuilt;

const THREADS: usize = 4;
/// Room for the deepest walk, with stolen work stacked on top of it.
const STACK_BYTES: usize = 16 << 20;
/// A larger file is taken for an asset, as is one with an ending from [`MEDIA`].
const SOURCE_BYTES: usize = 256 << 10;
const MEDIA: &str = "avif bin gif gz ico jpeg jpg mov mp3 mp4 npy ogg parquet pdf png ttf wav webm webp woff woff2 zip";

fn is_media(name: &OsStr) -> bool {
    let ending = Path::new(name).extension();
    ending.is_some_and(|ending| MEDIA.split(' ').any(|it| ending.eq_ignore_ascii_case(it)))
}

pub(super) fn threads() -> io::Result<rayon::ThreadPool> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(cores.min(THREADS));
    pool.stack_size(STACK_BYTES).build().map_err(io::Error::other)
}

/// Unless `is_intact`, whatever is reused from `earlier` is checked against the store and the exclusions.
pub(super) fn run(
    store: &Store,
    path: &Path,
    earlier: Option<&Snapshot>,
    is_intact: bool,
) -> Result<Snapshot, StoreError> {
    let earlier = earlier.map(|snapshot| &snapshot.root);
    let scan = Scan {
        store,
        is_intact,
        started: Instant::now(),
        taken: tree::time(SystemTime::now()),
        entries: Allowance::new(store.bounds.entries, earlier.map_or(0, |root| root.entries)),
        bytes: Allowance::new(store.bounds.bytes, earlier.map_or(0, |root| root.bytes)),
    };
    let no_workspace = || StoreError::NoWorkspace(path.to_owned());
    let descriptor = open_folder(fs::CWD, path.as_os_str()).map_err(|_| no_workspace())?;
    let stamp = Stamp::new(&fs::fstat(&descriptor).map_err(|_| no_workspace())?, scan.taken);
    let root = store.threads.install(|| {
        scan.folder(descriptor, path, stamp, earlier, &Rules::above(store.git(), path), 0)
    })?;
    match root {
        Node::Folder(root) => Ok(Snapshot { root, taken: scan.taken }),
        root => Err(root.left_out().map_or_else(no_workspace, StoreError::LeftOut)),
    }
}

/// What the earlier snapshot held is paid for up front, so that new files never push saved ones out.
struct Allowance(AtomicUsize);

impl Allowance {
    fn new(limit: usize, spent: usize) -> Self {
        Self(AtomicUsize::new(limit.saturating_sub(spent)))
    }

    /// Leaves at least `reserve`.
    fn grow(&self, from: usize, to: usize, reserve: usize) -> bool {
        to <= from
            || self
                .0
                .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| {
                    left.checked_sub(to - from).filter(|left| *left >= reserve)
                })
                .is_ok()
    }
}

struct Scan<'a> {
    store: &'a Store,
    is_intact: bool,
    started: Instant,
    taken: Time,
    entries: Allowance,
    bytes: Allowance,
}

/// The folder whose entries are being scanned.
struct Parent<'a> {
    descriptor: OwnedFd,
    path: &'a Path,
    depth: usize,
    rules: Rules,
    has_same_rules: bool,
}

impl Scan<'_> {
    fn folder(
        &self,
        descriptor: OwnedFd,
        path: &Path,
        stamp: Stamp,
        earlier: Option<&Arc<Folder>>,
        outer_rules: &Rules,
        depth: usize,
    ) -> Result<Node, StoreError> {
        let old = earlier.map(|folder| &folder.listing);
        let joined = match old {
            Some(old) if old.stamp.proves_unchanged(stamp) => old.names.clone(),
            _ => match self.list(&descriptor, old.map_or(0, |old| old.nodes.len())) {
                Ok(names) => names,
                Err(why) => return Ok(Node::Unseen(why)),
            },
        };
        let mut old_entries = old.into_iter().flat_map(Listing::entries).peekable();
        let entries: Vec<(&OsStr, &Node)> = tree::split_names(&joined)
            .map(|name| {
                while old_entries.next_if(|(old, _)| *old < name).is_some() {}
                old_entries.next_if(|(old, _)| *old == name).unwrap_or((name, &Node::Absent))
            })
            .collect();

        let mut rules = outer_rules.entering(path);
        if entries.binary_search_by_key(&OsStr::new(IGNORE_FILE), |entry| entry.0).is_ok() {
            rules = rules.with_file_in(&descriptor, path);
        }
        let fingerprint = rules.fingerprint(path);
        let has_same_rules = old.is_some_and(|old| old.rules == fingerprint);
        let parent = Parent { descriptor, path, depth, rules, has_same_rules };
        let mut nodes = vec![Node::Absent; entries.len()];
        nodes.par_iter_mut().zip(&entries).try_for_each(|(node, (name, old))| {
            self.entry(&parent, name, old).map(|new| *node = new)
        })?;

        let listing = Listing { stamp, rules: fingerprint, names: joined, nodes };
        Ok(Node::Folder(match earlier {
            Some(earlier) if self.is_intact && earlier.listing == listing => earlier.clone(),
            _ => Folder::save(self.store, listing)?,
        }))
    }

    /// All of a folder's names or none, since a missing name would read as a deleted file.
    fn list(&self, descriptor: &OwnedFd, earlier_count: usize) -> Result<Vec<u8>, Why> {
        let mut names = Vec::new();
        for entry in Dir::read_from(descriptor).map_err(|_| Why::Unreadable)? {
            let entry = entry.map_err(|_| Why::Unreadable)?;
            let name = entry.file_name().to_bytes();
            if !matches!(name, b"." | b"..")
                && !paths::is_in_git(Path::new(OsStr::from_bytes(name)))
            {
                names.push(name.to_vec());
            }
            if names.len() > self.store.bounds.entries {
                return Err(Why::TooMany);
            }
        }
        names.sort_unstable();
        names.dedup();
        if self.entries.grow(earlier_count, names.len(), 0) {
            Ok(names.join(&b'/'))
        } else {
            Err(Why::TooMany)
        }
    }

    fn entry(&self, parent: &Parent, name: &OsStr, old: &Node) -> Result<Node, StoreError> {
        let stat = match fs::statat(&parent.descriptor, name, AtFlags::SYMLINK_NOFOLLOW) {
            Ok(stat) => stat,
            Err(Errno::NOENT) => return Ok(Node::Absent),
            Err(_) => return Ok(Node::Unseen(Why::Unreadable)),
        };
        let stamp = Stamp::new(&stat, self.taken);
        let is_folder = match FileType::from_raw_mode(stat.st_mode) {
            FileType::Directory => true,
            FileType::RegularFile | FileType::Symlink => false,
            _ => return Ok(Node::Absent),
        };
        let is_ignored = || parent.rules.ignores(&parent.path.join(name), is_folder);
        match old {
            Node::Unseen(Why::Ignored) if is_folder && parent.has_same_rules => Ok(old.clone()),
            _ if is_folder && is_ignored() && !self.is_small(&parent.path.join(name)) => {
                Ok(Node::Unseen(Why::Ignored))
            }
            _ if is_folder => self.subfolder(parent, name, stamp, old.folder()),
            _ => self.file(parent, name, &stat, stamp, old),
        }
    }

    /// Whether an ignored folder is worth entering.
    fn is_small(&self, folder: &Path) -> bool {
        !is_rebuilt(self.store.git(), folder)
            && WalkDir::new(folder).into_iter().nth(limits::IGNORED_FOLDER_ENTRIES).is_none()
    }

    fn subfolder(
        &self,
        parent: &Parent,
        name: &OsStr,
        stamp: Stamp,
        earlier: Option<&Arc<Folder>>,
    ) -> Result<Node, StoreError> {
        let path = parent.path.join(name);
        let is_vetted = self.is_intact && earlier.is_some();
        let why = if !is_vetted && (path == self.store.folder || self.excludes(&path)) {
            Why::Secret
        } else if parent.depth >= limits::WALK_DEPTH {
            Why::TooDeep
        } else if self.started.elapsed() >= self.store.bounds.walk_time {
            Why::OutOfTime
        } else if let Ok(descriptor) = open_folder(&parent.descriptor, name) {
            return self.folder(descriptor, &path, stamp, earlier, &parent.rules, parent.depth + 1);
        } else {
            Why::Unreadable
        };
        Ok(Node::Unseen(why))
    }

    fn file(
        &self,
        parent: &Parent,
        name: &OsStr,
        stat: &Stat,
        stamp: Stamp,
        old: &Node,
    ) -> Result<Node, StoreError> {
        let is_unchanged = match old {
            Node::File(SavedFile { stamp: old, .. }) | Node::Unsaved(old, Why::Secret) => {
                old.proves_unchanged(stamp)
            }
            _ => false,
        };
        if is_unchanged && self.is_intact {
            return Ok(old.clone());
        }
        let unsaved = |why| Ok(Node::Unsaved(stamp, why));
        if is_unchanged
            && old
                .file()
                .is_some_and(|file| self.store.blobs.has(&file.digest(), file.size as usize))
        {
            return Ok(old.clone());
        }
        let is_ignored =
            old.file().is_none() && parent.rules.ignores(&parent.path.join(name), false);
        if is_ignored && stat.st_size > limits::IGNORED_FILE_BYTES as _ {
            return unsaved(Why::Ignored);
        }
        let Some(size) =
            usize::try_from(stat.st_size).ok().filter(|size| *size <= limits::FILE_BYTES)
        else {
            return unsaved(Why::TooLarge);
        };
        // Assets leave half of the time and a quarter of the room to source.
        let is_asset =
            old.file().is_none() && (is_ignored || size > SOURCE_BYTES || is_media(name));
        let (time, reserve) = match is_asset {
            true => (self.store.bounds.copy_time / 2, self.store.bounds.bytes / 4),
            false => (self.store.bounds.copy_time, 0),
        };
        if self.started.elapsed() >= time {
            return unsaved(Why::OutOfTime);
        }
        if !self.bytes.grow(old.file().map_or(0, |file| file.size as usize), size, reserve) {
            return unsaved(Why::NoRoom);
        }
        match Found::in_folder(&parent.descriptor, name) {
            Ok(Found::Nothing) => Ok(Node::Absent),
            Ok(Found::Symlink(target)) => Ok(Node::Symlink(target.as_os_str().as_bytes().into())),
            Ok(Found::File(file)) if (self.store.exclude.content)(&file.bytes) => {
                unsaved(Why::Secret)
            }
            Ok(Found::File(file)) => Ok(Node::File(SavedFile {
                stamp,
                hash: *self
                    .store
                    .blobs
                    .add(&file.bytes)
                    .map_err(|cause| self.store.failed(cause))?
                    .as_bytes(),
                born: file.metadata.created().map_or(0, tree::time),
                size: file.bytes.len() as u32,
                mode: (file.metadata.mode() & PERMISSION_BITS) as u16,
            })),
            Err(Cause::TooLarge) => unsaved(Why::TooLarge),
            Err(_) => unsaved(Why::Unreadable),
        }
    }

    fn excludes(&self, absolute: &Path) -> bool {
        (self.store.exclude.path)(
            absolute.strip_prefix(self.store.workspace.root()).unwrap_or(absolute),
        )
    }
}
