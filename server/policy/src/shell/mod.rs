//! Works out what a shell command would do, without running it.

mod braces;
mod builtins;
mod effects;
mod expand;
mod here_document;
mod old_bash;
mod parse;
mod simple;
mod state;
mod steps;
mod test_programs;
mod test_runs;
mod trim;
mod walk;
mod zones;

use std::panic::catch_unwind;
use std::path::{Path, PathBuf};

use countersign_core::limits::COMMAND_BYTES;
use countersign_core::verdict::Risk;
use serde::{Deserialize, Serialize};

use crate::programs::read_only::Reading;
pub use here_document::HereDocument;
pub use old_bash::{Misreading, with_messages_apart};
pub use steps::{Purpose, Step, find_steps};
pub use test_runs::TestRuns;
use walk::Walker;

/// Where a command starts. The paths are absolute.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub workspace: PathBuf,
    pub cwd: PathBuf,
    pub home: PathBuf,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Analysis {
    pub risk: Risk,
    /// Sentences that say what would be lost, the gravest first.
    pub reasons: Vec<String>,
    /// Git is told to throw away uncommitted work.
    pub discards_uncommitted: bool,
    /// So it is if one of these exists, and otherwise it is a branch. The caller looks, and calls [`Self::checks_out`].
    pub may_check_out: Vec<PathBuf>,
    /// The paths that the read-only parts and `<` name, and the folders that the parts run in. They are absolute and
    /// keep their `..`, so that the caller can replace each with its real target before judging.
    pub reads: Vec<PathBuf>,
    /// Absolute globs that the read-only parts name. The caller adds the real target of each match to `reads`.
    pub read_globs: Vec<String>,
    /// The same for `mentions`, of the other programs that print files.
    pub printed_globs: Vec<String>,
    /// The same for `writes`.
    pub written_globs: Vec<String>,
    /// The files and folders of which a search may print anything, however it is wrapped. One that is not known is `/`.
    pub searched: Vec<PathBuf>,
    /// Every word that may name a file, as a path.
    pub mentions: Vec<PathBuf>,
    /// The paths that are visibly written, moved or deleted.
    pub writes: Vec<PathBuf>,
    /// Those that a redirection names plainly in `/tmp`. A rule covers them if they are the agent's own.
    pub temporary_outputs: Vec<PathBuf>,
    /// The simple commands as written. Allow rules must cover each.
    pub parts: Vec<Part>,
    /// Every program that would run, with its arguments, however it is wrapped. Deny rules look at these.
    pub invocations: Vec<Vec<String>>,
    /// The folder that each of those starts in, or the command's own where that is not known.
    pub folders: Vec<PathBuf>,
    /// Whether each of those runs on this machine, and not in a container or on another host.
    pub are_local: Vec<bool>,
    /// `parts` tells the whole story: there is no computed text, loop, function, variable or redirection to any
    /// other file.
    pub literal: bool,
    /// The whole command was understood, so the floor has been checked.
    pub complete: bool,
    pub tests: TestRuns,
    pub steps: Vec<Step>,
    pub misreading: Misreading,
}

/// A simple command.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Part {
    /// The `NAME=value` words before the program.
    pub assignments: Vec<String>,
    pub words: Vec<String>,
    pub access: Access,
    /// The command's input is a here-document or here-string, which no rule's words can describe.
    pub inline_input: bool,
    /// A word starts with a wildcard, so a file's name could turn into an option.
    pub may_gain_options: bool,
    /// It runs in another folder than the workspace's root.
    pub is_elsewhere: bool,
}

/// In order, each may do more than the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    /// The command only reads, and only the contents of files that it names.
    Reads,
    /// The command only reads, but may come across a secret file that it does not name.
    Searches,
    Unknown,
}

impl Access {
    pub(crate) fn of(reading: Option<Reading>) -> Self {
        match reading {
            Some(Reading { searches: true, .. }) => Self::Searches,
            Some(_) => Self::Reads,
            None => Self::Unknown,
        }
    }
}

impl Analysis {
    /// The result for a command that could not be analysed. `reason` completes "could not be checked: ".
    pub fn unparsed(reason: impl std::fmt::Display) -> Self {
        Self { risk: Risk::Warn, reasons: vec![unchecked(reason)], ..Self::default() }
    }

    pub fn checks_out(&mut self, name: &str) {
        (self.risk, self.discards_uncommitted) = (self.risk.max(Risk::Warn), true);
        self.reasons.push(format!("`{name}` is a file or folder, so `git checkout` would overwrite the uncommitted changes in it."));
    }

    /// The same, without the programs that run in a container or on another host.
    pub fn on_this_machine(&self) -> Self {
        let all = self.invocations.iter().zip(&self.folders).zip(&self.are_local);
        let local = all.filter(|(_, is_local)| **is_local).map(|(it, _)| it);
        let (invocations, folders): (Vec<_>, _) =
            local.map(|(words, folder)| (words.clone(), folder.clone())).unzip();
        Self { are_local: vec![true; invocations.len()], invocations, folders, ..self.clone() }
    }

    /// Each program's name, arguments and folder.
    pub fn programs(&self) -> impl Iterator<Item = (&str, &[String], &Path)> {
        let all = self.invocations.iter().zip(&self.folders);
        all.filter_map(|(words, folder)| Some((words.first()?.as_str(), &words[1..], &**folder)))
    }

    /// Whether every part is a known reader with no writing flag. What it reads is for the gate to judge.
    pub fn only_reads(&self) -> bool {
        self.literal
            && self.temporary_outputs.is_empty()
            && self.parts.iter().all(|part| part.access != Access::Unknown)
    }
}

fn unchecked(reason: impl std::fmt::Display) -> String {
    format!("The command could not be checked: {}.", reason.to_string().trim_end_matches('.'))
}

pub fn analyse(command: &str, place: &Place) -> Analysis {
    if command.len() > COMMAND_BYTES {
        return Analysis::unparsed(format_args!("it is longer than {COMMAND_BYTES} bytes"));
    }
    if command.contains('\0') || crate::text::has_marks(command) {
        return Analysis::unparsed("it holds a character that is not text");
    }
    // The parser panics on a number too large for its type.
    let outcome = catch_unwind(|| {
        let mut analysis = follow(command, place)?;
        let invocations = |line: &str| follow(line, place).unwrap_or_default().invocations;
        analysis.tests = TestRuns::find(command, &analysis.invocations, invocations);
        analysis.steps = find_steps(command);
        Some(analysis)
    });
    outcome.ok().flatten().unwrap_or_else(|| Analysis::unparsed("the shell parser failed on it"))
}

fn follow(command: &str, place: &Place) -> Option<Analysis> {
    let (lifted, messages) = parse::lift_messages(command);
    Walker::new(place, messages)
        .analyse(&lifted)
        .or_else(|| Walker::new(place, Vec::new()).analyse(command))
}

/// One word that every version of bash takes for exactly `text`.
pub fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
