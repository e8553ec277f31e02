//! Positions in a buffer, with columns in the negotiated encoding.

use std::ops::Range;

use countersign_core::text::{self, PositionEncoding};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Point {
    pub line: u32,
    pub column: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: Point,
    pub end: Point,
}

impl Span {
    /// The heading of one of our pages.
    pub const HEADING: Self =
        Self { start: Point { line: 0, column: 0 }, end: Point { line: 1, column: 0 } };

    /// Covers the text of these lines. An empty range, where something is inserted, covers the nearest line.
    pub fn over(lines: &[&str], range: &Range<usize>, encoding: PositionEncoding) -> Self {
        let first = range.start.min(lines.len().saturating_sub(1));
        let last = range.end.min(lines.len()).saturating_sub(1).max(first);
        Self { start: Point { line: first as u32, column: 0 }, end: end_of(lines, last, encoding) }
    }

    /// Covers exactly these lines, with their line ends.
    pub fn with_line_ends(lines: &[&str], range: Range<usize>, encoding: PositionEncoding) -> Self {
        let start_of = |line: usize| match line.checked_sub(1) {
            Some(above) if lines.get(above).is_some_and(|text| !text.ends_with('\n')) => {
                end_of(lines, above, encoding)
            }
            _ => Point { line: line as u32, column: 0 },
        };
        Self { start: start_of(range.start), end: start_of(range.end) }
    }

    pub fn shares_a_line_with(self, other: Self) -> bool {
        self.start.line <= other.end.line && other.start.line <= self.end.line
    }
}

fn end_of(lines: &[&str], line: usize, encoding: PositionEncoding) -> Point {
    let text = lines.get(line).map_or("", |text| text.trim_end_matches('\n'));
    Point { line: line as u32, column: text::column(text, text.len(), encoding) }
}
