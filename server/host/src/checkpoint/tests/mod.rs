//! A real workspace and store, with real shell commands standing in for an agent's.

mod snapshots;
mod store;

use std::process::Command;

use countersign_core::change::{FileChange, LeftOut};

use super::*;
use crate::disk::tests::Project;

fn open(project: &Project) -> Store {
    let exclude = Exclude {
        path: Box::new(|path| path.ends_with(".env") || path.ends_with(".ssh")),
        content: Box::new(|bytes| bytes.windows(5).any(|window| window == b"TOKEN")),
        ..Exclude::default()
    };
    Store::open(project.beside.path().join("store"), project.workspace.clone(), exclude).unwrap()
}

fn project(files: &[(&str, &str)]) -> (Project, Store) {
    let project = Project::with(files);
    let store = open(&project);
    (project, store)
}

fn shell(project: &Project, script: &str) {
    let mut command = Command::new("sh");
    command
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env("HOME", project.beside.path());
    let output =
        command.args(["-ec", script]).current_dir(project.workspace.root()).output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
}

fn around(store: &Store, action: impl FnOnce()) -> (Vec<FileChange>, Vec<LeftOut>) {
    let before = store.snapshot().unwrap();
    action();
    store.snapshot().unwrap().changes_since(&before)
}

/// The changes that need no question.
fn safe(plan: &[Step]) -> Vec<FileChange> {
    plan.iter().filter(|step| step.concern.is_none()).map(|step| step.change.clone()).collect()
}

/// Every change that can be made, once the user has agreed.
fn forced(plan: &[Step]) -> Vec<FileChange> {
    let possible = plan.iter().filter(|it| !matches!(it.concern, Some(Concern::CannotRestore(_))));
    possible.map(|step| step.change.clone()).collect()
}

/// Such as `+created ~changed -deleted ?uncertain`.
fn summary(changes: &[FileChange]) -> String {
    let describe = |change: &FileChange| {
        let mark = match (change.certain, &change.before, &change.after) {
            (false, ..) => '?',
            (_, None, _) => '+',
            (_, _, None) => '-',
            _ => '~',
        };
        format!("{mark}{}", change.path.display())
    };
    changes.iter().map(describe).collect::<Vec<_>>().join(" ")
}

fn named(left_out: &[LeftOut]) -> String {
    left_out
        .iter()
        .map(|entry| format!("{}:{:?}", entry.path.display(), entry.why))
        .collect::<Vec<_>>()
        .join(" ")
}

/// Every file and symlink under `folder`, with its mode and content, read without the code under test.
fn state(folder: &Path) -> Vec<(PathBuf, u32, String)> {
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().map(Result::unwrap);
    let describe = |entry: walkdir::DirEntry| {
        let content = match fs::read_link(entry.path()) {
            Ok(target) => format!("-> {target:?}"),
            Err(_) => fs::read(entry.path()).unwrap().escape_ascii().to_string(),
        };
        (entry.path().to_owned(), entry.metadata().unwrap().permissions().mode(), content)
    };
    entries.filter(|entry| !entry.file_type().is_dir()).map(describe).collect()
}

/// Waits until timestamps are old enough to be trusted.
fn settle() {
    std::thread::sleep(Duration::from_millis(80));
}
