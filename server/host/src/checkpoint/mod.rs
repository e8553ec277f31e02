//! The store outside a workspace that holds its checkpoints, and the versions that undo needs. Every call blocks.
//!
//! `blobs/` holds files and folder listings by digest, and `snapshots/` an empty file named for each snapshot. Both only
//! gain whole files, so a kill damages nothing and several processes can share a store. Those who add to it share
//! `lock`; garbage collection holds it alone.

mod blobs;
mod path_state;
mod retention;
mod scan;
mod snapshot;
#[cfg(test)]
mod tests;
mod tree;

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use countersign_core::change::{Content, Digest, LeftOut, Why};
use countersign_core::limits;
use countersign_core::version::Version;
use rayon::prelude::*;

use self::blobs::Blobs;
pub(crate) use self::path_state::PathState;
pub use self::snapshot::{Snapshot, SnapshotId};
use crate::disk;
use crate::disk::place::{Found, Source};
use crate::git::Git;
use crate::paths::Workspace;
use crate::rebuilt::is_rebuilt;

/// One workspace's checkpoints. Share it between threads in an `Arc`.
pub struct Store {
    folder: PathBuf,
    workspace: Workspace,
    exclude: Exclude,
    bounds: Bounds,
    blobs: Blobs,
    threads: rayon::ThreadPool,
    /// The stat cache. It stays locked during a scan, so that a second scan waits and finds it warm.
    latest: Mutex<Option<Snapshot>>,
    /// The bytes that watches have added since garbage was last collected.
    growth: AtomicU64,
}

type Test<T> = Box<dyn Fn(&T) -> bool + Send + Sync>;
type FileTest = Box<dyn Fn(&Path, &[u8]) -> bool + Send + Sync>;

/// What is secret. A checkpoint enters no such folder and copies no such content, and no such file lands from a draft.
/// Answers are remembered until a file changes or the store is reopened.
pub struct Exclude {
    /// Says what is ignored.
    pub git: Git,
    /// Is given each file and folder, relative to the workspace root.
    pub path: Test<Path>,
    /// Says whether a file that `path` excludes is no secret after all, going by its bytes.
    pub is_harmless: FileTest,
    pub content: Test<[u8]>,
}

impl Default for Exclude {
    fn default() -> Self {
        Self {
            git: Git::default(),
            path: Box::new(|_| false),
            is_harmless: Box::new(|_, _| false),
            content: Box::new(|_| false),
        }
    }
}

/// The limits, as a value that tests can lower.
struct Bounds {
    entries: usize,
    bytes: usize,
    copy_time: Duration,
    walk_time: Duration,
    store_bytes: u64,
    age: Duration,
}

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("its saved copy has expired, is damaged or was never kept")]
    Gone,
    #[error("another Countersign process has locked the checkpoints in {}; resume or close its editor", .0.display())]
    Busy(PathBuf),
    #[error("cannot use the checkpoints in {}: {cause}; check that the disk has room and can be written", folder.display())]
    Io { folder: PathBuf, cause: io::Error },
    #[error("cannot take a checkpoint of {}; check that the folder exists and can be read", .0.display())]
    NoWorkspace(PathBuf),
    #[error("cannot take a checkpoint of the workspace: {0}")]
    LeftOut(Why),
}

impl Store {
    /// Opens or creates the store in `folder`, which belongs to this workspace alone. Nothing is scanned yet.
    pub fn open(
        folder: impl AsRef<Path>,
        workspace: Workspace,
        exclude: Exclude,
    ) -> Result<Self, StoreError> {
        let folder = folder.as_ref();
        let folder = crate::folders::create_private(folder)
            .and_then(|()| fs::set_permissions(folder, fs::Permissions::from_mode(0o700)))
            .and_then(|()| folder.canonicalize())
            .map_err(|cause| StoreError::Io { folder: folder.to_owned(), cause })?;
        let bounds = Bounds {
            entries: limits::WALK_ENTRIES,
            bytes: limits::CHECKPOINT_BYTES,
            copy_time: limits::CHECKPOINT_COPY_TIME,
            walk_time: limits::WALK_TIME,
            store_bytes: limits::CHECKPOINT_STORE_BYTES as u64,
            age: limits::CHECKPOINT_AGE,
        };
        Ok(Self {
            blobs: Blobs::new(folder.join("blobs")),
            threads: scan::threads()
                .map_err(|cause| StoreError::Io { folder: folder.clone(), cause })?,
            folder,
            workspace,
            exclude,
            bounds,
            latest: Mutex::default(),
            growth: AtomicU64::new(0),
        })
    }

    pub(crate) fn workspace(&self) -> &Workspace {
        &self.workspace
    }

    /// Uses the store's threads, unless there is too little to share out.
    pub fn map_in_parallel<T: Sync, R: Send>(
        &self,
        items: &[T],
        each: impl Fn(&T) -> R + Sync + Send,
    ) -> Vec<R> {
        match items.len() {
            ..16 => items.iter().map(each).collect(),
            _ => self.threads.install(|| items.par_iter().map(each).collect()),
        }
    }

    pub fn git(&self) -> &Git {
        &self.exclude.git
    }

    /// Whether a file is secret.
    pub fn excludes(&self, relative: &Path, bytes: &[u8]) -> bool {
        (self.exclude.path)(relative) && !(self.exclude.is_harmless)(relative, bytes)
            || (self.exclude.content)(bytes)
    }

    /// An agent's token is only ever copied as part of a secret file, whose loss would be the greater harm.
    pub fn must_not_keep(&self, relative: &Path, bytes: &[u8]) -> bool {
        (self.exclude.content)(bytes) && !(self.exclude.path)(relative)
    }

    pub(crate) fn put(&self, bytes: &[u8]) -> Result<Digest, StoreError> {
        let digest = Digest::of(bytes);
        self.put_from(&digest, Source::Bytes(bytes)).map(|_| digest)
    }

    /// Says whether the store has grown.
    fn put_from(&self, digest: &Digest, source: Source<'_>) -> Result<bool, StoreError> {
        let _shared = self.share()?;
        self.blobs.put(digest, source, false).map_err(|cause| self.failed(cause))
    }

    pub(crate) fn keep(
        &self,
        files: &[&(PathBuf, Version)],
        is_synced: bool,
    ) -> Result<(), StoreError> {
        let (_shared, one_by_one) = (self.share()?, disk::syncs_one_by_one(files.len()));
        let put = |(path, version): &&(PathBuf, Version)| {
            let digest = version.digest().filter(|_| !self.must_not_keep(path, &version.bytes));
            let Some(digest) = digest else { return Ok(()) };
            let put = |source: Source<'_>| {
                self.blobs.put(digest, source, is_synced && one_by_one).map(drop)
            };
            if !version.is_large() {
                return put(Source::Bytes(&version.bytes));
            }
            // A large version is in the workspace, or else it came from the store.
            match Found::of_any_size(&self.workspace, path) {
                Ok(Found::File(file))
                    if file.digest() == *digest
                        && file.metadata.len() <= self.bounds.bytes as u64 =>
                {
                    put(file.source())
                }
                _ => Ok(()),
            }
        };
        let kept: io::Result<()> = self.map_in_parallel(files, put).into_iter().collect();
        let sync = |()| {
            if is_synced && !one_by_one { disk::sync_file_system(&self.folder) } else { Ok(()) }
        };
        kept.and_then(sync).map_err(|cause| self.failed(cause))
    }

    /// What a path held, with its bytes.
    pub fn version(&self, content: &Option<Content>) -> Result<Version, StoreError> {
        let bytes = match content.as_ref().and_then(Content::digest) {
            Some(digest) if !self.is_large(digest) => self.get(digest)?,
            _ => Vec::new(),
        };
        Ok(Version { content: content.clone(), bytes: bytes.into() })
    }

    fn is_large(&self, digest: &Digest) -> bool {
        self.blobs.path(digest).metadata().is_ok_and(|it| it.len() > limits::FILE_BYTES as u64)
    }

    /// A large file that was kept, checked against its digest.
    pub(crate) fn open_large(&self, digest: &Digest) -> Result<File, StoreError> {
        self.blobs.open(digest).map_err(|cause| self.failed(cause))?.ok_or(StoreError::Gone)
    }

    /// The bytes that were kept, checked against their digest.
    pub fn get(&self, digest: &Digest) -> Result<Vec<u8>, StoreError> {
        self.blobs.get(digest).map_err(|cause| self.failed(cause))?.ok_or(StoreError::Gone)
    }

    /// Saves the workspace as it is now. The copies survive a kill at once, and a power cut once the OS has flushed them.
    pub fn snapshot(&self) -> Result<Snapshot, StoreError> {
        let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        let _shared = self.share()?;
        // Collection removes a snapshot's marker before any of its blobs.
        let is_intact =
            latest.as_ref().is_some_and(|snapshot| self.marker(&snapshot.id()).exists());
        if latest.is_none() {
            *latest = self.snapshot_ids().first().and_then(|id| self.load(id).ok());
        }
        let snapshot = self.scan(self.workspace.root(), latest.as_ref(), is_intact)?;
        Ok(latest.insert(snapshot).clone())
    }

    /// The same for another folder that a conversation has taken in. `earlier` is the last one of that folder.
    pub fn snapshot_of(
        &self,
        folder: &Path,
        earlier: Option<&Snapshot>,
    ) -> Result<Snapshot, StoreError> {
        let _shared = self.share()?;
        self.scan(folder, earlier, earlier.is_some_and(|it| self.marker(&it.id()).exists()))
    }

    fn scan(
        &self,
        folder: &Path,
        earlier: Option<&Snapshot>,
        is_intact: bool,
    ) -> Result<Snapshot, StoreError> {
        let snapshot = scan::run(self, folder, earlier, is_intact)?;
        crate::folders::create_private(&self.markers())
            .and_then(|()| open_private_file(&self.marker(&snapshot.id())))
            .map_err(|cause| self.failed(cause))?;
        Ok(snapshot)
    }

    /// What a checkpoint would not hold at or below these paths, apart from folders that tools rebuild.
    pub fn would_leave_out(&self, paths: &[&Path]) -> Result<Vec<LeftOut>, StoreError> {
        let (snapshot, root) = (self.snapshot()?, self.workspace.root());
        let all = paths.iter().flat_map(|path| snapshot.left_out(root, path));
        Ok(all.filter(|it| !is_rebuilt(self.git(), &root.join(&it.path))).collect())
    }

    /// A snapshot taken earlier, by any process.
    pub fn load(&self, id: &SnapshotId) -> Result<Snapshot, StoreError> {
        Ok(Snapshot { root: tree::Folder::load(self, id.root)?, taken: id.taken })
    }

    fn markers(&self) -> PathBuf {
        self.folder.join("snapshots")
    }

    fn marker(&self, id: &SnapshotId) -> PathBuf {
        self.markers().join(format!("{}-{}", id.taken, id.root))
    }

    /// Newest first.
    fn snapshot_ids(&self) -> Vec<SnapshotId> {
        let parse = |marker: io::Result<fs::DirEntry>| {
            let name = marker.ok()?.file_name();
            let (taken, root) = name.to_str()?.split_once('-')?;
            Some(SnapshotId { taken: taken.parse().ok()?, root: root.parse().ok()? })
        };
        let mut ids: Vec<_> =
            fs::read_dir(self.markers()).into_iter().flatten().filter_map(parse).collect();
        ids.sort_by_key(|id| std::cmp::Reverse(id.taken));
        ids
    }

    fn share(&self) -> Result<File, StoreError> {
        self.lock(File::try_lock_shared, limits::WALK_TIME)
    }

    /// The wait is bounded, because the holder may have been suspended along with its editor.
    fn lock(
        &self,
        attempt: fn(&File) -> Result<(), TryLockError>,
        wait: Duration,
    ) -> Result<File, StoreError> {
        let deadline = Instant::now() + wait;
        let file = crate::folders::create_private(&self.folder)
            .and_then(|()| open_private_file(&self.folder.join("lock")))
            .map_err(|cause| self.failed(cause))?;
        loop {
            match attempt(&file) {
                Ok(()) => return Ok(file),
                Err(TryLockError::Error(cause)) => return Err(self.failed(cause)),
                Err(_) if Instant::now() > deadline => {
                    return Err(StoreError::Busy(self.folder.clone()));
                }
                Err(_) => std::thread::sleep(Duration::from_millis(10)),
            }
        }
    }

    fn failed(&self, cause: io::Error) -> StoreError {
        StoreError::Io { folder: self.folder.clone(), cause }
    }
}

fn open_private_file(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).mode(0o600).open(path)
}
