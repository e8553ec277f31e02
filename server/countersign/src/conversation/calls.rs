//! A tool call's way from the agent's request, through the gate's ruling, to being carried out or denied.

use countersign_agents::{Answer, Call, Order, RequestId};
use countersign_core::action::Action;
use countersign_core::change::Digest;
use countersign_core::decide::{Input, Ruling};
use countersign_core::event::{CallOutcome, Grant, ItemId, TurnOutcome};
use countersign_core::verdict::{Decider, Verdict};
use countersign_core::{limits, visible};
use countersign_host::paths;
use countersign_host::write_lock::WriteLock;
use countersign_protocol::{Level, Problem};
use tokio::time::Instant;

use super::Conversation;
use super::commands::Run;
use super::examine::Case;
use super::turn::Phase;
use super::writes::Landing;
use crate::editor::Notice;
use crate::failure::{Cause, Reply, Result, fail};

/// A longer message would make Neovim ask for Enter.
const MESSAGE_CHARS: usize = 50;

/// A call that is not over.
#[derive(Default)]
pub struct Live {
    pub request: Option<RequestId>,
    pub waiting: Option<Waiting>,
    /// Answered once the approved bytes have been checked.
    pub approver: Reply,
    /// Held while the agent's own tool writes an approved edit.
    pub lock: Option<WriteLock>,
}

/// What a pending approval needs besides its place in the state.
pub struct Waiting {
    pub case: Case,
    pub since: Instant,
    /// Choices made so far, one code action at a time.
    pub answers: Vec<Vec<String>>,
}

/// Exactly what a call may do. It is journalled as a [`Grant`] before it is carried out.
pub enum Permit {
    AsAsked,
    /// A search that leaves out the files with these names.
    Search(Vec<String>),
    Write(Box<Landing>),
    Draft(super::draft::Drafted),
    Run(Run),
    Answers(Vec<String>),
    Plan(Option<String>),
}

impl Permit {
    pub fn grant(&self) -> Grant {
        match self {
            Self::AsAsked | Self::Search(_) => Grant::AsAsked,
            Self::Write(landing) => landing.grant(),
            Self::Draft(_) => Grant::Drafted,
            Self::Run(run) => Grant::Run { confinement: run.confinement },
            Self::Answers(answers) => Grant::Answers { answers: answers.clone() },
            Self::Plan(amended) => Grant::Plan { amended: amended.clone() },
        }
    }
}

impl Conversation {
    pub(super) fn on_request(
        &mut self,
        id: RequestId,
        call: Call,
        subagent: bool,
        caveats: Vec<String>,
    ) {
        let Some(gate) = self.gate().filter(|_| self.state().running && self.phase == Phase::Free)
        else {
            let answer = Answer::Deny { message: "The turn was stopped. Do nothing more.".into() };
            return self.tell_agent(Order::Answer { id, answer, note: None });
        };
        let unsaved = match &call {
            Call::Edit { path, .. } => paths::resolve(path)
                .ok()
                .and_then(|path| self.editor().buffers.borrow().unsaved(&path)),
            _ => None,
        };
        let item = self.next_item();
        self.live.insert(item, Live { request: Some(id), ..Live::default() });
        self.mailbox.offload(
            move || gate.examine(call, unsaved),
            move |conversation, (action, verdict, case)| {
                conversation.rule_on(item, action, subagent, verdict, case, caveats)
            },
        );
    }

    fn rule_on(
        &mut self,
        call: ItemId,
        action: Action,
        subagent: bool,
        verdict: Verdict,
        mut case: Case,
        caveats: Vec<String>,
    ) {
        // The call may have been withdrawn meanwhile.
        if !self.live.contains_key(&call) {
            return;
        }
        let input = |ruling| Input::Call { call, action: action.clone(), subagent, ruling };
        let warnings = match verdict {
            Verdict::Refuse { by, reason } => {
                if self
                    .commit(input(Ruling::Deny { by: by.clone(), reason: reason.clone() }))
                    .is_ok()
                {
                    self.refuse(call, &action, &by, &reason);
                }
                return;
            }
            Verdict::Allow { by } => match self.permit_unasked(&action, &mut case) {
                Ok(permit) => {
                    if self.commit(input(Ruling::Allow { by, grant: permit.grant() })).is_ok() {
                        self.carry_out(call, permit, None);
                    }
                    return;
                }
                Err(failure)
                    if failure.cause == Cause::Busy
                        && case.waiting_to_write.get_or_insert_with(Instant::now).elapsed()
                            < limits::WRITE_LOCK_TIME =>
                {
                    return self.mailbox.after(limits::WRITE_RETRY_TIME, move |conversation| {
                        conversation.rule_on(
                            call,
                            action,
                            subagent,
                            Verdict::Allow { by },
                            case,
                            caveats,
                        )
                    });
                }
                Err(failure) => vec![failure.message],
            },
            Verdict::Ask { warnings } => warnings,
        };

        let (digest, hunks) = case.edit.as_ref().map_or_else(
            || (Digest::of(format!("{action:?}").as_bytes()), 0),
            |edit| (edit.digest(), edit.proposal.hunks.len()),
        );
        let warnings = [warnings, caveats, self.link_warning(&action)].concat();
        if self.commit(input(Ruling::Ask { digest, hunks, warnings })).is_err() {
            return;
        }
        if self.state().calls.contains_key(&call) {
            self.wait_for_user(call, case);
            self.expire_in_time(call);
            self.point_out(&action);
        } else {
            self.deny(
                call,
                format!(
                    "{} approvals are already waiting. Ask again later.",
                    limits::PENDING_APPROVALS
                ),
            );
        }
    }

    pub(super) fn wait_for_user(&mut self, call: ItemId, case: Case) {
        self.live.entry(call).or_default().waiting =
            Some(Waiting { case, since: Instant::now(), answers: Vec::new() });
        self.look_at_edit(call, false);
        if let Some(Err(failure)) =
            self.approval(call).filter(|it| it.needs_page()).map(|it| it.write_page())
        {
            self.abort(failure);
        }
    }

    /// What a rule permits. It fails where only the user can decide, as over unsaved changes.
    pub(super) fn permit_unasked(&self, action: &Action, case: &mut Case) -> Result<Permit> {
        if let Some(drafted) = case.drafted.take() {
            return Ok(Permit::Draft(drafted));
        }
        match (action, &mut case.edit) {
            (Action::Edit { .. }, Some(edit)) => {
                Ok(Permit::Write(self.plan_write(edit, &[], false, None)?))
            }
            (Action::Command { line, .. }, _) => {
                Ok(Permit::Run(self.plan_run(line, &case.script, case.read_only.take(), false)?))
            }
            (Action::Edit { .. } | Action::Question { .. } | Action::Plan { .. }, _) => {
                fail!("Only you can decide this.")
            }
            _ => Ok(case.secret_names.take().map_or(Permit::AsAsked, Permit::Search)),
        }
    }

    /// The decision must be in the journal by now. `note` reaches the model with the call's result.
    pub(super) fn carry_out(&mut self, call: ItemId, permit: Permit, note: Option<String>) {
        self.live.entry(call).or_default().waiting = None;
        let Some(action) = self.state().calls.get(&call).map(|it| it.action.clone()) else {
            return;
        };
        match (permit, action) {
            (Permit::Write(landing), _) => self.write(call, *landing),
            (Permit::Draft(drafted), action) => self.write_in_draft(call, &action, drafted),
            (Permit::Run(run), _) => self.run(call, run, note),
            (Permit::Answers(answers), _) => self.answer(call, Answer::Answers(answers), note),
            (Permit::Plan(amended), _) => self.answer(call, Answer::Plan { amended }, note),
            (Permit::AsAsked, Action::Read { path, extent, .. }) => {
                self.read(call, &path, extent, None)
            }
            (Permit::Search(names), Action::Read { path, extent, .. }) => {
                self.read(call, &path, extent, Some(names))
            }
            (Permit::AsAsked, Action::Delegate { agent, task, mode }) => {
                self.delegate(call, agent, task, mode)
            }
            // There is no telling what an unknown tool writes.
            (Permit::AsAsked, Action::Tool { .. }) => {
                self.answer_and_watch(call, None, Answer::Allow, note)
            }
            (Permit::AsAsked | Permit::Search(_), _) => self.answer(call, Answer::Allow, note),
        }
    }

    pub(super) fn answer(&mut self, call: ItemId, answer: Answer, note: Option<String>) {
        if let Some(id) = self.live.get(&call).and_then(|live| live.request.clone()) {
            self.tell_agent(Order::Answer { id, answer, note });
        }
    }

    pub(super) fn deny(&mut self, call: ItemId, message: String) {
        if let Some(id) = self.live.remove(&call).and_then(|live| live.request) {
            self.tell_agent(Order::Answer { id, answer: Answer::Deny { message }, note: None });
        }
    }

    pub(super) fn refuse(&mut self, call: ItemId, action: &Action, by: &Decider, reason: &str) {
        // These two are for the model to sort out, and the transcript shows them.
        if !matches!(by, Decider::PlanMode | Decider::Failure) {
            let message =
                format!("Refused by {by}: {}. {reason}", action.title(self.project.root()));
            let problem = (*by == Decider::Sandbox).then_some(Problem::Sandbox);
            self.tell_user("refused", Notice { problem, ..Notice::new(Level::Warning, message) });
        }
        self.deny(call, format!("Countersign refused this call, and it did not run. {reason}"));
    }

    /// Ends a call that was allowed but cannot go ahead.
    pub(super) fn give_up(&mut self, call: ItemId, why: String) {
        self.record(Input::Finish { call, outcome: CallOutcome::Failed, output: why.clone() });
        self.deny(call, format!("The call was approved, but it failed. {why}"));
    }

    pub(super) fn on_withdrawn(&mut self, id: &RequestId) {
        let Some(call) = self.call_of(id).filter(|call| !self.is_allowed(*call)) else { return };
        self.live.remove(&call);
        self.record(Input::Withdraw { call });
    }

    pub(super) fn on_finished(&mut self, id: &RequestId, succeeded: bool, output: &str) {
        self.on_withdrawn(id);
        let Some(call) = self.call_of(id) else { return };
        let output = visible::shorten(
            &self.project.setup.redactor().redact(output),
            limits::TOOL_OUTPUT_BYTES,
        )
        .into_owned();
        self.check_write(call, Some(&output));
        self.finished_in_draft(call, succeeded);
        self.command_finished(call, succeeded, &output);
        self.stop_worker(call);
        self.live.remove(&call);
        let outcome = if succeeded { CallOutcome::Done } else { CallOutcome::Failed };
        self.record(Input::Finish { call, outcome, output });
    }

    /// Voids what waits, for the gate or for the user, and what was granted but has not started.
    pub(super) fn withdraw_everything(&mut self) {
        let undecided: Vec<ItemId> =
            self.live.keys().copied().filter(|call| !self.is_allowed(*call)).collect();
        for call in undecided {
            self.live.remove(&call);
            self.record(Input::Withdraw { call });
        }
        self.revoke_grants();
        self.stop_workers();
    }

    pub(super) fn is_allowed(&self, call: ItemId) -> bool {
        self.state()
            .calls
            .get(&call)
            .is_some_and(|call| matches!(call.stage, countersign_core::state::Stage::Allowed(_)))
    }

    fn call_of(&self, id: &RequestId) -> Option<ItemId> {
        self.live.iter().find(|(_, live)| live.request.as_ref() == Some(id)).map(|(call, _)| *call)
    }

    /// Reviewing any of a conversation's approvals restarts the clock of each, since one expiry stops the whole turn.
    fn expire_in_time(&mut self, call: ItemId) {
        let waiting = self.live.get(&call).and_then(|live| live.waiting.as_ref());
        let (Some(waiting), Some(timeout)) = (waiting, self.policy.config.approval_timeout.0)
        else {
            return;
        };
        match timeout.checked_sub(waiting.since.max(self.last_reviewed).elapsed()) {
            Some(left) => {
                self.mailbox.after(left, move |conversation| conversation.expire_in_time(call))
            }
            None => {
                self.live.remove(&call);
                self.record(Input::Expire { call });
                self.interrupt(TurnOutcome::Expired);
            }
        }
    }

    /// With no plugin, a diagnostic in a file that is not open is easy to miss. One short line takes no keys.
    fn point_out(&self, action: &Action) {
        if !self.editor().is_extension {
            let message =
                format!("Waiting in the diagnostics: {}", action.title(self.project.root()));
            self.editor()
                .outbox
                .show_message(Level::Info, &visible::headline(&message, MESSAGE_CHARS));
        }
    }

    fn link_warning(&self, action: &Action) -> Vec<String> {
        let (Action::Edit { path, named: Some(named), .. }
        | Action::Read { path, named: Some(named), .. }) = action
        else {
            return Vec::new();
        };
        let shown = |path: &'_ std::path::Path| {
            visible::path(path.strip_prefix(self.project.root()).unwrap_or(path))
        };
        vec![format!("The agent named `{}`, which is a link to `{}`.", shown(named), shown(path))]
    }
}
