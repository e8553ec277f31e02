//! The commands that change what is stored: `rules` and `auth`.

use std::io::{self, IsTerminal, Read};

use clap::Subcommand;
use countersign_core::limits::TOKEN_BYTES;
use countersign_policy::rules::{Effect, Pattern};
use secrecy::SecretString;

use super::say;
use crate::agents::Profile;
use crate::failure::{Failure, Result, fail};
use crate::project::Project;
use crate::rule_book::{Entry, parse_rule};

#[derive(Subcommand)]
pub enum RulesAction {
    /// List the rules. This is the default.
    List,
    /// Let matching calls through with no prompt.
    Allow(NewRule),
    /// Refuse matching calls with no prompt.
    Deny(NewRule),
    /// Remove a rule.
    Revoke { id: String },
}

#[derive(clap::Args)]
pub struct NewRule {
    #[arg(value_parser = Pattern::KINDS)]
    kind: String,
    /// The command's first words, the folder, the host or the tool's name. `confined` takes none.
    #[arg(allow_hyphen_values = true)]
    pattern: Option<String>,
}

#[derive(Subcommand)]
pub enum AuthAction {
    /// Store the token that is on standard input.
    Set,
    /// Remove the stored token.
    Clear,
    /// Say whether a token is stored.
    Status,
}

pub fn rules(action: RulesAction) -> Result<()> {
    let project = Project::here()?;
    let add = |effect: Effect, new: NewRule| {
        let pattern = new.pattern.unwrap_or_default();
        let entry = Entry::for_project(parse_rule(effect, &new.kind, &pattern, project.root())?);
        let added = project.rules.add(std::slice::from_ref(&entry));
        added.map(|()| say!("Added {}: {}", entry.id(), entry.rule))
    };
    match action {
        RulesAction::Allow(new) => add(Effect::Allow, new)?,
        RulesAction::Deny(new) => add(Effect::Deny, new)?,
        RulesAction::Revoke { id } => say!("Revoked: {}", project.rules.revoke(&id)?.rule),
        RulesAction::List => {
            let (entries, configured) = (project.rules.all()?, project.configured()?.deny);
            if let Some(warning) = project.rules.warning()? {
                eprintln!("countersign: {warning}");
            }
            for entry in &entries {
                match &entry.conversation {
                    Some(id) => say!("{}  {} (conversation {id})", entry.id(), entry.rule),
                    None => say!("{}  {} (this project)", entry.id(), entry.rule),
                }
            }
            configured.iter().for_each(|rule| say!("config    {rule}"));
            if entries.is_empty() && configured.is_empty() {
                say!("There are no rules for {}.", project.root().display());
            }
        }
    }
    Ok(())
}

pub fn auth(action: AuthAction, agent: Option<String>) -> Result<()> {
    let project = Project::here()?;
    let config = project.configured()?.config;
    let agent = Profile::named(agent.as_ref().unwrap_or(&config.default_agent), &config)?;
    let (name, file) = (&agent.name, agent.token_file(&project.setup));
    let in_state = |error: io::Error| {
        let state = project.setup.folders.state.display();
        Failure::new(format!("The token in {state} cannot be changed: {error}."))
    };
    match action {
        AuthAction::Set => {
            file.store(&read_token()?).map_err(in_state)?;
            say!("Stored a token for {name}.");
        }
        AuthAction::Clear if file.clear().map_err(in_state)? => {
            say!("Removed the token for {name}.")
        }
        AuthAction::Status if file.exists() => say!("A token is stored for {name}."),
        AuthAction::Clear | AuthAction::Status => {
            say!("No token is stored for {name}, so it uses its own login.")
        }
    }
    Ok(())
}

fn read_token() -> Result<SecretString> {
    if io::stdin().is_terminal() {
        fail!(
            "Typing a token here would show it. Pipe it in, as in `countersign auth set < token.txt`."
        );
    }
    let mut bytes = Vec::new();
    io::stdin().take(TOKEN_BYTES as u64).read_to_end(&mut bytes)?;
    let text = countersign_core::text::decode(&bytes)
        .map_err(|why| Failure::new(format!("That is no token: {why}.")))?;
    match text.trim() {
        "" => fail!(
            "Standard input was empty. Pipe the token in, as in `countersign auth set < token.txt`."
        ),
        token if token.contains(char::is_whitespace) || bytes.len() == TOKEN_BYTES => {
            fail!("That is no token: it must be one word.")
        }
        token => Ok(token.into()),
    }
}
