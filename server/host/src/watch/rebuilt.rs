//! Which of the folders that a watch meets are rebuilt ones.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use countersign_core::scope::Scope;

use crate::checkpoint::Store;
use crate::rebuilt::is_rebuilt;

/// Paths are as the scope names them. An answer holds for the whole watch, so a folder stays what it was while it is
/// being removed, and a command cannot give up a folder of the user's by putting a mark in it.
#[derive(Clone)]
pub(super) struct Rebuilt {
    store: Arc<Store>,
    scope: Scope,
    known: Arc<Mutex<HashMap<PathBuf, bool>>>,
}

impl Rebuilt {
    pub fn new(store: Arc<Store>, scope: Scope) -> Self {
        Self { store, scope, known: Arc::default() }
    }

    /// The outermost such folder that is `path`, or holds it. With `is_new_folder`, a folder is about to be made there.
    pub fn around<'a>(&self, path: &'a Path, is_new_folder: bool) -> Option<&'a Path> {
        let bytes = path.as_os_str().as_bytes();
        let ends = (1..=bytes.len()).filter(|end| bytes.get(*end).is_none_or(|it| *it == b'/'));
        let folders = ends.map(|end| Path::new(OsStr::from_bytes(&bytes[..end])));
        let is_inside =
            |it: &&Path| it.is_relative() || it.parent().is_some_and(|it| self.scope.holds(it));
        folders.filter(is_inside).find(|folder| {
            let known = self.known().get(*folder).copied();
            known.unwrap_or_else(|| {
                let is_folder =
                    || self.absolute(folder).symlink_metadata().is_ok_and(|it| it.is_dir());
                (*folder != path || is_new_folder || is_folder())
                    && self.set(folder, is_rebuilt(self.store.git(), &self.absolute(folder)))
            })
        })
    }

    /// For a folder that is being made or moved there.
    pub fn set(&self, folder: &Path, is_rebuilt: bool) -> bool {
        self.known().insert(folder.into(), is_rebuilt);
        is_rebuilt
    }

    fn absolute(&self, relative: &Path) -> PathBuf {
        self.scope.root.join(relative)
    }

    fn known(&self) -> MutexGuard<'_, HashMap<PathBuf, bool>> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
