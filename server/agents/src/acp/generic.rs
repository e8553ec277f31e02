//! Any ACP agent that the user names by its command. Nothing is known of the agent, so it keeps its own shell.

use super::session::Session;
use super::{Dialect, McpServers};
use crate::hooks::{Checks, Tool};
use crate::{Capabilities, Footprint, Kind, Launch, Setting};

pub const KIND: Kind = Kind {
    name: "acp",
    description: "Another ACP agent",
    program: None,
    install_hint: "Check its `command` in the config",
    login_hint: "Run it in a terminal and log in",
    tested_version: None,
    oldest_version: None,
    login_check: &[],
    token_variables: &["ACP_API_KEY"],
    find_credentials: |_| {},
    variable_for_token: |_| "ACP_API_KEY",
    own_instructions: &[],
    nested_instructions: &[],
    root_instructions: None,
    unsafe_project_files: &[],
    runs_git_unguarded: false,
    switched_off: &[],
    models: &[],
    wraps_commands: false,
    may_edit_unasked: true,
    commands_take_context: false,
    local_commands: &[],
    is_staging_suffix: |_| false,
    is_hook_input: None,
    own_setup: None,
    sessions: None,
    split_cwd_file: |_| None,
    capabilities: Capabilities {
        gated: "only what it asks about",
        amendments: "told in a follow-up prompt",
        unsaved_reads: false,
        steering: false,
        subagents: false,
        delegation: false,
        rewinding: false,
        compacting: false,
    },
    footprint: |_, _| Footprint::default(),
    launch,
};

/// The names that well-known agents give to the modes in which they act without asking.
const UNASKING_MODES: [&str; 6] =
    ["acceptEdits", "agent-full-access", "autoEdit", "bypassPermissions", "full-access", "yolo"];

pub(super) const DIALECT: Dialect = Dialect {
    asks_in_mode: |mode| !UNASKING_MODES.contains(&mode),
    tool_name: |_| "",
    bookkeeping: &[],
    listers: &[],
    arguments_may_lag: false,
    stops_when_rejected: false,
    command_in_script: None,
    as_tool: |_, _| Tool::default(),
    shell_tool: "",
    checks: |_| Checks::default(),
    authenticates: true,
};

fn launch(setting: Setting) -> Launch {
    Launch {
        arguments: setting.arguments.clone(),
        environment: setting.environment.clone(),
        files: Vec::new(),
        prelude: "",
        adapter: Box::new(Session::new(&DIALECT, setting, McpServers::default())),
    }
}
