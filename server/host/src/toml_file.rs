//! Reads a TOML file, with errors that name the file, line and key.

use std::io::Read;
use std::path::{Path, PathBuf};

use countersign_core::{limits, text, visible};
use serde::de::DeserializeOwned;

#[derive(Debug, thiserror::Error)]
#[error("{}{problem}", path.display())]
pub struct TomlError {
    path: PathBuf,
    problem: String,
}

/// A missing file reads as an empty one.
pub fn read<T: DeserializeOwned>(path: &Path) -> Result<T, TomlError> {
    let error = |problem| TomlError { path: path.into(), problem };
    let text = read_text(path).map_err(|cause| error(format!(" cannot be read: {cause}")))?;
    let located = |cause: &toml::de::Error, key: Option<String>| {
        let line = text
            .bytes()
            .take(cause.span().unwrap_or_default().start)
            .filter(|byte| *byte == b'\n')
            .count();
        // A syntax error has no key, but its line starts with one.
        let start = || {
            text.lines()
                .nth(line)
                .and_then(|line| line.split('=').next())
                .unwrap_or_default()
                .to_owned()
        };
        let (key, cause) = (
            visible::headline(&key.unwrap_or_else(start), 80),
            visible::headline(cause.message(), 400),
        );
        error(format!(", line {}, key `{key}`: {cause}. Correct or remove that line.", line + 1))
    };
    let document = toml::Deserializer::parse(&text).map_err(|cause| located(&cause, None))?;
    serde_path_to_error::deserialize(document)
        .map_err(|cause| located(cause.inner(), Some(cause.path().to_string())))
}

fn read_text(path: &Path) -> Result<String, Box<dyn std::error::Error>> {
    // Opening a pipe would wait for ever.
    match crate::folders::if_present(path.metadata())? {
        None => return Ok(String::new()),
        Some(metadata) if !metadata.is_file() => return Err("it is not an ordinary file".into()),
        Some(_) => {}
    }
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(limits::CONFIG_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > limits::CONFIG_BYTES {
        return Err(format!("it is larger than {} bytes", limits::CONFIG_BYTES).into());
    }
    Ok(text::decode(&bytes)?)
}
