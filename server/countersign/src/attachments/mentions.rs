//! The spelling of `@` mentions.

use std::path::{Path, PathBuf};

use countersign_core::{limits, visible};

/// The files and folders that `typed` mentions, each once, up to one more than a prompt can carry.
///
/// `@name` is a mention only where it names one, so `@override` and an e-mail address stay words.
pub fn files(typed: &str, root: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for word in words(typed) {
        if files.len() <= limits::ATTACHMENTS
            && let Some(file) = named(&word, root)
            && !files.contains(&file)
        {
            files.push(file);
        }
    }
    files
}

/// The words that look like the mention of a path, and name nothing.
pub fn unmatched(typed: &str, root: &Path) -> Vec<String> {
    let words =
        words(typed).filter(|word| bare(word).contains(['/', '.']) && named(word, root).is_none());
    let is_path = |word: &String| !word.contains(['(', '@']);
    words
        .filter(is_path)
        .take(limits::ATTACHMENTS)
        .map(|word| visible::headline(bare(&word), 200))
        .collect()
}

/// What follows each at sign that begins a word. Some languages put no space before it.
fn words(typed: &str) -> impl Iterator<Item = String> {
    let starts = typed
        .match_indices('@')
        .filter(|(at, _)| !typed[..*at].ends_with(|it: char| it.is_ascii_alphanumeric()));
    starts.take(limits::WALK_DEPTH * limits::ATTACHMENTS).filter_map(|(at, _)| {
        let rest = &typed[at + 1..];
        let quoted = serde_json::Deserializer::from_str(rest).into_iter::<String>().next();
        let quoted = quoted.filter(|_| rest.starts_with('"')).and_then(Result::ok);
        quoted.or_else(|| rest.split(char::is_whitespace).next().map(Into::into))
    })
}

fn bare(word: &str) -> &str {
    word.trim_end_matches(['.', ',', ';', ':', '!', '?', ')', '`', '\'', '"'])
}

fn named(word: &str, root: &Path) -> Option<PathBuf> {
    // Those languages put none after it either.
    let clause = word.split(|it: char| !it.is_ascii() && !it.is_alphanumeric()).next()?;
    let ascii = clause.trim_end_matches(|it: char| !it.is_ascii());
    let cut = [clause, ascii].into_iter().filter(|it| !bare(it).is_empty() && !it.ends_with('/'));
    let names = [word, bare(word)].into_iter().chain(cut).filter(|_| !bare(word).is_empty());
    names.map(|name| root.join(name)).find(|path| path.is_file() || path.is_dir())
}

/// The mention that names a workspace file.
pub fn mention(path: &str) -> String {
    let needs_quotes = path.contains(char::is_whitespace) || path.starts_with('"');
    if needs_quotes { format!("@{}", serde_json::Value::from(path)) } else { format!("@{path}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mention_needs_no_spaces_in_a_language_that_has_none() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        for (typed, is_found) in [
            ("请看@Cargo.toml", true),
            ("@Cargo.toml，然后修改", true),
            ("@Cargo.tomlを見て、直して", true),
            ("@src/配置", false),
            ("me@Cargo.toml", false),
        ] {
            assert_eq!(
                files(typed, root),
                Vec::from_iter(is_found.then(|| root.join("Cargo.toml"))),
                "{typed}"
            );
        }
    }
}
