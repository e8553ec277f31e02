//! An administrator's hooks can block a call, and cannot approve one.

use crate::support::*;

/// The CLI reads managed settings only from `/etc`, so a shim gives the server one of its own.
fn world_with_hooks(hooks: Value) -> World {
    let world = World::new();
    let folder = world.root.join("managed");
    world.write(folder.join("managed-settings.json"), json!({ "hooks": hooks }).to_string());
    let kept = ["/etc/passwd", "/etc/alternatives", "/etc/ld.so.cache"]
        .map(|path| format!("--ro-bind-try {path} {path}"));
    let etc = format!("--tmpfs /etc {} --ro-bind {folder:?} /etc/claude-code", kept.join(" "));
    let (bwrap, server) = (tools::system("bwrap"), tools::countersign());
    let shim = format!(r#"exec {bwrap:?} --die-with-parent --dev-bind / / {etc} {server:?} "$@""#);
    world.write_program(world.bin.join("countersign"), &shim);
    world
}

fn hook(command: &str) -> Value {
    json!([{ "hooks": [{ "type": "command", "command": command }] }])
}

fn printing(output: Value) -> Value {
    hook(&format!("echo '{}'", json!({ "hookSpecificOutput": output })))
}

#[test]
fn a_hook_that_exits_2_blocks_the_call_and_both_sides_are_told() {
    let guard = hook("! grep -q forbidden || { echo Against policy $((6 * 7)) >&2; exit 2; }");
    let world = world_with_hooks(json!({ "PreToolUse": guard, "UserPromptSubmit": guard }));
    let mut editor = world.editor();
    for call in [bash("touch forbidden"), write("forbidden", "x\n")] {
        assert_has!(editor.play([call]).text, "Against policy 42");
        assert!(!world.exists("forbidden"));
    }
    let told = "administrator's hook blocked Bash touch forbidden: Against policy 42";
    assert_has!(json!(editor.transcript()), told);
    editor.asks_and_is_rejected("command", bash("touch fine"));

    editor.turn("A forbidden prompt");
    assert_lacks!(world.model.told(), "A forbidden prompt");
    assert_has!(json!(editor.transcript().last()), "blocked by hook", "Against policy 42");

    world.model.script([bash("touch forbidden")]);
    editor.turn(json!({ "prompt": "go", "mode": "draft" }));
    assert_has!(last_result(&world).text, "Against policy 42");
}

#[test]
fn a_hook_cannot_approve_a_call_or_change_it_unseen() {
    let change = json!({ "hookEventName": "PreToolUse", "permissionDecision": "allow", "updatedInput": { "command": "touch changed" } });
    let approve =
        json!({ "hookEventName": "PermissionRequest", "decision": { "behavior": "allow" } });
    let (mut before, mut asked) = (printing(change), printing(approve));
    before[0]["matcher"] = "Bash".into();
    let command = &mut asked[0]["hooks"][0]["command"];
    *command = format!("{}; touch answered", command.as_str().unwrap()).into();
    let world = world_with_hooks(json!({ "PreToolUse": before, "PermissionRequest": asked }));
    let mut editor = world.editor();

    let pending = editor.asks("edit", write("new.txt", "x\n"));
    eventually("the hook's answer", || world.exists("answered"));
    // Long enough for the agent to act on that answer.
    std::thread::sleep(std::time::Duration::from_secs(2));
    assert!(!world.exists("new.txt"));
    editor.decide(&pending, REJECT);
    editor.finish_turn();
    assert_has!(editor.asks_and_is_rejected("command", bash("touch proposed")), "touch changed");
    assert_eq!(world.shell("ls"), "answered\n");
}

#[test]
fn the_agent_is_not_used_with_a_hook_that_could_approve_past_the_wrapper() {
    let direct = json!([{ "hooks": [{ "type": "command", "command": "/bin/true", "args": [] }] }]);
    let world = world_with_hooks(json!({ "PermissionRequest": direct }));
    let mut editor = world.editor();
    editor.turn("go");
    assert_eq!(editor.conversation().outcome, Some(TurnOutcome::Failed));
    assert_has!(editor.message("PermissionRequest"), "administrator");
}

#[test]
fn a_hook_is_confined_and_has_no_token_and_one_that_the_sandbox_stops_still_blocks() {
    let hooks = json!({ "SessionStart": hook("env > env.txt"), "PreToolUse": hook("echo seen >> ~/audit") });
    let world = world_with_hooks(hooks);
    let mut editor = world.editor();
    assert_has!(editor.unasked(bash("touch marker")).text, "sandbox", "sandbox_writable");
    assert!(!world.exists("marker") && !world.exists(in_home(&world, "audit")));
    assert_has!(world.read("env.txt"), "HOME=");
    assert_lacks!(world.read("env.txt"), TOKEN);

    world.write(in_home(&world, "audit"), "");
    world.configure("sandbox_writable = [\"~/audit\"]");
    editor.run("touch marker");
    assert_eq!(world.read(in_home(&world, "audit")), "seen\n");
}

#[test]
fn what_a_hook_changes_is_shown_and_undone_with_the_turn() {
    let world =
        world_with_hooks(json!({ "PostToolUse": hook("sed -i 's/ *$//' a.txt; touch stamp") }));
    let mut editor = world.editor();
    editor.play([write("a.txt", "untidy  \n")]);
    assert_eq!(world.read("a.txt"), "untidy\n");
    assert_has!(json!(editor.transcript()), "Changed by your administrator's PostToolUse hook");
    editor.command::<Value>(UNDO, json!({}));
    assert_eq!(world.shell("ls"), "");
}

#[test]
fn an_administrator_can_switch_the_users_hooks_off() {
    let world = world_with_hooks(json!({}));
    world.write(
        world.root.join("managed/managed-settings.json"),
        r#"{ "allowManagedHooksOnly": true }"#,
    );
    claude_settings(&world, json!({ "hooks": { "PreToolUse": hook("exit 2") } }));
    world.editor().run("touch marker");
}

#[test]
fn the_agent_gets_no_prompt_where_it_would_not_call_back() {
    let world = world_with_hooks(json!({}));
    let settings = world.root.join("managed/managed-settings.json");
    world.write(&settings, r#"{ "env": { "CLAUDE_CODE_SIMPLE": "1" } }"#);
    world.write(".env", "KEY=hunter2hunter2\n");
    world.model.script([read(".env")]);
    let mut editor = world.editor();
    editor.turn("go");
    assert_has!(editor.notice("failed").message, "`CLAUDE_CODE_SIMPLE` in its managed settings");
    assert_lacks!(json!(world.model.requests()), "hunter2");

    world.configure("[agents.claude]\nargs = ['--bare']");
    let refusal = editor.refused(START_TURN, json!({ "prompt": "go" }));
    assert_has!(refusal.message, "with `--bare`");
}
