//! What a user has set up for an agent, and that applies here only once they have seen it and agreed.

pub mod allow_rules;
pub mod trust;

use std::collections::BTreeMap;

use countersign_agents::{Files, Kind};
use countersign_core::{limits, visible};
use countersign_host::file_facts;
use countersign_host::shared_file::{self, Shared};
use countersign_protocol::{Level, OfferedAction, SetupChoice};
use serde::{Deserialize, Serialize};

use crate::editor::{Editor, Notice};
use crate::failure::Result;
use crate::project::Project;
use crate::wire;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Stored {
    /// By the agent's name.
    agents: BTreeMap<String, Agreed>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct Agreed {
    /// The digest of the project's set-up as the user trusted it.
    trusted: Option<String>,
    /// The digest of each of its settings and files then, to tell the user which have changed.
    trusted_parts: Vec<String>,
    /// The digest of the set-up as the user was last told of it.
    offered: Option<String>,
    were_rules_offered: bool,
}

impl Shared for Stored {
    const FORMAT: u32 = 1;
}

impl Stored {
    fn load(project: &Project) -> Result<Self> {
        Ok(shared_file::load(&project.folder.own_setup())?.content)
    }
}

impl Agreed {
    fn load(project: &Project, agent: &Kind) -> Result<Self> {
        Ok(Stored::load(project)?.agents.remove(agent.name).unwrap_or_default())
    }

    fn update(project: &Project, agent: &Kind, change: impl FnOnce(&mut Self)) -> Result<()> {
        let change =
            |stored: &mut Stored| change(stored.agents.entry(agent.name.into()).or_default());
        Ok(shared_file::update(&project.folder.own_setup(), change)?)
    }
}

/// A page that lists something in full, with the action that agrees to just that.
pub struct Offer {
    code: &'static str,
    /// Shows the page when it is given no digest.
    command: &'static str,
    agent: &'static Kind,
    summary: String,
    details: Vec<String>,
    action: Option<OfferedAction>,
    digest: String,
}

/// What the user has not been told of yet. It is not returned again. Blocks.
pub fn news(project: &Project, agent: &'static Kind, is_trusted: bool) -> Result<Vec<Offer>> {
    let stored = Agreed::load(project, agent)?;
    let trust = (!is_trusted).then(|| trust::offer(project, agent, &stored)).flatten();
    let trust = trust.filter(|it| stored.offered.as_ref() != Some(&it.digest));
    let rules = if stored.were_rules_offered { None } else { allow_rules::offer(project, agent)? };
    let rules = rules.filter(|it| it.action.is_some());
    // Whenever trust lapses the user must hear of it, also for a set-up that they have passed over before.
    let forgets_offer = is_trusted && stored.offered.is_some();
    if trust.is_some() || rules.is_some() || forgets_offer {
        Agreed::update(project, agent, |stored| {
            let earlier = stored.offered.take().filter(|_| !is_trusted);
            stored.offered = trust.as_ref().map(|it| it.digest.clone()).or(earlier);
            stored.were_rules_offered |= rules.is_some();
        })?;
    }
    Ok(trust.into_iter().chain(rules).collect())
}

fn files(project: &Project) -> Files<'_> {
    let (home, environment) = (&project.setup.folders.home, &project.setup.environment);
    Files {
        root: project.root(),
        home,
        environment,
        read: file_facts::contents,
        list: file_facts::paths_in,
    }
}

fn choice(project: &Project, agent: &Kind, digest: Option<&String>) -> SetupChoice {
    let root = url::Url::from_file_path(project.root()).ok().map(Into::into);
    SetupChoice { root, agent: Some(agent.name.into()), digest: digest.cloned(), revoke: None }
}

impl Offer {
    pub fn announce(self, editor: &Editor, project: &Project) {
        let show = wire::offer("Review…", self.command, choice(project, self.agent, None));
        editor.tell(Notice::new(Level::Info, &self.summary).offering(show));
        editor.pin_for_plain_editor(self.page(project));
    }

    pub fn show(self, editor: &Editor, project: &Project) {
        editor.pin_and_show(self.page(project));
    }

    fn page(&self, project: &Project) -> Notice {
        let details =
            Vec::from_iter(self.details.iter().map(|it| visible::characters(it))).join("\n");
        // Nobody can agree to what has been cut off.
        let is_whole = details.len() <= limits::SETUP_PAGE_BYTES;
        let too_long = "The list is too long to show, so it cannot be agreed to here. Use `trusted_projects` or `countersign rules`.";
        let message = format!("{}\n\n{}", self.summary, if is_whole { &details } else { too_long });
        // Each window numbers its pages alike, so different texts must not share a folder.
        let folder = project.folder.pages(&format!("{}-{}", self.code, &self.digest[..8]));
        let actions = Vec::from_iter(self.action.clone().filter(|_| is_whole));
        let hint = actions
            .iter()
            .map(|it| format!("\n\n“{}” is a code action on this page's first line.", it.title));
        Notice {
            message: message + &hint.collect::<String>(),
            actions,
            anchor: Some((self.code, folder)),
            ..Notice::new(Level::Info, "")
        }
    }
}
