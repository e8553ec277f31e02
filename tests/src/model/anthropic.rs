//! The Anthropic Messages dialect.

use std::io;
use std::net::TcpStream;
use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};

use super::dialect::{Dialect, fresh_id, items, text_of};
use super::http::{Request, send_event, send_head, send_json};
use super::{Block, Reply, ToolResult};

pub const DIALECT: Dialect =
    Dialect { serves: |path| path == MESSAGES, is_loop, opening, told, tool_results, send };

const MESSAGES: &str = "/v1/messages";
pub const COUNT_TOKENS: &str = "/v1/messages/count_tokens";

fn is_loop(request: &Request) -> bool {
    items(&request.body["tools"]).next().is_some()
}

fn opening(request: &Request) -> String {
    text_of(&request.body["messages"][0])
}

fn told(request: &Request) -> String {
    let messages =
        items(&request.body["messages"]).filter(|message| message["role"] != "assistant");
    messages.chain([&request.body["system"]]).map(text_of).collect::<Vec<_>>().join("\n")
}

fn tool_results(request: &Request) -> Vec<ToolResult> {
    items(&request.body["messages"])
        .flat_map(|message| items(&message["content"]))
        .filter(|block| block["type"] == "tool_result")
        .map(|block| ToolResult {
            id: block["tool_use_id"].as_str().unwrap_or_default().into(),
            text: text_of(block),
            is_error: block["is_error"] == true,
        })
        .collect()
}

fn send(socket: &TcpStream, request: &Request, reply: &Reply) -> io::Result<()> {
    if let Some(status) = reply.status {
        let error = json!({ "type": error_type(status), "message": format!("scripted {status}") });
        return send_json(
            socket,
            status,
            &reply.headers,
            &json!({ "type": "error", "error": error }),
        );
    }
    let calls_tool = reply.blocks.iter().any(|block| matches!(block, Block::Tool { .. }));
    let stop_reason = if calls_tool { "tool_use" } else { "end_turn" };
    let mut message = json!({
        "id": fresh_id("msg"), "type": "message", "role": "assistant",
        "model": reply.model.as_ref().map_or(request.body["model"].clone(), |it| json!(it)),
        "content": [], "stop_reason": null, "stop_sequence": null,
        "usage": { "input_tokens": reply.tokens(), "output_tokens": 1 },
    });
    if request.body["stream"] == true {
        return stream(socket, message, reply, stop_reason);
    }
    message["content"] = reply.blocks.iter().map(encode).collect();
    message["stop_reason"] = stop_reason.into();
    send_json(socket, 200, &reply.headers, &message)
}

fn stream(socket: &TcpStream, message: Value, reply: &Reply, stop_reason: &str) -> io::Result<()> {
    let event = |name: &str, mut data: Value| {
        data["type"] = name.into();
        send_event(socket, name, &data)
    };
    send_head(socket, 200, "text/event-stream", &reply.headers)?;
    event("message_start", json!({ "message": message }))?;
    for (index, block) in reply.blocks.iter().enumerate() {
        let (empty, kind, key, whole) = match block {
            Block::Text { text } => {
                (Block::Text { text: String::new() }, "text_delta", "text", text.clone())
            }
            Block::Thinking { thinking } => (
                Block::Thinking { thinking: String::new() },
                "thinking_delta",
                "thinking",
                thinking.clone(),
            ),
            Block::Tool { tool, input } => {
                let empty = Block::Tool { tool: tool.clone(), input: json!({}) };
                (empty, "input_json_delta", "partial_json", input.to_string())
            }
        };
        event("content_block_start", json!({ "index": index, "content_block": encode(&empty) }))?;
        let characters: Vec<char> = whole.chars().collect();
        for piece in characters.chunks((characters.len() / 3).clamp(1, 65_536)) {
            sleep(Duration::from_millis(reply.delay_ms));
            let delta = json!({ "type": kind, key: String::from_iter(piece) });
            event("content_block_delta", json!({ "index": index, "delta": delta }))?;
            if reply.cut {
                return Ok(());
            }
        }
        event("content_block_stop", json!({ "index": index }))?;
    }
    let delta = json!({ "stop_reason": stop_reason, "stop_sequence": null });
    event("message_delta", json!({ "delta": delta, "usage": { "output_tokens": 20 } }))?;
    event("message_stop", json!({}))
}

fn encode(block: &Block) -> Value {
    match block {
        Block::Text { text } => json!({ "type": "text", "text": text }),
        Block::Thinking { thinking } => {
            json!({ "type": "thinking", "thinking": thinking, "signature": "c2ln" })
        }
        Block::Tool { tool, input } => {
            json!({ "type": "tool_use", "id": fresh_id("toolu"), "name": tool, "input": input })
        }
    }
}

fn error_type(status: u16) -> &'static str {
    match status {
        400 => "invalid_request_error",
        401 => "authentication_error",
        404 => "not_found_error",
        429 => "rate_limit_error",
        529 => "overloaded_error",
        _ => "api_error",
    }
}
