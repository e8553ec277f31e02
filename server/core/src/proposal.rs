//! A proposed edit under review: its hunks, what approving it would write, and what to tell the model.

use std::collections::HashMap;
use std::fmt::Write;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use crate::change::Digest;
use crate::diff::{self, Hunk};
use crate::event::HunkState;
use crate::merge::{self, Conflict};
use crate::{limits, visible};

/// All texts are in reviewable form: LF endings and no BOM.
#[derive(Clone, Debug)]
pub struct Proposal {
    /// The text that the hunks apply to.
    pub base: Arc<str>,
    pub proposed: Arc<str>,
    pub hunks: Arc<[Hunk]>,
    /// What the agent asked for, which amendments leave alone.
    asked: Arc<str>,
    amended: bool,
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
        Self { base, asked: proposed.clone(), proposed, hunks: hunks.into(), amended: false }
    }

    pub fn is_amended(&self) -> bool {
        self.amended
    }

    pub fn digest(&self, path: &Path) -> Digest {
        let parts =
            [path.as_os_str().as_encoded_bytes(), self.base.as_bytes(), self.proposed.as_bytes()];
        Digest::of(&parts.map(|part| *Digest::of(part).as_bytes()).concat())
    }

    /// The base with every hunk that is not rejected.
    pub fn kept(&self, states: &[HunkState]) -> String {
        diff::apply(&self.base, &self.proposed, &self.hunks, |hunk| !is_rejected(states, hunk))
    }

    /// What approving would write over `current`, the text that the user has now.
    pub fn onto(&self, current: &str, states: &[HunkState]) -> Result<String, Conflict> {
        merge::three_way(&self.base, current, &self.kept(states))
    }

    /// Where each hunk is in `merged`, a result of [`Self::onto`].
    pub fn hunks_in(&self, merged: &str, states: &[HunkState]) -> Vec<Range<usize>> {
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

    /// The user's own version, `text` in place of `current`. Hunks that they had accepted stay accepted.
    pub fn amend(
        &self,
        current: Arc<str>,
        text: Arc<str>,
        states: &[HunkState],
    ) -> (Self, Vec<HunkState>) {
        let amended = Self { asked: self.asked.clone(), amended: true, ..Self::new(current, text) };
        let accepted: Vec<_> = (self.hunk_texts().into_iter().zip(states))
            .filter_map(|(texts, state)| (*state == HunkState::Accepted).then_some(texts))
            .collect();
        let states =
            (amended.hunk_texts().iter())
                .map(|texts| {
                    if accepted.contains(texts) {
                        HunkState::Accepted
                    } else {
                        HunkState::Undecided
                    }
                })
                .collect();
        (amended, states)
    }

    /// The hunks of `later` that are the very ones rejected here. `None` if a rejected one is not among them.
    pub fn rejected_in(&self, later: &Self, states: &[HunkState]) -> Option<Vec<usize>> {
        let placed = |it: &Self| {
            let starts: Vec<_> = it.hunks.iter().map(|hunk| hunk.old.start).collect();
            starts.into_iter().zip(it.hunk_texts()).enumerate()
        };
        let now: HashMap<_, _> = placed(later).map(|(index, hunk)| (hunk, index)).collect();
        let rejected = placed(self).filter(|(index, _)| is_rejected(states, *index));
        rejected.map(|(_, hunk)| now.get(&hunk).copied()).collect()
    }

    /// Tells the model how `landed` differs from what it asked for, and why. `None` when it does not.
    pub fn report(&self, landed: &str, states: &[HunkState]) -> Option<String> {
        if landed == &*self.asked {
            return None;
        }
        let mut report = String::from(
            "The user reviewed this edit, and the file is not exactly what you proposed.\n",
        );
        let rejected: Vec<Hunk> = (0..self.hunks.len())
            .filter(|&hunk| is_rejected(states, hunk))
            .map(|hunk| self.hunks[hunk].clone())
            .collect();
        if !rejected.is_empty() {
            let (some, all) = (rejected.len(), visible::count(self.hunks.len(), "hunk"));
            let _ = writeln!(report, "They rejected {some} of {all}. This was NOT applied:");
            report += &shown_diff(&self.base, &self.proposed, &rejected);
        }
        let kept = self.kept(states);
        if self.amended {
            report += "They amended the proposal by hand.\n";
        }
        if landed != kept {
            report += "It was merged with their own changes to the file.\n";
        }
        if self.amended || landed != kept {
            report += "From your proposal to the file as it is now:\n";
            report += &shown_diff(&self.asked, landed, &diff::hunks(&self.asked, landed));
        }
        Some(report + "This is deliberate: do not put back what they removed or changed.")
    }

    fn hunk_texts(&self) -> Vec<(String, String)> {
        let (old, new) = (diff::lines(&self.base), diff::lines(&self.proposed));
        self.hunks
            .iter()
            .map(|hunk| (old[hunk.old.clone()].concat(), new[hunk.new.clone()].concat()))
            .collect()
    }
}

/// Comments on lines of `text`, each quoting its line, so that the model needs no line numbers to place them.
pub fn quote_comments<'a>(
    text: &str,
    comments: impl IntoIterator<Item = (usize, &'a str)>,
) -> Vec<String> {
    let lines = diff::lines(text);
    let quote = |(line, comment): (usize, &str)| {
        let quoted = visible::headline(lines.get(line).copied().unwrap_or_default(), 200);
        format!("On line {} (`{quoted}`): {comment}", line.saturating_add(1))
    };
    comments.into_iter().map(quote).collect()
}

fn is_rejected(states: &[HunkState], hunk: usize) -> bool {
    states.get(hunk) == Some(&HunkState::Rejected)
}

fn shown_diff(old: &str, new: &str, hunks: &[Hunk]) -> String {
    visible::fenced(
        "diff",
        &visible::shorten(&diff::unified(old, new, hunks, 1), limits::REPORTED_DIFF_BYTES),
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use HunkState::*;

    fn proposal() -> Proposal {
        Proposal::new("a\nb\nc\nd\ne\n".into(), "A\nA\nb\nC\nd\nE\n".into())
    }

    #[test]
    fn the_model_is_told_which_hunk_was_dropped() {
        let (proposal, states) = (proposal(), [Accepted, Rejected, Undecided]);
        let landed = proposal.onto(&proposal.base, &states).unwrap();
        assert_eq!(landed, "A\nA\nb\nc\nd\nE\n");
        let report = proposal.report(&landed, &states).unwrap();
        assert!(
            report.contains("rejected 1 of 3 hunks") && report.contains("-c\n+C\n"),
            "{report}"
        );
        assert_eq!(proposal.report(&proposal.proposed, &[]), None);
    }

    #[test]
    fn hunks_are_found_in_the_merged_text() {
        let (proposal, states) = (proposal(), [Rejected, Undecided, Undecided]);
        let merged = proposal.onto("a\nb\nc\nd\ntyped\nd\ne\n", &states).unwrap();
        assert_eq!(proposal.hunks_in(&merged, &states), [0..1, 2..3, 6..7]);
    }

    #[test]
    fn an_amendment_keeps_earlier_acceptances_and_is_reported() {
        let proposal = proposal();
        let text = "A\nA\nb\nmine\nd\nE\n";
        let (amended, states) =
            proposal.amend(proposal.base.clone(), text.into(), &[Accepted, Accepted, Undecided]);
        assert_eq!(states, [Accepted, Undecided, Undecided]);
        assert!(amended.report(text, &states).unwrap().contains("-C\n+mine\n"));
    }
}
