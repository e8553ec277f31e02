//! Try, test, benchmark and package Countersign.

mod codegen;
mod shell;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about)]
enum Task {
    /// Run the tests.
    Test,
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
        Task::Codegen { check } => codegen::run(shell::repository(), check),
    }
}
