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
    let target = repository().join("target");
    let mut install = cargo();
    install.args(["install", "--debug", "--locked", "--force", "--git", &url, "countersign"]);
    execute(install.arg("--root").arg(target.join("installed")).arg("--target-dir").arg(&target))?;

    let suite = ["test", "--workspace", "--exclude", "xtask", "--test", "terminal"];
    execute(cargo().args(suite).args(["--", "--ignored", "packages::"]))
}
