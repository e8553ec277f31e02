//! A real workspace and store, with real shell commands standing in for an agent's.

mod snapshots;
mod store;
mod undo;

use std::process::Command;

use countersign_core::change::{FileChange, LeftOut};
use countersign_core::event::{Direction, Event, Revert};
use countersign_core::review::{self, Current, View};
use countersign_core::state::State;
use countersign_core::transaction::Purpose;

use super::*;
use crate::disk::tests::Project;
use crate::transaction::{self, Outcome};
use crate::write_lock::WriteLock;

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
    let changes = store.snapshot().unwrap().changes_since(&before);
    (changes.files, changes.left_out)
}

/// The steps that take `changes` back, and whether any overrides a later edit. Their bytes are kept.
fn plan(store: &Store, changes: &[FileChange]) -> (Vec<FileChange>, bool) {
    let (mut files, mut overlaps) = (Vec::new(), false);
    for (path, runs) in review::undo::runs_by_file(changes) {
        let disk = disk::version(&store.workspace, path).unwrap();
        let reverted = review::undo::revert(disk.clone(), &runs, |it| store.version(it)).unwrap();
        overlaps |= reverted.overlaps;
        let mut file = review::File::whole(path.into(), disk.clone(), reverted.version);
        file.is_uncertain = runs.iter().any(|run| !run.certain);
        files.push((file, View::of(Current { disk, ..Current::default() })));
    }
    let deleted =
        Vec::from_iter(files.iter().filter(|it| it.0.deletes()).map(|it| it.0.path.clone()));
    let deleted = deleted.iter().map(PathBuf::as_path).collect();
    files.retain(|(it, _)| {
        it.deletes()
            || transaction::in_the_way(&store.workspace, &it.path, &deleted, false).is_none()
    });
    let plan = review::plan(&files, |_, _| None, false).unwrap();
    transaction::keep(store, &plan, Purpose::Landing(0)).unwrap();
    (plan.steps, overlaps)
}

/// Writes steps as a restart does, from the journal and the store alone.
fn apply(store: &Store, steps: &[FileChange]) -> Outcome {
    let (mut state, direction) = (State::default(), Direction::Undo);
    state.apply(&Event::RevertStarted(Revert {
        turn: 1,
        direction,
        steps: steps.into(),
        saves: Vec::new(),
        structure: Default::default(),
        rewind: None,
    }));
    let (home, config, own) = (store.folder.clone(), store.folder.clone(), store.folder.clone());
    let lock = || WriteLock::every_file(&crate::folders::Folders { home, config, state: own });
    transaction::resume(store, &state.transactions().next().unwrap(), |_| false, lock).unwrap()
}

fn put(store: &Store, text: &str) -> Digest {
    store.keep(&[&("kept".into(), Version::file(text.as_bytes(), 0o644))], true).unwrap();
    Digest::of(text.as_bytes())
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
