//! The commands that are running, and when the journal must catch up with what they have changed.

mod attribution;
mod checkpoints;
mod held;
mod hooks;
mod live;
mod questions;
pub mod report;
mod run;
mod runs;
mod sorting;
mod stopped;
mod taps;

use std::os::unix::process::ExitStatusExt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use attribution::Attribution;
use checkpoints::{Checkpoints, Means, Taken};
use countersign_agents::{Answer, Hook, RequestId};
use countersign_core::action::Mode;
use countersign_core::change::FileChange;
use countersign_core::draft::Ran;
use countersign_core::event::{CallOutcome, Confinement, Event, ItemId};
use countersign_core::hook::Outcome;
use countersign_core::limits::SANDBOX_PROBE_TIME;
use countersign_core::visible;
use countersign_host::checkpoint::SnapshotId;
use countersign_host::watch::{self, Source, Watch};
use countersign_host::{network, shell};
use countersign_protocol::Level;
use held::Held;
use hooks::Hooks;
use live::Live;
pub use questions::Question;
use questions::{Asker, Questions};
pub use run::{Run, for_broker};
use runs::Runs;
use sorting::Author;
pub use sorting::Step;
use stopped::Stopped;

use super::agent::{Agent, Process};
use super::context::{Context, Effect};
use super::test_runs;
use crate::editor::Notice;
use crate::failure::{Failure, Result};
use crate::mailbox::Mailbox;

/// How long an agent takes from opening its session to asking the model, in a large repository.
const FIRST_REQUEST_TIME: Duration = Duration::from_millis(300);

pub struct Commands {
    mailbox: Mailbox<Message>,
    pub runs: Runs,
    checkpoints: Checkpoints<Then>,
    pub questions: Questions,
    pub held: Held,
    pub hooks: Hooks,
    pub stopped: Stopped,
    pub live: Live,
    attribution: Attribution,
    /// The watch on the agent's own process, which is kept until the turn's end even if the agent has gone.
    agent_watch: Option<Watch>,
    /// The first checkpoint waits until the agent has started, so that the two do not compete.
    needs_first_checkpoint: bool,
    /// The turn is being stopped, so nothing more may start.
    is_stopped: bool,
}

pub enum Message {
    Checkpoint(Taken),
    /// With the time at which the watch began.
    Watched(Source, SystemTime, watch::Event),
    Network(Arc<Asker>, network::Event),
    FirstCheckpointDue,
    Held(Vec<Step>),
    HookEnded(ItemId, Outcome),
    Live(live::Message),
    /// A background command that was granted as its turn ended has had time to start.
    StartTimeUp(ItemId),
    /// The agent hears of the command's end only now, so that its next edit does not count as tested.
    RanInDraft(Ran, Option<(shell::Release, Source)>),
}

/// What waits for a checkpoint.
enum Then {
    Nothing,
    Start(Box<Run>, Option<String>),
    /// These runs are over. The agent hears of an end only now, so that its next call is not mistaken for this one.
    End(Vec<ItemId>, Author, Option<(shell::Release, Source, Option<String>)>),
    StartHook(Box<(Run, Hook)>),
    EndHook(ItemId, Outcome),
    SendPrompts,
    EndTurn,
}

impl Commands {
    pub fn new(mailbox: Mailbox<Message>) -> Self {
        Self {
            checkpoints: Checkpoints::new(mailbox.of(Message::Checkpoint)),
            held: Held::new(mailbox.of(Message::Held)),
            hooks: Hooks::new(mailbox.of(|(call, outcome)| Message::HookEnded(call, outcome))),
            stopped: Stopped::default(),
            live: Live::new(mailbox.of(Message::Live)),
            mailbox,
            runs: Runs::default(),
            questions: Questions::default(),
            attribution: Attribution::default(),
            agent_watch: None,
            needs_first_checkpoint: false,
            is_stopped: false,
        }
    }

    pub fn follow(&mut self, cx: &mut Context, agent: &mut Agent) {
        for (call, hook) in self.hooks.take_ready(cx) {
            self.prepare_hook(cx, agent, call, hook);
        }
        self.questions.follow(cx);
        self.live.follow(cx, &self.runs);
    }

    pub fn last_change(&self) -> Option<SystemTime> {
        self.checkpoints.last_change()
    }

    /// Returns a question that a running command has for the user.
    pub fn handle(
        &mut self,
        cx: &mut Context,
        agent: &mut Agent,
        message: Message,
    ) -> Option<Question> {
        match message {
            Message::FirstCheckpointDue => self.take_first_checkpoint(cx),
            Message::RanInDraft(ran, release) => {
                cx.record(Event::DraftRan(ran));
                cx.effects.push_back(Effect::DraftChanged);
                if let Some((release, source)) = release {
                    release.with_remark(self.questions.take_remark(source));
                }
            }
            Message::Held(steps) => self.held.found(steps),
            Message::HookEnded(call, outcome) => match self.runs.of_call(call) {
                Some(run) if run.may_write() => self.checkpoint(cx, Then::EndHook(call, outcome)),
                _ => self.end_hook(cx, agent, call, outcome),
            },
            Message::Live(message) => self.live.handle(cx, message),
            Message::Network(asker, network::Event::Listens(port)) => {
                if let Source::Command { call, .. } = asker.source {
                    self.live.on_listening(cx, call, port);
                }
            }
            Message::StartTimeUp(call) => self.runs.revoke(agent, call),
            Message::Network(asker, network::Event::Wants(request, answer)) => {
                return Some(self.questions.about_connection(cx, &asker, request, answer));
            }
            Message::Network(asker, network::Event::Flooded) => {
                self.questions.note_flood(cx, &asker)
            }
            Message::Network(asker, network::Event::Ended) => {
                self.questions.withdraw(cx, asker.source)
            }
            Message::Checkpoint(taken) => self.on_checkpoint(cx, agent, taken),
            Message::Watched(source, began, watch::Event::Changed(changes, receipt)) => {
                self.checkpoints.expect_watched(&changes);
                // A command in the background may not end for hours.
                if self.held.note(cx, &changes)
                    && !self.runs.iter().any(|it| cx.is_allowed(it.call))
                {
                    self.held.search(cx, Author::default(), None);
                }
                self.attribution.of_watch(cx, &self.runs, source, began, changes);
                if cx.log.is_written() {
                    receipt.journalled();
                }
            }
            Message::Watched(source, _, watch::Event::WouldLose(file, permission)) => {
                let run = self.runs.of_source(source);
                let title = run.map_or(cx.state().agent.clone(), |run| run.line.clone());
                return Some(self.questions.about_loss(cx, source, title, file, permission));
            }
            Message::Watched(source, _, watch::Event::Ended) => {
                self.attribution.reports.tell(cx);
                self.questions.withdraw(cx, source);
            }
        }
        None
    }

    fn on_checkpoint(&mut self, cx: &mut Context, agent: &mut Agent, taken: Taken) {
        let (then, taken) = self.checkpoints.absorb(cx, taken);
        let taken = taken.transpose().map(|taken| match taken? {
            Ok((id, found)) => {
                self.attribution.of_checkpoint(cx, &self.runs, found);
                Some(id)
            }
            Err(too_large) => {
                let message = format!("Undo does not cover commands here: {too_large}.");
                cx.editor.pin(cx.anchored("undo", Notice::new(Level::Warning, message)));
                None
            }
        });
        if let (Err(failure), true) = (&taken, self.runs.need_checkpoints()) {
            let message = format!(
                "What a command changed could not be recorded, so undo will not cover it: {failure}."
            );
            cx.tell_user("undo", Notice::new(Level::Error, &message));
            cx.note(message);
        }
        self.attribution.reports.tell(cx);
        let id = taken.as_ref().ok().copied().flatten();
        match then {
            Some(Then::Start(run, note)) => self.start_now(cx, agent, *run, note, taken),
            Some(Then::End(calls, author, release)) => {
                self.runs.retain(|it| !calls.contains(&it.call));
                let release = release.map(|(release, source, stopped)| {
                    let remarks = self.questions.take_remark(source).into_iter().chain(stopped);
                    (release, visible::joined(remarks, " Also, "))
                });
                self.held.search(cx, author, release);
                self.note_checkpoint(cx, id);
            }
            Some(Then::StartHook(prepared)) => {
                self.start_hook(cx, agent, *prepared, taken.err());
                self.note_checkpoint(cx, id);
            }
            Some(Then::EndHook(call, outcome)) => {
                self.end_hook(cx, agent, call, outcome);
                self.note_checkpoint(cx, id);
            }
            Some(Then::EndTurn) => {
                self.finish_turn(cx);
                self.note_checkpoint(cx, id);
            }
            Some(Then::SendPrompts) => {
                self.note_checkpoint(cx, id);
                cx.effects.push_back(Effect::SendPrompts);
            }
            Some(Then::Nothing) | None => self.note_checkpoint(cx, id),
        }
        if !cx.state().running && !self.runs.may_write() {
            self.checkpoints.forget();
        }
    }

    /// Journals whose work follows a new checkpoint, so that a restart finds what was never compared with it.
    fn note_checkpoint(&self, cx: &mut Context, id: Option<SnapshotId>) {
        let run = self.runs.iter().rfind(|run| run.needs_checkpoints());
        match (run.map(|run| run.call).or(self.attribution.suspects_agent.then_some(0)), id) {
            (Some(call), Some(id)) => cx.record(checkpointed(call, Some(id))),
            (None, _) if cx.state().checkpoint.is_some() => cx.record(checkpointed(0, None)),
            _ => {}
        }
    }

    pub fn begin_turn(&mut self, cx: &Context, agent: &Agent) {
        (self.is_stopped, self.attribution.unasked) = (false, None);
        self.follow_agent(cx, agent);
        if agent.is_ready() {
            self.take_first_checkpoint(cx);
        }
    }

    fn follow_agent(&mut self, cx: &Context, agent: &Agent) {
        let process = agent.process().filter(|_| cx.mode() != Mode::Draft);
        let watched = process.and_then(|it| it.watched.as_ref());
        if let Some(process) = agent.process() {
            process.broker.mend_wrapper();
        }
        if let Some((watcher, _)) = watched {
            watcher.begin_turn(cx.state().turn);
        }
        self.agent_watch = watched.map(|(_, watch)| watch.clone());
        let unwatched = process.filter(|_| watched.is_none());
        self.attribution.suspects_agent =
            unwatched.is_some_and(|it| !it.profile.kind.wraps_commands);
        self.needs_first_checkpoint = unwatched.is_some();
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
        let process = agent.process();
        // The agent may have been started again in the middle of the turn.
        self.agent_watch = process.and_then(|it| Some(it.watched.as_ref()?.1.clone()));
        let may_edit = self.agent_watch.is_none()
            && process.is_some_and(|it| it.profile.kind.may_edit_unasked);
        self.attribution.suspects_agent |= may_edit && cx.workplace.is_real();
        match self.attribution.suspects_agent {
            true => self.checkpoint(cx, Then::SendPrompts),
            false => cx.effects.push_back(Effect::SendPrompts),
        }
    }

    pub fn note_unasked(&mut self, cx: &mut Context, mut what: String) {
        self.attribution.suspects_agent = cx.workplace.is_real() && self.agent_watch.is_none();
        if self.attribution.suspects_agent && !self.checkpoints.has_one() {
            what.push_str(". There was no checkpoint yet, so undo may not cover it.");
        }
        self.attribution.unasked = Some(cx.report_unasked(what));
    }

    /// Keeps changes that are already accounted for from being put down to a command as well.
    pub fn expect(&mut self, changes: &[FileChange]) {
        for change in changes {
            self.checkpoints.expect(change.path.clone(), change.after.clone());
        }
    }

    /// Lets an allowed call go ahead, once it is watched or a checkpoint holds what it might destroy.
    pub fn start(
        &mut self,
        cx: &mut Context,
        agent: &mut Agent,
        mut run: Run,
        note: Option<String>,
    ) {
        let Some(process) = agent.process() else { return };
        self.held.shadows = process.broker.shadows().filter(|_| cx.workplace.is_real()).cloned();
        if let Err(error) = taps::listen_to(&self.mailbox, cx, process, &mut run) {
            if let Some(grant) = run.grant_id() {
                process.broker.grants().revoke(grant);
            }
            return agent.give_up(
                cx,
                run.call,
                format!("The command did not run, as it could not be confined: {error}."),
            );
        }
        if let Some(grant) = run.grant_id() {
            // The agent takes longer to start a command than this does, so it must not compete with the sync.
            cx.syncs.release(process.broker.expect(grant));
        }
        // What the agent wrote before it runs a command itself is not that command's.
        match run.needs_checkpoints() || run.may_write() && run.grant.is_none() {
            true => self.checkpoint(cx, Then::Start(Box::new(run), note)),
            false => self.start_now(cx, agent, run, note, Ok(None)),
        }
    }

    fn prepare_hook(&mut self, cx: &mut Context, agent: &mut Agent, call: ItemId, hook: Hook) {
        let Some(process) = agent.process() else { return };
        if hook.only_notifies {
            return self.hooks.start(cx, process, (call, hook), None);
        }
        self.held.shadows = process.broker.shadows().filter(|_| cx.workplace.is_real()).cloned();
        let run = hooks::run_of(cx, process, call, &hook).and_then(|mut run| {
            taps::listen_to(&self.mailbox, cx, process, &mut run)
                .map(|()| run)
                .map_err(|error| error.to_string())
        });
        match run {
            Ok(run) if run.needs_checkpoints() => {
                self.checkpoint(cx, Then::StartHook(Box::new((run, hook))))
            }
            Ok(run) => self.start_hook(cx, agent, (run, hook), None),
            Err(why) => self.hooks.answer(agent, call, Outcome::not_run(why)),
        }
    }

    /// `failure` is that of the checkpoint that it waited for.
    fn start_hook(
        &mut self,
        cx: &Context,
        agent: &mut Agent,
        (run, hook): (Run, Hook),
        failure: Option<Failure>,
    ) {
        match (agent.process(), failure) {
            (Some(process), None) => {
                self.hooks.start(cx, process, (run.call, hook), Some(&run));
                self.runs.add(run);
            }
            (_, failure) => {
                let why = failure.map_or("it was stopped".into(), |it| {
                    format!("it could not have been undone ({it})")
                });
                self.hooks.answer(agent, run.call, Outcome::not_run(why));
            }
        }
    }

    fn end_hook(
        &mut self,
        cx: &mut Context,
        agent: &mut Agent,
        call: ItemId,
        mut outcome: Outcome,
    ) {
        if let Some(run) = self.runs.take(call) {
            let refused = self.questions.take_remark(Source::Command { call, turn: run.turn });
            hooks::note_hindrance(&run, refused, &mut outcome);
            match run.may_write() {
                true => self.held.search(cx, run.author(), None),
                false => cx.effects.push_back(Effect::DraftChanged),
            }
        }
        self.hooks.answer(agent, call, outcome);
    }

    pub fn withdraw_hook(&mut self, id: &RequestId) {
        let run = self.hooks.withdraw(id).and_then(|call| self.runs.of_call(call));
        if let Some(grant) = run.and_then(|it| it.grant.as_ref()) {
            grant.stop("");
        }
    }

    pub fn on_shell_event(&mut self, cx: &Context, event: shell::Event) {
        let (grant, exit) = match event {
            shell::Event::Exited { grant, status, lingering, release } => {
                (grant, Some((status, lingering, release)))
            }
            shell::Event::LingeringEnded { grant } => (grant, None),
            shell::Event::Ungranted { .. } | shell::Event::Hook { .. } => return,
        };
        self.live.on_end(grant, exit.as_ref().map(|(status, lingers, _)| (*status, *lingers)));
        let Some(run) = self.runs.of_grant(grant) else { return };
        let (call, author) = (run.call, run.author());
        match (run.may_write(), exit) {
            (true, None) => self.checkpoint(cx, Then::End(vec![call], author, None)),
            (true, Some((status, is_lingering, release))) => {
                let ended = if is_lingering { Vec::new() } else { vec![call] };
                let stopped = self.stopped.on_exit(cx, run, status.success());
                self.checkpoint(
                    cx,
                    Then::End(
                        ended,
                        author,
                        Some((release, Source::Command { call, turn: run.turn }, stopped)),
                    ),
                );
            }
            (false, Some((status, _, release))) => {
                let Some(mut run) = self.runs.take(call) else { return };
                // A command that was stopped may have had more to test.
                if status.signal().is_some() {
                    run.tests = run.tests.map(|tests| tests.unfinished());
                }
                self.record_in_draft(cx, run, shell::exit_code(status), Some(release));
            }
            (false, None) => {}
        }
    }

    /// The agent has a call's result. A command that it sent to the background may still be running. Returns what the
    /// transcript is to say.
    pub fn on_finished(
        &mut self,
        cx: &Context,
        agent: &Agent,
        call: ItemId,
        succeeded: bool,
        output: String,
    ) -> (CallOutcome, String) {
        self.settle_run(cx, agent, call, succeeded, &output);
        match self.live.on_answered(cx, call, succeeded) {
            Some(own) => own,
            None if succeeded => (CallOutcome::Done, output),
            // What the agent says then is meant for the model.
            None if self.is_stopped => (CallOutcome::Interrupted, String::new()),
            None => (CallOutcome::Failed, output),
        }
    }

    fn settle_run(
        &mut self,
        cx: &Context,
        agent: &Agent,
        call: ItemId,
        succeeded: bool,
        output: &str,
    ) {
        self.stopped.on_output(
            cx,
            call,
            output,
            agent.process().is_some_and(Process::can_leave_sandbox),
        );
        let Some(run) = self.runs.of_call(call) else { return };
        match run.grant_id() {
            None if run.may_write() => {
                self.checkpoint(cx, Then::End(vec![call], run.author(), None))
            }
            None => {
                if let Some(run) = self.runs.take(call) {
                    self.record_in_draft(cx, run, i32::from(!succeeded), None);
                }
            }
            Some(_) if !succeeded => self.runs.revoke(agent, call),
            _ => {}
        }
    }

    /// Voids what was granted and has not started. With `cuts_off`, the user has stopped what is running.
    pub fn stop(&mut self, cx: &Context, agent: &Agent, cuts_off: bool) {
        self.is_stopped = true;
        self.stopped.end_turn();
        for call in self.runs.revoke_foreground(cx, agent) {
            self.mailbox.after(SANDBOX_PROBE_TIME, Message::StartTimeUp(call));
        }
        if cuts_off {
            self.runs.cut_off(cx);
        }
    }

    /// Blocks, so it is only for when the server exits.
    pub fn flush_watches(&self) {
        self.watches().for_each(Watch::flush);
    }

    pub fn watches(&self) -> impl Iterator<Item = &Watch> {
        self.runs.iter().flat_map(|run| &run.watch).chain(&self.agent_watch)
    }

    /// The agent's commands have ended with it.
    pub fn end_all(&mut self, cx: &mut Context) {
        self.live.end_all(cx);
        self.hooks.forget_all();
        self.runs.retain(Run::may_write);
        let calls = Vec::from_iter(self.runs.iter().map(|run| run.call));
        if !calls.is_empty() {
            self.checkpoint(cx, Then::End(calls, Author::default(), None));
        }
    }

    /// [`Effect::TurnRecorded`] follows. Only a background command outlasts its turn.
    pub fn end_turn(&mut self, cx: &mut Context) {
        match self.runs.may_write() || self.attribution.suspects_agent || self.agent_watch.is_some()
        {
            true => self.checkpoint(cx, Then::EndTurn),
            false => self.finish_turn(cx),
        }
    }

    fn finish_turn(&mut self, cx: &mut Context) {
        self.runs.retain(|run| run.grant.is_some());
        if self.runs.may_write() {
            self.held.search(cx, Author::default(), None);
        }
        (self.attribution.suspects_agent, self.needs_first_checkpoint) = (false, false);
        if !self.runs.may_write() {
            self.checkpoints.forget();
        }
        cx.effects.push_back(Effect::TurnRecorded);
    }

    fn checkpoint(&mut self, cx: &Context, then: Then) {
        let starting = match &then {
            Then::Start(run, _) => Some(&**run),
            Then::StartHook(prepared) => Some(&prepared.0),
            _ => None,
        };
        let takes_checkpoint = std::mem::take(&mut self.needs_first_checkpoint)
            || self.attribution.suspects_agent
            || self.runs.iter().chain(starting).any(Run::needs_checkpoints);
        self.checkpoints.request(
            cx,
            then,
            Means { watches: self.watches().cloned().collect(), takes_checkpoint },
        );
    }

    fn start_now(
        &mut self,
        cx: &mut Context,
        agent: &mut Agent,
        run: Run,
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
            Ok(id) if id.is_some() && cx.commit(checkpointed(call, id).into()).is_err() => {}
            Ok(_) => {
                let placeholder = run.grant.as_ref().map(|grant| grant.placeholder.clone());
                let answer =
                    placeholder.map_or(Answer::Allow, |placeholder| Answer::Run { placeholder });
                if let Some(process) = agent.process() {
                    self.live.begin(cx, process, &run);
                }
                agent.answer(call, answer, note);
                self.runs.add(run);
            }
        }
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
            let folder = run.folder(cx);
            let Run { line, began, tests, call, turn, .. } = run;
            let release = release.map(|it| (it, Source::Command { call, turn }));
            let ended = test_runs::Ended { line, folder, began, status, tests };
            self.mailbox
                .offload(move || Message::RanInDraft(test_runs::ran(&draft, ended), release));
        }
    }
}

fn checkpointed(call: ItemId, id: Option<SnapshotId>) -> Event {
    Event::Checkpointed {
        call,
        checkpoint: serde_json::to_value(id).unwrap_or_default(),
        outlasts_call: true,
    }
}
