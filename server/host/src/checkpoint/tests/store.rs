//! The store stays whole and bounded, through damage, kills and other processes.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use super::*;

fn holds(store: &Store, text: &str) -> bool {
    store.get(&Digest::of(text.as_bytes())).is_ok()
}

#[test]
fn a_damaged_blob_is_never_returned_and_is_repaired() {
    let (project, store) = project(&[("a", "file")]);
    settle();
    store.snapshot().unwrap();
    let digest = put(&store, "put");
    fs::write(store.blobs.path(&digest), "bad").unwrap();
    fs::write(store.blobs.path(&Digest::of(b"file")), "").unwrap();
    assert!(matches!(store.get(&digest), Err(StoreError::Gone)));
    put(&store, "put");
    open(&project).snapshot().unwrap();
    assert!(holds(&store, "put") && holds(&store, "file"));
}

#[test]
fn collection_drops_the_oldest_until_the_store_fits() {
    let (project, mut store) = project(&[("steady", "steady")]);
    let version = |number: usize| number.to_string().repeat(100_000);
    for number in 0..4 {
        project.write("file", version(number));
        store.snapshot().unwrap();
        settle();
    }
    // A slow disk writes a snapshot's blobs well after it was taken.
    let late = fs::File::open(store.blobs.path(&Digest::of(version(3).as_bytes()))).unwrap();
    late.set_modified(std::time::SystemTime::now()).unwrap();
    let kept = |store: &Store| [0, 1, 2, 3].map(|number| holds(store, &version(number)));
    for (bytes, expected) in [
        (1 << 20, [true; 4]),
        (250_000, [false, false, true, true]),
        (0, [false, false, false, true]),
    ] {
        store.bounds.store_bytes = bytes;
        store.collect_garbage().unwrap();
        assert_eq!(kept(&store), expected);
        assert!(holds(&store, "steady"));
    }
}

#[test]
fn what_another_process_expired_or_deleted_is_saved_again() {
    let (project, store) = project(&[("sub/a", "text")]);
    settle();
    store.snapshot().unwrap();
    let mut other = open(&project);
    other.bounds.age = Duration::ZERO;
    let expire = || other.collect_garbage().unwrap();
    for forget in [&expire as &dyn Fn(), &|| fs::remove_dir_all(&store.folder).unwrap()] {
        forget();
        assert!(!holds(&store, "text"));
        let id = store.snapshot().unwrap().id();
        assert!(holds(&store, "text") && other.load(&id).is_ok());
    }
}

#[test]
fn collection_leaves_a_store_that_is_being_added_to() {
    let (_project, mut store) = project(&[]);
    store.bounds.age = Duration::ZERO;
    put(&store, "text");
    let _adding = store.share().unwrap();
    store.collect_garbage().unwrap();
    assert!(holds(&store, "text"));
}

/// The test runs itself as the processes that it kills.
#[test]
fn kills_during_checkpoints_and_undo_leave_git_alone_and_can_be_rolled_forward() {
    const FOLDER: &str = "COUNTERSIGN_TEST_VICTIM";
    if let Some(folder) = std::env::var_os(FOLDER) {
        return work_until_killed(Path::new(&folder));
    }
    let (project, store) =
        project(&[(".git/index", "1"), (".git/modules/sub/HEAD", "1"), ("sub/.git", "gitdir: ..")]);
    shell(&project, "for n in 1 2 3 4 5 6; do echo old $n > sub/$n; done");
    let original = state(project.workspace.root());
    for round in 0..12 {
        let script = format!(
            "cd sub; rm 1; mkdir 1; for n in 1/x 2 3 4 5 6 7; do echo new {round} $n > $n; done"
        );
        let (changes, _) = around(&store, || shell(&project, &script));
        let steps = plan(&store, &changes).0;
        fs::write(project.beside.path().join("plan"), serde_json::to_vec(&steps).unwrap()).unwrap();

        let mut victim = Command::new(std::env::current_exe().unwrap())
            .args(["--nocapture", "kills_during_checkpoints"])
            .env(FOLDER, project.beside.path())
            .env("TMPDIR", project.beside.path())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(victim.stdout.take().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap().ends_with("working")));
        std::thread::sleep(Duration::from_micros(round * round * 200));
        victim.kill().unwrap();
        victim.wait().unwrap();

        assert_eq!(apply(&store, &steps).failed, []);
        assert_eq!(state(project.workspace.root()), original);
        store.collect_garbage().unwrap();
        assert!(store.snapshot_ids().iter().all(|id| store.load(id).is_ok()));
    }
}

fn work_until_killed(folder: &Path) {
    let workspace = Workspace::new(folder.join("work")).unwrap();
    let store = Store::open(folder.join("store"), workspace, Exclude::default()).unwrap();
    let steps: Vec<FileChange> =
        serde_json::from_slice(&fs::read(folder.join("plan")).unwrap()).unwrap();
    println!("working");
    for step in steps.iter().cycle().take(1_000) {
        apply(&store, std::slice::from_ref(step));
        store.snapshot().unwrap();
        store.collect_garbage().unwrap();
    }
}

#[test]
fn what_watches_keep_is_bounded_and_so_is_a_store_that_nobody_opens() {
    let (project, mut store) = project(&[("a", "1")]);
    store.snapshot().unwrap();
    let version = |number: usize| number.to_string().repeat(100_000);
    for number in 0..4 {
        settle();
        project.write("file", version(number));
        store.look("file".as_ref(), Some(&mut (1 << 20)));
    }
    let kept = |store: &Store| [0, 1, 2, 3].map(|number| holds(store, &version(number)));
    store.bounds.store_bytes = 250_000;
    assert!(store.has_grown());
    store.collect_garbage().unwrap();
    assert_eq!((kept(&store), store.has_grown()), ([false, false, true, true], false));

    shell(&project, "find ../store -type f -exec touch -t 200001010000 {} +");
    let (_other_project, other) = super::project(&[]);
    other.collect_garbage_in([store.folder.clone()].into_iter()).unwrap();
    assert_eq!(kept(&store), [false; 4]);
}

#[test]
fn large_copies_are_dropped_before_older_small_ones() {
    let (project, mut store) = project(&[("source", "old source")]);
    store.bounds.store_bytes = 80 << 20;
    store.look("source".as_ref(), Some(&mut (1 << 30)));
    let kept = [34, 35, 36].map(|size| {
        settle();
        shell(&project, &format!("dd if=/dev/null of=db bs=1048576 seek={size}"));
        store.look("db".as_ref(), Some(&mut (1 << 30)))
    });
    store.collect_garbage().unwrap();
    let is_kept = |held: PathState| matches!(held, PathState::File(it) if store.version(&Some(it.clone())).is_ok());
    assert_eq!((kept.map(is_kept), holds(&store, "old source")), ([false, true, true], true));
}
