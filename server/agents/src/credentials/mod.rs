//! Finds the credentials that the agents use with their model providers, so that no command or record gets one.

pub(crate) mod claude;
pub(crate) mod codex;
pub(crate) mod gemini;
pub(crate) mod opencode;
mod search;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

pub use search::Search;

use crate::{ACP, Environment, KINDS, Kind};

/// Has no `Debug`, so that it cannot end up in a log.
#[derive(Default)]
pub struct Credentials {
    /// The variables that no command may have.
    pub variables: BTreeSet<String>,
    /// The text to redact.
    pub values: BTreeSet<String>,
    /// Files that a variable names and that hold a credential.
    pub files: BTreeSet<PathBuf>,
}

/// Where credentials can be.
#[derive(Clone, Copy)]
pub struct Sources<'a> {
    pub home: &'a Path,
    pub environment: &'a Environment,
    pub read: fn(&Path) -> Option<Vec<u8>>,
    pub running: Option<Running<'a>>,
}

/// The agent whose commands are in question. A login that other tools share is a credential only if this agent uses it.
#[derive(Clone, Copy)]
pub struct Running<'a> {
    pub kind: &'a Kind,
    pub model: Option<&'a str>,
    pub arguments: &'a [String],
    /// An untrusted project's files are not searched, as they could have any text redacted from a review.
    pub trusted_project: Option<&'a Path>,
}

impl Credentials {
    /// The credentials of every agent, whichever is running.
    pub fn find(sources: Sources) -> Self {
        let mut found = Self::default();
        for kind in KINDS.iter().chain([&ACP]) {
            let running = sources.running.filter(|running| running.kind.name == kind.name);
            let mut search = Search::new(Sources { running, ..sources }, &mut found);
            (kind.find_credentials)(&mut search);
            search.variables(kind.token_variables);
            search.finish();
        }
        found
    }

    /// The tokens in an agent's login file, if it is JSON.
    pub fn in_login(file: &[u8]) -> Vec<String> {
        serde_json::from_slice(file).map(|login| search::tokens_in(&login)).unwrap_or_default()
    }
}
