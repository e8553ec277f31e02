//! The workspace at one moment, and what changed between two moments.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use countersign_core::change::{Changes, Content, Digest, FileChange, LeftOut, Why};
use serde::{Deserialize, Serialize};

use super::tree::{Folder, Node, SavedFile, Time};
use crate::file_facts::CLOCK_LAG;

/// Cheap to clone and to keep, since snapshots share the folders that did not change.
#[derive(Clone)]
pub struct Snapshot {
    pub(super) root: Arc<Folder>,
    pub(super) taken: Time,
}

/// Names a snapshot in the journal, so that it can be loaded after a restart.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct SnapshotId {
    pub(super) root: Digest,
    pub(super) taken: Time,
}

impl std::fmt::Debug for Snapshot {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.id().fmt(formatter)
    }
}

impl Snapshot {
    pub fn id(&self) -> SnapshotId {
        SnapshotId { root: self.root.id, taken: self.taken }
    }

    pub fn taken(&self) -> std::time::SystemTime {
        std::time::UNIX_EPOCH + std::time::Duration::from_nanos(self.taken)
    }

    /// What was at `relative`, or why this snapshot cannot say. A folder counts as nothing.
    pub fn content(&self, relative: &Path) -> Result<Option<Content>, Why> {
        let (mut folder, mut content) = (Some(&self.root), None);
        for name in relative {
            let found = folder.and_then(|it| it.listing.entries().find(|entry| entry.0 == name));
            let Some((_, node)) = found else { return Ok(None) };
            if let Some(why) = node.left_out() {
                return Err(why);
            }
            (folder, content) = (node.folder(), node.content());
        }
        Ok(content)
    }

    /// Everything at or below `relative` that this snapshot does not hold. `root` is the workspace's.
    pub fn left_out(&self, root: &Path, relative: &Path) -> Vec<LeftOut> {
        let (mut found, mut folders) = (Vec::new(), vec![(PathBuf::new(), &self.root)]);
        while let Some((path, folder)) = folders.pop() {
            let git = path.join(".git");
            if (git.starts_with(relative) || relative.starts_with(&git)) && root.join(&git).is_dir()
            {
                found.push(LeftOut { path: git, why: Why::InGit });
            }
            for (name, node) in folder.listing.entries() {
                let path = path.join(name);
                if path.starts_with(relative) || relative.starts_with(&path) {
                    found.extend(node.left_out().map(|why| LeftOut { path: path.clone(), why }));
                    folders.extend(node.folder().map(|it| (path, it)));
                }
            }
        }
        found.sort_by(|a, b| a.path.cmp(&b.path));
        found
    }

    /// The changes that can be undone, and the paths that changed, or may have, and cannot be. Both are sorted.
    ///
    /// A file moved in from where no checkpoint reaches is not `certain`: removing it would lose the user's only copy.
    pub fn changes_since(&self, earlier: &Snapshot) -> Changes {
        let mut comparison = Comparison::default();
        comparison.folders(Path::new(""), Some(&earlier.root), Some(&self.root));
        let changes = comparison.changes.into_iter().map(|(change, born)| {
            let is_new = born == 0 || born + CLOCK_LAG.as_nanos() as Time >= earlier.taken;
            FileChange { certain: is_new || comparison.replaced_births.contains(&born), ..change }
        });
        Changes { files: changes.collect(), left_out: comparison.left_out, ..Changes::default() }
    }
}

#[derive(Default)]
struct Comparison {
    /// Each with the creation time of the file that it left.
    changes: Vec<(FileChange, Time)>,
    left_out: Vec<LeftOut>,
    replaced_births: HashSet<Time>,
}

impl Comparison {
    fn folders(&mut self, path: &Path, old: Option<&Arc<Folder>>, new: Option<&Arc<Folder>>) {
        if old == new && !old.is_some_and(|folder| folder.is_partial) {
            return;
        }
        let mut pairs = BTreeMap::new();
        for (side, folder) in [old, new].into_iter().enumerate() {
            for (name, node) in folder.into_iter().flat_map(|folder| folder.listing.entries()) {
                pairs.entry(name).or_insert([&Node::Absent; 2])[side] = node;
            }
        }
        for (name, [old, new]) in pairs {
            let path = path.join(name);
            match old.left_out().or(new.left_out()) {
                Some(_) if is_unaffected(old, new) => {}
                Some(why) => self.left_out.push(LeftOut { path, why }),
                None => {
                    self.files(&path, old, new);
                    self.folders(&path, old.folder(), new.folder());
                }
            }
        }
    }

    fn files(&mut self, path: &Path, old: &Node, new: &Node) {
        let (before, after) = (old.content(), new.content());
        if before != after {
            let born = |node: &Node| node.file().map_or(0, |file| file.born);
            self.replaced_births.insert(born(old));
            self.changes.push((
                FileChange { path: path.to_owned(), before, after, certain: true },
                born(new),
            ));
        }
    }
}

/// Whether there is nothing to say about a path that at least one side left out.
fn is_unaffected(old: &Node, new: &Node) -> bool {
    let stamp = |node: &Node| match node {
        Node::File(SavedFile { stamp, .. }) | Node::Unsaved(stamp, _) => Some(*stamp),
        _ => None,
    };
    match (old, new) {
        (Node::Absent, new) => new.left_out() == Some(Why::Ignored),
        (Node::Unseen(_), Node::Unseen(_)) => !old.is_partial() && !new.is_partial(),
        _ => stamp(old).zip(stamp(new)).is_some_and(|(old, new)| old.looks_like(new)),
    }
}
