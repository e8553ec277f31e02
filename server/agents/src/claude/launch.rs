//! The command line and settings that keep every call behind the gate.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::allow_rules::allow_rules;
use super::project_rules::ProjectRules;
use super::session::Session;
use super::{hooks, notebook, own_programs, project_setup, project_texts, servers};
use crate::{
    Capabilities, Environment, Footprint, Kind, Launch, OwnSetup, Setting, credentials, paths,
};

pub const KIND: Kind = Kind {
    name: "claude",
    description: "Claude Code",
    program: Some("claude"),
    install_hint: "Install it with `npm install -g @anthropic-ai/claude-code`",
    login_hint: "Run `claude` in a terminal and log in, or store a token with `countersign auth set`",
    tested_version: Some("2.1.358"),
    oldest_version: Some("2.1.345"),
    login_check: &["--setting-sources=user", "auth", "status"],
    token_variables: &[
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_AUTH_TOKEN",
        "CLAUDE_CODE_OAUTH_TOKEN",
        "AWS_BEARER_TOKEN_BEDROCK",
    ],
    find_credentials: credentials::claude::find,
    variable_for_token,
    own_instructions: &["CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md", ".claude/rules"],
    nested_instructions: &["CLAUDE.md", "CLAUDE.local.md"],
    root_instructions: None,
    unsafe_project_files: &[],
    runs_git_unguarded: false,
    switched_off: &[
        "its own running of hooks, as one could approve a call (Countersign runs them, apart from those of type `agent` or `mcp_tool`)",
        "your allow rules and default permission mode (Countersign's rules apply instead)",
        "its own sandbox (Countersign's applies instead)",
        "plugins' language servers, which run the project's code, unless it is trusted",
        "starting your MCP servers and login helpers in the project, whose files could replace them (they start in your home folder), unless it is trusted",
        "the project's settings (apart from its deny and ask rules), hooks and MCP servers, unless it is trusted",
    ],
    models: &["default", "opus", "sonnet", "haiku"],
    wraps_commands: true,
    may_edit_unasked: false,
    commands_take_context: true,
    local_commands: &[
        "autocompact",
        "clear",
        "compact",
        "config",
        "context",
        "cost",
        "effort",
        "fast",
        "list-agents",
        "mcp",
        "model",
        "new",
        "output-style",
        "recap",
        "reload-plugins",
        "reload-skills",
        "rename",
        "reset",
        "stats",
        "usage",
    ],
    is_staging_suffix,
    is_hook_input: Some(hooks::managed::is_input),
    own_setup: Some(OwnSetup {
        project: project_setup::read,
        with_trust: project_setup::WITH_TRUST,
        allow_rules,
    }),
    sessions: Some(super::sessions::SESSIONS),
    split_cwd_file,
    capabilities: Capabilities {
        gated: "every tool call",
        amendments: "told in the tool's result",
        unsaved_reads: true,
        steering: true,
        subagents: true,
        delegation: true,
        rewinding: true,
        compacting: true,
    },
    footprint,
    launch,
};

/// The CLI's ways in and out. A CLI started by a command would also find its shell prefix refusing everything.
pub const PRIVATE_VARIABLES: &[&str] = &[
    "CLAUDE_CODE_CHILD_NOTES_DIR",
    "CLAUDE_CODE_IGNORE_PERSISTED_TRUST",
    "CLAUDE_CODE_MESSAGING_*",
    "CLAUDE_CODE_SHELL_PREFIX",
    "CLAUDE_CODE_TMPDIR",
];

pub(super) fn split_cwd_file(script: &str) -> Option<(&str, &Path)> {
    let (command, file) = script.rsplit_once(" && pwd -P >| ")?;
    Some((command, Path::new(file.trim_matches('\''))))
}

/// A suffix such as `.tmp.29115.5c70edfdd35a` holds the CLI's process id and a random number.
fn is_staging_suffix(suffix: &str) -> bool {
    let parts = suffix.strip_prefix(".tmp.").and_then(|rest| rest.split_once('.'));
    parts.is_some_and(|(pid, random)| {
        pid.parse::<u32>().is_ok() && u64::from_str_radix(random, 16).is_ok()
    })
}

const FLAGS: [&str; 8] = [
    "-p",
    "--input-format=stream-json",
    "--output-format=stream-json",
    "--verbose",
    "--include-partial-messages",
    "--permission-prompt-tool=stdio",
    "--permission-mode=default",
    // These tools exist only when named. They still ask.
    "--allowedTools=Grep,Glob",
];

/// `ask` rules are a second gate: they hold even where callbacks are off.
/// A rule for Read would make the CLI refuse to edit a file that it has not read, and one for Bash would make it refuse
/// inline shell. A command's second gate is the wrapper.
pub(super) const ALWAYS_ASK: [&str; 6] =
    ["Monitor", "Edit", "Write", "NotebookEdit", "WebFetch", "WebSearch"];

/// In a folder that it distrusts, the CLI puts a shim around `git`: a function, or a folder on PATH if the user has such a
/// function. The shim skips hooks and fails in a read-only sandbox, and our own sandbox confines git anyway.
const REMOVES_GIT_SHIM: &str =
    "case ${PATH%%:*} in */rm-guard/*) PATH=${PATH#*:};; *) unset -f git;; esac; ";

fn variable_for_token(token: &str) -> &'static str {
    match token {
        _ if token.starts_with("sk-ant-oat") => "CLAUDE_CODE_OAUTH_TOKEN",
        _ if token.starts_with("sk-ant-") => "ANTHROPIC_API_KEY",
        _ => "ANTHROPIC_AUTH_TOKEN",
    }
}

fn chosen_folder(environment: &Environment) -> Option<PathBuf> {
    paths::folder_in(environment, "CLAUDE_CONFIG_DIR")
}

pub fn own_folder(home: &Path, environment: &Environment) -> PathBuf {
    chosen_folder(environment).unwrap_or_else(|| home.join(".claude"))
}

pub(super) fn account_file(home: &Path, environment: &Environment) -> PathBuf {
    chosen_folder(environment).unwrap_or_else(|| home.to_owned()).join(".claude.json")
}

/// Where an administrator's settings are.
pub const MANAGED_FOLDER: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode"
} else {
    "/etc/claude-code"
};

fn footprint(home: &Path, environment: &Environment) -> Footprint {
    let folder = own_folder(home, environment);
    let account = account_file(home, environment);
    let logins = [".credentials.json", "settings.json", "backups"].map(|name| folder.join(name));
    let skills = ["skills", "commands", "agents", "plugins/cache", "plugins/marketplaces"];
    Footprint {
        logins: logins.into_iter().chain([account.clone()]).collect(),
        for_commands: vec![folder.join("shell-snapshots"), folder.join("rm-guard")],
        skills: skills.map(|name| folder.join(name)).into(),
        files: vec![account],
        folders: vec![folder],
        ..Footprint::default()
    }
}

pub fn launch(setting: Setting) -> Launch {
    // An `env` block in the user's settings beats the process environment, and only `--settings` beats that.
    let mut pinned = vec![
        ("CLAUDE_CODE_SIMPLE", "0".into()),
        ("CLAUDE_CODE_SHELL", setting.shell_front.to_string_lossy()),
        ("CLAUDE_CODE_SHELL_PREFIX", setting.shell_wrapper.to_string_lossy()),
        ("CLAUDE_CODE_TMPDIR", setting.scratch.to_string_lossy()),
        ("CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS", "1".into()),
        ("CLAUDE_CODE_FORWARD_SUBAGENT_TEXT", "1".into()),
        ("CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD", "1".into()),
        // Scrubbing leaves placeholder files in the project.
        ("CLAUDE_CODE_SUBPROCESS_ENV_SCRUB", "0".into()),
    ];
    if !setting.trusted {
        // The CLI then takes the folder for untrusted even with `-p`, and starts no plugin's language server.
        pinned.push(("CLAUDE_CODE_IGNORE_PERSISTED_TRUST", "1".into()));
    }
    let mut files = vec![(notebook::stand_in(&setting.scratch), notebook::EMPTY.into())];
    let rules = ProjectRules::of(&setting);
    let ask = Vec::from_iter(ALWAYS_ASK.into_iter().chain(rules.ask.iter().map(String::as_str)));
    let mut settings = json!({
        "disableAllHooks": true,
        "sandbox": { "enabled": false },
        // The CLI follows an `@path` in CLAUDE.md without asking.
        "claudeMdExcludes": setting.unreadable,
        "permissions": { "ask": ask, "deny": rules.deny },
        "env": pinned.iter().map(|(name, value)| (name.to_string(), json!(value))).collect::<serde_json::Map<_, _>>(),
    });
    for (name, command) in own_programs::helpers(&setting) {
        // Through the wrapper it runs outside the agent's sandbox, where it can cache a token. Its text may hold a key, so
        // that stays out of the agent's arguments.
        let (file, wrapper) = (setting.scratch.join(name), paths::quoted(&setting.shell_wrapper));
        settings[name] = format!("/bin/sh {}", paths::quoted(&file)).into();
        files.push((
            file,
            format!("exec {wrapper} {} < /dev/null\n", paths::quoted(Path::new(&command))),
        ));
    }
    let mut arguments = setting.arguments.clone();
    arguments.extend(FLAGS.map(String::from));
    arguments.push(format!("--settings={settings}"));
    if !setting.trusted {
        // The first flag drops the project's CLAUDE.md with its settings, and the second brings it back.
        arguments.push("--setting-sources=user".into());
        arguments.push(format!("--add-dir={}", setting.workspace.display()));
        if let Some(servers) = own_programs::servers(&setting) {
            let file = setting.scratch.join("servers.json");
            arguments.push(format!("--mcp-config={}", file.display()));
            files.push((file, servers.to_string()));
        }
    }
    let plugin = setting.scratch.join("project");
    let texts = (!setting.trusted).then(|| project_texts::as_plugin(&setting, &plugin));
    if let Some(texts) = texts.filter(|it| !it.is_empty()) {
        arguments.push(format!("--plugin-dir={}", plugin.display()));
        files.extend(texts);
    }
    arguments.extend(setting.model.iter().map(|model| format!("--model={model}")));
    arguments.extend(setting.resume.iter().map(|session| format!("--resume={session}")));
    if let Some(message) = &setting.resume_at {
        arguments.extend([format!("--resume-session-at={message}"), "--fork-session".into()]);
    }

    let mut environment = setting.environment.clone();
    environment.extend(pinned.iter().map(|(name, value)| (name.into(), value.as_ref().into())));
    let folder = setting.scratch.join("language-servers");
    let stand_ins = setting.trusted.then(|| servers::language_server_stand_ins(&setting, &folder));
    if let Some(stand_ins) = stand_ins.filter(|it| !it.is_empty()) {
        files.extend(stand_ins);
        let path = environment.entry("PATH".into()).or_default();
        *path = [folder.as_os_str(), path].join(":".as_ref());
    }
    let prelude = if setting.trusted { "" } else { REMOVES_GIT_SHIM };
    Launch {
        arguments,
        environment,
        files,
        prelude,
        adapter: Box::new(Session::new(setting, rules)),
    }
}
