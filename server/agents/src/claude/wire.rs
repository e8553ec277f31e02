//! The shapes of stream-json lines.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Result, Value, json};

use crate::Output;
use crate::message::{Lenient, structs, tagged};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Line {
    ControlRequest { request: Value },
    ControlResponse { response: Response },
    ControlCancelRequest {},
    System {},
    ConversationReset {},
    CommandLifecycle { command_uuid: Lenient<String>, state: Lenient<String> },
    StreamEvent { event: Lenient<Event> },
    Assistant { message: Message, error: Lenient<Option<String>> },
    User { message: Message, tool_result_meta: Lenient<Vec<ResultNote>> },
    RateLimitEvent { rate_limit_info: Lenient<Limit> },
    Result(TurnResult),
}

#[derive(Deserialize)]
pub struct ResultNote {
    pub id: String,
    pub refused_by: Lenient<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    HookCallback { callback_id: String, tool_use_id: Option<String>, input: Value },
    CanUseTool(ToolRequest),
    McpMessage { message: McpMessage },
    Elicitation(Elicitation),
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum System {
    Init {
        session_id: String,
        model: Lenient<String>,
        mcp_servers: Lenient<Vec<ServerState>>,
        memory_paths: Lenient<MemoryPaths>,
    },
    SessionTitleChanged {
        title: Lenient<String>,
    },
    SessionStateChanged {
        state: String,
    },
    ApiRetry(Retry),
    CompactBoundary {},
    Informational {
        content: Lenient<String>,
        prevent_continuation: Lenient<bool>,
    },
    TaskStarted {
        task_id: String,
        task_type: Lenient<String>,
        description: Lenient<String>,
    },
    TaskNotification {
        task_id: String,
        status: Lenient<String>,
    },
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Block {
    Text { text: String },
    Thinking { thinking: Lenient<String> },
    ToolUse { id: String, name: String, input: Value },
    ToolResult { tool_use_id: String, content: Option<Value>, is_error: Option<bool> },
}

structs! { "snake_case":
    /// The fields that say how to read a line, and how to answer it if the rest cannot be read.
    #[serde(default)]
    struct Head {
        r#type: String,
        subtype: Lenient<String>,
        request_id: Value,
        uuid: Lenient<Option<String>>,
        parent_tool_use_id: Option<IgnoredAny>,
        agent_id: Lenient<Option<String>>,
        #[serde(rename = "permissionMode")]
        permission_mode: Lenient<Option<String>>,
    }
    struct Event { r#type: Lenient<String>, delta: Lenient<Delta> }
    struct Delta { text: Option<String>, thinking: Option<String> }
    struct Message { content: Value, model: Lenient<String>, usage: Lenient<Usage> }
    struct MemoryPaths { auto: Option<String> }
    struct ServerState { name: String, status: String }
    struct Retry { attempt: Lenient<u64>, max_retries: Lenient<u64>, retry_delay_ms: Lenient<f64>, error_status: Status }
    struct TurnResult {
        is_error: bool,
        result: Lenient<Option<String>>,
        errors: Lenient<Vec<String>>,
        terminal_reason: Lenient<String>,
        api_error_status: Status,
        usage: Lenient<Usage>,
        total_cost_usd: Lenient<Option<f64>>,
    }
    struct Usage {
        input_tokens: Lenient<u64>,
        cache_creation_input_tokens: Lenient<u64>,
        cache_read_input_tokens: Lenient<u64>,
        output_tokens: Lenient<u64>,
    }

    struct ToolRequest {
        tool_use_id: String,
        tool_name: String,
        /// The input is kept whole, because it may be handed back.
        input: Map<String, Value>,
        mcp_server: Option<ToolServer>,
        agent_id: Option<String>,
        decision_reason_type: Lenient<String>,
        decision_reason_rule_source: Lenient<String>,
        /// A rule for the whole tool.
        matched_ask_rule: Option<AskRule>,
    }
    struct AskRule { source: Lenient<String> }
    struct Elicitation { mcp_server_name: String, message: String, url: Option<String>, requested_schema: Lenient<Value> }
    struct ToolServer { source: Lenient<String> }
    #[serde(default)]
    struct HookInput {
        transcript_path: Lenient<Option<String>>,
        hook_event_name: String,
        cwd: Option<String>,
        agent_id: Lenient<Option<String>>,
        tool_name: String,
        tool_input: Value,
        error: Lenient<String>,
        tool_response: Value,
    }
    struct Printed { stdout: Lenient<String>, stderr: Lenient<String> }
    #[serde(default)]
    struct McpMessage { id: Value, method: String, params: McpParams }

    /// An error has no `response`.
    struct Response { request_id: String, response: Option<Value> }
    struct Initialized {
        hooks_applied: Lenient<bool>,
        hook_on_failure_supported: Lenient<bool>,
        claude_code_version: Lenient<String>,
        models: Lenient<Vec<Model>>,
        commands: Lenient<Vec<SlashCommand>>,
    }
    struct Model { value: String, description: Lenient<String> }
    struct SlashCommand { name: String, description: Lenient<String> }
}

structs! { "camelCase":
    struct Limit { status: String, rate_limit_type: Option<String>, resets_at: Lenient<Option<u64>> }
    #[serde(default)]
    struct McpParams { protocol_version: Value, name: String, arguments: Value }
    struct ContextUsage { total_tokens: Lenient<u64>, max_tokens: Lenient<u64> }
    struct McpStatus { mcp_servers: Lenient<Vec<McpServer>> }
    struct McpServer { config: Lenient<Option<StdioServer>> }
    struct StdioServer { command: String, args: Option<Vec<String>> }
    struct Settings { sources: Option<Vec<SettingsSource>> }
    struct SettingsSource { source: String, settings: Value }
}

impl Usage {
    /// With what came from the cache.
    pub fn all_input(&self) -> u64 {
        let cached = self.cache_creation_input_tokens.saturating_add(*self.cache_read_input_tokens);
        self.input_tokens.saturating_add(cached)
    }
}

/// An HTTP status, if the service answered.
type Status = Lenient<Option<u64>>;

/// The known blocks of a message's or a tool result's `content`, which is a string or a list.
pub fn blocks(content: Value) -> Result<Vec<Block>> {
    if let Value::String(text) = content {
        return Ok(vec![Block::Text { text }]);
    }
    let blocks = Vec::<Value>::deserialize(content)?.into_iter();
    blocks.filter_map(|block| tagged("type", block).transpose()).collect()
}

pub fn content_text(content: Option<Value>) -> String {
    let blocks = content.and_then(|content| blocks(content).ok()).into_iter().flatten();
    let texts =
        blocks.filter_map(|it| if let Block::Text { text } = it { Some(text) } else { None });
    texts.collect::<Vec<_>>().join("\n")
}

pub fn request(id: &str, request: Value, out: &mut Output) {
    out.send(json!({ "type": "control_request", "request_id": id, "request": request }));
}

pub fn respond(id: &Value, response: Value, out: &mut Output) {
    let response = json!({ "subtype": "success", "request_id": id, "response": response });
    out.send(json!({ "type": "control_response", "response": response }));
}

pub fn refuse(id: &Value, error: &str, out: &mut Output) {
    let response = json!({ "subtype": "error", "request_id": id, "error": error });
    out.send(json!({ "type": "control_response", "response": response }));
}

/// The id of a control request of which only the start is known.
pub fn request_id_in(start: &[u8]) -> Option<Value> {
    let rest = start.strip_prefix(br#"{"type":"control_request","request_id":"#)?;
    serde_json::Deserializer::from_slice(rest).into_iter().next()?.ok()
}
