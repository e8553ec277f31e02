//! Hands a task to another agent. The worker is a conversation of its own, behind the same gate.

use std::collections::BTreeMap;
use std::sync::Arc;

use countersign_agents::Answer;
use countersign_core::action::Mode;
use countersign_core::change::Changes;
use countersign_core::event::{Event, ItemId, TurnOutcome};
use countersign_core::limits;

use super::agent::Agent;
use super::commands::Commands;
use super::context::{Context, Effect};
use crate::agents::Profile;
use crate::failure::{Failure, Result};
use crate::mailbox::Mailbox;
use crate::project::Project;

/// A task on its way to a worker.
pub struct Task {
    pub project: Arc<Project>,
    pub agent: String,
    pub mode: Mode,
    pub prompt: String,
    /// The agents above the worker, the nearest last.
    pub delegators: Vec<String>,
    pub delegator: Delegator,
    /// The id of the user's own conversation.
    pub works_for: String,
}

/// A worker's way back to the call that it works for.
pub struct Delegator {
    mailbox: Mailbox<Message>,
    call: ItemId,
    turn: u32,
}

pub struct Delegation {
    mailbox: Mailbox<Message>,
    tasks: Mailbox<Task>,
    delegator: Option<Delegator>,
    /// A worker that has yet to start has no mailbox.
    workers: BTreeMap<ItemId, Option<Mailbox<Message>>>,
    in_this_turn: usize,
}

pub enum Message {
    Started(ItemId, Mailbox<Message>),
    Changed {
        call: ItemId,
        turn: u32,
        changes: Changes,
    },
    Finished(ItemId, TurnOutcome, Result<String>),
    TimeUp(ItemId),
    /// From the delegator to its worker.
    Stop,
}

impl Delegator {
    pub fn report(&self, outcome: TurnOutcome, answer: Result<String>) {
        self.mailbox.send(Message::Finished(self.call, outcome, answer));
    }
}

impl Delegation {
    pub fn new(mailbox: Mailbox<Message>, tasks: Mailbox<Task>) -> Self {
        Self { mailbox, tasks, delegator: None, workers: BTreeMap::new(), in_this_turn: 0 }
    }

    pub fn handle(
        &mut self,
        cx: &mut Context,
        agent: &mut Agent,
        commands: &mut Commands,
        message: Message,
    ) {
        match message {
            Message::Started(call, worker) => match self.workers.get_mut(&call) {
                Some(place) => *place = Some(worker),
                None => worker.send(Message::Stop),
            },
            Message::Changed { call, turn, changes } => {
                commands.expect(&changes.files);
                cx.record(Event::Changed { call, turn, changes });
            }
            Message::Finished(call, outcome, answer) => {
                self.workers.remove(&call);
                match answer {
                    // The delegator must not work around an approval that nobody saw.
                    _ if outcome == TurnOutcome::Expired => {
                        cx.effects.push_back(Effect::Interrupt(outcome))
                    }
                    Ok(text) => agent.answer(call, Answer::Result { text }, None),
                    Err(failure) => agent.give_up(cx, call, failure.message),
                }
            }
            Message::TimeUp(call) => self.stop(call),
            Message::Stop => cx.effects.push_back(Effect::Interrupt(TurnOutcome::Interrupted)),
        }
    }

    /// The error is for the model.
    pub fn delegate(
        &mut self,
        cx: &Context,
        call: ItemId,
        agent: String,
        prompt: String,
        mode: Mode,
    ) -> Result<(), String> {
        let (own, most) = (&cx.state().agent, limits::DELEGATIONS_PER_TURN);
        let may_delegate = cx.delegators.len() < limits::DELEGATION_DEPTH && cx.workplace.is_real();
        self.in_this_turn += 1;
        if self.in_this_turn > most {
            return Err(format!("A turn can delegate {most} times."));
        }
        if !may_delegate
            || !Profile::delegates(own, &cx.policy.config, &cx.project.setup).contains(&agent)
        {
            return Err(format!("`{agent}` is not one of the agents that you can delegate to."));
        }
        if mode == Mode::Draft {
            return Err("A worker cannot make a draft. Choose another permission_mode.".into());
        }
        let delegator = Delegator { mailbox: self.mailbox.clone(), call, turn: cx.state().turn };
        let delegators = cx.delegators.iter().chain([own]).cloned().collect();
        self.workers.insert(call, None);
        let project = cx.project.clone();
        let works_for = cx.works_for.as_ref().unwrap_or(&cx.id).clone();
        let task = Task { project, agent, mode, prompt, delegators, delegator, works_for };
        let tasks = self.tasks.clone();
        cx.syncs.release(move || tasks.send(task));
        self.mailbox.after(limits::DELEGATION_TIME, Message::TimeUp(call));
        Ok(())
    }

    pub fn work_for(&mut self, delegator: Delegator) {
        delegator.mailbox.send(Message::Started(delegator.call, self.mailbox.clone()));
        self.delegator = Some(delegator);
    }

    pub fn stop(&mut self, call: ItemId) {
        if let Some(Some(worker)) = self.workers.remove(&call) {
            worker.send(Message::Stop);
        }
    }

    pub fn stop_all(&mut self) {
        self.in_this_turn = 0;
        for worker in std::mem::take(&mut self.workers).into_values().flatten() {
            worker.send(Message::Stop);
        }
    }

    /// Undoing the delegator's turn takes a worker's changes back too.
    pub fn share_changes(&self, changes: Changes) {
        if let Some(Delegator { mailbox, call, turn }) = &self.delegator {
            mailbox.send(Message::Changed { call: *call, turn: *turn, changes });
        }
    }

    /// Tells the delegator how a worker's turn ended. `said` is its last block of text.
    pub fn report(&self, outcome: TurnOutcome, failure: Option<Failure>, said: String) {
        let Some(delegator) = &self.delegator else { return };
        let stopped = || Failure::new("The worker was stopped before it finished.");
        let answer = match outcome {
            TurnOutcome::Completed => Ok(said),
            _ => Err(failure.unwrap_or_else(stopped)),
        };
        delegator.report(outcome, answer);
    }
}
