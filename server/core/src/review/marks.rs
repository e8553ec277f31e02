//! All of the user's work on one file of a review. This is a stored format.

use serde::{Deserialize, Serialize};

use super::Proposal;
use crate::change::Digest;
use crate::diff::{self, Hunk};
use crate::event::HunkState;
use crate::patch::Patch;
use crate::{limits, visible};

const QUOTED_CHARS: usize = 200;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Marks {
    /// Names the change as the agent made it.
    pub origin: Digest,
    /// Names it with the amendment. A decision must carry this.
    pub digest: Digest,
    /// A change with no hunks, such as a rename, has one state for the whole.
    pub hunks: Vec<HunkState>,
    pub reasons: Vec<Reason>,
    pub comments: Vec<Comment>,
    pub amendment: Option<Amendment>,
    /// Where an earlier amendment was written into a draft: the way from that back to the agent's texts.
    pub back_to_origin: Option<Amendment>,
    /// Names the version of their own that the user chose to replace, where lines cannot be merged.
    pub replaces: Option<Digest>,
    /// The file changed after the user rejected part of it, and that part cannot be found again.
    pub needs_deciding_again: bool,
}

/// Why the user rejected a hunk, or the file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reason {
    pub hunk: Option<usize>,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Comment {
    /// Counted from zero in the proposed text with all its hunks, which no decision changes.
    pub line: usize,
    /// The line as the user saw it.
    pub quote: String,
    pub text: String,
}

/// From the agent's two texts to the user's. Patches keep the rest of the file out of the journal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Amendment {
    pub base: Patch,
    pub proposed: Patch,
    /// It was made from a text with conflict markers.
    pub had_markers: bool,
}

impl Amendment {
    pub(super) fn between(from: &Proposal, to: &Proposal, had_markers: bool) -> Self {
        let (base, proposed) =
            (Patch::between(&from.base, &to.base), Patch::between(&from.proposed, &to.proposed));
        Self { base, proposed, had_markers }
    }

    pub(super) fn apply(&self, to: &Proposal) -> Option<Proposal> {
        let (base, proposed) = (self.base.apply(&to.base)?, self.proposed.apply(&to.proposed)?);
        Some(Proposal::new(base.into(), proposed.into()))
    }
}

impl Marks {
    pub fn new(digest: Digest, hunks: usize) -> Self {
        let hunks = vec![HunkState::Undecided; hunks.clamp(1, limits::HUNKS)];
        Self { origin: digest, digest, hunks, ..Self::default() }
    }

    pub fn is_untouched(&self) -> bool {
        *self == Self::new(self.origin, self.hunks.len())
    }

    pub fn is_decided(&self) -> bool {
        !self.hunks.contains(&HunkState::Undecided)
    }

    pub fn rejects_all(&self) -> bool {
        self.hunks.iter().all(|state| *state == HunkState::Rejected)
    }

    /// Decides a hunk, or the whole. Accepting the whole leaves rejected hunks out, unless all of them are.
    pub fn decide(&mut self, hunk: Option<usize>, state: HunkState, reason: Option<String>) {
        let spares_rejected = hunk.is_none() && state == HunkState::Accepted && !self.rejects_all();
        for (index, slot) in self.hunks.iter_mut().enumerate() {
            let was_rejected = *slot == HunkState::Rejected;
            if hunk.is_none_or(|hunk| hunk == index) && !(spares_rejected && was_rejected) {
                *slot = state;
                // The model must not be given the reason for a rejection that was taken back.
                if was_rejected && state != HunkState::Rejected {
                    self.reasons.retain(|reason| reason.hunk.is_some_and(|it| it != index));
                }
            }
        }
        let text = reason.filter(|text| !text.trim().is_empty());
        self.reasons.extend(text.map(|text| Reason { hunk, text }));
        self.needs_deciding_again = false;
    }

    /// Has the comments and reasons follow the proposed text from `old` to `new`.
    pub(super) fn follow(&mut self, old: &str, new: &str) {
        let lines = follow_lines(old, new, self.comments.iter().map(|it| it.line));
        for (comment, line) in self.comments.iter_mut().zip(lines) {
            comment.line = line;
        }
        for reason in &mut self.reasons {
            reason.hunk = None;
        }
    }

    /// What the user had done when an approval went away undecided, for the model.
    pub fn unfinished(&self) -> Option<String> {
        let numbered = (1..).zip(&self.hunks).filter(|(_, state)| **state == HunkState::Rejected);
        let rejected = visible::list(numbered.map(|(number, _)| number));
        let mut parts = Vec::new();
        if !rejected.is_empty() {
            let all = self.hunks.len();
            parts.push(format!("They rejected these of its {all} hunks: {rejected}."));
        }
        if let Some(amendment) = self.amendment.as_ref().filter(|it| !it.proposed.0.is_empty()) {
            parts.push(format!("They amended it:\n{}", fenced_diff(&amendment.proposed.shown())));
        }
        parts.extend(self.reasons.iter().map(|reason| format!("They said: {}", reason.text)));
        parts.extend(self.comments.iter().map(|comment| comment.quoted(comment.line)));
        visible::joined(parts, "\n")
    }
}

impl Comment {
    pub(super) fn quote_of(line: &str) -> String {
        visible::headline(line, QUOTED_CHARS)
    }

    /// With its line's text, so that the model needs no line numbers to place it.
    pub fn quoted(&self, line: usize) -> String {
        format!("On line {} (`{}`): {}", line.saturating_add(1), self.quote, self.text)
    }
}

/// Where lines of `old` are in `new`.
pub(super) fn follow_lines(old: &str, new: &str, lines: impl Iterator<Item = usize>) -> Vec<usize> {
    let (old_last, last) =
        (old.lines().count().saturating_sub(1), new.lines().count().saturating_sub(1));
    let lines = lines.map(|line| line.min(old_last));
    let single: Vec<Hunk> = lines.map(|line| Hunk { old: line..line + 1, new: 0..0 }).collect();
    if single.is_empty() {
        return Vec::new();
    }
    let (old_lines, new_lines) = (diff::lines(old), diff::lines(new));
    let place = |(was, mut now): (&Hunk, std::ops::Range<usize>)| {
        let start = now.start;
        let same = now.find(|line| new_lines.get(*line) == old_lines.get(was.old.start));
        same.unwrap_or(start).min(last)
    };
    single.iter().zip(diff::follow(old, new, &single)).map(place).collect()
}

pub(super) fn fenced_diff(diff: &str) -> String {
    visible::fenced("diff", &visible::shorten(diff, limits::REPORTED_DIFF_BYTES))
}
