//! The seam between the supervisor and any agent's protocol.

use std::path::{Path, PathBuf};
use std::time::Duration;

use countersign_core::action::{Action, Choice, Mode, ReadExtent};
use countersign_core::event::CallOutcome;
use countersign_core::hook::Outcome;
pub use countersign_core::hook::StartedHook;
use countersign_core::tasks::Task;
use countersign_core::visible;

/// One agent process's side of a conversation.
pub trait Adapter: Send {
    /// Why the agent must not be started at all. The reason completes a sentence that starts with the agent's name.
    fn refusal(&self) -> Option<&str> {
        None
    }
    fn start(&mut self, out: &mut Output);
    /// Takes one line that the agent printed.
    fn hear(&mut self, line: &[u8], out: &mut Output);
    /// Takes the start of a line that was too long to read. If it was a request, it must get an answer.
    fn skip(&mut self, start: &[u8], out: &mut Output);
    fn tell(&mut self, order: Order, out: &mut Output);
}

#[derive(Debug, Default)]
pub struct Output {
    pub heard: Vec<Heard>,
    /// Lines for the agent's input, without line ends.
    pub lines: Vec<String>,
}

impl Output {
    pub(crate) fn send(&mut self, message: serde_json::Value) {
        self.lines.push(message.to_string());
    }
}

/// The agent's name for one tool call, or for another question that it waits on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RequestId(pub String);

#[derive(Debug)]
pub enum Heard {
    /// The handshake shows that the gate is in force.
    Ready {
        version: String,
        models: Vec<Choice>,
        commands: Vec<Choice>,
    },
    /// The handshake waits for the user to log in, for as long as that takes.
    LoggingIn,
    /// What a later process needs to resume this conversation.
    Session(String),
    /// The agent's name for the end of the session as it is now, for [`crate::Setting::resume_at`].
    Reached(String),
    /// The agent has forgotten the conversation, at the user's command.
    Cleared,
    /// The agent has summarised its context.
    Compacted,
    TurnBegan,
    /// What the model said before this is no note on the calls that follow.
    MessageBegan,
    TextDelta(String),
    /// The whole of the text that was streaming. It is empty when the model's answer was dropped for a retry.
    Text(String),
    /// The same two for the model's notes between calls, and its reasoning.
    ThinkingDelta(String),
    Thinking(String),
    /// With the agent's name for the subagent.
    Subagent(String, SubagentNews),
    /// An edit that the model has sent, and that the agent will ask about once those just before it are settled. A
    /// denial can be given already. [`Self::Request`] or [`Self::Withdrawn`] follows.
    Foreseen(RequestId, Call),
    /// The whole task list.
    Tasks(Vec<Task>),
    /// How full the model's context is, in tokens.
    Filled {
        used: u64,
        size: u64,
    },
    /// The model has got the prompt with this id.
    Delivered(u64),
    /// The answer to [`Order::Recall`].
    Recalled {
        prompt: u64,
        was_in_time: bool,
    },
    /// The user gave these with a command of the agent's own.
    Renamed(String),
    ModelChosen(String),
    Request {
        id: RequestId,
        call: Call,
        subagent: Option<String>,
        /// What the user should know that the call does not show, such as the other files of its patch.
        caveats: Vec<String>,
        /// A rule or a hook in the agent's own settings leaves it to the user.
        must_ask: bool,
    },
    /// A request of the main agent's that is a moment away. It can be answered already, but the agent may yet refuse the call
    /// itself, unless [`Self::Confirmed`] follows.
    Coming(RequestId, Call),
    Confirmed(RequestId),
    Withdrawn(RequestId),
    Finished {
        id: RequestId,
        succeeded: bool,
        output: String,
    },
    /// The agent waits for [`Order::HookEnded`], unless [`Self::HookWithdrawn`] follows.
    Hook(Hook),
    HookWithdrawn(RequestId),
    /// A hook has set these for the commands that follow. Each name is one that a shell takes.
    Variables(Vec<(String, String)>),
    /// A tool ran that the gate had not allowed.
    Unasked(String),
    WantsDiagnostics {
        id: RequestId,
        path: Option<PathBuf>,
    },
    /// The answer to [`Order::VetService`].
    ServiceVetted {
        ticket: u64,
        /// For a server of the user's own: the variables that its config sets.
        users_own: Option<Vec<String>>,
    },
    /// Another answer to [`Order::VetService`]: the script stands for a command, which the gate has settled by now.
    /// `Ok` is the placeholder to run in its place, and `Err` is for the model.
    ScriptSettled {
        ticket: u64,
        outcome: Result<String, String>,
    },
    /// The answer to [`Order::HookStarted`].
    HookSettled {
        ticket: u64,
        outcome: Outcome,
    },
    Retrying(String),
    Notice(String),
    /// Something is not as the user set it up, such as the model or an MCP server.
    Warning(String),
    Used {
        input_tokens: u64,
        output_tokens: u64,
        total_cost_usd: Option<f64>,
    },
    TurnEnded(Ending),
    /// The agent does not have the session that it was told to resume, or the place in it.
    SessionLost,
    /// The process cannot be used any further.
    Broken(String),
}

/// A command that the user has set up to run around the agent's steps.
#[derive(Debug)]
pub struct Hook {
    pub id: RequestId,
    /// Names it inside a sentence.
    pub title: String,
    pub script: String,
    pub input: String,
    pub cwd: PathBuf,
    pub variables: Vec<(String, String)>,
    pub patience: Duration,
    /// It needs the user's desktop, and nothing of the project.
    pub only_notifies: bool,
    /// The call that it follows, with the error if that failed.
    pub after: Option<(RequestId, String)>,
}

#[derive(Debug)]
pub enum SubagentNews {
    /// It has begun, and this is its task in a few words.
    Titled(String),
    Said {
        text: String,
        is_thinking: bool,
    },
    Ended(CallOutcome),
}

impl Heard {
    pub fn request(id: RequestId, call: Call, subagent: Option<String>) -> Self {
        Self::Request { id, call, subagent, caveats: Vec::new(), must_ask: false }
    }

    pub(crate) fn server_failed(name: &str, why: &str) -> Self {
        let (name, why) = (visible::headline(name, 80), visible::headline(why, 200));
        Self::Warning(format!(
            "The MCP server `{name}` {}, so its tools are missing.",
            why.trim_end_matches('.')
        ))
    }

    pub(crate) fn swapped(from: &str, to: &str) -> Self {
        let [from, to] = [from, to].map(|it| visible::headline(it, 80));
        Self::Warning(format!("The model {to} is answering in place of {from}."))
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Ending {
    #[default]
    Completed,
    Interrupted,
    NotLoggedIn(String),
    Failed(String),
}

/// A tool call as the agent put it. Paths are absolute, but not resolved.
#[derive(Debug)]
pub enum Call {
    Edit {
        path: PathBuf,
        rewrite: Box<dyn Rewrite>,
    },
    /// Countersign always carries out a move or a deletion itself.
    Move {
        path: PathBuf,
        to: PathBuf,
        rewrite: Box<dyn Rewrite>,
    },
    Delete {
        path: PathBuf,
    },
    Read {
        path: PathBuf,
        extent: ReadExtent,
        pattern: Option<String>,
    },
    /// A call whose arguments ask for this much authority, which the ceiling must permit.
    Elevated {
        action: Action,
        mode: Mode,
    },
    Other(Action),
}

impl Call {
    pub(crate) fn path(&self) -> Option<&Path> {
        match self {
            Self::Edit { path, .. }
            | Self::Move { path, .. }
            | Self::Delete { path }
            | Self::Read { path, .. } => Some(path),
            Self::Elevated { .. } | Self::Other(_) => None,
        }
    }
}

/// What an edit tool would do to a file. It is given reviewable text. A new file keeps the line endings that it returns.
pub trait Rewrite: Send + std::fmt::Debug {
    /// The new text, or why the edit does not apply. `None` is a missing file.
    fn apply(&self, before: Option<&str>) -> Result<String, String>;
    /// Whether the agent's own tool, run on a file of these bytes, writes exactly the text of [`Self::apply`] in the
    /// file's own encoding and line endings. If not, Countersign writes the file.
    fn is_exact(&self, before: &[u8]) -> bool;
}

#[derive(Debug)]
pub enum Order {
    Prompt(Prompt),
    /// `note` reaches the model with the tool's result.
    Answer {
        id: RequestId,
        answer: Answer,
        note: Option<String>,
    },
    Diagnostics {
        id: RequestId,
        text: String,
    },
    /// Asks what to do with a script that came with no grant: an MCP server, a login helper, or a command of the agent's.
    VetService {
        ticket: u64,
        script: String,
        cwd: PathBuf,
    },
    /// The user is being asked about this call.
    Shown(RequestId),
    /// With its ticket.
    HookStarted(u64, StartedHook),
    HookEnded(RequestId, Outcome),
    /// Takes back the prompt with this id, if the model does not have it yet.
    Recall(u64),
    /// The user has turned planning on or off in the middle of a turn.
    Plan(bool),
    /// Stops the turn. Commands in the background go on.
    Interrupt,
}

#[derive(Clone, Debug, Default)]
pub struct Prompt {
    /// For each of the user's prompts in it that is waited for, the id that [`Heard::Delivered`] is to have.
    pub ids: Vec<u64>,
    /// What the user typed.
    pub text: String,
    /// Instructions and news from Countersign. They are given once, so they must outlast a prompt that is dropped.
    pub standing: Vec<String>,
    /// Attachments.
    pub context: Vec<String>,
    pub images: Vec<Image>,
    pub mode: Mode,
}

#[derive(Clone, Debug)]
pub struct Image {
    pub media_type: &'static str,
    pub base64: String,
}

#[derive(Debug)]
pub enum Answer {
    /// This is also the answer to a command, where [`crate::Kind::wraps_commands`] is false.
    Allow,
    /// Countersign has written the edit, so the agent's tool must not.
    Written,
    /// Run this text, which redeems a grant, in place of the command.
    Run {
        placeholder: String,
    },
    /// Give the model this unsaved text in place of the file's.
    ReadAs {
        text: String,
    },
    /// Search, leaving out the files that match these globs.
    SearchWithout {
        globs: Vec<String>,
    },
    Answers(Vec<String>),
    Plan {
        amended: Option<String>,
    },
    /// The outcome of a tool that Countersign ran itself, such as a worker's answer.
    Result {
        text: String,
    },
    Deny {
        message: String,
    },
}
