//! The command line.

mod inspect;
mod printer;
mod run;
mod serve;
mod stored;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use countersign_agents::demo;
use countersign_core::visible;

use crate::analyser;
use crate::failure::Result;

/// Supervises a coding agent: each edit and command waits for your approval, in your own editor.
#[derive(Parser)]
#[command(name = "countersign", version)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the language server on standard input and output.
    Serve {
        /// Accepted for clients that always pass it.
        #[arg(long)]
        stdio: bool,
    },
    /// Play one turn in this folder, asking on the terminal.
    Run(run::Options),
    /// Check the config, the sandbox and the agents.
    Doctor {
        /// Also show the details, and the agents that you have not set up.
        #[arg(long)]
        all: bool,
    },
    /// Print the config in force for this folder.
    Config,
    /// List, add and revoke this project's rules.
    Rules {
        #[command(subcommand)]
        action: Option<stored::RulesAction>,
    },
    /// Store or remove an agent's token. An existing login needs none.
    Auth {
        #[command(subcommand)]
        action: stored::AuthAction,
        /// The default is `default_agent`.
        #[arg(long, global = true)]
        agent: Option<String>,
    },
    /// Print what was asked, who or which rule decided, and what came of it.
    Log {
        /// Print the journal's records, one JSON object a line.
        #[arg(long)]
        json: bool,
        /// The default is this folder's latest.
        conversation: Option<String>,
    },
    /// Print a conversation as Markdown, or save it.
    Export {
        /// Save it in this file, which must not exist yet.
        #[arg(long, short, value_name = "FILE")]
        output: Option<PathBuf>,
        /// The default is this folder's latest.
        conversation: Option<String>,
    },
    /// Explain whether a command would run, ask or be refused, without running it.
    Check {
        #[arg(long)]
        json: bool,
        /// One quoted command line, or its words.
        #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
        command: Vec<String>,
    },
}

pub fn main() -> ExitCode {
    let outcome = match std::env::args_os().nth(1).unwrap_or_default().to_str() {
        Some(analyser::ROLE) => {
            analyser::serve_as_child().map(|()| ExitCode::SUCCESS).map_err(Into::into)
        }
        Some(demo::ROLE) => demo::run().map(|()| ExitCode::SUCCESS).map_err(Into::into),
        _ => perform(Arguments::parse().command),
    };
    outcome.unwrap_or_else(|failure| {
        eprintln!("countersign: {}", visible::characters(&failure.message));
        ExitCode::FAILURE
    })
}

fn perform(command: Command) -> Result<ExitCode> {
    match command {
        Command::Serve { stdio: _ } => return serve::serve(),
        Command::Run(options) => return run::run(options),
        Command::Doctor { all } => return inspect::doctor(all),
        Command::Config => inspect::config()?,
        Command::Check { json, command } => inspect::check(&command, json)?,
        Command::Log { json, conversation } => inspect::log(conversation.as_deref(), json)?,
        Command::Export { output, conversation } => {
            inspect::export(conversation.as_deref(), output.as_deref())?
        }
        Command::Rules { action } => stored::rules(action.unwrap_or(stored::RulesAction::List))?,
        Command::Auth { action, agent } => stored::auth(action, agent)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn exit_code(succeeded: bool) -> ExitCode {
    if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Prints text that may come from anywhere, with nothing in it that a terminal would act on. A closed pipe is no error.
fn print(text: &str) {
    let _ = std::io::Write::write_all(&mut std::io::stdout(), visible::characters(text).as_bytes());
}

macro_rules! say {
    ($($text:tt)*) => { $crate::cli::print(&(format!($($text)*) + "\n")) };
}
use say;
