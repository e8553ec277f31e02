//! A draft's review in Markdown: its files, what ran, whether it is tested, and what stays behind.

use std::collections::HashMap;
use std::fmt::Write;
use std::path::Path;

use countersign_core::change::{Digest, FileChange, Why};
use countersign_core::draft::Ran;
use countersign_core::{diff, visible};
use countersign_host::draft::Changes;

use super::files::File;
use super::testing;
use crate::conversation::undo::because;
use crate::conversation::writes::digest;

const COMMANDS_LISTED: usize = 100;
const LEFT_OUT_LISTED: usize = 50;
pub(super) const LINE_CHARS: usize = 200;

/// Each file that was added with the very content of one that was deleted, and that one.
pub(super) fn renames(files: &[FileChange]) -> HashMap<&Path, &Path> {
    let deleted = files.iter().filter(|file| file.after.is_none());
    let mut deleted: HashMap<_, _> =
        deleted.filter_map(|file| Some((digest(&file.before)?, file.path.as_path()))).collect();
    deleted.remove(&Digest::of(b""));
    let added = files.iter().filter(|file| file.before.is_none());
    added
        .filter_map(|file| Some((file.path.as_path(), deleted.remove(digest(&file.after)?)?)))
        .collect()
}

pub(super) fn title(files: &[File]) -> String {
    let count = |lines: fn(&[diff::Hunk]) -> usize| {
        files.iter().map(|file| lines(&file.edit.proposal.hunks)).sum::<usize>()
    };
    format!(
        "Draft of {} (+{} -{})",
        visible::count(files.len(), "file"),
        count(diff::added),
        count(diff::removed)
    )
}

pub(super) fn warnings(files: &[File], changes: &Changes, commands: &[Ran]) -> Vec<String> {
    let flagged = files.iter().filter(|file| file.is_flagged);
    let flagged = visible::list(flagged.map(|file| visible::path(file.edit.path.relative())));
    let mut warnings = testing::standing(commands, changes).warnings;
    let secrets = changes.left_out.iter().filter(|file| file.why == Why::Secret);
    let secrets = visible::list(secrets.map(|file| visible::path(&file.path)));
    warnings.extend(
        (!secrets.is_empty()).then(|| format!("Changes to secret files do not land: {secrets}.")),
    );
    warnings.extend((!flagged.is_empty()).then(|| format!("Flagged: {flagged}.")));
    warnings
}

pub(super) fn markdown(files: &[File], changes: &Changes, commands: &[Ran]) -> String {
    let mut page = format!(
        "{}\n\n## Files\n\n",
        visible::markdown(&testing::standing(commands, changes).text)
    );
    let renames = renames(&changes.files);
    let renamed: std::collections::HashSet<_> = renames.values().collect();
    for File { edit, warnings, .. } in
        files.iter().filter(|file| !renamed.contains(&file.edit.path.relative()))
    {
        let (path, hunks) = (edit.path.relative(), &edit.proposal.hunks);
        let size = format!("(+{} -{})", diff::added(hunks), diff::removed(hunks));
        let line = match renames.get(path) {
            Some(from) => format!("Renamed {} to {}", visible::path(from), visible::path(path)),
            None if edit.deletes => format!("Deleted {} {size}", visible::path(path)),
            None if edit.existed => format!("Changed {} {size}", visible::path(path)),
            None => format!("Added {} {size}", visible::path(path)),
        };
        let care: String =
            warnings.iter().map(|warning| format!(" **Take care:** {}", plain(warning))).collect();
        let _ = writeln!(page, "- {}{care}", plain(&line));
    }

    if !commands.is_empty() {
        let skipped = commands.len().saturating_sub(COMMANDS_LISTED);
        let row = |ran: &Ran| {
            format!(
                "exit {:<3} {}{}{}\n",
                ran.status,
                visible::headline(&ran.line, LINE_CHARS),
                testing::aside(ran),
                if ran.by_user { "  (yours)" } else { "" }
            )
        };
        let earlier =
            (skipped > 0).then(|| format!("({skipped} earlier ones are in the transcript)\n"));
        let rows: String = earlier.into_iter().chain(commands[skipped..].iter().map(row)).collect();
        let _ = write!(page, "\n## Commands\n\n{}", visible::fenced("text", &rows));
    }
    let left_out = left_out(changes);
    if !left_out.is_empty() {
        page += "\n## Left out\n\n";
        left_out.iter().for_each(|line| page += &format!("- {}\n", plain(line)));
    }
    page
}

pub(super) fn left_out(changes: &Changes) -> Vec<String> {
    let git = changes
        .git
        .iter()
        .map(|path| because(path, "commits and branches made in a draft never land"));
    let all = git.chain(changes.left_out.iter().map(|file| because(&file.path, file.why)));
    let more = (changes.git.len() + changes.left_out.len()).saturating_sub(LEFT_OUT_LISTED);
    all.take(LEFT_OUT_LISTED).chain((more > 0).then(|| format!("and {more} more"))).collect()
}

/// Why a draft is kept although it has no file to land.
pub(super) fn nothing_lands(changes: &Changes) -> String {
    let mut text = "The draft has no file to land.".to_owned();
    if !changes.git.is_empty() {
        text += " Its git history changed, so work may be in a stash or on another branch.";
    }
    if !changes.left_out.is_empty() {
        let files = changes.left_out.iter().map(|file| because(&file.path, file.why));
        text += &format!(" It changed what cannot land: {}.", visible::list(files));
    }
    text
}

fn plain(line: &str) -> String {
    visible::markdown(&visible::headline(line, usize::MAX))
}
