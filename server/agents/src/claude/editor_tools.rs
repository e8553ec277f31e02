//! Countersign's own tools, served to the CLI as an MCP server inside the control channel.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::wire::{self, McpMessage, McpParams};
use crate::message::structs;
use crate::{Answer, Call, Heard, Output, RequestId, Setting, delegate};

pub const SERVER: &str = "countersign";
pub const DIAGNOSTICS: &str = "mcp__countersign__diagnostics";
pub const DELEGATE: &str = "mcp__countersign__delegate";
/// The one that the tested CLI speaks.
const MCP_VERSION: &str = "2025-11-25";

structs! { "snake_case":
    struct DiagnosticsInput { path: Option<std::path::PathBuf> }
}

pub struct EditorTools {
    offered: Vec<Value>,
    /// The control request and JSON-RPC id of each call that waits for its result.
    waiting: HashMap<RequestId, (Value, Value)>,
}

impl EditorTools {
    pub fn new(setting: &Setting) -> Self {
        let meta = json!({ "anthropic/alwaysLoad": true });
        let tool = |name: &str, description: &str, schema: Value| json!({ "name": name, "description": description, "inputSchema": schema, "_meta": meta });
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

    /// What the CLI would ask of each server. It still asks if it speaks another version of MCP.
    pub fn manifests(&self) -> Value {
        let answers = json!({
            "initializeResult": introduction(MCP_VERSION.into()),
            "toolsListResult": self.list(),
        });
        self.servers().iter().map(|name| (*name, answers.clone())).collect()
    }

    fn list(&self) -> Value {
        json!({ "tools": self.offered })
    }

    pub fn is_waiting(&self, id: &RequestId) -> bool {
        self.waiting.contains_key(id)
    }

    pub fn on_message(&mut self, control_id: &Value, message: McpMessage, out: &mut Output) {
        let result = match message.method.as_str() {
            "initialize" => introduction(json!(message.params.protocol_version)),
            "tools/list" => self.list(),
            "tools/call" => {
                let id = RequestId(control_id.to_string());
                self.waiting.insert(id.clone(), (control_id.clone(), message.id));
                return self.on_call(id, message.params, out);
            }
            _ => json!({}),
        };
        reply(control_id, &message.id, result, out);
    }

    /// Gives the model a worker's answer, or why there is none.
    pub fn finish_delegation(&mut self, id: RequestId, answer: Answer, out: &mut Output) {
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
            let result =
                json!({ "content": [{ "type": "text", "text": text }], "isError": !succeeded });
            reply(&control_id, &call_id, result, out);
        }
    }

    fn on_call(&mut self, id: RequestId, params: McpParams, out: &mut Output) {
        if params.name != delegate::NAME {
            let path = DiagnosticsInput::deserialize(params.arguments).unwrap_or_default().path;
            return out.heard.push(Heard::WantsDiagnostics { id, path });
        }
        match delegate::action(&params.arguments) {
            Ok(action) => out.heard.push(Heard::request(id, Call::Other(action), None)),
            Err(why) => self.answer(&id, &why, false, out),
        }
    }
}

fn introduction(mcp_version: Value) -> Value {
    json!({
        "protocolVersion": mcp_version,
        "capabilities": { "tools": {} },
        "serverInfo": { "name": SERVER, "version": env!("CARGO_PKG_VERSION") },
    })
}

fn reply(control_id: &Value, call_id: &Value, result: Value, out: &mut Output) {
    let id = if call_id.is_null() { &json!(0) } else { call_id };
    let response = json!({ "mcp_response": { "jsonrpc": "2.0", "id": id, "result": result } });
    wire::respond(control_id, response, out);
}
