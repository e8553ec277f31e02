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
use super::mount_view::{MountView, Overlay};
use super::{Backend, WorkspaceSandbox};
use crate::disk::place::open_folder;
use crate::folders::{create_private, open_private};
use crate::paths;

/// The variable that moves a tool's cache, its usual place in the home folder, and its folder in ours.
const CACHES: &[(&str, &str, &str)] = &[
    ("BUN_INSTALL_CACHE_DIR", ".bun/install/cache", "bun"),
    (CARGO, ".cargo", "cargo"),
    ("CCACHE_DIR", ".cache/ccache", "ccache"),
    ("COMPOSER_CACHE_DIR", ".cache/composer", "composer"),
    ("COREPACK_HOME", ".cache/node/corepack", "corepack"),
    ("DENO_DIR", ".cache/deno", "deno"),
    ("GOCACHE", ".cache/go-build", "go-build"),
    ("GOLANGCI_LINT_CACHE", ".cache/golangci-lint", "golangci-lint"),
    ("GOMODCACHE", "go/pkg/mod", "go/pkg/mod"),
    (GO, "go", "go"),
    (GRADLE, ".gradle", "gradle"),
    (MAVEN, ".m2", "maven"),
    ("MISE_CACHE_DIR", ".cache/mise", "mise"),
    ("PIP_CACHE_DIR", ".cache/pip", "pip"),
    ("PRE_COMMIT_HOME", ".cache/pre-commit", "pre-commit"),
    ("UV_CACHE_DIR", ".cache/uv", "uv"),
    (YARN, ".cache/yarn", "yarn"),
    ("npm_config_cache", ".npm", "npm"),
];
const CARGO: &str = "CARGO_HOME";
const GO: &str = "GOPATH";
const GRADLE: &str = "GRADLE_USER_HOME";
const MAVEN: &str = "MAVEN_USER_HOME";
const YARN: &str = "YARN_CACHE_FOLDER";

/// The user's settings, which some tools keep among their downloads.
const SETTINGS: [(&str, &str); 3] = [
    (CARGO, "config config.toml credentials.toml"),
    (GRADLE, "gradle.properties init.gradle init.gradle.kts init.d"),
    (MAVEN, "settings.xml"),
];

/// The tools that install programs among their downloads, each with the variable that says where, and that place.
const INSTALLS: [(&str, &str, &str); 2] = [(CARGO, "CARGO_INSTALL_ROOT", ""), (GO, "GOBIN", "bin")];

type Variable = (OsString, OsString);

/// Folders outside the workspace that the project needs, and that the user's terminal must share with commands.
#[derive(Clone)]
pub struct ToolStore {
    pub folders: Vec<PathBuf>,
    pub is_written: bool,
    /// It tells the tool where that is.
    pub variable: Option<(&'static str, PathBuf)>,
}

/// Where the user's tool looks, whether or not anything is there.
fn users_place(variable: &str, home: &Path) -> PathBuf {
    let chosen = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let usual = CACHES.iter().find(|it| it.0 == variable).map_or(".cache", |it| it.1);
    let moved = Path::new(usual)
        .strip_prefix(".cache")
        .ok()
        .and_then(|it| Some(chosen("XDG_CACHE_HOME")?.join(it)));
    let place = chosen(variable).or(moved).unwrap_or_else(|| home.join(usual));
    paths::resolve(&place).unwrap_or(place)
}

/// The user's caches that exist. The first is the folder for any tool's.
pub(super) fn real(home: &Path) -> impl Iterator<Item = PathBuf> {
    let variables = ["XDG_CACHE_HOME"].into_iter().chain(CACHES.iter().map(|it| it.0));
    variables.map(|it| users_place(it, home)).filter(|it| it.is_dir())
}

impl Layout {
    /// Lets a write reach the stores that it is meant for. One that would install into a private copy fails.
    pub(super) fn open_stores(&mut self, stores: &[ToolStore], home: &Path) -> Vec<Variable> {
        for (tool, ..) in INSTALLS {
            self.refuse_in_view(&users_place(tool, home).join("bin"));
        }
        for (tool, names) in SETTINGS {
            let files = names.split(' ').map(|name| users_place(tool, home).join(name));
            files.filter(|it| it.exists()).for_each(|it| self.refuse_in_view(&it));
        }
        for ToolStore { folders, is_written, .. } in stores {
            let open = if *is_written { Self::write_through } else { Self::refuse_in_view };
            folders.iter().for_each(|folder| open(self, folder));
        }
        let variables = stores.iter().flat_map(|it| &it.variable);
        variables.map(|(name, folder)| (name.into(), folder.into())).collect()
    }
}

/// Points each tool at its real cache if the layout lets it write there, and otherwise at one of ours.
pub(super) fn variables(layout: &Layout, sandbox: &WorkspaceSandbox) -> Vec<Variable> {
    let (home, mut variables) = (&sandbox.options.home, Vec::<Variable>::new());
    // Since version 2, Yarn takes that variable for the project's own cache.
    let is_new_yarn =
        sandbox.options.workspace.ancestors().any(|it| it.join(".yarnrc.yml").exists());
    // uv warns when it cannot link from its cache, as across mounts.
    variables.extend(
        env::var_os("UV_LINK_MODE").is_none().then(|| ("UV_LINK_MODE".into(), "copy".into())),
    );
    for &(variable, _, name) in CACHES.iter().filter(|it| it.0 != YARN || !is_new_yarn) {
        let (real, ours) = (users_place(variable, home), sandbox.cache().join(name));
        if *layout.access(&real) == Access::Write {
            variables.push((variable.into(), real.into()));
            continue;
        }
        if let Err(error) = seed(variable, &real, &ours) {
            tracing::warn!(%error, variable, "a tool's cache starts empty");
        }
        let installs = INSTALLS.iter().filter(|it| it.0 == variable && env::var_os(it.1).is_none());
        variables.extend(installs.map(|(_, name, rest)| (name.into(), real.join(rest).into())));
        variables.extend((variable == MAVEN).then(|| maven_options(&real, &ours)).flatten());
        variables.push((variable.into(), ours.into()));
    }
    variables
}

/// Maven itself has no variable for its repository. From 3.9 it also reads the `tail`. It splits these at spaces.
fn maven_options(real: &Path, ours: &Path) -> Option<Variable> {
    let [real, ours] =
        [real, ours].map(|it| it.to_str().filter(|it| !it.contains(char::is_whitespace)));
    let mut options = env::var_os("MAVEN_OPTS").unwrap_or_default();
    options.push(format!(
        " -Dmaven.repo.local={}/repository -Dmaven.repo.local.tail={}/repository",
        ours?, real?
    ));
    Some(("MAVEN_OPTS".into(), options))
}

/// Links the user's settings into our folder for a tool, and Cargo's downloads too.
fn seed(variable: &str, real: &Path, ours: &Path) -> io::Result<()> {
    let Some((_, settings)) = SETTINGS.iter().find(|it| it.0 == variable && real.is_dir()) else {
        return Ok(());
    };
    // The downloads are linked once, before a command can plant links of its own.
    if let Some(parent) = ours.parent().filter(|_| ours.symlink_metadata().is_err()) {
        let seed = tempfile::tempdir_in(parent.parent().unwrap_or(parent))?;
        let parts = ["registry/index", "registry/cache"].map(|part| real.join(part));
        for entry in parts.iter().flat_map(walkdir::WalkDir::new).flatten().take(WALK_ENTRIES) {
            let link = seed.path().join(entry.path().strip_prefix(real).map_err(io::Error::other)?);
            if entry.file_type().is_dir() {
                create_private(&link)
            } else {
                symlink(entry.path(), link)
            }?;
        }
        fs::rename(seed.path(), ours)?;
    }
    let folder = open_folder(rustix::fs::CWD, ours.as_os_str())?;
    for name in settings.split(' ').filter(|name| real.join(name).exists()) {
        match rustix::fs::symlinkat(real.join(name), &folder, name) {
            Err(rustix::io::Errno::EXIST) => {}
            linked => linked?,
        }
    }
    Ok(())
}

/// Overlays on the real caches, for one agent's commands. What they hold is kept for the workspace's next agent.
pub(super) struct Layers {
    pub view: Arc<MountView>,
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
        let caches = |skipped| {
            sandbox.overlayable(real(&options.home).skip(skipped).filter(|it| !is_opened(it)))
        };
        if caches(0).is_empty() || !bubblewrap.can_overlay {
            return None;
        }
        let (folder, lock) = (0..CACHE_LAYERS).find_map(|slot| {
            let folder = options.cache.with_extension(format!("layers-{slot}"));
            let lock =
                open_private(&folder.join("lock"), File::options().append(true).create(true));
            Some((folder, lock.ok().filter(|lock| lock.try_lock().is_ok())?))
        })?;
        let start = |caches: Vec<PathBuf>| {
            MountView::start(
                bubblewrap,
                &Vec::from_iter(caches.into_iter().map(|it| Overlay::among(&folder, it))),
            )
        };
        // The folder for any tool's cache may hold a mount, which an overlay would hide.
        let view = start(caches(0)).or_else(|_| start(caches(1)));
        let view =
            view.inspect_err(|error| tracing::info!(%error, "the tool caches are not overlaid"));
        Some(Self { view: Arc::new(view.ok()?), _lock: lock })
    }
}
