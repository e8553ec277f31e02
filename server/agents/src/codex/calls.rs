//! The life of a tool call: started as an item, asked about, answered and completed.

use countersign_core::action::Action;
use countersign_core::visible;
use serde_json::{Map, Value, json};

use super::{patch, shell};
use crate::ask::{Ask, Verdict};
use crate::json::{list, pretty, question, take, text};
use crate::{Answer, Call, Heard, Output, RequestId, Setting, delegate, paths, rpc};

const NOT_WRAPPED: &str = "The command was not run, because it would not have gone through Countersign's sandbox. \
    Leave `shell` and `login` unset, and send a patch with the apply_patch tool.";
const NO_PREVIEW: &str = "The patch was not applied, because Countersign could not show it to the user. \
    Send it in smaller parts.";

/// The response to one request, and what the model must read with it.
pub struct Reply {
    pub id: Value,
    pub result: Value,
    pub message: Option<String>,
    pub thread: String,
}

#[derive(Default)]
pub struct Calls {
    items: Vec<Item>,
    asked: u64,
}

#[derive(Default)]
struct Item {
    thread: String,
    id: String,
    /// As `item/started` gave it, until it is asked about.
    started: Value,
    /// The request that waits for an answer.
    request: Option<(Value, Form)>,
    ask: Option<Ask>,
    allowed: bool,
    payload: String,
    placeholder: Option<String>,
}

/// The shape of response that a request takes.
enum Form {
    Decision,
    Elicitation,
    Questions(Vec<String>),
    ToolResult,
}

impl Calls {
    pub fn on_started(&mut self, thread: &str, item: Value) {
        if item["type"] == "fileChange" || item["type"] == "mcpToolCall" {
            let id = text(&item["id"]).into();
            self.items.push(Item { thread: thread.into(), id, started: item, ..Item::default() });
        }
    }

    /// Returns the reply to a request that cannot be put to the gate.
    pub fn on_request(
        &mut self,
        id: Value,
        method: &str,
        params: &Value,
        subagent: bool,
        setting: &Setting,
        out: &mut Output,
    ) -> Option<Reply> {
        let mut item = self.claim(method, params);
        let mut subject = "your tool call".to_owned();
        let (form, calls) = match method {
            "item/commandExecution/requestApproval" => {
                let wrapped = shell::unwrap(setting, text(&params["command"]));
                let call = wrapped.filter(|_| params["kind"] != "writeStdin").map(|wrapped| {
                    item.payload = wrapped.payload;
                    subject = format!("`{}`", visible::headline(&wrapped.line, 120));
                    vec![Call::Other(Action::Command {
                        line: wrapped.line,
                        cwd: paths::locate(text(&params["cwd"]), &setting.workspace),
                        description: params["reason"].as_str().map(Into::into),
                    })]
                });
                (Form::Decision, call.ok_or(NOT_WRAPPED.into()))
            }
            "item/fileChange/requestApproval" => {
                let calls =
                    patch::calls(list(&take(&mut item.started, "changes")), &setting.workspace);
                (Form::Decision, calls.ok_or(NO_PREVIEW.into()))
            }
            "mcpServer/elicitation/request"
                if params["_meta"]["codex_approval_kind"] == "mcp_tool_call" =>
            {
                let (server, meta) = (text(&params["serverName"]), &params["_meta"]);
                let name = format!("mcp__{server}__{}", text(&meta["tool_name"]));
                let action = Action::Tool { name, input: pretty(&meta["tool_params"]) };
                (Form::Elicitation, Ok(vec![Call::Other(action)]))
            }
            "item/tool/requestUserInput" => {
                let asked = list(&params["questions"]);
                let action = Action::Question { questions: asked.iter().map(question).collect() };
                let ids = asked.iter().map(|it| text(&it["id"]).into()).collect();
                (Form::Questions(ids), Ok(vec![Call::Other(action)]))
            }
            "item/tool/call" if params["tool"] == delegate::NAME => (
                Form::ToolResult,
                delegate::action(&params["arguments"]).map(|it| vec![Call::Other(it)]),
            ),
            // An error denies.
            _ => {
                rpc::unsupported(&id, out);
                return None;
            }
        };
        match calls {
            Ok(calls) => {
                self.asked += 1;
                item.ask = Some(Ask::raise(self.asked, &subject, calls, subagent, Vec::new(), out));
                item.request = Some((id, form));
                self.items.push(item);
                None
            }
            Err(why) => Some(form.reply(id, item.thread, Verdict::Stop(why))),
        }
    }

    /// Removes the started item that a request is about, or makes one. An MCP request does not name its item.
    fn claim(&mut self, method: &str, params: &Value) -> Item {
        let thread = text(&params["threadId"]);
        let id = text(params.get("itemId").unwrap_or(&params["callId"]));
        let is_meant = |item: &Item| match method {
            "mcpServer/elicitation/request" => {
                item.started["server"] == params["serverName"]
                    && item.started["tool"] == params["_meta"]["tool_name"]
            }
            _ => item.id == id,
        };
        let unasked = |item: &Item| item.thread == thread && item.ask.is_none() && is_meant(item);
        match self.items.iter().position(unasked) {
            Some(index) => self.items.remove(index),
            None => Item { thread: thread.into(), id: id.into(), ..Item::default() },
        }
    }

    pub fn answer(
        &mut self,
        id: &RequestId,
        answer: Answer,
        note: Option<String>,
        out: &mut Output,
    ) -> Option<Reply> {
        let item = self
            .items
            .iter_mut()
            .find(|item| item.ask.as_ref().is_some_and(|ask| ask.awaits(id)))?;
        let verdict = item.ask.as_mut()?.answer(id, answer, note, out)?;
        let (request, form) = item.request.take()?;
        if let Verdict::Proceed { answer, .. } = &verdict {
            item.allowed = true;
            if let Answer::Run { placeholder } = answer {
                item.placeholder = Some(placeholder.clone());
            }
        }
        // A question has no item to complete.
        if matches!(form, Form::Questions(_)) {
            item.ask.take()?.finish(true, "", out);
        }
        Some(form.reply(request, item.thread.clone(), verdict))
    }

    /// The placeholder for the approved command that this script stands for.
    pub fn redeem(&mut self, script: &str) -> Option<String> {
        self.items
            .iter_mut()
            .filter(|item| item.payload == script)
            .find_map(|item| item.placeholder.take())
    }

    /// Returns what the model has yet to learn.
    pub fn on_completed(
        &mut self,
        thread: &str,
        done: &Value,
        setting: &Setting,
        out: &mut Output,
    ) -> Option<String> {
        let index =
            self.items.iter().position(|item| item.thread == thread && done["id"] == item.id);
        let item = index.map(|index| self.items.remove(index)).unwrap_or_default();
        if !item.allowed {
            out.heard.extend(unasked(done, setting).map(Heard::Unasked));
        }
        let blocks = list(&done["result"]["content"]).iter().chain(list(&done["contentItems"]));
        let texts = blocks
            .map(|block| &block["text"])
            .chain([&done["aggregatedOutput"], &done["error"]["message"]]);
        let output = texts.filter_map(Value::as_str).collect::<Vec<_>>().join("\n");
        let news = item.ask?.finish(done["status"] == "completed", &output, out);
        let ran = item.allowed && done["type"] == "commandExecution";
        news.or_else(|| (setting.explain_output)(&output).filter(|_| ran))
    }

    /// Withdraws the requests that `is_over` picks by thread and id. Returns what the model has yet to learn.
    pub fn withdraw(
        &mut self,
        is_over: impl Fn(&str, &Value) -> bool,
        out: &mut Output,
    ) -> Vec<String> {
        let over = |item: &mut Item| {
            item.request.as_ref().is_some_and(|(id, _)| is_over(&item.thread, id))
        };
        self.items
            .extract_if(.., over)
            .filter_map(|item| item.ask?.finish(false, "", out))
            .collect()
    }

    /// The turn is over. A command that is still running goes on in the background, unless it was interrupted.
    pub fn finish_all(&mut self, succeeded: bool, out: &mut Output) {
        for ask in self.items.drain(..).filter_map(|item| item.ask) {
            ask.finish(succeeded, "", out);
        }
    }
}

impl Form {
    fn reply(self, id: Value, thread: String, verdict: Verdict) -> Reply {
        let (answer, mut message) = match verdict {
            Verdict::Proceed { answer, note } => (Some(answer), note),
            Verdict::Stop(message) => (None, Some(message)),
        };
        let word = if answer.is_some() { "accept" } else { "decline" };
        let result = match (self, answer) {
            (Self::Decision, _) => json!({ "decision": word }),
            (Self::Elicitation, _) => json!({ "action": word, "content": {} }),
            (Self::Questions(ids), Some(Answer::Answers(answers))) => {
                let answers = answers.iter().map(|answer| json!({ "answers": [answer] }));
                json!({ "answers": Map::from_iter(ids.into_iter().zip(answers)) })
            }
            (Self::Questions(_), _) => json!({ "answers": {} }),
            (Self::ToolResult, answer) => {
                let text =
                    if let Some(Answer::Result { text }) = answer { Some(text) } else { None };
                let success = text.is_some();
                let items = text
                    .into_iter()
                    .chain(message.take())
                    .map(|it| json!({ "type": "inputText", "text": it }));
                json!({ "success": success, "contentItems": items.collect::<Vec<_>>() })
            }
        };
        Reply { id, result, message, thread }
    }
}

/// What a completed item did, if it is something that needs a decision.
fn unasked(item: &Value, setting: &Setting) -> Option<String> {
    let succeeded = item["status"] == "completed";
    let summary = match text(&item["type"]) {
        "commandExecution" if item["exitCode"].is_number() && item["status"] != "declined" => {
            let command = text(&item["command"]);
            shell::unwrap(setting, command).is_none().then(|| command.to_owned())?
        }
        "fileChange" if succeeded => {
            let paths = list(&item["changes"]).iter().map(|change| text(&change["path"]));
            format!("apply_patch {}", paths.collect::<Vec<_>>().join(", "))
        }
        "mcpToolCall" if succeeded => format!("{} {}", text(&item["server"]), text(&item["tool"])),
        kind @ ("webSearch" | "imageView" | "imageGeneration") => kind.into(),
        _ => return None,
    };
    Some(visible::headline(&summary, 200))
}
