//! Claude Code, over its stream-json protocol.

mod calls;
mod editor_tools;
mod edits;
mod failure;
mod hooks;
mod launch;
mod notebook;
mod own_programs;
mod servers;
mod session;
mod tools;
mod wire;

pub(crate) use launch::{KIND, MANAGED_FOLDER, PRIVATE_VARIABLES, launch, own_folder};
