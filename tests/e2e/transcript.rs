//! The transcript and the status show each thing for what it is.

use std::time::Duration;

use crate::support::*;

#[test]
fn a_note_streams_and_is_on_the_approval_and_the_answer_reaches_a_plain_editor() {
    let world = World::new();
    let note = think("First thoughts.\n\nThe marker is missing.").slowly(Duration::from_millis(20));
    world.model.script([note.and(bash("touch marker")), say("It is there now.")]);
    let mut editor = world.editor();
    editor.start_turn("go");
    let pending = editor.pending("command");
    let pieces =
        editor.seen().deltas.iter().filter(|it| it.role == Some(ItemRole::Thinking)).count();
    assert!(pieces > 1, "{pieces}");
    assert_eq!(
        editor.review(&pending).approval.model_note.as_deref(),
        Some("The marker is missing.")
    );
    assert_has!(editor.hover(&pending), "The model's note, which may be untrue: The marker");
    editor.approve(&pending);
    editor.finish_turn();
    let roles = Vec::from_iter(editor.transcript().iter().map(|it| it.role));
    assert_eq!(roles, [None, Some(ItemRole::Thinking), None, None]);
    assert_eq!(editor.notice("answer").message, "claude: It is there now.");
    editor.message("It is there now.");
}

#[test]
fn a_new_file_is_listed_as_created_and_a_rebuilt_folder_is_named_once() {
    let world = World::new();
    let mut editor = world.editor();
    let build = || bash("mkdir -p node_modules; date +%N > node_modules/stamp");
    editor.play([write("new.txt", "a\n"), edit("new.txt", "a", "b"), build(), build()]);
    assert_has!(json!(editor.transcript()), "Create new.txt", "Edit new.txt");
    let changes = editor.request(CHANGES, json!({})).unwrap();
    assert_eq!(changes["leftOut"].to_string().matches("node_modules").count(), 1, "{changes}");
}

#[test]
fn a_subagents_approval_has_its_own_note_and_never_the_main_agents() {
    let world = World::new();
    world.model.script([
        say("I will ask for help.").and(subagent("the errand")),
        bash("touch first").route("the errand"),
        say("One more.").and(bash("touch second")).route("the errand"),
    ]);
    let mut editor = world.editor();
    editor.start_turn("go");
    for note in [None, Some("One more.")] {
        let pending = editor.pending("command");
        assert_eq!(editor.review(&pending).approval.model_note.as_deref(), note);
        editor.approve(&pending);
    }
    editor.finish_turn();
}

#[test]
fn searches_subagents_and_the_agents_own_refusals_are_named() {
    let world = world_with("src/a.rs", "needle\n");
    claude_settings(&world, json!({ "permissions": { "deny": ["Bash(make deploy:*)"] } }));
    world.model.script([
        tool("Grep", json!({ "pattern": "needle", "path": "src" }))
            .and(tool("Glob", json!({ "pattern": "**/*.rs" }))),
        bash("make deploy"),
        subagent("the errand"),
        say("Reading it.").and(read("src/a.rs")).route("the errand"),
        say("It has a needle.").route("the errand"),
    ]);
    let mut editor = world.editor();
    editor.turn("go");
    let items = editor.transcript();
    let texts = |within| {
        Vec::from_iter(items.iter().filter(|it| it.within == within).map(|it| &*it.text)).join("\n")
    };
    assert_has!(
        texts(None),
        "Search src for needle",
        "List **/*.rs in the workspace",
        "own rules refused Bash make deploy"
    );
    let head = items.iter().find(|it| it.role == Some(ItemRole::Subagent)).unwrap();
    assert_eq!(
        (&*head.text, head.tool.as_ref().unwrap().state),
        ("Subagent: Help out", ToolState::Done)
    );
    assert_eq!(texts(None).matches("Help out").count(), 1);
    assert_eq!(texts(Some(head.id)), "Reading it.\nRead src/a.rs\nIt has a needle.");
    assert_has!(
        cli(&world, &["export"]),
        "**Subagent: Help out**: done\n\n> Reading it.\n\n> **Read src/a.rs**"
    );

    let search = editor.asks("tool", tool("WebSearch", json!({ "query": "rust needles" })));
    assert_has!(search.diagnostic.message, "WebSearch: rust needles");
}

#[test]
fn a_task_list_is_one_item_that_changes() {
    let world = World::new();
    let create = |subject| tool("TaskCreate", json!({ "subject": subject, "description": "" }));
    let update = |id, status| tool("TaskUpdate", json!({ "taskId": id, "status": status }));
    world.model.script([
        create("Read"),
        create("Fix"),
        create("Test"),
        update("1", "completed"),
        update("2", "in_progress"),
    ]);
    let mut editor = world.editor();
    editor.turn(json!({ "prompt": "go", "model": "claude-sonnet-4-5" }));
    let texts = Vec::from_iter(editor.transcript().into_iter().map(|it| it.text));
    assert_eq!(texts, ["go", "[x] Read\n[>] Fix\n[ ] Test", "done"]);
    let states = Vec::from_iter(editor.conversation().tasks.iter().map(|it| it.state));
    assert_eq!(states, [TaskState::Done, TaskState::Active, TaskState::Pending]);
}

#[test]
fn a_context_that_is_nearly_full_offers_to_compact() {
    let world = World::new();
    world.model.script([Reply { input_tokens: Some(162_000), ..say("Long.") }]);
    let mut editor = world.editor();
    editor.turn(json!({ "prompt": "go", "model": "claude-sonnet-4-5" }));
    assert_has!(editor.notice("context").message, "81% full");
    assert_eq!(
        editor.conversation().context.map(|it| (it.used, it.size)),
        Some((162_000, 200_000))
    );
    editor.pick(&editor.offered_by("context", "Compact"));
    editor.finish_turn();
    editor.item("a note", |it| it.text.contains("summarised its context"));
    eventually("the gauge to fall", || {
        editor.conversation().context.is_some_and(|it| !it.near_limit)
    });
}

#[test]
fn a_swapped_model_and_a_failed_server_are_said_once() {
    let world = World::new();
    world.write(
        in_home(&world, ".claude.json"),
        json!({ "mcpServers": { "tickets": { "command": "/bin/false" } } }).to_string(),
    );
    let other = Reply { model: Some("claude-haiku-4-5".into()), ..say("Hello.") };
    world.model.script([say("Hi."), other.clone(), other]);
    let mut editor = world.editor();
    (0..3).for_each(|_| editor.turn("go"));
    let notices = Vec::from_iter(
        editor.transcript().into_iter().filter(|it| it.kind == ItemKind::Notice).map(|it| it.text),
    );
    assert_eq!(notices.len(), 2, "{notices:?}");
    assert_has!(
        notices.join(" "),
        "`tickets` did not start",
        "claude-haiku-4-5 is answering in place of"
    );
}

#[test]
fn the_agents_own_commands_change_the_view() {
    let world = World::new();
    let mut editor = world.editor();
    editor.turn(json!({ "prompt": "hello", "mode": "plan" }));
    let agent = editor.agent();
    for command in ["/model sonnet", "/rename The parser", "/clear", "go"] {
        editor.turn(command);
    }
    let Conversation { model, title, .. } = editor.conversation();
    assert_eq!((model.as_deref(), &*title), (Some("sonnet"), "The parser"));
    assert_has!(world.model.loop_requests().pop().unwrap().body["model"], "sonnet");
    assert_eq!(editor.agent().pid, agent.pid);
    editor.item("a note", |it| it.text.contains("has forgotten everything above"));

    editor.command::<Value>(CONFIGURE, json!({ "agent": "codex" }));
    assert_eq!(editor.conversation().mode, Mode::Plan);
}

#[test]
fn a_failed_turn_is_marked_and_can_be_tried_again() {
    let world = World::new();
    world.model.script([Reply::error(400).sticky()]);
    let mut editor = world.editor();
    editor.turn("go");
    assert_eq!(editor.transcript().pop().unwrap().role, Some(ItemRole::Failure));
    world.model.clear_script();
    editor.pick(&editor.offered_by("failed", "Try again"));
    editor.finish_turn();
    assert_eq!(editor.conversation().outcome, Some(TurnOutcome::Completed));
}
