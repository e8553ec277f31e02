//! The user's own skills and plugins, and the sources of installed dependencies, which are read with no prompt.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::Instant;

use countersign_agents::KINDS;
use countersign_core::action::{Action, ReadExtent};
use countersign_core::limits::SECRET_WALK_TIME;
use countersign_host::{file_facts, paths};
use countersign_policy::files::{is_in_git_folder, is_secret};
use countersign_policy::shell::{Access, Analysis};

use crate::project::Project;
use crate::setup::Setup;

/// The variable that names a tool's folder, where that is in the home folder otherwise, and the sources within it.
/// The folder itself may hold the tool's login.
const SOURCES: &[(&str, &str, &[&str])] = &[
    ("CARGO_HOME", ".cargo", &["registry/src", "git/checkouts"]),
    ("RUSTUP_HOME", ".rustup", &["toolchains"]),
    ("GOPATH", "go", &["pkg/mod"]),
    ("GOMODCACHE", "go/pkg/mod", &[""]),
    ("GOROOT", "/usr/local/go", &["src"]),
    ("GRADLE_USER_HOME", ".gradle", &["caches/modules-2"]),
    ("BUN_INSTALL", ".bun", &["install/cache", "install/global/node_modules"]),
    ("PUB_CACHE", ".pub-cache", &["hosted"]),
    ("NUGET_PACKAGES", ".nuget/packages", &[""]),
    ("", ".m2", &["repository"]),
    ("", "/usr", &["include", "local/include"]),
];
/// Folders that hold installed packages wherever they are.
const PACKAGE_FOLDERS: [&str; 3] = ["site-packages", "dist-packages", "lib/node_modules"];
/// The skills that every agent shares, in the home folder.
const SHARED_SKILLS: &str = ".agents/skills";

/// Those of the real paths that the action reads which are such files. It blocks.
pub fn among(project: &Project, action: &Action, analysis: Option<&Analysis>) -> Vec<PathBuf> {
    let (mut read, searches) = match (action, analysis) {
        (Action::Read { path, extent, .. }, _) => (vec![path], *extent == ReadExtent::Search),
        (Action::Command { cwd, .. }, Some(Analysis { reads, parts, .. })) => (
            reads.iter().chain([cwd]).collect(),
            parts.iter().any(|part| part.access == Access::Searches),
        ),
        _ => return Vec::new(),
    };
    read.retain(|path| !path.starts_with(project.root()));
    if read.is_empty() {
        return Vec::new();
    }
    let folders = folders(&project.setup);
    let is_package_folder = |it: &Path| PACKAGE_FOLDERS.iter().any(|name| it.ends_with(name));
    read.retain(|path| {
        let is_inside = folders.iter().any(|it| path.starts_with(it))
            || path.ancestors().any(is_package_folder);
        // A clone's config may have a token in its remote's address. A path with `..` could not be resolved.
        is_inside && !is_in_git_folder(path) && !path.iter().any(|name| name == "..")
    });
    // Secret files are masked in the workspace alone.
    if searches && may_hold_secrets(read.iter().copied()) {
        return Vec::new();
    }
    read.into_iter().cloned().collect()
}

/// Whether a file with a secret's name is at or beneath one of the paths, or there is too much to tell. It blocks.
pub fn may_hold_secrets<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> bool {
    let began = Instant::now();
    let mut entries = paths.into_iter().flat_map(|path| file_facts::walk(path));
    entries.any(|entry| began.elapsed() > SECRET_WALK_TIME || is_secret(&entry))
}

fn folders(setup: &Setup) -> Vec<PathBuf> {
    let (home, environment) = (&setup.folders.home, &setup.environment);
    let sources = SOURCES.iter().flat_map(|(variable, usual, inside)| {
        let named = environment.get(OsStr::new(variable)).map(PathBuf::from);
        let folder = named.filter(|it| it.is_absolute()).unwrap_or_else(|| home.join(usual));
        inside.iter().map(move |it| folder.join(it))
    });
    let skills = KINDS.iter().flat_map(|kind| (kind.footprint)(home, environment).skills);
    let skills = Vec::from_iter(skills.chain([home.join(SHARED_SKILLS)]));
    // A skill is often a link into the user's dotfiles.
    let linked = skills.iter().flat_map(|it| file_facts::paths_in(it));
    let linked = Vec::from_iter(linked.filter(|it| it.join("SKILL.md").is_file()));
    let real = sources.chain(skills).chain(linked).flat_map(|it| paths::resolve(&it));
    real.filter(|folder| !home.starts_with(folder)).collect()
}
