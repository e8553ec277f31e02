//! What the gate does differently in a draft.

use std::path::{Path, PathBuf};

use countersign_core::action::Action;
use countersign_core::verdict::Verdict;
use countersign_host::draft::Draft;
use countersign_policy::blocked::NETWORK_MARK;
use countersign_policy::shell::Analysis;

use crate::analyser;
use crate::project::Project;

pub fn wants_network(line: &str) -> bool {
    line.trim_end().ends_with(NETWORK_MARK)
}

/// Rules name the workspace's paths, wherever the draft is.
fn rebase(path: &Path, from: &Path, to: &Path) -> PathBuf {
    path.strip_prefix(from)
        .map_or_else(|_| path.to_owned(), |rest| to.components().chain(rest.components()).collect())
}

/// Where a path leads in the draft, and the path as given if a symlink leads from it.
pub fn locate(draft: &Draft, workspace: &Path, path: PathBuf) -> (PathBuf, Option<PathBuf>) {
    let named = rebase(&path, draft.root(), workspace);
    match draft.resolve(&path) {
        Ok(real) if real != named => (real, Some(named)),
        _ => (named, None),
    }
}

/// Blocks.
pub fn analyse(draft: &Draft, line: &str, cwd: &Path, project: &Project) -> Analysis {
    let cwd = rebase(cwd, project.root(), draft.root());
    let mut analysis = analyser::analyse_in(draft.root(), line, &cwd, project);
    for path in
        [&mut analysis.reads, &mut analysis.mentions, &mut analysis.writes].into_iter().flatten()
    {
        *path = rebase(path, draft.root(), project.root());
    }
    analysis
}

/// A command that gets the network may run code that nobody has read, so it asks whatever the rules say.
pub fn asking_for_network(
    action: &Action,
    analysis: Option<&Analysis>,
    verdict: &Verdict,
    can_be_offline: bool,
) -> Option<Verdict> {
    let is_wanted =
        matches!(action, Action::Command { line, .. } if !can_be_offline || wants_network(line));
    let warnings = match verdict {
        Verdict::Ask { warnings } if is_wanted => warnings.clone(),
        Verdict::Allow { .. } if is_wanted => {
            analysis.map(|it| it.reasons.clone()).unwrap_or_default()
        }
        _ => return None,
    };
    let own = "It runs in the draft with the network, and may run code of the agent's that you have not reviewed.";
    Some(Verdict::Ask { warnings: [own.to_owned()].into_iter().chain(warnings).collect() })
}
