//! What the changes of a patch would do to their files.

use std::path::Path;

use countersign_core::limits::OPEN_CALLS;
use countersign_core::text::normalize;

use serde_json::json;

use super::wire::Change;
use crate::hooks::Tool;
use crate::{Call, Rewrite, paths};

const BOM: char = '\u{feff}';

/// `None` if there is a change that cannot be shown.
pub fn calls(changes: &[Change], cwd: &Path) -> Option<Vec<Call>> {
    // Codex takes one decision for a whole patch, so the files of a larger one are written by Countersign.
    let alone = changes.len() == 1;
    let call = |Change { path, kind, diff }: &Change| {
        let path = paths::locate(path, cwd);
        Some(match (kind.r#type.as_str(), &kind.move_path) {
            ("add", _) => {
                Call::Edit { path, rewrite: Box::new(Add { content: diff.into(), alone }) }
            }
            ("delete", _) => Call::Delete { path },
            ("update", None) => Call::Edit { path, rewrite: Box::new(Update::new(diff, alone)) },
            ("update", Some(to)) => {
                let diff = diff.strip_suffix(&format!("\n\nMoved to: {to}")).unwrap_or(diff);
                Call::Move {
                    path,
                    to: paths::locate(to, cwd),
                    rewrite: Box::new(Update::new(diff, false)),
                }
            }
            _ => return None,
        })
    };
    changes
        .iter()
        .map(call)
        .collect::<Option<Vec<_>>>()
        .filter(|calls| (1..=OPEN_CALLS).contains(&calls.len()))
}

/// One file's change, as the patch that the model would have sent for it alone.
pub fn as_tool(Change { path, kind, diff }: &Change, cwd: &Path) -> Tool {
    let relative =
        |path| Path::new(path).strip_prefix(cwd).unwrap_or(Path::new(path)).display().to_string();
    let name = relative(path);
    let (header, lines) = match (kind.r#type.as_str(), &kind.move_path) {
        ("add", _) => {
            (format!("Add File: {name}"), diff.lines().map(|it| format!("+{it}\n")).collect())
        }
        ("delete", _) => (format!("Delete File: {name}"), String::new()),
        (_, to) => {
            let moved =
                to.iter().map(|it| format!("\n*** Move to: {}", relative(it))).collect::<String>();
            let lines = diff.lines().filter(|it| it.starts_with([' ', '+', '-', '@']));
            let lines =
                lines.map(|it| format!("{}\n", if it.starts_with('@') { "@@" } else { it }));
            (format!("Update File: {name}{moved}"), lines.collect())
        }
    };
    let input =
        json!({ "command": format!("*** Begin Patch\n*** {header}\n{lines}*** End Patch\n") });
    Tool { aliases: &["Edit", "Write"], ..Tool::new("apply_patch", input) }
}

fn is_plain(text: &str) -> bool {
    !text.contains(['\r', BOM])
}

/// A new file. Codex replaces one that exists, without saying so.
#[derive(Debug)]
struct Add {
    content: String,
    alone: bool,
}

impl Rewrite for Add {
    fn apply(&self, _: Option<&str>) -> Result<String, String> {
        Ok(normalize(&self.content).into_owned())
    }

    fn is_exact(&self, before: &[u8]) -> bool {
        self.alone && is_plain(&self.content) && str::from_utf8(before).is_ok_and(is_plain)
    }
}

/// A unified diff against the file as Codex read it.
#[derive(Debug)]
struct Update {
    diff: String,
    may_be_exact: bool,
}

impl Update {
    fn new(diff: &str, alone: bool) -> Self {
        // A byte order mark would follow the sign of the file's first line.
        let unmarked = [" ", "-", "+"].iter().fold(normalize(diff).into_owned(), |diff, sign| {
            diff.replacen(&format!("\n{sign}{BOM}"), &format!("\n{sign}"), 1)
        });
        Self { diff: unmarked, may_be_exact: alone && is_plain(diff) }
    }
}

impl Rewrite for Update {
    fn apply(&self, before: Option<&str>) -> Result<String, String> {
        let before = before.ok_or("The file does not exist.")?;
        let patch = diffy::Patch::from_str(&self.diff)
            .map_err(|error| format!("The patch cannot be read: {error}."))?;
        diffy::apply(before, &patch)
            .map_err(|_| "The patch no longer fits the file. Read the file again.".into())
    }

    /// Codex searches for each hunk anew, so it is only sure to do the same if no hunk has moved.
    fn is_exact(&self, before: &[u8]) -> bool {
        let (Ok(saved), Ok(patch)) = (str::from_utf8(before), diffy::Patch::from_str(&self.diff))
        else {
            return false;
        };
        let lines: Vec<&str> = saved.split_inclusive('\n').collect();
        let in_place = |hunk: &diffy::Hunk<'_, str>| {
            let old = hunk.lines().iter().filter_map(|line| match line {
                diffy::Line::Context(line) | diffy::Line::Delete(line) => Some(*line),
                diffy::Line::Insert(_) => None,
            });
            let from = lines.get(hunk.old_range().start().saturating_sub(1)..).unwrap_or_default();
            from.iter().copied().take(hunk.old_range().len()).eq(old)
        };
        let ends_its_last_line = saved.is_empty() || saved.ends_with('\n');
        self.may_be_exact
            && is_plain(saved)
            && ends_its_last_line
            && patch.hunks().iter().all(in_place)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codex_writes_only_a_plain_patch_that_has_not_moved() {
        let plain = "@@ -1,2 +1,2 @@\n a\n-b\n+B\n";
        for (file, diff, result, exact) in [
            ("a\nb\n", plain, "a\nB\n", true),
            ("typed\na\nb\n", plain, "typed\na\nB\n", false),
            ("a\r\nb\r\n", "@@ -1,2 +1,2 @@\n a\r\n-b\r\n+B\r\n", "a\nB\n", false),
            ("\u{feff}a\nb\n", "@@ -1,2 +1,2 @@\n \u{feff}a\n-b\n+B\n", "a\nB\n", false),
            ("b", "@@ -1 +1 @@\n-b\n\\ No newline at end of file\n+B\n", "B\n", false),
            ("a\n", "", "a\n", true),
        ] {
            let update = Update::new(diff, true);
            let outcome = (update.apply(Some(&normalize(file))), update.is_exact(file.as_bytes()));
            assert_eq!(outcome, (Ok(result.into()), exact), "{file:?}");
        }
    }

    #[test]
    fn a_patch_that_does_not_fit_says_why() {
        let max = usize::MAX;
        for diff in [
            "@@ -1 +1 @@\n-x\n+y\n",
            "@@ nonsense",
            &format!("@@ -{max},1 +{max},1 @@\n-x\n+y\n@@ -{max},1 +{max},1 @@\n-x\n+y\n"),
        ] {
            let update = Update::new(diff, true);
            assert!(update.apply(Some("a\n")).unwrap_err().starts_with("The patch"), "{diff}");
            assert!(!update.is_exact(b"a\n"));
        }
    }
}
