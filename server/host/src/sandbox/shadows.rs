//! Finds what commands do to git's settings and hooks, which would later run unconfined. Every call blocks.
//!
//! Under bubblewrap a command is given copies, so it sees its own changes and the real files stay as they are. Elsewhere it
//! changes the real ones, and they are compared with what they held.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fs, io};

use countersign_core::change::Content;
use countersign_core::limits::GIT_HOOK_FILES;
use countersign_core::version::Version;

use super::git::Repositories;
use crate::disk;
use crate::folders::create_private;
use crate::paths::{Workspace, is_in_git};

/// A command in the background may still have an earlier copy of a file.
const COPIES_OF_A_PATH: usize = 4;

/// One agent's. Cheap to clone.
#[derive(Clone)]
pub struct Shadows(Arc<Shared>);

struct Shared {
    folder: PathBuf,
    shadows: Mutex<(Vec<Shadow>, u64)>,
    known: Mutex<Known>,
    /// What the copies held as they were given up.
    last: Mutex<Vec<Rewritten>>,
}

/// What the commands' sandboxes have found of git's.
#[derive(Default)]
struct Known {
    /// Settings, hooks and pointers, wherever they are.
    guarded: BTreeSet<PathBuf>,
    /// Git's own folders. A bare repository's is not called `.git`.
    folders: BTreeSet<PathBuf>,
}

/// What a file is to git.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Settings,
    /// It names a git folder.
    Pointer,
    /// Such as a hook.
    Other,
}

struct Shadow {
    real: PathBuf,
    /// What commands change. It may be `real` itself.
    copy: PathBuf,
    /// The files in it when it was last looked at, by their real paths.
    seen: Files,
}

type Files = BTreeMap<PathBuf, Version>;

/// What a command made of one of git's files.
pub struct Rewritten {
    pub path: PathBuf,
    pub role: Role,
    pub before: Version,
    pub after: Version,
    /// The real file holds `after`.
    pub is_live: bool,
}

impl Shadows {
    pub(super) fn new(folder: PathBuf) -> Self {
        Self(Arc::new(Shared {
            folder,
            shadows: Mutex::default(),
            known: Mutex::default(),
            last: Mutex::default(),
        }))
    }

    /// Whether a change that leaves `after` at this path could make git run a program. This one does not block.
    pub fn guards(&self, path: &Path, after: Option<&Content>) -> bool {
        let known = lock(&self.0.known);
        let is_link = matches!(after, Some(Content::Symlink { .. }));
        let is_hook = |it: &Path| {
            it.ends_with("hooks") || it.parent().is_some_and(|it| it.ends_with("hooks"))
        };
        let is_gits = known.role(path) != Role::Other
            || known.inside(path).is_some_and(|it| is_link || is_hook(it));
        (is_gits || known.is_guarded(path)) && !is_sample(path)
    }

    /// Whether a sandbox has found `folder` to be git's own, and so guards its settings.
    pub fn knows(&self, folder: &Path) -> bool {
        lock(&self.0.known).folders.contains(folder)
    }

    pub(super) fn guard(&self, repositories: &Repositories) {
        let mut known = lock(&self.0.known);
        known.guarded.extend(repositories.steering.iter().cloned());
        known.folders.extend(repositories.folders.iter().cloned());
    }

    /// A copy of the file or folder `real`, as it is now.
    pub(super) fn copy_of(&self, real: &Path) -> io::Result<PathBuf> {
        if paths(real).nth(GIT_HOOK_FILES).is_some() {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let (now, mut all) = (files(real, real), lock(&self.0.shadows));
        let (shadows, count) = &mut *all;
        let of_path = |it: &&Shadow| it.real == real && it.copy != real;
        if let Some(latest) = shadows.iter().rfind(of_path).filter(|it| it.seen == now) {
            return Ok(latest.copy.clone());
        }
        *count += 1;
        let copy = self.0.folder.join(count.to_string());
        create_private(&self.0.folder)?;
        if real.is_dir() {
            fs::create_dir(&copy)?;
        }
        let samples = super::entries(real).map(|it| it.path()).filter(|it| is_sample(it));
        let samples: Files = samples
            .take(GIT_HOOK_FILES)
            .filter_map(|it| Some((it.clone(), version(&it)?)))
            .collect();
        for (path, version) in now.iter().chain(&samples) {
            write(&rebase(path, real, &copy), version)?;
        }
        if shadows.iter().filter(of_path).count() >= COPIES_OF_A_PATH {
            let oldest = shadows.iter().position(|it| of_path(&it));
            drop(oldest.map(|it| shadows.remove(it)));
        }
        shadows.push(Shadow { real: real.into(), copy: copy.clone(), seen: now });
        Ok(copy)
    }

    /// Notes what `real` holds, for a command that can change it and that is not watched.
    pub(super) fn remember(&self, real: &Path) {
        let shadows = &mut lock(&self.0.shadows).0;
        if shadows.iter().all(|it| it.copy != real) {
            shadows.push(Shadow { real: real.into(), copy: real.into(), seen: files(real, real) });
        }
    }

    /// The copies are about to be removed, which must not pass for a command deleting git's files.
    pub(crate) fn close(&self) {
        let mut last = lock(&self.0.last);
        let live = Vec::from_iter(lock(&self.0.shadows).0.extract_if(.., |it| it.copy == it.real));
        last.extend(self.compare());
        // A command may yet change a real file as it is stopped.
        lock(&self.0.shadows).0 = live;
    }

    /// What has changed since the last call. `watched` has the real files that a watch saw change, with what they held.
    pub fn collect(&self, watched: impl IntoIterator<Item = (PathBuf, Version)>) -> Vec<Rewritten> {
        let live = |(path, before): (PathBuf, Version)| {
            let after = version(&path).unwrap_or_default();
            self.rewritten(path, [before, after], true)
        };
        let is_guarded = |it: &Rewritten| lock(&self.0.known).is_guarded(&it.path);
        let mut found: Vec<_> =
            watched.into_iter().map(live).filter(|it| is_guarded(it) || is_in_use(it)).collect();
        let mut last = lock(&self.0.last);
        found.extend(last.drain(..).chain(self.compare()));
        found.retain(|it| it.before != it.after);
        found
    }

    fn rewritten(&self, path: PathBuf, [before, after]: [Version; 2], is_live: bool) -> Rewritten {
        let role = lock(&self.0.known).role(&path);
        Rewritten { path, role, before, after, is_live }
    }

    /// Each file of each copy, as it was last seen and as it is.
    fn compare(&self) -> Vec<Rewritten> {
        let mut found = Vec::new();
        lock(&self.0.shadows).0.retain_mut(|Shadow { real, copy, seen }| {
            let mut earlier = std::mem::replace(seen, files(real, copy));
            let is_live = real == copy;
            let kept = seen.iter().map(|(path, after)| {
                (path.clone(), earlier.remove(path).unwrap_or_default(), after.clone())
            });
            let mut all: Vec<_> = kept.collect();
            all.extend(
                earlier.into_iter().map(|(path, before)| (path, before, Version::default())),
            );
            found.extend(all.into_iter().map(|it| self.rewritten(it.0, [it.1, it.2], is_live)));
            !is_live
        });
        found
    }
}

impl Known {
    fn is_guarded(&self, path: &Path) -> bool {
        path.ancestors().any(|it| self.guarded.contains(it))
    }

    /// `path` from the outermost git folder that holds it.
    fn inside<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        let is_gits = |it: &&Path| is_dot_git(it) || self.folders.contains(*it);
        path.strip_prefix(path.ancestors().skip(1).filter(is_gits).last()?).ok()
    }

    fn role(&self, path: &Path) -> Role {
        let is_among_hooks = path.parent().is_some_and(|it| self.is_guarded(it));
        match self.inside(path).and_then(|it| it.file_name()?.to_str()) {
            _ if is_among_hooks => Role::Other,
            _ if is_dot_git(path) => Role::Pointer,
            Some("commondir") => Role::Pointer,
            Some("config" | "config.worktree") => Role::Settings,
            _ => Role::Other,
        }
    }
}

fn is_dot_git(path: &Path) -> bool {
    path.file_name().is_some_and(|it| is_in_git(it.as_ref()))
}

/// A branch may be called `config`, and a worktree or submodule `hooks`.
fn is_in_use(change: &Rewritten) -> bool {
    let is_ref = |it: &Path| it.ends_with("refs") && is_in_git(it) && !it.join("HEAD").exists();
    let can_run = |it: &Version| it.is_present() && it.mode().is_none_or(|mode| mode & 0o111 != 0);
    !change.path.ancestors().skip(1).any(is_ref)
        && (change.role != Role::Other
            || change.path.parent().is_some_and(|it| it.ends_with(".git/hooks"))
            || can_run(&change.before)
            || can_run(&change.after))
}

/// Git makes these in every repository, and runs none.
fn is_sample(path: &Path) -> bool {
    path.extension().is_some_and(|it| it == "sample")
}

/// The files at or below `copy`, by the paths that they have at `real`.
fn files(real: &Path, copy: &Path) -> Files {
    paths(copy).filter_map(|it| Some((rebase(&it, copy, real), version(&it)?))).collect()
}

fn paths(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = walkdir::WalkDir::new(folder).follow_root_links(false).into_iter().flatten();
    entries.filter(|it| !it.file_type().is_dir() && !is_sample(it.path())).map(|it| it.into_path())
}

/// Follows no symlink, since a command that still runs could swap one in.
fn version(path: &Path) -> Option<Version> {
    disk::any_version(&Workspace::new("/").ok()?, path).ok().filter(Version::is_present)
}

fn write(path: &Path, version: &Version) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    match &version.content {
        Some(Content::Symlink { target }) => symlink(target, path),
        Some(Content::File { mode, .. }) if !version.is_large() => fs::write(path, &version.bytes)
            .and_then(|()| fs::set_permissions(path, fs::Permissions::from_mode(*mode))),
        _ => Err(io::ErrorKind::FileTooLarge.into()),
    }
}

fn rebase(path: &Path, from: &Path, to: &Path) -> PathBuf {
    to.components().chain(path.strip_prefix(from).unwrap_or(path).components()).collect()
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
