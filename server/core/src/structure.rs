//! What a turn changed besides the files that were kept: folders, moves, and what git holds. This is a stored format.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::any_path::{self, AnyPath};
use crate::visible;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Structure {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub folders: Vec<FolderChange>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub git: Vec<GitChange>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub moves: Vec<Move>,
}

/// A new name for a file or folder of which there is no copy. Paths are relative to the workspace root.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Move {
    #[serde(with = "any_path")]
    pub from: PathBuf,
    #[serde(with = "any_path")]
    pub to: PathBuf,
    /// It is a folder that tools make again.
    pub is_rebuilt: bool,
}

/// `before` and `after` are modes. `None` means that there was no folder.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FolderChange {
    /// Relative to the workspace root.
    #[serde(with = "any_path")]
    pub path: PathBuf,
    pub before: Option<u32>,
    pub after: Option<u32>,
}

/// `before` and `after` are lines in git's own notation, as [`GitItem`] says. With none, the item did not exist.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GitChange {
    /// The top of the checkout, relative to the workspace root. It is empty for the repository at or around the root.
    #[serde(with = "any_path")]
    pub repository: PathBuf,
    pub item: GitItem,
    pub before: Vec<String>,
    pub after: Vec<String>,
    /// False when the user or another conversation may have made this change.
    pub certain: bool,
    /// For a branch: it gained a commit that the repository did not have.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_new: bool,
    /// The oldest of those commits. It can have been pushed although the latest was not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub oldest_new: Option<String>,
    /// For `Head`: the commit that the branch which it was given was at.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tip: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GitItem {
    /// A branch or tag, by its full name. Its line is an id.
    Ref(AnyPath),
    /// Its line is the full name of a branch, or else an id.
    Head,
    /// Each line is an id and a message, oldest first.
    Stashes,
    /// A path in the index. Each line is a tag for its flags, a mode, an id and a stage.
    Staged(AnyPath),
}

impl Structure {
    pub fn is_empty(&self) -> bool {
        self.folders.is_empty() && self.git.is_empty() && self.moves.is_empty()
    }

    pub fn extend(&mut self, later: &Self) {
        self.folders.extend_from_slice(&later.folders);
        self.git.extend_from_slice(&later.git);
        self.moves.extend_from_slice(&later.moves);
    }

    /// One change for each folder, item and moved thing, which takes back all of its changes. Moves come in the order
    /// to make them in, and the rest are sorted.
    pub fn reversed(&self) -> Self {
        let (mut folders, mut git) = (BTreeMap::new(), BTreeMap::new());
        for FolderChange { path, before, after } in &self.folders {
            let back = FolderChange { path: path.clone(), before: None, after: *before };
            folders.entry(path).or_insert(back).before = *after;
        }
        for change in &self.git {
            let (before, after) = (change.before.clone(), change.before.clone());
            let key = (&change.repository, &change.item);
            let back = git.entry(key).or_insert(GitChange { before, after, ..change.clone() });
            // Someone else's change to the item in between would go too.
            back.certain &= change.certain && back.before == change.before;
            back.before.clone_from(&change.after);
            back.is_new |= change.is_new;
            back.oldest_new = back.oldest_new.take().or_else(|| change.oldest_new.clone());
            back.tip.clone_from(&change.tip);
        }
        Self {
            folders: folders.into_values().filter(|it| it.before != it.after).collect(),
            git: git.into_values().filter(|it| it.before != it.after).collect(),
            moves: net_moves(&self.moves).into_iter().rev().map(Move::reversed).collect(),
        }
    }

    /// Drops the changes to each folder and repository that `other` has a change for, and the moves that it takes back.
    pub fn remove(&mut self, other: &Self) {
        self.moves = net_moves(self.moves.iter().chain(&other.moves));
        let folders: HashSet<_> = other.folders.iter().map(|it| &it.path).collect();
        self.folders.retain(|it| !folders.contains(&it.path));
        let mut repositories: Vec<_> = other.git.iter().map(|it| &it.repository).collect();
        repositories.dedup();
        self.git.retain(|it| !repositories.contains(&&it.repository));
    }
}

impl Move {
    fn reversed(self) -> Self {
        Self { from: self.to, to: self.from, ..self }
    }
}

/// One move for each thing that has not come back to where it was.
pub fn net_moves<'a>(moves: impl IntoIterator<Item = &'a Move>) -> Vec<Move> {
    let (mut net, mut now_at) = (Vec::<Move>::new(), HashMap::new());
    for step in moves {
        let index = now_at.remove(&step.from).unwrap_or_else(|| {
            net.push(step.clone());
            net.len() - 1
        });
        net[index].to.clone_from(&step.to);
        now_at.insert(&step.to, index);
    }
    net.retain(|it| it.from != it.to);
    net
}

impl GitChange {
    /// What it does, such as "branch fix removed from 1a2b3c4d".
    pub fn describe(&self) -> String {
        let short = |name: &str| match name.strip_prefix("refs/heads/") {
            Some(branch) => visible::headline(branch, 80),
            None => format!("{name:.8}"),
        };
        let what = match (&self.item, &self.before[..], &self.after[..]) {
            (GitItem::Ref(AnyPath(name)), before, after) => {
                let name = match name.strip_prefix("refs/heads") {
                    Ok(branch) => format!("branch {}", visible::path(branch)),
                    _ => format!(
                        "tag {}",
                        visible::path(name.strip_prefix("refs/tags").unwrap_or(name))
                    ),
                };
                match (before.first(), after.first()) {
                    (Some(old), Some(new)) => format!("{name} from {old:.8} to {new:.8}"),
                    (Some(old), None) => format!("{name} removed from {old:.8}"),
                    (None, new) => format!("{name} created at {:.8}", new.map_or("", |it| it)),
                }
            }
            (GitItem::Head, before, after) => {
                let [old, new] = [before, after].map(|it| short(it.first().map_or("", |it| it)));
                format!("checkout from {old} to {new}")
            }
            (GitItem::Stashes, before, after) => {
                format!("stashes from {} to {}", before.len(), after.len())
            }
            (GitItem::Staged(_), ..) => "staged files".into(),
        };
        match self.repository.as_os_str().is_empty() {
            true => what,
            false => format!("{what} in {}", visible::path(&self.repository)),
        }
    }
}

/// One phrase for each change, with all of an index's in one.
pub fn describe_git(changes: &[GitChange]) -> Vec<String> {
    let mut phrases: Vec<_> = changes.iter().map(GitChange::describe).collect();
    phrases.dedup();
    phrases
}

#[cfg(test)]
mod tests {
    use super::*;

    fn branch(before: &str, after: &str) -> GitChange {
        let lines = |ids: &str| ids.split_whitespace().map(Into::into).collect();
        GitChange {
            repository: PathBuf::new(),
            item: GitItem::Ref(AnyPath("refs/heads/fix".into())),
            before: lines(before),
            after: lines(after),
            certain: true,
            is_new: false,
            oldest_new: None,
            tip: None,
        }
    }

    #[test]
    fn moves_are_taken_back_in_one_step_each_and_the_latest_first() {
        let moves = |steps: &str| -> Vec<Move> {
            let pairs = steps.split_whitespace().filter_map(|it| it.split_once('>'));
            pairs.map(|(a, b)| Move { from: a.into(), to: b.into(), is_rebuilt: false }).collect()
        };
        for (made, back) in [("a>t t>b", "b>a"), ("a>b b>a", ""), ("b>c a>b", "b>a c>b")] {
            let mut made = Structure { moves: moves(made), ..Structure::default() };
            assert_eq!(made.reversed().moves, moves(back));
            made.remove(&made.reversed());
            assert!(made.is_empty(), "{made:?}");
        }
    }

    #[test]
    fn a_turns_changes_to_one_item_are_taken_back_in_one_step() {
        let back = |git: Vec<GitChange>| Structure { git, ..Structure::default() }.reversed().git;
        assert_eq!(back(vec![branch("", "a"), branch("a", "b")]), [branch("b", "")]);
        assert_eq!(back(vec![branch("", "a"), branch("a", "")]), []);
        let over_anothers = GitChange { certain: false, ..branch("d", "a") };
        assert_eq!(back(vec![branch("a", "b"), branch("c", "d")]), [over_anothers]);
    }
}
