//! The agent's side of stream-json, as far as the script needs it.

use std::io::{self, BufRead, Write};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::script;

/// Serves turns on standard input and output until the input ends.
pub fn run() -> io::Result<()> {
    let mut cli = Cli { input: io::stdin().lock(), calls: 0, planning: false };
    loop {
        let message = match cli.receive() {
            Ok(message) => message,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            Err(error) => return Err(error),
        };
        if message["type"] == "user" {
            cli.turn()?;
        }
    }
}

pub struct Cli {
    input: io::StdinLock<'static>,
    calls: u64,
    pub planning: bool,
}

impl Cli {
    fn turn(&mut self) -> io::Result<()> {
        send(json!({ "type": "system", "subtype": "session_state_changed", "state": "running" }))?;
        let reason = match script::play(self) {
            Ok(()) => "completed",
            Err(error) if error.kind() == io::ErrorKind::Interrupted => "aborted_tools",
            Err(error) => return Err(error),
        };
        send(json!({ "type": "result", "is_error": false, "terminal_reason": reason }))?;
        send(json!({ "type": "system", "subtype": "session_state_changed", "state": "idle" }))
    }

    pub fn say(&mut self, text: &str) -> io::Result<()> {
        for word in text.split_inclusive(' ') {
            send(json!({ "type": "stream_event", "event": { "delta": { "text": word } } }))?;
        }
        send(
            json!({ "type": "assistant", "message": { "content": [{ "type": "text", "text": text }] } }),
        )
    }

    /// Asks, then runs the tool with the input that was allowed. The inner error is a denial or the tool's failure.
    pub fn call(&mut self, tool: &str, input: Value) -> io::Result<Result<String, String>> {
        self.calls += 1;
        let id = format!("demo-{}", self.calls);
        let request = json!({ "subtype": "can_use_tool", "tool_name": tool, "input": input, "tool_use_id": id });
        send(json!({ "type": "control_request", "request_id": id, "request": request }))?;
        let answer = loop {
            let message = self.receive()?;
            if message["response"]["request_id"] == id {
                break message["response"]["response"].clone();
            }
        };
        let result = match answer["behavior"].as_str() {
            Some("allow") => use_tool(tool, answer.get("updatedInput").unwrap_or(&input))
                .map_err(|it| it.to_string()),
            _ => Err(answer["message"].as_str().unwrap_or_default().to_owned()),
        };
        let (Ok(content) | Err(content)) = &result;
        let block = json!({ "type": "tool_result", "tool_use_id": id, "content": content, "is_error": result.is_err() });
        send(json!({ "type": "user", "message": { "content": [block] } }))?;
        Ok(result)
    }

    /// The next message. Control requests are answered on the way, and an interrupt is an error of that kind.
    fn receive(&mut self) -> io::Result<Value> {
        let mut line = String::new();
        self.input.read_line(&mut line)?;
        let message: Value = serde_json::from_str(&line)?;
        if message["type"] == "control_request" {
            let body = json!({ "hooks_applied": true, "hook_on_failure_supported": true });
            let response = json!({ "subtype": "success", "request_id": message["request_id"], "response": body });
            send(json!({ "type": "control_response", "response": response }))?;
        }
        match message["request"]["subtype"].as_str() {
            Some("interrupt") => return Err(io::ErrorKind::Interrupted.into()),
            Some("set_permission_mode") => self.planning = message["request"]["mode"] == "plan",
            _ => {}
        }
        Ok(message)
    }
}

pub fn send(message: Value) -> io::Result<()> {
    writeln!(io::stdout(), "{message}")
}

fn use_tool(tool: &str, input: &Value) -> io::Result<String> {
    let field = |name: &str| input[name].as_str().unwrap_or_default();
    match tool {
        "Read" => std::fs::read_to_string(field("file_path")),
        "Write" => std::fs::write(field("file_path"), field("content"))
            .map(|()| "The file was written.".into()),
        "Bash" => {
            let wrapper = std::env::var_os("CLAUDE_CODE_SHELL_PREFIX")
                .ok_or(io::Error::other("no shell wrapper"))?;
            let ran = Command::new(wrapper).arg(field("command")).stdin(Stdio::null()).output()?;
            let printed = String::from_utf8_lossy(&[ran.stdout, ran.stderr].concat()).into_owned();
            if ran.status.success() { Ok(printed) } else { Err(io::Error::other(printed)) }
        }
        _ => {
            let answers =
                input["answers"].as_object().into_iter().flat_map(|answers| answers.values());
            Ok(answers.filter_map(Value::as_str).collect())
        }
    }
}
