//! The Gemini `generateContent` dialect, with the tools of Gemini CLI.

use std::io;
use std::net::TcpStream;

use serde_json::{Value, json};

use super::dialect::{Dialect, fresh_id, items, joined, stream_blocks, text_of};
use super::http::{Request, send_data, send_ok};
use super::{Block, Reply, ToolResult};

pub const DIALECT: Dialect = Dialect {
    serves: |path| path.starts_with("/v1beta/models/"),
    is_loop: streams,
    opening: |request| joined(contents(request).take_while(|content| content["role"] != "model")),
    told: |request| {
        joined(
            contents(request)
                .filter(|content| content["role"] != "model")
                .chain([&request.body["systemInstruction"]]),
        )
    },
    tool_results,
    send,
};

fn streams(request: &Request) -> bool {
    request.path.ends_with(":streamGenerateContent")
}

fn contents(request: &Request) -> impl Iterator<Item = &Value> {
    items(&request.body["contents"])
}

fn tool_results(request: &Request) -> Vec<ToolResult> {
    let parts = contents(request).flat_map(|content| items(&content["parts"]));
    let result = |it: &Value| ToolResult {
        id: text_of(&it["id"]),
        text: text_of(it),
        is_error: it["response"].get("error").is_some(),
    };
    parts.filter_map(|part| part.get("functionResponse")).map(result).collect()
}

fn send(socket: &TcpStream, request: &Request, reply: &Reply) -> io::Result<()> {
    let response = |part: Value, is_last: bool| {
        json!({
            "candidates": [{ "content": { "role": "model", "parts": [part] }, "finishReason": is_last.then_some("STOP") }],
            "usageMetadata": { "promptTokenCount": 100, "candidatesTokenCount": 20, "totalTokenCount": 120 },
            "totalTokens": 100,
        })
    };
    // Its side requests want JSON.
    if !streams(request) {
        return send_ok(socket, &response(json!({ "text": "{}" }), true));
    }
    let send_block = |index, block: &Block| {
        let part = match block {
            Block::Text { text } => json!({ "text": text }),
            Block::Thinking { thinking } => json!({ "text": thinking, "thought": true }),
            Block::Tool { tool, input } => {
                let (name, args) = native(tool, input.clone());
                json!({ "functionCall": { "id": fresh_id("call"), "name": name, "args": args } })
            }
        };
        send_data(socket, &response(part, index + 1 == reply.blocks.len() && !reply.cut))
    };
    stream_blocks(socket, reply, send_block).map(drop)
}

fn native(tool: &str, mut input: Value) -> (&str, Value) {
    let name = match tool {
        "Bash" => "run_shell_command",
        "Read" => "read_file",
        "Write" => "write_file",
        "Edit" => {
            input["instruction"] = "Change it".into();
            "replace"
        }
        _ => tool,
    };
    (name, input)
}
