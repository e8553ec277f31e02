//! The user's decisions on a draft. One on a file is only staged; one on the whole, or on the last file, settles it.

use countersign_core::decide::{Input, Refusal, Seen};
use countersign_core::event::{HunkState, ItemId};
use countersign_core::state::Pending;
use countersign_core::{draft, visible};
use countersign_protocol::{ChangesQuery, Decision, Document, OfferedAction, Show, methods};

use crate::conversation::edit::Edit;
use crate::conversation::{Conversation, approval_id};
use crate::failure::{Reply, Result, fail};
use crate::wire::offer;

fn is_decided(pending: &Pending) -> bool {
    !pending.hunks.contains(&HunkState::Undecided)
}

impl Conversation {
    /// Whether the call is the draft under review, or one of its files.
    pub(in crate::conversation) fn is_of_draft(&self, call: ItemId) -> bool {
        self.draft.offer.as_ref().is_some_and(|offer| offer.call == call)
            || self.draft_file(call).is_some()
    }

    /// Such a file is out of sight until the draft lands, or a conflict brings it back.
    pub(in crate::conversation) fn is_staged(&self, call: ItemId) -> bool {
        self.draft_file(call).is_some_and(|(edit, pending)| {
            is_decided(pending) && (edit.view.obstacle.is_none() || edit.is_dropped(&pending.hunks))
        })
    }

    /// The id of the draft's approval, if the call is one of its files.
    pub(in crate::conversation) fn draft_of(&self, call: ItemId) -> Option<String> {
        self.draft_file(call)
            .and(self.draft.offer.as_ref())
            .map(|offer| approval_id(&self.id, offer.call))
    }

    pub(in crate::conversation) fn approve_in_draft(
        &mut self,
        call: ItemId,
        decision: &Decision,
        reply: &mut Reply,
    ) -> Result<()> {
        let (seen, ..) = self.seen(call, decision)?;
        if self.under_review()?.call == call {
            return self.land(seen, decision, reply);
        }
        if decision.text.is_some() {
            self.amend_file(call, decision)?;
        }
        self.look_at_edit(call, true);
        let (edit, pending) = self.draft_file(call).ok_or(Refusal::NotPending)?;
        if let Some(obstacle) =
            edit.view.obstacle.as_ref().filter(|_| !edit.is_dropped(&pending.hunks))
        {
            fail!(
                "`{}` cannot be accepted. {}",
                visible::path(edit.path.relative()),
                obstacle.explain()
            );
        }
        self.stage_file(Seen { call, digest: pending.digest }, HunkState::Accepted, decision, reply)
    }

    pub(in crate::conversation) fn reject_in_draft(
        &mut self,
        call: ItemId,
        decision: &Decision,
        reply: &mut Reply,
    ) -> Result<()> {
        let (seen, _, pending) = self.seen(call, decision)?;
        if self.under_review()?.call == call {
            return self.discard(seen, self.remarks(call, decision, &pending.reasons));
        }
        self.stage_file(seen, HunkState::Rejected, decision, reply)
    }

    fn stage_file(
        &mut self,
        seen: Seen,
        state: HunkState,
        decision: &Decision,
        reply: &mut Reply,
    ) -> Result<()> {
        let reason = self.remarks(seen.call, decision, &[]);
        self.stage(Input::Draft(draft::Input::Stage { seen, state, reason }), decision, reply)
    }

    /// Records a decision on hunks, and lands the draft if it was the last.
    pub(in crate::conversation) fn stage(
        &mut self,
        input: Input,
        decision: &Decision,
        reply: &mut Reply,
    ) -> Result<()> {
        self.under_review()?.failure.clone().map_or(Ok(()), Err)?;
        self.commit(input)?;
        self.look_at_edits();
        if !self.undecided_files().is_empty() {
            return Ok(());
        }
        let decision = Decision { save: decision.save, ..Decision::default() };
        self.land(self.whole()?, &decision, reply)
    }

    pub(super) fn discard(&mut self, seen: Seen, reason: Option<String>) -> Result<()> {
        let said = self
            .review_news()
            .into_iter()
            .chain(reason.iter().map(|reason| format!("They said:\n{reason}")));
        let opening = "The user discarded your draft, so none of its changes are in the workspace. Do not make them again unless asked.";
        let news = [opening.to_owned()].into_iter().chain(said).collect::<Vec<_>>().join("\n\n");
        self.commit(Input::Draft(draft::Input::Discard { seen, reason, news }))?;
        self.live.clear();
        self.clear_draft();
        Ok(())
    }

    /// Keeps an amendment in the draft itself, where commands see it and a restart finds it.
    pub(in crate::conversation) fn amend_in_draft(
        &mut self,
        call: ItemId,
        edit: &Edit,
    ) -> Result<()> {
        let Some((draft, (before, _))) = self.draft.open.as_ref().zip(self.draft_file(call)) else {
            return Ok(());
        };
        self.under_review()?;
        if edit.digest() == before.digest() {
            return Ok(());
        }
        if edit.source.as_ref().is_some_and(|source| source.is_opaque) {
            fail!(
                "This change is only described here, so it cannot be amended. Approve it or reject it."
            );
        }
        edit.write_to_draft(
            draft,
            &vec![HunkState::Undecided; edit.proposal.hunks.len()],
            &self.project,
        )?;
        self.draft.offer.iter_mut().for_each(|offer| offer.is_amended = true);
        Ok(())
    }

    /// For the approval of the whole, whose summary tells of the draft as it was collected.
    pub(in crate::conversation) fn untested_amendment(&self, call: ItemId) -> Option<String> {
        self.draft.offer.as_ref().filter(|offer| offer.call == call && offer.is_amended)?;
        let was_tested = self.state().draft.as_ref()?.commands.iter().any(|it| it.tested.is_some());
        was_tested.then(|| "You amended the draft after the last test run.".into())
    }

    /// What the user has rejected, amended or said so far, for the model.
    pub(super) fn review_news(&self) -> Vec<String> {
        let news = self.draft_files().filter_map(|(_, edit, pending)| {
            let outcome = match edit.is_dropped(&pending.hunks) {
                true => Some(
                    "The user rejected this change. Do not make it again unless asked.".to_owned(),
                ),
                false => edit.proposal.report(&edit.proposal.kept(&pending.hunks), &pending.hunks),
            };
            let said = (!pending.reasons.is_empty())
                .then(|| format!("The user said:\n{}", pending.reasons.join("\n")));
            let parts: Vec<_> = outcome.into_iter().chain(said).collect();
            (!parts.is_empty()).then(|| {
                format!("About {}:\n{}", visible::path(edit.path.relative()), parts.join("\n"))
            })
        });
        let news = news.collect::<Vec<_>>().join("\n\n");
        let news =
            visible::shorten(&news, countersign_core::limits::ATTACHED_TEXT_BYTES).into_owned();
        (!news.is_empty()).then_some(news).into_iter().collect()
    }

    fn whole(&self) -> Result<Seen> {
        let call = self.draft.offer.as_ref().ok_or(Refusal::NotPending)?.call;
        Ok(Seen { call, digest: self.approval(call).ok_or(Refusal::NotPending)?.pending.digest })
    }

    /// The first two files that are not staged, which is enough to tell whether one is the last.
    pub(in crate::conversation) fn undecided_files(&self) -> Vec<ItemId> {
        self.draft_files()
            .map(|(call, ..)| call)
            .filter(|it| !self.is_staged(*it))
            .take(2)
            .collect()
    }

    /// Whether landing would write unsaved typing.
    pub(in crate::conversation) fn landing_saves(&self) -> bool {
        self.draft_files()
            .any(|(_, edit, pending)| edit.view.is_unsaved && !edit.is_dropped(&pending.hunks))
    }

    /// The decisions on the whole draft.
    pub(in crate::conversation) fn draft_decisions(&self) -> Vec<OfferedAction> {
        let (Ok(Seen { call, digest }), Some(whole)) = (self.whole(), &self.draft.offer) else {
            return Vec::new();
        };
        let decision = Decision {
            id: approval_id(&self.id, call),
            digest: digest.to_string(),
            ..Decision::default()
        };
        let discard = offer("Discard the draft", methods::REJECT, &decision);
        if whole.failure.is_some() {
            return vec![discard];
        }
        let saves = self.landing_saves();
        let title = if saves { "Save, and land the draft" } else { "Land the draft" };
        vec![
            offer(title, methods::APPROVE, Decision { save: saves.then_some(true), ..decision }),
            discard,
        ]
    }

    /// The code actions that a draft adds to those of one of its approvals.
    pub(in crate::conversation) fn draft_actions(&self, call: ItemId) -> Vec<OfferedAction> {
        if !self.is_of_draft(call) {
            return Vec::new();
        }
        let changes = ChangesQuery {
            conversation: Some(self.id.clone()),
            draft: Some(true),
            ..ChangesQuery::default()
        };
        let show = offer(
            "Review the whole draft",
            methods::SHOW,
            Show { what: Document::Changes, id: None, changes },
        );
        let of_whole = self.draft_file(call).map(|_| self.draft_decisions()).unwrap_or_default();
        of_whole.into_iter().chain([show]).collect()
    }
}
