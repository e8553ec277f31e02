//! A draft's review. A decision on a file is only noted; one on the whole, or on the last file, settles the draft.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use countersign_core::change::Digest;
use countersign_core::decide::{Refusal, Seen};
use countersign_core::event::HunkState;
use countersign_core::review::{File, Marks, Obstacle};
use countersign_core::{draft, limits, visible};
use countersign_host::draft::Commits;
use countersign_protocol::{CommitChoice, Decision, Level};

use super::decisions::{Outcome, Verb, said, work_on};
use super::{Subject, marked};
use crate::conversation::context::{Context, Effect};
use crate::conversation::drafts::{Collected, Rehearsal, Rewrites, Summary};
use crate::conversation::entry::{Entry, Reading};
use crate::conversation::switch::BranchSwitch;
use crate::conversation::writer::{ChosenCommits, LandingTask, Task};
use crate::failure::{Failure, Result, fail};

/// Follows from a file's path, so it is the same in every round and after a restart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileId(pub u128);

#[derive(Default)]
pub struct DraftReview {
    /// Sorted by path.
    entries: Vec<Entry>,
    places: HashMap<FileId, usize>,
    undecided: BTreeSet<usize>,
    offer: Option<Offer>,
    /// A sentence for each server that runs in the draft.
    pub servers: Vec<String>,
    /// Something runs that can change the draft while it is reviewed.
    pub is_in_use: bool,
    /// What the editor has to be told about again.
    pub(super) changed: BTreeSet<Subject>,
}

/// The approval of the whole, while it is pending.
pub struct Offer {
    pub seen: Seen,
    pub since: Instant,
    /// Fails if nothing can land. The files are then out of sight, and keep their marks.
    pub summary: Result<Summary>,
    pub switch: Option<BranchSwitch>,
}

impl FileId {
    pub fn of(path: &Path) -> Self {
        let digest = Digest::of(path.as_os_str().as_encoded_bytes());
        Self(digest.as_bytes()[..16].iter().fold(0, |name, byte| name << 8 | u128::from(*byte)))
    }
}

impl DraftReview {
    pub fn offer(&self) -> Option<&Offer> {
        self.offer.as_ref()
    }

    /// The approval of the whole.
    pub fn whole(&self) -> Option<Subject> {
        Some(Subject::Call(self.offer.as_ref()?.seen.call))
    }

    /// The files under review, decided or not.
    pub fn entries(&self) -> &[Entry] {
        if self.summary().is_some() { &self.entries } else { &[] }
    }

    /// Those that are to land.
    pub fn kept(&self) -> impl Iterator<Item = &Entry> {
        self.entries().iter().filter(|entry| !entry.file.is_dropped())
    }

    pub fn summary(&self) -> Option<&Summary> {
        self.offer.as_ref()?.summary.as_ref().ok()
    }

    /// With its place among the files.
    pub fn entry(&self, id: FileId) -> Option<(usize, &Entry)> {
        let place = *self.places.get(&id)?;
        Some((place, self.entries().get(place)?))
    }

    /// Whether deciding this file settles the draft. With commits, the user has yet to say what becomes of those.
    pub fn is_last(&self, place: usize) -> bool {
        self.undecided.len() == 1 && self.undecided.contains(&place) && self.commits().is_none()
    }

    pub fn commits(&self) -> Option<&Arc<Commits>> {
        self.summary()?.commits.as_ref()
    }

    /// Whether nothing is rejected or amended, so that its commits can land as they are.
    pub fn is_as_made(&self) -> bool {
        self.commits().is_none_or(|it| !it.is_overruled)
            && self.entries().iter().all(Entry::is_as_made)
    }

    pub fn has_something_to_land(&self) -> bool {
        match self.entries() {
            [] => self.summary().is_some_and(Summary::lands_more_than_files),
            _ => self.kept().next().is_some(),
        }
    }

    pub fn set_servers(&mut self, servers: Vec<String>) {
        if self.servers != servers {
            self.servers = servers;
            self.changed.extend(self.whole());
        }
    }

    /// The files as they would land now, for a test run.
    pub fn rehearsal(&self) -> Result<Rehearsal> {
        let Some(summary) = self.summary().filter(|it| it.was_tested()) else {
            fail!(
                "No tests have run in this draft, so there is no command to run again. Run them in the draft once."
            )
        };
        if let Some(Entry { file, .. }) = self.kept().find(|it| it.view.obstacle.is_some()) {
            fail!(
                "`{}` has a conflict with your own changes. Resolve or reject it first.",
                visible::path(&file.path)
            );
        }
        Ok(Rehearsal::of(self.entries(), &summary.held))
    }

    /// Puts what was collected before the user, or closes a draft that holds nothing.
    pub fn show(&mut self, cx: &mut Context, mut collected: Result<Collected>) {
        let Some(mut marks) = cx.state().draft.as_ref().map(|it| it.marks.clone()) else { return };
        self.note_all_changed();
        let switch = collected.as_mut().ok().and_then(|it| it.switch.take());
        let switch = self.offer.take().and_then(|it| it.switch).or(switch);
        let summary = match collected {
            Ok(Collected { entries, summary, .. })
                if entries.is_empty() && !summary.lands_more_than_files() =>
            {
                match summary.nothing_lands() {
                    Some(why) => Err(Failure::new(why)),
                    None => return close_empty(cx, &summary),
                }
            }
            Ok(Collected { entries, summary, .. }) => {
                self.take_over(cx, entries, &marks);
                marks = marks_of(self.entries.iter().map(|entry| &entry.file));
                Ok(summary)
            }
            Err(failure) => Err(failure),
        };
        let title = Summary::title(&summary, &self.entries);
        let warnings = Summary::warnings(&summary, &self.entries);
        let origins: Vec<_> =
            self.entries.iter().map(|it| (it.file.marks.origin, &it.flags)).collect();
        let digest = Digest::of_value(&(origins, summary.as_ref().map_err(|it| &it.message)));
        let same = cx.state().pending().find(|(.., it)| it.marks.digest == digest).map(|it| it.0);
        let call = same.unwrap_or_else(|| cx.next_item());
        cx.record(draft::Input::Offer { call, title, digest, warnings, marks });
        self.offer =
            Some(Offer { seen: Seen { call, digest }, since: Instant::now(), summary, switch });
        self.note_all_changed();
    }

    /// The files that the draft's tree must take in before a command of the user's, or without their rejected hunks
    /// before another round.
    pub fn rewrites(&self, for_round: bool) -> Result<Rewrites> {
        let differs = |entry: &&Entry| {
            let file = &entry.file;
            file.proposal != entry.in_draft
                || for_round && (file.is_dropped() || file.kept() != file.proposal.proposed)
        };
        let rewritten = || self.entries().iter().filter(differs);
        let has_marker = |entry: &&Entry| {
            matches!(entry.view.obstacle, Some(Obstacle::Lines { marker: Some(_), .. }))
                && !(for_round && entry.file.is_dropped())
        };
        if let Some(Entry { file, .. }) = rewritten().find(has_marker) {
            let name = visible::path(&file.path);
            fail!("Your amendment of `{name}` still has conflict markers. Resolve them first.");
        }
        // The agent could read in the draft whatever the user has typed.
        let may_hold_secret = |file: &&File| {
            file.is_secret && file.proposal != file.original && !(for_round && file.is_dropped())
        };
        if let Some(file) = rewritten().map(|it| &it.file).find(may_hold_secret) {
            let name = visible::path(&file.path);
            fail!(
                "Your amendment of `{name}` may hold a secret, so it cannot go into the draft. Land the draft first, or reject that file."
            );
        }
        let files = rewritten().map(|entry| entry.file.clone()).collect();
        Ok(Rewrites { files, has_commits: self.commits().is_some() })
    }

    pub fn note_rewritten(&mut self) {
        for entry in &mut self.entries {
            entry.in_draft = entry.file.proposal.clone();
        }
    }

    /// The line comments, for a prompt: what the user typed, and the same with each file and line that it is about.
    pub fn comments(&self) -> Option<(String, String)> {
        let (mut typed, mut quoted) = (Vec::new(), Vec::new());
        let commented = self.entries().iter().filter(|it| !it.file.marks.comments.is_empty());
        for Entry { file, view, .. } in commented {
            let lines = file.comments_in(&view.merged).map(|(line, comment)| comment.quoted(line));
            let lines: Vec<_> = lines.collect();
            quoted.push(format!("In {}:\n{}", visible::path(file.new_path()), lines.join("\n")));
            typed.extend(file.marks.comments.iter().map(|comment| comment.text.as_str()));
        }
        (!typed.is_empty()).then(|| (typed.join("\n"), quoted.join("\n\n")))
    }

    /// Takes the review down for another round, whose tree has been rewritten.
    pub fn end(&mut self, cx: &mut Context) -> Result<()> {
        let Some(stored) = cx.state().draft.as_ref().filter(|_| !cx.state().running) else {
            return Ok(());
        };
        if self.entries().is_empty() {
            let marks = stored.marks.clone();
            return cx.commit(draft::Input::Revise { news: None, marks }.into());
        }
        let next: Vec<_> = self.kept().map(|it| Entry::of_text(it.file.for_next_round())).collect();
        let (news, marks) = (self.news(), marks_of(next.iter().map(|it| &it.file)));
        cx.commit(draft::Input::Revise { news, marks }.into())?;
        self.follow(cx);
        self.set_entries(next);
        Ok(())
    }

    pub(super) fn decide(
        &mut self,
        cx: &mut Context,
        seen: Seen,
        verb: Verb,
        decision: &Decision,
    ) -> Result<Outcome> {
        match verb {
            Verb::Approve => self.land(cx, seen, decision, said(decision)),
            Verb::Reject => self.discard(cx, seen, said(decision)),
            _ => Err(Refusal::WrongKind.into()),
        }
    }

    pub(super) fn decide_file(
        &mut self,
        cx: &mut Context,
        (id, digest): (FileId, Digest),
        verb: Verb,
        decision: &Decision,
    ) -> Result<Outcome> {
        let (place, _) = self.entry(id).ok_or(Refusal::NotPending)?;
        let whole = self.offer.as_ref().ok_or(Refusal::NotPending)?.seen;
        self.update(place, |entry| entry.look(cx, verb != Verb::Comment));
        let mut entry = self.entries[place].clone();
        if entry.file.marks.digest != digest {
            return Err(Refusal::Changed.into());
        }
        let (file, what) = work_on(cx, &entry, verb, decision)?;
        entry.set(file);
        let (file, name) = (&entry.file, visible::path(&entry.file.path));
        match entry.view.obstacle.as_ref().filter(|_| !file.is_dropped()) {
            _ if verb == Verb::AllowAlways => {
                fail!("No rule can cover a draft's file. Approve it instead.")
            }
            Some(obstacle) if verb == Verb::Approve => {
                fail!("`{name}` cannot be accepted. {}", obstacle.explain())
            }
            _ => {}
        }
        let settles = verb.decides() && self.is_last(place) && entry.is_decided();
        // A decision that would land the draft is not noted until the buffers that landing writes may be saved.
        let others =
            self.entries.iter().enumerate().filter(|(other, _)| *other != place).map(|it| it.1);
        if settles && decision.save != Some(true) {
            Task::refuse_unsaved(cx, others.chain([&entry]))?;
        }
        if settles {
            self.check_branch()?;
        }
        if file.marks != self.entries[place].file.marks {
            cx.commit(marked(whole.call, Some(file.path.clone()), file, &what).into())?;
        }
        self.update(place, |slot| {
            *slot = entry;
            true
        });
        let landing = Decision { save: decision.save, ..Decision::default() };
        if settles { self.land(cx, whole, &landing, None) } else { Ok(Outcome::Waits) }
    }

    pub(super) fn follow(&mut self, cx: &Context) {
        let is_pending = |offer: &Offer| cx.state().pending().any(|it| it.0 == offer.seen.call);
        if self.offer.as_ref().is_some_and(|offer| !is_pending(offer)) {
            self.note_all_changed();
            self.offer = None;
        }
        if cx.state().draft.is_none() && !self.entries.is_empty() {
            self.set_entries(Vec::new());
        }
    }

    pub(super) fn look(&mut self, cx: &Context, touched: Option<&[PathBuf]>) {
        let place_of = |path: &PathBuf| {
            Some(self.entry(FileId::of(path.strip_prefix(cx.project.root()).ok()?))?.0)
        };
        let places: Vec<usize> = match touched {
            Some(touched) => touched.iter().filter_map(place_of).collect(),
            None => (0..self.entries().len()).collect(),
        };
        for place in places {
            self.update(place, |entry| entry.look(cx, false));
        }
        if self.offer.as_mut().and_then(|it| it.switch.as_mut()).is_some_and(|it| it.look(cx)) {
            self.changed.extend(self.whole());
        }
    }

    /// The files may have been collected again since the reading began.
    pub(super) fn take_reading(&mut self, cx: &Context, place: usize, reading: Reading) {
        if place < self.entries().len() {
            self.update(place, |entry| entry.follow(cx, Some(reading)));
        }
    }

    fn land(
        &mut self,
        cx: &mut Context,
        seen: Seen,
        decision: &Decision,
        said: Option<String>,
    ) -> Result<Outcome> {
        self.offer.as_ref().ok_or(Refusal::NotPending)?.summary.as_ref().map_err(Clone::clone)?;
        if !self.has_something_to_land() {
            return self.discard(cx, seen, said);
        }
        let commits = self.commits().cloned().map(|it| self.choose(it, decision)).transpose()?;
        self.check_branch()?;
        let summary = self.summary().ok_or(Refusal::NotPending)?;
        let draft = cx.workplace.draft().ok_or(Refusal::NoDraft)?.clone();
        Ok(Outcome::Write(Task::Landing(Box::new(LandingTask {
            seen,
            files: self.entries.iter().map(|entry| entry.file.clone()).collect(),
            may_save: decision.save == Some(true),
            news: self
                .news()
                .into_iter()
                .chain(said.map(|it| format!("The user said:\n{it}")))
                .collect(),
            commits,
            follow_up: summary.follow_up(&self.entries).map(Into::into),
            draft,
            in_use: self.is_in_use.then(|| summary.contents.clone()),
        }))))
    }

    fn choose(&self, commits: Arc<Commits>, decision: &Decision) -> Result<ChosenCommits> {
        let usual = if self.is_as_made() { CommitChoice::Made } else { CommitChoice::None };
        Ok(match decision.commits.unwrap_or(usual) {
            CommitChoice::None => ChosenCommits::None,
            CommitChoice::Made if self.is_as_made() => ChosenCommits::AsMade(commits),
            CommitChoice::Made => fail!(
                "You have rejected or amended some of the draft, so its commits cannot land as they are. Land it as one commit, or as plain changes."
            ),
            CommitChoice::One => {
                match decision.text.clone().unwrap_or_else(|| commits.joint_message()) {
                    message if message.trim().is_empty() => fail!("The commit needs a message."),
                    message => ChosenCommits::AsOne(commits, message),
                }
            }
        })
    }

    fn check_branch(&mut self) -> Result<()> {
        self.changed.extend(self.whole());
        self.offer.as_mut().and_then(|it| it.switch.as_mut()).map_or(Ok(()), BranchSwitch::check)
    }

    fn discard(&self, cx: &mut Context, seen: Seen, reason: Option<String>) -> Result<Outcome> {
        let opening = "The user discarded your draft, so none of its changes are in the workspace. Do not make them again unless asked.";
        let said = reason.as_ref().map(|reason| format!("They said:\n{reason}"));
        let parts: Vec<_> =
            [opening.to_owned()].into_iter().chain(self.news()).chain(said).collect();
        cx.commit(draft::Input::Discard { seen, reason, news: parts.join("\n\n") }.into())?;
        cx.effects.push_back(Effect::ClearDraft);
        Ok(Outcome::Waits)
    }

    /// What the user has rejected, amended or said, for the model.
    fn news(&self) -> Option<String> {
        let touched = self.entries().iter().filter(|entry| !entry.file.marks.is_untouched());
        let news = touched.filter_map(|Entry { file, .. }| {
            let rejected = "The user rejected this change. Do not make it again unless asked.";
            let kept = file.kept();
            let outcome =
                if file.is_dropped() { Some(rejected.into()) } else { file.report(&kept) };
            let said = file.remarks(&kept).map(|said| format!("The user said:\n{said}"));
            let parts = visible::joined(outcome.into_iter().chain(said), "\n")?;
            Some(format!("About {}:\n{parts}", visible::path(&file.path)))
        });
        Some(visible::shorten(&visible::joined(news, "\n\n")?, limits::ATTACHED_TEXT_BYTES).into())
    }

    /// Replaces the files with those of the draft as it is now, and carries the user's work over to them.
    fn take_over(
        &mut self,
        cx: &Context,
        mut entries: Vec<Entry>,
        stored: &BTreeMap<PathBuf, Marks>,
    ) {
        // A rename may have come apart since, or a file may have become half of one.
        let mut rejected: HashSet<&Path> =
            stored.iter().filter(|it| it.1.rejects_all()).map(|it| &**it.0).collect();
        let renames = self.entries.iter().map(|it| &it.file).filter(|it| it.marks.rejects_all());
        rejected.extend(renames.filter_map(|file| file.renamed_to.as_deref()));
        for entry in &mut entries {
            let earlier =
                self.places.get(&FileId::of(&entry.file.path)).map(|it| &self.entries[*it]);
            let mut file = entry.file.clone();
            match (earlier, stored.get(&file.path)) {
                (Some(earlier), _) if !earlier.file.marks.is_untouched() => {
                    file.carry(&earlier.file, &earlier.in_draft)
                }
                (None, Some(marks)) => file.restore(marks),
                _ => {}
            }
            if rejected.contains(file.new_path()) && !file.marks.rejects_all() {
                file.marks.decide(None, HunkState::Rejected, None);
            }
            if file.marks != entry.file.marks {
                entry.set(file);
            }
            if cx.editor.buffers.borrow().get(&cx.project.root().join(&entry.file.path)).is_some() {
                entry.look(cx, false);
            }
        }
        self.set_entries(entries);
    }

    fn set_entries(&mut self, entries: Vec<Entry>) {
        self.places = entries.iter().map(|it| FileId::of(&it.file.path)).zip(0..).collect();
        self.undecided = (0..entries.len()).filter(|place| !entries[*place].is_decided()).collect();
        self.entries = entries;
    }

    /// `change` says whether it changed the entry.
    fn update(&mut self, place: usize, change: impl FnOnce(&mut Entry) -> bool) {
        if !change(&mut self.entries[place]) {
            return;
        }
        match self.entries[place].is_decided() {
            true => self.undecided.remove(&place),
            false => self.undecided.insert(place),
        };
        // The last undecided file's actions land the draft, so they change along with any other file.
        let places = self.undecided.iter().take(2).chain([&place]);
        let files = places.map(|place| FileId::of(&self.entries[*place].file.path));
        self.changed.extend(files.map(Subject::File));
        self.changed.extend(self.whole());
    }

    fn note_all_changed(&mut self) {
        self.changed.extend(self.places.keys().copied().map(Subject::File).chain(self.whole()));
    }
}

fn marks_of<'a>(files: impl Iterator<Item = &'a File>) -> BTreeMap<PathBuf, Marks> {
    let touched = files.filter(|file| !file.marks.is_untouched());
    touched.map(|file| (file.path.clone(), file.stored_marks())).collect()
}

fn close_empty(cx: &mut Context, summary: &Summary) {
    let left_out = visible::list(&summary.left_out);
    let (mut news, mut message) = (None, "The draft has nothing to land.".to_owned());
    if !left_out.is_empty() {
        news = Some(format!(
            "Your last draft had nothing to land, and is gone. Left out: {left_out}."
        ));
        message += &format!(" Left out: {left_out}.");
    }
    let was_used = cx.state().draft.as_ref().is_some_and(|it| it.was_used);
    cx.record(draft::Input::Close { news });
    cx.effects.push_back(Effect::ClearDraft);
    if was_used || !left_out.is_empty() {
        cx.announce(Level::Info, message);
    }
}
