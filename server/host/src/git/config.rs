//! Reads and changes the text of one config file, with git's own parser.

use std::path::Path;

use super::{Git, run};

impl Git {
    /// Its settings in order, without those that it includes. `None` if git would not read it.
    pub fn settings_in(&self, text: &[u8]) -> Option<Vec<(String, String)>> {
        let spec =
            self.0.as_ref()?.spec(Path::new("/"), &["config", "-z", "--file", "-", "--list"])?;
        Some(parse(&run(spec, text)??))
    }

    /// The same text, but each of these keys has just the values that come with it.
    pub fn with_settings(&self, text: &[u8], keys: &[(&str, Vec<&str>)]) -> Option<Vec<u8>> {
        let folder = tempfile::tempdir().ok()?;
        let file = folder.path().join("config");
        std::fs::write(&file, text).ok()?;
        let change = |args: &[&str]| {
            run(
                self.0
                    .as_ref()?
                    .spec(folder.path(), &[&["config", "--file", "config"], args].concat())?,
                &[],
            )
        };
        for (key, values) in keys {
            // A key that is set once is changed where it stands. Unsetting fails if there is nothing to unset.
            let (first, rest) = values.split_first().unzip();
            match first {
                Some(value) => change(&["--replace-all", "--", key, value])?,
                None => change(&["--unset-all", "--", key])?,
            };
            for value in rest.unwrap_or_default() {
                change(&["--add", "--", key, value])??;
            }
        }
        std::fs::read(file).ok()
    }
}

/// Of `git config -z --list`. A key with no value has `true`.
pub(super) fn parse(listing: &[u8]) -> Vec<(String, String)> {
    let setting = |text: &str| {
        let (key, value) = text.split_once('\n').unwrap_or((text, "true"));
        (key.to_owned(), value.to_owned())
    };
    String::from_utf8_lossy(listing).split_terminator('\0').map(setting).collect()
}
