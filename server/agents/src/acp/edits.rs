//! What the diffs of a tool call would do to their files.

use std::path::Path;

use countersign_core::merge;
use countersign_core::text::{encode_like, normalize};

use super::wire::{Block, PatchedFile};
use crate::message::Lenient;
use crate::{Call, Rewrite, paths};

/// One call for each diff. A diff cannot show a move or a deletion, so OpenCode lists `files` in the same order.
pub fn calls(diffs: Vec<Block>, files: &[Lenient<PatchedFile>], cwd: &Path) -> Option<Vec<Call>> {
    let count = diffs.len();
    let call = |(index, diff)| {
        let Block::Diff { path, old_text, new_text } = diff else { return None };
        let (path, old) = (paths::locate(path, cwd), old_text.unwrap_or_default());
        let rewrite = new_text.map(|new| Box::new(Replacement { old, new, alone: count == 1 }));
        let file: Option<&Lenient<PatchedFile>> = files.get(index);
        Some(match file.map(|file| (file.r#type.as_str(), file.file_path.as_ref())) {
            Some(("delete", _)) => Call::Delete { path },
            Some(("move", from)) => {
                Call::Move { path: paths::locate(from?, cwd), to: path, rewrite: rewrite? }
            }
            _ => Call::Edit { path, rewrite: rewrite? },
        })
    };
    diffs.into_iter().enumerate().map(call).collect::<Option<_>>().filter(|_| files.len() <= count)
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
