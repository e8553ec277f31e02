//! What a turn can change in a repository: its branches, tags, stashes and index, and what is checked out.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use countersign_core::any_path::AnyPath;
use countersign_core::structure::{GitChange, GitItem};
use serde::{Deserialize, Serialize};
use walkdir::{DirEntry, WalkDir};

use super::{Git, Object, Repository, stamped};

const INTENT_TO_ADD: u32 = 1 << 29;
/// As many names as surely fit on a command line.
const EMPTY_FILES_CHECKED: usize = 2_000;

/// What git printed. This is a stored format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct State {
    refs: Vec<u8>,
    head: Vec<u8>,
    stashes: Vec<u8>,
    index: Vec<u8>,
}

impl Git {
    /// `name` is as in [`GitChange`]. One that has been removed is not taken for the repository around it.
    pub(super) fn named(&self, root: &Path, name: &Path) -> Option<Arc<Repository>> {
        if name.as_os_str().is_empty() {
            self.repository_around(root)
        } else {
            self.repository(&root.join(name))
        }
    }

    pub fn state(&self, root: &Path, name: &Path) -> Option<Arc<State>> {
        let repository = self.named(root, name)?;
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

    pub fn changes_since(&self, earlier: &State, root: &Path, name: &Path) -> Vec<GitChange> {
        let now = self.state(root, name).filter(|now| **now != *earlier);
        let Some((now, repository)) = now.zip(self.named(root, name)) else {
            return Vec::new();
        };
        let tips = lines(&earlier.refs).filter_map(|line| line.split(|it| *it == b' ').next());
        let known: Vec<u8> = tips.flat_map(|id| [b"^", id, b"\n"].concat()).collect();
        // The newest comes first. If git does not say, the tip itself counts as new.
        let new_commits = |id: &String| {
            let args = ["rev-list", "--first-parent", "--ignore-missing", id, "--stdin"];
            let listed = self.ask(&repository, &args, &known);
            listed.map_or(id.clone(), |it| String::from_utf8_lossy(&it).into())
        };
        let (old_items, new_items) = (earlier.items(), now.items());
        let items: BTreeSet<_> = old_items.keys().chain(new_items.keys()).collect();
        let changed = items.into_iter().filter(|item| old_items.get(item) != new_items.get(item));
        let change = |item: &GitItem| {
            let [before, after] =
                [&old_items, &new_items].map(|it| it.get(item).cloned().unwrap_or_default());
            let branch = after
                .first()
                .filter(|_| *item == GitItem::Head)
                .map(|it| GitItem::Ref(AnyPath(it.into())));
            let tip = branch.and_then(|it| new_items.get(&it)?.first().cloned());
            let is_branch = matches!(item, GitItem::Ref(name) if name.0.starts_with("refs/heads"));
            let new = after.first().filter(|_| is_branch).map(new_commits).unwrap_or_default();
            GitChange {
                repository: name.into(),
                item: item.clone(),
                before,
                after,
                certain: true,
                is_new: !new.is_empty(),
                oldest_new: new.lines().last().map(Into::into),
                tip,
            }
        };
        changed.map(change).collect()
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
            index: self.read_index(repository)?,
            refs,
        })
    }

    /// Each entry starts with the tag of `git ls-files -v`, or with `N` for what `git add -N` made.
    fn read_index(&self, repository: &Repository) -> Option<Vec<u8>> {
        let mut index = self.ask(repository, &["ls-files", "-z", "--stage", "-v"], &[])?;
        let empty = format!(" {} 0\t", hex::encode(Object::new(repository, Vec::new()).id));
        let entries = index.split(|byte| *byte == 0).filter_map(|it| str::from_utf8(it).ok());
        let empty_files =
            entries.filter_map(|it| Some(it.split_once(&empty)?.1)).take(EMPTY_FILES_CHECKED);
        let args = Vec::from_iter(
            ["--literal-pathspecs", "ls-files", "-z", "--debug", "--"]
                .into_iter()
                .chain(empty_files),
        );
        if args.last() == Some(&"--") {
            return Some(index);
        }
        // After each name come five lines about it, and the last ends in its flags.
        let details = String::from_utf8_lossy(&self.ask(repository, &args, &[])?).into_owned();
        let (mut name, mut intended) = ("", HashSet::new());
        for piece in details.split('\0') {
            let lines = if name.is_empty() { vec![piece] } else { piece.splitn(6, '\n').collect() };
            let flags =
                lines.get(4).and_then(|it| u32::from_str_radix(it.rsplit(' ').next()?, 16).ok());
            intended.extend(flags.filter(|it| it & INTENT_TO_ADD != 0).map(|_| name.as_bytes()));
            name = lines.last().copied().unwrap_or_default();
        }
        for entry in index.split_mut(|byte| *byte == 0) {
            if entry
                .splitn(2, |byte| *byte == b'\t')
                .nth(1)
                .is_some_and(|name| intended.contains(name))
            {
                entry[0] = b'N';
            }
        }
        Some(index)
    }
}

impl State {
    pub(crate) fn encode(&self) -> Vec<u8> {
        postcard::to_stdvec(self).unwrap_or_default()
    }

    pub(crate) fn decode(bytes: &[u8]) -> Option<Self> {
        postcard::from_bytes(bytes).ok()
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
