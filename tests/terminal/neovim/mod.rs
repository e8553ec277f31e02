//! The Neovim plugin.

mod buffers;
mod conversation;
mod drafts;
mod in_view;
mod keyboard;
mod manners;
mod requests;
mod review;
