//! Finds what git's store still holds although it was dropped: stashes, and objects that no commit has.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::PathBuf;

use countersign_core::limits::{MASKED_PACK_BYTES, SEARCHED_OBJECTS};

use super::history::PASS_OVER_MISSING;
use super::{Git, Pack, Repository};
use crate::file_facts::{self, Stamp};

pub(crate) type Id = Vec<u8>;

/// How git words the two or three commits of a stash.
const STASH_MESSAGE: &str = "--grep=^(WIP on|On|index on|untracked files on) [^:]+: ";

/// Each look at the store asks git only about the objects that are new, or had no name the last time.
#[derive(Debug, Default)]
pub(crate) struct Survey {
    /// The loose objects that no commit has, with their files.
    pub loose: Vec<(Id, PathBuf)>,
    /// The same in each pack that has ever had one.
    pub packed: HashMap<Pack, BTreeSet<Id>>,
    /// An object stays in here when the index lets go of it, as a draft's own index may not have.
    named: HashSet<Id>,
    /// Of the index and the store's folders.
    stamps: Vec<Option<Stamp>>,
}

impl Survey {
    /// Returns the commits that are new since the last time and may be a stash's, or `None` if git cannot say.
    pub fn update(&mut self, git: &Git, repository: &Repository) -> Option<Vec<Id>> {
        let store = repository.objects.canonicalize().ok()?;
        let folders: Vec<_> = (0..=u8::MAX).map(|it| store.join(hex::encode([it]))).collect();
        let others = [store.join("pack"), repository.index.clone()];
        let stamps = folders.iter().chain(&others).map(|it| file_facts::stamp(it)).collect();
        if self.stamps == stamps {
            return Some(Vec::new());
        }
        let is_unknown = |id: &Id| !self.named.contains(id);
        let mut loose = Vec::new();
        for (first, folder) in (0..=u8::MAX).zip(&folders) {
            let files = folder.read_dir().into_iter().flatten().flatten();
            let objects = files.filter_map(|file| {
                let rest = hex::decode(file.file_name().as_encoded_bytes()).ok()?;
                Some(([vec![first], rest].concat(), file.path()))
            });
            loose.extend(objects.filter(|(id, _)| is_unknown(id)));
        }
        let mut packed = HashMap::new();
        for pack in searched_packs(repository) {
            let ids = pack.all_ids(repository).ok()?;
            packed.insert(pack, BTreeSet::from_iter(ids.into_iter().filter(is_unknown)));
        }

        let unknown = lines(loose.iter().map(|(id, _)| id).chain(packed.values().flatten()));
        let check = ["cat-file", "--batch-check=%(objectname) %(objecttype)", "--buffer"];
        let kinds = git.ask_unreplaced(repository, &check, &unknown)?;
        let refs = ["for-each-ref", "--format=%(objectname) %(objecttype)"];
        let refs = git.ask_unreplaced(repository, &refs, &[])?;
        let commits = Vec::from_iter(ids(&kinds, &["commit"]));
        let others = Vec::from_iter(ids(&kinds, &["tag"]).chain(ids(&refs, &["tree", "blob"])));
        // Every commit is a start of its own, so the history is never walked.
        let list = ["rev-list", "--single-worktree", "--indexed-objects", "--objects"];
        let options = ["--no-object-names", "--no-walk", PASS_OVER_MISSING, "--stdin"];
        let starts = lines(commits.iter().chain(&others));
        let named = git.ask_unreplaced(repository, &[&list[..], &options].concat(), &starts)?;
        let stashes = git.stashes_among(repository, &commits)?;

        self.named.extend(ids(&named, &[""]).chain(commits).chain(others));
        loose.retain(|(id, _)| !self.named.contains(id));
        packed.retain(|pack, ids| {
            ids.retain(|id| !self.named.contains(id));
            !ids.is_empty() || self.packed.contains_key(pack)
        });
        (self.loose, self.packed, self.stamps) = (loose, packed, stamps);
        Some(stashes)
    }
}

/// `git gc` moves what is unreachable into cruft packs. To find it in the others, every commit must be read.
fn searched_packs(repository: &Repository) -> Vec<Pack> {
    let is = |pack: &Pack, kind| pack.index.with_extension(kind).exists();
    let mut packs = Pack::all_of(repository);
    // A partial clone fetches objects without their commits, and none of those is a secret of the user's.
    packs.retain(|pack| !is(pack, "promisor"));
    let objects: usize = packs.iter().filter_map(|it| it.count().ok()).sum();
    let bytes: u64 = packs.iter().filter_map(|it| Some(it.data().metadata().ok()?.len())).sum();
    if objects > SEARCHED_OBJECTS || bytes > MASKED_PACK_BYTES as u64 {
        packs.retain(|pack| is(pack, "mtimes"));
    }
    packs
}

impl Git {
    /// Those of `commits` that are worded like a stash's.
    pub(crate) fn stashes_among(&self, repository: &Repository, commits: &[Id]) -> Option<Vec<Id>> {
        if commits.is_empty() {
            return Some(Vec::new());
        }
        let list = ["rev-list", "--no-walk", "-E", STASH_MESSAGE, "--stdin"];
        Some(ids(&self.ask_unreplaced(repository, &list, &lines(commits))?, &[""]).collect())
    }

    /// The object that each of `revisions` names, if it names one.
    pub(crate) fn resolve(
        &self,
        repository: &Repository,
        revisions: &[String],
    ) -> Option<Vec<Option<Id>>> {
        let questions = revisions.join("\n") + "\n";
        let check = ["cat-file", "--batch-check=%(objectname)"];
        let printed = self.ask(repository, &check, questions.as_bytes())?;
        Some(String::from_utf8_lossy(&printed).lines().map(|it| hex::decode(it).ok()).collect())
    }

    fn ask_unreplaced(
        &self,
        repository: &Repository,
        args: &[&str],
        input: &[u8],
    ) -> Option<Vec<u8>> {
        self.ask(repository, &[&["--no-replace-objects"], args].concat(), input)
    }
}

fn lines<'a>(ids: impl IntoIterator<Item = &'a Id>) -> Vec<u8> {
    ids.into_iter().flat_map(|id| (hex::encode(id) + "\n").into_bytes()).collect()
}

/// The ids that start the lines of `listing` whose second word is one of `kinds`.
pub(super) fn ids(listing: &[u8], kinds: &[&str]) -> impl Iterator<Item = Id> {
    str::from_utf8(listing).unwrap_or_default().lines().filter_map(|line| {
        let (id, kind) = line.split_once(' ').unwrap_or((line, ""));
        kinds.contains(&kind).then(|| hex::decode(id).ok())?
    })
}
