//! Which conversation a request is for, and opening and closing them.

use std::sync::Arc;

use countersign_core::limits;
use countersign_host::journal::{self, Stored};
use countersign_protocol::Settings;

use super::Supervisor;
use crate::agents::Agent;
use crate::config::Switch;
use crate::conversation::Conversation;
use crate::editor::real_path;
use crate::failure::{Result, fail};
use crate::project::Project;
use crate::wire;

/// How many of a project's latest conversations are checked for a cut-off turn at start. Resuming checks any other.
const CHECKED_AT_START: usize = 20;

impl Supervisor {
    /// The project that holds `uri`, or else the current conversation's, or else the first.
    pub(super) fn project(&mut self, uri: Option<&str>) -> Result<Arc<Project>> {
        let root = match (uri.map(real_path).transpose()?, self.current()) {
            (Some(path), _) => match self
                .roots
                .iter()
                .filter(|root| path.starts_with(root))
                .max_by_key(|root| root.as_os_str().len())
            {
                Some(root) => root,
                None => fail!(
                    "{} is not in any of the workspace's folders. Add its folder to the workspace first.",
                    path.display()
                ),
            },
            (None, Some(current)) => return Ok(current.project.clone()),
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

    pub(super) fn current(&self) -> Option<&Conversation> {
        self.conversations.iter().find(|it| Some(&it.id) == self.current.as_ref())
    }

    /// The conversation that `settings` asks to go on with, or a new one where none fits. It becomes the current one.
    pub(super) fn choose(&mut self, settings: &Settings) -> Result<&mut Conversation> {
        let found = match &settings.conversation {
            Some(id) => Some(self.find(Some(id))?.id.clone()),
            None => {
                let project = self.project(settings.root.as_deref())?;
                let is_here = |it: &&Conversation| it.project.root() == project.root();
                let latest = self.conversations.iter().filter(|it| !it.is_worker()).rfind(is_here);
                self.current()
                    .filter(is_here)
                    .or(latest.filter(|_| settings.root.is_some()))
                    .map(|it| it.id.clone())
            }
        };
        let fits = |it: &Conversation| {
            Some(&it.id) == found.as_ref()
                && settings.agent.as_ref().is_none_or(|agent| *agent == it.state().agent)
        };
        match self.conversations.iter().position(fits) {
            Some(index) => Ok(self.make_current(index)),
            None => self.create(settings),
        }
    }

    pub(super) fn create(&mut self, settings: &Settings) -> Result<&mut Conversation> {
        let project = self.project(settings.root.as_deref())?;
        let config = project.policy()?.config;
        let usual = self
            .defaults
            .agent
            .clone()
            .filter(|agent| !agent.is_empty())
            .unwrap_or(config.default_agent.clone());
        // The demonstration is for one conversation, whereas a real agent stays chosen.
        let chosen = self
            .current()
            .and_then(|it| Agent::named(&it.state().agent, &config).ok())
            .filter(Agent::takes_tasks);
        let agent = Agent::named(
            settings.agent.as_ref().or(chosen.as_ref().map(|it| &it.name)).unwrap_or(&usual),
            &config,
        )?
        .name;
        let model = self.defaults.model.clone().filter(|model| agent == usual && !model.is_empty());
        let mode = self.defaults.mode.map_or(config.default_mode, wire::mode_from);
        let index =
            self.admit(Conversation::create(&self.window, &project, agent, model, mode)?)?;
        Ok(self.make_current(index))
    }

    /// The conversation with this id. With none, the current one, or else the latest stored, which becomes current.
    pub(super) fn find(&mut self, id: Option<&str>) -> Result<&mut Conversation> {
        let (project, wanted) = self.locate(id)?;
        let index = match self.conversations.iter().position(|it| it.id == wanted) {
            Some(index) => index,
            None => self.admit(Conversation::open(&self.window, &project, wanted)?)?,
        };
        Ok(if id.is_none() { self.make_current(index) } else { &mut self.conversations[index] })
    }

    /// As [`Self::find`], without opening it. An id is only ever compared with those that exist, so it cannot be a path.
    pub(super) fn locate(&mut self, id: Option<&str>) -> Result<(Arc<Project>, String)> {
        let open = match id {
            Some(id) => self.conversations.iter().find(|it| it.id == id),
            None => self.current().filter(|it| it.state().turn > 0),
        };
        if let Some(open) = open {
            return Ok((open.project.clone(), open.id.clone()));
        }
        let stored = stored_in(&self.all_projects())?;
        let is_wanted = |(_, stored): &(_, Stored)| {
            id.map_or_else(|| !stored.is_in_use() || self.is_open(&stored.id), |id| stored.id == id)
        };
        match (stored.into_iter().find(is_wanted), self.current(), id) {
            (Some((project, stored)), ..) => Ok((project, stored.id)),
            (None, Some(current), None) => Ok((current.project.clone(), current.id.clone())),
            (None, _, Some(id)) => fail!("There is no conversation `{id}` in this workspace."),
            (None, None, None) => fail!(
                "There is no conversation yet, unless another editor window has it. Start a turn first."
            ),
        }
    }

    pub(super) fn resume(&mut self, id: Option<&str>) -> Result<String> {
        let id = self.find(id)?.id.clone();
        self.conversations
            .iter()
            .position(|it| it.id == id)
            .into_iter()
            .for_each(|index| _ = self.make_current(index));
        Ok(id)
    }

    pub(super) fn delete(&mut self, id: Option<&str>) -> Result<()> {
        let (project, id) = self.locate(id.or(self.current.clone().as_deref()))?;
        if self.conversations.iter().any(|it| it.id == id && it.state().running) {
            fail!("A turn is running in that conversation. Interrupt it first.");
        }
        match self.close(&id) {
            Some(open) => open.delete()?,
            None => journal::delete(&project.folder.journal(&id))?,
        }
        project.folder.remove_traces(&id)?;
        countersign_host::draft::discard(&project.folder.draft(&id))?;
        project.rules.forget(&id)
    }

    pub(super) fn close(&mut self, id: &str) -> Option<Conversation> {
        self.current.take_if(|current| current == id);
        let index = self.conversations.iter().position(|it| it.id == id)?;
        Some(self.conversations.remove(index))
    }

    pub(super) fn is_open(&self, id: &str) -> bool {
        self.conversations.iter().any(|it| it.id == id)
    }

    /// Opening a conversation is what settles it. The sandbox is probed meanwhile, so that the first turn need not wait.
    pub(super) fn recover_cut_off_turns(&mut self) {
        for project in self.all_projects() {
            let latest =
                project.conversations().unwrap_or_default().into_iter().take(CHECKED_AT_START);
            for stored in latest.filter(|stored| stored.may_be_cut_off() && !stored.is_in_use()) {
                if let Err(failure) = Conversation::open(&self.window, &project, stored.id) {
                    tracing::warn!(%failure, "a conversation could not be recovered");
                }
            }
        }
        let setup = self.setup.clone();
        std::thread::spawn(move || {
            if crate::config::Config::load(&setup.folders)
                .is_ok_and(|config| config.sandbox == Switch::On)
            {
                let _ = setup.sandbox();
            }
            let _ = setup.bash();
        });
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
    fn admit(&mut self, conversation: Conversation) -> Result<usize> {
        self.conversations
            .retain(|it| it.state().turn > 0 || it.project.root() != conversation.project.root());
        if self.conversations.len() >= limits::OPEN_CONVERSATIONS {
            match self.conversations.iter().position(Conversation::is_at_rest) {
                Some(oldest) => drop(self.conversations.remove(oldest)),
                None => fail!(
                    "{} conversations are at work already. Wait for one, or interrupt it.",
                    limits::OPEN_CONVERSATIONS
                ),
            }
        }
        self.conversations.push(conversation);
        self.current = self.current().map(|current| current.id.clone());
        Ok(self.conversations.len() - 1)
    }

    fn make_current(&mut self, index: usize) -> &mut Conversation {
        self.conversations[index..].rotate_left(1);
        let last = self.conversations.len() - 1;
        self.current = Some(self.conversations[last].id.clone());
        &mut self.conversations[last]
    }
}

/// Newest first.
pub fn stored_in(projects: &[Arc<Project>]) -> Result<Vec<(Arc<Project>, Stored)>> {
    let mut all = Vec::new();
    for project in projects {
        all.extend(project.conversations()?.into_iter().map(|stored| (project.clone(), stored)));
    }
    all.sort_by_key(|(_, stored)| std::cmp::Reverse(stored.updated));
    Ok(all)
}
