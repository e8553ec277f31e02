//! The difference between two texts, in a form that can be stored and applied.

use serde::{Deserialize, Serialize};

use crate::diff::{self, Hunk};

/// In order, and not overlapping.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Patch(pub Vec<Splice>);

/// The lines `old`, which start at the zero-based `line`, become `new`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Splice {
    pub line: usize,
    pub old: String,
    pub new: String,
}

impl Splice {
    pub fn end(&self) -> usize {
        self.line.saturating_add(self.old.split_inclusive('\n').count())
    }
}

impl Patch {
    pub fn between(old: &str, new: &str) -> Self {
        Self::of_hunks(old, new, &diff::hunks(old, new))
    }

    pub fn of_hunks(old: &str, new: &str, hunks: &[Hunk]) -> Self {
        let (old, new) = (diff::lines(old), diff::lines(new));
        let splice = |hunk: &Hunk| Splice {
            line: hunk.old.start,
            old: old[hunk.old.clone()].concat(),
            new: new[hunk.new.clone()].concat(),
        };
        Self(hunks.iter().map(splice).collect())
    }

    /// `None` if `text` lacks the lines that the patch replaces.
    pub fn apply(&self, text: &str) -> Option<String> {
        let (lines, mut result, mut next) = (diff::lines(text), String::new(), 0);
        for splice in &self.0 {
            result.extend(lines.get(next..splice.line)?.iter().copied());
            next = splice.end();
            if lines.get(splice.line..next)?.concat() != splice.old {
                return None;
            }
            result += &splice.new;
        }
        Some(result + &lines[next..].concat())
    }

    /// As a unified diff with no context.
    pub fn shown(&self) -> String {
        let marked = |mark: char, text: &str| -> String {
            text.lines().map(|line| format!("{mark}{line}\n")).collect()
        };
        let splices = self.0.iter().map(|Splice { line, old, new }| {
            let number = line.saturating_add(1);
            format!("@@ line {number} @@\n{}{}", marked('-', old), marked('+', new))
        });
        splices.collect()
    }
}
