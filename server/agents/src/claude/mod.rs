//! Claude Code, over its stream-json protocol.

mod calls;
mod editor_tools;
mod edits;
mod failure;
mod gauges;
mod hooks;
mod launch;
mod notebook;
mod own_programs;
mod project_rules;
mod project_texts;
mod queue;
mod servers;
mod session;
mod task_list;
mod tools;
mod wire;

pub(crate) use launch::{KIND, MANAGED_FOLDER, PRIVATE_VARIABLES, launch, own_folder};
