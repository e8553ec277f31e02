//! Claude Code's settings files.

use std::path::Path;

use serde_json::Value;

use super::launch::own_folder;
use crate::settings::in_file;
use crate::{ReadFile, Setting};

pub fn of_user(setting: &Setting) -> Value {
    in_file(setting.read, &own_folder(&setting.home, &setting.environment).join("settings.json"))
}

/// The shared ones, then the local ones, which overrule them. Each is read when it is reached.
pub fn of_project(read: ReadFile, root: &Path) -> impl Iterator<Item = Value> {
    ["settings.json", "settings.local.json"]
        .into_iter()
        .map(move |name| in_file(read, &root.join(".claude").join(name)))
}
