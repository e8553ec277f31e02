//! Git: what rewrites a remote, discards uncommitted work or drops the last reference to a commit.

use countersign_core::verdict::Risk;

use super::{Damage, Effect, Invocation, Options};
use crate::files::steers;
use crate::paths::{base_name, listed};
use crate::text::{self, NAME, STAR};

pub(crate) const GLOBAL_VALUED: &str = "-C -c --git-dir --work-tree --namespace --config-env";

/// Extensions by which an operand of `checkout` is taken for a file rather than a branch.
const FILE_EXTENSIONS: &str = "c cc cfg conf cpp cs css csv dart ex go gradle h hpp html ini java js json jsx kt lock
    lua md mjs mod php proto py rb rs scss sh snap sql sum svelte svg swift tf toml ts tsx txt vue xml yaml yml";

/// What makes it a branch all the same, as in `feature/next.js`.
const BRANCH_FOLDERS: &str =
    "feature feat fix bugfix hotfix chore release dependabot renovate origin upstream";

pub(super) fn effects(call: &Invocation) -> Vec<Effect> {
    if let Some(subcommand @ ("filter-repo" | "filter-branch")) = call.program.strip_prefix("git-")
    {
        return subcommand_effects(subcommand, call.args);
    }
    if call.program == "bfg" {
        return subcommand_effects("filter-repo", call.args);
    }
    if !listed("git hub", call.program) {
        return Vec::new();
    }
    let (globals, rest) = Options::leading(call.args, GLOBAL_VALUED);
    let Some((subcommand, args)) = rest.split_first() else { return Vec::new() };
    if args.first().is_some_and(|first| first == "--help" || first == "-h") {
        return Vec::new();
    }
    let mut effects: Vec<Effect> = globals.values("-C").into_iter().map(Effect::cd).collect();
    let alias = format!("alias.{subcommand}=");
    match globals.values("-c").into_iter().find_map(|setting| setting.strip_prefix(&alias)) {
        Some(expansion) => {
            let command = expansion
                .strip_prefix('!')
                .map_or_else(|| format!("git {expansion}"), str::to_owned);
            effects.extend([
                Effect::Arguments(args.to_vec()),
                Effect::shell(format!("{command} \"$@\"")),
            ]);
        }
        None if subcommand == "push" && globals.values("-c").into_iter().any(forces_pushes) => {
            effects.extend(subcommand_effects("push", &[args, &["--force".to_owned()]].concat()))
        }
        None => effects.extend(subcommand_effects(subcommand, args)),
    }
    effects
}

fn forces_pushes(setting: &str) -> bool {
    setting.starts_with("remote.")
        && (setting.ends_with(".mirror=true") || setting.contains(".push=+"))
}

fn subcommand_effects(subcommand: &str, args: &[String]) -> Vec<Effect> {
    let options = Options::parse(args, valued(subcommand));
    let action = options.operands.first().copied().unwrap_or_default();
    let forced = options.has("-f --force");
    let rehearsed = options.has("-n --dry-run");
    match subcommand {
        "push" | "send-pack" if !rehearsed => push(&options),

        "reset" if options.may_have("--hard") => discards("discard all uncommitted changes"),
        "checkout" | "restore" if !forced && picks_a_side(&options) => Vec::new(),
        "checkout" if forced || checks_out_files(&options) => discards(OVERWRITES),
        "checkout" if !options.has("-b -B --orphan --detach") && options.separator.is_none() => {
            options.operands.iter().map(|it| Effect::MayCheckOut((*it).into())).collect()
        }
        "switch" if forced || options.has("--discard-changes") => discards(OVERWRITES),
        "restore" if options.has("-W --worktree") || !options.has("-S --staged") => {
            discards(OVERWRITES)
        }
        "checkout-index" if forced => discards(OVERWRITES),
        "read-tree" if options.has("--reset") && options.has("-u") => discards(OVERWRITES),
        "clean" if !rehearsed && !options.has("-i --interactive") => {
            discards("delete untracked files, which git cannot bring back")
        }
        "rm" if !rehearsed && !options.has("--cached") => remove(&options, forced),
        "mv" if !rehearsed => moves(&options.operands),
        "submodule" if action == "foreach" => {
            let (_, command) = Options::leading(
                args.iter().position(|arg| arg == action).map_or(&[], |at| &args[at + 1..]),
                "",
            );
            vec![Effect::ChangeFolder(NAME.into()), Effect::shell(command.join(" "))]
        }
        "submodule" if forced && listed("deinit update", action) => {
            warns("discard uncommitted changes in submodules")
        }
        "worktree" if action == "remove" && forced => {
            warns("delete a worktree along with its uncommitted changes")
        }

        "branch" if options.has("-D") || forced && options.has("-d --delete") => {
            warns("delete a branch even if its commits are on no other")
        }
        "branch"
            if forced || options.has("-C") || options.has("-M") && options.operands.len() > 1 =>
        {
            warns("move or replace a branch, leaving its commits on none")
        }
        "stash" if listed("drop clear", action) => warns("delete stashed changes"),
        "update-ref" if options.has("-d") => {
            warns("delete a reference, which may be the last to its commits")
        }
        "reflog" if listed("expire delete drop", action) && !rehearsed => warns(UNRECOVERABLE),
        "gc" if options.value("--prune").is_some_and(|when| listed("now all", when)) => {
            warns(UNRECOVERABLE)
        }
        "prune" if !rehearsed => warns(UNRECOVERABLE),
        "lfs" if matches!(options.operands[..], ["migrate", "import" | "export", ..]) => {
            warns("rewrite the repository's history")
        }
        "filter-branch" | "filter-repo" if !options.has("--analyze --dry-run") => {
            warns("rewrite the repository's history")
        }

        "rebase" => options.values("-x --exec").into_iter().map(Effect::shell).collect(),
        "bisect" if action == "run" => vec![Effect::Run(args[1..].to_vec())],
        "config" if writes_config(&options) => {
            vec![Damage::Write.to(".git/config")]
        }
        "rev-parse" if options.has("--show-toplevel") => vec![Effect::PrintWorkspace],
        "rev-parse" if options.has("--git-dir --git-common-dir --absolute-git-dir") => {
            prints(".git")
        }
        "rev-parse" | "describe" => prints(NAME),
        "diff" if options.has("--name-only") && options.value("--diff-filter") == Some("U") => {
            prints(NAME)
        }
        "ls-files" if options.operands.is_empty() && options.only("-z -c --cached") => {
            prints(format!("{STAR}/{STAR}"))
        }
        "ls-files" if options.has("-o --others") && options.operands.is_empty() => {
            prints(text::UNKNOWN)
        }
        "ls-files" | "grep" => prints(NAME),
        _ => Vec::new(),
    }
}

pub(super) const REWRITES_REMOTE: &str =
    "overwrite history on the remote, other people's commits included";
const OVERWRITES: &str = "overwrite uncommitted changes";
const UNRECOVERABLE: &str = "erase the records by which lost commits are recovered";

fn valued(subcommand: &str) -> &'static str {
    match subcommand {
        "push" => "-o --push-option --repo --receive-pack --exec",
        "checkout" => "-b -B --orphan --conflict",
        "switch" => "-c -C --create --force-create --orphan",
        "restore" => "-s --source",
        "clean" => "-e --exclude",
        "stash" | "update-ref" => "-m --message",
        "branch" => "-u --set-upstream-to --sort --format",
        "rebase" => "-x --exec",
        "diff" => "--diff-filter",
        "config" => "-f --file --type --default",
        _ => "",
    }
}

fn push(options: &Options) -> Vec<Effect> {
    let refspecs = || options.operands.iter();
    if options.has("-f --force")
        || options.may_have("--mirror")
        || refspecs().any(|spec| spec.starts_with('+'))
    {
        return vec![Effect::Harm(Risk::Deny, REWRITES_REMOTE)];
    }
    if options.may_have("-d --delete --prune")
        || refspecs().any(|spec| spec.len() > 1 && spec.starts_with(':'))
    {
        return vec![Effect::Harm(Risk::Deny, "delete branches or tags on the remote")];
    }
    if options.may_have("--force-with-lease") {
        return warns("replace commits on the remote, which others may have fetched");
    }
    Vec::new()
}

/// Whether it settles the conflicts of named files. Given a folder, git would also overwrite every other edit in it.
fn picks_a_side(options: &Options) -> bool {
    let is_file = |path: &&str| {
        // A name with no dot or capital, such as `docs`, is taken for a folder.
        let name = base_name(path).trim_end_matches('.');
        name.contains(|c: char| c == '.' || c == NAME || c.is_uppercase())
            && !path.starts_with(':')
            && !text::plain(path).contains(['*', '?'])
            && !text::is_unknown(path)
    };
    options.has("--ours --theirs -2 -3")
        && !options.has("--pathspec-from-file")
        && options.operands.iter().all(is_file)
}

/// Git decides by what exists, which is not known here, so this goes by the shape of the words.
fn checks_out_files(options: &Options) -> bool {
    let is_branch =
        |word: &str| word.split_once('/').is_some_and(|(first, _)| listed(BRANCH_FOLDERS, first));
    let is_path = |word: &&str| {
        let extension = word.rsplit_once('.').map_or("", |(_, extension)| extension);
        word.starts_with(['.', '/', ':'])
            || word.ends_with('/')
            || text::is_glob(word) && !text::is_unknown(word)
            || listed(FILE_EXTENSIONS, extension) && !is_branch(word)
            || word.starts_with("src/")
            || listed("src Makefile Dockerfile Gemfile LICENSE", word)
    };
    match options.separator {
        _ if options.has("-b -B --orphan") => false,
        _ if options.has("--ours --theirs --pathspec-from-file") => true,
        Some(before) => options.operands.len() > before,
        None => options.operands.len() > 1 || options.operands.iter().any(is_path),
    }
}

/// The last operand may be a folder, in which only the new names are written.
fn moves(operands: &[&str]) -> Vec<Effect> {
    let Some((to, sources)) = operands.split_last() else { return Vec::new() };
    let inside = sources.iter().map(|it| Damage::Write.to(&format!("{to}/{}", base_name(it))));
    let itself = steers(to.as_ref()).map(|_| Damage::Write.to(to));
    Damage::Write.to_each(sources).into_iter().chain(inside).chain(itself).collect()
}

/// Without `--force`, git only removes what it can bring back.
fn remove(options: &Options, forced: bool) -> Vec<Effect> {
    let everything = options.operands.iter().any(|path| listed(". ./ * :/", &text::plain(path)));
    let mut effects = Damage::Write.to_each(&options.operands);
    if forced && everything {
        effects.extend(discards("delete every tracked file along with its uncommitted changes"));
    }
    effects
}

fn writes_config(options: &Options) -> bool {
    let reads = options.has("-l --list --get --get-all --get-regexp")
        || options.operands.first().is_some_and(|action| listed("get list", action));
    !reads
        && (options.operands.len() > 1
            || options.has("-e --edit --unset --unset-all --remove-section"))
}

fn warns(consequence: &'static str) -> Vec<Effect> {
    vec![Effect::warn(consequence)]
}

fn discards(consequence: &'static str) -> Vec<Effect> {
    vec![Effect::warn(consequence), Effect::DiscardsUncommitted]
}

fn prints(line: impl std::fmt::Display) -> Vec<Effect> {
    vec![Effect::print_line(line)]
}
