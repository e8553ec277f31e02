//! Puts a draft in the workspace's place, for an agent and its commands.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use countersign_core::limits::WALK_TIME;

use super::layout::{Access, Layout};
use super::view::{Overlay, View};
use super::{Backend, Error, WorkspaceSandbox, caches, secrets};

/// Where a draft's files are.
pub(crate) enum Files {
    Overlay(Overlay),
    /// It holds no secret files.
    Copy(PathBuf),
}

#[derive(Debug)]
pub(super) struct Stage {
    /// Without one, there are no mounts, and the draft is at a path of its own.
    pub view: Option<Arc<View>>,
    /// Where programs in the draft find it.
    pub root: PathBuf,
    /// For tools whose real caches are not overlaid.
    pub cache: PathBuf,
    is_copy: bool,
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
        let stage = Stage {
            view,
            root,
            cache: folder.join("caches"),
            is_copy: matches!(files, Files::Copy(_)),
        };
        Ok(Self { stage: Some(Arc::new(stage)), ..self.clone() })
    }

    /// Where confined programs find the files that they work on.
    pub fn root(&self) -> &Path {
        self.stage.as_ref().map_or(&self.options.workspace, |stage| &stage.root)
    }

    pub fn is_draft(&self) -> bool {
        self.stage.is_some()
    }

    /// How this process reaches what confined programs find at [`Self::root`].
    pub(crate) fn reach_root(&self) -> PathBuf {
        let through_view = self.view().and_then(|it| Some(it.reach(&it.source(self.root())?)));
        through_view.unwrap_or_else(|| self.root().to_owned())
    }

    pub(crate) fn view(&self) -> Option<&Arc<View>> {
        self.stage.as_ref()?.view.as_ref()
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

    /// Hides what no command in a draft may read. Blocking.
    pub(super) fn hide_secrets(&self, stage: &Stage, layout: &mut Layout) -> Result<(), Error> {
        secrets::CREDENTIALS.iter().for_each(|path| layout.hide(&self.options.home.join(path)));
        for path in self.find_secrets(WALK_TIME)? {
            // A mounted copy covers the real tree, and leaves only what a link leads to in sight.
            if !stage.is_copy || stage.view.is_none() || path.is_symlink() {
                layout.hide(&path);
            }
        }
        Ok(())
    }
}

impl Layout {
    /// Makes the view's folders writable. Nothing written there reaches the real ones.
    pub(super) fn open_view(&mut self, view: &Arc<View>) {
        view.sources.keys().for_each(|real| self.set(real, Access::Write));
        self.view = Some(view.clone());
    }
}
