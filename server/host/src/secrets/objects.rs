//! Masks the copies of secret files in git's store, loose or packed, which `git diff --cached` and `git show` read.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use countersign_core::limits::{MASKED_FILES, MASKED_PACK_BYTES};

use super::{Mask, Role, StandIn, Unmasked};
use crate::file_facts::{self, Stamp};
use crate::git::{Git, Id, Object, Pack, Repository, Survey};

/// Why git has a copy of a secret file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    Staged,
    Stashed,
    /// An earlier `git add` or `git stash` may have left these bytes behind.
    Dropped,
}

pub(super) struct Concealed<'a> {
    pub name: &'a Path,
    pub origin: Origin,
    /// With the secrets written over.
    pub object: Object,
}

/// Remembers what takes long to find out.
#[derive(Debug, Default)]
pub(super) struct Copies {
    /// Whether a commit leads to the object with an id, and the index as it was when that was last asked.
    committed: HashMap<Vec<u8>, (bool, Option<Stamp>)>,
    /// By the pack, and whether the copy is for drafts, which lack its nameless objects.
    repacked: HashMap<(Pack, bool), Repacked>,
    /// By the top of each checkout: what was masked last time. Git keeps it when the stash is dropped or the file changes.
    earlier: HashMap<PathBuf, Vec<(PathBuf, Object)>>,
}

#[derive(Debug)]
struct Repacked {
    swapped: Vec<Object>,
    omitted: BTreeSet<Id>,
    /// For the pack's index and data, or why there are none.
    masks: Result<Vec<Mask>, String>,
}

impl Copies {
    /// With a `survey`, the objects that have no name are masked too.
    pub fn masks(
        &mut self,
        git: &Git,
        repository: &Repository,
        copies: &[Concealed<'_>],
        survey: Option<&Survey>,
    ) -> Result<Vec<Mask>, Unmasked> {
        let earlier = self.earlier.get(&repository.top).cloned().unwrap_or_default();
        let dropped =
            earlier.iter().filter(|(_, old)| copies.iter().all(|it| it.object.id != old.id));
        let dropped = dropped.map(|(name, object)| Concealed {
            name,
            origin: Origin::Dropped,
            object: object.clone(),
        });
        let dropped: Vec<_> = dropped.take(MASKED_FILES).collect();
        let (copies, mut masked) = (Vec::from_iter(copies.iter().chain(&dropped)), Vec::new());
        let packs = if copies.is_empty() { Vec::new() } else { Pack::all_of(repository) };
        let mut packed: HashMap<&Pack, Vec<&Concealed<'_>>> = HashMap::new();
        let mut masks = Vec::new();
        for copy in copies {
            let Concealed { name, origin, object } = copy;
            let loose = object.loose_path(&repository.objects).canonicalize().ok();
            let mut holders = Vec::new();
            for pack in &packs {
                let holds = pack.holds(&object.id).map_err(|error| copy.unmasked(&error))?;
                holders.extend(holds.then_some(pack));
            }
            match (origin, loose.is_some() || !holders.is_empty()) {
                (Origin::Dropped, false) => continue,
                (_, false) => return Err(copy.unmasked(&"it is in another repository's store")),
                (Origin::Staged, true) => {}
                (_, true) if self.is_committed(git, repository, name, object) => continue,
                (_, true) => {}
            }
            masked.push((name.to_path_buf(), object.clone()));
            masks.extend(loose.map(|path| Mask {
                stand_in: object.loose_bytes().ok().and_then(|it| StandIn::new(&path, it)),
                role: if *origin == Origin::Staged { Role::Tracked } else { Role::Untracked },
                path,
            }));
            for pack in holders {
                packed.entry(pack).or_default().push(copy);
            }
        }
        let is_nameless = |id: &Id| masked.iter().all(|(_, object)| object.id != *id);
        if let Some(survey) = survey {
            let loose = survey.loose.iter().filter(|(id, _)| is_nameless(id));
            let absent = |path| Mask { path, stand_in: None, role: Role::Nameless };
            masks.extend(loose.map(|(_, path)| absent(path.clone())));
            for pack in survey.packed.keys() {
                packed.entry(pack).or_default();
            }
        }
        self.repacked.retain(|(pack, _), _| pack.index.exists());
        for (pack, copies) in packed {
            let swapped: Vec<_> = copies.iter().map(|it| it.object.clone()).collect();
            let nameless = survey.and_then(|it| it.packed.get(pack));
            let omitted = nameless.into_iter().flatten().filter(|it| is_nameless(it));
            let (key, omitted) = ((pack.clone(), nameless.is_some()), omitted.cloned().collect());
            let is_stale = |known: &Repacked| known.swapped != swapped || known.omitted != omitted;
            if self.repacked.get(&key).is_none_or(is_stale) {
                let masks = repack(git, repository, pack, &swapped, &omitted);
                let masks = masks.map_err(|it| it.to_string());
                self.repacked.insert(key.clone(), Repacked { swapped, omitted, masks });
            }
            masks.extend(self.repacked[&key].masks.clone().map_err(
                |cause| match copies.first() {
                    Some(copy) => copy.unmasked(&cause),
                    None => Unmasked::in_dropped(&cause),
                },
            )?);
        }
        self.earlier.insert(repository.top.clone(), masked);
        Ok(masks)
    }

    /// The history is walked once. A commit that is made later changes the index, and is checked out.
    fn is_committed(
        &mut self,
        git: &Git,
        repository: &Repository,
        name: &Path,
        object: &Object,
    ) -> bool {
        let index = file_facts::stamp(&repository.index);
        let is_committed = match self.committed.get(&object.id) {
            Some((answer, asked)) if *answer || *asked == index => return *answer,
            Some(_) => git.is_in_head(repository, object),
            None => {
                git.is_in_head(repository, object) || git.has_committed(repository, name, object)
            }
        };
        self.committed.insert(object.id.clone(), (is_committed, index));
        is_committed
    }
}

fn repack(
    git: &Git,
    repository: &Repository,
    pack: &Pack,
    swapped: &[Object],
    omitted: &BTreeSet<Id>,
) -> io::Result<Vec<Mask>> {
    if pack.data().metadata()?.len() > MASKED_PACK_BYTES as u64 {
        let limit = MASKED_PACK_BYTES >> 20;
        return Err(io::Error::other(format!("it is in a pack of more than {limit} MiB")));
    }
    let files = git.repack(repository, pack, swapped, omitted)?;
    let mask = |(path, file): (PathBuf, _)| {
        Ok(Mask {
            stand_in: Some(Arc::new(StandIn::copy_of(&path, file)?)),
            path,
            role: Role::Pack,
        })
    };
    [pack.index.clone(), pack.data()].into_iter().zip(files).map(mask).collect()
}

impl Unmasked {
    pub(super) fn in_dropped(cause: &str) -> Self {
        Self(format!(
            "git may have kept one that was dropped, and {cause}; run `git gc --prune=now`"
        ))
    }
}

impl Concealed<'_> {
    fn unmasked(&self, cause: &dyn std::fmt::Display) -> Unmasked {
        let way_out = match self.origin {
            Origin::Staged => "unstage or commit it",
            Origin::Stashed => "pop or drop the stash that holds it",
            Origin::Dropped => "run `git gc --prune=now`",
        };
        Unmasked(format!("git has a copy of `{}`, and {cause}; {way_out}", self.name.display()))
    }
}

/// Git reads a file that is no older than its index to see whether it has changed, and would find the stand-in. So it is given
/// an index that says to take each of `unchanged`, a secret file that is as it was staged, for unchanged.
pub(super) fn mask_index<'a>(
    repository: &Repository,
    unchanged: impl Iterator<Item = &'a (&'a Path, Object)>,
) -> Option<Mask> {
    /// In an entry, these many bytes go from the inode's number to the id. The flags follow the id.
    const INODE_TO_ID: usize = 20;
    const ASSUME_UNCHANGED: u8 = 0x80;

    let path = repository.index.canonicalize().ok()?;
    let written = path.metadata().ok()?.mtime();
    let files = unchanged
        .filter_map(|(name, it)| Some((repository.top.join(name).metadata().ok()?, &it.id)));
    let racy: Vec<_> = files.filter(|(file, _)| file.mtime() >= written).collect();
    racy.first()?;
    let mut index = file_facts::contents(&path)?;
    for (file, id) in racy {
        let inode = (file.ino() as u32).to_be_bytes();
        let is_entry = |it: &[u8]| it.starts_with(&inode) && it[INODE_TO_ID..].starts_with(id);
        let flags = INODE_TO_ID + id.len();
        if let Some(entry) = index.windows(flags + 1).position(is_entry) {
            index[entry + flags] |= ASSUME_UNCHANGED;
        }
    }
    Some(Mask { stand_in: Some(StandIn::new(&path, index)?), path, role: Role::Index })
}
