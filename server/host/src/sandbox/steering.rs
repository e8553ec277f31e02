//! Notices changes to the files that steer a tool and that no checkpoint holds: ignored ones, and git's own.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use countersign_core::limits::{STEERING_DEPTH, STEERING_ENTRIES};

use super::git::{Repositories, projects};
use crate::file_facts::{self, Stamp};

/// The files that steer a tool, at one moment, relative to the workspace.
#[derive(Clone, Debug, Default)]
pub struct SteeringFiles(BTreeMap<PathBuf, Stamp>);

impl SteeringFiles {
    /// Looks at the top of the workspace, and in its repositories. `steers` is given relative paths. Blocking.
    pub fn find(workspace: &Path, home: &Path, steers: impl Fn(&Path) -> bool) -> Self {
        let top = super::entries(workspace).filter(|entry| steers(entry.file_name().as_ref()));
        let of_git = Repositories::find(workspace, &projects(workspace), home).steering;
        let of_git = of_git.into_iter().filter(|path| path.starts_with(workspace));
        let walk = |root| {
            let entries = walkdir::WalkDir::new(root).max_depth(STEERING_DEPTH).sort_by_file_name();
            entries.into_iter().flatten().take(STEERING_ENTRIES)
        };
        let files = top.map(|entry| entry.path()).chain(of_git).flat_map(walk).filter(|entry| {
            !entry.path().is_dir() && entry.path().extension().is_none_or(|it| it != "sample")
        });
        let stamped = files.filter_map(|entry| {
            Some((
                entry.path().strip_prefix(workspace).ok()?.into(),
                file_facts::stamp(entry.path())?,
            ))
        });
        Self(stamped.collect())
    }

    /// The files that were added or changed. One that is gone steers nothing.
    pub fn changed_since<'a>(&'a self, earlier: &'a Self) -> impl Iterator<Item = &'a Path> {
        let changed = self.0.iter().filter(|(path, stamp)| earlier.0.get(*path) != Some(stamp));
        changed.map(|(path, _)| path.as_path())
    }
}
