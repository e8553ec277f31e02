//! What a turn can change in a repository: its branches, tags, stashes and index, and what is checked out.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use countersign_core::any_path::AnyPath;
use countersign_core::structure::{GitChange, GitItem};
use serde::{Deserialize, Serialize};
use walkdir::{DirEntry, WalkDir};

use super::{Git, Repository, stamped};

/// What git printed. This is a stored format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct State {
    refs: Vec<u8>,
    head: Vec<u8>,
    stashes: Vec<u8>,
    index: Vec<u8>,
}

impl Git {
    /// Of the repository at or around `folder`.
    pub fn state(&self, folder: &Path) -> Option<Arc<State>> {
        let repository = self.repository_around(folder)?;
        self.0.as_ref()?.states.get(&repository.top, || {
            let [own, shared] = repository.folders()?;
            let refs = WalkDir::new(shared.join("refs")).into_iter().flatten();
            let refs = refs.filter(|it| it.file_type().is_dir()).map(DirEntry::into_path);
            let sources = (["HEAD", "index", "reftable"].map(|it| own.join(it)).into_iter())
                .chain(["packed-refs", "logs/refs/stash", "reftable"].map(|it| shared.join(it)))
                .chain(refs);
            let sources = sources.map(stamped).collect();
            Some((Arc::new(self.read_state(&repository)?), sources))
        })
    }

    fn read_state(&self, repository: &Repository) -> Option<State> {
        let ask = |args: &[&str]| self.ask(repository, args, &[]);
        let list = ["for-each-ref", "--format=%(objectname) %(refname)"];
        let refs =
            ask(&[&list[..], &["refs/heads", "refs/tags", "refs/remotes", "refs/stash"]].concat())?;
        let stashes = ["log", "--no-show-signature", "-g", "--format=%H %gs", "refs/stash", "--"];
        let has_stashes = lines(&refs).any(|line| line.ends_with(b" refs/stash"));
        Some(State {
            head: ask(&["symbolic-ref", "-q", "HEAD"]).or_else(|| ask(&["rev-parse", "HEAD"]))?,
            stashes: if has_stashes { ask(&stashes)? } else { Vec::new() },
            index: ask(&["ls-files", "-z", "--stage"])?,
            refs,
        })
    }
}

impl State {
    pub(crate) fn encode(&self) -> Vec<u8> {
        postcard::to_stdvec(self).unwrap_or_default()
    }

    pub(crate) fn decode(bytes: &[u8]) -> Option<Self> {
        postcard::from_bytes(bytes).ok()
    }

    pub fn changes_since(&self, earlier: &Self, repository: &Path) -> Vec<GitChange> {
        if self == earlier {
            return Vec::new();
        }
        let (before, after) = (earlier.items(), self.items());
        let items: BTreeSet<_> = before.keys().chain(after.keys()).collect();
        let changed = items.into_iter().filter(|item| before.get(item) != after.get(item));
        let change = |item: &GitItem| GitChange {
            repository: repository.into(),
            item: item.clone(),
            before: before.get(item).cloned().unwrap_or_default(),
            after: after.get(item).cloned().unwrap_or_default(),
            certain: true,
            is_new: matches!(item, GitItem::Ref(_))
                && after
                    .get(item)
                    .into_iter()
                    .flatten()
                    .any(|id| !lines(&earlier.refs).any(|it| it.starts_with(id.as_bytes()))),
        };
        changed.map(change).collect()
    }

    pub fn items(&self) -> BTreeMap<GitItem, Vec<String>> {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let named = |line: &[u8], separator: u8| {
            let (value, name) = line.split_at(line.iter().position(|it| *it == separator)?);
            Some((AnyPath(OsStr::from_bytes(&name[1..]).into()), text(value)))
        };
        let refs = lines(&self.refs).filter_map(|line| named(line, b' '));
        let refs = refs.filter(|(name, _)| {
            ["refs/heads", "refs/tags"].iter().any(|it| name.0.starts_with(it))
        });
        let staged = self.index.split(|byte| *byte == 0).filter_map(|line| named(line, b'\t'));
        let all = (refs.map(|(name, id)| (GitItem::Ref(name), id)))
            .chain(lines(&self.head).map(|line| (GitItem::Head, text(line))))
            .chain(lines(&self.stashes).rev().map(|line| (GitItem::Stashes, text(line))))
            .chain(staged.map(|(path, entry)| (GitItem::Staged(path), entry)));
        let mut items = BTreeMap::<_, Vec<_>>::new();
        for (item, line) in all {
            items.entry(item).or_default().push(line);
        }
        items
    }
}

fn lines(printed: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    printed.split(|byte| *byte == b'\n').filter(|line| !line.is_empty())
}
