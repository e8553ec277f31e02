//! Which files each turn changed, and which of those changes are undone.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use crate::any_path::AnyPath;
use crate::change::{Changes, Content, FileChange, LeftOut};
use crate::event::{Direction, ItemId};
use crate::review::undo::runs_by_file;
use crate::structure::{GitChange, Move, Structure};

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
    pub git: Vec<(ItemId, GitChange)>,
    pub moves: Vec<(ItemId, Move)>,
    /// The calls whose changes to folders are all known.
    watched: HashSet<ItemId>,
    to_undo: Reversible,
    to_redo: Reversible,
    /// What undo wrote, for the files that are undone now.
    undo_steps: Vec<FileChange>,
    /// What redo wrote, and what the turn wrote after an undo. For its files, this stands in for `made`.
    redo_steps: Vec<FileChange>,
    /// Files that no longer keep undo or redo from going on to another turn. Naming this turn still tries them.
    passed_over: HashSet<(Direction, PathBuf)>,
    /// Its last undo or redo was an undo of the whole turn.
    pub is_undone: bool,
    /// What it had left to undo has gone to the first of the turns that were rewound with it.
    is_rewound: bool,
}

/// The changes to folders and git that one direction has to take back.
#[derive(Clone, Debug, Default, PartialEq)]
struct Reversible {
    structure: Structure,
    /// A folder that is left after one try has something of the user's in it.
    was_tried: bool,
    /// A try did nothing at all.
    is_passed_over: bool,
}

impl Reversible {
    fn add(&mut self, structure: &Structure) {
        if !structure.is_empty() {
            self.structure.extend(structure);
            (self.was_tried, self.is_passed_over) = (false, false);
        }
    }

    fn has_work(&self) -> bool {
        let Structure { folders, git, moves } = self.structure.reversed();
        !self.was_tried && (!folders.is_empty() || !moves.is_empty())
            || !self.is_passed_over && !git.is_empty()
    }
}

impl TurnChanges {
    fn reversible(&self, direction: Direction) -> &Reversible {
        if direction == Direction::Undo { &self.to_undo } else { &self.to_redo }
    }

    /// The files for which nothing says what became of their folders.
    pub fn unwatched(&self) -> impl Iterator<Item = &Path> {
        self.made.iter().filter(|(call, _)| !self.watched.contains(call)).map(|(_, it)| &*it.path)
    }
}

impl History {
    pub fn turn(&self, turn: u32) -> Option<&TurnChanges> {
        self.turns.get(&turn)
    }

    pub fn latest_turn(&self) -> Option<u32> {
        let stands = |changes: &TurnChanges| !changes.is_rewound;
        self.turns.iter().rfind(|(_, changes)| stands(changes)).map(|(turn, _)| *turn)
    }

    /// The turns from this one on that changed something.
    pub fn turns_from(&self, turn: u32) -> Vec<u32> {
        self.turns.range(turn..).map(|(turn, _)| *turn).collect()
    }

    pub fn turn_of(&self, call: ItemId) -> Option<u32> {
        let has_call = |changes: &TurnChanges| {
            changes.watched.contains(&call) || changes.made.iter().any(|(by, _)| *by == call)
        };
        self.turns.iter().find(|(_, changes)| has_call(changes)).map(|(turn, _)| *turn)
    }

    /// The turn that undo or redo acts on when none is named.
    pub fn next_to(&self, direction: Direction, only: Option<&Path>) -> Option<u32> {
        let has_work = |turn: &&u32| self.has_work(**turn, direction, only);
        match direction {
            Direction::Undo => self.turns.keys().rev().find(has_work).copied(),
            Direction::Redo => self.undone.iter().rev().find(has_work).copied(),
        }
    }

    /// Whether a turn has something to undo or redo that has not been passed over.
    pub fn has_work(&self, turn: u32, direction: Direction, only: Option<&Path>) -> bool {
        let Some(changes) = self.turns.get(&turn) else { return false };
        let steps = self.to_reverse(turn, direction, only);
        let files = runs_by_file(&steps).into_keys().map(Path::to_owned);
        let left_out = self.left_out(turn, direction, only).into_iter().map(|it| it.path);
        files.chain(left_out).any(|path| !changes.passed_over.contains(&(direction, path)))
            || only.is_none() && changes.reversible(direction).has_work()
    }

    /// The steps that take back these turns' changes to folders and git, were nothing changed since.
    pub fn structure_steps(&self, turns: &[u32], direction: Direction) -> Structure {
        let mut all = Structure::default();
        for changes in turns.iter().filter_map(|turn| self.turns.get(turn)) {
            all.extend(&changes.reversible(direction).structure);
        }
        all.reversed()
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
                made.filter(|it| !changes.is_rewound && !reverted.contains(it.path.as_path()))
                    .chain(&changes.redo_steps)
                    .collect()
            }
        };
        steps.into_iter().filter(|it| only.is_none_or(|only| it.path == only)).cloned().collect()
    }

    /// What an undo would have to reverse as well, and cannot.
    pub fn left_out(&self, turn: u32, direction: Direction, only: Option<&Path>) -> Vec<LeftOut> {
        let changes =
            self.turns.get(&turn).filter(|it| direction == Direction::Undo && !it.is_rewound);
        let files = changes.into_iter().flat_map(|it| &it.left_out).map(|(_, file)| file);
        let mut named = HashSet::new();
        let is_wanted = |it: &&LeftOut| {
            only.is_none_or(|only| it.path == only) && named.insert(it.path.clone())
        };
        files.filter(is_wanted).cloned().collect()
    }

    /// What this conversation last left in each file, since the turn `from`.
    pub fn latest_contents(&self, from: u32) -> BTreeMap<&Path, &Option<Content>> {
        let steps = self.turns.range(from..).flat_map(|(_, turn)| {
            let made = turn.made.iter().map(|(_, change)| change);
            made.chain(&turn.undo_steps).chain(&turn.redo_steps)
        });
        steps.map(|step| (step.path.as_path(), &step.after)).collect()
    }

    pub(crate) fn record(&mut self, turn: u32, call: ItemId, new: &Changes) {
        let changes = self.turns.entry(turn).or_default();
        // A background command can write a file again after that was undone or redone.
        let reverted = paths(changes.undo_steps.iter().chain(&changes.redo_steps));
        let again = new.files.iter().filter(|it| reverted.contains(it.path.as_path()));
        let again = Vec::from_iter(again.cloned());
        changes.is_undone &= again.is_empty();
        changes.redo_steps.extend(again);
        changes.made.extend(new.files.iter().map(|file| (call, file.clone())));
        changes.left_out.extend(new.left_out.iter().map(|file| (call, file.clone())));
        changes.git.extend(new.structure.git.iter().map(|it| (call, it.clone())));
        changes.moves.extend(new.structure.moves.iter().map(|it| (call, it.clone())));
        changes.watched.extend(new.is_exact.then_some(call));
        changes.to_undo.add(&new.structure);
    }

    /// Makes all that is left to undo from `first` on that one turn's, so that one redo reverses a whole rewind.
    pub(crate) fn join_from(&mut self, first: u32) {
        let (mut steps, mut to_undo) = (Vec::new(), Reversible::default());
        for turn in self.turns_from(first) {
            steps.extend(self.to_reverse(turn, Direction::Undo, None));
            let changes = self.turns.entry(turn).or_default();
            to_undo.add(&std::mem::take(&mut changes.to_undo).structure);
            (changes.redo_steps, changes.is_rewound) = (Vec::new(), true);
        }
        let changes = self.turns.entry(first).or_default();
        (changes.redo_steps, changes.to_undo, changes.is_rewound) = (steps, to_undo, true);
    }

    pub(crate) fn reverted(
        &mut self,
        (turn, direction): (u32, Direction),
        applied: &[FileChange],
        passed_over: &[AnyPath],
        structure: Option<&Structure>,
    ) {
        let changes = self.turns.entry(turn).or_default();
        if !applied.is_empty() || structure.is_some_and(|it| !it.is_empty()) {
            changes.is_undone = direction == Direction::Undo && structure.is_some();
        }
        if let Some(structure) = structure {
            let (done, to_do) = match direction {
                Direction::Undo => (&mut changes.to_undo, &mut changes.to_redo),
                Direction::Redo => (&mut changes.to_redo, &mut changes.to_undo),
            };
            done.structure.remove(structure);
            (done.was_tried, done.is_passed_over) =
                (true, applied.is_empty() && structure.is_empty());
            to_do.add(structure);
        }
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
