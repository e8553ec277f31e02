//! How to launch each agent and speak its protocol. An adapter does no I/O: lines go in, and events and lines come out.

mod adapter;
mod claude;
pub mod demo;
mod kind;

pub use adapter::*;
pub use kind::*;
