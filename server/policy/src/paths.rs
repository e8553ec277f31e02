//! Comparisons of paths and names that never touch the disk.

use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};

use countersign_core::visible;

/// Removes `.` and `..` as if no folder on the way were a symlink.
pub fn normalise(path: &Path) -> PathBuf {
    let mut normal = PathBuf::with_capacity(path.as_os_str().len());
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
    let lower = |name: &OsStr| {
        let mut bytes = Vec::<u8>::new();
        for chunk in name.as_encoded_bytes().utf8_chunks() {
            bytes.extend(chunk.valid().to_lowercase().as_bytes());
            bytes.extend(chunk.invalid());
        }
        bytes
    };
    let is_alike = |a: &OsStr, b: &OsStr| match a.is_ascii() && b.is_ascii() {
        true => a.eq_ignore_ascii_case(b),
        false => lower(a) == lower(b),
    };
    let (path, folder) = (normalise(path), normalise(folder));
    let mut names = path.iter();
    folder.iter().all(|it| names.next().is_some_and(|name| is_alike(name, it)))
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
