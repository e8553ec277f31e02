//! What a draft remembers across restarts.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use countersign_core::any_path::AnyPath;
use countersign_core::change::{Content, Digest};
use serde::{Deserialize, Serialize};

use super::secrets::Given;
use crate::checkpoint::{Snapshot, SnapshotId};
use crate::folders::replace_durably;
use crate::git::Refs;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Backend {
    Overlay,
    /// `cause` says why there is no overlay, and `made` is when the copying ended.
    Copy {
        cause: String,
        has_ignored: bool,
        made: SystemTime,
    },
}

#[derive(Serialize, Deserialize)]
pub(super) struct Ledger {
    pub backend: Backend,
    /// The workspace as it was before any file that has no base yet was changed in the draft.
    pub start: SnapshotId,
    pub started: SystemTime,
    /// What each changed file started from. The bytes are kept beside the ledger, since checkpoints expire.
    #[serde(with = "as_pairs")]
    pub bases: BTreeMap<AnyPath, Option<Content>>,
    #[serde(default)]
    pub stand_ins: Vec<Given>,
    /// The workspace's repository when the draft began.
    #[serde(default)]
    pub refs: Option<Refs>,
    /// The draft's own versions of the files that a rehearsal has replaced.
    #[serde(default, with = "as_pairs")]
    pub put_aside: BTreeMap<AnyPath, Option<Content>>,
    /// Each time at which a changed file was found to have been written.
    #[serde(default)]
    pub written: BTreeSet<(SystemTime, AnyPath)>,
    /// The files in which the user has rejected or amended something.
    #[serde(default)]
    pub overruled: BTreeSet<AnyPath>,
    /// They did so after the agent had committed, so its commits hold what they turned down.
    #[serde(default)]
    pub has_overruled_commits: bool,
    /// What the rehearsal under way has put in place.
    #[serde(skip)]
    pub rehearsed: Option<Vec<(PathBuf, Option<Content>)>>,
    #[serde(skip)]
    pub snapshot: Option<Snapshot>,
    /// When the overlay last looked at the workspace afresh.
    #[serde(skip)]
    pub refreshed: Option<SystemTime>,
}

impl Ledger {
    pub fn new(backend: Backend, snapshot: Snapshot, refs: Option<Refs>) -> Self {
        Self {
            backend,
            start: snapshot.id(),
            started: snapshot.taken(),
            bases: BTreeMap::new(),
            stand_ins: Vec::new(),
            refs,
            put_aside: BTreeMap::new(),
            written: BTreeSet::new(),
            overruled: BTreeSet::new(),
            has_overruled_commits: false,
            rehearsed: None,
            snapshot: Some(snapshot),
            refreshed: None,
        }
    }

    pub fn file(folder: &Path) -> PathBuf {
        folder.join("ledger.json")
    }

    pub fn blob(folder: &Path, digest: &Digest) -> PathBuf {
        folder.join("bases").join(digest.to_string())
    }

    pub fn load(folder: &Path) -> io::Result<Self> {
        Ok(serde_json::from_slice(&fs::read(Self::file(folder))?)?)
    }

    pub fn save(&self, folder: &Path) -> io::Result<()> {
        replace_durably(&Self::file(folder), &serde_json::to_vec(self)?)
    }
}

/// When the file was last written, renamed or had its mode changed. Unlike its modification time, this cannot be set.
pub(super) fn changed_at(metadata: &Metadata) -> SystemTime {
    UNIX_EPOCH + Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32)
}

/// JSON's keys must be strings, and a name need not be one.
mod as_pairs {
    use serde::{Deserializer, Serializer};

    use super::*;

    type Bases = BTreeMap<AnyPath, Option<Content>>;

    pub fn serialize<S: Serializer>(bases: &Bases, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(bases)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Bases, D::Error> {
        Ok(Vec::deserialize(deserializer)?.into_iter().collect())
    }
}
