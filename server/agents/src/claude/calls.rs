//! The life of a tool call: announced by the model, asked about, answered, run and reported.

use std::collections::HashMap;

use countersign_core::visible;
use serde::Deserialize;
use serde_json::{Value, json};

use super::edits::{Overwrite, Replace};
use super::project_rules::ProjectRules;
use super::task_list::TaskList;
use super::tools::{self, Input, Tools};
use super::wire::{self, HookInput, Printed, ToolRequest};
use super::{editor_tools, head_start, hooks, notebook};
use crate::message::{self, variant};
use crate::{Answer, Call, Heard, Output, RequestId, Setting};

/// The CLI passes a command to the shell as one argument, and quoting can make it five times as long.
const SHOWN_COMMAND_BYTES: usize = 16 << 10;

pub struct Calls {
    pub tools: Tools,
    setting: Setting,
    rules: ProjectRules,
    /// See [`head_start`].
    has_head_start: bool,
    /// The working folder as of the latest call, which `cd` changes.
    cwd: std::path::PathBuf,
    open: HashMap<String, OpenCall>,
    /// The main agent's calls that have no result yet, in the model's order.
    announced: Vec<String>,
    /// The notes of answers that the CLI never took, for the main agent's next result.
    untold: Vec<String>,
    stand_ins: u64,
    tasks: TaskList,
}

#[derive(Default)]
struct OpenCall {
    tool: String,
    /// What to say if the call runs without asking.
    summary: String,
    input: Value,
    /// The control request that waits for an answer.
    asking: Option<Value>,
    allowed: Option<Answer>,
    is_at_gate: bool,
    /// The gate has had it since its callback, and the CLI has yet to ask.
    is_coming: bool,
    is_subagents: bool,
    /// The file that it was foreseen to edit.
    foreseen: Option<std::path::PathBuf>,
    /// For a call that is coming, with its note.
    answer: Option<(Answer, Option<String>)>,
    /// For a call that was foreseen, given before the CLI has asked.
    denial: Option<String>,
    note: Option<String>,
    /// Why hooks have left it to the user.
    doubts: Vec<String>,
    /// The user has been asked.
    is_shown: bool,
}

/// What the CLI's request says of a call, beyond its input.
#[derive(Default)]
struct Particulars {
    subagent: Option<String>,
    /// The tool is one of Countersign's own.
    is_ours: bool,
    must_ask: bool,
}

impl Calls {
    pub fn new(setting: Setting, rules: ProjectRules) -> Self {
        Self {
            rules,
            has_head_start: false,
            tools: Tools::new(&setting),
            cwd: setting.workspace.clone(),
            setting,
            open: HashMap::new(),
            announced: Vec::new(),
            untold: Vec::new(),
            stand_ins: 0,
            tasks: TaskList::default(),
        }
    }

    pub fn setting(&self) -> &Setting {
        &self.setting
    }

    /// The settings that the CLI reports show neither the user's arguments, nor which of its ask rules are the project's.
    pub fn begin_head_start(&mut self, out: &mut Output) {
        if self.rules.ask.is_empty() && self.setting.arguments.is_empty() {
            self.has_head_start = true;
            head_start::set_rule_for_every_path(true, out);
        }
    }

    pub fn end_head_start(&mut self, out: &mut Output) {
        if std::mem::take(&mut self.has_head_start) {
            head_start::set_rule_for_every_path(false, out);
        }
    }

    pub fn forget_all(&mut self) {
        self.open.clear();
        self.announced.clear();
    }

    pub fn on_announced(
        &mut self,
        id: String,
        (tool, input): (String, Value),
        is_main: bool,
        out: &mut Output,
    ) {
        let call = self.open.entry(id.clone()).or_default();
        call.summary = format!("{tool} {}", visible::headline(tools::subject(&input), 200));
        if is_main && !call.is_at_gate {
            (call.tool, call.input) = (tool, input);
            self.announced.push(id);
            self.foresee(out);
        }
    }

    /// Tells of the edits that follow the one under way, as far as each can be judged on the files as they are now.
    fn foresee(&mut self, out: &mut Output) {
        // By file: whether its edits so far each replace one piece of it.
        let mut is_piecemeal = HashMap::new();
        for (place, id) in self.announced.iter().enumerate() {
            let Some(call) =
                self.open.get_mut(id).filter(|it| matches!(&*it.tool, "Edit" | "Write"))
            else {
                return;
            };
            let is_piece = call.tool == "Edit"
                && call.input["replace_all"] != true
                && call.input["old_string"] != "";
            let file = call.input["file_path"].to_string();
            let is_apart = is_piecemeal.get(&file).is_none_or(|so_far| *so_far && is_piece);
            is_piecemeal.insert(file, is_apart && is_piece);
            if place > 0
                && is_apart
                && call.foreseen.is_none()
                && !call.is_at_gate
                && let Ok(Call::Edit { path, rewrite }) =
                    self.tools.translate(&call.tool, &call.input, false, &self.cwd)
            {
                call.foreseen = Some(path.clone());
                out.heard
                    .push(Heard::Foreseen(RequestId(id.clone()), Call::Edit { path, rewrite }));
            }
        }
    }

    pub fn before_tool(&mut self, id: String, hook: HookInput, out: &mut Output) -> Value {
        if let Some(cwd) = hook.cwd {
            self.cwd = self.setting.workspace.join(cwd);
        }
        if let Some(file) = &*hook.transcript_path {
            self.tools.set_transcript(file.as_ref());
        }
        if self.has_head_start
            && hook.agent_id.is_none()
            && head_start::TOOLS.contains(&&*hook.tool_name)
            && self.open.get(&id).is_some_and(|it| !it.is_at_gate && it.foreseen.is_none())
        {
            self.open.entry(id.clone()).or_default().is_coming = true;
            let asked = (hook.tool_name, hook.tool_input);
            self.take_to_gate(RequestId(id), asked, Particulars::default(), out);
        }
        // Reads and calls that an allow rule covers never reach `can_use_tool` otherwise.
        json!({ "hookSpecificOutput": { "hookEventName": "PreToolUse", "permissionDecision": "ask" } })
    }

    pub fn after_tool(&mut self, id: &str, hook: HookInput, out: &mut Output) -> Value {
        let Some(call) = self.open.get_mut(id) else { return json!({}) };
        // Subagents share the list of tasks, but each has its own to-dos.
        if hook.error.is_empty() && !(call.is_subagents && call.tool == "TodoWrite") {
            out.heard.extend(self.tasks.follow(&call.tool, &call.input, &hook.tool_response));
        }
        let untold = self.untold.extract_if(.., |_| !call.is_subagents);
        let mut notes = Vec::from_iter(untold.chain(call.note.take()));
        if let Some(Answer::Run { .. }) = call.allowed {
            let printed = Printed::deserialize(&hook.tool_response).unwrap_or_default();
            let printed = [hook.error.0, printed.stdout.0, printed.stderr.0].join("\n");
            notes.extend((self.setting.explain_output)(&printed));
        }
        let mut output = json!({});
        if !notes.is_empty() {
            output["additionalContext"] = notes.join("\n\n").into();
        }
        if let Some(result) = call.corrected_result(hook.tool_response) {
            output["updatedToolOutput"] = result;
        }
        if output == json!({}) {
            return output;
        }
        output["hookEventName"] = hook.hook_event_name.into();
        json!({ "hookSpecificOutput": output })
    }

    /// Makes a hook's input tell of the call as the model made it, and not of what ran in its place.
    pub fn restore(&self, id: &str, input: &mut Value) {
        let Some(call) = self.open.get(id).filter(|it| it.is_at_gate) else { return };
        input["tool_input"] = call.input.clone();
        if let Some(result) = call.corrected_result(input["tool_response"].clone()) {
            input["tool_response"] = result;
        }
    }

    /// The user must decide on this call, whatever the rules allow.
    pub fn make_ask(&mut self, id: &str, why: String) {
        self.open.entry(id.into()).or_default().doubts.push(why);
    }

    pub fn on_shown(&mut self, id: &RequestId) {
        self.open.entry(id.0.clone()).and_modify(|it| it.is_shown = true);
    }

    pub fn is_shown(&self, id: &str) -> bool {
        self.open.get(id).is_some_and(|it| it.is_shown)
    }

    pub fn summary(&self, id: &str) -> Option<&str> {
        self.open.get(id).map(|it| it.summary.trim()).filter(|it| !it.is_empty())
    }

    pub fn on_request(&mut self, control_id: &Value, request: ToolRequest, out: &mut Output) {
        let must_ask = self.rules.is_behind(&request, self.has_head_start);
        let id = RequestId(request.tool_use_id);
        let call = self.open.entry(id.0.clone()).or_default();
        if id.0.is_empty() || call.asking.is_some() {
            let why = "the request does not name a new tool call";
            return wire::refuse(control_id, why, out);
        }
        call.asking = Some(control_id.clone());
        let (tool, input) = (request.tool_name, Value::from(request.input));
        if !std::mem::take(&mut call.is_coming) {
            let is_ours = request.mcp_server.is_some_and(|server| *server.source == "sdk");
            let asking = Particulars { subagent: request.agent_id, is_ours, must_ask };
            self.take_to_gate(id, (tool, input), asking, out);
            return;
        }
        let is_as_judged = !must_ask && (&tool, &input) == (&call.tool, &call.input);
        match call.answer.take() {
            Some((answer, note)) if is_as_judged || matches!(answer, Answer::Deny { .. }) => {
                self.answer(&id, answer, note, out)
            }
            None if is_as_judged => {}
            unused => {
                self.untold.extend(unused.and_then(|(_, note)| note));
                self.end_head_start(out);
                self.answer(&id, Answer::Deny { message: head_start::RETRY.into() }, None, out);
                return out.heard.push(Heard::Withdrawn(id));
            }
        }
        out.heard.push(Heard::Confirmed(id));
    }

    fn take_to_gate(
        &mut self,
        id: RequestId,
        (tool, input): (String, Value),
        Particulars { subagent, is_ours, must_ask }: Particulars,
        out: &mut Output,
    ) {
        let call = self.open.entry(id.0.clone()).or_default();
        let announced = std::mem::replace(&mut call.input, input);
        (call.tool, call.is_at_gate, call.is_subagents) = (tool, true, subagent.is_some());
        if let Some(message) = call.denial.take() {
            return self.answer(&id, Answer::Deny { message }, None, out);
        }
        if is_ours && call.tool == editor_tools::DELEGATE {
            // The call comes straight back to Countersign, and meets the gate then.
            return self.answer(&id, Answer::Allow, None, out);
        }
        let asked = self.tools.translate(&call.tool, &call.input, is_ours, &self.cwd);
        let is_as_foreseen = |file| {
            matches!(&asked, Ok(Call::Edit { path, .. }) if path == file)
                && is_same_edit(&announced, &call.input)
        };
        let caveats = std::mem::take(&mut call.doubts);
        // The user has not seen what a hook has to say about it.
        if call.foreseen.as_ref().is_some_and(|it| !is_as_foreseen(it) || !caveats.is_empty()) {
            out.heard.push(Heard::Withdrawn(id.clone()));
        }
        match asked {
            Ok(asked) if call.is_coming => out.heard.push(Heard::Coming(id, asked)),
            Ok(call) => {
                let must_ask = must_ask || !caveats.is_empty();
                out.heard.push(Heard::Request { id, call, subagent, caveats, must_ask })
            }
            Err(why) => {
                self.answer(&id, Answer::Deny { message: message::denial(&why) }, None, out)
            }
        }
    }

    pub fn on_denied(&self, id: &str, out: &mut Output) {
        if let Some(call) = self.open.get(id).filter(|call| !call.was_asked()) {
            out.heard.push(Heard::Notice(format!(
                "The agent's own rules refused {}",
                call.summary.trim()
            )));
        }
    }

    pub fn on_cancelled(&mut self, control_id: &Value, out: &mut Output) {
        if let Some((id, call)) =
            self.open.iter_mut().find(|(_, call)| call.asking.as_ref() == Some(control_id))
        {
            call.asking = None;
            out.heard.push(Heard::Withdrawn(RequestId(id.clone())));
        }
    }

    pub fn on_result(&mut self, id: String, succeeded: bool, output: String, out: &mut Output) {
        let Some(mut call) = self.open.remove(&id) else { return };
        self.untold.extend(call.answer.take().and_then(|(_, note)| note));
        self.announced.retain(|it| *it != id);
        self.foresee(out);
        if call.foreseen.is_some() && !call.is_at_gate {
            out.heard.push(Heard::Withdrawn(RequestId(id.clone())));
        }
        if let Some(why) = output.strip_prefix("<tool_use_error>").filter(|_| !call.was_asked()) {
            let why = why.trim_end_matches("</tool_use_error>");
            let (who, why) = match hooks::managed::block_reason(why) {
                Some(reason) => ("Your administrator's hook blocked", reason),
                None => ("The agent's own tool refused", why),
            };
            let why = visible::headline(why, 600);
            out.heard.push(Heard::Notice(format!("{who} {}: {why}", call.summary.trim())));
        }
        if call.is_at_gate {
            out.heard.push(Heard::Finished { id: RequestId(id), succeeded, output });
        }
        if succeeded && call.allowed.is_none() {
            out.heard.push(Heard::Unasked(call.summary));
        }
    }

    pub fn answer(
        &mut self,
        id: &RequestId,
        answer: Answer,
        note: Option<String>,
        out: &mut Output,
    ) {
        let Some(call) = self.open.get_mut(&id.0) else { return };
        let Some(control_id) = call.asking.take() else {
            match answer {
                answer if call.is_coming => call.answer = Some((answer, note)),
                Answer::Deny { message } => call.denial = Some(message),
                _ => {}
            }
            return;
        };
        let with = |field: &str, value: Value| {
            let mut input = call.input.clone();
            input[field] = value;
            Some(input)
        };
        let input = match &answer {
            Answer::Deny { message } => {
                let response = json!({ "behavior": "deny", "message": message });
                return wire::respond(&control_id, response, out);
            }
            Answer::Allow
            | Answer::ReadAs { .. }
            | Answer::Result { .. }
            | Answer::Plan { amended: None } => None,
            Answer::Plan { amended: Some(plan) } => with("plan", json!(plan)),
            // The CLI reads a command's text to tell a failure from, say, a `grep` that found nothing. The placeholder ends
            // the shell whether or not it has a grant, so the text after it never runs.
            Answer::Run { placeholder } => match call.typed_input() {
                Some(Input::Bash { command, .. }) if command.len() <= SHOWN_COMMAND_BYTES => {
                    with("command", json!(format!("{placeholder};\n{command}")))
                }
                _ => with("command", json!(placeholder)),
            },
            Answer::SearchWithout { globs } => {
                let own = match call.typed_input() {
                    Some(Input::Grep { glob: Some(glob), .. }) => glob,
                    _ => String::new(),
                };
                // The last glob that matches wins, so the model's own cannot bring a file back.
                let without = globs.iter().map(|glob| format!(" !{glob}")).collect::<String>();
                with("glob", json!(format!("{own}{without}").trim_start()))
            }
            Answer::Answers(answers) => {
                let asked = match call.typed_input() {
                    Some(Input::AskUserQuestion { questions }) => questions,
                    _ => Vec::new(),
                };
                let questions = asked.into_iter().map(|it| it.question);
                with("answers", questions.zip(answers.clone()).collect())
            }
            // A denial would tell the model that its edit failed, so the tool runs on a stand-in file instead.
            Answer::Written => {
                self.stand_ins += 1;
                let path = self.setting.scratch.join(format!("written-{}", self.stand_ins));
                let path = path.to_string_lossy();
                Some(match call.tool.as_str() {
                    "NotebookEdit" => notebook::stand_in_edit(&self.setting.scratch),
                    "Edit" => {
                        json!({ "file_path": path, "old_string": "", "new_string": "-" })
                    }
                    _ => json!({ "file_path": path, "content": "-" }),
                })
            }
        };
        let mut response = json!({ "behavior": "allow" });
        if let Some(input) = input {
            response["updatedInput"] = input;
        }
        (call.allowed, call.note) = (Some(answer), note);
        wire::respond(&control_id, response, out);
    }
}

/// The CLI fills in `replace_all` before it asks.
fn is_same_edit(announced: &Value, asked: &Value) -> bool {
    ["old_string", "new_string", "content"].iter().all(|it| announced[it] == asked[it])
        && (announced["replace_all"] == true) == (asked["replace_all"] == true)
}

impl OpenCall {
    /// Whether the CLI has sent its request.
    fn was_asked(&self) -> bool {
        self.is_at_gate && !self.is_coming
    }

    fn typed_input(&self) -> Option<Input> {
        variant(&self.tool, &self.input).ok()?
    }

    /// The tool's result as the model should see it, where that is not what the tool gave.
    fn corrected_result(&self, result: Value) -> Option<Value> {
        let Value::Object(mut result) = result else { return None };
        match (self.allowed.as_ref()?, self.typed_input()?) {
            (Answer::Written, Input::NotebookEdit(edit)) => {
                result.insert("edit_mode".into(), edit.mode().into());
                result.insert("notebook_path".into(), edit.notebook_path.into());
                result.insert("cell_id".into(), edit.cell_id.unwrap_or_default().into());
                result.insert("new_source".into(), edit.new_source.into());
            }
            (
                Answer::Written,
                Input::Edit(Replace { file_path, .. }) | Input::Write(Overwrite { file_path, .. }),
            ) => {
                result.insert("filePath".into(), file_path.into());
                result.insert("userModified".into(), false.into());
                if result.contains_key("type") {
                    result.insert("type".into(), "update".into());
                }
            }
            (Answer::ReadAs { text }, Input::Read(excerpt))
                if matches!(result.get("type")?.as_str()?, "text" | "file_unchanged") =>
            {
                return Some(tools::read_result(&excerpt, text));
            }
            _ => return None,
        }
        Some(Value::Object(result))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::claude::KIND;
    use crate::testing::{Rig, setting};
    use crate::{Answer, RequestId};

    #[test]
    fn a_relative_working_folder_is_inside_the_workspace() {
        let control = |request| json!({ "type": "control_request", "request": request });
        let hook = json!({ "subtype": "hook_callback", "callback_id": "before", "input": { "cwd": "sub" } });
        let ask = json!({ "subtype": "can_use_tool", "tool_use_id": "t", "tool_name": "Read", "input": { "file_path": "a" } });
        Rig::start(&KIND, setting()).hear(control(hook)).hear(control(ask)).shows(&["/w/sub/a"]);
    }

    /// A `Bash` call that has come as far as its callback, where the user's settings are these.
    fn called_back(settings: Value) -> Rig {
        let sources = json!([{ "source": "userSettings", "settings": settings }]);
        let response = json!({ "request_id": "get_settings", "response": { "sources": sources } });
        let (tool, input) = ("Bash", json!({ "command": "ls" }));
        let block = json!({ "type": "tool_use", "id": "t", "name": tool, "input": input });
        let input = json!({ "tool_name": tool, "tool_input": input });
        let hook = json!({ "subtype": "hook_callback", "callback_id": "before", "tool_use_id": "t", "input": input });
        let mut rig = Rig::start(&KIND, setting());
        rig.hear(json!({ "type": "control_response", "response": response }))
            .hear(json!({ "type": "assistant", "message": { "content": [block] } }))
            .hear(json!({ "type": "control_request", "request": hook }));
        rig
    }

    fn request(command: &str, reason: &str) -> Value {
        let request = json!({
            "subtype": "can_use_tool", "tool_use_id": "t", "tool_name": "Bash",
            "input": { "command": command }, "decision_reason_type": reason,
        });
        json!({ "type": "control_request", "request": request })
    }

    #[test]
    fn the_gate_has_no_head_start_where_the_user_has_rules() {
        for kind in ["deny", "ask"] {
            let mut rig = called_back(json!({ "permissions": { kind: ["Bash(rm *)"] } }));
            rig.lacks("Coming");
            rig.hear(request("ls", "hook")).shows(&["Request"]);
        }
    }

    #[test]
    fn an_early_approval_holds_only_for_the_request_that_was_foreseen() {
        for (command, reason, behavior) in
            [("ls", "hook", "allow"), ("ls -l", "hook", "deny"), ("ls", "rule", "deny")]
        {
            let mut rig = called_back(json!({}));
            rig.shows(&["Coming"])
                .answer(&RequestId("t".into()), Answer::Run { placeholder: "grant".into() });
            rig.lacks("behavior");
            rig.hear(request(command, reason))
                .shows(&[&format!(r#""behavior":"{behavior}""#)])
                .lacks("Request {");
        }
    }

    #[test]
    fn a_malformed_request_is_denied_with_its_cause() {
        let bash = |input| json!({ "subtype": "can_use_tool", "tool_use_id": "t", "tool_name": "Bash", "input": input });
        for (request, denial, cause) in [
            (bash(json!({ "cmd": "ls" })), "deny", "missing field `command`"),
            (bash(json!({ "command": 1 })), "deny", "expected a string"),
            (bash(json!("ls")), "error", "expected a map"),
            (json!({ "subtype": "can_use_tool" }), "error", "missing field `tool_use_id`"),
            (json!({ "subtype": "hook_callback" }), "error", "missing field `callback_id`"),
            (json!(null), "error", "missing field `subtype`"),
            (json!({ "subtype": "new" }), "error", "does not support"),
        ] {
            Rig::start(&KIND, setting())
                .hear(json!({ "type": "control_request", "request_id": "r", "request": request }))
                .shows(&[r#""request_id":"r""#, denial, cause])
                .lacks("Request")
                .lacks("Broken");
        }
    }

    #[test]
    fn an_unknown_message_is_ignored_and_a_malformed_one_stops_the_agent() {
        let mut rig = Rig::start(&KIND, setting());
        rig.hear(json!({ "type": "new", "message": 1 })).lacks("Broken");
        rig.hear(json!({ "type": "system", "subtype": "new" })).lacks("Broken");
        rig.hear(json!({ "type": "rate_limit_event", "rate_limit_info": 1 })).lacks("Broken");
        rig.hear(json!({ "type": "system", "subtype": "session_state_changed" }));
        rig.shows(&["Broken", "missing field `state`"]);
    }

    #[test]
    fn an_input_that_is_handed_back_keeps_its_unknown_fields() {
        let input = json!({ "command": "ls", "new": [1] });
        let ask = json!({ "subtype": "can_use_tool", "tool_use_id": "t", "tool_name": "Bash", "input": input });
        let mut rig = Rig::start(&KIND, setting());
        let [id] = rig.hear(json!({ "type": "control_request", "request": ask })).requests();
        rig.answer(&id, Answer::Run { placeholder: "grant".into() });
        rig.shows(&[r#""updatedInput":{"command":"grant;\nls","new":[1]}"#]);
    }
}
