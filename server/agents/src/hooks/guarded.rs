//! Applies the user's hooks and rules for an agent that cannot be left to do so, to what passes between it and the gate.
//!
//! Codex's own hooks could approve a call, and its rules never see a command's text. Gemini CLI runs no hook around a tool
//! when it speaks ACP. Prompts, requests and the turn's end wait here, in order, until the hooks before them are over.

use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};

use countersign_core::action::{Action, Mode};
use countersign_core::hook::Outcome;
use countersign_core::visible;
use serde_json::{Value, json};

use super::runner::{Purpose, Runner};
use super::{Checks, Configured, Dialect, Guardable, Moment, Reply, Tool};
use crate::own_setup::rules::{Effect, Rules};
use crate::settings::fields;
use crate::{
    Adapter, Answer, COMPACT, Call, Ending, Heard, Order, Output, Prompt, RequestId, Setting,
};

enum Step {
    Prompt(Prompt),
    /// A [`Heard::Request`].
    Request(Heard),
    End,
}

struct OpenCall {
    tool: Tool,
    summary: String,
    is_command: bool,
    is_allowed: bool,
}

impl OpenCall {
    fn new(tool: Tool, call: &Call, workspace: &Path) -> Self {
        let subject = match call {
            Call::Other(Action::Command { line: text, .. } | Action::Fetch { url: text }) => {
                text.clone()
            }
            _ => call
                .path()
                .map(|it| visible::path(it.strip_prefix(workspace).unwrap_or(it)))
                .unwrap_or_default(),
        };
        let summary =
            format!("{} {}", tool.name, visible::headline(&subject, 200)).trim_end().into();
        let is_command = matches!(call, Call::Other(Action::Command { .. }));
        Self { tool, summary, is_command, is_allowed: false }
    }
}

pub struct Guarded<A> {
    agent: A,
    runner: Runner,
    workspace: PathBuf,
    /// `None` until the agent is ready.
    rules: Option<Rules>,
    steps: VecDeque<Step>,
    /// What the first step's hooks have said. `None` until they are started.
    replies: Option<Vec<(Configured, Reply)>>,
    calls: HashMap<RequestId, OpenCall>,
    /// It goes with the next prompt that no hook blocks and the user does not take back.
    standing: Vec<String>,
    /// What the hooks for the start are told of it, until they have run.
    start: Option<&'static str>,
    is_agent_working: bool,
    /// A hook has sent the model back to work in this turn.
    was_sent_back: bool,
    last_prompt: String,
    last_message: String,
}

impl<A: Guardable> Guarded<A> {
    pub fn new(
        dialect: &'static Dialect,
        setting: Setting,
        agent: impl FnOnce(Setting) -> A,
    ) -> Self {
        Self {
            runner: Runner::new(dialect, setting.workspace.clone()),
            workspace: setting.workspace.clone(),
            start: Some(if setting.resume.is_some() { "resume" } else { "startup" }),
            agent: agent(setting),
            rules: None,
            steps: VecDeque::new(),
            standing: Vec::new(),
            replies: None,
            calls: HashMap::new(),
            is_agent_working: false,
            was_sent_back: false,
            last_prompt: String::new(),
            last_message: String::new(),
        }
    }

    /// Every call of the agent's adapter goes through here.
    fn drive(&mut self, out: &mut Output, act: impl FnOnce(&mut A, &mut Output)) {
        let mut own = Output::default();
        act(&mut self.agent, &mut own);
        out.lines.append(&mut own.lines);
        for heard in own.heard {
            self.on_heard(heard, out);
        }
    }

    fn on_heard(&mut self, heard: Heard, out: &mut Output) {
        match &heard {
            Heard::Ready { .. } => {
                let Checks { hooks, rules, notes } = self.agent.checks();
                (self.runner.hooks, self.runner.notes, self.rules) = (hooks, notes, Some(rules));
            }
            Heard::TurnBegan => self.is_agent_working = true,
            Heard::Text(text) if !text.is_empty() => self.last_message.clone_from(text),
            Heard::Request { id, call, .. } => {
                let open = |tool| (id.clone(), OpenCall::new(tool, call, &self.workspace));
                self.calls.extend(self.agent.tool_of(id).map(open));
                return self.steps.push_back(Step::Request(heard));
            }
            Heard::Withdrawn(id) => _ = self.forget(id, out),
            Heard::Finished { id, succeeded, output } => {
                // A command that fails has still run.
                let has_run = |it: &OpenCall| it.is_allowed && (*succeeded || it.is_command);
                if let Some(OpenCall { tool, .. }) = self.forget(id, out).filter(has_run) {
                    let input = json!({ "tool_response": output });
                    self.run(Moment::AfterTool, input, Some((id, &tool)), out);
                }
            }
            Heard::TurnEnded(Ending::Completed) => {
                self.is_agent_working = false;
                return self.steps.push_back(Step::End);
            }
            Heard::TurnEnded(_) => {
                self.is_agent_working = false;
                self.give_up(out);
            }
            _ => {}
        }
        out.heard.push(heard);
    }

    fn forget(&mut self, id: &RequestId, out: &mut Output) -> Option<OpenCall> {
        let is_its =
            |it: &Step| matches!(it, Step::Request(Heard::Request { id: own, .. }) if own == id);
        self.remove_step(is_its, out);
        self.calls.remove(id)
    }

    fn remove_step(&mut self, is_it: impl Fn(&Step) -> bool, out: &mut Output) -> bool {
        let place = self.steps.iter().position(is_it);
        if place == Some(0) {
            self.replies = None;
            self.runner.withdraw(|purpose| *purpose == Purpose::Step, out);
        }
        place.and_then(|it| self.steps.remove(it)).is_some()
    }

    fn give_up(&mut self, out: &mut Output) {
        self.runner.withdraw(|purpose| *purpose != Purpose::Background, out);
        (self.steps, self.replies, self.was_sent_back) = Default::default();
        self.calls.clear();
    }

    /// Starts the hooks for a moment.
    fn run(
        &mut self,
        moment: Moment,
        own: Value,
        call: Option<(&RequestId, &Tool)>,
        out: &mut Output,
    ) {
        let mut input = self.agent.hook_input();
        for (name, value) in fields(&own) {
            input[name] = value.clone();
        }
        let not_run = self.runner.start((moment, input), call, out);
        if let Some(replies) = &mut self.replies {
            replies.extend(not_run);
        }
    }

    fn on_hook_ended(&mut self, id: &RequestId, outcome: Outcome, out: &mut Output) {
        let Some((hook, purpose, reply)) = self.runner.on_ended(id, outcome, out) else { return };
        match purpose {
            _ if reply.stops.is_some() => {
                out.heard.push(Heard::Notice(format!("{} ended the turn.", hook.subject())));
                self.interrupt(out);
            }
            Purpose::Step => self.replies.get_or_insert_default().push((hook, reply)),
            Purpose::AfterTool => {
                out.heard.extend(reply.notice(&hook, None).map(Heard::Notice));
                self.pass_on(&hook, &reply, out);
            }
            Purpose::Asking(call) if self.calls.get(&call).is_some_and(|it| !it.is_allowed) => {
                self.deny_if_blocked(&call, &[(hook, reply)], out);
            }
            Purpose::Asking(_) | Purpose::Background => {}
        }
    }

    /// Tells the model what a hook has for it.
    fn pass_on(&mut self, hook: &Configured, reply: &Reply, out: &mut Output) {
        let said = reply.objection.iter().chain([&reply.context]).filter(|it| !it.is_empty());
        if let Some(said) = visible::joined(said.cloned(), "\n") {
            let text = format!("A {} hook says: {said}", hook.event);
            let is_urgent = reply.objection.is_some() || self.is_agent_working;
            self.drive(out, |agent, out| agent.tell_model(&text, is_urgent, out));
        }
    }

    /// Takes the steps that nothing holds back any more. Every input ends here.
    fn proceed(&mut self, out: &mut Output) {
        while self.rules.is_some()
            && !self.runner.is_holding()
            && let Some(step) = self.steps.pop_front()
        {
            match (self.replies.take(), step) {
                (None, step) => {
                    self.replies = Some(Vec::new());
                    self.begin(&step, out);
                    self.steps.push_front(step);
                }
                (Some(replies), Step::Prompt(prompt)) => self.send_prompt(prompt, &replies, out),
                (Some(replies), Step::Request(request)) => self.raise(request, &replies, out),
                (Some(replies), Step::End) => self.end_turn(&replies, out),
            }
        }
    }

    fn begin(&mut self, step: &Step, out: &mut Output) {
        match step {
            Step::Prompt(prompt) => {
                if let Some(source) = self.start {
                    self.runner.tell_of_left_out(out);
                    self.run(Moment::Start, json!({ "source": source }), None, out);
                }
                if prompt.text.trim() != COMPACT {
                    self.run(Moment::Prompt, json!({ "prompt": prompt.text }), None, out);
                }
            }
            Step::Request(Heard::Request { id, .. }) => self.run_for(Moment::BeforeTool, id, out),
            Step::End if self.is_last_step() && !self.was_compacting() => {
                self.run(Moment::Stop, self.ending(), None, out)
            }
            Step::Request(_) | Step::End => {}
        }
    }

    fn run_for(&mut self, moment: Moment, id: &RequestId, out: &mut Output) {
        if let Some(tool) = self.calls.get(id).map(|it| it.tool.clone()) {
            self.run(moment, json!({}), Some((id, &tool)), out);
        }
    }

    /// The model has done no work then, for a hook to check or announce.
    fn was_compacting(&self) -> bool {
        self.last_prompt.trim() == COMPACT
    }

    fn is_last_step(&self) -> bool {
        self.steps.is_empty() && !self.is_agent_working
    }

    fn ending(&self) -> Value {
        json!({ "prompt": self.last_prompt, "last_assistant_message": self.last_message, "stop_hook_active": self.was_sent_back })
    }

    fn send_prompt(
        &mut self,
        mut prompt: Prompt,
        replies: &[(Configured, Reply)],
        out: &mut Output,
    ) {
        self.start = None;
        for (hook, reply) in replies.iter().filter(|it| !it.1.context.is_empty()) {
            match self.runner.moment_of(hook) {
                Some(Moment::Start) => self.standing.push(reply.context.clone()),
                _ => prompt.context.push(reply.context.clone()),
            }
        }
        let Some(notice) =
            replies.iter().find_map(|(hook, it)| it.notice(hook, Some("the prompt")))
        else {
            self.last_prompt.clone_from(&prompt.text);
            prompt.standing = std::mem::take(&mut self.standing);
            return self.drive(out, |agent, out| agent.tell(Order::Prompt(prompt), out));
        };
        out.heard.push(Heard::Notice(notice));
        out.heard.extend(
            prompt.ids.into_iter().map(|prompt| Heard::Recalled { prompt, was_in_time: true }),
        );
        out.heard.extend(self.is_last_step().then_some(Heard::TurnEnded(Ending::Completed)));
    }

    fn raise(&mut self, mut request: Heard, replies: &[(Configured, Reply)], out: &mut Output) {
        let Heard::Request { id, call, caveats, must_ask, .. } = &mut request else { return };
        if self.deny_if_blocked(id, replies, out) {
            return;
        }
        let mut doubts = Vec::from_iter(replies.iter().filter_map(|(hook, it)| it.doubt(hook)));
        for (hook, reply) in replies {
            let changes = [&reply.specific["updatedInput"], &reply.specific["tool_input"]];
            match (changes.into_iter().find(|it| it.is_object()), &mut *call) {
                (None, _) => {}
                // The gate sees the command as it has been changed, and grants that.
                (Some(changed), Call::Other(Action::Command { line, .. })) => {
                    *line = changed["command"].as_str().unwrap_or(line).into()
                }
                (Some(_), _) => doubts.push(format!(
                    "{} would have changed this call, and Countersign can change only a command.",
                    hook.subject()
                )),
            }
            self.pass_on(hook, reply, out);
        }
        let ruling = self.rules.as_ref().zip(self.calls.get(id));
        match ruling.and_then(|(rules, open)| {
            Some((rules.judge(&open.tool, call, &self.workspace)?, &open.summary))
        }) {
            Some(((Effect::Deny, rule), call)) => {
                out.heard
                    .push(Heard::Notice(format!("The agent's own rule `{rule}` refused {call}")));
                return self.deny(id, format!("The user's rule `{rule}` forbids this call."), out);
            }
            Some(((Effect::Ask, rule), _)) => {
                doubts.push(format!("The agent's own rule `{rule}` covers this call."))
            }
            Some(((Effect::Allow, _), _)) | None => {}
        }
        *must_ask |= !doubts.is_empty();
        caveats.append(&mut doubts);
        out.heard.push(request);
    }

    fn deny_if_blocked(
        &mut self,
        id: &RequestId,
        replies: &[(Configured, Reply)],
        out: &mut Output,
    ) -> bool {
        let blocking =
            replies.iter().find_map(|(hook, it)| Some((hook, it, it.objection.as_ref()?)));
        let Some((hook, reply, why)) = blocking else { return false };
        out.heard.extend(
            reply.notice(hook, self.calls.get(id).map(|it| &*it.summary)).map(Heard::Notice),
        );
        self.deny(id, format!("A {} hook blocked this call: {why}", hook.event), out);
        true
    }

    fn deny(&mut self, id: &RequestId, message: String, out: &mut Output) {
        let order = Order::Answer { id: id.clone(), answer: Answer::Deny { message }, note: None };
        self.drive(out, |agent, out| agent.tell(order, out));
    }

    fn end_turn(&mut self, replies: &[(Configured, Reply)], out: &mut Output) {
        for (hook, reply) in replies {
            out.heard.extend(reply.notice(hook, None).map(Heard::Notice));
            self.was_sent_back |= reply.objection.is_some();
            self.pass_on(hook, reply, out);
        }
        if self.is_last_step() {
            if !self.was_compacting() {
                self.run(Moment::Done, self.ending(), None, out);
            }
            self.was_sent_back = false;
            out.heard.push(Heard::TurnEnded(Ending::Completed));
        }
    }

    fn interrupt(&mut self, out: &mut Output) {
        let is_held_here = !self.is_agent_working && !self.steps.is_empty();
        self.give_up(out);
        match is_held_here {
            true => out.heard.push(Heard::TurnEnded(Ending::Interrupted)),
            false => self.drive(out, |agent, out| agent.tell(Order::Interrupt, out)),
        }
    }
}

impl<A: Guardable> Adapter for Guarded<A> {
    fn refusal(&self) -> Option<&str> {
        self.agent.refusal()
    }

    fn start(&mut self, out: &mut Output) {
        self.drive(out, A::start);
    }

    fn hear(&mut self, line: &[u8], out: &mut Output) {
        self.drive(out, |agent, out| agent.hear(line, out));
        self.proceed(out);
    }

    fn skip(&mut self, start: &[u8], out: &mut Output) {
        self.drive(out, |agent, out| agent.skip(start, out));
    }

    fn tell(&mut self, order: Order, out: &mut Output) {
        match &order {
            Order::Answer { id, answer, .. } if !matches!(answer, Answer::Deny { .. }) => {
                self.calls.entry(id.clone()).and_modify(|it| it.is_allowed = true);
            }
            Order::Plan(is_on) => {
                for step in &mut self.steps {
                    if let Step::Prompt(prompt) = step {
                        prompt.mode = if *is_on { Mode::Plan } else { Mode::Confirm };
                    }
                }
            }
            _ => {}
        }
        match order {
            Order::Prompt(mut prompt) => {
                self.standing.append(&mut prompt.standing);
                self.steps.push_back(Step::Prompt(prompt));
            }
            Order::Shown(id) => self.run_for(Moment::Asking, &id, out),
            Order::HookEnded(id, outcome) => self.on_hook_ended(&id, outcome, out),
            Order::Interrupt => self.interrupt(out),
            Order::Recall(prompt)
                if self.remove_step(
                    |it| matches!(it, Step::Prompt(own) if own.ids == [prompt]),
                    out,
                ) =>
            {
                out.heard.push(Heard::Recalled { prompt, was_in_time: true });
                self.steps.extend(self.is_last_step().then_some(Step::End));
            }
            order => self.drive(out, |agent, out| agent.tell(order, out)),
        }
        self.proceed(out);
    }
}
