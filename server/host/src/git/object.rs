//! A file's bytes as git stores them.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::ZlibEncoder;
use sha1::{Digest, Sha1};
use sha2::Sha256;

use super::Repository;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Object {
    pub id: Vec<u8>,
    pub bytes: Vec<u8>,
}

impl Object {
    /// What `repository` would store `bytes` as.
    pub fn new(repository: &Repository, bytes: Vec<u8>) -> Self {
        let stored = with_header(&bytes);
        let id = match repository.uses_sha256 {
            true => Sha256::digest(stored).to_vec(),
            false => Sha1::digest(stored).to_vec(),
        };
        Self { id, bytes }
    }

    /// Where the store in `objects` keeps it until it is packed.
    pub fn loose_path(&self, objects: &Path) -> PathBuf {
        objects.join(hex::encode(&self.id[..1])).join(hex::encode(&self.id[1..]))
    }

    pub fn loose_bytes(&self) -> io::Result<Vec<u8>> {
        let mut file = ZlibEncoder::new(Vec::new(), Compression::fast());
        file.write_all(&with_header(&self.bytes))?;
        file.finish()
    }
}

fn with_header(bytes: &[u8]) -> Vec<u8> {
    [format!("blob {}\0", bytes.len()).as_bytes(), bytes].concat()
}
