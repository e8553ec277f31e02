//! The Neovim plugin.

mod buffers;
mod conversation;
mod keyboard;
mod manners;
mod requests;
mod review;
