//! Real toolchains give the same results under Countersign as under the bare `claude`.
//!
//! Each case runs on one kind of machine. With `COUNTERSIGN_PARITY=all` it runs on all six, and with a number on that one.

#![cfg(target_os = "linux")]
#![expect(clippy::unwrap_used, reason = "a panic is how a test fails")]

#[macro_use]
#[expect(unused, reason = "it also serves the other suites")]
#[path = "../e2e/support.rs"]
mod support;
#[macro_use]
mod case;

mod git;
mod languages;
mod node;
mod python;
mod registry;
#[expect(unused, reason = "it also serves the other suites")]
#[path = "../e2e/services.rs"]
mod services;
mod state;
mod surroundings;
