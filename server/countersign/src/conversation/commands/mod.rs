//! The commands that are running, and whose each change to the workspace is.
//!
//! What changes between two checkpoints is put down to the command that was running. With none, a change is the user's,
//! unless this agent can act without asking or has been seen to.

mod checkpoints;
mod run;

use std::os::unix::process::ExitStatusExt;
use std::time::{Duration, SystemTime};

use checkpoints::{Checkpoints, Found, Taken};
use countersign_agents::Answer;
use countersign_core::action::Mode;
use countersign_core::change::FileChange;
use countersign_core::draft::Ran;
use countersign_core::event::{Confinement, Event, ItemId};
use countersign_core::visible;
use countersign_host::checkpoint::SnapshotId;
use countersign_host::paths::is_in_git;
use countersign_host::shell;
use countersign_host::writers::Writing;
use countersign_policy::blocked;
use countersign_policy::files::steers;
use countersign_protocol::{Level, Problem};
pub use run::{Run, for_broker};

use super::agent::Agent;
use super::context::{Context, Effect};
use super::test_runs;
use crate::editor::Notice;
use crate::failure::Result;
use crate::mailbox::Mailbox;

/// How long an agent takes from opening its session to asking the model, in a large repository.
const FIRST_REQUEST_TIME: Duration = Duration::from_millis(300);

pub struct Commands {
    mailbox: Mailbox<Message>,
    runs: Vec<Run>,
    checkpoints: Checkpoints<Then>,
    /// For this turn: the agent can act without asking, or has been seen to.
    suspects_agent: bool,
    /// The first checkpoint waits until the agent has started, so that the two do not compete.
    needs_first_checkpoint: bool,
    /// The turn is being stopped, so nothing more may start.
    is_stopped: bool,
}

pub enum Message {
    Checkpoint(Taken),
    FirstCheckpointDue,
    /// The agent hears of the command's end only now, so that its next edit does not count as tested.
    RanInDraft(Ran, Option<shell::Release>),
}

/// What waits for a checkpoint.
enum Then {
    Nothing,
    Start(Box<Run>, Option<String>),
    /// These runs are over. The agent hears of an end only now, so that its next call is not mistaken for this one.
    End(Vec<ItemId>, Option<shell::Release>),
    SendPrompts,
    EndTurn,
}

impl Commands {
    pub fn new(mailbox: Mailbox<Message>) -> Self {
        Self {
            checkpoints: Checkpoints::new(mailbox.of(Message::Checkpoint)),
            mailbox,
            runs: Vec::new(),
            suspects_agent: false,
            needs_first_checkpoint: false,
            is_stopped: false,
        }
    }

    /// Whether something runs that can change the real workspace.
    pub fn is_watching(&self) -> bool {
        self.runs.iter().any(Run::is_watched)
    }

    pub fn last_change(&self) -> Option<SystemTime> {
        self.checkpoints.last_change()
    }

    pub fn handle(&mut self, cx: &mut Context, agent: &mut Agent, message: Message) {
        match message {
            Message::FirstCheckpointDue => self.take_first_checkpoint(cx),
            Message::RanInDraft(ran, _release) => cx.record(Event::DraftRan(ran)),
            Message::Checkpoint(taken) => {
                let (then, taken) = self.checkpoints.absorb(cx, taken);
                let taken = taken.map(|taken| match taken {
                    Ok((id, found)) => {
                        self.attribute(cx, found);
                        Some(id)
                    }
                    Err(too_large) => {
                        let message = format!("Undo does not cover commands here: {too_large}.");
                        cx.editor.pin(cx.anchored("undo", Notice::new(Level::Warning, message)));
                        None
                    }
                });
                if let (Err(failure), true) = (&taken, self.is_watching()) {
                    let message = format!(
                        "What a command changed could not be recorded, so undo will not cover it: {failure}."
                    );
                    cx.tell_user("undo", Notice::new(Level::Error, &message));
                    cx.note(message);
                }
                match then {
                    Some(Then::Start(run, note)) => {
                        self.start_watched(cx, agent, *run, note, taken)
                    }
                    Some(Then::End(calls, _release)) => {
                        self.runs.retain(|it| !calls.contains(&it.call))
                    }
                    Some(Then::SendPrompts) => cx.effects.push_back(Effect::SendPrompts),
                    Some(Then::EndTurn) => self.finish_turn(cx),
                    Some(Then::Nothing) | None => {}
                }
                if !cx.state().running && !self.is_watching() {
                    self.checkpoints.forget();
                }
            }
        }
    }

    pub fn begin_turn(&mut self, cx: &Context, agent: &Agent) {
        let process = agent.process().filter(|_| cx.state().mode != Mode::Draft);
        self.is_stopped = false;
        self.suspects_agent = process.is_some_and(|it| !it.profile.kind.wraps_commands);
        self.needs_first_checkpoint = process.is_some();
        if agent.is_ready() {
            self.take_first_checkpoint(cx);
        }
    }

    pub fn take_first_checkpoint(&mut self, cx: &Context) {
        if self.needs_first_checkpoint {
            self.checkpoint(cx, Then::Nothing);
        }
    }

    pub fn take_first_checkpoint_soon(&self) {
        self.mailbox.after(FIRST_REQUEST_TIME, Message::FirstCheckpointDue);
    }

    /// What an agent that may edit unasked wrote during the turn's first checkpoint would pass for the user's.
    pub fn clear_for_prompts(&mut self, cx: &mut Context, agent: &Agent) {
        let may_edit = agent.process().is_some_and(|it| it.profile.kind.may_edit_unasked);
        match cx.workplace.is_real() && (self.suspects_agent || may_edit) {
            true => self.checkpoint(cx, Then::SendPrompts),
            false => cx.effects.push_back(Effect::SendPrompts),
        }
    }

    pub fn note_unasked(&mut self, cx: &mut Context, mut what: String) {
        self.suspects_agent = cx.workplace.is_real();
        if self.suspects_agent && !self.checkpoints.has_one() {
            what.push_str(". There was no checkpoint yet, so undo may not cover it.");
        }
        cx.report_unasked(what);
    }

    /// Keeps changes that are already accounted for from being put down to a command as well.
    pub fn expect(&mut self, cx: &Context, changes: &[FileChange]) {
        // Other conversations go by the time at which this mark was last dropped.
        drop(Writing::begin(&cx.project.folder, &cx.id));
        for change in changes {
            self.checkpoints.expect(change.path.clone(), change.after.clone());
        }
    }

    /// Lets an allowed call go ahead, once a checkpoint holds what it might destroy.
    pub fn start(&mut self, cx: &Context, agent: &mut Agent, run: Run, note: Option<String>) {
        if let Some((process, grant)) = agent.process().zip(run.grant_id()) {
            process.broker.expect(grant);
        }
        match run.is_watched() {
            true => self.checkpoint(cx, Then::Start(Box::new(run), note)),
            false => self.answer(agent, run, note),
        }
    }

    pub fn on_shell_event(&mut self, cx: &Context, event: shell::Event) {
        let (grant, exit) = match event {
            shell::Event::Exited { grant, status, lingering, release } => {
                (grant, Some((status, lingering, release)))
            }
            shell::Event::LingeringEnded { grant } => (grant, None),
            shell::Event::Ungranted { .. } => return,
        };
        let Some(index) = self.runs.iter().position(|it| it.grant_id() == Some(grant)) else {
            return;
        };
        let call = self.runs[index].call;
        match (self.runs[index].is_watched(), exit) {
            (true, None) => self.checkpoint(cx, Then::End(vec![call], None)),
            (true, Some((_, is_lingering, release))) => {
                let ended = if is_lingering { Vec::new() } else { vec![call] };
                self.checkpoint(cx, Then::End(ended, Some(release)));
            }
            (false, Some((status, _, release))) => {
                let mut run = self.runs.remove(index);
                // A command that was stopped may have had more to test.
                if status.signal().is_some() {
                    run.tests = run.tests.map(|tests| tests.unfinished());
                }
                self.record_in_draft(cx, run, shell::exit_code(status), Some(release));
            }
            (false, None) => {}
        }
    }

    /// The agent has a call's result. A command that it sent to the background may still be running.
    pub fn on_finished(
        &mut self,
        cx: &Context,
        agent: &Agent,
        call: ItemId,
        succeeded: bool,
        output: &str,
    ) {
        let confinement = cx.state().calls.get(&call).and_then(|call| call.confinement());
        if confinement == Some(Confinement::Workspace)
            && let Some(explanation) = blocked::explain_blocked(output)
        {
            let notice = Notice::new(Level::Warning, explanation);
            cx.tell_user("blocked", Notice { problem: Some(Problem::Config), ..notice });
        }
        let Some(index) = self.runs.iter().position(|run| run.call == call) else { return };
        match (self.runs[index].grant_id(), agent.process()) {
            (None, _) if self.runs[index].is_watched() => {
                self.checkpoint(cx, Then::End(vec![call], None))
            }
            (None, _) => {
                let run = self.runs.remove(index);
                self.record_in_draft(cx, run, i32::from(!succeeded), None);
            }
            (Some(grant), Some(process)) if !succeeded && process.broker.grants().revoke(grant) => {
                self.runs.remove(index);
            }
            _ => {}
        }
    }

    /// Voids what was granted and has not started. With `cuts_off`, the user has stopped what is running.
    pub fn stop(&mut self, cx: &Context, agent: &Agent, cuts_off: bool) {
        self.is_stopped = true;
        let unused = agent.process().map(|it| it.broker.revoke_all()).unwrap_or_default();
        self.runs.retain(|run| run.grant_id().is_none_or(|grant| !unused.contains(&grant)));
        for run in &mut self.runs {
            run.was_cut_off |= cuts_off && cx.is_allowed(run.call);
        }
    }

    /// The agent's commands have ended with it.
    pub fn end_all(&mut self, cx: &Context) {
        self.runs.retain(Run::is_watched);
        if !self.runs.is_empty() {
            self.checkpoint(cx, Then::End(self.runs.iter().map(|run| run.call).collect(), None));
        }
    }

    /// [`Effect::EndRound`] follows. Only a background command outlasts its turn.
    pub fn end_turn(&mut self, cx: &mut Context) {
        match self.is_watching() || self.suspects_agent {
            true => self.checkpoint(cx, Then::EndTurn),
            false => self.finish_turn(cx),
        }
    }

    fn finish_turn(&mut self, cx: &mut Context) {
        self.runs.retain(|run| run.grant.is_some());
        (self.suspects_agent, self.needs_first_checkpoint) = (false, false);
        if !self.is_watching() {
            self.checkpoints.forget();
        }
        cx.effects.push_back(Effect::EndRound);
    }

    fn checkpoint(&mut self, cx: &Context, then: Then) {
        self.needs_first_checkpoint = false;
        self.checkpoints.request(cx, then);
    }

    fn start_watched(
        &mut self,
        cx: &mut Context,
        agent: &mut Agent,
        mut run: Run,
        note: Option<String>,
        checkpoint: Result<Option<SnapshotId>>,
    ) {
        let call = run.call;
        match checkpoint {
            _ if !cx.is_allowed(call) => {}
            _ if self.is_stopped => {
                agent.give_up(cx, call, "The turn was stopped before it ran.".into())
            }
            Err(failure) => {
                let message =
                    format!("The call did not run, as it could not have been undone: {failure}.");
                cx.tell_user("failed", Notice::new(Level::Error, &message));
                agent.give_up(cx, call, message);
            }
            Ok(checkpoint) => {
                let checkpoint = serde_json::to_value(checkpoint).unwrap_or_default();
                if cx.commit(Event::Checkpointed { call, checkpoint }.into()).is_ok() {
                    run.writing = Writing::begin(&cx.project.folder, &cx.id).ok();
                    self.answer(agent, run, note);
                }
            }
        }
    }

    fn answer(&mut self, agent: &mut Agent, run: Run, note: Option<String>) {
        let placeholder = run.grant.as_ref().map(|grant| grant.placeholder.clone());
        let answer = placeholder.map_or(Answer::Allow, |placeholder| Answer::Run { placeholder });
        agent.answer(run.call, answer, note);
        self.runs.push(run);
    }

    fn record_in_draft(
        &self,
        cx: &Context,
        run: Run,
        status: i32,
        release: Option<shell::Release>,
    ) {
        let Some(draft) = cx.workplace.draft().cloned() else { return };
        if run.confinement != Confinement::ReadOnly {
            let Run { line, tests, .. } = run;
            self.mailbox.offload(move || {
                Message::RanInDraft(test_runs::ran(&draft, &line, status, tests), release)
            });
        }
    }

    fn attribute(&self, cx: &mut Context, Found { mut files, left_out, since, was_shared }: Found) {
        let mut watched = self.runs.iter().filter(|run| run.is_watched());
        let is_awaited =
            |run: &&Run| run.grant.is_none() || run.was_cut_off || cx.is_allowed(run.call);
        let foreground = watched.clone().rfind(is_awaited);
        files.retain_mut(|change| {
            let path = cx.project.root().join(&change.path);
            let was_saved = cx.editor.buffers.borrow().was_saved_since(&path, since);
            change.certain &= foreground.is_some() && !was_shared && !was_saved;
            foreground.is_some() || !was_saved
        });
        let (call, turn) = match foreground.or(watched.next_back()) {
            Some(run) if !files.is_empty() || !left_out.is_empty() => (run.call, run.turn),
            None if !files.is_empty() && self.suspects_agent => {
                let names = visible::list(files.iter().map(|file| visible::path(&file.path)));
                let what = format!(
                    "no approval covers the changes to {names}. If they are your own, ignore this."
                );
                (cx.report_unasked(what), cx.state().turn)
            }
            _ => return,
        };
        let paths = || files.iter().map(|it| &it.path).chain(left_out.iter().map(|it| &it.path));
        cx.editor.files_changed(paths().map(|path| cx.project.root().join(path)));
        let steering = paths().filter(|path| steers(path).is_some() || is_in_git(path));
        let steering = visible::list(steering.map(visible::path));
        if !steering.is_empty() {
            let message = format!(
                "A command changed {steering}, which can steer an agent, an editor or git later, without asking."
            );
            cx.tell_user("steering", cx.undoable(Level::Warning, &message, Some(call)));
        }
        let (count, names) =
            (visible::count(paths().count(), "file"), visible::list(paths().map(visible::path)));
        let changed =
            cx.undoable(Level::Info, &format!("A command changed {count}: {names}."), Some(call));
        cx.editor.pin_for_plain_editor(cx.anchored("changed", changed));
        cx.record(Event::Changed { call, turn, files, left_out });
    }
}
