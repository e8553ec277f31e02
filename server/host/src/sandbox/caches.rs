//! Lets build tools write to their caches. The user's real ones never change, since code in them runs unconfined later.
//!
//! Where overlays work, a tool sees its real cache, and what it writes goes to a layer of ours. Elsewhere a variable
//! sends it to a folder of ours.

use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, io};

use countersign_core::limits::{CACHE_LAYERS, WALK_ENTRIES};

use super::layout::{Access, Layout};
use super::view::{Overlay, View};
use super::{Backend, WorkspaceSandbox};
use crate::folders::{create_private, open_private};

/// The variable that moves a tool's cache, its usual place in the home folder, and its folder in ours.
const CACHES: &[(&str, &str, &str)] = &[
    ("BUN_INSTALL_CACHE_DIR", ".bun/install/cache", "bun"),
    ("CARGO_HOME", ".cargo", "cargo"),
    ("CCACHE_DIR", ".cache/ccache", "ccache"),
    ("GOCACHE", ".cache/go-build", "go-build"),
    ("GOMODCACHE", "go/pkg/mod", "go/pkg/mod"),
    ("GOPATH", "go", "go"),
    ("GRADLE_USER_HOME", ".gradle", "gradle"),
    ("PIP_CACHE_DIR", ".cache/pip", "pip"),
    ("PRE_COMMIT_HOME", ".cache/pre-commit", "pre-commit"),
    ("UV_CACHE_DIR", ".cache/uv", "uv"),
    ("YARN_CACHE_FOLDER", ".cache/yarn", "yarn"),
    ("npm_config_cache", ".npm", "npm"),
];

fn real_cache(variable: &str, usual: &str, home: &Path) -> Option<PathBuf> {
    let chosen = env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    chosen.unwrap_or_else(|| home.join(usual)).canonicalize().ok()
}

/// The user's caches that exist.
pub(super) fn real(home: &Path) -> impl Iterator<Item = PathBuf> {
    CACHES.iter().filter_map(|(variable, usual, _)| real_cache(variable, usual, home))
}

/// Points each tool at its real cache if the layout lets it write there, and otherwise into `ours`.
pub(super) fn variables(layout: &Layout, home: &Path, ours: &Path) -> Vec<(OsString, OsString)> {
    let place = |&(variable, usual, name): &(&str, &str, &str)| {
        let folder = match real_cache(variable, usual, home) {
            Some(real) if *layout.access(&real) == Access::Write => real,
            Some(real) if variable == "CARGO_HOME" => {
                if let Err(error) = seed_cargo(&real, &ours.join(name)) {
                    tracing::warn!(%error, "Cargo's cache starts empty");
                }
                ours.join(name)
            }
            _ => ours.join(name),
        };
        (variable.into(), folder.into())
    };
    CACHES.iter().map(place).collect()
}

/// Links the user's settings and downloads into a new home for Cargo. It is done once, before a command can plant links.
fn seed_cargo(real: &Path, ours: &Path) -> io::Result<()> {
    let Some(parent) = ours.parent().filter(|_| ours.symlink_metadata().is_err()) else {
        return Ok(());
    };
    let seed = tempfile::tempdir_in(parent.parent().unwrap_or(parent))?;
    let parts = ["config", "config.toml", "credentials.toml", "registry/index", "registry/cache"];
    let entries = parts.into_iter().flat_map(|part| walkdir::WalkDir::new(real.join(part)));
    for entry in entries.flatten().take(WALK_ENTRIES) {
        let link = seed.path().join(entry.path().strip_prefix(real).map_err(io::Error::other)?);
        if entry.file_type().is_dir() {
            create_private(&link)
        } else {
            symlink(entry.path(), link)
        }?;
    }
    fs::rename(seed.path(), ours)
}

/// Overlays on the real caches, for one agent's commands. What they hold is kept for the workspace's next agent.
pub(super) struct Layers {
    pub view: Arc<View>,
    /// Two mounts must not share a layer.
    _lock: File,
}

impl Layers {
    /// Blocking.
    pub fn mount(sandbox: &WorkspaceSandbox) -> Option<Self> {
        let Backend::Bubblewrap(bubblewrap) = &sandbox.sandbox.backend else { return None };
        let options = &sandbox.options;
        let is_opened = |real: &PathBuf| {
            options.writable.iter().flat_map(|it| it.canonicalize()).any(|it| real.starts_with(it))
        };
        let caches = sandbox.overlayable(real(&options.home).filter(|it| !is_opened(it)));
        if caches.is_empty() || !bubblewrap.can_overlay {
            return None;
        }
        let (folder, lock) = (0..CACHE_LAYERS).find_map(|slot| {
            let folder = options.cache.with_extension(format!("layers-{slot}"));
            let lock =
                open_private(&folder.join("lock"), File::options().append(true).create(true));
            Some((folder, lock.ok().filter(|lock| lock.try_lock().is_ok())?))
        })?;
        let overlays: Vec<_> = caches.into_iter().map(|it| Overlay::among(&folder, it)).collect();
        let view = View::start(bubblewrap, &overlays)
            .inspect_err(|error| tracing::info!(%error, "the tool caches are not overlaid"));
        Some(Self { view: Arc::new(view.ok()?), _lock: lock })
    }
}
