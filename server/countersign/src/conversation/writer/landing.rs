//! What a landing does besides writing files: its commits, and what the model is told.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;

use countersign_core::change::FileChange;
use countersign_core::decide::Seen;
use countersign_core::review::File;
use countersign_core::structure::FolderChange;
use countersign_core::version::Version;
use countersign_core::visible;
use countersign_host::draft::{Commits, Contents, Draft, Steps};
use countersign_host::file_facts;

use crate::failure::{Failure, Result};
use crate::project::Project;

pub struct LandingTask {
    pub seen: Seen,
    pub files: Vec<File>,
    pub may_save: bool,
    /// For the model.
    pub news: Vec<String>,
    /// `None` if the draft has no commits.
    pub commits: Option<ChosenCommits>,
    pub follow_up: Option<String>,
    pub draft: Arc<Draft>,
    /// Its files as they were reviewed, if something still runs in it.
    pub in_use: Option<Contents>,
}

pub enum ChosenCommits {
    AsMade(Arc<Commits>),
    /// With the message.
    AsOne(Arc<Commits>, String),
    None,
}

impl LandingTask {
    /// Why the user must look at the draft again first, if they must. Blocks.
    pub(super) fn outdated(&self, project: &Project) -> Option<Failure> {
        let changed = self.changed_since_review();
        let why = match &self.commits {
            _ if !changed.is_empty() => format!(
                "something that runs in the draft has changed {changed}. Stop it, or reject what it writes"
            ),
            Some(ChosenCommits::AsMade(it) | ChosenCommits::AsOne(it, _))
                if !it.is_current(&project.git) =>
            {
                "your branch has moved".into()
            }
            _ => return None,
        };
        Some(Failure::new(format!(
            "Nothing was written, as {why}. The review shows how things stand now, so look and land it again."
        )))
    }

    /// A file that the user has rejected may go on changing, as a server's log does.
    fn changed_since_review(&self) -> String {
        let Some((Ok(now), reviewed)) = self.in_use.as_ref().map(|it| (self.draft.changes(), it))
        else {
            return String::new();
        };
        let now = now.contents();
        let mut paths = BTreeSet::from_iter(now.keys().chain(reviewed.keys()));
        paths.retain(|it| now.get(*it) != reviewed.get(*it));
        for file in self.files.iter().filter(|it| it.is_dropped()) {
            paths.remove(&file.path);
        }
        visible::paths(paths)
    }

    /// The folders around the deleted files that the draft no longer has, parents first. Blocks.
    pub(super) fn removed_folders(
        &self,
        project: &Project,
        steps: &[FileChange],
    ) -> Vec<FolderChange> {
        let deleted = steps.iter().filter(|step| step.after.is_none());
        let around = BTreeSet::from_iter(deleted.flat_map(|step| step.path.ancestors().skip(1)));
        let removal = |path: &Path| {
            let before = Some(file_facts::mode(&project.root().join(path))?);
            Some(FolderChange { path: path.into(), before, after: None })
        };
        around.into_iter().filter(|it| self.draft.lacks(it)).filter_map(removal).collect()
    }

    /// Puts the chosen commits into the repository, where nothing names them yet. Blocks.
    pub(super) fn admit_commits(&self, project: &Project) -> Result<Option<Steps>> {
        let (git, root) = (&project.git, project.root());
        let steps = match &self.commits {
            Some(ChosenCommits::AsMade(commits)) => commits.admit(git, root),
            Some(ChosenCommits::AsOne(commits, message)) => {
                let mut approved = HashMap::new();
                for file in self.files.iter().filter(|it| !it.is_dropped() && !it.is_withheld) {
                    let (before, after) = sides(file);
                    approved.insert(file.path.clone(), [before.clone(), Version::default()]);
                    approved.insert(file.new_path().into(), [before, after]);
                }
                commits.admit_as_one(git, root, &approved, message)
            }
            _ => return Ok(None),
        };
        let refusal = |why| {
            Failure::new(format!(
                "Nothing was written, as the commits cannot land: {why}. The draft can land as plain changes."
            ))
        };
        steps.map(Some).map_err(refusal)
    }

    pub(super) fn tell_model(&self, steps: &[FileChange], commits: Option<&Steps>) -> String {
        let names =
            Some(visible::paths(steps.iter().map(|step| &step.path))).filter(|it| !it.is_empty());
        let opening = format!(
            "The user landed your draft, which changed {}. They may have merged in their own edits, so read a file again before you change it.",
            names.unwrap_or_else(|| "no file".into())
        );
        let commits = self.commits.as_ref().map(|_| match commits {
            Some(Steps { what, .. }) => format!("It landed as {what}. Nothing was pushed."),
            None => "They took it as plain changes, so your commits and branch are gone.".into(),
        });
        let follow_up = self.follow_up.as_ref().map(|line| {
            format!(
                "Ignored files did not land, so they were offered this in their workspace:\n{}",
                visible::fenced("sh", line)
            )
        });
        visible::joined(
            [opening].into_iter().chain(commits).chain(follow_up).chain(self.news.clone()),
            "\n\n",
        )
        .unwrap_or_default()
    }
}

/// The user's version that a file's change was made from, and that with what they approved of the change.
fn sides(file: &File) -> (Version, Version) {
    let is_as_made = file.is_opaque || file.deletes() || file.kept() == file.original.proposed;
    let after = if is_as_made { file.after.clone() } else { file.after.with_text(&file.kept()) };
    (file.base_version(), after)
}
