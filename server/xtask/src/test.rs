//! `cargo xtask test`: the linters, then every test.

use std::ffi::OsStr;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;
use std::{env, thread};

use anyhow::{Result, anyhow, ensure};
use clap::ValueEnum;

use crate::campaign::Campaign;
use crate::shell::{cargo, command, repository, run};
use crate::tools::{self, *};
use crate::{codegen, dist};

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Step {
    /// Only install the tools that the other steps use.
    Tools,
    /// Formatters, linters, type checkers and generated files.
    Lint,
    /// Clippy for macOS and Arm Linux, with the oldest Rust that the project works with. Nothing is linked or run.
    Platforms,
    /// The tests inside each crate.
    Unit,
    /// The server and the real agents, under a test LSP client.
    E2e,
    /// The same promises with Claude Code, Codex, Gemini CLI and OpenCode.
    Conformance,
    /// Real toolchains under Countersign and under the bare `claude`, side by side.
    Parity,
    /// A short slice of the kill campaign.
    Campaign,
    /// Neovim with the plugin, and Helix with none.
    Terminal,
    /// The packaged VS Code extension, in code-server.
    Vscode,
}

/// Runs the chosen steps, or all of them. A step that fails does not hide the ones after it.
pub fn test(chosen: &[Step], whole_matrix: bool) -> Result<()> {
    let steps = if chosen.is_empty() { Step::value_variants() } else { chosen };
    let timed = |step: &Step| (*step, Instant::now(), step.run(whole_matrix), Instant::now());
    let outcomes: Vec<_> = thread::scope(|scope| {
        // Installing mostly waits for the network, so compiling begins meanwhile. The steps report its errors.
        let compiling = chosen.is_empty().then(|| scope.spawn(build_binaries));
        steps.iter().try_for_each(|step| step.install_tools())?;
        drop(compiling.map(|it| it.join()));
        let (mut outcomes, mut aside) = (Vec::new(), Vec::new());
        // The compilers' checks take only the time that the tests leave idle, and VS Code's leave the most.
        let lint_waits = steps.contains(&Step::Lint) && steps.contains(&Step::Vscode);
        for step in steps {
            match step {
                Step::Lint if lint_waits => {}
                Step::Platforms => aside.push(scope.spawn(|| timed(step))),
                Step::Vscode if lint_waits => {
                    // Clippy would keep the build folder locked. The step reports an error.
                    drop(build_binaries());
                    aside.push(scope.spawn(|| timed(&Step::Lint)));
                    outcomes.push(timed(step));
                }
                _ => outcomes.push(timed(step)),
            }
        }
        for step in aside {
            outcomes.push(step.join().map_err(|_| anyhow!("a step crashed"))?);
        }
        anyhow::Ok(outcomes)
    })?;
    for (step, start, outcome, end) in &outcomes {
        let verdict = outcome
            .as_ref()
            .map_or_else(|error| format!("FAILED: {error:#}"), |()| "passed".into());
        eprintln!(
            "{:<12}{:>4} s  {verdict}",
            step.to_possible_value().unwrap_or_default().get_name(),
            (*end - *start).as_secs()
        );
    }
    ensure!(outcomes.iter().all(|(_, _, outcome, _)| outcome.is_ok()), "some steps failed");
    Ok(())
}

impl Step {
    pub fn install_tools(self) -> Result<()> {
        let (system, conda, agents): (&[System], &[Conda], bool) = match self {
            Self::Tools => {
                let mut others = Self::value_variants().iter().filter(|step| **step != self);
                return others.try_for_each(|step| step.install_tools());
            }
            Self::Lint => (&[NPM], &[ACTIONLINT, STYLUA, LUA_LS, NVIM], false),
            Self::Platforms => (&[], &[OLDEST_RUST], false),
            Self::Unit => (&[GIT, BUBBLEWRAP], &[], false),
            Self::Terminal => (&[GIT, NPM, BUBBLEWRAP, TMUX], &[NVIM, OLDEST_NVIM, HELIX], true),
            Self::Vscode => {
                (&[GIT, NPM, BUBBLEWRAP, RIPGREP, CHROMIUM, FONTS], &[CODE_SERVER], true)
            }
            Self::Parity if cfg!(target_os = "linux") => {
                TOOLCHAINS.iter().try_for_each(Conda::install)?;
                (
                    &[GIT, NPM, BUBBLEWRAP, PYTEST, PIP, SSH, GPG, MAKE, MAVEN, CHROMIUM],
                    &[OPENSSH, POSTGRESQL, OLDEST_RUST],
                    true,
                )
            }
            Self::Parity => (&[], &[], false),
            Self::Campaign => (&[GIT, NPM, BUBBLEWRAP], &[], true),
            Self::E2e if cfg!(target_os = "linux") => (
                &[GIT, NPM, BUBBLEWRAP, RIPGREP, PYTEST, PIP, SSH, CURL, IPROUTE],
                &[OLD_BASH, OPENSSH, GH, POSTGRESQL],
                true,
            ),
            Self::E2e | Self::Conformance => {
                (&[GIT, NPM, BUBBLEWRAP, RIPGREP, PYTEST, CURL], &[], true)
            }
        };
        tools::install_system(system)?;
        conda.iter().try_for_each(Conda::install)?;
        if matches!(self, Self::Lint | Self::Vscode) {
            dist::prepare_extension()?;
        }
        if agents { tools::install_agents() } else { Ok(()) }
    }

    fn run(self, whole_matrix: bool) -> Result<()> {
        match self {
            Self::Tools => Ok(()),
            Self::Lint => lint(),
            Self::Platforms => lint_other_platforms(),
            Self::Unit => {
                run(cargo_test().args(["--exclude", "countersign-tests", "--no-fail-fast"]))
            }
            Self::E2e if whole_matrix => end_to_end("e2e"),
            Self::E2e => build_binaries()
                .and_then(|()| run(suite("e2e").args(["--", "--skip=_in_whole_matrix"]))),
            Self::Conformance => end_to_end("conformance"),
            Self::Parity => {
                let matrix = whole_matrix.then_some(("COUNTERSIGN_PARITY", "all"));
                build_binaries().and_then(|()| run(suite("parity").envs(matrix)))
            }
            Self::Campaign => Campaign::SLICE.run(),
            Self::Terminal => end_to_end("terminal"),
            Self::Vscode => {
                build_binaries().and_then(|()| extension_script(command("npm"), "test"))
            }
        }
    }
}

/// The conformance tests, with the oldest version of each agent that is supported.
pub fn oldest_agents() -> Result<()> {
    Step::Conformance.install_tools()?;
    tools::install_npm("tests/tools/oldest", "npm-oldest", &[])?;
    build_binaries()?;
    run(suite("conformance").env("COUNTERSIGN_TEST_AGENTS", "npm-oldest"))
}

fn lint() -> Result<()> {
    run(cargo().args(["fmt", "--all", "--check"]))?;
    run(&mut clippy(cargo().get_program(), &[]))?;
    codegen::run(repository(), true)?;
    run(&mut command(ACTIONLINT.program()))?;
    extension_script(when_idle("npm"), "lint")?;
    run(command(STYLUA.program()).args(["--check", "editors/neovim", "tests"]))?;
    run(command(LUA_LS.program())
        .args([
            "--check",
            "editors/neovim",
            "--checklevel",
            "Warning",
            "--logpath",
            "target/lua-language-server",
        ])
        .env("VIMRUNTIME", NVIM.prefix().join("share/nvim/runtime")))
}

fn lint_other_platforms() -> Result<()> {
    let programs = OLDEST_RUST.prefix().join("bin");
    // In one run, the targets share their proc macros and build scripts.
    let options = [
        "--quiet",
        "--keep-going",
        "--target=aarch64-apple-darwin",
        "--target=aarch64-unknown-linux-gnu",
        "--target-dir=target/platforms",
    ];
    // `cargo clippy` would look for its subcommand in rustup's folder, and find another Rust's.
    run(clippy(programs.join("cargo-clippy"), &options)
        .env("CARGO", programs.join("cargo"))
        .env("RUSTC", programs.join("rustc"))
        // Nothing is linked, so build scripts need no C compiler for the targets.
        .envs([("TARGET_CC", "true"), ("TARGET_AR", "true")]))
}

fn clippy(cargo: impl AsRef<OsStr>, options: &[&str]) -> Command {
    let mut clippy = when_idle(cargo);
    clippy.args(["clippy", "--workspace", "--all-targets", "--locked"]).args(options);
    // Told that libFuzzer is already built, its crate compiles no C++. Clippy never reads the library.
    clippy.arg("--features=countersign-fuzz/libfuzzer").env("CUSTOM_LIBFUZZER_PATH", "/dev/null");
    clippy.args(["--", "-D", "warnings"]);
    clippy
}

fn when_idle(program: impl AsRef<OsStr>) -> Command {
    let mut nice = command("nice");
    nice.args(["-n", "19"]).arg(program);
    nice
}

/// Runs a script of the VS Code extension's `package.json`.
fn extension_script(mut npm: Command, name: &str) -> Result<()> {
    npm.args(["run", name]).current_dir(repository().join("editors/vscode"));
    run(&mut npm)
}

/// With a test among the targets, libraries get the features that tests need, and are compiled only once.
pub fn cargo_build() -> Command {
    let mut cargo = cargo();
    cargo.args(["build", "--workspace", "--exclude=xtask", "--test=house_rules"]);
    cargo
}

/// The server and `model-server`, which the tests find in the build folder.
pub fn build_binaries() -> Result<()> {
    static IS_BUILT: AtomicBool = AtomicBool::new(false);
    if !IS_BUILT.load(Ordering::Relaxed) {
        run(cargo_build().arg("--bins"))?;
        IS_BUILT.store(true, Ordering::Relaxed);
    }
    Ok(())
}

fn end_to_end(name: &str) -> Result<()> {
    build_binaries()?;
    run(&mut suite(name))
}

fn suite(name: &str) -> Command {
    let mut cargo = cargo_test();
    cargo.args(["--exclude", "xtask", "--test", name]);
    cargo
}

/// Tests wait for about a third of their time, so one more runs at once than there are processors.
fn cargo_test() -> Command {
    const THREADS: &str = "RUST_TEST_THREADS";
    let mut cargo = cargo();
    cargo.args(["test", "--workspace"]);
    if let (None, Ok(processors)) = (env::var_os(THREADS), thread::available_parallelism()) {
        cargo.env(THREADS, processors.saturating_add(1).to_string());
    }
    cargo
}
