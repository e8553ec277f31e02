//! Puts a draft in the workspace's place, for an agent and its commands.

use std::collections::HashSet;
use std::ffi::{CString, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt, chown};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use super::layout::{Access, Layout};
use super::mount_view::{MountView, Overlay};
use super::{Backend, Error, WorkspaceSandbox, caches, masks};
use crate::disk::Cause;
use crate::disk::place::Found;
use crate::folders::create_private;
use crate::paths::Workspace;
use crate::process::{self, Output, RunError, Spec};
use crate::secrets::{Mask, Role};

/// A draft has no keys, so a commit that git tried to sign would fail.
const NO_SIGNING: &str = "'commit.gpgsign=false' 'tag.gpgsign=false'";

/// Where a draft's files are.
pub(crate) enum Files {
    Overlay(Overlay),
    /// The copy holds stand-ins in place of the secret files.
    Copy(PathBuf),
}

#[derive(Debug)]
pub(super) struct DraftPlace {
    /// Without a view, there are no mounts, and the draft is at a path of its own.
    pub view: Option<Arc<MountView>>,
    /// Where programs in the draft find the workspace.
    pub root: PathBuf,
    /// The cache for tools whose real caches are not overlaid.
    pub cache: PathBuf,
    /// `None` for a copy.
    overlay: Option<Overlay>,
    /// Those over git's folders outside the workspace, such as a linked worktree has.
    around: Vec<Overlay>,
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
        let mut around = Vec::new();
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
                    let of_git = self.repositories().outside;
                    for mut overlay in others.into_iter().map(|it| Overlay::among(&layers, it)) {
                        if of_git.iter().any(|it| it.starts_with(&overlay.real)) {
                            overlay.cover = Some(overlay.folder.join("cover"));
                            around.push(overlay.clone());
                        }
                        overlays.push(overlay);
                    }
                }
                // The agent's sandbox mounts each `.git`, and the overlay then misses a cover that is added for it.
                for git in self.repositories().markers.iter().filter(|it| it.is_dir()) {
                    overlays.iter().try_for_each(|overlay| overlay.make_room_in(git))?;
                }
                let mut view = MountView::start(bubblewrap, &overlays)
                    .or_else(|_| MountView::start(bubblewrap, &overlays[..needed]))?;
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
            around,
        };
        let mut staged = self.clone();
        (staged.draft, staged.included) = (Some(Arc::new(draft)), Arc::default());
        Ok(staged)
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

    pub(crate) fn view(&self) -> Option<&Arc<MountView>> {
        self.draft.as_ref()?.view.as_ref()
    }

    /// Runs a program of our own choosing on a draft's files, with no network. Blocking.
    pub(crate) fn run_in_draft(
        &self,
        mut spec: Spec,
        input: &[u8],
        time: Duration,
        output_bytes: usize,
    ) -> Result<Output, RunError> {
        let mut layout =
            self.command_layout(self.view(), &self.repositories()).map_err(io::Error::other)?;
        layout.offline = true;
        spec.confinement = Some(self.sandbox.backend.wrap(&layout, None)?);
        process::run_with_input(spec, input, time, output_bytes)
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
        let masks = secrets.masks_for_draft()?;
        let overlays = || draft.overlay.iter().chain(&draft.around);
        let mut is_new = draft.overlay.as_ref().map_or(Ok(false), |it| it.cover_secrets(&masks))?;
        for overlay in overlays() {
            is_new |= overlay.cover_nameless(&masks)?;
        }
        if let Some(view) = draft.view.as_ref().filter(|_| is_new) {
            view.refresh();
        }
        for mask in &masks {
            match mask.path.strip_prefix(workspace) {
                // The draft's own git has stored these bytes again.
                _ if mask.role == Role::Nameless && overlays().any(|it| it.has_own(&mask.path)) => {
                }
                Ok(_) if draft.view.is_none() => layout.hide(&mask.path),
                Ok(relative) if !self.may_show(draft, relative, mask) => {}
                // Git replaces its index, which a mount would prevent.
                _ if mask.role == Role::Index => {}
                _ => layout.mask(mask, folder)?,
            }
        }
        let npm = layout.lend_npm_settings(secrets, home, folder, env)?;
        // Git's search for its folder would stop at the overlay's edge.
        let across = ("GIT_DISCOVERY_ACROSS_FILESYSTEM".into(), "1".into());
        Ok(npm
            .into_iter()
            .chain([across])
            .chain(masks::git_settings(&masks, &[NO_SIGNING], env))
            .collect())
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
            self.make_room_in(mask.path.parent().unwrap_or(&self.real))?;
        }
        Ok(is_new)
    }

    /// Makes the overlay lack git's nameless objects, and show those that have got a name since. Says whether that changed it.
    fn cover_nameless(&self, masks: &[Mask]) -> io::Result<bool> {
        let Some(cover) = &self.cover else { return Ok(false) };
        let nameless = masks.iter().filter(|mask| mask.role == Role::Nameless);
        let mut wanted: HashSet<_> =
            nameless.filter_map(|mask| mask.path.strip_prefix(&self.real).ok()).collect();
        let mut is_changed = false;
        for entry in walkdir::WalkDir::new(cover).into_iter().flatten() {
            let is_wanted = entry.path().strip_prefix(cover).is_ok_and(|it| wanted.remove(it));
            if entry.file_type().is_char_device() && !is_wanted {
                fs::remove_file(entry.path())?;
                is_changed = true;
            }
        }
        for relative in wanted {
            self.make_room_in(self.real.join(relative).parent().unwrap_or(&self.real))?;
            let path = CString::new(cover.join(relative).as_os_str().as_bytes())?;
            // SAFETY: `path` is a C string that outlives the call. If that fails, the real file is hidden by a mount.
            is_changed |= unsafe { libc::mknod(path.as_ptr(), libc::S_IFCHR, 0) } == 0;
        }
        Ok(is_changed)
    }

    /// Gives the cover a real folder's path. The overlay shows its modes and owners in place of the real ones.
    fn make_room_in(&self, folder: &Path) -> io::Result<()> {
        let (Some(cover), Ok(relative)) = (&self.cover, folder.strip_prefix(&self.real)) else {
            return Ok(());
        };
        create_private(&cover.join(relative))?;
        for folder in relative.ancestors() {
            let (real, made) = (self.real.join(folder).metadata()?, cover.join(folder));
            // Only root can give a folder away.
            let _ = chown(&made, Some(real.uid()), Some(real.gid()));
            fs::set_permissions(made, fs::Permissions::from_mode(real.mode() | 0o700))?;
        }
        Ok(())
    }

    fn has_own(&self, real: &Path) -> bool {
        real.strip_prefix(&self.real).is_ok_and(|it| self.upper().join(it).is_file())
    }
}

impl Layout {
    /// Makes the view's folders writable. Nothing written there reaches the real ones.
    pub(super) fn open_view(&mut self, view: &Arc<MountView>) {
        view.sources.keys().for_each(|real| self.set(real, Access::Write));
        self.view = Some(view.clone());
    }
}
