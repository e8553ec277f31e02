//! JSON-RPC with one message on each line, as Codex and ACP agents speak it.

use std::collections::HashMap;

use countersign_core::action::Choice;
use serde_json::{Value, json};

use crate::message::{self, Lenient, structs};
use crate::{Heard, Output};

const METHOD_NOT_FOUND: i64 = -32601;
const REFUSED: i64 = -32600;

pub enum Message<Purpose> {
    Request { id: Value, method: String, params: Value },
    Notification { method: String, params: Value },
    Response { purpose: Purpose, outcome: Result<Value, Failure> },
}

pub struct Failure {
    pub code: i64,
    pub message: String,
}

/// What follows a step of a handshake.
pub enum Progress<Step> {
    Next(Step, &'static str, Value),
    Done { session: String, version: String, models: Vec<Choice> },
    Failed(Heard),
}

impl<Step> Progress<Step> {
    pub fn broken(why: String) -> Self {
        Self::Failed(Heard::Broken(why))
    }
}

structs! { "camelCase":
    #[serde(default)]
    struct Line { id: Value, method: Option<String>, params: Value, result: Value, error: Option<Lenient<Error>> }
    struct Error { code: Lenient<i64>, message: Lenient<String>, data: Lenient<ErrorData> }
    struct ErrorData { details: String }
}

/// Remembers what each request of ours was for.
pub struct Peer<Purpose> {
    sent: u64,
    waiting: HashMap<u64, Purpose>,
}

impl<Purpose> Peer<Purpose> {
    pub fn new() -> Self {
        Self { sent: 0, waiting: HashMap::new() }
    }

    pub fn request(&mut self, purpose: Purpose, method: &str, params: Value, out: &mut Output) {
        self.sent += 1;
        self.waiting.insert(self.sent, purpose);
        out.send(json!({ "jsonrpc": "2.0", "id": self.sent, "method": method, "params": params }));
    }

    /// What the requests that have no response yet were for.
    pub fn unanswered(&self) -> impl Iterator<Item = &Purpose> {
        self.waiting.values()
    }

    /// Acts on a handshake's progress, and returns the session's id once the handshake is done.
    pub fn advance<Step>(
        &mut self,
        progress: Progress<Step>,
        purpose: fn(Step) -> Purpose,
        out: &mut Output,
    ) -> Option<String> {
        match progress {
            Progress::Next(step, method, params) => {
                self.request(purpose(step), method, params, out)
            }
            Progress::Failed(heard) => out.heard.push(heard),
            Progress::Done { session, version, models } => {
                out.heard.push(Heard::Ready { version, models, commands: Vec::new() });
                out.heard.push(Heard::Session(session.clone()));
                return Some(session);
            }
        }
        None
    }

    pub fn read(&mut self, bytes: &[u8], out: &mut Output) -> Option<Message<Purpose>> {
        let Ok(Line { id, method, params, result, error }) =
            serde_json::from_slice(&message::without_half_characters(bytes))
        else {
            out.heard.push(message::outside_protocol(bytes));
            return None;
        };
        Some(match method {
            Some(method) if id.is_null() => Message::Notification { method, params },
            Some(method) => Message::Request { id, method, params },
            None => Message::Response {
                purpose: self.waiting.remove(&id.as_u64()?)?,
                outcome: error.map_or(Ok(result), |error| Err(Failure::new(&error))),
            },
        })
    }
}

impl Failure {
    fn new(error: &Error) -> Self {
        let message = format!("{} {}", *error.message, error.data.details);
        Self { code: *error.code, message: message.trim().into() }
    }
}

/// Answers a request of which only the start is known. Only a notification, as `is_notification` tells, can be lost.
pub fn skip(start: &[u8], is_notification: fn(&str) -> bool, out: &mut Output) {
    const PARAMS: &[u8] = br#","params""#;
    let head = start
        .windows(PARAMS.len())
        .position(|window| window == PARAMS)
        .and_then(|end| serde_json::from_slice(&[&start[..end], b"}"].concat()).ok());
    match head {
        Some(Line { id, method: Some(_), .. }) if !id.is_null() => {
            refuse(&id, message::TOO_LARGE, out);
        }
        Some(Line { method: Some(method), .. }) if is_notification(&method) => {}
        _ => out.heard.push(Heard::Broken("sent a message too large to read or answer".into())),
    }
}

pub fn notify(method: &str, params: Value, out: &mut Output) {
    out.send(json!({ "jsonrpc": "2.0", "method": method, "params": params }));
}

pub fn respond(id: &Value, result: Value, out: &mut Output) {
    out.send(json!({ "jsonrpc": "2.0", "id": id, "result": result }));
}

pub fn refuse(id: &Value, why: &str, out: &mut Output) {
    fail(id, REFUSED, why, out);
}

pub fn unsupported(id: &Value, out: &mut Output) {
    fail(id, METHOD_NOT_FOUND, message::UNSUPPORTED, out);
}

fn fail(id: &Value, code: i64, message: &str, out: &mut Output) {
    out.send(json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": message } }));
}
