//! Carries the user's decisions from one review of a draft to the next, when a command of theirs has changed it.

use std::collections::HashMap;
use std::path::PathBuf;

use countersign_core::action::Action;
use countersign_core::change::Digest;
use countersign_core::decide::{Input, Seen};
use countersign_core::draft;
use countersign_core::event::{HunkState, ItemId};
use countersign_core::state::Pending;

use super::files::File;
use crate::conversation::Conversation;
use crate::conversation::edit::Edit;
use crate::conversation::examine::Case;

const DECIDE_AGAIN: &str = "It has changed since you rejected some of it, so decide it again.";

/// The approvals of the last review: each file's by its path, and the whole's under `None`.
pub(super) type Earlier = HashMap<Option<PathBuf>, (ItemId, Pending)>;

fn key(action: &Action) -> Option<PathBuf> {
    if let Action::Edit { path, .. } = action { Some(path.clone()) } else { None }
}

fn still_stands(pending: &Pending, digest: Digest, warnings: &[String]) -> bool {
    // A digest leaves out modes and line endings, which only the warnings show.
    pending.digest == digest && warnings.iter().all(|it| pending.warnings.contains(it))
}

impl Conversation {
    pub(super) fn earlier_review(&self) -> Earlier {
        let pending = self.state().pending();
        pending.map(|(call, open, pending)| (key(&open.action), (call, pending.clone()))).collect()
    }

    /// Marks the hunks of a changed file that stay rejected, or flags the file if they cannot be told.
    pub(super) fn carry_rejections(&self, earlier: &Earlier, file: &mut File) {
        let Some((call, pending)) = earlier.get(&key(&file.action)) else { return };
        if still_stands(pending, file.edit.digest(), &file.warnings)
            || !pending.hunks.contains(&HunkState::Rejected)
        {
            return;
        }
        let later = &file.edit.proposal;
        let carried = self.draft_file(*call).and_then(|(edit, _)| {
            if edit.is_dropped(&pending.hunks) {
                return Some((0..later.hunks.len()).collect());
            }
            edit.proposal.rejected_in(later, &pending.hunks)
        });
        match carried {
            Some(hunks) => file.rejected = hunks,
            None => {
                file.warnings.push(DECIDE_AGAIN.into());
                file.is_flagged = true;
            }
        }
    }

    pub(super) fn offer_file(&mut self, earlier: &Earlier, file: File, digest: Digest) -> ItemId {
        let said = earlier.get(&key(&file.action)).map(|(_, pending)| pending.reasons.join("\n"));
        let mut reason = said.filter(|it| !it.is_empty());
        let call = self.offer(earlier, file.action, digest, file.warnings, Some(file.edit));
        for hunk in file.rejected {
            let (seen, state) = (Seen { call, digest }, HunkState::Rejected);
            self.record(Input::DecideHunk { seen, hunk, state, reason: reason.take() });
        }
        call
    }

    /// What is as it was keeps its approval, and so what the user has decided of it.
    pub(super) fn offer(
        &mut self,
        earlier: &Earlier,
        action: Action,
        digest: Digest,
        warnings: Vec<String>,
        edit: Option<Edit>,
    ) -> ItemId {
        let call = match earlier.get(&key(&action)) {
            Some((call, pending)) if still_stands(pending, digest, &warnings) => *call,
            _ => {
                let (call, hunks) =
                    (self.next_item(), edit.as_ref().map_or(0, |edit| edit.proposal.hunks.len()));
                let offer = draft::Input::Offer { call, action, digest, hunks, warnings };
                self.record(Input::Draft(offer));
                call
            }
        };
        let amended = self.draft_file(call).map(|(edit, _)| edit.proposal.clone());
        let edit = edit.map(|edit| Edit { proposal: amended.unwrap_or(edit.proposal), ..edit });
        self.wait_for_user(call, Case { edit, ..Case::default() });
        call
    }
}
