//! Masks the copies of secret files in git's store, loose or packed, which `git diff --cached` and `git show` read.

use std::collections::HashMap;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use countersign_core::limits::{MASKED_FILES, MASKED_PACK_BYTES};

use super::{Mask, Role, StandIn, Unmasked};
use crate::file_facts::{self, Stamp};
use crate::git::{Git, Object, Pack, Repository};

/// Why git has a copy of a secret file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    Staged,
    Stashed,
    /// The file has these bytes now, so an earlier `git add` or `git stash` may have left them behind.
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
    repacked: HashMap<Pack, Repacked>,
    /// By the top of each checkout: what was masked last time. Git keeps it when the stash is dropped or the file changes.
    earlier: HashMap<PathBuf, Vec<(PathBuf, Object)>>,
}

#[derive(Debug)]
struct Repacked {
    swapped: Vec<Object>,
    /// For the pack's index and data, or why there are none.
    masks: Result<Vec<Mask>, String>,
}

impl Copies {
    pub fn masks(
        &mut self,
        git: &Git,
        repository: &Repository,
        copies: &[Concealed<'_>],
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
        self.earlier.insert(repository.top.clone(), masked);
        self.repacked.retain(|pack, _| pack.index.exists());
        for (pack, copies) in packed {
            let swapped: Vec<_> = copies.iter().map(|it| it.object.clone()).collect();
            if self.repacked.get(pack).is_none_or(|known| known.swapped != swapped) {
                let masks = repack(git, repository, pack, &swapped).map_err(|it| it.to_string());
                self.repacked.insert(pack.clone(), Repacked { swapped, masks });
            }
            let made = self.repacked[pack].masks.clone();
            masks.extend(made.map_err(|cause| copies[0].unmasked(&cause))?);
        }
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
    objects: &[Object],
) -> io::Result<Vec<Mask>> {
    if pack.data().metadata()?.len() > MASKED_PACK_BYTES as u64 {
        let limit = MASKED_PACK_BYTES >> 20;
        return Err(io::Error::other(format!("it is in a pack of more than {limit} MiB")));
    }
    let files = git.repack(repository, pack, objects)?;
    let mask = |(path, file): (PathBuf, _)| {
        Ok(Mask {
            stand_in: Some(Arc::new(StandIn::copy_of(&path, file)?)),
            path,
            role: Role::Pack,
        })
    };
    [pack.index.clone(), pack.data()].into_iter().zip(files).map(mask).collect()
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
