//! OpenCode's own patch for an edit, from which it has taken the indentation that all the lines share.
//!
//! It makes the protocol's diff by applying that patch, so for indented code it sends none.

use std::path::Path;

use countersign_core::text::normalize;
use diffy::{Line, Patch};

use crate::acp::wire::Arguments;
use crate::{Call, Rewrite, paths};

/// One call for each file.
pub fn calls(arguments: &Arguments, cwd: &Path) -> Option<Vec<Call>> {
    let rewrite = |patch: &Option<String>, is_whole| {
        Some(Box::new(Unindented { patch: normalize(patch.as_ref()?).into(), is_whole }))
    };
    if arguments.files.is_empty() {
        let path = paths::locate(arguments.filepath.as_ref()?, cwd);
        return Some(vec![Call::Edit { path, rewrite: rewrite(&arguments.diff, false)? }]);
    }
    let calls = arguments.files.iter().map(|file| {
        let path = paths::locate(file.file_path.as_ref()?, cwd);
        Some(match (file.r#type.as_str(), file.move_path.as_ref()) {
            ("delete", _) => Call::Delete { path },
            (_, Some(to)) => Call::Move {
                path,
                to: paths::locate(to, cwd),
                rewrite: rewrite(&file.patch, false)?,
            },
            (kind, _) => Call::Edit { path, rewrite: rewrite(&file.patch, kind == "add")? },
        })
    });
    calls.collect()
}

#[derive(Debug)]
struct Unindented {
    patch: String,
    /// It adds the file, in place of any that is there.
    is_whole: bool,
}

impl Rewrite for Unindented {
    fn apply(&self, before: Option<&str>) -> Result<String, String> {
        let patch = Patch::from_str(&self.patch)
            .map_err(|error| format!("The edit cannot be read: {error}."))?;
        applied(&patch, before.filter(|_| !self.is_whole).unwrap_or_default())
            .ok_or_else(|| "The file has changed where you edited it. Read the file again.".into())
    }

    /// OpenCode would write the whole file as it once read it, and the patch does not tell what that was.
    fn is_exact(&self, _: &[u8]) -> bool {
        false
    }
}

fn applied(patch: &Patch<'_, str>, before: &str) -> Option<String> {
    let lines = Vec::from_iter(before.split_inclusive('\n'));
    // Each line of the result, and whether it is the patch's own.
    let (mut result, mut next, mut indent) = (Vec::new(), 0, None);
    for hunk in patch.hunks() {
        let old = hunk.old_range();
        let start = old.start().saturating_sub(usize::from(!old.is_empty()));
        result.extend(lines.get(next..start)?.iter().map(|it| (*it, false)));
        next = start;
        for line in hunk.lines() {
            let text = match line {
                Line::Context(text) | Line::Delete(text) => text,
                Line::Insert(text) => {
                    result.push((*text, true));
                    continue;
                }
            };
            let own = *lines.get(next).filter(|own| own.trim() == text.trim())?;
            if !own.trim().is_empty() {
                indent = indent.or(own.trim_end().strip_suffix(text.trim_end()));
            }
            result.extend(matches!(line, Line::Context(_)).then_some((own, false)));
            next += 1;
        }
    }
    result.extend(lines[next..].iter().map(|it| (*it, false)));
    let indented = |(line, is_new): (&str, bool)| match indent {
        Some(indent) if is_new && !line.trim().is_empty() => format!("{indent}{line}"),
        _ => line.to_owned(),
    };
    Some(result.into_iter().map(indented).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_indentation_is_put_back_and_a_changed_file_is_refused() {
        let patch = "Index: a\n====\n--- a\n+++ a\n@@ -2,3 +2,5 @@\n a\n \n-\tb\n+\tB\n+\n+c\n";
        for (file, result) in [
            ("top\n\ta\n\t\n\t\tb\nend", Some("top\n\ta\n\t\n\t\tB\n\n\tc\nend")),
            ("top\na\n\n\tb\n", Some("top\na\n\n\tB\n\nc\n")),
            ("top\n\ta\n\n\t\tother\n", None),
            ("top\n", None),
        ] {
            assert_eq!(
                Unindented { patch: patch.into(), is_whole: false }
                    .apply(Some(file))
                    .ok()
                    .as_deref(),
                result,
                "{file:?}"
            );
        }
    }
}
