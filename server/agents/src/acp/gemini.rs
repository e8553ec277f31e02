//! Gemini CLI, set to ask about every tool and to ignore the project's settings.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::session::Session;
use super::{Dialect, generic, refuse, shell};
use crate::{
    Capabilities, Environment, Footprint, Kind, Launch, Setting, credentials, paths, settings,
};

pub const KIND: Kind = Kind {
    name: "gemini",
    description: "Gemini CLI",
    program: Some("gemini"),
    install_hint: "Install it with `npm install -g @google/gemini-cli`",
    login_hint: "Run `gemini` in a terminal and log in, or store a key with `countersign auth set`",
    tested_version: Some("0.72.0"),
    oldest_version: None,
    token_variables: &["GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_CLOUD_ACCESS_TOKEN"],
    find_credentials: credentials::gemini::find,
    variable_for_token: |_| "GEMINI_API_KEY",

    root_instructions: Some("GEMINI.md"),
    switched_off: &[
        "your policies and approval mode (Countersign's rules apply instead)",
        "your hooks and extensions, since a hook runs in the project unasked and can change a call behind the gate",
        "its own sandbox (Countersign's applies instead)",
        "subagents, its own plan mode, and its search tool, which would read secret files",
        "the project's `.gemini` folder and whatever else it allows only in a trusted folder, such as MCP servers",
    ],
    wraps_commands: true,
    // Gemini CLI ignores our policy where the machine has system policies.
    may_edit_unasked: true,
    capabilities: Capabilities {
        gated: "every tool call",
        unsaved_reads: true,
        ..generic::KIND.capabilities
    },
    footprint,
    launch,
    ..generic::KIND
};

const DIALECT: Dialect = Dialect {
    asks_in_mode: |mode| mode == "default",
    tool_name: |call| call.id.split_once("__").map_or("", |(name, _)| name),
    bookkeeping: &[
        "list_background_processes",
        "read_background_output",
        "update_topic",
        "write_todos",
    ],
    listers: &["glob", "list_directory"],
    command_in_script: Some(command_in_script),
    ..generic::DIALECT
};

/// An administrator's policy beats the user's own.
const POLICY: &str = r#"[[rule]]
toolName = "*"
decision = "ask_user"
priority = 998

[[rule]]
toolName = ["enter_plan_mode", "grep_search", "invoke_agent", "read_many_files"]
decision = "deny"
priority = 999
"#;

/// Gemini CLI sets this for its commands, which tells them from whatever else looks for `bash`, such as its own launcher.
const IN_COMMAND: &str = "GEMINI_CLI";

pub fn own_folder(home: &Path, environment: &Environment) -> PathBuf {
    paths::folder_in(environment, "GEMINI_CLI_HOME").unwrap_or_else(|| home.into()).join(".gemini")
}

fn footprint(home: &Path, environment: &Environment) -> Footprint {
    let folder = own_folder(home, environment);
    let logins = [
        "oauth_creds.json",
        "gemini-credentials.json",
        "mcp-oauth-tokens.json",
        ".env",
        "settings.json",
    ];
    let settings =
        ["settings.json", ".env", "trustedFolders.json", "policies", "extensions", "GEMINI.md"];
    Footprint {
        logins: paths::inside(&folder, &logins),
        settings: paths::inside(&folder, &settings),
        skills: paths::inside(&folder, &["skills", "commands"]),
        folders: vec![folder],
        ..Footprint::default()
    }
}

/// In a folder that it does not trust, Gemini CLI skips even the user's own `.env`, where their login may be.
fn users_variables(setting: &Setting) -> Vec<(String, String)> {
    let file = own_folder(&setting.home, &setting.environment).join(".env");
    let text = settings::text_in(setting.read, &file);
    let all = dotenvy::from_read_iter(text.as_bytes()).flatten();
    all.filter(|(name, _)| name.starts_with("GEMINI_") || name.starts_with("GOOGLE_")).collect()
}

fn launch(setting: Setting) -> Launch {
    let file = own_folder(&setting.home, &setting.environment).join("settings.json");
    // No flag or variable switches the discovery command off.
    let discovery = &settings::in_file(setting.read, &file)["tools"]["discoveryCommand"];
    if !setting.trusted && !settings::text(discovery).is_empty() {
        let why = format!(
            "was not started: `tools.discoveryCommand` in {} would run in the project unasked. Remove it, or add this \
            project to `trusted_projects` in your config.toml and do not use draft mode",
            file.display()
        );
        return refuse(&DIALECT, setting, why);
    }
    let (policy, bin) = (setting.scratch.join("gemini-policy.toml"), setting.scratch.join("bin"));
    let mut arguments = setting.arguments.clone();
    arguments.extend([
        "--acp".into(),
        "--approval-mode=default".into(),
        // Extensions' hooks run even in a folder that Gemini CLI does not trust.
        "--extensions=none".into(),
        format!("--admin-policy={}", policy.display()),
    ]);

    let mut environment = setting.environment.clone();
    for (name, value) in users_variables(&setting) {
        environment.entry(name.into()).or_insert(value.into());
    }
    environment.remove(OsStr::new(IN_COMMAND));
    let path = environment.entry("PATH".into()).or_insert_with(|| "/usr/bin:/bin".into());
    *path = [bin.as_os_str(), path].join(OsStr::new(":"));
    let pinned = [
        ("GEMINI_CLI_TRUST_WORKSPACE", "false"),
        ("GEMINI_SANDBOX", "false"),
        ("GEMINI_CLI_NO_RELAUNCH", "true"),
    ];
    environment.extend(pinned.map(|(name, value)| (name.into(), value.into())));

    let bash = paths::quoted(&setting.shell);
    let ours = paths::quoted(&bin);
    let prelude = format!(
        r#"[ "${IN_COMMAND}" ] || exec {bash} "$@"
unset {IN_COMMAND}
case $PATH in *{ours}:*) PATH=${{PATH%%{ours}:*}}${{PATH#*{ours}:}} ;; esac
"#
    );
    let files =
        vec![(policy, POLICY.into()), (bin.join("bash"), shell::stand_in(&setting, &prelude))];
    let adapter = Box::new(Session::new(&DIALECT, setting));
    Launch { arguments, environment, files, prelude: "", adapter }
}

/// Gemini CLI surrounds a command with lines that note its background jobs.
fn command_in_script(script: &str) -> &str {
    let inside =
        script.split_once("' EXIT\n").and_then(|(_, rest)| rest.rsplit_once("\n)\n__code="));
    inside.map_or(script, |(command, _)| command)
}
