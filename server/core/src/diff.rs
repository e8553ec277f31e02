//! Line hunks between two reviewable texts: finding, applying, printing and following them.

use std::collections::HashMap;
use std::convert::Infallible;
use std::ops::Range;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use similar::algorithms::{DiffHook, myers};

use crate::limits;

pub const CONTEXT_LINES: usize = 3;

/// The lines `old` are replaced by the lines `new`. Both count from zero, and either may be empty.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hunk {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

/// The lines of `text` with their endings, as hunks count them.
pub fn lines(text: &str) -> Vec<&str> {
    let ends = memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at + 1).chain([text.len()]);
    let lines = ends.scan(0, |start, end| Some(&text[std::mem::replace(start, end)..end]));
    lines.filter(|line| !line.is_empty()).collect()
}

/// The changes from `old` to `new`, in order, with at least one unchanged line between any two.
///
/// Past [`limits::DIFF_TIME`] the answer is one hunk from the first difference to the last.
pub fn hunks(old: &str, new: &str) -> Vec<Hunk> {
    if old == new { Vec::new() } else { line_hunks(&lines(old), &lines(new)) }
}

pub(crate) fn line_hunks(old: &[&str], new: &[&str]) -> Vec<Hunk> {
    let prefix = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let suffix = old[prefix..]
        .iter()
        .rev()
        .zip(new[prefix..].iter().rev())
        .take_while(|(a, b)| a == b)
        .count();
    let whole = Hunk { old: prefix..old.len() - suffix, new: prefix..new.len() - suffix };
    if whole.old.is_empty() && whole.new.is_empty() {
        return Vec::new();
    }
    let Some(pairs) = unchanged_pairs(&old[whole.old.clone()], &new[whole.new.clone()]) else {
        return vec![whole];
    };

    let mut found = Vec::new();
    let mut next = (prefix, prefix);
    for (a, b) in pairs
        .into_iter()
        .map(|(a, b)| (a + prefix, b + prefix))
        .chain([(whole.old.end, whole.new.end)])
    {
        if (a, b) != next {
            found.push(Hunk { old: next.0..a, new: next.1..b });
        }
        next = (a + 1, b + 1);
    }
    settle(old, new, found)
}

/// The old and new index of each unchanged line, or `None` past the deadline.
fn unchanged_pairs(old: &[&str], new: &[&str]) -> Option<Vec<(usize, usize)>> {
    let mut known = HashMap::with_capacity(old.len());
    let old_ids: Vec<usize> =
        old.iter().enumerate().map(|(at, line)| *known.entry(*line).or_insert(at)).collect();

    // A line found on one side only cannot match. Dropping those first keeps even a rewrite cheap.
    let (new_places, new_ids): (Vec<usize>, Vec<usize>) =
        new.iter().enumerate().filter_map(|(at, line)| Some((at, *known.get(line)?))).unzip();
    let mut in_new = vec![false; old.len()];
    new_ids.iter().for_each(|id| in_new[*id] = true);
    let (old_places, old_ids): (Vec<usize>, Vec<usize>) =
        old_ids.into_iter().enumerate().filter(|(_, id)| in_new[*id]).unzip();

    let is_large = old_ids.len() + new_ids.len() > limits::DIFF_UNTIMED_LINES;
    let deadline = is_large.then(|| Instant::now() + limits::DIFF_TIME);
    let mut matches = Matches(Vec::new());
    let Ok(()) = myers::diff_deadline(
        &mut matches,
        &old_ids,
        0..old_ids.len(),
        &new_ids,
        0..new_ids.len(),
        deadline,
    );
    let in_time = deadline.is_none_or(|deadline| Instant::now() < deadline);
    in_time.then(|| matches.0.into_iter().map(|(a, b)| (old_places[a], new_places[b])).collect())
}

struct Matches(Vec<(usize, usize)>);

impl DiffHook for Matches {
    type Error = Infallible;

    fn equal(&mut self, old: usize, new: usize, length: usize) -> Result<(), Infallible> {
        self.0.extend((0..length).map(|step| (old + step, new + step)));
        Ok(())
    }
}

/// Among repeated lines, an insertion or deletion fits in several places. This joins it to a neighbour that it can
/// reach, or else puts it last, so that one edit lands in the same place whatever else changed in the file.
fn settle(old: &[&str], new: &[&str], found: Vec<Hunk>) -> Vec<Hunk> {
    let fits_one_lower = |hunk: &Hunk| match (hunk.old.is_empty(), hunk.new.is_empty()) {
        (true, _) => new.get(hunk.new.end).is_some_and(|line| *line == new[hunk.new.start]),
        (_, true) => old.get(hunk.old.end).is_some_and(|line| *line == old[hunk.old.start]),
        _ => false,
    };
    let moved = |hunk: &Hunk, by: isize| {
        let shift = |lines: &Range<usize>| {
            lines.start.wrapping_add_signed(by)..lines.end.wrapping_add_signed(by)
        };
        Hunk { old: shift(&hunk.old), new: shift(&hunk.new) }
    };

    let mut settled: Vec<Hunk> = Vec::with_capacity(found.len());
    let mut found = found.into_iter().peekable();
    while let Some(mut hunk) = found.next() {
        while let Some(above) = settled.last() {
            if above.old.end == hunk.old.start {
                (hunk.old.start, hunk.new.start) = (above.old.start, above.new.start);
                settled.pop();
            } else if fits_one_lower(&moved(&hunk, -1)) {
                hunk = moved(&hunk, -1);
            } else {
                break;
            }
        }
        loop {
            if let Some(below) = found.next_if(|below| below.old.start == hunk.old.end) {
                (hunk.old.end, hunk.new.end) = (below.old.end, below.new.end);
            } else if fits_one_lower(&hunk) {
                hunk = moved(&hunk, 1);
            } else {
                break;
            }
        }
        settled.push(hunk);
    }
    settled
}

/// `old` with those of its `hunks` applied whose index `keep` accepts.
pub fn apply(old: &str, new: &str, hunks: &[Hunk], keep: impl Fn(usize) -> bool) -> String {
    let mut result = String::with_capacity(old.len().max(new.len()));
    let (old, new) = (lines(old), lines(new));
    let mut next = 0;
    for (_, hunk) in hunks.iter().enumerate().filter(|(index, _)| keep(*index)) {
        result.extend(old[next..hunk.old.start].iter().chain(&new[hunk.new.clone()]).copied());
        next = hunk.old.end;
    }
    result.extend(old[next..].iter().copied());
    result
}

/// How many lines `hunks` add.
pub fn added(hunks: &[Hunk]) -> usize {
    hunks.iter().map(|hunk| hunk.new.len()).sum()
}

/// How many lines `hunks` remove.
pub fn removed(hunks: &[Hunk]) -> usize {
    hunks.iter().map(|hunk| hunk.old.len()).sum()
}

/// A unified diff of some or all of the hunks, with no file header. Context comes from `old`.
pub fn unified(old: &str, new: &str, hunks: &[Hunk], context: usize) -> String {
    let (old, new) = (lines(old), lines(new));
    let mut result = String::new();
    for group in hunks.chunk_by(|a, b| b.old.start - a.old.end <= context.saturating_mul(2)) {
        let (first, last) = (&group[0], &group[group.len() - 1]);
        let shown = first.old.start.saturating_sub(context)
            ..last.old.end.saturating_add(context).min(old.len());
        let new_start = first.new.start.saturating_sub(first.old.start - shown.start);
        let new_length = shown.len() + added(group) - removed(group);
        result += &format!(
            "@@ -{} +{} @@\n",
            span(shown.start, shown.len()),
            span(new_start, new_length)
        );
        let mut next = shown.start;
        for hunk in group {
            push_marked(&mut result, ' ', &old[next..hunk.old.start]);
            push_marked(&mut result, '-', &old[hunk.old.clone()]);
            push_marked(&mut result, '+', &new[hunk.new.clone()]);
            next = hunk.old.end;
        }
        push_marked(&mut result, ' ', &old[next..shown.end]);
    }
    result
}

/// All that differs, as a unified diff for people to read.
pub fn between(old: &str, new: &str) -> String {
    unified(old, new, &hunks(old, new), CONTEXT_LINES)
}

fn span(start: usize, length: usize) -> String {
    match length {
        0 => format!("{start},0"),
        1 => format!("{}", start + 1),
        _ => format!("{},{length}", start + 1),
    }
}

fn push_marked(result: &mut String, mark: char, lines: &[&str]) {
    for line in lines {
        result.push(mark);
        result.push_str(line);
        if !line.ends_with('\n') {
            result.push_str("\n\\ No newline at end of file\n");
        }
    }
}

/// Where each hunk's old lines are in `current`, which the user made from `base`.
///
/// Lines that were typed over map to what replaced them, and deleted lines to an empty range.
pub fn follow(base: &str, current: &str, hunks: &[Hunk]) -> Vec<Range<usize>> {
    let typed = self::hunks(base, current);
    let place = |line: usize| {
        let Some(edit) = typed[..typed.partition_point(|edit| edit.old.start <= line)].last()
        else {
            return line..line + 1;
        };
        if line < edit.old.end && edit.old.len() != edit.new.len() {
            return edit.new.clone();
        }
        let line = line + edit.new.end - edit.old.end;
        line..line + 1
    };
    let follow = |hunk: &Hunk| {
        let start = place(hunk.old.start).start;
        start..if hunk.old.is_empty() { start } else { place(hunk.old.end - 1).end }
    };
    hunks.iter().map(follow).collect()
}

#[cfg(test)]
pub(crate) mod tests;
