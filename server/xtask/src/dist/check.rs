//! `cargo xtask dist --check`: installs each package as a user would, and plays a real turn from it.

use anyhow::{Result, anyhow};
use url::Url;

use crate::shell::{cargo, repository, run as execute};
use crate::tools::{self, *};

pub fn run() -> Result<()> {
    tools::install_system(&[GIT, NPM, BUBBLEWRAP, TMUX])?;
    [NVIM, CODE_SERVER].iter().try_for_each(Conda::install)?;
    tools::install_agents()?;

    // This clones the repository, so it builds the last commit. The release build's dependencies are reused.
    let url = Url::from_file_path(repository()).map_err(|()| anyhow!("the checkout has no URL"))?;
    let target = repository().join("target");
    let mut install = cargo();
    install.args(["install", "--locked", "--force", "--git", url.as_str(), "countersign"]);
    execute(install.arg("--root").arg(target.join("installed")).arg("--target-dir").arg(&target))?;

    let suite = ["test", "--workspace", "--exclude", "xtask", "--test", "terminal"];
    execute(cargo().args(suite).args(["--", "--ignored", "packages::"]))
}
