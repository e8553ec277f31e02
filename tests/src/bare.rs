//! The bare `claude` CLI, with every approval given at once.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::json;

use crate::lines::Lines;
use crate::{World, tools};

const STREAM_JSON: [&str; 6] = [
    "-p",
    "--input-format=stream-json",
    "--output-format=stream-json",
    "--verbose",
    "--permission-prompt-tool=stdio",
    "--permission-mode=default",
];

/// Dropping it ends the program and whatever that started.
pub struct Running {
    pub child: Child,
    pub lines: Lines,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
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
