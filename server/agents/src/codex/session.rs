//! The turns and streamed text of one `codex app-server` process.

use std::collections::BTreeMap;

use countersign_core::event::CallOutcome;
use serde::Deserialize;
use serde_json::{Value, json};

use super::calls::{Calls, Response};
use super::handshake::{self, Handshake, POLICY, Progress, REVIEWER, Step};
use super::own_setup;
use super::wire::{
    self, EndedTurn, ErrorInfo, Item, Notification, Origin, Subject, TokenUsage, Work,
};
use crate::hooks::{Checks, Guardable, Tool};
use crate::message::{self, Lenient, variant};
use crate::rpc::{self, Failure, Message, Peer};
use crate::turn::{AgentPrompt, Turn, from_countersign};
use crate::{Adapter, COMPACT, Ending, Heard, Order, Output, RequestId, Setting, SubagentNews};

/// A request's id, and its result.
type Reply = (Value, Value);

enum Purpose {
    Handshake(Step),
    /// With the ids of its prompts.
    StartTurn(Vec<u64>),
    Steer(AgentPrompt),
    /// A message for the model, with the response that waits until Codex has queued it.
    Explain {
        message: String,
        then: Option<Reply>,
    },
    Stop,
}

pub struct Session {
    setting: Setting,
    peer: Peer<Purpose>,
    handshake: Handshake,
    /// The main thread, known once the handshake has shown that the gate is in force.
    thread: Option<String>,
    /// The running turn of each thread. A subagent's may outlast the main one, and holds the user's turn open.
    running: BTreeMap<String, String>,
    /// The latest of the main thread.
    turn_id: String,
    /// A turn was asked for and has not been announced.
    starting: bool,
    /// The user has asked for the context to be summarised, which is a turn of its own.
    is_compaction_due: bool,
    /// The explanations that Codex has queued, by their names. It drops them if its turn is cut off.
    unread: Vec<(String, String)>,
    explanations: u64,
    ending: Ending,
    turn: Turn,
    calls: Calls,
}

impl Session {
    pub fn new(setting: Setting) -> Self {
        Self {
            turn: Turn::new(setting.was_planning),
            setting,
            peer: Peer::new(),
            handshake: Handshake::default(),
            thread: None,
            running: BTreeMap::new(),
            turn_id: String::new(),
            starting: false,
            is_compaction_due: false,
            unread: Vec::new(),
            explanations: 0,
            ending: Ending::Completed,
            calls: Calls::default(),
        }
    }

    fn is_main(&self, thread: &str) -> bool {
        self.thread.as_deref() == Some(thread)
    }

    fn send_due(&mut self, out: &mut Output) {
        let Some(thread) = self.thread.clone() else { return };
        if self.starting || self.turn.is_interrupted() {
            return;
        }
        if std::mem::take(&mut self.is_compaction_due) {
            self.starting = true;
            let (purpose, params) = (Purpose::StartTurn(Vec::new()), json!({ "threadId": thread }));
            return self.peer.request(purpose, "thread/compact/start", params, out);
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
        self.peer.request(Purpose::StartTurn(input.ids), "turn/start", params, out);
    }

    fn steer(&mut self, thread: &str, input: Value, purpose: Purpose, out: &mut Output) {
        let turn = self.running.get(thread).cloned().unwrap_or_default();
        let mut params = json!({ "threadId": thread, "expectedTurnId": turn, "input": input });
        // The name comes back on the message's item, when the model gets it.
        match &purpose {
            Purpose::Steer(AgentPrompt { ids, .. }) if !ids.is_empty() => {
                params["clientUserMessageId"] = json!(ids).to_string().into()
            }
            Purpose::Explain { message, .. } if self.is_main(thread) => {
                self.explanations += 1;
                let name = format!("explanation-{}", self.explanations);
                params["clientUserMessageId"] = name.clone().into();
                self.unread.push((name, message.clone()));
            }
            _ => {}
        }
        self.peer.request(purpose, "turn/steer", params, out);
    }

    fn explain(&mut self, thread: &str, message: String, then: Option<Reply>, out: &mut Output) {
        let input =
            AgentPrompt { texts: vec![from_countersign(&message)], ..AgentPrompt::default() };
        self.steer(thread, encode(&input), Purpose::Explain { message, then }, out);
    }

    /// A response cannot carry a reason. A reason that is steered in first follows the tool's result in the next model request.
    fn respond(&mut self, Response { id, result, message, thread }: Response, out: &mut Output) {
        match message {
            Some(message) => self.explain(&thread, message, Some((id, result)), out),
            None => rpc::respond(&id, result, out),
        }
    }

    fn interrupt(&mut self, out: &mut Output) {
        self.is_compaction_due = false;
        self.turn.interrupt(out);
        self.calls.withdraw(|_, _| true, &mut self.turn, out);
        for (thread, turn) in self.running.clone() {
            self.stop(&thread, &turn, out);
        }
        self.go_on_if_idle(out);
    }

    fn stop(&mut self, thread: &str, turn: &str, out: &mut Output) {
        let params = json!({ "threadId": thread, "turnId": turn });
        self.peer.request(Purpose::Stop, "turn/interrupt", params, out);
    }

    /// Ends the turn or goes on with it, if Codex has nothing left to do.
    fn go_on_if_idle(&mut self, out: &mut Output) {
        // If a steering request fails, its text is still to be sent.
        let steers = |it: &Purpose| matches!(it, Purpose::Steer(_) | Purpose::Explain { .. });
        if self.running.is_empty() && !self.starting && !self.peer.unanswered().any(steers) {
            let is_interrupted = self.ending == Ending::Interrupted || self.turn.is_interrupted();
            self.calls.finish_all(!is_interrupted, out);
            for (_, message) in std::mem::take(&mut self.unread) {
                if self.ending != Ending::Completed {
                    self.turn.mention(&message);
                }
            }
            self.turn.stopped(std::mem::take(&mut self.ending), out);
            self.send_due(out);
        }
    }

    fn on_response(&mut self, purpose: Purpose, outcome: Result<Value, Failure>, out: &mut Output) {
        if let (Purpose::Explain { message, .. }, Err(_)) = (&purpose, &outcome) {
            self.unread.retain(|(_, queued)| queued != message);
        }
        match (purpose, outcome) {
            (Purpose::Handshake(step), outcome) => {
                let progress = self.handshake.advance(step, outcome, &self.setting, out);
                let progress =
                    progress.unwrap_or_else(|it| Progress::Failed(message::malformed(it)));
                self.thread = self.peer.advance(progress, Purpose::Handshake, out);
                return self.send_due(out);
            }
            (Purpose::Stop, _) => return,
            (Purpose::StartTurn(ids), Ok(_)) => {
                return out.heard.extend(ids.into_iter().map(Heard::Delivered));
            }
            (Purpose::StartTurn(_), Err(failure)) => {
                (self.starting, self.ending) = (false, Ending::Failed(failure.message));
            }
            (Purpose::Steer(input), Err(_)) => self.turn.put_back(input),
            (Purpose::Explain { message, then: Some((id, result)) }, outcome) => {
                if outcome.is_err() {
                    self.turn.tell(&message);
                }
                rpc::respond(&id, result, out);
            }
            (Purpose::Explain { message, then: None }, Err(_)) => self.turn.mention(&message),
            (Purpose::Steer(_) | Purpose::Explain { .. }, Ok(_)) => {}
        }
        self.go_on_if_idle(out);
    }

    /// Codex takes an error for a denial.
    fn on_request(&mut self, id: Value, method: &str, params: &Value, out: &mut Output) {
        if self.turn.is_interrupted() || !self.turn.is_open() {
            return rpc::refuse(&id, "the turn is over", out);
        }
        let (request, subject) = match (variant(method, params), Subject::deserialize(params)) {
            (Ok(Some(request)), Ok(subject)) => (request, subject),
            (Ok(None), _) => return rpc::unsupported(&id, out),
            (Err(why), _) | (_, Err(why)) => return rpc::refuse(&id, &message::denial(&why), out),
        };
        let subagent = Some(subject.thread_id.clone()).filter(|it| !self.is_main(it));
        let response = self.calls.on_request(id, request, subject, subagent, &self.setting, out);
        if let Some(response) = response {
            self.respond(response, out);
        }
    }

    fn on_notification(
        &mut self,
        method: &str,
        params: Value,
        out: &mut Output,
    ) -> serde_json::Result<()> {
        let thread = Origin::deserialize(&params).unwrap_or_default().thread_id.0;
        let is_main = self.is_main(&thread);
        let Some(notification) = variant(method, params)? else { return Ok(()) };
        match notification {
            Notification::TurnStarted { turn } => self.on_turn_started(thread, &turn.id, out),
            Notification::TurnCompleted { turn } => {
                let Some(id) = self.running.remove(&thread) else { return Ok(()) };
                self.calls.withdraw(|asker, _| asker == thread, &mut self.turn, out);
                if is_main {
                    self.ending = ending(&turn);
                    out.heard.push(Heard::Reached(id));
                } else {
                    let outcome = match ending(&turn) {
                        Ending::Completed => CallOutcome::Done,
                        Ending::Interrupted => CallOutcome::Interrupted,
                        _ => CallOutcome::Failed,
                    };
                    out.heard.push(Heard::Subagent(thread, SubagentNews::Ended(outcome)));
                }
                self.go_on_if_idle(out);
            }
            Notification::ItemStarted { item } => self.calls.on_started(thread, Item::read(item)?),
            Notification::ItemCompleted { item } => {
                self.on_item_completed(&thread, Item::read(item)?, out)
            }
            Notification::TextDelta { delta } if is_main => {
                out.heard.push(Heard::TextDelta(delta.0))
            }
            Notification::ThinkingDelta { delta } if is_main => {
                out.heard.push(Heard::ThinkingDelta(delta.0))
            }
            Notification::ThinkingPart { summary_index } if is_main && *summary_index > 0 => {
                out.heard.push(Heard::ThinkingDelta("\n\n".into()))
            }
            Notification::Plan { plan } if is_main => out.heard.push(message::tasks(&plan)),
            Notification::Rerouted { from_model, to_model } => {
                out.heard.push(Heard::swapped(&from_model, &to_model))
            }
            // Each subagent starts the servers again.
            Notification::McpServer { name, status }
                if *status == "failed" && self.running.keys().all(|it| self.is_main(it)) =>
            {
                out.heard.push(Heard::server_failed(&name, "did not start"))
            }
            Notification::Resolved { request_id } => {
                self.calls.withdraw(|_, id| *id == request_id, &mut self.turn, out)
            }
            Notification::Used { token_usage } if self.running.contains_key(&thread) => {
                let TokenUsage { last, model_context_window: size } = &*token_usage;
                let used = last.input_tokens.saturating_add(*last.output_tokens);
                out.heard.push(last.costing(None));
                out.heard.extend(is_main.then_some(Heard::Filled { used, size: size.0 }));
            }
            Notification::Settings { thread_settings }
                if !handshake::is_gated(&thread_settings) =>
            {
                out.heard.push(Heard::Broken("stopped asking you before every call".into()));
            }
            Notification::Error { error, will_retry } if is_main && *will_retry => {
                out.heard.extend([Heard::Text(String::new()), Heard::Retrying(describe(&error))]);
            }
            Notification::Warning { message } => out.heard.push(Heard::Notice(message.0)),
            _ => {}
        }
        Ok(())
    }

    fn on_item_completed(&mut self, thread: &str, item: Item, out: &mut Output) {
        let said = |text, is_thinking| {
            Heard::Subagent(thread.into(), SubagentNews::Said { text, is_thinking })
        };
        match item.work {
            Some(Work::AgentMessage { text }) if self.is_main(thread) => self.turn.said(text, out),
            Some(Work::AgentMessage { text }) => out.heard.push(said(text, false)),
            Some(Work::Reasoning { summary }) => {
                let text = summary.join("\n\n");
                out.heard.push(if self.is_main(thread) {
                    Heard::Thinking(text)
                } else {
                    said(text, true)
                });
            }
            Some(Work::UserMessage { client_id }) => {
                self.unread.retain(|(name, _)| Some(name) != client_id.as_ref());
                let ids = client_id.0.and_then(|it| serde_json::from_str::<Vec<u64>>(&it).ok());
                out.heard.extend(ids.into_iter().flatten().map(Heard::Delivered));
            }
            Some(Work::CollabAgentToolCall {
                receiver_thread_ids,
                prompt: Lenient(Some(task)),
            }) => {
                let titled = |it| Heard::Subagent(it, SubagentNews::Titled(task.clone()));
                out.heard.extend(receiver_thread_ids.0.into_iter().map(titled));
            }
            Some(Work::ContextCompaction {}) if self.is_main(thread) => {
                out.heard.push(Heard::Compacted)
            }
            _ => {
                if let Some(news) = self.calls.on_completed(thread, item, &self.setting, out) {
                    self.explain(thread, news, None, out);
                }
            }
        }
    }

    fn on_turn_started(&mut self, thread: String, turn: &str, out: &mut Output) {
        if self.is_main(&thread) {
            (self.starting, self.turn_id) = (false, turn.into());
        }
        self.turn.begin(out);
        if self.turn.is_interrupted() {
            self.stop(&thread, turn, out);
        }
        self.running.insert(thread, turn.into());
        self.send_due(out);
    }
}

impl Adapter for Session {
    fn start(&mut self, out: &mut Output) {
        self.peer.advance(Handshake::begin(), Purpose::Handshake, out);
    }

    fn hear(&mut self, line: &[u8], out: &mut Output) {
        match self.peer.read(line, out) {
            Some(Message::Request { id, method, params }) => {
                self.on_request(id, &method, &params, out)
            }
            Some(Message::Notification { method, params }) => {
                let outcome = self.on_notification(&method, params, out);
                out.heard.extend(outcome.err().map(message::malformed));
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
            Order::Prompt(prompt) if prompt.text.trim() == COMPACT && !self.turn.is_open() => {
                for text in prompt.standing.iter().chain(&prompt.context) {
                    self.turn.mention(text);
                }
                self.is_compaction_due = true;
                self.turn.begin(out);
                self.send_due(out);
            }
            Order::Shown(_) | Order::HookStarted(..) | Order::HookEnded(..) => {}
            Order::Plan(is_on) => self.turn.set_planning(is_on),
            Order::Recall(prompt) => self.turn.recall(prompt, out),
            Order::Prompt(prompt) => {
                self.turn.add(prompt, out);
                self.send_due(out);
            }
            Order::Answer { id, answer, note } if self.turn.asked(&id) => {
                self.turn.answer_plan(answer, note, out);
                self.send_due(out);
            }
            Order::Answer { id, answer, note } => {
                if let Some(response) = self.calls.answer(&id, answer, note, out) {
                    self.respond(response, out);
                }
            }
            Order::VetService { ticket, script, .. } => {
                out.heard.push(match self.calls.redeem(&script) {
                    Some(placeholder) => Heard::ScriptSettled { ticket, outcome: Ok(placeholder) },
                    None => self.handshake.servers.vet(ticket, &script),
                })
            }
            Order::Interrupt => self.interrupt(out),
            Order::Diagnostics { .. } => {}
        }
    }
}

impl Guardable for Session {
    fn checks(&self) -> Checks {
        own_setup::checks(&self.setting, &self.handshake.hooks)
    }

    fn hook_input(&self) -> Value {
        json!({
            "session_id": self.thread,
            "turn_id": self.turn_id,
            "transcript_path": self.handshake.transcript,
            "cwd": self.setting.workspace.to_string_lossy(),
            "model": self.handshake.model,
            "permission_mode": "default",
        })
    }

    fn tool_of(&self, id: &RequestId) -> Option<Tool> {
        self.calls.tool_of(id)
    }

    fn tell_model(&mut self, text: &str, is_urgent: bool, out: &mut Output) {
        self.turn.remark(text, is_urgent, out);
        self.send_due(out);
    }
}

fn encode(input: &AgentPrompt) -> Value {
    let images = input.images.iter().map(|image| {
        json!({ "type": "image", "url": format!("data:{};base64,{}", image.media_type, image.base64) })
    });
    images.chain(input.texts.iter().map(|text| json!({ "type": "text", "text": text }))).collect()
}

fn describe(error: &wire::Error) -> String {
    let message = error.message.as_deref().unwrap_or_default();
    format!("{message} {}", *error.additional_details).trim().into()
}

fn ending(turn: &EndedTurn) -> Ending {
    let said = describe(&turn.error);
    let refused = turn.error.codex_error_info.as_ref().is_some_and(|info| match info {
        ErrorInfo::Named(name) => name == "unauthorized",
        ErrorInfo::Detailed(it) => it.values().any(|http| http.http_status_code == Some(401)),
    });
    match turn.status.as_str() {
        "completed" => Ending::Completed,
        "interrupted" => Ending::Interrupted,
        _ if refused => Ending::NotLoggedIn(said),
        _ => Ending::Failed(format!("{said} Nothing more runs until you send another prompt.")),
    }
}
