//! What must be read from the disk before a request can be given to a conversation.
//!
//! A lookup that has no answer yet starts reading off the loop, and fails as busy. The request is then tried again.

use std::sync::Arc;

use countersign_core::visible;
use countersign_host::journal::Stored;

use crate::config::Config;
use crate::failure::{Failure, Result};
use crate::mailbox::Mailbox;
use crate::project::Project;

pub struct Lookups {
    mailbox: Mailbox<Result<Found>>,
    is_reading: bool,
    /// For one request only, so that the next sees the disk as it is then.
    found: Vec<Found>,
}

pub enum Found {
    Config(Arc<Project>, Box<Config>),
    /// The project of the stored conversation that was asked for.
    Holder(Option<Arc<Project>>),
    Latest(Option<Latest>),
}

/// Of the stored conversations that no other window has open.
#[derive(Clone)]
pub struct Latest {
    pub project: Arc<Project>,
    pub id: String,
    pub title: String,
    /// The latest that is no demonstration.
    pub real: Option<String>,
}

impl Lookups {
    pub fn new(mailbox: Mailbox<Result<Found>>) -> Self {
        Self { mailbox, is_reading: false, found: Vec::new() }
    }

    pub fn is_reading(&self) -> bool {
        self.is_reading
    }

    pub fn take_in(&mut self, found: Result<Found>) -> Result<()> {
        self.is_reading = false;
        found.map(|found| self.found.push(found)).inspect_err(|_| self.forget())
    }

    pub fn forget(&mut self) {
        self.found.clear();
    }

    pub fn config(&mut self, project: &Arc<Project>) -> Result<Config> {
        let known = self.found.iter().find_map(|found| match found {
            Found::Config(of, config) if Arc::ptr_eq(of, project) => Some(*config.clone()),
            _ => None,
        });
        let project = project.clone();
        self.or_read(known, move || {
            let config = project.policy()?.config;
            Ok(Found::Config(project, config.into()))
        })
    }

    /// An id is only ever compared with those that exist, so it cannot be a path.
    pub fn holder(
        &mut self,
        projects: Vec<Arc<Project>>,
        id: String,
    ) -> Result<Option<Arc<Project>>> {
        let known = self.found.iter().find_map(|found| match found {
            Found::Holder(project) => Some(project.clone()),
            _ => None,
        });
        self.or_read(known, move || {
            let found = stored_in(&projects)?.into_iter().find(|(_, stored)| stored.id == id);
            Ok(Found::Holder(found.map(|(project, _)| project)))
        })
    }

    /// `open` are this window's own conversations.
    pub fn latest(
        &mut self,
        projects: Vec<Arc<Project>>,
        open: Vec<String>,
    ) -> Result<Option<Latest>> {
        let known = self.found.iter().find_map(|found| match found {
            Found::Latest(latest) => Some(latest.clone()),
            _ => None,
        });
        self.or_read(known, move || {
            let mut free = stored_in(&projects)?;
            free.retain(|(_, stored)| open.contains(&stored.id) || !stored.is_in_use());
            let is_real = |it: &&Stored| it.heading().is_ok_and(|heading| !is_demo(&heading.agent));
            let real = free.iter().map(|(_, stored)| stored).find(is_real).map(|it| it.id.clone());
            Ok(Found::Latest(free.into_iter().next().map(|(project, stored)| {
                let title =
                    visible::headline(&stored.heading().unwrap_or_default().title, usize::MAX);
                Latest { project, id: stored.id, title, real }
            })))
        })
    }

    fn or_read<T>(
        &mut self,
        known: Option<T>,
        read: impl FnOnce() -> Result<Found> + Send + 'static,
    ) -> Result<T> {
        known.ok_or_else(|| {
            self.is_reading = true;
            self.mailbox.offload(read);
            Failure::busy("The disk is still being read.")
        })
    }
}

pub fn is_demo(agent: &str) -> bool {
    countersign_agents::kind(agent).is_some_and(|kind| kind.program.is_none())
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
