//! What the diffs of a tool call would do to their files.

use std::path::Path;

use countersign_core::merge;
use countersign_core::text::{encode_like, normalize};
use serde_json::Value;

use crate::json::{list, text};
use crate::{Call, Rewrite, paths};

/// One call for each diff in `content`. `input` is the tool's own arguments.
pub fn calls(content: &[Value], input: &Value, cwd: &Path) -> Option<Vec<Call>> {
    let diffs: Vec<&Value> = content.iter().filter(|block| block["type"] == "diff").collect();
    // A diff cannot show a move or a deletion. OpenCode lists those beside it, in the same order.
    let files = list(&input["files"]);
    let call = |(index, diff): (usize, &&Value)| {
        let path = paths::locate(diff["path"].as_str()?, cwd);
        let file = files.get(index).unwrap_or(&Value::Null);
        let rewrite = || {
            let (old, new) = (text(&diff["oldText"]).into(), diff["newText"].as_str()?.into());
            Some(Box::new(Replacement { old, new, alone: diffs.len() == 1 }))
        };
        Some(match text(&file["type"]) {
            "delete" => Call::Delete { path },
            "move" => Call::Move {
                path: paths::locate(file["filePath"].as_str()?, cwd),
                to: path,
                rewrite: rewrite()?,
            },
            _ => Call::Edit { path, rewrite: rewrite()? },
        })
    };
    let complete = !diffs.is_empty() && files.len() <= diffs.len();
    diffs.iter().enumerate().map(call).collect::<Option<_>>().filter(|_| complete)
}

/// `old` is the whole file as the agent read it, a part of the file, or empty for a new one.
#[derive(Debug)]
struct Replacement {
    old: String,
    new: String,
    /// The agent takes one decision for a whole call, so the files of a larger one are written by Countersign.
    alone: bool,
}

impl Rewrite for Replacement {
    fn apply(&self, before: Option<&str>) -> Result<String, String> {
        let (old, new) = (normalize(&self.old), normalize(&self.new));
        if old.is_empty() {
            return Ok(new.into_owned());
        }
        let before = before.ok_or("The file does not exist.")?;
        if before.matches(&*old).count() == 1 {
            return Ok(before.replacen(&*old, &new, 1));
        }
        merge::three_way(&old, before, &new)
            .map_err(|_| "The file has changed where you edited it. Read the file again.".into())
    }

    /// An agent may write `new` over whatever the file holds by then.
    fn is_exact(&self, before: &[u8]) -> bool {
        self.alone
            && before == self.old.as_bytes()
            && encode_like(before, &normalize(&self.new)) == self.new.as_bytes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_agent_writes_only_over_the_very_bytes_that_it_read() {
        let (old, new) = ("a\nb\nc\nd\ne\n", "A\nb\nc\nd\ne\n");
        for (file, old, new, result, exact) in [
            (old, old, new, Some(new), true),
            ("a\nb\nc\nd\nE\n", old, new, Some("A\nb\nc\nd\nE\n"), false),
            ("a\nb\nc\nd\ne\nf\n", old, new, Some("A\nb\nc\nd\ne\nf\n"), false),
            ("z\nb\nc\nd\ne\n", old, new, None, false),
            (old, "c", "C", Some("a\nb\nC\nd\ne\n"), false),
            ("a\r\nb\r\n", "a\r\nb\r\n", "a\r\nB\r\n", Some("a\nB\n"), true),
            ("a\r\nb\r\n", "a\r\nb\r\n", "a\nB\r\n", Some("a\nB\n"), false),
            ("\u{feff}a\n", "a\n", "b\n", Some("b\n"), false),
        ] {
            let edit = Replacement { old: old.into(), new: new.into(), alone: true };
            let outcome = (edit.apply(Some(&normalize(file))).ok(), edit.is_exact(file.as_bytes()));
            assert_eq!(outcome, (result.map(Into::into), exact), "{file:?}");
        }
    }
}
