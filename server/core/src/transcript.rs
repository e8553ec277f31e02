//! The transcript, as a projection of events. It holds only the items that can still change.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::action::Action;
use crate::change::{Content, FileChange};
use crate::event::{CallOutcome, Confinement, Event, Grant, ItemId};
use crate::tasks::Task;
use crate::verdict::Decider;

/// A background command can change files long after its call is over.
const FINISHED_CALLS_KEPT: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub struct Item {
    pub id: ItemId,
    pub turn: u32,
    /// The item of the subagent that it belongs to.
    pub within: Option<ItemId>,
    pub body: Body,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Body {
    Prompt {
        text: String,
        attachments: Vec<String>,
        /// For one that was sent during a turn.
        delivery: Option<Delivery>,
    },
    Text(String),
    Thinking(String),
    Notice(String),
    Failure(String),
    /// The items from `from` up to this one were taken back.
    Rewind {
        from: ItemId,
        summary: String,
    },
    Tasks(Vec<Task>),
    Subagent {
        title: String,
        state: ToolState,
    },
    Tool(ToolUse),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    Waiting,
    Delivered,
    Withdrawn,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ToolUse {
    pub action: Action,
    pub state: ToolState,
    /// Who decided and why, in words.
    pub decision: Option<String>,
    /// The decision says more than the state does, as one with a reason or an amendment does.
    pub is_decision_notable: bool,
    pub output: String,
    pub changed_files: usize,
    /// For a command that is running. It is not journalled.
    pub progress: Option<Progress>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Progress {
    pub seconds: u64,
    /// How many whole lines it has printed.
    pub lines: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, derive_more::Display)]
#[display(rename_all = "snake_case")]
pub enum ToolState {
    #[display("waiting for you")]
    Pending,
    Running,
    #[display("running in the background")]
    Background,
    Done,
    Failed,
    Interrupted,
    Ended,
    Rejected,
    Refused,
    Expired,
    Withdrawn,
    #[display("outcome unknown")]
    Unknown,
}

impl From<CallOutcome> for ToolState {
    fn from(outcome: CallOutcome) -> Self {
        match outcome {
            CallOutcome::Done => Self::Done,
            CallOutcome::Failed => Self::Failed,
            CallOutcome::Unknown => Self::Unknown,
            CallOutcome::Interrupted => Self::Interrupted,
            CallOutcome::Background => Self::Background,
            CallOutcome::Ended => Self::Ended,
        }
    }
}

#[derive(Debug, Default)]
pub struct Transcript {
    pub root: PathBuf,
    turn: u32,
    open: BTreeMap<ItemId, Item>,
    finished: BTreeMap<ItemId, Item>,
    /// For those calls: what each file that they have changed held at first.
    originals: BTreeMap<ItemId, BTreeMap<PathBuf, Option<Content>>>,
    /// The connections that the user has not been asked about. They show on their command's row alone.
    unasked: BTreeMap<ItemId, Item>,
    /// The prompts that wait.
    queued: BTreeMap<ItemId, Item>,
}

impl Transcript {
    /// The item that `event` adds or changes.
    pub fn apply(&mut self, event: &Event) -> Option<Item> {
        let turn = self.turn;
        let item = |id: &ItemId, body| Item { id: *id, turn, within: None, body };
        Some(match event {
            Event::Opened { root, .. } => {
                self.root = root.clone();
                return None;
            }
            Event::TurnStarted => {
                self.turn += 1;
                return None;
            }
            Event::Prompted { item: id, text, attachments, is_queued, .. } => {
                let (text, attachments) = (text.clone(), attachments.clone());
                let delivery = is_queued.then_some(Delivery::Waiting);
                let prompt = item(id, Body::Prompt { text, attachments, delivery });
                self.queued.extend(is_queued.then(|| (*id, prompt.clone())));
                prompt
            }
            Event::Delivered { item } => self.settle_prompt(*item, Delivery::Delivered)?,
            Event::Recalled { item } => self.settle_prompt(*item, Delivery::Withdrawn)?,
            Event::Said { item: id, text, is_thinking, within } => {
                let body = if *is_thinking { Body::Thinking } else { Body::Text };
                Item { within: *within, ..item(id, body(text.clone())) }
            }
            Event::Subagent { item: id, title, outcome } => {
                let state = outcome.map_or(ToolState::Running, ToolState::from);
                item(id, Body::Subagent { title: title.clone(), state })
            }
            Event::Listed { item: id, tasks } => item(id, Body::Tasks(tasks.clone())),
            Event::Failed { item: id, text } => item(id, Body::Failure(text.clone())),
            Event::RevertFinished { item: id, summary, rewinds_from: Some(from), .. } => {
                item(id, Body::Rewind { from: *from, summary: summary.clone() })
            }
            Event::Noted { item: id, text }
            | Event::RevertFinished { item: id, summary: text, .. } => {
                item(id, Body::Notice(text.clone()))
            }
            Event::Unasked { item: id, what } => item(id, Body::Notice(unasked(what))),
            Event::Included { item: id, folder } => item(id, Body::Notice(included(folder))),
            Event::Called { call, action, within, .. } => {
                let tool = ToolUse {
                    action: action.clone(),
                    state: ToolState::Pending,
                    decision: None,
                    is_decision_notable: false,
                    output: String::new(),
                    changed_files: 0,
                    progress: None,
                };
                let is_connection = matches!(action, Action::Connect { .. });
                if is_connection { &mut self.unasked } else { &mut self.open }
                    .insert(*call, Item { within: *within, ..item(call, Body::Tool(tool)) });
                return None;
            }
            _ => return self.update_call(event),
        })
    }

    /// Puts what a running command has printed so far on its item.
    pub fn show_progress(
        &mut self,
        call: ItemId,
        output: String,
        progress: Progress,
    ) -> Option<Item> {
        self.update(call, |tool| (tool.output, tool.progress) = (output, Some(progress)))
    }

    /// Shows an edit as approved while it waits for those before it, or as the user's to decide again.
    pub fn show_put_off(&mut self, call: ItemId, is_put_off: bool) -> Option<Item> {
        let (from, to) = match is_put_off {
            true => (ToolState::Pending, ToolState::Running),
            false => (ToolState::Running, ToolState::Pending),
        };
        let Body::Tool(tool) = &self.open.get(&call)?.body else { return None };
        if tool.state != from {
            return None;
        }
        let decision = is_put_off.then(|| "approved, and waits for the edits before it".into());
        self.update(call, |tool| {
            (tool.state, tool.decision, tool.is_decision_notable) = (to, decision, is_put_off)
        })
    }

    /// The item of a call that is not over.
    pub fn open_item(&self, call: ItemId) -> Option<&Item> {
        self.open.get(&call)
    }

    fn settle_prompt(&mut self, id: ItemId, settled: Delivery) -> Option<Item> {
        let mut item = self.queued.remove(&id)?;
        if let Body::Prompt { delivery, .. } = &mut item.body {
            *delivery = Some(settled);
        }
        Some(item)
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
                tool.is_decision_notable = true;
            }),
            Event::Allowed { call, by, grant } => self.update(*call, |tool| {
                (tool.state, tool.decision) = (ToolState::Running, Some(allowed(by, grant)));
                tool.is_decision_notable = is_notable(by, grant);
            }),
            Event::Denied { call, by, reason } => self.update(*call, |tool| {
                tool.state =
                    if *by == Decider::User { ToolState::Rejected } else { ToolState::Refused };
                tool.decision = Some(denied(by, reason.as_deref()));
                tool.is_decision_notable = *by != Decider::User || reason.is_some();
            }),
            Event::Expired { call } => self.update(*call, |tool| tool.state = ToolState::Expired),
            Event::Withdrawn { call } => {
                self.update(*call, |tool| tool.state = ToolState::Withdrawn)
            }
            Event::Finished { call, outcome, output }
            | Event::BackgroundEnded { call, outcome, output } => self.update(*call, |tool| {
                (tool.state, tool.progress) = ((*outcome).into(), None);
                tool.output.clone_from(output);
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
        let mut item = self.open.remove(&id).or_else(|| self.finished.remove(&id))?;
        let Body::Tool(tool) = &mut item.body else { return None };
        change(tool);
        let is_open =
            matches!(tool.state, ToolState::Pending | ToolState::Running | ToolState::Background);
        let is_shown = !matches!(tool.action, Action::Bookkeeping { has_own_item: true, .. })
            || !matches!(tool.state, ToolState::Running | ToolState::Done | ToolState::Interrupted);
        if is_open { &mut self.open } else { &mut self.finished }.insert(id, item.clone());
        if self.finished.len() > FINISHED_CALLS_KEPT {
            self.finished.pop_first();
        }
        is_shown.then_some(item)
    }
}

pub fn unasked(what: &str) -> String {
    format!("The agent acted without asking: {what}")
}

pub fn included(folder: &Path) -> String {
    format!("This conversation now takes in {}.", crate::visible::path(folder))
}

/// In the note on an edit, the user's remarks follow this, after any report of their changes.
pub const USER_SAID: &str = "The user said:\n";

pub fn allowed(by: &Decider, grant: &Grant) -> String {
    let verb = if *by == Decider::User { "approved" } else { "allowed" };
    match (grant, terms(grant)) {
        (Grant::Answers { answers }, _) => format!("answered by {by}: {}", answers.join("; ")),
        (_, Some(terms)) => format!("{verb} by {by}, {terms}"),
        (_, None) => format!("{verb} by {by}"),
    }
}

/// What a rule lends is the same each time, so only the user's own terms are worth a look.
fn is_notable(by: &Decider, grant: &Grant) -> bool {
    match grant {
        Grant::Answers { .. } => true,
        Grant::Run { .. } if *by != Decider::User => false,
        _ => terms(grant).is_some(),
    }
}

/// How a grant differs from a plain approval.
fn terms(grant: &Grant) -> Option<String> {
    Some(match grant {
        Grant::Write { note: Some(note), .. } if note.starts_with(USER_SAID) => {
            "with a comment".into()
        }
        Grant::Write { note: Some(_), .. } | Grant::Plan { amended: Some(_) } => {
            "with changes".into()
        }
        Grant::Run { confinement: Confinement::Unconfined, .. } => "outside the sandbox".into(),
        Grant::Run { confinement: Confinement::DraftWithNetwork, .. } => "with the network".into(),
        Grant::Run { logins, has_network, .. } => {
            let logins = crate::logins::phrase(logins).map(|it| format!("the user's {it}"));
            let lent = has_network.then(|| "the whole network".into()).into_iter().chain(logins);
            format!("with {}", crate::visible::joined(lent, " and ")?)
        }
        _ => return None,
    })
}

pub fn denied(by: &Decider, reason: Option<&str>) -> String {
    let verb = if *by == Decider::User { "rejected" } else { "refused" };
    format!("{verb} by {by}{}", reason.map(|reason| format!(": {reason}")).unwrap_or_default())
}
