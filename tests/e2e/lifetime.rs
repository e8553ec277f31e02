//! Nothing outlives the server, however it ends.

use crate::support::*;

on_every_machine!(
    everything_ends_on_exit,
    everything_ends_when_the_editor_dies,
    everything_ends_when_the_server_is_killed
);

/// Ends the server while an agent behind a shim runs a command that has a detached child.
fn nothing_survives(world: &World, end: impl FnOnce(Client)) {
    let claude = world.bin.join("real/claude");
    world.shell("cd ../bin; mkdir real; mv claude real/");
    world.write_program(world.bin.join("claude"), &format!("{claude:?} \"$@\"\nexit $?"));
    let mut editor = world.editor();
    let detach = "perl -MPOSIX -e 'fork or setsid, exec qw(sleep 600)'";
    let pending = editor.asks("command", bash(&format!("{detach}; trap '' TERM; sleep 600")));
    editor.approve(&pending);
    let sleepers =
        || process::below(editor.pid()).iter().filter(|process| process.is("sleep")).count();
    eventually("the command and its detached child", || sleepers() == 2);

    let everything = process::below(editor.pid());
    let requests = world.model.requests().len();
    end(editor);
    process::wait_until_ended(&everything);
    assert_eq!(world.model.requests().len(), requests, "the agent went on without its supervisor");
}

fn everything_ends_on_exit(world: World) {
    nothing_survives(&world, |editor| drop(editor));
}

fn everything_ends_when_the_editor_dies(world: World) {
    nothing_survives(&world, |editor| editor.hang_up());
}

fn everything_ends_when_the_server_is_killed(world: World) {
    nothing_survives(&world, |editor| editor.kill());
}

#[test]
fn an_approval_that_is_pending_at_the_end_costs_no_request_to_the_model() {
    let ends: [fn(Client); 3] = [|it| drop(it), |it| it.hang_up(), |it| it.kill()];
    for end in ends {
        let world = World::new();
        let mut editor = world.editor();
        editor.asks("command", bash("touch made"));
        let (everything, requests) = (process::below(editor.pid()), world.model.requests().len());
        end(editor);
        process::wait_until_ended(&everything);
        assert_eq!(world.model.requests().len(), requests);
    }
}

#[test]
fn everything_ends_with_the_sandbox_off_too() {
    let world = World::new();
    world.configure("sandbox = \"off\"");
    nothing_survives(&world, |editor| editor.kill());
}

#[test]
fn a_killed_agent_takes_its_commands_with_it() {
    let world = World::new();
    let mut editor = world.editor();
    let command = editor.start_long_command();
    editor.agent().kill();
    process::wait_until_ended(&command);
    editor.finish_turn();
    assert_eq!(editor.tool_states(), [ToolState::Unknown]);
}

#[test]
fn when_the_agent_dies_with_an_approval_pending_nothing_is_written_and_the_conversation_goes_on() {
    let world = world_with("notes.txt", "old\n");
    let mut editor = world.editor();
    editor.turn("Remember the walrus");
    let pending = editor.asks("edit", edit("notes.txt", "old", "new"));
    let late = editor.decision(&pending, APPROVE);
    editor.agent().kill();

    editor.gone(&pending);
    editor.finish_turn();
    assert_has!(editor.message("kill"), "claude");
    editor.refused(APPROVE, late);
    assert_eq!(world.read("notes.txt"), "old\n");

    editor.play([edit("notes.txt", "old", "newer")]);
    assert_eq!(world.read("notes.txt"), "newer\n");
    assert_has!(world.model.told(), "Remember the walrus");
}
