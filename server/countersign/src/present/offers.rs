//! The decisions on offer for a pending approval. Each says what it would do, so that no extension has to work that out.

use std::collections::BTreeSet;

use countersign_core::action::{Action, Question};
use countersign_core::change::Digest;
use countersign_core::event::HunkState;
use countersign_core::review::{Marks, Obstacle};
use countersign_core::visible;
use countersign_protocol::{
    ChangesQuery, CommitChoice, ConversationRef, Decision, Document, OfferedAction, Revision,
    RuleScope, Show, Shown, Side, methods,
};

use super::Approval;
use crate::conversation::{Case, Entry, FileId, Subject};
use crate::editor::Span;
use crate::wire::{self, offer};

/// How many decided files a draft's page offers to reopen. Each also offers that on its own lines.
const REOPENED_FROM_PAGE: usize = 20;
/// A narrow rule is not offered for the turn alone, which keeps the list short.
const SCOPES: [(RuleScope, &str); 3] = [
    (RuleScope::Turn, "for this turn"),
    (RuleScope::Conversation, "in this conversation"),
    (RuleScope::Project, "in this project"),
];

pub struct Offers<'a>(pub(super) Approval<'a>);

impl Offers<'_> {
    pub fn on_whole(&self) -> Vec<OfferedAction> {
        let Approval { call, waiting, edit, .. } = self.0;
        let reject = settling("Reject", methods::REJECT, self.decision());
        let mut offers = match (&call.action, edit) {
            (_, Some(edit)) => [self.on_file(edit), self.on_all_edits()].concat(),
            (Action::Draft { .. }, _) => [self.on_draft(), self.ways_to_look()].concat(),
            (Action::Plan { .. }, _) => {
                let in_draft = Decision { in_draft: Some(true), ..self.decision() };
                let in_draft = settling("Approve, in a draft", methods::APPROVE, in_draft);
                let in_draft = waiting.filter(|it| it.case.can_go_on_in_draft).map(|_| in_draft);
                [settling("Approve", methods::APPROVE, self.decision())]
                    .into_iter()
                    .chain(in_draft)
                    .chain([reject])
                    .collect()
            }
            (Action::Question { questions }, _) => [self.answers(questions), vec![reject]].concat(),
            _ => vec![settling("Approve", methods::APPROVE, self.decision()), reject],
        };
        let Some((case, approve)) = waiting.map(|it| &it.case).zip(offers.first().cloned()) else {
            return offers;
        };
        if approve.command == methods::APPROVE {
            offers.extend(self.rules(case, approve.saves));
        }
        if matches!(call.action, Action::Command { .. }) && case.can_leave_sandbox {
            let title = "Run outside the sandbox, this once";
            offers.push(settling(title, methods::RUN_UNSANDBOXED, self.decision()));
        }
        offers
    }

    /// The narrow rules, and then the wide one. Each goes from its shortest scope to its longest.
    fn rules(&self, case: &Case, saves: bool) -> Vec<OfferedAction> {
        let Approval { cx, call, .. } = self.0;
        let offer = |title: String, scope, wide| {
            let title = if saves { title + ", and save" } else { title };
            let (scope, save) = (Some(scope), saves.then_some(true));
            let decision = Decision { scope, wide, save, ..self.decision() };
            settling(visible::headline(&title, usize::MAX), methods::ALLOW_ALWAYS, decision)
        };
        let mut offers = Vec::new();
        let narrow = case.rules.iter().map(|it| it.pattern.describe(cx.project.root()));
        if let Some(rules) = visible::joined(narrow, " and ") {
            for (scope, lasting) in &SCOPES[1..] {
                offers.push(offer(format!("Always allow {rules} {lasting}"), *scope, None));
            }
        }
        if let Some(wide) = &case.wide {
            let what = match call.action {
                Action::Edit { .. } => "all edits",
                _ => "all sandboxed commands",
            };
            // The narrow rule for a file at the root is already the wide one.
            let is_offered = case.rules == std::slice::from_ref(wide);
            for (scope, lasting) in &SCOPES[..if is_offered { 1 } else { SCOPES.len() }] {
                offers.push(offer(format!("Allow {what} {lasting}"), *scope, Some(true)));
            }
        }
        offers
    }

    /// The decisions that would change a hunk's state.
    pub fn on_hunk(&self, hunk: usize) -> Vec<OfferedAction> {
        let Some(edit) = self.0.edit else { return Vec::new() };
        let (states, mut offers) = (&edit.file.marks.hunks, Vec::new());
        let which = format!("hunk {} of {}", hunk + 1, states.len());
        let deciding =
            |verb, state| self.deciding(edit, format!("{verb} {which}"), Some(hunk), state);
        if states[hunk] != HunkState::Accepted && !self.0.is_blocked() {
            offers.push(deciding("Accept", HunkState::Accepted));
        }
        if states[hunk] != HunkState::Rejected {
            offers.push(deciding("Reject", HunkState::Rejected));
        }
        if states[hunk] != HunkState::Undecided {
            let decision = Decision { hunk: Some(hunk), ..self.decision() };
            offers.push(offer(format!("Decide {which} again"), methods::REOPEN, decision));
        }
        offers
    }

    pub fn on_conflict(&self, index: usize) -> Vec<OfferedAction> {
        let Some(edit) = self.0.edit else { return Vec::new() };
        let resolve = |title: &str, side| {
            let (conflict, base) = (Some(index), Some(edit.view.name().to_string()));
            let decision = Decision { conflict, side: Some(side), base, ..self.decision() };
            offer(title, methods::RESOLVE, decision)
        };
        let mine = match edit.view.obstacle {
            Some(Obstacle::WholeFile(_)) => {
                let mut reject = self.deciding(edit, "Keep mine".into(), None, HunkState::Rejected);
                reject.argument["reason"] =
                    "They have changed this file themselves, and kept their version.".into();
                reject
            }
            _ => resolve("Keep mine", Side::Mine),
        };
        vec![mine, resolve("Take theirs", Side::Theirs)]
    }

    /// The code actions for these hunks, or for its page. With several approvals there, each title names its own.
    pub fn actions(&self, hunks: &[usize], is_one_of_several: bool) -> Vec<OfferedAction> {
        let conflicts = self.0.conflicts_by_hunk();
        let mut conflicts: Vec<usize> =
            hunks.iter().flat_map(|hunk| conflicts[*hunk].clone()).collect();
        conflicts.dedup();
        // An editor preselects the first, and a stray Enter must not approve a diff that was never shown.
        let mut offers: Vec<_> = (self.show().into_iter())
            .chain(conflicts.into_iter().flat_map(|index| self.on_conflict(index)))
            .chain(self.on_whole())
            .chain(hunks.iter().flat_map(|hunk| self.on_hunk(*hunk)))
            .chain(self.reply())
            .chain(self.of_draft())
            .collect();
        let name = match self.0.subject {
            Subject::Call(call) => format!("#{call}"),
            Subject::File(_) => "draft".into(),
        };
        for offer in offers.iter_mut().filter(|_| is_one_of_several) {
            offer.title += &format!(" ({name}, {})", self.0.asker());
        }
        offers
    }

    pub fn lenses(&self) -> Vec<(Span, OfferedAction)> {
        let (approval, conflicts) = (self.0, self.0.conflicts_by_hunk());
        let is_brief =
            |it: &OfferedAction| approval.needs_page() || it.command != methods::ALLOW_ALWAYS;
        let mut whole =
            Some(self.show().into_iter().chain(self.on_whole().into_iter().filter(is_brief)));
        let mut lenses = Vec::new();
        for (span, hunk) in approval.places().into_iter().filter(|_| !approval.is_decided()) {
            let conflict =
                hunk.and_then(|hunk| conflicts[hunk].first()).map(|it| self.on_conflict(*it));
            let own = hunk.filter(|_| conflicts.len() > 1).map(|hunk| self.on_hunk(hunk));
            let here =
                whole.take().into_iter().flatten().chain(conflict.into_iter().chain(own).flatten());
            lenses.extend(here.map(|offer| (span, offer)));
        }
        lenses
    }

    fn on_file(&self, edit: &Entry) -> Vec<OfferedAction> {
        let (marks, is_decided) = (&edit.file.marks, self.0.is_decided());
        let mut offers = Vec::new();
        if edit.view.obstacle.is_none() && (!is_decided || marks.rejects_all()) {
            offers.push(self.deciding(edit, "Approve".into(), None, HunkState::Accepted));
        }
        if !is_decided || !marks.rejects_all() {
            offers.push(self.deciding(edit, "Reject".into(), None, HunkState::Rejected));
        }
        if let (Some(Obstacle::WholeFile(_)), true) = (&edit.view.obstacle, self.0.is_blocked()) {
            offers.extend(self.on_conflict(0));
        }
        if is_decided {
            offers.push(offer("Decide it again", methods::REOPEN, self.decision()));
        }
        if marks.amendment.is_some() || marks.replaces.is_some() {
            offers.push(offer("Go back to the agent's proposal", methods::RESET, self.decision()));
        }
        offers
    }

    /// For one of several edits that wait at once, as those of one message do.
    fn on_all_edits(&self) -> Vec<OfferedAction> {
        let Approval { cx, approvals, subject, waiting, .. } = self.0;
        let all = waiting.map(|_| approvals.together(cx)).unwrap_or_default();
        let others = all.iter().filter(|it| Subject::Call(it.call) != subject).map(|it| Shown {
            id: Subject::Call(it.call).id(&cx.id),
            digest: it.digest.to_string(),
        });
        let others = Vec::from_iter(others);
        if others.len() == all.len() {
            return Vec::new();
        }
        let entries = all.iter().filter_map(|it| approvals.entry(Subject::Call(it.call)));
        let files = BTreeSet::from_iter(entries.map(|it| &it.file.path)).len();
        let title =
            format!("Approve all {} edits, in {}", all.len(), visible::count(files, "file"));
        let waiting = ChangesQuery { waiting: Some(true), ..cx.changes() };
        vec![
            wire::show("Show all the edits that wait", Document::Changes, waiting),
            settling(title, methods::APPROVE, Decision { along: Some(others), ..self.decision() }),
        ]
    }

    /// A decision on a file or one of its hunks, titled with all that it does.
    fn deciding(
        &self,
        edit: &Entry,
        mut title: String,
        hunk: Option<usize>,
        state: HunkState,
    ) -> OfferedAction {
        let mut marks = Marks { hunks: edit.file.marks.hunks.clone(), ..Marks::default() };
        marks.decide(hunk, state, None);
        let (settles, is_kept) = (marks.is_decided(), !marks.rejects_all());
        let (mut lands, mut saves) = (false, settles && is_kept && edit.view.is_unsaved());
        if let Subject::File(id) = self.0.subject {
            let draft = self.0.draft;
            let is_last = settles && draft.entry(id).is_some_and(|it| draft.is_last(it.0));
            let mut others = draft
                .kept()
                .take_while(|_| is_last)
                .filter(|it| it.file.path != edit.file.path)
                .peekable();
            lands = is_last && (is_kept || others.peek().is_some());
            saves = lands && (saves || others.any(|it| it.view.is_unsaved()));
            title += match (lands, is_kept) {
                (true, true) => ", and land the draft",
                (true, false) => ", and land the rest",
                (false, _) if is_last => ", and discard the draft",
                (false, _) => "",
            };
        }
        if saves {
            title = format!("Save and {}{}", title[..1].to_lowercase(), &title[1..]);
        }
        let command = match (hunk, state) {
            (None, HunkState::Rejected) => methods::REJECT,
            (None, _) => methods::APPROVE,
            (Some(_), HunkState::Rejected) => methods::REJECT_HUNK,
            (Some(_), _) => methods::ACCEPT_HUNK,
        };
        let decision = Decision { hunk, save: saves.then_some(true), ..self.decision() };
        OfferedAction { settles, lands, saves, ..offer(title, command, decision) }
    }

    fn on_draft(&self) -> Vec<OfferedAction> {
        let Some(whole) = self.0.draft.offer() else { return Vec::new() };
        let decision = self.decision_on(Subject::Call(whole.seen.call), whole.seen.digest);
        let discard = settling("Discard the draft", methods::REJECT, decision.clone());
        let draft = self.0.draft;
        if !draft.has_something_to_land() {
            return vec![discard];
        }
        let ways = match draft.commits() {
            None => vec![("the draft".into(), None, None)],
            Some(commits) => {
                let (count, place) =
                    (visible::count(commits.list.len(), "commit"), commits.place());
                let with = match draft.is_as_made() {
                    true if commits.list.is_empty() => {
                        Some((format!("the draft on {place}"), Some(CommitChoice::Made), None))
                    }
                    true => Some((
                        format!("the draft, with {count} on {place}"),
                        Some(CommitChoice::Made),
                        None,
                    )),
                    false if commits.list.is_empty() || !commits.can_be_one => None,
                    false => Some((
                        format!("the draft as one commit on {place}"),
                        Some(CommitChoice::One),
                        Some(commits.joint_message()),
                    )),
                };
                with.into_iter()
                    .chain([("the draft as plain changes".into(), Some(CommitChoice::None), None)])
                    .collect()
            }
        };
        let saves = draft.kept().any(|entry| entry.view.is_unsaved());
        let land = |(what, commits, text): (String, _, _)| {
            let title = format!("{} {what}", if saves { "Save, and land" } else { "Land" });
            let decision =
                Decision { save: saves.then_some(true), commits, text, ..decision.clone() };
            OfferedAction { lands: true, ..settling(title, methods::APPROVE, decision) }
        };
        ways.into_iter().map(land).chain([discard]).collect()
    }

    /// What helps to judge a draft, and decides nothing.
    fn ways_to_look(&self) -> Vec<OfferedAction> {
        let Approval { cx, draft, .. } = self.0;
        let own = ConversationRef { conversation: Some(cx.id.clone()) };
        let commits = draft.commits().filter(|it| !it.list.is_empty());
        let is_tested = draft.summary().is_some_and(|it| it.was_tested());
        let ways = [
            commits.map(|_| wire::show("Show its commits", Document::Commits, cx.changes())),
            is_tested.then(|| offer("Test what will land", methods::TEST_DRAFT, &own)),
            Some(offer("Open a terminal in the draft", methods::OPEN_TERMINAL, &own)),
        ];
        ways.into_iter().flatten().collect()
    }

    /// The code actions that a draft adds to those of the whole, or of one of its files.
    fn of_draft(&self) -> Vec<OfferedAction> {
        let Approval { cx, call, draft, edit, .. } = self.0;
        let Action::Draft { .. } = call.action else { return Vec::new() };
        let changes = ChangesQuery { draft: Some(true), ..cx.changes() };
        let show = wire::show("Review the whole draft", Document::Changes, changes);
        let reopen = |Entry { file, .. }: &Entry| {
            let decision =
                self.decision_on(Subject::File(FileId::of(&file.path)), file.marks.digest);
            offer(format!("Decide {} again", visible::path(&file.path)), methods::REOPEN, decision)
        };
        let decided = draft.entries().iter().filter(|it| it.is_decided()).take(REOPENED_FROM_PAGE);
        match edit {
            Some(_) => [self.on_draft(), vec![show]].concat(),
            None => [show].into_iter().chain(decided.map(reopen)).collect(),
        }
    }

    /// One action for each option. Where more than one choice is needed, they add up until one sends them.
    fn answers(&self, questions: &[Question]) -> Vec<OfferedAction> {
        let so_far = self.answers_so_far(questions);
        let is_whole = |answers: &[Vec<String>]| answers.iter().all(|choices| !choices.is_empty());
        let needs_sending = questions.iter().any(|question| question.multiple);
        let mut offers = Vec::new();
        if is_whole(&so_far) {
            let title =
                format!("Answer: send {}", visible::headline(&so_far.concat().join(", "), 80));
            offers.push(self.answer(title, so_far.clone(), true));
        }
        for (index, question) in questions.iter().enumerate() {
            for option in &question.options {
                let (mut answers, is_chosen) =
                    (so_far.clone(), so_far[index].contains(&option.label));
                answers[index].retain(|label| question.multiple && *label != option.label);
                answers[index].extend((!is_chosen).then(|| option.label.clone()));
                let number =
                    if questions.len() > 1 { format!(" {}", index + 1) } else { String::new() };
                let chosen = if is_chosen { " (chosen; unchoose)" } else { "" };
                let title =
                    format!("Answer{number}: {}{chosen}", visible::headline(&option.label, 80));
                let settles = !needs_sending && is_whole(&answers);
                offers.push(self.answer(title, answers, settles));
            }
        }
        offers
    }

    fn answer(&self, title: String, answers: Vec<Vec<String>>, settles: bool) -> OfferedAction {
        let partial = (!settles).then_some(true);
        let decision = Decision { answers: Some(answers), partial, ..self.decision() };
        OfferedAction { settles, ..offer(title, methods::ANSWER, decision) }
    }

    fn answers_so_far(&self, questions: &[Question]) -> Vec<Vec<String>> {
        let chosen = |index| self.0.waiting.and_then(|it| it.answers.get(index)).cloned();
        (0..questions.len()).map(|index| chosen(index).unwrap_or_default()).collect()
    }

    /// With no plugin, what the user types at the end of the page is the only way to give a reason or free text.
    fn reply(&self) -> Vec<OfferedAction> {
        let approval = self.0;
        let Some(typed) = &approval.reply() else { return Vec::new() };
        let reject = Decision { reason: Some(typed.into()), ..self.decision() };
        let mut offers = vec![settling("Reject with your reply", methods::REJECT, reject)];
        match &approval.call.action {
            Action::Draft { .. } => {
                let revision = Revision {
                    conversation: Some(approval.cx.id.clone()),
                    prompt: Some(typed.into()),
                    files: None,
                    about: approval.edit.map(|_| approval.id()),
                };
                let title = "Send your reply for another round";
                offers.insert(0, offer(title, methods::REVISE_DRAFT, revision));
                let as_one =
                    self.on_draft().into_iter().filter(|it| it.argument["text"].is_string());
                offers.extend(as_one.map(|mut offer| {
                    offer.argument["text"] = typed.as_str().into();
                    OfferedAction {
                        title: format!("{}, with your reply as its message", offer.title),
                        ..offer
                    }
                }));
            }
            Action::Question { questions } => {
                let mut answers = self.answers_so_far(questions);
                if let Some(choices) = answers.iter_mut().find(|choices| choices.is_empty()) {
                    choices.push(typed.into());
                }
                let settles = !answers.iter().any(Vec::is_empty);
                offers.push(self.answer("Answer with your reply".into(), answers, settles));
            }
            _ => {}
        }
        offers
    }

    fn show(&self) -> Option<OfferedAction> {
        let show =
            Show { what: Document::Approval, id: Some(self.0.id()), changes: Default::default() };
        (!self.0.needs_page()).then(|| offer("Review the diff", methods::SHOW, show))
    }

    fn decision(&self) -> Decision {
        self.decision_on(self.0.subject, self.0.digest)
    }

    fn decision_on(&self, subject: Subject, digest: Digest) -> Decision {
        Decision {
            id: subject.id(&self.0.cx.id),
            digest: digest.to_string(),
            ..Decision::default()
        }
    }
}

fn settling(title: impl Into<String>, command: &str, decision: Decision) -> OfferedAction {
    OfferedAction {
        settles: true,
        saves: decision.save == Some(true),
        ..offer(title, command, decision)
    }
}
