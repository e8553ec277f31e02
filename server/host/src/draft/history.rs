//! What the agent did in a draft's git: the commits that can land, and the work that it put where nothing lands.
//!
//! Git reads the draft's own `.git` only inside the draft's sandbox. What is new there comes out as a pack.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use countersign_core::limits::{GIT_OUTPUT_BYTES, WALK_TIME};
use countersign_core::visible;

use super::commits::{self, Commits, Sources, branch_name};
use super::stored;
use super::{Changed, Changes, Draft};
use crate::disk;
use crate::git::{Quarantine, Refs, Repository};

#[derive(Default)]
pub struct History {
    pub commits: Option<Arc<Commits>>,
    /// What does not land, each with the reason.
    pub left_out: Vec<String>,
    /// The changed files that lack the user's uncommitted work because git put it aside, each with where that went.
    pub set_aside: Vec<(PathBuf, String)>,
}

impl Draft {
    /// What was checked out when the draft began: the full name of a branch, or else an id.
    pub fn first_head(&self) -> Option<String> {
        self.ledger().refs.as_ref().map(|it| it.head.clone())
    }

    pub fn history(&self, changes: &Changes) -> History {
        let (git, root, mut history) =
            (self.store.git(), self.workspace.root(), History::default());
        let changed =
            Vec::from_iter(changes.git.iter().filter_map(|it| Some(root.join(it.parent()?))));
        // Where git's folder is outside the workspace, the draft's files do not show that it was used.
        let may_have_changed = |it: &Arc<Repository>| {
            changed.contains(&it.top) || !it.index.starts_with(root) && self.root() == root
        };
        let own = git.repository_around(root).filter(may_have_changed);
        let mut repositories = Vec::from_iter(own.map(|it| (it, true)));
        for top in changed
            .iter()
            .filter(|top| repositories.iter().all(|it| it.0.top != **top))
            .collect::<Vec<_>>()
        {
            let name = top.strip_prefix(root).unwrap_or(top).join(".git");
            history
                .left_out
                .push(visible::because(&name, "only the workspace's own repository takes commits"));
            repositories.extend(git.repository(top).map(|it| (it, false)));
        }
        for (repository, is_own) in repositories {
            if let Err(why) = self.read_repository(repository, is_own, &changes.files, &mut history)
            {
                history
                    .left_out
                    .push(format!("its commits and stashes, which could not be read ({why})"));
                // Any of the user's work may be in one of those.
                let changed = changes.files.iter().filter(|it| it.before.is_present());
                history
                    .set_aside
                    .extend(changed.map(|it| (it.path.clone(), "git's history".into())));
            }
        }
        history
    }

    fn read_repository(
        &self,
        repository: Arc<Repository>,
        is_own: bool,
        files: &[Changed],
        history: &mut History,
    ) -> Result<(), String> {
        let (git, root) = (self.store.git(), self.workspace.root());
        let top = repository
            .top
            .strip_prefix(root)
            .map_or(repository.top.clone(), |it| self.root().join(it));
        let real = git.refs(&repository).ok_or("git cannot read your repository")?;
        let start = self.ledger().refs.clone().filter(|_| is_own).unwrap_or_else(|| real.clone());
        let Some(mut drafted) = Refs::read(|args| self.ask_git(&top, args, &[])) else {
            history.left_out.push("its repository, which is gone or damaged".into());
            return Ok(());
        };
        let ids: BTreeSet<&str> = real.ids().chain(start.ids()).collect();
        let is_new = |id: &str| !ids.contains(id);
        // An overlay shows the branch that the user has switched to since.
        if drafted.head == real.head
            && drafted.tips.get(&start.head).is_some_and(|it| is_new(it))
            && !drafted.commit().is_some_and(is_new)
        {
            drafted.head.clone_from(&start.head);
        }
        let stands_as = |it: &Refs| (&drafted.head, drafted.commit()) == (&it.head, it.commit());
        let has_moved = !stands_as(&real) && !stands_as(&start);
        let is_aside = |(name, id): &(&String, &String)| {
            let is_local = name.starts_with("refs/heads/") || name.starts_with("refs/tags/");
            is_local
                && (**name != drafted.head || !is_own)
                && [&real, &start].iter().all(|it| it.tips.get(*name) != Some(id))
        };
        let mut aside = Vec::from_iter(
            drafted.tips.iter().filter(is_aside).map(|(name, id)| (branch_name(name), id.clone())),
        );
        let stashes = drafted.stashes.iter().filter(|id| is_new(id));
        aside.extend(stashes.map(|id| ("a stash".to_owned(), id.clone())));
        if !has_moved && aside.is_empty() {
            return Ok(());
        }

        let known: String = ids.iter().flat_map(|id| ["^", id, "\n"]).collect();
        let wanted = aside.iter().map(|it| &*it.1).chain(drafted.commit());
        let wanted: String = wanted.flat_map(|id| [id, "\n"]).chain([&*known]).collect();
        let list = ["rev-list", "--objects", "--ignore-missing", "--stdin"];
        let pack = (self.ask_git(&top, &list, wanted.as_bytes()))
            .and_then(|objects| self.ask_git(&top, &["pack-objects", "-q", "--stdout"], &objects));
        let quarantine = Quarantine::new(git, repository.clone(), &self.folder)?;
        quarantine.take_pack(&pack.ok_or("git could not pack them")?)?;

        let in_checkout = |file: &Changed| {
            Some(root.join(&file.path).strip_prefix(&repository.top).ok()?.to_owned())
        };
        let mut files: HashMap<_, _> =
            files.iter().filter_map(|it| Some((in_checkout(it)?, it))).collect();
        // A tag or a branch that the checked-out one holds has put nothing aside.
        let held = drafted.commit().filter(|_| is_own).map(|it| format!("^{it}\n"));
        for (name, id) in &aside {
            if let Some(held) = &held
                && is_new(id)
                && quarantine.revisions(&["--max-count=1", id], held)?.is_empty()
            {
                continue;
            }
            for path in lost_to(&quarantine, id, real.commit(), &files)? {
                history
                    .set_aside
                    .extend(files.remove(&path).map(|it| (it.path.clone(), name.clone())));
            }
        }
        if is_own {
            let names = BTreeSet::from_iter(aside.iter().map(|it| &it.0));
            history.left_out.extend(
                names.iter().map(|it| format!("{it} (only the branch that is checked out lands)")),
            );
        }
        if is_own && has_moved {
            let is_withheld = |path: &Path, bytes: &[u8]| self.store.excludes(path, bytes);
            let in_workspace =
                |path: &Path| Some(repository.top.join(path).strip_prefix(root).ok()?.to_owned());
            let users = |path: &Path| disk::version(&self.workspace, &in_workspace(path)?).ok();
            let stays = |path: &Path| {
                let has = |tree: &Path, path: &Path| {
                    tree.join(path).symlink_metadata().is_ok_and(|it| !it.is_dir())
                };
                in_workspace(path).is_some_and(|it| has(root, &it) && has(self.files.root(), &it))
            };
            let (is_withheld, users, stays) = (&is_withheld, &users, &stays);
            let is_overruled = self.ledger().has_overruled_commits;
            let sources = Sources {
                real,
                start,
                drafted,
                known,
                files,
                is_withheld,
                users,
                stays,
                is_overruled,
            };
            match commits::prepare(quarantine, sources) {
                Ok(commits) if commits.is_empty() => history.left_out.extend(commits.cautions),
                Ok(commits) => history.commits = Some(Arc::new(commits)),
                Err(why) => history.left_out.push(format!("its commits ({why})")),
            }
        }
        Ok(())
    }

    fn ask_git(&self, top: &Path, args: &[&str], input: &[u8]) -> Option<Vec<u8>> {
        let spec = self.store.git().spec(top, &[&["--no-replace-objects"], args].concat())?;
        let output = self.sandbox.run_in_draft(spec, input, WALK_TIME, GIT_OUTPUT_BYTES);
        let output = output
            .inspect_err(|error| tracing::warn!(%error, "git gave no answer in a draft"))
            .ok()?;
        output.status.success().then_some(output.stdout)
    }
}

/// The files whose uncommitted work, from before the draft, is in the commit `aside` and no longer in the file.
fn lost_to(
    quarantine: &Quarantine,
    aside: &str,
    head: Option<&str>,
    files: &HashMap<PathBuf, &Changed>,
) -> Result<Vec<PathBuf>, String> {
    let mut taken = quarantine.difference(head, Some(aside))?;
    // A stash keeps untracked files in a third parent.
    taken.extend(quarantine.difference(None, Some(&format!("{aside}^3"))).unwrap_or_default());
    taken.retain(|path, _| files.contains_key(path));
    let committed =
        quarantine.read(taken.values().filter_map(|[old, _]| Some(&*old.as_ref()?.id)))?;
    let is_lost = |path: &PathBuf, old: Option<&Vec<u8>>| {
        let (old, Changed { before, after, .. }) = (old.map(|it| &**it), files[path]);
        let [before, after] = [before, after].map(|it| stored::bytes(it, old));
        let kept = || stored::merged(old?, before.as_deref()?, after.as_deref()?);
        before.as_deref() != old && (after.is_none() || kept() != after)
    };
    let lost = taken.iter().filter(|(path, [old, _])| {
        is_lost(path, old.as_ref().and_then(|it| committed.get(&it.id)))
    });
    Ok(lost.map(|it| it.0.clone()).collect())
}
