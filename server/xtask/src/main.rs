//! Try, test, benchmark and package Countersign.

mod bench;
mod codegen;
mod dist;
mod shell;
mod test;
mod tools;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about)]
enum Task {
    /// Install the pinned tools under target/tools, then run the linters and every test.
    Test {
        /// Run only these steps.
        steps: Vec<test::Step>,
    },
    /// Measure a release build against its speed and memory targets. `--help` lists the groups.
    #[command(disable_help_flag = true)]
    Bench {
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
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
        Task::Test { steps } => test::test(&steps),
        Task::Bench { arguments } => bench::bench(&arguments),
        Task::Dist => dist::run(),
        Task::Codegen { check } => codegen::run(shell::repository(), check),
    }
}
