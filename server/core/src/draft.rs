//! A draft's part of the state and of the reducer.
//!
//! Under review, each changed file is a pending edit, and one more approval stands for the whole. Deciding a file only
//! decides its hunks, and it stays pending until the draft closes.

use serde::{Deserialize, Serialize};

use crate::action::Action;
use crate::change::{Digest, FileChange};
use crate::decide::{Refusal, Seen, pending, require_idle};
use crate::event::{CallOutcome, Event, Grant, HunkState, ItemId};
use crate::state::{Stage, State};
use crate::verdict::Decider;

/// A draft that has neither landed nor been discarded.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Draft {
    pub commands: Vec<Ran>,
    /// The approval and the steps of a landing that has begun to write.
    pub landing: Option<(ItemId, Vec<FileChange>)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ran {
    pub line: String,
    /// An agent that runs its own commands says only whether they succeeded, which counts as 0 or 1.
    pub status: i32,
    pub by_user: bool,
    /// For a test run: names the draft's changes as it left them.
    pub tested: Option<Digest>,
    /// For a test run: the test program's own exit status, if that is known. `status` may be that of a pipe around it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub test_status: Option<i32>,
}

#[derive(Clone, Debug)]
pub enum Input {
    /// Puts a file, or the whole, before the user.
    Offer {
        call: ItemId,
        action: Action,
        digest: Digest,
        hunks: usize,
        warnings: Vec<String>,
    },
    /// Accepts a file's undecided hunks, or rejects them all.
    Stage {
        seen: Seen,
        state: HunkState,
        reason: Option<String>,
    },
    Land {
        seen: Seen,
        steps: Vec<FileChange>,
    },
    /// Every step is on disk. `news` is for the model.
    Landed {
        news: String,
    },
    /// A step failed, and the others were taken back.
    NotLanded {
        why: String,
    },
    Discard {
        seen: Seen,
        reason: Option<String>,
        news: String,
    },
}

pub(crate) fn decide(state: &State, input: Input) -> Result<Vec<Event>, Refusal> {
    let draft = state.draft.as_ref().ok_or(Refusal::NoDraft)?;
    let denied = |call, reason| Event::Denied { call, by: Decider::User, reason };
    let finished = |call, outcome, output| Event::Finished { call, outcome, output };
    if !matches!(input, Input::Landed { .. } | Input::NotLanded { .. }) {
        require_idle(state)?;
    }
    Ok(match input {
        Input::Offer { call, action, digest, hunks, warnings } => vec![
            Event::Called { call, action, subagent: false },
            Event::Asked { call, digest, hunks, warnings },
        ],
        Input::Stage { seen, state: decided, mut reason } => {
            let hunks = pending(state, seen)?.1.hunks.iter().enumerate();
            hunks
                .filter(|(_, was)| **was == HunkState::Undecided || decided == HunkState::Rejected)
                .map(|(hunk, _)| Event::HunkDecided {
                    call: seen.call,
                    hunk,
                    state: decided,
                    reason: reason.take(),
                })
                .collect()
        }
        Input::Land { seen, steps } => {
            whole(state, seen)?;
            let allowed =
                Event::Allowed { call: seen.call, by: Decider::User, grant: Grant::AsAsked };
            vec![Event::LandingStarted { call: seen.call, steps }, allowed]
        }
        Input::Landed { news } => {
            let (landing, steps) = draft.landing.clone().ok_or(Refusal::NoDraft)?;
            let mut events = Vec::new();
            for (&call, open) in &state.calls {
                let is_landed = match &open.action {
                    Action::Edit { path, .. } => {
                        let relative = path.strip_prefix(&state.root).unwrap_or(path);
                        steps.binary_search_by(|step| step.path.as_path().cmp(relative)).is_ok()
                    }
                    _ => true,
                };
                if let (Stage::Pending(_), true) = (&open.stage, is_landed) {
                    events.push(Event::Allowed { call, by: Decider::User, grant: Grant::AsAsked });
                }
                events.push(match is_landed {
                    true => finished(call, CallOutcome::Done, String::new()),
                    false => denied(call, None),
                });
            }
            if !steps.is_empty() && state.history.turn_of(landing).is_none() {
                let (call, turn) = (landing, state.turn);
                events.push(Event::Changed { call, turn, files: steps, left_out: Vec::new() });
            }
            events.push(Event::DraftClosed { news: Some(news) });
            events
        }
        Input::NotLanded { why } => {
            let (call, _) = draft.landing.as_ref().ok_or(Refusal::NoDraft)?;
            vec![Event::LandingUndone, finished(*call, CallOutcome::Failed, why)]
        }
        Input::Discard { seen, reason, news } => {
            whole(state, seen)?;
            let files = state.calls.keys().filter(|call| **call != seen.call);
            let mut events: Vec<_> = files.map(|call| denied(*call, None)).collect();
            events.extend([denied(seen.call, reason), Event::DraftClosed { news: Some(news) }]);
            events
        }
    })
}

fn whole(state: &State, seen: Seen) -> Result<(), Refusal> {
    match pending(state, seen)?.0.action {
        Action::Draft { .. } => Ok(()),
        _ => Err(Refusal::WrongKind),
    }
}
