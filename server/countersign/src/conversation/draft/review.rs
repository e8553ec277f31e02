//! Puts a draft before the user: when a turn ends, after a command of their own, and after a restart.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use countersign_core::action::Action;
use countersign_core::change::Digest;
use countersign_core::decide::Input;
use countersign_core::event::{CallOutcome, Event, ItemId};
use countersign_core::state::Pending;
use countersign_core::visible;
use countersign_host::draft::{Changes, Draft, real_content};
use countersign_protocol::{self as protocol, Level};

use super::files::File;
use super::{Offer, summary, unusable};
use crate::conversation::Conversation;
use crate::conversation::edit::Edit;
use crate::conversation::turn::Phase;
use crate::denied::Denied;
use crate::editor::Notice;
use crate::failure::{Failure, Result, fail};
use crate::project::Project;

pub struct Collected {
    draft: Arc<Draft>,
    changes: Changes,
    files: Vec<File>,
}

/// Blocks.
fn collect(draft: Arc<Draft>, project: &Project) -> Result<Collected> {
    let changes = draft.changes().map_err(unusable)?;
    let renames = summary::renames(&changes.files);
    let new_names: HashMap<_, _> = renames.iter().map(|(to, from)| (*from, *to)).collect();
    let (mut files, denied) = (Vec::new(), Denied::load(project)?);
    for change in &changes.files {
        if real_content(&project.workspace, &change.path).is_ok_and(|now| now == change.after) {
            continue;
        }
        let mut file = File::new(change, &draft, project, &denied)?;
        let moved = new_names.get(change.path.as_path());
        file.warnings.extend(moved.map(|to| {
            format!("It was renamed to {}, so decide the two alike.", visible::path(to))
        }));
        files.push(file);
    }
    Ok(Collected { draft, changes, files })
}

impl Conversation {
    /// The last step of a turn, which `end` ends. If there is a draft, it is then under review.
    pub(in crate::conversation) fn end_round(&mut self, end: impl FnOnce(&mut Self) + 'static) {
        self.forget_waiting_prompts();
        if self.state().draft.is_none() {
            return end(self);
        }
        // What is reviewed should stay still.
        self.process.iter().for_each(|process| process.broker.stop_commands());
        self.collect_draft(|conversation, collected| {
            conversation.draft.commands.clear();
            conversation.draft.collected = Some(collected);
            end(conversation);
        });
    }

    /// The turn must have ended.
    pub(in crate::conversation) fn offer_collected(&mut self) {
        if let Some(collected) = self.draft.collected.take() {
            // Its approvals follow the end of the turn, so that none looks like a prompt within it.
            self.editor().flush_progress();
            self.offer_draft(collected);
        }
    }

    /// Finishes a landing that was cut off, or else brings the review back.
    pub(in crate::conversation) fn recover_draft(&mut self) {
        if self.state().draft.is_none() {
            return self.clear_draft();
        }
        if !self.resume_landing() {
            self.policy = self.project.policy().map(Arc::new).unwrap_or_default();
            // A conversation that was opened only to be recovered is closed before this runs.
            (self.phase, self.draft.awaits_review) = (Phase::Busy, true);
            self.mailbox.send(|conversation| {
                if std::mem::take(&mut conversation.draft.awaits_review) {
                    conversation.review_again(|_| {});
                }
            });
        }
    }

    pub(super) fn review_again(&mut self, then: impl FnOnce(&mut Self) + 'static) {
        self.phase = Phase::Busy;
        self.collect_draft(|conversation, collected| {
            conversation.offer_draft(collected);
            then(conversation);
            conversation.become_free();
        });
    }

    fn collect_draft(&mut self, then: impl FnOnce(&mut Self, Result<Collected>) + 'static) {
        let (open, project) = (self.draft.open.clone(), self.project.clone());
        let source = open.ok_or_else(|| self.draft_options());
        let work = move || {
            let draft =
                source.or_else(|options| match Draft::reopen(options?).map_err(unusable)? {
                    Some(draft) => Ok(Arc::new(draft)),
                    None => fail!("The draft's files are no longer in Countersign's state folder."),
                })?;
            collect(draft, &project)
        };
        self.mailbox.offload(work, then);
    }

    fn offer_draft(&mut self, collected: Result<Collected>) {
        let Some(commands) = self.state().draft.as_ref().map(|draft| draft.commands.clone()) else {
            return;
        };
        let earlier = self.earlier_review();
        self.draft.open =
            collected.as_ref().map(|it| it.draft.clone()).ok().or(self.draft.open.take());
        let (mut files, mut left_out, mut failure) = (Vec::new(), Vec::new(), None);
        let collected = match collected {
            Ok(Collected { changes, files, .. })
                if files.is_empty() && !changes.holds_other_work =>
            {
                return self.close_empty_draft(&changes);
            }
            Ok(Collected { changes, files, .. }) if files.is_empty() => {
                Err(Failure::new(summary::nothing_lands(&changes)))
            }
            collected => collected,
        };
        let (title, summary, warnings) = match collected {
            Ok(Collected { changes, files: changed, .. }) => {
                (files, left_out) = (changed, summary::left_out(&changes));
                files.iter_mut().for_each(|file| self.carry_rejections(&earlier, file));
                let text = summary::markdown(&files, &changes, &commands);
                (summary::title(&files), text, summary::warnings(&files, &changes, &commands))
            }
            Err(cause) => {
                let warning = format!("{cause} Send a prompt to go on in it, or discard it.");
                failure = Some(cause);
                ("Draft that cannot land".into(), String::new(), vec![warning])
            }
        };

        let digests: Vec<_> = files.iter().map(|file| file.edit.digest()).collect();
        let digest = Digest::of(format!("{digests:?}{summary}{warnings:?}").as_bytes());
        let mut offered: HashSet<_> = (files.into_iter().zip(digests))
            .map(|(file, digest)| self.offer_file(&earlier, file, digest))
            .collect();
        let call = self.offer(&earlier, Action::Draft { title, summary }, digest, warnings, None);
        offered.insert(call);
        let calls = self.state().calls.iter().filter(|(call, _)| !offered.contains(call));
        let stale: Vec<_> =
            calls.map(|(call, open)| (*call, matches!(open.action, Action::Edit { .. }))).collect();
        for (call, is_file) in stale {
            if is_file && failure.is_some() {
                // Out of sight, but its decisions are there should the draft be read again.
                self.live.remove(&call);
            } else {
                self.withdraw_offer(call);
            }
        }
        self.draft.offer = Some(Offer { call, left_out, failure, is_amended: false });
    }

    pub(super) fn withdraw_offer(&mut self, call: ItemId) {
        self.live.remove(&call);
        self.record(Input::Withdraw { call });
        self.record(Input::Finish { call, outcome: CallOutcome::Failed, output: String::new() });
    }

    fn close_empty_draft(&mut self, changes: &Changes) {
        let calls: Vec<_> = self.state().calls.keys().copied().collect();
        calls.into_iter().for_each(|call| self.withdraw_offer(call));
        let left_out = summary::left_out(changes);
        let left_out =
            (!left_out.is_empty()).then(|| format!(" Left out: {}.", visible::list(&left_out)));
        let news = left_out
            .as_ref()
            .map(|it| format!("Your last draft had nothing to land, and is gone.{it}"));
        self.record(Input::Record(Event::DraftClosed { news }));
        self.clear_draft();
        let message = format!("The draft has nothing to land.{}", left_out.unwrap_or_default());
        self.editor().tell(Notice::new(Level::Info, &message));
        self.note(message);
    }

    pub(super) fn under_review(&self) -> Result<&Offer> {
        match &self.draft.offer {
            Some(offer) if self.phase == Phase::Free => Ok(offer),
            _ if self.state().draft.is_none() => {
                fail!("This conversation has no draft. Start a turn in draft mode.")
            }
            _ if self.state().running => {
                fail!("The agent is still working in the draft. Wait for it, or interrupt it.")
            }
            _ => fail!("The draft is being read or landed. Try again in a moment."),
        }
    }

    /// Every file under review, decided or not.
    pub(super) fn draft_files(&self) -> impl Iterator<Item = (ItemId, &Edit, &Pending)> {
        self.state()
            .pending()
            .filter_map(|(call, _, pending)| Some((call, self.drafted_edit(call)?, pending)))
    }

    pub(super) fn draft_file(&self, call: ItemId) -> Option<(&Edit, &Pending)> {
        match &self.state().calls.get(&call)?.stage {
            countersign_core::state::Stage::Pending(pending) => {
                Some((self.drafted_edit(call)?, pending))
            }
            _ => None,
        }
    }

    fn drafted_edit(&self, call: ItemId) -> Option<&Edit> {
        self.live
            .get(&call)?
            .waiting
            .as_ref()?
            .case
            .edit
            .as_ref()
            .filter(|edit| edit.source.is_some())
    }

    /// What landing would do now.
    pub(in crate::conversation) fn draft_changes(&mut self) -> Result<protocol::Changes> {
        let left_out = self.under_review()?.left_out.clone();
        self.look_at_edits();
        let kept = self.draft_files().filter(|(_, edit, pending)| !edit.is_dropped(&pending.hunks));
        let files = kept.map(|(_, edit, pending)| {
            let (before, after) = (edit.view.current.to_string(), edit.view.merged.to_string());
            let hunks = countersign_core::diff::hunks(&before, &after);
            let concerns: Vec<_> = edit
                .view
                .obstacle
                .iter()
                .map(|it| it.explain())
                .chain(pending.warnings.clone())
                .collect();
            protocol::ChangedFile {
                uri: self.editor().uri_of(edit.path.absolute()),
                path: visible::path(edit.path.relative()),
                change: match (edit.existed, edit.deletes) {
                    (false, _) => protocol::ChangeKind::Added,
                    (true, true) => protocol::ChangeKind::Deleted,
                    (true, false) => protocol::ChangeKind::Modified,
                },
                line: hunks.first().map_or(0, |hunk| hunk.new.start as u32),
                added: countersign_core::diff::added(&hunks) as u32,
                removed: countersign_core::diff::removed(&hunks) as u32,
                before,
                after,
                concern: (!concerns.is_empty())
                    .then(|| visible::text(concerns.join(" ").trim_end_matches('.'))),
            }
        });
        Ok(protocol::Changes { turn: self.state().turn, files: files.collect(), left_out })
    }
}
