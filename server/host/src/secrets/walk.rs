//! Finds the files with a secret's name, ignored by git or not.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use super::{Deadline, Unmasked};

/// Remembers its walks, so that a folder that has not changed costs one `stat`.
#[derive(Debug, Default)]
pub(super) struct Walk(HashMap<PathBuf, Listed>);

#[derive(Debug, Default)]
struct Listed {
    /// The folder's inode and when it changed, unless that was so lately that it could change again unnoticed.
    stamp: Option<(u64, i64, i64)>,
    folders: Vec<PathBuf>,
    secrets: Vec<PathBuf>,
}

impl Walk {
    pub fn find(
        &mut self,
        workspace: &Path,
        is_secret: fn(&Path) -> bool,
        deadline: &Deadline,
    ) -> Result<Vec<PathBuf>, Unmasked> {
        let now = UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs() as i64);
        let (mut secrets, mut folders) = (Vec::new(), vec![workspace.to_owned()]);
        while let Some(folder) = folders.pop() {
            let Ok(found) = folder.symlink_metadata() else { continue };
            let stamp = Some((found.ino(), found.ctime(), found.ctime_nsec()));
            let listed = self.0.entry(folder.clone()).or_default();
            if listed.stamp != stamp {
                *listed = list(&folder, |it| is_secret(it.strip_prefix(workspace).unwrap_or(it)));
                listed.stamp = stamp.filter(|_| found.ctime() + 2 < now);
            }
            folders.extend_from_slice(&listed.folders);
            secrets.extend_from_slice(&listed.secrets);
            deadline.check()?;
        }
        Ok(secrets)
    }
}

fn list(folder: &Path, is_secret: impl Fn(&Path) -> bool) -> Listed {
    let mut listed = Listed::default();
    // A folder that cannot be listed may still let a known name be opened, so it is masked whole.
    let Ok(entries) = folder.read_dir() else {
        listed.secrets.push(folder.to_owned());
        return listed;
    };
    for entry in entries.flatten() {
        let path = entry.path();
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            listed.folders.extend((!path.ends_with(".git/objects")).then_some(path));
        } else if is_secret(&path) && path.is_file() {
            listed.secrets.push(path);
        }
    }
    listed
}
