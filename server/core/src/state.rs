//! A conversation's state, which is nothing but its events applied in order.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use crate::action::{Action, Mode};
use crate::any_path::AnyPath;
use crate::change::{Digest, FileChange};
use crate::draft::Draft;
use crate::event::{
    Attached, CallOutcome, Confinement, Direction, Event, Grant, ItemId, Revert, Rewind,
    TurnOutcome,
};
use crate::history::History;
use crate::review::Marks;
use crate::structure::{Structure, describe_git};
use crate::tasks::Task;
use crate::timeline::{Point, RECAP, Timeline};
use crate::visible;

const TITLE_CHARS: usize = 60;
const DRAFT_GONE: &str =
    "The draft that you were working in is gone. Do not count on its changes being in the files.";

/// With this much news waiting for the model, it is told of no more refused hosts.
const REFUSALS_TOLD: usize = 20;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    pub root: PathBuf,
    /// See [`crate::scope::Scope`].
    pub included: Vec<PathBuf>,
    pub agent: String,
    pub title: String,
    pub model: Option<String>,
    pub mode: Mode,
    /// The model last spoke in plan mode.
    pub was_planning: bool,
    pub agent_session: Option<String>,
    /// That session may have gained turns in a terminal since the latest one here.
    pub is_handed_over: bool,
    /// The number of the latest turn, from 1.
    pub turn: u32,
    pub running: bool,
    pub outcome: Option<TurnOutcome>,
    pub usage: Usage,
    /// How many tokens of the model's context are used, and how many it holds.
    pub context: Option<(u64, u64)>,
    pub tasks: Vec<Task>,
    /// The prompts that were sent during a turn, and that the model has yet to get.
    pub queued: BTreeMap<ItemId, Queued>,
    pub last_item: ItemId,
    /// The calls that are not over yet.
    pub calls: BTreeMap<ItemId, Call>,
    pub history: History,
    pub timeline: Timeline,
    pub checkpoint: Option<Checkpoint>,
    /// An undo or redo that has begun to write.
    pub reverting: Option<Revert>,
    pub draft: Option<Draft>,
    /// See [`crate::event::Landing`]. It stays until the user has decided on it, or gone on to something else.
    pub follow_up: Option<String>,
    /// What the model must be told with the next prompt.
    pub untold: Vec<String>,
    /// Sent with a prompt that the model has not answered yet, so it may never have seen it.
    unconfirmed: Vec<String>,
    /// The marks on approvals that went away undecided, by origin. They come back if the agent asks the same again.
    set_aside: BTreeMap<Digest, Marks>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Queued {
    pub text: String,
    pub attached: Vec<Attached>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Usage {
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cost_usd: Option<f64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub action: Action,
    pub subagent: bool,
    pub stage: Stage,
}

/// What has changed since it was taken is not in the journal yet.
#[derive(Clone, Debug, PartialEq)]
pub struct Checkpoint {
    pub id: serde_json::Value,
    /// Whose work that is. 0 is the agent itself.
    pub call: ItemId,
    outlasts_call: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Stage {
    AtGate,
    Pending(Pending),
    Allowed(Grant),
}

/// A call that waits for the user.
#[derive(Clone, Debug, PartialEq)]
pub struct Pending {
    pub warnings: Vec<String>,
    pub marks: Marks,
}

impl Call {
    /// Of a command that has been allowed.
    pub fn confinement(&self) -> Option<Confinement> {
        let Stage::Allowed(Grant::Run { confinement, .. }) = self.stage else { return None };
        Some(confinement)
    }
}

impl State {
    pub fn apply(&mut self, event: &Event) {
        self.last_item = self.last_item.max(event.starts_item().unwrap_or_default());
        match event {
            Event::Said { .. } | Event::Called { .. } => {
                self.was_planning = self.mode == Mode::Plan;
                self.unconfirmed.clear()
            }
            Event::TurnStarted
            | Event::Allowed { .. }
            | Event::Denied { .. }
            | Event::RevertStarted(_)
            | Event::Forked { .. } => self.follow_up = None,
            Event::TurnEnded { .. } => drop(self.untold.splice(..0, self.unconfirmed.drain(..))),
            _ => {}
        }
        match event {
            Event::Opened { root, agent } => {
                (self.root, self.agent) = (root.clone(), agent.clone())
            }
            Event::Included { folder, .. } => self.included.push(folder.clone()),
            Event::Renamed { title } => self.title = title.clone(),
            Event::Configured { model, mode } => (self.model, self.mode) = (model.clone(), *mode),
            // With no session to lose, the agent has lost the one that it was to go back in.
            Event::AgentSession { token: None } if self.agent_session.is_none() => {
                self.timeline.reach(None)
            }
            Event::AgentSession { token } => self.agent_session = token.clone(),
            Event::AgentReached { mark } => {
                let point = |session| Point { session, mark: mark.clone() };
                self.timeline.reach(self.agent_session.clone().map(point));
            }
            Event::HandedOver => self.is_handed_over = true,
            Event::AgentCleared => {
                self.untold.retain(|news| !news.starts_with(RECAP));
                self.timeline.clear(self.last_item);
                (self.context, self.tasks) = Default::default();
            }
            Event::Forked { untold, recap, .. } => {
                (self.draft, self.checkpoint, self.calls) = Default::default();
                let untold = self.timeline.recall_reached(untold.clone(), recap.clone());
                self.go_back(untold);
            }
            Event::TurnStarted => {
                (self.turn, self.running, self.outcome) = (self.turn + 1, true, None);
                self.is_handed_over = false;
                let mut untold = self.untold.clone();
                untold.extend(self.draft.as_ref().map(|_| DRAFT_GONE.into()));
                self.timeline.begin(self.turn, self.last_item.saturating_add(1), untold);
            }
            Event::TurnEnded { outcome } => {
                (self.running, self.outcome) = (false, Some(*outcome));
                self.set_aside.retain(|_, _| *outcome != TurnOutcome::Completed);
            }
            Event::Prompted { item, text, attached, is_queued: true, .. } => {
                self.queued
                    .insert(*item, Queued { text: text.clone(), attached: attached.clone() });
            }
            Event::Delivered { item } | Event::Recalled { item } => _ = self.queued.remove(item),
            Event::Listed { tasks, .. } => self.tasks.clone_from(tasks),
            Event::Filled { used, size } => self.context = Some((*used, *size)),
            Event::Prompted { text, is_command, .. } => {
                if !is_command {
                    self.unconfirmed.append(&mut self.untold);
                }
                if self.title.is_empty() {
                    self.title = visible::headline(text, TITLE_CHARS);
                }
            }
            Event::Used { input_tokens, output_tokens, total_cost_usd } => {
                self.usage.input_tokens = self.usage.input_tokens.saturating_add(*input_tokens);
                self.usage.output_tokens = self.usage.output_tokens.saturating_add(*output_tokens);
                self.usage.cost_usd = total_cost_usd.or(self.usage.cost_usd);
            }
            Event::Called { call, action, subagent, .. } => {
                let (action, subagent, stage) = (action.clone(), *subagent, Stage::AtGate);
                self.calls.insert(*call, Call { action, subagent, stage });
                if let Some(draft) = &mut self.draft {
                    draft.was_used = true;
                }
            }
            Event::Asked { call, digest, hunks, warnings } => {
                let marks = self.set_aside.remove(digest).unwrap_or(Marks::new(*digest, *hunks));
                self.advance(*call, Stage::Pending(Pending { warnings: warnings.clone(), marks }));
            }
            Event::Marked { file: Some(path), marks, .. } => {
                self.draft.get_or_insert_default().marks.insert(path.clone(), *marks.clone());
            }
            Event::Marked { call, marks, .. } => {
                if let Some(pending) = self.pending_mut(*call) {
                    pending.marks = *marks.clone();
                }
            }
            Event::MarksCarried { files } => {
                let files =
                    files.iter().map(|(AnyPath(path), marks)| (path.clone(), marks.clone()));
                self.draft.get_or_insert_default().marks = files.collect();
            }
            Event::News { text } => self.untold.push(text.clone()),
            Event::Amended { call, digest, hunks } => self.fold_step(*call, |marks| {
                let reasons = std::mem::take(&mut marks.reasons);
                *marks = Marks { reasons, ..Marks::new(*digest, hunks.len()) };
                marks.hunks.iter_mut().zip(hunks).for_each(|(slot, state)| *slot = *state);
            }),
            Event::HunkDecided { call, hunk, state, reason } => {
                self.fold_step(*call, |marks| marks.decide(Some(*hunk), *state, reason.clone()))
            }
            Event::Allowed { call, grant, .. } => {
                self.advance(*call, Stage::Allowed(grant.clone()))
            }
            Event::Denied { call, .. } => self.close(*call, None),
            Event::Withdrawn { call } => {
                let work = self.set_marks_aside(*call);
                self.close(*call, work.map(|work| format!("was stopped, and did not run. {work}")));
            }
            Event::Expired { call } => {
                let news =
                    "expired before the user decided it. It was not rejected, and it did not run.";
                let work = self.set_marks_aside(*call).map(|work| format!(" {work}"));
                self.close(*call, Some(format!("{news}{}", work.unwrap_or_default())));
            }
            Event::Finished { call, outcome, .. } => {
                let caution = "was cut off, and its outcome is unknown. Check what it did before you repeat it.";
                self.close(*call, (*outcome == CallOutcome::Unknown).then(|| caution.into()));
            }
            Event::Checkpointed { call, checkpoint, outlasts_call } => {
                let (id, call, outlasts_call) = (checkpoint.clone(), *call, *outlasts_call);
                self.checkpoint = (!id.is_null()).then_some(Checkpoint { id, call, outlasts_call });
            }
            // A command that is still waited for says so in its own output.
            Event::Connected { call, to, is_allowed: false, reason }
                if !self.calls.contains_key(call) && self.untold.len() < REFUSALS_TOLD =>
            {
                let said =
                    reason.as_ref().map(|it| format!(" The user said: {it}")).unwrap_or_default();
                self.untold.push(format!(
                    "A command of yours in the background was not allowed to reach {to}.{said}"
                ));
            }
            Event::Connected { .. } => {}
            Event::Changed { call, turn, changes } => self.history.record(*turn, *call, changes),
            Event::RevertStarted(revert) => self.reverting = Some(revert.clone()),
            Event::RevertFinished { applied, passed_over, structure, rewinds_from, .. } => {
                match self.reverting.take() {
                    Some(revert @ Revert { rewind: None, .. }) => {
                        self.finish_revert(&revert, applied, passed_over, structure.as_ref())
                    }
                    Some(revert) if rewinds_from.is_some() => {
                        self.history.join_from(revert.turn);
                        let undo = (revert.turn, Direction::Undo);
                        self.history.reverted(undo, applied, passed_over, structure.as_ref());
                        self.finish_rewind(revert, applied);
                    }
                    _ => {}
                }
            }
            Event::DraftOpened => self.draft = Some(Draft::default()),
            Event::DraftRan(ran) => {
                if let Some(draft) = &mut self.draft {
                    draft.commands.push(ran.clone());
                }
            }
            Event::LandingStarted(landing) => {
                self.draft.get_or_insert_default().landing = Some(landing.clone())
            }
            Event::LandingUndone => self.draft.get_or_insert_default().landing = None,
            Event::DraftClosed { news } => {
                self.follow_up = self.draft.take().and_then(|it| it.landing?.follow_up);
                self.untold.extend(news.clone());
            }
            Event::FollowedUp => (self.running, self.outcome) = (true, None),
            Event::Said { .. }
            | Event::Subagent { .. }
            | Event::Failed { .. }
            | Event::BackgroundEnded { .. }
            | Event::Noted { .. }
            | Event::Unasked { .. }
            | Event::ModeRefused { .. }
            | Event::RuleAdded { .. }
            | Event::RuleRevoked { .. } => {}
        }
    }

    /// The calls that wait for the user, oldest first.
    pub fn pending(&self) -> impl Iterator<Item = (ItemId, &Call, &Pending)> {
        self.calls.iter().filter_map(|(id, call)| match &call.stage {
            Stage::Pending(pending) => Some((*id, call, pending)),
            _ => None,
        })
    }

    fn pending_mut(&mut self, call: ItemId) -> Option<&mut Pending> {
        match &mut self.calls.get_mut(&call)?.stage {
            Stage::Pending(pending) => Some(pending),
            _ => None,
        }
    }

    /// Format 1 recorded each step of a review, and gave each file of a draft a call, outside any turn.
    fn fold_step(&mut self, call: ItemId, step: impl FnOnce(&mut Marks)) {
        let Some(Call { action, stage: Stage::Pending(pending), .. }) = self.calls.get_mut(&call)
        else {
            return;
        };
        step(&mut pending.marks);
        if let (Action::Edit { path, .. }, Some(draft), false) =
            (action, &mut self.draft, self.running)
            && let Ok(relative) = path.strip_prefix(&self.root)
        {
            draft.marks.insert(relative.into(), pending.marks.clone());
        }
    }

    /// Returns what the model is to be told of them.
    fn set_marks_aside(&mut self, call: ItemId) -> Option<String> {
        let marks = self.pending_mut(call)?.marks.clone();
        if !self.running {
            // A file of a format 1 draft was withdrawn when its marks had been used up.
            self.draft.as_mut()?.marks.retain(|_, kept| *kept != marks);
            return None;
        }
        let work = marks.unfinished();
        if !marks.is_untouched() {
            self.set_aside.insert(marks.origin, marks);
        }
        work.map(|work| format!("The user had begun to review it.\n{work}"))
    }

    fn advance(&mut self, call: ItemId, stage: Stage) {
        if let Some(call) = self.calls.get_mut(&call) {
            call.stage = stage;
        }
    }

    fn close(&mut self, call: ItemId, tell_model: Option<String>) {
        self.checkpoint.take_if(|it| it.call == call && !it.outlasts_call);
        let call = self.calls.remove(&call).filter(|it| !it.action.is_a_commands());
        if let (Some(call), Some(news)) = (call, tell_model) {
            self.untold.push(format!("Your call \"{}\" {news}", call.action.title(&self.root)));
        }
    }

    fn finish_revert(
        &mut self,
        &Revert { turn, direction, .. }: &Revert,
        applied: &[FileChange],
        passed_over: &[AnyPath],
        structure: Option<&Structure>,
    ) {
        self.history.reverted((turn, direction), applied, passed_over, structure);
        let git = structure.map(|it| &it.git).filter(|it| !it.is_empty()).map(|git| {
            let what = visible::list(describe_git(git));
            format!("The user's {direction} of turn {turn} changed git: {what}.")
        });
        let files = visible::paths(applied.iter().map(|step| &step.path));
        let files = (!applied.is_empty()).then(|| match direction {
            _ if self.timeline.start(turn).is_none() => {
                format!("The user changed {files}. Read those files again before you change them.")
            }
            Direction::Undo => format!(
                "The user undid your changes of turn {turn} to {files}. Do not make them again unless asked, \
                 and read those files again before you change them."
            ),
            Direction::Redo => format!("The user restored your changes of turn {turn} to {files}, after undoing them."),
        });
        for news in git.into_iter().chain(files) {
            self.timeline.keep_news(turn, &news);
            self.untold.push(news);
        }
    }

    fn finish_rewind(
        &mut self,
        Revert { turn, steps, rewind, .. }: Revert,
        applied: &[FileChange],
    ) {
        let Some(Rewind { recap, mut left }) = rewind else { return };
        let written: HashSet<_> = applied.iter().map(|step| &step.path).collect();
        let failed = steps.iter().filter(|step| !written.contains(&step.path));
        left.extend(failed.map(|step| visible::path(&step.path)));
        let mut untold = self.timeline.rewind(turn, recap);
        untold.extend((!left.is_empty()).then(|| {
            let left = visible::list(left);
            format!("The user took back some later turns, which you do not remember. These keep changes from them: {left}.")
        }));
        self.go_back(untold);
    }

    fn go_back(&mut self, untold: Vec<String>) {
        (self.agent_session, self.outcome, self.untold) = (None, None, untold);
        (self.context, self.tasks, self.queued) = Default::default();
        self.set_aside.clear();
    }
}
