//! The Neovim plugin.

mod buffers;
mod conversation;
mod drafts;
mod keyboard;
mod manners;
mod requests;
mod review;
