//! Trust in a project's set-up for one agent, which lasts until that set-up changes.

use countersign_agents::{Kind, ProjectSetup};
use countersign_core::visible;
use countersign_protocol::{SetupChoice, methods};

use super::{Agreed, Offer, Stored, choice, files};
use crate::failure::{Result, fail};
use crate::project::Project;
use crate::wire;

pub const CODE: &str = "trust";

fn read(project: &Project, agent: &Kind) -> ProjectSetup {
    agent.own_setup.map(|it| (it.project)(&files(project))).unwrap_or_default()
}

/// The agents whose set-up is as the user trusted it. Blocks, as the others do.
pub fn holding(project: &Project) -> Result<Vec<&'static str>> {
    let holds = |(name, agreed): (String, Agreed)| {
        let agent = countersign_agents::kind(&name)?;
        (agreed.trusted? == read(project, agent).digest()).then_some(agent.name)
    };
    Ok(Stored::load(project)?.agents.into_iter().filter_map(holds).collect())
}

/// `None` if there is nothing to trust.
pub(super) fn offer(project: &Project, agent: &'static Kind, stored: &Agreed) -> Option<Offer> {
    let (setup, name) =
        (Some(read(project, agent)).filter(|it| !it.items.is_empty())?, agent.description);
    let with_trust = format!(
        "{} The model's edits and commands still need your approval.",
        agent.own_setup?.with_trust
    );
    let (digest, things) = (setup.digest(), visible::count(setup.items.len(), "thing"));
    let is_trusted = stored.trusted.as_ref() == Some(&digest);
    let summary = match stored.trusted {
        _ if is_trusted => format!("You trust this project's set-up for {name}."),
        Some(_) => format!(
            "This project's set-up for {name} has changed, so it is left out until you trust it again."
        ),
        None => format!("This project sets up {things} for {name}, left out until you trust it."),
    };
    let choice =
        SetupChoice { revoke: is_trusted.then_some(true), ..choice(project, agent, Some(&digest)) };
    let title = if is_trusted { "Stop trusting this project" } else { "Trust this project" };
    let mut details = Vec::new();
    let changed = setup.changed_since(&stored.trusted_parts);
    if stored.trusted.is_some()
        && !is_trusted
        && let Some(names) = visible::joined(changed.iter().map(|it| format!("`{it}`")), ", ")
    {
        details.extend([format!("New or changed since you trusted it: {names}."), String::new()]);
    }
    details.extend(setup.items.iter().map(|it| format!("- {it}")));
    details.extend([String::new(), with_trust]);
    Some(Offer {
        code: CODE,
        command: methods::TRUST_PROJECT,
        agent,
        summary,
        details,
        action: Some(wire::offer(title, methods::TRUST_PROJECT, choice)),
        digest,
    })
}

pub fn review(project: &Project, agent: &'static Kind) -> Result<Offer> {
    if project.configured()?.is_trusted {
        fail!(
            "This project is in `trusted_projects` in your config.toml. Remove it there to stop trusting it."
        );
    }
    match offer(project, agent, &Agreed::load(project, agent)?) {
        Some(offer) => Ok(offer),
        None => fail!(
            "This project has no settings, hooks or MCP servers for {}, so there is nothing to trust.",
            agent.name
        ),
    }
}

/// Returns what to tell the user.
pub fn grant(project: &Project, agent: &Kind, digest: String) -> Result<String> {
    let setup = read(project, agent);
    if setup.digest() != digest {
        fail!("The project's set-up has changed since it was shown to you. Review it again.");
    }
    Agreed::update(project, agent, |stored| {
        stored.trusted = Some(digest);
        stored.trusted_parts = setup.part_digests();
    })?;
    Ok("The project is trusted from your next prompt.".into())
}

pub fn revoke(project: &Project, agent: &Kind) -> Result<String> {
    Agreed::update(project, agent, |stored| stored.trusted = None)?;
    Ok("The project's set-up is left out from your next prompt.".into())
}
