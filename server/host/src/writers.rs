//! Which conversations, in any editor window, are changing a workspace. Undo needs to know whose change is whose.

use std::fs::{File, OpenOptions};
use std::io;
use std::path::Path;
use std::time::SystemTime;

use crate::folders::{self, ProjectFolder};

/// Marks a conversation as writing for as long as it lives. The file's time says when it last stopped.
pub struct Writing(File);

impl Writing {
    pub fn begin(project: &ProjectFolder, conversation: &str) -> io::Result<Self> {
        let file = folders::open_private(
            &project.writers().join(conversation),
            OpenOptions::new().append(true).create(true),
        )?;
        file.lock_shared()?;
        Ok(Self(file))
    }
}

impl Drop for Writing {
    fn drop(&mut self) {
        let _ = self.0.set_modified(SystemTime::now());
    }
}

/// Whether any other conversation has been writing at some point since `start`.
pub fn others_since(project: &ProjectFolder, conversation: &str, start: SystemTime) -> bool {
    let has_written = |path: &Path| -> io::Result<bool> {
        let file = File::open(path)?;
        Ok(file.try_lock().is_err() || file.metadata()?.modified()? >= start)
    };
    let entries = std::fs::read_dir(project.writers()).into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_name() != conversation)
        .any(|entry| has_written(&entry.path()).unwrap_or(true))
}
