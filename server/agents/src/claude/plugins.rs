//! The user's installed plugins, and what each declares.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::launch::own_folder;
use crate::Setting;
use crate::settings::{fields, in_file, list, text};

const MANIFEST: &str = ".claude-plugin/plugin.json";

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Plugin {
    pub root: PathBuf,
    pub data: PathBuf,
}

/// The name and the record of each install.
fn installs(setting: &Setting) -> Vec<(String, Value)> {
    let file =
        own_folder(&setting.home, &setting.environment).join("plugins/installed_plugins.json");
    let installed = in_file(setting.read, &file);
    let named = |(name, all): (&String, &Value)| {
        Vec::from_iter(list(all).iter().map(|it| (name.clone(), it.clone())))
    };
    fields(&installed["plugins"]).flat_map(named).collect()
}

fn folder((_, install): (String, Value)) -> Option<PathBuf> {
    Some(PathBuf::from(text(&install["installPath"]))).filter(|it| it.is_absolute())
}

pub fn installed(setting: &Setting) -> Vec<PathBuf> {
    installs(setting).into_iter().filter_map(folder).collect()
}

/// Those that are switched on for this project by `settings`, of which a later one overrules an earlier one. A plugin
/// among the skills of one of the `folders` is on unless they switch it off.
pub fn enabled(setting: &Setting, settings: &[Value], folders: &[PathBuf]) -> Vec<Plugin> {
    let switch =
        |name: &str| settings.iter().rev().find_map(|it| it["enabledPlugins"][name].as_bool());
    let mut installs = installs(setting);
    installs.retain(|(name, install)| {
        switch(name) == Some(true)
            && install["projectPath"].as_str().is_none_or(|it| setting.origin.starts_with(it))
    });
    installs.dedup_by(|(one, _), (other, _)| one == other);
    for root in folders.iter().flat_map(|it| (setting.list)(&it.join("skills"))) {
        let manifest = in_file(setting.read, &root.join(MANIFEST));
        let name = manifest["name"].as_str().map(|it| format!("{it}@skills-dir"));
        let name = name.filter(|it| switch(it) != Some(false));
        installs.extend(name.map(|it| (it, json!({ "installPath": root.to_string_lossy() }))));
    }
    let data = own_folder(&setting.home, &setting.environment).join("plugins/data");
    let plugin = |install: (String, Value)| {
        let data =
            data.join(install.0.replace(|it: char| !it.is_ascii_alphanumeric() && it != '_', "-"));
        Some(Plugin { root: folder(install)?, data })
    };
    installs.into_iter().filter_map(plugin).collect()
}

/// A plugin has its configs in `file`, or under `field` in its manifest, or in the files named there.
pub fn declared(
    setting: &Setting,
    plugin: &Path,
    field: &str,
    file: &str,
) -> impl Iterator<Item = Value> + use<> {
    let declared = &in_file(setting.read, &plugin.join(MANIFEST))[field];
    let config = |entry: &Value| {
        entry
            .as_str()
            .map_or_else(|| entry.clone(), |name| in_file(setting.read, &plugin.join(name)))
    };
    Vec::from_iter(list(declared).iter().chain([declared, &file.into()]).map(config)).into_iter()
}
