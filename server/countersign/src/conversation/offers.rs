//! The code actions and code lenses of a pending approval.

use countersign_core::action::{Action, Question};
use countersign_core::event::HunkState;
use countersign_core::visible;
use countersign_protocol::{Decision, Document, OfferedAction, Revision, RuleScope, Show, methods};

use super::approvals::Approval;
use super::pages::REPLY_HEADING;
use crate::editor::Span;
use crate::wire::offer;

impl Approval<'_> {
    /// The decisions on the whole approval.
    pub fn decisions(&self) -> Vec<OfferedAction> {
        let reject = offer("Reject", methods::REJECT, self.decision());
        if let Action::Question { questions } = self.action {
            return [self.answers(questions), vec![reject]].concat();
        }
        if let Action::Draft { .. } = self.action {
            return self.conversation.draft_decisions();
        }
        if self.is_blocked() {
            return vec![reject];
        }
        let mut offers = vec![
            offer(
                if self.saves() { "Save and approve" } else { "Approve" },
                methods::APPROVE,
                self.writing(),
            ),
            reject,
        ];
        let root = self.conversation.project.root();
        let rules: Vec<String> =
            self.waiting.case.rules.iter().map(|rule| rule.pattern.describe(root)).collect();
        for (scope, name) in
            [(RuleScope::Conversation, "conversation"), (RuleScope::Project, "project")]
                .into_iter()
                .filter(|_| !rules.is_empty())
        {
            let title = format!(
                "Always allow {} in this {name}{}",
                rules.join(" and "),
                if self.saves() { ", and save" } else { "" }
            );
            offers.push(offer(
                visible::headline(&title, usize::MAX),
                methods::ALLOW_ALWAYS,
                Decision { scope: Some(scope), ..self.writing() },
            ));
        }
        if matches!(self.action, Action::Command { .. }) && self.conversation.can_leave_sandbox() {
            offers.push(offer(
                "Run outside the sandbox, this once",
                methods::RUN_UNSANDBOXED,
                self.decision(),
            ));
        }
        offers
    }

    /// The code actions for a place in its file or page. With several approvals there, each title names its own.
    pub fn actions(&self, hunks: &[usize], is_one_of_several: bool) -> Vec<OfferedAction> {
        let for_hunks = hunks.iter().flat_map(|hunk| self.hunk_decisions(*hunk));
        // An editor preselects the first, and a stray Enter must not approve a diff that was never shown.
        let mut offers: Vec<_> = self
            .show()
            .into_iter()
            .chain(self.decisions())
            .chain(for_hunks)
            .chain(self.reply())
            .chain(self.conversation.draft_actions(self.call))
            .collect();
        if is_one_of_several {
            offers
                .iter_mut()
                .for_each(|offer| offer.title += &format!(" (#{}, {})", self.call, self.asker()));
        }
        offers
    }

    pub fn lenses(&self) -> Vec<(Span, OfferedAction)> {
        let is_brief =
            |offer: &OfferedAction| self.needs_page() || offer.command != methods::ALLOW_ALWAYS;
        let mut whole =
            Some(self.show().into_iter().chain(self.decisions().into_iter().filter(is_brief)));
        let at_place = |(span, hunk): (Span, Option<usize>)| {
            let for_hunk = hunk
                .filter(|_| self.pending.hunks.len() > 1)
                .into_iter()
                .flat_map(|hunk| self.hunk_decisions(hunk));
            whole.take().into_iter().flatten().chain(for_hunk).map(move |offer| (span, offer))
        };
        self.places().into_iter().flat_map(at_place).collect()
    }

    fn hunk_decisions(&self, hunk: usize) -> Vec<OfferedAction> {
        let states = &self.pending.hunks;
        let others = || {
            states.iter().enumerate().filter(|(other, _)| *other != hunk).map(|(_, state)| *state)
        };
        let is_last = others().all(|state| state != HunkState::Undecided);
        let one = |verb: &str, command, writes: bool| {
            let saves = is_last && writes && self.saves();
            let title = format!(
                "{verb} hunk {} of {}{}",
                hunk + 1,
                states.len(),
                if saves { ", and save" } else { "" }
            );
            offer(
                title,
                command,
                Decision { hunk: Some(hunk), save: saves.then_some(true), ..self.decision() },
            )
        };
        let accept = (!self.is_blocked()).then(|| one("Accept", methods::ACCEPT_HUNK, true));
        accept
            .into_iter()
            .chain([one(
                "Reject",
                methods::REJECT_HUNK,
                others().any(|state| state == HunkState::Accepted),
            )])
            .collect()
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
            offers.push(offer(
                title,
                methods::ANSWER,
                Decision { answers: Some(so_far.clone()), ..self.decision() },
            ));
        }
        for (index, question) in questions.iter().enumerate() {
            for option in &question.options {
                let (mut answers, is_chosen) =
                    (so_far.clone(), so_far[index].contains(&option.label));
                answers[index].retain(|label| question.multiple && *label != option.label);
                answers[index].extend((!is_chosen).then(|| option.label.clone()));
                let number =
                    if questions.len() > 1 { format!(" {}", index + 1) } else { String::new() };
                let title = format!(
                    "Answer{number}: {}{}",
                    visible::headline(&option.label, 80),
                    if is_chosen { " (chosen; unchoose)" } else { "" }
                );
                let partial = (needs_sending || !is_whole(&answers)).then_some(true);
                offers.push(offer(
                    title,
                    methods::ANSWER,
                    Decision { answers: Some(answers), partial, ..self.decision() },
                ));
            }
        }
        offers
    }

    fn answers_so_far(&self, questions: &[Question]) -> Vec<Vec<String>> {
        (0..questions.len())
            .map(|index| self.waiting.answers.get(index).cloned().unwrap_or_default())
            .collect()
    }

    /// With no plugin, what the user types at the end of the page is the only way to give a reason or free text.
    fn reply(&self) -> Vec<OfferedAction> {
        let buffers = self.conversation.editor().buffers.borrow();
        let typed = buffers
            .get(&self.page())
            .and_then(|buffer| buffer.text.rsplit_once(REPLY_HEADING))
            .map(|(_, typed)| typed.trim());
        let Some(typed) = typed.filter(|typed| !typed.is_empty()) else { return Vec::new() };
        let mut offers = vec![offer(
            "Reject with your reply",
            methods::REJECT,
            Decision { reason: Some(typed.into()), ..self.decision() },
        )];
        if self.conversation.is_of_draft(self.call) {
            let revision = Revision {
                conversation: Some(self.conversation.id.clone()),
                prompt: Some(typed.into()),
                files: None,
                about: self.edit().map(|_| self.id()),
            };
            offers.insert(
                0,
                offer("Send your reply for another round", methods::REVISE_DRAFT, revision),
            );
        }
        if let Action::Question { questions } = self.action {
            let mut answers = self.answers_so_far(questions);
            answers
                .iter_mut()
                .find(|choices| choices.is_empty())
                .into_iter()
                .for_each(|choices| choices.push(typed.into()));
            let partial = answers.iter().any(Vec::is_empty).then_some(true);
            offers.push(offer(
                "Answer with your reply",
                methods::ANSWER,
                Decision { answers: Some(answers), partial, ..self.decision() },
            ));
        }
        offers
    }

    fn show(&self) -> Option<OfferedAction> {
        let show =
            Show { what: Document::Approval, id: Some(self.id()), changes: Default::default() };
        (!self.needs_page()).then(|| offer("Review the diff", methods::SHOW, show))
    }

    fn saves(&self) -> bool {
        if self.conversation.is_of_draft(self.call) {
            return !self.has_company && self.conversation.landing_saves();
        }
        self.edit().is_some_and(|edit| edit.view.is_unsaved)
    }

    fn decision(&self) -> Decision {
        Decision { id: self.id(), digest: self.pending.digest.to_string(), ..Decision::default() }
    }

    /// Carries the consent to save that its title states.
    fn writing(&self) -> Decision {
        Decision { save: self.saves().then_some(true), ..self.decision() }
    }
}
