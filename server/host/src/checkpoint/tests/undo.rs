//! Undo takes back the agent's changes and nobody else's.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn agent(project: &Project, store: &Store, script: &str) -> Vec<FileChange> {
    around(store, || shell(project, script)).0
}

/// Returns what was done.
fn revert(store: &Store, changes: &[FileChange]) -> Vec<FileChange> {
    let (steps, overlaps) = plan(store, changes);
    let applied = apply(store, &steps);
    assert_eq!((overlaps, applied.failed), (false, vec![]));
    applied.done
}

/// Writes each version of one file in turn: the first and those marked `true` are the user's.
fn history(first: &str, versions: &[(bool, &str)]) -> (Project, Store, Vec<FileChange>) {
    let (project, store) = project(&[("file", first)]);
    let mut turn = Vec::new();
    for (is_users, text) in versions {
        let (changes, _) = around(&store, || project.write("file", text));
        turn.extend(changes.into_iter().filter(|_| !is_users));
    }
    (project, store, turn)
}

const USER: bool = true;
const AGENT: bool = false;

#[test]
fn shell_changes_of_every_kind_are_undone_and_redone() {
    let names = [
        "edited",
        "run",
        "gone/deep/a $%#[é]",
        "to-folder",
        "to-file/a/b",
        "to-link",
        "to-empty",
        "linked/a",
    ];
    let (project, store) = project(&names.map(|name| (name, name)));
    shell(
        &project,
        "ln -s edited link; ln -s edited from-link; chmod 400 to-link; mkdir ../outside; echo 1 > ../outside/a",
    );
    let everything =
        || (state(project.workspace.root()), state(&project.beside.path().join("outside")));
    let before = everything();
    let script = r"printf '\0\377' > edited; chmod 755 run; rm -rf gone to-* link from-link linked
        mkdir -p to-folder/x to-empty/x new/deep; touch to-folder/x/y to-file new/deep/z from-link
        ln -s run link; ln -s /nowhere to-link; ln -s ../outside linked";
    let changes = agent(&project, &store, script);
    let after = everything();

    let undone = revert(&open(&project), &changes);
    assert_eq!(everything(), before);
    assert_eq!(apply(&store, &undone).done, undone, "applying again finds everything done");
    assert_eq!(plan(&store, &changes).0, []);
    revert(&store, &undone);
    assert_eq!(everything(), after);
}

#[test]
#[cfg(target_os = "linux")]
fn a_name_that_is_not_utf8_is_restored() {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;

    let (project, store) = project(&[]);
    let name = OsStr::from_bytes(b"caf\xe9\n");
    project.write(name, "text");
    revert(&store, &agent(&project, &store, "rm caf*"));
    assert_eq!(fs::read(project.at(name)).unwrap(), b"text");
}

#[test]
fn the_users_edits_between_and_after_the_steps_are_kept() {
    let versions = [
        (AGENT, "A\nb\nc\nd\n"),
        (USER, "A\nB\nc\nd\n"),
        (AGENT, "A\nB\nC\nd\n"),
        (USER, "A\nB\nC\nD\n"),
    ];
    let (project, store, turn) = history("a\nb\nc\nd\n", &versions);
    revert(&store, &turn);
    assert_eq!(project.text("file"), "a\nB\nc\nD\n");
}

#[test]
fn line_endings_belong_to_whoever_changed_them() {
    for (first, agents, users, expected) in [
        ("a\r\nb\r\n", "A\r\nb\r\n", "A\r\nb\r\nc\r\n", "a\r\nb\r\nc\r\n"),
        ("\u{feff}a\r\nb\r\n", "A\nb\n", "A\nb\nc\n", "\u{feff}a\r\nb\r\nc\r\n"),
        ("a\nb\n", "A\nb\n", "A\r\nb\r\n", "a\r\nb\r\n"),
    ] {
        let (project, store, turn) = history(first, &[(AGENT, agents), (USER, users)]);
        revert(&store, &turn);
        assert_eq!(project.text("file"), expected);
    }
}

#[test]
fn an_overlap_asks_first_and_a_forced_undo_can_be_redone() {
    let (project, store, turn) =
        history("a\nb\nc\n", &[(AGENT, "A\nb\nc\n"), (USER, "mine\nb\nC\n")]);
    let (steps, overlaps) = plan(&store, &turn);
    assert!(overlaps);
    assert_eq!(project.text("file"), "mine\nb\nC\n", "planning writes nothing");
    let undone = apply(&store, &steps).done;
    assert_eq!(project.text("file"), "a\nb\nC\n");
    revert(&store, &undone);
    assert_eq!(project.text("file"), "mine\nb\nC\n");
}

#[test]
fn an_undo_that_has_lost_the_agents_version_asks_first() {
    let (project, store, turn) = history("a\nb\n", &[(AGENT, "A\nb\n"), (USER, "A\nb\nc\n")]);
    fs::remove_file(store.blobs.path(&Digest::of(b"A\nb\n"))).unwrap();
    let (steps, overlaps) = plan(&store, &turn);
    assert!(overlaps);
    apply(&store, &steps);
    assert_eq!(project.text("file"), "a\nb\n");
}

#[test]
fn edits_that_cannot_be_merged_overlap() {
    let (project, store) =
        project(&[("binary", "\0a\nb\n"), ("deleted", "1"), ("removed-later", "1")]);
    let script =
        r"printf '\0A\nb\n' > binary; echo 1 > created; rm deleted; echo 2 > removed-later";
    let changes = agent(&project, &store, script);
    shell(&project, "echo c >> binary; echo 2 >> created; echo 2 > deleted; rm removed-later");
    assert_eq!(Vec::from_iter(changes.chunks(1).map(|it| plan(&store, it).1)), [true; 4]);
}

#[test]
fn one_file_is_undone_after_a_commit_with_its_later_mode_and_git_untouched() {
    let (project, store) = project(&[("a", "1"), ("b", "1")]);
    let changes = agent(&project, &store, "git init -q; echo 2 > a; echo 2 > b");
    shell(
        &project,
        "chmod 700 a; git add .; git -c user.name=t -c user.email=t@example.com -c maintenance.auto=false commit -qm turn",
    );
    let git = state(&project.at(".git"));
    apply(&store, &plan(&store, &changes[..1]).0);
    assert_eq!([project.text("a"), project.text("b")], ["1", "2\n"]);
    assert_eq!(project.at("a").metadata().unwrap().permissions().mode() & 0o777, 0o700);
    assert_eq!(state(&project.at(".git")), git);
}

#[test]
fn undo_keeps_a_hard_link_but_never_writes_through_one_that_the_agent_made() {
    let (project, store) = project(&[("../outside", "outside")]);
    settle();
    shell(&project, "printf old > a; ln a twin; printf old > b");
    let changes = agent(&project, &store, "echo new > a; ln -f ../outside b");
    assert_eq!(summary(&changes), "~a ?b ~twin");
    assert_eq!(apply(&store, &plan(&store, &changes).0).failed, []);
    shell(&project, "test a -ef twin");
    assert_eq!(
        ["twin", "b", "../outside"].map(|name| project.text(name)),
        ["old", "old", "outside"]
    );
}

#[test]
fn a_step_that_cannot_be_written_is_named_and_the_others_are_done() {
    let (project, store) = project(&[("blocked", "1"), ("expired", "old"), ("fine", "1")]);
    let changes = agent(&project, &store, "rm blocked; mkdir blocked; echo 2 | tee expired fine");
    let (steps, _) = plan(&store, &changes);
    shell(&project, "touch blocked/mine");
    fs::remove_file(store.blobs.path(&Digest::of(b"old"))).unwrap();
    let in_the_way =
        transaction::in_the_way(&project.workspace, "blocked".as_ref(), &Default::default(), false);
    assert!(in_the_way.unwrap().contains("holds blocked/mine"));

    let applied = apply(&store, &steps);
    assert_eq!((&*summary(&applied.done), applied.failed.len()), ("~fine", 2));
    assert_eq!(["blocked/mine", "expired"].map(|name| project.text(name)), ["", "2\n"]);
}

#[test]
fn a_file_saved_after_the_preview_is_reported_and_left_alone() {
    let (project, store, turn) = history("a", &[(AGENT, "b")]);
    let steps = plan(&store, &turn).0;
    project.write("file", "saved since");
    assert!(apply(&store, &steps).failed[0].1.starts_with("it changed on disk"));
    assert_eq!(project.text("file"), "saved since");
}

#[test]
fn a_step_reaches_no_place_but_the_one_that_it_names_plainly() {
    let (project, store, turn) = history("a", &[(AGENT, "b")]);
    shell(&project, "ln -s .. up");
    let outside = project.beside.path().join("new");
    let absolute = ["../new", "up/new"].map(|it| project.workspace.root().join(it));
    for path in ["../new", "up/new", ""].map(Into::into).into_iter().chain(absolute) {
        assert_eq!(apply(&store, &[FileChange { path, before: None, ..turn[0].clone() }]).done, []);
    }
    assert!(!outside.exists());
    assert_eq!(project.names(), ["file", "up"]);
}

/// A path, and what to put there: nothing, a symlink, or a file with one of two modes.
type Edit = (&'static str, u8, String);

fn edits() -> impl Strategy<Value = Vec<Edit>> {
    let path = prop::sample::select(vec!["a", "a/b", "a/b/c", "d", "d", "e/f"]);
    prop::collection::vec((path, 0..6u8, "([xyz]\r?\n){0,5}\0?"), 0..5)
}

fn make(project: &Project, edits: &[Edit]) {
    for (name, kind, text) in edits {
        for path in Path::new(name).ancestors().collect::<Vec<_>>().into_iter().rev() {
            fs::remove_file(project.at(path)).ok();
        }
        fs::remove_dir_all(project.at(name)).ok();
        project.write(name, text);
        project.chmod(name, if *kind == 2 { 0o755 } else { 0o644 });
        if *kind < 2 {
            fs::remove_file(project.at(name)).unwrap();
        }
        if *kind == 1 {
            std::os::unix::fs::symlink(format!("target{}", text.len()), project.at(name)).unwrap();
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn undo_restores_the_start_and_redo_the_end(start in edits(), steps in prop::collection::vec(edits(), 1..3)) {
        let (project, store) = project(&[]);
        make(&project, &start);
        let before = state(project.workspace.root());
        let turn: Vec<_> = steps.iter().flat_map(|step| around(&store, || make(&project, step)).0).collect();
        let after = state(project.workspace.root());
        let undone = revert(&store, &turn);
        prop_assert_eq!(state(project.workspace.root()), before);
        revert(&store, &undone);
        prop_assert_eq!(state(project.workspace.root()), after);
    }

    #[test]
    fn undo_then_redo_is_the_identity_whatever_the_user_did(steps in prop::collection::vec((edits(), edits()), 1..3)) {
        let (project, store) = project(&[("d", "x\ny\nz\n")]);
        let mut turn = Vec::new();
        for (agents, users) in &steps {
            turn.extend(around(&store, || make(&project, agents)).0);
            make(&project, users);
        }
        let before = state(project.workspace.root());
        let undone = apply(&store, &plan(&store, &turn).0);
        prop_assert_eq!(undone.failed, []);
        revert(&store, &undone.done);
        prop_assert_eq!(state(project.workspace.root()), before);
    }
}
