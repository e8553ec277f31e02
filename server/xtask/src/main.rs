//! Try, test, benchmark and package Countersign.

mod codegen;

use std::path::Path;

use clap::Parser;

#[derive(Parser)]
enum Task {
    /// Generate the extensions' protocol types and docs/protocol.md.
    Codegen {
        /// Write nothing, and fail if a generated file is out of date.
        #[arg(long)]
        check: bool,
    },
}

fn main() -> anyhow::Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    match Task::parse() {
        Task::Codegen { check } => codegen::run(&root, check),
    }
}
