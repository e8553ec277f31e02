//! The `countersign` program: the LSP edge, the supervisor loop and the command line.

mod agents;
mod analyser;
mod attachments;
mod audit;
pub mod cli;
mod config;
mod conversation;
mod denied;
mod doctor;
mod editor;
mod export;
mod failure;
mod installed;
pub mod lsp;
mod mailbox;
mod markdown;
mod own_setup;
mod present;
mod project;
mod rule_book;
mod script;
mod setup;
mod supervisor;
mod syncs;
mod terminal_sessions;
mod transcript;
mod wire;
