//! What a draft's commands left in ignored files, such as installed packages, which does not land.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use countersign_core::any_path::AnyPath;
use countersign_core::change::{Digest, LeftOut, Why};
use walkdir::WalkDir;

use super::ledger::changed_at;
use super::{Changes, Draft, Error};
use crate::{file_facts, rebuilt};

/// The file by which Cargo, pytest, Ruff and others mark a folder as a cache.
const CACHE_TAG: &str = "CACHEDIR.TAG";

pub struct Output {
    /// An ignored file or folder.
    pub path: PathBuf,
    /// When each thing in it was last changed.
    pub times: BTreeSet<SystemTime>,
    /// The deleted files of the draft that it has a copy of.
    pub holds: Vec<PathBuf>,
}

impl Draft {
    pub fn outputs(&self, changes: &Changes) -> Vec<Output> {
        let tree = self.tree(&self.ledger());
        let deleted =
            changes.files.iter().filter(|it| !it.after.is_present() && !it.before.bytes.is_empty());
        let (mut by_digest, mut sizes) = (HashMap::<_, Vec<_>>::new(), HashSet::new());
        for file in deleted {
            by_digest.entry(file.before.digest().copied()).or_default().push(file.path.clone());
            sizes.insert(file.before.bytes.len() as u64);
        }
        let read = |path: &PathBuf| {
            let is_rebuilt =
                rebuilt::is_rebuilt(self.store.git(), &self.workspace.root().join(path));
            let (mut times, mut holds) = (BTreeSet::new(), Vec::new());
            for entry in
                WalkDir::new(tree.root().join(path)).follow_root_links(false).into_iter().flatten()
            {
                let Ok(metadata) = entry.metadata() else { continue };
                times.insert(changed_at(&metadata));
                if !is_rebuilt && metadata.is_file() && sizes.contains(&metadata.len()) {
                    let digest = file_facts::contents(entry.path()).map(|it| Digest::of(&it));
                    holds.extend(by_digest.get(&digest).into_iter().flatten().cloned());
                }
            }
            Output { path: path.clone(), times, holds }
        };
        let ignored =
            changes.left_out.iter().filter(|it| it.why == Why::Ignored && !self.is_cache(&it.path));
        ignored.map(|it| read(&it.path)).collect()
    }

    /// When the changed files were written, in this round or an earlier one.
    pub fn written(&self, changes: &Changes) -> Result<Vec<(SystemTime, PathBuf)>, Error> {
        let mut ledger = self.ledger();
        let (tree, known) = (self.tree(&ledger), ledger.written.len());
        ledger.written.extend(changes.files.iter().filter_map(|file| {
            let metadata = tree.root().join(&file.path).symlink_metadata().ok()?;
            Some((changed_at(&metadata), AnyPath(file.path.clone())))
        }));
        if ledger.written.len() > known {
            ledger.save(&self.folder)?;
        }
        Ok(ledger.written.iter().map(|(time, path)| (*time, path.0.clone())).collect())
    }

    /// Whether a tool makes this again by itself, as running tests does. uv tags a virtual environment as a cache too.
    pub(super) fn is_cache(&self, path: &Path) -> bool {
        let has = |folder: &Path, name| self.files.root().join(folder).join(name).is_file();
        let mut folders = path.ancestors().filter(|it| !it.as_os_str().is_empty());
        folders
            .any(|it| it.ends_with("__pycache__") || has(it, CACHE_TAG) && !has(it, "pyvenv.cfg"))
    }
}

/// Names as one a folder that ignores all of its own content, as a virtual environment does.
pub(super) fn fold(left_out: &mut Vec<LeftOut>, lands_in: impl Fn(&Path) -> bool) {
    let own_rules =
        left_out.iter().filter(|it| it.why == Why::Ignored && it.path.ends_with(".gitignore"));
    let folders = own_rules.filter_map(|it| it.path.parent()).filter(|it| *it != Path::new(""));
    for path in Vec::from_iter(folders.filter(|it| !lands_in(it)).map(PathBuf::from)) {
        left_out.retain(|it| it.why != Why::Ignored || !it.path.starts_with(&path));
        left_out.push(LeftOut { path, why: Why::Ignored });
    }
}
