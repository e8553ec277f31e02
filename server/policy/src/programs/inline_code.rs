//! The plainest destructive calls in a Python, JavaScript, Ruby, Perl, PHP or awk one-liner.
//!
//! Only a call whose first argument is a plain string, a list of them or the home folder is seen. The sandbox confines
//! the rest.

use super::{Damage, Effect, Language, databases};
use crate::paths::listed;
use crate::text::DOWNLOAD;

const SHELL_CALLS: &str = "system exec execSync shell_exec passthru popen Popen run call check_call check_output getoutput";
const TREE_DELETING_CALLS: &str = "rmtree rm rmSync rmdirSync rm_rf rm_r remove_tree removeSync";
const FILE_DELETING_CALLS: &str = "unlink unlinkSync";
const SQL_CALLS: &str = "execute executescript query exec";
const EVALUATING_CALLS: &str = "exec eval";
const DOWNLOADING_CALLS: &[&str] =
    &["urlopen(", "requests.get(", "URI.open(", "Net::HTTP.get(", "fetch("];

const HOME_EXPRESSIONS: &[&str] = &[
    "Path.home()",
    "os.environ['HOME']",
    "os.getenv('HOME')",
    "homedir()",
    "process.env.HOME",
    "Dir.home",
    "ENV['HOME']",
    "$ENV{HOME}",
];
const WORKING_FOLDER_EXPRESSIONS: &[&str] = &["getcwd()", "cwd()", "Dir.pwd"];
const QUOTES: [char; 3] = ['\'', '"', '`'];

/// An argument is looked for no further than this, which keeps the scan linear.
const ARGUMENT_BYTES: usize = 512;

pub(crate) fn effects(code: &str) -> Vec<Effect> {
    let mut effects = Vec::new();
    let mut rest = code;
    // Strings and comments are passed over, so that code which merely mentions a call is left alone.
    while let Some(c) = rest.chars().next() {
        let name_length = rest.find(|c: char| !c.is_alphanumeric() && c != '_');
        let (name, after) = rest.split_at(name_length.unwrap_or(rest.len()));
        rest = if !name.is_empty() {
            // Perl and Ruby need no brackets.
            if let Some(arguments) = after.strip_prefix(['(', ' ']) {
                let arguments = &arguments[..arguments.floor_char_boundary(ARGUMENT_BYTES)];
                effects.extend(call(name, arguments.trim_start()));
            }
            after
        } else if rest.starts_with("# ") || rest.starts_with("// ") {
            rest.split_once('\n').map_or("", |(_, after)| after)
        } else {
            string(rest).map_or(&rest[c.len_utf8()..], |(_, after)| after)
        };
    }
    effects
}

fn call(name: &str, arguments: &str) -> Option<Effect> {
    let text = whole_string(arguments);
    if listed(SQL_CALLS, name) && text.is_some_and(databases::destroys_with_sql) {
        return Some(databases::drops());
    }
    if listed(EVALUATING_CALLS, name) && text.is_none() && downloads(arguments) {
        return Some(Effect::Code { language: Language::Shell, code: DOWNLOAD.into() });
    }
    if listed(TREE_DELETING_CALLS, name) {
        return deletion(arguments);
    }
    if listed(FILE_DELETING_CALLS, name) {
        return Some(Effect::Damage(Damage::DeleteFile, text?.to_owned()));
    }
    match text {
        _ if !listed(SHELL_CALLS, name) => None,
        Some(code) => Some(Effect::ForeignShell(code.to_owned())),
        None => string_list(arguments).map(Effect::Run),
    }
}

fn downloads(arguments: &str) -> bool {
    let statement = arguments.split([';', '\n']).next().unwrap_or_default();
    DOWNLOADING_CALLS.iter().any(|call| statement.contains(call))
}

fn deletion(arguments: &str) -> Option<Effect> {
    if let Some(path) = whole_string(arguments) {
        return Some(Effect::Damage(Damage::DeleteTree, path.to_owned()));
    }
    let arguments = arguments.replace('"', "'");
    let is_one_of = |expressions: &[&str]| {
        expressions
            .iter()
            .filter_map(|it| arguments.split_once(it))
            .any(|(owner, after)| is_owner(owner) && ends_argument(after))
    };
    if is_one_of(WORKING_FOLDER_EXPRESSIONS) {
        return Some(Effect::Damage(Damage::DeleteTree, ".".to_owned()));
    }
    if is_one_of(HOME_EXPRESSIONS) {
        return Some(Effect::DeleteInHome(String::new()));
    }
    let (_, path) = arguments.split_once("expanduser(").filter(|(owner, _)| is_owner(owner))?;
    let (path, _) = string(path).filter(|(_, after)| after.get(1..).is_some_and(ends_argument))?;
    Some(Effect::DeleteInHome(path.strip_prefix('~')?.to_owned()))
}

/// Whether the text only says whose function follows, as `os.path.` does.
fn is_owner(text: &str) -> bool {
    let text = text.strip_prefix("require('os')").unwrap_or(text);
    text.chars().all(|c| c.is_alphanumeric() || c == '.')
}

fn ends_argument(after: &str) -> bool {
    after.trim_start_matches(' ').chars().next().is_none_or(|c| ",);\n".contains(c))
}

/// The first argument, if it is one string and nothing more.
fn whole_string(arguments: &str) -> Option<&str> {
    string(arguments).filter(|(_, after)| ends_argument(after)).map(|(inside, _)| inside)
}

/// The first argument, if it is a list of plain strings.
fn string_list(arguments: &str) -> Option<Vec<String>> {
    let mut rest = arguments.strip_prefix('[')?;
    let mut words = Vec::new();
    while let Some((word, after)) = string(rest.trim_start_matches([',', ' ', '\n'])) {
        words.push(word.to_owned());
        rest = after;
    }
    rest.trim_start_matches([',', ' ', '\n']).starts_with(']').then_some(words)
}

/// The contents of the string that `code` starts with, and what follows it.
fn string(code: &str) -> Option<(&str, &str)> {
    let quote = code.chars().next().filter(|c| QUOTES.contains(c))?;
    let length = if code.chars().take(3).eq([quote; 3]) { 3 } else { 1 };
    let (closer, inside) = code.split_at(length);
    let end = inside.match_indices(closer).find(|(at, _)| !inside[..*at].ends_with('\\'));
    Some(end.map_or((inside, ""), |(at, _)| (&inside[..at], &inside[at + length..])))
}
