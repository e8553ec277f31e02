//! Walks a tree that stands for the workspace, sorting what could land from what is ignored.

use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};

use countersign_core::change::{LeftOut, Why};
use countersign_core::limits;

use crate::checkpoint::ignores::Rules;
use crate::disk::place::open_folder;
use crate::paths;

/// The paths, relative to the root, that a draft may have changed.
#[derive(Default)]
pub(super) struct Touched {
    pub written: Vec<PathBuf>,
    pub deleted: Vec<PathBuf>,
    pub left_out: Vec<LeftOut>,
    pub git: Vec<PathBuf>,
}

/// A file lands only if neither the workspace's rules nor the draft's ignore it. So editing `.gitignore` in the draft
/// cannot bring in what the user keeps out.
#[derive(Clone)]
pub(super) struct Ignores<'a> {
    workspace: &'a Path,
    tree: &'a Path,
    real: Rules,
    drafted: Rules,
}

pub(super) struct Entry {
    pub relative: PathBuf,
    pub metadata: Metadata,
    pub class: Class,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Class {
    Ordinary,
    Ignored,
    Git,
}

impl<'a> Ignores<'a> {
    /// `tree` holds the draft's files, or those of them that differ.
    pub fn new(workspace: &'a Path, tree: &'a Path) -> Self {
        let rules = Rules::above(workspace);
        Self { workspace, tree, real: rules.clone(), drafted: rules }
    }

    /// The rules inside `folder`, given that these hold around it.
    pub fn within(&self, folder: &Path) -> Self {
        let (real, drafted) = (self.workspace.join(folder), self.tree.join(folder));
        let add = |rules: &Rules, from: &Path, holds: &dyn Fn(&OsStr) -> bool| {
            open_folder(rustix::fs::CWD, from.as_os_str()).map_or_else(
                |_| rules.clone(),
                |descriptor| rules.within(&descriptor, &real, holds),
            )
        };
        let is_kept = |name: &OsStr| drafted.join(name).symlink_metadata().is_err();
        Self {
            real: add(&self.real, &real, &|_| true),
            drafted: add(&add(&self.drafted, &real, &is_kept), &drafted, &|_| true),
            ..*self
        }
    }

    pub fn class(&self, relative: &Path, is_folder: bool) -> Class {
        let absolute = self.workspace.join(relative);
        if paths::is_in_git(relative) {
            Class::Git
        } else if [&self.real, &self.drafted].iter().any(|it| it.ignores(&absolute, is_folder)) {
            Class::Ignored
        } else {
            Class::Ordinary
        }
    }

    /// The entries of `folder` under `root`, by these rules, which must be those inside it.
    pub fn list(&self, root: &Path, folder: &Path) -> Result<Vec<Entry>, Why> {
        if folder.iter().count() > limits::WALK_DEPTH {
            return Err(Why::TooDeep);
        }
        let entries = fs::read_dir(root.join(folder)).map_err(|_| Why::Unreadable)?;
        let sorted = entries.flatten().filter_map(|entry| {
            let (relative, metadata) = (folder.join(entry.file_name()), entry.metadata().ok()?);
            Some(Entry { class: self.class(&relative, metadata.is_dir()), relative, metadata })
        });
        Ok(sorted.collect())
    }

    /// Visits everything under `folder` but the ordinary folders, which it enters. These rules must be those around it.
    pub fn walk(&self, root: &Path, folder: &Path, visit: &mut dyn FnMut(Result<Entry, LeftOut>)) {
        let inside = self.within(folder);
        match inside.list(root, folder) {
            Err(why) => visit(Err(LeftOut { path: folder.to_owned(), why })),
            Ok(entries) => entries.into_iter().for_each(|entry| match entry.class {
                Class::Ordinary if entry.metadata.is_dir() => {
                    inside.walk(root, &entry.relative, visit)
                }
                _ => visit(Ok(entry)),
            }),
        }
    }
}

impl Entry {
    /// Not a pipe, socket or device.
    pub fn can_land(&self) -> bool {
        self.metadata.is_file() || self.metadata.is_symlink()
    }
}

/// Whether a `.git` has a changed branch, tag or stash. Merely running `git status` rewrites the index.
pub(super) fn history_changed(git: &Path, is_changed: impl Fn(&Metadata) -> bool) -> bool {
    ["HEAD", "packed-refs", "refs", "reftable"]
        .iter()
        .any(|it| any_file(&git.join(it), &is_changed))
}

pub(super) fn any_file(path: &Path, wanted: impl Fn(&Metadata) -> bool) -> bool {
    let entries = walkdir::WalkDir::new(path).follow_root_links(false).into_iter().flatten();
    entries.flat_map(|entry| entry.metadata()).any(|found| !found.is_dir() && wanted(&found))
}
