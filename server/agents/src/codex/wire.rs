//! The shapes of what `codex app-server` sends. Codex publishes no crate of them.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Result, Value};

use crate::message::{Asked, Lenient, Listed, Text, Usage, structs, variant};

#[derive(Deserialize)]
pub enum Request {
    #[serde(rename = "item/commandExecution/requestApproval")]
    Command(Command),
    #[serde(rename = "item/fileChange/requestApproval")]
    Patch {},
    #[serde(rename = "mcpServer/elicitation/request")]
    Elicitation(Elicitation),
    #[serde(rename = "item/tool/requestUserInput")]
    Questions { questions: Vec<Asked> },
    #[serde(rename = "item/tool/call")]
    ToolCall { tool: String, arguments: Value },
}

#[derive(Deserialize)]
#[serde(rename_all_fields = "camelCase")]
pub enum Notification {
    #[serde(rename = "turn/started")]
    TurnStarted { turn: Identified },
    #[serde(rename = "turn/completed")]
    TurnCompleted { turn: EndedTurn },
    #[serde(rename = "item/started")]
    ItemStarted { item: Value },
    #[serde(rename = "item/completed")]
    ItemCompleted { item: Value },
    #[serde(rename = "item/agentMessage/delta")]
    TextDelta { delta: Lenient<String> },
    #[serde(rename = "item/reasoning/summaryTextDelta")]
    ThinkingDelta { delta: Lenient<String> },
    #[serde(rename = "item/reasoning/summaryPartAdded")]
    ThinkingPart { summary_index: Lenient<u64> },
    #[serde(rename = "turn/plan/updated")]
    Plan { plan: Lenient<Vec<Listed>> },
    #[serde(rename = "model/rerouted")]
    Rerouted { from_model: Lenient<String>, to_model: Lenient<String> },
    #[serde(rename = "mcpServer/startupStatus/updated")]
    McpServer { name: Lenient<String>, status: Lenient<String> },
    #[serde(rename = "serverRequest/resolved")]
    Resolved { request_id: Value },
    #[serde(rename = "thread/tokenUsage/updated")]
    Used { token_usage: Lenient<TokenUsage> },
    #[serde(rename = "thread/settings/updated")]
    Settings { thread_settings: Approvals },
    #[serde(rename = "error")]
    Error { error: Lenient<Error>, will_retry: Lenient<bool> },
    #[serde(rename = "warning")]
    Warning { message: Lenient<String> },
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Work {
    AgentMessage {
        text: String,
    },
    UserMessage {
        client_id: Lenient<Option<String>>,
    },
    Reasoning {
        summary: Lenient<Vec<String>>,
    },
    CollabAgentToolCall {
        receiver_thread_ids: Lenient<Vec<String>>,
        prompt: Lenient<Option<String>>,
    },
    ContextCompaction {},
    CommandExecution {
        command: String,
        exit_code: Option<i64>,
        aggregated_output: Option<String>,
    },
    FileChange {
        changes: Lenient<Vec<Change>>,
    },
    McpToolCall {
        server: String,
        tool: String,
        result: Lenient<McpResult>,
        error: Lenient<Error>,
    },
    DynamicToolCall {
        content_items: Lenient<Vec<Text>>,
    },
    WebSearch {},
    ImageView {},
    ImageGeneration {},
}

#[derive(Debug, Deserialize)]
#[serde(untagged)]
pub enum ErrorInfo {
    Named(String),
    Detailed(BTreeMap<String, HttpError>),
}

structs! { "camelCase":
    /// What a request is about. An MCP request does not name its item.
    struct Subject { thread_id: String, item_id: Option<String>, call_id: Option<String> }
    struct Command { command: Option<String>, kind: Option<String>, cwd: Option<String>, reason: Option<String> }
    struct Elicitation {
        server_name: String,
        message: Lenient<String>,
        url: Option<String>,
        requested_schema: Lenient<Value>,
        #[serde(rename = "_meta")]
        meta: Lenient<Option<McpApproval>>,
    }

    /// Some notifications belong to no thread.
    struct Origin { thread_id: Lenient<String> }
    struct Identified { id: String }
    struct EndedTurn { status: String, error: Lenient<Error> }
    struct Error { message: Option<String>, additional_details: Lenient<String>, codex_error_info: Lenient<Option<ErrorInfo>> }
    struct HttpError { http_status_code: Option<u64> }
    struct TokenUsage { last: Usage, model_context_window: Lenient<u64> }
    struct Approvals { approval_policy: Lenient<String>, approvals_reviewer: Lenient<String> }
    /// `work` has the fields of the item's type, if that is known.
    struct Item { r#type: String, id: Lenient<String>, status: Lenient<String>, #[serde(skip)] work: Option<Work> }
    struct Change { path: String, kind: ChangeKind, diff: String }
    struct McpResult { content: Vec<Text> }

    struct Initialized { user_agent: Lenient<String> }
    struct Account { requires_openai_auth: Lenient<bool>, account: Option<IgnoredAny> }
    struct HookList { data: Vec<FolderHooks> }
    struct FolderHooks { hooks: Vec<Hook> }
    struct Hook {
        key: String,
        source: String,
        event_name: Lenient<String>,
        matcher: Option<String>,
        handler_type: Lenient<String>,
        command: Option<String>,
        timeout_sec: Lenient<u64>,
        r#async: Lenient<bool>,
        enabled: Lenient<bool>,
        trust_status: Lenient<String>,
        current_hash: Option<String>,
        is_managed: Lenient<bool>,
    }
    struct Config { config: Value }
    struct ModelList { data: Vec<Model> }
    struct Model { model: String, description: Lenient<String> }
    struct Thread { id: String, path: Lenient<Option<String>> }
    struct OpenedThread { thread: Thread, model: Lenient<String>, #[serde(flatten)] approvals: Approvals }
}

structs! { "snake_case":
    #[serde(default)]
    struct McpApproval { codex_approval_kind: String, tool_name: String, tool_params: Value }
    struct ChangeKind { r#type: String, move_path: Option<String> }
    struct HookInput { tool_input: ShellInput }
    struct ShellInput { command: String }
}

impl Item {
    pub fn read(item: Value) -> Result<Self> {
        let common = Self::deserialize(&item)?;
        Ok(Self { work: variant(&common.r#type, item)?, ..common })
    }
}
