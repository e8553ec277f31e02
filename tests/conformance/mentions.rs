//! No agent expands a mention or runs a command of its own behind the gate.

use crate::prelude::*;

with_every_agent!(a_mention_is_read_by_countersign_alone);

fn ever_sent(world: &World) -> String {
    world.model.requests().iter().map(|request| request.body.to_string()).collect()
}

fn a_mention_is_read_by_countersign_alone(agent: Agent) {
    let world = World::with_agent(agent);
    world.write("private/notes.txt", "private words\n");
    world.write("mine.txt", "See @private/notes.txt for more\n");
    world.commit();
    cli(&world, &["rules", "deny", "read", "private"]);
    let mut editor = world.editor();

    editor.turn("Read @mine.txt");
    assert_has!(world.model.told(), "See @private/notes.txt for more");
    // OpenCode and Claude Code have this command. To the others it is text.
    editor.turn("/review @private/notes.txt");
    assert_has!(world.model.told(), "private/notes.txt");
    assert_lacks!(ever_sent(&world), "private words");
}

mod a_delegated_task_is_no_command_and_mentions_nothing {
    with_every_agent!(@cases delegate_to: claude Claude, gemini Gemini, opencode OpenCode);
}

fn delegate_to(worker: Agent) {
    let mut world = World::with_agent(Agent::Codex);
    world.install(worker);
    world.write("theirs.txt", "the model's choice\n");
    world.commit();
    let task = "/init from @theirs.txt";
    let errand = json!({ "agent": worker.name(), "task": task, "permission_mode": "confirm" });
    world.model.script([say("Taken as words").route(task)]);
    let mut editor = world.editor();
    let pending = editor.asks("tool", tool("delegate", errand));
    editor.approve(&pending);
    editor.finish_turn();
    editor.finish_turn();

    assert_lacks!(ever_sent(&world), "the model's choice");
    assert_has!(last_result(&world).text, "Taken as words");
}
