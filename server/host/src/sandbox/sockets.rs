//! Finds the Unix sockets to hide. A read-only mount does not stop `connect`, and an editor would act for the caller.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

/// Variables that hold the address of an editor or terminal. A final `*` stands for any ending.
pub(crate) const EDITOR_VARIABLES: &[&str] = &[
    "NVIM",
    "NVIM_LISTEN_ADDRESS",
    "VSCODE_IPC_HOOK*",
    "VSCODE_GIT_IPC_HANDLE",
    "EMACS_SOCKET_NAME",
];

pub(crate) fn matches(pattern: &str, name: &OsStr) -> bool {
    pattern
        .strip_suffix('*')
        .map_or(name == pattern, |start| name.as_bytes().starts_with(start.as_bytes()))
}

/// The sockets of the editor that started this process.
pub(super) fn of_editor() -> Vec<PathBuf> {
    let is_editor = |name: &OsString| EDITOR_VARIABLES.iter().any(|pattern| matches(pattern, name));
    std::env::vars_os().filter(|(name, _)| is_editor(name)).map(|(_, path)| path.into()).collect()
}

/// The paths of the sockets bound in this network namespace.
pub(super) fn bound() -> BTreeSet<PathBuf> {
    let table = std::fs::read("/proc/net/unix").unwrap_or_default();
    let paths = table.split(|byte| *byte == b'\n').filter_map(|row| {
        let before_path = row.windows(2).position(|pair| pair == b" /")?;
        Some(OsStr::from_bytes(&row[before_path + 1..]).into())
    });
    paths.collect()
}

pub(super) fn is_socket(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.file_type().is_socket())
}
