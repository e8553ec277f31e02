//! The only writer of the workspace, and its only recovery. Every call blocks.
//!
//! The versions are kept in the store first. Once the transaction is in the journal, each step is checked against the
//! disk, written and read back. A step that is already at its result is done, so writing again after a kill is safe.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::SystemTime;

use countersign_core::change::{Content, Digest, FileChange};
use countersign_core::event::Direction;
use countersign_core::review::Plan;
use countersign_core::structure::{FolderChange, GitChange, Structure};
use countersign_core::transaction::{Purpose, Transaction};
use countersign_core::version::Version;
use countersign_core::visible;

use crate::checkpoint::{Store, StoreError};
use crate::disk::{self, Cause, Manner, entries_under, remove_if_empty};
use crate::paths::Workspace;
use crate::write_lock::WriteLock;

#[derive(Debug, Default, PartialEq)]
pub struct Outcome {
    /// The steps as they were read back from the disk, sorted by path. One that holds other bytes is not `certain`.
    pub done: Vec<FileChange>,
    /// Each with the reason.
    pub failed: Vec<(PathBuf, String)>,
    /// The steps for folders, moves and git that were taken.
    pub structure: Structure,
}

/// A transaction's bytes. A file with an agent's token in it is only here, as the store never gets it.
#[derive(Default)]
pub struct Kept(HashMap<Digest, Arc<[u8]>>);

/// Puts the versions that a transaction will name into the store, where undo and recovery find them.
pub fn keep(store: &Store, plan: &Plan, purpose: Purpose) -> Result<Kept, StoreError> {
    // A cut-off edit is never written again, so only what it replaces has to outlast a power cut.
    let (synced, unsynced): (Vec<_>, &[_]) = match purpose {
        Purpose::Edit(_) => (plan.replaced.iter().collect(), &plan.written),
        _ => (plan.replaced.iter().chain(&plan.written).collect(), &[]),
    };
    store.keep(&synced, true)?;
    store.keep(&unsynced.iter().collect::<Vec<_>>(), false)?;
    let all = plan.replaced.iter().chain(&plan.written);
    Ok(Kept(all.filter_map(|(_, it)| Some((*it.digest()?, it.bytes.clone()))).collect()))
}

/// Does the slow part of [`keep`] for an edit that has yet to be decided: syncing the version that it would replace.
///
/// A failure is left for `keep` to meet and report.
pub fn keep_ahead(store: &Store, replaced: &(PathBuf, Version)) {
    let _ = store.keep(&[replaced], true);
}

/// An undo writes what it can. An edit or a landing writes every step, or takes the others back.
///
/// `progress` is told how many steps are done.
pub fn write(
    store: &Store,
    transaction: &Transaction,
    kept: &Kept,
    _held: &WriteLock,
    progress: &(dyn Fn(usize) + Sync),
) -> Outcome {
    let (workspace, steps) = (store.workspace(), transaction.steps());
    let is_edit = matches!(transaction.purpose(), Purpose::Edit(_));
    let is_all_or_nothing = !matches!(transaction.purpose(), Purpose::Revert { .. });
    let (staging, count) = (disk::staging_folder(), AtomicUsize::new(0));
    let manner = Manner {
        // An edit leaves the mode to the file or the umask, unless it moves the file or a command made it.
        sets_mode: !is_edit || steps.len() > 1 || transaction.is_held(),
        is_synced: disk::syncs_one_by_one(steps.len()),
        staging: staging.as_ref().map(|folder| folder.path()),
        parts_links: false,
        may_enter_git: !is_all_or_nothing || transaction.is_held(),
        large: None,
    };
    let put = |step: &FileChange, from: &Option<Content>, to: &Option<Content>| {
        let bytes = to.as_ref().and_then(Content::digest).and_then(|it| kept.0.get(it));
        let new = match bytes {
            Some(bytes) => Ok(Version { content: to.clone(), bytes: bytes.clone() }),
            None => store.version(to).map_err(|error| error.to_string()),
        };
        let written = match new {
            Ok(new) => {
                // The change may have been to link another file here, and that file must keep its bytes.
                let large = new.digest().filter(|_| new.is_large()).map(|it| store.open_large(it));
                large.transpose().map_err(|it| it.to_string()).and_then(|large| {
                    let manner =
                        Manner { parts_links: !step.certain, large: large.as_ref(), ..manner };
                    disk::replace(workspace, &step.path, from, &new, manner)
                        .map_err(|it| it.to_string())
                })
            }
            Err(_)
                if disk::any_version(workspace, &step.path).is_ok_and(|it| it.content == *to) =>
            {
                Ok(to.clone())
            }
            Err(why) => Err(why),
        };
        let done = |after| FileChange { after, certain: true, ..step.clone() };
        written.map(done).map_err(|why| (step.path.clone(), why))
    };

    let mut outcome = Outcome::default();
    let Structure { folders, git, moves } = transaction.structure();
    let make_moves = |outcome: &mut Outcome| {
        for step in moves {
            match disk::rename(workspace, &step.from, &step.to) {
                Ok(()) => outcome.structure.moves.push(step.clone()),
                Err(cause) => outcome.failed.push((step.to.clone(), cause.to_string())),
            }
        }
    };
    // What a command did under either name after a move is undone before it, and redone after it.
    let is_redo =
        matches!(transaction.purpose(), Purpose::Revert { direction: Direction::Redo, .. });
    for FolderChange { path, before, after } in folders {
        // A folder's own mode comes last, as it may forbid writing in it.
        if let Some(mode) = after
            .or(*before)
            .filter(|_| after.is_some() || disk::folder_mode(workspace, path).is_some())
        {
            let _ = disk::set_folder(workspace, path, Some(mode | 0o700));
        }
    }
    if is_redo {
        make_moves(&mut outcome);
    }
    for batch in in_order(steps.iter(), |step| &step.after) {
        if is_all_or_nothing && !outcome.failed.is_empty() {
            break;
        }
        let forward = |step: &&FileChange| {
            let result = put(step, transaction.on_disk(step), &step.after);
            progress(count.fetch_add(1, Ordering::Relaxed) + 1);
            result
        };
        for result in store.map_in_parallel(&batch, forward) {
            match result {
                Ok(step) => outcome.done.push(step),
                Err(failure) => outcome.failed.push(failure),
            }
        }
    }
    if is_all_or_nothing && outcome.failed.is_empty() {
        set_git(store, git, &mut outcome);
    }
    if is_all_or_nothing && !outcome.failed.is_empty() {
        // Even a step that was not tried just now may have been taken before a kill.
        store.git().take_back(workspace.root(), git);
        let written = std::mem::take(&mut outcome.done);
        for step in in_order(written.iter(), |step| transaction.on_disk(step)).concat() {
            if put(step, &step.after, transaction.on_disk(step)).is_err() {
                outcome.done.push(step.clone());
            }
        }
    }
    if !is_redo {
        make_moves(&mut outcome);
    }
    for step in folders.iter().rev() {
        match disk::set_folder(workspace, &step.path, step.after) {
            Ok(()) => outcome.structure.folders.push(step.clone()),
            Err(cause) if step.after.is_some() => {
                outcome.failed.push((step.path.clone(), cause.to_string()))
            }
            // Something that is not the turn's is in it.
            Err(_) => drop(disk::set_folder(workspace, &step.path, step.before)),
        }
    }
    if !is_all_or_nothing {
        set_git(store, git, &mut outcome);
    }
    if matches!(transaction.purpose(), Purpose::Landing(_)) && !outcome.failed.is_empty() {
        let taken_back = steps.iter().filter(|it| it.before.is_none());
        remove_if_empty(workspace, taken_back.flat_map(|it| it.path.ancestors().skip(1)).collect());
    }
    if let Some(Err(error)) = (!manner.is_synced).then(|| disk::sync_file_system(workspace.root()))
    {
        tracing::warn!(%error, "the workspace was not synced");
    }
    outcome.done.sort_by(|a, b| a.path.cmp(&b.path));
    outcome
}

fn set_git(store: &Store, git: &[GitChange], outcome: &mut Outcome) {
    for steps in git.chunk_by(|a, b| a.repository == b.repository) {
        let name = &steps[0].repository;
        match store.git().rewrite(store.workspace().root(), name, steps) {
            Ok(()) => outcome.structure.git.extend_from_slice(steps),
            Err(why) => outcome.failed.push((name.join(".git"), why)),
        }
    }
}

/// Finds what became of an edit that the agent's own tool was to write, or that was cut off.
///
/// An agent that is killed as it writes leaves a temporary file, whose name ends in what `is_staging_suffix` accepts.
pub fn verify(
    store: &Store,
    transaction: &Transaction,
    is_staging_suffix: fn(&str) -> bool,
) -> Outcome {
    let mut outcome = Outcome::default();
    let digest = |content: &Option<Content>| content.as_ref().and_then(Content::digest).copied();
    for step in transaction.steps() {
        let found = disk::version(store.workspace(), &step.path).unwrap_or_default();
        let (after, certain) =
            (found.content.clone(), found.digest().copied() == digest(&step.after));
        if !certain {
            remove_staged_copies(store, step, is_staging_suffix);
            outcome.failed.push((step.path.clone(), "it does not hold the approved bytes".into()));
        }
        if certain || digest(&after) != digest(transaction.on_disk(step)) {
            if !certain && found.digest().is_some() {
                let _ = store.keep(&[&(step.path.clone(), found)], true);
            }
            outcome.done.push(FileChange { after, certain, ..step.clone() });
        }
    }
    outcome
}

/// Ends a transaction that a kill cut off. An edit is only looked at, since the agent was never told that it succeeded.
pub fn resume(
    store: &Store,
    transaction: &Transaction,
    is_staging_suffix: fn(&str) -> bool,
    lock: impl FnOnce() -> std::io::Result<WriteLock>,
) -> std::io::Result<Outcome> {
    Ok(match transaction.purpose() {
        Purpose::Edit(_) => verify(store, transaction, is_staging_suffix),
        _ => {
            let (lock, root) = (lock()?, store.workspace().root());
            for steps in transaction.structure().git.chunk_by(|a, b| a.repository == b.repository) {
                store.git().remove_left_locks(root, &steps[0].repository, SystemTime::now());
            }
            write(store, transaction, &Kept::default(), &lock, &|_| {})
        }
    })
}

/// Says what would keep a file from `path` once the `deleted` files are gone.
pub fn in_the_way(
    workspace: &Workspace,
    path: &Path,
    deleted: &HashSet<&Path>,
    may_enter_git: bool,
) -> Option<String> {
    match disk::obstruction(workspace, path, may_enter_git)? {
        Cause::NotAFolder(parent) if deleted.contains(parent.as_path()) => None,
        Cause::Folder => {
            let stays = |(entry, is_folder): &(PathBuf, bool)| {
                !is_folder && !deleted.contains(entry.as_path())
            };
            let (entry, _) = entries_under(workspace, path).find(stays)?;
            Some(format!(
                "a folder that holds {} is in its place; move it away",
                visible::path(entry)
            ))
        }
        cause => Some(cause.to_string()),
    }
}

/// Writes come before deletions, so that a move that fails loses nothing. A write that a deletion must make way for is last.
fn in_order<'a>(
    steps: impl Iterator<Item = &'a FileChange>,
    result: impl Fn(&'a FileChange) -> &'a Option<Content>,
) -> [Vec<&'a FileChange>; 3] {
    let (deletions, writes): (Vec<_>, Vec<_>) = steps.partition(|step| result(step).is_none());
    // Some file systems take two names that differ in case for one.
    let folded = |step: &FileChange| PathBuf::from(step.path.as_os_str().to_ascii_lowercase());
    let deleted: BTreeSet<PathBuf> = deletions.iter().map(|step| folded(step)).collect();
    let (last, first) = writes.into_iter().partition(|step| {
        let path = folded(step);
        let next = deleted.range::<Path, _>((Bound::Included(&*path), Bound::Unbounded)).next();
        path.ancestors().any(|it| deleted.contains(it))
            || next.is_some_and(|it| it.starts_with(&path))
    });
    [first, deletions, last]
}

/// A file is removed only if it has the agent's kind of name and holds no more than a start of the approved bytes.
fn remove_staged_copies(store: &Store, step: &FileChange, is_staging_suffix: fn(&str) -> bool) {
    let name = step.path.file_name().and_then(|name| name.to_str());
    let (workspace, wanted) = (store.workspace(), step.after.as_ref().and_then(Content::digest));
    let (Some(folder), Some(name), Some(wanted)) = (step.path.parent(), name, wanted) else {
        return;
    };
    let entries = workspace.root().join(folder).read_dir().into_iter().flatten().flatten();
    for sibling in entries.filter_map(|entry| entry.file_name().into_string().ok()) {
        let path = folder.join(&sibling);
        if sibling.strip_prefix(name).is_some_and(is_staging_suffix)
            && let Ok(found) = disk::version(workspace, &path)
            && let Some(digest) = found.digest()
            && (digest == wanted || store.get(wanted).unwrap_or_default().starts_with(&found.bytes))
        {
            let _ =
                disk::replace(workspace, &path, &found.content, &Version::default(), Manner::EDIT);
        }
    }
}
