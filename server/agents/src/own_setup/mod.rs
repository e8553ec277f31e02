//! Reads what a user has set up for an agent, and what a project has.

mod project;
pub mod rules;
pub mod servers;

use std::path::{Path, PathBuf};

pub use project::{ProjectSetup, ends_in};
use serde_json::Value;

use crate::{Environment, ListFolder, ReadFile, Setting, settings};

/// What the user can agree to bring along.
#[derive(Clone, Copy)]
pub struct OwnSetup {
    pub project: fn(&Files) -> ProjectSetup,
    /// What else trust changes, for the page that lists the project's set-up.
    pub with_trust: &'static str,
    pub allow_rules: fn(&Files) -> Vec<AllowRule>,
}

pub struct AllowRule {
    /// As it is written.
    pub text: String,
    /// The project's local settings, if it is from those. They may have come with the project.
    pub local_file: Option<&'static str>,
    /// The kind and the pattern of the rule that means the same, if there is one.
    pub meaning: Option<(&'static str, String)>,
}

/// Where an agent's settings are found.
pub struct Files<'a> {
    pub root: &'a Path,
    pub home: &'a Path,
    pub environment: &'a Environment,
    pub read: ReadFile,
    pub list: ListFolder,
}

impl<'a> Files<'a> {
    /// In a draft too, the settings that count are the real project's.
    pub fn of(setting: &'a Setting) -> Self {
        let Setting { origin: root, home, environment, read, list, .. } = setting;
        Self { root, home, environment, read: *read, list: *list }
    }

    /// A path in the project. There is none in the home folder, where the same paths are the user's own.
    pub fn in_project(&self, path: &str) -> Option<PathBuf> {
        (self.root != self.home).then(|| self.root.join(path))
    }

    /// The folders from the top of the project's git checkout down to the project, in which an agent looks for settings.
    pub fn folders_from_checkout(&self) -> Vec<&'a Path> {
        let mut folders =
            Vec::from_iter(self.root.ancestors().take_while(|it| !self.home.starts_with(it)));
        let is_top = |folder: &&Path| (self.list)(folder).iter().any(|it| it.ends_with(".git"));
        folders.truncate(folders.iter().position(is_top).unwrap_or(0) + 1);
        folders.reverse();
        folders
    }

    pub fn json(&self, file: &Path) -> Value {
        settings::in_file(self.read, file)
    }

    /// A file that is missing or does not parse is null.
    pub fn toml(&self, file: &Path) -> Value {
        toml::from_str(&settings::text_in(self.read, file)).unwrap_or_default()
    }

    /// The files in a folder whose names end so, in order.
    pub fn ending_in(&self, folder: &Path, extension: &str) -> Vec<PathBuf> {
        let mut files = (self.list)(folder);
        files.retain(|file| file.extension().is_some_and(|it| it == extension));
        files.sort();
        files
    }
}
