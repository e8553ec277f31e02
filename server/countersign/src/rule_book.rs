//! A project's stored rules, which every window and the command line share.

use std::path::{Path, PathBuf};

use countersign_core::change::Digest;
use countersign_host::paths;
use countersign_host::shared_file::{self, Shared};
use countersign_policy::rules::{Pattern, Rule};
use serde::{Deserialize, Serialize};

use crate::failure::{Result, fail};

pub struct RuleBook {
    pub file: PathBuf,
}

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    rules: Vec<Entry>,
}

impl Shared for Stored {
    const FORMAT: u32 = 1;
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub rule: Rule,
    /// The one conversation that it applies to, or `None` for the whole project.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conversation: Option<String>,
}

impl Entry {
    pub fn id(&self) -> String {
        let named = format!("{} {}", self.conversation.as_deref().unwrap_or_default(), self.rule);
        Digest::of(named.as_bytes()).to_string()[..8].to_owned()
    }
}

impl RuleBook {
    pub fn all(&self) -> Result<Vec<Entry>> {
        Ok(shared_file::load::<Stored>(&self.file)?.content.rules)
    }

    /// The project's rules, and those of this conversation.
    pub fn in_force(&self, conversation: Option<&str>) -> Result<Vec<Entry>> {
        let mut entries = self.all()?;
        entries
            .retain(|it| it.conversation.is_none() || it.conversation.as_deref() == conversation);
        Ok(entries)
    }

    /// Says that the file is damaged, and its backup is used.
    pub fn warning(&self) -> Result<Option<String>> {
        Ok(shared_file::load::<Stored>(&self.file)?.warning)
    }

    pub fn add(&self, entries: &[Entry]) -> Result<()> {
        self.update(|rules| {
            rules.retain(|stored| !entries.contains(stored));
            rules.extend_from_slice(entries);
        })
    }

    pub fn revoke(&self, id: &str) -> Result<Entry> {
        let removed = self.update(|rules| {
            rules.iter().position(|entry| entry.id() == id).map(|at| rules.remove(at))
        })?;
        match removed {
            Some(entry) => Ok(entry),
            None => fail!(
                "There is no rule `{id}`. `countersign rules` lists them; one from a config file is removed there."
            ),
        }
    }

    pub fn forget(&self, conversation: &str) -> Result<()> {
        let is_its = |entry: &Entry| entry.conversation.as_deref() == Some(conversation);
        if self.all()?.iter().any(is_its) {
            self.update(|rules| rules.retain(|entry| !is_its(entry)))?;
        }
        Ok(())
    }

    fn update<R>(&self, change: impl FnOnce(&mut Vec<Entry>) -> R) -> Result<R> {
        Ok(shared_file::update(&self.file, |stored: &mut Stored| change(&mut stored.rules))?)
    }
}

/// A pattern as a person types it. The gate compares real paths, so a folder is resolved.
pub fn parse_pattern(kind: &str, text: &str, root: &Path) -> Result<Pattern> {
    let mut pattern = Pattern::parse(kind, text, root)?;
    if let Pattern::Edit { folder } | Pattern::Read { folder } = &mut pattern {
        *folder = paths::resolve(folder).unwrap_or_else(|_| folder.clone());
    }
    Ok(pattern)
}
