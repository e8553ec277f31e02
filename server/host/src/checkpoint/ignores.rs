//! The ignore rules in force in a folder. They are compiled only when a name has to be matched.

use std::ffi::OsStr;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use countersign_core::{limits, text};
use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::disk::place::{Found, open_folder};

/// A later file overrides an earlier one.
const IGNORE_FILES: [&str; 2] = [".gitignore", ".ignore"];

#[derive(Clone, Default)]
pub(crate) struct Rules(Option<Arc<IgnoreFile>>);

struct IgnoreFile {
    outer: Rules,
    folder: PathBuf,
    text: String,
    fingerprint: u64,
    compiled: OnceLock<Gitignore>,
}

impl Rules {
    /// The rules that reach `root` from the repository around it.
    pub fn above(root: &Path) -> Self {
        let Some(height) = root.ancestors().position(|folder| folder.join(".git").exists()) else {
            return Self::default();
        };
        let folders: Vec<&Path> = root.ancestors().take(height + 1).collect();
        let mut rules = Self::default();
        for pair in folders.windows(2).rev() {
            if let Ok(descriptor) = open_folder(rustix::fs::CWD, pair[1].as_os_str()) {
                rules = rules.within(&descriptor, pair[1], |_| true);
            }
            // A repository that ignores the workspace, as one for a home folder may, has no say in it.
            if rules.ignores(pair[0], true) {
                return Self::default();
            }
        }
        rules
    }

    /// These rules and those of the ignore files in `folder`, which `holds` a name or not.
    pub fn within(
        &self,
        descriptor: &OwnedFd,
        folder: &Path,
        holds: impl Fn(&OsStr) -> bool,
    ) -> Self {
        IGNORE_FILES.into_iter().map(OsStr::new).filter(|name| holds(name)).fold(
            self.clone(),
            |outer, name| {
                let bytes = match Found::in_folder(descriptor, name) {
                    Ok(Found::File(file)) if file.bytes.len() <= limits::IGNORE_FILE_BYTES => {
                        file.bytes
                    }
                    _ => return outer,
                };
                // Like git, put up with a comment in another encoding.
                let text = text::normalize(&String::from_utf8_lossy(&bytes)).into_owned();
                let mut hasher = DefaultHasher::new();
                (outer.fingerprint(), folder, &text).hash(&mut hasher);
                let (folder, fingerprint) = (folder.to_owned(), hasher.finish());
                Self(Some(Arc::new(IgnoreFile {
                    outer,
                    folder,
                    text,
                    fingerprint,
                    compiled: OnceLock::new(),
                })))
            },
        )
    }

    pub fn fingerprint(&self) -> u64 {
        self.0.as_ref().map_or(0, |file| file.fingerprint)
    }

    pub fn ignores(&self, absolute: &Path, is_folder: bool) -> bool {
        self.0.as_ref().is_some_and(|file| {
            let relative = absolute.strip_prefix(&file.folder).unwrap_or(absolute);
            match file.compiled.get_or_init(|| compile(&file.text)).matched(relative, is_folder) {
                Match::None => file.outer.ignores(absolute, is_folder),
                matched => matched.is_ignore(),
            }
        })
    }
}

/// A malformed pattern matches nothing, so the checkpoint errs towards holding more.
fn compile(text: &str) -> Gitignore {
    let mut builder = GitignoreBuilder::new(".");
    for line in text.lines() {
        builder.add_line(None, line).ok();
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}
