//! What Countersign is compared with: the bare `claude` CLI, and the `claude-agent-acp` adapter in front of that CLI.
//!
//! Both get each approval at once.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use countersign_tests::{World, tools};
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};

use crate::lines::Lines;

const ADAPTER: &str = "peer/node_modules/.bin/claude-agent-acp";
const STREAM_JSON: [&str; 6] = [
    "-p",
    "--input-format=stream-json",
    "--output-format=stream-json",
    "--verbose",
    "--permission-prompt-tool=stdio",
    "--permission-mode=default",
];

/// Dropping it ends the program and whatever that started.
struct Running {
    child: Child,
    lines: Lines,
}

impl Running {
    fn start(command: &mut Command) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).process_group(0);
        let mut child = command.spawn().expect("the program starts");
        let (stdout, stdin) = (child.stdout.take(), child.stdin.take());
        Self { child, lines: Lines::new(stdout.expect("piped"), stdin.expect("piped")) }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        let _ = self.child.wait();
    }
}

pub struct BareCli(Running);

impl BareCli {
    pub fn start(world: &World) -> Self {
        Self(Running::start(world.command(tools::claude()).args(STREAM_JSON)))
    }

    /// With what the gate needs of it: streamed text, its state, and a callback before and after each tool call.
    pub fn start_with_callbacks(world: &World) -> Self {
        let mut claude = world.command(tools::claude());
        claude.args(STREAM_JSON).arg("--include-partial-messages");
        let mut running = Running::start(claude.env("CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS", "1"));
        let hooks = json!({
            "PreToolUse": [{ "hookCallbackIds": ["before"], "onFailure": "block" }],
            "PostToolUse": [{ "hookCallbackIds": ["after"] }],
        });
        let request = json!({ "subtype": "initialize", "hooks": hooks });
        running
            .lines
            .send(json!({ "type": "control_request", "request_id": "1", "request": request }));
        Self(running)
    }

    /// Returns how many calls it approved.
    pub fn turn(&mut self, prompt: &str) -> usize {
        let (lines, mut approved) = (&mut self.0.lines, 0);
        lines.send(json!({ "type": "user", "message": { "role": "user", "content": prompt } }));
        loop {
            let line = lines.receive();
            if line["type"] == "result" {
                return approved;
            }
            let (id, request) = (&line["request_id"], &line["request"]);
            let answer = match request["subtype"].as_str() {
                Some("can_use_tool") => {
                    approved += 1;
                    json!({ "behavior": "allow" })
                }
                Some("hook_callback") if request["callback_id"] == "before" => {
                    json!({ "hookSpecificOutput": { "hookEventName": "PreToolUse", "permissionDecision": "ask" } })
                }
                Some("hook_callback") => json!({}),
                _ => continue,
            };
            let response = json!({ "subtype": "success", "request_id": id, "response": answer });
            lines.send(json!({ "type": "control_response", "response": response }));
        }
    }
}

pub struct Adapter {
    running: Running,
    approved: usize,
}

impl Adapter {
    /// Returns once it has answered `initialize`.
    pub fn start(world: &World) -> Self {
        // Left to itself, it starts in a mode that does not ask about edits.
        let settings = json!({ "permissions": { "defaultMode": "default" } });
        world.write(world.home.join(".claude/settings.json"), settings.to_string());
        let mut node = world.command(tools::pinned("node/bin/node"));
        node.arg(tools::pinned(ADAPTER)).env("CLAUDE_CODE_EXECUTABLE", tools::claude());
        let mut adapter = Self { running: Running::start(&mut node), approved: 0 };
        adapter.call("initialize", json!({ "protocolVersion": 1, "clientCapabilities": {} }));
        adapter
    }

    pub fn pid(&self) -> u32 {
        self.running.child.id()
    }

    /// Returns how many calls it approved.
    pub fn turn(&mut self, world: &World, prompt: &str) -> usize {
        let session = self.call("session/new", json!({ "cwd": world.project, "mcpServers": [] }));
        let prompt = [json!({ "type": "text", "text": prompt })];
        self.call("session/prompt", json!({ "sessionId": session["sessionId"], "prompt": prompt }));
        self.approved
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        let lines = &mut self.running.lines;
        lines.send(json!({ "jsonrpc": "2.0", "id": method, "method": method, "params": params }));
        loop {
            let mut line = lines.receive();
            if line["id"] == method {
                assert!(line["error"].is_null(), "the adapter refused {method}: {line}");
                return line["result"].take();
            }
            if line["method"] == "session/request_permission" {
                let mut options = line["params"]["options"].as_array().into_iter().flatten();
                let once = options.find(|it| it["kind"] == "allow_once").expect("a way to allow");
                let outcome = json!({ "outcome": "selected", "optionId": once["optionId"] });
                lines.send(
                    json!({ "jsonrpc": "2.0", "id": line["id"], "result": { "outcome": outcome } }),
                );
                self.approved += 1;
            }
        }
    }
}
