//! Agents that speak version 1 of the Agent Client Protocol: Gemini CLI, OpenCode, and any other by its command.

mod calls;
mod edits;
pub(crate) mod gemini;
pub(crate) mod generic;
mod handshake;
mod login;
pub(crate) mod opencode;
mod session;
mod shell;
#[cfg(test)]
mod tests;
mod tools;
mod wire;

use std::path::Path;

use session::Session;
use tools::ToolCall;

use crate::hooks::{Checks, Tool};
use crate::own_setup::servers::Servers;
use crate::{Launch, Setting};

/// What the protocol leaves open, as one agent does it.
struct Dialect {
    /// Whether the agent asks in the session mode of this id. The id is empty if the agent names none.
    asks_in_mode: fn(&str) -> bool,
    /// Which of the agent's own tools a call is for. The name is empty if that cannot be told.
    tool_name: fn(&ToolCall) -> &str,
    /// Tools that touch nothing but the conversation itself.
    bookkeeping: &'static [&'static str],
    /// Tools that list the names of files, in their location or else in the workspace.
    listers: &'static [&'static str],
    /// A request can come before the update that gives its arguments.
    arguments_may_lag: bool,
    /// A rejection ends the prompt. Other agents are cancelled, so that they hear the reason before they go on.
    stops_when_rejected: bool,
    /// Finds the command in what the agent gives its shell. `None` if its shell is not ours.
    command_in_script: Option<fn(&str) -> &str>,
    /// A call as the agent's own hooks and rules know it.
    as_tool: fn(&ToolCall, workspace: &Path) -> Tool,
    /// The same for a command that the agent runs without asking.
    shell_tool: &'static str,
    checks: fn(&Setting) -> Checks,
    /// Whether ACP's `authenticate` is the way to log it in.
    authenticates: bool,
}

/// The user's MCP servers, which go through the wrapper.
#[derive(Default)]
struct McpServers {
    started: Servers,
    /// Those to name when the session is opened.
    for_session: Vec<serde_json::Value>,
}

/// A launch that only says why it must not go ahead.
fn refuse(dialect: &'static Dialect, setting: Setting, why: String) -> Launch {
    Launch {
        arguments: Vec::new(),
        environment: Default::default(),
        files: Vec::new(),
        prelude: "",
        adapter: Box::new(Session::new(dialect, setting, McpServers::default()).refusing(why)),
    }
}
