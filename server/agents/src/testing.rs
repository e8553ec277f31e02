//! Drives an adapter with made-up lines, for the cases that a real agent cannot be made to produce.

use serde_json::{Value, json};

use crate::{Adapter, Answer, Heard, Kind, Order, Output, Prompt, RequestId, Setting};

pub const WRAPPER: &str = "/run/cs/countersign-shell";

pub fn setting() -> Setting {
    Setting {
        workspace: "/w".into(),
        home: "/home/dev".into(),
        environment: Default::default(),
        model: None,
        resume: None,
        resume_at: None,
        list: |_| Vec::new(),
        credentials: Vec::new(),
        trusted: false,
        origin: "/w".into(),
        trusts_origin: false,
        was_planning: false,
        resolve: |_| None,
        unreadable: Vec::new(),
        offers_diagnostics: false,
        delegates: Vec::new(),
        mode: Default::default(),
        arguments: Vec::new(),
        shell: "/bin/bash".into(),
        shell_wrapper: WRAPPER.into(),
        shell_front: "/run/cs/front/bash".into(),
        scratch: "/run/cs/agent".into(),
        read: |_| None,
        explain_output: |_| None,
    }
}

/// Each step replaces `heard` and `sent` with what it caused.
pub struct Rig {
    adapter: Box<dyn Adapter>,
    pub heard: Vec<Heard>,
    pub sent: Vec<Value>,
    /// The id of the adapter's latest request.
    latest: Value,
}

impl Rig {
    pub fn start(kind: &Kind, setting: Setting) -> Self {
        let mut rig = Self {
            adapter: (kind.launch)(setting).adapter,
            heard: vec![],
            sent: vec![],
            latest: Value::Null,
        };
        rig.step(|adapter, out| adapter.start(out));
        rig
    }

    pub fn step(&mut self, act: impl FnOnce(&mut dyn Adapter, &mut Output)) -> &mut Self {
        let mut out = Output::default();
        act(&mut *self.adapter, &mut out);
        self.heard = out.heard;
        self.sent = out.lines.iter().map(|line| serde_json::from_str(line).unwrap()).collect();
        if let Some(request) =
            self.sent.iter().rfind(|it| it["id"].is_number() && it["method"].is_string())
        {
            self.latest = request["id"].clone();
        }
        self
    }

    pub fn hear(&mut self, message: Value) -> &mut Self {
        self.step(|adapter, out| adapter.hear(message.to_string().as_bytes(), out))
    }

    pub fn notify(&mut self, method: &str, params: Value) -> &mut Self {
        self.hear(json!({ "method": method, "params": params }))
    }

    pub fn respond(&mut self, result: Value) -> &mut Self {
        self.hear(json!({ "id": self.latest, "result": result }))
    }

    pub fn fail(&mut self, code: i64, message: &str) -> &mut Self {
        self.hear(json!({ "id": self.latest, "error": { "code": code, "message": message } }))
    }

    pub fn tell(&mut self, order: Order) -> &mut Self {
        self.step(|adapter, out| adapter.tell(order, out))
    }

    pub fn prompt(&mut self, text: &str) -> &mut Self {
        self.tell(Order::Prompt(Prompt { text: text.into(), ..Prompt::default() }))
    }

    pub fn answer(&mut self, id: &RequestId, answer: Answer) -> &mut Self {
        self.tell(Order::Answer { id: id.clone(), answer, note: None })
    }

    #[track_caller]
    pub fn requests<const N: usize>(&self) -> [RequestId; N] {
        let id = |heard: &Heard| {
            if let Heard::Request { id, .. } = heard { Some(id.clone()) } else { None }
        };
        self.heard.iter().filter_map(id).collect::<Vec<_>>().try_into().unwrap()
    }

    /// Asserts that the latest step heard or sent each of these.
    #[track_caller]
    pub fn shows(&mut self, parts: &[&str]) -> &mut Self {
        let all = format!("{:?} {}", self.heard, json!(self.sent));
        parts.iter().for_each(|part| assert!(all.contains(part), "{part} is not in {all}"));
        self
    }

    #[track_caller]
    pub fn lacks(&mut self, part: &str) -> &mut Self {
        let all = format!("{:?} {}", self.heard, json!(self.sent));
        assert!(!all.contains(part), "{part} is in {all}");
        self
    }
}

pub fn deny(message: &str) -> Answer {
    Answer::Deny { message: message.into() }
}
