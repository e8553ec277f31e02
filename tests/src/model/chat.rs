//! The OpenAI Chat Completions dialect, with the tools of OpenCode.

use std::io;
use std::net::TcpStream;

use serde_json::{Value, json};

use super::dialect::{Dialect, fresh_id, items, joined, stream_blocks, text_of};
use super::http::{Request, send_data};
use super::{Block, Reply, ToolResult};

pub const DIALECT: Dialect = Dialect {
    serves: |path| path == "/v1/chat/completions",
    is_loop: |request| items(&request.body["tools"]).next().is_some(),
    opening: |request| {
        joined(messages(request).take_while(|message| message["role"] != "assistant"))
    },
    told: |request| joined(messages(request).filter(|message| message["role"] != "assistant")),
    tool_results,
    send,
};

fn messages(request: &Request) -> impl Iterator<Item = &Value> {
    items(&request.body["messages"])
}

fn tool_results(request: &Request) -> Vec<ToolResult> {
    let result = |it: &Value| ToolResult {
        id: text_of(&it["tool_call_id"]),
        text: text_of(it),
        is_error: false,
    };
    messages(request).filter(|message| message["role"] == "tool").map(result).collect()
}

fn send(socket: &TcpStream, request: &Request, reply: &Reply) -> io::Result<()> {
    let id = fresh_id("chat");
    let chunk = |choice: Value, usage: Value| {
        let chunk = json!({ "id": id, "created": 1, "model": request.body["model"], "choices": [choice], "usage": usage });
        send_data(socket, &chunk)
    };
    let mut calls = 0;
    let complete = stream_blocks(socket, reply, |_, block| {
        let delta = match block {
            Block::Text { text } => json!({ "role": "assistant", "content": text }),
            Block::Thinking { thinking } => {
                json!({ "role": "assistant", "reasoning_content": thinking })
            }
            Block::Tool { tool, input } => {
                let (name, arguments) = native(tool, input);
                let function = json!({ "name": name, "arguments": arguments.to_string() });
                let call = json!({ "index": calls, "id": fresh_id("call"), "type": "function", "function": function });
                calls += 1;
                json!({ "role": "assistant", "tool_calls": [call] })
            }
        };
        chunk(json!({ "index": 0, "delta": delta }), Value::Null)
    })?;
    if complete {
        let reason = if calls == 0 { "stop" } else { "tool_calls" };
        let usage = json!({ "prompt_tokens": reply.tokens(), "completion_tokens": 20, "total_tokens": reply.tokens() + 20 });
        chunk(json!({ "index": 0, "delta": {}, "finish_reason": reason }), usage)?;
        send_data(socket, &"[DONE]")?;
    }
    Ok(())
}

fn native<'a>(tool: &'a str, input: &Value) -> (&'a str, Value) {
    let path = &input["file_path"];
    match tool {
        "Bash" => ("bash", json!({ "command": input["command"], "description": "A command" })),
        "Read" => ("read", json!({ "filePath": path })),
        "Write" => ("write", json!({ "filePath": path, "content": input["content"] })),
        "Edit" => (
            "edit",
            json!({ "filePath": path, "oldString": input["old_string"], "newString": input["new_string"] }),
        ),
        "apply_patch" => (tool, json!({ "patchText": input })),
        _ => (tool, input.clone()),
    }
}
