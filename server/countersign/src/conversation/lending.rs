//! Decides which hosts, and which of the user's logins and stores, a command gets if it runs.

use std::path::{Path, PathBuf};

use countersign_core::logins::{self, Login};
use countersign_core::verdict::{Decider, Verdict};
use countersign_host::git::Git;
use countersign_host::gpg::Gpg;
use countersign_host::keyring::Lookup;
use countersign_host::logins::Whereabouts;
use countersign_host::programs::Finder;
use countersign_host::sandbox::{Mechanism, ToolStore, Unguarded};
use countersign_host::shell::Loan;
use countersign_host::{file_facts, ssh_agent};
use countersign_policy::needs::{self, Host, Machine, Needs, Origin, Outside};
use countersign_policy::rules::{Pattern, Rule};
use countersign_policy::shell::Analysis;
use countersign_policy::{normalise, reach};

use crate::config::Policy;
use crate::failure::{Failure, Result};
use crate::project::Project;

/// How far an agent's commands can be kept from the network.
#[derive(Clone, Copy, PartialEq)]
pub enum Closing {
    ByHost,
    AllOrNothing,
    Impossible,
    /// The agent runs them itself, so nothing can be kept from them that it may need.
    NotOurs,
}

#[derive(Clone, Default)]
pub struct Lending {
    /// It has only those logins that the user has.
    pub loan: Loan,
    /// Where those are.
    pub places: Vec<PathBuf>,
    hosts: Vec<Host>,
    /// The package manager that it runs, if there is just one.
    pub tool: Option<&'static str>,
    /// It gets the whole network, and `hosts` do not matter.
    pub has_network: bool,
    pub outside: Option<Outside>,
    /// The names of the stores that it may write.
    stores: Vec<&'static str>,
    has_every_login: bool,
    is_read_only: bool,
    /// It gets the whole network only because no less can be given, so a rule must say so to cover it.
    needs_network_rule: bool,
    /// It asks for more than its programs are known to need, so no rule covers it.
    needs_the_user: bool,
    /// Its network is closed, and it needs no host, login or store, so `confined` may cover it.
    pub stays_inside: bool,
}

impl Lending {
    /// Blocks.
    pub fn of(
        project: &Project,
        policy: &Policy,
        (line, cwd): (&str, &Path),
        analysis: &Analysis,
        closing: Closing,
    ) -> Result<Self> {
        let is_bubblewrap =
            project.setup.sandbox().is_ok_and(|it| it.mechanism() == Mechanism::Bubblewrap);
        Self::under(project, policy, (line, cwd), analysis, (closing, is_bubblewrap))
    }

    /// The same for a sandbox that is taken as given.
    pub fn under(
        project: &Project,
        policy: &Policy,
        (line, cwd): (&str, &Path),
        analysis: &Analysis,
        (closing, is_bubblewrap): (Closing, bool),
    ) -> Result<Self> {
        if closing == Closing::NotOurs {
            let network = Self::of_network(&Needs::default(), closing, policy.is_network_open);
            return Ok(Self { has_every_login: true, ..network });
        }
        let env = Vec::from_iter(project.setup.environment.clone());
        let whereabouts =
            Whereabouts { home: &project.setup.folders.home, workspace: project.root(), env: &env };
        let finder = project.setup.finder();
        let machine = ThisMachine {
            git: &project.git,
            finder: &finder,
            whereabouts,
            has_stand_ins: is_bubblewrap,
        };
        let needs = needs::of_command(line, cwd, analysis, &machine)
            .map_err(|why| Failure::new(format!("{why}.")))?;
        let mut lending = Self::of_network(&needs, closing, policy.is_network_open);
        lending.outside = needs.outside;
        lending.loan.unguarded = unguarded(project, analysis);
        for needs::ToolStore { name, folders, is_written, variable } in needs.stores {
            // A store's variable could name anything.
            let is_apart =
                |it: &PathBuf| project.setup.hidden().iter().all(|hidden| !hidden.starts_with(it));
            if folders.iter().all(is_apart) {
                lending.stores.extend(is_written.then_some(name));
                lending.loan.stores.push(ToolStore { folders, is_written, variable });
            }
        }

        let Loan { logins, lookups, gpg, .. } = &mut lending.loan;
        logins.extend(
            (&needs.evident | &policy.always_lent).into_iter().filter(|it| whereabouts.has(it)),
        );
        // A login in a keyring has no file.
        let has = |login: &&Login| {
            whereabouts.has(login) || login.name == "git" && !needs.in_keyring.is_empty()
        };
        for login in needs.asked_for.into_iter().filter(has) {
            lending.needs_the_user |= logins.insert(login);
        }
        let find = |name| finder.find(name);
        *gpg = logins.iter().any(|it| it.name == "gpg").then(|| Gpg::find(&finder, &env)).flatten();
        if logins.iter().any(|it| it.name == "gh" && whereabouts.gh_uses_keyring(it)) {
            lookups.extend(find("gh").map(Lookup::Gh));
        }
        if !needs.in_keyring.is_empty() {
            logins.extend(Login::named("git"));
            lookups.extend(find("git").map(|git| Lookup::Git(git, needs.in_keyring)));
        }
        let shown = logins.iter().filter(|it| it.name != "gpg" || gpg.is_none());
        let places = shown.flat_map(|it| whereabouts.places(it));
        lending.places = places.filter_map(|it| it.canonicalize().ok()).collect();
        lending.loan.is_private =
            lending.needs_the_user || !lending.loan.logins.is_subset(&policy.always_lent);
        // Only bubblewrap keeps the user's other processes out of a command's reach.
        let signals = !is_bubblewrap
            && analysis.programs().any(|(name, ..)| matches!(name, "kill" | "pkill" | "killall"));
        lending.stays_inside = closing == Closing::ByHost
            && !lending.has_network
            && !needs.reaches_out
            && !lending.loan.is_private
            && lending.stores.is_empty()
            && !signals;
        Ok(lending)
    }

    /// For a command in plan mode that may do more than read.
    pub fn read_only() -> Self {
        Self { is_read_only: true, ..Self::default() }
    }

    /// A draft's command gets nothing unasked, but the rules for its package manager's registry apply.
    pub fn in_draft(self) -> Self {
        Self { tool: self.tool, ..Self::default() }
    }

    /// A hook gets no login, and asks for each host as it needs it.
    pub fn of_hook(closing: Option<Closing>, policy: &Policy) -> Self {
        Self::of_network(
            &Needs::default(),
            closing.unwrap_or(Closing::Impossible),
            policy.is_network_open,
        )
    }

    /// With `is_open`, the user's config opens the whole network.
    fn of_network(needs: &Needs, closing: Closing, is_open: bool) -> Self {
        let cannot_give_less = match closing {
            Closing::ByHost => false,
            Closing::AllOrNothing => {
                needs.hosts.iter().any(Host::is_remote)
                    || needs.tool.is_some()
                    || !needs.evident.is_empty()
                    || !needs.asked_for.is_empty()
            }
            Closing::Impossible | Closing::NotOurs => true,
        };
        let has_network = is_open || cannot_give_less || needs.asks_for_network;
        Self {
            loan: Loan {
                stays_local: closing == Closing::AllOrNothing && !has_network,
                ..Loan::default()
            },
            hosts: needs.hosts.clone(),
            tool: needs.tool,
            has_network,
            needs_network_rule: cannot_give_less && !is_open,
            needs_the_user: needs.asks_for_network && !is_open && !cannot_give_less,
            ..Self::default()
        }
    }

    /// Narrows what the command rules say, and what "Always allow" would store. `rules` are those in force.
    pub fn limit(
        &self,
        verdict: Verdict,
        mut suggested: Vec<Rule>,
        rules: &[Rule],
    ) -> (Verdict, Vec<Rule>) {
        if let (
            Some(Outside::Install),
            Verdict::Ask { .. } | Verdict::Allow { by: Decider::Rule { .. } },
        ) = (self.outside, &verdict)
        {
            let warning = "It writes outside the workspace, which the sandbox stops. Choose \"Run outside the sandbox\" to let it.";
            return (verdict.asking(warning.into()), Vec::new());
        }
        let open_network = Rule::allow(Pattern::OpenNetwork {});
        let lacks_rule = self.needs_network_rule && !rules.contains(&open_network);
        let is_by_rule = matches!(verdict, Verdict::Allow { by: Decider::Rule { .. } });
        suggested
            .extend((lacks_rule && (is_by_rule || !suggested.is_empty())).then_some(open_network));
        suggested.retain(|_| !self.needs_the_user);
        match is_by_rule && (lacks_rule || self.needs_the_user) {
            true => (Verdict::Ask { warnings: Vec::new() }, suggested),
            false => (verdict, suggested),
        }
    }

    /// Every connection then asks, unless a rule names its host.
    pub fn withhold_hosts(&mut self) {
        self.hosts.clear();
    }

    pub fn names(&self) -> Vec<String> {
        self.loan.logins.iter().map(|login| login.name.into()).collect()
    }

    /// Those that it reaches without asking. Only the user has seen all of them.
    pub fn hosts(&self, is_users_decision: bool) -> Vec<String> {
        let granted = self.hosts.iter().filter(|it| is_users_decision || it.origin <= Origin::Tool);
        granted.map(|it| it.name.clone()).collect()
    }

    /// Those that may lead to an address on the user's own network, as a company's registry does.
    pub fn users_own_hosts(&self) -> Vec<String> {
        self.hosts
            .iter()
            .filter(|it| it.origin == Origin::Settings)
            .map(|it| it.name.clone())
            .collect()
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
            self.is_read_only
                .then(|| "In plan mode it runs with nothing writable, and no network.".into()),
            self.has_network.then(|| "It can reach the whole network.".into()),
            self.has_every_login.then(|| "It can use all of your logins.".into()),
            hosts(false).map(|hosts| format!("It can reach {hosts}.")),
            hosts(true)
                .map(|hosts| format!("It can reach {hosts}, which the project's own files name.")),
            logins::phrase(&self.names()).map(|logins| format!("It can use your {logins}.")),
            countersign_core::visible::joined(self.stores.iter().map(|it| it.to_string()), " and ")
                .map(|stores| format!("It can write {stores}, which other projects share.")),
        ];
        sentences.into_iter().flatten().collect()
    }
}

fn unguarded(project: &Project, analysis: &Analysis) -> Unguarded {
    let removed = analysis
        .writes
        .iter()
        .filter(|_| reach::removes_or_moves(analysis))
        .map(|it| normalise(it));
    Unguarded {
        removed: removed
            .filter(|it| !project.root().starts_with(it) && is_repository_or_above(it))
            .collect(),
        nested: reach::may_remove_checkouts(analysis),
        config: reach::is_only_git(analysis),
        is_watched: false,
    }
}

/// A path further inside a `.git` is a hook or a setting, which stays guarded.
fn is_repository_or_above(path: &Path) -> bool {
    path.is_dir() && !path.parent().is_some_and(countersign_host::paths::is_in_git)
}

struct ThisMachine<'a> {
    git: &'a Git,
    finder: &'a Finder,
    whereabouts: Whereabouts<'a>,
    has_stand_ins: bool,
}

impl Machine for ThisMachine<'_> {
    fn home(&self) -> &Path {
        self.whereabouts.home
    }

    fn has_stand_ins(&self) -> bool {
        self.has_stand_ins
    }

    fn variable(&self, name: &str) -> Option<String> {
        let (_, value) =
            self.whereabouts.env.iter().find(|(set, value)| set == name && !value.is_empty())?;
        Some(value.to_string_lossy().into())
    }

    fn text(&self, file: &Path) -> String {
        String::from_utf8_lossy(&file_facts::contents(file).unwrap_or_default()).into()
    }

    fn paths_in(&self, folder: &Path) -> Vec<PathBuf> {
        file_facts::paths_in(folder)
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

    fn ssh_agent_has(&self, file: &Path) -> bool {
        ssh_agent::has_key(self.finder, self.whereabouts.env, file)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn with_all_or_nothing_a_command_stays_local_unless_it_needs_a_host() {
        let to = |name: &str| Needs {
            hosts: vec![Host { name: name.into(), origin: Origin::Tool }],
            ..Needs::default()
        };
        for (needs, stays_local, is_covered) in [
            (Needs::default(), true, true),
            (to("localhost:3000"), true, true),
            (to("example.invalid"), false, false),
            (Needs { tool: Some("npm"), ..Needs::default() }, false, false),
            (Needs { asks_for_network: true, ..Needs::default() }, false, false),
        ] {
            let lending = Lending::of_network(&needs, Closing::AllOrNothing, false);
            let by_rule = Verdict::Allow { by: Decider::Rule { rules: Vec::new() } };
            let (verdict, _) = lending.limit(by_rule.clone(), Vec::new(), &[]);
            assert_eq!(
                (lending.loan.stays_local, verdict == by_rule),
                (stays_local, is_covered),
                "{needs:?}"
            );
            assert_eq!(lending.has_network, !stays_local);
        }
    }
}
