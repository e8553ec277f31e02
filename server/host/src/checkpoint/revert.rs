//! Works out how to take changes back while keeping the user's own edits. Nothing here writes to the workspace.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::path::{Path, PathBuf};

use countersign_core::change::{Content, Digest, FileChange, Why};
use countersign_core::{merge, text};
use serde::{Deserialize, Serialize};

use super::apply::Obstacle;
use super::{Store, StoreError};
use crate::disk::place::Found;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    /// From what is on disk to what would be written. Both are in the store, unless the file cannot be restored.
    pub change: FileChange,
    pub concern: Option<Concern>,
}

/// Why a step needs the user's attention. It prints as a clause.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Concern {
    /// The step holds what a forced revert would write.
    Overlap,
    Uncertain,
    CannotRestore(String),
}

impl fmt::Display for Concern {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Overlap => {
                formatter.write_str("a later edit overlaps the change, and would go with it")
            }
            Self::Uncertain => {
                formatter.write_str("the change may be your own work or another conversation's")
            }
            Self::CannotRestore(reason) => write!(formatter, "it cannot be restored: {reason}"),
        }
    }
}

/// A file's content with some changes taken back.
struct Reverted {
    content: Option<Content>,
    overlaps: bool,
}

impl Store {
    /// The sum of a turn's changes, sorted by path, without the edits that the user made between them.
    ///
    /// Where those edits cannot be separated from the turn's, a file has several entries, in order.
    pub fn net(&self, changes: &[FileChange]) -> Vec<FileChange> {
        let mut net = Vec::new();
        for runs in runs_by_file(changes).into_values() {
            let Some(last) = runs.last() else { continue };
            match self.revert_runs(last.after.clone(), &runs) {
                Ok(Reverted { content, overlaps: false }) => {
                    net.push(FileChange {
                        before: content,
                        certain: runs.iter().all(|run| run.certain),
                        ..last.clone()
                    });
                }
                _ => net.extend(runs),
            }
        }
        net.retain(|change| change.before != change.after);
        net
    }

    /// Plans to take `changes` back, in the whole workspace or `only` in one file or folder, given relative to the root.
    ///
    /// There is one step for each file that has to change, sorted by path. To redo, plan to take back what [`Store::apply`] did.
    pub fn plan_revert(
        &self,
        changes: &[FileChange],
        only: Option<&Path>,
    ) -> Result<Vec<Step>, StoreError> {
        let _shared = self.share()?;
        let mut files = runs_by_file(changes);
        files.retain(|path, _| only.is_none_or(|only| path.starts_with(only)));

        let mut planned = Vec::new();
        for (path, runs) in files {
            let (Some(first), Some(last)) = (runs.first(), runs.last()) else { continue };
            match self.plan_file(path, &runs) {
                Ok((step, _)) if step.change.before == step.change.after => {}
                Ok(step) => planned.push(step),
                Err(reason) => {
                    let change = FileChange {
                        before: last.after.clone(),
                        after: first.before.clone(),
                        ..last.clone()
                    };
                    planned.push((
                        Step { change, concern: Some(Concern::CannotRestore(reason)) },
                        None,
                    ));
                }
            }
        }

        let deletions =
            planned.iter().map(|(step, _)| &step.change).filter(|change| change.after.is_none());
        let deleted: HashSet<PathBuf> = deletions.map(|change| change.path.clone()).collect();
        let steps = planned.into_iter().map(|(step, obstacle)| {
            match obstacle
                .and_then(|obstacle| self.left_in_the_way(obstacle, &step.change.path, &deleted))
            {
                Some(cause) => Step { concern: Some(Concern::CannotRestore(cause)), ..step },
                None => step,
            }
        });
        Ok(steps.collect())
    }

    fn plan_file(
        &self,
        path: &Path,
        runs: &[FileChange],
    ) -> Result<(Step, Option<Obstacle>), String> {
        let (found, obstacle) = self.look(path).map_err(|cause| cause.to_string())?;
        let current = found.content();
        if let Found::File(file) = &found {
            let is_kept = self.blobs.has(&Digest::of(&file.bytes), file.bytes.len());
            if is_kept || !self.excludes(path, &file.bytes) {
                self.keep(&file.bytes).map_err(|error| error.to_string())?;
            } else if runs.first().is_some_and(|first| first.before != current) {
                return Err(Why::Secret.to_string());
            }
        }
        let reverted =
            self.revert_runs(current.clone(), runs).map_err(|error| error.to_string())?;
        if let Some(digest) = reverted
            .content
            .as_ref()
            .filter(|_| reverted.content != current)
            .and_then(Content::digest)
        {
            self.get(digest)
                .and_then(|bytes| self.keep(&bytes))
                .map_err(|error| error.to_string())?;
        }
        let certain = runs.iter().all(|run| run.certain);
        let concern = if reverted.overlaps {
            Some(Concern::Overlap)
        } else {
            (!certain).then_some(Concern::Uncertain)
        };
        let change =
            FileChange { path: path.to_owned(), before: current, after: reverted.content, certain };
        Ok((Step { change, concern }, obstacle))
    }

    fn revert_runs(
        &self,
        content: Option<Content>,
        runs: &[FileChange],
    ) -> Result<Reverted, StoreError> {
        let mut reverted = Reverted { content, overlaps: false };
        for run in runs.iter().rev() {
            let (content, overlaps) = match (&run.before, &run.after, &reverted.content) {
                (before, after, now) if now == after || now == before => (before.clone(), false),
                (
                    Some(Content::File { digest: before, mode: mode_before }),
                    Some(Content::File { digest: after, mode: mode_after }),
                    Some(Content::File { digest: now, mode }),
                ) => {
                    let (digest, overlaps) = self.revert_bytes(before, after, now)?;
                    let changed_bits = mode_before ^ mode_after;
                    (
                        Some(Content::File {
                            digest,
                            mode: mode & !changed_bits | mode_before & changed_bits,
                        }),
                        overlaps,
                    )
                }
                (before, ..) => (before.clone(), true),
            };
            reverted = Reverted { content, overlaps: reverted.overlaps || overlaps };
        }
        Ok(reverted)
    }

    /// The digest of `now` without the change from `before` to `after`, and whether that overrode a later edit.
    fn revert_bytes(
        &self,
        before: &Digest,
        after: &Digest,
        now: &Digest,
    ) -> Result<(Digest, bool), StoreError> {
        if before == after {
            return Ok((*now, false));
        }
        if now == after || now == before {
            return Ok((*before, false));
        }
        let base = match self.get(after) {
            // It is stored without a sync, so a power cut can take it.
            Err(StoreError::Gone) => return Ok((*before, true)),
            base => base?,
        };
        let bytes = [self.get(before)?, base, self.get(now)?];
        let [Ok(before_text), Ok(after_text), Ok(now_text)] =
            bytes.each_ref().map(|bytes| text::decode(bytes))
        else {
            return Ok((*before, true));
        };
        let merged = merge::three_way(&after_text, &now_text, &before_text);
        let overlaps = merged.is_err();
        let merged = merged.unwrap_or_else(|conflict| conflict.forced);

        // A change of encoding or line endings goes back too, unless the user has made one since.
        let [before, after, now] = &bytes;
        let was_restyled = text::encode_like(after, &before_text) != *before;
        let style =
            if was_restyled && text::encode_like(after, &now_text) == *now { before } else { now };
        Ok((self.keep(&text::encode_like(style, &merged))?, overlaps))
    }

    fn keep(&self, bytes: &[u8]) -> Result<Digest, StoreError> {
        self.blobs.put(bytes).map_err(|cause| self.failed(cause))
    }
}

/// Each file's changes in order, joined wherever nobody else changed it in between.
fn runs_by_file(changes: &[FileChange]) -> BTreeMap<&Path, Vec<FileChange>> {
    let mut files: BTreeMap<&Path, Vec<FileChange>> = BTreeMap::new();
    for change in changes {
        let runs = files.entry(&change.path).or_default();
        let run = match runs.pop_if(|run| run.after == change.before) {
            Some(run) => FileChange {
                after: change.after.clone(),
                certain: run.certain && change.certain,
                ..run
            },
            None => change.clone(),
        };
        runs.extend((run.before != run.after).then_some(run));
    }
    files
}
