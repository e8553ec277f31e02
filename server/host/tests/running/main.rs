//! Runs real programs under the keeper, the broker and each sandbox of Linux, with marker files in throwaway folders.
#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used)]

mod broker;
mod confinement;
mod drafts;
mod ignoring;
mod process;
mod programs;
mod roles;
mod support;
