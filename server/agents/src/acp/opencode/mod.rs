//! OpenCode, set to ask about every tool, to ignore the project's config and to lock its HTTP port.

mod own_setup;
pub(super) mod patch;

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use crate::acp::session::Session;
use crate::acp::{Dialect, McpServers, generic, refuse, shell};
use crate::hooks::{Guarded, Tool};
use crate::own_setup::Files;
use crate::own_setup::servers::Servers;
use crate::settings::{self, fields, text};
use crate::{Capabilities, Environment, Footprint, Kind, Launch, Setting, credentials, paths};

pub const KIND: Kind = Kind {
    name: "opencode",
    description: "OpenCode",
    program: Some("opencode"),
    install_hint: "Install it with `npm install -g opencode-ai`",
    login_hint: "Run `opencode auth login` in a terminal",
    tested_version: Some("1.19.5"),
    oldest_version: Some("1.18.33"),
    token_variables: &[
        "ANTHROPIC_API_KEY",
        "AWS_BEARER_TOKEN_BEDROCK",
        "GEMINI_API_KEY",
        "OPENAI_API_KEY",
        "OPENCODE_API_KEY",
        "OPENCODE_AUTH_CONTENT",
        "OPENROUTER_API_KEY",
        PASSWORD,
    ],
    find_credentials: credentials::opencode::find,
    variable_for_token: |_| "OPENCODE_API_KEY",
    root_instructions: Some("AGENTS.md"),
    // One of OpenCode's two config loaders ignores the switches below, and imports the plugins that it finds in these.
    unsafe_project_files: &[
        "opencode.json",
        "opencode.jsonc",
        ".opencode/opencode.json",
        ".opencode/opencode.jsonc",
        ".opencode/plugin",
        ".opencode/plugins",
    ],
    switched_off: &[
        "your allow rules, plugins and default agent (Countersign's rules apply instead)",
        "formatters and language servers, which run the project's code unasked",
        "subagents, which hang when they need approval, and its search tool, which would read secret files",
        "starting your MCP servers in the project, whose files could replace them (they start in your home folder), unless it is trusted",
        "sharing, and its HTTP API, which gets a random password",
        "the project's settings, apart from its rules that deny or ask, and its MCP servers and plugins once it is trusted",
    ],
    wraps_commands: true,
    may_edit_unasked: false,
    capabilities: Capabilities {
        gated: "every tool call",
        unsaved_reads: true,
        compacting: true,
        ..generic::KIND.capabilities
    },
    own_setup: Some(own_setup::OWN_SETUP),
    footprint,
    launch,
    ..generic::KIND
};

const DIALECT: Dialect = Dialect {
    asks_in_mode: |mode| mode == AGENT,
    tool_name: |call| &call.first_title,
    bookkeeping: &["skill", "todowrite"],
    listers: &["glob"],
    arguments_may_lag: true,
    stops_when_rejected: true,
    command_in_script: Some(|script| script),
    as_tool: |call, _| {
        let is_edit = call.kind == "edit";
        Tool {
            aliases: if is_edit { &["edit"] } else { &[] },
            ..Tool::new(&call.first_title, call.input.clone())
        }
    },
    shell_tool: "bash",
    checks: own_setup::checks,
    // It only says to log in from a terminal.
    authenticates: false,
};

/// An agent's own permissions come last and win, and the user's config has nothing to merge into this one's.
const AGENT: &str = "countersign";
const CONFIG: &str = "OPENCODE_CONFIG_CONTENT";
const CONFIG_FILES: &[&str] = &["config.json", "opencode.json", "opencode.jsonc"];
const PASSWORD: &str = "OPENCODE_SERVER_PASSWORD";
const IGNORED_IN_CONFIG: &str =
    "node_modules\npackage.json\npackage-lock.json\nbun.lock\n.gitignore\n";

/// OpenCode takes keys from the variables of dozens of providers, and its config may hold more.
const HIDE_KEYS: &str = r#"unset OPENCODE_CONFIG_CONTENT $(env | sed -n 's/^\([A-Za-z0-9_]*_API_KEY\)=.*/\1/p')
"#;

/// OpenCode's folders for config, data, state and cache.
pub fn folders(home: &Path, environment: &Environment) -> [PathBuf; 4] {
    [
        ("XDG_CONFIG_HOME", ".config"),
        ("XDG_DATA_HOME", ".local/share"),
        ("XDG_STATE_HOME", ".local/state"),
        ("XDG_CACHE_HOME", ".cache"),
    ]
    .map(|(variable, usual)| {
        paths::folder_in(environment, variable).unwrap_or_else(|| home.join(usual)).join("opencode")
    })
}

/// The user's configs, the weakest first.
pub fn configs(
    home: &Path,
    environment: &Environment,
    read: fn(&Path) -> Option<Vec<u8>>,
) -> Vec<Value> {
    let in_folder = |folder: PathBuf| paths::inside(&folder, CONFIG_FILES);
    let chosen = |variable| paths::folder_in(environment, variable);
    let read_file = |file: &PathBuf| settings::in_file(read, file);
    let [own, ..] = folders(home, environment);
    let mut files = in_folder(own);
    files.extend(chosen("OPENCODE_CONFIG"));
    files.extend(in_folder(home.join(".opencode")));
    files.extend(chosen("OPENCODE_CONFIG_DIR").into_iter().flat_map(in_folder));
    let mut configs: Vec<_> = files.iter().map(read_file).collect();
    let inline = environment.get(OsStr::new(CONFIG));
    configs.extend(inline.map(|it| settings::parse(&it.to_string_lossy())));
    configs.extend(in_folder("/etc/opencode".into()).iter().map(read_file));
    configs
}

fn footprint(home: &Path, environment: &Environment) -> Footprint {
    let [config, data, state, cache] = folders(home, environment);
    let logins = ["auth.json", "mcp-auth.json", "opencode.db", "opencode.db-wal"];
    Footprint {
        logins: [paths::inside(&data, &logins), paths::inside(&config, CONFIG_FILES)].concat(),
        expected: vec![(config.join(".gitignore"), IGNORED_IN_CONFIG)],
        settings: paths::inside(&config, &["opencode.json", "opencode.jsonc", "plugins", "tools"]),
        skills: paths::inside(&config, &["skills", "skill"]),
        folders: vec![data, state, cache],
        ..Footprint::default()
    }
}

fn launch(setting: Setting) -> Launch {
    let bash = setting.scratch.join("bin/bash");
    let mut password = [0; 16];
    let mut mcp_servers = McpServers::default();
    let config = getrandom::fill(&mut password)
        .map_err(|error| format!("cannot be given a password for its HTTP port: {error}"))
        .and_then(|()| config(&setting, &bash, &mut mcp_servers.started));
    let config = match config {
        Ok(config) => config,
        Err(why) => return refuse(&DIALECT, setting, why),
    };
    let mut environment = setting.environment.clone();
    environment.insert(CONFIG.into(), config.to_string().into());
    environment.insert(PASSWORD.into(), format!("{:032x}", u128::from_ne_bytes(password)).into());
    let switches =
        ["OPENCODE_DISABLE_PROJECT_CONFIG", "OPENCODE_DISABLE_AUTOUPDATE", "OPENCODE_PURE"];
    environment.extend(switches.map(|name| (name.into(), "1".into())));
    Launch {
        arguments: ["acp".into()].into_iter().chain(setting.arguments.iter().cloned()).collect(),
        environment,
        files: vec![(bash, shell::stand_in(&setting, HIDE_KEYS)), Servers::starter(&setting)],
        prelude: "",
        adapter: Box::new(Guarded::new(&own_setup::NO_HOOKS, setting, |it| {
            Session::new(&DIALECT, it, mcp_servers)
        })),
    }
}

/// Our settings, over those that the user gave in the same variable.
fn config(setting: &Setting, bash: &Path, started: &mut Servers) -> Result<Value, String> {
    let users = setting.environment.get(OsStr::new(CONFIG)).filter(|users| !users.is_empty());
    let mut config: Map<String, Value> = users
        .map_or_else(|| Ok(Map::new()), |users| serde_json::from_slice(users.as_encoded_bytes()))
        .map_err(|error| {
            format!("cannot be configured, since {CONFIG} is not a plain JSON object: {error}")
        })?;
    // The gate sees the path of a call outside the workspace anyway, and the user would be asked twice.
    let permission = json!({ "*": "ask", "external_directory": "allow", "grep": "deny", "question": "deny", "task": "deny" });
    let ours = json!({
        "agent": { AGENT: { "mode": "primary", "permission": permission } },
        "default_agent": AGENT,
        "experimental": { "continue_loop_on_deny": false },
        "formatter": false,
        "lsp": false,
        "share": "disabled",
        "shell": bash.to_string_lossy(),
        "snapshot": false,
    });
    config.extend(ours.as_object().cloned().unwrap_or_default());
    let mut config = Value::from(config);
    config["mcp"] = servers(setting, &config["mcp"], started).into();
    Ok(config)
}

/// The `inline` servers, those of a trusted project, and an entry to merge into each local one of the user's.
fn servers(setting: &Setting, inline: &Value, started: &mut Servers) -> Map<String, Value> {
    let projects =
        if setting.trusted { own_setup::project_configs(&Files::of(setting)) } else { Vec::new() };
    let mut servers = Map::from_iter(
        projects
            .iter()
            .flat_map(|it| fields(&it["mcp"]))
            .chain(fields(inline))
            .map(|(name, it)| (name.clone(), it.clone())),
    );
    let configs = [configs(&setting.home, &setting.environment, setting.read), projects].concat();
    let all = || configs.iter().flat_map(|config| fields(&config["mcp"]));
    for name in BTreeSet::from_iter(all().filter(|(_, it)| it["type"] == "local").map(|it| it.0)) {
        let layers = || all().filter(|it| it.0 == name).map(|it| it.1);
        let last = |field| layers().map(|it| &it[field]).filter(|it| !it.is_null()).last();
        let Some(Value::Array(command)) = last("command") else { continue };
        let named = layers().flat_map(|it| fields(&it["environment"])).map(|it| it.0.clone());
        let mut words = started.add(setting, named.collect());
        // OpenCode gives a server its whole environment, and its config may hold keys too.
        words.extend(["/usr/bin/env", "-u", CONFIG, "-u", PASSWORD].map(String::from));
        let words = words.into_iter().map(Value::from);

        // OpenCode merges a server's entries, but each must have a type and a command of its own.
        let mut entry = servers.get(name).and_then(Value::as_object).cloned().unwrap_or_default();
        entry.insert("type".into(), "local".into());
        entry.insert("command".into(), words.chain(command.iter().cloned()).collect());
        // In the workspace, `npx` or `python -m` would run the project's code in place of the user's server. A folder that
        // starts with a variable is the user's own choice.
        let cwd = last("cwd").map_or("", text);
        if !setting.trusted && !cwd.starts_with('{') {
            entry.insert("cwd".into(), setting.home.join(cwd).to_string_lossy().into());
        }
        if last("type").is_some_and(|it| it == "local") {
            servers.insert(name.clone(), entry.into());
        }
    }
    servers
}
