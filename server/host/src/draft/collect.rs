//! Gives each file that a draft touched a base, and compares the two.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use countersign_core::any_path::AnyPath;
use countersign_core::change::{Content, Digest, LeftOut, Why};
use countersign_core::limits::DRAFT_FILES;
use countersign_core::version::Version;

use super::ledger::{Backend, Ledger, changed_at};
use super::walk::Touched;
use super::{Changed, Changes, Draft, Error, base, copy, overlay, workspace_overlay};
use crate::disk::{self, Cause};
use crate::file_facts::CLOCK_LAG;
use crate::folders::replace;
use crate::paths::Workspace;

fn version_at(tree: &Workspace, path: &Path) -> Result<Version, Why> {
    match disk::version(tree, path) {
        Err(Cause::Special) => Ok(Version::default()),
        Err(Cause::TooLarge) => Err(Why::TooLarge),
        found => found.map_err(|_| Why::Unreadable),
    }
}

impl Draft {
    /// Call this before each edit or command. It lets an overlay see what the user has saved since the last one.
    pub fn catch_up(&self) -> Result<(), Error> {
        let mut ledger = self.ledger();
        self.restore(&mut ledger)?;
        if let (Backend::Overlay, Some(view)) = (&ledger.backend, self.sandbox.view()) {
            match self.settle(&mut ledger) {
                // The agent must be able to clear them away.
                Err(Error::TooManyChanges(_)) => ledger.refreshed = None,
                settled => {
                    let now = settled.map(|_| SystemTime::now())?;
                    ledger.refreshed = view.refresh().then_some(now);
                }
            }
        }
        Ok(())
    }

    /// Call this before another round of work. In an overlay, files not changed yet start from what they hold now.
    pub fn begin_round(&self) -> Result<(), Error> {
        self.catch_up()?;
        let mut ledger = self.ledger();
        if ledger.refreshed.is_some() {
            let snapshot = self.store.snapshot()?;
            (ledger.start, ledger.started) = (snapshot.id(), snapshot.taken());
            ledger.snapshot = Some(snapshot);
            ledger.save(&self.folder)?;
        }
        Ok(())
    }

    pub fn changes(&self) -> Result<Changes, Error> {
        let mut ledger = self.ledger();
        let Touched { written, deleted, mut left_out, mut git } = self.settle(&mut ledger)?;
        let tree = self.tree(&ledger);
        let deleted = deleted.into_iter().map(|path| (path, Ok(Version::default())));
        let written = written.into_iter().map(|path| (version_at(&tree, &path), path));
        let stand_ins: HashSet<_> = ledger.stand_ins.iter().map(|it| it.digest).collect();
        let is_stand_in = |it: &Version| it.digest().is_some_and(|it| stand_ins.contains(it));
        let mut files = Vec::new();
        for (path, after) in deleted.chain(written.map(|(after, path)| (path, after))) {
            let Some(before) = ledger.bases.get(&AnyPath(path.clone())) else { continue };
            match after {
                Ok(after) if after.content == *before => {}
                Ok(after) if self.store.excludes(&path, &after.bytes) || is_stand_in(&after) => {
                    left_out.push(LeftOut { path, why: Why::Secret })
                }
                Ok(after) => {
                    let bytes =
                        before.as_ref().and_then(Content::digest).map(|it| self.base_bytes(it));
                    let bytes = bytes.transpose()?.unwrap_or_default().into();
                    files.push(Changed {
                        path,
                        before: Version { content: before.clone(), bytes },
                        after,
                    });
                }
                Err(why) => left_out.push(LeftOut { path, why }),
            }
        }
        // A deleted file may turn out to be a written one under its old name, so the two are counted apart.
        let deletions = files.iter().filter(|it| !it.after.is_present()).count();
        if deletions.max(files.len() - deletions) > DRAFT_FILES {
            return Err(Error::TooManyChanges(busiest_folder(files.iter().map(|it| &it.path))));
        }
        let secrets = self.secret_changes(&ledger.stand_ins, &tree, &mut left_out);
        files.sort_by(|a, b| a.path.cmp(&b.path));
        super::outputs::fold(&mut left_out, |folder| {
            files.iter().any(|it| it.path.starts_with(folder))
        });
        left_out.sort_by(|a, b| a.path.cmp(&b.path));
        git.sort();
        let is_work = |it: &LeftOut| match it.why {
            Why::Ignored => !self.is_cache(&it.path),
            why => why != Why::EmptyFolder,
        };
        let holds_other_work = left_out.iter().any(is_work);
        Ok(Changes { files, secrets, left_out, git, holds_other_work })
    }

    /// Whether a file that could land was written or deleted later than `time`. If that cannot be told, it was.
    pub fn was_changed_after(&self, time: SystemTime) -> bool {
        let mut ledger = self.ledger();
        let Ok(Touched { written, deleted, .. }) = self.settle(&mut ledger) else { return true };
        let tree = self.tree(&ledger);
        // What is gone has left its mark on the nearest folder that is not.
        let changed = |path: &Path| {
            path.ancestors().find_map(|it| tree.root().join(it).symlink_metadata().ok())
        };
        written.iter().chain(&deleted).filter_map(|it| changed(it)).any(|it| changed_at(&it) > time)
    }

    /// The draft's own copy is not synced, so after a power cut the checkpoint's may be the only one.
    pub(super) fn base_bytes(&self, digest: &Digest) -> Result<Vec<u8>, Error> {
        match fs::read(Ledger::blob(&self.folder, digest)) {
            Ok(bytes) if Digest::of(&bytes) == *digest => Ok(bytes),
            _ => Ok(self.store.get(digest)?),
        }
    }

    /// The folder that holds whatever was written.
    pub(super) fn tree(&self, ledger: &Ledger) -> Workspace {
        let workspace = self.workspace.root();
        Workspace::unresolved(&match ledger.backend {
            Backend::Overlay => workspace_overlay(&self.folder, workspace).upper(),
            Backend::Copy { .. } => copy::tree(&self.folder, workspace),
        })
    }

    /// Records a base for each file touched since the last time. One that can have none is left out.
    fn settle(&self, ledger: &mut Ledger) -> Result<Touched, Error> {
        self.restore(ledger)?;
        let (workspace, tree) = (self.workspace.root(), self.tree(ledger));
        if self.note_stand_ins(ledger) {
            ledger.save(&self.folder)?;
        }
        let git = self.store.git();
        let mut touched = match ledger.backend {
            Backend::Overlay => overlay::touched(git, workspace, tree.root()),
            Backend::Copy { made, .. } => copy::touched(git, &self.folder, workspace, made)?,
        };
        let mut bases = BTreeMap::new();
        let mut added = [0; 2];
        let written = touched.written.iter().map(|path| (path, true));
        for (path, is_written) in written.chain(touched.deleted.iter().map(|path| (path, false))) {
            if let Some(stand_in) = self.stand_in(path) {
                let is_same =
                    is_written && version_at(&tree, path).is_ok_and(|it| *it.bytes == *stand_in);
                touched
                    .left_out
                    .extend((!is_same).then(|| LeftOut { path: path.clone(), why: Why::Secret }));
                continue;
            }
            let name = AnyPath(path.clone());
            if let Some(base) = ledger.bases.get(&name) {
                bases.insert(name, base.clone());
                continue;
            }
            let drafted = if is_written { version_at(&tree, path) } else { Ok(Version::default()) };
            match drafted.and_then(|drafted| Ok((self.base(ledger, path, &drafted)?, drafted))) {
                Ok((base, _)) if self.store.excludes(path, &base.bytes) => {
                    touched.left_out.push(LeftOut { path: path.clone(), why: Why::Secret })
                }
                Ok((base, drafted)) => {
                    added[usize::from(is_written)] += usize::from(base != drafted);
                    if added[usize::from(is_written)] > DRAFT_FILES {
                        let paths = touched.written.iter().chain(&touched.deleted);
                        return Err(Error::TooManyChanges(busiest_folder(paths)));
                    }
                    if let Some(digest) = base.digest() {
                        replace(&Ledger::blob(&self.folder, digest), &base.bytes)?;
                    }
                    bases.insert(name, base.content);
                }
                Err(why) => touched.left_out.push(LeftOut { path: path.clone(), why }),
            }
        }
        if bases != ledger.bases {
            ledger.bases = bases;
            ledger.save(&self.folder)?;
        }
        Ok(touched)
    }

    /// The version of the user's that `drafted` was made from.
    fn base(&self, ledger: &mut Ledger, path: &Path, drafted: &Version) -> Result<Version, Why> {
        let now = version_at(&self.workspace, path)?;
        if now.content == drafted.content {
            return Ok(now);
        }
        let changed = self.workspace.root().join(path).symlink_metadata().map(|it| changed_at(&it));
        let predates = |time| changed.as_ref().is_ok_and(|changed| *changed + CLOCK_LAG < time);
        let saw_now = ledger.refreshed.is_some_and(predates);
        let start = match self.at_start(ledger, path, &now) {
            Some(start) => start,
            None if saw_now || predates(ledger.started) => return Ok(now),
            // With nothing to tell the agent's lines from the user's, all of them conflict.
            None => return Ok(Version::default()),
        };
        if start.content == now.content {
            return Ok(now);
        }
        if let [Some(start_mode), Some(now_mode), Some(mode)] =
            [&start, &now, drafted].map(Version::mode)
            && let Some(bytes) = base::built_on(&start.bytes, &now.bytes, &drafted.bytes, saw_now)
        {
            return Ok(Version::file(bytes, if mode == now_mode { mode } else { start_mode }));
        }
        // A deletion takes the user's edit with it, so that is always a conflict.
        let is_users_edit_deleted = drafted.content.is_none() && start.content.is_some();
        Ok(if saw_now && !is_users_edit_deleted { now } else { start })
    }

    /// `None` if the checkpoint never held the file, or has expired.
    fn at_start(&self, ledger: &mut Ledger, path: &Path, now: &Version) -> Option<Version> {
        if ledger.snapshot.is_none() {
            ledger.snapshot = self.store.load(&ledger.start).ok();
        }
        let content = ledger.snapshot.as_ref()?.content(path).ok()?;
        let bytes = match content.as_ref().and_then(Content::digest) {
            _ if content == now.content => now.bytes.clone(),
            Some(digest) => self.store.get(digest).ok()?.into(),
            None => Default::default(),
        };
        Some(Version { content, bytes })
    }
}

fn busiest_folder<'a>(paths: impl Iterator<Item = &'a PathBuf>) -> PathBuf {
    let mut counts = HashMap::new();
    for path in paths {
        let top = path.parent().and_then(|folder| folder.iter().next());
        *counts.entry(top.unwrap_or(".".as_ref())).or_insert(0) += 1;
    }
    counts
        .into_iter()
        .max_by_key(|(_, count)| *count)
        .map(|(top, _)| top.into())
        .unwrap_or_default()
}
