//! The user's decisions on pending approvals. Each names the content it was made on, and a stale one is refused.

use countersign_core::action::Action;
use countersign_core::decide::{self, Input, Refusal, Seen};
use countersign_core::event::{Event, HunkState, ItemId};
use countersign_core::proposal::quote_comments;
use countersign_core::state::Pending;
use countersign_core::verdict::{Decider, Verdict};
use countersign_protocol::{Decision, Review, RuleScope};
use tokio::time::Instant;

use super::Conversation;
use super::approvals::Approval;
use super::calls::{Permit, Waiting};
use super::edit::Edit;
use crate::failure::{Reply, Result, fail};
use crate::rule_book::Entry;

struct Approved {
    seen: Seen,
    /// `None` for an edit of which the user kept nothing.
    permit: Option<Permit>,
    remarks: Option<String>,
}

impl Conversation {
    /// The user is looking, so nothing expires just yet.
    pub fn restart_clock(&mut self) {
        self.last_reviewed = Instant::now();
    }

    pub fn review(&mut self, call: ItemId) -> Result<Review> {
        self.restart_clock();
        self.look_at_edit(call, false);
        Ok(self.approval(call).ok_or(Refusal::NotPending)?.review())
    }

    /// For an edit, `reply` is answered when the bytes are on disk.
    pub fn approve(&mut self, call: ItemId, decision: &Decision, reply: &mut Reply) -> Result<()> {
        if self.is_of_draft(call) {
            return self.approve_in_draft(call, decision, reply);
        }
        let approved = self.plan_approval(call, decision, None)?;
        self.settle(approved, reply)
    }

    /// What approving would do, with `states` in place of the hunks' recorded ones. It journals nothing, so a refusal
    /// leaves no trace.
    fn plan_approval(
        &mut self,
        call: ItemId,
        decision: &Decision,
        states: Option<Vec<HunkState>>,
    ) -> Result<Approved> {
        let (seen, action, pending) = self.seen(call, decision)?;
        let remarks = self.remarks(call, decision, &pending.reasons);
        let permit = match &action {
            Action::Edit { .. } => {
                let (mut edit, mut states) = (self.edit(call)?, states.unwrap_or(pending.hunks));
                if let Some(text) = &decision.text {
                    states = self.amend_edit(&mut edit, text, decision, &states)?;
                }
                if edit.keeps_nothing(&states) {
                    return Ok(Approved { seen, permit: None, remarks });
                }
                Permit::Write(self.plan_write(
                    &mut edit,
                    &states,
                    decision.save == Some(true),
                    remarks.clone(),
                )?)
            }
            Action::Command { line, .. } => {
                Permit::Run(self.plan_run(line, self.script(call)?, None, false)?)
            }
            Action::Plan { text } => {
                Permit::Plan(decision.text.clone().filter(|amended| amended != text))
            }
            Action::Question { .. } => fail!("This is a question. Answer it, or reject it."),
            _ => Permit::AsAsked,
        };
        Ok(Approved { seen, permit: Some(permit), remarks })
    }

    fn settle(
        &mut self,
        Approved { seen, permit, remarks }: Approved,
        reply: &mut Reply,
    ) -> Result<()> {
        match permit {
            Some(permit) => self.allow(seen, Decider::User, permit, remarks, reply),
            None => self.turn_down(seen, remarks),
        }
    }

    pub fn reject(&mut self, call: ItemId, decision: &Decision, reply: &mut Reply) -> Result<()> {
        if self.is_of_draft(call) {
            return self.reject_in_draft(call, decision, reply);
        }
        let (seen, _, pending) = self.seen(call, decision)?;
        self.turn_down(seen, self.remarks(call, decision, &pending.reasons))
    }

    /// Deciding the last hunk settles the approval.
    pub fn decide_hunk(
        &mut self,
        call: ItemId,
        decision: &Decision,
        state: HunkState,
        reply: &mut Reply,
    ) -> Result<()> {
        let (seen, _, pending) = self.seen(call, decision)?;
        let Some(hunk) = decision.hunk else { fail!("Say which `hunk` this decision is about.") };
        let reason = self.remarks(call, decision, &[]);
        let input = Input::DecideHunk { seen, hunk, state, reason };
        if self.is_of_draft(call) {
            return self.stage(input, decision, reply);
        }
        let mut states = pending.hunks;
        *states.get_mut(hunk).ok_or(Refusal::NoSuchHunk(hunk))? = state;
        if states.contains(&HunkState::Undecided) {
            return self.commit(input);
        }
        // A hunk must stay undecided, and so in sight, for as long as the edit cannot land.
        let approved =
            self.plan_approval(call, &Decision { text: None, ..decision.clone() }, Some(states))?;
        self.commit(input)?;
        self.settle(approved, reply)
    }

    pub fn amend(&mut self, call: ItemId, decision: &Decision) -> Result<Review> {
        self.amend_file(call, decision)?;
        self.review(call)
    }

    pub(super) fn amend_file(&mut self, call: ItemId, decision: &Decision) -> Result<()> {
        let (seen, _, pending) = self.seen(call, decision)?;
        let Some(text) = &decision.text else {
            fail!("An amendment needs the whole file as `text`.")
        };
        let mut edit = self.edit(call)?;
        let hunks = self.amend_edit(&mut edit, text, decision, &pending.hunks)?;
        self.amend_in_draft(call, &edit)?;
        self.commit(Input::Amend { seen, digest: edit.digest(), hunks })?;
        let case = self
            .live
            .get_mut(&call)
            .and_then(|live| live.waiting.take())
            .ok_or(Refusal::NotPending)?
            .case;
        self.wait_for_user(call, super::examine::Case { edit: Some(edit), ..case });
        Ok(())
    }

    pub fn answer_questions(&mut self, call: ItemId, decision: &Decision) -> Result<()> {
        let (seen, Action::Question { questions }, _) = self.seen(call, decision)? else {
            return Err(Refusal::WrongKind.into());
        };
        let answers = decision.answers.clone().unwrap_or_default();
        if decision.partial == Some(true) {
            self.waiting(call)?.answers = answers;
            return Ok(());
        }
        let answers: Vec<String> = answers.iter().map(|choices| choices.join(", ")).collect();
        if answers.len() != questions.len() || answers.iter().any(|answer| answer.trim().is_empty())
        {
            fail!(
                "Each of the {} questions needs an answer. To give none, reject them.",
                questions.len()
            );
        }
        self.allow(seen, Decider::User, Permit::Answers(answers), None, &mut Reply::default())
    }

    pub fn run_unsandboxed(&mut self, call: ItemId, decision: &Decision) -> Result<()> {
        let (seen, Action::Command { line, .. }, _) = self.seen(call, decision)? else {
            return Err(Refusal::WrongKind.into());
        };
        let run = self.plan_run(&line, self.script(call)?, None, true)?;
        self.allow(seen, Decider::User, Permit::Run(run), None, &mut Reply::default())
    }

    pub fn allow_always(
        &mut self,
        call: ItemId,
        decision: &Decision,
        reply: &mut Reply,
    ) -> Result<()> {
        self.seen(call, decision)?;
        let conversation = (decision.scope != Some(RuleScope::Project)).then(|| self.id.clone());
        let rules = self.waiting(call)?.case.rules.clone();
        let entries: Vec<Entry> = rules
            .into_iter()
            .map(|rule| Entry { rule, conversation: conversation.clone() })
            .collect();
        if entries.is_empty() {
            fail!("No rule can cover this call, so it asks every time. Approve it once instead.");
        }
        let approved = self.plan_approval(call, decision, None)?;
        self.project.rules.add(&entries)?;
        for entry in entries {
            self.commit(Input::Record(Event::RuleAdded { rule: entry.rule.to_string() }))?;
        }
        self.settle(approved, reply)
    }

    /// Settles whatever waits that the rules now speak for. What the user has begun to review stays theirs.
    pub fn apply_rules(&mut self) {
        let Some(gate) = self.gate() else { return };
        let is_untouched = |it: &Approval| {
            it.pending.hunks.iter().all(|hunk| *hunk == HunkState::Undecided)
                && it.edit().is_none_or(|edit| !edit.proposal.is_amended())
        };
        let seen =
            |it: Approval| (Seen { call: it.call, digest: it.pending.digest }, it.action.clone());
        let pending: Vec<_> = self.approvals().filter(is_untouched).map(seen).collect();
        for (seen, action) in pending {
            let Some(mut waiting) =
                self.live.get_mut(&seen.call).and_then(|live| live.waiting.take())
            else {
                continue;
            };
            let verdict = gate.judge(&action, waiting.case.analysis.as_ref());
            if let Ok((Verdict::Allow { by: by @ Decider::Rule { .. } }, _)) = &verdict
                && let Ok(permit) = self.permit_unasked(&action, &mut waiting.case)
            {
                let _ = self.allow(seen, by.clone(), permit, None, &mut Reply::default());
                continue;
            }
            match verdict {
                Ok((Verdict::Refuse { by, reason }, _))
                    if self
                        .commit(Input::Deny { seen, by: by.clone(), reason: Some(reason.clone()) })
                        .is_ok() =>
                {
                    self.refuse(seen.call, &action, &by, &reason);
                }
                _ => self
                    .live
                    .get_mut(&seen.call)
                    .into_iter()
                    .zip([waiting])
                    .for_each(|(live, waiting)| live.waiting = Some(waiting)),
            }
        }
    }

    fn allow(
        &mut self,
        seen: Seen,
        by: Decider,
        permit: Permit,
        remarks: Option<String>,
        reply: &mut Reply,
    ) -> Result<()> {
        self.commit(Input::Allow { seen, by, grant: permit.grant() })?;
        if let Permit::Write(_) = permit {
            self.live.entry(seen.call).or_default().approver = reply.defer();
        }
        self.carry_out(
            seen.call,
            permit,
            remarks.map(|remarks| format!("The user approved this, and said:\n{remarks}")),
        );
        Ok(())
    }

    fn turn_down(&mut self, seen: Seen, reason: Option<String>) -> Result<()> {
        self.commit(Input::Deny { seen, by: Decider::User, reason: reason.clone() })?;
        let said = reason.map(|reason| format!(" They said:\n{reason}")).unwrap_or_default();
        self.deny(seen.call, format!("The user rejected this, so it was not done. Do not try it another way unless they ask.{said}"));
        Ok(())
    }

    /// The approval that the user was looking at, if it still waits with that content.
    pub(super) fn seen(
        &mut self,
        call: ItemId,
        decision: &Decision,
    ) -> Result<(Seen, Action, Pending)> {
        let seen = Seen { call, digest: decision.digest.parse().map_err(|_| Refusal::Changed)? };
        self.restart_clock();
        let (open, pending) = decide::pending(self.state(), seen)?;
        Ok((seen, open.action.clone(), pending.clone()))
    }

    fn waiting(&mut self, call: ItemId) -> Result<&mut Waiting> {
        Ok(self
            .live
            .get_mut(&call)
            .and_then(|live| live.waiting.as_mut())
            .ok_or(Refusal::NotPending)?)
    }

    /// A copy to work on, so that a decision which fails changes nothing.
    fn edit(&mut self, call: ItemId) -> Result<Edit> {
        self.look_at_edit(call, true);
        Ok(self.waiting(call)?.case.edit.clone().ok_or(Refusal::WrongKind)?)
    }

    fn amend_edit(
        &self,
        edit: &mut Edit,
        text: &str,
        decision: &Decision,
        states: &[HunkState],
    ) -> Result<Vec<HunkState>> {
        let redactor = self.project.setup.redactor();
        if [&edit.view.current, &edit.proposal.proposed]
            .iter()
            .any(|text| redactor.finds(text.as_bytes()))
        {
            fail!(
                "This file holds your token, which the editor was not shown, so it cannot be amended here. Approve or reject it."
            );
        }
        edit.amend(text, decision.base.as_deref(), states)
    }

    /// Everything the user has said about a call: reasons for hunks, this decision's reason, and line comments.
    pub(super) fn remarks(
        &self,
        call: ItemId,
        decision: &Decision,
        of_hunks: &[String],
    ) -> Option<String> {
        let shown =
            self.approval(call).map(|approval| approval.commented_text()).unwrap_or_default();
        let comments = decision
            .comments
            .iter()
            .flatten()
            .map(|comment| (comment.line as usize, comment.text.as_str()));
        let mut remarks: Vec<String> = of_hunks
            .iter()
            .chain(&decision.reason)
            .filter(|it| !it.trim().is_empty())
            .cloned()
            .collect();
        remarks.extend(quote_comments(decision.text.as_deref().unwrap_or(&shown), comments));
        (!remarks.is_empty()).then(|| remarks.join("\n"))
    }
}
