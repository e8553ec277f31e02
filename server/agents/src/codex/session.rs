//! The turns and streamed text of one `codex app-server` process.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::calls::{Calls, Reply};
use super::handshake::{self, Handshake, POLICY, Progress, REVIEWER, Step};
use crate::json::{fields, take, text};
use crate::rpc::{self, Failure, Message, Peer};
use crate::turn::{Input, Turn, from_countersign};
use crate::{Adapter, Ending, Heard, Order, Output, Setting};

enum Purpose {
    Handshake(Step),
    StartTurn,
    Steer(Input),
    /// A message for the model, with the response that waits until Codex has queued it.
    Explain {
        message: String,
        then: Option<(Value, Value)>,
    },
    Stop,
}

pub struct Session {
    setting: Setting,
    peer: Peer<Purpose>,
    handshake: Handshake,
    /// Known once the handshake has shown that the gate is in force.
    thread: Option<String>,
    /// The running turn of each thread. A subagent's may outlast the main one, and holds the user's turn open.
    running: BTreeMap<String, String>,
    /// A turn was asked for and has not been announced.
    starting: bool,
    /// Steering requests with no response yet. If one fails, its text is still to be sent.
    steering: usize,
    ending: Ending,
    turn: Turn,
    calls: Calls,
}

impl Session {
    pub fn new(setting: Setting) -> Self {
        Self {
            setting,
            peer: Peer::new(),
            handshake: Handshake::default(),
            thread: None,
            running: BTreeMap::new(),
            starting: false,
            steering: 0,
            ending: Ending::Completed,
            turn: Turn::default(),
            calls: Calls::default(),
        }
    }

    fn is_main(&self, thread: &str) -> bool {
        self.thread.as_deref() == Some(thread)
    }

    fn shake(&mut self, progress: Progress, out: &mut Output) {
        match progress {
            Progress::Ask(step, method, params) => {
                self.peer.request(Purpose::Handshake(step), method, params, out)
            }
            Progress::Failed(heard) => out.heard.push(heard),
            Progress::Done { thread } => {
                self.thread = Some(thread);
                self.send_due(out);
            }
        }
    }

    fn send_due(&mut self, out: &mut Output) {
        let Some(thread) = self.thread.clone() else { return };
        if self.starting || self.turn.is_interrupted() {
            return;
        }
        let Some(input) = self.turn.next() else { return };
        if self.running.contains_key(&thread) {
            return self.steer(&thread, encode(&input), Purpose::Steer(input), out);
        }
        self.starting = true;
        let params = json!({
            "threadId": thread,
            "input": encode(&input),
            "approvalPolicy": POLICY,
            "approvalsReviewer": REVIEWER,
            // With a sandbox of its own, Codex would run a blocked command again outside it.
            "sandboxPolicy": { "type": "externalSandbox", "networkAccess": "enabled" },
        });
        self.peer.request(Purpose::StartTurn, "turn/start", params, out);
    }

    fn steer(&mut self, thread: &str, input: Value, purpose: Purpose, out: &mut Output) {
        self.steering += 1;
        let turn = self.running.get(thread).cloned().unwrap_or_default();
        let params = json!({ "threadId": thread, "expectedTurnId": turn, "input": input });
        self.peer.request(purpose, "turn/steer", params, out);
    }

    fn explain(
        &mut self,
        thread: &str,
        message: String,
        then: Option<(Value, Value)>,
        out: &mut Output,
    ) {
        let input = encode(&Input { texts: vec![from_countersign(&message)], images: Vec::new() });
        self.steer(thread, input, Purpose::Explain { message, then }, out);
    }

    /// A response cannot carry a reason. Steered in first, it follows the tool's result in the next model request.
    fn reply(&mut self, Reply { id, result, message, thread }: Reply, out: &mut Output) {
        match message {
            Some(message) => self.explain(&thread, message, Some((id, result)), out),
            None => rpc::respond(&id, result, out),
        }
    }

    fn withdraw(&mut self, is_over: impl Fn(&str, &Value) -> bool, out: &mut Output) {
        self.calls.withdraw(is_over, out).iter().for_each(|news| self.turn.mention(news));
    }

    fn interrupt(&mut self, out: &mut Output) {
        self.turn.interrupt(out);
        self.withdraw(|_, _| true, out);
        for (thread, turn) in self.running.clone() {
            self.stop(&thread, &turn, out);
        }
        self.settle(out);
    }

    fn stop(&mut self, thread: &str, turn: &str, out: &mut Output) {
        self.peer.request(
            Purpose::Stop,
            "turn/interrupt",
            json!({ "threadId": thread, "turnId": turn }),
            out,
        );
        // An interrupt leaves commands running.
        self.peer.request(
            Purpose::Stop,
            "thread/backgroundTerminals/clean",
            json!({ "threadId": thread }),
            out,
        );
    }

    /// Ends the turn or goes on with it, if Codex has nothing left to do.
    fn settle(&mut self, out: &mut Output) {
        if self.running.is_empty() && !self.starting && self.steering == 0 {
            self.calls
                .finish_all(self.ending == Ending::Completed && !self.turn.is_interrupted(), out);
            self.turn.stopped(std::mem::take(&mut self.ending), out);
            self.send_due(out);
        }
    }

    fn on_response(&mut self, purpose: Purpose, outcome: Result<Value, Failure>, out: &mut Output) {
        match (purpose, outcome) {
            (Purpose::Handshake(step), outcome) => {
                let progress = self.handshake.advance(step, outcome, &self.setting, out);
                return self.shake(progress, out);
            }
            (Purpose::Stop, _) | (Purpose::StartTurn, Ok(_)) => return,
            (Purpose::StartTurn, Err(failure)) => {
                (self.starting, self.ending) = (false, Ending::Failed(failure.message));
            }
            (Purpose::Steer(input), outcome) => {
                self.steering -= 1;
                if outcome.is_err() {
                    self.turn.put_back(input);
                }
            }
            (Purpose::Explain { message, then }, outcome) => {
                self.steering -= 1;
                match (outcome, &then) {
                    (Ok(_), _) => {}
                    (Err(_), Some(_)) => self.turn.tell(&message),
                    (Err(_), None) => self.turn.mention(&message),
                }
                then.into_iter().for_each(|(id, result)| rpc::respond(&id, result, out));
            }
        }
        self.settle(out);
    }

    fn on_request(&mut self, id: Value, method: &str, params: &Value, out: &mut Output) {
        if self.turn.is_interrupted() || !self.turn.is_open() {
            return rpc::refuse(&id, "the turn is over", out);
        }
        let subagent = !self.is_main(text(&params["threadId"]));
        if let Some(reply) = self.calls.on_request(id, method, params, subagent, &self.setting, out)
        {
            self.reply(reply, out);
        }
    }

    fn on_notification(&mut self, method: &str, mut params: Value, out: &mut Output) {
        let thread = text(&params["threadId"]).to_owned();
        let is_main = self.is_main(&thread);
        match method {
            "turn/started" => self.on_turn_started(thread, text(&params["turn"]["id"]), out),
            "turn/completed" if self.running.remove(&thread).is_some() => {
                self.withdraw(|asker, _| asker == thread, out);
                if is_main {
                    self.ending = ending(&params["turn"]);
                }
                self.settle(out);
            }
            "item/started" => self.calls.on_started(&thread, take(&mut params, "item")),
            "item/completed" => self.on_item_completed(&thread, &params["item"], out),
            "item/agentMessage/delta" if is_main => {
                out.heard.push(Heard::TextDelta(text(&params["delta"]).into()))
            }
            "serverRequest/resolved" => self.withdraw(|_, id| *id == params["requestId"], out),
            "thread/tokenUsage/updated" if self.running.contains_key(&thread) => {
                let tokens =
                    |field: &str| params["tokenUsage"]["last"][field].as_u64().unwrap_or_default();
                out.heard.push(Heard::Used {
                    input_tokens: tokens("inputTokens"),
                    output_tokens: tokens("outputTokens"),
                    total_cost_usd: None,
                });
            }
            "thread/settings/updated" if !handshake::is_gated(&params["threadSettings"]) => {
                out.heard.push(Heard::Broken("stopped asking you before every call".into()));
            }
            "error" if is_main && params["willRetry"] == true => {
                out.heard.extend([
                    Heard::Text(String::new()),
                    Heard::Retrying(describe(&params["error"])),
                ]);
            }
            "warning" => out.heard.push(Heard::Notice(text(&params["message"]).into())),
            _ => {}
        }
    }

    fn on_turn_started(&mut self, thread: String, turn: &str, out: &mut Output) {
        self.starting &= !self.is_main(&thread);
        self.turn.begin(out);
        if self.turn.is_interrupted() {
            self.stop(&thread, turn, out);
        }
        self.running.insert(thread, turn.into());
        self.send_due(out);
    }

    fn on_item_completed(&mut self, thread: &str, item: &Value, out: &mut Output) {
        match text(&item["type"]) {
            "agentMessage" if self.is_main(thread) => {
                self.turn.said(text(&item["text"]).into(), out)
            }
            "contextCompaction" if self.is_main(thread) => {
                out.heard
                    .push(Heard::Notice("The agent summarised its context to make room.".into()));
            }
            _ => {
                if let Some(news) = self.calls.on_completed(thread, item, &self.setting, out) {
                    self.explain(thread, news, None, out);
                }
            }
        }
    }
}

impl Adapter for Session {
    fn start(&mut self, out: &mut Output) {
        self.shake(Handshake::begin(), out);
    }

    fn hear(&mut self, line: &[u8], out: &mut Output) {
        match self.peer.read(line, out) {
            Some(Message::Request { id, method, params }) => {
                self.on_request(id, &method, &params, out)
            }
            Some(Message::Notification { method, params }) => {
                self.on_notification(&method, params, out)
            }
            Some(Message::Response { purpose, outcome }) => self.on_response(purpose, outcome, out),
            None => {}
        }
    }

    fn skip(&mut self, start: &[u8], out: &mut Output) {
        rpc::skip(start, |method| method != "turn/completed", out);
    }

    fn tell(&mut self, order: Order, out: &mut Output) {
        match order {
            Order::Prompt(prompt) => {
                self.turn.add(prompt, out);
                self.send_due(out);
            }
            Order::Answer { id, answer, note } if self.turn.asked(&id) => {
                self.turn.answer_plan(answer, note, out);
                self.send_due(out);
            }
            Order::Answer { id, answer, note } => {
                if let Some(reply) = self.calls.answer(&id, answer, note, out) {
                    self.reply(reply, out);
                }
            }
            Order::VetService { ticket, script } => {
                out.heard.push(match self.calls.redeem(&script) {
                    Some(placeholder) => Heard::ScriptSettled { ticket, outcome: Ok(placeholder) },
                    None => Heard::ServiceVetted { ticket, is_users_own: false },
                })
            }
            Order::Interrupt => self.interrupt(out),
            Order::Diagnostics { .. } => {}
        }
    }
}

fn encode(input: &Input) -> Value {
    let images = input.images.iter().map(|image| {
        json!({ "type": "image", "url": format!("data:{};base64,{}", image.media_type, image.base64) })
    });
    images.chain(input.texts.iter().map(|text| json!({ "type": "text", "text": text }))).collect()
}

fn describe(error: &Value) -> String {
    format!("{} {}", text(&error["message"]), text(&error["additionalDetails"])).trim().into()
}

fn ending(turn: &Value) -> Ending {
    let (said, kind) = (describe(&turn["error"]), &turn["error"]["codexErrorInfo"]);
    let refused =
        kind == "unauthorized" || fields(kind).any(|(_, detail)| detail["httpStatusCode"] == 401);
    match text(&turn["status"]) {
        "completed" => Ending::Completed,
        "interrupted" => Ending::Interrupted,
        _ if refused => Ending::NotLoggedIn(said),
        _ => Ending::Failed(format!("{said} Nothing more runs until you send another prompt.")),
    }
}
