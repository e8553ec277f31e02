//! Reads the user's settings for an agent. A missing or mistyped entry is empty, so that it cannot hide the others.

use std::path::Path;

use serde_json::Value;

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn fields(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// Parses JSON with the comments and trailing commas that some agents allow. Text that does not parse is null.
pub fn parse(text: &str) -> Value {
    jsonc_parser::parse_to_serde_value(text, &Default::default()).unwrap_or_default()
}

/// An agent's settings file. A missing one is null.
pub fn in_file(read: fn(&Path) -> Option<Vec<u8>>, file: &Path) -> Value {
    parse(&text_in(read, file))
}

/// A file that is missing or is not text is empty.
pub fn text_in(read: fn(&Path) -> Option<Vec<u8>>, file: &Path) -> String {
    read(file).and_then(|it| countersign_core::text::decode(&it).ok()).unwrap_or_default()
}
