//! Codex, over the protocol of `codex app-server`.

mod calls;
mod handshake;
mod launch;
mod own_setup;
mod patch;
mod session;
mod sessions;
mod shell;
#[cfg(test)]
mod tests;
mod wire;

pub(crate) use launch::{KIND, own_folder};
