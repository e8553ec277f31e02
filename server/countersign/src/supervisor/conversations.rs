//! Which conversation a request is for, and opening and closing them.

use std::path::PathBuf;
use std::sync::Arc;

use countersign_core::action::Mode;
use countersign_core::limits;
use countersign_host::journal;
use countersign_protocol::{self as protocol, Level, Rewound, Settings};

use super::lookups::{Latest, is_demo, stored_in};
use super::{Message, Supervisor};
use crate::agents::Profile;
use crate::config::{Config, Switch};
use crate::conversation::{Context, Conversation, Fork, Log};
use crate::editor::{Notice, real_path};
use crate::failure::{Failure, Reply, Result, fail};
use crate::mailbox::off_loop;
use crate::project::Project;
use crate::wire;

/// How many of a project's latest conversations are checked for a cut-off turn at start. Resuming checks any other.
const CHECKED_AT_START: usize = 20;
const HAS_DRAFT: &str = "That conversation has a draft, which would be lost. Resume it, and land or discard the draft first.";
const NONE_YET: &str =
    "There is no conversation yet, unless another editor window has it. Start a turn first.";

/// What a conversation is chosen for.
#[derive(Clone, Copy, PartialEq)]
pub enum Aim {
    Prompt,
    SetUp,
}

impl Supervisor {
    /// The project that holds `uri`, or else the current conversation's, or else the first.
    pub(super) fn project(&mut self, uri: Option<&str>) -> Result<Arc<Project>> {
        let root = match (uri.map(real_path).transpose()?, self.current()) {
            (Some(path), _) => {
                let holders = self.roots.iter().filter(|root| path.starts_with(root));
                let Some(root) = holders.max_by_key(|root| root.as_os_str().len()) else {
                    fail!(
                        "{} is not in any of the workspace's folders. Add its folder to the workspace first.",
                        path.display()
                    )
                };
                root
            }
            (None, Some(current)) => return Ok(current.cx.project.clone()),
            (None, None) if self.roots.is_empty() => {
                fail!("No folder is open. Open the project's folder first.")
            }
            (None, None) => &self.roots[0],
        };
        self.project_at(&root.clone())
    }

    pub(super) fn all_projects(&mut self) -> Vec<Arc<Project>> {
        self.roots.clone().iter().filter_map(|root| self.project_at(root).ok()).collect()
    }

    /// The conversations that the user has worked in, the latest last.
    pub(super) fn chosen(&self) -> impl DoubleEndedIterator<Item = &Conversation> {
        self.conversations.iter().filter(|it| !it.is_worker() && !self.unchosen.contains(&it.cx.id))
    }

    pub(super) fn current(&self) -> Option<&Conversation> {
        self.opened(self.current.as_ref()?)
    }

    pub(super) fn opened(&self, id: &str) -> Option<&Conversation> {
        Some(&self.conversations[self.index_of(id)?])
    }

    pub(super) fn opened_mut(&mut self, id: &str) -> Option<&mut Conversation> {
        self.index_of(id).map(|index| &mut self.conversations[index])
    }

    pub(super) fn open_ids(&self) -> Vec<String> {
        self.conversations.iter().map(|it| it.cx.id.clone()).collect()
    }

    fn index_of(&self, id: &str) -> Option<usize> {
        self.conversations.iter().position(|it| it.cx.id == id)
    }

    /// The conversation that `settings` asks to go on with, or a new one where none fits. It becomes the current one.
    pub(super) fn choose(&mut self, settings: &Settings, aim: Aim) -> Result<&mut Conversation> {
        let (project, found) = match &settings.conversation {
            Some(id) => {
                let named = self.find(Some(id))?;
                (named.cx.project.clone(), Some(named.cx.id.clone()))
            }
            None => {
                let project = self.project(settings.root.as_deref())?;
                let is_here = |it: &&Conversation| it.cx.project.root() == project.root();
                let latest = self.chosen().rfind(is_here);
                let found =
                    self.current().filter(is_here).or(latest.filter(|_| settings.root.is_some()));
                let found = found.map(|it| it.cx.id.clone());
                (project, found)
            }
        };
        let Some(index) = found.and_then(|id| self.index_of(&id)) else {
            return self.create(&project, settings, None);
        };
        let state = self.conversations[index].state();
        let is_spent_demo =
            is_demo(&state.agent) && state.turn > 0 && !state.running && state.calls.is_empty();
        let own = state.agent.clone();
        let fits = match &settings.agent {
            // Choosing the demo again makes a new conversation, so that the choice lasts until the next prompt.
            Some(agent) => *agent == own && (aim == Aim::Prompt || !is_spent_demo),
            None if is_spent_demo => {
                self.lookups.config(&project).map(|it| self.next_agent(&it))? == own
            }
            None => true,
        };
        let mode = Some(self.conversations[index].state().mode).filter(|_| !is_demo(&own));
        if fits { Ok(self.make_current(index)) } else { self.create(&project, settings, mode) }
    }

    /// `earlier` is the mode of the conversation that the user leaves for another agent. It stays, unless it is the dangerous one.
    pub(super) fn create(
        &mut self,
        project: &Arc<Project>,
        settings: &Settings,
        earlier: Option<Mode>,
    ) -> Result<&mut Conversation> {
        let config = self.lookups.config(project)?;
        let usual = self.usual_agent(&config);
        let agent = settings.agent.clone().unwrap_or_else(|| self.next_agent(&config));
        let profile = Profile::named(&agent, &config)?;
        let stays = |mode: &Mode| {
            *mode != Mode::Dangerous && profile.takes_tasks() && profile.permits(*mode).is_ok()
        };
        let (earlier, agent) = (earlier.filter(stays), profile.name);
        let model = self.defaults.model.clone().filter(|model| agent == usual && !model.is_empty());
        let mode =
            earlier.or(self.defaults.mode.map(wire::mode_from)).unwrap_or(config.default_mode);
        if is_demo(&agent) {
            self.agent_before_demo = self.chosen_agent();
        }
        let cx = Context::create(project, &self.editor, agent, model, mode)?;
        let index = self.admit(Conversation::new(cx, &self.mail()))?;
        Ok(self.make_current(index))
    }

    fn usual_agent(&self, config: &Config) -> String {
        let set = self.defaults.agent.as_ref().filter(|agent| !agent.is_empty());
        set.unwrap_or(&config.default_agent).clone()
    }

    /// A real agent stays chosen, whereas the demonstration is for one turn.
    fn chosen_agent(&self) -> Option<String> {
        let agent = &self.current()?.state().agent;
        if is_demo(agent) { self.agent_before_demo.clone() } else { Some(agent.clone()) }
    }

    /// The agent of a new conversation that names none.
    fn next_agent(&self, config: &Config) -> String {
        let chosen = self.chosen_agent().filter(|agent| Profile::named(agent, config).is_ok());
        chosen.unwrap_or_else(|| self.usual_agent(config))
    }

    /// The conversation with this id. With none, the current one, or else the latest stored, which becomes current.
    ///
    /// A stored one is replayed off the loop, and the request that this fails is tried again after that.
    pub(super) fn find(&mut self, id: Option<&str>) -> Result<&mut Conversation> {
        let (project, wanted) = self.locate(id)?;
        let Some(index) = self.index_of(&wanted) else {
            self.current = self.current.take().or(id.is_none().then(|| wanted.clone()));
            self.replay(project, wanted);
            return Err(Failure::busy("The conversation is still being opened."));
        };
        self.unchosen.remove(&wanted);
        Ok(if id.is_none() { self.make_current(index) } else { &mut self.conversations[index] })
    }

    /// As [`Self::find`], without opening it.
    pub(super) fn locate(&mut self, id: Option<&str>) -> Result<(Arc<Project>, String)> {
        let Some(id) = id.or(self.current.as_deref()).map(String::from) else {
            let Some(Latest { project, id, title, .. }) = self.latest_stored()? else {
                fail!("{NONE_YET}")
            };
            let message = format!("No conversation was open, so this is about the latest: {title}");
            self.editor.tell(Notice::new(Level::Info, message));
            return Ok((project, id));
        };
        if let Some(open) = self.opened(&id) {
            return Ok((open.cx.project.clone(), id));
        }
        let projects = self.all_projects();
        match self.lookups.holder(projects, id.clone())? {
            Some(project) => Ok((project, id)),
            None => fail!("There is no conversation `{id}` in this workspace."),
        }
    }

    /// As [`Self::locate`], for what is read from the journal.
    pub(super) fn locate_stored(&mut self, id: Option<&str>) -> Result<(Arc<Project>, String)> {
        let (project, id) = self.locate(id)?;
        if self.opened(&id).is_some_and(|it| !it.cx.log.is_stored()) {
            fail!(
                "Nothing has happened in this conversation yet. Start a turn, or resume another."
            );
        }
        Ok((project, id))
    }

    fn latest_stored(&mut self) -> Result<Option<Latest>> {
        let (projects, open) = (self.all_projects(), self.open_ids());
        self.lookups.latest(projects, open)
    }

    /// What `resume` goes on with when it is given no id. A demonstration is nothing to go on with, so it comes last.
    fn latest(&mut self) -> Result<String> {
        if let Some(current) = self.current().filter(|it| it.state().turn > 0) {
            return Ok(current.cx.id.clone());
        }
        let latest = self.latest_stored()?.map(|it| it.real.unwrap_or(it.id));
        latest.or(self.current.clone()).ok_or_else(|| Failure::new(NONE_YET))
    }

    pub(super) fn resume(&mut self, id: Option<String>) -> Result<&mut Conversation> {
        let id = id.map_or_else(|| self.latest(), Ok)?;
        self.find(Some(&id))?;
        self.current = Some(id);
        self.find(None)
    }

    pub(super) fn fork(&mut self, request: protocol::Fork, reply: &mut Reply) -> Result<()> {
        let make = Fork::of(&self.find(request.conversation.as_deref())?.cx, request.turn)?;
        let reply = reply.defer();
        self.opening += 1;
        self.mailbox.offload(move || Message::Forked(Box::new(make()), reply));
        Ok(())
    }

    pub(super) fn open_fork(&mut self, Fork { project, id, log, answer }: Fork) -> Result<Rewound> {
        let cx = Context::new(id, &project, &self.editor, log);
        let index = self.admit(Conversation::new(cx, &self.mail()))?;
        Ok(answer.give(&mut self.make_current(index).cx))
    }

    pub(super) fn delete(&mut self, id: Option<&str>, reply: &mut Reply) -> Result<()> {
        if id.is_none() && self.current.is_none() {
            fail!("No conversation is open. Choose the one to delete from the history.");
        }
        let (project, id) = self.locate(id)?;
        if self.opened(&id).is_some_and(|it| it.state().running) {
            fail!("A turn is running in that conversation. Interrupt it first.");
        }
        if self.opened(&id).is_some_and(|it| !it.is_free()) {
            return Err(Failure::busy(
                "That conversation is still writing. Try again in a moment.",
            ));
        }
        if self.opened(&id).is_some_and(|it| it.state().draft.is_some()) {
            fail!("{HAS_DRAFT}");
        }
        let closed = self.close(&id).map(|mut open| open.cx.log.delete()).transpose()?;
        reply.when(off_loop(move || {
            if closed.is_none() {
                let path = project.folder.journal(&id);
                let has_draft = || Log::open(path.clone()).is_ok_and(|it| it.state.draft.is_some());
                if project.folder.draft(&id).exists() && has_draft() {
                    fail!("{HAS_DRAFT}");
                }
                journal::delete(&path)?;
            }
            project.folder.remove_traces(&id)?;
            countersign_host::draft::discard(&project.folder.draft(&id))?;
            project.rules.forget(&id)
        }))
    }

    pub(super) fn close(&mut self, id: &str) -> Option<Conversation> {
        self.current.take_if(|current| current == id);
        self.unchosen.remove(id);
        self.index_of(id).map(|index| self.conversations.remove(index))
    }

    pub(super) fn replay(&mut self, project: Arc<Project>, id: String) {
        self.opening += 1;
        self.mailbox.offload(move || {
            let replayed = Log::open(project.folder.journal(&id)).map(|log| {
                // A draft is read again before any prompt has had the config read.
                let policy = log.state.draft.as_ref().and_then(|_| project.policy().ok());
                (log, policy.unwrap_or_default())
            });
            Message::Replayed(project, id, Box::new(replayed))
        });
    }

    /// A conversation that was opened only to be recovered stays open only if it has a draft to show.
    pub(super) fn close_recovered(&mut self) {
        let is_done = |it: &Conversation| it.is_at_rest() && it.state().draft.is_none();
        self.conversations.retain(|it| !(is_done(it) && self.unchosen.remove(&it.cx.id)));
    }

    /// Opening a conversation settles what was cut off in it, and shows its draft.
    pub(super) fn find_unsettled(&mut self, roots: &[PathBuf]) {
        let projects = Vec::from_iter(roots.iter().filter_map(|root| self.project_at(root).ok()));
        self.opening += 1;
        self.mailbox.offload(move || {
            let all = stored_in(&projects).unwrap_or_default().into_iter().enumerate();
            let unsettled = all.filter(|(index, (project, stored))| {
                let has_draft = project.folder.draft(&stored.id).exists();
                (has_draft || *index < CHECKED_AT_START * projects.len() && stored.may_be_cut_off())
                    && !stored.is_in_use()
            });
            let found = unsettled.map(|(_, (project, stored))| (project, stored.id));
            Message::Unsettled(found.take(limits::OPEN_CONVERSATIONS - 1).collect())
        });
    }

    /// Looks for the sandbox and the shell, so that the first turn need not wait for that.
    pub(super) fn look_at_machine(&self) {
        let setup = self.setup.clone();
        std::thread::spawn(move || {
            if Config::load(&setup.folders).is_ok_and(|config| config.sandbox == Switch::On) {
                setup.likely_sandbox();
            }
        });
        let setup = self.setup.clone();
        std::thread::spawn(move || setup.bash());
    }

    fn project_at(&mut self, root: &std::path::Path) -> Result<Arc<Project>> {
        if let Some(project) = self.projects.iter().find(|project| project.root() == root) {
            return Ok(project.clone());
        }
        let project = Project::open(&self.setup, root)?;
        self.projects.push(project.clone());
        Ok(project)
    }

    /// Makes room by closing what was never used, and then what has been at rest the longest. Returns its index.
    pub(super) fn admit(&mut self, conversation: Conversation) -> Result<usize> {
        self.conversations.retain(|it| {
            it.state().turn > 0
                || it.has_prompt()
                || it.cx.project.root() != conversation.cx.project.root()
        });
        if self.conversations.len() >= limits::OPEN_CONVERSATIONS {
            match self.conversations.iter().position(|it| {
                it.is_at_rest() && (it.state().draft.is_none() || self.unchosen.contains(&it.cx.id))
            }) {
                Some(oldest) => drop(self.conversations.remove(oldest)),
                None => fail!(
                    "{} conversations are at work already. Wait for one, or interrupt it.",
                    limits::OPEN_CONVERSATIONS
                ),
            }
        }
        self.conversations.push(conversation);
        self.current = self.current().map(|current| current.cx.id.clone());
        Ok(self.conversations.len() - 1)
    }

    fn make_current(&mut self, index: usize) -> &mut Conversation {
        self.conversations[index..].rotate_left(1);
        let last = self.conversations.len() - 1;
        self.current = Some(self.conversations[last].cx.id.clone());
        self.unchosen.remove(&self.conversations[last].cx.id);
        &mut self.conversations[last]
    }
}
