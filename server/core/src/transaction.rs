//! A write to the workspace that is in the journal and has not ended.
//!
//! Only the state can give one out, so nothing is written that a restart would not know of.

use crate::change::{Content, FileChange};
use crate::event::{Direction, Grant, ItemId};
use crate::state::{Stage, State};
use crate::structure::Structure;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Edit(ItemId),
    /// Of the draft whose approval this is.
    Landing(ItemId),
    Revert {
        turn: u32,
        direction: Direction,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Transaction {
    purpose: Purpose,
    steps: Vec<FileChange>,
    saves: Vec<FileChange>,
    structure: Structure,
    is_held: bool,
}

impl Transaction {
    pub fn purpose(&self) -> Purpose {
        self.purpose
    }

    pub fn is_edit(&self, call: ItemId) -> bool {
        self.purpose == Purpose::Edit(call)
    }

    /// Whether it is an edit that a command made to git's settings or hooks.
    pub fn is_held(&self) -> bool {
        self.is_held
    }

    /// One for each path. `before` is the file as the user has it, unsaved typing included.
    pub fn steps(&self) -> &[FileChange] {
        &self.steps
    }

    /// The steps for folders and git, which an edit never has.
    pub fn structure(&self) -> &Structure {
        &self.structure
    }

    /// What the disk holds before a step. It differs from `before` where the step saves the user's typing too.
    pub fn on_disk<'a>(&'a self, step: &'a FileChange) -> &'a Option<Content> {
        &self.saves.iter().find(|save| save.path == step.path).unwrap_or(step).before
    }
}

impl State {
    pub fn transactions(&self) -> impl Iterator<Item = Transaction> {
        let new = |purpose, steps: &[FileChange], saves: &[FileChange]| Transaction {
            purpose,
            steps: steps.into(),
            saves: saves.into(),
            structure: Structure::default(),
            is_held: false,
        };
        let edits = self.calls.iter().filter_map(move |(call, open)| {
            let Stage::Allowed(Grant::Write { change, moved, saves, .. }) = &open.stage else {
                return None;
            };
            let steps: Vec<_> = moved.as_deref().into_iter().chain([change]).cloned().collect();
            let is_held = open.action.is_held();
            Some(Transaction { is_held, ..new(Purpose::Edit(*call), &steps, saves) })
        });
        let landing = self.draft.iter().flat_map(|draft| &draft.landing);
        let landing = landing.map(move |it| {
            let structure =
                Structure { folders: it.folders.clone(), git: it.git.clone(), moves: Vec::new() };
            Transaction { structure, ..new(Purpose::Landing(it.call), &it.steps, &it.saves) }
        });
        let revert = self.reverting.iter().map(move |it| {
            let purpose = Purpose::Revert { turn: it.turn, direction: it.direction };
            Transaction { structure: it.structure.clone(), ..new(purpose, &it.steps, &it.saves) }
        });
        edits.chain(landing).chain(revert)
    }

    pub fn transaction(&self, purpose: Purpose) -> Option<Transaction> {
        self.transactions().find(|it| it.purpose == purpose)
    }
}
