//! What goes along with a prompt, and what is held back.

use crate::support::*;

/// One transparent pixel.
const PNG: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg==";

fn selection(world: &World, path: &str, start: u32, end: u32) -> Value {
    json!({ "kind": "selection", "uri": world.uri(path), "lines": { "start": start, "end": end } })
}

fn problem(world: &World, source: &str, message: &str) -> EditorDiagnostic {
    let uri = world.uri("notes.txt").into();
    EditorDiagnostic {
        uri,
        line: 0,
        level: Level::Error,
        source: Some(source.into()),
        message: message.into(),
    }
}

fn completions(editor: &Client, text: &str) -> Vec<String> {
    editor
        .call::<Completions>(COMPLETE, json!({ "text": text }))
        .items
        .into_iter()
        .map(|item| item.label)
        .collect()
}

#[test]
fn attachments_are_previewed_sent_and_listed_in_the_transcript() {
    let world = world_with("notes.txt", lines(&[]));
    world.write("mentioned.txt", "mentioned words\n");
    world.write("also-open.txt", "unsent words\n");
    let mut editor = world.extension();
    editor.open("notes.txt");
    editor.open("also-open.txt");
    editor.type_over("notes.txt", "line 11", "unsaved eleven");
    let attachments = [
        selection(&world, "notes.txt", 10, 12),
        json!({ "kind": "openFiles" }),
        json!({ "kind": "image", "data": PNG }),
    ];
    let prompt =
        json!({ "prompt": "Compare with @mentioned.txt, please", "attachments": attachments });

    let preview: Vec<AttachmentPreview> = editor.call(CONTEXT, &prompt);
    assert!(
        preview.len() == 4 && preview.iter().all(|each| each.withheld.is_none()),
        "{preview:#?}"
    );
    assert!(world.model.requests().is_empty());
    editor.turn(prompt);

    assert_has!(
        world.model.told(),
        "line 10",
        "unsaved eleven",
        "also-open.txt",
        "mentioned words"
    );
    assert_lacks!(world.model.told(), "line 12", "unsent words");
    assert_has!(world.model.loop_requests()[0].body["messages"], "\"type\":\"image\"", "image/png");
    assert_eq!(
        editor.transcript()[0].attachments,
        preview.into_iter().map(|each| each.label).collect::<Vec<_>>()
    );
}

#[test]
fn a_secret_file_is_withheld_unless_the_user_insists() {
    let world = world_with(".env", "KEY=private\n");
    let mut editor = world.extension();
    let prompt =
        json!({ "prompt": "Explain @.env", "attachments": [selection(&world, ".env", 0, 1)] });
    let preview: Vec<AttachmentPreview> = editor.call(CONTEXT, &prompt);
    assert!(
        preview.len() == 2 && preview.iter().all(|each| each.withheld.is_some()),
        "{preview:#?}"
    );
    editor.turn(prompt);
    assert_lacks!(world.model.told(), "KEY=private");

    let insisted = Attachment { insist: Some(true), ..preview[0].attachment.clone() };
    editor.turn(json!({ "prompt": "I insist", "attachments": [insisted] }));
    assert_has!(world.model.told(), "KEY=private");
}

#[test]
fn the_agent_does_not_expand_mentions_behind_the_gate() {
    let world = World::new();
    let outside = in_home(&world, "diary.txt");
    world.write(&outside, "private diary\n");
    world.write("notes.txt", format!("See @{outside} and @.env\n"));
    world.write(".env", "KEY=private\n");
    let mut editor = world.editor();
    editor.turn(format!("Read @notes.txt and @{outside}"));
    editor.turn("/unknown-command @.env");
    assert_has!(world.model.told(), "See @");
    assert_lacks!(world.model.told(), "private diary", "KEY=private");
}

#[test]
fn mentions_complete_fuzzily_without_ignored_files_or_links() {
    let world = world_with(".gitignore", "build/\n");
    world.write("src/parser/lexer.rs", "");
    world.write("build/lexer.rs", "");
    world.write("../outside/lexer.rs", "");
    world.shell("ln -s ../outside linked; ln -s src/parser/lexer.rs lexer-link.rs");
    assert_eq!(completions(&world.extension(), "Look at @lxr"), ["src/parser/lexer.rs"]);
}

#[test]
fn the_agents_slash_commands_complete_and_run() {
    let world = World::new();
    world.write(in_home(&world, ".claude/commands/haiku.md"), "Write a haiku about $ARGUMENTS\n");
    let mut editor = world.extension();
    editor.command::<()>(WARM_UP, json!({}));
    eventually("the agent's commands", || {
        completions(&editor, "/hai").iter().any(|label| label.ends_with("haiku"))
    });
    assert!(world.model.loop_requests().is_empty());

    editor.turn("/haiku rain");
    assert_has!(world.model.told(), "Write a haiku about rain");
    editor.turn("/compact");
    editor.turn("/clear");
    editor.turn("Afresh");
    assert_lacks!(world.model.told(), "haiku about rain");
}

#[test]
fn only_current_diagnostics_are_sent_and_never_our_own() {
    let world = world_with("notes.txt", "old\n");
    let mut editor = world.extension();
    editor.seen().editor_diagnostics = vec![
        problem(&world, "rustc", "first problem"),
        problem(&world, "countersign", "an approval of ours"),
    ];
    editor.turn(json!({ "prompt": "Fix it", "attachments": [{ "kind": "diagnostics" }] }));
    assert_has!(world.model.told(), "first problem");

    let offered = world.model.loop_requests()[0].body["tools"].as_array().unwrap().clone();
    let names = offered.iter().filter_map(|tool| tool["name"].as_str());
    let name = names
        .into_iter()
        .find(|name| name.contains("diagnostics"))
        .expect("a tool for diagnostics");
    world.model.script([edit("notes.txt", "old", "new"), tool(name, json!({}))]);
    editor.start_turn("go");
    let pending = editor.pending("edit");
    editor.seen().editor_diagnostics[0] = problem(&world, "rustc", "second problem");
    editor.approve(&pending);
    editor.finish_turn();

    assert_has!(last_result(&world).text, "second problem", "notes.txt");
    assert_lacks!(last_result(&world).text, "first problem");
    assert_lacks!(world.model.told(), "an approval of ours");
}
