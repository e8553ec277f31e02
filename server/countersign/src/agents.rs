//! The agents that can be chosen: the built-in ones, and any ACP agent that the user's config gives a command.

use std::path::PathBuf;

use countersign_agents::{ACP, Environment, Footprint, KINDS, Kind};
use countersign_core::action::Mode;
use countersign_core::visible;
use countersign_host::programs::Program;
use countersign_host::tokens::TokenFile;
use countersign_policy::ceiling::AboveCeiling;
use countersign_protocol::Problem;
use secrecy::ExposeSecret;

use crate::config::{AgentConfig, Config};
use crate::failure::{Failure, Result, fail};
use crate::setup::Setup;

/// An agent that can be started, with the user's settings for it.
#[derive(Clone)]
pub struct Profile {
    pub name: String,
    pub kind: &'static Kind,
    pub config: AgentConfig,
}

impl Profile {
    pub fn all(config: &Config) -> Vec<Self> {
        let built_in = KINDS.iter().map(|kind| (kind.name, *kind));
        let others = config
            .agents
            .iter()
            .filter(|(name, it)| it.command.is_some() && countersign_agents::kind(name).is_none());
        let all = built_in.chain(others.map(|(name, _)| (name.as_str(), ACP)));
        all.map(|(name, kind)| Self { name: name.into(), kind, config: config.agent(name) })
            .collect()
    }

    pub fn named(name: &str, config: &Config) -> Result<Self> {
        let all = Self::all(config);
        match all.iter().find(|agent| agent.name == name) {
            Some(agent) => Ok(agent.clone()),
            None => fail!(
                "There is no agent `{name}`. Choose one of {}, or give it a `command` under `[agents.{name}]` in your config.toml.",
                visible::list(all.iter().map(|agent| &agent.name))
            ),
        }
    }

    /// The installed agents that the one with this name may hand a task to.
    pub fn delegates(of: &str, config: &Config, setup: &Setup) -> Vec<String> {
        let others = Self::all(config).into_iter().filter(|it| it.name != of && it.takes_tasks());
        others.filter(|it| it.program(setup).is_ok()).map(|it| it.name).collect()
    }

    pub fn permits(&self, mode: Mode) -> Result<(), AboveCeiling> {
        self.config.max_permission_mode.check(&self.name, mode)
    }

    pub fn modes(&self) -> Vec<Mode> {
        let all = [Mode::Plan, Mode::Confirm, Mode::Draft, Mode::Dangerous];
        all.into_iter().filter(|mode| self.permits(*mode).is_ok()).collect()
    }

    /// Whether it is a real agent, as opposed to the demonstration.
    pub fn takes_tasks(&self) -> bool {
        self.kind.program.is_some() || self.config.command.is_some()
    }

    pub fn program(&self, setup: &Setup) -> Result<Program> {
        let Some(command) = self.config.command.as_deref().or(self.kind.program) else {
            return Ok(Program::this_executable()?);
        };
        setup.finder().find(command).map_err(|error| {
            // The way out comes first, because an editor may cut off the long list of folders.
            let (name, install) = (&self.name, self.kind.install_hint);
            let remedy =
                format!("{install}, or set `command` under `[agents.{name}]` in your config.toml");
            let cause = error.to_string();
            let message = format!("{name} is missing. {remedy}. {}.", cause.trim_end_matches('.'));
            Failure::of(Problem::AgentMissing, message)
        })
    }

    /// With the paths in `writable`. A known agent's logins in there are this one's too, and its settings stay read-only.
    pub fn footprint(&self, setup: &Setup) -> Footprint {
        let of = |kind: &Kind| (kind.footprint)(&setup.folders.home, &setup.environment);
        let mut footprint = of(self.kind);
        let (files, folders): (Vec<_>, Vec<_>) =
            self.config.writable.iter().cloned().partition(|path| path.is_file());
        for known in KINDS.iter().map(|kind| of(kind)) {
            let is_own = |login: &PathBuf| {
                login.exists() && folders.iter().any(|folder| login.starts_with(folder))
            };
            footprint.files.extend(known.logins.into_iter().filter(is_own));
            footprint.settings.extend(known.settings);
        }
        footprint.files.extend(files);
        footprint.folders.extend(folders);
        footprint
    }

    /// For the agent picker.
    pub fn description(&self) -> String {
        let Kind { description, tested_version, .. } = self.kind;
        if !self.takes_tasks() {
            return description.to_string();
        }
        let tested = tested_version.map(|it| format!(" (tested with {it})")).unwrap_or_default();
        format!("{description}{tested}: {}", self.kind.capability_summary())
    }

    pub fn token_file(&self, setup: &Setup) -> TokenFile {
        TokenFile::of(&self.name, &setup.folders)
    }

    /// This process's environment, with a vetted PATH, and with the stored token in place of any inherited one.
    pub fn environment(&self, setup: &Setup) -> Result<Environment> {
        let mut environment = setup.environment.clone();
        environment.insert("PATH".into(), setup.finder().search_path());
        let stored = self.token_file(setup).read().map_err(|error| {
            Failure::new(format!("The stored token cannot be read: {error}. Store it again with `countersign auth set`."))
        })?;
        if let Some(token) = stored.as_ref().map(ExposeSecret::expose_secret) {
            setup.keep_secret(token);
            environment.retain(|name, _| {
                !self.kind.token_variables.iter().any(|variable| name == variable)
            });
            environment.insert((self.kind.variable_for_token)(token).into(), token.into());
        }
        setup.keep_logins_secret(&self.footprint(setup));
        Ok(environment)
    }
}
