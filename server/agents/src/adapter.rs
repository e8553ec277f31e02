//! The seam between the supervisor and any agent's protocol.

use std::path::PathBuf;

use countersign_core::action::{Action, Choice, Mode, ReadExtent};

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
    /// What a later process needs to resume this conversation.
    Session(String),
    /// The agent's name for the end of the session as it is now, for [`crate::Setting::resume_at`].
    Reached(String),
    /// The agent has forgotten the conversation, at the user's command.
    Cleared,
    TurnBegan,
    TextDelta(String),
    /// The whole of the text that was streaming. It is empty when the model's answer was dropped for a retry.
    Text(String),
    Request {
        id: RequestId,
        call: Call,
        subagent: bool,
        /// What the user should know that the call does not show, such as the other files of its patch.
        caveats: Vec<String>,
    },
    Withdrawn(RequestId),
    Finished {
        id: RequestId,
        succeeded: bool,
        output: String,
    },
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
    Retrying(String),
    Notice(String),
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

impl Heard {
    pub(crate) fn request(id: RequestId, call: Call, subagent: bool) -> Self {
        Self::Request { id, call, subagent, caveats: Vec::new() }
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
    },
    /// A call whose arguments ask for this much authority, which the ceiling must permit.
    Elevated {
        action: Action,
        mode: Mode,
    },
    Other(Action),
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
    /// Asks whether a script that came with no grant starts one of the user's own MCP servers.
    VetService {
        ticket: u64,
        script: String,
    },
    Interrupt,
}

#[derive(Clone, Debug, Default)]
pub struct Prompt {
    /// What the user typed.
    pub text: String,
    /// Attachments and news from Countersign.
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
