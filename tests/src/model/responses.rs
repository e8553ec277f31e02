//! The OpenAI Responses dialect, with the tools of Codex.

use std::io;
use std::net::TcpStream;

use serde_json::{Value, json};

use super::dialect::{Dialect, fresh_id, items, joined, stream_blocks, text_of};
use super::http::{Request, send_event};
use super::{Block, Reply, ToolResult, patch};

pub const DIALECT: Dialect = Dialect {
    serves: |path| path == "/v1/responses",
    is_loop: |request| request.method == "POST",
    opening: |request| joined(input(request).take_while(|item| !is_models(item))),
    told: |request| joined(input(request).filter(|item| !is_models(item))),
    tool_results,
    send,
};

fn input(request: &Request) -> impl Iterator<Item = &Value> {
    items(&request.body["input"])
}

fn is_models(item: &Value) -> bool {
    item["role"] == "assistant"
        || item["type"] == "reasoning"
        || item["type"] == "function_call"
        || item["type"] == "custom_tool_call"
}

fn tool_results(request: &Request) -> Vec<ToolResult> {
    let result = |item: &Value| ToolResult {
        id: text_of(&item["call_id"]),
        text: text_of(item),
        is_error: false,
    };
    input(request).filter(|item| item.get("output").is_some()).map(result).collect()
}

fn send(socket: &TcpStream, _: &Request, reply: &Reply) -> io::Result<()> {
    let event = |name: &str, mut data: Value| {
        data["type"] = name.into();
        send_event(socket, name, &data)
    };
    let id = fresh_id("resp");
    let complete = stream_blocks(socket, reply, |index, block| {
        if index == 0 {
            event("response.created", json!({ "response": { "id": id } }))?;
        }
        let item = match block {
            Block::Tool { tool, input } => call(tool, input),
            Block::Thinking { thinking } => {
                let mut item = json!({ "type": "reasoning", "id": fresh_id("rs"), "summary": [] });
                event("response.output_item.added", json!({ "item": item }))?;
                event(
                    "response.reasoning_summary_text.delta",
                    json!({ "delta": thinking, "summary_index": 0 }),
                )?;
                item["summary"] = json!([{ "type": "summary_text", "text": thinking }]);
                item
            }
            Block::Text { text } => {
                let mut item = json!({ "type": "message", "role": "assistant", "id": fresh_id("msg"), "content": [] });
                event("response.output_item.added", json!({ "item": item }))?;
                event("response.output_text.delta", json!({ "delta": text }))?;
                item["content"] = json!([{ "type": "output_text", "text": text }]);
                item
            }
        };
        event("response.output_item.done", json!({ "item": item }))
    })?;
    let usage = json!({ "input_tokens": reply.tokens(), "output_tokens": 20, "total_tokens": reply.tokens() + 20 });
    if complete {
        event("response.completed", json!({ "response": { "id": id, "usage": usage } }))
    } else {
        Ok(())
    }
}

/// A tool named `NAMESPACE.NAME` is in a namespace, and one whose input is a string takes free text.
fn call(tool: &str, input: &Value) -> Value {
    let field = |name: &str| text_of(&input[name]);
    let marked = |sign: &str, name: &str| {
        field(name).lines().map(|line| format!("\n{sign}{line}")).collect::<String>()
    };
    let patching = |changes: String| match &patch(&changes).blocks[..] {
        [Block::Tool { tool, input }] => call(tool, input),
        _ => unreachable!("a patch is one call"),
    };
    let path = field("file_path");
    let (namespace, name) =
        tool.split_once('.').map_or((None, tool), |(namespace, name)| (Some(namespace), name));
    let id = fresh_id("call");
    match (tool, input) {
        ("Bash", _) => call("exec_command", &json!({ "cmd": field("command") })),
        ("Read", _) => call("exec_command", &json!({ "cmd": format!("cat '{path}'") })),
        ("Write", _) => patching(format!("*** Add File: {path}{}", marked("+", "content"))),
        ("Edit", _) => patching(format!(
            "*** Update File: {path}\n@@{}{}",
            marked("-", "old_string"),
            marked("+", "new_string")
        )),
        (_, Value::String(text)) => {
            json!({ "type": "custom_tool_call", "call_id": id, "namespace": namespace, "name": name, "input": text })
        }
        _ => json!({
            "type": "function_call", "call_id": id, "namespace": namespace, "name": name, "arguments": input.to_string(),
        }),
    }
}
