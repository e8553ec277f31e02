//! What "ignored" means to checkpoints, drafts and mentions, which is what it means to git.
//!
//! The patterns come from `core.excludesFile`, `info/exclude` and each `.gitignore` on the way from the top of the
//! checkout. A tracked file is never ignored, and a nested repository has only its own patterns. Outside a repository,
//! `.gitignore` files count all the same.

use std::ffi::OsStr;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use countersign_core::limits;
use gix_ignore::glob::Pattern;
use gix_ignore::glob::pattern::Case;
use gix_ignore::glob::wildmatch::Mode;

use crate::disk::place::{Found, open_folder};
use crate::file_facts;
use crate::git::{Git, Repository, Tracked};

pub(crate) const IGNORE_FILE: &str = ".gitignore";

/// The rules in force in one folder.
#[derive(Clone)]
pub(crate) struct Rules {
    git: Git,
    checkout: Option<(Arc<Repository>, Arc<Tracked>)>,
    patterns: Option<Arc<PatternFile>>,
    /// A pattern covers this folder or one above it, so only what is tracked in it counts.
    is_covered: bool,
}

struct PatternFile {
    /// The file that this one overrides.
    outer: Option<Arc<PatternFile>>,
    folder: PathBuf,
    patterns: Vec<Pattern>,
    fingerprint: u64,
}

impl Rules {
    /// The rules that reach `root` from the repository around it.
    pub fn above(git: &Git, root: &Path) -> Self {
        let none = Self { git: git.clone(), checkout: None, patterns: None, is_covered: false };
        let Some(height) = root.ancestors().position(|folder| folder.join(".git").exists()) else {
            return none;
        };
        let folders: Vec<&Path> = root.ancestors().take(height + 1).collect();
        let mut rules = none.clone();
        for pair in folders.windows(2).rev() {
            rules = rules.entering(pair[1]).with_file_of(pair[1], pair[1]);
            // A repository that ignores the workspace, as one for a home folder may, has no say in it.
            if rules.ignores(pair[0], true) {
                return none;
            }
        }
        rules
    }

    /// The rules inside `folder`, before its own ignore file. These rules must be those around it.
    pub fn entering(&self, folder: &Path) -> Self {
        let Some(repository) = self.git.repository(folder) else {
            return Self { is_covered: self.matches(folder, true), ..self.clone() };
        };
        let tracked = self.git.tracked(&repository, &repository.index);
        let checkout = Some((repository.clone(), tracked));
        let rules = Self { git: self.git.clone(), checkout, patterns: None, is_covered: false };
        let files = repository.exclude_files.iter().filter_map(|file| file_facts::contents(file));
        files.fold(rules, |rules, bytes| rules.with_patterns(&bytes, folder))
    }

    /// Adds the ignore file in the open folder as that of `folder`. Like git, this follows no symlink.
    pub fn with_file_in(self, descriptor: &OwnedFd, folder: &Path) -> Self {
        match Found::in_folder(descriptor, OsStr::new(IGNORE_FILE)) {
            Ok(Found::File(file)) => self.with_patterns(&file.bytes, folder),
            _ => self,
        }
    }

    /// Adds the ignore file in the folder `source` as that of `folder`.
    pub fn with_file_of(self, source: &Path, folder: &Path) -> Self {
        match open_folder(rustix::fs::CWD, source.as_os_str()) {
            Ok(descriptor) => self.with_file_in(&descriptor, folder),
            Err(_) => self,
        }
    }

    fn with_patterns(self, bytes: &[u8], folder: &Path) -> Self {
        if bytes.len() > limits::IGNORE_FILE_BYTES {
            return self;
        }
        let mut hasher = DefaultHasher::new();
        (self.patterns.as_ref().map(|outer| outer.fingerprint), folder, bytes).hash(&mut hasher);
        let file = PatternFile {
            outer: self.patterns,
            folder: folder.to_owned(),
            patterns: gix_ignore::parse(bytes, false).map(|(pattern, ..)| pattern).collect(),
            fingerprint: hasher.finish(),
        };
        Self { patterns: Some(Arc::new(file)), ..self }
    }

    /// Changes whenever the answer for a name in `folder` may.
    pub fn fingerprint(&self, folder: &Path) -> u64 {
        let Some(file) = &self.patterns else { return 0 };
        let checkout = self.checkout.as_ref().map(|(repository, tracked)| {
            let relative = folder.strip_prefix(&repository.top).unwrap_or(folder);
            (repository.ignores_case, tracked.fingerprint(relative))
        });
        let mut hasher = DefaultHasher::new();
        (file.fingerprint, self.is_covered, checkout).hash(&mut hasher);
        hasher.finish()
    }

    /// For a name in the folder of these rules. A folder with a tracked file in it is not ignored, though the rest of
    /// it may be.
    pub fn ignores(&self, absolute: &Path, is_folder: bool) -> bool {
        let is_tracked = self.checkout.as_ref().is_some_and(|(repository, tracked)| {
            absolute.strip_prefix(&repository.top).is_ok_and(|path| tracked.holds(path))
        });
        !is_tracked && self.matches(absolute, is_folder)
    }

    fn matches(&self, absolute: &Path, is_folder: bool) -> bool {
        let folds = self.checkout.as_ref().is_some_and(|(repository, _)| repository.ignores_case);
        let case = if folds { Case::Fold } else { Case::Sensitive };
        let last_match = |file: &PatternFile| {
            let path = absolute.strip_prefix(&file.folder).ok()?.as_os_str().as_bytes();
            let name_start = path.iter().rposition(|byte| *byte == b'/').map(|slash| slash + 1);
            let mode = Mode::NO_MATCH_SLASH_LITERAL;
            let found = file.patterns.iter().rfind(|pattern| {
                pattern.matches_repo_relative_path(
                    path.into(),
                    name_start,
                    Some(is_folder),
                    case,
                    mode,
                )
            });
            found.map(|pattern| !pattern.is_negative())
        };
        let mut files = std::iter::successors(self.patterns.as_deref(), |it| it.outer.as_deref());
        self.is_covered || files.find_map(last_match).unwrap_or(false)
    }
}
