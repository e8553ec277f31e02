//! The plainest destructive calls in a Python, JavaScript, Ruby, Perl, PHP or awk one-liner.
//!
//! Only a call whose first argument is a plain string, a list of them or the home folder is seen. The sandbox confines
//! the rest.

use super::{Damage, Effect, databases, requests};
use crate::paths::listed;
use crate::text::{self, DOWNLOAD};

const SHELL_CALLS: &str = "system exec execSync shell_exec passthru popen Popen run call check_call check_output getoutput";
const TREE_DELETING_CALLS: &str = "rmtree rm rmSync rmdirSync rm_rf rm_r remove_tree removeSync";
const FILE_DELETING_CALLS: &str = "unlink unlinkSync";
const SQL_CALLS: &str = "execute executescript query exec";
const EVALUATING_CALLS: &str = "exec eval instance_eval";
const GLOBAL_OBJECTS: &str = "builtins __builtins__ global globalThis window Kernel binding";
const HTTP_CLIENTS: &str = "requests httpx axios got ky HTTParty Faraday RestClient";
const STANDARD_INPUT: &[&str] = &["stdin", "STDIN", "readFileSync(0"];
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

/// A name in the code, outside any string or comment.
struct Name<'a> {
    before: &'a str,
    name: &'a str,
    after: &'a str,
}

impl<'a> Name<'a> {
    /// What follows its bracket, if it is called. Perl and Ruby need no brackets.
    fn arguments(&self) -> Option<&'a str> {
        let arguments = self.after.strip_prefix(['(', ' '])?;
        Some(arguments[..arguments.floor_char_boundary(ARGUMENT_BYTES)].trim_start())
    }

    fn is_method_of(&self, owners: &str) -> bool {
        let owner =
            self.before.strip_suffix('.').and_then(|it| it.rsplit(|c| !is_in_name(c)).next());
        owner.is_some_and(|owner| listed(owners, owner))
    }
}

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Strings and comments are passed over, so that code which merely mentions a call is left alone.
fn names(code: &str) -> Vec<Name<'_>> {
    let mut names = Vec::new();
    let mut rest = code;
    while let Some(c) = rest.chars().next() {
        let (name, after) = rest.split_at(rest.find(|c| !is_in_name(c)).unwrap_or(rest.len()));
        rest = if !name.is_empty() {
            names.push(Name { before: &code[..code.len() - rest.len()], name, after });
            after
        } else if rest.starts_with("# ") || rest.starts_with("// ") {
            rest.split_once('\n').map_or("", |(_, after)| after)
        } else {
            string(rest).map_or(&rest[c.len_utf8()..], |(_, after)| after)
        };
    }
    names
}

pub(crate) fn effects(code: &str) -> Vec<Effect> {
    let names = names(code);
    let mut effects: Vec<Effect> =
        names.iter().filter_map(|it| call(it.name, it.arguments()?)).collect();
    let deletes_on_aws = names.iter().any(|it| it.name == "boto3")
        && names.iter().any(|it| it.before.ends_with('.') && it.name.starts_with("delete_"));
    if (deletes_on_aws || names.iter().any(is_delete_request)) && !requests::are_local(&urls(code))
    {
        effects.push(Effect::warn(requests::DELETES));
    }
    effects
}

/// Whether the code runs its standard input as code.
pub(super) fn evaluates_input(code: &str) -> bool {
    let starts_processes = code.contains("child_process");
    let evaluates = |it: &Name| {
        // A pattern has an `exec` too, and a model an `eval`.
        let is_global = !it.before.ends_with(['.', '-']) || it.is_method_of(GLOBAL_OBJECTS);
        listed(EVALUATING_CALLS, it.name)
            && it.after.starts_with(['(', ' ', '<'])
            && (is_global || starts_processes)
    };
    STANDARD_INPUT.iter().any(|name| code.contains(name)) && names(code).iter().any(evaluates)
}

/// As in `requests.delete(url)` and `fetch(url, {method: 'DELETE'})`.
fn is_delete_request(it: &Name) -> bool {
    match it.name {
        "delete" => it.is_method_of(HTTP_CLIENTS),
        "method" => {
            let value = it.after.trim_start().strip_prefix([':', '=']).map(str::trim_start);
            value.and_then(string).is_some_and(|(method, _)| method == "DELETE")
        }
        _ => false,
    }
}

fn urls(code: &str) -> Vec<&str> {
    code.split(QUOTES).filter(|text| text.starts_with("http") && text.contains("://")).collect()
}

fn call(name: &str, arguments: &str) -> Option<Effect> {
    let text = whole_string(arguments);
    if listed(SQL_CALLS, name) && text.is_some_and(databases::destroys_with_sql) {
        return Some(Effect::warn(databases::DROPS));
    }
    if listed(EVALUATING_CALLS, name) && text.is_none() && downloads(arguments) {
        return Some(Effect::shell(DOWNLOAD));
    }
    if listed(TREE_DELETING_CALLS, name) {
        return deletion(arguments);
    }
    if listed(FILE_DELETING_CALLS, name) {
        return Some(Damage::DeleteFile.to(text?));
    }
    match text {
        _ if !listed(SHELL_CALLS, name) => None,
        Some(code) => Some(Effect::ForeignShell(code.to_owned())),
        None => string_list(arguments).map(Effect::Run),
    }
}

fn downloads(arguments: &str) -> bool {
    let statement = arguments.split([';', '\n']).next().unwrap_or_default();
    DOWNLOADING_CALLS.iter().any(|call| text::has_word(statement, call))
}

fn deletion(arguments: &str) -> Option<Effect> {
    if let Some(path) = whole_string(arguments) {
        return Some(Damage::DeleteTree.to(path));
    }
    let arguments = arguments.replace('"', "'");
    let is_one_of = |expressions: &[&str]| {
        expressions
            .iter()
            .filter_map(|it| arguments.split_once(it))
            .any(|(owner, after)| is_owner(owner) && ends_argument(after))
    };
    if is_one_of(WORKING_FOLDER_EXPRESSIONS) {
        return Some(Damage::DeleteTree.to("."));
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
