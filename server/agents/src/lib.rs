//! How to launch each agent and speak its protocol. An adapter does no I/O: lines go in, and events and lines come out.

mod acp;
mod adapter;
mod capabilities;
mod claude;
mod codex;
mod credentials;
mod delegate;
pub mod demo;
mod elicitation;
mod follow_up;
mod hooks;
mod kind;
mod message;
mod own_setup;
mod paths;
mod request_group;
mod rpc;
pub mod sessions;
mod settings;
mod shell_text;
mod splice;
#[cfg(test)]
mod testing;
mod turn;

pub use adapter::*;
pub use capabilities::{COMPACT, Capabilities, is_command};
pub use credentials::{Credentials, Running, Sources};
pub use follow_up::FOLLOW_UP;
pub use kind::*;
pub use own_setup::{AllowRule, Files, OwnSetup, ProjectSetup};
