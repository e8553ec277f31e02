//! Starts the user's MCP servers through the wrapper. Inside the agent's sandbox, `npx -y` could not write its cache.

use std::path::PathBuf;

use crate::{Heard, Setting, paths};

/// Begins the script for a server, ahead of its number. No command's script can begin so.
const MARK: &str = ": server ";

#[derive(Default)]
pub struct Servers {
    /// For each server, the variables that its config names, which it gets even if they hold a credential.
    variables: Vec<Vec<String>>,
}

impl Servers {
    /// The file that each server's command line starts with. It quotes the words only once the agent has filled them in.
    pub fn starter(setting: &Setting) -> (PathBuf, String) {
        let wrapper = paths::quoted(&setting.shell_wrapper);
        let script = format!(
            "number=$1; shift\nexec {wrapper} \"{MARK}$number; $(printf 'cd %q && exec' \"$PWD\"; printf ' %q' \"$@\")\"\n"
        );
        (setting.scratch.join("start-server"), script)
    }

    /// Returns the program and the arguments to put ahead of the server's own.
    pub fn add(&mut self, setting: &Setting, variables: Vec<String>) -> Vec<String> {
        let [shell, starter] =
            [&setting.shell, &Self::starter(setting).0].map(|it| it.to_string_lossy().into());
        self.variables.push(variables);
        vec![shell, "--norc".into(), starter, (self.variables.len() - 1).to_string()]
    }

    /// The answer to [`crate::Order::VetService`].
    pub fn vet(&self, ticket: u64, script: &str) -> Heard {
        let number = script.strip_prefix(MARK).and_then(|it| it.split_once(';')?.0.parse().ok());
        let users_own = number.and_then(|it: usize| self.variables.get(it)).cloned();
        Heard::ServiceVetted { ticket, users_own }
    }

    pub fn is_meant(script: &str) -> bool {
        script.starts_with(MARK)
    }
}
