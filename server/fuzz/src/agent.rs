//! The agents' decoders: whatever an agent prints, it is sent only JSON lines, and no consent that was not given.
//!
//! The first line of the input holds words that choose the setting. Each later line is printed by the agent, unless
//! it is a JSON list that starts with an order, such as `["deny", "Not now."]`. An answer is for the oldest request.

use std::collections::VecDeque;

use countersign_agents::{
    ACP, Adapter, Answer, Call, Heard, Image, Kind, Order, Output, Prompt, RequestId, Rewrite,
    Setting, kind,
};
use countersign_core::action::{Action, Mode};
use serde_json::Value;

/// What each proposed edit is tried on.
const FILES: &[&str] = &[
    "",
    "one\ntwo\n“é”\ntwo",
    r#"{"nbformat":4,"nbformat_minor":5,"cells":[{"id":"c","cell_type":"code","source":["one"]}]}"#,
];

pub fn claude(input: &[u8]) {
    converse(&["claude"], input);
}

pub fn codex(input: &[u8]) {
    converse(&["codex"], input);
}

pub fn acp(input: &[u8]) {
    converse(&["generic", "gemini", "opencode"], input);
}

/// Returns how many times the agent was told to go ahead.
fn converse(kinds: &[&str], input: &[u8]) -> usize {
    let mut lines = input.split(|byte| *byte == b'\n');
    let choices = String::from_utf8_lossy(lines.next().unwrap_or_default());
    let name = kinds.iter().find(|name| choices.contains(*name)).unwrap_or(&kinds[0]);
    let mut talk = Talk::new(kind(name).unwrap_or(ACP), &choices);
    talk.step(|adapter, out| adapter.start(out));
    for line in lines {
        if talk.is_broken {
            break;
        }
        talk.take(line);
    }
    talk.consents
}

struct Talk {
    adapter: Box<dyn Adapter>,
    waiting: VecDeque<RequestId>,
    /// The options that an ACP agent has offered for saying no.
    refusals: Vec<Value>,
    approvals: usize,
    consents: usize,
    is_broken: bool,
}

impl Talk {
    fn new(kind: &Kind, choices: &str) -> Self {
        let chosen = |word: &str| choices.contains(word).then(|| word.to_owned());
        let setting = Setting {
            workspace: "/w".into(),
            home: "/home/dev".into(),
            environment: Default::default(),
            model: chosen("model"),
            resume: chosen("resume"),
            resume_at: None,
            list: |_| Vec::new(),
            credentials: Vec::new(),
            trusted: chosen("trusted").is_some(),
            origin: "/w".into(),
            trusts_origin: false,
            was_planning: false,
            resolve: |_| None,
            unreadable: Vec::new(),
            offers_diagnostics: true,
            delegates: vec!["codex".into()],
            mode: Mode::Confirm,
            arguments: Vec::new(),
            shell: "/bin/bash".into(),
            shell_wrapper: "/run/shell".into(),
            shell_front: "/run/bash".into(),
            scratch: "/run/agent".into(),
            read: |_| None,
            explain_output: |output| output.contains("denied").then(|| "It was blocked.".into()),
        };
        Self {
            adapter: (kind.launch)(setting).adapter,
            waiting: VecDeque::new(),
            refusals: Vec::new(),
            approvals: 0,
            consents: 0,
            is_broken: false,
        }
    }

    fn take(&mut self, line: &[u8]) {
        let message: Value = serde_json::from_slice(line).unwrap_or_default();
        let Some(verb) = message[0].as_str() else {
            self.note_request(&message);
            return self.step(|adapter, out| adapter.hear(line, out));
        };
        let text = message[1].as_str().unwrap_or_default();
        match self.order(verb, text.into()) {
            Some(order) => self.step(|adapter, out| adapter.tell(order, out)),
            None if verb == "skip" => self.step(|adapter, out| adapter.skip(text.as_bytes(), out)),
            None => {}
        }
    }

    fn note_request(&mut self, message: &Value) {
        let options = message["params"]["options"].as_array().into_iter().flatten();
        let refusals = options.filter(|option| option["kind"] == "reject_once");
        self.refusals.extend(refusals.map(|option| option["optionId"].clone()));
        // This call comes back to Countersign's own tool, and meets the gate there.
        self.approvals += usize::from(
            message["request"]["tool_name"] == "mcp__countersign__delegate"
                && message["request"]["mcp_server"]["source"] == "sdk",
        );
    }

    fn order(&mut self, verb: &str, text: String) -> Option<Order> {
        let note = Some(text.clone()).filter(|text| !text.is_empty());
        let answer = match verb {
            "prompt" | "plan" => {
                let mode = if verb == "plan" { Mode::Plan } else { Mode::Confirm };
                let images = vec![Image { media_type: "image/png", base64: "AA==".into() }];
                return Some(Order::Prompt(Prompt { text, images, mode, ..Prompt::default() }));
            }
            "interrupt" => return Some(Order::Interrupt),
            "script" => {
                return Some(Order::VetService { ticket: 1, script: text, cwd: "/w".into() });
            }
            "diagnostics" => {
                return Some(Order::Diagnostics { id: self.waiting.pop_front()?, text });
            }
            "deny" => Answer::Deny { message: text },
            "allow" => Answer::Allow,
            "written" => Answer::Written,
            "run" => Answer::Run { placeholder: text },
            "read" => Answer::ReadAs { text },
            "search" => Answer::SearchWithout { globs: vec![text] },
            "answer" => Answer::Answers(vec![text]),
            "amend" => Answer::Plan { amended: note.clone() },
            "result" => Answer::Result { text },
            _ => return None,
        };
        let id = self.waiting.pop_front()?;
        self.approvals += usize::from(verb != "deny");
        Some(Order::Answer { id, answer, note })
    }

    fn step(&mut self, act: impl FnOnce(&mut dyn Adapter, &mut Output)) {
        let mut out = Output::default();
        act(&mut *self.adapter, &mut out);
        for line in out.lines {
            assert!(!line.contains('\n'));
            // What an agent nested to the parser's limit may be sent back one level deeper.
            match serde_json::from_str(&line) {
                Ok(sent) => self.consents += usize::from(self.is_consent(&sent)),
                Err(cause) => assert!(cause.to_string().contains("recursion limit"), "{line}"),
            }
            assert!(self.consents <= self.approvals, "nobody approved {line}");
        }
        for heard in out.heard {
            match heard {
                Heard::Request { id, call, .. } | Heard::Coming(id, call) => {
                    examine(&call);
                    self.waiting.push_back(id);
                }
                Heard::WantsDiagnostics { id, .. } => self.waiting.push_back(id),
                Heard::ScriptSettled { outcome: Ok(_), .. } => assert!(self.approvals > 0),
                Heard::Broken(_) | Heard::SessionLost => self.is_broken = true,
                _ => {}
            }
        }
    }

    fn is_consent(&self, sent: &Value) -> bool {
        let (result, chosen) = (&sent["result"], &sent["result"]["outcome"]);
        sent["response"]["response"]["behavior"] == "allow"
            || result["decision"] == "accept"
            || result["action"] == "accept"
            || chosen["outcome"] == "selected" && !self.refusals.contains(&chosen["optionId"])
    }
}

fn examine(call: &Call) {
    match call {
        Call::Edit { path, rewrite } | Call::Move { path, rewrite, .. } => {
            assert!(path.is_absolute(), "{call:?}");
            try_out(&**rewrite);
        }
        Call::Delete { path }
        | Call::Read { path, .. }
        | Call::Other(Action::Command { cwd: path, .. }) => assert!(path.is_absolute(), "{call:?}"),
        Call::Elevated { action, .. } | Call::Other(action) => {
            assert!(!action.title("/w".as_ref()).contains('\n'))
        }
    }
}

fn try_out(rewrite: &dyn Rewrite) {
    let _ = rewrite.apply(None);
    for file in FILES {
        let _ = rewrite.apply(Some(file));
        rewrite.is_exact(file.as_bytes());
    }
}

/// A seed that stopped at the handshake would leave the decoder unexplored.
#[test]
fn every_seed_gets_as_far_as_an_approved_call() {
    for (target, kinds) in [
        ("claude", &["claude"][..]),
        ("codex", &["codex"]),
        ("acp", &["generic", "gemini", "opencode"]),
    ] {
        for seed in crate::tests::seeds(target) {
            assert!(converse(kinds, &seed) > 0, "{}", String::from_utf8_lossy(&seed));
        }
    }
}
