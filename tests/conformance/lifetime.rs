//! An interrupt stops everything that a turn started, and nothing outlives the server.

use crate::prelude::*;

with_every_agent!(an_interrupt_ends_the_turn_and_a_kill_leaves_no_orphan);

fn an_interrupt_ends_the_turn_and_a_kill_leaves_no_orphan(agent: Agent) {
    let world = World::with_agent(agent);
    let mut editor = world.editor();

    let pending = editor.asks("edit", write("never.txt", "x\n"));
    let late = editor.decision(&pending, APPROVE);
    interrupt(&mut editor);
    editor.gone(&pending);
    editor.refused(APPROVE, late);

    let command = editor.start_long_command();
    interrupt(&mut editor);
    process::wait_until_ended(&command);

    let requests = world.model.loop_requests().len();
    world.model.script([bash("touch never.txt").held()]);
    editor.start_turn("Think long");
    eventually("the model to be asked", || world.model.loop_requests().len() > requests);
    interrupt(&mut editor);
    world.model.release();

    world.write(
        "detach.sh",
        "perl -MPOSIX -e 'fork or setsid, exec qw(sleep 600)'; trap '' TERM; sleep 600",
    );
    let pending = editor.asks("command", bash("sh detach.sh"));
    editor.approve(&pending);
    let sleepers =
        || process::below(editor.pid()).iter().filter(|process| process.is("sleep")).count();
    eventually("the command and its detached child", || sleepers() == 2);
    let everything = process::below(editor.pid());
    editor.kill();
    process::wait_until_ended(&everything);
    assert!(!world.exists("never.txt"));
    assert_eq!(world.read("started"), "once\n");
}

#[track_caller]
fn interrupt(editor: &mut Client) {
    editor.command::<()>(INTERRUPT, ());
    editor.finish_turn();
    assert_eq!(editor.conversation().outcome, Some(TurnOutcome::Interrupted));
    assert_lacks!(editor.seen().messages.join("\n"), "did not stop");
}
