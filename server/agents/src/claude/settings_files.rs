//! Claude Code's settings files.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::launch::own_folder;
use crate::own_setup::Files;
use crate::settings::{in_file, text_in};
use crate::{ReadFile, Setting};

const SHARED: &str = ".claude/settings.json";
pub const LOCAL: &str = ".claude/settings.local.json";

pub fn of_user(setting: &Setting) -> Value {
    in_file(setting.read, &own_folder(&setting.home, &setting.environment).join("settings.json"))
}

/// The shared ones, then the local ones, which overrule them. Each is read when it is reached.
pub fn in_folder(read: ReadFile, folder: &Path) -> impl Iterator<Item = Value> {
    [SHARED, LOCAL].into_iter().map(move |name| in_file(read, &folder.join(name)))
}

/// Those that the CLI applies in the project, the weakest first.
pub fn of_project(files: &Files) -> Vec<Value> {
    let of_repository = repository(files).map(|folder| files.json(&folder.join(LOCAL)));
    in_folder(files.read, files.root).chain(of_repository).collect()
}

/// The top of the repository's main checkout, if that is not the project. The CLI keeps the local settings there.
pub fn repository(files: &Files) -> Option<PathBuf> {
    let top = *files.folders_from_checkout().first()?;
    let pointer = text_in(files.read, &top.join(".git"));
    let linked = pointer.strip_prefix("gitdir: ").and_then(|it| it.rsplit_once("/.git/worktrees/"));
    let main = linked.map_or(top.into(), |(main, _)| top.join(main));
    (main != files.root && !files.home.starts_with(&main)).then_some(main)
}
