//! What happened to a file, as the journal stores it.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::structure::Structure;
use crate::{any_path, limits};

/// The BLAKE3 hash of some bytes, written in hex.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest([u8; 32]);

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes).into())
    }

    /// Names a value by its JSON.
    pub fn of_value(value: &impl Serialize) -> Self {
        Self::of(&serde_json::to_vec(value).unwrap_or_default())
    }

    pub fn from_bytes(hash: [u8; 32]) -> Self {
        Self(hash)
    }

    pub fn as_bytes(&self) -> &[u8; 32] {
        &self.0
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&blake3::Hash::from(self.0).to_hex())
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "Digest({self})")
    }
}

impl FromStr for Digest {
    type Err = blake3::HexError;

    fn from_str(hex: &str) -> Result<Self, Self::Err> {
        blake3::Hash::from_hex(hex).map(|hash| Self(hash.into()))
    }
}

impl Serialize for Digest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Digest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

/// What a path holds.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Content {
    /// `mode` holds the permission bits alone.
    File { digest: Digest, mode: u32 },
    Symlink {
        #[serde(with = "any_path")]
        target: PathBuf,
    },
}

impl Content {
    pub fn digest(&self) -> Option<&Digest> {
        match self {
            Self::File { digest, .. } => Some(digest),
            Self::Symlink { .. } => None,
        }
    }

    pub fn mode(&self) -> Option<u32> {
        match self {
            Self::File { mode, .. } => Some(*mode),
            Self::Symlink { .. } => None,
        }
    }

    pub fn is_read_only(&self) -> bool {
        self.mode().is_some_and(|mode| mode & 0o222 == 0)
    }
}

/// One step in the life of a file. `None` means that there was no file.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FileChange {
    /// Relative to the workspace root.
    #[serde(with = "any_path")]
    pub path: PathBuf,
    pub before: Option<Content>,
    pub after: Option<Content>,
    /// False when the user or another conversation may have made this change.
    pub certain: bool,
}

/// All that some work did to the workspace.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Changes {
    pub files: Vec<FileChange>,
    pub left_out: Vec<LeftOut>,
    #[serde(default, skip_serializing_if = "Structure::is_empty")]
    pub structure: Structure,
    /// No folder was made or removed that `structure` lacks, as when the writes were watched.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_exact: bool,
}

impl Changes {
    pub fn to_files(files: Vec<FileChange>) -> Self {
        Self { files, ..Self::default() }
    }

    /// Every path that is named, whether or not it was kept.
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> + Clone {
        let moved = self.structure.moves.iter().flat_map(|it| [&it.from, &it.to]);
        let left_out = self.left_out.iter().map(|it| &it.path);
        self.files.iter().map(|it| &it.path).chain(left_out).chain(moved)
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.left_out.is_empty() && self.structure.is_empty()
    }

    pub fn extend(&mut self, later: Self) {
        self.files.extend(later.files);
        self.left_out.extend(later.left_out);
        self.structure.extend(&later.structure);
        self.is_exact |= later.is_exact;
    }

    pub fn make_uncertain(&mut self) {
        self.files.iter_mut().for_each(|change| change.certain = false);
        self.structure.git.iter_mut().for_each(|change| change.certain = false);
    }
}

/// A file or folder of which there is no copy, so that undo cannot restore it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LeftOut {
    /// Relative to the workspace root.
    #[serde(with = "any_path")]
    pub path: PathBuf,
    pub why: Why,
}

/// Why something was left out. It prints as a clause, such as "it could not be read".
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, derive_more::Display)]
#[serde(rename_all = "snake_case")]
pub enum Why {
    #[display("it is larger than {} MiB", limits::FILE_BYTES >> 20)]
    TooLarge,
    #[display("it may hold a secret, so no copy is kept")]
    Secret,
    #[display("an ignore file covers it, or did before")]
    Ignored,
    #[display("it could not be read")]
    Unreadable,
    #[display("no more than {} MiB are kept at a time", limits::CHECKPOINT_BYTES >> 20)]
    NoRoom,
    #[display("it is nested too deeply")]
    TooDeep,
    #[display("there are more than {} files to keep", limits::WALK_ENTRIES)]
    TooMany,
    #[display("the checkpoint ran out of time; the next one carries on")]
    OutOfTime,
    #[display("it is inside `.git`")]
    InGit,
    #[display("tools make that folder again, so it is not kept")]
    Rebuilt,
    #[display("its copy could not be written; check that the disk has room")]
    NotStored,
    #[display("a protected program ran, whose writes cannot be seen")]
    Unwatched,
    #[display("it is an empty folder")]
    EmptyFolder,
}

impl Why {
    /// Agreeing to lose the file at `path` covers what is at or below this path. Where the store has run out, a question for
    /// each file would never end.
    pub fn covers(self, path: &Path) -> &Path {
        match self {
            Self::NoRoom | Self::NotStored | Self::TooMany if path.is_absolute() => {
                path.parent().unwrap_or(path)
            }
            Self::NoRoom | Self::NotStored | Self::TooMany => {
                path.iter().next().map_or(path, Path::new)
            }
            _ => path,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;

    use serde_json::json;

    use super::*;

    #[test]
    fn names_that_are_not_utf8_survive_the_journal() {
        let change = FileChange {
            path: OsStr::from_bytes(b"f\xe9").into(),
            before: Some(Content::File { digest: Digest::of(b""), mode: 0o644 }),
            after: Some(Content::Symlink { target: "café".into() }),
            certain: true,
        };
        let empty = "af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9adc112b7cc9a93cae41f3262";
        let stored = json!({
            "path": [102, 233],
            "before": {"kind": "file", "digest": empty, "mode": 420},
            "after": {"kind": "symlink", "target": "café"},
            "certain": true,
        });
        assert_eq!(serde_json::to_value(&change).unwrap(), stored);
        assert_eq!(serde_json::from_value::<FileChange>(stored).unwrap(), change);
    }
}
