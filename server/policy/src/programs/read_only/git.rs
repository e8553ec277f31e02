//! The git commands that only read.

use std::path::PathBuf;

use super::Reading;
use crate::paths::listed;
use crate::programs::Options;

/// Subcommands that only read, whatever their operands.
const READERS: &str =
    "status diff log show blame shortlog describe grep rev-parse rev-list ls-files ls-tree
    merge-base show-ref for-each-ref check-ignore count-objects name-rev";
const VALUED: &str = "-e -n -G -S -A -B -C --grep --author --since --until";
/// Options that write, run a program, or read a file or revision that is no operand.
const UNSAFE: &str =
    "-O -f -X --output --ext-diff --no-index --open-files-in-pager --contents --exclude-from
    --show-signature --ignore-revs-file --resolve-git-dir --stdin --help";
/// Whole options that are also the start of an unsafe one.
const NOT_ABBREVIATIONS: &str = "--exclude --ignore-rev";
const LISTING: &str =
    "-a -r -v -l --all --remotes --verbose --list --show-current --merged --no-merged
    --contains --points-at --sort --format --no-color";

pub(super) fn reading(args: &[String]) -> Option<Reading> {
    let (globals, rest) = Options::leading(args, "-C");
    let (subcommand, args) =
        rest.split_first().filter(|_| globals.only("-C -P --no-pager --no-optional-locks"))?;
    let valued = match subcommand.as_str() {
        "log" => VALUED,
        "grep" => "-e -A -B -C",
        _ => "",
    };
    let options = Options::parse(args, valued);
    let action = options.operands.first().copied();
    let pattern = usize::from(subcommand == "grep" && !options.has("-e"));
    let only_reads = match subcommand.as_str() {
        "branch" | "tag" => {
            let selects = options.has("-l --list --contains --merged --no-merged --points-at");
            options.only(LISTING) && (action.is_none() || selects)
        }
        "remote" => options.only("-v --verbose") && matches!(action, None | Some("get-url")),
        "stash" | "worktree" => args.first().is_some_and(|first| listed("list show", first)),
        "reflog" => matches!(action, None | Some("show")),
        "blame" => !options.has("-S"),
        "grep" => searches_working_tree(&options, pattern),
        other => listed(READERS, other),
    };
    if !only_reads || args.iter().any(|arg| is_unsafe(arg, valued)) {
        return None;
    }
    let folder: PathBuf = globals.values("-C").into_iter().collect();
    let operands = options.operands.iter().skip(pattern).chain(&["."]);
    // In `HEAD:path`, what follows the colon is the file, unless a file has that whole name.
    let paths = operands.flat_map(|it| [Some(*it), it.rsplit_once(':').map(|(_, path)| path)]);
    Some(Reading {
        paths: paths.flatten().map(|path| folder.join(path).to_string_lossy().into()).collect(),
        searches: subcommand == "grep",
    })
}

/// Each word is judged alone, since what looks like a value or a `--` may belong to an option that is not listed.
fn is_unsafe(arg: &String, valued: &str) -> bool {
    let option = Options::parse(std::slice::from_ref(arg), valued);
    option.may_have(UNSAFE) && !option.has(NOT_ABBREVIATIONS)
}

/// Secret files are masked in the working tree, but not in the index or a commit.
fn searches_working_tree(options: &Options, pattern: usize) -> bool {
    let before_separator = &options.operands[..options.separator.unwrap_or(options.operands.len())];
    let is_folder = |word: &&str| *word == "." || word.ends_with('/') && !word.contains(':');
    !options.may_have("--cached") && before_separator.iter().skip(pattern).all(is_folder)
}
