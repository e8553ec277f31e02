//! A draft's part of the state and of the reducer.
//!
//! Under review, a draft is one pending approval. The user's marks on its files are kept by path, so that they outlast
//! that approval, which is replaced whenever the draft changes.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::action::Action;
use crate::any_path;
use crate::change::{Changes, Digest, FileChange};
use crate::decide::{Refusal, Seen, pending, require_idle};
use crate::event::{Event, Grant, ItemId, Landing};
use crate::review::Marks;
use crate::state::State;
use crate::structure::Structure;
use crate::verdict::Decider;

/// A draft that has neither landed nor been discarded.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Draft {
    /// The agent has made a call in it, and not only talked.
    pub was_used: bool,
    pub commands: Vec<Ran>,
    /// By relative path, for the files that the user has worked on.
    pub marks: BTreeMap<PathBuf, Marks>,
    /// A landing that has begun to write.
    pub landing: Option<Landing>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ran {
    pub line: String,
    /// Where `line` was too long to record whole: the steps of it that can be run again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub steps: Option<String>,
    /// An agent that runs its own commands says only whether they succeeded, which counts as 0 or 1.
    pub status: i32,
    pub by_user: bool,
    /// For a test run: names the draft's changes as it left them.
    pub tested: Option<Digest>,
    /// For a test run: the test program's own exit status, if that is known. `status` may be that of a pipe around it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub test_status: Option<i32>,
    /// For a test run: it saw the files as they would land, and `tested` names those.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_of_landing: bool,
    /// Where it started, from the workspace root. A command that lacks this cannot be run again.
    #[serde(default, with = "any_path::optional", skip_serializing_if = "Option::is_none")]
    pub folder: Option<PathBuf>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub during: Option<Range<SystemTime>>,
}

#[derive(Clone, Debug)]
pub enum Input {
    /// Puts the draft before the user, in place of any earlier approval. `marks` are those of all its files.
    Offer {
        call: ItemId,
        title: String,
        digest: Digest,
        warnings: Vec<String>,
        marks: BTreeMap<PathBuf, Marks>,
    },
    /// Takes the approval down for another round. `news` is for the model.
    Revise {
        news: Option<String>,
        marks: BTreeMap<PathBuf, Marks>,
    },
    Land {
        digest: Digest,
        landing: Landing,
    },
    /// Every step is on disk.
    Landed {
        changed: Vec<FileChange>,
        structure: Structure,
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
    /// The draft has nothing to land.
    Close {
        news: Option<String>,
    },
}

pub(crate) fn decide(state: &State, input: Input) -> Result<Vec<Event>, Refusal> {
    let draft = state.draft.as_ref().ok_or(Refusal::NoDraft)?;
    if !matches!(input, Input::Landed { .. } | Input::NotLanded { .. }) {
        require_idle(state)?;
    }
    let withdraw_all_but = |kept: Option<ItemId>| -> Vec<Event> {
        let others = state.calls.keys().filter(|call| Some(**call) != kept);
        others.map(|&call| Event::Withdrawn { call }).collect()
    };
    Ok(match input {
        Input::Offer { call, title, digest, warnings, marks } => {
            let mut events = withdraw_all_but(Some(call));
            let needs_marks = marks != draft.marks || !marks.is_empty() && !events.is_empty();
            if !state.calls.contains_key(&call) {
                let action = Action::Draft { title, summary: String::new() };
                events.push(Event::Called { call, action, subagent: false, within: None });
                events.push(Event::Asked { call, digest, hunks: 0, warnings });
            }
            events.extend(needs_marks.then(|| carried(marks)));
            events
        }
        Input::Revise { news, marks } => {
            let news = news.map(|text| Event::News { text });
            withdraw_all_but(None).into_iter().chain([carried(marks)]).chain(news).collect()
        }
        Input::Land { digest, landing } => {
            let call = landing.call;
            whole(state, Seen { call, digest })?;
            let allowed = Event::Allowed { call, by: Decider::User, grant: Grant::AsAsked };
            vec![Event::LandingStarted(landing), allowed]
        }
        Input::Landed { changed, structure } => {
            let Landing { call, news, .. } = draft.landing.clone().ok_or(Refusal::NoDraft)?;
            let mut events = withdraw_all_but(Some(call));
            events.push(Event::done(call));
            let changes = Changes { structure, ..Changes::to_files(changed) };
            if !changes.is_empty() && state.history.turn_of(call).is_none() {
                events.push(Event::Changed { call, turn: state.turn, changes });
            }
            events.push(Event::DraftClosed { news });
            events
        }
        Input::NotLanded { why } => {
            let call = draft.landing.as_ref().ok_or(Refusal::NoDraft)?.call;
            vec![Event::LandingUndone, Event::failed(call, why)]
        }
        Input::Discard { seen, reason, news } => {
            whole(state, seen)?;
            let denied = Event::Denied { call: seen.call, by: Decider::User, reason };
            vec![denied, Event::DraftClosed { news: Some(news) }]
        }
        Input::Close { news } => {
            withdraw_all_but(None).into_iter().chain([Event::DraftClosed { news }]).collect()
        }
    })
}

fn carried(marks: BTreeMap<PathBuf, Marks>) -> Event {
    let files = marks.into_iter().map(|(path, marks)| (path.into(), marks));
    Event::MarksCarried { files: files.collect() }
}

fn whole(state: &State, seen: Seen) -> Result<(), Refusal> {
    match pending(state, seen)?.0.action {
        Action::Draft { .. } => Ok(()),
        _ => Err(Refusal::WrongKind),
    }
}
