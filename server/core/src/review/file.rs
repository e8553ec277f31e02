//! One file of a review: the change, and what the user can do with it before it is written.

use std::collections::HashMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::marks::{fenced_diff, follow_lines};
use super::proposal::is_rejected;
use super::{Amendment, Comment, Marks, Obstacle, Proposal, View};
use crate::change::Digest;
use crate::event::HunkState;
use crate::version::{self, Version};
use crate::{diff, limits, merge, text, visible};

#[derive(Clone, Debug, Default)]
pub struct File {
    /// Relative to the workspace root.
    pub path: PathBuf,
    pub renamed_to: Option<PathBuf>,
    pub before: Version,
    pub after: Version,
    /// For an edit that was reviewed early: the file when the agent came to it, with its message's earlier edits.
    pub when_asked: Option<Version>,
    /// It has no lines to merge, so its proposal only describes it, and it is written whole or not at all.
    pub is_opaque: bool,
    /// For an undo: the change that it takes back may not have been the agent's.
    pub is_uncertain: bool,
    /// It may hold secrets, so what the user has or types in it goes to neither the model nor the journal.
    pub is_secret: bool,
    /// Its versions are a secret file's, which its texts only describe. As a rename, it moves whatever the user has by then.
    pub is_withheld: bool,
    /// The agent's proposal, which amendments leave alone.
    pub original: Proposal,
    pub proposal: Proposal,
    pub marks: Marks,
    /// Sentences on what a diff of the text does not show.
    pub unseen_changes: Vec<String>,
    /// What the digest covers besides the texts: the real path, and any change that the texts do not show.
    identity: Arc<[Vec<u8>]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Mine,
    Theirs,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("A deletion cannot be amended. Approve it or reject it.")]
    Deletion,
    #[error(
        "This change is only described here, so it cannot be amended. Approve it or reject it."
    )]
    Opaque,
    #[error("The amended file is larger than {} MiB.", limits::FILE_BYTES >> 20)]
    TooLarge,
    #[error("The comments on one file are limited to {} KiB. Send these first.", limits::COMMENTS_BYTES >> 10)]
    TooManyComments,
    #[error("That conflict has changed, or is resolved. Nothing was done; review it again.")]
    NoSuchConflict,
}

impl File {
    pub fn new(
        root: &Path,
        path: PathBuf,
        renamed_to: Option<PathBuf>,
        before: Version,
        after: Version,
    ) -> Self {
        let texts = before.text().zip(after.text());
        let texts =
            texts.filter(|(old, new)| old != new || renamed_to.is_some() || !before.is_present());
        let is_opaque = texts.is_none();
        let texts = texts.unwrap_or_else(|| version::shown_apart(&before, &after));
        Self { renamed_to, is_opaque, ..Self::whole(path, before, after) }.showing(root, texts)
    }

    /// A change whose new bytes are those of the secret file `source`.
    pub fn withheld(
        root: &Path,
        path: PathBuf,
        renamed_to: Option<PathBuf>,
        [before, after]: [Version; 2],
        source: &Path,
    ) -> Self {
        let describe = |version: &Version, what: &str| match version.is_present() {
            true => format!("({what}, which is not shown)\n"),
            false => String::new(),
        };
        let new = format!("the content of the secret file {}", visible::path(source));
        let texts = (describe(&before, "your file"), describe(&after, &new));
        let whole = Self::whole(path, before, after);
        Self { renamed_to, is_secret: true, is_withheld: true, ..whole }.showing(root, texts)
    }

    fn showing(mut self, root: &Path, (old, new): (String, String)) -> Self {
        let names = [root.join(&self.path)].into_iter().chain(self.renamed_to.clone());
        let names = names.map(|name| name.into_os_string().into_encoded_bytes());
        self.unseen_changes = unseen_changes(&self);
        let unseen = self.unseen_changes.iter().map(|sentence| sentence.clone().into_bytes());
        self.identity = names.chain(unseen).collect();
        self.original = Proposal::new(old.into(), new.into());
        self.reset();
        self
    }

    pub(super) fn moves_secret(&self) -> bool {
        self.is_withheld && self.renamed_to.is_some()
    }

    /// A change that is decided as a whole, and shown only on request, so it needs no diff.
    pub fn whole(path: PathBuf, before: Version, after: Version) -> Self {
        let marks = Marks::new(Digest::default(), 0);
        Self { path, before, after, is_opaque: true, marks, ..Self::default() }
    }

    pub fn deletes(&self) -> bool {
        !self.after.is_present()
    }

    /// The user's version that the proposal now starts from, which an amendment can have moved on.
    pub fn base_version(&self) -> Version {
        match self.proposal.base == self.original.base {
            true => self.before.clone(),
            false => self.before.with_text(&self.proposal.base),
        }
    }

    pub fn kept(&self) -> Arc<str> {
        self.proposal.kept(&self.marks.hunks)
    }

    /// Whether the user has turned down every part of it, by hunks or by amending it away.
    pub fn is_dropped(&self) -> bool {
        self.marks.rejects_all()
            || self.is_opaque && self.marks.hunks.contains(&HunkState::Rejected)
            || self.has_both_texts() && self.renamed_to.is_none() && self.proposal.hunks.is_empty()
    }

    fn has_both_texts(&self) -> bool {
        !self.is_opaque && self.before.is_present() && !self.deletes()
    }

    /// The lines that it adds and removes, without the rejected hunks unless all of them are.
    pub fn size(&self) -> (usize, usize) {
        let hunks = self.proposal.hunks.iter().zip(&self.marks.hunks);
        let rejects_all = self.marks.rejects_all();
        let kept = hunks.filter(|(_, state)| rejects_all || **state != HunkState::Rejected);
        kept.fold((0, 0), |sum, (hunk, _)| (sum.0 + hunk.new.len(), sum.1 + hunk.old.len()))
    }

    /// Its path once it is written.
    pub fn new_path(&self) -> &Path {
        self.renamed_to.as_ref().unwrap_or(&self.path)
    }

    /// Makes `text` what approving writes. `base` names the text that the user started from.
    pub fn amend(&mut self, view: &View, text: &str, base: Option<Digest>) -> Result<(), Refusal> {
        let text = text::normalize(text);
        let is_whole_file = matches!(view.obstacle, Some(Obstacle::WholeFile(_)));
        match () {
            _ if *text == *view.merged && !is_whole_file => return Ok(()),
            _ if self.is_opaque => return Err(Refusal::Opaque),
            _ if self.deletes() => return Err(Refusal::Deletion),
            _ if text.len() > limits::FILE_BYTES => return Err(Refusal::TooLarge),
            _ => {}
        }
        let is_from_current = base == Some(view.name());
        if is_from_current && is_whole_file {
            self.marks.replaces = base;
        }
        let start =
            if is_from_current && !is_whole_file { &view.text } else { &self.proposal.base };
        let (proposal, states) =
            self.proposal.amended(start.clone(), text.into(), &self.marks.hunks);
        self.propose(proposal, matches!(view.obstacle, Some(Obstacle::Lines { .. })));
        self.marks.hunks.splice(..states.len(), states);
        Ok(())
    }

    /// Settles one of the view's conflicts, or the whole file's.
    pub fn resolve(&mut self, view: &View, index: usize, side: Side) -> Result<(), Refusal> {
        match (&view.obstacle, side) {
            (Some(Obstacle::WholeFile(_)), Side::Theirs) => self.marks.replaces = Some(view.name()),
            (Some(Obstacle::WholeFile(_)), Side::Mine) => {
                self.marks.decide(None, HunkState::Rejected, None);
            }
            _ => {
                let block = view.conflicts().get(index).ok_or(Refusal::NoSuchConflict)?;
                let lines = diff::lines(&view.merged);
                let chosen = if side == Side::Mine { block.ours() } else { block.theirs() };
                let text = [&lines[..block.opening], &lines[chosen], &lines[block.closing + 1..]];
                self.amend(view, &text.concat().concat(), Some(view.name()))?;
            }
        }
        Ok(())
    }

    /// Goes back to the agent's proposal, undecided. Comments stay.
    pub fn reset(&mut self) {
        let mut marks = std::mem::take(&mut self.marks);
        marks.follow(&self.proposal.proposed, &self.original.proposed);
        self.proposal = self.original.clone();
        let fresh = Marks::new(self.digest_of(&self.original), self.original.hunks.len());
        self.marks =
            Marks { comments: marks.comments, back_to_origin: marks.back_to_origin, ..fresh };
    }

    /// Sets the comment on a line of `shown`, which was made from the proposal. An empty one removes it.
    pub fn comment(&mut self, shown: &str, line: usize, text: &str) -> Result<(), Refusal> {
        let others = self.comments_in(shown).filter(|(at, _)| *at != line);
        let mut comments: Vec<Comment> = others.map(|(_, comment)| comment.clone()).collect();
        if !text.trim().is_empty() {
            let quoted = shown.lines().nth(line).filter(|_| !self.is_secret);
            let quote = Comment::quote_of(quoted.unwrap_or_default());
            let place = follow_lines(shown, &self.proposal.proposed, [line].into_iter());
            comments.push(Comment { line: place[0], quote, text: text.into() });
        }
        if comments.iter().map(|it| it.quote.len() + it.text.len()).sum::<usize>()
            > limits::COMMENTS_BYTES
        {
            return Err(Refusal::TooManyComments);
        }
        comments.sort_by_key(|comment| comment.line);
        self.marks.comments = comments;
        Ok(())
    }

    /// Each comment, with its line in `shown`, which was made from the proposal.
    pub fn comments_in(&self, shown: &str) -> impl Iterator<Item = (usize, &Comment)> + use<'_> {
        let (comments, proposed) = (&self.marks.comments, &self.proposal.proposed);
        let mut places = follow_lines(proposed, shown, comments.iter().map(|it| it.line));
        if !places.is_empty() {
            let (lines, changed) = (diff::lines(shown), diff::hunks(proposed, shown));
            for (place, comment) in places.iter_mut().zip(comments) {
                // A line that only the user's own text has is found by its quote.
                let own = changed.iter().flat_map(|hunk| hunk.new.clone());
                let fits = |line: &usize| {
                    lines.get(*line).is_some_and(|it| Comment::quote_of(it) == comment.quote)
                };
                let nearest = own.chain([*place]).filter(fits).min_by_key(|it| it.abs_diff(*place));
                *place = nearest.unwrap_or(*place);
            }
        }
        places.into_iter().zip(comments)
    }

    /// The user's reasons and comments, for the model. The comments' lines are counted in `shown`.
    pub fn remarks(&self, shown: &str) -> Option<String> {
        let reasons = self.marks.reasons.iter().map(|reason| reason.text.clone());
        let comments = self.comments_in(shown).map(|(line, comment)| comment.quoted(line));
        visible::joined(reasons.chain(comments), "\n")
    }

    /// Tells the model how `written` differs from what it asked for, and why. `None` when it does not.
    pub fn report(&self, written: &str) -> Option<String> {
        let Proposal { base, proposed, hunks } = &self.proposal;
        let asked = &self.as_asked(&self.original.base, self.original.proposed.clone());
        if written == &**asked {
            return None;
        }
        let shown =
            |old, new, hunks: &[diff::Hunk]| fenced_diff(&diff::unified(old, new, hunks, 1));
        let mut report = String::from(
            "The user reviewed this edit, and the file is not exactly what you proposed.\n",
        );
        let rejected = self.proposal.hunks_where(|hunk| is_rejected(&self.marks.hunks, hunk));
        if !rejected.is_empty() && !self.is_secret {
            let (some, all) = (rejected.len(), visible::count(hunks.len(), "hunk"));
            let _ = writeln!(report, "They rejected {some} of {all}. This was NOT applied:");
            report += &shown(base, proposed, &rejected);
        }
        let is_amended = *proposed != self.original.proposed;
        let is_merged = written != &*self.as_asked(base, self.kept());
        if is_amended {
            report += "They amended the proposal by hand.\n";
        }
        if is_merged {
            report += "It was merged with their own changes to the file.\n";
        }
        if (is_amended || is_merged) && !self.is_secret {
            report += "From your proposal to the file as it is now:\n";
            report += &shown(asked, written, &diff::hunks(asked, written));
        }
        Some(report + "This is deliberate: do not put back what they removed or changed.")
    }

    /// `text`, which was made from `base`, with whatever else the file had when the agent asked.
    pub fn as_asked(&self, base: &str, text: Arc<str>) -> Arc<str> {
        let then = self.when_asked.as_ref().and_then(Version::text);
        then.and_then(|then| merge::three_way(base, &then, &text).ok()).map_or(text, Arc::from)
    }

    /// What writing the view would leave. The view must have no obstacle.
    pub fn result(&self, view: &View) -> Version {
        let own = view.own();
        if self.moves_secret() && own.digest().is_some() {
            return Version::file(own.bytes.clone(), own.merged_mode(&self.before, &self.after));
        }
        if let Some(restyled) = self.restyled(&own) {
            return restyled;
        }
        let is_as_proposed = own == self.before && view.merged == self.original.proposed;
        if self.is_opaque || self.deletes() || is_as_proposed {
            return self.after.clone();
        }
        own.merged(&self.before, &self.after, &view.merged)
    }

    /// The user's changed file after a change that leaves the content alone, as `chmod` and `dos2unix` do.
    pub(super) fn restyled(&self, own: &Version) -> Option<Version> {
        let Self { before, after, .. } = self;
        let are_files = [before, after, own].iter().all(|it| it.digest().is_some());
        if !self.is_opaque || self.is_withheld || !are_files || own == before || own.is_large() {
            return None;
        }
        if before.has_bytes_of(after) {
            return Some(Version::file(own.bytes.clone(), own.merged_mode(before, after)));
        }
        let own_text = own.text()?;
        (before.text()? == after.text()?).then(|| own.merged(before, after, &own_text))
    }

    /// The marks for the journal.
    pub fn stored_marks(&self) -> Marks {
        let amendment = self.marks.amendment.clone().filter(|_| !self.is_secret);
        Marks { amendment, ..self.marks.clone() }
    }

    /// Takes up stored marks. Those for an earlier version of the change only say that it needs another look.
    pub fn restore(&mut self, marks: &Marks) {
        let agents = marks.back_to_origin.as_ref().and_then(|back| back.apply(&self.original));
        if let Some(agents) = agents.filter(|it| self.digest_of(it) == marks.origin) {
            if agents.base != self.original.base {
                self.before = self.before.with_text(&agents.base);
            }
            (self.after, self.original) = (self.after.with_text(&agents.proposed), agents);
            self.reset();
        }
        let amended = marks.amendment.as_ref().filter(|_| marks.origin == self.marks.origin);
        let proposal = amended.and_then(|amendment| amendment.apply(&self.original));
        let proposal = proposal.unwrap_or_else(|| self.original.clone());
        if self.digest_of(&proposal) == marks.digest
            && proposal.hunks.len().max(1) == marks.hunks.len()
        {
            self.marks =
                Marks { origin: self.marks.origin, amendment: amended.cloned(), ..marks.clone() };
            self.proposal = proposal;
        } else {
            self.carry_marks(marks.clone(), None);
        }
    }

    /// Takes over the user's work on an earlier version of the change. `tried` is the text that this one was made from.
    pub fn carry(&mut self, earlier: &Self, tried: &Proposal) {
        if self.marks.origin == earlier.marks.origin {
            self.proposal = earlier.proposal.clone();
            self.marks = Marks { back_to_origin: None, ..earlier.marks.clone() };
            return;
        }
        if self.marks.origin == earlier.digest_of(tried) {
            self.clone_from(earlier);
            self.marks.back_to_origin = Some(Amendment::between(tried, &earlier.original, false));
            return;
        }
        if earlier.proposal != *tried && !self.is_opaque && !self.deletes() {
            // The user went on amending while the file was being changed.
            let (amended, changed) = (&earlier.proposal.proposed, &self.original.proposed);
            let merged = merge::three_way(&tried.proposed, amended, changed);
            let had_markers = merged.is_err();
            let text = merged.unwrap_or_else(|conflict| conflict.marked);
            self.propose(Proposal::new(earlier.proposal.base.clone(), text.into()), had_markers);
        }
        self.carry_marks(earlier.marks.clone(), Some(earlier));
    }

    /// What another round starts from, for [`Self::carry`]: the change as amended, without its rejected hunks.
    pub fn for_next_round(&self) -> Self {
        let mut next = self.clone();
        next.original = Proposal::new(self.proposal.base.clone(), self.kept());
        next.proposal = next.original.clone();
        next.marks = Marks::default();
        next.reset();
        let kept = self.marks.hunks.iter().filter(|state| **state != HunkState::Rejected);
        if kept.clone().count() == next.marks.hunks.len() {
            next.marks.hunks = kept.copied().collect();
        }
        next
    }

    fn carry_marks(&mut self, mut marks: Marks, earlier: Option<&Self>) {
        let proposed = &self.proposal.proposed;
        marks.follow(earlier.map_or(proposed, |it| &it.proposal.proposed), proposed);
        let splices = earlier.map(|it| it.proposal.splices()).unwrap_or_default();
        let decided: HashMap<_, _> = splices.iter().zip(&marks.hunks).collect();
        let splices = self.proposal.splices();
        let state = |hunk| splices.get(hunk).and_then(|it| decided.get(it)).map(|it| **it);
        let mut states: Vec<_> = (0..self.marks.hunks.len())
            .map(|hunk| state(hunk).unwrap_or(HunkState::Undecided))
            .collect();
        let rejected =
            |states: &[_]| states.iter().filter(|it| **it == HunkState::Rejected).count();
        let has_lost_one = rejected(&states) < rejected(&marks.hunks);
        // An acceptance does not cover a change of mode or name that came after it.
        let is_same_kind = earlier.is_some_and(|it| it.identity == self.identity);
        if marks.rejects_all() {
            states.fill(HunkState::Rejected);
        } else if has_lost_one || !is_same_kind {
            marks.needs_deciding_again |= has_lost_one;
            for state in states.iter_mut().filter(|it| **it == HunkState::Accepted) {
                *state = HunkState::Undecided;
            }
        }
        self.marks.hunks = states;
        self.marks.reasons = marks.reasons;
        self.marks.comments = marks.comments;
        self.marks.needs_deciding_again = marks.needs_deciding_again;
    }

    /// Replaces the proposal, with its hunks undecided.
    fn propose(&mut self, proposal: Proposal, has_markers: bool) {
        self.marks.follow(&self.proposal.proposed, &proposal.proposed);
        let had_markers = self.marks.amendment.as_ref().is_some_and(|it| it.had_markers);
        self.marks.amendment = (proposal != self.original)
            .then(|| Amendment::between(&self.original, &proposal, has_markers || had_markers));
        self.marks.digest = self.digest_of(&proposal);
        self.marks.hunks = vec![HunkState::Undecided; proposal.hunks.len().max(1)];
        self.proposal = proposal;
    }

    /// Stored marks are found by this, so it is part of their format.
    fn digest_of(&self, proposal: &Proposal) -> Digest {
        let (path, rest) = self.identity.split_at(self.identity.len().min(1));
        let texts = [proposal.base.as_bytes(), proposal.proposed.as_bytes()];
        let parts =
            path.iter().map(Vec::as_slice).chain(texts).chain(rest.iter().map(Vec::as_slice));
        Digest::of(&parts.flat_map(|part| *Digest::of(part).as_bytes()).collect::<Vec<_>>())
    }
}

fn unseen_changes(file: &File) -> Vec<String> {
    let mut sentences = Vec::from_iter(match (file.before.mode(), file.after.mode()) {
        (Some(old), Some(new)) if old != new => {
            Some(format!("Its mode changes from {old:o} to {new:o}."))
        }
        (None, Some(mode)) if mode & 0o7111 != 0 => {
            Some(format!("It is executable, with mode {mode:o}."))
        }
        _ => None,
    });
    if file.has_both_texts() && file.after.is_restyled_from(&file.before) {
        sentences.push("Its line endings or encoding change too.".into());
    }
    sentences
}
