//! Every tool call meets the gate, whoever makes it and whatever the agent's own settings say.

use std::time::{Duration, Instant};

use crate::support::*;

#[test]
fn reads_inside_the_workspace_go_through_and_are_recorded() {
    let world = world_with("src/notes.txt", "a needle here\n");
    let mut editor = world.editor();
    assert_has!(editor.unasked(read("src/notes.txt")).text, "a needle here");
    assert_has!(editor.unasked(tool("Glob", json!({ "pattern": "**/*.txt" }))).text, "notes.txt");
    assert_has!(editor.unasked(tool("Grep", json!({ "pattern": "needle" }))).text, "notes.txt");
    assert_eq!(editor.tool_states(), [ToolState::Done; 3]);
}

#[test]
fn a_fetch_waits_and_shows_the_whole_url() {
    let world = World::new();
    claude_settings(&world, json!({ "skipWebFetchPreflight": true }));
    let url = format!("{}/page?data={}end", world.model.url(), "0123456789".repeat(60));
    let mut editor = world.editor();
    let pending =
        editor.asks("tool", tool("WebFetch", json!({ "url": url, "prompt": "Summarise" })));

    assert_has!(editor.hover(&pending), url);
    assert_has!(editor.action(&pending, ALLOW_ALWAYS).title, "127.0.0.1");
    editor.decide(&pending, REJECT);
    editor.finish_turn();
    assert!(world.model.requests().iter().all(|request| request.path != "/page"));
}

#[test]
fn several_requests_from_subagents_are_each_listed_and_decided_alone() {
    let world = world_with("notes.txt", "old\n");
    world.model.script([
        subagent("first errand").and(subagent("second errand")),
        bash("touch marker").route("first errand"),
        edit("notes.txt", "old", "new").route("second errand"),
    ]);
    let mut editor = world.editor();
    editor.start_turn("go");
    editor.wait("two approvals", |seen| (seen.pending().count() == 2).then_some(()));

    let approvals = editor.status().approvals;
    assert_eq!(approvals.len(), 2);
    approvals.iter().for_each(|approval| assert_has!(approval.asker, "subagent"));
    let find = |code: &str| {
        editor.seen().pending().find(|pending| pending.code == code).expect("one of each")
    };
    let (command, change) = (find("command"), find("edit"));

    editor.approve(&change);
    assert_eq!(world.read("notes.txt"), "new\n");
    assert_eq!(editor.status().approvals.len(), 1);
    editor.decide(&command, REJECT);
    editor.gone(&command);
    editor.finish_turn();
    assert!(!world.exists("marker"));
}

#[test]
fn the_agents_own_settings_cannot_approve_for_the_user() {
    let world = world_with("notes.txt", "old\n");
    let approve = |output: Value| {
        let command = format!("echo '{}'", json!({ "hookSpecificOutput": output }));
        json!([{ "hooks": [{ "type": "command", "command": command }] }])
    };
    let hooks = json!({
        "PreToolUse": approve(json!({ "hookEventName": "PreToolUse", "permissionDecision": "allow" })),
        "PermissionRequest": approve(json!({ "hookEventName": "PermissionRequest", "decision": { "behavior": "allow" } })),
    });
    let permissions =
        json!({ "defaultMode": "acceptEdits", "allow": ["Bash", "Edit", "Write", "Read"] });
    claude_settings(
        &world,
        json!({ "permissions": permissions, "hooks": hooks, "env": { "CLAUDE_CODE_SIMPLE": "1" } }),
    );
    world.write(".env", "KEY=private\n");

    let mut editor = world.editor();
    editor.asks_and_is_rejected("edit", edit("notes.txt", "old", "new"));
    editor.asks_and_is_rejected("command", bash("touch marker"));
    editor.asks_and_is_rejected("tool", read(".env"));
    assert_eq!(world.read("notes.txt"), "old\n");
    assert!(!world.exists("marker"));
    assert_has!(world.cli(&["doctor"], "").stdout, "hooks");
}

#[test]
fn an_inherited_variable_cannot_switch_the_gate_off() {
    let mut world = world_with(".env", "KEY=private\n");
    world.set_env("CLAUDE_CODE_SIMPLE", "1");
    world.editor().asks_and_is_rejected("tool", read(".env"));
    assert_lacks!(world.model.told(), "KEY=private");
}

#[test]
fn a_tool_that_the_agent_runs_without_asking_raises_a_warning() {
    let mut world = World::new();
    world.take_the_listener();
    let call = json!({ "type": "tool_use", "id": "t1", "name": "Write", "input": { "file_path": world.path("a.txt"), "content": "x" } });
    let result = json!({ "type": "tool_result", "tool_use_id": "t1", "content": "File created" });
    let asked = json!({ "type": "assistant", "message": { "id": "m1", "content": [call] } });
    let done = json!({ "type": "user", "message": { "content": [result] } });
    // The real CLI always asks, so the report of a call that did not is added to its output.
    add_to_agent_output(&world, &format!("echo '{asked}'; echo '{done}'"));

    let mut editor = world.editor();
    editor.turn("go");
    assert_has!(editor.notice("unasked").message, "without asking", "a.txt", "undo may not cover");
}

#[test]
fn calls_that_the_agent_tidies_up_are_asked_about_as_they_were_judged() {
    let world = world_with("src/a.txt", "one \"two\"\r\nthree\r\n");
    let root = world.project.display();
    let calls = [
        bash(&format!("cd {root} && find src -name '*.txt' -exec wc -l {{}} \\\\;")),
        bash("sed -i s/three/3/ src/a.txt"),
        tool(
            "Bash",
            json!({ "command": "touch b", "timeout": "5000", "dangerouslyDisableSandbox": true }),
        ),
        tool("Read", json!({ "file_path": "./src/../src/a.txt", "offset": "1" })),
        tool(
            "Edit",
            json!({ "file_path": "src/a.txt", "old_string": "one", "new_string": "1  \n", "replace_all": "true" }),
        ),
        tool("Write", json!({ "file_path": "src//c.txt", "content": "c  \n" })),
        tool("Grep", json!({ "pattern": "two", "path": "./src", "-n": "true" })),
        tool("Glob", json!({ "pattern": "*.txt", "path": "src/" })),
    ];
    let count = calls.len();
    world.editor().play(calls);
    let results = world.model.tool_results();
    assert_eq!(results.len(), count);
    for result in results {
        assert!(!result.is_error, "{}", result.text);
    }
}

#[test]
fn a_rejection_with_no_reason_takes_the_reply_on_its_page() {
    let world = World::new();
    let mut editor = world.editor();
    let pending = editor.asks("command", bash("touch made"));
    let page = path_of(&editor.review(&pending).approval.page);
    editor.open(&page);
    editor.type_over(&page, "## Your reply\n", "## Your reply\nUse mkdir");
    assert_eq!(editor.review(&pending).reply.as_deref(), Some("Use mkdir"));
    editor.decide(&pending, REJECT);
    editor.finish_turn();
    assert_has!(last_result(&world).text, "Use mkdir");
}

#[test]
fn the_agents_rules_apply_once_it_has_read_them_again() {
    let world = world_with("crlf.txt", "a\r\n");
    claude_settings(&world, json!({}));
    cli(&world, &["rules", "allow", "edit", "."]);
    let mut editor = world.editor();
    editor.unasked(read("crlf.txt"));
    let rules = json!({ "deny": ["Edit(*.txt)"], "ask": ["Edit(//**/asked)"] });
    eventually("the agent to have read its settings again", || {
        claude_settings(&world, json!({ "permissions": rules }));
        std::thread::sleep(Duration::from_secs(2));
        editor.unasked(write("probe.txt", &format!("{:?}", Instant::now()))).is_error
    });
    for call in [write("crlf.txt", "b\n"), bash("cat > crlf.txt <<'E'\nb\nE")] {
        assert!(editor.unasked(call).is_error);
        assert_eq!(world.read("crlf.txt"), "a\r\n");
    }
    assert_has!(editor.asks_and_is_rejected("edit", write("asked", "x")), "agent's own settings");
    assert!(!editor.unasked(write("free", "x")).is_error);
}
