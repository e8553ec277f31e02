//! The shapes of stream-json lines. Unknown types and fields are expected.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::json::list;

/// One flat type for every line: serde would buffer a tagged enum, and lines reach 15 MB.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Line {
    #[serde(rename = "type")]
    pub kind: String,
    pub subtype: Value,
    pub request_id: Value,
    pub request: Value,
    pub response: Value,
    pub event: Value,
    pub message: Value,
    pub parent_tool_use_id: Value,
    pub session_id: Value,
    pub state: Value,
    #[serde(rename = "permissionMode")]
    pub permission_mode: Value,
    pub content: Value,
    pub prevent_continuation: Value,
    pub task_id: Value,
    pub attempt: Value,
    pub max_retries: Value,
    pub retry_delay_ms: Value,
    pub error_status: Value,
    pub error: Value,
    pub errors: Value,
    pub is_error: Value,
    pub result: Value,
    pub terminal_reason: Value,
    pub api_error_status: Value,
    pub rate_limit_info: Value,
    pub usage: Value,
    pub total_cost_usd: Value,
}

/// The text of a message's or a tool result's `content`, which is a string or a list of blocks.
pub fn content_text(content: &Value) -> String {
    match content {
        Value::String(text) => text.clone(),
        blocks => list(blocks)
            .iter()
            .filter_map(|block| block["text"].as_str())
            .collect::<Vec<_>>()
            .join("\n"),
    }
}

pub fn request(id: &str, request: Value) -> String {
    json!({ "type": "control_request", "request_id": id, "request": request }).to_string()
}

pub fn response(id: &Value, response: Value) -> String {
    json!({ "type": "control_response", "response": { "subtype": "success", "request_id": id, "response": response } })
        .to_string()
}

pub fn error_response(id: &Value, error: &str) -> String {
    json!({ "type": "control_response", "response": { "subtype": "error", "request_id": id, "error": error } })
        .to_string()
}

/// The id of a control request of which only the start is known.
pub fn request_id_in(start: &[u8]) -> Option<Value> {
    let rest = start.strip_prefix(br#"{"type":"control_request","request_id":"#)?;
    serde_json::Deserializer::from_slice(rest).into_iter().next()?.ok()
}
