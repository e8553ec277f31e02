//! What is shown in place of a secret file: its bytes with the secrets written over, and its mode, owner and time.

use std::fs::{File, FileTimes, Metadata};
use std::io::{self, Seek};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use countersign_core::limits::FILE_BYTES;

use crate::{file_facts, folders};

#[derive(Debug)]
pub(crate) struct StandIn {
    content: Content,
    real: Metadata,
    modified: SystemTime,
}

#[derive(Debug)]
enum Content {
    Bytes(Vec<u8>),
    /// As many as the real file has bytes.
    Zeros,
    CopyOf(Mutex<File>),
}

impl StandIn {
    pub(super) fn new(real: &Path, bytes: Vec<u8>) -> Option<Arc<Self>> {
        Self::like(real.metadata().ok()?, Content::Bytes(bytes))
    }

    /// `None` unless the file is too large to read.
    pub(super) fn for_large(real: &Path) -> Option<Arc<Self>> {
        let real =
            real.metadata().ok().filter(|it| it.is_file() && it.len() > FILE_BYTES as u64)?;
        Self::like(real, Content::Zeros)
    }

    fn like(real: Metadata, content: Content) -> Option<Arc<Self>> {
        Some(Arc::new(Self { content, modified: real.modified().ok()?, real }))
    }

    /// It has a time of its own, which tells it from an earlier stand-in for the same file.
    pub(super) fn copy_of(real: &Path, file: File) -> io::Result<Self> {
        let modified = file.metadata()?.modified()?;
        Ok(Self { content: Content::CopyOf(file.into()), real: real.metadata()?, modified })
    }

    /// Whether the file at `path` is this stand-in.
    pub fn is_at(&self, path: &Path) -> bool {
        let looks_same = |it: Metadata| {
            it.mode() == self.real.mode() && it.modified().ok() == Some(self.modified)
        };
        path.symlink_metadata().is_ok_and(looks_same)
            && match &self.content {
                Content::Bytes(bytes) => file_facts::contents(path).as_ref() == Some(bytes),
                Content::Zeros => path.metadata().is_ok_and(|it| it.blocks() == 0),
                Content::CopyOf(_) => true,
            }
    }

    /// Puts it at `path` in one step, unless it is there already. Says whether it wrote.
    pub fn write(&self, path: &Path) -> io::Result<bool> {
        if self.is_at(path) {
            return Ok(false);
        }
        let bytes = if let Content::Bytes(bytes) = &self.content { &bytes[..] } else { &[] };
        let staged = folders::stage(path, bytes)?;
        let mut file = staged.as_file();
        match &self.content {
            Content::Bytes(_) => {}
            Content::Zeros => file.set_len(self.real.len())?,
            Content::CopyOf(source) => {
                let mut source = source.lock().unwrap_or_else(PoisonError::into_inner);
                source.rewind()?;
                io::copy(&mut *source, &mut file)?;
            }
        }
        // Only root can give a file away.
        let _ = fchown(file, Some(self.real.uid()), Some(self.real.gid()));
        file.set_permissions(self.real.permissions())?;
        file.set_times(FileTimes::new().set_modified(self.modified))?;
        staged.persist(path)?;
        Ok(true)
    }
}
