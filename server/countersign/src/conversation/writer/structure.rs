//! The part of an undo or redo that is about folders, moves and git.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use countersign_core::any_path::AnyPath;
use countersign_core::event::Direction;
use countersign_core::structure::{FolderChange, GitChange, GitItem, Move, describe_git};
use countersign_core::visible;
use countersign_host::checkpoint::Store;
use countersign_host::disk;
use countersign_host::git::UNDONE;

use crate::denied::Denied;
use crate::project::Project;

/// One repository's steps, which the user agrees to together or not at all.
pub struct GitSteps {
    pub steps: Vec<GitChange>,
    /// Why the user must be asked first, as a clause.
    pub concern: Option<String>,
}

impl GitSteps {
    pub fn describe(&self) -> String {
        let concern = self.concern.as_ref().map(|it| format!(" ({it})")).unwrap_or_default();
        format!("{}{concern}", visible::list(describe_git(&self.steps)))
    }
}

/// Those of `wanted` that fit the folders as they are now. With them go the folders around `deleted`, files for which nothing
/// says whether their folders were there before. A folder is only ever removed if it is empty by then. Blocks.
pub fn folder_steps<'a>(
    project: &Project,
    wanted: &[FolderChange],
    deleted: impl Iterator<Item = &'a Path>,
) -> Vec<FolderChange> {
    let around =
        deleted.flat_map(|it| it.ancestors().skip(1)).filter(|it| it.file_name().is_some());
    let mut steps: BTreeMap<&Path, _> = around.map(|folder| (folder, (None, None))).collect();
    steps.extend(wanted.iter().map(|it| (&*it.path, (it.before, it.after))));
    let step = |(path, (recorded, after)): (&Path, (Option<u32>, Option<u32>))| {
        let before = disk::folder_mode(&project.workspace, path);
        // A mode that the user has set since is theirs, and so is a folder that they have made again or removed.
        let is_wanted = before != after && (after.is_none() || before == recorded);
        is_wanted.then(|| FolderChange { path: path.into(), before, after })
    };
    steps.into_iter().filter_map(step).collect()
}

/// Each of `wanted` that is still to be made, with why it cannot be, as a clause. `files` says whether each file that is
/// written first will then exist. Blocks.
pub fn move_steps(
    project: &Project,
    denied: &Denied,
    wanted: &[Move],
    mut files: HashMap<PathBuf, bool>,
) -> Vec<(Move, Option<String>)> {
    let step = |step: &Move| {
        let Move { from, to, .. } = step;
        let exists = |path: &PathBuf| {
            let now = || project.root().join(path).symlink_metadata().is_ok();
            files.get(path).copied().unwrap_or_else(now)
        };
        let obstacle = match (exists(from), exists(to)) {
            (true, false) => [from, to].iter().find_map(|it| denied.bar_to_writing(it, false)),
            (false, true) => return None,
            (true, true) => {
                Some(format!("it is taken, so {} cannot go there", visible::path(from)))
            }
            (false, false) => Some(format!("{} is no longer there", visible::path(from))),
        };
        if obstacle.is_none() {
            files.extend([(from.clone(), false), (to.clone(), true)]);
        }
        Some((step.clone(), obstacle))
    };
    wanted.iter().filter_map(step).collect()
}

/// `wanted`, which is sorted, fitted to each repository as it is now. Blocks.
pub fn git_steps(
    project: &Project,
    store: &Store,
    wanted: &[GitChange],
    direction: Direction,
) -> Vec<GitSteps> {
    let repositories = wanted.chunk_by(|a, b| a.repository == b.repository);
    repositories
        .map(|it| fit(project, store, it, direction))
        .filter(|it| !it.steps.is_empty())
        .collect()
}

fn fit(project: &Project, store: &Store, wanted: &[GitChange], direction: Direction) -> GitSteps {
    let repository = &wanted[0].repository;
    // A repository that the turn went on to remove comes back with its files.
    let Some(state) = store.git().state(project.root(), repository) else {
        return GitSteps { steps: wanted.into(), concern: None };
    };
    let (items, mut concerns, mut steps) = (state.items(), Vec::new(), Vec::new());
    let now = |item: &GitItem| items.get(item).cloned().unwrap_or_default();
    for recorded in wanted {
        let mut step = GitChange { before: now(&recorded.item), ..recorded.clone() };
        if step.item == GitItem::Stashes {
            // What the user has stashed or dropped since stays so.
            let (was, is) = (&recorded.before, &step.before);
            step.after.retain(|it| is.contains(it) || !was.contains(it));
            let new = is.iter().filter(|it| !was.contains(it) && !recorded.after.contains(it));
            step.after.extend(new.cloned());
        } else if step.before != recorded.before && step.before != step.after {
            concerns.push(
                match step.item {
                    GitItem::Staged(_) => "you have staged other changes since",
                    GitItem::Head => "you have checked out something else since",
                    _ => "it has been built on since",
                }
                .to_owned(),
            );
        }
        if step.before != step.after {
            concerns.extend((!step.certain).then(|| "it may be your own work".into()));
            steps.push(step);
        }
    }
    let moved: HashSet<PathBuf> = steps.iter().filter_map(branch).map(Into::into).collect();
    let tip_of = |head: &[String]| now(&GitItem::Ref(AnyPath(head.first()?.into()))).pop();
    for step in steps.iter_mut().filter(|it| it.item == GitItem::Head) {
        let is_turns = step.before.first().is_some_and(|it| moved.contains(Path::new(it)));
        if !is_turns && step.tip.is_some() && tip_of(&step.before) != step.tip {
            concerns.push("the branch that is checked out has been built on since".into());
        }
        step.tip = tip_of(&step.after)
            .filter(|_| !step.after.iter().any(|it| moved.contains(Path::new(it))));
    }
    let checked_out = now(&GitItem::Head);
    let changes_checkout = steps.iter().any(|it| it.item == GitItem::Head);
    for step in steps.iter().filter(|it| !it.before.is_empty()) {
        let Some(name) = branch(step) else { continue };
        if step.after.is_empty()
            && !changes_checkout
            && checked_out.first().is_some_and(|it| name == Path::new(it))
            && moved.len() < items.keys().filter(|it| matches!(it, GitItem::Ref(_))).count()
        {
            concerns.push("you have checked it out since".into());
        }
        if !step.is_new || direction == Direction::Redo {
            continue;
        }
        let commits = BTreeSet::from_iter(step.before.iter().chain(&step.oldest_new));
        let holders =
            commits.iter().flat_map(|it| store.git().refs_holding(project.root(), repository, it));
        let holders: BTreeSet<_> = holders.filter(|it| !moved.contains(Path::new(it))).collect();
        concerns.extend(holders.last().map(|holder| match holder.strip_prefix("refs/remotes/") {
            Some(remote) => {
                format!("it was pushed to {}, or came from there", visible::headline(remote, 80))
            }
            None => format!(
                "{} is built on it",
                visible::headline(holder.splitn(3, '/').last().unwrap_or(holder), 80)
            ),
        }));
    }
    let concern =
        concerns.first().map(|it| format!("{it}; `git reflog {UNDONE}` would keep the commits"));
    GitSteps { steps, concern }
}

/// The full name of a branch or tag.
fn branch(step: &GitChange) -> Option<&Path> {
    if let GitItem::Ref(AnyPath(name)) = &step.item { Some(name) } else { None }
}
