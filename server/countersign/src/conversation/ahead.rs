//! The later edits of the model's message, which the user reviews along with the first.
//!
//! The agent checks each edit against the disk just before it asks about it. So one that is approved early is written
//! only then.

use std::collections::BTreeMap;

use countersign_agents::{Call, RequestId};
use countersign_core::action::Action;
use countersign_core::event::ItemId;
use countersign_core::review::File;
use countersign_core::{merge, text};

use super::approvals::{Approvals, Waiting};
use super::context::Context;
use super::entry::Entry;
use super::writer::EditTask;

#[derive(Default)]
pub struct Ahead {
    /// Not looked at yet, as the user has no edit to review.
    foreseen: Vec<(RequestId, Call)>,
    /// Those that the agent has yet to ask about, each with its approval once that is given.
    early: BTreeMap<ItemId, Option<Box<EditTask>>>,
}

impl Ahead {
    /// More than this is too much for one review, and the rest follow as another.
    const MOST: usize = 30;

    pub fn foresee(&mut self, id: RequestId, call: Call) {
        self.foreseen.push((id, call));
    }

    pub fn forget(&mut self, id: &RequestId) {
        self.foreseen.retain(|it| it.0 != *id);
    }

    /// Those to put before the user now.
    pub fn take_foreseen(&mut self, cx: &Context) -> Vec<(RequestId, Call)> {
        let is_edit = |action: &Action| matches!(action, Action::Edit { is_held: false, .. });
        let is_reviewing = !self.foreseen.is_empty()
            && cx
                .state()
                .pending()
                .any(|(call, open, _)| is_edit(&open.action) && !self.is_early(call));
        let room = if is_reviewing { Self::MOST.saturating_sub(self.early.len()) } else { 0 };
        self.foreseen.drain(..room.min(self.foreseen.len())).collect()
    }

    pub fn add(&mut self, call: ItemId) {
        self.early.insert(call, None);
    }

    pub fn is_early(&self, call: ItemId) -> bool {
        self.early.contains_key(&call)
    }

    pub fn put_off(&mut self, task: Box<EditTask>) {
        self.early.insert(task.call, Some(task));
    }

    /// Returns its approval, if that was given.
    pub fn remove(&mut self, call: ItemId) -> Option<Box<EditTask>> {
        self.early.remove(&call).flatten()
    }

    pub fn keep_only(&mut self, calls: &[ItemId]) {
        self.early.retain(|call, _| calls.contains(call));
    }
}

/// Whether an edit can be merged with each waiting one to the same file, so that its diff is true before those are written.
pub fn is_apart(cx: &Context, approvals: &Approvals, file: &File) -> bool {
    let waiting =
        cx.state().calls.keys().filter_map(|call| approvals.waiting(*call)?.case.edit.as_ref());
    waiting.map(|it| &it.file).filter(|it| it.path == file.path).all(|other| {
        let (own, other) = (&file.original, &other.original);
        own.base == other.base
            && merge::three_way(&own.base, &other.proposed, &own.proposed).is_ok()
    })
}

/// The agent has come to an edit that was shown early. Says whether that review stands.
pub fn catch_up(waiting: &mut Waiting, approved: Option<&mut EditTask>, asked: &Call) -> bool {
    let (Some(Entry { file, view, .. }), Some(edit)) = (&mut waiting.entry, &mut waiting.case.edit)
    else {
        return false;
    };
    let disk = &view.current.disk;
    let mut is_as_shown = view.obstacle.is_none();
    if let (Call::Edit { rewrite, .. }, false) = (asked, disk.has_bytes_of(&file.before)) {
        file.when_asked = Some(disk.clone());
        let shown = file.as_asked(&file.original.base, file.original.proposed.clone());
        let now = rewrite.apply(disk.text().as_deref());
        let is_same = now.is_ok_and(|now| *text::normalize(&now) == *shown);
        is_as_shown &= is_same;
        edit.is_exact &= is_same && rewrite.is_exact(&disk.bytes);
    }
    if let Some(task) = approved {
        task.file.when_asked.clone_from(&file.when_asked);
        task.is_exact = edit.is_exact;
    }
    // What became of an earlier edit may be in this one's way. The user's own work on this one stays.
    is_as_shown || !file.marks.is_untouched()
}
