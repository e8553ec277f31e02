//! What a tool call does, in the gate's terms. One that cannot be understood asks.

use std::path::{Path, PathBuf};

use countersign_core::action::{Action, ReadExtent};
use countersign_core::limits::OPEN_CALLS;
use serde_json::{Value, json};

use super::{Dialect, edits};
use crate::json::{fields, list, pretty, take, text};
use crate::{Call, paths};

const NO_PREVIEW: &str = "There is no preview: the agent did not say what it will change.";
const ONLY_A_TITLE: &str =
    "This is the agent's title for the command. It did not send the exact text.";

/// Everything that the agent has said about one call. Each message may add to it.
#[derive(Default)]
pub struct ToolCall {
    pub id: String,
    pub first_title: String,
    pub title: String,
    pub kind: String,
    input: Value,
    content: Vec<Value>,
    locations: Vec<Value>,
}

impl ToolCall {
    pub fn new(id: &str) -> Self {
        Self { id: id.into(), input: json!({}), ..Self::default() }
    }

    /// A request often repeats a field as empty, which does not undo an earlier update.
    pub fn merge(&mut self, update: &mut Value) {
        for (field, known) in [("title", &mut self.title), ("kind", &mut self.kind)] {
            if let Some(given) = update[field].as_str() {
                *known = given.into();
            }
        }
        if self.first_title.is_empty() {
            self.first_title = self.title.clone();
        }
        for (field, known) in [("content", &mut self.content), ("locations", &mut self.locations)] {
            if let Value::Array(given) = take(update, field)
                && !given.is_empty()
            {
                *known = given;
            }
        }
        match (take(update, "rawInput"), &mut self.input) {
            (Value::Null, _) => {}
            (Value::Object(given), Value::Object(known)) => known.extend(given),
            (given, known) => *known = given,
        }
    }

    /// Takes an update that was overtaken by the request. The model wrote its input, and must not undo the agent's.
    pub fn merge_late(&mut self, update: &mut Value) {
        let mut requested = json!({ "rawInput": self.input });
        self.merge(update);
        self.merge(&mut requested);
    }

    pub fn is_command(&self) -> bool {
        self.kind == "execute"
    }

    pub fn command(&self) -> String {
        self.exact_command().unwrap_or_else(|| self.title.clone())
    }

    fn exact_command(&self) -> Option<String> {
        match &self.input["command"] {
            Value::String(line) => Some(line.clone()),
            Value::Array(words) => {
                shlex::try_join(words.iter().map(Value::as_str).collect::<Option<Vec<_>>>()?).ok()
            }
            _ => None,
        }
    }

    /// Gemini CLI names the folder only in prose, as `[in FOLDER]`.
    pub fn cwd(&self, workspace: &Path) -> PathBuf {
        let given = ["workdir", "cwd"].into_iter().find_map(|field| self.input[field].as_str());
        let in_prose = || {
            text(&self.content.first()?["content"]["text"]).strip_prefix("[in ")?.split(']').next()
        };
        paths::locate(given.or_else(in_prose).unwrap_or_default(), workspace)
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
        let mut places =
            self.locations.iter().map(|it| Some(paths::locate(it["path"].as_str()?, workspace)));
        let action = match self.kind.as_str() {
            _ if self.content.iter().any(|block| block["type"] == "diff")
                && !self.is_command()
                && self.kind != "delete" =>
            {
                return edits::calls(&self.content, &self.input, workspace);
            }
            _ if dialect.bookkeeping.contains(&name) => {
                Action::Bookkeeping { tool: name.into(), summary: String::new() }
            }
            _ if dialect.listers.contains(&name) => {
                let path = places.next().unwrap_or_else(|| Some(workspace.into()))?;
                return Some(vec![Call::Read { path, extent: ReadExtent::Names }]);
            }
            "read" => {
                return places
                    .map(|path| Some(Call::Read { path: path?, extent: ReadExtent::File }))
                    .collect();
            }
            "delete" => return places.map(|path| Some(Call::Delete { path: path? })).collect(),
            "execute" => Action::Command {
                line: self.command(),
                cwd: self.cwd(workspace),
                description: self.input["description"].as_str().map(Into::into),
            },
            "fetch" => Action::Fetch { url: self.input["url"].as_str()?.into() },
            _ => return None,
        };
        Some(vec![Call::Other(action)])
    }

    fn unknown(&self, dialect: &Dialect) -> Action {
        let name =
            Some((dialect.tool_name)(self)).filter(|name| !name.is_empty()).unwrap_or(&self.title);
        let said = json!({ "title": self.title, "input": self.input, "locations": self.locations, "content": self.content });
        let is_empty = |value: &Value| *value == json!({}) || *value == json!([]);
        let said = fields(&said)
            .filter(|(_, value)| !is_empty(value))
            .map(|(field, value)| (field.clone(), value.clone()));
        Action::Tool { name: name.into(), input: pretty(&Value::Object(said.collect())) }
    }
}

/// The text in an update's content.
pub fn output(update: &Value) -> String {
    let texts =
        list(&update["content"]).iter().filter_map(|block| block["content"]["text"].as_str());
    texts.map(str::trim_end).collect::<Vec<_>>().join("\n")
}
