//! What Countersign is compared with: the `claude-agent-acp` adapter in front of the `claude` CLI, and sandbox-runtime.

use countersign_tests::bare::Running;
use countersign_tests::{World, tools};
use serde_json::{Value, json};

const ADAPTER: &str = "peer/node_modules/.bin/claude-agent-acp";

/// As a library that is already started.
pub struct SandboxRuntime(Running);

impl SandboxRuntime {
    pub fn start(world: &World, command: &str) -> Self {
        let script = world.root.join("sandboxed.mjs");
        world.write(&script, include_str!("peer/sandboxed.mjs"));
        let _ = std::os::unix::fs::symlink(
            tools::pinned("peer/node_modules"),
            world.root.join("node_modules"),
        );
        let mut node = world.command(tools::pinned("node/bin/node"));
        let running = Running::start(node.arg(script).arg(command));
        assert_eq!(running.lines.receive(), "started");
        Self(running)
    }

    /// Runs the command with the sandbox and without, and returns the difference.
    pub fn time_added(&mut self) -> f64 {
        self.0.lines.send("run");
        self.0.lines.receive().as_f64().expect("a time")
    }
}

/// It gets each approval at once.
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
