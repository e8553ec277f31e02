//! For `#[serde(with)]`: a path as a string, or as an array of bytes when it is not UTF-8.
//!
//! serde's own encoding fails on such a path, so every stored path uses this one.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A path that is stored in this way wherever it stands, as in a list.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, derive_more::From,
)]
pub struct AnyPath(#[serde(with = "self")] pub PathBuf);

#[derive(Deserialize)]
#[serde(untagged)]
enum Stored {
    Text(String),
    Bytes(Vec<u8>),
}

pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    match path.to_str() {
        Some(text) => serializer.serialize_str(text),
        None => serializer.collect_seq(path.as_os_str().as_bytes()),
    }
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
    Ok(match Stored::deserialize(deserializer)? {
        Stored::Text(text) => text.into(),
        Stored::Bytes(bytes) => OsString::from_vec(bytes).into(),
    })
}

/// The same for an `Option`. Its field also needs `#[serde(default)]`.
pub mod optional {
    use super::*;

    pub fn serialize<S: Serializer>(
        path: &Option<PathBuf>,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        path.clone().map(AnyPath).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Option<PathBuf>, D::Error> {
        Ok(Option::deserialize(deserializer)?.map(|AnyPath(path)| path))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::action::{Action, Fate, ReadExtent};
    use crate::event::Event;

    #[test]
    fn every_path_of_an_event_may_be_any_bytes() {
        let path = || PathBuf::from(OsString::from_vec(b"/caf\xe9".into()));
        let called = [
            Action::Edit {
                path: path(),
                named: Some(path()),
                fate: Fate::MovedTo(path()),
                is_held: false,
            },
            Action::Read {
                path: path(),
                named: Some(path()),
                extent: ReadExtent::File,
                pattern: None,
            },
            Action::Command { line: "ls".into(), cwd: path(), description: None },
        ]
        .map(|action| Event::Called { call: 1, action, subagent: false, within: None });
        for event in called.into_iter().chain([Event::Opened { root: path(), agent: "a".into() }]) {
            let stored = serde_json::to_string(&event).unwrap();
            assert_eq!(serde_json::from_str::<Event>(&stored).unwrap(), event);
        }
    }
}
