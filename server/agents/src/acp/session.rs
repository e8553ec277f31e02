//! The prompts and streamed text of one ACP agent process.

use countersign_core::limits::{OPEN_CALLS, TEXT_BLOCK_BYTES};
use serde_json::{Value, from_value, json};

use super::calls::{self, Calls};
use super::handshake::{self, Handshake, NOT_LOGGED_IN, Step};
use super::login::Login;
use super::wire::{Notification, PromptResult, SessionEvent};
use super::{Dialect, McpServers};
use crate::hooks::{Checks, Guardable, Tool};
use crate::message::{self, tagged};
use crate::own_setup::servers::Servers;
use crate::rpc::{self, Failure, Message, Peer};
use crate::turn::{AgentPrompt, Turn};
use crate::{Adapter, Answer, Ending, Heard, Image, Order, Output, RequestId, Setting, is_command};

enum Purpose {
    Handshake(Step),
    Prompt,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Idle,
    Working,
    /// The prompt was cancelled by the user, or by us so that the agent hears of a rejection.
    Stopping,
}

pub struct Session {
    dialect: &'static Dialect,
    setting: Setting,
    refusal: Option<String>,
    peer: Peer<Purpose>,
    handshake: Handshake,
    /// Why the agent wants a login that has not been tried, and whether this turn has asked about that.
    login_due: Option<(String, bool)>,
    servers: Servers,
    /// The session's id, known once the handshake has shown that the gate is in force.
    id: Option<String>,
    state: State,
    turn: Turn,
    calls: Calls,
    streamed: String,
    /// Only one of these two is streaming.
    thought: String,
    cost_usd: Option<f64>,
}

impl Session {
    pub(super) fn new(dialect: &'static Dialect, setting: Setting, servers: McpServers) -> Self {
        Self {
            dialect,
            calls: Calls::new(dialect, &setting),
            turn: Turn::new(setting.was_planning),
            setting,
            refusal: None,
            peer: Peer::new(),
            handshake: Handshake::new(servers.for_session),
            login_due: None,
            servers: servers.started,
            id: None,
            state: State::Idle,
            streamed: String::new(),
            thought: String::new(),
            cost_usd: None,
        }
    }

    /// Makes the adapter report `why` and never start.
    pub fn refusing(self, why: String) -> Self {
        Self { refusal: Some(why), ..self }
    }

    /// Sends whatever nothing holds back any more. Every input ends here.
    fn proceed(&mut self, out: &mut Output) {
        if self.calls.is_overrun() {
            self.calls.finish_all(false, &mut self.turn, out);
            return out.heard.push(Heard::Broken(format!(
                "left more than {OPEN_CALLS} tool calls unfinished in one turn"
            )));
        }
        // A login may open a browser, so it waits for a prompt.
        if let Some((why, false)) = self.login_due.clone().filter(|_| self.turn.is_open()) {
            self.login_due = Some((why.clone(), true));
            match self.handshake.login.only_method() {
                Some(method) => self.log_in(method.into(), out),
                None => out.heard.push(self.handshake.login.question(&why)),
            }
        }
        if self.calls.can_reject() {
            // Cancelling would also kill an approved call, so then the reason waits for the prompt's end.
            if !self.dialect.stops_when_rejected && !self.calls.is_running_any() {
                self.cancel(out);
            }
            self.calls.reject(&mut self.turn, out);
        }
        // A second prompt would cancel the first with some agents.
        if self.id.is_some()
            && self.state == State::Idle
            && let Some(input) = self.turn.next()
        {
            self.prompt(input, out);
        }
    }

    fn log_in(&mut self, method: String, out: &mut Output) {
        self.login_due = None;
        out.heard.push(Heard::Retrying("Waiting for the agent to log in".into()));
        self.peer.advance(self.handshake.log_in(method), Purpose::Handshake, out);
    }

    fn on_login_chosen(&mut self, answer: &Answer, out: &mut Output) {
        let method = self.handshake.login.chosen(answer).map(String::from);
        out.heard.push(Heard::Finished {
            id: Login::id(),
            succeeded: method.is_some(),
            output: String::new(),
        });
        match method {
            Some(method) => self.log_in(method, out),
            None => out
                .heard
                .push(Heard::TurnEnded(Ending::NotLoggedIn("no way to log in was chosen".into()))),
        }
    }

    fn prompt(
        &mut self,
        AgentPrompt { mut texts, mut images, ids, .. }: AgentPrompt,
        out: &mut Output,
    ) {
        out.heard.extend(ids.into_iter().map(Heard::Delivered));
        if !self.handshake.takes_images && !std::mem::take(&mut images).is_empty() {
            let why = "This agent takes no images, so they were left out.";
            out.heard.push(Heard::Notice(why.into()));
        }
        // In a slash command's arguments, OpenCode reads any `@path` and runs any !`command` behind the gate.
        if texts.concat().trim_start_matches(is_space).starts_with('/') {
            for text in &mut texts {
                *text = text.replace('@', "@\u{200A}").replace("!`", "!\u{200A}`");
            }
        }
        let image =
            |it: Image| json!({ "type": "image", "mimeType": it.media_type, "data": it.base64 });
        let texts = texts.iter().map(|text| json!({ "type": "text", "text": text }));
        let prompt: Value = texts.chain(images.into_iter().map(image)).collect();
        let params = json!({ "sessionId": self.id, "prompt": prompt });
        self.peer.request(Purpose::Prompt, "session/prompt", params, out);
        self.state = State::Working;
    }

    fn cancel(&mut self, out: &mut Output) {
        self.state = State::Stopping;
        rpc::notify("session/cancel", json!({ "sessionId": self.id }), out);
    }

    fn interrupt(&mut self, out: &mut Output) {
        // ACP cannot cancel a login, so the process must go.
        if self.peer.unanswered().any(|it| matches!(it, Purpose::Handshake(Step::LogIn))) {
            return out
                .heard
                .push(Heard::TurnEnded(Ending::NotLoggedIn("the login was interrupted".into())));
        }
        self.turn.interrupt(out);
        if self.state == State::Idle {
            self.login_due = self.login_due.take().map(|(why, _)| (why, false));
            return self.turn.stopped(Ending::Interrupted, out);
        }
        self.cancel(out);
        // Some agents do not stop while a request is unanswered.
        self.calls.withdraw(&mut self.turn, out);
    }

    fn end_thought(&mut self, out: &mut Output) {
        if !self.thought.is_empty() {
            out.heard.push(Heard::Thinking(std::mem::take(&mut self.thought)));
        }
    }

    fn end_text(&mut self, out: &mut Output) {
        self.end_thought(out);
        if !self.streamed.is_empty() {
            self.turn.said(std::mem::take(&mut self.streamed), out);
        }
    }

    fn on_message(
        &mut self,
        message: Message<Purpose>,
        out: &mut Output,
    ) -> serde_json::Result<()> {
        match message {
            Message::Request { id, method, params } => self.on_request(id, &method, params, out),
            Message::Notification { method, params } if method == "session/update" => {
                let Notification { update } = from_value(params)?;
                if let Some(update) = tagged("sessionUpdate", update)? {
                    self.on_update(update, out);
                }
            }
            Message::Notification { .. } => {}
            Message::Response {
                purpose: Purpose::Handshake(Step::Session),
                outcome: Err(failure),
            } if failure.code == NOT_LOGGED_IN && self.handshake.login.is_possible() => {
                self.login_due = Some((failure.message, false));
                out.heard.push(Heard::LoggingIn);
            }
            Message::Response { purpose: Purpose::Handshake(step), outcome } => {
                let progress =
                    self.handshake.advance(step, outcome, self.dialect, &self.setting)?;
                self.id = self.peer.advance(progress, Purpose::Handshake, out);
            }
            Message::Response { purpose: Purpose::Prompt, outcome } => {
                self.on_prompt_over(outcome.map(|it| from_value(it).unwrap_or_default()), out)
            }
        }
        Ok(())
    }

    fn on_request(&mut self, id: Value, method: &str, params: Value, out: &mut Output) {
        match (method, self.state) {
            ("session/request_permission", State::Working) => {
                self.end_text(out);
                match from_value(params) {
                    Ok(request) => self.calls.on_request(id, request, out),
                    Err(cause) => rpc::refuse(&id, &message::denial(&cause), out),
                }
            }
            ("session/request_permission", _) => calls::cancel(&id, out),
            _ => rpc::unsupported(&id, out),
        }
    }

    fn on_update(&mut self, update: SessionEvent, out: &mut Output) {
        match update {
            SessionEvent::CurrentModeUpdate(modes) => {
                self.on_mode(Some(&modes.current_mode_id), out)
            }
            SessionEvent::ConfigOptionUpdate { config_options } => {
                self.on_mode(handshake::mode_in(&config_options), out)
            }
            // A session that is loaded replays its history.
            _ if self.state == State::Idle => {}
            SessionEvent::AgentThoughtChunk(chunk) => {
                if self.thought.is_empty() || self.thought.len() >= TEXT_BLOCK_BYTES {
                    self.end_text(out);
                }
                let delta = chunk.content.0.text.unwrap_or_default();
                self.thought.push_str(&delta);
                out.heard.push(Heard::ThinkingDelta(delta));
            }
            SessionEvent::Plan { entries } => out.heard.push(message::tasks(&entries)),
            SessionEvent::AgentMessageChunk(chunk) => {
                self.end_thought(out);
                if chunk.meta.reset {
                    self.streamed.clear();
                    out.heard.push(Heard::Text(String::new()));
                }
                let delta = chunk.content.0.text.unwrap_or_default();
                self.streamed.push_str(&delta);
                out.heard.push(Heard::TextDelta(delta));
                if self.streamed.len() >= TEXT_BLOCK_BYTES {
                    self.end_text(out);
                }
            }
            SessionEvent::ToolCall(call) => {
                self.end_text(out);
                self.calls.on_announced(call, &mut self.turn, out);
            }
            SessionEvent::ToolCallUpdate(call) => {
                self.end_text(out);
                self.calls.on_update(call, &mut self.turn, out);
            }
            SessionEvent::UsageUpdate { cost, used, size } => {
                self.cost_usd = (cost.currency == "USD").then_some(cost.amount).or(self.cost_usd);
                out.heard.push(Heard::Filled { used: *used, size: *size });
            }
        }
    }

    fn on_mode(&self, mode: Option<&str>, out: &mut Output) {
        let mode = mode.filter(|_| self.id.is_some());
        out.heard.extend(mode.and_then(|mode| handshake::check_mode(mode, self.dialect)));
    }

    fn on_prompt_over(&mut self, outcome: Result<PromptResult, Failure>, out: &mut Output) {
        let was_cancelled = std::mem::replace(&mut self.state, State::Idle) == State::Stopping;
        self.end_text(out);
        let usage = outcome.as_ref().ok().and_then(|result| result.usage.as_ref());
        out.heard.extend(usage.map(|usage| usage.costing(self.cost_usd)));
        let ending = if was_cancelled { Ending::Completed } else { ending(outcome) };
        self.calls.finish_all(ending == Ending::Completed && !was_cancelled, &mut self.turn, out);
        self.turn.stopped(ending, out);
    }
}

impl Adapter for Session {
    fn refusal(&self) -> Option<&str> {
        self.refusal.as_deref()
    }

    fn start(&mut self, out: &mut Output) {
        self.peer.advance(Handshake::begin(), Purpose::Handshake, out);
    }

    fn hear(&mut self, line: &[u8], out: &mut Output) {
        // Some agents print a banner or log lines, which cannot be requests.
        if !line.trim_ascii_start().starts_with(b"{") {
            return;
        }
        if let Some(message) = self.peer.read(line, out)
            && let Err(cause) = self.on_message(message, out)
        {
            return out.heard.push(message::malformed(cause));
        }
        self.proceed(out);
    }

    fn skip(&mut self, start: &[u8], out: &mut Output) {
        rpc::skip(start, |method| method == "session/update", out);
    }

    fn tell(&mut self, order: Order, out: &mut Output) {
        match order {
            Order::Prompt(prompt) if is_command(&prompt.text) => self.turn.add_command(prompt, out),
            Order::Prompt(prompt) => self.turn.add(prompt, out),
            Order::Answer { id, answer, .. } if id == Login::id() => {
                self.on_login_chosen(&answer, out)
            }
            Order::Answer { id, answer, note } if self.turn.asked(&id) => {
                self.turn.answer_plan(answer, note, out)
            }
            Order::Answer { id, answer, note } => {
                self.calls.answer(&id, answer, note, &mut self.turn, out)
            }
            Order::VetService { ticket, script, .. } => match self.state {
                State::Working if !Servers::is_meant(&script) => {
                    self.calls.on_script(ticket, &script, out)
                }
                _ => out.heard.push(self.servers.vet(ticket, &script)),
            },
            Order::Shown(_) | Order::HookStarted(..) | Order::HookEnded(..) => {}
            Order::Plan(is_on) => self.turn.set_planning(is_on),
            Order::Recall(prompt) => self.turn.recall(prompt, out),
            Order::Interrupt => self.interrupt(out),
            Order::Diagnostics { .. } => {}
        }
        self.proceed(out);
    }
}

impl Guardable for Session {
    fn checks(&self) -> Checks {
        (self.dialect.checks)(&self.setting)
    }

    fn hook_input(&self) -> Value {
        json!({ "session_id": self.id, "cwd": self.setting.workspace.to_string_lossy() })
    }

    fn tool_of(&self, id: &RequestId) -> Option<Tool> {
        self.calls.tool_of(id)
    }

    fn tell_model(&mut self, text: &str, is_urgent: bool, out: &mut Output) {
        self.turn.remark(text, is_urgent, out);
        self.proceed(out);
    }
}

/// What JavaScript trims.
fn is_space(character: char) -> bool {
    character.is_whitespace() || character == '\u{feff}'
}

fn ending(outcome: Result<PromptResult, Failure>) -> Ending {
    let why = match outcome {
        Ok(result) => match result.stop_reason.as_str() {
            "cancelled" => return Ending::Interrupted,
            "max_tokens" => "The model ran out of room.".into(),
            "max_turn_requests" => "The agent reached its limit of steps for one turn.".into(),
            "refusal" => "The model refused to go on.".into(),
            _ => return Ending::Completed,
        },
        Err(Failure { code: NOT_LOGGED_IN | 401, message }) => return Ending::NotLoggedIn(message),
        Err(failure) => failure.message,
    };
    Ending::Failed(format!("{why} Nothing more runs until you send another prompt."))
}
