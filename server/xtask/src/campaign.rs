//! `cargo xtask campaign`: builds and starts the kill campaign in `tests/campaign`.

use anyhow::Result;

use crate::shell::{command, run};
use crate::test;

#[derive(clap::Args)]
pub struct Campaign {
    #[arg(long, default_value_t = 2000)]
    kills: usize,
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// The round to start with, to repeat one that failed.
    #[arg(long, default_value_t = 0)]
    round: usize,
}

impl Campaign {
    /// One round of each kind.
    pub const SLICE: Self = Self { kills: 50, seed: 1, round: 0 };

    pub fn install_and_run(&self) -> Result<()> {
        test::Step::Campaign.install_tools()?;
        self.run()
    }

    pub fn run(&self) -> Result<()> {
        test::build_binaries()?;
        let Self { kills, seed, round } = self;
        let options =
            [format!("--kills={kills}"), format!("--seed={seed}"), format!("--round={round}")];
        run(command(std::env::current_exe()?.with_file_name("campaign")).args(options))
    }
}
