//! A rewind takes back files and the model's memory together, and a fork takes back only the memory.

use std::path::Path;

use lsp_types::{Position, Range};

use crate::support::*;

on_every_machine!(
    two_turns_go_back_in_one_review_and_the_journal_keeps_them,
    the_notice_of_an_undo_outlasts_a_slash_command,
);

const AFRESH: &str = "its transcript so far";

/// All that the model is sent with a new prompt, its own words included.
fn memory(editor: &mut Client) -> String {
    editor.turn("What do you remember?");
    editor.world.model.loop_requests().pop().unwrap().body["messages"].to_string()
}

/// Plays a turn for each word, which adds it to `list.txt` and makes a file of that name.
fn grow(editor: &mut Client, words: &[&str]) {
    for word in words {
        let command = format!("echo {word} >> list.txt; touch {word}");
        editor.world.model.script([bash(&command), say(&format!("Added {word}"))]);
        editor.start_turn(format!("Add {word}"));
        editor.approve_all();
    }
}

#[track_caller]
fn rewind(editor: &Client, turn: u32) -> Rewound {
    editor.command(REWIND, json!({ "turn": turn }))
}

fn actions_on(editor: &Client, page: &Path, line: u32) -> Vec<OfferedAction> {
    let at = Position::new(line, 0);
    editor.actions_at(page, Range::new(at, at), json!({ "diagnostics": [] }))
}

fn prompts(editor: &Client) -> Vec<(u32, String)> {
    let prompts = editor.transcript().into_iter().filter(|item| item.kind == ItemKind::Prompt);
    prompts.map(|item| (item.turn, item.text)).collect()
}

fn edit_journal(world: &World, edit: impl Fn(Vec<&str>) -> Vec<&str>) {
    let journal = journals(world).remove(0);
    let text = world.read(&journal);
    world.write(journal, edit(text.lines().collect()).join("\n") + "\n");
}

fn two_turns_go_back_in_one_review_and_the_journal_keeps_them(world: World) {
    let mut editor = world.extension();
    grow(&mut editor, &["apple"]);
    let before = world.files(".");
    grow(&mut editor, &["banana", "cherry"]);
    let after = world.files(".");

    let preview: Changes = editor.call(CHANGES, json!({ "preview": "rewind", "turn": 2 }));
    let paths: Vec<_> = preview.files.iter().map(|file| &file.path).collect();
    assert_eq!(paths, ["banana", "cherry", "list.txt"]);
    assert_eq!(world.files("."), after);

    let rewound = rewind(&editor, 2);
    assert_eq!((&*rewound.prompt, rewound.files.restored.len()), ("Add banana", 3));
    assert_eq!(world.files("."), before);
    assert_eq!(world.read(&journals(&world)[0]).matches("revert_started").count(), 1);
    let memory = memory(&mut editor);
    assert_has!(memory, "Add apple", "Added apple");
    assert_lacks!(memory, "banana", "cherry", AFRESH);

    assert_eq!(prompts(&editor), [(1, "Add apple".into()), (4, "What do you remember?".into())]);
    let page: Transcript = editor.call(TRANSCRIPT, json!({ "limit": 4 }));
    assert_eq!((&*page.items[0].text, page.more), ("Added apple", true));
    let export: DocumentRef = editor.command(EXPORT, ());
    assert_has!(
        world.read(path_of(&export.uri)),
        "Turn 1: you\n",
        "Turn 3: you (rewound)",
        "Added cherry"
    );
    assert_has!(cli(&world, &["log"]), "Add cherry", "Rewound to before turn 2");
}

#[test]
fn a_rewind_follows_another_and_reaches_the_first_turn() {
    let world = World::new();
    let mut editor = world.extension();
    grow(&mut editor, &["apple", "banana", "cherry"]);
    rewind(&editor, 3);
    grow(&mut editor, &["damson"]);
    assert_eq!(rewind(&editor, 4).prompt, "Add damson");
    rewind(&editor, 2);
    assert_eq!(world.shell("ls; cat list.txt"), "apple\nlist.txt\napple\n");
    let second = memory(&mut editor);
    assert_has!(second, "Added apple");
    assert_lacks!(second, "banana", "cherry", "damson", AFRESH);

    assert_eq!(rewind(&editor, 1).prompt, "Add apple");
    assert_eq!(world.shell("ls"), "");
    assert_lacks!(memory(&mut editor), "apple", AFRESH);
}

#[test]
fn a_turn_that_changed_nothing_gives_back_its_prompts_and_attachments() {
    let world = world_with("notes.txt", lines(&[]));
    let mut editor = world.extension();
    editor.turn("Think of apple");
    let selection = json!({ "kind": "selection", "uri": world.uri("notes.txt"), "lines": { "start": 2, "end": 4 } });
    let pasted =
        json!({ "kind": "image", "data": "R0lGODlhAQABAAAAACH5BAEKAAEALAAAAAABAAEAAAICTAEAOw==" });
    world.model.script([bash("touch never")]);
    editor.start_turn(json!({ "prompt": "Think of banana", "attachments": [selection, pasted] }));
    let pending = editor.pending("command");
    assert_has!(editor.refused(REWIND, json!({ "turn": 1 })).message, "A turn is running");
    editor.start_turn("And of cherry");
    editor.reject(&pending, "No");
    editor.finish_turn();

    let Rewound { files, prompt, attachments, .. } = rewind(&editor, 2);
    assert_eq!(prompt, "Think of banana\n\nAnd of cherry");
    assert_has!(files.message, "paste them again");
    assert_eq!(attachments.len(), 1);
    editor.turn(json!({ "prompt": "Again", "attachments": attachments }));
    assert_has!(world.model.told(), "Think of apple", "line 2\nline 3");
    assert_lacks!(world.model.told(), "banana", "cherry");
}

#[test]
fn a_turn_that_was_interrupted_is_a_place_to_go_back_to() {
    let world = World::new();
    let mut editor = world.extension();
    editor.asks("command", bash("touch apple"));
    editor.command::<Value>(INTERRUPT, ());
    editor.finish_turn();
    editor.turn("Think of banana");
    rewind(&editor, 2);
    let memory = memory(&mut editor);
    assert_has!(memory, "touch apple");
    assert_lacks!(memory, "banana", AFRESH);
}

#[test]
fn the_model_hears_of_an_undo_that_outlasts_a_rewind_and_of_no_other() {
    let world = World::new();
    let mut editor = world.extension();
    grow(&mut editor, &["apple", "banana"]);
    editor.command::<Value>(UNDO, ());
    assert_eq!(editor.conversation().changed, Some(ChangedTurn { turn: 2, undone: true }));
    editor.command::<Value>(UNDO, ());
    editor.turn("Think of cherry");

    assert!(rewind(&editor, 2).files.restored.is_empty());
    let memory = memory(&mut editor);
    assert_has!(memory, "undid your changes of turn 1");
    assert_lacks!(memory, "banana", "cherry");
}

fn the_notice_of_an_undo_outlasts_a_slash_command(world: World) {
    let mut editor = world.extension();
    for command in ["/usage", "/compact"] {
        grow(&mut editor, &[&command[1..]]);
        editor.command::<Value>(UNDO, ());
        let turn = editor.conversation().turns;
        editor.turn(command);
        assert_has!(memory(&mut editor), format!("undid your changes of turn {turn}"));
    }
}

#[test]
fn redo_brings_back_the_files_of_a_whole_rewind_and_not_the_memory() {
    let world = World::new();
    let mut editor = world.extension();
    grow(&mut editor, &["apple"]);
    let before = world.files(".");
    grow(&mut editor, &["banana", "cherry"]);
    let after = world.files(".");
    rewind(&editor, 2);
    assert_eq!(editor.conversation().changed, Some(ChangedTurn { turn: 1, undone: false }));

    editor.command::<Reverted>(REDO, ());
    assert_eq!(world.files("."), after);
    let memory = memory(&mut editor);
    assert_has!(memory, "The user changed banana, cherry, list.txt");
    assert_lacks!(memory, "Add banana");
    editor.command::<Reverted>(UNDO, ());
    assert_eq!(world.files("."), before);
}

#[test]
fn commits_go_back_with_the_files() {
    let world = world_with("notes.txt", "old\n");
    world.commit();
    let state = || world.shell("git log --all --format=%D%H; git status --short; ls");
    let before = state();
    let mut editor = world.extension();
    editor.run(
        "git checkout -q -b fix && mkdir d && echo x > d/a && git add . && git commit -qm One",
    );
    editor.run("echo new > notes.txt && git commit -qam Two");

    let preview: Changes = editor.call(CHANGES, json!({ "preview": "rewind", "turn": 1 }));
    assert_has!(preview.git.join("\n"), "branch fix removed");
    rewind(&editor, 1);
    assert_eq!(state(), before);
}

#[test]
fn a_rewind_that_asks_leaves_the_files_and_the_memory_until_it_is_answered() {
    let world = World::new();
    let mut editor = world.extension();
    grow(&mut editor, &["apple", "banana"]);
    world.write("list.txt", "apple\nmine\n");
    let before = world.files(".");

    let refusal = editor.refused(REWIND, json!({ "turn": 2 }));
    assert_eq!(
        (&refusal.data["problem"], &refusal.data["onlyLosses"]),
        (&json!("undoConcerns"), &json!(false))
    );
    assert_eq!(world.files("."), before);
    assert_has!(memory(&mut editor), "Added banana");

    editor.command::<Rewound>(REWIND, json!({ "turn": 2, "concerns": "skip" }));
    assert_eq!(world.shell("ls; cat list.txt"), "apple\nlist.txt\napple\nmine\n");
    let memory = memory(&mut editor);
    assert_has!(memory, "These keep changes from them: list.txt");
    assert_lacks!(memory, "banana");
}

#[test]
fn what_cannot_be_restored_is_named_before_an_undo_or_a_rewind_writes() {
    for command in [UNDO, REWIND] {
        let world = world_with("notes", "old\n");
        world.write("other", "old\n");
        let mut editor = world.extension();
        editor.run("rm notes; echo new > other");
        world.write("notes/mine.txt", "in the way\n");

        let refusal = editor.refused(command, json!({ "turn": 1 }));
        assert_has!(refusal.message, "Nothing was written", "cannot restore notes");
        assert_eq!((&refusal.data["onlyLosses"], &*world.read("other")), (&json!(true), "new\n"));
        let done: Reverted = editor.command(command, json!({ "turn": 1, "concerns": "skip" }));
        assert_eq!((done.restored, done.left.len()), (vec!["other".to_owned()], 1));
    }
}

#[test]
fn a_background_command_is_stopped_once_the_user_agrees() {
    let world = World::new();
    let mut editor = world.extension();
    let command = "echo x > started; tail -f /dev/null";
    editor.play([tool("Bash", json!({ "command": command, "run_in_background": true }))]);
    let runs = || process::below(editor.pid()).iter().any(|process| process.is("tail"));
    eventually("the command to start", runs);

    assert_has!(editor.refused(REWIND, json!({ "turn": 1 })).message, "running in the background");
    assert!(runs());
    editor.command::<Rewound>(REWIND, json!({ "turn": 1, "concerns": "skip" }));
    assert!(!world.exists("started"));
    eventually("the command to end", || !runs());
}

#[test]
fn a_kill_takes_back_both_files_and_memory_or_neither() {
    for (last_lost, goes_back) in [("revert_finished", true), ("revert_started", false)] {
        let world = World::new();
        let mut editor = world.extension();
        grow(&mut editor, &["apple", "banana"]);
        rewind(&editor, 2);
        editor.kill();
        // As the kill would have left things, before the first write.
        edit_journal(&world, |lines| {
            lines.into_iter().take_while(|it| !it.contains(last_lost)).collect()
        });
        world.shell("echo banana >> list.txt; touch banana");

        let mut editor = world.extension();
        editor.command::<Value>(RESUME, ());
        assert_eq!(world.exists("banana"), !goes_back);
        let memory = memory(&mut editor);
        assert_has!(memory, "Added apple");
        assert_eq!(memory.contains("banana"), !goes_back);
    }
}

#[test]
fn a_journal_with_no_places_in_the_agents_session_goes_back_by_its_transcript() {
    let world = World::new();
    let mut editor = world.extension();
    grow(&mut editor, &["apple", "banana"]);
    editor.kill();
    edit_journal(&world, |lines| {
        lines.into_iter().filter(|it| !it.contains("agent_reached")).collect()
    });

    let mut editor = world.extension();
    assert_eq!(rewind(&editor, 2).prompt, "Add banana");
    editor.turn("/usage");
    let memory = memory(&mut editor);
    assert_has!(memory, AFRESH, "User: Add apple", "You: Added apple");
    assert_lacks!(memory, "banana");
}

#[test]
fn an_agent_that_has_lost_its_session_goes_back_by_the_transcript() {
    let world = World::new();
    let mut editor = world.extension();
    grow(&mut editor, &["apple", "banana"]);
    rewind(&editor, 2);
    world.shell(&format!("rm -r '{}'", in_home(&world, ".claude/projects")));
    let memory = memory(&mut editor);
    assert_has!(memory, AFRESH, "You: Added apple");
    assert_lacks!(memory, "banana");
    assert_has!(json!(editor.transcript()), "starts afresh with the transcript");
}

#[test]
fn a_rewind_goes_to_either_side_of_a_compaction() {
    let world = World::new();
    let mut editor = world.extension();
    grow(&mut editor, &["apple", "banana"]);
    world.model.script([say("<summary>Some fruit so far</summary>")]);
    editor.turn("/compact");
    grow(&mut editor, &["cherry"]);

    rewind(&editor, 4);
    let compacted = memory(&mut editor);
    assert_has!(compacted, "Some fruit so far");
    assert_lacks!(compacted, "cherry", AFRESH);

    rewind(&editor, 2);
    let memory = memory(&mut editor);
    assert_has!(memory, "Added apple");
    assert_lacks!(memory, "banana", "Some fruit so far", AFRESH);
}

#[test]
fn a_rewind_does_not_bring_back_what_was_cleared() {
    let world = World::new();
    let mut editor = world.extension();
    for prompt in ["Think of apple", "/clear", "Think of banana"] {
        editor.turn(prompt);
    }
    rewind(&editor, 3);
    assert_lacks!(memory(&mut editor), "apple", "banana");
    rewind(&editor, 2);
    assert_has!(memory(&mut editor), "apple");
}

#[test]
fn a_fork_leaves_the_files_and_the_original_and_can_be_rewound_itself() {
    let world = World::new();
    let mut editor = world.extension();
    grow(&mut editor, &["apple", "banana"]);
    let (original, files) = (editor.conversation().id, world.files("."));

    let forked: Rewound = editor.command(FORK, json!({ "turn": 2 }));
    assert_eq!((&*forked.prompt, &forked.conversation), ("Add banana", &editor.conversation().id));
    assert_ne!(forked.conversation, original);
    assert_eq!(world.files("."), files);
    assert_eq!(prompts(&editor), [(1, "Add apple".into())]);
    editor.command::<Value>(DELETE, &original);
    editor.kill();

    let mut editor = world.extension();
    editor.command::<Value>(RESUME, ());
    assert_eq!(editor.conversation().title, "Add apple (fork)");
    let memory = memory(&mut editor);
    assert_has!(memory, "Added apple", "files may have changed");
    assert_lacks!(memory, "banana", AFRESH);
    editor.command::<Rewound>(REWIND, json!({ "turn": 1, "concerns": "skip" }));
    assert_eq!(world.shell("ls"), "banana\nlist.txt\n");
}

#[test]
fn a_turn_that_is_running_can_be_forked_and_goes_on() {
    let world = World::new();
    let mut editor = world.extension();
    grow(&mut editor, &["apple"]);
    let pending = editor.asks("command", bash("touch banana"));
    editor.command::<Rewound>(FORK, json!({ "turn": 2 }));
    editor.approve(&pending);
    editor.finish_turn();
    assert!(world.exists("banana"));
    let memory = memory(&mut editor);
    assert_has!(memory, "Added apple");
    assert_lacks!(memory, "banana", AFRESH);
}

#[test]
fn a_draft_stops_a_rewind_and_stays_with_the_original_of_a_fork() {
    let world = World::new();
    let mut editor = world.extension();
    for word in ["apple", "banana"] {
        world.model.script([write(word, "x\n")]);
        editor.turn(json!({ "prompt": format!("Add {word}"), "mode": "draft" }));
    }
    let original = editor.conversation().id;
    assert_has!(editor.refused(REWIND, json!({ "turn": 2 })).message, "Land or discard");

    editor.command::<Rewound>(FORK, json!({ "turn": 2 }));
    editor.start_turn("And now?");
    eventually("the prompt to be sent", || world.model.told().contains("And now?"));
    assert_has!(world.model.told(), "Add apple", "draft that you were working in is gone");
    assert_lacks!(world.model.told(), "banana");
    let approvals = editor.status().approvals;
    assert!(!approvals.is_empty() && approvals.iter().all(|it| it.conversation == original));
}

#[test]
fn a_turn_that_cannot_be_gone_back_to_is_refused_with_the_reason() {
    let world = World::new();
    let mut editor = world.extension();
    editor.turn("One");
    editor.turn("Two");
    rewind(&editor, 2);
    for (command, argument, reason) in [
        (REWIND, json!({}), "needs a `turn`"),
        (REWIND, json!({ "turn": 0 }), "numbered from 1"),
        (REWIND, json!({ "turn": 9 }), "the latest is 1"),
        (REWIND, json!({ "turn": "one" }), "not valid"),
        (REWIND, json!({ "turn": 2 }), "rewound already"),
        (REWIND, json!({ "turn": 1, "uri": world.uri("a") }), "undo it"),
        (FORK, json!({}), "missing field `turn`"),
        (FORK, json!({ "turn": 2 }), "rewound already"),
    ] {
        assert_has!(editor.refused(command, argument).message, reason);
    }
    assert_eq!(prompts(&editor).len(), 1);
}

#[test]
fn an_editor_with_no_plugin_rewinds_from_the_transcript_and_edits_the_prompt_on_a_page() {
    let world = World::new();
    let mut editor = world.editor();
    grow(&mut editor, &["apple", "banana", "cherry"]);
    let titled = |editor: &Client, page: &Path, text: &str, title: &str| {
        editor.open(page);
        let line = world.read(page).lines().position(|line| line.contains(text)).unwrap() as u32;
        let actions = actions_on(editor, page, line);
        actions.into_iter().find(|action| action.title == title).expect(title)
    };
    let transcript = path_of(&editor.command::<DocumentRef>(SHOW, "transcript").uri);
    titled(&editor, &transcript, "Add banana", "Fork from before turn 2");
    editor.pick(&titled(&editor, &transcript, "Add banana", "Rewind to before turn 2"));
    assert_eq!(world.shell("ls"), "apple\nlist.txt\n");

    let page = editor.wait("the prompt's page", |seen| seen.shown_documents.get(1).cloned());
    titled(&editor, &page, "Add banana", "Send this prompt");
    editor.type_over(&page, "banana", "damson");
    let actions = actions_on(&editor, &page, 0);
    editor.pick(&actions[0]);
    editor.finish_turn();
    assert_has!(world.model.told(), "Add apple", "Add damson");
    assert_lacks!(world.model.told(), "banana", "fences");
}
