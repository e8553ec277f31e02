//! Asks the user's SSH agent which keys it has.

use std::ffi::OsString;
use std::path::Path;

use countersign_core::limits::{HELPER_MESSAGE_BYTES, READ_ONLY_RUN_TIME};

use crate::file_facts;
use crate::process::{self, Spec};
use crate::programs::Finder;

/// Whether it has the key whose public half is `file`, or is beside it. `env` is the user's. Blocks.
pub fn has_key(finder: &Finder, env: &[(OsString, OsString)], file: &Path) -> bool {
    let listed = || {
        let public = match file.extension().is_some_and(|it| it == "pub") {
            true => file_facts::contents(file),
            false => file_facts::contents(&file.with_added_extension("pub")),
        };
        let key = String::from_utf8(public?).ok()?.split_whitespace().nth(1)?.to_owned();
        let spec = Spec {
            program: finder.find("ssh-add").ok()?,
            args: vec!["-L".into()],
            env: env.into(),
            cwd: "/".into(),
            confinement: None,
        };
        let output = process::run(spec, READ_ONLY_RUN_TIME, HELPER_MESSAGE_BYTES).ok()?;
        Some(String::from_utf8_lossy(&output.stdout).split_whitespace().any(|it| it == key))
    };
    listed() == Some(true)
}
