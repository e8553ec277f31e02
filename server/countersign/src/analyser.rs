//! Runs the shell analyser in a child process, because some input makes its parser exhaust memory or the stack.

use std::io;
use std::path::{Path, PathBuf};

use countersign_core::limits;
use countersign_host::process::{self, RunError};
use countersign_host::{file_facts, paths};
use countersign_policy::shell::{self, Analysis, Place};

use crate::project::Project;

/// The first argument that makes this executable act as the analyser.
pub const ROLE: &str = "__analyse";

/// Blocks. The paths that the command reads come back with their real targets.
pub fn analyse(command: &str, cwd: &Path, project: &Project) -> Analysis {
    analyse_in(project.root(), command, cwd, project)
}

/// The same, for a workspace that the command finds at `root`.
pub fn analyse_in(root: &Path, command: &str, cwd: &Path, project: &Project) -> Analysis {
    if command.len() > limits::COMMAND_BYTES {
        return Analysis::unparsed(format_args!(
            "it is longer than {} KiB",
            limits::COMMAND_BYTES >> 10
        ));
    }
    let place = Place {
        workspace: root.into(),
        // The analyser works on text.
        cwd: cwd.to_string_lossy().into_owned().into(),
        home: project.setup.folders.home.clone(),
    };
    match ask_child(command, &place) {
        Ok(analysis) if place.cwd == cwd => with_real_paths(analysis),
        Ok(analysis) => with_real_paths(moved(analysis, &place.cwd, cwd)),
        Err(RunError::Failed(_) | RunError::TimedOut(_)) => {
            Analysis::unparsed("it is too intricate for the parser")
        }
        Err(error) => Analysis::unparsed(error),
    }
}

pub fn serve_as_child() -> io::Result<()> {
    let (command, place): (String, Place) =
        serde_json::from_str(&io::read_to_string(io::stdin())?)?;
    Ok(serde_json::to_writer(io::BufWriter::new(io::stdout()), &shell::analyse(&command, &place))?)
}

fn ask_child(command: &str, place: &Place) -> Result<Analysis, RunError> {
    let input = serde_json::to_vec(&(command, place)).map_err(io::Error::from)?;
    let output =
        process::limited(&[ROLE], &input, limits::ANALYSER_MEMORY_BYTES, limits::ANALYSER_TIME)?;
    Ok(serde_json::from_slice(&output).map_err(io::Error::from)?)
}

/// Carries an analysis from a folder's name as text to its true name, which is not UTF-8.
fn moved(mut analysis: Analysis, from: &Path, to: &Path) -> Analysis {
    let Analysis { reads, mentions, writes, .. } = &mut analysis;
    for path in reads.iter_mut().chain(mentions).chain(writes) {
        if let Ok(rest) = path.strip_prefix(from) {
            *path = to.join(rest);
        }
    }
    // Globs and paths through `..` still have the wrong name, so no rule may vouch for the command.
    Analysis { literal: false, ..analysis }
}

fn with_real_paths(mut analysis: Analysis) -> Analysis {
    for pattern in &analysis.read_globs {
        // What cannot be listed counts as a read of everything, which asks.
        analysis.reads.extend(file_facts::matches(pattern).unwrap_or_else(|| vec!["/".into()]));
    }
    // A name can tell that a file is secret, and so can its target.
    let real = |path: &PathBuf| paths::resolve(path).unwrap_or_else(|_| path.clone());
    let targets: Vec<_> = analysis.mentions.iter().map(real).collect();
    analysis.mentions.extend(targets.into_iter().chain(analysis.reads.iter().cloned()));
    analysis.reads = analysis.reads.iter().map(real).collect();
    analysis
}
