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
    ".venv",
    ".zig-cache",
    "dist-newstyle",
];
/// A file by which a tool marks the folder as its own.
const MARKS: &[&str] = &["CACHEDIR.TAG", "pyvenv.cfg", "CMakeCache.txt"];
const IN_A_VENV: &str =
    "bin etc include lib lib64 man share pyvenv.cfg CACHEDIR.TAG .gitignore .lock";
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
        || MARKS.iter().any(|mark| folder.join(mark).is_file() && is_mark(&folder.join(mark)));
    looks_so && !git.tracks(folder)
}

/// Whether a file at `path` would mark the folder that it is in. `cmake .` and `python -m venv .` put theirs among the source.
pub(crate) fn is_mark(path: &Path) -> bool {
    let entries =
        || path.parent().and_then(|it| it.read_dir().ok()).into_iter().flatten().flatten();
    match path.file_name().and_then(|name| name.to_str()) {
        Some("CMakeCache.txt") => !path.with_file_name("CMakeLists.txt").exists(),
        Some("pyvenv.cfg") => {
            path.ends_with("venv/pyvenv.cfg")
                || entries().all(|it| IN_A_VENV.split(' ').any(|name| it.file_name() == name))
        }
        name => name.is_some_and(|name| MARKS.contains(&name)),
    }
}
