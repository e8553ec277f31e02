//! Takes a turn's changes back, or puts them back again.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use countersign_core::change::{Content, FileChange, LeftOut};
use countersign_core::decide::{self, Input};
use countersign_core::event::{Direction, Event, PassedOver, Revert};
use countersign_core::visible;
use countersign_host::checkpoint::{Applied, Concern, Step};
use countersign_host::write_lock::WriteLock;
use countersign_protocol::{
    self as protocol, ChangesQuery, ConcernChoice, Document, Level, Problem, Reverted, Show,
    methods,
};

use super::Conversation;
use super::turn::Phase;
use crate::denied::Denied;
use crate::editor::{Notice, named_path};
use crate::failure::{Failure, Reply, Result, fail};
use crate::project::Project;
use crate::wire;

/// What an undo or redo is to reverse.
pub struct Target {
    pub turn: u32,
    pub direction: Direction,
    changes: Vec<FileChange>,
    pub left_out: Vec<LeftOut>,
}

impl Target {
    /// Blocks.
    pub fn plan(&self, project: &Project) -> Result<Vec<Step>> {
        let (mut steps, denied) =
            (project.store()?.plan_revert(&self.changes, None)?, Denied::load(project)?);
        let left: HashMap<_, _> = self.changes.iter().map(|it| (&it.path, &it.after)).collect();
        for Step { change, concern } in &mut steps {
            // What the turn itself left read-only is not the user's protection.
            let is_turns_mode = left
                .get(&change.path)
                .is_some_and(|it| it.as_ref().is_some_and(Content::is_read_only));
            if let Some(bar) = denied.bar_to_writing(&change.path, !is_turns_mode) {
                *concern = Some(Concern::CannotRestore(bar));
            }
        }
        Ok(steps)
    }
}

/// The steps that the user was asked about, each with any unsaved text. Their choice covers these and no others.
pub struct Question {
    turn: u32,
    direction: Direction,
    shown: HashMap<PathBuf, (FileChange, Option<String>)>,
}

impl Conversation {
    pub fn revert(
        &mut self,
        direction: Direction,
        request: protocol::Revert,
        reply: &mut Reply,
    ) -> Result<()> {
        decide::require_idle(self.state())?;
        let only = request.uri.as_deref().map(|uri| self.file_in_workspace(uri)).transpose()?;
        let (target, project, mut reply) = (
            self.target(direction, request.turn, only.as_deref())?,
            self.project.clone(),
            reply.defer(),
        );
        self.phase = Phase::Busy;
        self.mailbox.offload(
            move || {
                let (_, lock) = project.store_for_writing()?;
                target.plan(&project).map(|steps| (target, steps, lock))
            },
            move |conversation, planned| {
                if let Err(failure) = planned.and_then(|(target, steps, lock)| {
                    conversation.start_revert(target, steps, lock, request, &mut reply)
                }) {
                    reply.fail(failure);
                    conversation.become_free();
                }
            },
        );
        Ok(())
    }

    pub(super) fn target(
        &self,
        direction: Direction,
        turn: Option<u32>,
        only: Option<&Path>,
    ) -> Result<Target> {
        let history = &self.state().history;
        let turn = turn.or_else(|| history.next_to(direction, only)).unwrap_or_default();
        let changes = history.to_reverse(turn, direction, only);
        let left_out = history
            .turn(turn)
            .filter(|_| direction == Direction::Undo)
            .into_iter()
            .flat_map(|turn| &turn.left_out);
        let left_out: Vec<_> = left_out
            .map(|(_, file)| file.clone())
            .filter(|file| only.is_none_or(|only| file.path == only))
            .collect();
        if changes.is_empty() && left_out.is_empty() {
            fail!("There is nothing to {} in this conversation.", direction.name());
        }
        Ok(Target { turn, direction, changes, left_out })
    }

    /// Why the user must be asked before a step is written.
    pub(super) fn concern(&self, step: &Step) -> Option<String> {
        let is_unsaved = || {
            self.editor()
                .buffers
                .borrow()
                .unsaved(&self.project.root().join(&step.change.path))
                .is_some()
        };
        step.concern
            .as_ref()
            .map(Concern::to_string)
            .or_else(|| is_unsaved().then(|| "it has unsaved changes".into()))
    }

    fn start_revert(
        &mut self,
        target: Target,
        planned: Vec<Step>,
        lock: WriteLock,
        request: protocol::Revert,
        reply: &mut Reply,
    ) -> Result<()> {
        let Target { turn, direction, changes, left_out } = target;
        let mut left: Vec<String> =
            left_out.iter().map(|file| because(&file.path, file.why)).collect();
        let (mut steps, mut questions) = (Vec::new(), Vec::new());
        let to_write: HashSet<PathBuf> =
            planned.iter().map(|step| step.change.path.clone()).collect();
        let others = changes
            .into_iter()
            .map(|change| change.path)
            .chain(left_out.into_iter().map(|file| file.path));
        let mut passed_over: HashSet<PathBuf> =
            others.filter(|path| !to_write.contains(path)).collect();
        let asked =
            self.undo_question.take().filter(|it| (it.turn, it.direction) == (turn, direction));
        let (mut shown, mut has_news) = (HashMap::new(), false);
        for step in planned {
            let is_lost = matches!(step.concern, Some(Concern::CannotRestore(_)));
            match (self.concern(&step), request.concerns) {
                (Some(concern), choice) if is_lost || choice == Some(ConcernChoice::Skip) => {
                    left.push(because(&step.change.path, concern))
                }
                (Some(concern), choice) => {
                    let path = step.change.path.clone();
                    let unsaved =
                        self.editor().buffers.borrow().unsaved(&self.project.root().join(&path));
                    let now = (step.change.clone(), unsaved);
                    has_news |= choice.is_none()
                        || asked.as_ref().is_some_and(|it| it.shown.get(&path) != Some(&now));
                    questions.push(because(&path, concern));
                    shown.insert(path, now);
                    steps.push(step.change);
                }
                (None, _) => steps.push(step.change),
            }
        }
        if has_news {
            self.undo_question = Some(Question { turn, direction, shown });
            return Err(self.ask_about(
                &questions,
                direction,
                protocol::Revert {
                    turn: Some(turn),
                    conversation: Some(self.id.clone()),
                    ..request
                },
            ));
        }

        let (revert, store) = (Revert { turn, direction, steps }, self.project.store()?);
        self.commit(Input::Revert(revert.clone()))?;
        let reply = reply.defer();
        self.mailbox.offload(
            move || {
                let _held = lock;
                (store.apply(&revert.steps), revert)
            },
            move |conversation, (applied, revert)| {
                // What is left gets another try with the next undo, which the user may have cleared the way for.
                // Once a try achieves nothing, the one after goes on to an earlier turn.
                passed_over.extend(to_write.into_iter().filter(|_| applied.done.is_empty()));
                let reverted = conversation.finish_revert(&revert, applied, passed_over, left);
                if !conversation.editor().is_extension {
                    conversation.editor().notices.borrow_mut().clear(&conversation.id);
                    conversation.editor().tell(Notice::new(Level::Info, &reverted.message));
                }
                reply.send(Ok(reverted));
                conversation.become_free();
            },
        );
        Ok(())
    }

    pub(super) fn finish_revert(
        &mut self,
        revert: &Revert,
        Applied { done, failed }: Applied,
        passed_over: HashSet<PathBuf>,
        mut left: Vec<String>,
    ) -> Reverted {
        left.extend(failed.iter().map(|file| because(&file.path, &file.reason)));
        let restored: Vec<String> = done.iter().map(|step| visible::path(&step.path)).collect();
        let verb = if revert.direction == Direction::Undo { "Undid" } else { "Redid" };
        let mut message =
            format!("{verb} turn {} in {}.", revert.turn, visible::count(restored.len(), "file"));
        if !left.is_empty() {
            message += &format!(" Not restored: {}.", visible::list(&left));
        }
        if done.is_empty() {
            message += &format!(" The next {} goes on to another turn.", revert.direction.name());
        }
        done.iter().for_each(|step| self.expect_change(step));
        self.editor().files_changed(done.iter().map(|step| self.project.root().join(&step.path)));
        let (item, passed_over) =
            (self.next_item(), passed_over.into_iter().map(PassedOver).collect());
        self.record(Input::Record(Event::RevertFinished {
            item,
            applied: done,
            passed_over,
            summary: message.clone(),
        }));
        Reverted { restored, left, message }
    }

    fn ask_about(
        &self,
        questions: &[String],
        direction: Direction,
        request: protocol::Revert,
    ) -> Failure {
        let (name, files) = (direction.name(), visible::list(questions));
        let message = format!(
            "Nothing was written. The {name} needs your choice, to skip or overwrite, for {files}."
        );
        if !self.editor().is_extension {
            let command = if direction == Direction::Undo { methods::UNDO } else { methods::REDO };
            let choose = |title: String, choice| {
                wire::offer(
                    title,
                    command,
                    protocol::Revert { concerns: Some(choice), ..request.clone() },
                )
            };
            let changes = ChangesQuery {
                conversation: request.conversation.clone(),
                turn: request.turn,
                preview: Some(wire::direction(direction)),
                ..Default::default()
            };
            let notice = Notice::new(Level::Warning, &message)
                .offering(wire::offer(
                    format!("Preview the {name}"),
                    methods::SHOW,
                    Show { what: Document::Changes, id: None, changes },
                ))
                .offering(choose(
                    format!("Skip those files, and {name} the rest"),
                    ConcernChoice::Skip,
                ))
                .offering(choose(
                    format!("Overwrite those files, and {name} everything"),
                    ConcernChoice::Overwrite,
                ));
            self.editor().pin(self.anchored("undo", notice));
        }
        Failure::of(Problem::UndoConcerns, message)
    }

    /// The last part is not resolved, since undo can restore a symlink itself.
    fn file_in_workspace(&self, uri: &str) -> Result<PathBuf> {
        let path = named_path(uri)?;
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
            fail!("`{uri}` is not a file.")
        };
        Ok(self.project.workspace.confine(folder)?.relative().join(name))
    }
}

pub fn because(path: &Path, why: impl std::fmt::Display) -> String {
    visible::headline(&format!("{} ({why})", visible::path(path)), usize::MAX)
}
