//! A write to the workspace that is in the journal and has not ended.
//!
//! Only the state can give one out, so nothing is written that a restart would not know of.

use crate::change::{Content, FileChange};
use crate::event::{Direction, Grant, ItemId};
use crate::state::{Stage, State};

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
}

impl Transaction {
    pub fn purpose(&self) -> Purpose {
        self.purpose
    }

    pub fn is_edit(&self, call: ItemId) -> bool {
        self.purpose == Purpose::Edit(call)
    }

    /// One for each path. `before` is the file as the user has it, unsaved typing included.
    pub fn steps(&self) -> &[FileChange] {
        &self.steps
    }

    /// What the disk holds before a step. It differs from `before` where the step saves the user's typing too.
    pub fn on_disk<'a>(&'a self, step: &'a FileChange) -> &'a Option<Content> {
        &self.saves.iter().find(|save| save.path == step.path).unwrap_or(step).before
    }
}

impl State {
    pub fn transactions(&self) -> impl Iterator<Item = Transaction> {
        let edits = self.calls.keys().filter_map(|&call| self.transaction(Purpose::Edit(call)));
        let landing = self.draft.iter().flat_map(|it| &it.landing);
        let others = (landing.map(|it| Purpose::Landing(it.call))).chain(
            (self.reverting.iter())
                .map(|it| Purpose::Revert { turn: it.turn, direction: it.direction }),
        );
        edits.chain(others.filter_map(|purpose| self.transaction(purpose)))
    }

    pub fn transaction(&self, purpose: Purpose) -> Option<Transaction> {
        let (steps, saves) = match purpose {
            Purpose::Edit(call) => match &self.calls.get(&call)?.stage {
                Stage::Allowed(Grant::Write { change, moved, saves, .. }) => {
                    (moved.as_deref().into_iter().chain([change]).cloned().collect(), saves)
                }
                _ => return None,
            },
            Purpose::Landing(_) => {
                let landing = self.draft.as_ref()?.landing.as_ref()?;
                (landing.steps.clone(), &landing.saves)
            }
            Purpose::Revert { .. } => {
                let revert = self.reverting.as_ref()?;
                (revert.steps.clone(), &revert.saves)
            }
        };
        Some(Transaction { purpose, steps, saves: saves.clone() })
    }
}
