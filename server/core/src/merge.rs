//! Three-way merges of reviewable text, line by line.

use std::borrow::Cow;
use std::ops::Range;

use crate::diff::{self, Hunk};

const OPENING: &str = "<<<<<<< yours\n";
const DIVIDER: &str = "=======\n";
const CLOSING: &str = ">>>>>>> proposed\n";

/// Both sides changed the same lines in different ways.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("both sides changed the same lines")]
pub struct Conflict {
    /// The overlapping lines of `ours`, counted from zero. A range is empty where `ours` deleted them.
    pub ranges: Vec<Range<usize>>,
    /// The merge, with both versions of each overlap between conflict markers.
    pub marked: String,
    /// The merge, with `theirs` winning each overlap.
    pub forced: String,
}

/// `base` with the changes of both `ours` (the user's text) and `theirs` (the proposal).
pub fn three_way(base: &str, ours: &str, theirs: &str) -> Result<String, Conflict> {
    if ours == base || ours == theirs {
        return Ok(theirs.to_owned());
    }
    // Many editors add a missing final newline, so it is merged apart from the line that it ends.
    let is_ended = |text: &str| text.is_empty() || text.ends_with('\n');
    let ends = |side: &str| if side.is_empty() { is_ended(base) } else { is_ended(side) };
    let is_result_ended = pick(is_ended(base), ends(ours), ends(theirs)) != Some(false);
    let [base, ours, theirs] = [base, ours, theirs]
        .map(|text| if is_ended(text) { Cow::from(text) } else { format!("{text}\n").into() });
    let mut merged = of_lines(&base, &ours, &theirs);
    for text in [&mut merged.forced, &mut merged.marked] {
        let is_needed = text == "\n" || text.ends_with("\n\n") || text.ends_with(CLOSING);
        if !is_result_ended && !is_needed {
            text.pop();
        }
    }
    if merged.ranges.is_empty() { Ok(merged.forced) } else { Err(merged) }
}

/// Each line ends with a newline.
fn of_lines(base: &str, ours: &str, theirs: &str) -> Conflict {
    let base = diff::lines(base);
    let (mut ours, mut theirs) = (Side::new(&base, ours), Side::new(&base, theirs));
    let mut merged = Conflict { ranges: Vec::new(), marked: String::new(), forced: String::new() };
    let mut next = 0;
    while let Some(region) = next_region(&mut ours, &mut theirs) {
        merged.agree(&base[next..region.base.start]);
        next = region.base.end;
        let (our_lines, their_lines) =
            (&ours.lines[region.ours.clone()], &theirs.lines[region.theirs]);
        match resolve(&base[region.base], our_lines, their_lines) {
            Some(lines) => merged.agree(&lines),
            None => merged.disagree(region.ours, our_lines, their_lines),
        }
    }
    merged.agree(&base[next..]);
    merged
}

impl Conflict {
    fn agree(&mut self, lines: &[&str]) {
        self.marked.extend(lines.iter().copied());
        self.forced.extend(lines.iter().copied());
    }

    fn disagree(&mut self, range: Range<usize>, ours: &[&str], theirs: &[&str]) {
        self.ranges.push(range);
        for part in [&[OPENING], ours, &[DIVIDER], theirs, &[CLOSING]] {
            self.marked.extend(part.iter().copied());
        }
        self.forced.extend(theirs.iter().copied());
    }
}

/// The side that changed, unless both did in different ways.
fn pick<T: PartialEq>(base: T, ours: T, theirs: T) -> Option<T> {
    if ours == base || ours == theirs { Some(theirs) } else { (theirs == base).then_some(ours) }
}

fn resolve<'a>(base: &[&'a str], ours: &[&'a str], theirs: &[&'a str]) -> Option<Vec<&'a str>> {
    if let Some(lines) = pick(base, ours, theirs) {
        return Some(lines.to_vec());
    }
    let is_line_for_line = base.len() == ours.len() && base.len() == theirs.len();
    is_line_for_line
        .then(|| (0..base.len()).map(|at| pick(base[at], ours[at], theirs[at])).collect())?
}

struct Side<'a> {
    lines: Vec<&'a str>,
    hunks: Vec<Hunk>,
    taken: usize,
}

impl<'a> Side<'a> {
    fn new(base: &[&str], text: &'a str) -> Self {
        let lines = diff::lines(text);
        Self { hunks: diff::line_hunks(base, &lines), lines, taken: 0 }
    }

    fn peek(&self) -> Option<&Hunk> {
        self.hunks.get(self.taken)
    }

    /// This side's number for a line of the base that comes after every hunk taken.
    fn line(&self, base_line: usize) -> usize {
        self.hunks[..self.taken]
            .last()
            .map_or(base_line, |hunk| hunk.new.end + base_line - hunk.old.end)
    }

    /// Takes the next hunk if it overlaps `region`, and widens that to hold it.
    fn extend(&mut self, region: &mut Range<usize>, other: &Side) -> bool {
        let Some(hunk) = self.peek().filter(|hunk| hunk.old.start <= region.end) else {
            return false;
        };
        let overlaps = hunk.old.start < region.end
            || other.hunks[..other.taken].last().is_some_and(|last| {
                let (above, below) =
                    (&other.lines[last.new.clone()], &self.lines[hunk.new.clone()]);
                // Two insertions in one place have no order, and one that its neighbour also holds would land twice.
                last.old.end == hunk.old.start
                    && match (last.old.is_empty(), hunk.old.is_empty()) {
                        (true, true) => true,
                        (true, false) => below.starts_with(above),
                        (false, true) => above.ends_with(below),
                        (false, false) => false,
                    }
            });
        if overlaps {
            region.end = region.end.max(hunk.old.end);
            self.taken += 1;
        }
        overlaps
    }
}

/// A run of overlapping hunks, as lines of each text.
struct Region {
    base: Range<usize>,
    ours: Range<usize>,
    theirs: Range<usize>,
}

fn next_region<'a>(ours: &mut Side<'a>, theirs: &mut Side<'a>) -> Option<Region> {
    let order =
        |side: &Side| side.peek().map_or((usize::MAX, 0), |hunk| (hunk.old.start, hunk.old.end));
    let ours_leads = order(ours) <= order(theirs);
    let mut base = if ours_leads { ours.peek() } else { theirs.peek() }?.old.clone();
    let (our_start, their_start) = (ours.line(base.start), theirs.line(base.start));
    let leader = if ours_leads { &mut *ours } else { &mut *theirs };
    leader.taken += 1;
    while ours.extend(&mut base, theirs) || theirs.extend(&mut base, ours) {}
    Some(Region {
        ours: our_start..ours.line(base.end),
        theirs: their_start..theirs.line(base.end),
        base,
    })
}

/// The lines that mark one conflict, counted from zero.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Block {
    pub opening: usize,
    divider: usize,
    pub closing: usize,
}

impl Block {
    pub fn ours(&self) -> Range<usize> {
        self.opening + 1..self.divider
    }

    pub fn theirs(&self) -> Range<usize> {
        self.divider + 1..self.closing
    }
}

/// The conflicts that are marked in `text`, but for any that the `sides` which were merged hold as text of their own.
pub fn blocks(text: &str, sides @ [ours, _]: [&str; 2]) -> Vec<Block> {
    let (lines, mut found, mut start) = (diff::lines(text), Vec::new(), None);
    for (closing, line) in lines.iter().enumerate() {
        start = if *line == OPENING { Some(closing) } else { start };
        let Some(opening) = start.take_if(|_| line.trim_end() == CLOSING.trim_end()) else {
            continue;
        };
        let mut dividers = (opening..closing).filter(|at| lines[*at] == DIVIDER);
        // A Markdown heading on either side is underlined with what looks like the divider.
        let ends_ours = |at: &usize| ours.contains(lines[opening + 1..*at].concat().trim_end());
        let divider = dividers.clone().rfind(ends_ours).or(dividers.next());
        let whole = lines[opening..=closing].concat();
        if !sides.iter().any(|side| side.contains(&whole)) {
            found.extend(divider.map(|divider| Block { opening, divider, closing }));
        }
    }
    found
}

/// The index of a line of `text` that marks a conflict, and that the `sides` which were merged do not account for.
///
/// A divider is also how Markdown underlines a heading, so it counts only if the text was made from a marked one.
pub fn stray_marker(text: &str, sides: [&str; 2], was_marked: bool) -> Option<usize> {
    let places = |text: &str, marker: &str| -> Vec<usize> {
        let lines = text.lines().enumerate();
        lines.filter(|(_, line)| line.trim() == marker.trim_end()).map(|(index, _)| index).collect()
    };
    let markers = [OPENING, CLOSING].into_iter().chain(was_marked.then_some(DIVIDER));
    let strays = markers.filter_map(|marker| {
        let own = sides.iter().map(|side| places(side, marker).len()).max().unwrap_or_default();
        places(text, marker).get(own).copied()
    });
    strays.min()
}

#[cfg(test)]
mod tests;
