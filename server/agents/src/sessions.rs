//! The sessions that an agent keeps in its own folder, such as those begun in a terminal.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::{Environment, ListFolder};

/// A session's file, one line at a time.
pub type Records<'a> = &'a mut dyn Iterator<Item = Value>;

#[derive(Clone, Copy)]
pub struct Sessions {
    /// The files that may be a project's sessions. It is given the project's root and the home folder.
    pub files: fn((&Path, &Path), &Environment, ListFolder) -> Vec<PathBuf>,
    /// Reads as little as it can. `None` unless the user began the session in this root, without Countersign.
    pub heading: fn(Records, root: &Path) -> Option<Heading>,
    pub steps: fn(Records) -> Vec<Step>,
    /// What comes between the program and a session's token, to go on with it in a terminal.
    pub resume: &'static str,
}

pub struct Heading {
    pub token: String,
    pub first_prompt: String,
}

pub enum Step {
    Prompt(String),
    Text(String),
    /// In a few words.
    Call(String),
    /// As [`crate::Heard::Reached`], for the end of the turn so far.
    Reached(String),
}
