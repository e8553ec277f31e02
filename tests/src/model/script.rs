//! What the model is scripted to say, in no particular dialect.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Clone, Debug, Deserialize)]
#[serde(untagged)]
pub enum Block {
    Text { text: String },
    Thinking { thinking: String },
    Tool { tool: String, input: Value },
}

/// The answer to one request of the agent's loop.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Reply {
    pub blocks: Vec<Block>,
    /// An HTTP error to send in place of the blocks.
    pub status: Option<u16>,
    pub headers: BTreeMap<String, String>,
    /// The pause before each piece of a block.
    pub delay_ms: u64,
    /// Closes the connection partway through the first block.
    pub cut: bool,
    /// Sends nothing until the server is released.
    pub held: bool,
    /// The tokens that the request is said to have taken, in place of 100.
    pub input_tokens: Option<u64>,
    /// The model that is said to answer, in place of the one that was asked for.
    pub model: Option<String>,
    /// Is never used up.
    pub sticky: bool,
    /// Only answers an agent whose first message holds this text, such as a subagent.
    pub route: Option<String>,
}

impl Reply {
    pub fn error(status: u16) -> Self {
        Self { status: Some(status), ..Self::default() }
    }

    /// Puts the blocks of both replies in one message.
    pub fn and(mut self, other: Self) -> Self {
        self.blocks.extend(other.blocks);
        self
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.insert(name.into(), value.into());
        self
    }

    pub fn slowly(self, delay: Duration) -> Self {
        Self { delay_ms: delay.as_millis() as u64, ..self }
    }

    pub fn tokens(&self) -> u64 {
        self.input_tokens.unwrap_or(100)
    }

    pub fn cut(self) -> Self {
        Self { cut: true, ..self }
    }

    pub fn held(self) -> Self {
        Self { held: true, ..self }
    }

    pub fn sticky(self) -> Self {
        Self { sticky: true, ..self }
    }

    pub fn route(self, marker: &str) -> Self {
        Self { route: Some(marker.into()), ..self }
    }
}

pub fn say(text: &str) -> Reply {
    Reply { blocks: vec![Block::Text { text: text.into() }], ..Reply::default() }
}

/// A note between calls, as current models write them.
pub fn think(text: &str) -> Reply {
    Reply { blocks: vec![Block::Thinking { thinking: text.into() }], ..Reply::default() }
}

pub fn tool(name: &str, input: Value) -> Reply {
    Reply { blocks: vec![Block::Tool { tool: name.into(), input }], ..Reply::default() }
}

/// The input of `apply_patch`, between its first and last lines. Only Codex and OpenCode have the tool.
pub fn patch(changes: &str) -> Reply {
    tool("apply_patch", format!("*** Begin Patch\n{changes}\n*** End Patch").into())
}

/// Each dialect turns this, `read`, `edit` and `write` into the tool of the agent that speaks it.
pub fn bash(command: &str) -> Reply {
    tool("Bash", json!({ "command": command }))
}

/// Like `edit` and `write`, it takes an absolute path or one relative to the agent's folder.
pub fn read(path: &str) -> Reply {
    tool("Read", json!({ "file_path": path }))
}

pub fn edit(path: &str, old: &str, new: &str) -> Reply {
    tool("Edit", json!({ "file_path": path, "old_string": old, "new_string": new }))
}

pub fn write(path: &str, content: &str) -> Reply {
    tool("Write", json!({ "file_path": path, "content": content }))
}

/// Starts a subagent. Replies routed by `prompt` go to it.
pub fn subagent(prompt: &str) -> Reply {
    tool(
        "Agent",
        json!({ "description": "Help out", "prompt": prompt, "subagent_type": "general-purpose" }),
    )
}
