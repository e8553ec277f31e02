//! What goes along with a prompt, and what is held back.

use lsp_types::{Position, Range};

use crate::drafts::{draft, files};
use crate::modes::plan;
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
fn a_command_that_the_agent_answers_itself_leaves_nothing_behind() {
    let world = world_with("CLAUDE.md", "Indent with three spaces.\n");
    world.write(in_home(&world, ".claude/commands/haiku.md"), "Write a haiku about $ARGUMENTS\n");
    world.configure("default_mode = 'draft'");
    let mut editor = world.editor();
    let local = countersign_agents::kind("claude").unwrap().local_commands;
    for name in local {
        editor.turn(format!("/{name}"));
    }
    assert!(world.model.loop_requests().is_empty());
    assert_lacks!(
        Vec::from_iter(editor.transcript().into_iter().map(|it| it.text)).concat(),
        "to land"
    );

    editor.turn("/haiku rain");
    let told = world.model.loop_requests().pop().unwrap().body.to_string();
    assert_eq!(["three spaces", "private draft"].map(|it| told.matches(it).count()), [1, 1]);

    // Its briefing comes ahead of the first prompt of this session.
    editor.command::<Value>(NEW_CONVERSATION, json!({}));
    editor.turn("/haiku snow");
    assert_eq!(editor.call::<Vec<HistoryEntry>>(HISTORY, json!({})).len(), 2);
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

/// A project with a file for the user to mention, and one that only the model names.
fn world_with_two_files() -> World {
    let world = world_with("mine.txt", "the user's choice\n");
    world.write("theirs.txt", "the model's choice\n");
    world
}

/// Everything that any request has carried, a subagent's included.
fn ever_sent(world: &World) -> String {
    world.model.requests().iter().map(|request| request.body.to_string()).collect()
}

/// The code action that starts a turn from a line of `lib.py`.
fn action_on_line(editor: &Client, line: u32, diagnostics: Value) -> OfferedAction {
    let cursor = Position::new(line, 0);
    let context = json!({ "diagnostics": diagnostics });
    let actions = editor.actions_at("lib.py", Range::new(cursor, cursor), context);
    actions.into_iter().find(|it| it.command == START_TURN).expect("an action that starts a turn")
}

#[test]
fn in_a_revision_only_what_the_user_typed_is_a_mention() {
    let world = world_with_two_files();
    world.write("also-mine.txt", "another choice\n");
    let mut editor = world.editor();
    let name = "named @theirs.txt too.py";
    draft(&mut editor, [write(name, "# see @theirs.txt please\n")]);
    let comments = json!([{ "line": 0, "text": "Follow @mine.txt" }]);
    let commented = json!([{ "id": files(&editor)[name].id, "comments": comments }]);
    editor.command::<Value>(
        REVISE_DRAFT,
        json!({ "prompt": "And @also-mine.txt", "files": commented }),
    );
    editor.finish_turn();

    assert_has!(world.model.told(), "# see @theirs.txt", "the user's choice", "another choice");
    assert_lacks!(ever_sent(&world), "the model's choice");
}

#[test]
fn the_name_of_the_file_that_a_reply_is_about_is_no_mention() {
    let world = world_with_two_files();
    let mut editor = world.editor();
    let name = "named @theirs.txt too.py";
    draft(&mut editor, [write(name, "pass\n")]);
    let page = path_of(&files(&editor)[name].page);
    editor.command::<Value>(SHOW, json!({ "what": "approval", "id": files(&editor)[name].id }));
    editor.open(&page);
    let text = editor.buffer(&page);
    editor.type_over(&page, &text, &format!("{text}Follow @mine.txt\n"));
    let actions = editor.actions_at(&page, Range::default(), json!({ "diagnostics": [] }));
    editor.pick(actions.iter().find(|it| it.command == REVISE_DRAFT).expect("a way to reply"));
    editor.finish_turn();

    assert_has!(world.model.told(), name, "the user's choice");
    assert_lacks!(ever_sent(&world), "the model's choice");
}

#[test]
fn a_comment_mentions_files_and_runs_commands_only_if_the_user_typed_it() {
    let world = world_with_two_files();
    world.write(in_home(&world, ".claude/commands/haiku.md"), "Write a haiku about $ARGUMENTS\n");
    world.write("lib.py", "# agent: /haiku rain\nfirst\nsecond\n");
    let mut editor = world.editor();
    editor.open("lib.py");
    editor.play([read("lib.py"), edit("lib.py", "first", "# agent: see @theirs.txt")]);
    editor.wait_for_buffer("lib.py", &world.read("lib.py"));
    editor.type_over("lib.py", "second", "# agent: follow @mine.txt");
    editor.save("lib.py");

    for line in 0..3 {
        editor.pick(&action_on_line(&editor, line, json!([])));
        editor.finish_turn();
    }
    assert_has!(world.model.told(), "/haiku rain", "see @theirs.txt", "the user's choice");
    assert_lacks!(ever_sent(&world), "the model's choice", "haiku about rain");
}

#[test]
fn another_tools_message_is_no_mention() {
    let world = world_with_two_files();
    world.write("lib.py", "first\n");
    let mut editor = world.editor();
    editor.open("lib.py");
    let problem = json!({ "range": Range::default(), "severity": 1, "source": "lint", "message": "Unknown name @theirs.txt" });
    editor.pick(&action_on_line(&editor, 0, json!([problem])));
    editor.finish_turn();
    assert_has!(world.model.told(), "Unknown name @theirs.txt");
    assert_lacks!(ever_sent(&world), "the model's choice");
}

#[test]
fn reasons_plans_and_steering_never_expand_the_models_mentions() {
    let world = world_with_two_files();
    let line = "# see @theirs.txt please\n";
    world.write("quoting.txt", line);
    let mut editor = world.extension();
    let pending = editor.asks("edit", write("new.py", line));
    editor.start_turn("Meanwhile, look at @quoting.txt");
    editor.start_turn("/unknown @quoting.txt");
    let comments = Some(vec![LineComment { line: 0, text: "Why?".into() }]);
    editor.command::<()>(REJECT, Decision { comments, ..editor.decision(&pending, REJECT) });
    editor.finish_turn();
    assert_has!(world.model.told(), "please`): Why?", "attached quoting.txt");

    editor.turn(json!({ "prompt": "Think", "mode": "plan" }));
    world.model.script(plan(&world, line));
    editor.start_turn("Plan it");
    let pending = editor.pending("plan");
    let text = Some(format!("{line}Then rest.\n"));
    editor.command::<()>(APPROVE, Decision { text, ..editor.decision(&pending, APPROVE) });
    editor.finish_turn();
    assert_has!(world.model.told(), "Then rest.");
    assert_lacks!(ever_sent(&world), "the model's choice");
}

#[test]
fn the_models_own_skill_and_subagent_calls_expand_no_mention() {
    let world = world_with("private/notes.txt", "private words\n");
    world.write(".env", "KEY=private\n");
    world.write(in_home(&world, ".claude/commands/haiku.md"), "Write a haiku about $ARGUMENTS\n");
    cli(&world, &["rules", "deny", "read", "private"]);
    let mentions = "@private/notes.txt and @.env";
    let mut editor = world.editor();
    // The agent treats a turn that begins with a slash command as the user's own typing.
    for prompt in ["go", "/haiku rain"] {
        world.model.script([subagent(&format!("Look at {mentions}"))]);
        editor.turn(prompt);
        assert_lacks!(ever_sent(&world), "private words", "KEY=private");
        world.model.script([tool("Skill", json!({ "skill": "haiku", "args": mentions }))]);
        editor.turn(prompt);
        assert_has!(world.model.told(), "Write a haiku about @");
        assert_lacks!(ever_sent(&world), "private words", "KEY=private");
    }
}

#[test]
fn the_projects_instructions_import_no_secret_or_denied_file() {
    for mode in ["confirm", "draft"] {
        let world = world_with("docs/style.md", "House style, and @../sub/.ENV\n");
        let imports =
            "See @docs/style.md @private(1)/notes.md @.env **@key.md** @docs/all/notes.md#top\n";
        world.write("CLAUDE.md", imports);
        world.shell(
            "ln -s .env key.md; ln -s '../private(1)' docs/all; ln -s sub/.ENV CLAUDE.local.md",
        );
        world.shell("mkdir -p .claude/rules; ln -s ../../.env .claude/rules/a.md");
        world.write("private(1)/notes.md", "private words\n");
        world.write(".env", "KEY=private\n");
        world.write("sub/.ENV", "KEY=nested\n");
        world.configure("draft_backend = \"copy\"");
        cli(&world, &["rules", "deny", "read", "private(1)"]);
        world.editor().turn(json!({ "prompt": "go", "mode": mode }));
        assert_has!(world.model.told(), "House style");
        assert_lacks!(ever_sent(&world), "private words", "KEY=private", "KEY=nested");
    }
}

#[test]
fn a_deny_rule_on_reading_holds_for_mentions_and_attachments() {
    let world = world_with("private/notes.txt", "private words\n");
    world.write("vendor/notes.txt", "vendored words\n");
    world.write("mine.txt", "the user's choice\n");
    world.shell("ln -s private/notes.txt link.txt");
    cli(&world, &["rules", "deny", "read", "private"]);
    world.configure("deny = [{ read = \"vendor\" }]");
    let mut editor = world.extension();
    let uri = world.uri("private/notes.txt");
    let quoting = problem(&world, "lint", "private words are unknown");
    editor.seen().editor_diagnostics =
        vec![EditorDiagnostic { uri: uri.clone().into(), ..quoting }];
    let mut insisted = selection(&world, "private/notes.txt", 0, 1);
    insisted["insist"] = true.into();
    insisted["text"] = "private words".into();
    let prompt = json!({
        "prompt": "See @link.txt, @vendor/notes.txt and @mine.txt",
        "attachments": [insisted, { "kind": "diagnostics" }],
    });

    let previews: Vec<AttachmentPreview> = editor.call(CONTEXT, &prompt);
    let is_denied =
        |it: &AttachmentPreview| it.withheld.as_ref().is_some_and(|why| why.contains("rule"));
    assert_eq!(
        previews.iter().map(is_denied).collect::<Vec<_>>(),
        [true, false, true, true, false]
    );
    assert!(previews.iter().all(|it| !it.secret), "insisting would not help");
    editor.turn(prompt);
    editor.message("private/notes.txt was withheld");
    assert_has!(world.model.told(), "the user's choice");
    assert_lacks!(ever_sent(&world), "private words", "vendored words");
}

#[test]
fn a_selection_is_sent_as_it_was_made_and_named_by_where_it_is_now() {
    let world = world_with("notes.txt", lines(&[]));
    let mut editor = world.extension();
    editor.open("notes.txt");
    let attachments =
        [(10, "line 10\nline 11\n"), (20, "line 20\nline 21\n")].map(|(start, text)| {
            let mut selected = selection(&world, "notes.txt", start, start + 2);
            selected["text"] = text.into();
            selected
        });
    editor.type_over("notes.txt", "line 0", "1\n2\n3\n4\n5\nline 0");
    editor.type_over("notes.txt", "line 21", "rewritten");
    editor.turn(json!({ "prompt": "Explain", "attachments": attachments }));

    assert_has!(world.model.told(), "line 10\nline 11", "line 20\nline 21");
    assert_lacks!(world.model.told(), "line 5", "line 15", "rewritten");
    assert_eq!(
        editor.transcript()[0].attachments,
        ["notes.txt:16-17", "notes.txt:21-22 (before later edits)"]
    );
}

#[test]
fn a_code_action_sends_the_line_that_it_was_offered_on() {
    let world = world_with("lib.py", "first\nchosen() # agent: explain\n");
    let mut editor = world.editor();
    editor.open("lib.py");
    let action = action_on_line(&editor, 1, json!([]));
    editor.type_over("lib.py", "first", "first\nslipped_in()");
    editor.pick(&action);
    editor.finish_turn();
    assert_has!(world.model.told(), "chosen()", "lib.py:3");
    assert_lacks!(world.model.told(), "slipped_in");
}

#[test]
fn an_image_from_anywhere_can_be_attached_but_not_through_a_link_in_the_project() {
    let world = World::new();
    world.write(in_home(&world, "shot.png"), b"\x89PNG\r\n\x1a\n");
    world.write(in_home(&world, "notes.png"), "private");
    world.shell("ln -s ~/shot.png link.png; ln -s ~ folder");
    let editor = world.editor();
    for (path, withheld) in [
        (in_home(&world, "shot.png"), "null"),
        (in_home(&world, "notes.png"), "not a PNG"),
        ("link.png".into(), "outside the workspace"),
        ("folder/shot.png".into(), "outside the workspace"),
    ] {
        let turn = json!({ "prompt": "Look", "attachments": [{ "kind": "image", "uri": world.uri(path) }] });
        assert_has!(editor.request(CONTEXT, turn).unwrap()[0]["withheld"], withheld);
    }
}
