//! The server and the real `claude`, driven as an editor drives them. Only the model is scripted.

#![expect(clippy::unwrap_used, reason = "a panic is how a test fails")]

#[macro_use]
mod support;

mod background;
mod buffers;
mod bytes;
mod cli;
mod commands;
mod context;
mod drafts;
mod edits;
mod failures;
mod floor;
mod gate;
#[cfg(target_os = "linux")]
mod git_settings;
mod git_undo;
mod here_documents;
mod history;
mod hooks;
mod hunks;
mod ignoring;
mod installed;
mod landing;
mod lifetime;
mod limits;
#[cfg(target_os = "linux")]
mod logins;
#[cfg(target_os = "linux")]
mod managed;
mod masking;
mod modes;
#[cfg(target_os = "linux")]
mod names;
#[cfg(target_os = "linux")]
mod network;
#[cfg(target_os = "linux")]
mod network_tools;
mod one_message;
mod orderings;
#[cfg(target_os = "linux")]
mod other_hosts;
mod own_setup;
mod paths;
mod programs;
mod project;
mod questions;
mod recovery;
#[cfg(target_os = "linux")]
mod reuse;
mod reviewing;
mod rewind;
mod rules;
mod running;
#[cfg(target_os = "linux")]
mod sandbox;
mod scope;
mod secrets;
#[cfg(target_os = "linux")]
mod services;
#[cfg(target_os = "linux")]
mod shell;
#[cfg(target_os = "linux")]
mod slow_disk;
mod steering;
mod stopped;
mod stored;
#[cfg(target_os = "linux")]
mod temporary;
mod toolchains;
mod transcript;
mod turns;
mod undo;
mod unwatched;
mod upgrades;
mod verdicts;
mod watching;
mod wide_rules;
mod writing;
