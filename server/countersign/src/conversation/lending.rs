//! Decides which hosts, and which of the user's logins, a command gets if it runs.

use std::path::{Path, PathBuf};

use countersign_core::logins::{self, Login, Logins};
use countersign_host::file_facts;
use countersign_host::git::Git;
use countersign_host::keyring::Lookup;
use countersign_host::logins::Whereabouts;
use countersign_policy::needs::{self, Host, Machine, Origin};
use countersign_policy::shell::Analysis;

use crate::config::Policy;
use crate::failure::{Failure, Result};
use crate::project::Project;

#[derive(Clone, Default)]
pub struct Lending {
    /// Only those that the user has.
    pub logins: Logins,
    /// Where those are.
    pub places: Vec<PathBuf>,
    pub lookups: Vec<Lookup>,
    hosts: Vec<Host>,
    /// The package manager that it runs, if there is just one.
    pub tool: Option<&'static str>,
    /// It gets the whole network, and `hosts` do not matter.
    pub has_network: bool,
    /// Its agent runs it, so nothing can be kept from it that the agent may need.
    has_every_login: bool,
    /// The command asks for more than its programs are known to need, so no rule covers it.
    pub needs_the_user: bool,
}

impl Lending {
    /// Blocks.
    pub fn of(
        project: &Project,
        policy: &Policy,
        (line, cwd): (&str, &Path),
        analysis: &Analysis,
        can_close_network: bool,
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
        let (finder, mut lookups) = (project.setup.finder(), Vec::new());
        if logins.iter().any(|it| it.name == "gh" && whereabouts.gh_uses_keyring(it)) {
            lookups.extend(finder.find("gh").map(Lookup::Gh));
        }
        if !needs.in_keyring.is_empty() {
            logins.extend(Login::named("git"));
            lookups.extend(finder.find("git").map(|git| Lookup::Git(git, needs.in_keyring)));
        }
        let places = logins.iter().flat_map(|it| whereabouts.places(it));
        let is_open = policy.is_network_open || !can_close_network;
        Ok(Self {
            places: places.filter_map(|it| it.canonicalize().ok()).collect(),
            logins,
            lookups,
            has_every_login: false,
            hosts: needs.hosts,
            tool: needs.tool,
            has_network: is_open || needs.asks_for_network,
            needs_the_user: !asked_for.is_empty() || needs.asks_for_network && !is_open,
        })
    }

    /// For an agent that runs its commands itself.
    pub fn everything() -> Self {
        Self { has_network: true, has_every_login: true, ..Self::default() }
    }

    pub fn names(&self) -> Vec<String> {
        self.logins.iter().map(|login| login.name.into()).collect()
    }

    /// Those that it reaches without asking. Only the user has seen all of them.
    pub fn hosts(&self, is_users_decision: bool) -> Vec<String> {
        let granted = self.hosts.iter().filter(|it| is_users_decision || it.origin == Origin::Tool);
        granted.map(|it| it.name.clone()).collect()
    }

    /// For an approval.
    pub fn sentences(&self) -> Vec<String> {
        let hosts = |is_projects: bool| {
            let hosts =
                self.hosts.iter().filter(|it| (it.origin == Origin::Project) == is_projects);
            let names = hosts.map(|it| {
                it.name.strip_prefix('.').map_or(it.name.clone(), |it| format!("*.{it}"))
            });
            countersign_core::visible::joined(names, ", ").filter(|_| !self.has_network)
        };
        let sentences = [
            self.has_network.then(|| "It can reach the whole network.".into()),
            self.has_every_login.then(|| "It can use all of your logins.".into()),
            hosts(false).map(|hosts| format!("It can reach {hosts}.")),
            hosts(true)
                .map(|hosts| format!("It can reach {hosts}, which the project's own files name.")),
            logins::phrase(&self.names()).map(|logins| format!("It can use your {logins}.")),
        ];
        sentences.into_iter().flatten().collect()
    }
}

struct ThisMachine<'a> {
    git: &'a Git,
    whereabouts: Whereabouts<'a>,
}

impl Machine for ThisMachine<'_> {
    fn home(&self) -> &Path {
        self.whereabouts.home
    }

    fn variable(&self, name: &str) -> Option<String> {
        let (_, value) =
            self.whereabouts.env.iter().find(|(set, value)| set == name && !value.is_empty())?;
        Some(value.to_string_lossy().into())
    }

    fn text(&self, file: &Path) -> String {
        String::from_utf8_lossy(&file_facts::contents(file).unwrap_or_default()).into()
    }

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
