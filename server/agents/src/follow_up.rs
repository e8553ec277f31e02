//! Stands in for an agent, to run one command of Countersign's own choosing through the gate, the sandbox and undo.
//!
//! Its prompt is the command. Its process is a shell that hands one placeholder to the wrapper, and prints the status.

use std::path::PathBuf;

use countersign_core::action::Action;

use crate::{
    ACP, Adapter, Answer, Call, Ending, Heard, Kind, Launch, Order, Output, RequestId, Setting,
};

pub const FOLLOW_UP: &Kind = &Kind {
    name: "Countersign",
    program: Some("sh"),
    token_variables: &[],
    wraps_commands: true,
    may_edit_unasked: false,
    launch,
    ..*ACP
};

const SCRIPT: &str =
    r#"while IFS= read -r line; do "$0" "$line" </dev/null >/dev/null 2>&1; echo $?; done"#;

fn launch(setting: Setting) -> Launch {
    Launch {
        arguments: vec!["-c".into(), SCRIPT.into(), setting.shell_wrapper.to_string_lossy().into()],
        environment: setting.environment,
        files: Vec::new(),
        prelude: "",
        adapter: Box::new(Session { cwd: setting.workspace, is_running: false }),
    }
}

struct Session {
    cwd: PathBuf,
    is_running: bool,
}

fn id() -> RequestId {
    RequestId("follow-up".into())
}

impl Adapter for Session {
    fn start(&mut self, out: &mut Output) {
        out.heard.push(Heard::Ready {
            version: String::new(),
            models: Vec::new(),
            commands: Vec::new(),
        });
    }

    fn hear(&mut self, line: &[u8], out: &mut Output) {
        let succeeded = line.trim_ascii() == b"0";
        out.heard.push(Heard::Finished { id: id(), succeeded, output: String::new() });
        out.heard.push(Heard::TurnEnded(match succeeded {
            true => Ending::Completed,
            false => Ending::Failed(
                "The command after the landing failed, so the project may lack what it makes."
                    .into(),
            ),
        }));
    }

    fn skip(&mut self, _: &[u8], _: &mut Output) {}

    fn tell(&mut self, order: Order, out: &mut Output) {
        match order {
            Order::Prompt(prompt) => {
                let action =
                    Action::Command { line: prompt.text, cwd: self.cwd.clone(), description: None };
                out.heard.push(Heard::request(id(), Call::Other(action), None));
            }
            Order::Answer { answer: Answer::Run { placeholder }, .. } => {
                self.is_running = true;
                out.lines.push(placeholder);
            }
            Order::Answer { .. } => out.heard.push(Heard::TurnEnded(Ending::Interrupted)),
            Order::Interrupt if !self.is_running => {
                out.heard.push(Heard::TurnEnded(Ending::Interrupted))
            }
            _ => {}
        }
    }
}
