//! The user's `config.toml`, tightened by a project's `.countersign.toml`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use countersign_agents::{KINDS, Kind};
use countersign_core::action::Mode;
use countersign_core::logins::{self, LOGINS, Logins};
use countersign_host::folders::Folders;
use countersign_host::{paths, toml_file};
use countersign_policy::ceiling::Ceiling;
use countersign_policy::rules::{Effect, Rule};
use countersign_protocol::Problem;
use serde::{Deserialize, Serialize};

use crate::failure::{Failure, Result};
use crate::rule_book::parse_rule;

const PROJECT_FILE: &str = ".countersign.toml";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub default_agent: String,
    pub default_mode: Mode,
    pub approval_timeout: Timeout,
    pub sandbox: Switch,
    pub sandbox_writable: Vec<PathBuf>,
    /// The names of the logins that every approved command is lent, or `*`.
    pub sandbox_logins: Vec<String>,
    /// The hosts that every command may reach, or `*`.
    pub sandbox_hosts: Vec<String>,
    /// Commands that run unasked get these although they look like secrets.
    pub unmasked_variables: Vec<String>,
    pub watch_writes: Switch,
    pub draft_backend: DraftBackend,
    pub trusted_projects: Vec<PathBuf>,
    /// Each entry maps a kind of rule to its pattern, as in `{ command = "git push" }`.
    pub deny: Vec<BTreeMap<String, String>>,
    pub agents: BTreeMap<String, AgentConfig>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AgentConfig {
    pub command: Option<String>,
    pub args: Vec<String>,
    /// What its own process may write besides the workspace, such as its history.
    pub writable: Vec<PathBuf>,
    pub model: Option<String>,
    pub max_permission_mode: Ceiling,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Switch {
    On,
    Off,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DraftBackend {
    /// An overlay where there is one, and otherwise a copy.
    Auto,
    Copy,
}

/// A duration such as `"10m"`, or `"off"`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Timeout(pub Option<Duration>);

/// A project's file, of which only what tightens policy is read.
#[derive(Default, Deserialize)]
#[serde(default)]
struct ProjectConfig {
    deny: Vec<BTreeMap<String, String>>,
    sandbox: Option<Switch>,
    agents: BTreeMap<String, ProjectAgent>,
    #[serde(flatten)]
    others: toml::Table,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ProjectAgent {
    max_permission_mode: Option<Ceiling>,
    #[serde(flatten)]
    others: toml::Table,
}

/// The config as it applies to one workspace.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Policy {
    pub config: Config,
    pub deny: Vec<Rule>,
    pub always_lent: Logins,
    pub open_hosts: Vec<Rule>,
    pub is_network_open: bool,
    /// It is in `trusted_projects`.
    pub is_trusted: bool,
    /// The agents for which the user has trusted its set-up, which has not changed since.
    pub trusted_setups: Vec<&'static str>,
    /// The keys of the project's file that have no effect, because only the user may set them.
    pub ignored: Vec<String>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            default_agent: "claude".into(),
            default_mode: Mode::Confirm,
            approval_timeout: Timeout(Some(Duration::from_secs(600))),
            sandbox: Switch::On,
            sandbox_writable: Vec::new(),
            sandbox_logins: Vec::new(),
            sandbox_hosts: Vec::new(),
            unmasked_variables: Vec::new(),
            watch_writes: Switch::On,
            draft_backend: DraftBackend::Auto,
            trusted_projects: Vec::new(),
            deny: Vec::new(),
            agents: BTreeMap::new(),
        }
    }
}

impl Config {
    pub fn load(folders: &Folders) -> Result<Self> {
        let file = folders.config_file();
        let mut config: Self = toml_file::read(&file).map_err(bad_config)?;
        let of_agents = config.agents.values_mut().map(|agent| ("writable", &mut agent.writable));
        for (key, list) in of_agents.chain([
            ("sandbox_writable", &mut config.sandbox_writable),
            ("trusted_projects", &mut config.trusted_projects),
        ]) {
            for path in list {
                if let Ok(rest) = path.strip_prefix("~") {
                    *path = folders.home.join(rest);
                } else if path.is_relative() {
                    let (file, path) = (file.display(), path.display());
                    return Err(bad_config(format!(
                        "{file}: `{key}` has the relative path `{path}`. Start it with `/` or `~/`."
                    )));
                }
            }
        }
        Ok(config)
    }

    pub fn agent(&self, name: &str) -> AgentConfig {
        self.agents.get(name).cloned().unwrap_or_default()
    }
}

impl Policy {
    /// Whether this agent may obey the project.
    pub fn trusts(&self, agent: &Kind) -> bool {
        self.is_trusted || self.trusted_setups.contains(&agent.name)
    }

    /// A misspelt key would otherwise drop a project's tightening without a word.
    pub fn warning(&self) -> Option<String> {
        let keys = countersign_core::visible::list(&self.ignored);
        (!keys.is_empty()).then(|| {
            format!("{PROJECT_FILE} can only tighten policy, so these keys are ignored: {keys}.")
        })
    }

    pub fn load(folders: &Folders, root: &Path) -> Result<Self> {
        let mut config = Config::load(folders)?;
        let project_file = root.join(PROJECT_FILE);
        let project: ProjectConfig = toml_file::read(&project_file).map_err(bad_config)?;
        let mut deny = deny_rules(&config.deny, &folders.config_file(), root)?;
        deny.extend(deny_rules(&project.deny, &project_file, root)?);
        let is_trusted =
            config.trusted_projects.iter().any(|it| paths::resolve(it).is_ok_and(|it| it == root));

        let mut ignored: Vec<String> = project.others.into_iter().map(|(key, _)| key).collect();
        match project.sandbox {
            Some(Switch::On) => config.sandbox = Switch::On,
            Some(Switch::Off) => ignored.push("sandbox".into()),
            None => {}
        }
        for (name, agent) in project.agents {
            match (agent.max_permission_mode, config.agents.get_mut(&name)) {
                (Some(Ceiling::Safe), Some(own)) => own.max_permission_mode = Ceiling::Safe,
                (Some(Ceiling::Dangerous), _) => {
                    ignored.push(format!("agents.{name}.max_permission_mode"))
                }
                (_, None) if KINDS.iter().all(|kind| kind.name != name) => {
                    ignored.push(format!("agents.{name} (there is no such agent)"))
                }
                _ => {}
            }
            ignored.extend(agent.others.keys().map(|key| format!("agents.{name}.{key}")));
        }
        let always_lent = match config.sandbox_logins.iter().any(|it| it == "*") {
            true => LOGINS.iter().collect(),
            false => {
                logins::parse(config.sandbox_logins.iter().map(String::as_str)).map_err(|why| {
                    bad_config(format!(
                        "{}: `sandbox_logins`: {why}.",
                        folders.config_file().display()
                    ))
                })?
            }
        };
        let (all, hosts): (Vec<_>, Vec<_>) = config.sandbox_hosts.iter().partition(|it| *it == "*");
        let open = |host: &String| {
            parse_rule(Effect::Allow, "fetch", host, root).map_err(|why| {
                bad_config(format!("{}: `sandbox_hosts`: {why}", folders.config_file().display()))
            })
        };
        let (is_network_open, open_hosts) =
            (!all.is_empty(), hosts.into_iter().map(open).collect::<Result<_>>()?);
        Ok(Self {
            config,
            deny,
            always_lent,
            open_hosts,
            is_network_open,
            is_trusted,
            trusted_setups: Vec::new(),
            ignored,
        })
    }
}

fn deny_rules(entries: &[BTreeMap<String, String>], file: &Path, root: &Path) -> Result<Vec<Rule>> {
    let parse = |(kind, text): (&String, &String)| {
        parse_rule(Effect::Deny, kind, text, root)
            .map_err(|error| bad_config(format!("{}: `deny`: {error}", file.display())))
    };
    entries.iter().flatten().map(parse).collect()
}

fn bad_config(error: impl std::fmt::Display) -> Failure {
    Failure::of(Problem::Config, error)
}

impl TryFrom<String> for Timeout {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text == "off" {
            return Ok(Self(None));
        }
        match humantime::parse_duration(&text) {
            Ok(duration) => Ok(Self((!duration.is_zero()).then_some(duration))),
            Err(_) => Err(format!("`{text}` is not a duration such as \"10m\", or \"off\"")),
        }
    }
}

impl From<Timeout> for String {
    fn from(timeout: Timeout) -> Self {
        timeout.0.map_or("off".into(), |duration| humantime::format_duration(duration).to_string())
    }
}
