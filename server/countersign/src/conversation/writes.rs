//! Lands an approved edit: fixes its bytes, has the agent or Countersign write them, and checks the disk afterwards.

use std::sync::Arc;

use countersign_agents::Answer;
use countersign_core::action::Action;
use countersign_core::change::{Content, Digest, FileChange};
use countersign_core::decide::Input;
use countersign_core::event::{CallOutcome, Event, Grant, HunkState, ItemId};
use countersign_core::state::{Call, Stage};
use countersign_core::{text, visible};
use countersign_host::checkpoint::{Store, StoreError};
use countersign_host::paths::WorkspacePath;
use countersign_host::write_lock::WriteLock;
use countersign_host::{disk, file_facts};
use countersign_protocol::Level;

use super::Conversation;
use super::edit::Edit;
use crate::editor::Notice;
use crate::failure::{Cause, Failure, Result, fail};

/// The exact bytes of an approved edit.
pub struct Landing {
    file: Step,
    /// For a move: the file under its new name.
    moved: Option<Step>,
    note: Option<String>,
    /// The agent's own tool writes it, which keeps the agent's idea of the file fresh.
    by_agent: bool,
    lock: WriteLock,
}

struct Step {
    path: WorkspacePath,
    before: Option<Arc<[u8]>>,
    after: Option<Vec<u8>>,
    /// For a moved file: that of its old name.
    mode: Option<u32>,
}

impl Landing {
    pub fn grant(&self) -> Grant {
        let moved = self.moved.as_ref().map(|step| Box::new(step.change()));
        Grant::Write { change: self.file.change(), note: self.note.clone(), moved }
    }

    /// A move's new file comes first, so that a failure in between loses nothing.
    fn steps(&self) -> impl Iterator<Item = &Step> {
        self.moved.iter().chain([&self.file])
    }
}

impl Step {
    fn change(&self) -> FileChange {
        let content = |bytes: &[u8]| file_facts::content_at(self.path.absolute(), bytes);
        let (before, after) =
            (self.before.as_deref().map(content), self.after.as_deref().map(content));
        FileChange { path: self.path.relative().into(), before, after, certain: true }
    }
}

impl Conversation {
    /// Works out what approving would write, from the file as it is at this moment. All it writes is the user's own typing.
    pub(super) fn plan_write(
        &self,
        edit: &mut Edit,
        states: &[HunkState],
        may_save: bool,
        remarks: Option<String>,
    ) -> Result<Box<Landing>> {
        let name = visible::path(edit.path.relative());
        let busy =
            format!("Another edit to `{name}` is being written. Approve this one in a moment.");
        // An agent may hold back its write until this call is decided too, so waiting for that one could never end.
        let is_being_written = |call: &Call| match (&call.stage, &call.action) {
            (Stage::Allowed(_), Action::Edit { path, .. }) => path == edit.path.absolute(),
            _ => false,
        };
        if self.state().calls.values().any(is_being_written) {
            fail!("{busy}");
        }
        let paths = edit.moves_to.iter().chain([&edit.path]).map(WorkspacePath::absolute);
        let lock = WriteLock::try_files(&self.project.setup.folders, paths)?;
        let lock = lock.ok_or_else(|| Failure::because(Cause::Busy, busy))?;

        let look = |edit: &mut Edit| {
            edit.look(&self.editor().buffers.borrow(), states, self.editor().traits.encoding, true);
            match &edit.view.obstacle {
                Some(obstacle) => fail!("`{name}` was not written. {}", obstacle.explain()),
                None => Ok(()),
            }
        };
        look(edit)?;
        if edit.view.is_unsaved && may_save {
            self.save_typing(edit)?;
            look(edit)?;
        }
        let view = &edit.view;
        if view.is_unsaved {
            fail!("`{name}` has unsaved changes. Save it first, or choose \"Save and approve\".");
        }

        let bytes = (!edit.deletes).then(|| {
            text::encode_like(view.on_disk.as_deref().unwrap_or(&edit.style), &view.merged)
        });
        let report = edit.proposal.report(&view.merged, states);
        let by_agent = report.is_none()
            && edit.agent_can_write_over == Some(view.on_disk.as_deref().map(Digest::of))
            && file_facts::is_replaceable(edit.path.absolute());
        let (after, moved) = match edit.moves_to.clone() {
            Some(path) => {
                let mode = file_facts::mode(edit.path.absolute());
                (None, Some(Step { path, before: None, after: bytes, mode }))
            }
            None => (bytes, None),
        };
        let notes: Vec<String> = report
            .into_iter()
            .chain(remarks.map(|remarks| format!("The user said:\n{remarks}")))
            .collect();
        let landing = Landing {
            file: Step { path: edit.path.clone(), before: view.on_disk.clone(), after, mode: None },
            moved,
            note: (!notes.is_empty()).then(|| notes.join("\n")),
            by_agent,
            lock,
        };
        for step in landing.steps() {
            step.before.iter().try_for_each(|it| self.keep_for_undo(&step.path, it, Store::put))?;
            // Undo only merges with these, and asks if they are lost, so they need no sync.
            step.after
                .iter()
                .try_for_each(|it| self.keep_for_undo(&step.path, it, Store::put_copy))?;
        }
        Ok(Box::new(landing))
    }

    /// Saves a buffer as the user would, ahead of the edit, so that undoing the edit leaves their typing.
    pub(super) fn save_typing(&self, edit: &Edit) -> Result<()> {
        let on_disk = edit.view.on_disk.as_deref();
        let typed = text::encode_like(on_disk.unwrap_or_default(), &edit.view.current);
        disk::replace(&edit.path, on_disk.map(Digest::of).as_ref(), Some(&typed))?;
        self.editor().buffers.borrow_mut().saved_for_user(edit.path.absolute());
        Ok(())
    }

    pub(super) fn write(&mut self, call: ItemId, landing: Landing) {
        landing.steps().for_each(|step| self.expect_change(&step.change()));
        let mut notes = self.nested_instructions(call, landing.file.path.absolute());
        notes.extend(landing.note.clone());
        if landing.by_agent {
            self.live.entry(call).or_default().lock = Some(landing.lock);
            return self.answer(
                call,
                Answer::Allow,
                (!notes.is_empty()).then(|| notes.join("\n\n")),
            );
        }
        let replace = |step: &Step| {
            disk::replace_as(
                &step.path,
                step.before.as_deref().map(Digest::of).as_ref(),
                step.after.as_deref(),
                step.mode,
            )
            .map(drop)
        };
        let written = landing.steps().try_for_each(replace);
        let error = written.err().map(|error| error.to_string());
        match self.check_write(call, error.as_deref()) {
            Some(Err(failure)) => self.deny(call, failure.message),
            _ => {
                notes.push(
                    "Countersign wrote the file for you. Read it again before you next change it."
                        .into(),
                );
                self.answer(call, Answer::Written, Some(notes.join("\n\n")));
                self.live.remove(&call);
            }
        }
    }

    pub(super) fn check_writes(&mut self) {
        let calls: Vec<ItemId> = self.state().calls.keys().copied().collect();
        calls.into_iter().for_each(|call| drop(self.check_write(call, None)));
    }

    /// Ends an approved edit by what is really on disk. `None` if the call is not one. `said` is the writer's own account.
    pub(super) fn check_write(&mut self, call: ItemId, said: Option<&str>) -> Option<Result<()>> {
        let Stage::Allowed(Grant::Write { change, moved, .. }) =
            self.state().calls.get(&call)?.stage.clone()
        else {
            return None;
        };
        let name = visible::path(&change.path);
        let approved: Vec<FileChange> =
            moved.map(|step| *step).into_iter().chain([change]).collect();
        let found: Vec<FileChange> = approved.iter().map(|step| self.as_on_disk(step)).collect();
        found.iter().for_each(|step| self.expect_change(step));
        let is_as_approved = found.iter().all(|step| step.certain);
        if !is_as_approved {
            approved.iter().for_each(|step| self.remove_staged_copies(step));
        }
        let files: Vec<FileChange> =
            found.into_iter().filter(|step| digest(&step.after) != digest(&step.before)).collect();

        let outcome = match (is_as_approved, files.is_empty()) {
            (true, _) => Ok(()),
            (false, true) => Err(Failure::new(format!(
                "`{name}` was not written, and is as it was. {}",
                said.unwrap_or("The turn ended first.")
            ))),
            (false, false) => {
                let message = format!(
                    "`{name}` does not hold the approved bytes. The agent or another program wrote something else."
                );
                self.tell_user(
                    "unasked",
                    self.with_review_and_undo(Notice::new(Level::Warning, &message), Some(call)),
                );
                Err(Failure::new(message))
            }
        };
        self.editor().files_changed(files.iter().map(|step| self.project.root().join(&step.path)));
        if !files.is_empty()
            && self
                .state()
                .history
                .turn(self.state().turn)
                .is_none_or(|turn| turn.made.iter().all(|(by, _)| *by != call))
        {
            self.record(Input::Record(Event::Changed {
                call,
                turn: self.state().turn,
                files,
                left_out: Vec::new(),
            }));
        }
        self.record(match &outcome {
            Ok(()) => Input::Finish { call, outcome: CallOutcome::Done, output: String::new() },
            Err(failure) => Input::Finish {
                call,
                outcome: CallOutcome::Failed,
                output: failure.message.clone(),
            },
        });
        if let Some(live) = self.live.get_mut(&call) {
            live.lock = None;
            live.approver.defer().send(outcome.clone());
        }
        Some(outcome)
    }

    /// The step with what is on disk as its result. It is `certain` if that is what was approved.
    fn as_on_disk(&self, approved: &FileChange) -> FileChange {
        let path = self.project.workspace.confine(&approved.path).ok();
        let found = path.and_then(|path| disk::read(&path).ok()?.map(|bytes| (path, bytes)));
        let after =
            found.as_ref().map(|(path, bytes)| file_facts::content_at(path.absolute(), bytes));
        let certain = digest(&after) == digest(&approved.after);
        if let (Some((path, bytes)), false) = (found, certain) {
            let _ = self.keep_for_undo(&path, &bytes, Store::put);
        }
        FileChange { after, certain, ..approved.clone() }
    }

    fn keep_for_undo(
        &self,
        path: &WorkspacePath,
        bytes: &[u8],
        put: fn(&Store, &[u8]) -> Result<Digest, StoreError>,
    ) -> Result<()> {
        let store = self.project.store()?;
        if !store.excludes(path.relative(), bytes) {
            put(&store, bytes)?;
        }
        Ok(())
    }
}

pub(super) fn digest(content: &Option<Content>) -> Option<&Digest> {
    content.as_ref().and_then(Content::digest)
}
