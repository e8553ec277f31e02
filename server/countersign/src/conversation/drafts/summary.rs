//! What landing a draft would do, in plain text: its files, what ran, whether it is tested, and what stays behind.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use countersign_core::change::{Digest, Why};
use countersign_core::draft::Ran;
use countersign_core::visible::{self, because};
use countersign_host::draft::{Changes, Commit, Commits, Contents, History};
use serde::Serialize;

use super::repeats::FollowUp;
use crate::conversation::entry::Entry;
use crate::conversation::test_runs::{self, Standing};
use crate::failure::Result;

/// Of the files, and of the commands.
const LISTED: usize = 100;
const LEFT_OUT_LISTED: usize = 50;
const MESSAGE_BYTES: usize = 2048;

/// The part that no decision changes.
#[derive(Serialize)]
pub struct Summary {
    test_runs: Vec<Ran>,
    /// Names the draft's own files, as they were read.
    drafted: Digest,
    #[serde(skip)]
    pub contents: Contents,
    /// The changed files that must not land.
    #[serde(skip)]
    pub held: Vec<PathBuf>,
    #[serde(skip)]
    pub commits: Option<Arc<Commits>>,
    commit_lines: Vec<String>,
    follow_up: FollowUp,
    warnings: Vec<String>,
    commands: Vec<String>,
    pub left_out: Vec<String>,
    /// Some of what is left out is more than a cache.
    holds_other_work: bool,
}

/// What a draft holds besides its changes to files.
pub(super) struct Findings {
    pub drafted: Digest,
    /// Each with the place, which does not land, that has the user's version of it.
    pub held: BTreeMap<PathBuf, String>,
    pub history: History,
    pub follow_up: FollowUp,
    pub contents: Contents,
}

impl Summary {
    pub(super) fn new(changes: &Changes, commands: &[Ran], findings: Findings) -> Self {
        let Findings { drafted, contents, held, history, follow_up } = findings;
        let secrets = changes.left_out.iter().filter(|file| file.why == Why::Secret);
        let mut warnings = Vec::from_iter(naming(
            "Changes to secret files do not land",
            secrets.map(|it| &it.path),
        ));
        warnings.extend(naming(
            "Held back, as the agent put your version where it does not land",
            held.keys(),
        ));
        warnings.extend(history.commits.iter().flat_map(|it| it.cautions.clone()));
        let of_git = visible::list(&history.left_out);
        warnings
            .extend((!of_git.is_empty()).then(|| {
                format!("Left out of its work in git: {}.", of_git.trim_end_matches('.'))
            }));

        let skipped = commands.len().saturating_sub(LISTED);
        let earlier =
            (skipped > 0).then(|| format!("({skipped} earlier ones are in the transcript)"));
        let rows = commands[skipped..].iter().map(test_runs::row);
        let count = history.left_out.len() + held.len() + changes.left_out.len();
        let holds_other_work = changes.holds_other_work || count > changes.left_out.len();
        let left_out = (history.left_out.into_iter())
            .chain(held.iter().map(|(path, place)| {
                because(path, format!("held back, as your version went into {place}"))
            }))
            .chain(changes.left_out.iter().map(|file| because(&file.path, file.why)));
        Self {
            test_runs: commands.iter().filter(|it| it.tested.is_some()).cloned().collect(),
            drafted,
            contents,
            commit_lines: history
                .commits
                .iter()
                .flat_map(|it| it.list.iter().flat_map(commit_lines))
                .collect(),
            commits: history.commits,
            follow_up,
            warnings,
            commands: earlier.into_iter().chain(rows).collect(),
            left_out: first(LEFT_OUT_LISTED, count, left_out),
            holds_other_work,
            held: held.into_keys().collect(),
        }
    }

    pub fn was_tested(&self) -> bool {
        !self.test_runs.is_empty()
    }

    /// Whether landing does something even with no file to write.
    pub fn lands_more_than_files(&self) -> bool {
        self.commits.is_some() || self.follow_up.line.is_some()
    }

    /// The command to offer after the landing, unless it would bring back what the user has turned down.
    pub fn follow_up(&self, entries: &[Entry]) -> Option<&str> {
        self.follow_up.line.as_deref().filter(|_| self.rewritten(entries).is_empty())
    }

    fn rewritten(&self, entries: &[Entry]) -> String {
        let paths = entries.iter().filter(|it| !it.is_as_made()).map(|it| &it.file.path);
        visible::paths(paths.filter(|it| self.follow_up.rewrites.contains(*it)))
    }

    fn lacking(&self, entries: &[Entry]) -> String {
        let FollowUp { paths, line, unmade, .. } = &self.follow_up;
        let opening =
            |paths| format!("Its commands changed {}, which does not land.", visible::paths(paths));
        let made = line.as_ref().map(|line| {
            let offer = match &*self.rewritten(entries) {
                "" => "After landing, you are asked to run".into(),
                files => format!("This is not offered afterwards, as it would write what you have rejected or amended in {files}"),
            };
            format!("{} {offer}:\n  {}\n\n", opening(paths), visible::text(line).replace('\n', "\n  "))
        });
        let unmade = (!unmade.is_empty()).then(|| {
            format!(
                "{} If your project needs it, make it again after landing.\n\n",
                opening(unmade)
            )
        });
        made.into_iter().chain(unmade).collect()
    }

    /// Why a draft with nothing to land is kept, if it is.
    pub fn nothing_lands(&self) -> Option<String> {
        let rest = visible::list(&self.left_out);
        self.holds_other_work
            .then(|| format!("The draft has no file to land. It changed what cannot land: {rest}."))
    }

    fn standing(&self, entries: &[Entry]) -> Standing {
        test_runs::standing(&self.test_runs, entries, self.drafted, self.held.is_empty())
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
        let mut warnings = match summary {
            Ok(summary) => [summary.standing(entries).warnings, summary.warnings.clone()].concat(),
            Err(why) => return vec![format!("{why} Send a prompt to go on in it, or discard it.")],
        };
        let flagged = kept(entries).filter(|it| {
            !it.flags.is_empty()
                || it.hidden_character.is_some()
                || it.file.marks.needs_deciding_again
        });
        warnings.extend(naming("Flagged", flagged.map(|it| &it.file.path)));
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
        let commits = self
            .commits
            .as_ref()
            .map(|it| format!("Commits, on {}", it.place()))
            .unwrap_or_default();
        let no_commits = Vec::from_iter(
            self.commits.as_ref().map(|_| "(none, but the branch is checked out)".to_owned()),
        );
        let commit_lines =
            if self.commit_lines.is_empty() { &no_commits } else { &self.commit_lines };
        let sections = [
            ("Files", &files),
            (&commits, commit_lines),
            ("Commands", &self.commands),
            ("Left out", &self.left_out),
        ];
        let filled = sections.into_iter().filter(|(_, lines)| !lines.is_empty());
        let sections =
            filled.map(|(heading, lines)| format!("\n\n{heading}:\n  {}", lines.join("\n  ")));
        self.lacking(entries) + &self.standing(entries).text + &sections.collect::<String>()
    }
}

fn commit_lines(Commit { id, message, .. }: &Commit) -> Vec<String> {
    let message = visible::text(&visible::shorten(message, MESSAGE_BYTES));
    let mut lines = message.lines().filter(|it| !it.trim().is_empty());
    let subject = format!("{id:.8} {}", lines.next().unwrap_or_default());
    [subject].into_iter().chain(lines.map(|it| format!("         {it}"))).collect()
}

/// A sentence that lists files, if there are any.
fn naming<'a>(heading: &str, files: impl Iterator<Item = &'a PathBuf>) -> Option<String> {
    let names = visible::paths(files);
    (!names.is_empty()).then(|| format!("{heading}: {names}."))
}

fn kept(entries: &[Entry]) -> impl Iterator<Item = &Entry> {
    entries.iter().filter(|entry| !entry.file.is_dropped())
}

fn line(Entry { file, flags, hidden_character, .. }: &Entry) -> String {
    let (name, (added, removed)) = (visible::path(&file.path), file.size());
    let what = match &file.renamed_to {
        Some(to) => format!("Renamed {name} to {}", visible::path(to)),
        None if file.deletes() => format!("Deleted {name}"),
        None if file.before.is_present() => format!("Changed {name}"),
        None => format!("Added {name}"),
    };
    let size = if added + removed > 0 { format!(" (+{added} -{removed})") } else { String::new() };
    let care = hidden_character
        .iter()
        .chain(flags)
        .chain(&file.unseen_changes)
        .map(|it| format!(" Take care: {it}"));
    visible::headline(&format!("{what}{size}{}", care.collect::<String>()), usize::MAX)
}

fn first(most: usize, count: usize, lines: impl Iterator<Item = String>) -> Vec<String> {
    lines.take(most).chain((count > most).then(|| format!("and {} more", count - most))).collect()
}
