//! Changes that the user decides on. An edit is a review of one file, a draft of many, and an undo of reversed changes.
//!
//! A [`File`] is a change with the user's [`Marks`] on it. Set against the file as it is now, it gives a [`View`], and
//! [`plan`] turns a review's views into the steps to write.

mod file;
mod marks;
mod plan;
mod proposal;
mod renames;
#[cfg(test)]
mod tests;
pub mod undo;
mod view;

pub use file::{File, Refusal, Side};
pub use marks::{Amendment, Comment, Marks, Reason};
pub use plan::{Hindrance, Plan, plan};
pub use proposal::Proposal;
pub use renames::pair_renames;
pub use view::{Current, Obstacle, Typing, View};
