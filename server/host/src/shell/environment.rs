//! The environment of a granted command: the agent's, without its token or the way to its editor.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use crate::sandbox::sockets::{EDITOR_VARIABLES, matches};

const GRANT_VARIABLES: &str = "COUNTERSIGN_GRANT_*";

/// A shorter value, such as `1`, is no token, and would match by chance.
const SHORTEST_SECRET: usize = 8;

/// In names, a final `*` stands for any ending.
#[derive(Clone, Debug, Default)]
pub struct Environment {
    /// Variables that hold a token. They are removed, and so is any other whose value contains theirs.
    pub secret: Vec<String>,
    pub unset: Vec<String>,
    /// Applied after `unset`.
    pub set: Vec<(OsString, OsString)>,
}

impl Environment {
    pub(super) fn without(mut self, names: &[&str]) -> Self {
        self.unset.extend(names.iter().map(|name| name.to_string()));
        self
    }

    pub(super) fn apply(&self, mut env: Vec<(OsString, OsString)>) -> Vec<(OsString, OsString)> {
        let is_secret = |name: &OsString| self.secret.iter().any(|pattern| matches(pattern, name));
        // The agent may have been given one token and this process another.
        let known = env.iter().cloned().chain(std::env::vars_os());
        let secrets: Vec<_> = known
            .filter(|(name, value)| is_secret(name) && value.len() >= SHORTEST_SECRET)
            .map(|(_, value)| value)
            .collect();
        let holds_secret = |value: &OsString| {
            secrets.iter().any(|secret| {
                value.as_bytes().windows(secret.len()).any(|part| part == secret.as_bytes())
            })
        };

        let unset = self
            .unset
            .iter()
            .map(String::as_str)
            .chain(EDITOR_VARIABLES.iter().copied())
            .chain([GRANT_VARIABLES]);
        env.retain(|(name, _)| !unset.clone().any(|pattern| matches(pattern, name)));
        overlay(&mut env, self.set.clone());
        env.retain(|(name, value)| !is_secret(name) && !holds_secret(value));
        env
    }
}

pub(super) fn overlay(env: &mut Vec<(OsString, OsString)>, changes: Vec<(OsString, OsString)>) {
    env.retain(|(name, _)| changes.iter().all(|(changed, _)| changed != name));
    env.extend(changes);
}
