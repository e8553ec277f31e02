//! Starting, following, steering and stopping a turn.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use lsp_types::{Position, Range};

use crate::support::*;

#[test]
fn text_and_tool_activity_stream_to_an_extension() {
    let world = world_with("notes.txt", "content\n");
    world.model.script([say("Let me look, café 🙂.").and(read("notes.txt")), say("All read.")]);
    let mut editor = world.extension();
    editor.turn("What is in the notes?");

    let streamed: Vec<_> = editor.seen().deltas.iter().map(|delta| delta.text.clone()).collect();
    assert_eq!(streamed.concat(), "Let me look, café 🙂.All read.");
    let tool = editor
        .seen()
        .items
        .iter()
        .rev()
        .find_map(|update| update.item.tool.clone())
        .expect("a tool call");
    assert_eq!(tool.state, ToolState::Done);
    let kinds: Vec<_> = editor.transcript().iter().map(|item| item.kind).collect();
    assert_eq!(kinds, [ItemKind::Prompt, ItemKind::Text, ItemKind::Tool, ItemKind::Text]);

    let Conversation { activity, outcome, usage, .. } = editor.conversation();
    assert_eq!((activity, outcome), (Activity::Idle, Some(TurnOutcome::Completed)));
    assert_eq!((usage.input_tokens, usage.output_tokens), (200, 40));
    assert!(usage.cost_usd > Some(0.0));
}

#[test]
fn a_plain_editor_gets_progress_and_a_transcript_that_it_can_open() {
    let world = World::new();
    world.model.script([say("Forty-two.")]);
    let mut editor = world.editor();
    editor.turn("What is the answer?");
    assert_eq!(editor.seen().turns_begun, 1);

    let document: DocumentRef = editor.command(SHOW, json!({ "what": "transcript" }));
    let shown =
        editor.wait("the transcript to be shown", |seen| seen.shown_documents.first().cloned());
    assert_eq!(shown, path_of(&document.uri));
    assert_has!(world.read(shown), "What is the answer?", "Forty-two.");
}

#[test]
fn a_comment_for_the_agent_offers_to_start_a_turn() {
    let world = world_with("lib.rs", "fn add() {}\n// agent: add tests\n");
    let mut editor = world.editor();
    editor.open("lib.rs");
    let on_line = |line| {
        let cursor = Position::new(line, 3);
        editor.actions_at("lib.rs", Range::new(cursor, cursor), json!({ "diagnostics": [] }))
    };
    assert!(!offers(&on_line(0), START_TURN));

    editor.pick(
        on_line(1)
            .iter()
            .find(|action| action.command == START_TURN)
            .expect("an action on the comment"),
    );
    editor.finish_turn();
    assert_has!(world.model.told(), "add tests", "lib.rs");
}

#[test]
fn a_second_prompt_continues_the_conversation_and_a_new_one_starts_afresh() {
    let world = World::new();
    let mut editor = world.editor();
    editor.turn("Remember the walrus");
    editor.turn("And now?");
    assert_has!(world.model.told(), "Remember the walrus", "And now?");

    editor.command::<Value>(NEW_CONVERSATION, ());
    editor.turn("Hello again");
    assert_lacks!(world.model.told(), "walrus");
}

#[test]
fn interrupt_withdraws_approvals_stops_commands_and_keeps_the_conversation() {
    let world = World::new();
    world.model.script([write("new.txt", "x\n")]);
    let mut editor = world.editor();
    editor.start_turn("Remember the walrus");
    let pending = editor.pending("edit");
    let late = editor.decision(&pending, APPROVE);
    editor.command::<()>(INTERRUPT, ());
    editor.finish_turn();
    editor.gone(&pending);
    editor.refused(APPROVE, late);
    assert!(!world.exists("new.txt"));
    assert_eq!(editor.conversation().outcome, Some(TurnOutcome::Interrupted));

    let command = editor.start_long_command();
    editor.command::<()>(INTERRUPT, ());
    editor.finish_turn();
    process::wait_until_ended(&command);

    editor.turn("Still there?");
    assert_has!(world.model.told(), "Remember the walrus", "Still there?");
    assert_eq!(editor.conversation().outcome, Some(TurnOutcome::Completed));
}

#[test]
fn an_interrupt_before_the_agent_has_started_still_stops_the_turn() {
    let world = World::new();
    world.model.script([say("Never finished").held()]);
    let mut editor = world.editor();
    editor.start_turn("go");
    editor.command::<()>(INTERRUPT, ());
    editor.finish_turn();
    assert_eq!(editor.conversation().outcome, Some(TurnOutcome::Interrupted));

    world.model.clear_script();
    editor.turn("Try again");
    assert_has!(world.model.told(), "Try again");
}

#[test]
fn a_message_sent_during_a_turn_steers_it() {
    let world = World::new();
    let mut editor = world.editor();
    let pending = editor.asks("command", bash("touch marker"));
    editor.start_turn("Use tabs, by the way");
    editor.approve(&pending);
    editor.finish_turn();

    assert_has!(world.model.told(), "Use tabs, by the way");
    assert_eq!(editor.conversation().turns, 1);
}

#[test]
fn the_model_can_be_changed_between_turns() {
    let world = World::new();
    let mut editor = world.editor();
    let model_asked =
        || world.model.loop_requests().pop().expect("a request").body["model"].to_string();
    editor.turn(json!({ "prompt": "go", "model": "haiku" }));
    assert_has!(model_asked(), "haiku");
    editor.command::<Value>(CONFIGURE, json!({ "model": "sonnet" }));
    editor.turn("go on");
    assert_has!(model_asked(), "sonnet");
}

#[test]
fn a_retry_is_shown_and_text_from_a_cut_stream_is_dropped() {
    let world = World::new();
    world.model.script([
        Reply::error(529),
        say("Half of a thought, lost").cut(),
        say("A whole thought."),
    ]);
    let mut editor = world.extension();
    editor.start_turn("go");
    let detail = editor.wait("a retry", |seen| seen.status.conversations.first()?.detail.clone());
    assert_has!(detail, "retry");
    editor.finish_turn();

    let texts = editor
        .transcript()
        .into_iter()
        .filter(|item| item.kind == ItemKind::Text)
        .map(|item| item.text);
    assert_eq!(texts.collect::<Vec<_>>(), ["A whole thought."]);
    assert_eq!(editor.conversation().detail, None);
}

#[test]
fn a_usage_limit_shows_when_it_resets_and_nothing_goes_on_by_itself() {
    let mut world = World::new();
    // Only a subscription login has usage limits.
    world.env.remove("ANTHROPIC_AUTH_TOKEN");
    world.set_env("CLAUDE_CODE_OAUTH_TOKEN", TOKEN);
    let reset =
        SystemTime::now().duration_since(UNIX_EPOCH).unwrap() + Duration::from_secs(3 * 3600);
    let limit = Reply::error(429)
        .header("anthropic-ratelimit-unified-status", "rejected")
        .header("anthropic-ratelimit-unified-representative-claim", "five_hour")
        .header("anthropic-ratelimit-unified-reset", &reset.as_secs().to_string());
    world.model.script([limit, bash("touch marker")]);
    let mut editor = world.editor();
    editor.turn("go");

    assert_has!(editor.message("limit"), "reset");
    let Conversation { activity, outcome, .. } = editor.conversation();
    assert_eq!((activity, outcome), (Activity::Idle, Some(TurnOutcome::Failed)));
    assert_eq!(world.model.loop_requests().len(), 1);
}

/// Leaves a command in the background that ends, and so wakes the agent, when the file `go` appears.
fn leave_a_background_command(editor: &mut Client) {
    let command = "while ! test -e go; do sleep 0.1; done; touch late";
    editor.play([tool("Bash", json!({ "command": command, "run_in_background": true }))]);
}

#[test]
fn a_background_command_wakes_the_agent_into_a_turn_that_meets_the_gate() {
    let world = World::new();
    let mut editor = world.editor();
    leave_a_background_command(&mut editor);
    world.model.script([write("new.txt", "x\n")]);
    world.write("go", "");

    editor.approve_next("edit");
    editor.finish_turn();
    assert_eq!(editor.conversation().turns, 2);
    let first: Changes = editor.call(CHANGES, json!({ "turn": 1 }));
    assert!(first.files.iter().any(|file| file.path == "late"), "{first:?}");
}

#[test]
fn an_agent_that_wakes_after_the_mode_changed_is_stopped() {
    let world = World::new();
    let mut editor = world.editor();
    leave_a_background_command(&mut editor);
    editor.command::<Value>(CONFIGURE, json!({ "mode": "draft" }));
    world.model.script([write("new.txt", "x\n")]);
    world.write("go", "");

    eventually("the command to end", || world.exists("late"));
    // Nothing is to happen, so there is nothing to wait for.
    std::thread::sleep(Duration::from_secs(2));
    assert_eq!(editor.conversation().turns, 1);
    assert!(!world.exists("new.txt"));
}
