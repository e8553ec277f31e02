//! Bytes stored under their digest. A blob's modification time is when it was last put.

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::time::SystemTime;

use countersign_core::change::Digest;
use tempfile::NamedTempFile;

use crate::disk::place::{Source, digest_of};
use crate::folders::{create_private, if_present};

pub(super) struct Blobs {
    pub folder: PathBuf,
}

impl Blobs {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder }
    }

    pub fn path(&self, digest: &Digest) -> PathBuf {
        self.shard(digest).join(digest.to_string())
    }

    fn shard(&self, digest: &Digest) -> PathBuf {
        self.folder.join(format!("{digest:.2}"))
    }

    /// The size gives away a blob that a power cut left short.
    pub fn has(&self, digest: &Digest, size: usize) -> bool {
        self.path(digest).metadata().is_ok_and(|metadata| metadata.len() == size as u64)
    }

    /// `None` when the blob is missing or damaged.
    pub fn get(&self, digest: &Digest) -> io::Result<Option<Vec<u8>>> {
        match fs::read(self.path(digest)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            bytes => Ok(Some(bytes?).filter(|bytes| Digest::of(bytes) == *digest)),
        }
    }

    /// A blob that is too large to read whole. `None` when it is missing or damaged.
    pub fn open(&self, digest: &Digest) -> io::Result<Option<File>> {
        let Some(file) = if_present(File::open(self.path(digest)))? else { return Ok(None) };
        Ok((digest_of(&file)? == *digest).then_some(file))
    }

    /// The quickest put, for a blob that a snapshot will keep alive.
    pub fn add(&self, bytes: &[u8]) -> io::Result<Digest> {
        let digest = Digest::of(bytes);
        if !self.has(&digest, bytes.len()) {
            self.write(&digest, Source::Bytes(bytes))?;
        }
        Ok(digest)
    }

    /// Also repairs a damaged copy, and restarts the blob's retention. Says whether the blob is new.
    pub fn put(&self, digest: &Digest, source: Source<'_>, is_synced: bool) -> io::Result<bool> {
        let found = self.open(digest)?;
        match &found {
            Some(file) => file.set_modified(SystemTime::now())?,
            None => self.write(digest, source)?,
        }
        if is_synced {
            self.sync(digest)?;
        }
        Ok(found.is_none())
    }

    /// Leaves out the blob's time, so that one which is on the disk already costs no write.
    fn sync(&self, digest: &Digest) -> io::Result<()> {
        File::open(self.path(digest))?.sync_data()?;
        // The shard, `blobs/` and the store: any of them may be new.
        self.shard(digest).ancestors().take(3).try_for_each(|it| File::open(it)?.sync_all())
    }

    fn write(&self, digest: &Digest, source: Source<'_>) -> io::Result<()> {
        let shard = self.shard(digest);
        let file = NamedTempFile::new_in(&shard).or_else(|_| {
            create_private(&shard)?;
            NamedTempFile::new_in(&shard)
        })?;
        source.write_to(file.as_file())?;
        file.persist(self.path(digest))?;
        Ok(())
    }
}
