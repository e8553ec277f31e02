//! Decides which of the user's logins a command is lent if it runs.

use std::path::{Path, PathBuf};

use countersign_core::logins::{self, Login, Logins};
use countersign_host::git::Git;
use countersign_host::logins::Whereabouts;
use countersign_policy::needs::{self, Machine};
use countersign_policy::shell::Analysis;

use crate::config::Policy;
use crate::failure::{Failure, Result};
use crate::project::Project;

#[derive(Clone, Default)]
pub struct Lending {
    /// Only those that the user has.
    pub logins: Logins,
    /// The command asks for one that its programs are not known to need, so no rule covers it.
    pub needs_the_user: bool,
}

impl Lending {
    /// Blocks.
    pub fn of(
        project: &Project,
        policy: &Policy,
        (line, cwd): (&str, &Path),
        analysis: &Analysis,
    ) -> Result<Self> {
        let env = Vec::from_iter(project.setup.environment.clone());
        let whereabouts =
            Whereabouts { home: &project.setup.folders.home, workspace: project.root(), env: &env };
        let machine = ThisMachine { git: &project.git, whereabouts };
        let needs = needs::of_command(line, cwd, analysis, &machine)
            .map_err(|why| Failure::new(format!("{why}.")))?;
        let mut logins = &needs.evident | &policy.always_lent;
        let asked_for: Logins =
            needs.asked_for.difference(&logins).copied().filter(|it| whereabouts.has(it)).collect();
        logins.retain(|it| whereabouts.has(it));
        logins.extend(&asked_for);
        Ok(Self { logins, needs_the_user: !asked_for.is_empty() })
    }

    pub fn names(&self) -> Vec<String> {
        self.logins.iter().map(|login| login.name.into()).collect()
    }

    /// For an approval.
    pub fn sentence(&self) -> Option<String> {
        logins::phrase(&self.names()).map(|logins| format!("It can use your {logins}."))
    }
}

struct ThisMachine<'a> {
    git: &'a Git,
    whereabouts: Whereabouts<'a>,
}

impl Machine for ThisMachine<'_> {
    fn git_settings(&self, folder: &Path) -> Vec<(String, String)> {
        self.git.settings(folder)
    }

    fn places(&self, login: &Login) -> Vec<PathBuf> {
        self.whereabouts.places(login)
    }

    fn settings(&self, login: &Login) -> String {
        self.whereabouts.settings(login)
    }
}
