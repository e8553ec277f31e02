//! Chooses the hooks for a moment, has them started, and reads how each ends.

use std::collections::HashMap;
use std::path::PathBuf;

use countersign_core::hook::Outcome;
use countersign_core::visible;
use serde_json::Value;

use super::{Configured, Dialect, Moment, Notices, Reply, Tool, matches};
use crate::{Heard, Output, RequestId};

/// What a running hook is for.
#[derive(PartialEq)]
pub enum Purpose {
    /// The first of the steps that wait.
    Step,
    AfterTool,
    Asking(RequestId),
    /// Nothing waits for it.
    Background,
}

pub struct Runner {
    dialect: &'static Dialect,
    workspace: PathBuf,
    pub hooks: Vec<Configured>,
    pub notes: Vec<String>,
    running: HashMap<RequestId, (Configured, Purpose)>,
    started: u64,
    notices: Notices,
}

impl Runner {
    pub fn new(dialect: &'static Dialect, workspace: PathBuf) -> Self {
        let (hooks, notes, running, started, notices) = Default::default();
        Self { dialect, workspace, hooks, notes, running, started, notices }
    }

    pub fn moment_of(&self, hook: &Configured) -> Option<Moment> {
        self.dialect.events.iter().find(|it| it.0 == hook.event).map(|it| it.1)
    }

    /// Whether a hook is running that the next step must wait for.
    pub fn is_holding(&self) -> bool {
        self.running.values().any(|it| matches!(it.1, Purpose::Step | Purpose::AfterTool))
    }

    /// Returns the replies of the guards that cannot be run.
    pub fn start(
        &mut self,
        (moment, mut input): (Moment, Value),
        call: Option<(&RequestId, &Tool)>,
        out: &mut Output,
    ) -> Vec<(Configured, Reply)> {
        let source = input["source"].as_str().map(String::from);
        let names = call.map_or(Vec::from_iter(source.as_deref()), |it| it.1.names().collect());
        let is_meant = |it: &&Configured| {
            self.moment_of(it) == Some(moment)
                && (names.is_empty() || matches(&it.matcher, names.iter().copied()))
        };
        let hooks = Vec::from_iter(self.hooks.iter().filter(is_meant).cloned());
        let Some(first) = hooks.first() else { return Vec::new() };
        input["hook_event_name"] = first.event.clone().into();
        if let Some((id, tool)) = call {
            input["tool_name"] = tool.name.clone().into();
            input["tool_input"] = tool.input.clone();
            input["tool_use_id"] = id.0.clone().into();
        }
        (self.dialect.adapt_input)(moment, &mut input);

        let mut not_run = Vec::new();
        for hook in hooks {
            let purpose = match (moment, call) {
                _ if hook.is_in_background => Purpose::Background,
                (Moment::Asking, Some((id, _))) => Purpose::Asking(id.clone()),
                (Moment::AfterTool, _) => Purpose::AfterTool,
                (Moment::Done, _) => Purpose::Background,
                _ => Purpose::Step,
            };
            self.started += 1;
            let id = RequestId(format!("hook-{}", self.started));
            match (hook.job(id.clone(), &input, self.workspace.clone()), &hook.script) {
                (Some(mut job), _) => {
                    let after = call.filter(|_| moment == Moment::AfterTool);
                    job.after = after.map(|(id, _)| (id.clone(), String::new()));
                    out.heard.push(Heard::Hook(job));
                    self.running.insert(id, (hook, purpose));
                }
                (None, Err(why)) if moment == Moment::BeforeTool => {
                    let reply = Reply::read(Outcome::not_run(why.clone()), true);
                    not_run.push((hook, reply));
                }
                (None, _) => {}
            }
        }
        not_run
    }

    pub fn on_ended(
        &mut self,
        id: &RequestId,
        mut outcome: Outcome,
        out: &mut Output,
    ) -> Option<(Configured, Purpose, Reply)> {
        let (hook, purpose) = self.running.remove(id)?;
        let moment = self.moment_of(&hook);
        let can_block = purpose != Purpose::Background && moment != Some(Moment::Start);
        (self.dialect.adapt_outcome)(&mut outcome);
        let mut reply = Reply::read(outcome, can_block);
        let plain = std::mem::take(&mut reply.plain);
        match (self.dialect.is_plain_text_context, moment) {
            _ if plain.is_empty() => {}
            (true, Some(Moment::Start | Moment::Prompt)) => reply.context = plain,
            (true, _) => {}
            (false, _) => reply.message = Some(visible::headline(&plain, 600)),
        }
        self.notices.of_reply(&hook, &reply, out);
        reply.stops.take_if(|_| !can_block);
        Some((hook, purpose, reply))
    }

    pub fn withdraw(&mut self, is_over: impl Fn(&Purpose) -> bool, out: &mut Output) {
        let over = self.running.extract_if(|_, (_, purpose)| is_over(purpose));
        out.heard.extend(over.map(|(id, _)| Heard::HookWithdrawn(id)));
    }

    pub fn tell_of_left_out(&mut self, out: &mut Output) {
        let is_left_out = |it: &&Configured| it.script.is_err() || self.moment_of(it).is_none();
        let left_out = Vec::from_iter(self.hooks.iter().filter(is_left_out));
        self.notices.of_left_out(left_out.into_iter(), out);
        out.heard.extend(self.notes.drain(..).map(Heard::Notice));
    }
}
