//! The user's hooks, which Countersign runs in the CLI's place.
//!
//! The CLI's own hooks stay off, as one could approve a call. It calls back where it would have run each, and gets only
//! the part of the hook's answer that cannot loosen the gate.

mod answer;
mod condition;
mod configured;
mod env_file;
mod kinds;
pub mod managed;

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use configured::{ClaudeHook, InForce};
use countersign_core::hook::Outcome;
use serde_json::{Value, json};

use super::calls::Calls;
use super::wire;
use crate::hooks::{self, Notices, Reply};
use crate::settings::text;
use crate::{Heard, Hook, Output, RequestId, Setting};

const BEFORE_TOOL: &str = "PreToolUse";
const ASKING: &str = "PermissionRequest";
const PROMPT: &str = "UserPromptSubmit";
/// The CLI has no callback for its first start, so these hooks run with the next prompt.
const START: &str = "SessionStart";
/// The events at which an objection has no effect.
const CANNOT_BLOCK: [&str; 8] = [
    START,
    "CwdChanged",
    "InstructionsLoaded",
    "Notification",
    "PostCompact",
    "SessionEnd",
    "StopFailure",
    "SubagentStart",
];
/// Begins a callback's name. The hook's place in the list follows.
const CALLBACK: &str = "hook-";
/// Begins the id of a request for the model's verdict. The callback's id follows.
const VERDICT: &str = "verdict-";
/// How much longer the CLI waits than a hook may take, so that it is Countersign that gives up.
const SPARE_SECONDS: u64 = 60;

pub struct Hooks {
    configured: Vec<ClaudeHook>,
    workspace: PathBuf,
    home: PathBuf,
    /// What began the context that the model has now.
    start: &'static str,
    /// The hooks that are not to run again: those for that start, and those that run once.
    done: HashSet<usize>,
    used_skills: HashSet<String>,
    /// The callbacks that are not answered yet, by their id.
    open: BTreeMap<String, Callback>,
    notices: Notices,
}

struct Callback {
    hook: usize,
    /// `None` once it has been answered, as it is at once for a hook in the background.
    control_id: Option<Value>,
    call: String,
    /// A hook for a request, until the user is asked.
    held: Option<Hook>,
}

impl Hooks {
    pub fn new(setting: &Setting) -> Self {
        Self {
            configured: configured::all(setting),
            workspace: setting.workspace.clone(),
            home: setting.home.clone(),
            start: if setting.resume.is_some() { "resume" } else { "startup" },
            done: HashSet::new(),
            used_skills: HashSet::new(),
            open: BTreeMap::new(),
            notices: Notices::default(),
        }
    }

    /// Adds to the handshake's callbacks.
    pub fn register(&self, callbacks: &mut Value) {
        for (place, hook) in self.configured.iter().enumerate().filter(|it| it.1.has_callback()) {
            let hook = &hook.common;
            let seconds = hook.patience.as_secs().saturating_add(SPARE_SECONDS);
            let mut entry =
                json!({ "hookCallbackIds": [format!("{CALLBACK}{place}")], "timeout": seconds });
            let event = if hook.event == START { PROMPT } else { &hook.event };
            if hook.event != START && !hook.matcher.is_empty() {
                entry["matcher"] = hook.matcher.clone().into();
            }
            if event == BEFORE_TOOL {
                entry["onFailure"] = "block".into();
            }
            match callbacks[event].as_array_mut() {
                Some(entries) => entries.push(entry),
                None => callbacks[event] = json!([entry]),
            }
        }
    }

    /// Whether a hook could have a say in a call before it runs.
    pub fn may_guard_calls(&self) -> bool {
        self.configured.iter().any(|it| [BEFORE_TOOL, ASKING].contains(&&*it.common.event))
    }

    pub fn switch_off(&mut self) {
        self.configured.clear();
    }

    /// `source` is the CLI's word for why the model's context has begun again.
    pub fn on_emptied(&mut self, source: &'static str) {
        self.start = source;
        self.done.retain(|it| self.configured.get(*it).is_some_and(|it| it.common.event != START));
    }

    /// A plugin's skill has the plugin's name ahead of its own.
    pub fn on_skill_used(&mut self, name: &str) {
        self.used_skills.extend(name.trim_start_matches('/').rsplit(':').next().map(String::from));
    }

    pub fn on_turn_began(&mut self, out: &mut Output) {
        let left_out = self.configured.iter().filter(|it| !it.can_run());
        self.notices.of_left_out(left_out.map(|it| &it.common), out);
    }

    /// A hook for the start that is cut off runs again with the next prompt.
    pub fn on_interrupted(&mut self) {
        for Callback { hook, .. } in self.open.values() {
            if self.configured.get(*hook).is_some_and(|it| it.common.event == START) {
                self.done.remove(hook);
            }
        }
    }

    /// The CLI has stopped waiting for whatever is still held.
    pub fn on_turn_ended(&mut self) {
        self.open.retain(|_, it| it.held.is_none());
    }

    pub fn is_callback(name: &str) -> bool {
        name.starts_with(CALLBACK)
    }

    fn applies(&self, place: usize, hook: &ClaudeHook, input: &Value) -> bool {
        let is_in_force = match &hook.in_force {
            InForce::Always => true,
            InForce::Skill(names) => names.iter().any(|it| self.used_skills.contains(it)),
            InForce::Subagent(name) => text(&input["agent_type"]).rsplit(':').next() == Some(name),
        };
        let is_meant = match (&*hook.common.event, &hook.condition) {
            (START, _) => hooks::matches(&hook.common.matcher, [self.start].into_iter()),
            (_, Some(rule)) => condition::may_cover(rule, input, (&self.workspace, &self.home)),
            (_, None) => true,
        };
        is_in_force && is_meant && !self.done.contains(&place)
    }

    pub fn on_callback(
        &mut self,
        control_id: &Value,
        (name, call, mut input): (&str, String, Value),
        calls: &mut Calls,
        out: &mut Output,
    ) {
        let place = name.strip_prefix(CALLBACK).and_then(|it| it.parse::<usize>().ok());
        let found = place.and_then(|place| Some((place, self.configured.get(place)?)));
        let Some((place, own)) = found.filter(|_| input.is_object()) else {
            return wire::respond(control_id, json!({}), out);
        };
        let hook = &own.common;
        let is_after_call = hook.event.starts_with("PostToolUse");
        if is_after_call {
            calls.restore(&call, &mut input);
        }
        if !self.applies(place, own, &input) {
            return wire::respond(control_id, json!({}), out);
        }
        self.done.extend((hook.event == START || own.runs_once).then_some(place));
        if let Some(fields) = input.as_object_mut().filter(|_| hook.event == START) {
            fields.remove("prompt");
            fields.extend(
                [("hook_event_name", START), ("source", self.start)]
                    .map(|(name, value)| (name.into(), value.into())),
            );
        }

        let id = RequestId(control_id.to_string());
        let mut callback =
            Callback { hook: place, control_id: Some(control_id.clone()), call, held: None };
        let Some(mut job) = hook.job(id.clone(), &input, self.workspace.join(text(&input["cwd"])))
        else {
            self.open.insert(id.0.clone(), callback);
            return match &own.prompt {
                Some(prompt) => wire::request(
                    &format!("{VERDICT}{}", id.0),
                    kinds::question(prompt, &input),
                    out,
                ),
                None => self.on_ended(
                    &id,
                    Outcome::not_run(hook.script.clone().err().unwrap_or_default()),
                    calls,
                    out,
                ),
            };
        };
        job.after =
            is_after_call.then(|| (RequestId(callback.call.clone()), text(&input["error"]).into()));
        if let Some(control_id) = callback.control_id.take_if(|_| hook.is_in_background) {
            wire::respond(&control_id, json!({}), out);
        }
        // Every call is a request to Countersign, but to the user only one that they are asked about is.
        match hook.event == ASKING && !calls.is_shown(&callback.call) {
            true => callback.held = Some(job),
            false => out.heard.push(Heard::Hook(job)),
        }
        self.open.insert(id.0, callback);
    }

    /// Takes the CLI's response to any request, and acts on one that has the model's verdict.
    pub fn on_response(
        &mut self,
        request: &str,
        body: &Value,
        calls: &mut Calls,
        out: &mut Output,
    ) {
        if let Some(id) = request.strip_prefix(VERDICT) {
            self.on_ended(
                &RequestId(id.into()),
                kinds::judged(text(&body["response"])),
                calls,
                out,
            );
        }
    }

    pub fn on_shown(&mut self, call: &RequestId, out: &mut Output) {
        let of_call = self.open.values_mut().filter(|it| it.call == call.0);
        out.heard.extend(of_call.filter_map(|it| it.held.take()).map(Heard::Hook));
    }

    /// The gate has decided, so a hook for the request that has not begun is not needed.
    pub fn on_decided(&mut self, call: &RequestId, out: &mut Output) {
        let unneeded = self.open.extract_if(.., |_, it| it.call == call.0 && it.held.is_some());
        for control_id in unneeded.filter_map(|(_, it)| it.control_id) {
            wire::respond(&control_id, json!({}), out);
        }
    }

    pub fn on_cancelled(&mut self, control_id: &Value, out: &mut Output) {
        let id = control_id.to_string();
        if self.open.remove(&id).is_some_and(|it| it.held.is_none()) {
            out.heard.push(Heard::HookWithdrawn(RequestId(id)));
        }
    }

    pub fn on_ended(
        &mut self,
        id: &RequestId,
        mut outcome: Outcome,
        calls: &mut Calls,
        out: &mut Output,
    ) {
        let Some(Callback { hook, control_id, call, .. }) = self.open.remove(&id.0) else {
            return;
        };
        let Some(ClaudeHook { common: hook, .. }) = self.configured.get(hook) else { return };
        if hook.event == START {
            match env_file::take(&mut outcome) {
                Ok(variables) => out.heard.push(Heard::Variables(variables)),
                Err(problem) => self.notices.once(format!("{} {problem}", hook.subject()), out),
            }
        }
        let reply = Reply::read(outcome, !CANNOT_BLOCK.contains(&&*hook.event));
        if let Some(control_id) = control_id {
            if let Some(doubt) = reply.doubt(hook).filter(|_| hook.event == BEFORE_TOOL) {
                calls.make_ask(&call, doubt);
            }
            // The CLI itself reports a prompt that was blocked.
            if hook.event != PROMPT {
                let blocked =
                    calls.summary(&call).filter(|_| [BEFORE_TOOL, ASKING].contains(&&*hook.event));
                out.heard.extend(reply.notice(hook, blocked).map(Heard::Notice));
            }
            wire::respond(&control_id, answer::response(&hook.event, &reply), out);
        }
        self.notices.of_reply(hook, &reply, out);
    }
}
