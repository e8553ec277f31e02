//! The questions of MCP servers that wait for the user.

use std::collections::HashMap;

use serde_json::Value;

use super::wire::{self, Elicitation};
use crate::elicitation::Form;
use crate::{Answer, Call, Heard, Output, RequestId};

/// With the control request that each came in.
#[derive(Default)]
pub struct ServerQuestions(HashMap<RequestId, (Value, Form)>);

impl ServerQuestions {
    pub fn on_request(&mut self, control_id: &Value, asked: Elicitation, out: &mut Output) {
        let form = Form::new(
            &asked.mcp_server_name,
            &asked.message,
            asked.url.as_deref(),
            &asked.requested_schema,
        );
        let id = RequestId(control_id.to_string());
        out.heard.push(Heard::request(id.clone(), Call::Other(form.action()), None));
        self.0.insert(id, (control_id.clone(), form));
    }

    pub fn is_waiting(&self, id: &RequestId) -> bool {
        self.0.contains_key(id)
    }

    pub fn answer(&mut self, id: RequestId, answer: &Answer, out: &mut Output) {
        if let Some((control_id, form)) = self.0.remove(&id) {
            wire::respond(&control_id, form.result(Some(answer)), out);
            out.heard.push(Heard::Finished { id, succeeded: true, output: String::new() });
        }
    }

    pub fn on_cancelled(&mut self, control_id: &Value, out: &mut Output) {
        out.heard.extend(
            self.0
                .remove_entry(&RequestId(control_id.to_string()))
                .map(|it| Heard::Withdrawn(it.0)),
        );
    }
}
