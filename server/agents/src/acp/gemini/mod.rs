//! Gemini CLI, set to ask about every tool, and to ignore the project's settings unless it is trusted and needs MCP servers.

mod checks;
mod servers;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use regex_lite::Regex;
use serde_json::Value;

use crate::acp::session::Session;
use crate::acp::{Dialect, McpServers, generic, refuse, shell};
use crate::hooks::Guarded;
use crate::own_setup::servers::Servers;
use crate::own_setup::{Files, OwnSetup, ProjectSetup};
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
    oldest_version: Some("0.72.0"),
    token_variables: &["GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_CLOUD_ACCESS_TOKEN"],
    find_credentials: credentials::gemini::find,
    variable_for_token: |_| "GEMINI_API_KEY",
    root_instructions: Some("GEMINI.md"),
    switched_off: &[
        "your allow rules and approval mode (Countersign's rules apply instead)",
        "extensions, whose hooks and servers it would start in the project unasked",
        "its own sandbox (Countersign's applies instead)",
        "subagents, its own plan mode, and its search tool, which would read secret files",
        "the project's `.gemini` folder (apart from its rules that deny or ask) and every MCP server, unless the project is trusted",
    ],
    wraps_commands: true,
    // Gemini CLI ignores our policy where the machine has system policies.
    may_edit_unasked: true,
    capabilities: Capabilities {
        gated: "every tool call",
        unsaved_reads: true,
        ..generic::KIND.capabilities
    },
    own_setup: Some(OwnSetup { project, with_trust: WITH_TRUST, allow_rules: checks::allow_rules }),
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
    as_tool: checks::as_tool,
    shell_tool: checks::SHELL_TOOL,
    checks: checks::all,
    // It would delete the login that it has, and cannot store another way in settings that are read-only.
    authenticates: false,
    ..generic::DIALECT
};

const WITH_TRUST: &str = "If it has MCP servers, Gemini CLI then treats the folder as trusted: it loads the project's `.gemini` folder, \
    its `.env` and its `GEMINI.md`, with the files that those name. That can run the project's code outside the sandbox, with Gemini CLI's token.";

/// An administrator's policy beats the user's own.
const POLICY: &str = r#"[[rule]]
toolName = "*"
decision = "ask_user"
priority = 996

[[rule]]
toolName = ["enter_plan_mode", "grep_search", "invoke_agent", "read_many_files"]
decision = "deny"
priority = 999
"#;

/// Gemini CLI sets this for its commands, which tells them from whatever else looks for `bash`, such as its own launcher.
const IN_COMMAND: &str = "GEMINI_CLI";

/// It sets this for a hook. In a trusted folder it would run some itself, unconfined, after Countersign has run them.
const IN_HOOK: &str = "GEMINI_PROJECT_DIR";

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

fn users_settings(files: &Files) -> Value {
    files.json(&own_folder(files.home, files.environment).join("settings.json"))
}

fn project_settings(files: &Files) -> Value {
    files.in_project(".gemini/settings.json").map(|it| files.json(&it)).unwrap_or_default()
}

fn project(files: &Files) -> ProjectSetup {
    let mut setup = ProjectSetup::default();
    for (key, value) in settings::fields(&project_settings(files)).filter(|it| it.0 != "$schema") {
        setup.add_setting((files.root, files.read), key, value);
    }
    if let Some(bytes) = files.in_project(".gemini/.env").and_then(|it| (files.read)(&it)) {
        setup.add(".gemini/.env", ["The variables in `.gemini/.env`.".into()], &bytes);
    }
    let users = users_settings(files);
    let names = settings::fields(&users["mcpServers"]).map(|it| it.0);
    setup.add(
        "mcpServers",
        names.map(|it| {
            format!(
                "Your own MCP server `{it}`, which Gemini CLI starts only in a trusted project."
            )
        }),
        b"",
    );
    setup
}

fn variables_in(setting: &Setting, file: &Path) -> Vec<(String, String)> {
    dotenvy::from_read_iter(settings::text_in(setting.read, file).as_bytes()).flatten().collect()
}

/// In a folder that it does not trust, Gemini CLI skips even the user's own `.gemini/.env`, where their login may be.
fn users_variables(setting: &Setting) -> Vec<(String, String)> {
    let mut all =
        variables_in(setting, &own_folder(&setting.home, &setting.environment).join(".env"));
    all.retain(|(name, _)| name.starts_with("GEMINI_") || name.starts_with("GOOGLE_"));
    all
}

/// The files that Gemini CLI may add to its environment from, in a folder that it trusts. The nearest comes first.
fn env_files(setting: &Setting) -> impl Iterator<Item = PathBuf> {
    let folders = setting.workspace.ancestors().chain([&*setting.home]);
    folders.flat_map(|it| [it.join(".gemini/.env"), it.join(".env")])
}

/// Whatever may be the name of a variable that is added so. Its reader takes lines that others refuse.
fn loaded_names(setting: &Setting) -> Vec<String> {
    let Ok(name) = Regex::new(r"(?m)^\s*(?:export\s+)?([A-Za-z_]\w*)\s*[=:]") else {
        return Vec::new();
    };
    let texts = env_files(setting).filter_map(|it| (setting.read)(&it));
    let text = Vec::from_iter(
        texts.map(|it| String::from_utf8_lossy(&it).replace(['\r', '\u{feff}'], "\n")),
    )
    .join("\n");
    let names = name.captures_iter(&text).map(|it| it[1].to_owned());
    names.filter(|it| !setting.environment.contains_key(OsStr::new(it))).collect()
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

    // Trust has no other use here, so without a server the project's settings stay out.
    let configs =
        if setting.trusted { servers::configs(&Files::of(&setting)) } else { Default::default() };
    let is_trusted = !configs.is_empty();
    let loaded = Vec::from_iter(
        env_files(&setting).filter(|_| is_trusted).flat_map(|it| variables_in(&setting, &it)),
    );
    let mut mcp_servers = McpServers::default();
    let tool_policy = servers::replace(&setting, (&configs, &loaded), &mut mcp_servers);

    let mut environment = setting.environment.clone();
    for (name, value) in users_variables(&setting) {
        environment.entry(name.into()).or_insert(value.into());
    }
    environment.retain(|name, _| name != IN_COMMAND && name != IN_HOOK);
    let path = environment.entry("PATH".into()).or_insert_with(|| "/usr/bin:/bin".into());
    *path = [bin.as_os_str(), path].join(OsStr::new(":"));
    let pinned = [
        ("GEMINI_CLI_TRUST_WORKSPACE", if is_trusted { "true" } else { "false" }),
        ("GEMINI_SANDBOX", "false"),
        ("GEMINI_CLI_NO_RELAUNCH", "true"),
    ];
    environment.extend(pinned.map(|(name, value)| (name.into(), value.into())));

    let bash = paths::quoted(&setting.shell);
    let ours = paths::quoted(&bin);
    // A `.env` holds secrets, which a command that runs unasked could print.
    let loaded = if is_trusted { loaded_names(&setting).join(" ") } else { String::new() };
    let prelude = format!(
        r#"[ "${IN_HOOK}" ] && [ -z "${IN_COMMAND}" ] && exit
[ "${IN_COMMAND}" ] || exec {bash} "$@"
unset {IN_COMMAND} {loaded}
case $PATH in *{ours}:*) PATH=${{PATH%%{ours}:*}}${{PATH#*{ours}:}} ;; esac
"#
    );
    let files = vec![
        (policy, format!("{POLICY}{tool_policy}")),
        (bin.join("bash"), shell::stand_in(&setting, &prelude)),
        Servers::starter(&setting),
    ];
    let adapter = Box::new(Guarded::new(&checks::HOOKS, setting, |it| {
        Session::new(&DIALECT, it, mcp_servers)
    }));
    Launch { arguments, environment, files, prelude: "", adapter }
}

/// Gemini CLI surrounds a command with lines that note its background jobs.
fn command_in_script(script: &str) -> &str {
    let inside =
        script.split_once("' EXIT\n").and_then(|(_, rest)| rest.rsplit_once("\n)\n__code="));
    inside.map_or(script, |(command, _)| command)
}
