//! The `/tmp` that an agent's file tools and commands share. Every call blocks.
//!
//! Under bubblewrap it is their scratch folder, mounted there. Elsewhere it is the real one, in which they may write only the
//! entries that they made. Either way those end with the agent.

use std::collections::{BTreeSet, HashMap};
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fs, io};

use countersign_core::version::Version;
use countersign_core::visible;

use super::layout::{Access, Layout, Purpose};
use crate::disk::{self, Cause, Manner};
use crate::paths::{self, Workspace};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Mounted,
    Claimed,
    /// It is in the workspace or in `sandbox_writable`, and so is like any folder there.
    Ordinary,
}

/// Cheap to clone. Paths are as the agent and its commands know them.
#[derive(Clone)]
pub struct Tmp(Arc<Shared>);

struct Shared {
    kind: Kind,
    real: PathBuf,
    scratch: PathBuf,
    entries: Mutex<Entries>,
}

#[derive(Default)]
struct Entries {
    /// The user's own, which are mounted into the private one.
    shown: BTreeSet<OsString>,
    /// Those of them that the agent's own sandbox has.
    shown_to_agent: BTreeSet<OsString>,
    /// The agent's own in the real one, each with its inode once that is known.
    made: HashMap<OsString, Option<u64>>,
}

/// An entry of the real `/tmp`, for as long as one command runs. A link that was lent then goes, and a name that was claimed stays
/// the agent's only if something is there.
pub struct TmpEntry {
    tmp: Tmp,
    name: OsString,
}

impl Drop for TmpEntry {
    fn drop(&mut self) {
        let Shared { real, scratch, .. } = &*self.tmp.0;
        let path = real.join(&self.name);
        match path.read_link().is_ok_and(|it| it == scratch.join(&self.name)) {
            true => _ = fs::remove_file(path),
            false => self.tmp.note_made(&path),
        }
    }
}

impl Tmp {
    pub(super) fn new(kind: Kind, scratch: &Path) -> Self {
        Self(Arc::new(Shared {
            kind,
            real: real(),
            scratch: scratch.into(),
            entries: Mutex::default(),
        }))
    }

    /// Whether the agent's own tools can write here.
    pub fn is_mounted(&self) -> bool {
        self.0.kind == Kind::Mounted
    }

    pub(super) fn takes_claims(&self) -> bool {
        self.0.kind == Kind::Claimed
    }

    pub fn real(&self) -> &Path {
        &self.0.real
    }

    /// Where a path really leads, for them.
    pub fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        paths::resolve_through(path, &|path| match self.private(path) {
            Some(rest) if self.top(path).is_some_and(|it| exists(&self.0.scratch.join(it))) => {
                self.0.scratch.join(rest)
            }
            _ => path.into(),
        })
    }

    /// Whether a resolved path is theirs, or free to become so. With `is_replaced`, a file that the user left there does not count.
    pub fn is_own(&self, path: &Path, is_replaced: bool) -> bool {
        match (self.0.kind, self.top(path)) {
            _ if path.starts_with(&self.0.scratch) => true,
            (Kind::Mounted, None) => path == self.0.real,
            (Kind::Mounted, Some(name)) => {
                let users = self.0.real.join(name);
                self.private(path).is_some()
                    && (exists(&self.0.scratch.join(name))
                        || !exists(&users)
                        || is_replaced && users.is_file())
            }
            (Kind::Claimed, Some(_)) => self.claimable(path).is_some(),
            _ => false,
        }
    }

    /// For a path that [is theirs](Self::is_own).
    pub fn read(&self, path: &Path) -> Result<Version, Cause> {
        let (tree, rest) = self.locate(path)?;
        disk::version(&tree, rest)
    }

    /// For a path that [is theirs](Self::is_own), and still holds `before`.
    pub fn write(&self, path: &Path, before: &Version, after: &Version) -> Result<(), Cause> {
        let (tree, rest) = self.locate(path)?;
        let written = disk::replace(
            &tree,
            rest,
            &before.content,
            after,
            Manner { is_synced: false, ..Manner::EDIT },
        );
        self.note_made(path);
        written.map(drop)
    }

    /// Lets commands read what the user has at `path`, from now on.
    pub fn show(&self, path: &Path) {
        if let (Some(name), true) = (self.top(path), self.is_mounted() && !self.is_own(path, false))
        {
            self.entries().shown.insert(name.into());
        }
    }

    /// The same for the agent's file tools. Their sandbox takes no more mounts, so they get a copy.
    pub fn show_to_agent(&self, path: &Path) -> Result<(), Cause> {
        let is_unseen =
            self.top(path).is_some_and(|it| !self.entries().shown_to_agent.contains(it));
        let is_needed =
            is_unseen && self.is_mounted() && !self.is_own(path, false) && path.is_file();
        let Some(rest) = path.strip_prefix(&self.0.real).ok().filter(|_| is_needed) else {
            return Ok(());
        };
        self.show(path);
        let [users, private] = [&self.0.real, &self.0.scratch].map(|it| Workspace::unresolved(it));
        let (old, new) = (disk::version(&private, rest)?, disk::version(&users, rest)?);
        disk::replace(
            &private,
            rest,
            &old.content,
            &new,
            Manner { is_synced: false, ..Manner::EDIT },
        )
        .map(drop)
    }

    /// Where nothing reports what a command makes, it gets the entries that it visibly writes.
    pub fn claim(&self, path: &Path) -> Option<TmpEntry> {
        let name = self.top(path).filter(|_| self.claimable(path).is_some())?;
        self.entries().made.entry(name.into()).or_default();
        Some(TmpEntry { tmp: self.clone(), name: name.into() })
    }

    /// Lets a command that runs outside the sandbox find what they have at `path`.
    pub fn lend(&self, path: &Path) -> io::Result<Option<TmpEntry>> {
        let Some(name) = self.private(path).and_then(|it| it.iter().next()) else {
            return Ok(None);
        };
        let (theirs, real) = (self.0.scratch.join(name), self.0.real.join(name));
        if !exists(&theirs) || real.read_link().is_ok_and(|it| it == theirs) {
            return Ok(None);
        }
        symlink(theirs, &real).map_err(|error| match error.kind() {
            io::ErrorKind::AlreadyExists => io::Error::other(format!(
                "there it would find another `{}` than the agent's. Have the agent use another name",
                visible::path(&real)
            )),
            _ => error,
        })?;
        Ok(Some(TmpEntry { tmp: self.clone(), name: name.into() }))
    }

    /// `path` from the real `/tmp`, if its entry is theirs or does not exist.
    pub(crate) fn claimable<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        let name = self.top(path).filter(|_| self.takes_claims())?;
        let is_theirs =
            |now| self.entries().made.get(name).is_some_and(|made| made.is_none_or(|it| it == now));
        inode(&self.0.real.join(name))
            .is_none_or(is_theirs)
            .then(|| path.strip_prefix(&self.0.real).ok())?
    }

    /// A path that was [claimable](Self::claimable) has just been written.
    pub(crate) fn note_made(&self, path: &Path) {
        let Some(name) = self.top(path).filter(|_| self.takes_claims()) else { return };
        match inode(&self.0.real.join(name)) {
            Some(inode) => self.entries().made.insert(name.into(), Some(inode)),
            None => self.entries().made.remove(name),
        };
    }

    /// Their entries in the real `/tmp`.
    pub(crate) fn made(&self) -> Vec<PathBuf> {
        let paths = Vec::from_iter(self.entries().made.keys().map(|name| self.0.real.join(name)));
        paths.into_iter().filter(|path| self.claimable(path).is_some()).collect()
    }

    /// Gives a layout this `/tmp`. Whatever of the real one the layout names stays in sight.
    pub(super) fn open(&self, layout: &mut Layout) -> io::Result<()> {
        let (tmp, writable) = (&self.0.real, layout.purpose != Purpose::ReadOnlyCommand);
        if !self.is_mounted() {
            self.made()
                .into_iter()
                .filter(|it| writable && !it.is_symlink())
                .for_each(|it| layout.set(it, Access::Write));
            return Ok(());
        }
        let mut entries = self.entries();
        let needed = layout.all_rules().filter(|(_, access)| access.shows_the_real_thing());
        entries.shown.extend(needed.filter_map(|(path, _)| Some(self.top(path)?.to_owned())));
        // Commands write the scratch folder, so only its top level is trusted with mount points.
        for name in entries
            .shown
            .iter()
            .filter(|it| tmp.join(it).metadata().is_ok_and(|it| it.is_dir() || it.is_file()))
        {
            let (real, mount_point) = (tmp.join(name), self.0.scratch.join(name));
            if real.is_symlink()
                || !layout.access(&real).shows_the_real_thing() && !layout.shows_any_under(&real)
            {
                continue;
            }
            layout.set(&real, layout.access(&real).clone());
            if mount_point
                .symlink_metadata()
                .is_ok_and(|it| it.is_symlink() || it.is_file() && real.is_dir())
            {
                fs::remove_file(&mount_point)?;
            }
            let made = if real.is_dir() {
                fs::create_dir(&mount_point)
            } else {
                fs::File::create_new(&mount_point).map(drop)
            };
            made.or_else(|error| {
                if error.kind() == io::ErrorKind::AlreadyExists { Ok(()) } else { Err(error) }
            })?;
        }
        layout.set(tmp, Access::Replaced { by: self.0.scratch.clone(), writable });
        Ok(())
    }

    /// The layout that was last opened is the agent's.
    pub(super) fn note_agents_layout(&self) {
        let mut entries = self.entries();
        entries.shown_to_agent = entries.shown.clone();
    }

    fn top<'a>(&self, path: &'a Path) -> Option<&'a OsStr> {
        path.strip_prefix(&self.0.real).ok()?.iter().next()
    }

    /// `path` from the scratch folder, if that is what they find there.
    fn private<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        let is_private = self.is_mounted() && !self.entries().shown.contains(self.top(path)?);
        path.strip_prefix(&self.0.real).ok().filter(|_| is_private)
    }

    fn locate<'a>(&self, path: &'a Path) -> Result<(Workspace, &'a Path), Cause> {
        let private = path.strip_prefix(&self.0.scratch).ok().or_else(|| self.private(path));
        let found = private
            .map(|rest| (&self.0.scratch, rest))
            .or_else(|| Some((&self.0.real, self.claimable(path)?)));
        found.map(|(tree, rest)| (Workspace::unresolved(tree), rest)).ok_or(Cause::Outside)
    }

    fn entries(&self) -> MutexGuard<'_, Entries> {
        self.0.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) fn real() -> PathBuf {
    Path::new("/tmp").canonicalize().unwrap_or_else(|_| "/tmp".into())
}

fn exists(path: &Path) -> bool {
    inode(path).is_some()
}

fn inode(path: &Path) -> Option<u64> {
    path.symlink_metadata().ok().map(|it| it.ino())
}
