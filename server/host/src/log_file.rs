//! The server's own log: one file and its predecessor, each of bounded size.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::path::PathBuf;

use countersign_core::limits;

use crate::folders::{self, Folders};

/// Opens the file for each write, since every editor window shares it and any of them may rotate it.
#[derive(Clone)]
pub struct LogFile(pub PathBuf);

impl LogFile {
    pub fn new(folders: &Folders) -> Self {
        Self(folders.logs().join("server.log"))
    }

    pub fn append(&self, line: &str) -> io::Result<()> {
        let mut file =
            folders::open_private(&self.0, OpenOptions::new().append(true).create(true))?;
        file.write_all(line.as_bytes())?;
        if file.metadata()?.len() > limits::LOG_BYTES as u64 {
            std::fs::rename(&self.0, self.0.with_added_extension("1"))?;
        }
        Ok(())
    }
}
