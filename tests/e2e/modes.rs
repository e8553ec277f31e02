//! The `plan` and `dangerous` modes, and the ceiling above them.

use crate::support::*;

const RAISED: &str = "[agents.claude]\nmax_permission_mode = \"dangerous\"";

as_every_user!(
    a_mode_above_the_ceiling_is_journalled_and_refused_before_anything_launches,
    the_dangerous_mode_drops_prompts_and_the_sandbox_but_keeps_the_floor_and_undo,
    the_plan_mode_only_reads_until_its_plan_is_approved,
);

fn a_mode_above_the_ceiling_is_journalled_and_refused_before_anything_launches(world: World) {
    let initialization =
        InitializationOptions { mode: Some(Mode::Dangerous), ..Default::default() };
    let by_setting = Client::start(&world, Options { initialization, ..Options::default() });
    let by_request = world.editor();
    for (editor, command, argument) in [
        (&by_setting, START_TURN, json!("go")),
        (&by_setting, WARM_UP, json!({})),
        (&by_request, START_TURN, json!({ "prompt": "go", "mode": "dangerous" })),
        (&by_request, CONFIGURE, json!({ "mode": "dangerous" })),
    ] {
        assert_has!(editor.refused(command, argument).message, "max_permission_mode");
        assert!(!process::below(editor.pid()).iter().any(|process| process.is("claude")));
    }
    assert_has!(cli(&world, &["log"]), "dangerous", "max_permission_mode");
    assert!(world.model.requests().is_empty());
}

#[test]
fn a_models_arguments_cannot_raise_the_mode() {
    let world = World::new();
    let errand = json!({ "description": "Help", "prompt": "an errand", "subagent_type": "general-purpose", "mode": "bypassPermissions" });
    let mut editor = world.editor();
    world.model.script([bash("touch marker").route("an errand")]);
    assert_has!(editor.unasked(tool("Agent", errand)).text, "max_permission_mode");
    assert!(!world.exists("marker"));
}

#[test]
fn lowering_the_ceiling_stops_a_dangerous_conversation_at_its_next_turn() {
    let world = World::new();
    world.configure(RAISED);
    let mut editor = world.editor();
    editor.turn(json!({ "prompt": "go", "mode": "dangerous" }));
    world.configure("");
    assert_has!(editor.refused(START_TURN, "go on").message, "max_permission_mode");
}

fn the_dangerous_mode_drops_prompts_and_the_sandbox_but_keeps_the_floor_and_undo(world: World) {
    world.configure(RAISED);
    world.commit();
    world.model.script([
        write("new.txt", "x\n"),
        bash("touch ~/marker made"),
        bash("touch floor; git push --force"),
    ]);
    let mut editor = world.editor();
    editor.turn(json!({ "prompt": "go", "mode": "dangerous" }));

    assert_eq!(editor.tool_states(), [ToolState::Done, ToolState::Done, ToolState::Refused]);
    assert!(
        world.exists("new.txt")
            && world.exists(in_home(&world, "marker"))
            && !world.exists("floor")
    );
    assert_has!(cli(&world, &["log"]), "touch ~/marker", "dangerous");
    editor.command::<Reverted>(UNDO, json!({ "concerns": "overwrite" }));
    assert!(!world.exists("new.txt") && !world.exists("made"));
}

/// The CLI shows the user its plan file, which it has named to the model.
pub fn plan(world: &World, text: &str) -> [Reply; 2] {
    let told = world.model.told();
    let file =
        told.split_whitespace().find(|word| word.contains("/.claude/plans/")).expect("a plan file");
    [write(file, text), tool("ExitPlanMode", json!({}))]
}

fn the_plan_mode_only_reads_until_its_plan_is_approved(world: World) {
    world.write("notes.txt", "old\n");
    let change = edit("notes.txt", "old", "new");
    world.model.script([read("notes.txt"), change.clone(), bash("touch marker")]);
    let mut editor = world.editor();
    editor.turn(json!({ "prompt": "go", "mode": "plan" }));
    assert_eq!(editor.tool_states(), [ToolState::Done, ToolState::Refused, ToolState::Refused]);

    world.model.script([plan(&world, "Rush it"), plan(&world, "Take care")].concat());
    world.model.script([change]);
    editor.start_turn("Plan it");
    let first = editor.pending("plan");
    assert_has!(world.read(&first.path), "Rush it");
    editor.reject(&first, "Too hasty");
    let second = editor.pending("plan");
    assert_has!(world.model.told(), "Too hasty");
    assert_eq!(editor.conversation().mode, Mode::Plan);

    editor.command::<()>(
        APPROVE,
        Decision { text: Some("Take great care".into()), ..editor.decision(&second, APPROVE) },
    );
    let pending = editor.pending("edit");
    assert_has!(world.model.told(), "Take great care");
    assert_eq!(
        (editor.conversation().mode, world.read("notes.txt")),
        (Mode::Confirm, "old\n".into())
    );
    editor.approve(&pending);
    editor.finish_turn();
    assert!(world.read("notes.txt") == "new\n" && !world.exists("marker"));
}

#[test]
fn planning_is_turned_on_and_off_during_a_turn() {
    let world = World::new();
    let mut editor = world.editor();
    let steps =
        [bash("touch one"), write("a.txt", "a\n"), bash("python3 -c 1"), write("b.txt", "b\n")];
    world.model.script(steps);
    editor.start_turn("go");
    for mode in ["plan", "confirm"] {
        let command = editor.pending("command");
        editor.command::<Value>(CONFIGURE, json!({ "mode": mode }));
        editor.approve(&command);
    }
    editor.approve_next("edit");
    editor.finish_turn();
    assert_eq!(["one", "a.txt", "b.txt"].map(|it| world.exists(it)), [true, false, true]);
    assert_eq!(editor.conversation().turns, 1);
}

#[test]
fn a_turn_goes_on_in_a_draft_from_the_edit_that_waits() {
    let world = World::new();
    let mut editor = world.editor();
    editor.asks("edit", write("a.txt", "a\n"));
    world.model.script([write("a.txt", "a\n"), bash("touch b.txt")]);
    editor.command::<Value>(CONFIGURE, json!({ "mode": "draft" }));
    assert_has!(crate::drafts::whole(&editor).title, "Draft of 2 files");
    assert_has!(world.model.told(), "Go on from where you were");
    assert!(!world.exists("a.txt"));
}

#[test]
fn leaving_the_dangerous_mode_lets_a_command_finish_and_asks_about_the_next() {
    let world = World::new();
    world.configure(RAISED);
    let first = format!("touch began; {}; touch ended", until("go"));
    // The agent that is being stopped may still fetch one reply.
    world.model.script([&first, "touch unasked", "touch asked", "touch asked"].map(bash));
    let editor = world.editor();
    editor.start_turn(json!({ "prompt": "go", "mode": "dangerous" }));
    eventually("the command", || world.exists("began"));
    editor.command::<Value>(CONFIGURE, json!({ "mode": "confirm" }));
    world.write("go", "");
    let command = editor.wait("a question", |seen| seen.pending().next());
    assert_has!(command.diagnostic.message, "touch asked");
    assert_eq!(["ended", "unasked"].map(|it| world.exists(it)), [true, false]);
}
