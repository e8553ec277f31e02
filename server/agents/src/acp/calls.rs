//! The life of a tool call: announced, asked about, answered, run through the shell and reported.

use std::path::PathBuf;

use countersign_core::action::Action;
use countersign_core::limits::OPEN_CALLS;
use countersign_core::visible;
use serde_json::{Value, json};

use super::wire::{CallUpdate, PermissionOption, PermissionRequest};
use super::{Dialect, ToolCall, shell, tools};
use crate::hooks::Tool;
use crate::request_group::{RequestGroup, Resolution};
use crate::turn::Turn;
use crate::{Answer, Call, Heard, Output, RequestId, Setting, rpc};

/// The kinds of call that the user expects to have been asked about.
const EFFECTS: [&str; 5] = ["delete", "edit", "execute", "fetch", "move"];

const OTHER_CALLS: &str = "If you made other calls in that same step, they may have been cut off with it. \
    The user has not rejected those, so make them again if you need them.";

/// More calls than one step of a model usually has.
const DONE_NAMED: usize = 10;

pub struct Calls {
    dialect: &'static Dialect,
    workspace: PathBuf,
    explain_output: fn(&str) -> Option<String>,
    open: Vec<OpenCall>,
    scripts: Vec<WaitingScript>,
    /// Rejections are held back until the rest is decided, since a rejection stops the agent's other calls too.
    rejections: Vec<WaitingRequest>,
    /// The calls that the latest rejection stopped too. Their requests may still be on the way.
    cut_off: Vec<String>,
    /// The latest calls that had an effect. An agent that is cancelled loses their results too.
    done: Vec<String>,
    asked: u64,
}

#[derive(Default)]
struct OpenCall {
    call: ToolCall,
    started: bool,
    request: Option<WaitingRequest>,
    group: Option<RequestGroup>,
    allowed: bool,
    placeholder: Option<String>,
    reached_shell: bool,
}

struct WaitingRequest {
    id: Value,
    options: Vec<PermissionOption>,
}

/// A command that reached the shell with no approval, and waits there for one.
struct WaitingScript {
    ticket: u64,
    line: String,
    group: RequestGroup,
}

impl Calls {
    pub fn new(dialect: &'static Dialect, setting: &Setting) -> Self {
        Self {
            dialect,
            workspace: setting.workspace.clone(),
            explain_output: setting.explain_output,
            open: Vec::new(),
            scripts: Vec::new(),
            rejections: Vec::new(),
            cut_off: Vec::new(),
            done: Vec::new(),
            asked: 0,
        }
    }

    fn find_or_add(&mut self, id: &str) -> usize {
        self.open.iter().rposition(|open| open.call.id == id).unwrap_or_else(|| {
            self.open.push(OpenCall { call: ToolCall::new(id), ..OpenCall::default() });
            self.open.len() - 1
        })
    }

    /// Some providers use a call's id again.
    pub fn on_announced(&mut self, update: CallUpdate, turn: &mut Turn, out: &mut Output) {
        self.cut_off.retain(|call| *call != update.tool_call_id);
        self.on_update(update, turn, out);
    }

    pub fn on_update(&mut self, update: CallUpdate, turn: &mut Turn, out: &mut Output) {
        let index = self.find_or_add(&update.tool_call_id);
        let status = update.status.clone().unwrap_or_default();
        if status == "completed" || status == "failed" {
            return self.finish(index, update, turn, out);
        }
        let open = &mut self.open[index];
        // What the user was shown must stay what the shell is matched against.
        match (&open.group, &open.request) {
            (None, None) => open.call.merge(update),
            (None, Some(_)) => open.call.merge_late(update),
            (Some(_), _) => {}
        }
        open.started |= status == "in_progress";
        self.raise(index, out);
    }

    pub fn on_request(&mut self, id: Value, request: PermissionRequest, out: &mut Output) {
        let PermissionRequest { tool_call, options } = request;
        if self.cut_off.contains(&tool_call.tool_call_id) {
            return cancel(&id, out);
        }
        let index = self.find_or_add(&tool_call.tool_call_id);
        let open = &mut self.open[index];
        if open.request.is_some() {
            return rpc::refuse(&id, "this tool call already waits for an answer", out);
        }
        // No update will follow for a call that was never announced.
        open.started |= open.call.first_title.is_empty();
        // One call can ask twice, say for a folder and then for the edit.
        if let Some(earlier) = open.group.take() {
            earlier.finish(true, "", out);
        }
        open.call.merge(tool_call);
        open.request = Some(WaitingRequest { id, options });
        open.allowed = false;
        self.raise(index, out);
    }

    fn raise(&mut self, index: usize, out: &mut Output) {
        let open = &mut self.open[index];
        if open.request.is_some()
            && open.group.is_none()
            && (open.started || !self.dialect.arguments_may_lag)
        {
            let (calls, caveats) = open.call.translate(self.dialect, &self.workspace);
            self.asked += 1;
            let subject = format!("`{}`", visible::headline(&open.call.title, 120));
            open.group = Some(RequestGroup::raise(self.asked, &subject, calls, None, caveats, out));
        }
    }

    pub fn on_script(&mut self, ticket: u64, script: &str, out: &mut Output) {
        let Some(((cwd, script), command_in)) =
            shell::read(script).zip(self.dialect.command_in_script)
        else {
            return out.heard.push(Heard::ServiceVetted { ticket, users_own: None });
        };
        let line = command_in(script).trim();
        // An agent may take a command out of its `bash -c`. What runs is the approved text in any case.
        let approved = self.open.iter_mut().filter(|open| open.placeholder.is_some());
        let likeliest = approved
            .filter(|open| open.call.cwd(&self.workspace) == cwd)
            .filter_map(|open| Some((likeness(&open.call.command(), line)?, open)))
            .max_by_key(|it| it.0);
        if let Some((_, open)) = likeliest
            && let Some(placeholder) = open.placeholder.take()
        {
            open.reached_shell = true;
            return out.heard.push(Heard::ScriptSettled { ticket, outcome: Ok(placeholder) });
        }
        self.asked += 1;
        let call = Call::Other(Action::Command { line: line.into(), cwd, description: None });
        let group =
            RequestGroup::raise(self.asked, "the command", vec![call], None, Vec::new(), out);
        self.scripts.push(WaitingScript { ticket, line: line.into(), group });
    }

    pub fn answer(
        &mut self,
        id: &RequestId,
        answer: Answer,
        note: Option<String>,
        turn: &mut Turn,
        out: &mut Output,
    ) {
        if let Some(script) = self.scripts.iter_mut().find(|script| script.group.awaits(id)) {
            let outcome = match script.group.answer(id, answer, note, out) {
                Some(Resolution::Proceed { answer: Answer::Run { placeholder }, note }) => {
                    if let Some(note) = note {
                        turn.tell(&note);
                    }
                    Ok(placeholder)
                }
                Some(Resolution::Stop(message)) => Err(message),
                _ => Err("the command has no grant".into()),
            };
            return out.heard.push(Heard::ScriptSettled { ticket: script.ticket, outcome });
        }
        let awaits = |open: &&mut OpenCall| open.group.as_ref().is_some_and(|it| it.awaits(id));
        let Some(open) = self.open.iter_mut().find(awaits) else { return };
        let resolution = open.group.as_mut().and_then(|group| group.answer(id, answer, note, out));
        let Some(resolution) = resolution else { return };
        let Some(request) = open.request.take() else { return };
        match resolution {
            Resolution::Stop(message) => {
                turn.tell(&message);
                self.rejections.push(request);
            }
            Resolution::Proceed { answer, note } => {
                if let Some(note) = note {
                    turn.tell(&note);
                }
                if let Answer::Run { placeholder } = answer {
                    open.placeholder = Some(placeholder);
                }
                open.allowed = request.choose("allow_once", out);
                if !open.allowed {
                    let why = "The agent offered no way to allow this call only once, so it was cancelled.";
                    out.heard.push(Heard::Notice(why.into()));
                }
            }
        }
    }

    pub fn tool_of(&self, id: &RequestId) -> Option<Tool> {
        let has_it = |group: &RequestGroup| group.place_of(id).is_some();
        let script = self.scripts.iter().find(|it| has_it(&it.group));
        let open = self.open.iter().find(|it| it.group.as_ref().is_some_and(has_it));
        (script.map(|it| Tool::new(self.dialect.shell_tool, json!({ "command": it.line }))))
            .or(open.map(|it| (self.dialect.as_tool)(&it.call, &self.workspace)))
    }

    /// Whether rejections are held that nothing stands in the way of any more.
    pub fn can_reject(&self) -> bool {
        !self.rejections.is_empty()
            && self.open.iter().all(|open| open.request.is_none())
            && self.scripts.iter().all(|script| !script.group.is_undecided())
    }

    pub fn is_overrun(&self) -> bool {
        self.open.len() > OPEN_CALLS
    }

    pub fn is_running_any(&self) -> bool {
        self.open.iter().any(|open| open.allowed)
    }

    pub fn reject(&mut self, turn: &mut Turn, out: &mut Output) {
        turn.mention(OTHER_CALLS);
        if self.dialect.stops_when_rejected {
            let unasked = self.open.iter().filter(|open| open.group.is_none());
            self.cut_off = unasked.map(|open| open.call.id.clone()).collect();
        } else if !self.done.is_empty() {
            let done = visible::fenced("text", &std::mem::take(&mut self.done).join("\n"));
            turn.mention(&format!("These calls did run, even if their results were lost. Repeat one only if it is meant to run again:\n{done}"));
        }
        for request in self.rejections.drain(..) {
            request.choose("reject_once", out);
        }
    }

    fn finish(&mut self, index: usize, update: CallUpdate, turn: &mut Turn, out: &mut Output) {
        let mut open = self.open.remove(index);
        let completed = update.status.as_deref() == Some("completed");
        let exit = update.raw_output.metadata.exit;
        let succeeded = completed && exit.unwrap_or_default() == 0;
        let output = &tools::output(&update);
        if open.call.kind.is_empty() {
            open.call.merge(update);
        }
        out.heard.extend(open.call.tasks().filter(|_| completed));
        let (is_command, command) = (open.call.is_command(), open.call.command());
        let is_its_own =
            |it: &mut WaitingScript| is_command && likeness(&command, &it.line).is_some();
        let script = self.scripts.extract_if(.., is_its_own).next();
        let summary = visible::headline(&command, 200);
        if completed && EFFECTS.contains(&open.call.kind.as_str()) {
            self.done.push(summary.clone());
            self.done.drain(..self.done.len().saturating_sub(DONE_NAMED));
        }
        if is_command && self.dialect.command_in_script.is_some() {
            if exit.is_some() && !open.reached_shell && script.is_none() {
                let summary = format!("{summary}, in a shell that was not Countersign's");
                out.heard.push(Heard::Unasked(summary));
            }
        } else if completed && !open.allowed && EFFECTS.contains(&open.call.kind.as_str()) {
            out.heard.push(Heard::Unasked(summary));
        }
        if let Some(script) = script {
            script.finish(succeeded, output, out);
        }
        if let Some(request) = open.request {
            cancel(&request.id, out);
        }
        if let Some(news) = open.group.and_then(|group| group.finish(succeeded, output, out)) {
            turn.tell(&news);
        }
        if is_command && let Some(why) = (self.explain_output)(output) {
            turn.mention(&why);
        }
    }

    /// Cancels whatever waits for an answer. Calls that are running can still finish.
    pub fn withdraw(&mut self, turn: &mut Turn, out: &mut Output) {
        for request in self.rejections.drain(..) {
            cancel(&request.id, out);
        }
        for open in &mut self.open {
            let Some(request) = open.request.take() else { continue };
            cancel(&request.id, out);
            if let Some(news) = open.group.take().and_then(|group| group.finish(false, "", out)) {
                turn.tell(&news);
            }
        }
        for script in self.scripts.extract_if(.., |script| script.group.is_undecided()) {
            script.finish(false, "", out);
        }
    }

    /// The prompt is over. An agent need not report the end of a call.
    pub fn finish_all(&mut self, succeeded: bool, turn: &mut Turn, out: &mut Output) {
        self.withdraw(turn, out);
        self.done.clear();
        for script in self.scripts.drain(..) {
            script.finish(succeeded, "", out);
        }
        for group in self.open.drain(..).filter_map(|open| open.group) {
            group.finish(succeeded, "", out);
        }
    }
}

impl WaitingScript {
    fn finish(self, succeeded: bool, output: &str, out: &mut Output) {
        if self.group.is_undecided() {
            let outcome = Err("the command was not run, because its turn is over".into());
            out.heard.push(Heard::ScriptSettled { ticket: self.ticket, outcome });
        }
        self.group.finish(succeeded, output, out);
    }
}

impl WaitingRequest {
    /// Ids differ between agents. With no option of this kind the request is cancelled, since any other would outlast the call.
    fn choose(&self, kind: &str, out: &mut Output) -> bool {
        let Some(option) = self.options.iter().find(|option| option.kind == kind) else {
            cancel(&self.id, out);
            return false;
        };
        let outcome = json!({ "outcome": "selected", "optionId": option.option_id });
        rpc::respond(&self.id, json!({ "outcome": outcome }), out);
        true
    }
}

pub fn cancel(request: &Value, out: &mut Output) {
    rpc::respond(request, json!({ "outcome": { "outcome": "cancelled" } }), out);
}

/// `None` if the shell's `line` is not the `command`, and otherwise whether it is so to the letter.
fn likeness(command: &str, line: &str) -> Option<bool> {
    let is_inside = || {
        shlex::split(command).is_some_and(
            |words| matches!(&words[..], [_, flag, inner] if flag == "-c" && inner.trim() == line),
        )
    };
    let is_same = command.trim() == line;
    (is_same || is_inside()).then_some(is_same)
}
