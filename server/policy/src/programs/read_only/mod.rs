//! The plainly read-only commands, and the paths that each reads.
//!
//! Nothing that reports on processes, the environment or mounts is here: it would describe the sandbox.

mod git;
mod readers;
mod sed;

use super::owned;
use crate::paths::listed;
use crate::text;

pub(crate) struct Reading {
    pub paths: Vec<String>,
    /// The program may print the contents of files that it does not name.
    pub searches: bool,
}

/// Programs that no option can make print a file's contents, write or run anything.
const NAMES_ONLY: &str = "ls echo stat realpath readlink basename dirname";
const FIND_UNSAFE: &str =
    "-delete -exec -execdir -ok -okdir -fprint -fprint0 -fprintf -fls -files0-from -follow -L -f";

/// What the command reads, if that is plainly all it does. A program named by its path could be anything.
pub(crate) fn reading(words: &[String]) -> Option<Reading> {
    let (program, args) = words.split_first()?;
    let mut reading = match (program.as_str(), args) {
        ("cd", [folder]) if !folder.starts_with('-') => files(&[folder]),
        ("test", [option, path]) | ("[", [option, path, _])
            if listed("-e -f -d -s -r -x -L", option) =>
        {
            files(&[path])
        }
        ("command", [option, _]) if option == "-v" => files(&[]),
        ("date", _) if args.iter().all(|arg| arg == "-u" || arg.starts_with('+')) => files(&[]),
        ("echo", _) => globs(args),
        ("printf", [format, ..]) if only_prints_strings(format) => globs(args),
        ("find", _) => find(args)?,
        ("sed", _) => sed::reading(args)?,
        ("git", _) => git::reading(args)?,
        _ => readers::reading(program, args)?,
    };
    // A glob can match a secret file, or a file whose name reads as an option.
    reading.searches |= !listed(NAMES_ONLY, program)
        && args
            .iter()
            .any(|arg| text::is_glob(arg) && (arg.contains("/.") || !starts_plainly(arg)));
    Some(reading)
}

/// The same for a command whose input is `input`. Given a pipe and no path, `rg` searches only that.
pub(crate) fn reading_with_input(words: &[String], input: &str) -> Option<Reading> {
    let mut reading = reading(words)?;
    let is_piped = !input.is_empty() && !input.contains(text::FILE);
    if words[0] == "rg" && is_piped && !words.iter().any(|word| text::is_glob(word)) {
        reading.searches &= !reading.paths.is_empty();
    }
    Some(reading)
}

fn starts_plainly(glob: &str) -> bool {
    glob.starts_with(|c: char| c.is_alphanumeric() || c == '/') || glob.starts_with("./")
}

fn files(paths: &[&str]) -> Reading {
    Reading { paths: owned(paths), searches: false }
}

/// Text is no file, but the shell lists a folder to expand a glob.
fn globs(args: &[String]) -> Reading {
    Reading {
        paths: args.iter().filter(|arg| text::is_glob(arg)).cloned().collect(),
        searches: false,
    }
}

/// `-v` and `%n` set a variable, and in zsh a number is an expression.
fn only_prints_strings(format: &str) -> bool {
    let is_string = |rest: &str| {
        rest.trim_start_matches(|c: char| c == '-' || c.is_ascii_digit()).starts_with('s')
    };
    let is_option = format.starts_with('-') && !format.starts_with("---");
    !is_option && !text::is_glob(format) && format.split('%').skip(1).all(is_string)
}

fn find(args: &[String]) -> Option<Reading> {
    let is_root = |arg: &&str| !arg.starts_with('-') && !listed("( !", arg);
    let roots: Vec<&str> = args.iter().map(String::as_str).take_while(is_root).collect();
    // Options before the roots, as in `find -H /etc`, would hide them.
    let shows_roots = !roots.is_empty()
        || args.first().is_none_or(|first| listed("-name -iname -path -type -maxdepth", first));
    (shows_roots && !args.iter().any(|arg| listed(FIND_UNSAFE, arg))).then(|| files(&roots))
}
