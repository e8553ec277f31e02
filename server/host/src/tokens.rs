//! Stored tokens: one owner-only file for each agent.

use std::io;
use std::path::PathBuf;

use secrecy::{ExposeSecret, SecretString};

use crate::folders::{self, Folders};

pub struct TokenFile(PathBuf);

impl TokenFile {
    pub fn of(agent: &str, folders: &Folders) -> Self {
        Self(folders.state.join("tokens").join(agent))
    }

    pub fn exists(&self) -> bool {
        self.0.is_file()
    }

    pub fn store(&self, token: &SecretString) -> io::Result<()> {
        folders::replace_durably(&self.0, token.expose_secret().as_bytes())
    }

    pub fn read(&self) -> io::Result<Option<SecretString>> {
        Ok(folders::if_present(std::fs::read_to_string(&self.0))?.map(|token| token.trim().into()))
    }

    /// Whether there was a token to remove.
    pub fn clear(&self) -> io::Result<bool> {
        Ok(folders::if_present(std::fs::remove_file(&self.0))?.is_some())
    }
}
