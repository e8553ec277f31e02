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
use crate::terminal_sessions;

pub struct Lookups {
    mailbox: Mailbox<Result<Found>>,
    is_reading: bool,
    /// For one request only, so that the next sees the disk as it is then.
    found: Found,
}

/// The answers so far. `None` is a question that has not been asked.
#[derive(Default)]
pub struct Found {
    config: Option<(Arc<Project>, Box<Config>)>,
    holder: Option<Option<Arc<Project>>>,
    latest: Option<Option<Latest>>,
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
        Self { mailbox, is_reading: false, found: Found::default() }
    }

    pub fn is_reading(&self) -> bool {
        self.is_reading
    }

    pub fn take_in(&mut self, found: Result<Found>) -> Result<()> {
        self.is_reading = false;
        self.found = found?;
        Ok(())
    }

    pub fn forget(&mut self) {
        self.found = Found::default();
    }

    pub fn config(&mut self, project: &Arc<Project>) -> Result<Config> {
        let known =
            self.found.config.clone().filter(|it| Arc::ptr_eq(&it.0, project)).map(|it| *it.1);
        let project = project.clone();
        self.or_read(known, move |found| {
            let config = project.configured()?.config;
            Ok(Found { config: Some((project, config.into())), ..found })
        })
    }

    /// The project of a stored conversation, or of one from a terminal. An id is only ever compared with those that exist, so it cannot be a path.
    pub fn holder(
        &mut self,
        projects: Vec<Arc<Project>>,
        id: String,
    ) -> Result<Option<Arc<Project>>> {
        self.or_read(self.found.holder.clone(), move |found| {
            let stored = stored_in(&projects)?.into_iter().find(|(_, stored)| stored.id == id);
            let adopted = || {
                let mut all = projects.iter().flat_map(|it| {
                    terminal_sessions::list(it).into_iter().map(move |session| (it, session))
                });
                let (project, session) = all.find(|(_, session)| session.id == id)?;
                Some(session.adopt(project).map(|()| project.clone()))
            };
            let holder = stored.map(|(project, _)| Ok(project)).or_else(adopted).transpose()?;
            Ok(Found { holder: Some(holder), ..found })
        })
    }

    /// `open` are this window's own conversations.
    pub fn latest(
        &mut self,
        projects: Vec<Arc<Project>>,
        open: Vec<String>,
    ) -> Result<Option<Latest>> {
        self.or_read(self.found.latest.clone(), move |found| {
            let mut free = stored_in(&projects)?;
            free.retain(|(_, stored)| open.contains(&stored.id) || !stored.is_in_use());
            let read = |(project, it): (_, Stored)| (project, it.heading().ok(), it.id);
            let mut free = free.into_iter().map(read).peekable();
            let first = free.peek().cloned();
            let real = free.find_map(|(_, heading, id)| (!is_demo(&heading?.agent)).then_some(id));
            let latest = first.map(|(project, heading, id)| {
                let title = visible::headline(&heading.unwrap_or_default().title, usize::MAX);
                Latest { project, id, title, real }
            });
            Ok(Found { latest: Some(latest), ..found })
        })
    }

    fn or_read<T>(
        &mut self,
        known: Option<T>,
        read: impl FnOnce(Found) -> Result<Found> + Send + 'static,
    ) -> Result<T> {
        known.ok_or_else(|| {
            self.is_reading = true;
            let found = std::mem::take(&mut self.found);
            self.mailbox.offload(|| read(found));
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
