//! Claude Code, over its stream-json protocol.

mod allow_rules;
mod calls;
mod editor_tools;
mod edits;
mod failure;
mod gauges;
mod head_start;
mod hooks;
mod inline_shell;
mod launch;
mod notebook;
mod own_programs;
mod plugins;
mod project_rules;
mod project_setup;
mod project_texts;
mod queue;
mod server_questions;
mod servers;
mod session;
mod sessions;
mod settings_files;
mod task_list;
mod tools;
mod wire;

pub(crate) use launch::{KIND, MANAGED_FOLDER, PRIVATE_VARIABLES, launch, own_folder};
