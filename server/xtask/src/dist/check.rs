//! `cargo xtask dist --check`: installs each package as a user would, and plays a real turn from it.

use anyhow::Result;

use crate::shell::{cargo, repository, run as execute};
use crate::tools::{self, *};

pub fn run() -> Result<()> {
    tools::install_system(&[GIT, NPM, BUBBLEWRAP, TMUX, CHROMIUM, FONTS])?;
    [NVIM, CODE_SERVER].iter().try_for_each(Conda::install)?;
    tools::install_agents()?;

    // This clones the repository, so it builds the last commit. The packages have proved the release profile.
    let url = format!("file://{}", repository().display());
    // In a build folder that has been used, cargo would take our crates for fresh and not read the clone.
    let build = tempfile::tempdir()?;
    let mut install = cargo();
    install.args(["install", "--debug", "--locked", "--force", "--git", &url, "countersign"]);
    install.arg("--root").arg(repository().join("target/installed"));
    execute(install.arg("--target-dir").arg(build.path()))?;

    // The harness needs this build to set a machine up, though these tests then remove it.
    execute(cargo().args(["build", "--workspace", "--exclude", "xtask", "--bin", "countersign"]))?;
    let suite = ["test", "--workspace", "--exclude", "xtask", "--test", "terminal"];
    execute(cargo().args(suite).args(["--", "--ignored", "packages::"]))
}
