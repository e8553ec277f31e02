//! The turns that a conversation can go back to, and what the model knew before each.

use std::collections::BTreeMap;

use crate::event::ItemId;

/// How the transcript begins that stands in for an agent's own memory.
pub const RECAP: &str =
    "This conversation began before your memory of it does. Here is its transcript so far.";

/// A place in one of the agent's own sessions. Going back copies the session, so a place stays valid.
#[derive(Clone, Debug, PartialEq)]
pub struct Point {
    pub session: String,
    pub mark: String,
}

/// How things stood just before a turn.
#[derive(Clone, Debug, PartialEq)]
pub struct Start {
    pub first_item: ItemId,
    /// The agent had been told to forget this item and all before it.
    pub cleared_to: ItemId,
    /// What a model that remembers nothing later has to be told.
    pub untold: Vec<String>,
    point: Option<Point>,
}

/// Where the agent is to go on from, and what it is told instead if it cannot.
#[derive(Clone, Debug, PartialEq)]
pub struct Recall {
    pub point: Point,
    pub recap: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Timeline {
    /// Of the turns that have not been rewound.
    starts: BTreeMap<u32, Start>,
    /// The end of the latest turn, if the agent named it.
    reached: Option<Point>,
    cleared_to: ItemId,
    /// It lasts until the agent has ended a turn, since a copied session may not be stored before that.
    pub recall: Option<Recall>,
}

impl Timeline {
    /// `None` for a turn that was rewound, or never began.
    pub fn start(&self, turn: u32) -> Option<&Start> {
        self.starts.get(&turn)
    }

    pub fn latest_turn(&self) -> Option<u32> {
        self.starts.keys().next_back().copied()
    }

    pub(crate) fn begin(&mut self, turn: u32, first_item: ItemId, untold: Vec<String>) {
        let (cleared_to, point) = (self.cleared_to, self.reached.take());
        self.starts.insert(turn, Start { first_item, cleared_to, untold, point });
    }

    pub(crate) fn clear(&mut self, last_item: ItemId) {
        (self.cleared_to, self.recall) = (last_item, None);
    }

    pub(crate) fn reach(&mut self, point: Option<Point>) {
        (self.reached, self.recall) = (point, None);
    }

    /// Keeps news about `turn` for a rewind that goes back to after it.
    pub(crate) fn keep_news(&mut self, turn: u32, news: &str) {
        for (_, start) in self.starts.range_mut(turn.saturating_add(1)..) {
            start.untold.push(news.into());
        }
    }

    /// Drops `turn` and all later ones. Returns what the model must be told.
    pub(crate) fn rewind(&mut self, turn: u32, recap: Option<String>) -> Vec<String> {
        let Some(start) = self.starts.split_off(&turn).remove(&turn) else { return Vec::new() };
        (self.reached, self.cleared_to) = (start.point, start.cleared_to);
        self.recall_reached(start.untold, recap)
    }

    /// Has the next agent go on from the end of the latest turn. Returns what the model must be told.
    pub(crate) fn recall_reached(
        &mut self,
        mut untold: Vec<String>,
        recap: Option<String>,
    ) -> Vec<String> {
        self.recall = self.reached.clone().map(|point| Recall { point, recap: recap.clone() });
        if self.recall.is_none() {
            untold.retain(|news| !news.starts_with(RECAP));
            untold.splice(..0, recap);
        }
        untold
    }
}
