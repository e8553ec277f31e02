//! Paths as an agent's own tools read them.

use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};

use crate::Environment;

/// Removes `..` without looking at symlinks, as the agents do.
pub fn locate(path: impl AsRef<Path>, cwd: &Path) -> PathBuf {
    cwd.join(path).components().fold(PathBuf::new(), |mut located, component| {
        match component {
            Component::ParentDir => drop(located.pop()),
            other => located.push(other),
        }
        located
    })
}

pub fn inside(folder: &Path, names: &[&str]) -> Vec<PathBuf> {
    names.iter().map(|name| folder.join(name)).collect()
}

/// The folder that a variable names, if it is set to an absolute path.
pub fn folder_in(environment: &Environment, variable: &str) -> Option<PathBuf> {
    environment.get(OsStr::new(variable)).map(PathBuf::from).filter(|folder| folder.is_absolute())
}

/// The path as one word of a shell script. One that cannot be spelled names no file.
pub fn quoted(path: &Path) -> String {
    shlex::try_quote(&path.to_string_lossy()).map_or_else(|_| "''".into(), Into::into)
}
