//! A push that names no branch, for which a rule cannot tell a topic branch from a shared one.

use std::path::{Path, PathBuf};

use super::prefix::SHARED_BRANCHES;
use crate::paths::listed;
use crate::programs::Options;
use crate::programs::git::GLOBAL_VALUED;
use crate::shell::Analysis;

/// `branch_in` gives the full name of the branch that is checked out in a folder.
pub fn may_push_shared_branch(
    analysis: &Analysis,
    branch_in: impl Fn(&Path) -> Option<String>,
) -> bool {
    // What the line has switched to so far, if anything.
    let mut switched = None;
    analysis.programs().filter(|(program, ..)| *program == "git").any(|(_, args, here)| {
        let (globals, args) = Options::leading(args, GLOBAL_VALUED);
        let options = Options::parse(args, "-o --push-option");
        match options.operands[..] {
            ["checkout" | "switch", branch, ..] => switched = Some(branch.to_owned()),
            ["push"] | ["push", _] | ["push", _, "HEAD"] if !options.has("--tags -n --dry-run") => {
                let here = here.join(PathBuf::from_iter(globals.values("-C")));
                let branch = switched.clone().or_else(|| branch_in(&here));
                return branch.is_some_and(|it| is_shared(it.trim_start_matches("refs/heads/")));
            }
            _ => {}
        }
        false
    })
}

/// Such as `main`, `release/2` and `v1.x`. Developers keep their own branches under `dev/`.
fn is_shared(branch: &str) -> bool {
    let first = branch.split(['/', '-', '_', '.']).next().unwrap_or_default().to_ascii_lowercase();
    listed(SHARED_BRANCHES, &first) && !branch.starts_with("dev/")
        || branch.chars().all(|it| it.is_ascii_digit() || "v.x".contains(it))
}
