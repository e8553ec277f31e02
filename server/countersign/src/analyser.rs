//! Runs the shell analyser in a child process, because some input makes its parser exhaust memory or the stack.

use std::io;
use std::path::{Path, PathBuf};

use countersign_core::{limits, visible};
use countersign_host::process::{Limited, RunError};
use countersign_host::{file_facts, paths};
use countersign_policy::files::steers;
use countersign_policy::shell::{self, Analysis, Place};

use crate::project::Project;

/// The first argument that makes this executable act as the analyser.
pub const ROLE: &str = "__analyse";

static CHILD: Limited = Limited::new(ROLE, limits::ANALYSER_MEMORY_BYTES, limits::ANALYSER_TIME);

/// Blocks. The paths that the command reads come back with their real targets. It finds the workspace at `root`.
pub fn analyse(root: &Path, command: &str, cwd: &Path, project: &Project) -> Analysis {
    if command.len() > limits::COMMAND_BYTES {
        let most = limits::COMMAND_BYTES >> 10;
        return Analysis::unparsed(format!("it is longer than {most} KiB"));
    }
    let place = Place {
        workspace: root.into(),
        // The analyser works on text.
        cwd: cwd.to_string_lossy().into_owned().into(),
        home: project.setup.folders.home.clone(),
    };
    match CHILD.ask(&(command, &place)) {
        Ok(analysis) if place.cwd == cwd => with_real_paths(analysis, root),
        // The folder's name is not UTF-8. Globs and paths through `..` keep the wrong one, so no rule may vouch for the command.
        Ok(analysis) => {
            with_real_paths(Analysis { literal: false, ..moved(analysis, &place.cwd, cwd) }, root)
        }
        Err(RunError::Failed(_) | RunError::TimedOut(_)) => {
            Analysis::unparsed("it is too intricate for the parser")
        }
        Err(error) => Analysis::unparsed(error),
    }
}

pub fn serve_as_child() -> io::Result<()> {
    CHILD.serve(|(command, place): (String, Place)| shell::analyse(&command, &place))
}

/// Carries an analysis from one name of a folder to another.
pub fn moved(mut analysis: Analysis, from: &Path, to: &Path) -> Analysis {
    let Analysis { reads, searched, mentions, writes, .. } = &mut analysis;
    for path in reads.iter_mut().chain(searched).chain(mentions).chain(writes) {
        *path = rebase(path, from, to);
    }
    analysis
}

pub fn rebase(path: &Path, from: &Path, to: &Path) -> PathBuf {
    let Ok(rest) = path.strip_prefix(from) else { return path.into() };
    to.components().chain(rest.components()).collect()
}

fn with_real_paths(mut analysis: Analysis, root: &Path) -> Analysis {
    for pattern in &analysis.read_globs {
        // What cannot be listed counts as a read of everything, which asks.
        analysis.reads.extend(file_facts::matches(pattern).unwrap_or_else(|| vec!["/".into()]));
    }
    let matches = |globs: &[String]| {
        Vec::from_iter(globs.iter().filter_map(|it| file_facts::matches(it)).flatten())
    };
    analysis.mentions.extend(matches(&analysis.printed_globs));
    // Only these can change the verdict.
    let is_steering = |it: &PathBuf| steers(it.strip_prefix(root).unwrap_or(it)).is_some();
    analysis.writes.extend(matches(&analysis.written_globs).into_iter().filter(is_steering));
    if let Some(path) = analysis.may_check_out.iter().find(|it| it.exists()).cloned() {
        analysis.checks_out(&visible::path(Path::new(path.file_name().unwrap_or_default())));
    }
    // A name can tell that a file is secret, and so can its target.
    let real = |path: &PathBuf| paths::resolve(path).unwrap_or_else(|_| path.clone());
    let targets: Vec<_> = analysis.mentions.iter().map(real).collect();
    analysis.mentions.extend(targets.into_iter().chain(analysis.reads.iter().cloned()));
    analysis.reads = analysis.reads.iter().map(real).collect();
    analysis.searched = analysis.searched.iter().map(real).collect();
    analysis
}
