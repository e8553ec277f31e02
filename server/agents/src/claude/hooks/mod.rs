//! The user's hooks, which Countersign runs in the CLI's place.
//!
//! The CLI's own hooks stay off, as one could approve a call. It calls back where it would have run each, and gets only
//! the part of the hook's answer that cannot loosen the gate.

mod answer;
mod condition;
mod configured;
pub mod managed;

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use configured::Configured;
use countersign_core::hook::{Hindrance, Outcome};
use countersign_core::visible;
use serde_json::{Value, json};

use super::calls::Calls;
use super::wire;
use crate::settings::text;
use crate::{Heard, Hook, Output, RequestId, Setting};

/// The exit code of a hook that objects. After any other failure, things go ahead.
const BLOCKS: i32 = 2;
const BEFORE_TOOL: &str = "PreToolUse";
const ASKING: &str = "PermissionRequest";
const PROMPT: &str = "UserPromptSubmit";
/// The CLI has no callback for this, so these hooks run with the next prompt.
const START: &str = "SessionStart";
/// Begins a callback's name. The hook's place in the list follows.
const CALLBACK: &str = "hook-";
/// How much longer the CLI waits than a hook may take, so that it is Countersign that gives up.
const SPARE_SECONDS: u64 = 60;

pub struct Hooks {
    configured: Vec<Configured>,
    workspace: PathBuf,
    /// What began the context that the model has now, and the [`START`] hooks that have run for it.
    start: (&'static str, HashSet<usize>),
    /// The callbacks that are not answered yet, by their id.
    open: BTreeMap<String, Callback>,
    /// Each problem is told once, though it may come with every call.
    told: HashSet<String>,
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
        let start = if setting.resume.is_some() { "resume" } else { "startup" };
        Self {
            configured: configured::all(setting),
            workspace: setting.workspace.clone(),
            start: (start, HashSet::new()),
            open: BTreeMap::new(),
            told: HashSet::new(),
        }
    }

    /// Adds to the handshake's callbacks.
    pub fn register(&self, callbacks: &mut Value) {
        for (place, hook) in self.configured.iter().enumerate().filter(|it| it.1.has_callback()) {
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

    pub fn switch_off(&mut self) {
        self.configured.clear();
    }

    /// `source` is the CLI's word for why the model's context has begun again.
    pub fn on_emptied(&mut self, source: &'static str) {
        self.start = (source, HashSet::new());
    }

    pub fn on_turn_began(&mut self, out: &mut Output) {
        let left_out = self.configured.iter().filter(|it| it.script.is_err() || !it.has_callback());
        let titles = Vec::from_iter(left_out.map(|it| it.title.clone()));
        if !titles.is_empty() {
            self.tell_once(format!("Countersign cannot run {}.", visible::list(titles)), out);
        }
    }

    /// The CLI has stopped waiting for whatever is still held.
    pub fn on_turn_ended(&mut self) {
        self.open.retain(|_, it| it.held.is_none());
    }

    pub fn is_callback(name: &str) -> bool {
        name.starts_with(CALLBACK)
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
        let Some((place, hook)) = found.filter(|_| input.is_object()) else {
            return wire::respond(control_id, json!({}), out);
        };
        let is_after_call = hook.event.starts_with("PostToolUse");
        if is_after_call {
            calls.restore(&call, &mut input);
        }
        let (source, done) = &mut self.start;
        let applies = match hook.event == START {
            true => condition::names(&hook.matcher, source) && done.insert(place),
            false => hook.condition.as_ref().is_none_or(|rule| {
                condition::may_cover(rule, &input, (&self.workspace, &hook.home))
            }),
        };
        if !applies {
            return wire::respond(control_id, json!({}), out);
        }
        if let Some(fields) = input.as_object_mut().filter(|_| hook.event == START) {
            fields.remove("prompt");
            fields.extend(
                [("hook_event_name", START), ("source", source)]
                    .map(|(name, value)| (name.into(), value.into())),
            );
        }

        let id = RequestId(control_id.to_string());
        let mut callback =
            Callback { hook: place, control_id: Some(control_id.clone()), call, held: None };
        let script = match &hook.script {
            Ok(script) => script.clone(),
            Err(why) => {
                let hindrance = Some(Hindrance::NotRun(why.clone()));
                self.open.insert(id.0.clone(), callback);
                return self.on_ended(&id, Outcome { hindrance, ..Outcome::default() }, calls, out);
            }
        };
        let job = Hook {
            id: id.clone(),
            title: hook.title.clone(),
            script,
            cwd: self.workspace.join(text(&input["cwd"])),
            variables: hook.variables.clone(),
            patience: hook.patience,
            only_notifies: hook.only_notifies,
            after: is_after_call
                .then(|| (RequestId(callback.call.clone()), text(&input["error"]).into())),
            input: format!("{input}\n"),
        };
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
        outcome: Outcome,
        calls: &mut Calls,
        out: &mut Output,
    ) {
        let Some(Callback { hook, control_id, call, .. }) = self.open.remove(&id.0) else { return };
        let Some(hook) = self.configured.get(hook) else { return };
        let (title, read) = (sentence_case(&hook.title), answer::read(&hook.event, outcome));
        let problem = read.problem.map(|why| format!("{title} {why}"));
        if let Some(control_id) = control_id {
            // A guard that could not do its work leaves the call to the user.
            let doubt = problem.clone().filter(|_| read.is_hindered);
            let asked = read.asks.map(|why| format!("{title} wants you to decide this. {why}"));
            if let Some(caveat) = asked.or(doubt).filter(|_| hook.event == BEFORE_TOOL) {
                calls.make_ask(&call, caveat.trim_end().into());
            }
            // The CLI itself reports a prompt that was blocked.
            if let Some(why) = read.objection.filter(|_| hook.event != PROMPT) {
                let what = match (&*hook.event, calls.summary(&call)) {
                    (BEFORE_TOOL | ASKING, Some(call)) => format!("blocked {call}"),
                    _ => "objected".into(),
                };
                out.heard.push(Heard::Notice(format!("{title} {what}: {why}")));
            }
            wire::respond(&control_id, read.response, out);
        }
        out.heard.extend(read.message.map(|it| Heard::Notice(format!("{title} says: {it}"))));
        if let Some(problem) = problem.filter(|_| hook.script.is_ok()) {
            self.tell_once(problem, out);
        }
    }

    fn tell_once(&mut self, text: String, out: &mut Output) {
        out.heard.extend(self.told.insert(text.clone()).then_some(Heard::Notice(text)));
    }
}

fn sentence_case(title: &str) -> String {
    let mut letters = title.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}
