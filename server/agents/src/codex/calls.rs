//! The life of a tool call: started as an item, asked about, answered and completed.

use countersign_core::action::Action;
use countersign_core::visible;
use serde_json::{Map, Value, json};

use super::own_setup::SHELL_TOOL;
use super::patch;
use super::shell::{self, Wrapped};
use super::wire::{Command, Elicitation, Item, Request, Subject, Work};
use crate::elicitation::Form;
use crate::hooks::Tool;
use crate::message::Lenient;
use crate::request_group::{RequestGroup, Resolution};
use crate::turn::Turn;
use crate::{Answer, Call, Heard, Output, RequestId, Setting, delegate, message, paths, rpc};

const NOT_WRAPPED: &str = "The command was not run, because it would not have gone through Countersign's sandbox. \
    Leave `shell` and `login` unset, and send a patch with the apply_patch tool.";
const NO_PREVIEW: &str = "The patch was not applied, because Countersign could not show it to the user. \
    Send it in smaller parts.";

/// The response to one request, and what the model must read with it.
pub struct Response {
    pub id: Value,
    pub result: Value,
    pub message: Option<String>,
    pub thread: String,
}

#[derive(Default)]
pub struct Calls {
    items: Vec<OpenCall>,
    asked: u64,
}

#[derive(Default)]
struct OpenCall {
    thread: String,
    id: String,
    /// What `item/started` said, until Codex asks about the call.
    started: Option<Work>,
    /// The request that waits for an answer.
    request: Option<(Value, ResponseKind)>,
    group: Option<RequestGroup>,
    /// What hooks are told of each part of the group.
    tools: Vec<Tool>,
    allowed: bool,
    payload: String,
    placeholder: Option<String>,
}

/// The shape of response that a request takes.
enum ResponseKind {
    Decision,
    Elicitation,
    Form(Form),
    Questions(Vec<String>),
    ToolResult,
}

impl Calls {
    pub fn on_started(&mut self, thread: String, Item { id, work, .. }: Item) {
        if let Some(Work::FileChange { .. } | Work::McpToolCall { .. }) = work {
            self.items.push(OpenCall { thread, id: id.0, started: work, ..OpenCall::default() });
        }
    }

    /// Returns the response to a request that cannot be put to the gate.
    pub fn on_request(
        &mut self,
        id: Value,
        request: Request,
        subject: Subject,
        subagent: Option<String>,
        setting: &Setting,
        out: &mut Output,
    ) -> Option<Response> {
        let mut item = self.claim(&request, subject);
        let mut name = "your tool call".to_owned();
        let single = |action| vec![Call::Other(action)];
        let (kind, calls) = match request {
            Request::Command(Command { command, kind, cwd, reason }) => {
                let wrapped = command.and_then(|it| shell::parse_wrapped(setting, &it));
                let is_typing = kind.is_some_and(|kind| kind == "writeStdin");
                let calls = wrapped.filter(|_| !is_typing).map(|Wrapped { payload, line }| {
                    item.payload = payload;
                    item.tools = vec![Tool::new(SHELL_TOOL, json!({ "command": line }))];
                    name = format!("`{}`", visible::headline(&line, 120));
                    let cwd = paths::locate(cwd.unwrap_or_default(), &setting.workspace);
                    single(Action::Command { line, cwd, description: reason })
                });
                (ResponseKind::Decision, calls.ok_or(NOT_WRAPPED.into()))
            }
            Request::Patch {} => {
                let changes = match item.started.take() {
                    Some(Work::FileChange { changes }) => changes.0,
                    _ => Vec::new(),
                };
                item.tools =
                    changes.iter().map(|it| patch::as_tool(it, &setting.workspace)).collect();
                let calls = patch::calls(&changes, &setting.workspace);
                (ResponseKind::Decision, calls.ok_or(NO_PREVIEW.into()))
            }
            Request::Elicitation(Elicitation {
                server_name, meta: Lenient(Some(meta)), ..
            }) if meta.codex_approval_kind == "mcp_tool_call" => {
                let name = format!("mcp__{server_name}__{}", meta.tool_name);
                item.tools = vec![Tool::new(&name, meta.tool_params.clone())];
                let action = Action::Tool { name, input: format!("{:#}", meta.tool_params) };
                (ResponseKind::Elicitation, Ok(single(action)))
            }
            Request::Elicitation(asked) if asked.meta.is_none() => {
                let form = Form::new(
                    &asked.server_name,
                    &asked.message,
                    asked.url.as_deref(),
                    &asked.requested_schema,
                );
                let calls = single(form.action());
                (ResponseKind::Form(form), Ok(calls))
            }
            Request::Questions { questions } => {
                let ids = questions.iter().map(|it| it.id.clone().unwrap_or_default()).collect();
                (ResponseKind::Questions(ids), Ok(single(message::question(questions))))
            }
            Request::ToolCall { tool, arguments } if tool == delegate::NAME => {
                (ResponseKind::ToolResult, delegate::action(&arguments).map(single))
            }
            _ => {
                rpc::unsupported(&id, out);
                return None;
            }
        };
        let calls = match calls {
            Ok(calls) => calls,
            Err(why) => return Some(kind.response(id, item.thread, Resolution::Stop(why))),
        };
        self.asked += 1;
        item.group = Some(RequestGroup::raise(self.asked, &name, calls, subagent, Vec::new(), out));
        item.request = Some((id, kind));
        self.items.push(item);
        None
    }

    /// Removes the started item that a request is about, or makes one.
    fn claim(&mut self, request: &Request, subject: Subject) -> OpenCall {
        let thread = subject.thread_id;
        let id = subject.item_id.or(subject.call_id).unwrap_or_default();
        let is_meant = |item: &OpenCall| match (request, &item.started) {
            (Request::Elicitation(asked), Some(Work::McpToolCall { server, tool, .. })) => {
                asked.server_name == *server && asked.meta.iter().any(|it| it.tool_name == *tool)
            }
            (Request::Elicitation(_), _) => false,
            _ => item.id == id,
        };
        let unasked =
            |item: &OpenCall| item.thread == thread && item.group.is_none() && is_meant(item);
        match self.items.iter().position(unasked) {
            Some(index) => self.items.remove(index),
            None => OpenCall { thread, id, ..OpenCall::default() },
        }
    }

    pub fn answer(
        &mut self,
        id: &RequestId,
        answer: Answer,
        note: Option<String>,
        out: &mut Output,
    ) -> Option<Response> {
        let awaits = |item: &&mut OpenCall| item.group.as_ref().is_some_and(|it| it.awaits(id));
        let item = self.items.iter_mut().find(awaits)?;
        let resolution = item.group.as_mut()?.answer(id, answer, note, out)?;
        let (request, kind) = item.request.take()?;
        if let Resolution::Proceed { answer, .. } = &resolution {
            item.allowed = true;
            if let Answer::Run { placeholder } = answer {
                item.placeholder = Some(placeholder.clone());
            }
        }
        // A question has no item to complete.
        if matches!(kind, ResponseKind::Questions(_) | ResponseKind::Form(_)) {
            item.group.take()?.finish(true, "", out);
        }
        Some(kind.response(request, item.thread.clone(), resolution))
    }

    pub fn tool_of(&self, id: &RequestId) -> Option<Tool> {
        self.items
            .iter()
            .find_map(|item| item.tools.get(item.group.as_ref()?.place_of(id)?).cloned())
    }

    /// The placeholder for the approved command that this script stands for.
    pub fn redeem(&mut self, script: &str) -> Option<String> {
        let mut items = self.items.iter_mut().filter(|item| item.payload == script);
        items.find_map(|item| item.placeholder.take())
    }

    /// Returns what the model has yet to learn.
    pub fn on_completed(
        &mut self,
        thread: &str,
        done: Item,
        setting: &Setting,
        out: &mut Output,
    ) -> Option<String> {
        let index = self.items.iter().position(|item| item.thread == thread && item.id == *done.id);
        let item = index.map(|index| self.items.remove(index)).unwrap_or_default();
        if !item.allowed {
            out.heard.extend(unasked(&done, setting).map(Heard::Unasked));
        }
        let ran = item.allowed && matches!(done.work, Some(Work::CommandExecution { .. }));
        let texts: Vec<String> = match done.work {
            Some(Work::CommandExecution { aggregated_output: Some(output), .. }) => vec![output],
            Some(Work::McpToolCall { result, error, .. }) => {
                result.0.content.into_iter().flat_map(|it| it.text).chain(error.0.message).collect()
            }
            Some(Work::DynamicToolCall { content_items }) => {
                content_items.0.into_iter().flat_map(|it| it.text).collect()
            }
            _ => Vec::new(),
        };
        let output = texts.join("\n");
        let news = item.group?.finish(*done.status == "completed", &output, out);
        news.or_else(|| (setting.explain_output)(&output).filter(|_| ran))
    }

    /// Withdraws the requests that `is_over` picks by thread and id.
    pub fn withdraw(
        &mut self,
        is_over: impl Fn(&str, &Value) -> bool,
        turn: &mut Turn,
        out: &mut Output,
    ) {
        let over = |item: &mut OpenCall| {
            item.request.as_ref().is_some_and(|(id, _)| is_over(&item.thread, id))
        };
        let groups = self.items.extract_if(.., over).filter_map(|item| item.group);
        for news in groups.filter_map(|group| group.finish(false, "", out)) {
            turn.mention(&news);
        }
    }

    /// The turn is over. A command that is still running goes on in the background, unless it was interrupted.
    pub fn finish_all(&mut self, succeeded: bool, out: &mut Output) {
        for group in self.items.drain(..).filter_map(|item| item.group) {
            group.finish(succeeded, "", out);
        }
    }
}

impl ResponseKind {
    fn response(self, id: Value, thread: String, resolution: Resolution) -> Response {
        let (answer, mut message) = match resolution {
            Resolution::Proceed { answer, note } => (Some(answer), note),
            Resolution::Stop(message) => (None, Some(message)),
        };
        let word = if answer.is_some() { "accept" } else { "decline" };
        let result = match (self, answer) {
            (Self::Decision, _) => json!({ "decision": word }),
            (Self::Elicitation, _) => json!({ "action": word, "content": {} }),
            (Self::Form(form), answer) => form.result(answer.as_ref()),
            (Self::Questions(ids), Some(Answer::Answers(answers))) => {
                let answers = answers.iter().map(|answer| json!({ "answers": [answer] }));
                json!({ "answers": Map::from_iter(ids.into_iter().zip(answers)) })
            }
            (Self::Questions(_), _) => json!({ "answers": {} }),
            (Self::ToolResult, answer) => {
                let text = match answer {
                    Some(Answer::Result { text }) => Some(text),
                    _ => None,
                };
                let note = message.take();
                let items =
                    text.iter().chain(&note).map(|it| json!({ "type": "inputText", "text": it }));
                json!({ "success": text.is_some(), "contentItems": Vec::from_iter(items) })
            }
        };
        Response { id, result, message, thread }
    }
}

/// What a completed item did, if it is something that needs a decision.
fn unasked(item: &Item, setting: &Setting) -> Option<String> {
    let status = item.status.as_str();
    let summary = match item.work.as_ref()? {
        Work::CommandExecution { command, exit_code: Some(_), .. } if status != "declined" => {
            shell::parse_wrapped(setting, command).is_none().then(|| command.clone())?
        }
        Work::FileChange { changes } if status == "completed" => {
            let paths = changes.iter().map(|change| change.path.as_str());
            format!("apply_patch {}", paths.collect::<Vec<_>>().join(", "))
        }
        Work::McpToolCall { server, tool, .. } if status == "completed" => {
            format!("{server} {tool}")
        }
        Work::WebSearch {} | Work::ImageView {} | Work::ImageGeneration {} => item.r#type.clone(),
        _ => return None,
    };
    Some(visible::headline(&summary, 200))
}
