//! The shapes of what an ACP agent sends.
//!
//! `agent-client-protocol-schema` does not fit: it lacks the `models` that Gemini CLI sends, and it drops a diff that
//! it cannot read, so the user would approve a call without seeing all of its files.

use serde::Deserialize;
use serde_json::Value;

use crate::message::{Lenient, Listed, Text, Usage, structs};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum SessionEvent {
    AgentMessageChunk(Chunk),
    AgentThoughtChunk(Chunk),
    Plan { entries: Lenient<Vec<Listed>> },
    ToolCall(CallUpdate),
    ToolCallUpdate(CallUpdate),
    UsageUpdate { cost: Lenient<Cost>, used: Lenient<u64>, size: Lenient<u64> },
    CurrentModeUpdate(Modes),
    ConfigOptionUpdate { config_options: Vec<ConfigOption> },
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum Block {
    Content { content: Lenient<Text> },
    Diff { path: String, old_text: Option<String>, new_text: Option<String> },
}

#[derive(Debug, Deserialize)]
#[serde(untagged)]
pub enum Command {
    Line(String),
    Words(Vec<String>),
}

structs! { "camelCase":
    struct PermissionRequest { tool_call: CallUpdate, options: Vec<PermissionOption> }
    struct PermissionOption { option_id: String, kind: String }

    struct Notification { update: Value }
    struct Chunk { content: Lenient<Text>, #[serde(rename = "_meta")] meta: Lenient<ChunkMeta> }
    struct ChunkMeta { reset: bool }
    struct Cost { amount: f64, currency: String }
    /// Content, locations and input are kept whole, because a call that is not understood is shown as it came.
    struct CallUpdate {
        tool_call_id: String,
        title: Option<String>,
        kind: Option<String>,
        status: Option<String>,
        content: Option<Vec<Value>>,
        locations: Option<Vec<Value>>,
        raw_input: Option<Value>,
        raw_output: Lenient<RawOutput>,
    }
    struct Location { path: String }
    struct RawOutput { metadata: Metadata }
    struct Metadata { exit: Option<i64> }
    /// The arguments that well-known tools have. The protocol leaves them open, so another tool may use a name otherwise.
    struct Arguments {
        command: Lenient<Option<Command>>,
        workdir: Lenient<Option<String>>,
        cwd: Lenient<Option<String>>,
        description: Lenient<Option<String>>,
        url: Lenient<Option<String>>,
        pattern: Lenient<Option<String>>,
        todos: Lenient<Option<Vec<Listed>>>,
        files: Lenient<Vec<Lenient<PatchedFile>>>,
        filepath: Lenient<Option<String>>,
        diff: Lenient<Option<String>>,
    }
    struct PatchedFile { r#type: String, file_path: Lenient<Option<String>>, move_path: Lenient<Option<String>>, patch: Lenient<Option<String>> }

    struct Initialized {
        protocol_version: Value,
        agent_info: Lenient<AgentInfo>,
        agent_capabilities: Lenient<Capabilities>,
        auth_methods: Lenient<Vec<AuthMethod>>,
    }
    struct AuthMethod { id: String, name: String, description: Lenient<String>, r#type: Option<String> }
    struct AgentInfo { version: String }
    struct Capabilities { load_session: Lenient<bool>, prompt_capabilities: Lenient<PromptCapabilities> }
    struct PromptCapabilities { image: bool }
    struct OpenedSession {
        /// A session that was loaded does not repeat its id.
        session_id: Option<String>,
        modes: Option<Modes>,
        config_options: Option<Vec<ConfigOption>>,
        models: Lenient<Models>,
    }
    struct Modes { current_mode_id: String }
    struct ConfigOption { id: String, category: Option<String>, current_value: Lenient<Option<String>>, options: Lenient<Vec<Model>> }
    struct Models { available_models: Vec<Model> }
    struct Model { model_id: Option<String>, value: Option<String>, name: Lenient<String> }
    struct PromptResult { stop_reason: Lenient<String>, usage: Lenient<Option<Usage>> }
}
