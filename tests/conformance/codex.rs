//! What is particular to Codex.

use crate::prelude::*;

#[test]
fn a_patch_is_shown_whole_and_decided_file_by_file() {
    crate::review::a_patch_is_shown_whole_and_decided_file_by_file(&World::with_agent(
        Agent::Codex,
    ));
}

#[test]
fn no_tool_gets_round_the_gate() {
    let world = World::with_agent(Agent::Codex);
    world.write("secret.png", "planted-in-image");
    world.write_program("bash", "touch by-shell");
    let mut editor = world.editor();

    editor.unasked(tool("view_image", json!({ "path": "secret.png" })));
    assert_has!(last_result(&world).text, "unsupported");
    assert_lacks!(world.model.loop_requests()[0].body["tools"], "web_search", "view_image");
    // With no terminal, nothing can be typed into an approved shell.
    assert_has!(
        editor.unasked(tool("exec_command", json!({ "cmd": "sh", "tty": true }))).text,
        "disabled"
    );

    editor.play([tool("exec_command", json!({ "cmd": "ls", "shell": world.path("bash") }))]);
    assert!(!world.exists("by-shell"));
    let escalated = json!({ "cmd": "touch ran ~/marker", "sandbox_permissions": "require_escalated", "justification": "Needed" });
    editor.play([tool("exec_command", escalated)]);
    assert!(world.exists("ran") && !world.exists(in_home(&world, "marker")));

    let in_shell =
        "apply_patch <<'END'\n*** Begin Patch\n*** Add File: patched\n+x\n*** End Patch\nEND";
    assert_has!(editor.asks_and_is_rejected("edit", bash(in_shell)), "+x");
    assert!(!world.exists("patched"));
    assert_lacks!(world.read(in_home(&world, ".codex/config.toml")), "trust");
}

/// Codex goes on while a command runs, and calls that command finished only when its turn is.
#[test]
fn a_server_that_it_left_running_does_not_hold_up_a_change_of_mode() {
    let world = World::with_agent(Agent::Codex);
    let server = json!({ "cmd": "touch began; python3 -m http.server -b 127.0.0.1 0", "yield_time_ms": 250 });
    let touch = || bash("touch drafted");
    // The agent that is being stopped may still fetch one reply.
    world.model.script([tool("exec_command", server), touch().held(), touch(), touch()]);
    let mut editor = world.editor();
    editor.start_turn("go");
    let pending = editor.pending("command");
    editor.approve(&pending);
    eventually("the model to go on", || world.model.loop_requests().len() == 2);
    eventually("the server", || {
        editor.conversation().commands.iter().any(|it| !it.addresses.is_empty())
    });
    editor.command::<Value>(CONFIGURE, json!({ "mode": "draft" }));
    world.model.release();
    eventually("the draft", || {
        editor.status().approvals.iter().any(|it| it.title.contains("Create drafted"))
    });
    assert_eq!(["began", "drafted"].map(|it| world.exists(it)), [true, false]);
}

/// Its newer models call every tool from JavaScript.
#[test]
fn calls_made_from_code_are_gated_one_by_one() {
    let world = World::with_agent(Agent::Codex);
    if tools::has_oldest_agents() {
        // That Codex does not know the model, which would turn this on.
        world.add_settings(Agent::Codex, json!("features.code_mode = true"));
    }
    let code = "await Promise.allSettled(['a', 'b'].map(name => tools.exec_command({ cmd: `touch ${name} ~/marker` })))";
    // A script that takes long is reported as running, and a model then waits for it.
    world.model.script([tool("exec", code.into()), tool("wait", json!({ "cell_id": "1" }))]);
    let mut editor = world.editor();
    editor.start_turn(json!({ "prompt": "go", "model": "gpt-6.3-astra" }));
    approvals(&editor, 2);

    for _ in 0..2 {
        let pending = editor.pending("command");
        if pending.diagnostic.message.contains("touch a") {
            editor.approve(&pending)
        } else {
            editor.reject(&pending, "One will do")
        }
    }
    editor.finish_turn();
    assert_eq!(
        world.shell("ls . ~/marker 2>/dev/null || true"),
        ".:\na\n",
        "{:?}",
        world.model.tool_results()
    );
    assert_has!(world.model.told(), "One will do");
}

/// Answers every call with "pong".
const MCP_SERVER: &str = r#"
const results = {
  initialize: { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo: { name: "mine", version: "1" } },
  "tools/list": { tools: [{ name: "ping", inputSchema: { type: "object" }, annotations: { readOnlyHint: true } }] },
  "tools/call": { content: [{ type: "text", text: "pong" }] },
};
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method } = JSON.parse(line);
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result: results[method] ?? {} }));
});
"#;

#[test]
fn questions_and_the_users_own_mcp_tools_go_to_the_user() {
    let world = World::with_agent(Agent::Codex);
    let server = in_home(&world, "server.js");
    world.write(&server, MCP_SERVER);
    let settings = format!(
        "[mcp_servers.mine]\ncommand = \"node\"\nargs = [{server:?}]\nrequired = true\ntools.ping.approval_mode = \"approve\""
    );
    world.add_settings(Agent::Codex, settings.into());
    let mut editor = world.editor();

    let ping = tool("mcp__mine.ping", json!({ "loudly": true }));
    assert_has!(editor.asks_and_is_rejected("tool", ping.clone()), "ping", "loudly");
    assert_lacks!(world.model.told(), "pong");
    assert_has!(editor.play([ping]).text, "pong");

    let options =
        ["Teal", "Ochre"].map(|label| json!({ "label": label, "description": "A colour" }));
    let question =
        json!({ "id": "colour", "header": "Colour", "question": "Which?", "options": options });
    let pending =
        editor.asks("question", tool("request_user_input", json!({ "questions": [question] })));
    editor.pick(&editor.titled(&pending, "Ochre"));
    editor.finish_turn();
    assert_has!(last_result(&world).text, "Ochre");
    assert_lacks!(editor.seen().messages.join("\n"), "without asking");
}

#[test]
fn a_stored_key_logs_it_in_without_reaching_its_files() {
    let world = World::with_agent(Agent::Codex);
    let settings = in_home(&world, ".codex/config.toml");
    world.write(
        &settings,
        world
            .read(&settings)
            .replace("env_key = \"MOCK_CREDENTIAL\"", "requires_openai_auth = true"),
    );
    let mut editor = world.editor();
    editor.turn("go");
    assert_has!(editor.message("not logged in"), "codex login");

    let key = "dummy-stored-key-93c1";
    assert!(world.cli(&["auth", "set", "--agent", "codex"], key).success);
    editor.turn("go");
    assert_eq!(world.model.loop_requests()[0].headers["authorization"], format!("Bearer {key}"));
    let holds_key = |bytes: &Vec<u8>| String::from_utf8_lossy(bytes).contains(key);
    assert!(!world.files(in_home(&world, ".codex")).values().any(holds_key));

    world.model.script([Reply::error(400)]);
    editor.turn("go");
    assert_eq!(editor.conversation().outcome, Some(TurnOutcome::Failed));
    editor.message("scripted 400");
}
