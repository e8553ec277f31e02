//! A project's rules. Every window and the command line share the stored ones.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use countersign_core::change::Digest;
use countersign_host::paths;
use countersign_host::shared_file::{self, Shared};
use countersign_policy::rules::{Effect, Pattern, Rule};
use countersign_protocol::RuleScope;
use serde::{Deserialize, Serialize};

use crate::failure::{Result, fail};
use crate::setup::lock;

pub struct RuleBook {
    pub file: PathBuf,
    /// The rules for one turn. They are never stored, so none can outlive a crash.
    passing: Mutex<Vec<Entry>>,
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
    /// The one turn of that conversation that it applies to.
    #[serde(skip)]
    pub turn: Option<u32>,
}

impl Entry {
    pub fn for_project(rule: Rule) -> Self {
        Self { rule, conversation: None, turn: None }
    }

    pub fn scope(&self) -> RuleScope {
        match (&self.conversation, self.turn) {
            (_, Some(_)) => RuleScope::Turn,
            (Some(_), None) => RuleScope::Conversation,
            (None, None) => RuleScope::Project,
        }
    }

    pub fn id(&self) -> String {
        let named = format!("{} {}", self.conversation.as_deref().unwrap_or_default(), self.rule);
        let named = self.turn.map(|turn| format!("{turn} {named}")).unwrap_or(named);
        Digest::of(named.as_bytes()).to_string()[..8].to_owned()
    }
}

impl RuleBook {
    pub fn new(file: PathBuf) -> Self {
        Self { file, passing: Mutex::default() }
    }

    /// The stored ones.
    pub fn all(&self) -> Result<Vec<Entry>> {
        Ok(shared_file::load::<Stored>(&self.file)?.content.rules)
    }

    /// The project's rules, and those of this conversation.
    pub fn in_force(&self, conversation: Option<&str>) -> Result<Vec<Entry>> {
        let mut entries = self.all()?;
        entries.extend(lock(&self.passing).iter().cloned());
        entries
            .retain(|it| it.conversation.is_none() || it.conversation.as_deref() == conversation);
        Ok(entries)
    }

    /// Says that the file is damaged, and its backup is used.
    pub fn warning(&self) -> Result<Option<String>> {
        Ok(shared_file::load::<Stored>(&self.file)?.warning)
    }

    pub fn add(&self, entries: &[Entry]) -> Result<()> {
        let (passing, lasting): (Vec<_>, Vec<_>) =
            entries.iter().cloned().partition(|it| it.turn.is_some());
        let add = |rules: &mut Vec<Entry>, new: Vec<Entry>| {
            rules.retain(|known| !new.contains(known));
            rules.extend(new);
        };
        if !lasting.is_empty() {
            self.update(|rules| add(rules, lasting))?;
        }
        add(&mut lock(&self.passing), passing);
        Ok(())
    }

    /// Drops the rules that were for a turn of this conversation. It does not block.
    pub fn end_turn(&self, conversation: &str) {
        lock(&self.passing).retain(|it| it.conversation.as_deref() != Some(conversation));
    }

    pub fn revoke(&self, id: &str) -> Result<Entry> {
        if let Some(entry) = lock(&self.passing).extract_if(.., |it| it.id() == id).next() {
            return Ok(entry);
        }
        let removed = self.update(|rules| {
            rules.iter().position(|entry| entry.id() == id).map(|at| rules.remove(at))
        })?;
        match removed {
            Some(entry) => Ok(entry),
            None if id == "config" => {
                fail!(
                    "This rule is in your `config.toml` or the project's `.countersign.toml`. Remove it there."
                )
            }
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

/// A rule as a person types it. The gate compares real paths, so a folder is resolved.
pub fn parse_rule(effect: Effect, kind: &str, text: &str, root: &Path) -> Result<Rule> {
    let mut pattern = Pattern::parse(kind, text, root)?;
    if let Pattern::Edit { folder } | Pattern::Read { folder } = &mut pattern {
        *folder = paths::resolve(folder).unwrap_or_else(|_| folder.clone());
    }
    Ok(Rule::checked(effect, pattern)?)
}
