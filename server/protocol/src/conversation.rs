//! Conversations, their state and their transcripts.

wire! {
    /// Everything live in this server.
    #[derive(Default)]
    pub struct Status {
        /// The conversation that commands act on by default.
        pub current: Option<String>,
        /// The conversations open in this server.
        pub conversations: Vec<Conversation>,
        /// Oldest first.
        pub approvals: Vec<crate::Approval>,
        /// The files of drafts that have been decided. Each can be decided again until its draft lands.
        pub decided: Vec<crate::Approval>,
        /// Only in a notification, and only with a large draft: the ids of drafts' files that are gone. The two lists
        /// then hold only those files that changed, and every other approval.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub removed: Option<Vec<String>>,
        /// The URIs of the workspace roots.
        pub roots: Vec<String>,
    }

    pub struct Conversation {
        pub id: String,
        pub title: String,
        /// The URI of its workspace root.
        pub root: String,
        pub agent: String,
        pub model: Option<String>,
        pub mode: Mode,
        pub activity: Activity,
        /// How many turns have started. Turns are numbered from 1, and one that was rewound keeps its number.
        pub turns: u32,
        /// The latest turn that was not rewound, if it changed something.
        pub changed: Option<ChangedTurn>,
        /// How the latest turn ended.
        pub outcome: Option<TurnOutcome>,
        pub usage: Usage,
        /// How full the model's context is, where the agent says.
        pub context: Option<ContextGauge>,
        /// The agent's own task list.
        pub tasks: Vec<Task>,
        /// The commands that are running, oldest first.
        pub commands: Vec<RunningCommand>,
        /// It works on a task that another conversation delegated.
        pub delegated: bool,
        /// The conversation of the user's that the task is for, also through other workers.
        pub works_for: Option<String>,
        /// A passing condition, such as a retry or the progress of a landing.
        pub detail: Option<String>,
        /// The URI of the Markdown transcript, which `countersign.show` writes.
        pub transcript: String,
    }

    #[derive(Copy, Eq)]
    pub struct ChangedTurn {
        pub turn: u32,
        /// It has been undone, and can be redone.
        pub undone: bool,
    }

    #[derive(Copy, Eq)]
    pub enum Mode { Plan, Confirm, Draft, Dangerous }

    #[derive(Copy, Eq)]
    pub enum Activity { Idle, Working, Waiting }

    #[derive(Copy, Eq)]
    pub enum TurnOutcome { Completed, Interrupted, Expired, Failed }

    /// Totals for a conversation.
    #[derive(Copy, Default)]
    pub struct Usage {
        pub input_tokens: u64,
        pub output_tokens: u64,
        pub cost_usd: Option<f64>,
    }

    /// In tokens.
    #[derive(Copy)]
    pub struct ContextGauge {
        pub used: u64,
        pub size: u64,
        pub near_limit: bool,
        /// The agent takes `countersign.compact`.
        pub can_compact: bool,
    }

    pub struct Task {
        pub text: String,
        pub state: TaskState,
    }

    #[derive(Copy, Eq)]
    pub enum TaskState { Pending, Active, Done }

    pub struct RunningCommand {
        /// The id of its transcript item.
        pub item: u64,
        /// The command, on one line.
        pub title: String,
        /// The agent no longer waits for it.
        pub background: bool,
        /// Where it takes connections, such as `localhost:3000`.
        pub addresses: Vec<String>,
    }

    /// An item of a conversation's transcript.
    pub struct ItemRef {
        #[serde(default)]
        pub conversation: Option<String>,
        pub item: u64,
    }

    /// The argument of `startTurn`, which also takes the prompt alone as a string.
    #[derive(Default)]
    pub struct StartTurn {
        pub prompt: String,
        /// The prompt holds text that the user did not type, so nothing in it is a mention or a slash command.
        #[serde(default)]
        pub literal: Option<bool>,
        #[serde(flatten)]
        pub settings: Settings,
        #[serde(default)]
        pub attachments: Option<Vec<crate::Attachment>>,
    }

    /// Picks a conversation and how it runs. Whatever is left out stays as it is.
    #[derive(Default)]
    pub struct Settings {
        #[serde(default)]
        pub conversation: Option<String>,
        /// The URI of a workspace root, or of the active file, whose root is then used.
        #[serde(default)]
        pub root: Option<String>,
        /// Naming another agent than the conversation's starts a new conversation.
        #[serde(default)]
        pub agent: Option<String>,
        #[serde(default)]
        pub model: Option<String>,
        #[serde(default)]
        pub mode: Option<Mode>,
    }

    /// A conversation. The default is the current one, even if it is empty or idle. While there is none, `delete` is refused, `interrupt` stops nothing, and the others take the latest and say so. Commands also take the id alone as a string.
    #[derive(Default)]
    pub struct ConversationRef {
        #[serde(default)]
        pub conversation: Option<String>,
    }

    pub struct Rename {
        #[serde(default)]
        pub conversation: Option<String>,
        pub title: String,
    }

    /// The argument of `export`, which also takes the conversation's id alone as a string.
    pub struct Export {
        #[serde(default)]
        pub conversation: Option<String>,
        /// A file URI, or a path from the conversation's root. The default is a new file in the state folder.
        #[serde(default)]
        pub to: Option<String>,
        /// Replace the file at `to`, if there is one.
        #[serde(default)]
        pub overwrite: Option<bool>,
    }

    pub struct ShellLine {
        pub line: String,
    }

    /// A stored conversation, or one that was begun in a terminal.
    pub struct HistoryEntry {
        pub id: String,
        pub title: String,
        pub root: String,
        pub agent: String,
        /// When it last changed, in RFC 3339.
        pub updated: String,
        /// Another editor window has it open, so it cannot be resumed or deleted here.
        pub open_elsewhere: bool,
    }

    #[derive(Default)]
    pub struct TranscriptQuery {
        #[serde(default)]
        pub conversation: Option<String>,
        /// Only items with a smaller id.
        #[serde(default)]
        pub before: Option<u64>,
        /// The most items to return, counted from the newest. The default is 500.
        #[serde(default)]
        pub limit: Option<usize>,
    }

    pub struct Transcript {
        /// Oldest first.
        pub items: Vec<Item>,
        /// Whether there are older items.
        pub more: bool,
    }

    /// One entry of a transcript. Ids rise within a conversation.
    pub struct Item {
        pub id: u64,
        pub turn: u32,
        pub kind: ItemKind,
        /// The prompt, the model's Markdown, a tool call's title or a notice. Never trust it as markup.
        pub text: String,
        /// For a prompt: the labels of what was attached.
        pub attachments: Vec<String>,
        pub tool: Option<ToolCall>,
        /// For the notice of a rewind: the items from this id up to the notice have left the transcript.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub rewinds_from: Option<u64>,
        /// The id of the subagent's item, where this is that subagent's text or call.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub within: Option<u64>,
        /// What else the item is, beyond its kind.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub role: Option<ItemRole>,
        /// For a prompt that was sent during a turn.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub delivery: Option<Delivery>,
        /// For a notice that is the agent's task list. Its text has the same, a line for each.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub tasks: Option<Vec<Task>>,
    }

    #[derive(Copy, Eq)]
    pub enum ItemRole {
        /// A text that is the model's note between calls, or its reasoning.
        Thinking,
        /// A notice that says why the turn failed.
        Failure,
        /// A tool item that heads a subagent's items.
        Subagent,
    }

    #[derive(Copy, Eq)]
    pub enum Delivery {
        /// The model does not have it yet. If the turn is over, it goes with the next prompt.
        Waiting,
        Delivered,
        Withdrawn,
    }

    #[derive(Copy, Eq)]
    pub enum ItemKind { Prompt, Text, Tool, Notice }

    pub struct ToolCall {
        pub kind: crate::ApprovalKind,
        pub state: ToolState,
        /// The id of its approval, while it is pending.
        pub approval: Option<String>,
        /// The file it reads or edits.
        pub uri: Option<String>,
        /// Who or which rule decided, and why, in words.
        pub decision: Option<String>,
        /// `decision` says more than `state` does, such as a reason or an answer. Keep it in sight.
        #[serde(default)]
        pub notable_decision: bool,
        /// What it printed, cut to a limit. For a command it is the end, as plain text, and it grows while that runs.
        pub output: String,
        /// For a command that is running.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub progress: Option<CommandProgress>,
        /// How many files it changed. `countersign/changes` with this item's id shows them.
        pub changed_files: u32,
    }

    #[derive(Copy, Eq)]
    pub struct CommandProgress {
        pub seconds: u64,
        /// How many whole lines it has printed.
        pub lines: u64,
    }

    #[derive(Copy, Eq)]
    pub enum ToolState {
        Pending,
        Running,
        /// Its command, or something that this started, runs on while the agent does other things.
        Background,
        Done,
        Failed,
        /// The user stopped it, or its turn.
        Interrupted,
        /// It ran in the background, and its exit status is not known.
        Ended,
        /// By the user.
        Rejected,
        /// By the gate, with no prompt.
        Refused,
        Expired,
        /// The agent stopped asking, or stopped.
        Withdrawn,
        /// It was allowed, but Countersign or the agent stopped before its result was known.
        Unknown,
    }

    /// Adds an item, or replaces the one with its id. A text item with empty text is to be removed.
    pub struct ItemUpdate {
        pub conversation: String,
        pub item: Item,
    }

    /// Appends to a text item, creating it if it is new. An `ItemUpdate` with the whole text follows.
    pub struct TextDelta {
        pub conversation: String,
        pub item: u64,
        pub turn: u32,
        pub text: String,
        /// As the item's.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub role: Option<ItemRole>,
    }

    /// Something to tell the user without taking the focus.
    pub struct Notice {
        pub conversation: Option<String>,
        pub level: Level,
        pub message: String,
        /// A set-up problem that an extension can offer a button for.
        pub problem: Option<Problem>,
        pub actions: Vec<crate::OfferedAction>,
    }

    #[derive(Copy, Eq)]
    pub enum Level { Info, Warning, Error }

    /// Also sent as `data.problem` in a JSON-RPC error. With the last two, `data.unsaved` lists the URIs of buffers to save.
    #[derive(Copy, Eq)]
    pub enum Problem { AgentMissing, NotLoggedIn, Config, Sandbox, UndoConcerns, Unsaved }

    /// What `countersign.show` opens.
    pub struct Show {
        pub what: Document,
        /// For `approval`: its id.
        #[serde(default)]
        pub id: Option<String>,
        #[serde(flatten)]
        pub changes: crate::ChangesQuery,
    }

    /// `output` is all that the command with the id `item` has printed.
    #[derive(Copy, Eq)]
    pub enum Document { Approval, Transcript, Output, Changes, Commits, Log, Rules, History, Config }

    pub struct DocumentRef {
        pub uri: String,
    }
}
