//! What a snapshot holds, and what it says about the rest.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;

/// Runs `script` once with a racy cache and once with a warm one.
fn check(files: &[(&str, &str)], script: &str, expected_changes: &str, expected_left_out: &str) {
    for wait in [|| (), settle] {
        let (project, store) = project(files);
        wait();
        let (changes, left_out) = around(&store, || shell(&project, script));
        assert_eq!(
            (&*summary(&changes), &*named(&left_out)),
            (expected_changes, expected_left_out),
            "{script}"
        );
    }
}

#[test]
fn a_commands_changes_are_listed() {
    let files = [("a", "1"), ("b", "1"), ("c", "1"), ("same", "1"), ("d/.hidden", "1")];
    let script = "printf 2 > a; rm b; chmod +x c; touch same; mv d e; ln -s a link; mkfifo pipe; mkdir empty";
    check(&files, script, "~a -b ~c -d/.hidden +e/.hidden +link", "");
}

#[test]
fn a_write_that_keeps_the_size_and_modification_time_is_seen() {
    check(&[("a", "1")], "cp -p a ../was; printf 2 > a; touch -r ../was a", "~a", "");
}

#[test]
fn ignore_files_count_outside_a_repository() {
    let files =
        [(".gitignore", "\u{feff}*.log\r\n/out/\r\n"), ("sub/.gitignore", "!keep.log\n/tmp")];
    let script =
        "mkdir out sub/out; touch a.log out/x sub/out/x sub/keep.log sub/b.log sub/tmp tmp";
    check(&files, script, "+sub/keep.log +sub/out/x +tmp", "");
}

#[test]
fn the_surrounding_repositorys_rules_count_unless_they_ignore_the_workspace() {
    for (rules, expected) in [("*.log", "+a.rs"), ("*", "+a.log +a.rs")] {
        check(&[("../.git/HEAD", ""), ("../.gitignore", rules)], "touch a.log a.rs", expected, "");
    }
}

#[test]
fn editing_an_ignore_file_makes_nothing_look_created_or_deleted() {
    let files = [
        (".gitignore", "mine\ndata\n"),
        ("mine", "1"),
        ("data/db", "1"),
        ("src/a", "1"),
        ("src/b", "1"),
    ];
    check(&files, "rm .gitignore", "-.gitignore", "data:Ignored");
    check(&files, "echo src >> .gitignore", "~.gitignore", "src:Ignored");
    check(&files, "echo '[ab]' >> .gitignore; echo 2 > src/a", "~.gitignore", "src/a:Ignored");
}

#[test]
fn changes_to_files_with_no_copy_are_named() {
    let files = [
        (".gitignore", "*.db\nout\n"),
        ("a.db", "1"),
        ("b.db", "1"),
        ("out/x", "1"),
        (".env", "1"),
        ("conf", "TOKEN"),
    ];
    check(&files, "true", "", "");
    let script = "echo 2 >> a.db; rm -r out; echo 2 >> .env; rm conf; dd if=/dev/null of=huge bs=1048576 seek=17";
    check(&files, script, "", ".env:Secret a.db:Ignored conf:Secret huge:TooLarge out:Ignored");
}

#[test]
fn a_file_moved_in_from_beyond_the_checkpoint_is_not_certain() {
    let (project, store) = project(&[(".gitignore", "out"), ("out/thesis", "only copy")]);
    settle();
    project.write("a", "1");
    settle();
    let (changes, _) = around(&store, || shell(&project, "mv out/thesis .; mv a b; echo 2 >> b"));
    assert_eq!(summary(&changes), "-a +b ?thesis");
}

#[test]
fn secrets_and_whatever_lies_behind_a_symlink_or_in_git_are_never_copied() {
    let private = [".env", ".ssh/key", "../outside/file", ".git/config", "sub/.git"]
        .map(|name| (name, "private"));
    let (project, store) = project(&private);
    shell(
        &project,
        "ln -s ../outside folder; ln -s ../outside/file file; echo private TOKEN > conf",
    );
    assert_eq!(named(&store.snapshot().unwrap().left_out()), ".env:Secret .ssh:Secret conf:Secret");
    for (path, mode, content) in state(&store.folder) {
        assert!(!content.contains("private") && mode & 0o077 == 0, "{path:?}");
    }
}

#[test]
fn a_store_inside_the_workspace_does_not_copy_itself() {
    let project = Project::with(&[("a", "1")]);
    let store =
        Store::open(project.at("state"), project.workspace.clone(), Exclude::default()).unwrap();
    assert_eq!(around(&store, || ()), (vec![], vec![]));
}

#[test]
fn unchanged_files_are_not_read_again_even_after_a_restart() {
    let project = Project::with(&[("a", "1"), ("sub/b", "2")]);
    let reads = Arc::new(AtomicUsize::new(0));
    let snapshot = || {
        let reads = reads.clone();
        let content = Box::new(move |_: &[u8]| reads.fetch_add(1, Ordering::Relaxed) == usize::MAX);
        let exclude = Exclude { content, ..Exclude::default() };
        Store::open(project.beside.path().join("store"), project.workspace.clone(), exclude)
            .unwrap()
            .snapshot()
            .unwrap()
    };
    settle();
    let id = serde_json::to_string(&snapshot().id()).unwrap();
    project.write("a", "3");
    let later = snapshot();
    assert_eq!(reads.load(Ordering::Relaxed), 3);
    let earlier = open(&project).load(&serde_json::from_str(&id).unwrap()).unwrap();
    assert_eq!(summary(&later.changes_since(&earlier).0), "~a");
}

#[test]
fn a_stamp_from_the_same_tick_proves_nothing() {
    let (project, _) = project(&[("a", "1")]);
    let stat = rustix::fs::stat(project.at("a")).unwrap();
    let written = tree::time(project.at("a").metadata().unwrap().modified().unwrap());
    let [at_once, later] =
        [written + 1_000_000, written + 5_000_000_000].map(|now| tree::Stamp::new(&stat, now));
    assert!(!at_once.proves_unchanged(later));
    assert!(later.proves_unchanged(later));
}

#[test]
fn new_files_past_a_limit_are_named_and_push_out_no_saved_ones() {
    let (project, mut store) = project(&[("z/saved", "12345")]);
    (store.bounds.bytes, store.bounds.entries) = (8, 6);
    let script =
        "echo 1234567 > big; mkdir many; touch many/1 many/2 many/3 many/4; echo 1 > z/saved";
    let (changes, left_out) = around(&store, || shell(&project, script));
    assert_eq!((&*summary(&changes), &*named(&left_out)), ("~z/saved", "big:NoRoom many:TooMany"));
    settle();
    assert_eq!(named(&around(&store, || ()).1), "many:TooMany");
}

#[test]
fn a_tree_nested_too_deeply_is_cut_off() {
    let (_project, store) = project(&[(&format!("{}file", "d/".repeat(100)), "")]);
    assert_eq!(
        named(&store.snapshot().unwrap().left_out()),
        format!("{}d:TooDeep", "d/".repeat(limits::WALK_DEPTH))
    );
}

#[test]
fn what_a_slow_checkpoint_missed_does_not_look_created_later() {
    let (project, mut store) = project(&[("same", "1"), ("edited", "1"), ("sub/a", "1")]);
    (store.bounds.copy_time, store.bounds.walk_time) = (Duration::ZERO, Duration::ZERO);
    let rushed = store.snapshot().unwrap();
    assert_eq!(named(&rushed.left_out()), "edited:OutOfTime same:OutOfTime sub:OutOfTime");
    project.write("edited", "22");
    let full = open(&project).snapshot().unwrap();
    let (changes, left_out) = full.changes_since(&rushed);
    assert_eq!((&*summary(&changes), &*named(&left_out)), ("", "edited:OutOfTime sub:OutOfTime"));
    assert_eq!(full.left_out(), []);
}

#[test]
fn a_missing_workspace_is_an_error_and_not_a_mass_deletion() {
    let (project, store) = project(&[("a", "1")]);
    fs::remove_dir_all(project.workspace.root()).unwrap();
    assert!(matches!(store.snapshot(), Err(StoreError::NoWorkspace(_))));
}
