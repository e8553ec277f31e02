//! Programs that are upgraded or moved while a window is open.

use crate::support::*;

under_each_sandbox!(commands_go_on_working_when_the_servers_file_is_replaced_or_removed);

fn commands_go_on_working_when_the_servers_file_is_replaced_or_removed(world: World) {
    world.shell("cd ../bin; cp -L countersign copy; mv copy countersign");
    let mut editor = world.editor();
    editor.run("touch before");
    world.write_program(world.bin.join("countersign"), "echo another version; exit 3");
    assert_eq!(editor.run("touch replaced && echo ran"), "ran");
    world.shell("rm ../bin/countersign");
    assert_has!(editor.unasked(bash("ls")).text, "replaced");
    editor.command::<Value>(NEW_CONVERSATION, ());
    assert_eq!(editor.run("touch removed && echo ran"), "ran");
}

#[test]
fn an_agent_that_has_moved_is_found_again_or_said_to_be_gone() {
    let world = World::new();
    let mut editor = world.editor();
    editor.turn("hello");
    world.shell("mkdir -p ~/.local/bin; mv ../bin/claude ~/.local/bin");
    editor.command::<Value>(NEW_CONVERSATION, ());
    assert_eq!(editor.run("touch moved && echo ran"), "ran");

    world.write_program(in_home(&world, ".local/bin/claude"), "exec /nowhere/claude \"$@\"");
    let findings = json!(editor.call::<Vec<Check>>(DOCTOR, json!({})));
    assert_has!(findings, "does not run", "/nowhere/claude");
    assert_lacks!(findings, "Not logged in");
}
