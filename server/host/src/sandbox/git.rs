//! Finds the parts of a workspace's repositories that a commit must write, and those that tell git what to run.
//! Everything read here is the project's to forge, so nothing outside becomes writable unless it points back.

use std::collections::{HashSet, VecDeque};
use std::fs;
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Instant;

use countersign_core::limits::{
    GIT_CONFIG_BYTES, GIT_CONFIG_FILES, GIT_FOLDERS, PROJECT_SCAN_ENTRIES, REPOSITORY_SEARCH_TIME,
};

use super::entries;

#[derive(Debug, Default)]
pub(super) struct Repositories {
    /// Git folders outside the workspace that it belongs to.
    pub outside: Vec<PathBuf>,
    /// Each `.git`, folder or file.
    pub markers: Vec<PathBuf>,
    /// Hooks, config and pointers to other git folders. Some do not exist.
    pub steering: Vec<PathBuf>,
    /// Every git folder.
    pub folders: Vec<PathBuf>,
    /// A config that was not read to its end, and so may name more hooks.
    pub unread: Option<PathBuf>,
    home: PathBuf,
}

impl Repositories {
    /// `projects` are the folders near the top of the workspace, which may be repositories of their own.
    pub fn find(workspace: &Path, projects: &[PathBuf], home: &Path) -> Self {
        let mut found = Self { home: home.to_owned(), ..Self::default() };
        found.add(workspace, projects);
        found
    }

    /// Adds those of another folder that commands may write.
    pub fn add(&mut self, workspace: &Path, projects: &[PathBuf]) {
        if let Some(top) = crate::paths::checkout_of(workspace, &self.home) {
            let folder = owned_git_folder(&top, workspace);
            self.outside.extend(folder.filter(|folder| !folder.starts_with(workspace)));
            self.add_checkout(&top);
        }
        projects.iter().for_each(|project| self.add_checkout(project));
    }

    fn add_checkout(&mut self, top: &Path) {
        let marker = top.join(".git");
        if self.markers.contains(&marker) || !marker.exists() {
            return;
        }
        self.markers.push(marker.clone());
        let folder = if marker.is_dir() {
            marker.canonicalize().ok()
        } else {
            self.steering.push(marker.clone());
            follow(&marker, "gitdir:")
        };
        if let Some(folder) = folder {
            self.add_git_folder(&folder, Some(top));
            if let Some(common) = follow(&folder.join("commondir"), "") {
                self.add_git_folder(&common, Some(top));
            }
        }
    }

    fn add_git_folder(&mut self, folder: &Path, top: Option<&Path>) {
        if self.folders.len() >= GIT_FOLDERS || self.folders.iter().any(|it| it == folder) {
            return;
        }
        self.folders.push(folder.to_owned());
        self.steering.extend(["hooks", "commondir"].map(|name| folder.join(name)));
        for worktree in entries(&folder.join("worktrees")).take(GIT_FOLDERS) {
            self.steering
                .extend(["commondir", "config.worktree"].map(|name| worktree.path().join(name)));
        }

        let checkout = top.map(Path::to_owned).or_else(|| configured_checkout(folder));
        let own = ["config", "config.worktree"].map(|name| folder.join(name));
        let users = [".gitconfig", ".config/git/config"].map(|name| self.home.join(name));
        self.add_configs(
            own.into_iter().chain(users).collect(),
            checkout.as_deref().unwrap_or(folder),
        );
        if let Some(checkout) = checkout {
            self.add_checkout(&checkout);
        }

        // A submodule's name may have slashes in it.
        let mut below = walkdir::WalkDir::new(folder.join("modules")).min_depth(1).into_iter();
        for _ in 0..GIT_FOLDERS {
            let Some(Ok(entry)) = below.next() else { break };
            if entry.file_type().is_dir() && entry.path().join("HEAD").exists() {
                below.skip_current_dir();
                self.add_git_folder(entry.path(), None);
            }
        }
    }

    /// Adds config files, those they include, and the hook folders they name.
    fn add_configs(&mut self, mut files: Vec<PathBuf>, checkout: &Path) {
        let mut seen = HashSet::new();
        while let Some(file) = files.pop() {
            if !seen.insert(file.canonicalize().unwrap_or_else(|_| file.clone())) {
                self.steering.push(file);
                continue;
            }
            if seen.len() > GIT_CONFIG_FILES
                || file.metadata().is_ok_and(|it| it.len() > GIT_CONFIG_BYTES as u64)
            {
                self.unread = Some(file);
                return;
            }
            let text = read(&file).unwrap_or_default();
            let resolve = |base: &Path, value: String| match value.strip_prefix("~/") {
                Some(rest) => self.home.join(rest),
                None => base.join(value),
            };
            files.extend(
                values(&text, "include", "path")
                    .map(|value| resolve(file.parent().unwrap_or(&file), value)),
            );
            let hooks: Vec<_> =
                values(&text, "core", "hookspath").map(|value| resolve(checkout, value)).collect();
            self.steering.extend(hooks.into_iter().chain([file]));
        }
    }
}

/// The workspace and the folders up to two levels below it, nearest first.
pub(super) fn projects(workspace: &Path) -> Vec<PathBuf> {
    let below = |folders: &[PathBuf]| -> Vec<PathBuf> {
        let all = folders.iter().flat_map(|folder| entries(folder)).take(PROJECT_SCAN_ENTRIES);
        let wanted =
            all.filter(|entry| entry.file_name() != ".git" && entry.file_name() != "node_modules");
        wanted
            .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
            .map(|entry| entry.path())
            .collect()
    };
    let top = vec![workspace.to_owned()];
    let children = below(&top);
    let grandchildren = below(&children);
    [top, children, grandchildren].concat()
}

/// The checkouts at any depth below `folder`, apart from those in folders that tools rebuild.
pub(super) fn nested_checkouts(folder: &Path) -> Vec<PathBuf> {
    let (began, mut found) = (Instant::now(), Vec::new());
    let mut folders = VecDeque::from([folder.to_owned()]);
    while let Some(folder) =
        folders.pop_front().filter(|_| began.elapsed() < REPOSITORY_SEARCH_TIME)
    {
        let (mut below, mut is_rebuilt) = (Vec::new(), false);
        for entry in entries(&folder) {
            match entry.file_name().to_str() {
                Some(".git") => found.push(folder.clone()),
                Some("CACHEDIR.TAG" | "pyvenv.cfg") => is_rebuilt = true,
                Some("node_modules") => {}
                _ if entry.file_type().is_ok_and(|it| it.is_dir()) => below.push(entry.path()),
                _ => {}
            }
        }
        folders.extend(below.into_iter().filter(|_| !is_rebuilt));
    }
    found
}

/// The git folder that holds the history of the checkout at `top`, if that folder agrees that it does.
fn owned_git_folder(top: &Path, workspace: &Path) -> Option<PathBuf> {
    let marker = top.join(".git");
    if marker.symlink_metadata().ok()?.is_dir() {
        return marker.join("HEAD").exists().then_some(marker);
    }
    let folder = follow(&marker, "gitdir:").filter(|folder| !folder.starts_with(workspace))?;
    if follow(&folder.join("gitdir"), "") == Some(marker) {
        let common = follow(&folder.join("commondir"), "")?;
        (folder.parent() == Some(&common.join("worktrees"))).then_some(common)
    } else {
        (configured_checkout(&folder)? == top).then_some(folder)
    }
}

/// Where a submodule's git folder says its files are.
fn configured_checkout(folder: &Path) -> Option<PathBuf> {
    folder
        .join(values(&read(&folder.join("config"))?, "core", "worktree").last()?)
        .canonicalize()
        .ok()
}

/// The real path named in a pointer file.
fn follow(file: &Path, prefix: &str) -> Option<PathBuf> {
    file.parent()?.join(read(file)?.strip_prefix(prefix)?.trim()).canonicalize().ok()
}

/// Does not wait on a pipe, nor read without end.
fn read(file: &Path) -> Option<String> {
    let file = fs::File::options()
        .read(true)
        .custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY)
        .open(file)
        .ok()?;
    file.metadata().ok().filter(fs::Metadata::is_file)?;
    let mut bytes = Vec::new();
    file.take(GIT_CONFIG_BYTES as u64).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// The values of `key` in the sections whose names start with `section`, so that `include` covers `includeIf`.
fn values<'a>(
    config: &'a str,
    section: &'a str,
    key: &'a str,
) -> impl Iterator<Item = String> + 'a {
    let mut in_section = false;
    config.trim_start_matches('\u{feff}').lines().filter_map(move |line| {
        let mut setting = line.trim();
        if let Some((header, rest)) =
            setting.strip_prefix('[').and_then(|line| line.split_once(']'))
        {
            in_section = header.to_ascii_lowercase().starts_with(section);
            setting = rest;
        }
        let (name, value) = setting.split_once('=')?;
        (in_section && name.trim().eq_ignore_ascii_case(key))
            .then(|| unquote(value))
            .filter(|value| !value.is_empty())
    })
}

fn unquote(value: &str) -> String {
    let (mut text, mut quoted) = (String::new(), false);
    let mut characters = value.chars();
    while let Some(character) = characters.next() {
        match character {
            '"' => quoted = !quoted,
            '\\' => text.extend(characters.next()),
            '#' | ';' if !quoted => break,
            _ => text.push(character),
        }
    }
    text.trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn config_values_are_read_as_people_write_them() {
        let config = "\u{feff}[Core]\r\n\tHooksPath = .husky/_ # set by a tool\r\n[submodule \"a\"]\n\tpath = a\n\
                      [includeIf \"gitdir:~/w/\"] path = \"my #1.inc\"\n[core]\nhookspath=\n";
        assert_eq!(values(config, "core", "hookspath").collect::<Vec<_>>(), [".husky/_"]);
        assert_eq!(values(config, "include", "path").collect::<Vec<_>>(), ["my #1.inc"]);
    }
}
