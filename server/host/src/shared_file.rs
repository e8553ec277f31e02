//! A JSON file that several processes change: under a lock, by atomic replace, with a backup.

use std::fs::{File, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::folders;

/// What a shared file holds. `Default` is the content before the file exists.
pub trait Shared: Default + Serialize + DeserializeOwned {
    const FORMAT: u32;
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format_version: u32,
    #[serde(flatten)]
    content: T,
}

#[derive(Debug)]
pub struct Loaded<T> {
    pub content: T,
    /// Says that the backup was used.
    pub warning: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum SharedFileError {
    #[error("{} is damaged ({cause}), and has no usable backup. Nothing was changed. To go on, repair it, or delete it and its `.bak`.", path.display())]
    Damaged { path: PathBuf, cause: String },
    #[error("{} has format version {version}, which is too new. Update Countersign to use it.", path.display())]
    Newer { path: PathBuf, version: u32 },
    #[error("{} was not changed: {cause}. This is a fault in Countersign; please report it.", path.display())]
    Unencodable { path: PathBuf, cause: serde_json::Error },
    #[error("{} cannot be used: {cause}. Check that its disk has free space and can be written.", path.display())]
    Io { path: PathBuf, cause: io::Error },
}

pub fn load<T: Shared>(path: &Path) -> Result<Loaded<T>, SharedFileError> {
    let damage = match parse(path) {
        Ok(Some(content)) => return Ok(Loaded { content, warning: None }),
        Ok(None) => None,
        Err(SharedFileError::Damaged { cause, .. }) => Some(cause),
        Err(error) => return Err(error),
    };
    match (parse(&backup(path)), damage) {
        (Ok(None), None) => Ok(Loaded { content: T::default(), warning: None }),
        (Ok(Some(content)), damage) => {
            let fault = damage.map_or("is missing".into(), |cause| format!("is damaged ({cause})"));
            Ok(Loaded {
                content,
                warning: Some(format!("{} {fault}, so its backup is in use.", path.display())),
            })
        }
        (_, damage) => Err(SharedFileError::Damaged {
            path: path.into(),
            cause: damage.unwrap_or("it is missing".into()),
        }),
    }
}

pub fn update<T: Shared, R>(
    path: &Path,
    change: impl FnOnce(&mut T) -> R,
) -> Result<R, SharedFileError> {
    let failed = |cause| SharedFileError::Io { path: path.into(), cause };
    let _lock = lock(path).map_err(failed)?;
    let mut content = load::<T>(path)?.content;
    let result = change(&mut content);
    let versioned = Versioned { format_version: T::FORMAT, content };
    let bytes = serde_json::to_vec_pretty(&versioned)
        .map_err(|cause| SharedFileError::Unencodable { path: path.into(), cause })?;
    // The backup holds the new content too. An older one could bring back a revoked rule.
    [path, &backup(path)]
        .into_iter()
        .try_for_each(|path| folders::replace_durably(path, &bytes))
        .map_err(failed)?;
    Ok(result)
}

fn parse<T: Shared>(path: &Path) -> Result<Option<T>, SharedFileError> {
    let read = folders::if_present(std::fs::read(path))
        .map_err(|cause| SharedFileError::Io { path: path.into(), cause });
    let Some(bytes) = read? else { return Ok(None) };
    let damaged = |cause: &dyn ToString| SharedFileError::Damaged {
        path: path.into(),
        cause: cause.to_string(),
    };
    let text = countersign_core::text::decode(&bytes).map_err(|cause| damaged(&cause))?;
    let Versioned { format_version: version, content } =
        serde_json::from_str::<Versioned<serde_json::Value>>(&text)
            .map_err(|cause| damaged(&cause))?;
    if version > T::FORMAT {
        return Err(SharedFileError::Newer { path: path.into(), version });
    }
    serde_json::from_value(content).map(Some).map_err(|cause| damaged(&cause))
}

fn backup(path: &Path) -> PathBuf {
    path.with_added_extension("bak")
}

fn lock(path: &Path) -> io::Result<File> {
    let file = folders::open_private(
        &path.with_added_extension("lock"),
        OpenOptions::new().append(true).create(true),
    )?;
    file.lock()?;
    Ok(file)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, Default, Serialize, Deserialize)]
    struct Counter {
        count: u32,
    }

    impl Shared for Counter {
        const FORMAT: u32 = 1;
    }

    fn count_up(path: &Path) -> Result<(), SharedFileError> {
        update(path, |counter: &mut Counter| counter.count += 1)
    }

    #[test]
    fn concurrent_updates_are_all_kept() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.json");
        std::thread::scope(|scope| {
            (0..8).for_each(|_| drop(scope.spawn(|| count_up(&path).unwrap())))
        });
        assert_eq!(load::<Counter>(&path).unwrap().content.count, 8);
    }

    #[test]
    fn damage_falls_back_to_the_backup_and_is_never_overwritten_with_defaults() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.json");
        count_up(&path).unwrap();
        std::fs::write(&path, "{").unwrap();
        let loaded = load::<Counter>(&path).unwrap();
        assert!(loaded.content.count == 1 && loaded.warning.is_some());

        std::fs::write(backup(&path), "").unwrap();
        assert!(matches!(count_up(&path), Err(SharedFileError::Damaged { .. })));
        assert_eq!(std::fs::read_to_string(&path).unwrap(), "{");
    }

    #[test]
    fn what_cannot_be_encoded_is_not_blamed_on_the_disk() {
        #[derive(Default, Serialize, Deserialize)]
        struct Pairs {
            by_pair: std::collections::BTreeMap<(u8, u8), u8>,
        }
        impl Shared for Pairs {
            const FORMAT: u32 = 1;
        }
        let folder = tempfile::tempdir().unwrap();
        let add = |pairs: &mut Pairs| pairs.by_pair.insert((0, 0), 0);
        let message = update(&folder.path().join("a.json"), add).unwrap_err().to_string();
        assert!(message.contains("key must be a string") && !message.contains("disk"), "{message}");
    }
}
