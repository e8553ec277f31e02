//! A draft where there are no overlays: a copy of the tree, which shares its blocks where the file system can.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use countersign_core::change::{LeftOut, Why};
use countersign_core::limits::DRAFT_COPY_ENTRIES;
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps};
use walkdir::WalkDir;

use super::ledger::{Backend, changed_at};
use super::walk::{Class, Ignores, Touched, any_file, history_changed};
use super::{Error, Options};
use crate::folders::{create_private, if_present, replace_durably};
use crate::git::Git;
use crate::sandbox::stand_ins_of_draft;

/// Lists the files that were copied and could land, each with its inode.
const MANIFEST: &str = "copied";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    pub copied_bytes: u64,
    pub total_bytes: u64,
}

/// It has the workspace's name, which some tools take for the project's.
pub(super) fn tree(folder: &Path, workspace: &Path) -> PathBuf {
    folder.join("copy").join(workspace.file_name().unwrap_or(OsStr::new("workspace")))
}

/// Files, symlinks and folders to copy, relative to the root.
#[derive(Default)]
struct Load {
    entries: Vec<(PathBuf, Metadata)>,
    bytes: u64,
}

impl Load {
    /// Adds all of each root, unless that passes the limits.
    fn with(mut self, roots: &[PathBuf], options: &Options) -> Option<Self> {
        let workspace = options.sandbox.root();
        let walks =
            roots.iter().map(|it| WalkDir::new(workspace.join(it)).follow_root_links(false));
        for entry in walks.flatten().flatten() {
            let relative = entry.path().strip_prefix(workspace).ok()?;
            let Ok(metadata) = entry.metadata() else { continue };
            self.bytes += if metadata.is_file() { metadata.len() } else { 0 };
            self.entries.push((relative.to_owned(), metadata));
            if self.bytes > options.copy_bytes || self.entries.len() > DRAFT_COPY_ENTRIES {
                return None;
            }
        }
        Some(self)
    }
}

/// A secret file's stand-in is copied in its place. Ignored files are copied if they fit, so that builds start warm.
pub(super) fn make(
    options: &Options,
    cause: String,
    progress: &mut dyn FnMut(Progress) -> bool,
) -> Result<Backend, Error> {
    let workspace = options.sandbox.root();
    let (mut ordinary, mut git) = (Vec::new(), Vec::new());
    Ignores::new(options.store.git(), workspace, workspace).walk(
        workspace,
        Path::new(""),
        &mut |found| match found {
            Ok(entry) if entry.class == Class::Ordinary && entry.can_land() => {
                ordinary.push(entry.relative)
            }
            Ok(entry) if entry.class == Class::Git => git.push(entry.relative),
            _ => {}
        },
    );
    let whole = Load::default().with(&[PathBuf::new()], options);
    let has_ignored = whole.is_some();
    let load = whole.or_else(|| Load::default().with(&ordinary, options)?.with(&git, options));
    let Some(mut load) = load else {
        return Err(Error::TooLarge { cause, bytes: options.copy_bytes });
    };

    // Found after the walk, so that no secret file in the load is missing from them.
    let masks = options.sandbox.options().secrets.masks_for_draft()?;
    if !has_ignored {
        // An ignored secret file must move with its folder.
        let named = masks.iter().filter(|mask| mask.stand_in.is_some());
        let named = named.filter_map(|mask| mask.path.strip_prefix(workspace).ok());
        let left = named.filter(|path| load.entries.iter().all(|(copied, _)| copied != path));
        let found = |path: &Path| Some((path.to_owned(), workspace.join(path).metadata().ok()?));
        let left: Vec<_> = left.filter_map(found).collect();
        load.entries.extend(left);
    }
    let masks: HashMap<_, _> = masks.iter().map(|mask| (&*mask.path, &mask.stand_in)).collect();
    let stand_ins = stand_ins_of_draft(&options.folder);

    let tree = tree(&options.folder, workspace);
    create_private(&tree)?;
    let (ordinary, mut manifest) = (ordinary.iter().collect::<HashSet<_>>(), Vec::new());
    let mut copied_bytes = 0;
    for (relative, metadata) in &load.entries {
        if !progress(Progress { copied_bytes, total_bytes: load.bytes }) {
            return Err(Error::Stopped);
        }
        let mut source = workspace.join(relative);
        match source.ancestors().find_map(|path| masks.get(path)) {
            None => {}
            Some(None) => continue,
            Some(Some(stand_in)) => {
                source = stand_ins.join(relative);
                stand_in.write(&source)?;
            }
        }
        match copy(&source, &tree.join(relative), metadata) {
            Ok(()) if ordinary.contains(relative) => {
                let inode = tree.join(relative).symlink_metadata()?.ino();
                manifest.push((relative.as_os_str().as_bytes(), inode));
            }
            Err(error) if !is_passed_over(&error) => return Err(error.into()),
            _ => {}
        }
        copied_bytes += if metadata.is_file() { metadata.len() } else { 0 };
    }
    progress(Progress { copied_bytes, total_bytes: load.bytes });
    let manifest = postcard::to_stdvec(&manifest).map_err(io::Error::other)?;
    let made = write_manifest(&options.folder, &manifest)?;
    Ok(Backend::Copy { cause, has_ignored, made })
}

fn is_passed_over(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied)
}

/// Build tools go by modification times, so those are kept.
fn copy(from: &Path, to: &Path, metadata: &Metadata) -> io::Result<()> {
    if metadata.is_dir() {
        return fs::create_dir_all(to);
    }
    to.parent().map_or(Ok(()), fs::create_dir_all)?;
    if metadata.is_symlink() {
        symlink(from.read_link()?, to)?;
    } else if metadata.is_file() {
        fs::copy(from, to)?;
    } else {
        return Ok(());
    }
    let time = Timespec { tv_sec: metadata.mtime(), tv_nsec: metadata.mtime_nsec() as _ };
    let times = Timestamps { last_access: time, last_modification: time };
    Ok(rustix::fs::utimensat(CWD, to, &times, AtFlags::SYMLINK_NOFOLLOW)?)
}

/// Returns a time, by the file system's own clock, that is later than every copy and no later than any write to come.
fn write_manifest(folder: &Path, manifest: &[u8]) -> io::Result<SystemTime> {
    let path = folder.join(MANIFEST);
    replace_durably(&path, manifest)?;
    let written = path.metadata()?;
    loop {
        fs::set_permissions(&path, written.permissions())?;
        match changed_at(&path.metadata()?) {
            now if now != changed_at(&written) => return Ok(now),
            _ => std::thread::sleep(Duration::from_millis(2)),
        }
    }
}

/// Unlike an overlay's, this costs a `stat` for each file of the tree.
pub(super) fn touched(
    git: &Git,
    folder: &Path,
    workspace: &Path,
    made: SystemTime,
) -> io::Result<Touched> {
    let manifest = fs::read(folder.join(MANIFEST))?;
    let copied: Vec<(&[u8], u64)> = postcard::from_bytes(&manifest).map_err(io::Error::other)?;
    let mut missing: HashMap<&Path, u64> =
        copied.into_iter().map(|(name, inode)| (OsStr::from_bytes(name).as_ref(), inode)).collect();
    let tree = tree(folder, workspace);
    let is_changed = |metadata: &Metadata| changed_at(metadata) >= made;

    let mut touched = Touched::default();
    Ignores::new(git, workspace, &tree).walk(&tree, Path::new(""), &mut |found| {
        let entry = match found {
            Ok(entry) => entry,
            Err(left_out) => return touched.left_out.push(left_out),
        };
        let absolute = tree.join(&entry.relative);
        match entry.class {
            Class::Git if history_changed(&absolute, is_changed) => {
                touched.git.push(entry.relative)
            }
            Class::Ignored if any_file(&absolute, is_changed) => {
                touched.left_out.push(LeftOut { path: entry.relative, why: Why::Ignored })
            }
            Class::Ordinary if entry.can_land() => {
                // Moving a folder leaves the times of its files alone.
                let is_moved =
                    missing.remove(entry.relative.as_path()) != Some(entry.metadata.ino());
                touched
                    .written
                    .extend((is_moved || is_changed(&entry.metadata)).then_some(entry.relative));
            }
            Class::Ordinary if entry.metadata.is_dir() && is_changed(&entry.metadata) => {
                let is_new = !workspace.join(&entry.relative).is_dir();
                let left_out = LeftOut { path: entry.relative, why: Why::EmptyFolder };
                touched.left_out.extend(is_new.then_some(left_out))
            }
            _ => {}
        }
    });
    // What the walk did not reach may only have become ignored or unreadable.
    let is_gone = |path: &&Path| match if_present(tree.join(path).symlink_metadata()) {
        Ok(Some(found)) => found.is_dir() || has_link_above(&tree, path),
        Ok(None) => true,
        Err(error) => error.kind() == io::ErrorKind::NotADirectory,
    };
    touched.deleted.extend(missing.into_keys().filter(is_gone).map(Path::to_owned));
    Ok(touched)
}

fn has_link_above(tree: &Path, relative: &Path) -> bool {
    relative.ancestors().skip(1).any(|folder| tree.join(folder).is_symlink())
}
