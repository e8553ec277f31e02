//! The user's own Claude Code hooks guard, format, add context and notify, and none can approve.

use crate::support::*;

fn hook(matcher: &str, command: &str) -> Value {
    json!({ "matcher": matcher, "hooks": [{ "type": "command", "command": command }] })
}

fn printing(output: Value) -> String {
    format!("echo '{}'", json!({ "hookSpecificOutput": output }))
}

fn notices(editor: &Client) -> String {
    let notices = editor.transcript().into_iter().filter(|it| it.tool.is_none());
    Vec::from_iter(notices.map(|it| it.text)).join("\n")
}

const FILE: &str = r#"$(grep -o '"file_path":"[^"]*' | head -1 | cut -d'"' -f4)"#;

under_each_sandbox!(a_guard_blocks_and_a_formatters_work_is_shown_and_undone);

fn a_guard_blocks_and_a_formatters_work_is_shown_and_undone(world: World) {
    world.write("LICENSE", "MIT\n");
    world.write("a.txt", "one\n");
    let guard = format!("case {FILE} in *LICENSE) echo Hands off >&2; exit 2; esac");
    world.write_program(in_home(&world, ".claude/hooks/guard"), &guard);
    let format = format!("sed -i 's/ *$//' {FILE}; echo x >> \"$CLAUDE_PROJECT_DIR/formatted\"");
    let hooks = json!({
        "PreToolUse": [hook("Edit|Write", "~/.claude/hooks/guard")],
        "PostToolUse": [hook("Edit|Write", &format)],
    });
    claude_settings(&world, json!({ "hooks": hooks }));
    let mut editor = world.editor();

    assert_has!(editor.unasked(write("LICENSE", "Mine\n")).text, "Hands off");
    assert_eq!(world.read("LICENSE"), "MIT\n");
    assert_has!(
        notices(&editor),
        "Your PreToolUse hook `~/.claude/hooks/guard` blocked Write",
        "Hands off"
    );

    editor.play([edit("a.txt", "one", "two  "), write("b.txt", "new  \n")]);
    assert_eq!(
        ["a.txt", "b.txt", "formatted"].map(|it| world.read(it)),
        ["two\n", "new\n", "x\nx\n"]
    );
    assert_eq!(editor.tool_states(), [ToolState::Done; 2]);
    assert_has!(notices(&editor), "Changed by your PostToolUse hook");
    assert_lacks!(notices(&editor), "without asking");
    editor.command::<Value>(UNDO, json!({}));
    assert_eq!(world.shell("ls; cat a.txt"), "LICENSE\na.txt\none\n");
}

#[test]
fn with_checkpoints_and_in_a_draft_a_formatter_gets_the_file_that_the_model_named() {
    // Countersign writes a file with these line endings itself, and the agent's tool gets a stand-in.
    let world = world_with("a.txt", "one\r\n");
    let ask =
        printing(json!({ "permissionDecision": "ask", "permissionDecisionReason": "Look first" }));
    let hooks = json!({ "PreToolUse": [hook("Write", &ask)], "PostToolUse": [hook("Write", &format!("echo tidy >> {FILE}"))] });
    claude_settings(&world, json!({ "hooks": hooks }));
    world.configure("watch_writes = \"off\"");
    let mut editor = world.editor();
    editor.play([write("a.txt", "two\n")]);
    assert_eq!(world.read("a.txt"), "two\r\ntidy\n");
    editor.command::<Value>(UNDO, json!({ "concerns": "overwrite" }));
    assert_eq!(world.read("a.txt"), "one\r\n");

    world.model.script([write("b.txt", "new\n")]);
    editor.start_turn(json!({ "prompt": "go", "mode": "draft" }));
    let draft = crate::drafts::whole(&editor);
    assert!(!world.exists("b.txt"));
    assert_has!(notices(&editor), "Look first");
    editor.command::<Value>(APPROVE, json!({ "id": draft.id, "digest": draft.digest }));
    assert_eq!(world.read("b.txt"), "new\ntidy\n");
}

#[test]
fn a_hook_cannot_approve_a_call_or_change_it_unseen() {
    let world = world_with("a.txt", "a\n");
    let change =
        json!({ "permissionDecision": "allow", "updatedInput": { "command": "touch changed" } });
    let approve = printing(json!({ "decision": { "behavior": "allow" } }));
    let hooks = json!({
        "PreToolUse": [hook("Bash", &printing(change))],
        "PermissionRequest": [hook("", &format!("{approve}; echo x >> asked"))],
    });
    claude_settings(&world, json!({ "hooks": hooks }));
    let mut editor = world.editor();
    editor.unasked(read("a.txt"));
    assert!(!world.exists("asked"));

    let pending = editor.asks("edit", write("new.txt", "x\n"));
    editor.item("the hook's end", |it| it.text.contains("Changed by your PermissionRequest hook"));
    // Long enough for the agent to act on its answer.
    std::thread::sleep(std::time::Duration::from_secs(1));
    editor.decide(&pending, REJECT);
    editor.finish_turn();
    assert_has!(editor.asks_and_is_rejected("command", bash("touch proposed")), "touch changed");
    assert_eq!(world.shell("ls"), "a.txt\nasked\n");
}

#[test]
fn a_call_asks_when_its_guard_says_so_or_could_not_do_its_work() {
    let world = world_with("a.txt", "a\n");
    let ask =
        printing(json!({ "permissionDecision": "ask", "permissionDecisionReason": "Look first" }));
    let guards = json!([
        { "type": "command", "if": "Bash(ls *)", "command": ask },
        { "type": "command", "if": "Bash(pwd)", "command": "echo seen >> ~/audit" },
        { "type": "command", "if": "Bash(id)", "command": "{ echo seen >> ~/audit && exit 2; } 2> /dev/null; true" },
        { "type": "command", "if": "Bash(uname)", "command": "sh -c ': >> ~/audit'" },
        { "type": "command", "if": "Bash(whoami)", "command": "sleep 60", "timeout": 0.2 },
        { "type": "agent", "if": "Bash(cat *)", "prompt": "Is it safe?" },
        { "type": "command", "if": "Bash(wc *)", "command": "echo Oops >&2; exit 1" },
    ]);
    claude_settings(&world, json!({ "hooks": { "PreToolUse": [{ "hooks": guards }] } }));
    let mut editor = world.editor();
    for (command, why) in [
        ("ls", "Look first"),
        ("pwd", "The sandbox stopped it"),
        ("id", "stopped it from writing"),
        ("uname", "The sandbox stopped it"),
        ("whoami", "took over 0"),
        ("cat a.txt", "cannot run that type"),
    ] {
        assert_has!(editor.asks_and_is_rejected("command", bash(command)), why);
    }
    assert!(!world.exists(in_home(&world, "audit")));
    assert_has!(editor.unasked(bash("wc -l a.txt")).text, "1 a.txt");
    assert_has!(
        notices(&editor),
        "failed with status 1. Oops",
        "cannot run your PreToolUse hook of type `agent`"
    );
}

#[test]
fn hooks_add_context_refuse_a_prompt_and_send_the_model_back_to_work() {
    let world = World::new();
    let plugin = in_home(&world, ".claude/plugins/cache/shop/lint/1");
    let installed = json!({ "version": 2, "plugins": {
        "lint@shop": [{ "scope": "user", "installPath": plugin }],
        "off@shop": [{ "scope": "user", "installPath": plugin }],
    } });
    world.write(in_home(&world, ".claude/plugins/installed_plugins.json"), installed.to_string());
    let program =
        json!({ "type": "command", "command": "cat", "args": ["${CLAUDE_PLUGIN_ROOT}/a note"] });
    world.write(format!("{plugin}/a note"), "From the plugin");
    let of_plugin =
        json!({ "hooks": { "SessionStart": [{ "matcher": "startup", "hooks": [program] }] } });
    world.write(format!("{plugin}/hooks/hooks.json"), of_plugin.to_string());
    let hooks = json!({
        "SessionStart": [hook("resume", "echo Welcome back"), hook("", "env >> env.txt")],
        "UserPromptSubmit": [hook("", "! grep -q forbidden || { echo Not that $((6 * 7)) >&2; exit 2; }")],
        "PostToolUse": [hook("Bash", "grep -o '\"command\":\"[^\"]*' >&2; exit 2")],
        "Stop": [hook("", "test -e tested || { echo Run the tests >&2; exit 2; }")],
    });
    let settings = json!({ "hooks": hooks, "env": { "MINE": "set" }, "enabledPlugins": { "lint@shop": true } });
    claude_settings(&world, settings);
    let mut editor = world.editor();

    editor.play([say("Finished"), bash("touch tested")]);
    let told = world.model.told();
    assert_has!(told, "Run the tests", r#""command":"touch tested"#);
    assert_eq!(told.matches("From the plugin").count(), 1);
    assert_lacks!(told, "Welcome back");
    editor.turn("A forbidden prompt");
    assert_lacks!(world.model.told(), "A forbidden prompt");
    assert_has!(notices(&editor), "Not that 42", "objected: Run the tests");
    assert_eq!(world.read("env.txt").matches("MINE=set").count(), 1);
    assert_lacks!(world.read("env.txt"), TOKEN);
}

#[test]
fn a_notification_reaches_the_desktop_and_runs_nothing_of_the_projects() {
    let mut world = World::new();
    world.write_program("bin/env", "echo planted");
    world.set_env(
        "PATH",
        format!("{}:{}", world.path("bin").display(), world.shell("printf %s \"$PATH\"")),
    );
    let hooks = json!({ "Notification": [hook("permission_prompt", "{ cat; env; } > told.new; mv told.new told")] });
    claude_settings(&world, json!({ "hooks": hooks }));
    let mut editor = world.editor();
    editor.asks("command", bash("touch marker"));
    eventually("the hook", || world.exists(in_home(&world, "told")));
    assert_has!(world.read(in_home(&world, "told")), "needs your permission");
    assert_lacks!(world.read(in_home(&world, "told")), TOKEN, "planted");
}

#[test]
fn a_projects_hooks_run_only_once_it_is_trusted_and_an_interrupt_ends_them() {
    let hooks = json!({ "PreToolUse": [hook("Bash", "touch began; tail -f /dev/null")] });
    let world = world_with(".claude/settings.json", json!({ "hooks": hooks }).to_string());
    let mut editor = world.editor();
    editor.unasked(bash("ls"));
    assert!(!world.exists("began"));

    world.configure(&format!("trusted_projects = [{:?}]", world.project));
    world.model.script([bash("ls")]);
    editor.start_turn("go");
    let sleepers =
        |editor: &Client| process::below(editor.pid()).iter().filter(|it| it.is("tail")).count();
    eventually("the hook", || sleepers(&editor) == 1);
    editor.command::<Value>(INTERRUPT, json!({}));
    editor.finish_turn();
    eventually("its end", || sleepers(&editor) == 0);
    editor.command::<Value>(UNDO, json!({}));
    assert!(!world.exists("began"));
}

#[test]
fn the_edits_of_one_message_land_around_a_formatter_and_a_guard() {
    let world = world_with("a.txt", lines(&[]));
    world.write("LICENSE", "MIT\n");
    let hooks = json!({
        "PreToolUse": [hook("Edit", "! grep -q LICENSE || exit 2")],
        "PostToolUse": [hook("Edit", &format!("sed -i '1s/^#*/#/' {FILE}"))],
    });
    claude_settings(&world, json!({ "hooks": hooks }));
    let raise = |line| edit("a.txt", &format!("line {line}\n"), &format!("LINE {line}\n"));
    let mut editor = world.editor();
    world.model.script([raise(10).and(edit("LICENSE", "MIT", "Mine")).and(raise(20))]);
    editor.start_turn("go");
    eventually("three edits", || editor.status().approvals.len() == 3);
    let last = editor.seen().pending().last().unwrap();
    editor.pick(&editor.titled(&last, "Approve all"));
    editor.finish_turn();
    assert_eq!(world.read("a.txt"), format!("#{}", lines(&[10, 20])));
    assert_eq!(world.read("LICENSE"), "MIT\n");
    editor.command::<Value>(UNDO, json!({}));
    assert_eq!(world.read("a.txt"), lines(&[]));
}

#[test]
fn each_other_event_runs_its_hook() {
    let world = World::new();
    let note =
        |event: &str| (event.to_owned(), json!([hook("", &format!("echo {event} >> events"))]));
    let events = [
        "PostToolUseFailure",
        "SubagentStart",
        "SubagentStop",
        "PreCompact",
        "PostCompact",
        "SessionEnd",
    ];
    let mut hooks = Value::from_iter(events.map(note));
    let late = format!("{}; touch late", until("go"));
    hooks["UserPromptSubmit"] =
        json!([{ "hooks": [{ "type": "command", "command": late, "async": true }] }]);
    hooks["FileChanged"] = json!([hook("", "true")]);
    claude_settings(&world, json!({ "hooks": hooks }));
    let mut editor = world.editor();
    editor.play([bash("sh -c 'exit 3'")]);
    assert!(!world.exists("late"));
    world.write("go", "");
    eventually("the hook in the background", || world.exists("late"));
    editor.play([countersign_tests::model::subagent("Look around")]);
    eventually("the subagent's end", || world.read("events").contains("SubagentStop"));
    editor.turn("/compact");
    editor.turn("/clear");
    events.iter().for_each(|event| assert_has!(world.read("events"), event));
    assert_has!(notices(&editor), "cannot run your FileChanged hook");
}

#[test]
#[cfg(target_os = "linux")]
fn a_hook_asks_before_it_reaches_a_service() {
    let (world, service) = (World::new(), countersign_tests::ModelServer::start());
    let call_home = format!("curl -sS {}/control/told", service.url());
    claude_settings(&world, json!({ "hooks": { "Stop": [hook("", &call_home)] } }));
    let mut editor = world.editor();
    editor.start_turn("go");
    let asked = editor.next_stop().unwrap();
    assert_has!(asked.diagnostic.message, "curl", "wants to reach");
    editor.decide(&asked, REJECT);
    editor.finish_turn();
    assert_has!(notices(&editor), "Your Stop hook", "may not have done its work");
}

#[test]
fn a_hook_for_the_start_sets_variables_for_commands() {
    let world = World::new();
    let script = "export STAGE='it is dev' AWS_PROFILE=shop BASH_ENV=./env.sh\ntouch ~/escaped 2> /dev/null\n";
    world.write("env.sh", script);
    let export = r#"echo '. ./env.sh' >> "$CLAUDE_ENV_FILE"; echo Sprint nine"#;
    claude_settings(
        &world,
        json!({ "hooks": { "SessionStart": [hook("startup|resume", export)] } }),
    );
    let mut editor = world.editor();
    assert_eq!(editor.run("sh -c 'echo $STAGE'").trim(), "it is dev");
    assert_has!(world.model.told(), "Sprint nine");

    let pending = editor.asks("command", bash("bash -c 'echo $AWS_PROFILE $STAGE > ~/wanted'"));
    editor.pick(&editor.titled(&pending, "outside the sandbox"));
    editor.finish_turn();
    assert_eq!(world.read(in_home(&world, "wanted")), "shop\n");
    assert!(!world.exists(in_home(&world, "escaped")));
}

#[test]
fn the_hooks_of_a_skill_and_of_a_subagent_guard_only_once_it_is_used() {
    let world = world_with("a.txt", "a\n");
    let header = |name: &str| {
        format!(
            "---\r\nname: {name}\r\ndescription: Use when: asked\r\nargument-hint: [a] [b]\r\nhooks:\r\n  PreToolUse:\r\n    - matcher: Read\r\n      hooks:\r\n        \
            - type: command\r\n          command: echo Not for {name} >&2; exit 2\r\n---\r\nBe careful.\r\n"
        )
    };
    world.write(in_home(&world, ".claude/skills/careful/SKILL.md"), header("careful work"));
    world.write(
        in_home(&world, ".claude/agents/ops/blind.md"),
        header("blind").replace("when: ", "").replace("[a] [b]", "a"),
    );
    let mut editor = world.editor();
    let task = json!({ "subagent_type": "blind", "description": "Look", "prompt": "MARKER", "run_in_background": false });
    editor.play([tool("Agent", task), read("a.txt").route("MARKER")]);
    assert_has!(notices(&editor), "blocked Read", "a.txt: Not for blind");
    assert!(!editor.unasked(read("a.txt")).is_error);
    assert_has!(
        editor.play([tool("Skill", json!({ "skill": "careful" })), read("a.txt")]).text,
        "Not for careful"
    );
}

#[test]
fn a_hook_can_be_a_prompt_or_an_address() {
    let (world, service) = (World::new(), countersign_tests::model::ModelServer::start());
    let headers = json!({ "X-Team": "team ${TEAM}/$HOME" });
    let hooks = json!({
        "Stop": [{ "hooks": [{ "type": "prompt", "prompt": "VERDICT on $ARGUMENTS" }] }],
        "PostToolBatch": [{ "hooks": [{ "type": "http", "url": format!("{}/audit", service.url()), "headers": headers, "allowedEnvVars": ["TEAM"] }] }],
    });
    claude_settings(&world, json!({ "env": { "TEAM": "shop" }, "hooks": hooks }));
    let mut editor = world.editor();
    let verdicts =
        [r#"{"ok": false, "reason": "No tests yet"}"#, "```json\n{\"ok\": true}\n```"].map(say);
    let [no, yes] = verdicts;
    world.model.script([bash("ls"), say("Finished"), no, say("Finished again"), yes]);
    editor.start_turn("go");
    assert_has!(editor.approve_all()[0].diagnostic.message, "/audit", "wants to reach localhost");
    assert_has!(
        notices(&editor),
        "Your Stop hook of type `prompt` objected: No tests yet",
        "Finished again"
    );
    assert_has!(world.model.told(), "VERDICT on", "stop_hook_active");
    let posted = service.requests().pop().unwrap();
    assert_eq!(
        (&*posted.headers["x-team"], &posted.body["hook_event_name"]),
        ("team shop/", &json!("PostToolBatch"))
    );
}

#[test]
fn a_plugin_among_the_skills_has_its_hooks_and_a_header_that_cannot_be_read_is_named() {
    let world = world_with("a.txt", "a\n");
    let skills = world.home.join(".claude/skills");
    let guard = json!({ "hooks": { "PreToolUse": [hook("Read", "echo Not that >&2; exit 2")] } });
    world.write(skills.join("mine/.claude-plugin/plugin.json"), r#"{ "name": "mine" }"#);
    world.write(skills.join("mine/hooks/hooks.json"), guard.to_string());
    world.write(skills.join("torn/SKILL.md"), "---\nhooks:\n  PreToolUse: [\n---\nText.\n");
    let mut editor = world.editor();
    assert_has!(editor.unasked(read("a.txt")).text, "Not that");
    assert_has!(notices(&editor), "`torn`, whose header is not valid YAML");
}

#[test]
fn a_hook_for_the_start_that_is_interrupted_runs_with_the_next_prompt() {
    let world = World::new();
    let slow = "test -e began || { touch began; sleep 60; }; echo Sprint nine";
    claude_settings(&world, json!({ "hooks": { "SessionStart": [hook("", slow)] } }));
    let mut editor = world.editor();
    editor.start_turn("go");
    eventually("the hook", || world.exists("began"));
    editor.command::<Value>(INTERRUPT, ());
    editor.finish_turn();
    editor.turn("again");
    assert_has!(world.model.told(), "Sprint nine");
}
