//! Countersign's own tools, served to the CLI as an MCP server inside the control channel.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::wire;
use crate::json::text;
use crate::{Answer, Call, Heard, Output, RequestId, Setting, delegate};

pub const SERVER: &str = "countersign";
pub const DIAGNOSTICS: &str = "mcp__countersign__diagnostics";
pub const DELEGATE: &str = "mcp__countersign__delegate";

pub struct EditorTools {
    offered: Vec<Value>,
    /// The control request and JSON-RPC id of each call that waits for its result.
    waiting: HashMap<RequestId, (Value, Value)>,
}

impl EditorTools {
    pub fn new(setting: &Setting) -> Self {
        let tool = |name: &str, description: &str, schema: Value| json!({ "name": name, "description": description, "inputSchema": schema, "_meta": { "anthropic/alwaysLoad": true } });
        let diagnostics = setting.offers_diagnostics.then(|| {
            let path = json!({ "type": "string", "description": "Only this file. Leave it out for every file." });
            let description = "The errors and warnings that the user's editor shows now. Check them after you edit code.";
            tool("diagnostics", description, json!({ "type": "object", "properties": { "path": path } }))
        });
        let delegate = (!setting.delegates.is_empty()).then(|| {
            tool(delegate::NAME, delegate::DESCRIPTION, delegate::schema(&setting.delegates))
        });
        Self { offered: diagnostics.into_iter().chain(delegate).collect(), waiting: HashMap::new() }
    }

    pub fn servers(&self) -> &'static [&'static str] {
        if self.offered.is_empty() { &[] } else { &[SERVER] }
    }

    pub fn is_waiting(&self, id: &RequestId) -> bool {
        self.waiting.contains_key(id)
    }

    pub fn on_message(&mut self, control_id: Value, message: &Value, out: &mut Output) {
        let result = match text(&message["method"]) {
            "initialize" => json!({
                "protocolVersion": message["params"]["protocolVersion"],
                "capabilities": { "tools": {} },
                "serverInfo": { "name": SERVER, "version": env!("CARGO_PKG_VERSION") },
            }),
            "tools/list" => json!({ "tools": self.offered }),
            "tools/call" => {
                let id = RequestId(control_id.to_string());
                self.waiting.insert(id.clone(), (control_id, message["id"].clone()));
                return self.on_call(id, &message["params"], out);
            }
            _ => json!({}),
        };
        out.lines.push(reply(&control_id, &message["id"], result));
    }

    /// A worker's answer, or why there is none.
    pub fn settle(&mut self, id: RequestId, answer: Answer, out: &mut Output) {
        let (succeeded, output) = match answer {
            Answer::Result { text } => (true, text),
            Answer::Deny { message } => (false, message),
            _ => (false, "Countersign gave no result.".into()),
        };
        self.answer(&id, &output, succeeded, out);
        out.heard.push(Heard::Finished { id, succeeded, output });
    }

    pub fn answer(&mut self, id: &RequestId, text: &str, succeeded: bool, out: &mut Output) {
        if let Some((control_id, call_id)) = self.waiting.remove(id) {
            out.lines.push(reply(
                &control_id,
                &call_id,
                json!({ "content": [{ "type": "text", "text": text }], "isError": !succeeded }),
            ));
        }
    }

    fn on_call(&mut self, id: RequestId, params: &Value, out: &mut Output) {
        if params["name"] != delegate::NAME {
            return out.heard.push(Heard::WantsDiagnostics {
                id,
                path: params["arguments"]["path"].as_str().map(Into::into),
            });
        }
        match delegate::action(&params["arguments"]) {
            Ok(action) => out.heard.push(Heard::Request {
                id,
                call: Call::Other(action),
                subagent: false,
                caveats: Vec::new(),
            }),
            Err(why) => self.answer(&id, &why, false, out),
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
