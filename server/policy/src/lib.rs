//! Shell analysis, the destructive floor, rules and the gate, with no I/O.

pub mod blocked;
pub mod ceiling;
pub mod conceal;
pub mod files;
pub mod gate;
pub mod git_diffs;
pub mod git_settings;
pub mod needs;
pub mod objects;
mod paths;
mod programs;
pub mod reach;
pub mod rules;
pub mod shell;
mod text;

pub use paths::normalise;
