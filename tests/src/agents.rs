//! Sets a world up for one of the pinned agents, as its user would: installed, logged in, and with a model.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::world::TOKEN;
use crate::{World, tools};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Agent {
    Claude,
    Codex,
    Gemini,
    OpenCode,
    /// Gemini CLI, known to Countersign only by its command.
    Other,
}

impl Agent {
    /// Its name in the config.
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::OpenCode => "opencode",
            Self::Other => "other",
        }
    }

    /// Its user's settings, within the home folder.
    pub fn settings_file(self) -> &'static str {
        match self {
            Self::Claude => ".claude/settings.json",
            Self::Codex => ".codex/config.toml",
            Self::Gemini | Self::Other => ".gemini/settings.json",
            Self::OpenCode => ".config/opencode/opencode.json",
        }
    }

    /// A config that makes it the default. It ends inside the agent's own table.
    pub fn config(self) -> String {
        let name = self.name();
        let command = "command = \"gemini\"\nargs = [\"--acp\"]\nwritable = [\"~/.gemini\"]\n";
        format!(
            "default_agent = \"{name}\"\n[agents.{name}]\n{}",
            if self == Self::Other { command } else { "" }
        )
    }
}

impl World {
    /// A world whose default agent is this one.
    pub fn with_agent(agent: Agent) -> Self {
        let mut world = Self::new();
        world.install(agent);
        world.configure(&agent.config());
        world
    }

    /// Puts the agent on PATH and points it at the scripted model, and at nothing else.
    pub fn install(&mut self, agent: Agent) {
        let url = self.model.url();
        let (program, settings, variables): (_, String, &[(&str, &str)]) = match agent {
            Agent::Claude => ("claude", "{}".into(), &[]),
            Agent::Codex => {
                let provider = format!(
                    "{{ name = \"mock\", base_url = \"{url}/v1\", env_key = \"MOCK_CREDENTIAL\" }}"
                );
                let settings = format!(
                    "model = \"gpt-5.5\"\nmodel_provider = \"mock\"\nmodel_providers.mock = {provider}\n"
                );
                ("codex", settings, &[("MOCK_CREDENTIAL", TOKEN)])
            }
            Agent::Gemini | Agent::Other => {
                let settings = json!({
                    "model": { "name": "gemini-2.5-pro", "disableLoopDetection": true },
                    "privacy": { "usageStatisticsEnabled": false },
                    "security": { "auth": { "selectedType": "gemini-api-key" } },
                });
                (
                    "gemini",
                    settings.to_string(),
                    &[("GEMINI_API_KEY", TOKEN), ("GOOGLE_GEMINI_BASE_URL", &url)],
                )
            }
            Agent::OpenCode => {
                let provider = json!({
                    "npm": "@ai-sdk/openai-compatible",
                    "options": { "baseURL": format!("{url}/v1"), "apiKey": "{env:MOCK_API_KEY}" },
                    // A model with "gpt" in its name gets `apply_patch` in place of the other edit tools.
                    "models": { "plain": {}, "gpt-5": {} },
                });
                let settings = json!({ "model": "mock/plain", "enabled_providers": ["mock"], "provider": { "mock": provider } });
                let variables = &[
                    ("MOCK_API_KEY", TOKEN),
                    ("OPENCODE_DISABLE_MODELS_FETCH", "1"),
                    ("npm_config_offline", "true"),
                ];
                ("opencode", settings.to_string(), variables)
            }
        };
        let links = [(program, tools::agent(program)), ("node", tools::system("node"))];
        for (name, target) in
            links.into_iter().filter(|(name, _)| !self.exists(self.bin.join(name)))
        {
            symlink(target, self.bin.join(name)).expect("a link to a tool");
        }
        self.write(self.home.join(agent.settings_file()), settings);
        variables.iter().for_each(|(name, value)| self.set_env(name, value));
    }

    /// Adds to the agent's own settings: a string of TOML for Codex, and otherwise an object.
    pub fn add_settings(&self, agent: Agent, more: Value) {
        let path = self.home.join(agent.settings_file());
        let settings = match more {
            Value::Object(mut more) => {
                more.append(&mut serde_json::from_str(&self.read(&path)).expect("an object"));
                Value::Object(more).to_string()
            }
            more => format!("{}{}\n", self.read(&path), more.as_str().expect("TOML text")),
        };
        self.write(path, settings);
    }
}
