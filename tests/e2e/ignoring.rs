//! "Ignored" means to drafts, undo and mentions what it means to git.

use crate::drafts::{draft, files, on, whole};
use crate::support::*;

/// `src/lib/util.py` is tracked though a pattern covers its folder.
fn project(config: &str) -> World {
    let world = world_with("src/lib/util.py", "old\n");
    world.configure(config);
    world.commit();
    world.write(".gitignore", "lib/\n");
    world.write(".ignore", "*.md\n");
    world.write(".git/info/exclude", "*.scratch\n");
    world.write(in_home(&world, ".config/git/ignore"), "*.swp\n");
    world
}

const WORK: &str = "echo new > src/lib/util.py; touch src/lib/built notes.md a.scratch a.swp";
const BACKENDS: [&str; 2] = ["", "draft_backend = \"copy\""];

#[test]
fn a_draft_lands_what_git_does_not_ignore() {
    for world in BACKENDS.map(project) {
        let mut editor = world.editor();
        let whole = draft(&mut editor, [bash(WORK)]);
        assert_eq!(files(&editor).into_keys().collect::<Vec<_>>(), ["notes.md", "src/lib/util.py"]);
        editor.command::<()>(APPROVE, on(&whole));
        assert_eq!(world.read("src/lib/util.py"), "new\n");
    }
}

#[test]
fn a_file_that_a_draft_renames_with_git_stays_tracked() {
    for world in BACKENDS.map(project) {
        let mut editor = world.editor();
        let whole = draft(&mut editor, [bash("git mv src/lib/util.py src/lib/tools.py")]);
        editor.command::<()>(APPROVE, on(&whole));
        assert_eq!(world.shell("ls src/lib"), "tools.py\n");
    }
}

#[test]
fn mentions_cover_what_git_does_not_ignore_and_undo_covers_all() {
    let world = project("");
    let mut editor = world.extension();
    editor.run(WORK);
    let offered = editor.call::<Completions>(COMPLETE, json!({ "text": "@" })).items;
    let offered: Vec<_> = offered.iter().map(|item| item.label.as_str()).collect();
    assert_eq!(
        offered,
        [".gitignore", ".ignore", "notes.md", "src/", "src/lib/", "src/lib/util.py"]
    );

    editor.command::<Reverted>(UNDO, ());
    assert_eq!(world.read("src/lib/util.py"), "old\n");
    assert_eq!(["notes.md", "a.scratch", "a.swp"].map(|it| world.exists(it)), [false; 3]);
}

#[test]
fn a_draft_whose_only_work_is_ignored_is_kept_and_one_with_only_caches_is_not() {
    for world in BACKENDS.map(project) {
        world.write(".gitignore", "__pycache__\ntarget\n");
        let mut editor = world.editor();
        world
            .model
            .script([bash("mkdir __pycache__ target; touch __pycache__/a target/CACHEDIR.TAG")]);
        editor.turn(json!({ "prompt": "go", "mode": "draft" }));
        assert!(editor.status().approvals.is_empty());

        let kept = draft(&mut editor, [write("plan.scratch", "a day's work\n")]);
        assert_has!(kept.warnings[0], "plan.scratch", "discard");
        editor.command::<CommandResult>(RUN_IN_DRAFT, "mv plan.scratch plan.txt");
        editor.command::<()>(APPROVE, on(&whole(&editor)));
        assert_eq!(world.read("plan.txt"), "a day's work\n");
    }
}

#[test]
fn asking_git_runs_nothing_that_the_repository_configured() {
    let world = project("");
    world.write(".env", "A=1\n");
    world.commit();
    let marker = world.root.join("ran");
    world.shell(&format!("git config core.fsmonitor 'touch {}'", marker.display()));
    // A committed file that a partial clone has yet to fetch.
    world.shell(&format!(
        "id=$(git rev-parse HEAD:.env); rm -f .git/objects/$(echo $id | sed 's,..,&/,')
         git config remote.origin.url a:b; git config remote.origin.promisor true
         git config extensions.partialClone origin; git config core.sshCommand 'touch {}; false'",
        marker.display()
    ));
    let mut editor = world.extension();
    editor.call::<Completions>(COMPLETE, json!({ "text": "@" }));
    editor.run("touch src/lib/util.py");
    assert!(!marker.exists());
}
