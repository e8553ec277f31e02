//! Runs an approved command through the broker, under a single-use grant, between two checkpoints.

use countersign_agents::{Answer, Order};
use countersign_core::action::Action;
use countersign_core::decide::Refusal;
use countersign_core::event::{Confinement, Grant, ItemId};
use countersign_core::state::Stage;
use countersign_host::shell;
use countersign_policy::blocked;
use countersign_policy::gate::Sandboxing;
use countersign_protocol::{Level, Problem};

use super::Conversation;
use crate::editor::Notice;
use crate::failure::{Failure, Result, fail};
use crate::script::{Script, Tests};

pub struct Run {
    pub confinement: Confinement,
    /// `None` for an agent that runs its commands itself. It is worthless until the agent learns its placeholder.
    grant: Option<shell::Grant>,
    tests: Option<Tests>,
}

impl Conversation {
    /// Whether a command would be sandboxed, and could instead run outside.
    pub(super) fn can_leave_sandbox(&self) -> bool {
        self.process.as_ref().is_some_and(|process| {
            process.sandbox.as_ref().is_some_and(|it| !it.is_draft())
                && process.agent.kind.wraps_commands
        })
    }

    /// Of a command that waits for approval.
    pub(super) fn script(&self, call: ItemId) -> Result<&Script> {
        let waiting = self.live.get(&call).and_then(|live| live.waiting.as_ref());
        Ok(&waiting.ok_or(Refusal::NotPending)?.case.script)
    }

    pub(super) fn plan_run(
        &self,
        line: &str,
        script: &Script,
        read_only: Option<shell::Grant>,
        outside_sandbox: bool,
    ) -> Result<Run> {
        let Some(process) = &self.process else { fail!("The agent has stopped.") };
        if read_only.is_some() {
            return Ok(Run { confinement: Confinement::ReadOnly, grant: read_only, tests: None });
        }
        let is_off = *process.sandboxing == Sandboxing::Off;
        let in_draft = self.confinement_in_draft(line);
        if outside_sandbox && in_draft.is_some() {
            fail!("No command can leave a draft's sandbox, as it would change your real files.");
        }
        if outside_sandbox && !is_off && !self.can_leave_sandbox() {
            fail!(
                "{}'s commands share its own sandbox, so none can run outside it. Run this one in a terminal.",
                process.agent.name
            );
        }
        let (confinement, for_broker) = match is_off || outside_sandbox {
            true => (Confinement::Unconfined, shell::Confinement::Unconfined),
            false => in_draft.unwrap_or((Confinement::Workspace, shell::Confinement::Workspace)),
        };
        let grant = process
            .agent
            .kind
            .wraps_commands
            .then(|| process.broker.grant(&script.with_users_path(), for_broker))
            .transpose();
        Ok(Run {
            confinement,
            tests: script.tests.clone(),
            grant: grant
                .map_err(|error| Failure::new(format!("The command cannot run: {error}.")))?,
        })
    }

    pub(super) fn run(
        &mut self,
        call: ItemId,
        Run { confinement, grant, tests }: Run,
        note: Option<String>,
    ) {
        let id = grant.as_ref().map(|grant| grant.id);
        let answer =
            grant.map_or(Answer::Allow, |grant| Answer::Run { placeholder: grant.placeholder });
        self.expect_in_draft(call, id, tests);
        self.process.iter().zip(id).for_each(|(process, id)| process.broker.expect(id));
        if confinement == Confinement::ReadOnly || self.draft.open.is_some() {
            self.answer(call, answer, note)
        } else {
            self.answer_and_watch(call, id, answer, note)
        }
    }

    pub(super) fn on_shell_event(&mut self, event: shell::Event) {
        match event {
            // The agent hears of the end only after the checkpoint, so its next call is not mistaken for this one.
            shell::Event::Exited { grant, lingering, release, .. }
                if self.tracker.call_of(grant).is_some() =>
            {
                self.checkpoint(move |conversation, _| {
                    conversation.tracker.close(|window| !lingering && window.grant == Some(grant));
                    drop(release);
                });
            }
            shell::Event::Exited { grant, status, release, .. } => {
                self.exited_in_draft(grant, status, release)
            }
            shell::Event::LingeringEnded { grant } => {
                self.checkpoint(move |conversation, _| {
                    conversation.tracker.close(|window| window.grant == Some(grant))
                });
            }
            shell::Event::Ungranted { script, reply } => {
                let ticket = self.next_item();
                if let Some(process) = &mut self.process {
                    process.scripts.insert(ticket, reply);
                }
                self.tell_agent(Order::VetService { ticket, script });
            }
        }
    }

    pub(super) fn take_script(&mut self, ticket: u64) -> Option<shell::Reply> {
        self.process.as_mut()?.scripts.remove(&ticket)
    }

    /// The agent has a call's result. A command that it sent to the background may still be running.
    pub(super) fn command_finished(&mut self, call: ItemId, succeeded: bool, output: &str) {
        let is_sandboxed = self.state().calls.get(&call).is_some_and(|call| {
            matches!(
                (&call.action, &call.stage),
                (
                    Action::Command { .. },
                    Stage::Allowed(Grant::Run { confinement: Confinement::Workspace })
                )
            )
        });
        if let Some(explanation) = is_sandboxed.then(|| blocked::explain_blocked(output)).flatten()
        {
            self.tell_user(
                "blocked",
                Notice {
                    problem: Some(Problem::Config),
                    ..Notice::new(Level::Warning, explanation)
                },
            );
        }
        match (self.tracker.grant_of(call), &self.process) {
            (Some(None), _) => self.checkpoint(move |conversation, _| {
                conversation.tracker.close(|window| window.call == call)
            }),
            (Some(Some(grant)), Some(process))
                if !succeeded && process.broker.grants().revoke(grant) =>
            {
                self.tracker.close(|window| window.call == call);
            }
            _ => {}
        }
    }

    pub(super) fn revoke_grants(&mut self) {
        let unused =
            self.process.as_ref().map(|process| process.broker.revoke_all()).unwrap_or_default();
        self.tracker.close(|window| window.grant.is_some_and(|grant| unused.contains(&grant)));
    }
}
