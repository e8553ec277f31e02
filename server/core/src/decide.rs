//! The reducer: which events an input leads to, or why it is refused.

use crate::action::{Action, Mode};
use crate::change::Digest;
use crate::event::{CallOutcome, Event, Grant, ItemId, Revert, TurnOutcome};
use crate::limits;
use crate::state::{Call, Pending, Stage, State};
use crate::verdict::Decider;

#[derive(Clone, Debug)]
pub enum Input {
    /// Starts a turn, or joins the one that runs.
    Prompt {
        item: ItemId,
        text: String,
        attachments: Vec<String>,
    },
    /// The agent went on by itself, as it does when a background command ends.
    AgentResumed,
    Configure {
        model: Option<String>,
        mode: Mode,
    },
    /// A tool call, which then waits at the gate.
    Call {
        call: ItemId,
        action: Action,
        subagent: bool,
    },
    Ask {
        call: ItemId,
        digest: Digest,
        hunks: usize,
        warnings: Vec<String>,
    },
    /// `seen` is the digest of the approval, or `None` for a call that is at the gate.
    Allow {
        call: ItemId,
        seen: Option<Digest>,
        by: Decider,
        grant: Grant,
    },
    Deny {
        call: ItemId,
        seen: Option<Digest>,
        by: Decider,
        reason: Option<String>,
    },
    Expire {
        call: ItemId,
    },
    Withdraw {
        call: ItemId,
    },
    Finish {
        call: ItemId,
        outcome: CallOutcome,
        output: String,
    },
    /// Ends the turn and whatever is still open in it.
    EndTurn {
        outcome: TurnOutcome,
    },
    Revert(Revert),
    Draft(crate::draft::Input),
    /// Something that happened and needs no decision.
    Record(Event),
}

impl From<Event> for Input {
    fn from(event: Event) -> Self {
        Self::Record(event)
    }
}

/// The approval that the user was looking at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seen {
    pub call: ItemId,
    pub digest: Digest,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error(
        "This approval is stale: it has been decided, withdrawn or has expired. Nothing was done."
    )]
    NotPending,
    #[error(
        "This action is stale: the proposal has changed since. Nothing was done; review it again."
    )]
    Changed,
    #[error("This approval has no hunk {0}.")]
    NoSuchHunk(usize),
    #[error("That decision does not fit this kind of approval.")]
    WrongKind,
    #[error(
        "{} approvals are already waiting. Ask again when the user has decided them.",
        limits::PENDING_APPROVALS
    )]
    TooManyWaiting,
    #[error("A turn is running. Wait for it to end, or interrupt it.")]
    TurnRunning,
    #[error("No turn is running.")]
    NoTurn,
    #[error("An undo or redo is still writing. Try again when it is done.")]
    Reverting,
    #[error("This conversation has no draft.")]
    NoDraft,
    #[error(
        "This conversation has a draft. Land or discard it first, or start a new conversation."
    )]
    DraftOpen,
    #[error("A draft is landing. Try again when it is done.")]
    Landing,
}

pub fn decide(state: &State, input: Input) -> Result<Vec<Event>, Refusal> {
    Ok(match input {
        Input::Prompt { item, text, attachments } => {
            let mut events = start_turn(state)?;
            events.push(Event::Prompted { item, text, attachments });
            events
        }
        Input::AgentResumed => start_turn(state)?,
        Input::Configure { model, mode } if (&model, mode) == (&state.model, state.mode) => {
            Vec::new()
        }
        Input::Configure { mode, .. } if mode != Mode::Draft && state.draft.is_some() => {
            return Err(Refusal::DraftOpen);
        }
        Input::Configure { model, mode } => {
            require_idle(state)?;
            vec![Event::Configured { model, mode }]
        }
        Input::Call { .. } if !state.running => return Err(Refusal::NoTurn),
        Input::Call { call, action, subagent } => vec![Event::Called { call, action, subagent }],
        Input::Ask { .. } if state.pending().count() >= limits::PENDING_APPROVALS => {
            return Err(Refusal::TooManyWaiting);
        }
        Input::Ask { call, digest, hunks, warnings } => {
            undecided(state, call, None)?;
            vec![Event::Asked { call, digest, hunks, warnings }]
        }
        Input::Allow { call, seen, by, grant } => {
            if !fits(&undecided(state, call, seen)?.action, &grant) {
                return Err(Refusal::WrongKind);
            }
            let leaves_plan_mode = matches!(grant, Grant::Plan { .. }) && state.mode == Mode::Plan;
            let mut events = vec![Event::Allowed { call, by, grant }];
            events.extend(
                leaves_plan_mode
                    .then(|| Event::Configured { model: state.model.clone(), mode: Mode::Confirm }),
            );
            events
        }
        Input::Deny { call, seen, by, reason } => {
            undecided(state, call, seen)?;
            vec![Event::Denied { call, by, reason }]
        }
        Input::Expire { call } => if_stage(state, call, is_pending, Event::Expired { call }),
        Input::Withdraw { call } => {
            if_stage(state, call, |it| !matches!(it, Stage::Allowed(_)), Event::Withdrawn { call })
        }
        Input::Finish { call, outcome, output } => if_stage(
            state,
            call,
            |stage| matches!(stage, Stage::Allowed(_)),
            Event::Finished { call, outcome, output },
        ),
        Input::EndTurn { .. } if !state.running => Vec::new(),
        Input::EndTurn { outcome } => {
            let cut_off = state.calls.iter().map(|(&call, open)| match open.stage {
                Stage::Allowed(_) => {
                    Event::Finished { call, outcome: CallOutcome::Unknown, output: String::new() }
                }
                Stage::AtGate | Stage::Pending(_) => Event::Withdrawn { call },
            });
            cut_off.chain([Event::TurnEnded { outcome }]).collect()
        }
        Input::Revert(revert) => {
            require_idle(state)?;
            vec![Event::RevertStarted(revert)]
        }
        Input::Draft(input) => crate::draft::decide(state, input)?,
        Input::Record(event) => vec![event],
    })
}

/// The approval that `seen` names, if it still waits with that very content.
pub fn pending(state: &State, seen: Seen) -> Result<(&Call, &Pending), Refusal> {
    let call = state.calls.get(&seen.call).ok_or(Refusal::NotPending)?;
    match &call.stage {
        Stage::Pending(pending) if pending.marks.digest == seen.digest => Ok((call, pending)),
        Stage::Pending(_) => Err(Refusal::Changed),
        _ => Err(Refusal::NotPending),
    }
}

pub fn require_idle(state: &State) -> Result<(), Refusal> {
    match state {
        State { running: true, .. } => Err(Refusal::TurnRunning),
        State { reverting: Some(_), .. } => Err(Refusal::Reverting),
        State { draft: Some(draft), .. } if draft.landing.is_some() => Err(Refusal::Landing),
        _ => Ok(()),
    }
}

fn start_turn(state: &State) -> Result<Vec<Event>, Refusal> {
    if state.running {
        return Ok(Vec::new());
    }
    require_idle(state)?;
    Ok(vec![Event::TurnStarted])
}

fn undecided(state: &State, call: ItemId, seen: Option<Digest>) -> Result<&Call, Refusal> {
    match seen {
        Some(digest) => Ok(pending(state, Seen { call, digest })?.0),
        None => {
            state.calls.get(&call).filter(|it| it.stage == Stage::AtGate).ok_or(Refusal::NotPending)
        }
    }
}

/// An edit is only ever allowed with its bytes named, and a command with its confinement.
fn fits(action: &Action, grant: &Grant) -> bool {
    match action {
        Action::Edit { .. } if *grant == Grant::Drafted => true,
        Action::Edit { path, .. } => {
            matches!(grant, Grant::Write { change, .. } if path.ends_with(&change.path))
        }
        Action::Command { .. } => matches!(grant, Grant::Run { .. }),
        Action::Question { questions } => {
            matches!(grant, Grant::Answers { answers } if answers.len() == questions.len())
        }
        Action::Plan { .. } => matches!(grant, Grant::Plan { .. }),
        Action::Read { .. }
        | Action::Fetch { .. }
        | Action::Bookkeeping { .. }
        | Action::Delegate { .. }
        | Action::Draft { .. }
        | Action::Tool { .. } => *grant == Grant::AsAsked,
    }
}

fn is_pending(stage: &Stage) -> bool {
    matches!(stage, Stage::Pending(_))
}

fn if_stage(
    state: &State,
    call: ItemId,
    wanted: impl Fn(&Stage) -> bool,
    event: Event,
) -> Vec<Event> {
    state.calls.get(&call).filter(|call| wanted(&call.stage)).map(|_| event).into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::Confinement;

    const RUN: Grant = Grant::Run { confinement: Confinement::Workspace };

    fn step(state: &mut State, input: Input) -> Result<Vec<Event>, Refusal> {
        let events = decide(state, input)?;
        events.iter().for_each(|event| state.apply(event));
        Ok(events)
    }

    fn try_asking(state: &mut State, call: ItemId) -> Result<Seen, Refusal> {
        step(state, Input::AgentResumed)?;
        let digest = Digest::of(&call.to_le_bytes());
        let action = Action::Command { line: "make".into(), cwd: "/w".into(), description: None };
        step(state, Input::Call { call, action, subagent: false })?;
        step(state, Input::Ask { call, digest, hunks: 0, warnings: Vec::new() })?;
        Ok(Seen { call, digest })
    }

    fn ask(state: &mut State, call: ItemId) -> Seen {
        try_asking(state, call).unwrap()
    }

    fn allow(Seen { call, digest }: Seen, grant: Grant) -> Input {
        Input::Allow { call, seen: Some(digest), by: Decider::User, grant }
    }

    #[test]
    fn an_approval_is_decided_once() {
        let mut state = State::default();
        let seen = ask(&mut state, 1);
        step(&mut state, allow(seen, RUN)).unwrap();
        assert_eq!(step(&mut state, allow(seen, RUN)), Err(Refusal::NotPending));
        assert_eq!(
            step(
                &mut state,
                Input::Deny { call: 1, seen: Some(seen.digest), by: Decider::User, reason: None }
            ),
            Err(Refusal::NotPending)
        );
    }

    #[test]
    fn a_decision_on_other_content_is_stale() {
        let mut state = State::default();
        let seen = ask(&mut state, 1);
        let marks = Box::new(crate::review::Marks::new(Digest::of(b"new"), 0));
        state.apply(&Event::Marked { call: 1, file: None, what: String::new(), marks });
        assert_eq!(step(&mut state, allow(seen, RUN)), Err(Refusal::Changed));
        let unseen = Input::Allow { call: 1, seen: None, by: Decider::User, grant: RUN };
        assert_eq!(step(&mut state, unseen), Err(Refusal::NotPending));
    }

    #[test]
    fn a_command_is_never_allowed_without_its_confinement() {
        let mut state = State::default();
        let seen = ask(&mut state, 1);
        assert_eq!(step(&mut state, allow(seen, Grant::AsAsked)), Err(Refusal::WrongKind));
    }

    #[test]
    fn the_end_of_a_turn_voids_what_waits_and_marks_what_ran_as_unknown() {
        let mut state = State::default();
        let running = ask(&mut state, 1);
        let waiting = ask(&mut state, 2);
        step(&mut state, allow(running, RUN)).unwrap();
        let outcome = TurnOutcome::Interrupted;
        assert_eq!(
            step(&mut state, Input::EndTurn { outcome }).unwrap(),
            [
                Event::Finished { call: 1, outcome: CallOutcome::Unknown, output: String::new() },
                Event::Withdrawn { call: 2 },
                Event::TurnEnded { outcome },
            ]
        );
        assert_eq!(step(&mut state, allow(waiting, RUN)), Err(Refusal::NotPending));
        assert!(state.untold[0].contains("outcome is unknown"), "{:?}", state.untold);
    }

    #[test]
    fn no_call_waits_past_the_pending_limit() {
        let mut state = State::default();
        let asked = (0..=limits::PENDING_APPROVALS).map(|it| try_asking(&mut state, it as u64));
        assert_eq!(asked.last(), Some(Err(Refusal::TooManyWaiting)));
        assert_eq!(state.pending().count(), limits::PENDING_APPROVALS);
    }
}
