//! Trust in a project's Claude Code set-up, which lasts until that set-up changes.

use countersign_agents::ProjectSetup;
use countersign_core::visible;
use countersign_host::file_facts;
use countersign_protocol::{SetupChoice, methods};

use super::{Offer, Stored, choice, readers};
use crate::failure::{Result, fail};
use crate::project::Project;
use crate::wire;

pub const CODE: &str = "trust";

const WITH_TRUST: &str = "With trust, Claude Code also runs `git status` with this repository's settings, your plugins' language servers start, \
    and your own MCP servers start in the project. All of that can run the project's code outside the sandbox. \
    An `@path` in one of its commands or skills reads that file unasked. Every call still passes the gate.";

fn read(project: &Project) -> ProjectSetup {
    let folders = (project.root(), &*project.setup.folders.home);
    readers()
        .map(|it| (it.project)(folders, file_facts::contents, file_facts::paths_in))
        .unwrap_or_default()
}

/// Blocks, as the others do.
pub fn holds(project: &Project) -> Result<bool> {
    Ok(Stored::load(project)?.trusted.is_some_and(|it| it == read(project).digest()))
}

/// `None` if there is nothing to trust.
pub(super) fn offer(project: &Project, stored: &Stored) -> Option<Offer> {
    let setup = Some(read(project)).filter(|it| !it.items.is_empty())?;
    let (digest, things) = (setup.digest(), visible::count(setup.items.len(), "thing"));
    let is_trusted = stored.trusted.as_ref() == Some(&digest);
    let summary = match stored.trusted {
        _ if is_trusted => "You trust this project's set-up for Claude Code.".into(),
        Some(_) => "This project's set-up for Claude Code has changed, so it is left out until you trust it again.".into(),
        None => format!("This project sets up {things} for Claude Code, left out until you trust it."),
    };
    let choice =
        SetupChoice { revoke: is_trusted.then_some(true), ..choice(project, Some(&digest)) };
    let title = if is_trusted { "Stop trusting this project" } else { "Trust this project" };
    let items = setup.items.into_iter().map(|it| format!("- {it}"));
    Some(Offer {
        code: CODE,
        command: methods::TRUST_PROJECT,
        summary,
        details: items.chain([String::new(), WITH_TRUST.into()]).collect(),
        action: Some(wire::offer(title, methods::TRUST_PROJECT, choice)),
        digest,
    })
}

pub fn review(project: &Project) -> Result<Offer> {
    if project.policy()?.is_trusted {
        fail!(
            "This project is in `trusted_projects` in your config.toml. Remove it there to stop trusting it."
        );
    }
    match offer(project, &Stored::load(project)?) {
        Some(offer) => Ok(offer),
        None => fail!(
            "This project has no Claude Code settings, hooks or MCP servers, so there is nothing to trust."
        ),
    }
}

/// Returns what to tell the user.
pub fn grant(project: &Project, digest: String) -> Result<String> {
    if read(project).digest() != digest {
        fail!("The project's set-up has changed since it was shown to you. Review it again.");
    }
    Stored::update(project, |stored| stored.trusted = Some(digest))?;
    Ok("The project is trusted from your next prompt.".into())
}

pub fn revoke(project: &Project) -> Result<String> {
    Stored::update(project, |stored| stored.trusted = None)?;
    Ok("The project's set-up is left out from your next prompt.".into())
}
