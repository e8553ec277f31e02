//! Opens the sample in a Neovim that neither reads nor writes the user's config, plugins or history.

use anyhow::{Context, Result, ensure};

use super::Trial;
use crate::shell::{self, repository};

/// Values arrive through the environment, so that none is ever read as Lua.
const INIT: &str = r#"
vim.opt.runtimepath:prepend(vim.fn.escape(vim.env.COUNTERSIGN_TRY_PLUGIN, ','))
require('countersign').setup({ server = vim.env.COUNTERSIGN_TRY_SERVER, agent = vim.env.COUNTERSIGN_TRY_AGENT })
vim.o.number = true
vim.o.showtabline = 2
vim.o.tabline = ' :Countersign ask TEXT starts a turn.  :Countersign review shows what waits.'
"#;

pub fn check() -> Result<()> {
    let program = shell::on_path("nvim").context("Neovim (`nvim`) is not on PATH.")?;
    let probe = ["--clean", "--headless", "-c", "execute has('nvim-0.10') ? 'quit' : 'cquit'"];
    let is_recent = shell::command(program).args(probe).output()?.status.success();
    ensure!(is_recent, "This Neovim is older than 0.10, which the plugin needs.");
    Ok(())
}

pub fn open(trial: &Trial) -> Result<()> {
    let init = trial.folder.join("init.lua");
    std::fs::write(&init, INIT)?;
    let mut neovim = shell::command("nvim");
    neovim
        .current_dir(&trial.project)
        .env("COUNTERSIGN_TRY_PLUGIN", repository().join("editors/neovim"))
        .env("COUNTERSIGN_TRY_SERVER", &trial.server)
        .env("COUNTERSIGN_TRY_AGENT", &trial.agent);
    shell::run(neovim.args(["--clean", "-n", "-u"]).arg(init).arg("greet.py"))
}
