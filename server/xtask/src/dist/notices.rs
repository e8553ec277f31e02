//! The licence texts of the crates that are linked into the server.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::shell::{cargo, output};

const FILE_STARTS: [&str; 4] = ["licen", "copying", "notice", "unlicense"];

pub fn of_server() -> Result<String> {
    let tree = ask_cargo(
        "tree --locked --package=countersign --edges=normal,no-proc-macro --prefix=none",
    )?;
    let linked: BTreeSet<Vec<&str>> =
        tree.lines().map(|line| line.split(' ').take(2).collect()).collect();
    let metadata: Value =
        serde_json::from_str(&ask_cargo("metadata --locked --format-version=1")?)?;
    let mut sections = Vec::new();
    for package in metadata["packages"].as_array().context("cargo listed no packages")? {
        let field = |name: &str| package[name].as_str().unwrap_or_default();
        let (name, version) = (field("name"), format!("v{}", field("version")));
        if !package["source"].is_null() && linked.contains(&vec![name, &version]) {
            let texts = licence_texts(&Path::new(field("manifest_path")).with_file_name(""))?;
            let heading = format!("{name} {version}, under {}", field("license"));
            sections.push(format!("{heading}\n{}\n\n{texts}", field("repository")));
        }
    }
    Ok(sections.join(&format!("\n{}\n\n", "-".repeat(80))))
}

fn licence_texts(folder: &Path) -> Result<String> {
    let mut texts = BTreeSet::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_lowercase();
        if FILE_STARTS.iter().any(|start| name.starts_with(start)) && entry.path().is_file() {
            texts.insert(String::from_utf8_lossy(&fs::read(entry.path())?).into_owned());
        }
    }
    Ok(Vec::from_iter(texts).join("\n"))
}

fn ask_cargo(arguments: &str) -> Result<String> {
    output(cargo().args(arguments.split(' ')))
}
