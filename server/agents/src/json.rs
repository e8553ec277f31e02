//! Lenient reading of an agent's JSON: a missing or mistyped field is empty.

use std::path::Path;

use countersign_core::action::{Choice, Question};
use serde_json::Value;

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Moves a field out. Indexing would panic on a value that is not an object.
pub fn take(value: &mut Value, field: &str) -> Value {
    value.get_mut(field).map(Value::take).unwrap_or_default()
}

pub fn fields(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// With comments and trailing commas, which some agents allow. Text that does not parse is null.
pub fn parse(text: &str) -> Value {
    jsonc_parser::parse_to_serde_value(text, &Default::default()).unwrap_or_default()
}

/// An agent's settings file. A missing one is null.
pub fn in_file(read: fn(&Path) -> Option<Vec<u8>>, file: &Path) -> Value {
    parse(&read(file).and_then(|it| countersign_core::text::decode(&it).ok()).unwrap_or_default())
}

pub fn pretty(value: &Value) -> String {
    serde_json::to_string_pretty(value).unwrap_or_default()
}

/// Claude Code and Codex ask in the same shape, though only the first has `multiSelect`.
pub fn question(asked: &Value) -> Question {
    let choice = |it: &Value| Choice {
        label: text(&it["label"]).into(),
        description: text(&it["description"]).into(),
    };
    Question {
        text: text(&asked["question"]).into(),
        options: list(&asked["options"]).iter().map(choice).collect(),
        multiple: asked["multiSelect"] == true,
    }
}
