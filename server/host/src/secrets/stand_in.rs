//! What is shown in place of a secret file: its bytes with the secrets written over, and its mode, owner and time.

use std::fs::{FileTimes, Metadata};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::Path;
use std::sync::Arc;

use flate2::Compression;
use flate2::write::ZlibEncoder;

use crate::{file_facts, folders};

#[derive(Debug)]
pub(crate) struct StandIn {
    pub bytes: Vec<u8>,
    real: Metadata,
}

impl StandIn {
    pub(super) fn for_file(real: &Path, bytes: Vec<u8>) -> Option<Arc<Self>> {
        Some(Arc::new(Self { bytes, real: real.metadata().ok()? }))
    }

    /// For one of git's loose objects.
    pub(super) fn for_object(real: &Path, content: &[u8]) -> Option<Arc<Self>> {
        let mut object = ZlibEncoder::new(Vec::new(), Compression::fast());
        write!(object, "blob {}\0", content.len()).and_then(|()| object.write_all(content)).ok()?;
        Self::for_file(real, object.finish().ok()?)
    }

    /// Puts it at `path` in one step, unless it is there already. Says whether it wrote.
    pub fn write(&self, path: &Path) -> io::Result<bool> {
        let modified = self.real.modified()?;
        let looks_same =
            |it: Metadata| it.mode() == self.real.mode() && it.modified().ok() == Some(modified);
        if path.metadata().is_ok_and(looks_same)
            && file_facts::contents(path).as_ref() == Some(&self.bytes)
        {
            return Ok(false);
        }
        let staged = folders::stage(path, &self.bytes)?;
        let file = staged.as_file();
        // Only root can give a file away.
        let _ = fchown(file, Some(self.real.uid()), Some(self.real.gid()));
        file.set_permissions(self.real.permissions())?;
        file.set_times(FileTimes::new().set_modified(modified))?;
        staged.persist(path)?;
        Ok(true)
    }
}
