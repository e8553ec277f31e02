//! Comparisons of paths and names that never touch the disk.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Component, Path, PathBuf};

use countersign_core::visible;

/// Removes `.` and `..` as if no folder on the way were a symlink.
pub fn normalise(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(normal.pop()),
            other => normal.push(other),
        }
    }
    normal
}

/// Whether some `..` in the path leaves a folder of which `is_meant` holds.
pub(crate) fn climbs_out_of(path: &Path, is_meant: impl Fn(&Path) -> bool) -> bool {
    let mut reached = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir if is_meant(&reached) => return true,
            Component::ParentDir => drop(reached.pop()),
            other => reached.push(other),
        }
    }
    false
}

/// Whether `path` is `folder` or lies beneath it. This is the test for granting something.
pub(crate) fn is_under(path: &Path, folder: &Path) -> bool {
    normalise(path).starts_with(folder)
}

/// Whether the path is under the folder, ignoring case as macOS does. This is the test for withholding something.
pub(crate) fn may_be_under(path: &Path, folder: &Path) -> bool {
    let lower = |path: &Path| {
        let mut bytes = Vec::new();
        for chunk in normalise(path).as_os_str().as_encoded_bytes().utf8_chunks() {
            bytes.extend(chunk.valid().to_lowercase().as_bytes());
            bytes.extend(chunk.invalid());
        }
        PathBuf::from(OsString::from_vec(bytes))
    };
    lower(path).starts_with(lower(folder))
}

/// The last component of a program's path.
pub(crate) fn base_name(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or(word)
}

/// Whether `word` is in a table's space-separated `list`.
pub(crate) fn listed(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|entry| entry == word)
}

/// `path` as a message shows it: relative when it is inside the workspace.
pub(crate) fn shown(path: &Path, workspace: &Path) -> String {
    match path.strip_prefix(workspace) {
        Ok(relative) if relative.as_os_str().is_empty() => ".".to_owned(),
        Ok(relative) => visible::path(relative),
        Err(_) => visible::path(path),
    }
}
