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

/// Past the sizes up to which a checkpoint takes what is ignored.
const MAKE_LARGE: &str = "large() { for it; do head -c 1100000 /dev/zero > $it; done; }
    full() { for it; do mkdir -p $it; (cd $it; touch $(seq 200)); done; }";

fn check_after(files: &[(&str, &str)], set_up: &str, script: &str, expected: [&str; 2]) {
    let (project, store) = project(files);
    shell(&project, &format!("{MAKE_LARGE}\n{set_up}"));
    settle();
    let (changes, left_out) =
        around(&store, || shell(&project, &format!("{MAKE_LARGE}\n{script}")));
    assert_eq!([&*summary(&changes), &*named(&left_out)], expected, "{script}");
}

#[test]
fn ignore_files_count_outside_a_repository() {
    let files =
        [(".gitignore", "\u{feff}*.log\r\n/out/\r\n"), ("sub/.gitignore", "!keep.log\n/tmp")];
    let script =
        "mkdir out sub/out; large a.log out/x sub/out/x sub/keep.log sub/b.log sub/tmp tmp";
    check_after(&files, "", script, ["+sub/keep.log +sub/out/x +tmp", ""]);
}

#[test]
fn the_surrounding_repositorys_rules_count_unless_they_ignore_the_workspace() {
    for (rules, expected) in [("*.log", "+a.rs"), ("*", "+a.log +a.rs")] {
        let files = [("../.git/HEAD", ""), ("../.gitignore", rules)];
        check_after(&files, "", "large a.log a.rs", [expected, ""]);
    }
}

#[test]
fn editing_an_ignore_file_makes_nothing_look_created_or_deleted() {
    let (files, set_up) = ([(".gitignore", "mine\ndata\n")], "large mine; full data src");
    check_after(&files, set_up, "rm .gitignore", ["-.gitignore", "data:Ignored"]);
    check_after(&files, set_up, "echo src >> .gitignore", ["~.gitignore", "src:Ignored"]);
}

#[test]
fn small_ignored_and_secret_files_are_kept_and_changes_to_files_with_no_copy_are_named() {
    let ignored = (".gitignore", "*.db\nout\ndata\nnode_modules\n");
    let small = ["a.db", "data/x", "node_modules/x", ".env"].map(|name| (name, "1"));
    let (files, set_up) =
        ([&small[..], &[ignored, ("conf", "TOKEN")]].concat(), "large b.db; full out");
    check_after(&files, set_up, "true", ["", ""]);
    let script = "echo 2 | tee -a a.db b.db .env; rm -r out data node_modules conf
        dd if=/dev/null of=huge bs=1048576 seek=17";
    let left_out = "b.db:Ignored conf:Secret huge:TooLarge node_modules:Ignored out:Ignored";
    check_after(&files, set_up, script, ["~.env ~a.db -data/x", left_out]);
}

#[test]
fn a_file_moved_in_from_beyond_the_checkpoint_is_not_certain() {
    let files = [(".gitignore", "out"), ("out/thesis", "only copy")];
    let script = "mv out/thesis .; mv a b; echo 2 >> b";
    check_after(&files, "full out; sleep 0.1; echo 1 > a", script, ["-a +b ?thesis", ""]);
}

#[test]
fn assets_leave_room_for_source() {
    let (project, mut store) = project(&[]);
    store.bounds.bytes = 4000;
    shell(
        &project,
        "mkdir a z; for n in $(seq 50); do printf %100s $n > a/$n.png; printf %10s $n > z/$n.rs; done",
    );
    let left_out = store.snapshot().unwrap().left_out(project.workspace.root(), "".as_ref());
    assert!(
        left_out.len() >= 20 && left_out.iter().all(|it| it.path.starts_with("a")),
        "{left_out:?}"
    );
}

#[test]
fn a_token_a_folder_of_secrets_and_whatever_lies_behind_a_symlink_or_in_git_are_never_copied() {
    let private =
        [".ssh/key", "../outside/file", ".git/config", "sub/.git"].map(|name| (name, "private"));
    let (project, store) = project(&private);
    shell(
        &project,
        "ln -s ../outside folder; ln -s ../outside/file file; echo private TOKEN > conf",
    );
    assert_eq!(
        all_left_out(&store, &store.snapshot().unwrap()),
        ".git:InGit .ssh:Secret conf:Secret"
    );
    for (path, mode, content) in state(&store.folder) {
        assert!(!content.contains("private") && mode & 0o077 == 0, "{path:?}");
    }
}

fn all_left_out(store: &Store, snapshot: &Snapshot) -> String {
    named(&snapshot.left_out(store.workspace.root(), "".as_ref()))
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
    assert_eq!(summary(&later.changes_since(&earlier).files), "~a");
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
        all_left_out(&store, &store.snapshot().unwrap()),
        format!("{}d:TooDeep", "d/".repeat(limits::WALK_DEPTH))
    );
}

#[test]
fn what_a_slow_checkpoint_missed_does_not_look_created_later() {
    let (project, mut store) = project(&[("same", "1"), ("edited", "1"), ("sub/a", "1")]);
    (store.bounds.copy_time, store.bounds.walk_time) = (Duration::ZERO, Duration::ZERO);
    let rushed = store.snapshot().unwrap();
    assert_eq!(all_left_out(&store, &rushed), "edited:OutOfTime same:OutOfTime sub:OutOfTime");
    project.write("edited", "22");
    let full = open(&project).snapshot().unwrap();
    let countersign_core::change::Changes { files: changes, left_out, .. } =
        full.changes_since(&rushed);
    assert_eq!((&*summary(&changes), &*named(&left_out)), ("", "edited:OutOfTime sub:OutOfTime"));
    assert_eq!(all_left_out(&store, &full), "");
}

#[test]
fn a_missing_workspace_is_an_error_and_not_a_mass_deletion() {
    let (project, store) = project(&[("a", "1")]);
    fs::remove_dir_all(project.workspace.root()).unwrap();
    assert!(matches!(store.snapshot(), Err(StoreError::NoWorkspace(_))));
}
