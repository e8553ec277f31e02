//! Walks a tree that stands for the workspace, sorting what could land from what is ignored.

use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use countersign_core::change::{LeftOut, Why};
use countersign_core::limits;

use crate::git::{Git, Tracked};
use crate::ignores::{IGNORE_FILE, Rules};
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
/// does not bring in what the user keeps out, unless the draft's git is told to track it, as by `git mv`.
#[derive(Clone)]
pub(super) struct Ignores<'a> {
    git: &'a Git,
    workspace: &'a Path,
    tree: &'a Path,
    real: Rules,
    drafted: Rules,
    /// The top of the checkout, relative to the root, and the draft's own index for it.
    drafted_index: Option<(PathBuf, Arc<Tracked>)>,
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
    pub fn new(git: &'a Git, workspace: &'a Path, tree: &'a Path) -> Self {
        let rules = Rules::above(git, workspace);
        Self { git, workspace, tree, real: rules.clone(), drafted: rules, drafted_index: None }
    }

    /// The rules inside `folder`, given that these hold around it.
    pub fn within(&self, folder: &Path) -> Self {
        let in_root = |root: &Path| root.components().chain(folder.components()).collect();
        let (real, drafted): (PathBuf, PathBuf) = (in_root(self.workspace), in_root(self.tree));
        let has_own_file = drafted.join(IGNORE_FILE).symlink_metadata().is_ok();
        let source = if has_own_file { &drafted } else { &real };
        let drafted_index = match self.git.repository(&real) {
            Some(it) => {
                Some((folder.to_owned(), self.git.tracked(&it, &drafted.join(".git/index"))))
            }
            None => self.drafted_index.clone(),
        };
        Self {
            real: self.real.entering(&real).with_file_of(&real, &real),
            drafted: self.drafted.entering(&real).with_file_of(source, &real),
            drafted_index,
            ..*self
        }
    }

    pub fn class(&self, relative: &Path, is_folder: bool) -> Class {
        let absolute = self.workspace.join(relative);
        let is_tracked = self.drafted_index.as_ref().is_some_and(|(top, tracked)| {
            relative.strip_prefix(top).is_ok_and(|path| tracked.holds(path))
        });
        let ignores = |rules: &Rules| rules.ignores(&absolute, is_folder);
        if paths::is_in_git(relative) {
            Class::Git
        } else if !is_tracked && (ignores(&self.real) || ignores(&self.drafted)) {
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

    /// Visits everything under `folder` but the ordinary folders that hold something, which it enters. These rules must be
    /// those around it.
    pub fn walk(&self, root: &Path, folder: &Path, visit: &mut dyn FnMut(Result<Entry, LeftOut>)) {
        let inside = self.within(folder);
        match inside.list(root, folder) {
            Err(why) => visit(Err(LeftOut { path: folder.to_owned(), why })),
            Ok(entries) => entries.into_iter().for_each(|entry| match entry.class {
                Class::Ordinary if entry.metadata.is_dir() => {
                    let mut is_empty = true;
                    inside.walk(root, &entry.relative, &mut |found| {
                        is_empty = false;
                        visit(found)
                    });
                    if is_empty {
                        visit(Ok(entry))
                    }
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
