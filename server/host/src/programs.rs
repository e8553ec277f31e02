//! Resolves the programs we start to absolute paths that a project cannot have chosen.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::{env, fmt, fs};

/// Where installers put programs, relative to the home folder.
const HOME_FOLDERS: &[&str] = &[
    ".local/bin",
    ".claude/local",
    "bin",
    ".npm-global/bin",
    ".npm-packages/bin",
    ".volta/bin",
    ".bun/bin",
    ".opencode/bin",
    ".local/share/pnpm",
    "Library/pnpm",
    ".yarn/bin",
    ".asdf/shims",
    ".local/share/mise/shims",
    ".cargo/bin",
    ".nix-profile/bin",
    ".linuxbrew/bin",
];

/// Version managers keep a folder for each version: the parent of those, and the way from one to its programs.
const VERSIONED_FOLDERS: &[(&str, &str)] = &[
    (".nvm/versions/node", "bin"),
    (".config/nvm/versions/node", "bin"),
    (".local/share/fnm/node-versions", "installation/bin"),
    (".fnm/node-versions", "installation/bin"),
    ("Library/Application Support/fnm/node-versions", "installation/bin"),
];

const SYSTEM_FOLDERS: &[&str] = &[
    "/opt/homebrew/bin",
    "/home/linuxbrew/.linuxbrew/bin",
    "/usr/local/bin",
    "/usr/bin",
    "/bin",
    "/snap/bin",
    "/run/current-system/sw/bin",
];

/// An executable file outside the workspace. Only a [`Finder`] makes one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Program(PathBuf);

impl Program {
    /// This executable, for the built-in agent.
    pub fn this_executable() -> std::io::Result<Self> {
        crate::helper::executable().map(Self)
    }

    /// Absolute. A final symlink is kept, because shims tell by their name what to run.
    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.display().fmt(f)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NotFound {
    #[error("`{name}` was not found in {}{}", list(searched), skipped_note(skipped))]
    Missing { name: String, searched: Vec<PathBuf>, skipped: Vec<PathBuf> },
    #[error("{} is inside the workspace, and a project may not supply its own programs; install it elsewhere", .0.display())]
    InWorkspace(PathBuf),
    #[error("`{}` is a relative path; give an absolute path or a bare program name", .0.display())]
    Relative(PathBuf),
    #[error("{} is not an executable file", .0.display())]
    NotExecutable(PathBuf),
}

fn list(paths: &[PathBuf]) -> String {
    paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(", ")
}

fn skipped_note(skipped: &[PathBuf]) -> String {
    match skipped {
        [] => String::new(),
        _ => format!(" (skipped as relative or inside the workspace: {})", list(skipped)),
    }
}

/// Finds programs on PATH, then in the usual install folders. Clones share what has been pinned.
#[derive(Clone, Debug)]
pub struct Finder {
    projects: Vec<PathBuf>,
    home: PathBuf,
    /// The user's PATH as it was given.
    given: Vec<PathBuf>,
    folders: Vec<PathBuf>,
    skipped: Vec<PathBuf>,
    pinned: Arc<Mutex<HashMap<PathBuf, Program>>>,
}

impl Finder {
    pub fn new(workspace_roots: &[PathBuf], path: &OsStr, home: &Path) -> Self {
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let roots: Vec<_> = workspace_roots.iter().map(|root| real(root)).collect();
        // A root that holds the home folder holds the user's own installs too, so only the root itself is distrusted.
        let real_home = real(home);
        let projects: Vec<_> =
            roots.iter().filter(|root| !real_home.starts_with(root)).cloned().collect();

        let (mut folders, mut skipped) = (Vec::new(), Vec::new());
        for folder in env::split_paths(path).chain(usual_folders(home)) {
            let trusted = folder.is_absolute()
                && !touches(&folder, &projects)
                && !roots.contains(&real(&folder));
            let list = if trusted { &mut folders } else { &mut skipped };
            if !folder.as_os_str().is_empty() && !list.contains(&folder) {
                list.push(folder);
            }
        }
        let given = env::split_paths(path).filter(|_| !path.is_empty()).collect();
        Self { projects, home: home.to_owned(), given, folders, skipped, pinned: Arc::default() }
    }

    /// Takes a bare name, an absolute path or `~/path`. A success is pinned for as long as its file is there, and a failure is not.
    pub fn find(&self, name_or_path: impl AsRef<Path>) -> Result<Program, NotFound> {
        let wanted = name_or_path.as_ref();
        let mut pinned = self.pinned.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(program) = pinned.get(wanted).filter(|it| it.0.exists()) {
            return Ok(program.clone());
        }
        let program = match wanted.strip_prefix("~") {
            Ok(rest) => self.vet(self.home.join(rest)),
            Err(_) if wanted.is_absolute() => self.vet(wanted.to_owned()),
            Err(_) if wanted.file_name() == Some(wanted.as_os_str()) => self.search(wanted),
            Err(_) => Err(NotFound::Relative(wanted.to_owned())),
        }?;
        pinned.insert(wanted.to_owned(), program.clone());
        Ok(program)
    }

    /// The PATH for an agent, whose shim may look for `node`: every folder searched that exists.
    pub fn search_path(&self) -> OsString {
        let usable = |folder: &&PathBuf| folder.is_dir() && env::join_paths([folder]).is_ok();
        env::join_paths(self.folders.iter().filter(usable)).unwrap_or_default()
    }

    /// The PATH for an approved command: the user's own, project folders included, and then the usual install folders.
    pub fn users_path(&self) -> Vec<PathBuf> {
        let usual = self.folders.iter().filter(|it| it.is_dir() && !self.given.contains(it));
        self.given.iter().chain(usual).cloned().collect()
    }

    /// The folders on PATH that are not searched, as they are relative or the project's.
    pub fn skipped(&self) -> &[PathBuf] {
        &self.skipped
    }

    /// Every program of this name, in the order of the search, without those that are links to an earlier one.
    pub(crate) fn find_all(&self, name: &str) -> Vec<Program> {
        let mut seen = HashSet::new();
        let found = self.folders.iter().filter_map(|folder| self.vet(folder.join(name)).ok());
        found.filter(|program| seen.insert(program.0.canonicalize().ok())).collect()
    }

    fn search(&self, name: &Path) -> Result<Program, NotFound> {
        let mut skipped = self.skipped.clone();
        for folder in &self.folders {
            match self.vet(folder.join(name)) {
                Ok(program) => return Ok(program),
                Err(NotFound::InWorkspace(link)) => skipped.push(link),
                Err(_) => {}
            }
        }
        Err(NotFound::Missing {
            name: name.display().to_string(),
            searched: self.folders.clone(),
            skipped,
        })
    }

    fn vet(&self, path: PathBuf) -> Result<Program, NotFound> {
        if touches(&path, &self.projects) {
            Err(NotFound::InWorkspace(path))
        } else if path.is_file() && rustix::fs::access(&path, rustix::fs::Access::EXEC_OK).is_ok() {
            Ok(Program(path))
        } else {
            Err(NotFound::NotExecutable(path))
        }
    }
}

fn usual_folders(home: &Path) -> Vec<PathBuf> {
    let mut folders: Vec<_> = HOME_FOLDERS.iter().map(|folder| home.join(folder)).collect();
    for (parent, programs) in VERSIONED_FOLDERS {
        let entries = fs::read_dir(home.join(parent)).into_iter().flatten().flatten();
        let mut versions: Vec<_> = entries.map(|entry| entry.path()).collect();
        versions.sort_by_cached_key(|version| std::cmp::Reverse(version_numbers(version)));
        folders.extend(versions.iter().map(|version| version.join(programs)));
    }
    folders.extend(SYSTEM_FOLDERS.iter().map(PathBuf::from));
    folders
}

fn version_numbers(folder: &Path) -> Vec<u32> {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    name.split(|c: char| !c.is_ascii_digit()).filter_map(|number| number.parse().ok()).collect()
}

/// Whether resolving `path` enters a project at any step. A link that passes through one is the project's to redirect.
pub(crate) fn touches(path: &Path, projects: &[PathBuf]) -> bool {
    let (is_inside, has_entered) =
        (|it: &Path| projects.iter().any(|project| it.starts_with(project)), Cell::new(false));
    #[cfg(target_os = "linux")]
    if path.is_absolute() && crate::paths::exists_without_links(path).is_some() {
        return is_inside(path);
    }
    let note = |step: &Path| {
        has_entered.set(has_entered.get() || is_inside(step));
        step.to_owned()
    };
    let real = crate::paths::resolve_through(path, &note);
    has_entered.get()
        || real.map_or_else(|error| error.raw_os_error() == Some(libc::ELOOP), |it| is_inside(&it))
}
