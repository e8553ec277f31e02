//! Removes the temporary file that an agent leaves in the project if it is killed in the middle of an approved write.

use std::fs;
use std::path::PathBuf;

use countersign_core::change::{Digest, FileChange};
use countersign_host::disk;

use super::Conversation;
use super::writes::digest;

impl Conversation {
    /// A file is removed only if it has the agent's kind of name and holds no more than a start of the approved bytes.
    pub(super) fn remove_staged_copies(&self, approved: &FileChange) {
        let Some(wanted) = digest(&approved.after) else { return };
        for name in self.staged_names(approved).unwrap_or_default() {
            let Ok(path) = self.project.workspace.literally(&name) else { continue };
            let Ok(Some(bytes)) = disk::read(&path) else { continue };
            let found = Digest::of(&bytes);
            // The store has no copy of a file with secrets.
            let whole = self.project.store().ok().and_then(|store| store.get(wanted).ok());
            if found == *wanted || whole.unwrap_or_default().starts_with(&bytes) {
                let _ = disk::replace(&path, Some(&found), None);
            }
        }
    }

    fn staged_names(&self, approved: &FileChange) -> Option<Vec<PathBuf>> {
        let kind = countersign_agents::kind(&self.state().agent)?;
        let (folder, name) = (approved.path.parent()?, approved.path.file_name()?.to_str()?);
        let entries = fs::read_dir(self.project.root().join(folder)).ok()?;
        let siblings = entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
        let staged =
            siblings.filter(|it| it.strip_prefix(name).is_some_and(kind.is_staging_suffix));
        Some(staged.map(|it| folder.join(it)).collect())
    }
}
