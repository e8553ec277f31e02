//! One conversation: a coordinator over parts that each own their state, and that never see it.
//!
//! This file answers its `messages`, and `turn` has how a turn begins and ends. `calls` takes each tool call
//! from the `agent`, through the `gate` and `approvals`, to `commands`, the `writer` or `delegation`.

mod agent;
mod ahead;
mod allowing;
mod always;
mod approvals;
mod calls;
mod check;
mod commands;
mod context;
mod delegation;
mod drafts;
mod edit;
mod ending;
mod entry;
mod examining;
mod fork;
mod gate;
mod hand_over;
mod judge;
mod lending;
mod loading;
mod log;
mod messages;
mod past;
mod prompts;
mod recovery;
mod refusing;
mod scope;
mod speech;
mod steering;
mod switch;
mod test_runs;
mod turn;
mod workplace;
mod writer;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;

use agent::Agent;
pub use approvals::{Approvals, DraftReview, FileId, Subject, Verb, Waiting};
use calls::Calls;
pub use check::{Checked, check};
pub use context::Context;
use context::Effect;
use countersign_agents::{COMPACT, Prompt};
use countersign_core::action::Mode;
use countersign_core::decide::{self, Refusal};
use countersign_core::event::{Event, ItemId, TurnOutcome};
use countersign_core::state::State;
use countersign_core::transcript::Item;
use countersign_host::shell::Output;
use countersign_protocol::{ConversationRef, Level, RunAgain, RunningCommand, Settings, StartTurn};
pub use delegation::Task;
pub use drafts::Summary;
use drafts::{Drafts, Trial};
pub use ending::gauge;
pub use entry::Entry;
pub use fork::Fork;
pub use gate::Case;
use loading::Next;
pub use log::Log;
pub use messages::{Mail, Message, Request};
use serde_json::Value;
use speech::Speech;
use steering::Steering;
pub use writer::Undo;

use crate::failure::{Failure, Reply, Result, fail};
use crate::mailbox::Mailbox;
use crate::wire;

pub struct Conversation {
    pub cx: Context,
    mailbox: Mailbox<Message>,
    supervisor: Mailbox<Mail>,
    agent: Agent,
    calls: Calls,
    drafts: Drafts,
    speech: Speech,
    steering: Steering,
    /// The user has been told that the context is nearly full.
    is_warned_of_context: bool,
    /// The follow-up in the state has been put before the user since this was opened.
    has_offered_follow_up: bool,
    /// Chosen during this turn, for the agent's next step.
    next_mode: Option<Mode>,
    activity: Activity,
    /// The config is being read off the loop. Requests and what the agent says wait for it, so they keep their order.
    is_loading: bool,
    /// The turn's prompts that wait for its draft, its agent or its first checkpoint.
    prompts: Vec<Prompt>,
    /// What waits for the conversation to be free, in order.
    requests: VecDeque<(Request, Reply)>,
}

enum Activity {
    Free,
    /// The agent or the draft is being made ready off the loop, for what comes next.
    Preparing(Next, Reply),
    /// The agent has been told to stop, and the turn will end in this way.
    Stopping(TurnOutcome),
    /// The turn's writes are being checked, and then its last checkpoint is taken and its draft is read.
    Ending {
        outcome: TurnOutcome,
        failure: Option<Failure>,
        awaits_writes: bool,
    },
    /// The disk or the draft is being read or cleared between turns. The reply gets the result afterwards.
    Reading(Reply, Result<Value>),
}

impl Conversation {
    /// Takes up a stored conversation, and settles whatever a crash left open in it.
    pub fn open(cx: Context, supervisor: &Mailbox<Mail>) -> Self {
        let mut conversation = Self::new(cx, supervisor);
        if recovery::is_needed(&conversation.cx) {
            let look = recovery::look(&conversation.cx, true);
            conversation.mailbox.offload(|| Message::Recovered(look()));
            conversation.activity = Activity::Reading(Reply::default(), Ok(Value::Null));
        } else {
            conversation.reopen_draft();
        }
        conversation
    }

    pub fn new(cx: Context, supervisor: &Mailbox<Mail>) -> Self {
        let id = cx.id.clone();
        let mailbox = supervisor.of(move |message| Mail::For(id.clone(), message));
        cx.syncs.open(mailbox.of(Message::SyncFailed));
        Self {
            cx,
            agent: Agent::new(mailbox.of(Message::Agent)),
            calls: Calls::new(mailbox.of(Message::Calls), supervisor.of(Mail::StartWorker)),
            drafts: Drafts::new(mailbox.of(Message::Drafts)),
            speech: Speech::default(),
            steering: Steering::default(),
            is_warned_of_context: false,
            has_offered_follow_up: false,
            next_mode: None,
            activity: Activity::Free,
            is_loading: false,
            prompts: Vec::new(),
            requests: VecDeque::new(),
            supervisor: supervisor.clone(),
            mailbox,
        }
    }

    /// A new conversation that is already at work on a task.
    pub fn worker(mut cx: Context, supervisor: &Mailbox<Mail>, task: Task) -> Self {
        (cx.delegators, cx.works_for) = (task.delegators, Some(task.works_for));
        let mut worker = Self::new(cx, supervisor);
        worker.calls.delegation.work_for(task.delegator);
        let turn = StartTurn { prompt: task.prompt, literal: Some(true), ..StartTurn::default() };
        let request =
            Request::Prompt { turn: turn.into(), diagnostics: Ok(Vec::new()), is_first: true };
        worker.handle(Message::Request(request, Reply::default()));
        worker
    }

    pub fn state(&self) -> &State {
        self.cx.state()
    }

    pub fn approvals(&self) -> &Approvals {
        &self.calls.approvals
    }

    pub fn is_worker(&self) -> bool {
        !self.cx.delegators.is_empty()
    }

    /// Whether it can take any request now.
    pub fn is_free(&self) -> bool {
        matches!(self.activity, Activity::Free)
            && !self.is_loading
            && !self.calls.writer.is_exclusive()
    }

    /// Whether a prompt may be waiting, for its files or for the agent to start.
    pub fn has_prompt(&self) -> bool {
        self.is_loading
            || matches!(self.activity, Activity::Preparing(Next::Prompt { .. }, _))
            || self
                .requests
                .iter()
                .any(|(request, _)| matches!(request, Request::Prompt { .. } | Request::Loaded(_)))
    }

    /// Whether a turn runs, or a landing's follow-up is about to.
    pub fn is_working(&self) -> bool {
        let is_due = !self.has_offered_follow_up || self.is_loading;
        self.state().running || self.state().follow_up.is_some() && is_due
    }

    fn runs_follow_up(&self) -> bool {
        self.cx.is_following_up && self.state().follow_up.is_none()
    }

    pub fn is_reading(&self) -> bool {
        matches!(self.activity, Activity::Reading(..))
    }

    /// Whether closing it would cut nothing short. A draft can wait on disk.
    pub fn is_at_rest(&self) -> bool {
        self.is_free()
            && !self.state().running
            && !self.calls.commands.runs.may_write()
            && self.commands().is_empty()
            && !self.calls.commands.held.is_busy()
            && !self.drafts.is_trying()
            && !self.drafts.has_shell()
    }

    pub fn reference(&self) -> ConversationRef {
        ConversationRef { conversation: Some(self.cx.id.clone()) }
    }

    /// The items that are newer here than in the journal.
    pub fn live_items(&self) -> Vec<Item> {
        let calls = self.calls.commands.live.calls().chain(self.approvals().all_put_off());
        let items = calls.filter_map(|it| self.cx.log.transcript.open_item(it));
        items.cloned().chain(self.speech.streaming(&self.cx)).collect()
    }

    pub fn commands(&self) -> Vec<RunningCommand> {
        self.calls.commands.live.list()
    }

    pub fn output_of(&self, call: ItemId) -> Option<Arc<Output>> {
        self.calls.commands.live.output(call)
    }

    /// Has the approvals follow the files, and returns those that the editor must be told about again.
    pub fn look(&mut self, touched: Option<&[PathBuf]>) -> Vec<Subject> {
        self.calls.approvals.look(&self.cx, touched);
        self.calls.approvals.take_changed(&self.cx)
    }

    pub fn sweep_soon(&mut self) {
        self.calls.approvals.sweep_soon();
    }

    /// The user is looking at an approval, so its file is checked, and nothing expires just yet.
    pub fn note_review(&mut self, subject: Subject) {
        let path =
            self.approvals().entry(subject).map(|it| self.cx.project.root().join(&it.file.path));
        self.calls.approvals.look(&self.cx, Some(path.as_slice()));
        self.calls.approvals.restart_clock();
    }

    pub fn handle(&mut self, message: Message) {
        match message {
            Message::Request(request, reply) => self.answer(request, reply),
            Message::Agent(message) => match self.agent.handle(&mut self.cx, message) {
                Some(agent::News::Started(started)) => self.on_agent_started(started),
                Some(agent::News::Command(event)) => {
                    self.calls.commands.on_shell_event(&self.cx, event)
                }
                Some(agent::News::Wrote(event)) => {
                    self.calls.on_agent_wrote(&mut self.cx, &mut self.agent, event)
                }
                None => {}
            },
            Message::Calls(message) => self.calls.handle(&mut self.cx, &mut self.agent, message),
            Message::Drafts(message) => match self.drafts.handle(&mut self.cx, message) {
                Some(drafts::News::Checked(checked)) => self.on_prepared(checked),
                Some(drafts::News::Ready(ready)) => self.on_draft_ready(ready),
                Some(drafts::News::Collected(collected)) => self.on_draft_collected(collected),
                Some(drafts::News::Touched(reply, result)) => self.review_if_waiting(reply, result),
                None => {}
            },
            Message::StopTimeUp(turn) => self.on_stop_time_up(turn),
            Message::Loaded(loaded, reply) => {
                self.is_loading = false;
                self.requests.push_front((Request::Loaded(loaded), reply));
            }
            Message::Woke(policy) => self.on_woke(policy),
            // What waited for the sync is dropped. With the agent gone too, nothing later can act on those decisions.
            Message::SyncFailed(failure) => {
                self.cx.syncs.open(self.mailbox.of(Message::SyncFailed));
                self.abort(failure);
            }
            Message::DraftCleared => self.activity = Activity::Free,
            Message::Recovered(found) => {
                let (was_running, title) = (self.state().running, self.state().title.clone());
                recovery::settle(&mut self.cx, found);
                if was_running {
                    self.cx.announce(Level::Info, format!(
                        "The last turn of \"{title}\" was cut off. Its pending approvals are void, and nothing was repeated."
                    ));
                }
                self.reopen_draft();
            }
        }
        self.carry_on();
    }

    /// Work that ends later takes `reply` with it.
    pub fn request(&mut self, request: Request, reply: &mut Reply) -> Result<()> {
        let result = self.serve(request, reply);
        self.carry_on();
        result
    }

    /// Ends the agent and the turn at once, because the server is exiting. A write under way, and what the watches have in
    /// their logs, are left to the next start.
    pub fn shut_down(&mut self) {
        self.agent.end();
        self.calls.commands.flush_watches();
        let is_open = self.state().running || self.state().checkpoint.is_some();
        if is_open && !self.calls.writer.is_writing() && !self.is_reading() {
            if self.state().running {
                self.cx.editor.end_progress(self.cx.progress_token(), "interrupted".into());
            }
            self.speech.cut_off(&mut self.cx);
            let found = recovery::look(&self.cx, false)();
            recovery::settle(&mut self.cx, found);
        }
    }

    /// Does all that the last message has made possible.
    fn carry_on(&mut self) {
        loop {
            self.calls.follow(&mut self.cx, &mut self.agent);
            // What the agent says next waits for an edit's check, or its next command could pass for a wrong write.
            let is_writing = self.calls.writer.is_writing();
            let listens =
                !is_writing && (self.is_free() || matches!(self.activity, Activity::Stopping(_)));
            if let Some(effect) = self.cx.effects.pop_front() {
                self.apply(effect);
            } else if let (Activity::Ending { awaits_writes: awaits @ true, .. }, false) =
                (&mut self.activity, is_writing)
            {
                *awaits = false;
                self.calls.commands.end_turn(&mut self.cx);
            } else if let Some(heard) = listens.then(|| self.agent.next_heard(&self.cx)).flatten() {
                self.hear(heard);
            } else if let Some((request, reply)) =
                (self.is_free() && !is_writing && !self.runs_follow_up())
                    .then(|| self.requests.pop_front())
                    .flatten()
            {
                self.answer(request, reply);
            } else if let Some(line) =
                self.state().follow_up.clone().filter(|_| {
                    self.is_free() && !self.state().running && !self.has_offered_follow_up
                })
            {
                self.has_offered_follow_up = true;
                self.load(Settings::default(), false, &mut Reply::default(), || {
                    Ok(Some(Next::FollowUp(line)))
                });
            } else {
                return;
            }
        }
    }

    fn apply(&mut self, effect: Effect) {
        match effect {
            Effect::Abort(failure) => self.abort(failure),
            Effect::Interrupt(outcome) => self.interrupt(outcome),
            Effect::ShareChanges(changes) => self.calls.delegation.share_changes(changes),
            Effect::SendPrompts => self.send_prompts(),
            Effect::TurnRecorded => self.on_turn_recorded(),
            Effect::ClearDraft => self.clear_draft(),
            Effect::EndAgent => self.end_agent(),
            Effect::ReviewAgain(reply, failure) => self.review_again(reply, Err(failure)),
            Effect::DraftChanged => self.review_if_waiting(Reply::default(), Ok(Value::Null)),
            Effect::GoOn(mode, prompt) => {
                self.interrupt(TurnOutcome::Interrupted);
                let settings = Settings { mode: Some(wire::mode(mode)), ..Settings::default() };
                let turn = Box::new(StartTurn {
                    prompt,
                    settings,
                    literal: Some(true),
                    ..StartTurn::default()
                });
                let request =
                    Request::Prompt { turn, diagnostics: Ok(Vec::new()), is_first: false };
                self.requests.push_back((request, self.cx.editor.reply_to_user()));
            }
            Effect::RulesChanged => self.supervisor.send(Mail::RulesChanged),
        }
    }

    fn answer(&mut self, request: Request, mut reply: Reply) {
        let result = self.serve(request, &mut reply);
        reply.send(result);
    }

    fn serve(&mut self, request: Request, reply: &mut Reply) -> Result<()> {
        match request {
            Request::Interrupt => self.interrupt(TurnOutcome::Interrupted),
            Request::Stop(call) => self.calls.commands.live.stop(&mut self.cx, call)?,
            Request::Withdraw(item) => {
                self.steering.withdraw(&mut self.cx, &mut self.agent, &mut self.prompts, item)?
            }
            Request::Record(event) => self.cx.commit(event.into())?,
            Request::ApplyRules => self.calls.apply_rules(&self.cx, &self.agent),
            Request::Decide(..)
                if !self.is_free() && !self.state().running && self.state().draft.is_some() =>
            {
                let message = "The draft is being read or landed. Try again in a moment.";
                return Err(Failure::busy(message));
            }
            Request::Decide(subject, verb, decision) => {
                let Self { cx, agent, calls, drafts, .. } = self;
                calls.approvals.draft.is_in_use =
                    drafts.has_shell() || !calls.commands.live.in_background().is_empty();
                calls.decide(cx, agent, (subject, verb), &decision, reply)?;
                if self.calls.writer.is_exclusive() {
                    self.drafts.stop();
                }
            }
            Request::WarmUp(_)
                if self.cx.is_following_up
                    || self.state().follow_up.is_some() && !self.has_offered_follow_up => {}
            Request::Resume if self.cx.is_following_up => reply.with(self.reference())?,
            // Going on to something else declines a follow-up, and waits for one that runs.
            request if self.cx.is_following_up => {
                let is_next = self.is_free() && !self.runs_follow_up();
                if is_next {
                    self.interrupt(TurnOutcome::Interrupted);
                }
                let place = if is_next { 0 } else { self.requests.len() };
                self.requests.insert(place, (request, reply.defer()))
            }
            // The agent may have ended the turn, which is heard only after the check of its last edit.
            request if !self.is_free() || self.calls.writer.is_writing() => {
                self.requests.push_back((request, reply.defer()))
            }
            Request::Resume => reply.with(self.reference())?,
            Request::Configure(settings) => self.load(settings, false, reply, || Ok(None)),
            Request::WarmUp(settings) => {
                self.load(settings, false, reply, || Ok(Some(Next::Nothing)))
            }
            Request::Prompt { turn, diagnostics, is_first } => {
                self.prompt(*turn, diagnostics, is_first, reply)
            }
            Request::Loaded(loaded) => {
                let is_first = loaded.is_first;
                let done = self.on_loaded(*loaded, reply);
                done.inspect_err(|failure| self.on_prompt_refused(failure, is_first))?;
            }
            Request::Revise(revision) => {
                self.require_review()?;
                let turn = prompts::revision(&mut self.cx, &mut self.calls.approvals, revision)?;
                self.prompt(turn, Ok(Vec::new()), false, reply);
            }
            Request::Compact if !ending::can_compact(&self.cx) => {
                fail!(
                    "{} cannot be asked to compact its context. Start a new conversation instead.",
                    self.state().agent
                )
            }
            Request::Compact => {
                decide::require_idle(self.state())?;
                let turn = StartTurn { prompt: COMPACT.into(), ..StartTurn::default() };
                self.prompt(turn, Ok(Vec::new()), false, reply);
            }
            Request::Include(name) => {
                let folder = scope::named(&self.cx.project, &name)?;
                allowing::include(&mut self.cx, &self.agent, folder)?;
            }
            Request::RunAgain(RunAgain { item, folder, .. }) => {
                let folder =
                    folder.map(|name| scope::named(&self.cx.project, &name)).transpose()?;
                let prompt = self.calls.commands.stopped.clear(item, folder.is_none())?;
                folder.map_or(Ok(()), |it| allowing::include(&mut self.cx, &self.agent, it))?;
                let turn = StartTurn { prompt, literal: Some(true), ..StartTurn::default() };
                self.prompt(turn, Ok(Vec::new()), false, reply);
            }
            Request::RunInDraft(line) if line.trim().is_empty() => {
                self.require_review()?;
                fail!("The command is empty. Say what to run in the draft.")
            }
            Request::RunInDraft(line) => {
                self.try_draft(Next::Trial(Trial::Command(line)), reply)?
            }
            Request::TestDraft => {
                self.require_review()?;
                self.calls.approvals.look(&self.cx, None);
                let commands =
                    self.state().draft.iter().flat_map(|it| it.commands.clone()).collect();
                let rehearsal = self.approvals().draft.rehearsal()?;
                self.try_draft(Next::Trial(Trial::Tests { commands, rehearsal }), reply)?
            }
            Request::HandOver => {
                decide::require_idle(self.state())?;
                let line = hand_over::line(&self.cx)?;
                self.cx.commit(Event::HandedOver.into())?;
                // Two processes must not write one session.
                self.end_agent();
                reply.with(line)?
            }
            Request::OpenTerminal => self.try_draft(Next::Terminal, reply)?,
            Request::Revert(direction, request) => {
                decide::require_idle(self.state())?;
                let is_agreed = request.concerns.is_some();
                let watches = self.calls.commands.watches().cloned().collect();
                let mut undo = Box::new(Undo::new(&self.cx, direction, request, watches)?);
                undo.stops_commands = undo.rewind.is_some() && self.calls.commands.runs.may_write();
                if undo.stops_commands && is_agreed {
                    // The request is tried again until the command's last changes are in the journal.
                    if self.agent.process().is_some() {
                        self.end_agent();
                    }
                    return Err(Failure::busy(
                        "A command is being stopped. Try again in a moment.",
                    ));
                }
                self.calls.writer.submit(&mut self.cx, writer::Task::Revert(undo), reply.defer());
            }
        }
        Ok(())
    }

    /// Reads the draft again if it is before the user. The reply waits for that.
    fn review_if_waiting(&mut self, reply: Reply, result: Result<Value>) {
        match self.is_free() && self.approvals().draft.offer().is_some() {
            true => self.review_again(reply, result),
            false => reply.send(result),
        }
    }

    /// Brings a stored conversation's draft back for review.
    fn reopen_draft(&mut self) {
        self.activity = Activity::Free;
        match &self.state().draft {
            None => self.clear_draft(),
            Some(_) => self.review_again(Reply::default(), Ok(Value::Null)),
        }
    }

    /// Requests wait until the folder is gone, as the next draft is made in the same place.
    fn clear_draft(&mut self) {
        if self.is_reading() {
            return;
        }
        self.calls.commands.live.stop_background(&mut self.cx, "The end of the draft");
        self.end_agent();
        self.activity = Activity::Reading(Reply::default(), Ok(Value::Null));
        let remove = self.drafts.remove(&mut self.cx);
        self.mailbox.offload(|| {
            remove();
            Message::DraftCleared
        });
    }

    fn review_again(&mut self, reply: Reply, result: Result<Value>) {
        self.activity = Activity::Reading(reply, result);
        self.drafts.collect(&self.cx, self.calls.commands.runs.unfinished(&self.cx));
    }

    /// Has the user's own command, or their shell, see their amendments.
    fn try_draft(&mut self, next: Next, reply: &mut Reply) -> Result<()> {
        self.require_review()?;
        if self.drafts.is_trying() {
            fail!(
                "A command of yours is still running in the draft. Wait for it, or interrupt it."
            );
        }
        // A test of what will land leaves the draft as the agent made it.
        let files = match next {
            Next::Trial(Trial::Tests { .. }) => Default::default(),
            _ => self.approvals().draft.rewrites(false)?,
        };
        self.drafts.check(&self.cx, files, false)?;
        self.activity = Activity::Preparing(next, reply.defer());
        Ok(())
    }

    pub fn require_review(&self) -> Result<()> {
        match self.approvals().draft.offer() {
            Some(_) => Ok(()),
            None if self.state().draft.is_none() => {
                fail!("This conversation has no draft. Start a turn in draft mode.")
            }
            None if self.state().running => {
                fail!("The agent is still working in the draft. Wait for it, or interrupt it.")
            }
            None => Err(Failure::busy(Refusal::Landing)),
        }
    }
}
