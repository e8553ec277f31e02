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
    assert_has!(world.read(path_of(&export.uri)), "A fine animal.");
    std::fs::remove_file(path_of(&export.uri)).unwrap();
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

#[test]
fn an_export_goes_where_the_user_chooses_and_replaces_nothing_unasked() {
    let world = world_with("taken.md", "mine\n");
    let mut editor = world.editor();
    editor.turn(format!("Describe the walrus, {TOKEN}"));
    let export = |argument| path_of(&editor.command::<DocumentRef>(EXPORT, argument).uri);

    let chosen = world.home.join("a talk.md");
    assert_eq!(export(json!({ "to": world.uri(&chosen) })), chosen);
    assert_eq!(export(json!({ "to": "talk.md" })), world.path("talk.md"));
    assert_has!(editor.refused(EXPORT, json!({ "to": "taken.md" })).message, "exists already");
    assert_has!(editor.refused(EXPORT, json!({ "to": "no/folder.md" })).message, "no/folder.md");
    assert_eq!(world.read("taken.md"), "mine\n");
    export(json!({ "to": "taken.md", "overwrite": true }));
    let annotated = export(json!(editor.conversation().id));
    world.write(&annotated, "my notes\n");
    let again = export(Value::Null);

    editor.command::<()>(DELETE, ());
    assert_eq!(world.read(annotated), "my notes\n");
    for file in [chosen, world.path("talk.md"), world.path("taken.md"), again] {
        assert_has!(world.read(&file), "Describe the walrus");
        assert_lacks!(world.read(&file), TOKEN);
    }
}

#[test]
fn commands_in_an_empty_conversation_leave_the_others_alone() {
    let world = World::new();
    let mut editor = world.editor();
    editor.play([write("first.txt", "x\n")]);
    editor.play([write("second.txt", "x\n")]);
    editor.command::<Reverted>(UNDO, ());
    let empty: ConversationRef = editor.command(NEW_CONVERSATION, ());

    assert_has!(editor.refused(EXPORT, ()).message, "Nothing has happened");
    assert_has!(editor.refused(SHOW, json!({ "what": "log" })).message, "Nothing has happened");
    assert_has!(editor.refused(UNDO, ()).message, "nothing to undo");
    assert_has!(editor.refused(REDO, ()).message, "nothing to redo");
    assert!(editor.call::<Changes>(CHANGES, json!({})).files.is_empty());
    let page: DocumentRef = editor.command(SHOW, json!({ "what": "transcript" }));
    assert_lacks!(world.read(path_of(&page.uri)), "first.txt");
    assert_eq!(editor.status().current, empty.conversation);
    assert_eq!(world.shell("ls"), "first.txt\n");
}

#[test]
fn with_no_conversation_open_a_command_names_the_one_it_takes_and_none_is_deleted() {
    let world = World::new();
    world.editor().turn("Describe the walrus");
    let editor = world.editor();
    assert_has!(editor.refused(DELETE, ()).message, "No conversation is open");
    editor.command::<DocumentRef>(EXPORT, ());
    editor.message("the latest: Describe the walrus");
    assert_eq!(history(&editor).len(), 1);
}

#[test]
fn interrupting_an_idle_conversation_stops_no_other() {
    let world = World::new();
    let mut editor = world.editor();
    let pending = editor.asks("command", bash("touch marker"));
    editor.command::<Value>(NEW_CONVERSATION, ());
    editor.command::<()>(INTERRUPT, ());
    assert_eq!(editor.status().approvals.len(), 1);
    editor.message("Another is still at work");
    editor.approve(&pending);
    editor.finish_turn();
    assert!(world.exists("marker"));
}

#[test]
fn the_actions_on_a_page_are_for_the_conversation_that_it_belongs_to() {
    let world = World::new();
    let mut editor = world.editor();
    let first = editor.asks("command", bash("touch first"));
    editor.command::<Value>(NEW_CONVERSATION, ());
    let second = editor.asks("command", bash("touch second"));
    editor.pick(&editor.action(&first, INTERRUPT));
    editor.finish_turn();
    let waiting: Vec<_> = editor.status().approvals.into_iter().map(|it| it.id).collect();
    assert_eq!(waiting, [second.id]);
}

/// Rejects the demo's edit, command and question.
fn sit_through_the_demo(editor: &mut Client, prompt: Value) {
    editor.start_turn(prompt);
    for code in ["edit", "command", "question"] {
        let pending = editor.pending(code);
        editor.decide(&pending, REJECT);
    }
    editor.finish_turn();
}

#[test]
fn the_prompt_after_the_demo_goes_to_the_real_agent() {
    let world = World::new();
    let mut editor = world.editor();
    sit_through_the_demo(&mut editor, json!({ "prompt": "Show me", "agent": "demo" }));
    let demo = editor.conversation().id;
    editor.start_turn(json!({ "prompt": "Describe the walrus", "conversation": demo }));
    assert_eq!(editor.conversation().agent, "claude");
    editor.finish_turn();
    assert_has!(world.model.told(), "Describe the walrus");

    editor.command::<Value>(RESUME, &demo);
    editor.command::<Value>(CONFIGURE, json!({ "agent": "demo" }));
    sit_through_the_demo(&mut editor, json!("Once more"));
    editor.command::<Value>(CONFIGURE, json!({ "mode": "plan" }));
    editor.turn("Plan for the narwhal");
    assert_has!(world.model.told(), "narwhal");
    assert_eq!(editor.conversation().mode, Mode::Plan);
}

#[test]
fn the_agent_from_before_the_demo_comes_back_and_a_configured_demo_stays() {
    let world = World::new();
    world.configure("default_agent = \"demo\"");
    let mut editor = world.editor();
    sit_through_the_demo(&mut editor, json!("Show me"));
    sit_through_the_demo(&mut editor, json!("Once more"));
    assert_eq!(editor.conversation().turns, 2);

    editor.command::<Value>(CONFIGURE, json!({ "agent": "claude" }));
    sit_through_the_demo(&mut editor, json!({ "prompt": "Show me", "agent": "demo" }));
    editor.command::<Value>(NEW_CONVERSATION, ());
    assert_eq!(editor.conversation().agent, "claude");
}

#[test]
fn a_waiting_draft_is_shown_in_a_root_added_later_and_keeps_its_conversation_as_it_was() {
    let world = world_with("../second/notes.txt", "");
    let mut editor = world.editor();
    let drafted = crate::drafts::draft(&mut editor, [write("a.txt", "a\n")]).conversation;
    editor.command::<Value>(NEW_CONVERSATION, json!({}));
    editor.start_turn(json!({ "prompt": "The latest", "mode": "confirm" }));
    eventually("the turn's end", || editor.conversation().outcome.is_some());
    drop(editor);

    let roots = vec![world.root.join("second")];
    let editor = Client::start(&world, Options { roots, ..Options::default() });
    let event =
        json!({ "added": [{ "uri": world.uri(&world.project), "name": "first" }], "removed": [] });
    editor.notify("workspace/didChangeWorkspaceFolders", json!({ "event": event }));
    assert_eq!(crate::drafts::whole(&editor).conversation, drafted);
    assert_has!(editor.refused(DELETE, &drafted).message, "has a draft");
    assert_has!(cli(&world, &["log"]), "The latest");
}
