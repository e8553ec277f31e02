//! Carries out planned changes. Running them again after a kill finishes the job.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use countersign_core::change::{Content, FileChange};
use countersign_core::{any_path, visible};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::{Store, StoreError};
use crate::disk::Cause;
use crate::disk::place::{Found, Place};
use crate::paths;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Applied {
    /// The changes whose result was read back from disk. Reverting these is the redo.
    pub done: Vec<FileChange>,
    pub failed: Vec<Failed>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failed {
    #[serde(with = "any_path")]
    pub path: PathBuf,
    pub reason: String,
}

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Disk(#[from] Cause),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("{0}")]
    InTheWay(String),
}

/// Why no file can be at a path as things stand.
pub(super) enum Obstacle {
    /// The path is a folder.
    Folder,
    /// This folder on the way is a file or symlink.
    NotAFolder(PathBuf),
}

impl Store {
    /// Takes each file from `before` to `after`. One already there is done, and one at neither is left alone.
    pub fn apply(&self, changes: &[FileChange]) -> Applied {
        // Deletions go first, since they clear the way when a file and a folder swap places.
        let (deletions, writes): (Vec<_>, Vec<_>) =
            changes.iter().partition(|change| change.after.is_none());
        let mut applied = Applied::default();
        for change in deletions.into_iter().chain(writes) {
            match self.apply_one(change) {
                Ok(()) => applied.done.push(FileChange { certain: true, ..change.clone() }),
                Err(failure) => applied
                    .failed
                    .push(Failed { path: change.path.clone(), reason: failure.to_string() }),
            }
        }
        let deleted = applied.done.iter().filter(|change| change.after.is_none());
        self.remove_if_empty(deleted.flat_map(|change| change.path.ancestors().skip(1)).collect());
        applied.done.sort_by(|a, b| a.path.cmp(&b.path));
        applied
    }

    fn apply_one(&self, change: &FileChange) -> Result<(), Failure> {
        let path = &change.path;
        let (found, obstacle) = self.look(path)?;
        let current = found.content();
        if current == change.after {
            return Ok(());
        }
        if current != change.before {
            return Err(Cause::Changed.into());
        }
        let bytes = change
            .after
            .as_ref()
            .and_then(Content::digest)
            .map(|digest| self.get(digest))
            .transpose()?;
        if let Found::File(file) = &found
            && !self.excludes(path, &file.bytes)
        {
            self.put(&file.bytes)?;
        }
        if let Some(obstacle) = obstacle {
            if let Some(reason) = self.left_in_the_way(obstacle, path, &HashSet::new()) {
                return Err(Failure::InTheWay(reason));
            }
            let folders: Vec<_> = self.entries_under(path).map(|(folder, _)| folder).collect();
            self.remove_if_empty(folders.iter().map(PathBuf::as_path).collect());
        }

        let place = Place::make(&self.workspace, path)?;
        let bytes = bytes.unwrap_or_default();
        match &change.after {
            None => place.remove(&found)?,
            Some(Content::Symlink { target }) => place.symlink(&found, target)?,
            Some(Content::File { mode, .. }) if change.certain => {
                place.write(&found, &bytes, Some(*mode))?
            }
            // The change may have been to link another file here, and that file must keep its bytes.
            Some(Content::File { mode, .. }) => place.swap_in(&found, &bytes, Some(*mode))?,
        }
        if place.read()?.content() == change.after { Ok(()) } else { Err(Cause::Unverified.into()) }
    }

    /// What is at `path`, following no symlink.
    pub(super) fn look(&self, path: &Path) -> Result<(Found, Option<Obstacle>), Cause> {
        if paths::is_in_git(path) {
            return Err(Cause::InGit);
        }
        match Found::at(&self.workspace, path) {
            Err(Cause::Folder) => Ok((Found::Nothing, Some(Obstacle::Folder))),
            Err(Cause::NotAFolder(parent)) => {
                Ok((Found::Nothing, Some(Obstacle::NotAFolder(parent))))
            }
            found => Ok((found?, None)),
        }
    }

    /// Says what would still keep a file from `path` once the `deleted` files are gone.
    pub(super) fn left_in_the_way(
        &self,
        obstacle: Obstacle,
        path: &Path,
        deleted: &HashSet<PathBuf>,
    ) -> Option<String> {
        match obstacle {
            Obstacle::NotAFolder(parent) => {
                (!deleted.contains(&parent)).then(|| Cause::NotAFolder(parent).to_string())
            }
            Obstacle::Folder => self
                .entries_under(path)
                .find(|(entry, is_folder)| {
                    paths::is_in_git(entry) || !is_folder && !deleted.contains(entry)
                })
                .map(|(entry, _)| {
                    format!(
                        "a folder that holds {} is in its place; move it away",
                        visible::path(&entry)
                    )
                }),
        }
    }

    /// `folder` and all in it, each with whether it is a folder.
    fn entries_under(&self, folder: &Path) -> impl Iterator<Item = (PathBuf, bool)> {
        let root = self.workspace.root();
        let entries =
            WalkDir::new(root.join(folder)).follow_root_links(false).into_iter().flatten();
        entries.filter_map(move |entry| {
            Some((entry.path().strip_prefix(root).ok()?.to_owned(), entry.file_type().is_dir()))
        })
    }

    fn remove_if_empty(&self, folders: BTreeSet<&Path>) {
        // In reverse order, a folder comes after all that is in it.
        for folder in folders.into_iter().rev() {
            if let Ok(Some(place)) = Place::find(&self.workspace, folder) {
                place.remove_folder().ok();
            }
        }
    }
}
