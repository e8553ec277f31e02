//! Actions, approvals, the reducer, diffs and merges, with no I/O.

pub mod action;
pub mod change;
pub mod diff;
pub mod limits;
pub mod merge;
pub mod text;
pub mod verdict;
