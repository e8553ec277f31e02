//! Where a command evidently writes, beyond the paths that it names.

use std::path::{Path, PathBuf};

use crate::paths::{listed, normalise};
use crate::programs::git::GLOBAL_VALUED;
use crate::programs::{Options, table};
use crate::shell::Analysis;

type Forms = &'static [(&'static str, &'static str)];

/// Programs, and their options that name the folder to work in.
const FOLDER_OPTIONS: [(&str, &str); 4] =
    [("git make", "-C"), ("npm", "--prefix"), ("pnpm", "-C --dir"), ("yarn bun", "--cwd")];

/// The commands that change files all over the checkout, wherever in it they run.
const WHOLE_CHECKOUT: Forms = &[
    ("git", "pull|merge|rebase|cherry-pick|revert|am|bisect|sparse-checkout"),
    ("git", "switch !-c|-C|--create"),
    ("git", "switch * *"),
    ("git", "checkout * !-b|-B|--|."),
    ("git", "checkout * * -b|-B"),
    ("git", "checkout -"),
    ("git", "reset --hard|--merge|--keep"),
    ("git", "stash !list|show|drop|clear|create|store|--"),
    ("gh glab", "pr|mr checkout"),
];

/// Tools, the files that make a folder the top of one of their workspaces, and what such a file then has in it.
const WORKSPACES: &[(Forms, &[(&str, &str)])] = &[
    (
        &[
            ("npm pnpm yarn bun", "install|i|ci|add|remove|rm|uninstall|update|up|upgrade|dedupe"),
            ("yarn", "!*"),
        ],
        &[("package.json", "\"workspaces\""), ("pnpm-workspace.yaml", "packages")],
    ),
    (&[("cargo", "* !fmt|metadata|version")], &[("Cargo.toml", "[workspace")]),
    (&[("uv", "sync|add|remove|lock|run")], &[("pyproject.toml", "[tool.uv.workspace]")]),
    (&[("go", "work")], &[("go.work", "use")]),
];

/// Subcommands by which git takes away a nested checkout.
const REMOVES_CHECKOUTS: Forms = &[
    ("git", "worktree remove|prune|move"),
    ("git", "submodule deinit|absorbgitdirs"),
    ("git", "clean|rm|mv"),
];

/// The folders that the command's programs work on as a whole. `checkout_of` gives the top of the git checkout around a folder,
/// and `text` a file's text.
pub fn folders(
    analysis: &Analysis,
    checkout_of: impl Fn(&Path) -> Option<PathBuf>,
    text: impl Fn(&Path) -> String,
) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let programs = analysis.invocations.iter().zip(&analysis.folders);
    for (words, here) in programs.filter(|_| !analysis.only_reads()) {
        let Some((program, args)) = words.split_first() else { continue };
        if listed("cd pushd popd", program) || crate::programs::read_only::reading(words).is_some()
        {
            continue;
        }
        let options = FOLDER_OPTIONS.iter().find(|(programs, _)| listed(programs, program));
        let named = args.windows(2).find(|it| options.is_some_and(|(_, all)| listed(all, &it[0])));
        let folder = named.map_or(here.clone(), |it| normalise(&here.join(&it[1])));
        let args = if program == "git" { Options::leading(args, GLOBAL_VALUED).1 } else { args };
        let top = || checkout_of(&folder);
        found.extend(table::has_any_form(WHOLE_CHECKOUT, program, args).then(top).flatten());
        for (_, files) in WORKSPACES.iter().filter(|it| table::has_any_form(it.0, program, args)) {
            let top = top().unwrap_or_else(|| folder.clone());
            let is_top =
                |it: &&Path| files.iter().any(|(name, mark)| text(&it.join(name)).contains(mark));
            let mut above = folder.ancestors().take_while(|it| it.starts_with(&top));
            found.extend(above.find(is_top).map(Path::to_owned));
        }
        found.push(folder);
    }
    found
}

/// The folders that git is to make a new checkout in, each with whether it is a worktree. Git takes a folder that is there
/// already, if that is empty.
pub fn new_checkouts(analysis: &Analysis) -> Vec<(PathBuf, bool)> {
    let operand = |args: &[String], valued: &str, position| {
        let is_value = |index: usize| index > 0 && listed(valued, &args[index - 1]);
        let operands = (0..args.len()).filter(|it| !args[*it].starts_with('-') && !is_value(*it));
        operands.map(|it| args[it].clone()).nth(position).filter(|it| !it.contains('…'))
    };
    let of_git = |(_, args, here): (&str, &[String], &Path)| {
        let (folder, is_worktree) = match args {
            [a, b, rest @ ..] if a == "worktree" && b == "add" => {
                (operand(rest, "-b -B --reason", 0)?, true)
            }
            [a, rest @ ..] if a == "clone" => {
                (operand(rest, "-b --branch --depth -o -c --filter", 1)?, false)
            }
            _ => return None,
        };
        Some((normalise(&here.join(folder)), is_worktree))
    };
    analysis.programs().filter(|it| it.0 == "git").filter_map(of_git).collect()
}

/// Whether git may be about to remove or move a nested checkout.
pub fn may_remove_checkouts(analysis: &Analysis) -> bool {
    let mut programs = analysis.invocations.iter().filter_map(|words| words.split_first());
    programs.any(|(program, args)| table::has_any_form(REMOVES_CHECKOUTS, program, args))
}

pub fn removes_or_moves(analysis: &Analysis) -> bool {
    analysis
        .invocations
        .iter()
        .any(|it| it.first().is_some_and(|it| listed("rm mv rimraf trash", it)))
}

/// Whether git is all that it runs, besides programs that only read.
pub fn is_only_git(analysis: &Analysis) -> bool {
    let is_git = |words: &Vec<String>| words.first().is_some_and(|it| it == "git");
    let is_plain =
        |words: &Vec<String>| is_git(words) || crate::programs::read_only::reading(words).is_some();
    analysis.invocations.iter().any(is_git) && analysis.invocations.iter().all(is_plain)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shell::{Place, analyse};

    fn beyond_workspace(line: &str) -> Vec<PathBuf> {
        let place = Place { workspace: "/r/web".into(), cwd: "/r/web".into(), home: "/h".into() };
        let text = |file: &Path| match file.to_str() {
            Some("/r/package.json") => r#"{ "workspaces": ["web"] }"#.into(),
            _ => String::new(),
        };
        let top = |folder: &Path| folder.starts_with("/r").then(|| "/r".into());
        let mut found = folders(&analyse(line, &place), top, text);
        found.retain(|it| !it.starts_with("/r/web"));
        found.dedup();
        found
    }

    #[test]
    fn a_command_that_works_on_more_than_the_workspace_says_where() {
        for (line, folder) in [
            ("git switch other", "/r"),
            ("git switch -", "/r"),
            ("git switch -c new origin/main", "/r"),
            ("git checkout other", "/r"),
            ("git checkout -b new main", "/r"),
            ("git -c a=b pull --rebase 2>&1 | tail", "/r"),
            ("git stash && npm test; git stash pop", "/r"),
            ("git reset --hard HEAD~", "/r"),
            ("npm install left", "/r"),
            ("cd ../api && make", "/r/api"),
            ("(cd sub && ls); cd ../api && make", "/r/api"),
            ("gh pr checkout 12", "/r"),
            ("git -C /lib commit -am x", "/lib"),
        ] {
            assert_eq!(beyond_workspace(line), [Path::new(folder)], "{line}");
        }
    }

    #[test]
    fn one_that_stays_inside_does_not() {
        for line in [
            "git switch -c new",
            "git checkout -b new",
            "git checkout -- a.js",
            "git checkout .",
            "git add -A && git commit -m stash",
            "git stash list",
            "git reset HEAD~",
            "git push -u origin main",
            "npm test",
            "cargo build",
            "cd ../api && git log",
            "(cd ../api && git log); make",
            "pushd ../api; popd; make",
        ] {
            assert_eq!(beyond_workspace(line), [] as [PathBuf; 0], "{line}");
        }
    }
}
