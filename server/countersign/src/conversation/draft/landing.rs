//! Writes a draft into the workspace: every step or none, even across a kill.

use std::path::PathBuf;

use countersign_core::change::{Content, Digest, FileChange};
use countersign_core::decide::{Input, Seen};
use countersign_core::state::Pending;
use countersign_core::{draft, visible};
use countersign_host::checkpoint::Store;
use countersign_host::draft::real_content;
use countersign_host::write_lock::WriteLock;
use countersign_protocol::{Decision, Level};

use super::files::bar_to_landing;
use crate::conversation::Conversation;
use crate::conversation::edit::Edit;
use crate::conversation::turn::Phase;
use crate::conversation::undo::because;
use crate::conversation::writes::digest;
use crate::denied::Denied;
use crate::editor::Notice;
use crate::failure::{Failure, Reply, Result, fail};

/// What landing would write, from the files and buffers as they are at one moment.
#[derive(Default)]
struct Plan {
    /// Sorted by path.
    steps: Vec<FileChange>,
    /// Bytes that the steps name and the draft does not hold, each with its file.
    blobs: Vec<(PathBuf, Vec<u8>)>,
}

impl Plan {
    fn add(&mut self, edit: &Edit, pending: &Pending) -> Result<()> {
        let Some(source) = edit.source.as_ref().filter(|_| !edit.is_dropped(&pending.hunks)) else {
            return Ok(());
        };
        let (drafted, view) = (&source.change, &edit.view);
        if source.is_opaque {
            self.steps.push(drafted.clone());
            return Ok(());
        }
        let mode = |content: &Option<Content>| {
            if let Some(Content::File { mode, .. }) = content { Some(*mode) } else { None }
        };
        let now = mode(&real_content(edit.path.workspace(), &drafted.path)?);
        let new_mode = match (mode(&drafted.before), mode(&drafted.after), now) {
            (Some(before), Some(after), Some(now)) => {
                now & !(before ^ after) | after & (before ^ after)
            }
            (before, after, now) => now.or(after).or(before).unwrap_or(0o644),
        };
        let bytes = (!edit.deletes).then(|| source.encode(&view.merged, view.on_disk.as_deref()));
        let content = |bytes: &[u8], mode| Content::File { digest: Digest::of(bytes), mode };
        let before = view.on_disk.as_deref().map(|bytes| content(bytes, now.unwrap_or(new_mode)));
        let after = bytes.as_deref().map(|bytes| content(bytes, new_mode));
        if before != after {
            self.blobs.extend(
                bytes
                    .filter(|_| digest(&after) != digest(&drafted.after))
                    .map(|it| (drafted.path.clone(), it)),
            );
            let old =
                view.on_disk.as_deref().filter(|_| digest(&before) != digest(&drafted.before));
            self.blobs.extend(old.map(|it| (drafted.path.clone(), it.to_vec())));
            self.steps.push(FileChange {
                path: drafted.path.clone(),
                before,
                after,
                certain: true,
            });
        }
        Ok(())
    }
}

/// Blocks. If a step fails, the others are taken back. Running it again after a kill gets to one of the same two ends.
fn apply(store: &Store, steps: &[FileChange], _held: WriteLock) -> Result<(), String> {
    let applied = store.apply(steps);
    if applied.failed.is_empty() {
        return Ok(());
    }
    let back = applied.done.into_iter().map(|step| FileChange {
        before: step.after,
        after: step.before,
        ..step
    });
    let stuck = store.apply(&back.collect::<Vec<_>>()).failed;
    let failed = visible::list(applied.failed.iter().map(|file| because(&file.path, &file.reason)));
    Err(match &stuck[..] {
        [] => format!("The draft did not land: {failed}. Your other files are as they were."),
        stuck => {
            let stuck = visible::list(stuck.iter().map(|file| because(&file.path, &file.reason)));
            format!(
                "The draft did not land: {failed}. These files were written, and could not be put back: {stuck}."
            )
        }
    })
}

impl Conversation {
    /// `reply` is answered when the bytes are on disk.
    pub(super) fn land(
        &mut self,
        seen: Seen,
        decision: &Decision,
        reply: &mut Reply,
    ) -> Result<()> {
        self.under_review()?.failure.clone().map_or(Ok(()), Err)?;
        let Plan { steps, blobs } = self.plan_landing(decision.save == Some(true))?;
        let said = decision.reason.clone().filter(|it| !it.trim().is_empty());
        if self.draft_files().all(|(_, edit, pending)| edit.is_dropped(&pending.hunks)) {
            return self.discard(seen, said);
        }
        let news: Vec<_> = self
            .review_news()
            .into_iter()
            .chain(said.map(|it| format!("The user said:\n{it}")))
            .collect();
        let (project, draft, reply) =
            (self.project.clone(), self.draft.open.clone(), reply.defer());
        (self.phase, self.draft.trial) = (Phase::Busy, None);
        let keep = move || {
            // A draft outlasts checkpoints, so this puts its files into the store again.
            drop(draft.map(|draft| draft.changes()));
            let (store, lock) = project.store_for_writing()?;
            let mut kept = blobs.iter().filter(|(path, bytes)| !store.excludes(path, bytes));
            kept.try_for_each(|(_, bytes)| store.put(bytes).map(drop))?;
            Result::Ok((store, lock))
        };
        self.mailbox.offload(keep, move |conversation, kept| {
            let land = Input::Draft(draft::Input::Land { seen, steps: steps.clone() });
            match kept.and_then(|kept| conversation.commit(land).map(|()| kept)) {
                Ok((store, lock)) => conversation.mailbox.offload(
                    move || apply(&store, &steps, lock),
                    move |conversation, applied| match conversation.finish_landing(applied, news) {
                        Ok(_) => {
                            reply.send(Ok(()));
                            conversation.become_free();
                        }
                        Err(failure) => conversation.review_again(|_| reply.fail(failure)),
                    },
                ),
                Err(failure) => {
                    reply.fail(failure);
                    conversation.become_free();
                }
            }
        });
        Ok(())
    }

    fn plan_landing(&mut self, may_save: bool) -> Result<Plan> {
        let calls: Vec<_> = self.draft_files().map(|(call, ..)| call).collect();
        calls.into_iter().for_each(|call| _ = self.look_at_edit(call, true));
        let named = |wanted: fn(&Edit) -> bool| {
            let kept = self
                .draft_files()
                .filter(|(_, edit, pending)| !edit.is_dropped(&pending.hunks) && wanted(edit));
            Some(visible::list(kept.map(|(_, edit, _)| visible::path(edit.path.relative()))))
                .filter(|it| !it.is_empty())
        };
        if let Some(files) = named(|edit| edit.view.obstacle.is_some()) {
            fail!(
                "Nothing was written, as the draft has a conflict with your own changes to {files}. Amend or reject those, and land it again."
            );
        }
        let denied = Denied::load(&self.project)?;
        let kept = self.draft_files().filter(|(_, edit, pending)| !edit.is_dropped(&pending.hunks));
        let changes = kept.filter_map(|(_, edit, _)| Some(&edit.source.as_ref()?.change));
        let barred: Vec<_> = changes
            .filter_map(|it| Some(because(&it.path, bar_to_landing(it, &denied)?)))
            .collect();
        if !barred.is_empty() {
            fail!(
                "Nothing was written, as the draft changes {}. Reject those, or clear the way, and land it again.",
                visible::list(barred)
            );
        }
        if let Some(files) = named(|edit| edit.view.is_unsaved).filter(|_| !may_save) {
            fail!(
                "Nothing was written, as there are unsaved changes in {files}. Save them first, or choose \"Save, and land the draft\"."
            );
        }
        let is_saved_too = |edit: &Edit, pending: &Pending| {
            edit.view.is_unsaved && !edit.is_dropped(&pending.hunks)
        };
        let unsaved: Vec<_> =
            self.draft_files().filter(|(_, edit, pending)| is_saved_too(edit, pending)).collect();
        if !unsaved.is_empty() {
            unsaved.into_iter().try_for_each(|(_, edit, _)| self.save_typing(edit))?;
            return self.plan_landing(false);
        }
        let mut plan = Plan::default();
        self.draft_files().try_for_each(|(_, edit, pending)| plan.add(edit, pending))?;
        plan.steps.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(plan)
    }

    /// Says whether a landing that was cut off is now complete.
    pub(super) fn resume_landing(&mut self) -> bool {
        let Some((_, steps)) = self.state().draft.as_ref().and_then(|draft| draft.landing.clone())
        else {
            return false;
        };
        let applied = self
            .project
            .store_for_writing()
            .map_err(|failure| failure.message)
            .and_then(|(store, lock)| apply(&store, &steps, lock));
        let finished = self.finish_landing(applied, Vec::new());
        self.editor().tell(match &finished {
            Ok(message) => {
                Notice::new(Level::Info, format!("Finished what was cut off. {message}"))
            }
            Err(failure) => Notice::new(
                Level::Warning,
                format!("A landing was cut off, and could not be finished. {failure} A file named here may hold the draft's change."),
            ),
        });
        finished.is_ok()
    }

    fn finish_landing(&mut self, applied: Result<(), String>, news: Vec<String>) -> Result<String> {
        let (call, steps) =
            self.state().draft.as_ref().and_then(|draft| draft.landing.clone()).unwrap_or_default();
        if let Err(why) = applied {
            self.record(Input::Draft(draft::Input::NotLanded { why: why.clone() }));
            return Err(Failure::new(why));
        }
        steps.iter().for_each(|step| self.expect_change(step));
        self.editor().files_changed(steps.iter().map(|step| self.project.root().join(&step.path)));

        let names = visible::list(steps.iter().map(|step| visible::path(&step.path)));
        let opening = format!(
            "The user landed your draft, which changed {names}. They may have merged in their own edits, so read a file again before you change it."
        );
        let news = [opening].into_iter().chain(news).collect::<Vec<_>>().join("\n\n");
        self.record(Input::Draft(draft::Input::Landed { news }));
        self.live.clear();
        self.clear_draft();
        let message = format!("Landed the draft in {}.", visible::count(steps.len(), "file"));
        if !self.editor().is_extension {
            self.editor().pin(self.anchored(
                "changed",
                self.with_review_and_undo(Notice::new(Level::Info, &message), Some(call)),
            ));
        }
        Ok(message)
    }
}
