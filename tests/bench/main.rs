//! Measures the release build against its speed and memory targets. `cargo xtask bench` builds and runs it.

mod commands;
mod conversations;
mod large_drafts;
mod network;
mod output;
mod peers;
mod report;
mod review;
mod samples;
mod stand_in;
mod trees;
mod turns;
mod watching;

use std::process::ExitCode;
use std::time::Instant;

use clap::{Parser, ValueEnum};
use report::Row;

#[derive(Parser)]
#[command(bin_name = "cargo xtask bench", about = "Measure the speed and memory targets")]
struct Arguments {
    /// Run only these.
    groups: Vec<Group>,
    /// Run them all, and put the table in docs/performance.md.
    #[arg(long, conflicts_with = "groups")]
    write: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Group {
    /// Start-up time and idle memory, beside the adapter.
    Start,
    /// A cold turn of approved edits, beside the bare CLI and the adapter.
    Turn,
    /// A cold start in a large tree.
    ColdStart,
    /// Enter to the first model request, with the agent started early.
    Enter,
    /// What is added to a command, beside two other sandboxes.
    Commands,
    /// The analysis of a shell command.
    Check,
    /// A proposed edit's way to its diagnostic, and to the disk.
    Review,
    /// What watching writes costs a command.
    Watch,
    /// What the network's gate costs.
    Network,
    /// A command's output on its way to the editor.
    Output,
    /// Checkpoints of a large tree, where writes cannot be watched.
    Checkpoint,
    /// Starting and collecting a draft of a large tree.
    Draft,
    /// Deciding, landing and undoing a draft of 2,000 files.
    LargeDraft,
    /// Mention completion in a large tree.
    Mentions,
    /// Memory under a flood of output.
    Stream,
    /// Resuming a long conversation, and working in it.
    Resume,
}

impl Group {
    fn measure(self) -> Vec<Row> {
        match self {
            Self::Start => turns::start(),
            Self::Turn => turns::cold_turn(),
            Self::ColdStart => trees::cold_start(),
            Self::Enter => turns::enter(),
            Self::Commands => commands::measure(),
            Self::Check => review::shell_check(),
            Self::Review => review::edits(),
            Self::Watch => watching::measure(),
            Self::Network => network::measure(),
            Self::Output => output::measure(),
            Self::Checkpoint => trees::checkpoints(),
            Self::Draft => trees::drafts(),
            Self::LargeDraft => large_drafts::measure(),
            Self::Mentions => trees::mentions(),
            Self::Stream => conversations::stream(),
            Self::Resume => conversations::resume(),
        }
    }
}

fn main() -> ExitCode {
    let Arguments { groups, write } = Arguments::parse();
    let mut rows = Vec::new();
    for group in if groups.is_empty() { Group::value_variants() } else { &groups } {
        let began = Instant::now();
        let measured = group.measure();
        measured.iter().for_each(|row| eprintln!("{row}"));
        eprintln!("{group:?} took {} s", began.elapsed().as_secs());
        rows.extend(measured);
    }
    let table = report::table(&rows);
    println!("\n{table}");
    if write {
        report::write_into_docs(&table);
    }
    if rows.iter().any(Row::is_missed) { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}
