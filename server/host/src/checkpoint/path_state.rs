//! What one path of the workspace holds, whatever its size and whether or not git ignores it.

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use countersign_core::change::{Changes, Content, FileChange, LeftOut, Why};
use countersign_core::structure::FolderChange;
use serde::{Deserialize, Serialize};

use super::Store;
use crate::disk::place::Found;
use crate::disk::{self, Cause};
use crate::file_facts::{self, Stamp};

/// A pipe, socket or device counts as nothing. This is a stored format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum PathState {
    Nothing,
    File(Content),
    /// With its mode.
    Folder(u32),
    NotKept(Why, Option<Stamp>),
}

impl Store {
    /// With `room`, which is how many bytes may still be added, a file is also kept. The store is its owner's alone and
    /// hidden from commands, so that holds for a secret file too.
    pub(crate) fn look(&self, relative: &Path, room: Option<&mut u64>) -> PathState {
        let absolute = self.workspace.root().join(relative);
        let not_kept = |why| PathState::NotKept(why, file_facts::stamp(&absolute));
        let size = match absolute.symlink_metadata() {
            Ok(found) if found.is_dir() => {
                return disk::folder_mode(&self.workspace, relative)
                    .map_or(PathState::Nothing, PathState::Folder);
            }
            Ok(found) => found.len(),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
                return PathState::Nothing;
            }
            Err(_) => 0,
        };
        if room.as_ref().is_some_and(|room| size > **room) {
            return not_kept(Why::NoRoom);
        }
        let found = match Found::of_any_size(&self.workspace, relative) {
            Ok(found) => found,
            Err(Cause::Folder | Cause::NotAFolder(_) | Cause::Special) => {
                return PathState::Nothing;
            }
            Err(_) => return not_kept(Why::Unreadable),
        };
        if let (Found::File(file), Some(room)) = (&found, room) {
            if self.must_not_keep(relative, &file.bytes) {
                return not_kept(Why::Secret);
            }
            match self.put_from(&file.digest(), file.source()) {
                Ok(false) => {}
                Ok(true) => {
                    *room -= size;
                    self.growth.fetch_add(size, Ordering::Relaxed);
                }
                Err(_) => return not_kept(Why::NotStored),
            }
        }
        found.content().map_or(PathState::Nothing, PathState::File)
    }
}

impl PathState {
    /// Adds what it took to get from this to `after`.
    pub fn compare(&self, after: &Self, path: PathBuf, changes: &mut Changes) {
        let file = |held: &Self| if let Self::File(it) = held { Some(it.clone()) } else { None };
        let folder = |held: &Self| if let Self::Folder(mode) = held { Some(*mode) } else { None };
        if let (Self::NotKept(why, _), _) | (_, Self::NotKept(why, _)) = (self, after) {
            changes.left_out.extend((self != after).then_some(LeftOut { path, why: *why }));
            return;
        }
        if folder(self) != folder(after) {
            let change =
                FolderChange { path: path.clone(), before: folder(self), after: folder(after) };
            changes.structure.folders.push(change);
        }
        if file(self) != file(after) {
            changes.files.push(FileChange {
                path,
                before: file(self),
                after: file(after),
                certain: true,
            });
        }
    }
}
