//! Finds what a read-only command must not read: the workspace's secret files and the usual credentials.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Instant;

use countersign_core::limits::{MASKED_FILES, SECRET_WALK_TIME};

use super::Error;

/// Relative to the home folder.
pub(super) const CREDENTIALS: &[&str] = &[
    ".aws",
    ".azure",
    ".bash_history",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".config/gcloud",
    ".config/gh",
    ".config/git/credentials",
    ".config/glab-cli",
    ".config/op",
    ".docker",
    ".git-credentials",
    ".gnupg",
    ".kube",
    ".local/share/keyrings",
    ".netrc",
    ".npmrc",
    ".password-store",
    ".pgpass",
    ".pypirc",
    ".ssh",
    ".terraform.d",
    ".vault-token",
    ".zsh_history",
];

/// Every secret file under `workspace`, ignored by git or not. Blocking.
pub(super) fn find(workspace: &Path, is_secret: fn(&Path) -> bool) -> Result<Vec<PathBuf>, Error> {
    let started = Instant::now();
    let mut secrets = Vec::new();
    let walk = walkdir::WalkDir::new(workspace).into_iter();
    for entry in walk.filter_entry(|entry| !entry.path().ends_with(".git/objects")) {
        let entry = match entry {
            Ok(entry) => entry,
            Err(error)
                if error
                    .io_error()
                    .is_some_and(|error| error.kind() == io::ErrorKind::NotFound) =>
            {
                continue;
            }
            // A folder that cannot be listed may still let a known name be opened, so it is masked whole.
            Err(error) => {
                secrets.push(
                    error
                        .path()
                        .ok_or_else(|| Error::SecretsUnmasked(error.to_string()))?
                        .to_owned(),
                );
                continue;
            }
        };
        let relative = entry.path().strip_prefix(workspace).unwrap_or(entry.path());
        if !entry.file_type().is_dir() && is_secret(relative) && entry.path().is_file() {
            secrets.push(entry.into_path());
        }
        if secrets.len() > MASKED_FILES {
            return Err(Error::SecretsUnmasked(format!("there are more than {MASKED_FILES}")));
        }
        if started.elapsed() > SECRET_WALK_TIME {
            let limit = humantime::format_duration(SECRET_WALK_TIME);
            return Err(Error::SecretsUnmasked(format!("looking for them took more than {limit}")));
        }
    }
    Ok(secrets)
}
