//! Archives and checksums. The same files give the same bytes, whoever packs them and whenever.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use flate2::Compression;
use flate2::write::GzEncoder;
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

/// Writes a `.tar.gz` with one folder, `top`. Each of `contents` is a name within it, and a file or folder to put there.
pub fn write(path: &Path, top: &str, contents: &[(&str, PathBuf)]) -> Result<PathBuf> {
    let file = File::create(path).with_context(|| format!("could not write {}", path.display()))?;
    let mut archive = tar::Builder::new(GzEncoder::new(file, Compression::default()));
    archive.mode(tar::HeaderMode::Deterministic);
    for (name, source) in contents {
        for entry in WalkDir::new(source).sort_by_file_name() {
            let entry = entry?;
            // With no entries for folders, unpacking into an existing prefix leaves its modes alone.
            if !entry.file_type().is_dir() {
                let mut packed = Path::new(top).join(name);
                packed.extend(entry.path().strip_prefix(source)?);
                archive.append_path_with_name(entry.path(), packed)?;
            }
        }
    }
    archive.into_inner()?.finish()?;
    Ok(path.to_owned())
}

/// In the format that `sha256sum --check` reads.
pub fn write_checksums(path: &Path, files: &[PathBuf]) -> Result<()> {
    let mut lines = String::new();
    for file in files {
        let name = file.file_name().unwrap_or_default().display();
        lines += &format!("{:x}  {name}\n", Sha256::digest(fs::read(file)?));
    }
    Ok(fs::write(path, lines)?)
}
