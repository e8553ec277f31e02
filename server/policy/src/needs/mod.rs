//! Works out which of the user's logins a command evidently needs, and which it asks for.

mod git;
mod missed;
mod programs;

use std::path::{Path, PathBuf};

use countersign_core::logins::{self, LOGINS, Login, Logins};

pub use self::missed::{explain_missed, missed_login};
use crate::paths::{is_under, normalise};
use crate::shell::Analysis;

/// The comment by which a command asks for logins, whose names follow it. Every agent's shell tool passes a comment on.
pub const LOGIN_MARK: &str = "# needs login";

/// What the user's machine says.
pub trait Machine {
    /// Git's settings in a folder, in order. Section and key names are in lower case.
    fn git_settings(&self, folder: &Path) -> Vec<(String, String)>;
    /// The files and folders of a login that exist.
    fn places(&self, login: &Login) -> Vec<PathBuf>;
    /// What a login's own settings say, since they may name a helper that has another login.
    fn settings(&self, login: &Login) -> String;
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Needs {
    /// Those that its programs are known to use. A rule that covers the command covers these too.
    pub evident: Logins,
    /// The others that it asks for, or whose files or variables it names. Only the user can grant these.
    pub asked_for: Logins,
}

/// `cwd` is where the command starts. The error is about a name after [`LOGIN_MARK`].
pub fn of_command(
    line: &str,
    cwd: &Path,
    analysis: &Analysis,
    machine: &impl Machine,
) -> Result<Needs, String> {
    let mut evident = Logins::new();
    let mut git = git::Git::new(cwd, analysis, machine);
    for words in &analysis.invocations {
        evident.extend(programs::logins(words));
        evident.extend(git.logins(words));
    }
    let helpers = evident.iter().filter(|login| programs::has_helpers(login));
    let helpers: Vec<_> = helpers.map(|it| programs::helpers_in(&machine.settings(it))).collect();
    evident.extend(helpers.into_iter().flatten());

    let last_line = line.trim_end().lines().last().unwrap_or_default();
    let marked = last_line.rsplit_once(LOGIN_MARK).map(|(_, names)| names.trim_start_matches('s'));
    let names = marked.unwrap_or_default().split([' ', ',', ':']).filter(|it| !it.is_empty());
    let mut asked_for = logins::parse(names)?;
    let variables: Vec<&str> = variables(line).collect();
    let paths: Vec<_> =
        analysis.mentions.iter().chain(&analysis.reads).map(|it| normalise(it)).collect();
    asked_for.extend(LOGINS.iter().filter(|login| {
        let is_named = |place: &PathBuf| paths.iter().any(|path| is_under(path, place));
        variables.iter().any(|it| login.has_variable(it))
            || machine.places(login).iter().any(is_named)
    }));
    Ok(Needs { asked_for: &asked_for - &evident, evident })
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
