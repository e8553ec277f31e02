//! `cargo xtask try`: a copy of the sample project, in an editor that has the extension loaded.

mod neovim;
mod vscode;

use std::fs;
use std::io::{self, IsTerminal};
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::ValueEnum;

use crate::shell::{self, repository};

const DEMO: &str = "demo";
const PROMPT: &str = "Make greet.py greet two people, then run it.";

#[derive(clap::Args)]
pub struct Options {
    /// `demo` is a script, and needs no account. `claude` is the real agent, with your own login.
    #[arg(long, default_value = DEMO)]
    agent: String,
    /// The default is the first of these that can be used.
    #[arg(long)]
    editor: Option<Editor>,
    /// Use this `countersign` program, and build none.
    #[arg(long)]
    server: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Editor {
    Vscode,
    Neovim,
    /// Play the turn through `countersign run`.
    None,
}

/// Everything that a trial writes is in `folder`, apart from the server's own state.
struct Trial {
    folder: PathBuf,
    project: PathBuf,
    server: PathBuf,
    agent: String,
}

pub fn run(options: Options) -> Result<()> {
    let editor = choose(options.editor)?;
    let server = options.server.map_or_else(build, |path| Ok(path::absolute(path)?))?;
    // Outside the checkout, which an editor or agent would take for the project. It is kept, as VS Code outlives us.
    let folder = tempfile::Builder::new().prefix("countersign-try-").tempdir()?.keep();
    let trial = Trial { project: folder.join("sample"), folder, server, agent: options.agent };
    copy_sample(&trial.project).context("could not copy the sample project")?;
    eprintln!("The sample project is in {}", trial.project.display());
    match editor {
        Editor::Vscode => vscode::open(&trial),
        Editor::Neovim => neovim::open(&trial),
        Editor::None => play(&trial),
    }
}

fn has_terminal() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

fn choose(wanted: Option<Editor>) -> Result<Editor> {
    if let Some(editor) = wanted {
        return editor.check().map(|()| editor);
    }
    if !has_terminal() {
        eprintln!("There is no terminal, so the turn plays through `countersign run`.");
        return Ok(Editor::None);
    }
    let is_usable = |editor: &Editor| editor.check().inspect_err(|why| eprintln!("{why}")).is_ok();
    Ok([Editor::Vscode, Editor::Neovim].into_iter().find(is_usable).unwrap_or(Editor::None))
}

impl Editor {
    /// Fails with the reason why it cannot be used.
    fn check(self) -> Result<()> {
        match self {
            Self::Vscode => vscode::check(),
            Self::Neovim if !has_terminal() => bail!("Neovim needs a terminal."),
            Self::Neovim => neovim::check(),
            Self::None => Ok(()),
        }
    }
}

fn build() -> Result<PathBuf> {
    let target = repository().join("target");
    let own = ["--locked", "--bin=countersign", "--target-dir"];
    shell::run(crate::test::cargo_build().args(own).arg(&target))?;
    Ok(target.join("debug/countersign"))
}

fn copy_sample(project: &Path) -> io::Result<()> {
    fs::create_dir(project)?;
    for file in fs::read_dir(repository().join("server/agents/src/demo/sample"))? {
        let file = file?;
        fs::copy(file.path(), project.join(file.file_name()))?;
    }
    Ok(())
}

fn play(trial: &Trial) -> Result<()> {
    let mut run = shell::command(&trial.server);
    run.current_dir(&trial.project).args(["run", "--agent", &trial.agent]);
    // Only the script is approved unseen. What a real model proposes waits for an answer on stdin.
    if trial.agent == DEMO {
        run.arg("--yes");
    }
    shell::run(run.arg(PROMPT))
}
