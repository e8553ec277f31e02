//! Countersign's own tools, served to the CLI as an MCP server inside the control channel.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::wire::{self, text};
use crate::{Heard, Output, RequestId};

pub const SERVER: &str = "countersign";
pub const DIAGNOSTICS: &str = "mcp__countersign__diagnostics";

#[derive(Default)]
pub struct EditorTools {
    /// The control request and JSON-RPC id of each call that waits for the editor.
    waiting: HashMap<RequestId, (Value, Value)>,
}

impl EditorTools {
    pub fn on_message(&mut self, control_id: Value, message: &Value, out: &mut Output) {
        let result = match text(&message["method"]) {
            "initialize" => json!({
                "protocolVersion": message["params"]["protocolVersion"],
                "capabilities": { "tools": {} },
                "serverInfo": { "name": SERVER, "version": env!("CARGO_PKG_VERSION") },
            }),
            "tools/list" => json!({ "tools": [{
                "name": "diagnostics",
                "description": "The errors and warnings that the user's editor shows now. Check them after you edit code.",
                "inputSchema": { "type": "object", "properties": {
                    "path": { "type": "string", "description": "Only this file. Leave it out for every file." },
                } },
                "_meta": { "anthropic/alwaysLoad": true },
            }] }),
            "tools/call" => {
                let id = RequestId(control_id.to_string());
                let path = message["params"]["arguments"]["path"].as_str().map(Into::into);
                self.waiting.insert(id.clone(), (control_id, message["id"].clone()));
                return out.heard.push(Heard::WantsDiagnostics { id, path });
            }
            _ => json!({}),
        };
        out.lines.push(reply(&control_id, &message["id"], result));
    }

    pub fn answer(&mut self, id: &RequestId, text: &str, out: &mut Output) {
        if let Some((control_id, call_id)) = self.waiting.remove(id) {
            out.lines.push(reply(
                &control_id,
                &call_id,
                json!({ "content": [{ "type": "text", "text": text }] }),
            ));
        }
    }
}

fn reply(control_id: &Value, call_id: &Value, result: Value) -> String {
    let id = if call_id.is_null() { &json!(0) } else { call_id };
    wire::response(
        control_id,
        json!({ "mcp_response": { "jsonrpc": "2.0", "id": id, "result": result } }),
    )
}
