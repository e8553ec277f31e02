//! Follows git at work in its own repository. That is recorded as changes to refs, stashes and the index, not as files.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use countersign_core::any_path::AnyPath;
use countersign_core::change::Digest;
use countersign_core::scope::Scope;
use countersign_core::structure::{GitChange, GitItem};

use super::Watcher;
use super::log::{Log, Record};
use super::writers::Thread;
use crate::checkpoint::Store;
use crate::git::State;
pub(super) use crate::git::is_git;
use crate::paths::is_in_git;

/// Settings, an unfinished operation, and other checkouts.
const FILES: &[&str] = &[
    "config",
    "hooks",
    "info",
    "modules",
    "worktrees",
    "rebase-apply",
    "rebase-merge",
    "refs/bisect",
    "sequencer",
    "CHERRY_PICK_HEAD",
    "MERGE_AUTOSTASH",
    "MERGE_HEAD",
    "MERGE_MODE",
    "MERGE_MSG",
    "REBASE_HEAD",
    "REVERT_HEAD",
    "SQUASH_MSG",
];

/// The repository of a worktree, or of a project opened at a subfolder, is outside the workspace, and may be a bare one.
pub(super) fn may_be_gits(root: &Path, path: &Path) -> bool {
    match path.strip_prefix(root) {
        Ok(relative) => is_in_git(relative),
        Err(_) => path.iter().any(|name| name.as_bytes().ends_with(b".git")),
    }
}

pub(super) fn is_gits_lock(root: &Path, path: &Path) -> bool {
    may_be_gits(root, path) && path.extension().is_some_and(|it| it == "lock")
}

/// Whether a path in git's folder is recorded as a file all the same.
fn is_a_file(inside: &Path) -> bool {
    FILES.iter().any(|it| inside.starts_with(it))
        || inside.as_os_str().as_bytes().starts_with(b"BISECT_")
}

/// Whether git was told to drop objects that nothing leads to at once. Undo may need those, so they are kept as files.
fn prunes(thread: &Thread) -> bool {
    let arguments = thread.arguments();
    let has = |words: &[&str]| arguments.iter().any(|it| words.contains(&it.as_str()));
    has(&["prune"])
        || has(&["repack"])
            && (has(&["-a", "-ad", "-da"]) || arguments.iter().any(|it| it.ends_with("=now")))
}

/// By each repository's name, as in [`GitChange`].
#[derive(Default)]
pub(super) struct Repositories(BTreeMap<PathBuf, InUse>);

struct InUse {
    /// Git's own folder for this checkout, and the one that all its checkouts share.
    folders: [PathBuf; 2],
    /// `None` until git goes to change something that is recorded.
    before: Option<Arc<State>>,
    /// What git has taken a lock on. Another program may be changing the rest.
    locked: HashSet<PathBuf>,
    threads: HashSet<u32>,
}

impl Repositories {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether a write to `path` is git's own work. If so, the repository's state has been kept.
    pub fn take(
        &mut self,
        (watcher, scope): (&Watcher, &Scope),
        log: &Log,
        thread: &Thread,
        path: &Path,
    ) -> bool {
        let Some((name, used, inside)) = self.find(watcher, scope, thread, path) else {
            return false;
        };
        used.threads.insert(thread.id());
        let locked = inside.as_os_str().as_bytes().strip_suffix(b".lock");
        let Some(locked) = locked.map(|it| Path::new(std::ffi::OsStr::from_bytes(it))) else {
            return true;
        };
        // A tag that was fetched stays, like all else that was.
        if !locked.starts_with("refs/tags") || !thread.arguments().contains(&"fetch".into()) {
            used.locked.insert(locked.into());
        }
        if used.before.is_none() {
            used.before = watcher.store.git().state(watcher.store.workspace().root(), &name);
            let keep = |state: &State| {
                let kept = watcher.store.put(&state.encode()).map_err(io::Error::other)?;
                log.append(&Record::GitTouched(AnyPath(name), kept))
            };
            if let Some(Err(error)) = used.before.as_deref().map(keep) {
                tracing::warn!(%error, "a restart would not know what git changed");
            }
        }
        true
    }

    /// Whether removing or moving `path`, which is not git's own work, would take away a repository that git has just changed.
    pub fn would_break(&self, path: &Path) -> bool {
        let holds = |folder: &PathBuf| match path.strip_prefix(folder) {
            Ok(inside) => !is_a_file(inside) && !inside.starts_with("objects"),
            Err(_) => folder.starts_with(path),
        };
        self.0.values().any(|used| used.before.is_some() && used.folders.iter().any(holds))
    }

    fn find<'a>(
        &mut self,
        watcher: &Watcher,
        scope: &Scope,
        thread: &Thread,
        path: &'a Path,
    ) -> Option<(PathBuf, &mut InUse, &'a Path)> {
        let root = &scope.root;
        may_be_gits(root, path).then_some(())?;
        let in_git = path.ancestors().find(|it| it.as_os_str().as_bytes().ends_with(b".git"))?;
        let is_new = |folder: &Path| {
            scope.name_of(folder).is_some_and(|it| watcher.memory().new_folders.contains(it))
        };
        // Undo removes a repository that the turn made, file by file.
        if is_new(in_git) || !is_git(thread.id()) {
            return None;
        }
        let cwd = thread.link("cwd")?;
        let top = cwd.ancestors().find(|it| it.join(".git").symlink_metadata().is_ok())?;
        let holds_included = scope.included.iter().any(|it| it.starts_with(top));
        let name = match root.starts_with(top) {
            true => Path::new(""),
            false => scope.name_of(top).or(holds_included.then_some(top))?,
        };
        if !self.0.contains_key(name) {
            let folders = watcher.store.git().repository(top)?.folders()?;
            let (before, locked, threads) = Default::default();
            self.0.insert(name.into(), InUse { folders, before, locked, threads });
        }
        let used = self.0.get_mut(name).filter(|it| !is_new(&it.folders[0]))?;
        let inside = used.folders.iter().find_map(|folder| path.strip_prefix(folder).ok())?;
        let is_pruned = inside.starts_with("objects") && path.is_file() && prunes(thread);
        (!is_a_file(inside) && !is_pruned).then(|| (name.into(), used, inside))
    }

    /// Returns the repositories that git has finished with, or with `is_forced` all, and adds what it changed in them.
    pub fn settle(
        &mut self,
        store: &Store,
        is_forced: bool,
        changes: &mut Vec<GitChange>,
    ) -> Vec<AnyPath> {
        let is_over = |_: &PathBuf, used: &mut InUse| {
            used.threads.retain(|id| Path::new(&format!("/proc/{id}/cwd")).exists());
            is_forced || used.threads.is_empty()
        };
        let mut settled = Vec::new();
        for (name, InUse { before, locked, .. }) in self.0.extract_if(.., is_over) {
            let Some(before) = before else { continue };
            let is_ours = |item: &GitItem| {
                let file = match item {
                    GitItem::Staged(_) => return locked.contains(Path::new("index")),
                    GitItem::Ref(AnyPath(name)) => name,
                    GitItem::Head => Path::new("HEAD"),
                    GitItem::Stashes => Path::new("refs/stash"),
                };
                locked.contains(file) || locked.contains(Path::new("reftable/tables.list"))
            };
            let found = store.git().changes_since(&before, store.workspace().root(), &name);
            changes.extend(found.into_iter().filter(|it| is_ours(&it.item)));
            settled.push(AnyPath(name));
        }
        settled
    }
}

/// What has changed in a repository since the state that the store keeps as `earlier`.
pub(super) fn changes_since(store: &Store, name: &Path, earlier: &Digest) -> Vec<GitChange> {
    let earlier = store.get(earlier).ok().and_then(|bytes| State::decode(&bytes));
    let since = |earlier| store.git().changes_since(&earlier, store.workspace().root(), name);
    earlier.map(since).unwrap_or_default()
}
