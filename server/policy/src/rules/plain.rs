//! A command without the words that leave its job the same, such as those that say where or for how long it runs.

use std::path::Path;

use super::prefix::{asks_for_help, is_project_tool, writes};
use crate::paths::listed;
use crate::programs::Options;

/// Variables that only change how a program prints, or what it builds for.
const HARMLESS_VARIABLES: &str =
    "CI NO_COLOR FORCE_COLOR CLICOLOR CLICOLOR_FORCE CARGO_TERM_COLOR TERM COLUMNS LINES
    LANG LC_ALL LC_COLLATE LC_CTYPE TZ RUST_LOG RUST_BACKTRACE RUST_TEST_THREADS PYTHONUNBUFFERED
    PYTHONDONTWRITEBYTECODE PYTHONHASHSEED NODE_NO_WARNINGS GOOS GOARCH CGO_ENABLED";
/// Variables that move a cache, which is harmless if it goes to the agent's own `/tmp`.
const CACHE_VARIABLES: &str =
    "GOCACHE GOMODCACHE GOLANGCI_LINT_CACHE CARGO_TARGET_DIR UV_CACHE_DIR PIP_CACHE_DIR";
/// Variables that name a program, with a value that turns it off.
const HARMLESS_ASSIGNMENTS: &str = "PAGER=cat GIT_PAGER=cat GH_PAGER=cat GIT_EDITOR=true";

/// Programs, and their options before the subcommand: switches, those that choose packages, and those that name a folder.
const PLACES: &[(&str, [&str; 3])] = &[
    ("git", ["--no-pager -P --no-optional-locks", "", "-C"]),
    ("pnpm", ["-r --recursive -w --workspace-root -s --silent", "-F --filter", "-C --dir"]),
    ("npm", ["-s --silent --workspaces", "-w --workspace", "--prefix"]),
    ("yarn", ["-s --silent", "", "--cwd"]),
    ("bun", ["--silent", "-F --filter", "--cwd"]),
    ("uv", ["-q --quiet", "", "--directory --project"]),
    ("go make", ["", "", "-C"]),
];

/// Where a project installs its tools.
const TOOL_FOLDERS: [&str; 3] = [".venv/bin", "venv/bin", "node_modules/.bin"];

pub(crate) struct Plain {
    /// Those that may change what it does.
    pub assignments: Vec<String>,
    pub words: Vec<String>,
    /// The folders that the dropped words name. Each counts as read, as it would after `cd`.
    pub folders: Vec<String>,
}

impl Plain {
    pub fn of(assignments: &[String], mut words: &[String]) -> Self {
        let mut assignments = assignments.to_vec();
        while let Some((set, command)) = unwrapped(words) {
            assignments.extend_from_slice(set);
            words = command;
        }
        assignments.retain(|assignment| !is_harmless(assignment));
        let mut plain = Self { assignments, words: words.to_vec(), folders: Vec::new() };
        plain.drop_tool_folder();
        plain.drop_places();
        if asks_for_help(&plain.words) {
            plain.words.drain(1..plain.words.len() - 1);
        }
        plain
    }

    pub fn whole(&self) -> Vec<String> {
        [self.assignments.as_slice(), &self.words].concat()
    }

    /// The agent can write such a folder, so nothing in it passes for a program that is lent a login.
    fn drop_tool_folder(&mut self) {
        let Some((folder, name)) = self.words.first().and_then(|it| it.rsplit_once('/')) else {
            return;
        };
        if TOOL_FOLDERS.iter().any(|it| Path::new(folder).ends_with(it)) && is_project_tool(name) {
            self.folders.push(folder.to_owned());
            self.words[0] = name.to_owned();
        }
    }

    fn drop_places(&mut self) {
        let Some((program, args)) = self.words.split_first() else { return };
        let Some((_, [switches, packages, folder])) =
            PLACES.iter().find(|(programs, _)| listed(programs, program))
        else {
            return;
        };
        let (options, rest) = Options::leading(args, &format!("{packages} {folder}"));
        let folders = options.values(folder);
        // A second folder would be relative to the first.
        if !options.only(&format!("{switches} {packages} {folder}"))
            || options.separator.is_some()
            || folders.len() > 1
        {
            return;
        }
        let rest = match rest {
            [first, _, task @ ..] if program == "yarn" && first == "workspace" => task,
            _ => rest,
        };
        // Where a task deploys or publishes is part of its job.
        let task = rest.iter().find(|it| !listed("run run-script", it));
        let is_placed = program != "git"
            && task
                .is_some_and(|it| writes(it) && !listed("add install remove sync clean start", it));
        if !rest.is_empty() && !is_placed {
            self.folders.extend(folders.into_iter().map(str::to_owned));
            self.words = [std::slice::from_ref(program), rest].concat();
        }
    }
}

pub(crate) fn is_harmless(assignment: &str) -> bool {
    // A locale or a time zone can also be a path.
    let is_plain = |value: &str| value.chars().all(|c| c.is_alphanumeric() || "-_.,=:".contains(c));
    let is_temporary =
        |value: &str| value.strip_prefix("/tmp/").is_some_and(|it| is_plain(it) && it != "..");
    let (name, value) = assignment.split_once('=').unwrap_or_default();
    listed(HARMLESS_VARIABLES, name) && is_plain(value)
        || listed(CACHE_VARIABLES, name) && is_temporary(value)
        || listed(HARMLESS_ASSIGNMENTS, assignment)
}

/// What `env` sets, and the command that it or `timeout` runs. A time limit only takes away from what a command can do.
fn unwrapped(words: &[String]) -> Option<(&[String], &[String])> {
    let (program, args) = words.split_first()?;
    let (set, command) = match program.as_str() {
        "env" => args.split_at(args.iter().take_while(|it| is_assignment(it)).count()),
        "timeout" => {
            let (options, rest) = Options::leading(args, "-k -s --kill-after --signal");
            let (limit, command) = rest.split_first()?;
            let is_known =
                options.only("-k -s --kill-after --signal --foreground --preserve-status");
            (is_known && limit.starts_with(|c: char| c.is_ascii_digit()))
                .then_some((&args[..0], command))?
        }
        _ => return None,
    };
    let next = command.first()?;
    (!next.starts_with('-') && !next.contains('=')).then_some((set, command))
}

pub(super) fn is_assignment(word: &str) -> bool {
    let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    word.split_once('=').is_some_and(|(name, _)| !name.is_empty() && is_name(name))
}
