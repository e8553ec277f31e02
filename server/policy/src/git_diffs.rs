//! Which uncommitted changes a command line has git print.

use std::path::{Path, PathBuf};

use crate::paths::normalise;
use crate::programs::Options;
use crate::programs::git::GLOBAL_VALUED;
use crate::shell::Analysis;

const WITHOUT_LINES: &str =
    "--stat --numstat --shortstat --dirstat --name-only --name-status --raw --summary --quiet -s";

/// Each is the operands of one run of git.
#[derive(Default)]
pub struct Diffs {
    pub printed: Vec<Operands>,
    pub added: Vec<Operands>,
    pub prints_a_stash: bool,
}

/// As paths, though any of them may be a revision.
pub struct Operands(Vec<PathBuf>);

impl Diffs {
    pub fn of(analysis: &Analysis) -> Self {
        let mut diffs = Self::default();
        for (_, args, here) in analysis.programs().filter(|(program, ..)| *program == "git") {
            let (globals, args) = Options::leading(args, GLOBAL_VALUED);
            let here = here.join(PathBuf::from_iter(globals.values("-C")));
            let operands = |words: &[&str]| {
                let is_pattern = |it: &&str| it.contains(['*', '?', '[', ':', '…']);
                let named = words.iter().filter(|_| !words.iter().any(is_pattern));
                Operands(named.map(|it| normalise(&here.join(it))).collect())
            };
            let options = Options::parse(args, "-m --message -F --file");
            let has_patch = options.has("-p --patch");
            let has_lines = has_patch || !options.has(WITHOUT_LINES);
            let is_verbose = options.has("-v --verbose");
            let names_a_stash = options.operands.iter().any(|it| it.starts_with("stash"));
            match &options.operands[..] {
                ["stash", ..] | ["log", ..] if !has_patch => {}
                ["stash" | "show" | "log" | "diff", ..]
                    if has_lines && (names_a_stash || options.has("--all")) =>
                {
                    diffs.printed.push(operands(&[]));
                    diffs.prints_a_stash = true;
                }
                // Two commits are compared, and history is not masked anywhere.
                ["diff", range, ..] if range.contains("..") && !range.contains("../") => {}
                ["diff", rest @ ..] if has_lines => diffs.printed.push(operands(rest)),
                ["status" | "commit", ..] if is_verbose => diffs.printed.push(operands(&[])),
                ["add" | "checkout" | "restore" | "reset", rest @ ..]
                    if options.has("-p --patch") =>
                {
                    diffs.printed.push(operands(rest))
                }
                ["diff-files" | "diff-index", rest @ ..] if has_patch => {
                    diffs.printed.push(operands(rest))
                }
                ["add", rest @ ..] => diffs.added.push(operands(rest)),
                _ => {}
            }
        }
        diffs
    }
}

impl Operands {
    /// With no path among them, git takes in every file.
    pub fn take_in(&self, file: &Path, exists: fn(&Path) -> bool) -> bool {
        self.0.iter().any(|it| file.starts_with(it)) || !self.0.iter().any(|it| exists(it))
    }
}
