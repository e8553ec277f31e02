//! Which files each turn changed, and which of those changes are undone.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use crate::any_path::AnyPath;
use crate::change::{Content, FileChange, LeftOut};
use crate::event::{Direction, ItemId};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct History {
    turns: BTreeMap<u32, TurnChanges>,
    /// The turns that have something to redo, the most recently undone last.
    undone: Vec<u32>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TurnChanges {
    /// Every change in order, with the call that made it.
    pub made: Vec<(ItemId, FileChange)>,
    pub left_out: Vec<(ItemId, LeftOut)>,
    /// What undo wrote, for the files that are undone now.
    undo_steps: Vec<FileChange>,
    /// What redo wrote. For its files, this stands in for `made`.
    redo_steps: Vec<FileChange>,
    /// Files that no longer keep undo or redo from going on to another turn. Naming this turn still tries them.
    passed_over: HashSet<(Direction, PathBuf)>,
}

impl History {
    pub fn turn(&self, turn: u32) -> Option<&TurnChanges> {
        self.turns.get(&turn)
    }

    pub fn latest_turn(&self) -> Option<u32> {
        self.turns.keys().next_back().copied()
    }

    pub fn turn_of(&self, call: ItemId) -> Option<u32> {
        let has_call = |changes: &TurnChanges| changes.made.iter().any(|(by, _)| *by == call);
        self.turns.iter().find(|(_, changes)| has_call(changes)).map(|(turn, _)| *turn)
    }

    /// The turn that undo or redo acts on when none is named.
    pub fn next_to(&self, direction: Direction, only: Option<&Path>) -> Option<u32> {
        let has_work = |turn: &&u32| {
            let Some(changes) = self.turns.get(turn) else { return false };
            let steps = self.to_reverse(**turn, direction, only).into_iter().map(|it| it.path);
            let left_out = self.left_out(**turn, direction, only).into_iter().map(|it| it.path);
            steps.chain(left_out).any(|path| !changes.passed_over.contains(&(direction, path)))
        };
        match direction {
            Direction::Undo => self.turns.keys().rev().find(has_work).copied(),
            Direction::Redo => self.undone.iter().rev().find(has_work).copied(),
        }
    }

    /// The changes that undo or redo must reverse, oldest first.
    pub fn to_reverse(
        &self,
        turn: u32,
        direction: Direction,
        only: Option<&Path>,
    ) -> Vec<FileChange> {
        let Some(changes) = self.turns.get(&turn) else { return Vec::new() };
        let steps: Vec<&FileChange> = match direction {
            Direction::Redo => changes.undo_steps.iter().collect(),
            Direction::Undo => {
                let reverted = paths(changes.undo_steps.iter().chain(&changes.redo_steps));
                let made = changes.made.iter().map(|(_, change)| change);
                made.filter(|change| !reverted.contains(change.path.as_path()))
                    .chain(&changes.redo_steps)
                    .collect()
            }
        };
        steps.into_iter().filter(|it| only.is_none_or(|only| it.path == only)).cloned().collect()
    }

    /// What an undo would have to reverse as well, and cannot.
    pub fn left_out(&self, turn: u32, direction: Direction, only: Option<&Path>) -> Vec<LeftOut> {
        let changes = self.turns.get(&turn).filter(|_| direction == Direction::Undo);
        let files = changes.into_iter().flat_map(|it| &it.left_out).map(|(_, file)| file);
        files.filter(|it| only.is_none_or(|only| it.path == only)).cloned().collect()
    }

    /// What this conversation last left in each file, since the turn `from`.
    pub fn latest_contents(&self, from: u32) -> BTreeMap<&Path, &Option<Content>> {
        let steps = self.turns.range(from..).flat_map(|(_, turn)| {
            let made = turn.made.iter().map(|(_, change)| change);
            made.chain(&turn.undo_steps).chain(&turn.redo_steps)
        });
        steps.map(|step| (step.path.as_path(), &step.after)).collect()
    }

    pub(crate) fn record(
        &mut self,
        turn: u32,
        call: ItemId,
        files: &[FileChange],
        left_out: &[LeftOut],
    ) {
        let changes = self.turns.entry(turn).or_default();
        changes.made.extend(files.iter().map(|file| (call, file.clone())));
        changes.left_out.extend(left_out.iter().map(|file| (call, file.clone())));
    }

    pub(crate) fn reverted(
        &mut self,
        turn: u32,
        direction: Direction,
        applied: &[FileChange],
        passed_over: &[AnyPath],
    ) {
        let changes = self.turns.entry(turn).or_default();
        let (grown, shrunk) = match direction {
            Direction::Undo => (&mut changes.undo_steps, &mut changes.redo_steps),
            Direction::Redo => (&mut changes.redo_steps, &mut changes.undo_steps),
        };
        let written = paths(applied);
        let passed = &mut changes.passed_over;
        passed.extend(passed_over.iter().map(|AnyPath(path)| (direction, path.clone())));
        passed.retain(|(other, path)| *other == direction || !written.contains(path.as_path()));
        shrunk.retain(|step| !written.contains(step.path.as_path()));
        grown.extend_from_slice(applied);
        if direction == Direction::Undo {
            self.undone.retain(|undone| *undone != turn);
            self.undone.push(turn);
        }
    }
}

fn paths<'a>(steps: impl IntoIterator<Item = &'a FileChange>) -> HashSet<&'a Path> {
    steps.into_iter().map(|step| step.path.as_path()).collect()
}
