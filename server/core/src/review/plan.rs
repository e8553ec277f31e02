//! What settling a review writes. Edits, landings and undo all meet these checks.

use std::path::{Path, PathBuf};

use super::{File, View};
use crate::change::FileChange;
use crate::version::Version;

#[derive(Debug, Default)]
pub struct Plan {
    /// Sorted by path.
    pub steps: Vec<FileChange>,
    /// From the disk's version to the user's own, for each step that saves their typing too.
    pub saves: Vec<FileChange>,
    /// The versions that the steps and saves replace, each with its file.
    pub replaced: Vec<(PathBuf, Version)>,
    pub written: Vec<(PathBuf, Version)>,
}

/// Why nothing can be written. Each file comes with a sentence or clause that says why.
#[derive(Debug, PartialEq)]
pub enum Hindrance {
    Conflicts(Vec<(PathBuf, String)>),
    Barred(Vec<(PathBuf, String)>),
    Unsaved(Vec<PathBuf>),
}

/// `bar` says why a path must not be written. With `may_save`, unsaved typing is written along with the changes.
pub fn plan(
    review: &[(File, View)],
    bar: impl Fn(&File, &Path) -> Option<String>,
    may_save: bool,
) -> Result<Plan, Hindrance> {
    let kept = || review.iter().filter(|(file, _)| !file.is_dropped());
    let conflicts: Vec<_> = kept()
        .filter_map(|(file, view)| Some((file.path.clone(), view.obstacle.as_ref()?.explain())))
        .collect();
    if !conflicts.is_empty() {
        return Err(Hindrance::Conflicts(conflicts));
    }
    let barred: Vec<_> = kept()
        .flat_map(|(file, _)| {
            [&file.path].into_iter().chain(&file.renamed_to).map(move |it| (file, it))
        })
        .filter_map(|(file, path)| Some((path.clone(), bar(file, path)?)))
        .collect();
    if !barred.is_empty() {
        return Err(Hindrance::Barred(barred));
    }
    let unsaved: Vec<_> =
        kept().filter(|(_, view)| view.is_unsaved()).map(|(file, _)| file.path.clone()).collect();
    if !unsaved.is_empty() && !may_save {
        return Err(Hindrance::Unsaved(unsaved));
    }

    let mut plan = Plan::default();
    for (file, view) in kept() {
        let (own, mut result) = (view.own(), file.result(view));
        if let Some(new_name) = &file.renamed_to {
            let step = plan.change(new_name, Version::default(), std::mem::take(&mut result));
            plan.steps.push(step);
        }
        if view.is_unsaved() {
            let save = plan.change(&file.path, view.current.disk.clone(), own.clone());
            plan.saves.push(save);
        }
        if own != result || view.is_unsaved() {
            let step = plan.change(&file.path, own, result);
            plan.steps.push(FileChange { certain: !file.is_uncertain, ..step });
        }
    }
    plan.steps.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(plan)
}

impl Plan {
    fn change(&mut self, path: &Path, before: Version, after: Version) -> FileChange {
        let contents = (before.content.clone(), after.content.clone());
        self.replaced.extend(before.digest().is_some().then(|| (path.to_owned(), before)));
        self.written.extend(after.digest().is_some().then(|| (path.to_owned(), after)));
        FileChange { path: path.into(), before: contents.0, after: contents.1, certain: true }
    }
}
