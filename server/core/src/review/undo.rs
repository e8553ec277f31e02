//! Takes changes back out of a file, and keeps the edits that the user made between and after them.

use std::collections::BTreeMap;
use std::path::Path;

use crate::change::{Content, FileChange};
use crate::merge;
use crate::version::Version;

/// A file with some changes taken back.
pub struct Reverted {
    pub version: Version,
    /// A later edit overlapped a change, and went with it.
    pub overlaps: bool,
}

/// Each file's changes in order, joined wherever nobody else changed it in between.
pub fn runs_by_file(changes: &[FileChange]) -> BTreeMap<&Path, Vec<FileChange>> {
    let mut files: BTreeMap<&Path, Vec<FileChange>> = BTreeMap::new();
    for change in changes {
        let runs = files.entry(&change.path).or_default();
        let run = match runs.pop_if(|run| run.after == change.before) {
            Some(run) => FileChange {
                after: change.after.clone(),
                certain: run.certain && change.certain,
                ..run
            },
            None => change.clone(),
        };
        runs.extend((run.before != run.after).then_some(run));
    }
    files.retain(|_, runs| !runs.is_empty());
    files
}

/// `now` without one file's `runs`. `load` finds a version's bytes.
pub fn revert<E>(
    now: Version,
    runs: &[FileChange],
    load: impl Fn(&Option<Content>) -> Result<Version, E>,
) -> Result<Reverted, E> {
    let mut reverted = Reverted { version: now, overlaps: false };
    for run in runs.iter().rev() {
        let now = &reverted.version;
        if now.content == run.before {
            continue;
        }
        let earlier = load(&run.before)?;
        // The agent's version is stored without a sync, so a power cut can take it.
        let merged = match () {
            _ if now.content == run.after => Some((earlier.clone(), false)),
            _ => load(&run.after).ok().and_then(|later| merge_back(now, &later, &earlier)),
        };
        let (version, overlaps) = merged.unwrap_or((earlier, true));
        reverted = Reverted { version, overlaps: reverted.overlaps || overlaps };
    }
    Ok(reverted)
}

/// `None` where there is nothing to merge by: a binary file, a symlink, or no file on one side.
fn merge_back(now: &Version, later: &Version, earlier: &Version) -> Option<(Version, bool)> {
    let [own, from, to] = [now.digest()?, later.digest()?, earlier.digest()?];
    if from == to || own == from || own == to {
        let bytes = if from == to { &now.bytes } else { &earlier.bytes };
        return Some((Version::file(bytes.clone(), now.merged_mode(later, earlier)), false));
    }
    let merged = merge::three_way(&later.text()?, &now.text()?, &earlier.text()?);
    let overlaps = merged.is_err();
    let text = merged.unwrap_or_else(|conflict| conflict.forced);
    Some((now.merged(later, earlier, &text), overlaps))
}
