//! What must happen before what, where only the order makes the outcome right.

use std::fs::File;
use std::time::Duration;

use crate::support::*;

#[test]
fn the_agent_hears_of_a_commands_end_only_after_its_checkpoint() {
    let mut world = World::new();
    world.take_the_listener();
    let mut editor = world.editor();
    let waits = "touch started; until [ -e go ]; do sleep 0.05; done; touch ended";
    let pending = editor.asks("command", bash(waits));
    editor.approve(&pending);
    eventually("the command to start", || world.exists("started"));

    let store = journals(&world)[0].parent().unwrap().with_file_name("checkpoints");
    let lock = File::open(store.join("lock")).unwrap();
    lock.lock().unwrap();
    world.write("go", "");
    eventually("the command to end", || world.exists("ended"));
    std::thread::sleep(Duration::from_secs(1));
    assert!(world.model.tool_results().is_empty());

    drop(lock);
    editor.finish_turn();
    let undone: Reverted = editor.command(UNDO, json!({ "concerns": "overwrite" }));
    assert!(undone.restored.contains(&"ended".into()));
}

#[test]
fn a_drafts_approvals_follow_the_end_of_its_turn() {
    let world = World::new();
    world.model.script([write("a.txt", "a\n")]);
    let editor = world.editor();
    editor.start_turn(json!({ "prompt": "go", "mode": "draft" }));
    let ended = editor.wait("an approval", |seen| seen.pending().next().map(|_| seen.turns_ended));
    assert_eq!(ended, 1);
}

#[test]
fn commands_that_wait_for_the_store_together_each_get_a_checkpoint() {
    let mut world = World::new();
    world.take_the_listener();
    let mut editor = world.editor();
    editor.run("touch first");
    world.model.script([subagent("one").and(subagent("two"))]);
    world.model.script([bash("touch one").route("one"), bash("touch two").route("two")]);
    editor.start_turn("go");
    let pending = [editor.pending("command"), editor.pending("command")];

    let store = journals(&world)[0].parent().unwrap().with_file_name("checkpoints");
    let lock = File::open(store.join("lock")).unwrap();
    lock.lock().unwrap();
    pending.iter().for_each(|command| editor.approve(command));
    drop(lock);
    editor.finish_turn();
    let events = world.read(&journals(&world)[0]);
    let events = events.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let calls = events
        .filter_map(|it| it["event"]["checkpointed"]["call"].as_u64().filter(|call| *call > 0));
    assert_eq!(calls.collect::<std::collections::BTreeSet<_>>().len(), 3);
    assert_eq!(
        editor.command::<Reverted>(UNDO, json!({ "concerns": "overwrite" })).restored,
        ["one", "two"]
    );
}

#[test]
fn a_first_prompt_outlasts_a_conversation_that_is_opened_while_its_agent_starts() {
    let world = World::new();
    let mut editor = world.editor();
    editor.send_command(START_TURN, "Remember the walrus");
    editor.command::<Value>(NEW_CONVERSATION, ());
    editor.finish_turn();
    assert_has!(world.model.told(), "walrus");
}
