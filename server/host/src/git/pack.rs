//! Git's packs: which one holds an object, and a copy of one in which some objects have other contents or are left out.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, symlink};
use std::path::{Path, PathBuf};

use super::{Git, Id, Object, Repository, run};

/// Starts an index in version 2 of the format, which git has written since 2008.
const INDEX_HEADER: &[u8] = b"\xfftOc\0\0\0\x02";
/// After the header, an index counts its ids up to each first byte. Then it lists them, in order.
const IDS_START: usize = INDEX_HEADER.len() + 256 * size_of::<u32>();

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Pack {
    pub index: PathBuf,
}

impl Pack {
    pub fn all_of(repository: &Repository) -> Vec<Self> {
        let entries = repository.objects.join("pack").read_dir().into_iter().flatten().flatten();
        let indexes =
            entries.map(|it| it.path()).filter(|it| it.extension().is_some_and(|it| it == "idx"));
        let packs = indexes.filter_map(|it| Some(Self { index: it.canonicalize().ok()? }));
        packs.filter(|it| it.data().is_file()).collect()
    }

    pub fn data(&self) -> PathBuf {
        self.index.with_extension("pack")
    }

    pub fn holds(&self, id: &[u8]) -> io::Result<bool> {
        let ids = self.ids(id[0], id[0], id.len())?;
        Ok(ids.chunks(id.len()).any(|it| it == id))
    }

    pub(super) fn count(&self) -> io::Result<usize> {
        let mut last = [0; size_of::<u32>()];
        File::open(&self.index)?.read_exact_at(&mut last, (IDS_START - size_of::<u32>()) as u64)?;
        Ok(u32::from_be_bytes(last) as usize)
    }

    pub(super) fn all_ids(&self, repository: &Repository) -> io::Result<Vec<Id>> {
        let length = if repository.uses_sha256 { 32 } else { 20 };
        Ok(self.ids(u8::MIN, u8::MAX, length)?.chunks(length).map(Vec::from).collect())
    }

    /// The ids of `length` bytes whose first byte is between `first` and `last`.
    fn ids(&self, first: u8, last: u8, length: usize) -> io::Result<Vec<u8>> {
        let file = File::open(&self.index)?;
        let mut start = [0; IDS_START];
        file.read_exact_at(&mut start, 0)?;
        let counts = start.strip_prefix(INDEX_HEADER).ok_or(io::ErrorKind::InvalidData)?;
        let end_of = |byte: u8| {
            u32::from_be_bytes(counts.as_chunks().0[usize::from(byte)]) as usize * length
        };
        let (from, to) = (first.checked_sub(1).map_or(0, end_of), end_of(last));
        if from > to || to as u64 > file.metadata()?.len() {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let mut ids = vec![0; to - from];
        file.read_exact_at(&mut ids, (IDS_START + from) as u64)?;
        Ok(ids)
    }
}

impl Git {
    /// The index and the data of a pack like `pack`, in which each of `swapped` has its new bytes under its old id,
    /// and which lacks those in `omitted`.
    ///
    /// It takes two passes, because other objects may be stored as differences from the old bytes.
    pub(crate) fn repack(
        &self,
        repository: &Repository,
        pack: &Pack,
        swapped: &[Object],
        omitted: &BTreeSet<Id>,
    ) -> io::Result<[File; 2]> {
        let mut ids = pack.all_ids(repository)?;
        ids.retain(|id| !omitted.contains(id));
        let work = tempfile::tempdir()?;
        let [real, swapping] = ["real", "swapping"].map(|it| work.path().join(it));
        for store in [&real, &swapping] {
            fs::create_dir_all(store.join("pack"))?;
        }
        symlink(&pack.index, real.join("pack/pack-real.idx"))?;
        symlink(pack.data(), real.join("pack/pack-real.pack"))?;
        let others = ids.iter().filter(|id| swapped.iter().all(|it| it.id != **id));
        self.pack_objects(repository, &real, others, &swapping.join("pack"))?;

        for object in swapped {
            crate::folders::replace(&object.loose_path(&swapping), &object.loose_bytes()?)?;
        }
        let made = self.pack_objects(repository, &swapping, ids.iter(), work.path())?;
        Ok([File::open(&made.index)?, File::open(made.data())?])
    }

    /// Packs `ids` from `store`, which git uses in place of the repository's own, into `folder`.
    fn pack_objects<'a>(
        &self,
        repository: &Repository,
        store: &Path,
        ids: impl Iterator<Item = &'a Id>,
        folder: &Path,
    ) -> io::Result<Pack> {
        let settings = ["-c", "pack.packSizeLimit=0", "-c", "pack.indexVersion=2"];
        let args = [&settings[..], &["pack-objects", "-q", "--window=0", "--delta-base-offset"]];
        let spec = self.0.as_ref().and_then(|it| it.spec(&repository.top, &args.concat()));
        let name = spec.and_then(|mut spec| {
            spec.args.push(folder.join("pack").into());
            spec.env.push(("GIT_OBJECT_DIRECTORY".into(), store.into()));
            run(spec, ids.map(|id| hex::encode(id) + "\n").collect::<String>().as_bytes())?
        });
        let name = name.ok_or(io::Error::other("git could not copy it"))?;
        Ok(Pack {
            index: folder.join(format!("pack-{}.idx", String::from_utf8_lossy(&name).trim())),
        })
    }
}
