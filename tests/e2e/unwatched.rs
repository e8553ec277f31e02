//! Where writes cannot be watched, checkpoints cover undo, which asks because a change may be the user's.

use crate::git_undo::everything;
use crate::support::*;

/// With no sandbox, and where another program has the kernel's reports.
fn worlds() -> impl Iterator<Item = World> {
    [true, false].into_iter().map(|is_off| {
        let mut world = World::new();
        if is_off {
            world.configure("sandbox = \"off\"")
        } else {
            world.configure("sandbox_hosts = [\"*\"]");
            world.take_the_listener()
        }
        world
    })
}

#[test]
fn undo_lists_a_commands_changes_and_asks_and_small_ignored_files_and_git_come_back() {
    for world in worlds() {
        world.write(".gitignore", "dev.db\ndata/\n.env\n");
        world.commit();
        world.shell("echo rows > dev.db; mkdir data; echo 1 > data/a; echo KEY=1 > .env");
        let before = everything(&world);
        let mut editor = world.editor();
        editor.run("rm -r dev.db data; : > .env; mkdir d; touch d/new; git switch -qc fix; git add .; git commit -qm New");

        let refusal = editor.refused(UNDO, ());
        assert_eq!(refusal.data["problem"], "undoConcerns");
        assert_has!(refusal.message, "dev.db", ".env", "branch fix", "your own work");
        editor.command::<Reverted>(UNDO, json!({ "concerns": "overwrite" }));
        assert_eq!(everything(&world), before);

        editor.play([write("edited.txt", "x\n")]);
        assert_eq!(editor.command::<Reverted>(UNDO, ()).restored, ["edited.txt"]);
    }
}

#[test]
fn the_approval_names_what_undo_could_not_bring_back_and_undo_spares_its_archive() {
    for world in worlds() {
        world.write(".gitignore", "*.csv\nnode_modules\n");
        world.shell("seq 400000 > big.csv; git init -q sub; mkdir node_modules; touch node_modules/x small.csv");
        cli(&world, &["rules", "allow", "command", "rm"]);
        let mut editor = world.editor();
        assert_has!(
            editor.asks_and_is_rejected("command", bash("rm big.csv")),
            "Undo could not bring back big.csv"
        );
        assert_has!(
            editor.asks_and_is_rejected("command", bash("rm -r sub")),
            "bring back sub/.git"
        );
        assert!(!editor.unasked(bash("rm small.csv node_modules/x")).is_error);

        editor.run("gzip big.csv");
        assert_has!(editor.refused(UNDO, ()).message, "big.csv.gz", "all that is left of big.csv");
    }
}

#[test]
fn a_background_commands_change_outlasts_quitting_and_a_kill() {
    for (world, is_killed) in worlds().zip([true, false]) {
        world.write("notes.txt", "old\n");
        let mut editor = world.editor();
        let server =
            "until test -e ../go; do sleep 0.1; done; echo new > notes.txt; tail -f /dev/null";
        editor.play([tool("Bash", json!({ "command": server, "run_in_background": true }))]);
        world.write("../go", "");
        eventually("the change", || world.read("notes.txt") == "new\n");
        if is_killed {
            editor.kill()
        } else {
            editor.hang_up()
        }

        world.editor().command::<Reverted>(UNDO, json!({ "concerns": "overwrite" }));
        assert_eq!(world.read("notes.txt"), "old\n");
    }
}

#[test]
fn a_kill_during_a_checkpoint_alters_no_repository_or_submodule() {
    let world = worlds().last().unwrap();
    (0..3000).for_each(|number| world.write(format!("src/{number}.txt"), number.to_string()));
    world.shell("git init -q -b main ../library; git -C ../library commit -q --allow-empty -m Library; git init -q -b main .");
    world.shell("git -c protocol.file.allow=always submodule -q add \"$PWD/../library\" library; git clone -q ../library nested");
    world.commit();
    let before = world.files(".");

    let editor = world.editor();
    editor.start_turn("go");
    eventually("the checkpoint to begin", || world.files(world.state_folder()).len() > 10);
    editor.kill();
    assert!(world.files(".") == before);

    let mut editor = world.editor();
    editor.run("touch library/made nested/made; echo new > src/7.txt");
    editor.command::<Reverted>(UNDO, json!({ "concerns": "overwrite" }));
    assert!(world.files(".") == before);
}
