//! What every part of a conversation is given: its journal and state, its project, and the editor.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use countersign_agents::FOLLOW_UP;
use countersign_agents::Kind;
use countersign_core::action::Mode;
use countersign_core::change::Changes;
use countersign_core::decide::{Input, decide};
use countersign_core::event::{Event, ItemId, TurnOutcome};
use countersign_core::scope::Scope;
use countersign_core::state::{Stage, State};
use countersign_core::transcript::{self, Item};
use countersign_core::visible;
use countersign_host::folders;
use countersign_protocol::{ChangesQuery, Document, ItemUpdate, Level, Revert, methods};

use super::log::Log;
use super::workplace::Workplace;
use crate::config::Policy;
use crate::editor::{Editor, Notice, Progress, PromptPage};
use crate::failure::{Failure, Reply, Result};
use crate::project::Project;
use crate::syncs::Syncs;
use crate::{rule_book, wire};

pub struct Context {
    pub id: String,
    pub project: Arc<Project>,
    pub editor: Rc<Editor>,
    /// As of the start of the latest turn.
    pub policy: Arc<Policy>,
    pub workplace: Workplace,
    /// The turn that runs is only a landed draft's follow-up, with no agent in it.
    pub is_following_up: bool,
    /// For a worker: the agents above it, the nearest last.
    pub delegators: Vec<String>,
    /// For a worker: the id of the conversation at the top of those.
    pub works_for: Option<String>,
    /// A passing condition, such as a retry.
    pub detail: Option<String>,
    /// Where an editor with no plugin edits the prompt that a rewind gave back.
    pub prompt_page: Option<PromptPage>,
    pub effects: VecDeque<Effect>,
    pub log: Log,
    /// Every effect of a decision leaves through this.
    pub syncs: Syncs,
    last_item: ItemId,
}

/// What a part asks of the conversation. It is done once the present message has been handled.
pub enum Effect {
    /// End the agent and the turn, because going on would not be safe.
    Abort(Failure),
    Interrupt(TurnOutcome),
    /// A worker's changes count as its delegator's too.
    ShareChanges(Changes),
    /// The checkpoint that the turn's prompts waited for has been taken.
    SendPrompts,
    /// The turn's last checkpoint has been taken.
    TurnRecorded,
    /// The draft has landed or was discarded.
    ClearDraft,
    /// The running agent remembers turns that have been rewound.
    EndAgent,
    /// A landing failed. The reply waits until the draft is under review again.
    ReviewAgain(Reply, Failure),
    /// Something may have changed the draft since it was put before the user.
    DraftChanged,
    /// The turn is stopped, and this prompt starts the next in another mode.
    GoOn(Mode, String),
    RulesChanged,
}

impl Context {
    /// For a new conversation. Nothing is stored until something happens in it.
    pub fn create(
        project: &Arc<Project>,
        editor: &Rc<Editor>,
        agent: String,
        model: Option<String>,
        mode: Mode,
    ) -> Result<Self> {
        let (id, root) = (folders::new_id()?, project.root().into());
        let opening = vec![Event::Opened { root, agent }, Event::Configured { model, mode }];
        let log = Log::create(project.folder.journal(&id), opening);
        Ok(Self::new(id, project, editor, log))
    }

    pub fn new(id: String, project: &Arc<Project>, editor: &Rc<Editor>, log: Log) -> Self {
        Self {
            id,
            project: project.clone(),
            editor: editor.clone(),
            policy: Arc::default(),
            workplace: Workplace::Real,
            is_following_up: false,
            delegators: Vec::new(),
            works_for: None,
            detail: None,
            prompt_page: None,
            effects: VecDeque::new(),
            last_item: log.state.last_item,
            log,
            syncs: Syncs::closed(),
        }
    }

    pub fn state(&self) -> &State {
        &self.log.state
    }

    /// The mode that calls are judged and run in.
    pub fn mode(&self) -> Mode {
        if self.is_following_up { Mode::Confirm } else { self.state().mode }
    }

    /// The name of whatever makes the calls.
    pub fn caller(&self) -> &str {
        if self.is_following_up { FOLLOW_UP.name } else { &self.state().agent }
    }

    /// The kind of this conversation's agent.
    pub fn kind(&self) -> &'static Kind {
        countersign_agents::kind(&self.state().agent).unwrap_or(countersign_agents::ACP)
    }

    pub fn scope(&self) -> Scope {
        Scope { root: self.project.root().into(), included: self.state().included.clone() }
    }

    pub fn is_allowed(&self, call: ItemId) -> bool {
        self.state().calls.get(&call).is_some_and(|it| matches!(it.stage, Stage::Allowed(_)))
    }

    /// Decides, journals and applies an input. If the journal cannot be written, nothing is decided.
    ///
    /// It returns before the sync, so what the input allows must wait in [`Self::syncs`].
    pub fn commit(&mut self, input: Input) -> Result<()> {
        let events = decide(self.state(), input)?;
        self.append(&events)?;
        events.iter().for_each(|event| self.apply(event));
        Ok(())
    }

    /// As [`Self::commit`], for what has happened whether or not it can be written. The journal catches up later.
    pub fn record(&mut self, input: impl Into<Input>) {
        let events = decide(self.state(), input.into()).unwrap_or_default();
        let written = self.append(&events);
        events.iter().for_each(|event| self.apply(event));
        if written.is_err() {
            self.log.write_later(events);
        }
    }

    pub fn next_item(&mut self) -> ItemId {
        self.last_item += 1;
        self.last_item
    }

    pub fn send_item(&self, item: Item) {
        let item = wire::item(item, &self.id, self.project.root(), &self.editor);
        let update = ItemUpdate { conversation: self.id.clone(), item };
        self.editor.outbox.notify(methods::ITEM, update);
    }

    /// Adds a line of Countersign's own to the transcript.
    pub fn note(&mut self, text: impl Into<String>) {
        let item = self.next_item();
        self.record(Event::Noted { item, text: text.into() });
    }

    /// Tells the user something, and keeps it in the transcript.
    pub fn announce(&mut self, level: Level, message: String) {
        self.editor.tell(Notice::new(level, &message));
        self.note(message);
    }

    /// Tells the user something that also stays as a diagnostic with this code.
    pub fn tell_user(&self, code: &'static str, notice: Notice) {
        self.editor.tell(self.anchored(code, notice));
    }

    pub fn anchored(&self, code: &'static str, notice: Notice) -> Notice {
        let anchor = Some((code, self.project.folder.pages(&self.id)));
        Notice { conversation: Some(self.id.clone()), anchor, ..notice }
    }

    /// A query for this conversation's latest changes.
    pub fn changes(&self) -> ChangesQuery {
        ChangesQuery { conversation: Some(self.id.clone()), ..Default::default() }
    }

    /// A notice with the actions that show and take back a call's changes, or the turn's.
    pub fn undoable(&self, level: Level, message: &str, item: Option<ItemId>) -> Notice {
        let turn = Some(self.state().turn);
        let changes = ChangesQuery { turn, item, ..self.changes() };
        let undo = Revert { conversation: Some(self.id.clone()), turn, ..Default::default() };
        Notice::new(level, message)
            .offering(wire::show("Show the changes", Document::Changes, changes))
            .offering(wire::offer("Undo the turn", methods::UNDO, undo))
    }

    /// Journals rules that have been stored, and has them applied to whatever waits.
    pub fn note_rules(&mut self, stored: &[rule_book::Entry]) -> Result<()> {
        self.effects.extend((!stored.is_empty()).then_some(Effect::RulesChanged));
        stored.iter().try_for_each(|entry| {
            let lasting = if entry.turn.is_some() { ", for this turn" } else { "" };
            self.commit(Event::RuleAdded { rule: format!("{}{lasting}", entry.rule) }.into())
        })
    }

    pub fn report_unasked(&mut self, what: String) -> ItemId {
        let item = self.next_item();
        self.tell_user("unasked", self.undoable(Level::Warning, &transcript::unasked(&what), None));
        self.record(Event::Unasked { item, what });
        item
    }

    /// Shows a passing condition of the running turn.
    pub fn report_progress(&mut self, detail: String) {
        if self.state().running {
            self.editor.progress(&self.progress_token(), Progress::Report(&detail));
            self.detail = Some(detail);
        }
    }

    /// Tells an editor that shows no transcript what the turn is at.
    pub fn report_to_plain_editor(&self, text: &str) {
        if self.state().running && !self.editor.is_extension {
            self.editor
                .progress(&self.progress_token(), Progress::Report(&visible::headline(text, 100)));
        }
    }

    /// Shows a running command's last lines.
    pub fn show_progress(&mut self, call: ItemId, output: String, progress: transcript::Progress) {
        if let Some(item) = self.log.transcript.show_progress(call, output, progress) {
            self.send_item(item);
        }
    }

    pub fn show_put_off(&mut self, call: ItemId, is_put_off: bool) {
        if let Some(item) = self.log.transcript.show_put_off(call, is_put_off) {
            self.send_item(item);
        }
    }

    pub fn progress_token(&self) -> String {
        format!("countersign/turn/{}/{}", self.id, self.state().turn)
    }

    /// The editor's names for files of the workspace.
    pub fn uris(&self, relative: &[PathBuf]) -> Vec<String> {
        relative.iter().map(|path| self.editor.uri_of(&self.project.root().join(path))).collect()
    }

    /// Where a Markdown page of this conversation goes.
    pub fn page(&self, name: &str) -> PathBuf {
        self.project.folder.pages(&self.id).join(format!("{name}.md"))
    }

    fn append(&mut self, events: &[Event]) -> Result<()> {
        let written = self.log.append(events, &self.project.setup.redactor());
        let abort = |failure: &Failure| self.effects.push_front(Effect::Abort(failure.clone()));
        if let Some(journal) = written.inspect_err(abort)? {
            self.syncs.sync(journal);
        }
        Ok(())
    }

    fn apply(&mut self, event: &Event) {
        // A rule that was being added as its turn ended is dropped before anything else can run.
        if let Event::TurnEnded { .. } | Event::TurnStarted | Event::FollowedUp = event {
            self.project.rules.end_turn(&self.id);
        }
        if let (Event::Changed { changes, .. }, false) = (event, self.delegators.is_empty()) {
            self.effects.push_back(Effect::ShareChanges(changes.clone()));
        }
        if let Some(item) = self.log.apply(event) {
            self.send_item(item);
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        self.project.rules.end_turn(&self.id);
        let pages = self.project.folder.pages(&self.id);
        self.editor.notices.borrow_mut().clear_folder(&pages);
        let _ = std::fs::remove_dir_all(pages);
    }
}
