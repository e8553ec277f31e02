//! Actions, the reducer, reviews, diffs and merges, with no I/O.

pub mod action;
pub mod any_path;
pub mod change;
pub mod decide;
pub mod destination;
pub mod diff;
pub mod draft;
pub mod event;
pub mod history;
pub mod hook;
pub mod limits;
pub mod logins;
pub mod merge;
pub mod patch;
pub mod redact;
pub mod review;
pub mod scope;
pub mod state;
pub mod structure;
pub mod text;
pub mod timeline;
pub mod transaction;
pub mod transcript;
pub mod verdict;
pub mod version;
pub mod visible;
