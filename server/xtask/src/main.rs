//! Try, test, benchmark and package Countersign.

mod bench;
mod campaign;
mod codegen;
mod dist;
mod fuzz;
mod shell;
mod startup_order;
mod test;
mod tools;
mod try_out;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about)]
enum Task {
    /// Build, and open a sample project in VS Code or Neovim with the extension loaded.
    Try(try_out::Options),
    /// Install the pinned tools under target/tools, then run the linters and every test.
    Test {
        /// Run only these steps.
        steps: Vec<test::Step>,
        /// Run the end-to-end and parity cases on every kind of machine, and not on a slice of them.
        #[arg(long)]
        whole_matrix: bool,
    },
    /// Run the conformance tests with the oldest supported version of each agent.
    OldestAgents,
    /// Measure a release build against its speed and memory targets. `--help` lists the groups.
    #[command(disable_help_flag = true)]
    Bench {
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// List the code that starts the server, for the linker to put in one place. Run it when idle memory has grown.
    StartupOrder,
    /// Package the server, the VS Code extension and the Neovim plugin in target/dist.
    ///
    /// On Linux, the server is built for glibc 2.28 and checked against it, which needs `micromamba`.
    Dist {
        /// Then install each package in a clean home, and play a turn of the real `claude` from it.
        #[arg(long)]
        check: bool,
    },
    /// Kill the server or the agent at seeded moments, and check what a restart finds.
    Campaign(campaign::Campaign),
    /// Fuzz one target, or each in turn. Corpora, logs and findings go to target/fuzzing.
    Fuzz {
        target: Option<fuzz::Target>,
        /// How long each target runs.
        #[arg(long, default_value_t = 600)]
        seconds: u64,
    },
    /// Write the TypeScript, Lua annotations and reference page for the protocol.
    Codegen {
        /// Fail if a generated file is stale, and write nothing.
        #[arg(long)]
        check: bool,
    },
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Try(options) => try_out::run(options),
        Task::Test { steps, whole_matrix } => test::test(&steps, whole_matrix),
        Task::OldestAgents => test::oldest_agents(),
        Task::Bench { arguments } => bench::bench(&arguments),
        Task::StartupOrder => startup_order::write(),
        Task::Dist { check } => dist::run(check),
        Task::Campaign(campaign) => campaign.install_and_run(),
        Task::Fuzz { target, seconds } => fuzz::fuzz(target, seconds),
        Task::Codegen { check } => codegen::run(shell::repository(), check),
    }
}
