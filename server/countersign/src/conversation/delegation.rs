//! Hands a task to another agent. The worker is a conversation of its own, behind the same gate.

use std::collections::BTreeMap;
use std::sync::Arc;

use countersign_agents::Answer;
use countersign_core::action::Mode;
use countersign_core::decide::Input;
use countersign_core::event::{Event, ItemId, TurnOutcome};
use countersign_core::limits;
use countersign_protocol::StartTurn;

use super::mailbox::Mailbox;
use super::{Conversation, Mail};
use crate::agents::Agent;
use crate::failure::{Failure, Result};
use crate::project::Project;

/// A task on its way to a worker.
pub struct Errand {
    pub project: Arc<Project>,
    pub agent: String,
    pub mode: Mode,
    task: String,
    delegator: Delegator,
}

#[derive(Clone)]
struct Delegator {
    mailbox: Mailbox,
    call: ItemId,
    turn: u32,
    agent: String,
    /// How many conversations are above the worker.
    depth: usize,
}

#[derive(Default)]
pub struct Team {
    delegator: Option<Delegator>,
    workers: BTreeMap<ItemId, Mailbox>,
    /// In this turn.
    pub delegations: usize,
}

impl Errand {
    /// `worker` is a new conversation with the errand's agent and mode. It is returned if it is now at work.
    pub fn give_to(self, worker: Result<Conversation>) -> Option<Conversation> {
        let Delegator { mailbox, call, .. } = self.delegator.clone();
        let started = worker.and_then(|mut worker| {
            worker.team.delegator = Some(self.delegator);
            worker.prompt(
                &StartTurn { prompt: self.task, literal: Some(true), ..StartTurn::default() },
                &Ok(Vec::new()),
            )?;
            Ok(worker)
        });
        let outcome = started.as_ref().map(|worker| worker.mailbox.clone()).map_err(Clone::clone);
        mailbox.send(move |delegator| delegator.worker_started(call, outcome));
        started.ok()
    }
}

impl Conversation {
    pub fn is_worker(&self) -> bool {
        self.team.delegator.is_some()
    }

    /// Who asks, as approvals name it.
    pub(super) fn asker(&self, subagent: bool) -> String {
        let working_for =
            self.team.delegator.as_ref().map(|delegator| format!(" (for {})", delegator.agent));
        format!(
            "{}{}{}",
            self.state().agent,
            if subagent { " subagent" } else { "" },
            working_for.unwrap_or_default()
        )
    }

    /// The agents that this one may hand a task to: those that are installed.
    pub(super) fn delegates(&self) -> Vec<String> {
        let is_usable =
            |agent: &Agent| agent.takes_tasks() && agent.program(&self.project.setup).is_ok();
        let all = Agent::all(&self.policy.config).into_iter().filter(|_| {
            self.depth() < limits::DELEGATION_DEPTH && self.state().mode != Mode::Draft
        });
        all.filter(|agent| agent.name != self.state().agent && is_usable(agent))
            .map(|agent| agent.name)
            .collect()
    }

    pub(super) fn delegate(&mut self, call: ItemId, agent: String, task: String, mode: Mode) {
        self.team.delegations += 1;
        if self.team.delegations > limits::DELEGATIONS_PER_TURN {
            return self.give_up(
                call,
                format!("A turn can delegate {} times.", limits::DELEGATIONS_PER_TURN),
            );
        }
        if !self.delegates().contains(&agent) {
            return self.give_up(
                call,
                format!("`{agent}` is not one of the agents that you can delegate to."),
            );
        }
        if mode == Mode::Draft {
            return self.give_up(
                call,
                "A worker cannot make a draft. Choose another permission_mode.".into(),
            );
        }
        let delegator = Delegator {
            mailbox: self.mailbox.clone(),
            call,
            turn: self.state().turn,
            agent: self.state().agent.clone(),
            depth: self.depth() + 1,
        };
        let _ = self.window.post.mail.send(Mail::Errand(Errand {
            project: self.project.clone(),
            agent,
            mode,
            task,
            delegator,
        }));
    }

    pub(super) fn stop_worker(&mut self, call: ItemId) {
        if let Some(worker) = self.team.workers.remove(&call) {
            worker.send(|worker| worker.interrupt(TurnOutcome::Interrupted));
        }
    }

    pub(super) fn stop_workers(&mut self) {
        while let Some(&call) = self.team.workers.keys().next() {
            self.stop_worker(call);
        }
    }

    /// A worker's changes count as its delegator's too, so that undoing that turn takes them back.
    pub(super) fn share_changes(&self, event: &Event) {
        let (Some(Delegator { mailbox, call, turn, .. }), Event::Changed { files, left_out, .. }) =
            (&self.team.delegator, event)
        else {
            return;
        };
        let (call, turn, files, left_out) = (*call, *turn, files.clone(), left_out.clone());
        mailbox.send(move |delegator| {
            files.iter().for_each(|change| delegator.expect_change(change));
            delegator.record(Input::Record(Event::Changed { call, turn, files, left_out }));
        });
    }

    pub(super) fn report_to_delegator(&mut self, outcome: TurnOutcome, failure: Option<Failure>) {
        let Some(Delegator { mailbox, call, .. }) = self.team.delegator.clone() else { return };
        let answer = match (outcome, failure) {
            (TurnOutcome::Completed, _) => Ok(std::mem::take(&mut self.speech.last_block)),
            (_, Some(failure)) => Err(failure),
            (_, None) => Err(Failure::new("The worker was stopped before it finished.")),
        };
        mailbox.send(move |delegator| delegator.worker_finished(call, outcome, answer));
        let _ = self.window.post.mail.send(Mail::Retire(self.id.clone()));
    }

    fn worker_started(&mut self, call: ItemId, worker: Result<Mailbox>) {
        match worker {
            Err(failure) => self.give_up(call, failure.message),
            Ok(worker) => {
                self.team.workers.insert(call, worker);
                let is_wanted = self.is_allowed(call) && self.phase == super::turn::Phase::Free;
                let time = if is_wanted { limits::DELEGATION_TIME } else { Default::default() };
                self.mailbox.after(time, move |delegator| delegator.stop_worker(call));
            }
        }
    }

    fn worker_finished(&mut self, call: ItemId, outcome: TurnOutcome, answer: Result<String>) {
        self.team.workers.remove(&call);
        match answer {
            // The delegator must not work around an approval that nobody saw.
            _ if outcome == TurnOutcome::Expired => self.interrupt(outcome),
            Ok(text) => self.answer(call, Answer::Result { text }, None),
            Err(failure) => self.give_up(call, failure.message),
        }
    }

    fn depth(&self) -> usize {
        self.team.delegator.as_ref().map_or(0, |delegator| delegator.depth)
    }
}
