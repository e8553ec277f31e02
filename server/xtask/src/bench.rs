//! `cargo xtask bench`: installs what Countersign is compared with, then builds and runs `tests/bench`.

use anyhow::{Context, Result, ensure};

use crate::shell::{cargo, command, repository, run};
use crate::tools::{self, BUBBLEWRAP, GIT, NODE, NPM, RIPGREP, SOCAT};

pub fn bench(arguments: &[String]) -> Result<()> {
    ensure!(cfg!(target_os = "linux"), "the benchmark reads /proc, so it only runs on Linux");
    tools::install_system(&[GIT, NPM, BUBBLEWRAP, RIPGREP, SOCAT])?;
    tools::install_agents()?;
    NODE.install()?;
    // The optional packages are the adapter's own copies of the CLI, and it is given the pinned one.
    tools::install_npm("tests/bench/peer", "peer", &["--omit=optional", "--ignore-scripts"])
        .context("could not install the peers from npm")?;

    let target = repository().join("target");
    let build = ["build", "--release", "--locked", "--bin=countersign", "--bin=bench"];
    let packages = ["--package=countersign", "--package=countersign-tests"];
    run(cargo().args(build).args(packages).arg("--target-dir").arg(&target))?;
    run(command(target.join("release/bench")).args(arguments))
}
