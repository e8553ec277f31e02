//! The transcript, as a projection of events. It holds only the tool calls that can still change.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::action::Action;
use crate::change::{Content, FileChange};
use crate::event::{CallOutcome, Confinement, Event, Grant, ItemId};
use crate::verdict::Decider;

/// A background command can change files long after its call is over.
const FINISHED_CALLS_KEPT: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub struct Item {
    pub id: ItemId,
    pub turn: u32,
    pub body: Body,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Body {
    Prompt {
        text: String,
        attachments: Vec<String>,
    },
    Text(String),
    Notice(String),
    /// The items from `from` up to this one were taken back.
    Rewind {
        from: ItemId,
        summary: String,
    },
    Tool(ToolUse),
}

#[derive(Clone, Debug, PartialEq)]
pub struct ToolUse {
    pub action: Action,
    pub subagent: bool,
    pub state: ToolState,
    /// Who decided and why, in words.
    pub decision: Option<String>,
    pub output: String,
    pub changed_files: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, derive_more::Display)]
#[display(rename_all = "snake_case")]
pub enum ToolState {
    #[display("waiting for you")]
    Pending,
    Running,
    Done,
    Failed,
    Rejected,
    Refused,
    Expired,
    Withdrawn,
    #[display("outcome unknown")]
    Unknown,
}

#[derive(Debug, Default)]
pub struct Transcript {
    pub root: PathBuf,
    turn: u32,
    open: BTreeMap<ItemId, (u32, ToolUse)>,
    finished: BTreeMap<ItemId, (u32, ToolUse)>,
    /// For those calls: what each file that they have changed held at first.
    originals: BTreeMap<ItemId, BTreeMap<PathBuf, Option<Content>>>,
    /// The connections that the user has not been asked about. They show on their command's row alone.
    unasked: BTreeMap<ItemId, (u32, ToolUse)>,
}

impl Transcript {
    /// The item that `event` adds or changes.
    pub fn apply(&mut self, event: &Event) -> Option<Item> {
        let (id, body) = match event {
            Event::Opened { root, .. } => {
                self.root = root.clone();
                return None;
            }
            Event::TurnStarted => {
                self.turn += 1;
                return None;
            }
            Event::Prompted { item, text, attachments, .. } => {
                (item, Body::Prompt { text: text.clone(), attachments: attachments.clone() })
            }
            Event::Said { item, text } => (item, Body::Text(text.clone())),
            Event::RevertFinished { item, summary, rewinds_from: Some(from), .. } => {
                (item, Body::Rewind { from: *from, summary: summary.clone() })
            }
            Event::Noted { item, text } | Event::RevertFinished { item, summary: text, .. } => {
                (item, Body::Notice(text.clone()))
            }
            Event::Unasked { item, what } => (item, Body::Notice(unasked(what))),
            Event::Included { item, folder } => (item, Body::Notice(included(folder))),
            Event::Called { call, action, subagent } => {
                let (action, subagent, state) = (action.clone(), *subagent, ToolState::Pending);
                let tool = ToolUse {
                    action,
                    subagent,
                    state,
                    decision: None,
                    output: String::new(),
                    changed_files: 0,
                };
                let is_connection = matches!(tool.action, Action::Connect { .. });
                if is_connection { &mut self.unasked } else { &mut self.open }
                    .insert(*call, (self.turn, tool));
                return None;
            }
            _ => return self.update_call(event),
        };
        Some(Item { id: *id, turn: self.turn, body })
    }

    fn update_call(&mut self, event: &Event) -> Option<Item> {
        match event {
            Event::Asked { call, .. } => {
                self.open.extend(self.unasked.remove_entry(call));
                self.update(*call, |_| {})
            }
            Event::Allowed { call, .. }
            | Event::Denied { call, .. }
            | Event::Withdrawn { call }
                if self.unasked.remove(call).is_some() =>
            {
                None
            }
            Event::Connected { call, to, is_allowed, .. } => self.update(*call, |tool| {
                let (decision, not) =
                    (tool.decision.get_or_insert_default(), if *is_allowed { "" } else { "not " });
                *decision += &format!("; {not}allowed to reach {to}");
            }),
            Event::Allowed { call, by, grant } => self.update(*call, |tool| {
                (tool.state, tool.decision) = (ToolState::Running, Some(allowed(by, grant)))
            }),
            Event::Denied { call, by, reason } => self.update(*call, |tool| {
                tool.state =
                    if *by == Decider::User { ToolState::Rejected } else { ToolState::Refused };
                tool.decision = Some(denied(by, reason.as_deref()));
            }),
            Event::Expired { call } => self.update(*call, |tool| tool.state = ToolState::Expired),
            Event::Withdrawn { call } => {
                self.update(*call, |tool| tool.state = ToolState::Withdrawn)
            }
            Event::Finished { call, outcome, output } => self.update(*call, |tool| {
                tool.output = output.clone();
                tool.state = match outcome {
                    CallOutcome::Done => ToolState::Done,
                    CallOutcome::Failed => ToolState::Failed,
                    CallOutcome::Unknown => ToolState::Unknown,
                };
            }),
            Event::Changed { call, changes, .. } => {
                let originals = self.originals.entry(*call).or_default();
                originals.extend(changes.structure.moves.iter().map(|it| (it.from.clone(), None)));
                for FileChange { path, before, after, .. } in &changes.files {
                    if originals.entry(path.clone()).or_insert_with(|| before.clone()) == after {
                        originals.remove(path);
                    }
                }
                let count = originals.len();
                self.originals
                    .retain(|it, _| self.open.contains_key(it) || self.finished.contains_key(it));
                self.update(*call, |tool| tool.changed_files = count)
            }
            _ => None,
        }
    }

    fn update(&mut self, id: ItemId, change: impl FnOnce(&mut ToolUse)) -> Option<Item> {
        let (turn, mut tool) = self.open.remove(&id).or_else(|| self.finished.remove(&id))?;
        change(&mut tool);
        let item = Item { id, turn, body: Body::Tool(tool.clone()) };
        let is_open = matches!(tool.state, ToolState::Pending | ToolState::Running);
        if is_open { &mut self.open } else { &mut self.finished }.insert(id, (turn, tool));
        if self.finished.len() > FINISHED_CALLS_KEPT {
            self.finished.pop_first();
        }
        Some(item)
    }
}

pub fn unasked(what: &str) -> String {
    format!("The agent acted without asking: {what}")
}

pub fn included(folder: &Path) -> String {
    format!("This conversation now takes in {}.", crate::visible::path(folder))
}

pub fn allowed(by: &Decider, grant: &Grant) -> String {
    let verb = if *by == Decider::User { "approved" } else { "allowed" };
    match grant {
        Grant::Answers { answers } => format!("answered by {by}: {}", answers.join("; ")),
        Grant::Write { note: Some(_), .. } | Grant::Plan { amended: Some(_) } => {
            format!("{verb} by {by}, with changes")
        }
        Grant::Run { confinement: Confinement::Unconfined, .. } => {
            format!("{verb} by {by}, outside the sandbox")
        }
        Grant::Run { confinement: Confinement::DraftWithNetwork, .. } => {
            format!("{verb} by {by}, with the network")
        }
        Grant::Run { logins, has_network, .. } => {
            let logins = crate::logins::phrase(logins).map(|it| format!("the user's {it}"));
            let lent = has_network.then(|| "the whole network".into()).into_iter().chain(logins);
            let lent = crate::visible::joined(lent, " and ").map(|it| format!(", with {it}"));
            format!("{verb} by {by}{}", lent.unwrap_or_default())
        }
        _ => format!("{verb} by {by}"),
    }
}

pub fn denied(by: &Decider, reason: Option<&str>) -> String {
    let verb = if *by == Decider::User { "rejected" } else { "refused" };
    format!("{verb} by {by}{}", reason.map(|reason| format!(": {reason}")).unwrap_or_default())
}
