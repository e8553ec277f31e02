//! What landing a draft would do, in plain text: its files, what ran, whether it is tested, and what stays behind.

use std::path::PathBuf;

use countersign_core::change::Why;
use countersign_core::draft::Ran;
use countersign_core::visible::{self, because};
use countersign_host::draft::Changes;
use serde::Serialize;

use crate::conversation::entry::Entry;
use crate::conversation::test_runs;
use crate::failure::Result;

/// Of the files, and of the commands.
const LISTED: usize = 100;
const LEFT_OUT_LISTED: usize = 50;

/// The part that no decision changes.
#[derive(Serialize)]
pub struct Summary {
    tests: String,
    was_tested: bool,
    warnings: Vec<String>,
    commands: Vec<String>,
    pub left_out: Vec<String>,
    /// Some of what is left out is more than a cache.
    holds_other_work: bool,
    has_history: bool,
}

impl Summary {
    pub fn new(changes: &Changes, commands: &[Ran]) -> Self {
        let test_runs::Standing { text, mut warnings } = test_runs::standing(commands, changes);
        let secrets = changes.left_out.iter().filter(|file| file.why == Why::Secret);
        warnings.extend(naming("Changes to secret files do not land", secrets.map(|it| &it.path)));

        let skipped = commands.len().saturating_sub(LISTED);
        let earlier =
            (skipped > 0).then(|| format!("({skipped} earlier ones are in the transcript)"));
        let rows = commands[skipped..].iter().map(test_runs::row);
        let never = "commits and branches made in a draft never land";
        let git = changes.git.iter().map(|path| because(path, never));
        let left_out = git.chain(changes.left_out.iter().map(|file| because(&file.path, file.why)));
        Self {
            tests: text,
            was_tested: commands.iter().any(|ran| ran.tested.is_some()),
            warnings,
            commands: earlier.into_iter().chain(rows).collect(),
            left_out: first(LEFT_OUT_LISTED, changes.git.len() + changes.left_out.len(), left_out),
            holds_other_work: changes.holds_other_work,
            has_history: !changes.git.is_empty(),
        }
    }

    /// Why a draft with no file to land is kept, if it is.
    pub fn nothing_lands(&self) -> Option<String> {
        let history = " Its git history changed, so work may be in a stash or on another branch.";
        let (history, rest) =
            (if self.has_history { history } else { "" }, visible::list(&self.left_out));
        self.holds_other_work.then(|| {
            format!("The draft has no file to land.{history} It changed what cannot land: {rest}.")
        })
    }

    /// Of the approval of the whole. Rejected files and hunks count for nothing, here and in the warnings.
    pub fn title(summary: &Result<Self>, entries: &[Entry]) -> String {
        if summary.is_err() {
            return "Draft that cannot land".into();
        }
        let (added, removed) =
            kept(entries).map(|it| it.file.size()).fold((0, 0), |a, b| (a.0 + b.0, a.1 + b.1));
        format!("Draft of {} (+{added} -{removed})", visible::count(kept(entries).count(), "file"))
    }

    pub fn warnings(summary: &Result<Self>, entries: &[Entry]) -> Vec<String> {
        let (mut warnings, was_tested) = match summary {
            Ok(summary) => (summary.warnings.clone(), summary.was_tested),
            Err(why) => return vec![format!("{why} Send a prompt to go on in it, or discard it.")],
        };
        let flagged =
            kept(entries).filter(|it| !it.flags.is_empty() || it.file.marks.needs_deciding_again);
        warnings.extend(naming("Flagged", flagged.map(|it| &it.file.path)));
        let is_amended =
            |it: &Entry| it.file.marks.amendment.is_some() && it.file.proposal != it.in_draft;
        if was_tested && kept(entries).any(is_amended) {
            warnings.push("You amended the draft after the last test run.".into());
        }
        let blocked = kept(entries).filter(|it| it.view.obstacle.is_some()).map(|it| &it.file.path);
        warnings.extend(naming("In conflict with your own changes", blocked));
        warnings
    }

    pub fn text(&self, entries: &[Entry]) -> String {
        let count = kept(entries).count();
        let files = first(LISTED, count, kept(entries).map(line));
        let rejected = visible::count(entries.len() - count, "rejected file");
        let rejected = (count < entries.len()).then(|| format!("({rejected} will not land)"));
        let files: Vec<String> = files.into_iter().chain(rejected).collect();
        let sections =
            [("Files", &files), ("Commands", &self.commands), ("Left out", &self.left_out)];
        let filled = sections.into_iter().filter(|(_, lines)| !lines.is_empty());
        let sections =
            filled.map(|(heading, lines)| format!("\n\n{heading}:\n  {}", lines.join("\n  ")));
        self.tests.clone() + &sections.collect::<String>()
    }
}

/// A sentence that lists files, if there are any.
fn naming<'a>(heading: &str, files: impl Iterator<Item = &'a PathBuf>) -> Option<String> {
    let names = visible::paths(files);
    (!names.is_empty()).then(|| format!("{heading}: {names}."))
}

fn kept(entries: &[Entry]) -> impl Iterator<Item = &Entry> {
    entries.iter().filter(|entry| !entry.file.is_dropped())
}

fn line(Entry { file, flags, .. }: &Entry) -> String {
    let (name, (added, removed)) = (visible::path(&file.path), file.size());
    let what = match &file.renamed_to {
        Some(to) => format!("Renamed {name} to {}", visible::path(to)),
        None if file.deletes() => format!("Deleted {name}"),
        None if file.before.is_present() => format!("Changed {name}"),
        None => format!("Added {name}"),
    };
    let size = if added + removed > 0 { format!(" (+{added} -{removed})") } else { String::new() };
    let care = flags.iter().chain(&file.unseen_changes).map(|it| format!(" Take care: {it}"));
    visible::headline(&format!("{what}{size}{}", care.collect::<String>()), usize::MAX)
}

fn first(most: usize, count: usize, lines: impl Iterator<Item = String>) -> Vec<String> {
    lines.take(most).chain((count > most).then(|| format!("and {} more", count - most))).collect()
}
