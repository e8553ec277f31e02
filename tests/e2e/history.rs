//! Stored conversations, and several at once.

use crate::support::*;

fn history(editor: &Client) -> Vec<HistoryEntry> {
    editor.call(HISTORY, json!({}))
}

#[test]
fn resuming_restores_the_transcript_and_the_models_context() {
    let world = World::new();
    world.model.script([say("Noted.").and(bash("touch marker"))]);
    let mut editor = world.editor();
    editor.start_turn("Remember the walrus");
    editor.approve_all();
    let (id, transcript) = (editor.conversation().id, editor.transcript());
    editor.command::<Value>(NEW_CONVERSATION, ());
    editor.turn("Something else");
    drop(editor);

    let mut editor = world.editor();
    assert_eq!(
        history(&editor).iter().map(|entry| &entry.title).collect::<Vec<_>>(),
        ["Something else", "Remember the walrus"]
    );
    editor.command::<Value>(RESUME, &id);
    assert_eq!(editor.transcript(), transcript);
    editor.turn("And now?");
    assert_has!(world.model.told(), "Remember the walrus", "And now?");
    assert_lacks!(world.model.told(), "Something else");
}

#[test]
fn a_conversation_goes_on_when_the_agent_has_lost_its_session() {
    let world = World::new();
    world.editor().turn("Remember the walrus");
    std::fs::remove_dir_all(world.home.join(".claude/projects")).unwrap();

    let mut editor = world.editor();
    editor.command::<Value>(RESUME, ());
    editor.turn("First try");
    editor.turn("Second try");
    assert_eq!(editor.conversation().outcome, Some(TurnOutcome::Completed));
    assert!(!editor.seen().messages.is_empty(), "the user must learn that the context is gone");
}

#[test]
fn a_conversation_can_be_renamed_exported_and_deleted() {
    let world = World::new();
    world.model.script([say("A fine animal.")]);
    let mut editor = world.editor();
    editor.turn("Describe the walrus");
    editor.command::<()>(RENAME, json!({ "title": "Tusks" }));
    assert_eq!(history(&editor)[0].title, "Tusks");
    let export: DocumentRef = editor.command(EXPORT, ());
    assert_has!(
        world.read(path_of(&export.uri)),
        "# Tusks",
        "Describe the walrus",
        "A fine animal."
    );

    let agent = editor.agent();
    editor.command::<()>(DELETE, ());
    process::wait_until_ended(&[agent]);
    assert!(history(&editor).is_empty() && journals(&world).is_empty());
    world
        .files(world.state_folder())
        .values()
        .for_each(|bytes| assert_lacks!(String::from_utf8_lossy(bytes), "walrus"));
}

#[test]
fn two_conversations_wait_at_once_and_each_gets_its_own_answer() {
    let world = World::new();
    let mut editor = world.editor();
    let first = editor.asks("command", bash("touch first"));
    editor.command::<Value>(NEW_CONVERSATION, ());
    let second = editor.asks("command", bash("touch second"));
    assert_ne!(
        editor.review(&first).approval.conversation,
        editor.review(&second).approval.conversation
    );

    editor.approve(&first);
    editor.finish_turn();
    assert_eq!(world.shell("ls"), "first\n");
    editor.decide(&second, REJECT);
    editor.finish_turn();
    assert_eq!(world.shell("ls"), "first\n");
}

#[test]
fn two_windows_on_one_project_keep_their_approvals_apart() {
    let world = World::new();
    let (mut left, mut right) = (world.editor(), world.editor());
    let on_left = left.asks("command", bash("touch left"));
    let on_right = right.asks("command", bash("touch right"));
    assert_eq!((left.seen().pending().count(), right.seen().pending().count()), (1, 1));
    right.refused(APPROVE, left.decision(&on_left, APPROVE));

    let id = left.conversation().id;
    assert!(history(&right).iter().any(|entry| entry.id == id && entry.open_elsewhere));
    assert_has!(right.refused(RESUME, &id).message, "window");
    right.refused(DELETE, &id);

    left.approve(&on_left);
    right.approve(&on_right);
    left.finish_turn();
    right.finish_turn();
    assert_eq!(world.shell("ls"), "left\nright\n");
    drop(left);
    right.command::<Value>(RESUME, &id);
    assert_eq!(right.tool_states(), [ToolState::Done]);
}

#[test]
fn the_active_files_root_is_used_and_shown_and_another_can_be_chosen() {
    let world = world_with("../second/notes.txt", "");
    let second = world.root.join("second");
    let mut editor = Client::start(
        &world,
        Options { roots: vec![world.project.clone(), second.clone()], ..Options::default() },
    );
    for (active, root) in
        [(second.join("notes.txt"), &second), (world.project.clone(), &world.project)]
    {
        world.model.script([bash("touch marker")]);
        editor.start_turn(json!({ "prompt": "go", "root": world.uri(active) }));
        editor.approve_all();
        assert_eq!(&path_of(&editor.conversation().root), root);
        assert!(world.exists(root.join("marker")));
    }
    editor.refused(START_TURN, json!({ "prompt": "go", "root": world.uri(&world.home) }));
}

#[test]
fn a_root_added_later_can_be_used() {
    let world = world_with("../second/notes.txt", "");
    let second = world.uri(world.root.join("second"));
    let mut editor = world.editor();
    let event = json!({ "added": [{ "uri": second, "name": "second" }], "removed": [] });
    editor.notify("workspace/didChangeWorkspaceFolders", json!({ "event": event }));
    editor.turn(json!({ "prompt": "go", "root": second }));
    assert_eq!(path_of(&editor.conversation().root), world.root.join("second"));
}

#[test]
fn a_turn_that_cannot_start_leaves_the_current_conversation_as_it_was() {
    let world = World::new();
    world.configure("[agents.absent]\ncommand = \"not-installed\"");
    let mut editor = world.editor();
    editor.turn("Remember the walrus");
    editor.refused(START_TURN, json!({ "prompt": "go", "agent": "absent" }));
    editor.turn("And now?");
    assert_eq!(editor.conversation().turns, 2);
}

#[test]
fn a_new_conversation_after_the_demo_has_the_usual_agent() {
    let world = World::new();
    let editor = world.editor();
    editor.start_turn(json!({ "prompt": "go", "agent": "demo" }));
    editor.command::<Value>(NEW_CONVERSATION, ());
    assert_eq!(editor.conversation().agent, "claude");
}
