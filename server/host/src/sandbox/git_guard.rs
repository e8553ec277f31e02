//! Keeps a command's changes to git's settings and hooks from taking effect unseen.

use std::path::{Path, PathBuf};

use super::Mechanism;
use super::git::Repositories;
use super::layout::{Access, Layout};
use super::shadows::Shadows;

/// What a command could not do with git's files guarded as usual. It changes the real ones, which are put back afterwards.
#[derive(Clone, Default)]
pub struct Unguarded {
    /// Folders that it visibly removes or moves.
    pub removed: Vec<PathBuf>,
    /// Git is told to remove or move a nested checkout.
    pub nested: bool,
    /// It runs only git. That matters where nothing can make git's change to a mounted config for it.
    pub config: bool,
    /// Its writes are watched.
    pub is_watched: bool,
}

impl Layout {
    /// For a draft, whose `.git` never lands, and for an agent that shares its commands' sandbox.
    pub(super) fn protect_git(&mut self, repositories: &Repositories) {
        for path in &repositories.steering {
            self.make_hooks_folder(path);
            self.protect(path);
        }
    }

    pub(super) fn guard_git(
        &mut self,
        repositories: &Repositories,
        mechanism: Mechanism,
        shadows: &Shadows,
        unguarded: &Unguarded,
    ) {
        let own = repositories.markers.first().filter(|it| it.is_dir());
        let shared: Vec<&PathBuf> = own.into_iter().chain(&repositories.outside).collect();
        let is_nested = |path: &Path| {
            let mut inside = shared.iter().filter_map(|it| path.strip_prefix(it).ok());
            let is_checkouts =
                path.ends_with(".git") && repositories.markers.first().is_some_and(|it| it == path);
            !is_checkouts
                && inside.next().map_or(crate::paths::is_in_git(path), |it| {
                    it.starts_with("modules") || it.starts_with("worktrees")
                })
        };
        let is_removed = |path: &Path| {
            unguarded.removed.iter().any(|folder| path.starts_with(folder))
                || unguarded.nested && is_nested(path)
        };
        shadows.guard(repositories);
        for path in &repositories.steering {
            self.make_hooks_folder(path);
            let real = crate::paths::resolve(path).unwrap_or_else(|_| path.clone());
            if *self.access(&real) != Access::Write {
                continue;
            }
            let is_config = real.ends_with("config") || real.ends_with("config.worktree");
            let is_live = mechanism == Mechanism::Landlock
                || is_removed(&real)
                || is_config && unguarded.config && !unguarded.is_watched;
            match mechanism {
                _ if (is_live || !real.exists()) && unguarded.is_watched => {}
                _ if is_live || !real.exists() => shadows.remember(&real),
                Mechanism::Bubblewrap => match shadows.copy_of(&real) {
                    Ok(by) => self.set(real, Access::Replaced { by, writable: true }),
                    Err(_) => self.protect(&real),
                },
                _ => self.protect(&real),
            }
        }
        if let Some(Ok(folder)) = own.filter(|it| !is_removed(it)).map(|it| it.canonicalize()) {
            self.pin(folder);
        }
    }

    /// Only what exists can be mounted on, and an empty folder of hooks changes nothing.
    fn make_hooks_folder(&mut self, path: &Path) {
        if !path.ends_with(".git/hooks") || *self.access(path) != Access::Write {
            return;
        }
        match self.view.clone().zip(self.source(path)) {
            None => _ = std::fs::create_dir(path),
            Some((view, source)) if !path.exists() => {
                let _ = std::fs::create_dir(view.reach(&source));
                self.set(path, Access::HiddenFolder);
            }
            Some(_) => {}
        }
    }
}
