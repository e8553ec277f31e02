//! Rules about the repository itself: its layers, its docs and what it may hold.

#![expect(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod layers;
mod limits;
mod links;
mod parts;
mod portable;

use std::fs;
use std::path::Path;

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

fn read(path: impl AsRef<Path>) -> String {
    String::from_utf8_lossy(&fs::read(repository().join(path)).unwrap()).into_owned()
}

/// The files in a folder that git does not ignore, named from the repository's root.
fn files(folder: &str) -> Vec<String> {
    let walk = ignore::WalkBuilder::new(repository().join(folder))
        .hidden(false)
        .require_git(false)
        .filter_entry(|entry| entry.file_name() != ".git")
        .build();
    let paths = walk.map(|entry| entry.unwrap().into_path()).filter(|path| path.is_file());
    let names: Vec<_> =
        paths.map(|path| path.strip_prefix(repository()).unwrap().display().to_string()).collect();
    assert!(!names.is_empty(), "there are no files in {folder:?}");
    names
}

/// Each line of the product's Rust files for which `applies` holds, after its place. Tests and comments are left out.
fn product_code(applies: impl Fn(&str) -> bool) -> Vec<(String, String)> {
    let others = ["/tests", "/testing.rs", "server/fuzz/", "server/xtask/"];
    let is_product = |file: &&String| {
        file.ends_with(".rs")
            && file.contains("/src/")
            && !others.iter().any(|it| file.contains(it))
    };
    let mut lines = Vec::new();
    for file in files("server").iter().filter(is_product).filter(|it| applies(it)) {
        let text = read(file);
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines().zip(1..);
        let code = code.filter(|(line, _)| !line.trim_start().starts_with("//"));
        lines.extend(code.map(|(line, number)| (format!("{file}:{number}"), line.to_owned())));
    }
    lines
}

/// Each line of a text for which `is_wrong` holds, with its place.
fn offending_lines(file: &str, text: &str, is_wrong: impl Fn(&str) -> bool) -> Vec<String> {
    let lines = text.lines().zip(1..).filter(|(line, _)| is_wrong(line));
    lines.map(|(line, number)| format!("{file}:{number}: {:.160}", line.trim())).collect()
}

#[track_caller]
fn assert_none(rule: &str, offences: impl IntoIterator<Item = String>) {
    let offences: Vec<_> = offences.into_iter().collect();
    assert!(offences.is_empty(), "{rule}\n{}", offences.join("\n"));
}
