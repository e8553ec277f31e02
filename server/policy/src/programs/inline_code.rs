//! The plainest destructive calls in a Python, JavaScript, Ruby or Perl one-liner.
//!
//! Only a call whose first argument is a plain string or the home folder is seen. The sandbox confines the rest.

use super::{Damage, Effect, Language};

const SHELL_CALLS: &[&str] =
    &["system(", "execSync(", "popen(", "subprocess.run(", "subprocess.call("];
const DELETING_CALLS: &[&str] = &["rmtree(", "rmSync(", "rm_rf(", "rm_r(", "remove_tree("];
const HOME_EXPRESSIONS: &[&str] = &[
    "os.path.expanduser('~')",
    "Path.home()",
    "pathlib.Path.home()",
    "os.environ['HOME']",
    "os.homedir()",
    "require('os').homedir()",
    "process.env.HOME",
    "Dir.home",
];
const QUOTES: [char; 3] = ['\'', '"', '`'];

pub(crate) fn effects(code: &str) -> Vec<Effect> {
    let mut effects = Vec::new();
    let mut rest = code;
    // Strings are passed over, so that code which merely mentions a call is left alone.
    while let Some(c) = rest.chars().next() {
        let argument = |calls: &[&str]| calls.iter().find_map(|call| rest.strip_prefix(call));
        if let Some(command) = argument(SHELL_CALLS).and_then(whole_string) {
            effects.push(Effect::Code { language: Language::Shell, code: command.to_owned() });
        } else if let Some(argument) = argument(DELETING_CALLS) {
            effects.extend(deletion(argument));
        }
        rest = string(rest).map_or(&rest[c.len_utf8()..], |(_, after)| after);
    }
    effects
}

fn deletion(argument: &str) -> Option<Effect> {
    let start: String =
        argument.chars().take(40).map(|c| if c == '"' { '\'' } else { c }).collect();
    let ends = |rest: &str| rest.starts_with([',', ')']);
    if HOME_EXPRESSIONS.iter().any(|home| start.strip_prefix(home).is_some_and(ends)) {
        return Some(Effect::DeleteHome);
    }
    Some(Effect::Damage(Damage::DeleteTree, whole_string(argument)?.to_owned()))
}

/// The first argument, if it is one string and nothing more.
fn whole_string(arguments: &str) -> Option<&str> {
    string(arguments).filter(|(_, after)| after.starts_with([',', ')'])).map(|(inside, _)| inside)
}

/// The contents of the string that `code` starts with, and what follows it.
fn string(code: &str) -> Option<(&str, &str)> {
    let quote = code.chars().next().filter(|c| QUOTES.contains(c))?;
    let length = if code.chars().take(3).eq([quote; 3]) { 3 } else { 1 };
    Some(code[length..].split_once(&code[..length]).unwrap_or((&code[length..], "")))
}
