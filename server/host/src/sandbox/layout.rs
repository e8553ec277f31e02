//! What a confined program may do with each part of the file system, whatever mechanism enforces it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::mount_view::MountView;
use crate::paths;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    Agent,
    Command,
    /// No network, and no signals to other processes.
    ReadOnlyCommand,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Access {
    Read,
    Write,
    HiddenFolder,
    HiddenFile,
    /// The file cannot be read. Where the mechanism can do that, opening it gives this other file.
    StandIn(PathBuf),
    /// Something else appears at the path. Only bubblewrap can do this.
    Replaced {
        by: PathBuf,
        writable: bool,
    },
}

impl Access {
    pub fn shows_the_real_thing(&self) -> bool {
        matches!(self, Self::Read | Self::Write)
    }
}

/// Everything is readable and nothing writable, except as the rules say. The rule on the longest path wins.
#[derive(Clone, Debug)]
pub(super) struct Layout {
    pub purpose: Purpose,
    /// No network beyond a private loopback, and none at all where the mechanism has no such thing.
    pub offline: bool,
    /// No network beyond this machine. Only `sandbox-exec` does this.
    pub stays_local: bool,
    /// Other commands must not look into its processes.
    pub is_private: bool,
    /// Writable paths show what stands in for them here. Only bubblewrap can do this.
    pub view: Option<Arc<MountView>>,
    /// These are the real thing although the view covers them.
    bypassed: Vec<PathBuf>,
    /// Writable folders that must not be renamed, besides those around a rule.
    pins: Vec<PathBuf>,
    rules: BTreeMap<PathBuf, Access>,
}

impl Layout {
    pub fn new(purpose: Purpose) -> Self {
        Self {
            purpose,
            offline: false,
            stays_local: false,
            is_private: false,
            view: None,
            bypassed: Vec::new(),
            pins: Vec::new(),
            rules: BTreeMap::new(),
        }
    }

    /// Takes the path as it is.
    pub fn set(&mut self, path: impl Into<PathBuf>, access: Access) {
        self.rules.insert(path.into(), access);
    }

    /// Like the next two, this follows symlinks and ignores a path that does not exist.
    pub fn allow(&mut self, path: &Path, access: Access) {
        if let Some(real) = paths::existing(path) {
            self.set(real, access);
        }
    }

    pub fn hide(&mut self, path: &Path) {
        self.allow(path, if path.is_dir() { Access::HiddenFolder } else { Access::HiddenFile });
    }

    /// An overlay goes on showing a file that the user has removed, while a running command's sandbox has a mount on it.
    pub fn hide_if_removed(&mut self, path: &Path) {
        match self.in_view(path).and_then(|it| it.metadata().ok()) {
            Some(_) if path.exists() => {}
            Some(found) if found.is_dir() => self.set(path, Access::HiddenFolder),
            Some(_) => self.set(path, Access::HiddenFile),
            None => {}
        }
    }

    /// Takes away writing and never adds reading, so it is safe with a path that a project chose.
    pub fn protect(&mut self, path: &Path) {
        if let Some(real) = paths::existing(path)
            && *self.access(&real) == Access::Write
        {
            self.set(real, Access::Read);
        }
    }

    /// Opens the real folder, where the view would have given a copy.
    pub fn write_through(&mut self, folder: &Path) {
        self.bypassed.extend(folder.canonicalize());
        self.allow(folder, Access::Write);
    }

    /// Makes a write to `path` fail where the view would have taken it, and so kept it from the user.
    pub fn refuse_in_view(&mut self, path: &Path) {
        let real = paths::resolve(path).unwrap_or_else(|_| path.into());
        if self.source(&real).is_some() && *self.access(&real) == Access::Write {
            self.bypassed.push(real.clone());
            self.set(&real, if real.exists() { Access::Read } else { Access::HiddenFolder });
        }
    }

    pub fn pin(&mut self, folder: PathBuf) {
        self.pins.push(folder);
    }

    /// The rule on exactly this path.
    pub fn rule(&self, path: &Path) -> Option<&Access> {
        self.rules.get(path)
    }

    /// Whether it is in sight, or only missing, and cannot be written.
    pub fn is_read_only(&self, path: &Path) -> bool {
        *self.access(path) == Access::Read
            || *self.access(path) == Access::HiddenFolder
                && self.bypassed.iter().any(|it| path.starts_with(it))
    }

    pub fn shows_any_under(&self, folder: &Path) -> bool {
        self.all_rules()
            .any(|(path, access)| path.starts_with(folder) && access.shows_the_real_thing())
    }

    pub fn access(&self, path: &Path) -> &Access {
        path.ancestors().find_map(|ancestor| self.rules.get(ancestor)).unwrap_or(&Access::Read)
    }

    /// What a path would get without a rule of its own.
    pub fn inherited(&self, path: &Path) -> &Access {
        path.parent().map_or(&Access::Read, |parent| self.access(parent))
    }

    /// What is mounted at `path` if it is writable and not the real thing.
    pub fn source(&self, path: &Path) -> Option<PathBuf> {
        self.view
            .as_ref()?
            .source(path)
            .filter(|_| !self.bypassed.iter().any(|it| path.starts_with(it)))
    }

    /// Whether the view no longer has a path that a rule names. Mounting on it would bring it back.
    fn is_gone(&self, path: &Path) -> bool {
        self.in_view(path).is_some_and(|path| !path.exists())
    }

    /// How this process reaches what the view shows at `path`.
    fn in_view(&self, path: &Path) -> Option<PathBuf> {
        Some(self.view.as_ref()?.reach(&self.source(path)?))
    }

    /// Parents first.
    pub fn all_rules(&self) -> impl Iterator<Item = (&Path, &Access)> {
        self.rules.iter().map(|(path, access)| (path.as_path(), access))
    }

    /// The rules that change anything, parents first.
    pub fn rules(&self) -> impl Iterator<Item = (&Path, &Access)> {
        let present = self.all_rules().filter(|(path, _)| !self.is_gone(path));
        present.filter(|(path, access)| match access {
            Access::Write
                if self.view.as_ref().is_some_and(|it| it.sources.contains_key(*path))
                    || self.bypassed.iter().any(|it| it == path) =>
            {
                true
            }
            Access::Read | Access::Write => self.inherited(path) != *access,
            Access::HiddenFolder | Access::HiddenFile | Access::StandIn(_) => {
                match self.inherited(path) {
                    Access::Read | Access::Write => true,
                    Access::HiddenFolder | Access::HiddenFile | Access::StandIn(_) => false,
                    // The path is out of sight already, but may be needed as a safe place for mount points.
                    Access::Replaced { .. } => self.shows_any_under(path),
                }
            }
            Access::Replaced { .. } => true,
        })
    }

    /// Writable folders that must not be renamed, since a rule below them would then no longer apply to its path.
    pub fn pinned(&self) -> BTreeSet<&Path> {
        let rules = self.rules().filter(|(path, access)| match access {
            // An overlay refuses to rename a folder that has a real file in it.
            Access::HiddenFile | Access::StandIn(_) => self.source(path).is_none(),
            // A pinned folder is another mount, which git cannot move a file into. A copy goes along with its folder.
            Access::Replaced { writable, .. } => !writable,
            _ => true,
        });
        let parents = rules.flat_map(|(path, _)| path.ancestors().skip(1));
        let parents = parents.chain(self.pins.iter().map(PathBuf::as_path));
        parents
            .filter(|path| {
                *self.access(path) == Access::Write && *self.inherited(path) == Access::Write
            })
            .collect()
    }
}

#[cfg(test)]
impl Layout {
    /// A workspace with a repository, and hidden state that holds a writable cache.
    pub fn example(purpose: Purpose) -> Self {
        let mut layout = Self::new(purpose);
        layout.set("/home/u/app", Access::Write);
        layout.set("/home/u/app/.git/config", Access::Read);
        layout.set("/home/u/state", Access::HiddenFolder);
        layout.set("/home/u/state/cache", Access::Write);
        layout.set("/home/u/state/token", Access::HiddenFile);
        layout.set("/home/u/login.json", Access::HiddenFile);
        layout.set("/usr/bin", Access::Read);
        layout
    }
}
