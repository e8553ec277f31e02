//! `cargo xtask dist`: the server archive, the `.vsix`, the Neovim plugin archive and their checksums.

mod archive;
mod check;
mod glibc;
mod notices;

use std::env::consts::{ARCH, OS};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::shell::{self, repository};

const VERSION: &str = env!("CARGO_PKG_VERSION");

pub fn run(then_check: bool) -> Result<()> {
    require_npm()?;
    let server = build_server()?;

    // A package left from another version must not be published with these.
    if folder().exists() {
        fs::remove_dir_all(folder())?;
    }
    fs::create_dir_all(folder())?;
    let notices = server.with_file_name("THIRD-PARTY.txt");
    fs::write(&notices, notices::of_server()?)?;
    let vsix = folder().join(format!("countersign-{VERSION}-{OS}-{ARCH}.vsix"));
    package_as(&server, &vsix, Some(&notices))?;
    let packages = [server_archive(&server, &notices)?, vsix, neovim_archive()?];
    let checksums = folder().join("SHA256SUMS");
    archive::write_checksums(&checksums, &packages)?;
    packages.iter().chain([&checksums]).for_each(|path| println!("{}", path.display()));
    if then_check { check::run() } else { Ok(()) }
}

fn build_server() -> Result<PathBuf> {
    // In the usual build folder, this build and one with the system's linker would keep replacing each other.
    let target = repository().join("target/dist-build");
    let server = target.join("release/countersign");
    let mut build = shell::cargo();
    build.args(["build", "--release", "--locked", "--package", "countersign", "--target-dir"]);
    build.arg(&target);
    if cfg!(target_os = "linux") {
        glibc::build_against(&mut build)?;
        shell::run(&mut build)?;
        glibc::verify(&server)?;
    } else {
        shell::run(&mut build)?;
    }
    Ok(server)
}

fn folder() -> PathBuf {
    repository().join("target/dist")
}

/// Laid out as a prefix, so that it can be unpacked into `~/.local`.
fn server_archive(server: &Path, notices: &Path) -> Result<PathBuf> {
    let staged = tempfile::tempdir()?;
    let prefix = staged.path();
    let target = repository().join("target");
    let build = ["build", "--locked", "--workspace", "--exclude", "xtask", "--example", "manuals"];
    shell::run(shell::cargo().args(build).arg("--target-dir").arg(&target))?;
    shell::run(shell::command(target.join("debug/examples/manuals")).arg(prefix.join("share")))?;
    let name = format!("countersign-{VERSION}-{OS}-{ARCH}");
    let contents = [
        ("bin/countersign", server.to_owned()),
        ("share", prefix.join("share")),
        ("share/doc/countersign/LICENSE", repository().join("LICENSE")),
        ("share/doc/countersign/THIRD-PARTY.txt", notices.to_owned()),
    ];
    archive::write(&folder().join(format!("{name}.tar.gz")), &name, &contents)
}

fn neovim_archive() -> Result<PathBuf> {
    let plugin = repository().join("editors/neovim");
    let mut contents = ["doc", "lua", "plugin"].map(|name| (name, plugin.join(name))).to_vec();
    contents.push(("LICENSE", repository().join("LICENSE")));
    let path = folder().join(format!("countersign-{VERSION}-neovim.tar.gz"));
    archive::write(&path, "countersign", &contents)
}

/// Writes a `.vsix` for this machine's platform, with the server and its `notices` inside.
pub fn package_as(server: &Path, vsix: &Path, notices: Option<&Path>) -> Result<()> {
    let script = prepare_extension()?.join("build.mjs");
    shell::run(shell::command("node").arg(script).arg(server).arg(vsix).args(notices))
}

/// Installs the extension's npm packages where they are out of date, and returns its folder.
pub fn prepare_extension() -> Result<PathBuf> {
    require_npm()?;
    let extension = repository().join("editors/vscode");
    if !packages_are_current(&extension) {
        let install = ["ci", "--ignore-scripts", "--no-audit", "--no-fund"];
        shell::run(shell::command("npm").args(install).current_dir(&extension))?;
    }
    Ok(extension)
}

fn require_npm() -> Result<()> {
    ensure!(
        shell::on_path("npm").is_some(),
        "packaging the VS Code extension needs Node.js 20.19 or later, with npm, on PATH"
    );
    Ok(())
}

/// npm writes its own copy of the lock file when an install finishes.
fn packages_are_current(extension: &Path) -> bool {
    let modified = |path| fs::metadata(extension.join(path)).and_then(|file| file.modified()).ok();
    modified("node_modules/.package-lock.json") >= modified("package-lock.json")
}
