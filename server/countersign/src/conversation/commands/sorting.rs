//! Sorts a command's change to one of git's files into what is harmless and what the user decides on. Every call blocks.

use std::collections::BTreeSet;
use std::path::Path;

use countersign_core::review::File;
use countersign_core::scope::Scope;
use countersign_core::version::Version;
use countersign_core::visible;
use countersign_host::sandbox::{Rewritten, Role, Shadows};
use countersign_host::{file_facts, paths};
use countersign_policy::git_settings::{self, Change, values};

use crate::project::Project;

/// One edit.
pub struct Step {
    pub file: File,
    /// Why the user decides on it. With none, it is harmless.
    pub warning: Option<String>,
}

/// The command whose changes they are taken to be.
#[derive(Clone, Default)]
pub struct Author {
    pub line: String,
    /// Its words, if the user approved it.
    pub seen_words: Vec<String>,
}

pub struct Sorter<'a> {
    pub project: &'a Project,
    pub scope: &'a Scope,
    pub shadows: &'a Shadows,
    pub author: &'a Author,
}

impl Sorter<'_> {
    /// The edit that leaves the real file with the harmless part of a change, and the one that offers the rest.
    pub fn steps(&self, mut change: Rewritten) -> Vec<Step> {
        if let Some(versions) = self.on_top_of_the_users(&change) {
            (change.before, change.after) = versions;
        }
        let (harmless, danger) = self.harmless_part(&change);
        let (Rewritten { path, before, after, is_live, .. }, root) = (change, self.project.root());
        let name = path.strip_prefix(root).unwrap_or(&path);
        let edit = |from: &Version, to: &Version, warning| {
            let file = File::new(root, name.into(), None, from.clone(), to.clone());
            (from != to).then_some(Step { file, warning })
        };
        let who = match &*self.author.line {
            "" => "A command".to_owned(),
            line => format!("`{}`", visible::headline(line, 80)),
        };
        let warning = format!("{who} made this change, and it is held back: {danger}.");
        let on_disk = if is_live { &after } else { &before };
        [edit(on_disk, &harmless, None), edit(&harmless, &after, Some(warning))]
            .into_iter()
            .flatten()
            .collect()
    }

    /// The real settings and the same change to them, if they have changed since the command got its copy. Git adds at the
    /// end, so a merge by lines would conflict.
    fn on_top_of_the_users(&self, change: &Rewritten) -> Option<(Version, Version)> {
        let Rewritten { path, before, after, role: Role::Settings, is_live: false } = change else {
            return None;
        };
        let (git, mode) = (&self.project.git, before.mode().filter(|_| after.is_present())?);
        let now = file_facts::contents(path).filter(|now| *now != *before.bytes)?;
        let (old, new) = (git.settings_in(&before.bytes)?, git.settings_in(&after.bytes)?);
        let keys = BTreeSet::from_iter(old.iter().chain(&new).map(|(key, _)| key.as_str()));
        let keys = keys.into_iter().map(|key| (key, values(&new, key)));
        let changed = Vec::from_iter(keys.filter(|(key, set)| *set != values(&old, key)));
        let merged = git.with_settings(&now, &changed)?;
        Some((Version::file(now, mode), Version::file(merged, mode)))
    }

    /// The file with that part alone, and a clause on the rest.
    fn harmless_part(&self, change: &Rewritten) -> (Version, String) {
        let Rewritten { path, role, before, after, .. } = change;
        let none = |danger: &str| (before.clone(), danger.to_owned());
        let all = (after.clone(), String::new());
        match (after.mode(), role) {
            _ if !after.is_present() => {
                match path.ends_with(".git") || has_lost_its_repository(path) {
                    true => all,
                    false => none("git would then work without that hook or those settings"),
                }
            }
            (Some(mode), Role::Settings) => match self.without_held_keys(change) {
                Some((text, danger)) => (Version::file(text, mode), danger),
                None => none("git cannot read these settings"),
            },
            (Some(_), Role::Pointer) => {
                let is_known = |it: &Path| self.shadows.knows(it);
                let target =
                    after.text().and_then(|it| git_settings::usual_target(path, &it, is_known));
                match target.is_some_and(|it| paths::resolve(&it).is_ok_and(|real| real == it)) {
                    true => all,
                    false => none("it makes git take its settings and hooks from somewhere else"),
                }
            }
            _ => none(
                "git would run it, or take settings from it, outside the sandbox and without asking",
            ),
        }
    }

    fn without_held_keys(&self, change: &Rewritten) -> Option<(Vec<u8>, String)> {
        let (git, text) = (&self.project.git, &change.after.bytes);
        let (before, after) =
            (git.settings_in(&change.before.bytes).unwrap_or_default(), git.settings_in(text)?);
        let whole = Change {
            file: &change.path,
            before: &before,
            after: &after,
            is_new: !change.before.is_present() && change.path.ends_with("config"),
            seen_words: &self.author.seen_words,
            scope: self.scope,
        };
        let keys = whole.held_keys();
        if keys.is_empty() {
            return Some((text.to_vec(), String::new())).filter(|_| !change.after.is_large());
        }
        let earlier = Vec::from_iter(keys.iter().map(|key| (*key, values(&before, key))));
        let text = git.with_settings(text, &earlier)?;
        Change { after: &git.settings_in(&text)?, ..whole }.held_keys().is_empty().then_some(())?;
        let names = visible::list(keys.iter().map(|key| format!("`{key}`")));
        Some((text, format!("{names} {}", git_settings::danger(keys.into_iter()))))
    }
}

/// Whether a file went because the folder that it served did.
fn has_lost_its_repository(file: &Path) -> bool {
    let is_beside_head = |it: &Path| {
        it.ends_with("hooks") && !it.join("HEAD").exists() && it.with_file_name("HEAD").exists()
    };
    file.parent().is_some_and(|it| !it.exists()) && !file.ancestors().any(is_beside_head)
}
