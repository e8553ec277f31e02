//! The handshake, turns and streamed text of one `claude` process.

use std::collections::{HashMap, HashSet};

use countersign_core::action::{Choice, Mode};
use countersign_core::event::CallOutcome;
use countersign_core::limits;
use serde_json::value::RawValue;
use serde_json::{Result, Value, from_slice, from_value, json};

use super::calls::Calls;
use super::editor_tools::EditorTools;
use super::failure::Failures;
use super::gauges::Gauges;
use super::head_start;
use super::hooks::Hooks;
use super::hooks::managed::{self, ManagedHooks};
use super::inline_shell::{self, InlineShell};
use super::own_programs;
use super::project_rules::ProjectRules;
use super::project_texts;
use super::queue::Queue;
use super::server_questions::ServerQuestions;
use super::servers::{self, Server, is_started_by};
use super::wire::{self, Block, Head, Initialized, Line, McpStatus, Request, StdioServer, System};
use crate::message::{self, Lenient, tagged, variant};
use crate::{Adapter, Ending, Heard, Order, Output, Prompt, Setting, SubagentNews, is_command};

/// Slash commands that change only the CLI's own screen, or are not for people.
const USELESS_HERE: &[&str] = &["agents", "color", "focus", "workflow-launch-exec"];
const HANDSHAKE: &str = "initialize";
const SETTINGS: &str = "get_settings";
const CONTEXT: &str = "get_context_usage";

pub struct Session {
    refusal: Option<String>,
    calls: Calls,
    editor_tools: EditorTools,
    failures: Failures,
    hooks: Hooks,
    managed_hooks: ManagedHooks,
    inline_shell: InlineShell,
    /// Prompts wait here until the handshake has shown that the gate is in force.
    held: Option<Vec<Prompt>>,
    in_plan_mode: bool,
    in_turn: bool,
    /// `result` does not mean idle, so its news waits for the state event that does.
    ending: Ending,
    /// The id of the turn's latest message.
    last_message: Option<String>,
    /// Subagents and whatever else works in the background, apart from commands.
    background_tasks: HashSet<String>,
    queue: Queue,
    /// The prompts that are being taken back, by the request for that.
    recalls: HashMap<String, u64>,
    gauges: Gauges,
    /// The turn's prompt, if it is a slash command.
    command: String,
    /// The model that such a command has set. It is told once the turn is over.
    chosen_model: Option<String>,
    /// Scripts to compare with the list of MCP servers, by the request that asks for it.
    services: HashMap<String, (u64, String)>,
    servers: Vec<Server>,
    server_questions: ServerQuestions,
    /// The scripts of the user's login helpers, and the credentials that those inherit.
    helpers: (Vec<String>, Vec<String>),
    /// Those that the CLI knows only by a plugin's prefix.
    project_commands: Vec<String>,
    requests_sent: u64,
}

impl Session {
    pub fn new(setting: Setting, rules: ProjectRules) -> Self {
        Self {
            refusal: refusal(&setting, &rules),
            editor_tools: EditorTools::new(&setting),
            hooks: Hooks::new(&setting),
            managed_hooks: ManagedHooks::default(),
            inline_shell: InlineShell::default(),
            servers: servers::mcp(&setting),
            server_questions: ServerQuestions::default(),
            helpers: (
                own_programs::helpers(&setting).into_iter().map(|it| it.1).collect(),
                setting.credentials.clone(),
            ),
            calls: Calls::new(setting, rules),
            failures: Failures::default(),
            held: Some(Vec::new()),
            in_plan_mode: false,
            in_turn: false,
            ending: Ending::Completed,
            last_message: None,
            background_tasks: HashSet::new(),
            queue: Queue::default(),
            recalls: HashMap::new(),
            gauges: Gauges::default(),
            command: String::new(),
            chosen_model: None,
            services: HashMap::new(),
            requests_sent: 0,
            project_commands: Vec::new(),
        }
    }

    fn request(&mut self, request: Value, out: &mut Output) -> String {
        self.requests_sent += 1;
        let id = format!("countersign-{}", self.requests_sent);
        wire::request(&id, request, out);
        id
    }

    fn prompt(&mut self, mut prompt: Prompt, out: &mut Output) {
        if let Some(held) = &mut self.held {
            return held.push(prompt);
        }
        if !self.in_turn {
            self.set_planning(prompt.mode == Mode::Plan, out);
        }
        let name = prompt.text.strip_prefix('/').and_then(|it| it.split_whitespace().next());
        self.hooks.on_skill_used(name.unwrap_or_default());
        if name.is_some_and(|name| self.project_commands.iter().any(|it| it == name)) {
            prompt.text.insert_str(1, project_texts::PREFIX);
        }
        // Unless a message is marked as composed, `@path` in it reads any file behind the gate. The mark also turns
        // slash commands off, so they go without it, and with the at signs parted from their paths.
        let is_command = is_command(&prompt.text);
        let quiet = |text: &str| match is_command {
            true => project_texts::without_imports(self.calls.setting(), text),
            false => text.to_owned(),
        };
        let images = prompt.images.iter().map(|image| {
            json!({ "type": "image", "source": { "type": "base64", "media_type": image.media_type, "data": image.base64 } })
        });
        let texts = prompt.standing.iter().chain(&prompt.context).chain([&prompt.text]);
        let texts = texts.map(|it| json!({ "type": "text", "text": quiet(it) }));
        let message = json!({ "role": "user", "content": images.chain(texts).collect::<Vec<_>>() });
        let mut line =
            json!({ "type": "user", "client_composed": !is_command, "message": message });
        if let Some(uuid) = self.queue.add(prompt.ids) {
            line["uuid"] = uuid.into();
        }
        if is_command {
            self.command = prompt.text;
        }
        out.send(line);
    }

    fn set_planning(&mut self, is_on: bool, out: &mut Output) {
        if let Some(held) = &mut self.held {
            held.iter_mut().for_each(|it| it.mode = if is_on { Mode::Plan } else { Mode::Confirm });
        } else if std::mem::replace(&mut self.in_plan_mode, is_on) != is_on {
            let mode = if is_on { "plan" } else { "default" };
            self.request(json!({ "subtype": "set_permission_mode", "mode": mode }), out);
        }
    }

    fn recall(&mut self, prompt: u64, out: &mut Output) {
        if let Some(uuid) = self.queue.uuid_of(prompt) {
            let id = self
                .request(json!({ "subtype": "cancel_async_message", "message_uuid": uuid }), out);
            self.recalls.insert(id, prompt);
            return;
        }
        let held =
            self.held.as_mut().map(|all| all.extract_if(.., |it| it.ids == [prompt]).count());
        out.heard.push(Heard::Recalled { prompt, was_in_time: held > Some(0) });
    }

    fn interrupt(&mut self, out: &mut Output) {
        if let Some(held) = &mut self.held {
            held.clear();
            return out.heard.push(Heard::TurnEnded(Ending::Interrupted));
        }
        self.hooks.on_interrupted();
        self.request(json!({ "subtype": "interrupt", "cancel_queued": true }), out);
        for task in std::mem::take(&mut self.background_tasks) {
            self.request(json!({ "subtype": "stop_task", "task_id": task }), out);
        }
    }

    fn on_line(&mut self, head: &Head, bytes: &[u8], out: &mut Output) -> Result<()> {
        let raw: &RawValue = from_slice(bytes)?;
        let is_main = head.parent_tool_use_id.is_none();
        let Some(line) = variant(&head.r#type, raw)? else { return Ok(()) };
        if is_main && matches!(line, Line::Assistant { .. } | Line::User { .. }) {
            self.last_message.clone_from(&head.uuid);
            self.inline_shell.finish(false, out);
        }
        match line {
            Line::ControlRequest { request } => self.on_request(&head.request_id, request, out)?,
            Line::ControlResponse { response } => self.on_response(response, out)?,
            Line::ControlCancelRequest {} => {
                self.calls.on_cancelled(&head.request_id, out);
                self.server_questions.on_cancelled(&head.request_id, out);
                self.hooks.on_cancelled(&head.request_id, out);
            }
            Line::ConversationReset {} => {
                self.gauges.on_emptied();
                self.hooks.on_emptied("clear");
                out.heard.push(Heard::Cleared);
            }
            Line::CommandLifecycle { command_uuid, state } => {
                self.queue.on_state(&command_uuid, &state, out)
            }
            Line::System {} => {
                if let Some(mode) = &*head.permission_mode {
                    self.in_plan_mode = mode == "plan";
                }
                if let Some(system) = variant(&head.subtype, raw)? {
                    self.on_system(system, out);
                }
            }
            Line::StreamEvent { event } if is_main => {
                out.heard.extend((*event.r#type == "message_start").then_some(Heard::MessageBegan));
                let wire::Delta { text, thinking } = event.0.delta.0;
                out.heard.extend(text.map(Heard::TextDelta).or(thinking.map(Heard::ThinkingDelta)));
            }
            // The error's text comes again in the result.
            Line::Assistant { error: Lenient(Some(error)), .. } => self.failures.last_error = error,
            Line::Assistant { message, .. } => {
                if is_main && self.gauges.on_message(&message, out) {
                    ask_for_context(out);
                }
                let say = |text, is_thinking| match (is_main, is_thinking) {
                    (true, false) => Some(Heard::Text(text)),
                    (true, true) => Some(Heard::Thinking(text)),
                    (false, _) => Some(Heard::Subagent(
                        head.agent_id.clone()?,
                        SubagentNews::Said { text, is_thinking },
                    )),
                };
                self.on_content(message.content, is_main, say, out)?
            }
            Line::User { message, tool_result_meta } => {
                for note in tool_result_meta.iter().filter(|it| *it.refused_by == "rule") {
                    self.calls.on_denied(&note.id, out);
                }
                self.on_content(message.content, is_main, |_, _| None, out)?
            }
            Line::RateLimitEvent { rate_limit_info } => {
                out.heard.extend(self.failures.note_limit(rate_limit_info.0).map(Heard::Notice))
            }
            Line::Result(result) => self.on_result(result, out),
            Line::StreamEvent { .. } => {}
        }
        Ok(())
    }

    fn on_request(&mut self, id: &Value, request: Value, out: &mut Output) -> Result<()> {
        match tagged("subtype", request)? {
            Some(Request::HookCallback { callback_id, tool_use_id, input }) => {
                let call = tool_use_id.unwrap_or_default();
                if Hooks::is_callback(&callback_id) {
                    self.hooks.on_callback(id, (&callback_id, call, input), &mut self.calls, out);
                    return Ok(());
                }
                let response = match callback_id.as_str() {
                    "before" => self.calls.before_tool(call, from_value(input)?, out),
                    "reconfigured" => {
                        self.calls.end_head_start(out);
                        json!({})
                    }
                    _ => {
                        if input["tool_name"] == "Skill" && input["error"].is_null() {
                            self.hooks.on_skill_used(
                                input["tool_input"]["skill"].as_str().unwrap_or_default(),
                            );
                        }
                        self.calls.after_tool(&call, from_value(input)?, out)
                    }
                };
                wire::respond(id, response, out);
            }
            Some(Request::CanUseTool(request)) => self.calls.on_request(id, request, out),
            Some(Request::McpMessage { message }) => self.editor_tools.on_message(id, message, out),
            Some(Request::Elicitation(asked)) => self.server_questions.on_request(id, asked, out),
            None => wire::refuse(id, message::UNSUPPORTED, out),
        }
        Ok(())
    }

    fn on_response(&mut self, response: wire::Response, out: &mut Output) -> Result<()> {
        let id = response.request_id;
        let body = response.response.unwrap_or_else(|| json!({}));
        self.hooks.on_response(&id, &body, &mut self.calls, out);
        if let Some((ticket, script)) = self.services.remove(&id) {
            let loaded = from_value::<McpStatus>(body)?.mcp_servers;
            let is_it = |it: &StdioServer| {
                is_started_by(&script, [&it.command].into_iter().chain(it.args.iter().flatten()))
            };
            let configs = self.servers.iter().filter(|it| is_started_by(&script, it.words.iter()));
            let variables = configs.flat_map(|it| it.variables.clone());
            let is_users_own = loaded.iter().flat_map(|it| &*it.config).any(is_it);
            let users_own = is_users_own.then(|| variables.collect());
            out.heard.push(Heard::ServiceVetted { ticket, users_own });
        } else if let Some(prompt) = self.recalls.remove(&id) {
            out.heard.push(Heard::Recalled { prompt, was_in_time: body["cancelled"] == true });
        } else if id == CONTEXT {
            self.gauges.on_usage(from_value(body).unwrap_or_default(), out);
        } else if id == HANDSHAKE {
            self.finish_handshake(from_value(body)?, out);
        } else if id == SETTINGS {
            let settings = from_value(body)?;
            if managed::forbids_others(&settings) {
                self.hooks.switch_off();
            }
            if head_start::is_possible(&settings) && !self.hooks.may_guard_calls() {
                self.calls.begin_head_start(out);
            }
            if managed::replaces_wrapper(&settings) {
                let why = "has `CLAUDE_CODE_SHELL_PREFIX` in its managed settings, so its commands would miss Countersign's sandbox. \
                    Ask your administrator to remove it";
                out.heard.push(Heard::Broken(why.into()));
            }
            if managed::stops_callbacks(&settings) {
                let why = "has `CLAUDE_CODE_SIMPLE` in its managed settings, so it would read files without asking Countersign. \
                    Ask your administrator to remove it";
                out.heard.push(Heard::Broken(why.into()));
            }
            if managed::can_approve_unseen(&settings) {
                let why = "has a `PermissionRequest` hook in its managed settings that could approve a call in your place. \
                    Ask your administrator to make it a shell command with no `args`, which Countersign can keep from approving";
                out.heard.push(Heard::Broken(why.into()));
            }
        }
        Ok(())
    }

    fn finish_handshake(&mut self, cli: Initialized, out: &mut Output) {
        if !(*cli.hooks_applied && *cli.hook_on_failure_supported) {
            let why = "did not confirm that it asks before every tool call. Update it with `claude update`";
            return out.heard.push(Heard::Broken(why.into()));
        }
        if let Some(oldest) = super::KIND.needs_update(&cli.claude_code_version) {
            let why = format!(
                "is older than {oldest}, and would run an untrusted project's code. Update it with `claude update`"
            );
            return out.heard.push(Heard::Broken(why));
        }
        let listed = |label: String, Lenient(description)| {
            (!label.starts_with('_')).then_some(Choice { label, description })
        };
        let models = cli.models.0.into_iter().flat_map(|it| listed(it.value, it.description));
        let commands = cli.commands.0.into_iter().filter(|it| !USELESS_HERE.contains(&&*it.name));
        let commands = commands.flat_map(|it| listed(it.name, it.description));
        let (models, mut commands): (_, Vec<_>) = (models.collect(), commands.collect());
        let taken = HashSet::<String>::from_iter(commands.iter().map(|it| it.label.clone()));
        for command in &mut commands {
            let name = command.label.strip_prefix(project_texts::PREFIX).map(String::from);
            if let Some(name) = name.filter(|it| !taken.contains(it)) {
                self.project_commands.push(name.clone());
                command.label = name;
            }
        }
        out.heard.push(Heard::Ready { version: cli.claude_code_version.0, models, commands });
        for prompt in self.held.take().unwrap_or_default() {
            self.prompt(prompt, out);
        }
    }

    fn on_system(&mut self, system: System, out: &mut Output) {
        match system {
            System::Init { session_id, model, mcp_servers, memory_paths } => {
                self.calls.tools.set_memory(memory_paths.0.auto);
                out.heard.push(Heard::Session(session_id));
                self.gauges.on_init(model.0, mcp_servers.0, out);
            }
            System::SessionTitleChanged { title } => out
                .heard
                .extend(self.command.starts_with("/rename").then_some(Heard::Renamed(title.0))),
            System::SessionStateChanged { state } => self.on_state(state != "idle", out),
            System::ApiRetry(retry) => {
                out.heard.extend([Heard::Text(String::new()), Heard::Retrying(retry.describe())]);
                out.heard.extend(self.failures.note_retry(&retry).map(Heard::TurnEnded));
            }
            System::CompactBoundary {} => {
                self.gauges.on_emptied();
                self.hooks.on_emptied("compact");
                out.heard.push(Heard::Compacted);
            }
            // A hook that blocks the prompt is reported in this way.
            System::Informational { content, prevent_continuation } => {
                out.heard.extend(prevent_continuation.then_some(Heard::Notice(content.0)))
            }
            System::TaskStarted { task_type, .. } if *task_type == "local_bash" => {}
            System::TaskStarted { task_id, task_type, description } => {
                self.background_tasks.insert(task_id.clone());
                let began = Heard::Subagent(task_id, SubagentNews::Titled(description.0));
                out.heard.extend(task_type.ends_with("agent").then_some(began));
            }
            System::TaskNotification { task_id, status } => {
                self.background_tasks.remove(&task_id);
                let outcome = match status.as_str() {
                    "completed" => CallOutcome::Done,
                    "failed" => CallOutcome::Failed,
                    _ => CallOutcome::Interrupted,
                };
                out.heard.push(Heard::Subagent(task_id, SubagentNews::Ended(outcome)));
            }
        }
    }

    fn on_state(&mut self, busy: bool, out: &mut Output) {
        match (std::mem::replace(&mut self.in_turn, busy), busy) {
            (false, true) => {
                out.heard.push(Heard::TurnBegan);
                self.hooks.on_turn_began(out);
            }
            (true, false) => {
                self.calls.forget_all();
                self.inline_shell.finish(true, out);
                self.hooks.on_turn_ended();
                out.heard.extend(self.last_message.take().map(Heard::Reached));
                out.heard.push(Heard::TurnEnded(std::mem::take(&mut self.ending)));
                out.heard.extend(self.chosen_model.take().map(Heard::ModelChosen));
                self.command.clear();
                ask_for_context(out);
            }
            _ => {}
        }
    }

    /// `say` takes a block's text, and whether it is thinking.
    fn on_content(
        &mut self,
        content: Value,
        is_main: bool,
        say: impl Fn(String, bool) -> Option<Heard>,
        out: &mut Output,
    ) -> Result<()> {
        for block in wire::blocks(content)? {
            match block {
                Block::Text { text } => out.heard.extend(say(text, false)),
                Block::Thinking { thinking } => out.heard.extend(say(thinking.0, true)),
                Block::ToolUse { id, name, input } => {
                    self.calls.on_announced(id, (name, input), is_main, out)
                }
                Block::ToolResult { tool_use_id, content, is_error } => {
                    let output = wire::content_text(content);
                    self.calls.on_result(tool_use_id, is_error != Some(true), output, out);
                }
            }
        }
        Ok(())
    }

    fn on_result(&mut self, result: wire::TurnResult, out: &mut Output) {
        if self.held.is_some() && result.is_error && result.result.iter().all(String::is_empty) {
            return out.heard.push(Heard::SessionLost);
        }
        let usage = &result.usage;
        if result.result.as_ref().is_some_and(|it| it.starts_with("Set model to")) {
            self.chosen_model = self.command.strip_prefix("/model ").map(|it| it.trim().into());
        }
        out.heard.push(Heard::Used {
            input_tokens: usage.all_input(),
            output_tokens: *usage.output_tokens,
            total_cost_usd: *result.total_cost_usd,
        });
        self.ending = self.failures.ending(result);
    }
}

fn refusal(setting: &Setting, rules: &ProjectRules) -> Option<String> {
    let most = limits::PROJECT_RULES_BYTES;
    if setting.arguments.iter().any(|it| it == "--bare") {
        let why = "was not started, as with `--bare` it would read files without asking Countersign. Take that out of its `args`";
        return Some(why.into());
    }
    (rules.bytes() > most).then(|| {
        format!("was not started, as the deny and ask rules in this project's `.claude` folder take over {} KiB. Shorten them", most >> 10)
    })
}

/// A summary costs no request to the model.
fn ask_for_context(out: &mut Output) {
    wire::request(CONTEXT, json!({ "subtype": CONTEXT, "detail": "summary" }), out);
}

impl Adapter for Session {
    fn refusal(&self) -> Option<&str> {
        self.refusal.as_deref()
    }

    fn start(&mut self, out: &mut Output) {
        // A callback that fails would let its call through, unless it is told to block.
        let mut hooks = json!({
            "PreToolUse": [{ "hookCallbackIds": ["before"], "onFailure": "block" }],
            "PostToolUse": [{ "hookCallbackIds": ["after"] }],
            "PostToolUseFailure": [{ "hookCallbackIds": ["failed"] }],
            "ConfigChange": [{ "hookCallbackIds": ["reconfigured"] }],
        });
        self.hooks.register(&mut hooks);
        let request = json!({
            "subtype": HANDSHAKE,
            "hooks": hooks,
            "sdkMcpServers": self.editor_tools.servers(),
            "sdkMcpServerManifests": self.editor_tools.manifests(),
        });
        wire::request(HANDSHAKE, request, out);
        // The CLI answers in order, so this answer comes before it reads a prompt.
        wire::request(SETTINGS, json!({ "subtype": SETTINGS }), out);
    }

    fn hear(&mut self, bytes: &[u8], out: &mut Output) {
        let bytes = &*message::without_half_characters(bytes);
        let Ok(head) = from_slice::<Head>(bytes) else {
            return out.heard.push(message::outside_protocol(bytes));
        };
        match self.on_line(&head, bytes, out) {
            Ok(()) => {}
            Err(cause) if head.r#type == "control_request" => {
                wire::refuse(&head.request_id, &message::denial(&cause), out)
            }
            Err(cause) => out.heard.push(message::malformed(cause)),
        }
    }

    fn skip(&mut self, start: &[u8], out: &mut Output) {
        match wire::request_id_in(start) {
            Some(id) => wire::refuse(&id, message::TOO_LARGE, out),
            None if start.starts_with(br#"{"type":"control_request""#) => {
                out.heard.push(Heard::Broken("sent a request too large to read or answer".into()));
            }
            None => {}
        }
    }

    fn tell(&mut self, order: Order, out: &mut Output) {
        match order {
            Order::Prompt(prompt) => self.prompt(prompt, out),
            Order::Answer { id, answer, .. } if self.editor_tools.is_waiting(&id) => {
                self.editor_tools.finish_delegation(id, answer, out)
            }
            Order::Answer { id, answer, .. } if self.server_questions.is_waiting(&id) => {
                self.server_questions.answer(id, &answer, out)
            }
            Order::Answer { id, answer, .. } if self.inline_shell.is_waiting(&id) => {
                self.inline_shell.answer(&id, answer, out)
            }
            Order::Answer { id, answer, note } => {
                self.calls.answer(&id, answer, note, out);
                self.hooks.on_decided(&id, out);
            }
            Order::Shown(id) => {
                self.calls.on_shown(&id);
                self.hooks.on_shown(&id, out);
            }
            Order::HookStarted(ticket, hook) => self.managed_hooks.on_started(ticket, hook, out),
            Order::HookEnded(id, outcome) if self.managed_hooks.is_running(&id) => {
                self.managed_hooks.on_ended(&id, outcome, out)
            }
            Order::HookEnded(id, outcome) => {
                self.hooks.on_ended(&id, outcome, &mut self.calls, out)
            }
            Order::Diagnostics { id, text } => self.editor_tools.answer(&id, &text, true, out),
            // The CLI answers nothing while it waits for a helper.
            Order::VetService { ticket, script, .. } if self.helpers.0.contains(&script) => out
                .heard
                .push(Heard::ServiceVetted { ticket, users_own: Some(self.helpers.1.clone()) }),
            Order::VetService { ticket, script, cwd } => match inline_shell::command_in(&script) {
                Some(line) => self.inline_shell.on_command(ticket, line, cwd, out),
                None => {
                    let id = self.request(json!({ "subtype": "mcp_status" }), out);
                    self.services.insert(id, (ticket, script));
                }
            },
            Order::Plan(is_on) => self.set_planning(is_on, out),
            Order::Recall(prompt) => self.recall(prompt, out),
            Order::Interrupt => self.interrupt(out),
        }
    }
}
