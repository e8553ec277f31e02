//! The handshake, turns and streamed text of one `claude` process.

use std::collections::{HashMap, HashSet};

use countersign_core::action::{Choice, Mode};
use countersign_core::visible;
use serde_json::{Value, json};

use super::calls::Calls;
use super::editor_tools::EditorTools;
use super::failure::Failures;
use super::hooks;
use super::wire::{self, Line};
use crate::json::{list, text};
use crate::{Adapter, Ending, Heard, Order, Output, Prompt, Setting};

const HANDSHAKE: &str = "initialize";
const SETTINGS: &str = "get_settings";

pub struct Session {
    calls: Calls,
    editor_tools: EditorTools,
    failures: Failures,
    /// Prompts wait here until the handshake has shown that the gate is in force.
    held: Option<Vec<Prompt>>,
    in_plan_mode: bool,
    in_turn: bool,
    /// `result` does not mean idle, so its news waits for the state event that does.
    ending: Ending,
    background_tasks: HashSet<String>,
    /// Scripts to compare with the list of MCP servers, by the request that asks for it.
    services: HashMap<String, (u64, String)>,
    requests_sent: u64,
}

impl Session {
    pub fn new(setting: Setting) -> Self {
        Self {
            editor_tools: EditorTools::new(&setting),
            calls: Calls::new(setting),
            failures: Failures::default(),
            held: Some(Vec::new()),
            in_plan_mode: false,
            in_turn: false,
            ending: Ending::Completed,
            background_tasks: HashSet::new(),
            services: HashMap::new(),
            requests_sent: 0,
        }
    }

    fn request(&mut self, request: Value, out: &mut Output) -> String {
        self.requests_sent += 1;
        let id = format!("countersign-{}", self.requests_sent);
        out.lines.push(wire::request(&id, request));
        id
    }

    fn prompt(&mut self, prompt: Prompt, out: &mut Output) {
        if let Some(held) = &mut self.held {
            return held.push(prompt);
        }
        if !self.in_turn && self.in_plan_mode != (prompt.mode == Mode::Plan) {
            self.in_plan_mode = !self.in_plan_mode;
            let mode = if self.in_plan_mode { "plan" } else { "default" };
            self.request(json!({ "subtype": "set_permission_mode", "mode": mode }), out);
        }
        // Unless a message is marked as composed, `@path` in it reads any file behind the gate. The mark also turns
        // slash commands off, so they go without it, and with the at signs parted from their paths.
        let is_command = prompt.text.starts_with('/');
        let quiet =
            |text: &str| if is_command { text.replace('@', "@\u{200A}") } else { text.to_owned() };
        let images = prompt.images.iter().map(|image| {
            json!({ "type": "image", "source": { "type": "base64", "media_type": image.media_type, "data": image.base64 } })
        });
        let texts = prompt
            .context
            .iter()
            .chain([&prompt.text])
            .map(|it| json!({ "type": "text", "text": quiet(it) }));
        let message = json!({ "role": "user", "content": images.chain(texts).collect::<Vec<_>>() });
        out.lines.push(
            json!({ "type": "user", "client_composed": !is_command, "message": message })
                .to_string(),
        );
    }

    fn interrupt(&mut self, out: &mut Output) {
        if let Some(held) = &mut self.held {
            held.clear();
            return out.heard.push(Heard::TurnEnded(Ending::Interrupted));
        }
        self.request(json!({ "subtype": "interrupt", "cancel_queued": true }), out);
        for task in std::mem::take(&mut self.background_tasks) {
            self.request(json!({ "subtype": "stop_task", "task_id": task }), out);
        }
    }

    fn on_request(&mut self, id: Value, request: Value, out: &mut Output) {
        match text(&request["subtype"]) {
            "hook_callback" => out.lines.push(wire::response(&id, self.calls.on_hook(request))),
            "can_use_tool" => self.calls.on_request(id, request, out),
            "mcp_message" => self.editor_tools.on_message(id, &request["message"], out),
            _ => out
                .lines
                .push(wire::error_response(&id, "Countersign does not support this request")),
        }
    }

    fn on_response(&mut self, response: &Value, out: &mut Output) {
        let (id, body) = (text(&response["request_id"]), &response["response"]);
        if let Some((ticket, script)) = self.services.remove(id) {
            let is_users_own = list(&body["mcpServers"])
                .iter()
                .any(|server| starts_server(&script, &server["config"]));
            out.heard.push(Heard::ServiceVetted { ticket, is_users_own });
        } else if id == HANDSHAKE {
            self.finish_handshake(body, out);
        } else if id == SETTINGS && hooks::can_approve_unseen(body) {
            let why = "has a `PermissionRequest` hook in its managed settings that could approve a call in your place. \
                Ask your administrator to make it a shell command with no `args`, which Countersign can keep from approving";
            out.heard.push(Heard::Broken(why.into()));
        }
    }

    fn finish_handshake(&mut self, body: &Value, out: &mut Output) {
        if body["hooks_applied"] != true || body["hook_on_failure_supported"] != true {
            let why = "did not confirm that it asks before every tool call. Update it with `claude update`";
            return out.heard.push(Heard::Broken(why.into()));
        }
        let choices = |field: &str, name: &str| -> Vec<Choice> {
            let choice = |it: &Value| Choice {
                label: text(&it[name]).into(),
                description: text(&it["description"]).into(),
            };
            list(&body[field])
                .iter()
                .map(choice)
                .filter(|choice| !choice.label.starts_with('_'))
                .collect()
        };
        let version = text(&body["claude_code_version"]).into();
        out.heard.push(Heard::Ready {
            version,
            models: choices("models", "value"),
            commands: choices("commands", "name"),
        });
        for prompt in self.held.take().unwrap_or_default() {
            self.prompt(prompt, out);
        }
    }

    fn on_system(&mut self, line: &Line, out: &mut Output) {
        if let Some(mode) = line.permission_mode.as_str() {
            self.in_plan_mode = mode == "plan";
        }
        match text(&line.subtype) {
            "init" => {
                out.heard.extend(line.session_id.as_str().map(|id| Heard::Session(id.into())))
            }
            "session_state_changed" => self.on_state(line.state != "idle", out),
            "api_retry" => {
                out.heard.push(Heard::Text(String::new()));
                out.heard.push(Heard::Retrying(self.failures.retrying(line)));
                out.heard.extend(self.failures.hopeless(line).map(Heard::TurnEnded));
            }
            "compact_boundary" => out
                .heard
                .push(Heard::Notice("The agent summarised its context to make room.".into())),
            // As when an administrator's hook blocks the prompt.
            "informational" if line.prevent_continuation == true => {
                out.heard.push(Heard::Notice(text(&line.content).into()))
            }
            "task_started" => drop(self.background_tasks.insert(text(&line.task_id).into())),
            "task_notification" => drop(self.background_tasks.remove(text(&line.task_id))),
            _ => {}
        }
    }

    fn on_state(&mut self, busy: bool, out: &mut Output) {
        match (std::mem::replace(&mut self.in_turn, busy), busy) {
            (false, true) => out.heard.push(Heard::TurnBegan),
            (true, false) => {
                self.calls.forget_all();
                out.heard.push(Heard::TurnEnded(std::mem::take(&mut self.ending)));
            }
            _ => {}
        }
    }

    fn on_assistant(&mut self, line: &Line, out: &mut Output) {
        if let Some(error) = line.error.as_str() {
            // Its text comes again in the result.
            return self.failures.note_error(error);
        }
        for block in list(&line.message["content"]) {
            match text(&block["type"]) {
                "text" if line.parent_tool_use_id.is_null() => {
                    out.heard.push(Heard::Text(text(&block["text"]).into()))
                }
                "tool_use" => self.calls.on_announced(block),
                _ => {}
            }
        }
    }

    fn on_result(&mut self, line: &Line, out: &mut Output) {
        if self.held.is_some()
            && wire::content_text(&line.result).is_empty()
            && line.is_error == true
        {
            return out.heard.push(Heard::SessionLost);
        }
        let tokens = |field: &str| line.usage[field].as_u64().unwrap_or_default();
        let inputs = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"];
        out.heard.push(Heard::Used {
            input_tokens: inputs.into_iter().map(tokens).fold(0, u64::saturating_add),
            output_tokens: tokens("output_tokens"),
            total_cost_usd: line.total_cost_usd.as_f64(),
        });
        self.ending = self.failures.ending(line);
    }
}

impl Adapter for Session {
    fn start(&mut self, out: &mut Output) {
        // A callback that fails would let its call through, unless it is told to block.
        let hooks = json!({
            "PreToolUse": [{ "hookCallbackIds": ["before"], "onFailure": "block" }],
            "PostToolUse": [{ "hookCallbackIds": ["after"] }],
            "PostToolUseFailure": [{ "hookCallbackIds": ["failed"] }],
        });
        let servers = self.editor_tools.servers();
        out.lines.push(wire::request(
            HANDSHAKE,
            json!({ "subtype": HANDSHAKE, "hooks": hooks, "sdkMcpServers": servers }),
        ));
        // It answers in order, so this answer comes before it reads a prompt.
        out.lines.push(wire::request(SETTINGS, json!({ "subtype": SETTINGS })));
    }

    fn hear(&mut self, bytes: &[u8], out: &mut Output) {
        let Ok(line) = serde_json::from_slice::<Line>(bytes) else {
            // The line may have been a request, and the agent would wait for its answer for ever.
            let start = visible::headline(&String::from_utf8_lossy(bytes), 120);
            let why = format!(
                "printed a line that is not part of its protocol: `{start}`. Check `countersign doctor`"
            );
            return out.heard.push(Heard::Broken(why));
        };
        match line.kind.as_str() {
            "control_request" => self.on_request(line.request_id, line.request, out),
            "control_response" => self.on_response(&line.response, out),
            "control_cancel_request" => self.calls.on_cancelled(&line.request_id, out),
            "system" => self.on_system(&line, out),
            "stream_event" if line.parent_tool_use_id.is_null() => {
                out.heard.extend(
                    line.event["delta"]["text"]
                        .as_str()
                        .map(|delta| Heard::TextDelta(delta.into())),
                );
            }
            "assistant" => self.on_assistant(&line, out),
            "user" => list(&line.message["content"])
                .iter()
                .for_each(|block| self.calls.on_result(block, out)),
            "rate_limit_event" => {
                out.heard.extend(self.failures.note_limit(&line.rate_limit_info).map(Heard::Notice))
            }
            "result" => self.on_result(&line, out),
            _ => {}
        }
    }

    fn skip(&mut self, start: &[u8], out: &mut Output) {
        match wire::request_id_in(start) {
            Some(id) => out.lines.push(wire::error_response(
                &id,
                "the request is too large for Countersign to review",
            )),
            None if start.starts_with(br#"{"type":"control_request""#) => {
                out.heard.push(Heard::Broken("sent a request too large to read or answer".into()));
            }
            None => {}
        }
    }

    fn tell(&mut self, order: Order, out: &mut Output) {
        match order {
            Order::Prompt(prompt) => self.prompt(prompt, out),
            Order::Answer { id, answer, .. } if self.editor_tools.is_waiting(&id) => {
                self.editor_tools.settle(id, answer, out)
            }
            Order::Answer { id, answer, note } => self.calls.answer(&id, answer, note, out),
            Order::Diagnostics { id, text } => self.editor_tools.answer(&id, &text, true, out),
            Order::VetService { ticket, script } => {
                let id = self.request(json!({ "subtype": "mcp_status" }), out);
                self.services.insert(id, (ticket, script));
            }
            Order::Interrupt => self.interrupt(out),
        }
    }
}

/// Whether `script` is the command line of a configured stdio server. A word with a variable matches any word.
fn starts_server(script: &str, config: &Value) -> bool {
    let expected: Vec<&str> =
        [&config["command"]].into_iter().chain(list(&config["args"])).map(text).collect();
    shlex::split(script).is_some_and(|words| {
        config["command"].is_string()
            && words.len() == expected.len()
            && words
                .iter()
                .zip(expected)
                .all(|(word, expected)| word == expected || expected.contains("${"))
    })
}
