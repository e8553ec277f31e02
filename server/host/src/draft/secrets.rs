//! Follows the stand-ins that a draft moved or copied, so that landing does the same with the real secret files.

use std::collections::{BTreeMap, HashSet};
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use countersign_core::any_path::AnyPath;
use countersign_core::change::{Digest, LeftOut, Why};
use countersign_core::version::Version;
use serde::{Deserialize, Serialize};

use super::ledger::Ledger;
use super::{Changed, Draft, Error};
use crate::disk::{self, Manner};
use crate::paths::Workspace;
use crate::sandbox::stand_ins_of_draft;
use crate::{file_facts, paths};

/// How many files of a folder are compared, to tell which of two folders it is a copy of.
const COMPARED: usize = 100;

/// A stand-in that the draft was given. An overlay gets a new one whenever the secret file changes.
#[derive(Serialize, Deserialize)]
pub(super) struct Given {
    path: AnyPath,
    pub digest: Digest,
    length: u64,
    modified: Option<SystemTime>,
}

/// A step with a secret file's real bytes, which must not be shown.
#[derive(Debug)]
pub struct SecretChange {
    /// The secret file that the bytes come from.
    pub source: PathBuf,
    pub change: Changed,
    pub renamed_to: Option<PathBuf>,
}

impl Draft {
    /// Notes the stand-ins that are new, and says whether there were any.
    pub(super) fn note_stand_ins(&self, ledger: &mut Ledger) -> bool {
        let (folder, known) = (stand_ins_of_draft(&self.folder), ledger.stand_ins.len());
        for (path, metadata) in files_in(&folder) {
            let (length, modified) = (metadata.len(), metadata.modified().ok());
            let is_same =
                |it: &Given| it.path.0 == path && (it.length, it.modified) == (length, modified);
            if !ledger.stand_ins.iter().any(is_same)
                && let Some(bytes) = self.stand_in(&path)
            {
                let (path, digest) = (AnyPath(path), Digest::of(&bytes));
                ledger.stand_ins.push(Given { path, digest, length, modified });
            }
        }
        ledger.stand_ins.len() > known
    }

    /// `tree` holds whatever was written. The paths that now land are taken out of `left_out`.
    pub(super) fn secret_changes(
        &self,
        given: &[Given],
        tree: &Workspace,
        left_out: &mut Vec<LeftOut>,
    ) -> Vec<SecretChange> {
        let is_named = self.sandbox.options().secrets.policy().is_named;
        let (mut places, mut edited) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        let lengths: HashSet<_> = given.iter().map(|it| it.length).collect();
        let gone: Vec<_> = given.iter().filter(|it| self.is_gone(&it.path.0)).collect();
        let files = (!given.is_empty()).then(|| files_in(tree.root())).into_iter().flatten();
        for (path, metadata) in files {
            let namesakes = || gone.iter().filter(|it| it.path.0.file_name() == path.file_name());
            if !lengths.contains(&metadata.len()) && namesakes().next().is_none() {
                continue;
            }
            let Ok(found) = disk::version(tree, &path) else { continue };
            let mut alike: Vec<_> =
                given.iter().filter(|it| Some(&it.digest) == found.digest()).collect();
            // The move of a stand-in that was also edited lands without the edit.
            let is_edited = alike.is_empty();
            if is_edited
                && self.store.excludes(&path, &found.bytes)
                && !self.workspace.root().join(&path).exists()
            {
                alike.extend(namesakes().filter(|it| self.has_hidden_line_of(it, &found.bytes)));
            }
            if let Some(source) = self.source_of(&path, &metadata, alike).filter(|it| *it != path) {
                edited.extend(is_edited.then(|| LeftOut { path: path.clone(), why: Why::Secret }));
                places.entry(source).or_default().extend(found.mode().map(|mode| (path, mode)));
            }
        }

        let mut changes = Vec::new();
        for (source, mut places) in places {
            let real = |path: &Path| disk::version(&self.workspace, path).ok();
            let Some(secret) = real(source).filter(|it| it.digest().is_some()) else { continue };
            let mut is_to_go = self.is_gone(source);
            places.sort_by_key(|(path, _)| (!is_named(path), path.clone()));
            for (path, mode) in places {
                let is_in_ignored_folder = || {
                    let mut ignored = left_out.iter().filter(|it| it.why == Why::Ignored);
                    ignored.any(|it| path != it.path && path.starts_with(&it.path))
                };
                // A copy such as `.env.example`, or one among a build's output, is not meant to hold the user's secret.
                let is_wanted = is_to_go || is_named(&path) && !is_in_ignored_folder();
                let Some(before) = real(&path).filter(|_| is_wanted) else { continue };
                let after = Version::file(secret.bytes.clone(), mode);
                let mut add = |path: &Path, before, after, renamed_to| {
                    let change = Changed { path: path.into(), before, after };
                    changes.push(SecretChange { source: source.into(), change, renamed_to });
                };
                match (std::mem::take(&mut is_to_go), before.is_present()) {
                    (true, false) => add(source, secret.clone(), after, Some(path)),
                    (true, true) => {
                        add(&path, before, after, None);
                        add(source, secret.clone(), Version::default(), None);
                    }
                    (false, _) => add(&path, before, after, None),
                }
            }
        }
        let landing: HashSet<_> =
            changes.iter().flat_map(|it| it.renamed_to.iter().chain([&it.change.path])).collect();
        left_out.retain(|it| !landing.contains(&it.path));
        left_out.extend(edited.into_iter().filter(|it| landing.contains(&it.path)));
        changes
    }

    /// Takes back a [`SecretChange`] at one path. No secret is written into the draft.
    pub fn put_back(&self, relative: &Path) -> Result<(), Error> {
        let _one_at_a_time = self.ledger();
        let read = |tree: &Workspace| disk::version(tree, relative).map_err(|it| it.at(relative));
        let stand_in = read(&Workspace::unresolved(&stand_ins_of_draft(&self.folder)))?;
        let real = read(&self.workspace)?;
        let is_hidden = stand_in.is_present() || self.store.excludes(relative, &real.bytes);
        let new = if is_hidden { stand_in } else { real };
        self.replace(relative, &read(&self.files)?.content, &new, Manner::IN_DRAFT)
    }

    /// Secret files with lines of the same lengths have the same stand-in. `None` if nothing tells those apart.
    fn source_of<'a>(
        &self,
        path: &Path,
        metadata: &Metadata,
        alike: Vec<&'a Given>,
    ) -> Option<&'a Path> {
        let evidence = |given: &'a Given| {
            let source = given.path.0.as_path();
            // A move keeps the time.
            let has_time = given.modified == metadata.modified().ok();
            let names =
                path.iter().rev().zip(source.iter().rev()).take_while(|(a, b)| a == b).count();
            let folders = path.ancestors().zip(source.ancestors()).skip(1).take(names);
            let neighbours: usize = folders.map(|(new, old)| self.same_files(new, old)).sum();
            ((has_time, names, neighbours, has_time && self.is_gone(source)), source)
        };
        let is_own = |it: &&Given| it.path.0 == path && it.modified == metadata.modified().ok();
        if let Some(own) = alike.iter().copied().find(is_own) {
            return Some(&own.path.0);
        }
        let ranked: Vec<_> = alike.into_iter().map(evidence).collect();
        let (most, source) = *ranked.iter().max()?;
        let bytes = |path: &Path| file_facts::contents(&self.workspace.root().join(path));
        let mut rivals = ranked.iter().filter(|it| it.0 == most);
        rivals.all(|(_, rival)| bytes(rival) == bytes(source)).then_some(source)
    }

    /// How many files the draft has in `new` as the workspace has them in `old`.
    fn same_files(&self, new: &Path, old: &Path) -> usize {
        let entries = self.workspace.root().join(old).read_dir().into_iter().flatten().flatten();
        let is_same = |name: &PathBuf| {
            let real = disk::version(&self.workspace, &old.join(name)).unwrap_or_default();
            real.is_present()
                && disk::version(&self.files, &new.join(name)).is_ok_and(|it| it == real)
        };
        entries.take(COMPARED).map(|it| it.file_name().into()).filter(is_same).count()
    }

    fn has_hidden_line_of(&self, given: &Given, bytes: &[u8]) -> bool {
        let is_concealed = self.sandbox.options().secrets.policy().is_concealed;
        let lines: HashSet<_> = bytes.split(|byte| *byte == b'\n').collect();
        let stand_in = self.stand_in(&given.path.0).unwrap_or_default();
        stand_in.split(|byte| *byte == b'\n').any(|it| is_concealed(it) && lines.contains(it))
    }

    fn is_gone(&self, path: &Path) -> bool {
        disk::version(&self.files, path).is_ok_and(|it| !it.is_present())
    }
}

/// The ordinary files under `root` and outside `.git`, by relative path.
fn files_in(root: &Path) -> impl Iterator<Item = (PathBuf, Metadata)> {
    let entries = walkdir::WalkDir::new(root).min_depth(1).into_iter();
    let entries = entries.filter_entry(|it| !paths::is_in_git(it.file_name().as_ref())).flatten();
    entries.filter(|it| it.file_type().is_file()).filter_map(move |it| {
        Some((it.path().strip_prefix(root).ok()?.to_owned(), it.metadata().ok()?))
    })
}
