//! What an agent wants to do, in terms that every agent shares.

use std::path::{Path, PathBuf};

use derive_more::Display;
use serde::{Deserialize, Serialize};

use crate::destination::Destination;
use crate::{any_path, limits, visible};

const TITLE_CHARS: usize = 160;

/// A tool call as the gate and the journal see it. Paths are absolute, with symlinks resolved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Action {
    /// `named` is the path the agent gave, when a symlink leads from it to `path`.
    Edit {
        #[serde(with = "any_path")]
        path: PathBuf,
        #[serde(default, with = "any_path::optional")]
        named: Option<PathBuf>,
        #[serde(default, skip_serializing_if = "Fate::is_stays")]
        fate: Fate,
        /// A command made this change to git's settings or hooks, and it was held back.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_held: bool,
    },
    /// `description` is the model's own claim, and is only ever shown as such.
    Command {
        line: String,
        #[serde(with = "any_path")]
        cwd: PathBuf,
        description: Option<String>,
    },
    Read {
        #[serde(with = "any_path")]
        path: PathBuf,
        #[serde(default, with = "any_path::optional")]
        named: Option<PathBuf>,
        extent: ReadExtent,
        /// What a search looks for.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pattern: Option<String>,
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
        /// What it does has an item of its own in the transcript, as a task list has.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        has_own_item: bool,
    },
    /// Hands a task to another agent.
    Delegate {
        agent: String,
        task: String,
        mode: Mode,
    },
    /// Lands the files of a draft. Only format 1 stored a `summary`, which is now derived from the review.
    Draft {
        title: String,
        summary: String,
    },
    /// A running command, whose `title` this is, asks to destroy a file that undo could not bring back.
    Loss {
        title: String,
        #[serde(with = "any_path")]
        path: PathBuf,
    },
    /// A running command, whose `title` this is, asks to connect somewhere.
    Connect {
        title: String,
        to: Destination,
        /// The package manager that the command runs, if there is just one.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        tool: Option<String>,
    },
    /// Any other tool. `input` is its arguments as JSON text.
    Tool {
        name: String,
        input: String,
    },
}

impl Action {
    /// Whether a command asks for it. That can happen between turns, and outlast one.
    pub fn is_a_commands(&self) -> bool {
        self.is_held() || matches!(self, Action::Loss { .. } | Action::Connect { .. })
    }

    pub fn is_held(&self) -> bool {
        matches!(self, Action::Edit { is_held: true, .. })
    }

    /// One line for lists, such as "Edit src/lib.rs", with paths relative to `root`.
    pub fn title(&self, root: &Path) -> String {
        let relative = |path: &Path| match path.strip_prefix(root) {
            Ok(path) if path.as_os_str().is_empty() => "the workspace".to_owned(),
            path_in_root => visible::path(path_in_root.unwrap_or(path)),
        };
        let title = match self {
            Action::Edit { path, fate: Fate::Stays, .. } => format!("Edit {}", relative(path)),
            Action::Edit { path, fate: Fate::Created, .. } => format!("Create {}", relative(path)),
            Action::Edit { path, fate: Fate::Deleted, .. } => format!("Delete {}", relative(path)),
            Action::Edit { path, fate: Fate::MovedTo(to), .. } => {
                format!("Move {} to {}", relative(path), relative(to))
            }
            Action::Delegate { agent, task, .. } => format!("Delegate to {agent}: {task}"),
            Action::Loss { path, .. } => format!("Lose {} for good", relative(path)),
            Action::Connect { to, .. } => format!("Reach {to}"),
            Action::Draft { title, .. } => title.clone(),
            Action::Command { line, .. } => format!("Run {line}"),
            Action::Read { path, extent, pattern, .. } => {
                let (path, pattern) =
                    (relative(path), pattern.as_ref().map(|it| visible::headline(it, 80)));
                match (extent, pattern) {
                    (ReadExtent::File, _) => format!("Read {path}"),
                    (ReadExtent::Search, None) => format!("Search {path}"),
                    (ReadExtent::Search, Some(pattern)) => format!("Search {path} for {pattern}"),
                    (ReadExtent::Names, None) => format!("List files in {path}"),
                    (ReadExtent::Names, Some(pattern)) => format!("List {pattern} in {path}"),
                }
            }
            Action::Fetch { url } => format!("Fetch {url}"),
            Action::Question { questions } => {
                let texts: Vec<_> = questions.iter().map(|it| it.text.as_str()).collect();
                format!("Question: {}", texts.join(" "))
            }
            Action::Plan { text } => {
                let heading = text.lines().next().unwrap_or_default();
                format!("Plan: {}", heading.trim_matches(['#', ' ']))
            }
            Action::Bookkeeping { tool, summary, .. } if summary.is_empty() => tool.clone(),
            Action::Bookkeeping { tool, summary, .. } => format!("{tool}: {summary}"),
            Action::Tool { name, input } => match query_in(input) {
                Some(query) => format!("Use {}: {query}", spoken(name)),
                None => format!("Use {}", spoken(name)),
            },
        };
        match self {
            // Two paths may differ only at the end, and an edit's title is all that names its file.
            Action::Edit { .. } | Action::Read { .. } | Action::Connect { .. } => title,
            _ => visible::headline(&title, TITLE_CHARS),
        }
    }
}

/// An MCP server's tool is named `mcp__SERVER__TOOL`.
fn spoken(tool: &str) -> String {
    let parts = tool.strip_prefix("mcp__").and_then(|it| it.split_once("__"));
    parts.map_or(tool.into(), |(server, tool)| format!("{tool} from the MCP server {server}"))
}

/// What a tool's arguments say that it looks for. An ACP call has them under `input`.
fn query_in(input: &str) -> Option<String> {
    let input = Some(input).filter(|it| it.len() <= limits::TOOL_OUTPUT_BYTES)?;
    let input: serde_json::Value = serde_json::from_str(input).ok()?;
    let places = ["/query", "/pattern", "/input/query", "/input/pattern", "/title"];
    places.iter().find_map(|it| Some(input.pointer(it)?.as_str()?.into()))
}

/// What becomes of an edited file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    #[default]
    Stays,
    Created,
    Deleted,
    MovedTo(#[serde(with = "any_path")] PathBuf),
}

impl Fate {
    pub fn is_stays(&self) -> bool {
        *self == Fate::Stays
    }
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
    #[serde(default, skip_serializing_if = "Takes::is_any_text")]
    pub takes: Takes,
}

/// What a question can be answered with. A model reads any text, but a form's field has a type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Takes {
    #[default]
    AnyText,
    OnlyOptions,
    WholeNumber,
    Number,
}

impl Takes {
    fn is_any_text(&self) -> bool {
        *self == Takes::AnyText
    }
}

impl Question {
    /// The place of the option with this label. Case counts only where it tells two options apart.
    pub fn option_named(&self, typed: &str) -> Option<usize> {
        let labels = || self.options.iter().map(|it| it.label.trim());
        let exact = labels().position(|it| it == typed.trim());
        exact.or_else(|| labels().position(|it| it.eq_ignore_ascii_case(typed.trim())))
    }

    /// The choices in an answer. Several are parted by commas, which a label may hold too.
    pub fn choices_in<'a>(&self, answer: &'a str) -> Vec<&'a str> {
        if !self.multiple {
            return vec![answer.trim()];
        }
        let most_commas = self.options.iter().map(|it| it.label.matches(',').count()).max();
        let mut choices = Vec::new();
        let mut rest = answer;
        while !rest.trim().is_empty() {
            let ends = rest.match_indices(',').map(|it| it.0).chain([rest.len()]);
            let ends = Vec::from_iter(ends.take(most_commas.unwrap_or(0) + 1));
            let longest = ends.iter().rfind(|end| self.option_named(&rest[..**end]).is_some());
            let end = *longest.unwrap_or(&ends[0]);
            choices.extend(Some(rest[..end].trim()).filter(|it| !it.is_empty()));
            rest = rest.get(end + 1..).unwrap_or_default();
        }
        choices
    }

    /// What to answer with instead, if this choice does not fit. An option always does.
    pub fn objection_to(&self, choice: &str) -> Option<String> {
        match self.takes {
            _ if self.option_named(choice).is_some() => None,
            Takes::AnyText => None,
            Takes::OnlyOptions => Some(format!(
                "one of these: {}",
                visible::list(self.options.iter().map(|it| visible::headline(&it.label, 80)))
            )),
            Takes::WholeNumber => choice.parse::<i64>().is_err().then(|| "a whole number".into()),
            Takes::Number => {
                choice.parse::<serde_json::Number>().is_err().then(|| "a number".into())
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    pub label: String,
    pub description: String,
}

/// How much an agent may do without asking.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display,
)]
#[serde(rename_all = "snake_case")]
#[display(rename_all = "snake_case")]
pub enum Mode {
    Plan,
    #[default]
    Confirm,
    Draft,
    Dangerous,
}
