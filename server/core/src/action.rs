//! What an agent wants to do, in terms that every agent shares.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// A tool call as the gate and the journal see it. Paths are absolute, with symlinks resolved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Action {
    /// `named` is the path the agent gave, when a symlink leads from it to `path`.
    Edit {
        path: PathBuf,
        named: Option<PathBuf>,
    },
    /// `description` is the model's own claim, and is only ever shown as such.
    Command {
        line: String,
        cwd: PathBuf,
        description: Option<String>,
    },
    Read {
        path: PathBuf,
        named: Option<PathBuf>,
        extent: ReadExtent,
    },
    Fetch {
        url: String,
    },
    Question {
        questions: Vec<Question>,
    },
    Plan {
        text: String,
    },
    /// The agent's own bookkeeping, such as starting a subagent, whose calls are gated in turn.
    Bookkeeping {
        tool: String,
        summary: String,
    },
    /// Any other tool. `input` is its arguments as JSON text.
    Tool {
        name: String,
        input: String,
    },
}

/// How much a read takes from its path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReadExtent {
    File,
    /// The contents of the file, or of every file beneath the folder.
    Search,
    Names,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub text: String,
    pub options: Vec<Choice>,
    pub multiple: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    pub label: String,
    pub description: String,
}

/// How much an agent may do without asking.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    Plan,
    #[default]
    Confirm,
    Dangerous,
}

impl Mode {
    pub fn name(self) -> &'static str {
        match self {
            Mode::Plan => "plan",
            Mode::Confirm => "confirm",
            Mode::Dangerous => "dangerous",
        }
    }
}
