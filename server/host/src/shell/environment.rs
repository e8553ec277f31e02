//! The environment of a granted command: the agent's, without its token or the way to its editor.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use crate::sandbox::sockets::{EDITOR_VARIABLES, matches};

const GRANT_VARIABLES: &str = "COUNTERSIGN_GRANT_*";

/// A shorter value, such as `1`, is no token, and would match by chance.
const SHORTEST_SECRET: usize = 8;

/// In names, a final `*` stands for any ending. It has no `Debug`, so that it cannot end up in a log.
#[derive(Clone, Default)]
pub struct Environment {
    /// Variables that hold a token. They are removed, and so is any other whose value contains theirs.
    pub secret: Vec<String>,
    /// What the agent has in those variables. An MCP server's config may give one of them a key of its own.
    pub tokens: Vec<OsString>,
    pub unset: Vec<String>,
    /// Applied after `unset`.
    pub set: Vec<(OsString, OsString)>,
}

impl Environment {
    pub(super) fn without(mut self, names: &[&str]) -> Self {
        self.unset.extend(names.iter().map(|name| name.to_string()));
        self
    }

    /// The names in `env` of the variables that hold a token.
    pub(super) fn secrets_in(&self, env: &[(OsString, OsString)]) -> Vec<OsString> {
        let is_secret = |name: &OsString| self.secret.iter().any(|pattern| matches(pattern, name));
        // The agent may have been given one token and this process another.
        let known = env.iter().cloned().chain(std::env::vars_os());
        let secrets: Vec<_> = known
            .filter(|(name, value)| is_secret(name) && value.len() >= SHORTEST_SECRET)
            .map(|(_, value)| value)
            .collect();
        let holds_secret = |value: &OsString| secrets.iter().any(|secret| contains(value, secret));
        let found = env.iter().filter(|(name, value)| is_secret(name) || holds_secret(value));
        found.map(|(name, _)| name.clone()).collect()
    }

    /// An MCP server's environment. It lacks the tokens that it would only inherit, which are those not in `named`.
    pub(super) fn for_server(
        &self,
        mut env: Vec<(OsString, OsString)>,
        named: &[&str],
    ) -> Vec<(OsString, OsString)> {
        env.retain(|(name, value)| {
            let is_token = |token: &OsString| {
                token == value || token.len() >= SHORTEST_SECRET && contains(value, token)
            };
            named.iter().any(|it| name == it)
                || !self.secret.iter().any(|pattern| matches(pattern, name))
                || !self.tokens.iter().any(is_token)
        });
        env
    }

    pub(super) fn apply(&self, mut env: Vec<(OsString, OsString)>) -> Vec<(OsString, OsString)> {
        let unset = self
            .unset
            .iter()
            .map(String::as_str)
            .chain(EDITOR_VARIABLES.iter().copied())
            .chain([GRANT_VARIABLES]);
        env.retain(|(name, _)| !unset.clone().any(|pattern| matches(pattern, name)));
        overlay(&mut env, self.set.clone());
        let secret = self.secrets_in(&env);
        env.retain(|(name, _)| !secret.contains(name));
        env
    }
}

fn contains(value: &OsString, secret: &OsString) -> bool {
    value.as_bytes().windows(secret.len()).any(|part| part == secret.as_bytes())
}

pub(super) fn overlay(env: &mut Vec<(OsString, OsString)>, changes: Vec<(OsString, OsString)>) {
    env.retain(|(name, _)| changes.iter().all(|(changed, _)| changed != name));
    env.extend(changes);
}
