//! A prompt that is sent during a turn shows whether the model has it, and is never lost.

use crate::support::*;

fn steer(editor: &Client, text: &str) -> u64 {
    editor.start_turn(text);
    in_state(editor, text, Delivery::Waiting)
}

#[track_caller]
fn in_state(editor: &Client, text: &str, delivery: Delivery) -> u64 {
    editor
        .item(&format!("{text:?} to be {delivery:?}"), |it| {
            it.text == text && it.delivery == Some(delivery)
        })
        .id
}

#[test]
fn it_waits_until_the_next_step_and_can_be_withdrawn_until_then() {
    let world = World::new();
    let mut editor = world.editor();
    world.model.script([bash("touch one")]);
    let first = editor.asks("command", bash("touch two"));
    let (kept, regretted) = (steer(&editor, "use tabs"), steer(&editor, "use spaces"));
    editor.command::<()>(WITHDRAW, json!({ "item": regretted }));
    in_state(&editor, "use spaces", Delivery::Withdrawn);
    editor.approve(&first);
    let second = editor.pending("command");
    in_state(&editor, "use tabs", Delivery::Delivered);
    assert_has!(editor.refused(WITHDRAW, json!({ "item": kept })).message, "already reached");
    editor.approve(&second);
    editor.finish_turn();
    assert_has!(world.model.told(), "use tabs");
    assert_lacks!(world.model.told(), "use spaces");
}

#[test]
fn after_an_interrupt_it_goes_with_the_next_prompt_even_after_a_restart() {
    for restarts in [false, true] {
        let world = world_with("hosts.txt", "the-prod-host\n");
        let mut editor = world.editor();
        editor.asks("command", bash("touch one"));
        steer(&editor, "never touch prod @hosts.txt");
        let regretted = steer(&editor, "use spaces");
        editor.command::<()>(INTERRUPT, ());
        editor.finish_turn();
        editor.command::<()>(WITHDRAW, json!({ "item": regretted }));
        if restarts {
            drop(editor);
            editor = world.editor();
            editor.command::<Value>(RESUME, ());
        }
        let deliveries =
            |editor: &Client| Vec::from_iter(editor.transcript().iter().flat_map(|it| it.delivery));
        assert_eq!(deliveries(&editor), [Delivery::Waiting, Delivery::Withdrawn]);

        editor.turn("go on");
        assert_eq!(world.model.told().matches("never touch prod").count(), 1);
        assert_has!(world.model.told(), "the-prod-host");
        assert_lacks!(world.model.told(), "use spaces");
        assert_eq!(deliveries(&editor), [Delivery::Delivered, Delivery::Withdrawn]);
    }
}

#[test]
fn earlier_prompts_are_listed_across_conversations() {
    let world = World::new();
    let mut editor = world.editor();
    ["one", "two", "one"].into_iter().for_each(|prompt| editor.turn(prompt));
    editor.command::<Value>(NEW_CONVERSATION, ());
    editor.turn("three");
    assert_eq!(editor.call::<Vec<String>>(PROMPTS, json!({})), ["three", "one", "two"]);
}

#[test]
fn a_folder_is_mentioned_by_its_names_and_a_mention_of_nothing_says_so() {
    let world = world_with("src/deep/a.rs", "the-contents\n");
    for file in ["src/built.o", "src/private/b.rs", "other.rs"] {
        world.write(file, "");
    }
    world.write(".gitignore", "*.o\n");
    world.commit();
    cli(&world, &["rules", "deny", "read", "src/private"]);
    let mut editor = world.editor();
    let completions: Completions = editor.call(COMPLETE, json!({ "text": "@srcdee" }));
    assert_eq!(completions.items[0].insert, "@src/deep/");
    let prompt = "Compare @src with @src/gone.rs, and keep @override";
    let previews: Vec<AttachmentPreview> = editor.call(CONTEXT, json!({ "prompt": prompt }));
    let shown = Vec::from_iter(previews.iter().map(|it| (&*it.label, it.withheld.is_some())));
    assert_eq!(shown, [("src", false), ("@src/gone.rs", true)]);

    editor.turn(prompt);
    assert_has!(world.model.told(), "src/deep/a.rs");
    assert_lacks!(world.model.told(), "the-contents", "built.o", "private/b.rs", "other.rs");
    editor.item("a note", |it| it.text.contains("No file or folder is called src/gone.rs"));
}

#[test]
fn a_rewind_gives_back_the_prompt_that_its_turn_carried() {
    let world = World::new();
    let mut editor = world.editor();
    editor.asks("command", bash("touch one"));
    steer(&editor, "keep the API");
    editor.command::<()>(INTERRUPT, ());
    editor.finish_turn();
    editor.turn("go on");
    let rewound: Rewound = editor.command(REWIND, json!({ "turn": 2 }));
    assert_eq!(rewound.prompt, "keep the API\n\ngo on");
}

/// Makes `claude` fail as it starts, until what this returns is called.
fn break_claude(world: &World) -> impl FnOnce() + use<> {
    let (claude, real) = (world.bin.join("claude"), world.bin.join("real"));
    std::fs::rename(&claude, &real).unwrap();
    world.write_program(&claude, "sleep 1; exit 1");
    move || std::fs::rename(real, claude).unwrap()
}

#[test]
fn trying_again_sends_the_task_that_an_agent_which_failed_to_start_never_got() {
    let world = World::new();
    let mend = break_claude(&world);
    let mut editor = world.editor();
    world.write("zoo.txt", "two tusks\n");
    editor.turn("Count the walruses in @zoo.txt");
    mend();
    editor.pick(&editor.offered_by("failed", "Try again"));
    editor.finish_turn();
    assert_eq!(world.model.told().matches("Count the walruses").count(), 1);
    assert_has!(world.model.told(), "two tusks");
}

#[test]
fn trying_again_sends_a_slash_command_that_the_agent_never_got() {
    let world = World::new();
    let mend = break_claude(&world);
    world.write(world.home.join(".claude/commands/count.md"), "Count the $ARGUMENTS");
    let mut editor = world.editor();
    editor.turn("/count walruses");
    mend();
    editor.pick(&editor.offered_by("failed", "Try again"));
    editor.finish_turn();
    assert_has!(world.model.told(), "Count the walruses");
}
