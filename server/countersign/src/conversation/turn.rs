//! A turn from its prompt to its end.

use std::sync::Arc;

use countersign_agents::{Answer, Ending, Heard, Order, Prompt, is_command};
use countersign_core::action::Mode;
use countersign_core::decide::Refusal;
use countersign_core::event::{Event, TurnOutcome};
use countersign_core::{limits, visible};
use countersign_host::draft::Draft;
use countersign_protocol::{EditorDiagnostic, Level, Problem, Settings, StartTurn};

use super::agent::{Launcher, reads};
use super::context::Effect;
use super::drafts::Trial;
use super::loading::{self, Loaded, Next};
use super::prompts::Outgoing;
use super::{Activity, Conversation, Mail, Message, Request, drafts, ending, examining};
use crate::agents::Profile;
use crate::attachments::Sources;
use crate::config::Policy;
use crate::editor::{Notice, Progress};
use crate::failure::{Failure, Reply, Result};
use crate::wire;

impl Conversation {
    pub(super) fn prompt(
        &mut self,
        mut turn: StartTurn,
        diagnostics: Result<Vec<EditorDiagnostic>>,
        is_first: bool,
        reply: &mut Reply,
    ) {
        let sources = Sources::new(&self.cx.project, self.cx.scope(), &self.cx.editor, diagnostics);
        let comments = self.approvals().draft.comments();
        if !is_command(&turn.prompt) {
            turn.attachments.get_or_insert_default().extend(self.steering.unread(&self.cx));
        }
        self.load(turn.settings.clone(), is_first, reply, move || {
            Ok(Some(Next::Prompt {
                prompt: Outgoing::new(&sources, comments, turn)?.into(),
                is_first,
            }))
        });
    }

    /// Reads the config, the rules and whatever `next` needs, off the loop. [`Self::on_loaded`] follows.
    pub(super) fn load(
        &mut self,
        settings: Settings,
        is_first: bool,
        reply: &mut Reply,
        next: impl FnOnce() -> Result<Option<Next>> + Send + 'static,
    ) {
        let (read, reply) = (loading::reader(&self.cx, settings, is_first, next), reply.defer());
        self.is_loading = true;
        self.mailbox.offload(move || Message::Loaded(Box::new(read()), reply));
    }

    /// Takes the settings. Between turns, it then makes the agent or the draft ready for what comes next.
    pub(super) fn on_loaded(&mut self, loaded: Loaded, reply: &mut Reply) -> Result<()> {
        let Loaded { settings, next, policy, rules_warning, instructions, offers, reached, .. } =
            loaded;
        if let Some(mark) = reached {
            self.cx.record(Event::AgentReached { mark });
        }
        offers.into_iter().for_each(|it| it.announce(&self.cx.editor, &self.cx.project));
        let (next, mode) = (next?, settings.mode.map(wire::mode_from));
        if let Some(mode) = mode {
            self.check_ceiling(policy.as_ref().map_err(Clone::clone)?, mode)?;
        }
        let chosen = settings.model.map(|model| (!model.is_empty()).then_some(model));
        let model = chosen.unwrap_or_else(|| self.state().model.clone());
        match mode.filter(|_| self.state().running && model == self.state().model) {
            Some(mode) => self.change_mode_in_turn(mode)?,
            None => {
                let mode = mode.unwrap_or(self.state().mode);
                self.cx.commit(Event::Configured { model, mode }.into())?
            }
        }
        let Some(next) = next else { return reply.with(self.reference()) };
        self.agent.root_instructions = instructions;
        if self.state().running {
            return self.go_on(next, reply);
        }
        let policy = policy?;
        let ignored = policy.warning().filter(|_| policy.ignored != self.cx.policy.ignored);
        self.check_ceiling(&policy, self.state().mode)?;
        self.cx.policy = Arc::new(policy);
        for warning in ignored.into_iter().chain(rules_warning?) {
            self.cx.editor.tell(Notice::new(Level::Warning, warning));
        }
        if let Next::FollowUp(line) = next {
            return self.follow_up(line);
        }
        let launcher = Launcher::new(&self.cx)?;
        match (self.state().mode, &next) {
            (Mode::Draft, Next::Nothing) => {
                self.drafts.check(&self.cx, Default::default(), true)?
            }
            (Mode::Draft, _) => {
                self.drafts.check(&self.cx, self.approvals().draft.rewrites(true)?, true)?;
                self.drafts.stop();
            }
            _ if self.agent.fits(&launcher) => return self.go_on(next, reply),
            _ => {
                self.restart_agent(launcher);
            }
        }
        self.activity = Activity::Preparing(next, reply.defer());
        Ok(())
    }

    /// An agent can go in and out of planning as it runs. For any other change it is started again, at its next call.
    fn change_mode_in_turn(&mut self, mode: Mode) -> Result<()> {
        let (now, model) = (self.state().mode, self.state().model.clone());
        self.next_mode = None;
        if mode == now {
            return Ok(());
        }
        if mode.max(now) == Mode::Confirm {
            self.cx.commit(Event::Configured { model, mode }.into())?;
            self.agent.tell(Order::Plan(mode == Mode::Plan));
        } else if now == Mode::Draft {
            return Err(Refusal::DraftOpen.into());
        } else if self.state().pending().any(|it| !it.1.action.is_a_commands())
            && self.calls.commands.live.waited_for().next().is_none()
        {
            self.cx.effects.push_back(go_on_in(mode));
        } else {
            self.next_mode = Some(mode);
            self.cx.announce(
                Level::Info,
                format!("The agent goes on in {mode} mode from its next step."),
            );
        }
        Ok(())
    }

    pub(super) fn on_prepared(&mut self, prepared: Result<()>) {
        let Activity::Preparing(next, mut reply) =
            std::mem::replace(&mut self.activity, Activity::Free)
        else {
            return;
        };
        let is_first = matches!(next, Next::Prompt { is_first: true, .. });
        let done = prepared.and_then(|()| self.go_on(next, &mut reply));
        reply.send(done.inspect_err(|failure| self.on_prompt_refused(failure, is_first)));
    }

    fn go_on(&mut self, next: Next, reply: &mut Reply) -> Result<()> {
        let prompt = match next {
            Next::Nothing | Next::FollowUp(_) => return Ok(()),
            Next::Prompt { prompt, .. } => prompt,
            Next::Trial(trial) => {
                if let Trial::Command(_) = trial {
                    self.calls.approvals.draft.note_rewritten();
                }
                return self.drafts.run(&self.cx, trial, reply);
            }
            Next::Terminal => {
                self.calls.approvals.draft.note_rewritten();
                return self.drafts.prepare_shell(&self.cx, reply);
            }
        };
        let (begins, others_wait) = (!self.state().running, !self.prompts.is_empty());
        self.calls.approvals.draft.end(&mut self.cx)?;
        let mut prompt = prompt.journal(&mut self.cx)?;
        self.steering.take(&self.cx, &mut prompt);
        self.prompts.push(prompt);
        reply.with(self.reference())?;
        if begins {
            self.begin_turn();
        }
        if begins && self.state().mode == Mode::Draft {
            self.drafts.begin_round(&self.cx).unwrap_or_else(|failure| self.abort(failure));
        } else if !others_wait {
            self.calls.commands.clear_for_prompts(&mut self.cx, &self.agent);
        }
        Ok(())
    }

    /// Puts a landed draft's command before the user as an agent would, in the turn that made the draft.
    fn follow_up(&mut self, line: String) -> Result<()> {
        self.cx.commit(Event::FollowedUp.into())?;
        self.cx.is_following_up = true;
        self.cx.editor.progress(&self.cx.progress_token(), Progress::Begin("After the landing"));
        (self.speech, self.agent.root_instructions) = Default::default();
        self.prompts.push(Prompt { text: line, ..Prompt::default() });
        self.start_agent();
        Ok(())
    }

    /// The next prompt must not find itself with the agent or the mode that was just refused.
    pub(super) fn on_prompt_refused(&mut self, failure: &Failure, is_first: bool) {
        if is_first && self.state().turn == 0 && !self.has_prompt() {
            self.calls.delegation.report(TurnOutcome::Failed, Some(failure.clone()), String::new());
            self.supervisor.send(Mail::Close(self.cx.id.clone()));
        }
    }

    fn begin_turn(&mut self) {
        self.has_offered_follow_up = false;
        let (cx, working) = (&self.cx, format!("{} is working", self.state().agent));
        cx.editor.notices.borrow_mut().clear(&cx.id);
        cx.editor.progress(&cx.progress_token(), Progress::Begin(&working));
        self.speech = Default::default();
        self.calls.commands.begin_turn(cx, &self.agent);
    }

    /// Has a running turn's prompts go to an agent that fits.
    fn start_agent(&mut self) {
        match Launcher::new(&self.cx) {
            Ok(launcher) if self.agent.fits(&launcher) => self.on_agent_started(Ok(())),
            Ok(launcher) => {
                self.restart_agent(launcher);
            }
            Err(failure) => self.abort(failure),
        }
    }

    fn restart_agent(&mut self, launcher: Launcher) {
        if let Some(process) = self.agent.process() {
            let cause = launcher.recipe.change_from(&process.recipe);
            self.calls.commands.live.stop_background(&mut self.cx, cause);
        }
        self.end_agent();
        self.agent.start(launcher);
    }

    pub(super) fn on_agent_started(&mut self, started: Result<()>) {
        match (&self.activity, started) {
            (Activity::Preparing(..), started) => self.on_prepared(started),
            (_, Ok(())) => {
                if self.cx.is_following_up {
                    self.calls.commands.begin_turn(&self.cx, &self.agent);
                }
                self.calls.commands.clear_for_prompts(&mut self.cx, &self.agent)
            }
            (_, Err(failure)) => self.abort(failure),
        }
    }

    pub(super) fn send_prompts(&mut self) {
        if self.agent.process().is_some() {
            for prompt in self.prompts.drain(..) {
                self.agent.prompt(prompt);
            }
        }
    }

    pub(super) fn hear(&mut self, heard: Heard) {
        let Self { cx, agent, calls, speech, .. } = self;
        if agent.is_ready() && agent.was_prompted() {
            self.steering.first = None;
        }
        if matches!(heard, Heard::TextDelta(_) | Heard::ThinkingDelta(_) | Heard::Request { .. }) {
            cx.detail = None;
        }
        match heard {
            Heard::TurnBegan => {}
            Heard::Session(_) => calls.commands.take_first_checkpoint_soon(),
            _ => calls.commands.take_first_checkpoint(cx),
        }
        match heard {
            Heard::Session(token) if cx.state().agent_session.as_ref() == Some(&token) => {}
            Heard::Session(token) => cx.record(Event::AgentSession { token: Some(token) }),
            Heard::Reached(mark) => cx.record(Event::AgentReached { mark }),
            Heard::Cleared => {
                cx.record(Event::AgentCleared);
                cx.note("The agent has forgotten everything above.");
            }
            Heard::Compacted => cx.note("The agent summarised its context to make room."),
            Heard::Renamed(title) => {
                cx.record(Event::Renamed { title: visible::headline(&title, 200) })
            }
            Heard::ModelChosen(model) => {
                agent.note_model(&model);
                cx.record(Event::Configured { model: Some(model), mode: cx.state().mode });
            }
            Heard::Filled { size: 0, .. } => {}
            Heard::Filled { used, size } => {
                cx.record(Event::Filled { used, size });
                ending::warn_if_full(cx, &mut self.is_warned_of_context);
            }
            Heard::Delivered(item) => cx.record(Event::Delivered { item }),
            Heard::Recalled { prompt, was_in_time } => {
                self.steering.on_recalled(cx, prompt, was_in_time)
            }
            Heard::SessionLost => self.start_afresh(),
            Heard::TurnBegan => self.on_turn_began(),
            Heard::MessageBegan => speech.drop_note(),
            Heard::TextDelta(text) => speech.add(cx, &text, false),
            Heard::Text(text) => speech.end(cx, &text, false),
            Heard::ThinkingDelta(text) => speech.add(cx, &text, true),
            Heard::Thinking(text) => speech.end(cx, &text, true),
            Heard::Subagent(name, news) => speech.on_subagent(cx, name, news),
            Heard::Tasks(tasks) => speech.on_tasks(cx, tasks),
            Heard::Request { id, call, subagent, caveats, must_ask } => {
                let caller = speech.caller(cx, subagent.clone());
                self.on_request(examining::Request {
                    id,
                    call,
                    subagent,
                    caller,
                    caveats,
                    must_ask,
                });
            }
            Heard::Foreseen(id, call) => calls.ahead.foresee(id, call),
            Heard::Withdrawn(id) => {
                calls.ahead.forget(&id);
                if let Some(call) = agent.call_of(&id) {
                    calls.on_withdrawn(cx, agent, call);
                }
            }
            Heard::Finished { id, succeeded, output } => {
                if let Some(call) = agent.call_of(&id) {
                    calls.on_finished(cx, agent, call, succeeded, &output);
                }
            }
            Heard::Hook(hook) => calls.on_hook(cx, agent, hook),
            Heard::HookWithdrawn(id) => calls.commands.withdraw_hook(&id),
            Heard::Unasked(what) => calls.commands.note_unasked(cx, what),
            Heard::WantsDiagnostics { id, path } => {
                let last_change = calls.commands.last_change();
                agent.send_diagnostics(id, reads::diagnostics(cx, path, last_change));
            }
            Heard::Retrying(why) => cx.report_progress(visible::headline(&why, 200)),
            Heard::Notice(text) => cx.note(visible::shorten(&text, limits::TOOL_OUTPUT_BYTES)),
            // Before the first prompt there is no transcript to keep it in.
            Heard::Warning(text) if cx.state().turn == 0 => {
                cx.editor.tell(Notice::new(Level::Warning, text))
            }
            Heard::Warning(text) => cx.announce(Level::Warning, text),
            Heard::Used { input_tokens, output_tokens, total_cost_usd } => {
                cx.record(Event::Used { input_tokens, output_tokens, total_cost_usd });
            }
            Heard::TurnEnded(Ending::Completed) => self.end_turn(TurnOutcome::Completed, None),
            Heard::TurnEnded(Ending::Interrupted) => self.end_turn(TurnOutcome::Interrupted, None),
            Heard::TurnEnded(Ending::Failed(why)) => {
                self.end_turn(TurnOutcome::Failed, Some(Failure::new(why)))
            }
            // The process ends too, so that the next one picks up a new login.
            Heard::TurnEnded(Ending::NotLoggedIn(why)) => {
                let hint = agent.process().map_or("", |process| process.profile.kind.login_hint);
                let (name, why) = (&cx.state().agent, why.trim_end_matches('.'));
                let message = format!("{name} is not logged in ({why}). {hint}.");
                self.abort(Failure::of(Problem::NotLoggedIn, message));
            }
            Heard::Broken(why) => {
                let message = format!("{} {}.", cx.state().agent, why.trim_end_matches('.'));
                self.abort(Failure::new(message));
            }
            // The agent part takes these in itself.
            Heard::Ready { .. }
            | Heard::Coming(..)
            | Heard::Confirmed(_)
            | Heard::LoggingIn
            | Heard::Variables(_)
            | Heard::HookSettled { .. }
            | Heard::ServiceVetted { .. }
            | Heard::ScriptSettled { .. } => {}
        }
    }

    /// A change of mode that was waiting for the agent's next step takes the place of that step.
    fn on_request(&mut self, request: examining::Request) {
        let Self { cx, agent, calls, .. } = self;
        let is_free = cx.state().running && matches!(self.activity, Activity::Free);
        // Codex goes on while its own server runs, and that would never end.
        let is_left_behind = |(call, is_server)| {
            let is_own = cx.state().calls.get(&call).is_some_and(|it| !it.subagent);
            is_server && is_own && request.subagent.is_none()
        };
        let can_change = is_free && calls.commands.live.waited_for().all(is_left_behind);
        let change = self.next_mode.take_if(|_| can_change);
        // Any other command runs to its end, and meanwhile nothing else starts under the old mode.
        if let Some(mode) = self.next_mode.filter(|_| is_free) {
            let message = format!(
                "The user is changing to {mode} mode once the running command ends. Make this call again then."
            );
            return agent.tell(Order::Answer {
                id: request.id,
                answer: Answer::Deny { message },
                note: None,
            });
        }
        cx.effects.extend(change.map(go_on_in));
        calls.on_request(cx, agent, request, is_free && change.is_none());
    }

    fn on_turn_began(&mut self) {
        if !self.state().running {
            let project = self.cx.project.clone();
            self.is_loading = true;
            self.mailbox.offload(move || Message::Woke(project.policy().map(Box::new)));
        }
    }

    /// Stopped means stopped: only after a turn that completed may a background task wake the agent, and only under the
    /// config that it was started with.
    pub(super) fn on_woke(&mut self, policy: Result<Box<Policy>>) {
        self.is_loading = false;
        let state = self.state();
        let is_current = policy.is_ok_and(|now| *now == *self.cx.policy)
            && Launcher::new(&self.cx)
                .is_ok_and(|it| self.agent.process().is_some_and(|now| now.recipe == it.recipe));
        let may_wake = state.outcome == Some(TurnOutcome::Completed)
            && state.draft.is_none()
            && is_current
            && !self.calls.commands.live.was_just_stopped();
        match may_wake && self.cx.commit(Event::TurnStarted.into()).is_ok() {
            true => self.begin_turn(),
            false => self.agent.tell(Order::Interrupt),
        }
    }

    fn start_afresh(&mut self) {
        let name = self.state().agent.clone();
        let (had_session, recall) =
            (self.state().agent_session.is_some(), self.state().timeline.recall.clone());
        if !had_session && recall.is_none() {
            return self.abort(Failure::new(format!(
                "{name} could not start a session. Check `countersign doctor`."
            )));
        }
        self.prompts.splice(..0, self.agent.end_turn());
        self.end_agent();
        self.cx.record(Event::AgentSession { token: None });
        match recall {
            None => self.cx.announce(Level::Warning, format!(
                "{name} no longer has this conversation, so it goes on without the earlier context."
            )),
            // Only the copy is lost, and the next start makes another.
            Some(_) if had_session => {}
            Some(recall) => {
                self.cx.note(format!("{name} cannot go back to that turn by itself, so it starts afresh with the transcript."));
                match (recall.recap, self.prompts.first_mut()) {
                    (Some(recap), Some(first)) if !is_command(&first.text) => first.standing.insert(0, recap),
                    (Some(text), _) => self.cx.record(Event::News { text }),
                    (None, _) => {}
                }
            }
        }
        match self.activity {
            Activity::Stopping(outcome) => self.end_turn(outcome, None),
            _ if self.state().running => self.start_agent(),
            _ => {}
        }
    }

    /// Stops the turn, its workers and the commands that it waits for. Between turns, it stops what runs in the background.
    pub(super) fn interrupt(&mut self, outcome: TurnOutcome) {
        // A prompt that was sent before it, and waits for the disk, is stopped too.
        if self.is_loading || self.is_reading() {
            self.requests.push_back((Request::Interrupt, Reply::default()));
        }
        self.drafts.stop();
        let (is_running, live) = (self.state().running, &mut self.calls.commands.live);
        live.interrupt();
        if !is_running && self.requests.is_empty() && matches!(self.activity, Activity::Free) {
            live.stop_background(&mut self.cx, "Interrupt");
        }
        if let Some(process) = self.agent.process().filter(|_| live.in_background().is_empty()) {
            process.broker.stop_commands();
        }
        match self.activity {
            Activity::Preparing(..) => {
                self.requests.push_front((Request::Interrupt, Reply::default()))
            }
            Activity::Free if !self.state().running => {}
            Activity::Free if !self.prompts.is_empty() && !self.agent.was_prompted() => {
                self.end_turn(outcome, None)
            }
            Activity::Free => {
                self.activity = Activity::Stopping(outcome);
                self.prompts.clear();
                self.calls.withdraw_all(&mut self.cx, &mut self.agent, true);
                self.mailbox.after(limits::AGENT_STOP_TIME, Message::StopTimeUp(self.state().turn));
                self.agent.tell(Order::Interrupt);
            }
            _ => {}
        }
    }

    pub(super) fn on_stop_time_up(&mut self, turn: u32) {
        if let (Activity::Stopping(outcome), true) = (&self.activity, self.state().turn == turn) {
            let outcome = *outcome;
            self.end_agent();
            self.end_turn(outcome, None);
        }
    }

    /// Ends the agent and the turn, because going on would not be safe.
    pub(super) fn abort(&mut self, failure: Failure) {
        tracing::warn!(conversation = self.cx.id, %failure, "ended the agent");
        let is_starting =
            self.agent.is_starting() && matches!(self.activity, Activity::Preparing(..));
        self.end_agent();
        match is_starting {
            true => self.on_prepared(Err(failure)),
            false => self.end_turn(TurnOutcome::Failed, Some(failure)),
        }
    }

    pub(super) fn end_agent(&mut self) {
        self.agent.end();
        self.calls.commands.end_all(&mut self.cx);
    }

    fn end_turn(&mut self, outcome: TurnOutcome, failure: Option<Failure>) {
        let (outcome, failure) = match self.activity {
            Activity::Free if self.state().running => (outcome, failure),
            Activity::Stopping(outcome) => (outcome, None),
            _ => return,
        };
        self.activity = Activity::Ending { outcome, failure, awaits_writes: true };
        if self.agent.is_starting() {
            self.agent.end();
        }
        self.steering.keep_back(&mut self.cx, std::mem::take(&mut self.prompts));
        self.speech.cut_off(&mut self.cx);
        self.calls.withdraw_all(&mut self.cx, &mut self.agent, false);
        self.calls.writer.verify(&self.cx, None, "The turn ended first.");
    }

    pub(super) fn on_turn_recorded(&mut self) {
        if self.state().draft.is_none() {
            return self.finish_turn();
        }
        // An agent that runs its commands itself does not say what they leave running.
        if let Some(process) =
            self.agent.process().filter(|_| self.calls.commands.live.in_background().is_empty())
        {
            process.broker.stop_commands();
        }
        self.drafts.collect(&self.cx, self.calls.commands.runs.unfinished(&self.cx));
    }

    fn finish_turn(&mut self) {
        let Activity::Ending { outcome, failure, .. } =
            std::mem::replace(&mut self.activity, Activity::Free)
        else {
            return;
        };
        let cx = &mut self.cx;
        if let Some(failure) = &failure {
            ending::report_failure(cx, failure, self.steering.untaken_command());
        }
        self.steering.end_turn(cx, outcome);
        cx.record(Event::TurnEnded { outcome });
        if let Some(mode) = self.next_mode.take() {
            cx.record(Event::Configured { model: cx.state().model.clone(), mode });
        }
        ending::report(cx, outcome, &self.speech.last_block);
        ending::warn_if_full(cx, &mut self.is_warned_of_context);
        cx.detail = None;
        cx.editor.end_progress(cx.progress_token(), outcome.to_string());
        cx.project.trim_checkpoints_if_due();
        self.agent.end_turn();
        self.agent.keep_remarks(cx);
        self.calls.delegation.report(outcome, failure, std::mem::take(&mut self.speech.last_block));
        if self.cx.is_following_up {
            ending::record_follow_up(&mut self.cx, outcome);
            self.end_agent();
            self.cx.is_following_up = false;
        }
        if self.is_worker() {
            self.supervisor.send(Mail::Close(self.cx.id.clone()));
        }
    }

    /// Goes on with a round, now that its draft is ready.
    pub(super) fn on_draft_ready(&mut self, ready: Result<Option<Arc<Draft>>>) {
        let is_wanted = !self.prompts.is_empty() && self.state().mode == Mode::Draft;
        match self.drafts.enter(&mut self.cx, ready, is_wanted) {
            Ok(Some(briefing)) => {
                let is_for_model = |it: &&mut Prompt| !self.cx.kind().is_local_command(&it.text);
                if let Some(first) = self.prompts.iter_mut().find(is_for_model) {
                    first.context.insert(0, briefing);
                }
                self.start_agent();
            }
            Ok(None) => {}
            Err(failure) => self.abort(failure),
        }
    }

    /// Ends the round that was waiting for its draft to be read, if any, and puts that before the user.
    pub(super) fn on_draft_collected(&mut self, collected: Result<Box<drafts::Collected>>) {
        if let Activity::Ending { .. } = self.activity {
            self.finish_turn();
            // The draft's approvals follow the end of the turn, so that none looks like a prompt within it.
            self.cx.editor.flush_progress();
        }
        self.calls.approvals.draft.show(&mut self.cx, collected.map(|it| *it));
        if let Activity::Reading(reply, result) =
            std::mem::replace(&mut self.activity, Activity::Free)
        {
            reply.send(result);
        }
    }

    fn check_ceiling(&mut self, policy: &Policy, mode: Mode) -> Result<()> {
        let Err(refusal) = Profile::named(&self.state().agent, &policy.config)?.permits(mode)
        else {
            return Ok(());
        };
        self.cx.commit(Event::ModeRefused { mode, reason: refusal.to_string() }.into())?;
        Err(refusal.into())
    }
}

fn go_on_in(mode: Mode) -> Effect {
    Effect::GoOn(
        mode,
        format!("I stopped you only to change to {mode} mode. Go on from where you were."),
    )
}
