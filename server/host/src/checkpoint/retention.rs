//! Bounds a store's age and size by forgetting whatever was used longest ago.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::time::{Duration, SystemTime};

use countersign_core::change::Digest;
use countersign_core::limits::FILE_BYTES;
use walkdir::WalkDir;

use super::tree::{self, Listing, Node, Time};
use super::{Exclude, Store, StoreError};
use crate::file_facts;

const LOCK_WAIT: Duration = Duration::from_secs(1);
const OTHERS_EVERY: Duration = Duration::from_secs(24 * 60 * 60);

struct Usage {
    last_used: Time,
    bytes: u64,
}

impl Store {
    /// Removes what is too old, then the oldest of the rest until the store fits. A snapshot never goes for its own
    /// size. While another process is adding to the store, this leaves it for the next call.
    pub fn collect_garbage(&self) -> Result<(), StoreError> {
        let alone = match self.lock(File::try_lock, LOCK_WAIT) {
            Err(StoreError::Busy(_)) => return Ok(()),
            lock => lock?,
        };
        self.growth.store(0, Ordering::Relaxed);
        let collected = self.collect().and_then(|()| alone.set_modified(SystemTime::now()));
        collected.map_err(|cause| self.failed(cause))
    }

    /// Whether so much has been kept since the last collection that the next should not wait.
    pub fn has_grown(&self) -> bool {
        self.growth.load(Ordering::Relaxed) > self.bounds.store_bytes / 8
    }

    /// Does the same for other workspaces' stores, of which nobody may ever open one again.
    pub fn collect_garbage_in(
        &self,
        folders: impl Iterator<Item = PathBuf>,
    ) -> Result<(), StoreError> {
        let is_due = |folder: &PathBuf| {
            let collected = file_facts::modified(&folder.join("lock"));
            collected.is_some_and(|it| it.elapsed().is_ok_and(|age| age > OTHERS_EVERY))
        };
        folders.filter(is_due).try_for_each(|folder| {
            Self::open(folder, self.workspace.clone(), Exclude::default())?.collect_garbage()
        })
    }

    fn collect(&self) -> io::Result<()> {
        let mut blobs = self.list_blobs()?;
        let ids = self.snapshot_ids();
        let expired =
            tree::time(SystemTime::now()).saturating_sub(self.bounds.age.as_nanos() as Time);

        // Newest first, so a shared folder needs only its first visit.
        let mut visited = HashSet::new();
        let mut in_newest = HashSet::new();
        for id in ids.iter().filter(|id| id.taken > expired) {
            let mut mark = |digest: &Digest| {
                if ids.first() == Some(id) {
                    in_newest.insert(*digest);
                }
                if let Some(usage) = blobs.get_mut(digest) {
                    usage.last_used = usage.last_used.max(id.taken);
                }
            };
            let mut folders = vec![id.root];
            while let Some(folder) = folders.pop() {
                if !visited.insert(folder) {
                    continue;
                }
                mark(&folder);
                let nodes = match Listing::read(self, &folder) {
                    Err(StoreError::Io { cause, .. }) => return Err(cause),
                    listing => listing.map(|listing| listing.nodes).unwrap_or_default(),
                };
                nodes.iter().filter_map(Node::file).for_each(|file| mark(&file.digest()));
                folders.extend(nodes.iter().filter_map(Node::folder));
            }
        }

        self.drop_large(&mut blobs)?;
        let mut by_age = Vec::from_iter(&blobs);
        by_age.sort_unstable_by_key(|(_, usage)| std::cmp::Reverse(usage.last_used));
        let mut total = 0;
        // What a watch kept after the newest snapshot may push that out. Its own blobs may not,
        // though they too are written after it was taken.
        let first_too_many = by_age.into_iter().find(|(digest, usage)| {
            total += usage.bytes;
            total > self.bounds.store_bytes && !in_newest.contains(digest)
        });
        let horizon = first_too_many.map_or(expired, |(_, usage)| usage.last_used.max(expired));

        // Markers go first: a process that finds its snapshot's marker trusts all of its blobs.
        for id in ids.iter().filter(|id| id.taken <= horizon) {
            fs::remove_file(self.marker(id))?;
        }
        let mut unused = blobs.iter().filter(|(_, usage)| usage.last_used <= horizon);
        unused.try_for_each(|(digest, _)| fs::remove_file(self.blobs.path(digest)))
    }

    /// A few copies of a database must not push out every source file's. So large ones go first, down to half of the store.
    fn drop_large(&self, blobs: &mut HashMap<Digest, Usage>) -> io::Result<()> {
        let (mut large, small): (Vec<_>, Vec<_>) =
            blobs.iter().partition(|it| it.1.bytes > 2 * FILE_BYTES as u64);
        let mut total =
            small.iter().map(|it| it.1.bytes).sum::<u64>().min(self.bounds.store_bytes / 2);
        large.sort_unstable_by_key(|it| std::cmp::Reverse(it.1.last_used));
        let too_many = large.into_iter().filter(|(_, usage)| {
            total += usage.bytes;
            total > self.bounds.store_bytes
        });
        Vec::from_iter(too_many.map(|it| *it.0)).iter().try_for_each(|digest| {
            blobs.remove(digest);
            fs::remove_file(self.blobs.path(digest))
        })
    }

    /// Also clears away the temporary files of killed processes.
    fn list_blobs(&self) -> io::Result<HashMap<Digest, Usage>> {
        let mut blobs = HashMap::new();
        for entry in
            WalkDir::new(&self.blobs.folder).min_depth(2).max_depth(2).into_iter().flatten()
        {
            match entry.file_name().to_str().and_then(|name| name.parse().ok()) {
                Some(digest) => {
                    let metadata = entry.metadata()?;
                    let bytes = metadata.len().max(metadata.blocks() * 512);
                    blobs.insert(
                        digest,
                        Usage { last_used: tree::time(metadata.modified()?), bytes },
                    );
                }
                None => fs::remove_file(entry.path())?,
            }
        }
        Ok(blobs)
    }
}
