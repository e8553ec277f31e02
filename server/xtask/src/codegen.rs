//! Generates the extensions' types and the protocol reference from the protocol crate.

mod lua;
mod markdown;
mod model;
mod typescript;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use model::Protocol;

const NOTICE: &str = "Generated from server/protocol by `cargo xtask codegen`. Do not edit.";

/// Writes the generated files under `root`. With `check`, it writes nothing and fails if one is stale.
pub fn run(root: &Path, check: bool) -> Result<()> {
    let protocol = Protocol::load()?;
    let files = [
        ("editors/vscode/src/protocol.ts", typescript::render(&protocol)),
        ("editors/neovim/lua/countersign/protocol.lua", lua::render(&protocol)),
        ("docs/protocol.md", markdown::render(&protocol)),
    ];
    let mut stale = Vec::new();
    for (name, text) in files {
        let path = root.join(name);
        if fs::read(&path).is_ok_and(|bytes| bytes == text.as_bytes()) {
            continue;
        }
        if check {
            stale.push(name);
        } else {
            fs::create_dir_all(path.parent().unwrap_or(root))?;
            fs::write(&path, text).with_context(|| format!("cannot write {name}"))?;
            println!("wrote {name}");
        }
    }
    ensure!(stale.is_empty(), "out of date: {}. Run `cargo xtask codegen`.", stale.join(", "));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn check_names_a_stale_file_and_leaves_it_alone() {
        let root = tempfile::tempdir().unwrap();
        run(root.path(), false).unwrap();
        run(root.path(), true).unwrap();

        let page = root.path().join("docs/protocol.md");
        fs::write(&page, "edited").unwrap();
        let error = run(root.path(), true).unwrap_err();
        assert_eq!(error.to_string(), "out of date: docs/protocol.md. Run `cargo xtask codegen`.");
        assert_eq!(fs::read_to_string(page).unwrap(), "edited");
    }
}
