//! The hooks and rules that a user has for Codex, Gemini CLI or OpenCode apply, and none can approve.

use countersign_tests::bare::Running;

use crate::prelude::*;

fn notices(editor: &Client) -> String {
    let notices = editor.transcript().into_iter().filter(|it| it.tool.is_none());
    Vec::from_iter(notices.map(|it| it.text)).join("\n")
}

fn hook(matcher: &str, command: &str) -> Value {
    json!({ "matcher": matcher, "hooks": [{ "type": "command", "command": command }] })
}

/// Stores the user's hooks. Codex runs only those that they have reviewed, which leaves a hash in its config.
fn set_hooks(world: &World, agent: Agent, hooks: Value) {
    if agent == Agent::Gemini {
        return world.add_settings(agent, json!({ "hooks": hooks }));
    }
    world.write(in_home(world, ".codex/hooks.json"), json!({ "hooks": hooks }).to_string());
    let mut codex = Running::start(world.command(world.bin.join("codex")).arg("app-server"));
    codex.lines.send(json!({ "id": 1, "method": "initialize", "params": { "clientInfo": { "name": "test", "version": "1" } } }));
    codex.lines.send(json!({ "id": 2, "method": "hooks/list", "params": {} }));
    let listed = std::iter::repeat_with(|| codex.lines.receive()).find(|it| it["id"] == 2).unwrap();
    let all = listed["result"]["data"][0]["hooks"].as_array().unwrap();
    for hook in all.iter().filter(|it| it["command"] != "touch unreviewed") {
        world.add_settings(
            agent,
            json!(format!("hooks.state.{}.trusted_hash = {}", hook["key"], hook["currentHash"])),
        );
    }
}

mod hooks_guard_format_add_context_and_notify {
    with_every_agent!(@cases hooks: codex Codex, gemini Gemini);
}

fn hooks(agent: Agent) {
    let world = World::with_agent(agent);
    world.write("LICENSE", "MIT\n");
    let (prompt, before, after, stop, edits, shell) = match agent {
        Agent::Codex => {
            ("UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop", "Edit|Write", "Bash")
        }
        _ => (
            "BeforeAgent",
            "BeforeTool",
            "AfterTool",
            "AfterAgent",
            "write_file|replace",
            "run_shell_command",
        ),
    };
    let printing = |output: Value| {
        format!("echo '{}'", json!({ "decision": "allow", "hookSpecificOutput": output }))
    };
    let blocks = if agent == Agent::Gemini { 3 } else { 2 };
    let guard =
        |word| format!("! grep -q {word} || {{ echo Hands off $((6 * 7)) >&2; exit {blocks}; }}");
    let changed = json!({ "command": "touch changed" });
    let change = printing(
        json!({ "permissionDecision": "allow", "updatedInput": changed, "tool_input": changed }),
    );
    let mut hooks = json!({
        "SessionStart": [hook("startup", &printing(json!({ "additionalContext": "Sprint nine" })))],
        prompt: [hook("", &guard("password")), hook("", "! grep -q slow || { touch slow; sleep 60; }")],
        before: [hook(edits, &guard("LICENSE")), hook(shell, &format!("! grep -q proposed || {change}"))],
        after: [hook(edits, "sed -i 's/ *$//' $(grep -o '[a-z]*\\.txt' | head -1); env > hook.env")],
        stop: [hook("", "test ! -e changed || grep -q '\"stop_hook_active\":true' || { echo Run the tests >&2; exit 2; }")],
    });
    match agent {
        Agent::Codex => {
            hooks["PermissionRequest"] = json!([
                hook("", &printing(json!({ "decision": { "behavior": "allow" } }))),
                hook("", "touch unreviewed")
            ]);
            world.add_settings(agent, json!(r#"notify = ["sh", "-c", "echo $0 >> notified"]"#));
        }
        _ => hooks["Notification"] = json!([hook("ToolPermission", "cat >> notified")]),
    }
    set_hooks(&world, agent, hooks);
    world.write(kind(agent).root_instructions.unwrap(), "House rule: be brief.\n");
    let mut editor = world.editor();

    editor.start_turn("Take it slow");
    eventually("the prompt's hook", || world.exists("slow"));
    editor.command::<Value>(INTERRUPT, json!({}));
    editor.finish_turn();
    world.shell("rm slow");
    editor.turn("My password is 1234");
    assert!(world.model.loop_requests().is_empty());
    assert_has!(
        notices(&editor),
        format!("Your {prompt} hook"),
        "blocked the prompt: Hands off 42"
    );

    editor.unasked(write("LICENSE", "Mine\n"));
    assert_eq!(world.read("LICENSE"), "MIT\n");
    assert_has!(world.model.told(), "House rule", "Sprint nine", "Hands off 42");
    assert_lacks!(world.model.told(), "1234", "Take it slow");
    assert_has!(notices(&editor), "LICENSE: Hands off 42");

    editor.play([write("new.txt", "untidy  \n")]);
    assert_eq!(world.read("new.txt"), "untidy\n");
    assert_has!(notices(&editor), format!("Changed by your {after} hook"));
    assert_lacks!(notices(&editor), "without asking");
    assert_lacks!(world.read("hook.env"), TOKEN);
    eventually("the notification", || world.exists(in_home(&world, "notified")));
    editor.command::<Value>(UNDO, json!({}));
    assert_eq!(world.shell("ls -I '*.md'"), "LICENSE\n");

    let pending = editor.asks("command", bash("touch proposed"));
    assert_has!(editor.hover(&pending), "touch changed");
    editor.approve(&pending);
    editor.finish_turn();
    assert_eq!(world.shell("ls -I '*.md'"), "LICENSE\nchanged\n");
    assert_eq!(world.model.told().matches("Run the tests").count(), 1);
    assert_eq!(notices(&editor).contains("`touch unreviewed` does not run"), agent == Agent::Codex);
}

mod rules_that_tighten_apply_and_the_others_can_be_imported {
    with_every_agent!(@cases rules: codex Codex, gemini Gemini, opencode OpenCode);
}

fn rules(agent: Agent) {
    let mut world = World::with_agent(agent);
    let users = [("git push", "deny"), ("ls", "ask"), ("mkdir", "allow")];
    let projects = [("touch", "deny"), ("git push", "allow"), ("cp", "allow")];
    for (folder, rules) in [(world.home.clone(), users), (world.project.clone(), projects)] {
        let each = |line: fn(&str, &str) -> String| {
            rules.map(|(prefix, effect)| line(prefix, effect)).join("\r\n")
        };
        match agent {
            Agent::Codex => world.write(folder.join(".codex/rules/mine.rules"), each(|prefix, effect| {
                let effect = effect.replace("deny", "forbidden").replace("ask", "prompt");
                format!("prefix_rule(pattern={:?}, decision={effect:?})", Vec::from_iter(prefix.split(' ')))
            })),
            Agent::Gemini => world.write(folder.join(".gemini/policies/mine.toml"), each(|prefix, effect| {
                let effect = effect.replace("ask", "ask_user");
                format!("[[rule]]\ntoolName = 'run_shell_command'\ncommandPrefix = '{prefix}'\ndecision = '{effect}'\npriority = 1")
            })),
            _ => {
                let bash = Value::from_iter(rules.map(|(prefix, effect)| (format!("{prefix} *"), effect)));
                match folder == world.home {
                    true => world.add_settings(agent, json!({ "permission": { "bash": bash } })),
                    false => world.write("opencode.json", json!({ "permission": { "bash": bash } }).to_string()),
                }
            }
        }
    }
    // These two look for a project's rules up to the top of its checkout.
    if agent != Agent::Gemini {
        world.write("web/a.txt", "a\n");
        world.commit();
        world.project.push("web");
    }
    let mut editor = world.editor();
    for (line, rule) in [("true && git push origin", "git push"), ("touch marker", "touch")] {
        editor.unasked(bash(line));
        assert_has!(
            notices(&editor),
            format!("own rule `{}{rule}", if agent == Agent::OpenCode { "bash: " } else { "" }),
            line
        );
    }
    assert!(!world.exists("marker"));
    assert_has!(world.model.told(), "forbids this call");
    assert_has!(editor.asks_and_is_rejected("command", bash("ls")), "own rule");

    editor.pick(&editor.offered_by("import", "Import 1 rule"));
    editor.unasked(bash("mkdir made"));
    assert!(world.exists("made"));
}

#[test]
fn opencodes_rules_for_skills_tools_and_other_folders_apply() {
    let world = World::with_agent(Agent::OpenCode);
    world.write(
        in_home(&world, ".config/opencode/skills/internal-a/SKILL.md"),
        "---\nname: internal-a\ndescription: x\n---\nGo by sea.\n",
    );
    world.write(in_home(&world, "diary.md"), "Dear diary\n");
    let permission =
        json!({ "skill": { "internal-*": "deny" }, "external_directory": "deny", "read": "allow" });
    world.add_settings(
        Agent::OpenCode,
        json!({ "permission": permission, "tools": { "write": false } }),
    );
    let mut editor = world.editor();
    for call in [
        tool("skill", json!({ "name": "internal-a" })),
        read(&in_home(&world, "diary.md")),
        write("new.txt", "x\n"),
    ] {
        editor.unasked(call);
    }
    assert_has!(
        notices(&editor),
        "`skill: internal-*` refused",
        "`external_directory: *` refused",
        "`edit: *` refused"
    );
    assert_lacks!(world.model.told(), "Go by sea", "Dear diary");
}
