//! Nothing in the repository belongs to the machine that it was written on.

use std::env;
use std::path::PathBuf;

use crate::{assert_none, files, offending_lines, read, repository};

fn offences(is_wrong: impl Fn(&str, &str) -> bool) -> Vec<String> {
    let check = |file: &String| offending_lines(file, &read(file), |line| is_wrong(file, line));
    files("").iter().flat_map(check).collect()
}

#[test]
fn no_file_holds_a_path_of_this_machine() {
    let tools =
        ["CARGO_HOME", "RUSTUP_HOME"].into_iter().filter_map(env::var_os).map(PathBuf::from);
    let paths = tools.chain([repository().to_owned()]);
    // A path as short as `/src` is part of too many others.
    let paths: Vec<_> =
        paths.filter(|path| path.iter().count() > 2).map(|it| it.display().to_string()).collect();
    let found = offences(|_, line| paths.iter().any(|path| line.contains(path)));
    assert_none("Use a relative or made-up path.", found);
}

#[test]
fn no_file_names_a_package_registrys_host() {
    let is_registry = |url: &str| {
        let host =
            url.split(|it: char| !it.is_alphanumeric() && !".-".contains(it)).next().unwrap();
        let has = |words: &[&str]| host.split(['.', '-']).any(|label| words.contains(&label));
        has(&["registry", "mirror", "anaconda", "crates", "npmjs", "pypi", "pythonhosted"])
            && !has(&["example", "invalid"])
    };
    let found = offences(|_, line| line.split("://").skip(1).any(is_registry));
    assert_none("Leave the choice of registry to each machine's own settings.", found);
}

#[test]
fn lock_files_record_no_download_address() {
    let found = offences(|file, line| {
        if file.ends_with("Cargo.lock") {
            // Cargo gives its default source this name, whichever mirror serves it.
            line.starts_with("source = ") && !line.ends_with("/rust-lang/crates.io-index\"")
        } else {
            file.ends_with("package-lock.json") && line.contains("\"resolved\":")
        }
    });
    assert_none("For npm, set `omit-lockfile-registry-resolved` in .npmrc.", found);
}
