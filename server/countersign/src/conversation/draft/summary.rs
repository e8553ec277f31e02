//! A draft's review in Markdown: its files, what ran, whether it is tested, and what stays behind.

use std::collections::HashMap;
use std::fmt::Write;
use std::path::Path;

use countersign_core::change::{Digest, FileChange};
use countersign_core::draft::Ran;
use countersign_core::{diff, visible};
use countersign_host::draft::Changes;

use super::files::File;
use crate::conversation::undo::because;
use crate::conversation::writes::digest;

const COMMANDS_LISTED: usize = 100;
const LEFT_OUT_LISTED: usize = 50;
const LINE_CHARS: usize = 200;

const TEST_WORDS: &str =
    "test tests pytest unittest nextest ctest jest vitest mocha rspec phpunit tox nox bats busted";
/// Programs whose arguments say what they run.
const RUNNERS: &str = "cargo go npm npx pnpm yarn bun deno node make just task python python3 uv poetry pipenv hatch sh bash \
                       mvn mvnw gradle gradlew bazel dotnet swift mix rake bundle ruby php composer zig stack cabal sbt \
                       flutter dart meson timeout env time nice";

/// A guess from the command's words. The review names the command, so the user can tell a wrong one.
pub(super) fn is_test(line: &str) -> bool {
    let is_in = |list: &str, word: &str| list.split_whitespace().any(|it| it == word);
    let names_a_test =
        |word: &str| word.split(|c: char| !c.is_alphanumeric()).any(|part| is_in(TEST_WORDS, part));
    let commands = line.split("<<").next().unwrap_or_default().split(['\n', ';', '&', '|', '(']);
    commands.into_iter().any(|command| {
        let mut words = command.split_whitespace().skip_while(|word| word.contains('='));
        match words.next().and_then(|program| program.rsplit('/').next()) {
            None | Some("test") => false,
            Some(program) if is_in(RUNNERS, program) => words.take(4).any(names_a_test),
            Some(program) => names_a_test(program),
        }
    })
}

/// Names what the draft's files hold.
pub(super) fn fingerprint(files: &[FileChange]) -> Digest {
    let contents: Vec<_> = files.iter().map(|file| (&file.path, &file.after)).collect();
    Digest::of(format!("{contents:?}").as_bytes())
}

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

/// How the draft stands with its tests, and the warnings that this calls for.
fn testing(commands: &[Ran], changes: &Changes) -> (String, Vec<String>) {
    let Some(last) = commands.iter().rfind(|ran| ran.tested.is_some()) else {
        return ("No tests were run.".into(), Vec::new());
    };
    let is_stale = last.tested != Some(fingerprint(&changes.files));
    let failure = format!("The last test run failed with exit status {}", last.status);
    let outcome = if last.status == 0 { "The last test run passed" } else { &failure };
    let since = if is_stale { "Files changed after it" } else { "No file changed after it" };
    let sentence = format!("{outcome}: {}. {since}.", visible::headline(&last.line, LINE_CHARS));
    let failed = (last.status != 0).then(|| format!("{failure}."));
    let stale = is_stale.then(|| "Files changed after the last test run.".to_owned());
    (sentence, failed.into_iter().chain(stale).collect())
}

pub(super) fn warnings(files: &[File], changes: &Changes, commands: &[Ran]) -> Vec<String> {
    let flagged = files.iter().filter(|file| file.is_flagged);
    let flagged = visible::list(flagged.map(|file| file.edit.path.relative().display()));
    let (_, mut warnings) = testing(commands, changes);
    warnings.extend((!flagged.is_empty()).then(|| format!("Flagged: {flagged}.")));
    warnings
}

pub(super) fn markdown(files: &[File], changes: &Changes, commands: &[Ran]) -> String {
    let mut page = format!("{}\n\n## Files\n\n", visible::markdown(&testing(commands, changes).0));
    let renames = renames(&changes.files);
    let renamed: std::collections::HashSet<_> = renames.values().collect();
    for File { edit, warnings, .. } in
        files.iter().filter(|file| !renamed.contains(&file.edit.path.relative()))
    {
        let (path, hunks) = (edit.path.relative(), &edit.proposal.hunks);
        let size = format!("(+{} -{})", diff::added(hunks), diff::removed(hunks));
        let line = match renames.get(path) {
            Some(from) => format!("Renamed {} to {}", from.display(), path.display()),
            None if edit.deletes => format!("Deleted {} {size}", path.display()),
            None if edit.existed => format!("Changed {} {size}", path.display()),
            None => format!("Added {} {size}", path.display()),
        };
        let care: String =
            warnings.iter().map(|warning| format!(" **Take care:** {}", plain(warning))).collect();
        let _ = writeln!(page, "- {}{care}", plain(&line));
    }

    if !commands.is_empty() {
        let skipped = commands.len().saturating_sub(COMMANDS_LISTED);
        let row = |ran: &Ran| {
            format!(
                "exit {:<3} {}{}\n",
                ran.status,
                visible::headline(&ran.line, LINE_CHARS),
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

#[cfg(test)]
mod tests {
    use super::is_test;

    #[test]
    fn test_runs_are_told_from_commands_that_only_mention_tests() {
        for line in [
            "cargo test -q",
            "cd app && CI=1 npm run test:unit",
            "./run_tests.sh",
            "python -m pytest | tail",
            "sh test.sh",
        ] {
            assert!(is_test(line), "{line}");
        }
        for line in [
            "cat tests/a.py",
            "test -f x",
            "cargo build",
            "git add test.sh",
            "cat > x <<EOF\npytest\nEOF",
            "./latest",
        ] {
            assert!(!is_test(line), "{line}");
        }
    }
}
