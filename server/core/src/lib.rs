//! Actions, approvals, the reducer, diffs and merges, with no I/O.

pub mod action;
pub mod limits;
pub mod verdict;
