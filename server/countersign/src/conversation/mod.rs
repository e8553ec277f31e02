//! One conversation: its journal, its agent process and the calls that pass between them.
//!
//! A tool call goes from `events` to `calls`, which has `examine` judge it off the loop. If it must wait, `approvals`
//! and `offers` show it and `decisions` settles it. Then `writes`, `commands`, `reads` or `delegation` carries it out.

mod approvals;
mod calls;
mod changes;
mod checkpoints;
mod commands;
mod decisions;
mod delegation;
mod draft;
mod edit;
mod events;
mod examine;
mod imports;
mod launch;
mod ledger;
mod leftovers;
mod mailbox;
mod offers;
mod pages;
mod process;
mod reads;
mod recovery;
mod speech;
mod turn;
mod undo;
mod writes;

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

pub use approvals::Approval;
pub use changes::page as changes_page;
use countersign_core::action::{Choice, Mode};
use countersign_core::decide::Input;
use countersign_core::event::{Event, ItemId};
use countersign_core::state::State;
use countersign_core::transcript::Item;
use countersign_host::folders;
use countersign_protocol::{self as protocol, Activity, ItemUpdate, methods};
pub use delegation::Errand;
use ledger::Ledger;
use mailbox::Mailbox;
pub use mailbox::{Job, Mail, Post, Request};
use tokio::time::Instant;

use crate::config::Policy;
use crate::editor::{Editor, Notice};
use crate::failure::Result;
use crate::project::Project;
use crate::wire;

/// What the conversations of one editor window share.
pub struct Window {
    pub editor: Editor,
    pub post: Post,
    /// What each agent said it offers, when it last started.
    pub menus: RefCell<HashMap<String, Menu>>,
}

#[derive(Clone, Default)]
pub struct Menu {
    pub models: Vec<Choice>,
    pub commands: Vec<Choice>,
}

pub struct Conversation {
    pub id: String,
    pub project: Arc<Project>,
    window: Rc<Window>,
    pub mailbox: Mailbox,
    ledger: Ledger,
    /// As of the start of the latest turn.
    policy: Arc<Policy>,
    process: Option<process::AgentProcess>,
    launches: u64,
    phase: turn::Phase,
    /// What waits for the phase to be free again, in order.
    deferred: VecDeque<Job>,
    live: BTreeMap<ItemId, calls::Live>,
    last_item: ItemId,
    last_reviewed: Instant,
    speech: speech::Speech,
    tracker: checkpoints::Tracker,
    team: delegation::Team,
    draft: draft::Desk,
    /// A passing condition, such as a retry.
    detail: Option<String>,
    /// What the latest undo or redo asked whether to overwrite.
    undo_question: Option<undo::Question>,
}

impl Conversation {
    /// Nothing is stored until something happens in it.
    pub fn create(
        window: &Rc<Window>,
        project: &Arc<Project>,
        agent: String,
        model: Option<String>,
        mode: Mode,
    ) -> Result<Self> {
        let id = folders::new_id()?;
        let opening = vec![
            Event::Opened { root: project.root().into(), agent },
            Event::Configured { model, mode },
        ];
        let ledger = Ledger::create(project.folder.journal(&id), opening);
        Ok(Self::with(window, project, id, ledger))
    }

    /// Takes a stored conversation's lock, and settles whatever a crash left open in it.
    pub fn open(window: &Rc<Window>, project: &Arc<Project>, id: String) -> Result<Self> {
        let ledger = Ledger::open(project.folder.journal(&id))?;
        let mut conversation = Self::with(window, project, id, ledger);
        conversation.recover();
        Ok(conversation)
    }

    fn with(window: &Rc<Window>, project: &Arc<Project>, id: String, ledger: Ledger) -> Self {
        Self {
            mailbox: Mailbox::new(&id, &window.post),
            id,
            project: project.clone(),
            window: window.clone(),
            last_item: ledger.state.last_item,
            ledger,
            policy: Arc::default(),
            process: None,
            launches: 0,
            phase: turn::Phase::Free,
            deferred: VecDeque::new(),
            live: BTreeMap::new(),
            last_reviewed: Instant::now(),
            speech: Default::default(),
            tracker: Default::default(),
            team: Default::default(),
            draft: Default::default(),
            detail: None,
            undo_question: None,
        }
    }

    pub fn state(&self) -> &State {
        &self.ledger.state
    }

    /// Whether closing it would cut nothing short.
    pub fn is_at_rest(&self) -> bool {
        !self.state().running
            && self.phase == turn::Phase::Free
            && self.state().calls.is_empty()
            && !self.tracker.is_watching()
    }

    /// Whether it is writing a landing or an undo, or getting one ready.
    pub fn is_busy(&self) -> bool {
        self.phase == turn::Phase::Busy
    }

    pub fn summary(&self) -> protocol::Conversation {
        let state = self.state();
        let usage = state.usage;
        protocol::Conversation {
            id: self.id.clone(),
            title: state.title.clone(),
            root: self.editor().uri_of(self.project.root()),
            agent: state.agent.clone(),
            model: state.model.clone(),
            mode: wire::mode(state.mode),
            activity: match (state.pending().next(), state.running) {
                (Some(_), _) => Activity::Waiting,
                (None, true) => Activity::Working,
                (None, false) => Activity::Idle,
            },
            turns: state.turn,
            outcome: state.outcome.map(wire::outcome),
            usage: protocol::Usage {
                input_tokens: usage.input_tokens,
                output_tokens: usage.output_tokens,
                cost_usd: usage.cost_usd,
            },
            detail: self.detail.clone(),
            transcript: self.editor().uri_of(&self.page("transcript")),
        }
    }

    /// Where a Markdown page of this conversation goes.
    pub fn page(&self, name: &str) -> PathBuf {
        self.project.folder.pages(&self.id).join(format!("{name}.md"))
    }

    pub fn delete(mut self) -> Result<()> {
        self.ledger.delete()
    }

    /// Decides, journals and applies an input. If the journal cannot be written, nothing is decided.
    pub fn commit(&mut self, input: Input) -> Result<()> {
        let events = countersign_core::decide::decide(self.state(), input)?;
        let written = self.ledger.append(&events, &self.project.setup.redactor());
        written.inspect_err(|failure| self.abort(failure.clone()))?;
        events.iter().for_each(|event| self.apply(event));
        Ok(())
    }

    /// As [`Self::commit`], for what has happened whether or not it can be written. The journal catches up later.
    fn record(&mut self, input: Input) {
        let events = countersign_core::decide::decide(self.state(), input).unwrap_or_default();
        let written = self.ledger.append(&events, &self.project.setup.redactor());
        events.iter().for_each(|event| self.apply(event));
        if let Err(failure) = written {
            self.ledger.write_later(events);
            self.abort(failure);
        }
    }

    fn apply(&mut self, event: &Event) {
        self.share_changes(event);
        if let Some(item) = self.ledger.apply(event) {
            self.send_item(item);
        }
    }

    fn send_item(&self, item: Item) {
        let item = wire::item(item, &self.id, self.project.root(), self.editor());
        self.editor()
            .outbox
            .notify(methods::ITEM, ItemUpdate { conversation: self.id.clone(), item });
    }

    fn next_item(&mut self) -> ItemId {
        self.last_item += 1;
        self.last_item
    }

    /// Adds a line of Countersign's own to the transcript.
    fn note(&mut self, text: impl Into<String>) {
        let item = self.next_item();
        self.record(Input::Record(Event::Noted { item, text: text.into() }));
    }

    fn editor(&self) -> &Editor {
        &self.window.editor
    }

    fn tell_user(&self, code: &'static str, notice: Notice) {
        self.editor().tell(self.anchored(code, notice));
    }

    fn anchored(&self, code: &'static str, notice: Notice) -> Notice {
        Notice {
            conversation: Some(self.id.clone()),
            anchor: Some((code, self.project.folder.pages(&self.id))),
            ..notice
        }
    }
}

impl Drop for Conversation {
    fn drop(&mut self) {
        self.editor().notices.borrow_mut().clear(&self.id);
        let _ = std::fs::remove_dir_all(self.project.folder.pages(&self.id));
    }
}

pub fn approval_id(conversation: &str, call: ItemId) -> String {
    format!("{conversation}-{call}")
}

/// The inverse of [`approval_id`].
pub fn parse_approval_id(id: &str) -> Option<(&str, ItemId)> {
    let (conversation, call) = id.rsplit_once('-')?;
    Some((conversation, call.parse().ok()?))
}
