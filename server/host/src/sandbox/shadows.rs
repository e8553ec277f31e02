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
    /// Every file and folder that a command's sandbox has taken for git's.
    guarded: Mutex<BTreeSet<PathBuf>>,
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
    pub before: Version,
    pub after: Version,
    /// The real file holds `after`.
    pub is_live: bool,
}

impl Shadows {
    pub(super) fn new(folder: PathBuf) -> Self {
        Self(Arc::new(Shared { folder, shadows: Mutex::default(), guarded: Mutex::default() }))
    }

    /// Whether a file at this path could make git run a program. This one does not block.
    pub fn guards(&self, path: &Path) -> bool {
        let (names, guarded) =
            (["config", "config.worktree", "commondir", ".git"], lock(&self.0.guarded));
        let is_gits = is_in_git(path)
            && (names.iter().any(|it| path.ends_with(it)) || path.iter().any(|it| it == "hooks"));
        (is_gits || path.ancestors().any(|it| guarded.contains(it))) && !is_sample(path)
    }

    pub(super) fn guard(&self, paths: &[PathBuf]) {
        lock(&self.0.guarded).extend(paths.iter().cloned());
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

    /// What has changed since the last call. `watched` has the real files that a watch saw change, with what they held.
    pub fn collect(&self, watched: impl IntoIterator<Item = (PathBuf, Version)>) -> Vec<Rewritten> {
        let live = |(path, before): (PathBuf, Version)| Rewritten {
            after: version(&path).unwrap_or_default(),
            path,
            before,
            is_live: true,
        };
        let mut found: Vec<_> =
            watched.into_iter().map(live).filter(|it| is_in_use(&it.path)).collect();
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
            found.extend(all.into_iter().map(|(path, before, after)| Rewritten {
                path,
                before,
                after,
                is_live,
            }));
            !is_live
        });
        found.retain(|it| it.before != it.after);
        found
    }
}

/// A branch may be called `config`, and git reads one only beside a `HEAD`.
fn is_in_use(path: &Path) -> bool {
    let is_ref = |it: &Path| it.ends_with("refs") && is_in_git(it) && !it.join("HEAD").exists();
    !path.ancestors().skip(1).any(is_ref)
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
