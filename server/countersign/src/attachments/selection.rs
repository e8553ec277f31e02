//! Says where a selection is in a file that may have been edited since it was made.

use countersign_core::{diff, text};
use countersign_protocol::Lines;

pub fn text_at(whole: &str, Lines { start, end }: Lines) -> String {
    let count = end.saturating_sub(start).max(1);
    diff::lines(whole).into_iter().skip(start as usize).take(count as usize).collect()
}

pub fn label(file: &str, Lines { start, end }: Lines) -> String {
    let first = start.saturating_add(1);
    if end > first { format!("{file}:{first}-{end}") } else { format!("{file}:{first}") }
}

/// Names the lines of `whole` that hold `selected` now. It was selected at `then`.
pub fn label_now(file: &str, then: Lines, selected: &str, whole: Option<&str>) -> String {
    let Some(whole) = whole else { return label(file, then) };
    match follow(then, &text::normalize(selected), whole) {
        Some(now) => label(file, now),
        None => format!("{} (before later edits)", label(file, then)),
    }
}

/// `None` if the text has changed, or could have moved to more than one place.
fn follow(then: Lines, selected: &str, whole: &str) -> Option<Lines> {
    // An editor may end the last line with a newline that the file lacks.
    let selected = selected.strip_suffix('\n').unwrap_or(selected);
    if text_at(whole, then).contains(selected) {
        return Some(then);
    }
    let at = whole.find(selected).filter(|at| whole.rfind(selected) == Some(*at))?;
    let start = u32::try_from(whole[..at].matches('\n').count()).ok()?;
    Some(Lines { start, end: start.saturating_add(then.end.saturating_sub(then.start)) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_names_the_lines_that_hold_the_selection_now() {
        for (selected, whole, expected) in [
            ("b\nc\n", "a\nb\nc\n", "f:2-3"),
            ("b\nc\n", "a\nb\nc", "f:2-3"),
            ("b\r\nc", "new\nnew\na\nb\nc\n", "f:4-5"),
            ("b\nc\n", "b\nc\n", "f:1-2"),
            ("b\nc\n", "a\nb\nc\nb\nc\n", "f:2-3"),
            ("b\nc\n", "b\nc\nb\nc\n", "f:2-3 (before later edits)"),
            ("b\nc\n", "a\nB\nc\n", "f:2-3 (before later edits)"),
            ("b\nc\n", "", "f:2-3 (before later edits)"),
        ] {
            let label = label_now("f", Lines { start: 1, end: 3 }, selected, Some(whole));
            assert_eq!(label, expected, "{selected:?} in {whole:?}");
        }
    }
}
