//! The Neovim plugin.

mod buffers;
mod conversation;
mod drafts;
mod folds;
mod habits;
mod in_view;
mod keyboard;
mod landing;
mod manners;
#[cfg(target_os = "linux")]
mod names;
mod pace;
mod requests;
mod review;
mod rewind;
mod room;
mod seeing;
mod steps;
mod typing;
mod watching;
