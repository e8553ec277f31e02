//! What a command writes after its turn has ended is watched too, and can be undone.

use crate::support::*;
use crate::watching::{MAKE_HUGE, undo};

on_every_machine!(
    a_background_commands_change_outlasts_quitting_and_a_kill,
    a_background_commands_log_goes_without_a_question,
);

fn a_background_commands_change_outlasts_quitting_and_a_kill(world: World) {
    for is_killed in [false, true] {
        world.write("notes.txt", "old\n");
        world.shell("rm -f go");
        let mut editor = world.editor();
        // The file stays open, so that its change is still unreported when the server ends.
        let server = "until test -e go; do sleep 0.1; done; exec 3> notes.txt; echo new >&3; exec tail -f /dev/null";
        editor.play([tool("Bash", json!({ "command": server, "run_in_background": true }))]);
        world.write("go", "");
        eventually("the change", || world.read("notes.txt") == "new\n");
        if is_killed {
            editor.kill()
        } else {
            editor.hang_up()
        }

        let editor = world.editor();
        if is_killed {
            assert_has!(editor.refused(UNDO, ()).message, "notes.txt");
        }
        editor.command::<Reverted>(UNDO, json!({ "concerns": is_killed.then_some("overwrite") }));
        editor.message("A command changed 1 file: notes.txt");
        assert_eq!(world.read("notes.txt"), "old\n");
        assert_eq!(
            journals(&world).iter().filter(|it| it.iter().any(|it| it == "watched")).count(),
            0
        );
    }
}

fn a_background_commands_log_goes_without_a_question(world: World) {
    let mut editor = world.editor();
    let server = "(seq 9; until test -e go; do sleep 0.1; done; echo later; exec tail -f /dev/null) > dev.log 2>&1 &";
    for is_mine_too in [false, true] {
        world.shell("rm -f go");
        editor.run(server);
        world.write("go", "");
        eventually("the log to grow", || {
            world.exists("dev.log") && world.read("dev.log").ends_with("later\n")
        });
        if is_mine_too {
            world.shell("echo mine >> dev.log");
            assert_has!(editor.refused(UNDO, ()).message, "dev.log", "your own work");
        } else {
            assert_eq!(undo(&editor).restored, ["dev.log"]);
            assert!(!world.exists("dev.log"));
        }
    }
}

#[test]
fn a_background_commands_question_outlasts_its_turn_and_goes_with_its_process() {
    let world = World::new();
    world.shell(MAKE_HUGE);
    let mut editor = world.editor();
    let cleaner = "until test -e go; do sleep 0.1; done; rm huge.db";
    editor.play([tool("Bash", json!({ "command": cleaner, "run_in_background": true }))]);
    world.write("go", "");
    let question = editor.pending("tool");
    editor.turn("A turn that comes and goes meanwhile");
    assert_eq!(editor.status().approvals.len(), 1);
    editor.command::<Value>(INTERRUPT, ());
    editor.gone(&question);
    assert!(world.exists("huge.db"));
}

#[test]
fn a_background_commands_question_that_expires_is_refused_and_stops_nothing() {
    let world = World::new();
    world.shell(MAKE_HUGE);
    world.configure("approval_timeout = \"3s\"");
    let mut editor = world.editor();
    let cleaner =
        "until test -e go; do sleep 0.1; done; rm huge.db; sleep 1; touch alive; sleep 600";
    editor.play([tool("Bash", json!({ "command": cleaner, "run_in_background": true }))]);
    world.write("go", "");
    editor.pending("tool");
    eventually("the command to go on", || world.exists("alive"));
    assert!(world.exists("huge.db"));
}

#[test]
fn what_a_background_command_writes_after_an_undo_can_be_undone_too() {
    let world = world_with("notes.txt", "old\n");
    let mut editor = world.editor();
    let writer = "echo new > notes.txt; until test -e go; do sleep 0.1; done; echo newer > notes.txt; sleep 600";
    editor.play([tool("Bash", json!({ "command": writer, "run_in_background": true }))]);
    for written in ["new\n", "newer\n"] {
        eventually("the change", || editor.conversation().changed.is_some_and(|it| !it.undone));
        assert_eq!(world.read("notes.txt"), written);
        editor.command::<Reverted>(UNDO, json!({ "turn": 1 }));
        assert_eq!(world.read("notes.txt"), "old\n");
        world.write("go", "");
    }
}

#[test]
fn undo_begins_with_a_log_that_was_opened_after_its_turn() {
    let server = "(until test -e go; do sleep 0.1; done; (echo up; exec sleep 600) > dev.log) > /dev/null 2>&1 &";
    for (has_earlier_turn, is_mine_too) in [(false, false), (true, false), (true, true)] {
        let world = World::new();
        let mut editor = world.editor();
        if has_earlier_turn {
            editor.run("echo new > notes.txt");
        }
        editor.run(server);
        world.write("go", "");
        eventually("the log", || world.exists("dev.log") && world.read("dev.log") == "up\n");
        if is_mine_too {
            world.shell("echo mine >> dev.log");
            assert_has!(editor.refused(UNDO, ()).message, "dev.log", "your own work");
        } else {
            assert_eq!(undo(&editor).restored, ["dev.log"]);
        }
        assert_eq!(world.exists("notes.txt"), has_earlier_turn);
    }
}

#[test]
fn a_background_command_goes_on_once_its_question_is_approved_between_turns() {
    let world = World::new();
    world.shell(MAKE_HUGE);
    let mut editor = world.editor();
    let cleaner =
        "(until test -e go; do sleep 0.1; done; rm huge.db; tail -f /dev/null) > /dev/null 2>&1 &";
    editor.run(cleaner);
    world.write("go", "");
    editor.approve_next("tool");
    eventually("the file to go", || !world.exists("huge.db"));
    assert_has!(cli(&world, &["log"]), "Lose huge.db for good");
}
