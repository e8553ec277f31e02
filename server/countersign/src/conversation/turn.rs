//! A turn's beginning and its ends: completed, interrupted, expired or failed.

use std::sync::Arc;

use countersign_agents::{Order, Prompt};
use countersign_core::action::Mode;
use countersign_core::decide::Input;
use countersign_core::event::{Event, TurnOutcome};
use countersign_core::limits;
use countersign_protocol::{EditorDiagnostic, Level, Settings, StartTurn, methods};

use super::Conversation;
use crate::agents::Agent;
use crate::attachments::Sources;
use crate::editor::{Notice, Progress};
use crate::failure::{Failure, Result, fail};
use crate::wire;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phase {
    Free,
    /// The agent has been told to stop, and the turn will end in this way.
    Stopping(TurnOutcome),
    /// A last checkpoint, an undo or a redo is under way, and the agent's events wait for it too.
    Busy,
}

impl Conversation {
    /// Runs `job` now, or as soon as the turn has finished ending.
    pub fn when_free(&mut self, job: impl FnOnce(&mut Self) + 'static) {
        if self.phase == Phase::Free { job(self) } else { self.deferred.push_back(Box::new(job)) }
    }

    pub(super) fn become_free(&mut self) {
        self.phase = Phase::Free;
        while self.phase == Phase::Free
            && let Some(job) = self.deferred.pop_front()
        {
            job(self);
        }
    }

    pub fn configure(&mut self, settings: &Settings) -> Result<()> {
        if let Some(mode) = settings.mode.map(wire::mode_from) {
            let agent = Agent::named(&self.state().agent, &self.project.policy()?.config)?;
            self.check_ceiling(&agent, mode)?;
        }
        let model = settings
            .model
            .clone()
            .map_or(self.state().model.clone(), |model| (!model.is_empty()).then_some(model));
        self.commit(Input::Configure {
            model,
            mode: settings.mode.map_or(self.state().mode, wire::mode_from),
        })
    }

    /// Reads the config and the rules again, and starts the agent, unless a turn is running.
    pub fn prepare(&mut self) -> Result<()> {
        if self.state().running {
            return Ok(());
        }
        let policy = Arc::new(self.project.policy()?);
        if let Some(warning) = policy.warning().filter(|_| policy.ignored != self.policy.ignored) {
            self.editor().tell(Notice::new(Level::Warning, warning));
        }
        self.policy = policy;
        let agent = Agent::named(&self.state().agent, &self.policy.config)?;
        self.check_ceiling(&agent, self.state().mode)?;
        if let Some(warning) = self.project.rules.load()?.warning {
            self.editor().tell(Notice::new(Level::Warning, warning));
        }
        if self.state().mode == Mode::Draft {
            self.check_draft(&agent)
        } else {
            self.ensure_agent(agent)
        }
    }

    /// Starts a turn, or steers the one that runs.
    pub fn prompt(
        &mut self,
        turn: &StartTurn,
        diagnostics: &Result<Vec<EditorDiagnostic>>,
    ) -> Result<()> {
        if turn.prompt.trim().is_empty() {
            fail!("The prompt is empty. Say what the agent should do.");
        }
        if turn.prompt.len() > limits::PROMPT_BYTES {
            fail!(
                "The prompt is longer than {} MiB. Put the text in a file, and name that.",
                limits::PROMPT_BYTES >> 20
            );
        }
        let sources = Sources { project: &self.project, editor: self.editor(), diagnostics };
        let gathered = sources.gather(turn)?;
        self.configure(&turn.settings)?;
        self.prepare()?;
        let (begins, reviewed) = (!self.state().running, self.end_review()?);

        let (sent, withheld): (Vec<_>, Vec<_>) =
            gathered.previews.into_iter().partition(|it| it.withheld.is_none());
        let context =
            [self.root_instructions(), self.state().untold.clone(), reviewed, gathered.texts]
                .concat();
        let (item, attachments) = (self.next_item(), sent.into_iter().map(|it| it.label).collect());
        self.begin_turn(Input::Prompt { item, text: turn.prompt.clone(), attachments })?;
        for preview in withheld {
            let message = format!(
                "{} was withheld: {}.",
                preview.label,
                preview.withheld.unwrap_or_default()
            );
            self.editor().tell(Notice::new(Level::Warning, &message));
            self.note(message);
        }
        let mode = self.state().mode;
        let prompt = Prompt { text: text_for_agent(turn), context, images: gathered.images, mode };
        if mode == Mode::Draft {
            self.prompt_in_draft(prompt, begins)
        } else {
            self.send_prompt(prompt)
        }
        Ok(())
    }

    pub(super) fn send_prompt(&mut self, prompt: Prompt) {
        let send = |conversation: &mut Self| {
            conversation.process.iter_mut().for_each(|it| it.prompts.push(prompt.clone()));
            conversation.tell_agent(Order::Prompt(prompt));
        };
        if !self.prompt_needs_checkpoint() {
            return send(self);
        }
        // What such an agent wrote during the turn's first checkpoint would pass for the user's.
        let turn = self.state().turn;
        self.checkpoint(move |conversation, _| match conversation.phase {
            _ if conversation.state().turn != turn || !conversation.state().running => {}
            Phase::Free => send(conversation),
            Phase::Stopping(outcome) => conversation.end_turn(outcome, None),
            Phase::Busy => {}
        });
    }

    pub(super) fn begin_turn(&mut self, input: Input) -> Result<()> {
        let was_running = self.state().running;
        self.commit(input)?;
        if !was_running {
            self.editor().notices.borrow_mut().clear(&self.id);
            self.editor().progress(
                &self.progress_token(),
                Progress::Begin(&format!("{} is working", self.state().agent)),
            );
            self.speech = Default::default();
            self.team.delegations = 0;
            self.tracker.suspects_agent =
                self.process.as_ref().is_some_and(|it| !it.agent.kind.wraps_commands);
            if self.state().mode != Mode::Draft {
                self.first_checkpoint();
            }
        }
        Ok(())
    }

    /// Stops the turn, its commands and its workers. Between turns, it stops what still runs in the background.
    pub fn interrupt(&mut self, outcome: TurnOutcome) {
        self.stop_trial();
        if let Some(process) = &self.process {
            process.broker.stop_commands();
        }
        if !self.state().running || self.phase != Phase::Free {
            return;
        }
        self.phase = Phase::Stopping(outcome);
        self.cut_off_windows();
        self.withdraw_everything();
        let turn = self.state().turn;
        self.mailbox.after(limits::AGENT_STOP_TIME, move |conversation| {
            if conversation.state().turn == turn && matches!(conversation.phase, Phase::Stopping(_))
            {
                conversation.end_agent();
                conversation.end_turn(outcome, None);
            }
        });
        self.tell_agent(Order::Interrupt);
    }

    /// Ends the agent and the turn, because going on would not be safe.
    pub(super) fn abort(&mut self, failure: Failure) {
        tracing::warn!(conversation = self.id, %failure, "ended the agent");
        self.end_agent();
        self.end_turn(TurnOutcome::Failed, Some(failure));
    }

    pub(super) fn end_turn(&mut self, outcome: TurnOutcome, failure: Option<Failure>) {
        let (outcome, failure) = match self.phase {
            Phase::Busy => return,
            _ if !self.state().running => return,
            Phase::Stopping(outcome) => (outcome, None),
            Phase::Free => (outcome, failure),
        };
        self.phase = Phase::Busy;
        self.end_speech(None);
        self.withdraw_everything();
        self.check_writes();
        self.last_checkpoint(move |conversation| {
            conversation.end_round(move |it| it.finish_turn(outcome, failure))
        });
    }

    fn finish_turn(&mut self, outcome: TurnOutcome, failure: Option<Failure>) {
        if let Some(failure) = &failure {
            self.note(&failure.message);
            self.tell_user(
                "failed",
                Notice {
                    problem: failure.problem(),
                    ..Notice::new(Level::Error, &failure.message)
                },
            );
        }
        self.record(Input::EndTurn { outcome });
        if outcome == TurnOutcome::Expired {
            self.offer_to_go_on();
        }
        self.live.clear();
        self.detail = None;
        self.process.iter_mut().for_each(|process| process.prompts.clear());
        self.editor().end_progress(self.progress_token(), format!("{outcome:?}").to_lowercase());
        self.offer_collected();
        self.report_to_delegator(outcome, failure);
        if self.project.is_due_a_trim() {
            let project = self.project.clone();
            self.mailbox.offload(
                move || Ok::<_, Failure>(project.store()?.collect_garbage()?),
                |_, trimmed| {
                    trimmed.unwrap_or_else(
                        |failure| tracing::warn!(%failure, "the checkpoints were not trimmed"),
                    )
                },
            );
        }
        self.become_free();
    }

    fn offer_to_go_on(&self) {
        let settings = Settings {
            conversation: Some(self.id.clone()),
            agent: Some(self.state().agent.clone()),
            ..Settings::default()
        };
        let go_on = StartTurn {
            prompt: "I am back. Go on from where you stopped.".into(),
            settings,
            ..StartTurn::default()
        };
        let message = "An approval expired, so the turn stopped and the call did not run. `approval_timeout` sets how long one waits.";
        self.tell_user(
            "expired",
            Notice::new(Level::Warning, message).offering(wire::offer(
                "Ask the agent to go on",
                methods::START_TURN,
                go_on,
            )),
        );
    }

    fn check_ceiling(&mut self, agent: &Agent, mode: Mode) -> Result<()> {
        let Err(refusal) = agent.permits(mode) else { return Ok(()) };
        self.commit(Input::Record(Event::ModeRefused { mode, reason: refusal.to_string() }))?;
        Err(refusal.into())
    }

    pub(super) fn progress_token(&self) -> String {
        format!("countersign/turn/{}/{}", self.id, self.state().turn)
    }
}

/// Agents run a prompt that starts with `/` or `$` as a command of theirs, which only the user's own typing may do.
fn text_for_agent(turn: &StartTurn) -> String {
    // What counts as space before the mark differs between agents, so only a word is a safe start.
    if turn.literal == Some(true) && !turn.prompt.starts_with(char::is_alphanumeric) {
        format!("The task:\n{}", turn.prompt)
    } else {
        turn.prompt.clone()
    }
}
