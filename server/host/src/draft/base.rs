//! Works out which of the user's own edits a file in the draft already has, so that they do not count as the agent's.
//!
//! An overlay copies a file when it is first written, from a workspace that the user goes on editing. So the copy started
//! from somewhere between the checkpoint and the file as it is now.

use std::ops::Range;

use countersign_core::{diff, text};

/// `start`, with the changes from `start` to `now` that `drafted` was built on. `None` unless all are text.
///
/// A change that the draft has whole is among them, and one where it has the lines of `start` is not. One that the
/// draft has otherwise is among them only if the agent `saw_now`; if not, it shows as a conflict.
pub(super) fn built_on(start: &[u8], now: &[u8], drafted: &[u8], saw_now: bool) -> Option<Vec<u8>> {
    let [old, new, drafted] = [start, now, drafted].map(|bytes| text::decode(bytes).ok());
    let (old, new, drafted) = (old?, new?, drafted?);
    let users = diff::hunks(&old, &new);
    let (since_start, since_now) = (diff::hunks(&old, &drafted), diff::hunks(&new, &drafted));
    let is_intact = |lines: &Range<usize>, changes: &[diff::Hunk]| {
        !changes.iter().any(|change| disturbs(change, lines))
    };
    let mut had = Vec::new();
    for hunk in users {
        if is_intact(&hunk.new, &since_now) {
            had.push(hunk);
        } else if is_intact(&hunk.old, &since_start) {
            continue;
        } else if saw_now {
            had.push(hunk);
        } else {
            // The user may have gone on typing in the same place.
            had.extend(line_by_line(&hunk).filter(|line| is_intact(&line.new, &since_now)));
        }
    }
    let base = diff::apply(&old, &new, &had, |_| true);
    Some(text::encode_like(if saw_now { now } else { start }, &base))
}

fn line_by_line(hunk: &diff::Hunk) -> impl Iterator<Item = diff::Hunk> {
    let nth = |lines: &Range<usize>, n: usize| {
        (lines.start + n).min(lines.end)..(lines.start + n + 1).min(lines.end)
    };
    (0..hunk.new.len()).map(move |n| diff::Hunk { old: nth(&hunk.old, n), new: nth(&hunk.new, n) })
}

/// Where `lines` is empty, it is the gap that lines were taken from or will be put in.
fn disturbs(change: &diff::Hunk, lines: &Range<usize>) -> bool {
    if lines.is_empty() {
        (change.old.start..=change.old.end).contains(&lines.start)
            && change.new.len() > change.old.len()
    } else {
        change.old.start < lines.end && lines.start < change.old.end
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each letter is a line.
    fn base(start: &str, now: &str, drafted: &str, saw_now: bool) -> String {
        let [start, now, drafted] = [start, now, drafted]
            .map(|it| it.chars().map(|c| format!("{c}\n")).collect::<String>());
        let base = built_on(start.as_bytes(), now.as_bytes(), drafted.as_bytes(), saw_now).unwrap();
        String::from_utf8(base).unwrap().replace('\n', "")
    }

    #[test]
    fn the_base_has_the_users_edits_that_the_draft_has_and_no_others() {
        for (now, drafted, expected) in [
            ("Ubcde", "UbcdA", "Ubcde"),
            ("Ubcde", "abcdA", "abcde"),
            ("UbcdV", "UbAde", "Ubcde"),
            ("Ubcde", "UAcde", "Ubcde"),
            ("abUcde", "abUcdA", "abUcde"),
            ("abUcde", "abcdA", "abcde"),
            ("acde", "acdA", "acde"),
            ("acde", "abcdA", "abcde"),
        ] {
            for saw_now in [false, true] {
                assert_eq!(base("abcde", now, drafted, saw_now), expected, "{now} {drafted}");
            }
        }
    }

    #[test]
    fn a_line_that_both_changed_conflicts_unless_the_agent_saw_the_users_version() {
        assert_eq!(base("abc", "aUc", "aAc", false), "abc");
        assert_eq!(base("abc", "aUc", "aAc", true), "aUc");
    }

    #[test]
    fn of_lines_typed_in_one_place_the_base_has_those_that_were_saved_in_time() {
        assert_eq!(base("abcde", "aUVWbcde", "aUVbcdA", false), "aUVbcde");
        assert_eq!(base("abcde", "UVcde", "UbcdA", false), "Ubcde");
    }
}
