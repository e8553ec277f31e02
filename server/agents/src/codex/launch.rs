//! The command line, and the settings that keep every call behind the gate.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::session::Session;
use super::wire::Hook;
use super::{own_setup, shell};
use crate::hooks::Guarded;
use crate::own_setup::Files;
use crate::own_setup::servers::Servers;
use crate::settings::{fields, list, text};
use crate::{Capabilities, Environment, Footprint, Kind, Launch, Setting, credentials, paths};

pub const KIND: Kind = Kind {
    name: "codex",
    description: "Codex",
    program: Some("codex"),
    install_hint: "Install it with `npm install -g @openai/codex`",
    login_hint: "Run `codex login` in a terminal, or store a key with `countersign auth set`",
    tested_version: Some("0.177.3"),
    oldest_version: Some("0.172.0"),
    // `codex login status` fails with a key or a provider that needs no login. The handshake checks instead.
    login_check: &[],
    token_variables: &[KEY_VARIABLE, "CODEX_ACCESS_TOKEN", "OPENAI_API_KEY"],
    find_credentials: credentials::codex::find,
    variable_for_token: |_| KEY_VARIABLE,
    own_instructions: &[],
    nested_instructions: &[],
    root_instructions: Some("AGENTS.md"),
    unsafe_project_files: &[],
    runs_git_unguarded: true,
    switched_off: &[
        "a hook's power to approve a call (Countersign runs your hooks itself), and your allow rules and approval policy (Countersign's rules apply instead)",
        "its own sandbox, which reruns a blocked command unconfined (Countersign's applies instead)",
        "web search, image tools, apps, plugins, memories, goals and typing into a running command, which never ask",
        "starting your MCP servers and login commands in the project, whose files could replace them (they start in your home folder), unless it is trusted",
        "its own look at the repository, whose git config can name programs, unless the project is trusted",
        "the project's settings, apart from its rules that forbid or ask, and its hooks and MCP servers once it is trusted",
    ],
    models: &[],
    wraps_commands: true,
    commands_take_context: true,
    local_commands: &[],
    may_edit_unasked: false,
    is_staging_suffix: |_| false,
    is_hook_input: None,
    own_setup: Some(own_setup::OWN_SETUP),
    sessions: Some(super::sessions::SESSIONS),
    split_cwd_file: |_| None,
    capabilities: Capabilities {
        gated: "commands, patches, MCP tools",
        amendments: "told mid-turn",
        unsaved_reads: false,
        steering: true,
        subagents: true,
        delegation: true,
        rewinding: true,
        compacting: true,
    },
    footprint,
    launch,
};

const KEY_VARIABLE: &str = "CODEX_API_KEY";

/// Most of these features act without asking or start turns by themselves. With `instant_interrupt`, a reason would cut other calls short.
const FEATURES_OFF: [&str; 13] = [
    "apps",
    "browser_use",
    "computer_use",
    "goals",
    "image_generation",
    "instant_interrupt",
    "memories",
    "plugins",
    "shell_snapshot",
    "tool_suggest",
    "unbounded_connection_retries",
    "unified_exec_tty",
    "view_image",
];

pub fn own_folder(home: &Path, environment: &Environment) -> PathBuf {
    paths::folder_in(environment, "CODEX_HOME").unwrap_or_else(|| home.join(".codex"))
}

fn footprint(home: &Path, environment: &Environment) -> Footprint {
    let folder = own_folder(home, environment);
    let logins = ["auth.json", ".credentials.json", ".env", "config.toml", "shell_snapshots"];
    let settings = ["config.toml", ".env", "hooks.json", "rules", "AGENTS.md"];
    Footprint {
        logins: paths::inside(&folder, &logins),
        settings: paths::inside(&folder, &settings),
        skills: paths::inside(&folder, &["skills", "plugins/cache", "prompts"]),
        folders: vec![folder],
        ..Footprint::default()
    }
}

/// The key to log in with, for this process only. `app-server` does not read the variable itself.
pub fn key(setting: &Setting) -> Option<&str> {
    setting.environment.get(OsStr::new(KEY_VARIABLE))?.to_str().filter(|key| !key.is_empty())
}

fn launch(setting: Setting) -> Launch {
    // A JSON string is also a TOML string.
    let distrusted =
        folders(&setting).map(|it| format!("{}={{trust_level=\"untrusted\"}}", json!(it)));
    let hook = format!("{{type=\"command\",command={}}}", json!(shell::hook_command(&setting)));
    let mut overrides = vec![
        format!("projects={{{}}}", distrusted.collect::<Vec<_>>().join(",")),
        format!("hooks.PreToolUse=[{{matcher=\"^Bash$\",hooks=[{hook}]}}]"),
        "features.hooks=true".into(),
        "notify=[]".into(),
    ];
    overrides.extend(FEATURES_OFF.map(|feature| format!("features.{feature}=false")));
    overrides.extend(logins_at_home(&setting));
    overrides.extend(key(&setting).map(|_| "cli_auth_credentials_store=\"ephemeral\"".into()));

    let mut arguments = vec!["app-server".to_owned()];
    arguments.extend(setting.arguments.iter().cloned());
    arguments.extend(overrides.into_iter().flat_map(|it| ["-c".into(), it]));
    Launch {
        arguments,
        environment: setting.environment.clone(),
        files: vec![(shell::hook_file(&setting), shell::HOOK.into()), Servers::starter(&setting)],
        prelude: "",
        adapter: Box::new(Guarded::new(&own_setup::DIALECT, setting, Session::new)),
    }
}

/// Overrides that move each provider's login command out of an untrusted project, whose files could replace it.
fn logins_at_home(setting: &Setting) -> Vec<String> {
    let file = own_folder(&setting.home, &setting.environment).join("config.toml");
    let config = if setting.trusted { Value::Null } else { Files::of(setting).toml(&file) };
    let home = json!(setting.home.to_string_lossy());
    fields(&config["model_providers"])
        .filter(|(_, it)| it["auth"]["command"].is_string() && it["auth"]["cwd"].is_null())
        .map(|(name, _)| match name.contains('.') {
            // Codex splits a key at every dot.
            true => format!("model_providers={{{}={{auth={{cwd={home}}}}}}}", json!(name)),
            false => format!("model_providers.{name}.auth.cwd={home}"),
        })
        .collect()
}

/// Trust in a folder above, such as the root of the repository, would cover the workspace.
fn folders(setting: &Setting) -> impl Iterator<Item = String> {
    setting.workspace.ancestors().map(|folder| folder.to_string_lossy().into_owned())
}

/// The config for starting a thread and for resuming one, which restores none of it. `hooks` and `user_config` are as Codex listed them.
pub fn thread_config(
    setting: &Setting,
    hooks: &[Hook],
    user_config: &Value,
    servers: &mut Servers,
) -> Value {
    let distrusted = folders(setting).map(|folder| (folder, json!({ "trust_level": "untrusted" })));
    // A hook can approve a call behind the gate.
    let hook_states = hooks.iter().filter(|hook| !*hook.is_managed).map(|hook| {
        let state = if shell::is_our_hook(setting, hook) {
            json!({ "enabled": true, "trusted_hash": hook.current_hash })
        } else {
            json!({ "enabled": false })
        };
        (hook.key.clone(), state)
    });
    let provider_keys =
        fields(&user_config["model_providers"]).map(|(_, provider)| &provider["env_key"]);
    let excluded =
        list(&user_config["shell_environment_policy"]["exclude"]).iter().chain(provider_keys);
    json!({
        "projects": Map::from_iter(distrusted),
        "hooks.state": Map::from_iter(hook_states),
        "mcp_servers": mcp_servers(setting, user_config, servers),
        "shell_environment_policy.exclude": excluded.filter(|name| name.is_string()).collect::<Vec<_>>(),
        "allow_login_shell": false,
        "web_search": "disabled",
        "features.default_mode_request_user_input": true,
        "suppress_unstable_features_warning": true,
    })
}

/// What to merge into each of the user's MCP servers, and the whole of each of a trusted project's.
fn mcp_servers(
    setting: &Setting,
    user_config: &Value,
    servers: &mut Servers,
) -> Map<String, Value> {
    let configs =
        if setting.trusted { own_setup::project_configs(&Files::of(setting)) } else { Vec::new() };
    let users = fields(&user_config["mcp_servers"]).map(|(name, it)| (name, it, json!({})));
    let projects = (configs.iter().flat_map(|it| fields(&it["mcp_servers"])))
        .filter(|it| it.1.is_object())
        .map(|(name, it)| (name, it, it.clone()));
    let mut all = Map::new();
    for (name, server, mut ours) in users.chain(projects) {
        // A project's entry may only add to the user's, as when it switches that server off.
        let users = all.get(name).into_iter().flat_map(fields);
        for (key, value) in users.filter(|it| server[it.0].is_null()) {
            ours[key] = value.clone();
        }
        let tools = fields(&server["tools"]).chain(fields(&ours["tools"]));
        ours["tools"] =
            tools.map(|(tool, _)| (tool.clone(), json!({ "approval_mode": "prompt" }))).collect();
        ours["default_tools_approval_mode"] = "prompt".into();
        if let Some(command) = server["command"].as_str() {
            let passed_on = list(&server["env_vars"])
                .iter()
                .map(|it| it.as_str().unwrap_or(text(&it["name"])).into());
            let mut words = servers.add(
                setting,
                fields(&server["env"]).map(|it| it.0.clone()).chain(passed_on).collect(),
            );
            words.extend(
                [command]
                    .into_iter()
                    .chain(list(&server["args"]).iter().map(text))
                    .map(String::from),
            );
            ours["command"] = words.remove(0).into();
            ours["args"] = words.into();
            // In the workspace, `npx` or `python -m` would run the project's code in place of the user's server.
            if !setting.trusted {
                ours["cwd"] = setting.home.join(text(&server["cwd"])).to_string_lossy().into();
            }
        }
        all.insert(name.clone(), ours);
    }
    all
}
