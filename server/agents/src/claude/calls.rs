//! The life of a tool call: announced by the model, asked about, answered, run and reported.

use std::collections::HashMap;

use countersign_core::visible;
use serde_json::{Value, json};

use super::tools::{self, Tools};
use super::wire;
use super::{editor_tools, hooks, notebook};
use crate::json::{list, take, text};
use crate::{Answer, Heard, Output, RequestId, Setting};

pub struct Calls {
    tools: Tools,
    setting: Setting,
    /// The working folder as of the latest call, which `cd` changes.
    cwd: std::path::PathBuf,
    open: HashMap<String, Call>,
    stand_ins: u64,
}

#[derive(Default)]
struct Call {
    tool: String,
    /// What to say if it runs without asking.
    summary: String,
    input: Value,
    /// The control request that waits for an answer.
    asking: Option<Value>,
    allowed: Option<Answer>,
    was_asked: bool,
    note: Option<String>,
}

impl Calls {
    pub fn new(setting: Setting) -> Self {
        Self {
            tools: Tools::new(&setting),
            cwd: setting.workspace.clone(),
            setting,
            open: HashMap::new(),
            stand_ins: 0,
        }
    }

    pub fn forget_all(&mut self) {
        self.open.clear();
    }

    pub fn on_announced(&mut self, block: &Value) {
        let call = self.open.entry(text(&block["id"]).into()).or_default();
        call.summary = format!(
            "{} {}",
            text(&block["name"]),
            visible::headline(tools::subject(&block["input"]), 200)
        );
    }

    pub fn on_hook(&mut self, mut request: Value) -> Value {
        let mut input = take(&mut request, "input");
        let event = text(&input["hook_event_name"]).to_owned();
        if request["callback_id"] == "before" {
            if let Some(cwd) = input["cwd"].as_str() {
                self.cwd = self.setting.workspace.join(cwd);
            }
            // Reads and calls that an allow rule covers never reach `can_use_tool` otherwise.
            return json!({ "hookSpecificOutput": { "hookEventName": "PreToolUse", "permissionDecision": "ask" } });
        }
        let Some(call) = self.open.get_mut(text(&request["tool_use_id"])) else { return json!({}) };
        let mut output = serde_json::Map::new();
        let blocked = matches!(call.allowed, Some(Answer::Run { .. })).then(|| {
            let printed = [
                &input["error"],
                &input["tool_response"]["stdout"],
                &input["tool_response"]["stderr"],
            ];
            (self.setting.explain_output)(&printed.map(text).join("\n"))
        });
        let notes: Vec<String> = call.note.take().into_iter().chain(blocked.flatten()).collect();
        if !notes.is_empty() {
            output.insert("additionalContext".into(), notes.join("\n\n").into());
        }
        if let Some(result) = call.corrected_result(take(&mut input, "tool_response")) {
            output.insert("updatedToolOutput".into(), result);
        }
        if output.is_empty() {
            return json!({});
        }
        output.insert("hookEventName".into(), event.into());
        json!({ "hookSpecificOutput": output })
    }

    pub fn on_request(&mut self, control_id: Value, mut request: Value, out: &mut Output) {
        let id = text(&request["tool_use_id"]).to_owned();
        let call = self.open.entry(id.clone()).or_default();
        if id.is_empty() || call.asking.is_some() {
            return out.lines.push(wire::error_response(
                &control_id,
                "the request does not name a new tool call",
            ));
        }
        call.tool = text(&request["tool_name"]).into();
        call.input = take(&mut request, "input");
        (call.asking, call.was_asked) = (Some(control_id), true);
        if call.tool == editor_tools::DELEGATE && request["mcp_server"]["source"] == "sdk" {
            // The call comes straight back to Countersign, and meets the gate then.
            return self.answer(&RequestId(id), Answer::Allow, None, out);
        }
        let subagent = !request["agent_id"].is_null();
        let call = self.tools.translate(&call.tool, &call.input, &request["mcp_server"], &self.cwd);
        out.heard.push(Heard::Request { id: RequestId(id), call, subagent, caveats: Vec::new() });
    }

    pub fn on_cancelled(&mut self, control_id: &Value, out: &mut Output) {
        if let Some((id, call)) =
            self.open.iter_mut().find(|(_, call)| call.asking.as_ref() == Some(control_id))
        {
            call.asking = None;
            out.heard.push(Heard::Withdrawn(RequestId(id.clone())));
        }
    }

    pub fn on_result(&mut self, block: &Value, out: &mut Output) {
        let id = text(&block["tool_use_id"]);
        let Some(call) = self.open.remove(id) else { return };
        let succeeded = block["is_error"] != true;
        if call.was_asked {
            let output = wire::content_text(&block["content"]);
            out.heard.push(Heard::Finished { id: RequestId(id.into()), succeeded, output });
        }
        if !call.was_asked
            && let Some(why) =
                wire::content_text(&block["content"]).strip_prefix("<tool_use_error>")
        {
            let why = why.trim_end_matches("</tool_use_error>");
            let (who, why) = match hooks::block_reason(why) {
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
        let Some(control_id) = call.asking.take() else { return };
        let with = |field: &str, value: Value| {
            let mut input = call.input.as_object().cloned().unwrap_or_default();
            input.insert(field.into(), value);
            Some(Value::Object(input))
        };
        let input = match &answer {
            Answer::Deny { message } => {
                return out.lines.push(wire::response(
                    &control_id,
                    json!({ "behavior": "deny", "message": message }),
                ));
            }
            Answer::Allow
            | Answer::ReadAs { .. }
            | Answer::Result { .. }
            | Answer::Plan { amended: None } => None,
            Answer::Plan { amended: Some(plan) } => with("plan", json!(plan)),
            Answer::Run { placeholder } => with("command", json!(placeholder)),
            Answer::SearchWithout { globs } => {
                // The last glob that matches wins, so the model's own cannot bring a file back.
                let without = globs.iter().map(|glob| format!(" !{glob}")).collect::<String>();
                with("glob", json!(format!("{}{without}", text(&call.input["glob"])).trim_start()))
            }
            Answer::Answers(answers) => {
                let questions = list(&call.input["questions"])
                    .iter()
                    .map(|it| text(&it["question"]).to_owned());
                with(
                    "answers",
                    Value::Object(questions.zip(answers.iter().map(|it| json!(it))).collect()),
                )
            }
            // A denial would tell the model that its edit failed, so the tool runs on a stand-in file instead.
            Answer::Written => {
                self.stand_ins += 1;
                let path = self.setting.scratch.join(format!("written-{}", self.stand_ins));
                Some(match call.tool.as_str() {
                    "NotebookEdit" => notebook::stand_in_edit(&self.setting.scratch),
                    "Edit" => {
                        json!({ "file_path": path.to_string_lossy(), "old_string": "", "new_string": "-" })
                    }
                    _ => json!({ "file_path": path.to_string_lossy(), "content": "-" }),
                })
            }
        };
        let mut response = json!({ "behavior": "allow" });
        if let Some(input) = input {
            response["updatedInput"] = input;
        }
        (call.allowed, call.note) = (Some(answer), note);
        out.lines.push(wire::response(&control_id, response));
    }
}

impl Call {
    /// The tool's result as the model should see it, where that is not what the tool gave.
    fn corrected_result(&self, result: Value) -> Option<Value> {
        let Value::Object(mut result) = result else { return None };
        match self.allowed.as_ref()? {
            Answer::Written if self.tool == "NotebookEdit" => {
                for field in ["notebook_path", "cell_id", "new_source"] {
                    result.insert(field.into(), text(&self.input[field]).into());
                }
                result.insert(
                    "edit_mode".into(),
                    self.input["edit_mode"].as_str().unwrap_or("replace").into(),
                );
            }
            Answer::Written => {
                result.insert("filePath".into(), self.input["file_path"].clone());
                result.insert("userModified".into(), false.into());
                if result.contains_key("type") {
                    result.insert("type".into(), "update".into());
                }
            }
            Answer::ReadAs { text }
                if matches!(result.get("type")?.as_str()?, "text" | "file_unchanged") =>
            {
                return Some(tools::read_result(&self.input, text));
            }
            _ => return None,
        }
        Some(Value::Object(result))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::claude::KIND;
    use crate::testing::{Rig, setting};

    #[test]
    fn a_relative_working_folder_is_inside_the_workspace() {
        let control = |request| json!({ "type": "control_request", "request": request });
        let hook = json!({ "subtype": "hook_callback", "callback_id": "before", "input": { "cwd": "sub" } });
        let ask = json!({ "subtype": "can_use_tool", "tool_use_id": "t", "tool_name": "Read", "input": { "file_path": "a" } });
        Rig::start(&KIND, setting()).hear(control(hook)).hear(control(ask)).shows(&["/w/sub/a"]);
    }
}
