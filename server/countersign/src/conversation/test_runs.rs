//! Whether a draft is tested: how its test runs ended, and whether they saw the files as they are now.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::SystemTime;

use countersign_core::any_path::AnyPath;
use countersign_core::change::Digest;
use countersign_core::draft::Ran;
use countersign_core::visible;
use countersign_host::draft::{Changed, Draft};
use countersign_policy::shell;

use super::entry::Entry;
use crate::script::Tests;

const RECORDED_BYTES: usize = 4096;
const LINE_CHARS: usize = 200;
/// The shell's status for a program that is not installed, which says nothing about the code.
const NOT_FOUND: i32 = 127;
/// From here on, a status says that a signal ended the command, as it does a server.
pub(super) const KILLED: i32 = 128;

pub(super) struct Standing {
    pub text: String,
    pub warnings: Vec<String>,
}

/// A command that has just ended in a draft.
pub(super) struct Ended {
    pub line: String,
    /// From the workspace root.
    pub folder: Option<PathBuf>,
    pub began: SystemTime,
    pub status: i32,
    pub tests: Option<Tests>,
}

/// Its record. For a test run, that names the files that the tests saw. Blocks.
pub(super) fn ran(draft: &Draft, Ended { line, folder, began, status, tests }: Ended) -> Ran {
    let record = record(&line, folder, began, status);
    let is_readable = draft.catch_up().is_ok();
    let (test_status, ended) = tests.as_ref().map(Tests::outcome).unwrap_or_default();
    let tested = tests.map(|_| {
        // The rest of its command line may have changed them, as in `pytest; ruff format`.
        let is_as_tested = is_readable && !ended.is_some_and(|time| draft.was_changed_after(time));
        match is_as_tested.then(|| draft.changes()) {
            Some(Ok(changes)) => of_draft(&changes.files),
            // It is still the last test run, and matches no later state of the draft.
            _ => Digest::of(b"unknown"),
        }
    });
    Ran { tested, test_status, ..record }
}

pub(super) fn record(line: &str, folder: Option<PathBuf>, began: SystemTime, status: i32) -> Ran {
    // What makes a line long is a here-document, and no step has one.
    let steps = (line.len() > RECORDED_BYTES).then(|| {
        Vec::from_iter(shell::find_steps(line).into_iter().map(|it| it.text)).join(" && ")
    });
    let can_repeat = steps.as_ref().is_none_or(|it| it.len() <= RECORDED_BYTES);
    Ran {
        line: visible::shorten(line, RECORDED_BYTES).into_owned(),
        steps: steps.filter(|_| can_repeat),
        status,
        folder: folder.filter(|_| can_repeat),
        during: Some(began..SystemTime::now()),
        ..Ran::default()
    }
}

/// Names the draft's own files. Journals hold this, so what it hashes is part of their format.
pub(super) fn of_draft(files: &[Changed]) -> Digest {
    let contents: Vec<_> = files.iter().map(|file| (&file.path, &file.after.content)).collect();
    Digest::of(format!("{contents:?}").as_bytes())
}

/// Names the files as they would land.
pub(super) fn of_landing(entries: &[Entry]) -> Digest {
    let kept = entries.iter().filter(|it| !it.file.is_dropped());
    let name = |it: &Entry| (AnyPath(it.file.new_path().into()), it.file.result(&it.view).content);
    Digest::of_value(&Vec::from_iter(kept.map(name)))
}

/// `drafted` names the draft's own files, and `is_whole` says that none of those is held back.
pub(super) fn standing(
    commands: &[Ran],
    entries: &[Entry],
    drafted: Digest,
    is_whole: bool,
) -> Standing {
    let mut runs = commands.iter().rev().filter(|ran| ran.tested.is_some());
    let Some(last) = runs.next() else {
        return Standing { text: "No tests were run.".into(), warnings: Vec::new() };
    };
    let shown = |ran: &Ran| format!("`{}`", visible::headline(&ran.line, LINE_CHARS));
    let outcome = match last.test_status {
        Some(0) => "The last test run passed".to_owned(),
        Some(status) => format!("The last test run failed with exit status {status}"),
        None => "The outcome of the last test run is unknown".to_owned(),
    };
    let mut text = format!("{outcome}: {}.", shown(last));
    let mut warnings = Vec::from_iter((last.test_status != Some(0)).then(|| format!("{outcome}.")));

    let now = Some(if last.is_of_landing { of_landing(entries) } else { drafted });
    let lands_as_drafted =
        |it: &Entry| !it.file.is_dropped() && it.view.merged == it.in_draft.proposed;
    let (verdict, warning) = match (last.tested == now, last.is_of_landing) {
        (true, true) => ("It ran on exactly what will land.", None),
        (true, false) if is_whole && entries.iter().all(lands_as_drafted) => {
            ("No file changed after it, so it ran on what will land.", None)
        }
        (false, false) => {
            ("Files changed after it.", Some("Files changed after the last test run."))
        }
        _ => (
            "What will land differs from what it ran on.",
            Some("The last test run was not of what will land."),
        ),
    };
    text += &format!(" {verdict}");
    warnings.extend(warning.map(Into::into));
    // One test that passes does not make up for the suite that failed just before it.
    let mut seen = HashSet::from([&last.line]);
    let mut latest = runs.filter(|ran| ran.tested == now && seen.insert(&ran.line));
    let has_failed = |ran: &&Ran| ran.test_status.is_some_and(|it| it != 0 && it != NOT_FOUND);
    if let Some(failed) = latest.find(has_failed).filter(|_| last.test_status == Some(0)) {
        let warning = format!("An earlier test run of the same files failed: {}.", shown(failed));
        text += &format!(" {warning}");
        warnings.push(warning);
    }
    Standing { text, warnings }
}

/// A command's line in the list. The tests' status follows where the command's own would mislead.
pub(super) fn row(ran: &Ran) -> String {
    let tests = match (ran.tested, ran.test_status) {
        (Some(_), None) => "  (tests: unknown)".into(),
        (_, Some(status)) if status != ran.status => format!("  (tests: exit {status})"),
        _ => String::new(),
    };
    let (line, whose) =
        (visible::headline(&ran.line, LINE_CHARS), if ran.by_user { "  (yours)" } else { "" });
    format!("exit {:<3} {line}{tests}{whose}", ran.status)
}

#[cfg(test)]
mod tests {
    use countersign_core::change::Content;
    use countersign_core::version::Version;

    use super::*;

    #[test]
    fn a_drafts_name_is_the_one_that_stored_journals_hold() {
        let changed = |path: &str, content| Changed {
            path: path.into(),
            before: Version::default(),
            after: Version { content, ..Version::default() },
        };
        let digest = Digest::of(b"text");
        let files = [
            changed("a b", Some(Content::File { digest, mode: 0o644 })),
            changed("gone", None),
            changed("link", Some(Content::Symlink { target: "a b".into() })),
        ];
        let stored = format!(
            r#"[("a b", Some(File {{ digest: Digest({digest}), mode: 420 }})), ("gone", None), ("link", Some(Symlink {{ target: "a b" }}))]"#
        );
        assert_eq!(of_draft(&files), Digest::of(stored.as_bytes()));
    }
}
