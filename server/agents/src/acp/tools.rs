//! What a tool call does, in the gate's terms. One that cannot be understood asks.

use std::path::{Path, PathBuf};

use countersign_core::action::{Action, ReadExtent};
use countersign_core::limits::OPEN_CALLS;
use serde::Deserialize;
use serde_json::{Value, json};

use super::wire::{Arguments, Block, CallUpdate, Command, Location};
use super::{Dialect, edits, opencode};
use crate::message::{self, tagged};
use crate::{Call, Heard, paths};

const NO_PREVIEW: &str = "There is no preview: the agent did not say what it will change.";
const MORE_ADDRESSES: &str =
    "The agent cut this text short, so it may fetch addresses that are not shown.";
const ONLY_A_TITLE: &str =
    "This is the agent's title for the command. It did not send the exact text.";

/// Everything that the agent has said about one call. Each message may add to it.
#[derive(Default)]
pub struct ToolCall {
    pub id: String,
    pub first_title: String,
    pub title: String,
    pub kind: String,
    pub input: Value,
    content: Vec<Value>,
    locations: Vec<Value>,
}

impl ToolCall {
    pub fn new(id: &str) -> Self {
        Self { id: id.into(), input: json!({}), ..Self::default() }
    }

    /// A request often repeats a field as empty, which does not undo an earlier update.
    pub fn merge(&mut self, update: CallUpdate) {
        for (given, known) in [(update.title, &mut self.title), (update.kind, &mut self.kind)] {
            if let Some(given) = given {
                *known = given;
            }
        }
        if self.first_title.is_empty() {
            self.first_title = self.title.clone();
        }
        let lists = [(update.content, &mut self.content), (update.locations, &mut self.locations)];
        for (given, known) in lists {
            if let Some(given) = given.filter(|given| !given.is_empty()) {
                *known = given;
            }
        }
        match (update.raw_input, &mut self.input) {
            (None, _) => {}
            (Some(Value::Object(given)), Value::Object(known)) => known.extend(given),
            (Some(given), known) => *known = given,
        }
    }

    /// Takes an update that was overtaken by the request. The model wrote its input, and must not undo the agent's.
    pub fn merge_late(&mut self, update: CallUpdate) {
        let requested = CallUpdate { raw_input: Some(self.input.clone()), ..CallUpdate::default() };
        self.merge(update);
        self.merge(requested);
    }

    fn arguments(&self) -> Arguments {
        self.input.as_object().and_then(|it| Arguments::deserialize(it).ok()).unwrap_or_default()
    }

    /// The task list that it sets. OpenCode sends no `plan` for that.
    pub fn tasks(&self) -> Option<Heard> {
        self.arguments().todos.as_deref().map(message::tasks)
    }

    pub fn is_command(&self) -> bool {
        self.kind == "execute"
    }

    pub fn command(&self) -> String {
        self.exact_command().unwrap_or_else(|| self.title.clone())
    }

    fn exact_command(&self) -> Option<String> {
        match self.arguments().command.0? {
            Command::Line(line) => Some(line),
            Command::Words(words) => shlex::try_join(words.iter().map(String::as_str)).ok(),
        }
    }

    /// Gemini CLI names the folder only in prose, as `[in FOLDER]`.
    pub fn cwd(&self, workspace: &Path) -> PathBuf {
        let Arguments { workdir, cwd, .. } = self.arguments();
        let in_prose = || {
            Some(text_in(self.content.first()?)?.strip_prefix("[in ")?.split(']').next()?.into())
        };
        paths::locate(workdir.0.or(cwd.0).or_else(in_prose).unwrap_or_default(), workspace)
    }

    /// The file that it edits, with the text before and after.
    pub fn diff(&self) -> Option<(String, String, String)> {
        self.content.iter().find_map(|it| match tagged("type", it.clone()).ok()?? {
            Block::Diff { path, old_text, new_text } => {
                Some((path, old_text.unwrap_or_default(), new_text.unwrap_or_default()))
            }
            Block::Content { .. } => None,
        })
    }

    pub fn location(&self) -> Option<String> {
        Some(Location::deserialize(self.locations.first()?).ok()?.path)
    }

    /// The calls for the gate, and the caveats that go with them.
    pub fn translate(&self, dialect: &Dialect, workspace: &Path) -> (Vec<Call>, Vec<String>) {
        let mut caveats = Vec::new();
        let calls = self
            .known(dialect, workspace)
            .filter(|calls| (1..=OPEN_CALLS).contains(&calls.len()))
            .unwrap_or_else(|| {
                if ["edit", "delete", "move"].contains(&self.kind.as_str()) {
                    caveats.push(NO_PREVIEW.into());
                } else if self.kind == "fetch" && self.title.ends_with("...\"") {
                    caveats.push(MORE_ADDRESSES.into());
                }
                vec![Call::Other(self.unknown(dialect))]
            });
        if self.is_command()
            && self.exact_command().is_none()
            && dialect.command_in_script.is_none()
        {
            caveats.push(ONLY_A_TITLE.into());
        }
        (calls, caveats)
    }

    fn known(&self, dialect: &Dialect, workspace: &Path) -> Option<Vec<Call>> {
        let name = (dialect.tool_name)(self);
        let arguments = self.arguments();
        let place = |it| Some(paths::locate(Location::deserialize(it).ok()?.path, workspace));
        let mut places = self.locations.iter().map(place);
        // A block that cannot be read may be a diff, and a preview must not leave a file out.
        let blocks = self.content.iter().filter_map(|it| tagged("type", it.clone()).transpose());
        let diffs: Vec<_> = blocks.filter(|it| !matches!(it, Ok(Block::Content { .. }))).collect();
        let action = match self.kind.as_str() {
            "edit" if diffs.len() < arguments.files.len().max(1) => {
                return opencode::patch::calls(&arguments, workspace);
            }
            _ if !diffs.is_empty() && !self.is_command() && self.kind != "delete" => {
                let diffs = diffs.into_iter().collect::<Result<_, _>>().ok()?;
                return edits::calls(diffs, &arguments.files, workspace);
            }
            _ if dialect.bookkeeping.contains(&name) => Action::Bookkeeping {
                tool: name.into(),
                summary: String::new(),
                has_own_item: arguments.todos.is_some(),
            },
            _ if dialect.listers.contains(&name) => {
                let path = places.next().unwrap_or_else(|| Some(workspace.into()))?;
                return Some(vec![Call::Read {
                    path,
                    extent: ReadExtent::Names,
                    pattern: arguments.pattern.0,
                }]);
            }
            "read" => {
                return places
                    .map(|path| {
                        Some(Call::Read { path: path?, extent: ReadExtent::File, pattern: None })
                    })
                    .collect();
            }
            "delete" => return places.map(|path| Some(Call::Delete { path: path? })).collect(),
            "execute" => Action::Command {
                line: self.command(),
                cwd: self.cwd(workspace),
                description: arguments.description.0,
            },
            "fetch" => Action::Fetch { url: arguments.url.0? },
            _ => return None,
        };
        Some(vec![Call::Other(action)])
    }

    fn unknown(&self, dialect: &Dialect) -> Action {
        let name =
            Some((dialect.tool_name)(self)).filter(|name| !name.is_empty()).unwrap_or(&self.title);
        let said = [
            ("title", json!(self.title)),
            ("input", json!(self.input)),
            ("locations", json!(self.locations)),
            ("content", json!(self.content)),
        ];
        let said = said.into_iter().filter(|(_, value)| *value != json!({}) && *value != json!([]));
        Action::Tool { name: name.into(), input: format!("{:#}", Value::from_iter(said)) }
    }
}

/// The text in an update's content.
pub fn output(update: &CallUpdate) -> String {
    let texts = update.content.iter().flatten().filter_map(text_in);
    texts.map(|text| text.trim_end().to_owned()).collect::<Vec<_>>().join("\n")
}

fn text_in(block: &Value) -> Option<String> {
    let Block::Content { content } = tagged("type", block.clone()).ok()?? else { return None };
    content.0.text
}
