//! Works out which hosts, logins and stores a command evidently needs, and which it asks for.

mod git;
mod hosts;
mod missed;
mod outside;
mod programs;
mod ssh;
mod stores;

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use countersign_core::destination::LOCALHOST;
use countersign_core::logins::{self, LOGINS, Login, Logins};

pub use self::missed::{explain_missed, missed_login};
pub use self::outside::Outside;
pub use self::stores::ToolStore;
use crate::paths::{is_under, normalise};
use crate::shell::Analysis;

/// An approval names no more, and any others ask as they come.
const HOSTS_NAMED: usize = 12;

/// The comment by which a command asks for logins, whose names follow it. Every agent's shell tool passes a comment on.
pub const LOGIN_MARK: &str = "# needs login";

/// The same for the whole network, as a program needs that sends datagrams.
pub const NETWORK_MARK: &str = "# needs network";

/// What the user's machine says.
pub trait Machine {
    fn home(&self) -> &Path;
    /// Whether the sandbox can show one file in the place of another.
    fn has_stand_ins(&self) -> bool;
    /// `None` if it is not set, or empty.
    fn variable(&self, name: &str) -> Option<String>;
    /// Empty for a file that cannot be read.
    fn text(&self, file: &Path) -> String;
    fn paths_in(&self, folder: &Path) -> Vec<PathBuf>;
    /// Git's settings in a folder, in order. Section and key names are in lower case.
    fn git_settings(&self, folder: &Path) -> Vec<(String, String)>;
    /// The files and folders of a login that exist.
    fn places(&self, login: &Login) -> Vec<PathBuf>;
    /// What a login's own settings say, since they may name a helper that has another login.
    fn settings(&self, login: &Login) -> String;
    /// Whether the user's SSH agent has the key whose private or public half is in `file`.
    fn ssh_agent_has(&self, file: &Path) -> bool;
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Needs {
    /// Those that its programs are known to use. A rule that covers the command covers these too.
    pub evident: Logins,
    /// Those that it asks for, names the files or variables of, or would share with a script. Only the user can grant these.
    pub asked_for: Logins,
    pub hosts: Vec<Host>,
    /// It is there to reach another machine. A build that may turn to its registry is not.
    pub reaches_out: bool,
    pub asks_for_network: bool,
    /// The package manager that it runs, if there is just one.
    pub tool: Option<&'static str>,
    /// The hosts for which git would get its login from a keyring, which is out of a command's reach. With each goes a
    /// remote's address, which may name the account.
    pub in_keyring: BTreeMap<String, String>,
    pub stores: Vec<ToolStore>,
    pub outside: Option<Outside>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Host {
    /// As [`countersign_core::destination::Destination::is`] takes it.
    pub name: String,
    pub origin: Origin,
}

impl Host {
    pub fn is_remote(&self) -> bool {
        self.name.split(':').next() != Some(LOCALHOST)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    /// The user's own settings name it, or it is the repository's remote.
    Settings,
    /// The program is there to reach it. A rule that covers the command covers only this and the first kind.
    Tool,
    /// It is among another program's arguments.
    Line,
    /// A file of the project's names it.
    Project,
}

pub fn asks_for_network(line: &str) -> bool {
    line.trim_end().ends_with(NETWORK_MARK)
}

/// `cwd` is where the command starts. The error is about a name after [`LOGIN_MARK`].
pub fn of_command(
    line: &str,
    cwd: &Path,
    analysis: &Analysis,
    machine: &impl Machine,
) -> Result<Needs, String> {
    let analysis = &analysis.on_this_machine();
    let (mut evident, mut hosts) = (Logins::new(), Vec::new());
    let (mut of_other_code, mut reaches_out) = (Vec::new(), false);
    let mut git = git::Git::new(cwd, analysis, machine);
    let tools: HashSet<_> =
        analysis.invocations.iter().filter_map(|it| hosts::package_manager(it)).collect();
    let tool = tools.iter().next().copied().filter(|_| tools.len() == 1);
    for words in &analysis.invocations {
        let own = programs::logins(words);
        // A package manager runs the scripts of what it installs.
        let is_plain = !own.is_empty() && hosts::package_manager(words).is_none();
        if !is_plain && programs::may_run_any_code(words) {
            of_other_code.push(own.clone());
        }
        evident.extend(own);
        let (named, (logins, remotes)) = (hosts::of_program(words, cwd, machine), git.needs(words));
        let given = named.iter().filter(|it| matches!(it.origin, Origin::Tool | Origin::Line));
        reaches_out |= given.chain(&remotes).any(Host::is_remote) || git::talks(words);
        hosts.extend(named);
        evident.extend(logins);
        hosts.extend(remotes);
    }
    for login in evident.iter().filter(|login| login.name == "kube") {
        let servers = machine.settings(login);
        let servers = servers.lines().filter(|line| line.trim_start().starts_with("server:"));
        hosts.extend(
            servers.flat_map(hosts::in_text).map(|name| Host { name, origin: Origin::Settings }),
        );
    }
    hosts.sort_by_key(|host| host.origin);
    let mut seen = HashSet::new();
    hosts.retain(|host| seen.insert(host.name.clone()));
    hosts.truncate(HOSTS_NAMED);
    let helpers = evident.iter().filter(|login| programs::has_helpers(login));
    let helpers: Vec<_> = helpers.map(|it| programs::helpers_in(&machine.settings(it))).collect();
    evident.extend(helpers.into_iter().flatten());

    let last_line = line.trim_end().lines().last().unwrap_or_default();
    let marked = last_line.rsplit_once(LOGIN_MARK).map(|(_, names)| names.trim_start_matches('s'));
    let marked = marked.unwrap_or_default().trim_end_matches(NETWORK_MARK);
    let names = marked.split([' ', ',', ':']).filter(|it| !it.is_empty());
    let mut asked_for = logins::parse(names)?;
    // A script that asks for git's login needs whatever git itself would use with this repository's remotes.
    if asked_for.iter().any(|login| login.name == "git") {
        let (logins, _) = git.needs(&["git".into(), "fetch".into()]);
        asked_for.extend(logins.into_iter().filter(|login| login.name != "ssh"));
    }
    let variables: Vec<&str> = variables(line).collect();
    let paths: Vec<_> =
        analysis.mentions.iter().chain(&analysis.reads).map(|it| normalise(it)).collect();
    asked_for.extend(LOGINS.iter().filter(|login| {
        let is_named = |place: &PathBuf| paths.iter().any(|path| is_under(path, place));
        variables.iter().any(|it| login.has_variable(it))
            || machine.places(login).iter().any(is_named)
    }));
    // Every part of a line sees what one is lent.
    asked_for
        .extend(evident.extract_if(.., |it| of_other_code.iter().any(|own| !own.contains(it))));
    if asked_for.iter().chain(&evident).any(|login| login.name == "ssh") {
        asked_for.retain(|login| login.name != "ssh-agent");
        evident.retain(|login| login.name != "ssh-agent");
    }
    // Yarn 1 stops at a `~/.npmrc` that it cannot open, whatever it is run for.
    if !machine.has_stand_ins()
        && analysis.invocations.iter().any(|it| it.first().is_some_and(|it| it == "yarn"))
    {
        asked_for.extend(named("npm"));
    }
    Ok(Needs {
        asked_for: &asked_for - &evident,
        evident,
        hosts,
        reaches_out,
        asks_for_network: asks_for_network(line),
        tool,
        in_keyring: git.in_keyring,
        stores: stores::of_command(analysis, machine),
        outside: analysis.invocations.iter().find_map(|words| outside::of_program(words)),
    })
}

/// The names after each `$`.
fn variables(line: &str) -> impl Iterator<Item = &str> {
    line.split('$').skip(1).filter_map(|rest| {
        let rest = rest.strip_prefix('{').unwrap_or(rest);
        rest.split(|it: char| !it.is_ascii_alphanumeric() && it != '_').next()
    })
}

fn named(names: &str) -> impl Iterator<Item = &'static Login> {
    names.split_whitespace().filter_map(Login::named)
}
