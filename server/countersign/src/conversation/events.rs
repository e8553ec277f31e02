//! What the agent's process says, and what is said to it.

use std::time::Duration;

use countersign_agents::{Adapter, Ending, Heard, Order, Output};
use countersign_core::decide::Input;
use countersign_core::event::{Event, TurnOutcome};
use countersign_core::{limits, transcript, visible};
use countersign_protocol::{Level, Problem};

use super::process::{ProcessEvent, from_launch};
use super::turn::Phase;
use super::{Conversation, Menu};
use crate::editor::{Notice, Progress};
use crate::failure::Failure;

/// How long an agent takes from opening its session to asking the model, in a large repository.
const FIRST_REQUEST_TIME: Duration = Duration::from_millis(300);

impl Conversation {
    pub(super) fn on_process_event(&mut self, event: ProcessEvent) {
        match event {
            ProcessEvent::Line(line) => self.drive_adapter(|adapter, output| adapter.hear(&line, output)),
            ProcessEvent::Oversized(start) => {
                let message = format!("The agent sent a message over the limit of {} MiB, which was dropped.", limits::AGENT_LINE_BYTES >> 20);
                self.tell_user("failed", Notice::new(Level::Warning, &message));
                self.note(message);
                self.drive_adapter(|adapter, output| adapter.skip(&start, output));
            }
            ProcessEvent::Exited { status, complaint } => self.in_order(move |conversation| {
                let printed = if complaint.is_empty() { complaint } else { format!(" It printed: {complaint}\n") };
                conversation.agent_failed(&format!("stopped unexpectedly ({status}).{printed} Send a prompt to go on, or check `countersign doctor`."));
            }),
        }
    }

    pub(super) fn tell_agent(&mut self, order: Order) {
        self.drive_adapter(|adapter, output| adapter.tell(order, output));
    }

    pub(super) fn drive_adapter(&mut self, act: impl FnOnce(&mut dyn Adapter, &mut Output)) {
        let Some(process) = &mut self.process else { return };
        let launch = process.launch;
        for heard in process.pipes.step(act) {
            from_launch(launch, |conversation| {
                conversation.in_order(|conversation| conversation.hear(heard))
            })(self);
        }
    }

    /// `what` completes a sentence that starts with the agent's name.
    pub(super) fn agent_failed(&mut self, what: &str) {
        self.abort(Failure::new(format!("{} {what}", self.state().agent)));
    }

    fn in_order(&mut self, job: impl FnOnce(&mut Self) + 'static) {
        if self.phase == Phase::Busy {
            self.deferred.push_back(Box::new(from_launch(self.launches, job)))
        } else {
            job(self)
        }
    }

    fn hear(&mut self, heard: Heard) {
        if matches!(heard, Heard::TextDelta(_) | Heard::Request { .. }) {
            self.detail = None;
        }
        match heard {
            Heard::Ready { .. } | Heard::TurnBegan => {}
            Heard::Session(_) => self.mailbox.after(FIRST_REQUEST_TIME, Self::checkpoint_if_owed),
            _ => self.checkpoint_if_owed(),
        }
        match heard {
            Heard::Ready { version, models, commands } => {
                self.on_ready(&version, Menu { models, commands })
            }
            Heard::Session(token) if self.state().agent_session.as_ref() == Some(&token) => {}
            Heard::Session(token) => {
                self.record(Input::Record(Event::AgentSession { token: Some(token) }))
            }
            Heard::SessionLost => self.start_afresh(),
            Heard::TurnBegan => self.on_turn_began(),
            Heard::TextDelta(text) => self.speak(&text),
            Heard::Text(text) => self.end_speech(Some(&text)),
            Heard::Request { id, call, subagent, caveats } => {
                self.on_request(id, call, subagent, caveats)
            }
            Heard::Withdrawn(id) => self.on_withdrawn(&id),
            Heard::Finished { id, succeeded, output } => self.on_finished(&id, succeeded, &output),
            Heard::Unasked(what) => self.on_unasked(what),
            Heard::WantsDiagnostics { id, path } => self.send_diagnostics(id, path),
            Heard::ServiceVetted { ticket, is_users_own } => {
                // In the workspace, `npx` or `python -m` would run the project's code in place of the user's server.
                let is_trusted = self.policy.is_trusted && self.draft.open.is_none();
                let folder = (!is_trusted).then(|| self.project.setup.folders.home.clone());
                // Dropping the reply refuses.
                self.take_script(ticket)
                    .filter(|_| is_users_own)
                    .into_iter()
                    .for_each(|reply| reply.run_as_server(folder.clone()));
            }
            Heard::ScriptSettled { ticket, outcome } => match (self.take_script(ticket), outcome) {
                (Some(reply), Ok(placeholder)) => reply.run_instead(placeholder),
                (Some(reply), Err(message)) => reply.refuse(message),
                (None, _) => {}
            },
            Heard::Retrying(why) if self.state().running => {
                let why = visible::headline(&why, 200);
                self.editor().progress(&self.progress_token(), Progress::Report(&why));
                self.detail = Some(why);
            }
            Heard::Retrying(_) => {}
            Heard::Notice(text) => self.note(visible::shorten(&text, limits::TOOL_OUTPUT_BYTES)),
            Heard::Used { input_tokens, output_tokens, total_cost_usd } => self
                .record(Input::Record(Event::Used { input_tokens, output_tokens, total_cost_usd })),
            Heard::TurnEnded(ending) => self.on_turn_ended(ending),
            Heard::Broken(why) => self.agent_failed(&format!("{}.", why.trim_end_matches('.'))),
        }
    }

    fn on_ready(&mut self, version: &str, menu: Menu) {
        let Some(process) = &mut self.process else { return };
        process.is_ready = true;
        let (name, tested) = (&process.agent.name, process.agent.kind.tested_version);
        let is_first_start = self.window.menus.borrow_mut().insert(name.clone(), menu).is_none();
        if let Some(tested) = tested.filter(|tested| is_first_start && !version.contains(tested)) {
            let message =
                format!("{name} {version} is untested; Countersign was tested with {tested}.");
            self.editor().tell(Notice::new(Level::Warning, message));
        }
    }

    fn on_turn_began(&mut self) {
        // Stopped means stopped: only after a turn that completed may a background task wake the agent.
        if !self.state().running
            && (self.state().outcome != Some(TurnOutcome::Completed)
                || self.state().draft.is_some()
                || !self.agent_is_current()
                || self.begin_turn(Input::AgentResumed).is_err())
        {
            self.tell_agent(Order::Interrupt);
        }
    }

    fn on_turn_ended(&mut self, ending: Ending) {
        match ending {
            Ending::Completed => self.end_turn(TurnOutcome::Completed, None),
            Ending::Interrupted => self.end_turn(TurnOutcome::Interrupted, None),
            Ending::Failed(why) => self.end_turn(TurnOutcome::Failed, Some(Failure::new(why))),
            // The process ends too, so that the next one picks up a new login.
            Ending::NotLoggedIn(why) => {
                let hint =
                    self.process.as_ref().map_or("", |process| process.agent.kind.login_hint);
                let message = format!(
                    "{} is not logged in ({}). {hint}.",
                    self.state().agent,
                    why.trim_end_matches('.')
                );
                self.abort(Failure::of(Problem::NotLoggedIn, message));
            }
        }
    }

    fn start_afresh(&mut self) {
        if self.state().agent_session.is_none() {
            return self.agent_failed("could not start a session. Check `countersign doctor`.");
        }
        let Some(process) = &mut self.process else { return };
        let (agent, prompts) = (process.agent.clone(), std::mem::take(&mut process.prompts));
        self.end_agent();
        self.record(Input::Record(Event::AgentSession { token: None }));
        let message = format!(
            "{} no longer has this conversation, so it goes on without the earlier context.",
            agent.name
        );
        self.editor().tell(Notice::new(Level::Warning, &message));
        self.note(message);
        match self.ensure_agent(agent) {
            Ok(()) => prompts.into_iter().for_each(|prompt| self.send_prompt(prompt)),
            Err(failure) => self.abort(failure),
        }
    }

    pub(super) fn report_unasked(&mut self, what: String) -> countersign_core::event::ItemId {
        let item = self.next_item();
        self.tell_user(
            "unasked",
            self.with_review_and_undo(
                Notice::new(Level::Warning, transcript::unasked(&what)),
                None,
            ),
        );
        self.record(Input::Record(Event::Unasked { item, what }));
        item
    }
}
