//! Follows the workspace from one checkpoint to the next, and works out whose each change is.
//!
//! While a command or an unknown tool runs, a window is open and what changes is put down to it. Between windows a
//! change is the user's, unless this agent can act without asking or has been seen to.

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use countersign_agents::Answer;
use countersign_core::change::{Content, FileChange, LeftOut, Why};
use countersign_core::decide::Input;
use countersign_core::event::{Event, ItemId};
use countersign_core::visible;
use countersign_host::checkpoint::{Snapshot, SnapshotId, StoreError};
use countersign_host::paths::is_in_git;
use countersign_host::sandbox::SteeringFiles;
use countersign_host::shell::GrantId;
use countersign_host::writers::{self, Writing};
use countersign_policy::files::steers;
use countersign_protocol::Level;

use super::Conversation;
use super::turn::Phase;
use crate::editor::Notice;
use crate::failure::Result;
use crate::project::Project;
use crate::setup::lock;

/// Gets the checkpoint, or `None` if the workspace is past what one can cover.
type Then = Box<dyn FnOnce(&mut Conversation, Result<Option<SnapshotId>>)>;

#[derive(Default)]
pub struct Tracker {
    last: Option<(Snapshot, SystemTime)>,
    /// As of the last checkpoint.
    steering: Arc<Mutex<SteeringFiles>>,
    windows: Vec<Window>,
    /// What approved edits and undo have left in files since the last checkpoint, and when.
    expected: HashMap<PathBuf, (Option<Content>, SystemTime)>,
    /// The first is being taken.
    queue: VecDeque<Then>,
    /// For this turn: the agent can act without asking, or has been seen to.
    pub suspects_agent: bool,
    /// The turn's first checkpoint has been put off.
    owes_first: bool,
}

pub struct Window {
    pub call: ItemId,
    pub grant: Option<GrantId>,
    turn: u32,
    /// Its command was being waited for when the turn was stopped. The agent may report its end before we have seen it.
    was_cut_off: bool,
    _writing: Option<Writing>,
}

struct Taken {
    snapshot: Snapshot,
    files: Vec<FileChange>,
    left_out: Vec<LeftOut>,
    /// Another conversation was writing meanwhile.
    was_shared: bool,
}

impl Tracker {
    pub fn is_watching(&self) -> bool {
        !self.windows.is_empty()
    }

    pub fn close(&mut self, which: impl Fn(&Window) -> bool) {
        self.windows.retain(|window| !which(window));
    }

    pub fn call_of(&self, grant: GrantId) -> Option<ItemId> {
        self.windows.iter().find(|window| window.grant == Some(grant)).map(|window| window.call)
    }

    pub fn grant_of(&self, call: ItemId) -> Option<Option<GrantId>> {
        self.windows.iter().find(|window| window.call == call).map(|window| window.grant)
    }

    /// When an edit last landed, if one has since the last checkpoint, or else that checkpoint.
    pub fn last_change(&self) -> Option<SystemTime> {
        self.expected
            .values()
            .map(|(_, time)| *time)
            .chain(self.last.as_ref().map(|(_, time)| *time))
            .max()
    }
}

impl Conversation {
    /// It would slow an agent's start, so it waits until that is over.
    pub(super) fn first_checkpoint(&mut self) {
        self.tracker.owes_first = true;
        if self.process.as_ref().is_none_or(|process| process.is_ready) {
            self.checkpoint_if_owed();
        }
    }

    pub(super) fn prompt_needs_checkpoint(&self) -> bool {
        let may_edit = self.process.as_ref().is_some_and(|it| it.agent.kind.may_edit_unasked);
        self.watches_between_windows() || (may_edit && self.state().draft.is_none())
    }

    pub(super) fn on_unasked(&mut self, mut what: String) {
        self.tracker.suspects_agent = true;
        if self.tracker.last.is_none() && self.watches_between_windows() {
            what.push_str(". There was no checkpoint yet, so undo may not cover it.");
        }
        self.report_unasked(what);
    }

    pub(super) fn checkpoint_if_owed(&mut self) {
        if self.tracker.owes_first {
            self.checkpoint(|_, _| {});
        }
    }

    /// Lets a call go ahead once a checkpoint holds what it might destroy.
    pub(super) fn answer_and_watch(
        &mut self,
        call: ItemId,
        grant: Option<GrantId>,
        answer: Answer,
        note: Option<String>,
    ) {
        self.checkpoint(move |conversation, taken| match taken {
            _ if !conversation.is_allowed(call) => {}
            _ if conversation.phase != Phase::Free => {
                conversation.give_up(call, "The turn was stopped before it ran.".into())
            }
            Err(failure) => {
                let message =
                    format!("The call did not run, as it could not have been undone: {failure}.");
                conversation.tell_user("failed", Notice::new(Level::Error, &message));
                conversation.give_up(call, message);
            }
            Ok(checkpoint) => {
                let checkpoint = serde_json::to_value(checkpoint).unwrap_or_default();
                if conversation
                    .commit(Input::Record(Event::Checkpointed { call, checkpoint }))
                    .is_ok()
                {
                    let (turn, writing) = (
                        conversation.state().turn,
                        Writing::begin(&conversation.project.folder, &conversation.id),
                    );
                    conversation.tracker.windows.push(Window {
                        call,
                        grant,
                        turn,
                        was_cut_off: false,
                        _writing: writing.ok(),
                    });
                    conversation.answer(call, answer, note);
                }
            }
        });
    }

    /// Keeps a change that is already accounted for from being put down to a command as well.
    pub(super) fn expect_change(&mut self, change: &FileChange) {
        // Only its time matters, to other conversations.
        drop(Writing::begin(&self.project.folder, &self.id));
        self.tracker
            .expected
            .insert(change.path.clone(), (change.after.clone(), SystemTime::now()));
    }

    pub(super) fn checkpoint(
        &mut self,
        then: impl FnOnce(&mut Self, Result<Option<SnapshotId>>) + 'static,
    ) {
        self.tracker.owes_first = false;
        self.tracker.queue.push_back(Box::new(then));
        if self.tracker.queue.len() == 1 {
            self.take_checkpoint();
        }
    }

    pub(super) fn cut_off_windows(&mut self) {
        let mut windows = std::mem::take(&mut self.tracker.windows);
        windows.iter_mut().for_each(|it| it.was_cut_off |= self.is_allowed(it.call));
        self.tracker.windows = windows;
    }

    /// The agent's commands have ended with it.
    pub(super) fn close_all_windows(&mut self) {
        let open: Vec<ItemId> = self.tracker.windows.iter().map(|window| window.call).collect();
        if !open.is_empty() {
            self.checkpoint(move |conversation, _| {
                conversation.tracker.close(|window| open.contains(&window.call))
            });
        }
    }

    /// Ends a turn's tracking. Only a background command's window outlasts it.
    pub(super) fn last_checkpoint(&mut self, then: impl FnOnce(&mut Self) + 'static) {
        let finish = |conversation: &mut Self| {
            let tracker = &mut conversation.tracker;
            tracker.close(|window| window.grant.is_none());
            (tracker.suspects_agent, tracker.owes_first) = (false, false);
            if !tracker.is_watching() {
                tracker.last = None;
                tracker.expected.clear();
            }
            then(conversation);
        };
        if self.tracker.is_watching() || self.watches_between_windows() {
            self.checkpoint(|it, _| finish(it))
        } else {
            finish(self)
        }
    }

    pub(super) fn watches_between_windows(&self) -> bool {
        self.tracker.suspects_agent && self.state().draft.is_none()
    }

    fn take_checkpoint(&mut self) {
        let (project, id, last, began) =
            (self.project.clone(), self.id.clone(), self.tracker.last.clone(), SystemTime::now());
        let steering = self.tracker.steering.clone();
        self.mailbox.offload(
            move || take(&project, &id, last, &mut lock(&steering)),
            move |conversation, taken| {
                let taken = taken.map(|taken| conversation.absorb(taken, began));
            if let (Err(failure), true) = (&taken, conversation.tracker.is_watching()) {
                let message = format!("What a command changed could not be recorded, so undo will not cover it: {failure}.");
                conversation.tell_user("undo", Notice::new(Level::Error, &message));
                conversation.note(message);
            }
                // The place in the queue is held meanwhile, so that a checkpoint which `then` asks for does not start twice.
                let then = conversation
                    .tracker
                    .queue
                    .front_mut()
                    .map(|then| std::mem::replace(then, Box::new(|_, _| {})));
                then.into_iter().for_each(|then| then(conversation, taken.clone()));
                conversation.tracker.queue.pop_front();
                if !conversation.tracker.queue.is_empty() {
                    conversation.take_checkpoint();
                }
            },
        );
    }

    fn absorb(
        &mut self,
        taken: Result<Taken, StoreError>,
        began: SystemTime,
    ) -> Option<SnapshotId> {
        let Taken { snapshot, mut files, left_out, was_shared } = match taken {
            Ok(taken) => taken,
            Err(too_large) => {
                self.editor().pin(self.anchored(
                    "undo",
                    Notice::new(
                        Level::Warning,
                        format!("Undo does not cover commands here: {too_large}."),
                    ),
                ));
                return None;
            }
        };
        let (id, since) = (snapshot.id(), self.tracker.last.take().map_or(began, |(_, time)| time));
        // What happens between turns is the user's, so nothing is compared across that time.
        self.tracker.last =
            (self.state().running || self.tracker.is_watching()).then_some((snapshot, began));
        files.retain_mut(|change| match self.tracker.expected.get(&change.path) {
            Some((content, _)) if *content == change.after => false,
            Some((content, time)) if *time < began => {
                change.before.clone_from(content);
                true
            }
            _ => true,
        });
        self.tracker.expected.retain(|_, (_, time)| *time >= began);
        self.attribute(files, left_out, was_shared, since);
        Some(id)
    }

    fn attribute(
        &mut self,
        mut files: Vec<FileChange>,
        left_out: Vec<LeftOut>,
        was_shared: bool,
        since: SystemTime,
    ) {
        let foreground = self.tracker.windows.iter().rfind(|window| {
            window.grant.is_none() || window.was_cut_off || self.is_allowed(window.call)
        });
        let (owner, is_foreground) = (
            foreground.or(self.tracker.windows.last()).map(|it| (it.call, it.turn)),
            foreground.is_some(),
        );
        let buffers = self.window.editor.buffers.borrow();
        files.retain_mut(|change| {
            let was_saved = buffers.was_saved_since(&self.project.root().join(&change.path), since);
            change.certain &= is_foreground && !was_shared && !was_saved;
            is_foreground || !was_saved
        });
        drop(buffers);
        let (call, turn) = match owner {
            Some(owner) if !files.is_empty() || !left_out.is_empty() => owner,
            None if !files.is_empty() && self.watches_between_windows() => {
                let names = visible::list(files.iter().map(|file| visible::path(&file.path)));
                let what = format!(
                    "no approval covers the changes to {names}. If they are your own, ignore this."
                );
                (self.report_unasked(what), self.state().turn)
            }
            _ => return,
        };
        self.announce(call, &files, &left_out);
        self.record(Input::Record(Event::Changed { call, turn, files, left_out }));
    }

    fn announce(&self, call: ItemId, files: &[FileChange], left_out: &[LeftOut]) {
        let paths =
            || files.iter().map(|file| &file.path).chain(left_out.iter().map(|file| &file.path));
        let notice = |level, message: String| {
            self.with_review_and_undo(Notice::new(level, message), Some(call))
        };
        self.editor().files_changed(paths().map(|path| self.project.root().join(path)));
        let steering: Vec<_> = paths()
            .filter(|path| steers(path).is_some() || is_in_git(path))
            .map(visible::path)
            .collect();
        if !steering.is_empty() {
            let message = format!(
                "A command changed {}, which can steer an agent, an editor or git later, without asking.",
                visible::list(steering)
            );
            self.tell_user("steering", notice(Level::Warning, message));
        }
        // An extension shows this in its transcript.
        if !self.editor().is_extension {
            let (count, names) = (
                visible::count(paths().count(), "file"),
                visible::list(paths().map(visible::path)),
            );
            self.editor().pin(self.anchored(
                "changed",
                notice(Level::Info, format!("A command changed {count}: {names}.")),
            ));
        }
    }
}

/// Blocks. The inner error is a workspace that is past the limits, which must not stop all work in it.
fn take(
    project: &Project,
    conversation: &str,
    last: Option<(Snapshot, SystemTime)>,
    steering: &mut SteeringFiles,
) -> Result<Result<Taken, StoreError>> {
    let snapshot = match project.store()?.snapshot() {
        Err(too_large @ StoreError::LeftOut(_)) => return Ok(Err(too_large)),
        snapshot => snapshot?,
    };
    let (files, mut left_out) =
        last.as_ref().map(|(earlier, _)| snapshot.changes_since(earlier)).unwrap_or_default();
    let now =
        SteeringFiles::find(project.root(), &project.setup.folders.home, |it| steers(it).is_some());
    let earlier = std::mem::replace(steering, now);
    for path in steering.changed_since(&earlier).filter(|_| last.is_some()) {
        let why = if is_in_git(path) { Why::InGit } else { Why::Ignored };
        let is_covered = why == Why::Ignored && snapshot.content(path) != Err(why);
        if !is_covered && left_out.iter().all(|file| file.path != path) {
            left_out.push(LeftOut { path: path.into(), why });
        }
    }
    let was_shared =
        last.is_some_and(|(_, since)| writers::others_since(&project.folder, conversation, since));
    Ok(Ok(Taken { snapshot, files, left_out, was_shared }))
}
