//! Follows what is moved without being kept, such as `node_modules` or a huge file, so that undo can move it back.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use countersign_core::structure::Move;

/// The moves that calls have asked for since the last report. Any of them may have failed.
#[derive(Default)]
pub(super) struct Moves {
    journeys: Vec<Journey>,
    /// The latest journey that each path is on.
    by_path: HashMap<PathBuf, usize>,
    count: usize,
}

/// The moves of one file or folder.
struct Journey {
    inode: u64,
    steps: Vec<Move>,
}

impl Moves {
    /// How many have been added.
    pub fn len(&self) -> usize {
        self.count
    }

    pub fn add(&mut self, step: Move, inode: u64) {
        let known = self.by_path.get(&step.from).filter(|it| self.journeys[**it].inode == inode);
        let index = known.copied().unwrap_or_else(|| {
            self.journeys.push(Journey { inode, steps: Vec::new() });
            self.journeys.len() - 1
        });
        self.by_path.extend([(step.from.clone(), index), (step.to.clone(), index)]);
        self.journeys[index].steps.push(step);
        self.count += 1;
    }

    /// Whether a call that `is_busy` with a path may be yet to make its move.
    pub fn are_under_way(&self, root: &Path, is_busy: impl Fn(&Path) -> bool) -> bool {
        let mut last = self.journeys.iter().filter_map(|it| Some((it.steps.last()?, it.inode)));
        last.any(|(step, moved)| is_busy(&step.to) && inode(&root.join(&step.from)) == Some(moved))
    }

    /// The moves that were made. What is nowhere now was removed or replaced where it went last.
    pub fn finish(self, root: &Path) -> Vec<Move> {
        let made = |Journey { inode: moved, steps }: Journey| {
            let is_at = |path: &Path| inode(&root.join(path)) == Some(moved);
            let first = steps.first().filter(|it| !is_at(&it.from))?;
            let last = steps.iter().rfind(|it| is_at(&it.to)).or(steps.last())?;
            Some(Move { to: last.to.clone(), ..first.clone() })
        };
        self.journeys.into_iter().filter_map(made).collect()
    }
}

pub(super) fn inode(path: &Path) -> Option<u64> {
    Some(path.symlink_metadata().ok()?.ino())
}
