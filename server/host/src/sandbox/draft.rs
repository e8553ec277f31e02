//! Puts a draft in the workspace's place, for an agent and its commands.

use std::ffi::OsString;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use countersign_core::limits::WALK_TIME;

use super::layout::{Access, Layout};
use super::view::{Overlay, View};
use super::{Backend, Error, WorkspaceSandbox, caches, masks};
use crate::disk::Cause;
use crate::disk::place::Found;
use crate::paths::Workspace;
use crate::secrets::{Mask, Role};

/// Where a draft's files are.
pub(crate) enum Files {
    Overlay(Overlay),
    /// The copy holds stand-ins in place of the secret files.
    Copy(PathBuf),
}

#[derive(Debug)]
pub(super) struct DraftPlace {
    /// Without a view, there are no mounts, and the draft is at a path of its own.
    pub view: Option<Arc<View>>,
    /// Where programs in the draft find the workspace.
    pub root: PathBuf,
    /// The cache for tools whose real caches are not overlaid.
    pub cache: PathBuf,
    /// `None` for a copy.
    overlay: Option<Overlay>,
}

/// Holds what a draft was given in place of each secret file, at that file's path.
pub(crate) fn stand_ins_of_draft(folder: &Path) -> PathBuf {
    folder.join("stand-ins")
}

impl WorkspaceSandbox {
    /// The same sandbox, with `files` in place of the workspace. Whatever else its commands write goes into `folder`.
    /// Blocking.
    pub(crate) fn staged(&self, files: Files, folder: &Path) -> io::Result<Self> {
        let workspace = &self.options.workspace;
        let (view, root) = match (&self.sandbox.backend, &files) {
            (Backend::Bubblewrap(bubblewrap), Files::Overlay(_)) if !bubblewrap.can_overlay => {
                return Err(io::Error::other("overlays need bubblewrap 0.11 or later"));
            }
            (Backend::Bubblewrap(bubblewrap), _) => {
                let mut overlays = match &files {
                    Files::Overlay(overlay) => vec![overlay.clone()],
                    Files::Copy(_) => Vec::new(),
                };
                let needed = overlays.len();
                if bubblewrap.can_overlay {
                    let others = self.overlayable(self.written_besides_the_workspace());
                    let layers = folder.join("layers");
                    overlays.extend(others.into_iter().map(|it| Overlay::among(&layers, it)));
                }
                let mut view = View::start(bubblewrap, &overlays)
                    .or_else(|_| View::start(bubblewrap, &overlays[..needed]))?;
                if let Files::Copy(copy) = &files {
                    view.sources.insert(workspace.clone(), copy.clone());
                }
                (Some(Arc::new(view)), workspace.clone())
            }
            (_, Files::Copy(copy)) => (None, copy.clone()),
            (_, Files::Overlay(_)) => return Err(io::Error::other("overlays need bubblewrap")),
        };
        let draft = DraftPlace {
            view,
            root,
            cache: folder.join("caches"),
            overlay: if let Files::Overlay(overlay) = files { Some(overlay) } else { None },
        };
        Ok(Self { draft: Some(Arc::new(draft)), ..self.clone() })
    }

    /// Where confined programs find the files that they work on.
    pub fn root(&self) -> &Path {
        self.draft.as_ref().map_or(&self.options.workspace, |draft| &draft.root)
    }

    pub fn is_draft(&self) -> bool {
        self.draft.is_some()
    }

    /// How this process reaches what confined programs find at [`Self::root`].
    pub(crate) fn reach_root(&self) -> PathBuf {
        let through_view = self.view().and_then(|it| Some(it.reach(&it.source(self.root())?)));
        through_view.unwrap_or_else(|| self.root().to_owned())
    }

    pub(crate) fn view(&self) -> Option<&Arc<View>> {
        self.draft.as_ref()?.view.as_ref()
    }

    pub(crate) fn options(&self) -> &super::Options {
        &self.options
    }

    fn written_besides_the_workspace(&self) -> impl Iterator<Item = PathBuf> {
        let writable = self.extra_writable().flat_map(|path| path.canonicalize());
        writable.chain(self.repositories().outside).chain(caches::real(&self.options.home))
    }

    /// The outermost of `folders`, without those that overlap the workspace or a hidden path.
    pub(super) fn overlayable(&self, folders: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
        let others = || self.options.hidden.iter().chain([&self.options.workspace]);
        let is_apart = |it: &PathBuf| !others().any(|o| o.starts_with(it) || it.starts_with(o));
        let mut folders: Vec<_> = folders.filter(|it| it.is_dir() && is_apart(it)).collect();
        folders.sort();
        folders.dedup_by(|inner, outer| inner.starts_with(outer));
        folders
    }

    /// Hides what no command in a draft may read, and returns the variables that tools then need. Blocking.
    pub(super) fn mask_draft(
        &self,
        layout: &mut Layout,
        folder: &Path,
        env: &[(OsString, OsString)],
    ) -> Result<Vec<(OsString, OsString)>, Error> {
        let Some(draft) = &self.draft else { return Ok(Vec::new()) };
        let super::Options { workspace, home, secrets, .. } = &*self.options;
        layout.hide_credentials(self.whereabouts(env));
        let masks = secrets.masks(WALK_TIME)?;
        if let Some((overlay, view)) = draft.overlay.as_ref().zip(draft.view.as_ref())
            && overlay.cover_secrets(&masks)?
        {
            view.refresh();
        }
        for mask in &masks {
            match mask.path.strip_prefix(workspace) {
                Ok(_) if draft.view.is_none() => layout.hide(&mask.path),
                Ok(relative) if !self.may_show(draft, relative, mask) => {}
                // Git replaces its index, which a mount would prevent.
                _ if mask.role == Role::Index => {}
                _ => layout.mask(mask, folder)?,
            }
        }
        let npm = layout.lend_npm_settings(secrets, home, folder, env)?;
        Ok(npm.into_iter().chain(masks::git_settings(&masks, env)).collect())
    }

    /// Whether the mounted draft may show the real file. An overlay that a process is working in can miss a new stand-in.
    fn may_show(&self, draft: &DraftPlace, relative: &Path, mask: &Mask) -> bool {
        let Some(overlay) = &draft.overlay else { return false };
        let Some(stand_in) = &mask.stand_in else { return true };
        let is_drafted = || {
            let upper = Workspace::unresolved(&overlay.upper());
            matches!(
                Found::at(&upper, relative),
                Ok(Found::File(_) | Found::Symlink(_)) | Err(Cause::TooLarge)
            )
        };
        match Found::at(&Workspace::unresolved(&self.reach_root()), relative) {
            Ok(Found::File(_)) | Err(Cause::TooLarge) => {
                !stand_in.is_at(&self.reach_root().join(relative)) && !is_drafted()
            }
            Ok(Found::Nothing | Found::Symlink(_)) | Err(Cause::Folder | Cause::NotAFolder(_)) => {
                false
            }
            Err(_) => true,
        }
    }
}

impl Overlay {
    /// Puts the stand-ins among the overlay's own files, where a command can move, stash or delete them as it could the
    /// real ones. Says whether any was new.
    fn cover_secrets(&self, masks: &[Mask]) -> io::Result<bool> {
        let Some(cover) = &self.cover else { return Ok(false) };
        let mut is_new = false;
        for mask in masks {
            let (Ok(relative), Some(stand_in)) =
                (mask.path.strip_prefix(&self.real), &mask.stand_in)
            else {
                continue;
            };
            if !stand_in.write(&cover.join(relative))? {
                continue;
            }
            is_new = true;
            // The overlay shows these folders' modes and owners in place of the real ones.
            for folder in relative.ancestors().skip(1) {
                let (real, made) = (self.real.join(folder).metadata()?, cover.join(folder));
                // Only root can give a folder away.
                let _ = chown(&made, Some(real.uid()), Some(real.gid()));
                fs::set_permissions(made, fs::Permissions::from_mode(real.mode() | 0o700))?;
            }
        }
        Ok(is_new)
    }
}

impl Layout {
    /// Makes the view's folders writable. Nothing written there reaches the real ones.
    pub(super) fn open_view(&mut self, view: &Arc<View>) {
        view.sources.keys().for_each(|real| self.set(real, Access::Write));
        self.view = Some(view.clone());
    }
}
