//! Packages the VS Code extension with the server inside.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::shell;

pub fn run() -> Result<()> {
    let target = shell::repository().join("target");
    let build = ["build", "--release", "--locked", "--package", "countersign", "--target-dir"];
    shell::run(shell::cargo().args(build).arg(&target))?;
    let vsix = package(&target.join("release/countersign"))?;
    println!("Install it with: code --install-extension {}", vsix.display());
    Ok(())
}

/// Writes a `.vsix` for this machine's platform, and returns its path.
pub fn package(server: &Path) -> Result<PathBuf> {
    ensure!(
        shell::on_path("npm").is_some(),
        "packaging the VS Code extension needs Node.js 20.19 or later, with npm, on PATH"
    );
    let extension = shell::repository().join("editors/vscode");
    if !packages_are_current(&extension) {
        let install = ["ci", "--ignore-scripts", "--no-audit", "--no-fund"];
        shell::run(shell::command("npm").args(install).current_dir(&extension))?;
    }
    let version = env!("CARGO_PKG_VERSION");
    let name = format!("countersign-{version}-{}-{}.vsix", env::consts::OS, env::consts::ARCH);
    let vsix = shell::repository().join("target/dist").join(name);
    shell::run(shell::command("node").arg(extension.join("build.mjs")).arg(server).arg(&vsix))?;
    Ok(vsix)
}

/// npm writes its own copy of the lock file when an install finishes.
fn packages_are_current(extension: &Path) -> bool {
    let modified = |path| fs::metadata(extension.join(path)).and_then(|file| file.modified()).ok();
    modified("node_modules/.package-lock.json") >= modified("package-lock.json")
}
