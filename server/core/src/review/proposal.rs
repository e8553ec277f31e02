//! Two texts, and the hunks between them.

use std::ops::Range;
use std::sync::Arc;

use crate::diff::{self, Hunk};
use crate::event::HunkState;
use crate::patch::{Patch, Splice};
use crate::{limits, visible};

/// Both texts are in reviewable form: LF endings and no BOM.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Proposal {
    /// The text that the hunks apply to.
    pub base: Arc<str>,
    pub proposed: Arc<str>,
    pub hunks: Arc<[Hunk]>,
}

impl Proposal {
    pub fn new(base: Arc<str>, proposed: Arc<str>) -> Self {
        let mut hunks = diff::hunks(&base, &proposed);
        if let [first, .., last] = hunks.as_slice()
            && hunks.len() > limits::HUNKS
        {
            hunks = vec![Hunk {
                old: first.old.start..last.old.end,
                new: first.new.start..last.new.end,
            }];
        }
        Self { base, proposed, hunks: hunks.into() }
    }

    /// The base with every hunk that is not rejected.
    pub fn kept(&self, states: &[HunkState]) -> Arc<str> {
        if !states.contains(&HunkState::Rejected) {
            return self.proposed.clone();
        }
        let keeps = |hunk| !is_rejected(states, hunk);
        diff::apply(&self.base, &self.proposed, &self.hunks, keeps).into()
    }

    pub fn hunks_where(&self, wanted: impl Fn(usize) -> bool) -> Vec<Hunk> {
        let chosen = self.hunks.iter().enumerate().filter(|(index, _)| wanted(*index));
        chosen.map(|(_, hunk)| hunk.clone()).collect()
    }

    /// Where each hunk's old lines are in a later version of the base.
    pub fn hunks_in_current(&self, current: &str) -> Vec<Range<usize>> {
        diff::follow(&self.base, current, &self.hunks)
    }

    /// Where each hunk is in `merged`, which is [`Self::kept`] with the user's own changes.
    pub fn hunks_in_merged(&self, merged: &str, states: &[HunkState]) -> Vec<Range<usize>> {
        let (mut added, mut removed) = (0, 0);
        let in_kept: Vec<Hunk> = (self.hunks.iter().enumerate())
            .map(|(index, hunk)| {
                let start = hunk.old.start + added - removed;
                let length =
                    if is_rejected(states, index) { hunk.old.len() } else { hunk.new.len() };
                (added, removed) = (added + length, removed + hunk.old.len());
                Hunk { old: start..start + length, new: hunk.new.clone() }
            })
            .collect();
        diff::follow(&self.kept(states), merged, &in_kept)
    }

    /// The hunks with their text.
    pub(super) fn splices(&self) -> Vec<Splice> {
        Patch::of_hunks(&self.base, &self.proposed, &self.hunks).0
    }

    /// The proposal that writes `text` over `base`, with the states that carry over from this one.
    ///
    /// A rejected hunk stays in it, rejected, unless `text` changes those lines or the ones beside them.
    pub(super) fn amended(
        &self,
        base: Arc<str>,
        text: Arc<str>,
        states: &[HunkState],
    ) -> (Self, Vec<HunkState>) {
        let typed = Self::new(base.clone(), text.clone());
        let (earlier, places) = (self.splices(), self.hunks_in_current(&base));
        let with_state = |wanted| {
            let all = earlier.iter().zip(&places).zip(states);
            all.filter(move |(_, state)| **state == wanted).map(|(placed, _)| placed)
        };
        let is_clear = |place: &Range<usize>| {
            typed.hunks.iter().all(|it| it.old.end < place.start || place.end < it.old.start)
        };
        let rejected: Vec<Splice> = with_state(HunkState::Rejected)
            .filter(|(_, place)| is_clear(place))
            .map(|(splice, place)| Splice { line: place.start, ..splice.clone() })
            .collect();
        let states_of = |proposal: &Self| -> Vec<HunkState> {
            let state = |it: &Splice| {
                let mut accepted = with_state(HunkState::Accepted);
                if rejected.contains(it) {
                    HunkState::Rejected
                } else if accepted.any(|(was, _)| (&was.old, &was.new) == (&it.old, &it.new)) {
                    HunkState::Accepted
                } else {
                    HunkState::Undecided
                }
            };
            proposal.splices().iter().map(state).collect()
        };
        // With only rejected hunks left, the file would pass for one that was rejected whole, which approving takes back.
        if !rejected.is_empty() && !typed.hunks.is_empty() {
            let mut all = [typed.splices(), rejected.clone()].concat();
            all.sort_by_key(|splice| splice.line);
            let whole = Patch(all).apply(&base).map(|whole| Self::new(base, whole.into()));
            // Among repeated lines the hunks can fall elsewhere, and what is written must still be `text`.
            if let Some(whole) = whole.filter(|whole| whole.kept(&states_of(whole)) == text) {
                let states = states_of(&whole);
                return (whole, states);
            }
        }
        let states = states_of(&typed);
        (typed, states)
    }

    /// A diff view shows the text as it is, so a character that it would hide needs a warning.
    pub fn hidden_character(&self) -> Option<String> {
        let lines = diff::lines(&self.proposed);
        let mut added = self.hunks.iter().flat_map(|hunk| hunk.new.clone());
        let (line, hidden) = added.find_map(|line| {
            Some((line, lines[line].chars().find(|it| visible::is_hidden(*it))?))
        })?;
        Some(format!(
            "Line {} of the proposal has an invisible character, {}.",
            line + 1,
            visible::characters(&hidden.to_string())
        ))
    }
}

pub(super) fn is_rejected(states: &[HunkState], hunk: usize) -> bool {
    states.get(hunk) == Some(&HunkState::Rejected)
}
