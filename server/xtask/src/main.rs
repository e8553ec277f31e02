//! Try, test, benchmark and package Countersign.

mod codegen;
mod dist;
mod shell;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about)]
enum Task {
    /// Run the tests.
    Test,
    /// Package the VS Code extension, with a release build of the server inside, in target/dist.
    Dist,
    /// Write the TypeScript, Lua annotations and reference page for the protocol.
    Codegen {
        /// Fail if a generated file is stale, and write nothing.
        #[arg(long)]
        check: bool,
    },
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Test => shell::run(shell::cargo().arg("test")),
        Task::Dist => dist::run(),
        Task::Codegen { check } => codegen::run(shell::repository(), check),
    }
}
