//! An agent that speaks `claude`'s stream-json, for loads and clock readings that the real CLI cannot give.
//!
//! The server starts and confines it like the real one. It is a script that relays lines through named pipes, so the
//! benchmark plays both the agent and the editor. It never runs a command that it asks about.

use std::fs::{self, File};
use std::path::Path;

use countersign_tests::{Client, World};
use serde::Serialize;
use serde_json::{Value, json};

use countersign_tests::lines::Lines;

const RELAY: &str = r#"pipes="$HOME/.claude/pipes"
sh <"$pipes/script" >"$pipes/result" &
cat "$pipes/said" &
exec cat 3>&1 >"$pipes/heard""#;

pub struct StandIn {
    server: Lines,
    shell: Lines,
    calls: u64,
}

impl StandIn {
    /// Takes the place of `claude` for the next agent that a server starts.
    pub fn install(world: &World) -> Self {
        let folder = world.home.join(".claude/pipes");
        let _ = fs::remove_dir_all(&folder);
        fs::create_dir_all(&folder).expect("a folder for the pipes");
        world.write_program(world.bin.join("claude"), RELAY);
        let [heard, said, result, script] =
            ["heard", "said", "result", "script"].map(|name| pipe(world, &folder.join(name)));
        Self { server: Lines::new(heard, said), shell: Lines::new(result, script), calls: 0 }
    }

    /// Starts a turn, and returns when the agent has the prompt.
    pub fn begin_turn(&mut self, client: &Client, turn: impl Serialize) {
        client.start_turn(turn);
        while self.receive()["type"] != "user" {}
        self.set_state("running");
    }

    pub fn end_turn(&mut self) {
        let result = json!({ "type": "result", "is_error": false, "terminal_reason": "completed" });
        self.server.send(result);
        self.set_state("idle");
    }

    /// Streams a block of text in `count` pieces.
    pub fn say(&mut self, piece: &str, count: usize) {
        let delta = json!({ "type": "stream_event", "event": { "delta": { "text": piece } } });
        let content = [json!({ "type": "text", "text": piece.repeat(count) })];
        let whole = json!({ "type": "assistant", "message": { "content": content } });
        self.server.send(format!("{}{whole}", format!("{delta}\n").repeat(count)));
    }

    pub fn ask(&mut self, tool: &str, input: &Value) {
        self.calls += 1;
        let id = self.call_id();
        let request = json!({ "subtype": "can_use_tool", "tool_name": tool, "input": input, "tool_use_id": id });
        self.server
            .send(json!({ "type": "control_request", "request_id": id, "request": request }));
    }

    /// Waits for the answer to the latest call.
    pub fn is_allowed(&mut self) -> bool {
        loop {
            let response = &self.receive()["response"];
            if response["request_id"] == self.call_id() {
                return response["response"]["behavior"] == "allow";
            }
        }
    }

    /// Reports the latest call's result.
    pub fn finish(&mut self, succeeded: bool) {
        let id = self.call_id();
        let block = json!({ "type": "tool_result", "tool_use_id": id, "content": "", "is_error": !succeeded });
        self.server.send(json!({ "type": "user", "message": { "content": [block] } }));
    }

    /// Changes files from within the agent's own sandbox, as its edit tool would.
    pub fn append_to(&mut self, files: &[String]) {
        self.shell.send(format!("echo changed | tee -a {} >/dev/null; echo $?", files.join(" ")));
        assert_eq!(self.shell.receive(), 0, "the agent could not write");
    }

    fn call_id(&self) -> String {
        format!("call-{}", self.calls)
    }

    fn set_state(&mut self, state: &str) {
        let line = json!({ "type": "system", "subtype": "session_state_changed", "state": state });
        self.server.send(line);
    }

    /// The next line. The server's own requests are answered on the way.
    fn receive(&mut self) -> Value {
        let line = self.server.receive();
        if line["type"] == "control_request" {
            let body = json!({ "hooks_applied": true, "hook_on_failure_supported": true });
            let response =
                json!({ "subtype": "success", "request_id": line["request_id"], "response": body });
            self.server.send(json!({ "type": "control_response", "response": response }));
        }
        line
    }
}

/// Opening both ends means that neither side waits for the other to open its own.
fn pipe(world: &World, path: &Path) -> File {
    world.shell(&format!("mkfifo '{}'", path.display()));
    File::options().read(true).write(true).open(path).expect("the pipe opens")
}
