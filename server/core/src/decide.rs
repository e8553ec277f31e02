//! The reducer: which events an input leads to, or why it is refused.

use crate::action::{Action, Mode};
use crate::change::Digest;
use crate::event::{CallOutcome, Event, Grant, ItemId};
use crate::limits;
use crate::state::{Call, Pending, Stage, State};
use crate::verdict::Decider;

#[derive(Clone, Debug, derive_more::From)]
pub enum Input {
    /// It is checked against the state, which may refuse it, drop it or add to it.
    #[from]
    Event(Event),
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
    #[from]
    Draft(crate::draft::Input),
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
        Input::Event(event) => admit(state, event)?,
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
        Input::Draft(input) => crate::draft::decide(state, input)?,
    })
}

/// The event, after any that must come first. One that is too late, or changes nothing, is dropped.
fn admit(state: &State, event: Event) -> Result<Vec<Event>, Refusal> {
    let mut events = Vec::new();
    match &event {
        _ if is_void(state, &event) => return Ok(events),
        // A prompt joins the turn that runs, or starts one.
        Event::Prompted { .. } => events = admit(state, Event::TurnStarted)?,
        Event::Configured { mode, .. } if *mode != Mode::Draft && state.draft.is_some() => {
            return Err(Refusal::DraftOpen);
        }
        // Planning is the one thing that a running agent can turn on or off.
        Event::Configured { model, mode }
            if state.running && *model == state.model && state.mode.max(*mode) == Mode::Confirm => {
        }
        Event::TurnStarted
        | Event::FollowedUp
        | Event::Configured { .. }
        | Event::RevertStarted(_) => require_idle(state)?,
        Event::Called { action, .. } if !state.running && !action.is_a_commands() => {
            return Err(Refusal::NoTurn);
        }
        Event::Asked { .. } if state.pending().count() >= limits::PENDING_APPROVALS => {
            return Err(Refusal::TooManyWaiting);
        }
        Event::Asked { call, .. } => _ = undecided(state, *call, None)?,
        Event::TurnEnded { .. } => {
            let of_turn = state.calls.iter().filter(|(_, call)| !call.action.is_a_commands());
            events.extend(of_turn.map(cut_off))
        }
        _ => {}
    }
    events.push(event);
    Ok(events)
}

fn is_void(state: &State, event: &Event) -> bool {
    let stage = |call| state.calls.get(call).map(|it| &it.stage);
    match event {
        Event::TurnStarted => state.running,
        Event::TurnEnded { .. } => !state.running,
        Event::Configured { model, mode } => *model == state.model && *mode == state.mode,
        Event::Delivered { item } | Event::Recalled { item } => !state.queued.contains_key(item),
        Event::Listed { tasks, .. } => *tasks == state.tasks,
        Event::Filled { used, size } => state.context == Some((*used, *size)),
        Event::Expired { call } => !matches!(stage(call), Some(Stage::Pending(_))),
        Event::Withdrawn { call } => matches!(stage(call), None | Some(Stage::Allowed(_))),
        Event::Finished { call, .. } => !matches!(stage(call), Some(Stage::Allowed(_))),
        _ => false,
    }
}

/// Ends a call that is still open when its turn ends.
fn cut_off((&call, open): (&ItemId, &Call)) -> Event {
    match open.stage {
        Stage::Allowed(_) => {
            Event::Finished { call, outcome: CallOutcome::Unknown, output: String::new() }
        }
        Stage::AtGate | Stage::Pending(_) => Event::Withdrawn { call },
    }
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
        | Action::Loss { .. }
        | Action::Connect { .. }
        | Action::Tool { .. } => *grant == Grant::AsAsked,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::{Confinement, TurnOutcome};

    const RUN: Grant =
        Grant::Run { confinement: Confinement::Workspace, logins: Vec::new(), has_network: false };

    fn step(state: &mut State, input: Input) -> Result<Vec<Event>, Refusal> {
        let events = decide(state, input)?;
        events.iter().for_each(|event| state.apply(event));
        Ok(events)
    }

    fn try_asking(state: &mut State, call: ItemId) -> Result<Seen, Refusal> {
        step(state, Event::TurnStarted.into())?;
        let digest = Digest::of(&call.to_le_bytes());
        let action = Action::Command { line: "make".into(), cwd: "/w".into(), description: None };
        step(state, Event::Called { call, action, subagent: false, within: None }.into())?;
        step(state, Event::Asked { call, digest, hunks: 0, warnings: Vec::new() }.into())?;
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
            step(&mut state, Event::TurnEnded { outcome }.into()).unwrap(),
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
    fn an_event_that_comes_too_late_is_dropped() {
        let mut state = State::default();
        let finished =
            |call| Event::Finished { call, outcome: CallOutcome::Done, output: String::new() };
        let allowed = ask(&mut state, 1);
        ask(&mut state, 2);
        step(&mut state, allow(allowed, RUN)).unwrap();
        for event in [
            Event::TurnStarted,
            Event::Configured { model: None, mode: Mode::Confirm },
            Event::Expired { call: 1 },
            Event::Withdrawn { call: 1 },
            Event::Withdrawn { call: 3 },
            finished(2),
            finished(3),
        ] {
            assert_eq!(step(&mut state, event.clone().into()), Ok(Vec::new()), "{event:?}");
        }
    }

    #[test]
    fn no_call_waits_past_the_pending_limit() {
        let mut state = State::default();
        let asked = (0..=limits::PENDING_APPROVALS).map(|it| try_asking(&mut state, it as u64));
        assert_eq!(asked.last(), Some(Err(Refusal::TooManyWaiting)));
        assert_eq!(state.pending().count(), limits::PENDING_APPROVALS);
    }
}
