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
use super::{editor_tools, hooks, notebook};
use crate::message::{self, variant};
use crate::{Answer, Call, Heard, Output, RequestId, Setting};

/// The CLI passes a command to the shell as one argument, and quoting can make it five times as long.
const SHOWN_COMMAND_BYTES: usize = 16 << 10;

pub struct Calls {
    pub tools: Tools,
    setting: Setting,
    rules: ProjectRules,
    /// The working folder as of the latest call, which `cd` changes.
    cwd: std::path::PathBuf,
    open: HashMap<String, OpenCall>,
    /// The main agent's calls that have no result yet, in the model's order.
    announced: Vec<String>,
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
    was_asked: bool,
    is_subagents: bool,
    /// The file that it was foreseen to edit.
    foreseen: Option<std::path::PathBuf>,
    /// Given before the CLI has asked.
    denial: Option<String>,
    note: Option<String>,
    /// Why hooks have left it to the user.
    doubts: Vec<String>,
    /// The user has been asked.
    is_shown: bool,
}

impl Calls {
    pub fn new(setting: Setting, rules: ProjectRules) -> Self {
        Self {
            rules,
            tools: Tools::new(&setting),
            cwd: setting.workspace.clone(),
            setting,
            open: HashMap::new(),
            announced: Vec::new(),
            stand_ins: 0,
            tasks: TaskList::default(),
        }
    }

    pub fn setting(&self) -> &Setting {
        &self.setting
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
        if is_main && !call.was_asked {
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
                && !call.was_asked
                && let Ok(Call::Edit { path, rewrite }) =
                    self.tools.translate(&call.tool, &call.input, false, &self.cwd)
            {
                call.foreseen = Some(path.clone());
                out.heard
                    .push(Heard::Foreseen(RequestId(id.clone()), Call::Edit { path, rewrite }));
            }
        }
    }

    pub fn before_tool(&mut self, hook: HookInput) -> Value {
        if let Some(cwd) = hook.cwd {
            self.cwd = self.setting.workspace.join(cwd);
        }
        if let Some(file) = &*hook.transcript_path {
            self.tools.set_transcript(file.as_ref());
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
        let mut notes = Vec::from_iter(call.note.take());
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
        let Some(call) = self.open.get(id).filter(|it| it.was_asked) else { return };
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
        let must_ask = self.rules.is_behind(&request);
        let id = RequestId(request.tool_use_id);
        let call = self.open.entry(id.0.clone()).or_default();
        if id.0.is_empty() || call.asking.is_some() {
            let why = "the request does not name a new tool call";
            return wire::refuse(control_id, why, out);
        }
        let announced = std::mem::replace(&mut call.input, request.input.into());
        call.tool = request.tool_name;
        call.asking = Some(control_id.clone());
        (call.was_asked, call.is_subagents) = (true, request.agent_id.is_some());
        if let Some(message) = call.denial.take() {
            return self.answer(&id, Answer::Deny { message }, None, out);
        }
        let is_ours = request.mcp_server.is_some_and(|server| *server.source == "sdk");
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
            Ok(call) => {
                let (subagent, must_ask) = (request.agent_id, must_ask || !caveats.is_empty());
                out.heard.push(Heard::Request { id, call, subagent, caveats, must_ask })
            }
            Err(why) => {
                self.answer(&id, Answer::Deny { message: message::denial(&why) }, None, out)
            }
        }
    }

    pub fn on_denied(&self, id: &str, out: &mut Output) {
        if let Some(call) = self.open.get(id).filter(|call| !call.was_asked) {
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
        let Some(call) = self.open.remove(&id) else { return };
        self.announced.retain(|it| *it != id);
        self.foresee(out);
        if call.foreseen.is_some() && !call.was_asked {
            out.heard.push(Heard::Withdrawn(RequestId(id.clone())));
        }
        if call.was_asked {
            out.heard.push(Heard::Finished { id: RequestId(id), succeeded, output });
        } else if let Some(why) = output.strip_prefix("<tool_use_error>") {
            let why = why.trim_end_matches("</tool_use_error>");
            let (who, why) = match hooks::managed::block_reason(why) {
                Some(reason) => ("Your administrator's hook blocked", reason),
                None => ("The agent's own tool refused", why),
            };
            let why = visible::headline(why, 600);
            out.heard.push(Heard::Notice(format!("{who} {}: {why}", call.summary.trim())));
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
            if let Answer::Deny { message } = answer {
                call.denial = Some(message);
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
    use serde_json::json;

    use crate::Answer;
    use crate::claude::KIND;
    use crate::testing::{Rig, setting};

    #[test]
    fn a_relative_working_folder_is_inside_the_workspace() {
        let control = |request| json!({ "type": "control_request", "request": request });
        let hook = json!({ "subtype": "hook_callback", "callback_id": "before", "input": { "cwd": "sub" } });
        let ask = json!({ "subtype": "can_use_tool", "tool_use_id": "t", "tool_name": "Read", "input": { "file_path": "a" } });
        Rig::start(&KIND, setting()).hear(control(hook)).hear(control(ask)).shows(&["/w/sub/a"]);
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
