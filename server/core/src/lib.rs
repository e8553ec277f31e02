//! Actions, approvals, the reducer, diffs and merges, with no I/O.
