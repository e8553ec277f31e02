//! Where a repository's branches are, and which of them is checked out.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Git, Repository};
use crate::file_facts;

/// This is a stored format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Refs {
    /// The full name of a branch, or else an id.
    pub head: String,
    /// Ids by full name.
    pub tips: BTreeMap<String, String>,
    pub stashes: Vec<String>,
}

impl Refs {
    /// `ask` runs git, and gives what it prints if it succeeds.
    pub fn read(ask: impl Fn(&[&str]) -> Option<Vec<u8>>) -> Option<Self> {
        let text = |args: &[&str]| Some(String::from_utf8_lossy(&ask(args)?).into_owned());
        let listing = text(&["for-each-ref", "--format=%(refname) %(objectname)"])?;
        let pairs = listing.lines().filter_map(|line| line.split_once(' '));
        let mut tips: BTreeMap<String, String> = pairs.map(|(a, b)| (a.into(), b.into())).collect();
        let stashes = match tips.remove("refs/stash") {
            Some(_) => text(&["rev-list", "-g", "refs/stash", "--"])?,
            None => String::new(),
        };
        let head =
            text(&["symbolic-ref", "-q", "HEAD"]).or_else(|| text(&["rev-parse", "HEAD"]))?;
        Some(Self {
            head: head.trim().into(),
            tips,
            stashes: stashes.lines().map(Into::into).collect(),
        })
    }

    pub fn is_on_a_branch(&self) -> bool {
        self.head.starts_with("refs/")
    }

    /// `None` before a branch's first commit.
    pub fn commit(&self) -> Option<&str> {
        if self.is_on_a_branch() {
            self.tips.get(&self.head).map(|it| &**it)
        } else {
            Some(&self.head)
        }
    }

    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.tips.values().chain(&self.stashes).map(|it| &**it).chain(self.commit())
    }
}

/// Tells which branch is checked out by reading one small file, so it can be asked often.
#[derive(Clone, Debug)]
pub struct CheckedOut(PathBuf);

impl CheckedOut {
    /// The full name of a branch, or else an id. `None` where git keeps that elsewhere, as with reftables.
    pub fn now(&self) -> Option<String> {
        let text = String::from_utf8(file_facts::contents(&self.0)?).ok()?;
        let name = text.trim().trim_start_matches("ref: ");
        (!name.ends_with("/.invalid")).then(|| name.into())
    }
}

impl Git {
    pub(crate) fn refs(&self, repository: &Repository) -> Option<Refs> {
        Refs::read(|args| self.ask(repository, args, &[]))
    }

    /// For the repository around `folder`.
    pub fn checked_out(&self, folder: &Path) -> Option<CheckedOut> {
        Some(CheckedOut(self.repository_around(folder)?.index.with_file_name("HEAD")))
    }
}
