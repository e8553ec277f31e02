//! The spelling of `@` mentions.

use std::path::{Path, PathBuf};

use countersign_core::limits;

/// The files that `typed` mentions, each once, up to one more than a prompt can carry.
///
/// `@name` is a mention only where it names a file, so `@override` and an e-mail address stay words.
pub fn files(typed: &str, root: &Path) -> Vec<PathBuf> {
    let starts =
        typed.match_indices('@').filter(|(at, _)| !typed[..*at].ends_with(char::is_alphanumeric));
    let mut files = Vec::new();
    for (at, _) in starts.take(limits::WALK_DEPTH * limits::ATTACHMENTS) {
        if files.len() <= limits::ATTACHMENTS
            && let Some(file) = file_named(&typed[at + 1..], root)
            && !files.contains(&file)
        {
            files.push(file);
        }
    }
    files
}

/// The file that the start of `rest` names.
fn file_named(rest: &str, root: &Path) -> Option<PathBuf> {
    let quoted = serde_json::Deserializer::from_str(rest)
        .into_iter::<String>()
        .next()
        .filter(|_| rest.starts_with('"'));
    let word = quoted
        .and_then(Result::ok)
        .or_else(|| rest.split(char::is_whitespace).next().map(Into::into))?;
    let bare = word.trim_end_matches(['.', ',', ';', ':', '!', '?', ')', '`', '\'', '"']);
    [&word, bare].into_iter().map(|name| root.join(name)).find(|path| path.is_file())
}

/// The mention that names a workspace file.
pub fn mention(path: &str) -> String {
    let needs_quotes = path.contains(char::is_whitespace) || path.starts_with('"');
    if needs_quotes { format!("@{}", serde_json::Value::from(path)) } else { format!("@{path}") }
}
