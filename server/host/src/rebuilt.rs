//! Knows the folders that tools make again by themselves. Undo names them, and keeps nothing of them.

use std::path::Path;

use crate::git::Git;

const NAMES: &[&str] = &[
    "node_modules",
    "__pycache__",
    ".angular",
    ".dart_tool",
    ".gradle",
    ".next",
    ".nuxt",
    ".parcel-cache",
    ".stack-work",
    ".svelte-kit",
    ".turbo",
    ".zig-cache",
    "dist-newstyle",
];
/// A file by which a tool marks the folder as its own.
const MARKS: &[&str] = &["CACHEDIR.TAG", "pyvenv.cfg", "CMakeCache.txt"];
/// A folder's name, and the file beside it that makes it a build's.
const BESIDE: &[(&str, &str)] = &[
    ("target", "Cargo.toml"),
    ("target", "pom.xml"),
    ("build", "build.gradle"),
    ("build", "build.gradle.kts"),
    ("_build", "mix.exs"),
    ("_build", "dune-project"),
    (".build", "Package.swift"),
];

/// The folder need not exist yet. One with a tracked file in it never counts.
pub(crate) fn is_rebuilt(git: &Git, folder: &Path) -> bool {
    let is_beside = |(name, file): &(&str, &str)| {
        folder.ends_with(name) && folder.with_file_name(file).is_file()
    };
    let looks_so = NAMES.iter().any(|name| folder.ends_with(name))
        || BESIDE.iter().any(is_beside)
        || MARKS.iter().any(|mark| folder.join(mark).is_file());
    looks_so && !git.tracks(folder)
}

/// Whether a file at `path` would mark the folder that it is in.
pub(crate) fn is_mark(path: &Path) -> bool {
    MARKS.iter().any(|mark| path.ends_with(mark))
}
