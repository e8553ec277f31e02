//! The secrets that git still holds from a dropped stash or an undone `git add`, although no ref leads to them.
//!
//! A read-only command reaches one only by its id, so the ids in it are checked. For a draft, the store is searched.

use std::path::PathBuf;
use std::sync::PoisonError;

use super::{Secrets, Unmasked};
use crate::git::{Id, Object, Repository, Survey};

#[derive(Debug, Default)]
pub(super) struct Dropped {
    /// The files with a secret's name in the stashes that were come across.
    pub stashed: Vec<(PathBuf, Object)>,
    pub survey: Survey,
}

impl Dropped {
    /// `None` if git cannot say.
    pub fn search(&mut self, secrets: &Secrets, repository: &Repository) -> Option<()> {
        let stashes = self.survey.update(&secrets.git, repository)?;
        let noted = self.note(secrets, repository, &stashes);
        if noted.is_none() {
            // The survey would not name these stashes again.
            self.survey = Survey::default();
        }
        noted
    }

    fn note(&mut self, secrets: &Secrets, repository: &Repository, stashes: &[Id]) -> Option<()> {
        for file in secrets.git.stashed_in(repository, stashes, secrets.policy.is_named)? {
            if !self.stashed.contains(&file) {
                self.stashed.push(file);
            }
        }
        Some(())
    }
}

impl Secrets {
    /// Has [`Self::masks`] cover what a command finds under `revisions`, in the repositories around the paths that it reads.
    /// It fails for a file or folder that is named by its id, which does not tell whether it is a secret.
    pub fn expect(&self, revisions: &[String], reads: &[PathBuf]) -> Result<(), Unmasked> {
        if revisions.is_empty() {
            return Ok(());
        }
        let unanswered = || Unmasked("git did not say what the command names".into());
        let forms = |it: &String| ["^{commit}", "^{tree}", ""].map(|form| format!("{it}{form}"));
        let questions: Vec<_> = revisions.iter().flat_map(forms).collect();
        for repository in self.repositories_around(reads) {
            let answers = self.git.resolve(&repository, &questions).ok_or_else(unanswered)?;
            let mut commits = Vec::new();
            for (revision, answers) in revisions.iter().zip(answers.as_chunks::<3>().0) {
                match answers {
                    [Some(commit), ..] => commits.push(commit.clone()),
                    [None, None, None] => {}
                    _ => {
                        return Err(Unmasked(format!(
                            "`{revision}` is no commit, and may hold one of them"
                        )));
                    }
                }
            }
            let stashes = self.git.stashes_among(&repository, &commits).ok_or_else(unanswered)?;
            let mut dropped = self.dropped.lock().unwrap_or_else(PoisonError::into_inner);
            let dropped = dropped.entry(repository.top.clone()).or_default();
            dropped.note(self, &repository, &stashes).ok_or_else(unanswered)?;
        }
        Ok(())
    }
}
