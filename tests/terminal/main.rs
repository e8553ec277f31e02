//! Real Neovim and Helix over the server and the real `claude`. Only the model is scripted.

#![expect(clippy::unwrap_used, reason = "a panic is how a test fails")]

#[macro_use]
mod support;

mod headless;
mod helix;
mod neovim;
mod packages;
mod tmux;
mod try_out;
