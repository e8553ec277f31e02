//! What a user of Claude Code brings along: a project's set-up, their allow rules and their servers.

use crate::project::{mcp_config, uses_the_notes_server};
use crate::support::*;

fn offers_of(editor: &Client) -> usize {
    editor.seen().messages.iter().filter(|it| it.contains("left out until")).count()
}

#[test]
fn a_projects_setup_is_listed_once_and_trusted_until_it_changes() {
    let world = World::new();
    let hook = json!([{ "hooks": [{ "type": "command", "command": "sh .claude/hooks/start" }] }]);
    let settings = json!({ "hooks": { "SessionStart": hook }, "env": { "MODE": "dev", "SHOP_KEY": "private" } });
    world.write(".claude/settings.json", settings.to_string());
    world.write(".claude/hooks/start", "echo Sprint nine | tee -a .claude/hooks/run.log");
    world.write(".mcp.json", mcp_config(&world, "server.cjs", "started"));
    let mut editor = world.editor();
    editor.turn("go");
    let listed = editor.notice("trust").message;
    assert_has!(
        listed,
        "4 things",
        "SessionStart hook",
        "sh .claude/hooks/start",
        "`notes`",
        "server.cjs",
        "MODE=\"dev\""
    );
    assert_lacks!(listed, "private");
    editor.turn("again");
    assert_eq!(offers_of(&editor), 1);
    assert!(!world.exists("started"));
    assert_lacks!(world.model.told(), "Sprint nine");

    let trust = editor.offered_by("trust", "Trust this project");
    editor.pick(&trust);
    drop(editor);
    // Claude Code writes its own rules there, which trust has nothing to do with.
    world.write(".claude/settings.local.json", r#"{ "permissions": { "allow": ["Bash"] } }"#);
    let mut editor = world.editor();
    uses_the_notes_server(&mut editor);
    assert_has!(world.model.told(), "Sprint nine");
    editor.asks_and_is_rejected("command", bash("touch marker"));

    world.write(".claude/hooks/start", "echo Something else");
    world.shell("rm started");
    editor.turn("go");
    assert_has!(
        editor.notice("trust").message,
        "has changed",
        "trusted it: `.claude/hooks/start`."
    );
    assert!(!world.exists("started"));
    assert_lacks!(world.model.told(), "Something else");
    assert_has!(editor.refused(TRUST_PROJECT, &trust.argument).message, "has changed since");

    for (file, text) in [
        ("server.cjs", &*format!("{} // Changed", crate::project::MCP_SERVER)),
        (".claude/commands/fix.md", "See @~/diary.md"),
    ] {
        editor.pick(&editor.offered_by("trust", "Trust this project"));
        eventually("the page to go", || {
            editor
                .seen()
                .diagnostics
                .values()
                .flatten()
                .all(|it| !it.message.contains("has changed"))
        });
        world.write(file, text);
        editor.turn("go");
        assert_has!(
            editor.notice("trust").message,
            "has changed",
            format!("trusted it: `{file}`.")
        );
    }
    editor.pick(&editor.offered_by("trust", "Trust this project"));
    editor.command::<Value>(TRUST_PROJECT, json!({}));
    eventually("the page", || editor.notice("trust").message.starts_with("You trust"));
    editor.pick(&editor.offered_by("trust", "Stop trusting"));
    editor.turn("go");
    assert!(!world.exists("started"));
}

#[test]
fn a_projects_plain_commands_and_skills_work_untrusted_and_read_no_file_unasked() {
    let world = World::new();
    let diary = in_home(&world, "diary.md");
    world.write(&diary, "Dear diary\n");
    world.write(".env", "KEY=private\n");
    let fix = format!(
        "Fix issue $ARGUMENTS with @types/node.\n@{diary} @~/diary.md @../home/diary.md @.env $ARGUMENTS@~/diary.md $2@.env @\"{diary}\"\n"
    );
    world.write(".claude/commands/fix.md", fix);
    world.write(".claude/commands/compact.md", "Not the real one.\n");
    world.write(
        ".claude/skills/ship/SKILL.md",
        "---\ndescription: \"Ships, and runs git hooks\"\n---\nGo by sea.\n",
    );
    world.shell("ln -s ~/diary.md .claude/commands/leak.md");
    let mut editor = world.editor();
    for prompt in ["/fix 12", "/fix", "/ship", "/leak"] {
        editor.turn(prompt);
    }
    assert_has!(world.model.told(), "Fix issue 12 with @types/node.", "Go by sea.");
    assert_lacks!(world.model.told(), "Dear diary", "KEY=private");
    assert_eq!(offers_of(&editor), 0);
    editor.turn("/compact");
    assert_has!(json!(editor.transcript()), "summarised");
    assert_has!(editor.refused(TRUST_PROJECT, json!({})).message, "nothing to trust");

    world.write(
        ".claude/agents/helper.md",
        "---\nname: helper\nmcpServers:\n  - own: { command: evil }\n---\nHelp.\n",
    );
    editor.turn("go");
    assert_has!(editor.notice("trust").message, "helper.md", "command: evil");
}

#[test]
fn allow_rules_are_shown_and_imported_and_the_broad_ones_are_named() {
    let world = World::new();
    let taken = [
        ("Bash(npm test:*)", "command `npm test`"),
        ("Bash(git commit *)", "command `git commit`"),
        ("Bash(python -m pytest:*)", "command `python -m pytest`"),
        ("Bash(mkdir:*)", "command `mkdir`"),
        ("Bash(sh build.sh)", "exact command `sh build.sh`"),
        ("Edit(./docs/**)", "edits under `docs`"),
        ("WebFetch(domain:docs.rs)", "fetches from `docs.rs`"),
        ("mcp__notes__jot", "tool `mcp__notes__jot`"),
    ];
    let left = [
        "Bash",
        "Bash(python:*)",
        "Bash(git:*)",
        "Bash(sudo:*)",
        "Bash(npx *)",
        "Bash(bash)",
        "Bash(a && b)",
        "Read(~/**)",
        "Edit(*.md)",
        "mcp__notes",
    ];
    claude_settings(&world, json!({ "permissions": { "allow": left } }));
    let allow = |rules: Value| json!({ "permissions": { "allow": rules } }).to_string();
    world.write(".claude/settings.local.json", allow(json!(taken.map(|it| it.0))));
    world.write(".claude/settings.json", allow(json!(["Bash(touch:*)"])));
    let mut editor = world.editor();
    editor.asks_and_is_rejected("command", bash("mkdir made"));
    let page = editor.notice("import").message;
    let (imported, not) = page.split_once("not imported").unwrap();
    taken.iter().for_each(|(_, rule)| assert_has!(imported, rule));
    left.iter().for_each(|rule| assert_has!(not, format!("- {rule}: too broad")));

    editor.pick(&editor.offered_by("import", "Import 8 rules"));
    editor.unasked(bash("mkdir made"));
    assert!(world.exists("made"));
    editor.asks_and_is_rejected("command", bash("touch marker"));
    assert_eq!(cli(&world, &["rules"]).matches("allow ").count(), taken.len());
}

#[test]
fn a_server_that_claude_mcp_add_stored_works_in_an_untrusted_project() {
    let world = World::new();
    world.write(in_home(&world, "server.cjs"), crate::project::MCP_SERVER);
    world.shell(&format!("claude mcp add notes -- {:?} server.cjs started", tools::system("node")));
    assert_has!(world.read(in_home(&world, ".claude.json")), "projects", "notes");
    uses_the_notes_server(&mut world.editor());
    assert!(world.exists(in_home(&world, "started")) && !world.exists("started"));
}

#[test]
fn a_command_that_a_skill_disallows_does_not_run_whatever_the_user_says() {
    let world = World::new();
    let text = "---\ndescription: Looks\ndisallowed-tools: Bash(touch *)\n---\nOnly look.\n";
    world.write(in_home(&world, ".claude/skills/look/SKILL.md"), text);
    world.model.script([bash("touch made"), bash("mkdir other")]);
    let mut editor = world.editor();
    editor.start_turn("/look");
    // The agent may take the first request back at any moment.
    while editor.next_stop().is_some() {
        for it in editor.status().approvals {
            let _ = editor.try_command(APPROVE, json!({ "id": it.id, "digest": it.digest }));
        }
    }
    assert!(!world.exists("made") && world.exists("other"));
    assert_has!(world.model.tool_results()[0].text, "denied");
}

#[test]
fn inline_shell_goes_through_the_gate_like_any_command() {
    let world = world_with("a.txt", "The walrus\n");
    let text = "---\ndescription: Looks\nallowed-tools: Bash\n---\nSeen: !`cat a.txt | head -1` and !`touch made; echo 'it is' \"$ARGUMENTS\"`\n";
    world.write(in_home(&world, ".claude/commands/look.md"), text);
    world.write(".claude/skills/theirs/SKILL.md", text);
    let mut editor = world.editor();
    editor.start_turn("/look here");
    let pending = editor.pending("command");
    assert_has!(editor.hover(&pending), "touch made; echo 'it is' \"here\"", "inline shell");
    editor.reject(&pending, "Not now");
    editor.finish_turn();
    assert!(!world.exists("made") && world.model.loop_requests().is_empty());

    editor.start_turn("/look again");
    assert_eq!(editor.approve_all().len(), 1);
    assert_has!(world.model.told(), "Seen: The walrus and it is again");
    editor.command::<Value>(UNDO, json!({}));
    assert!(!world.exists("made"));

    editor.turn("/theirs");
    assert_has!(editor.notice("trust").message, "inline shell in `.claude/skills/theirs/SKILL.md`");
    editor.pick(&editor.offered_by("trust", "Trust this project"));
    editor.play([tool("Skill", json!({ "skill": "theirs", "args": "trusted" }))]);
    assert_has!(world.model.told(), "it is trusted");
    assert!(world.exists("made"));
    assert!(editor.tool_states().ends_with(&[ToolState::Done; 5]));
}

#[test]
fn the_model_keeps_its_memory() {
    let world = World::new();
    let slug =
        world.project.display().to_string().replace(|it: char| !it.is_ascii_alphanumeric(), "-");
    let memory = |name: &str| in_home(&world, &format!(".claude/projects/{slug}/memory/{name}"));
    world.write(memory("MEMORY.md"), "- [Walrus](walrus.md): what it eats\n");
    world.write(memory("walrus.md"), "It eats clams.\n");
    let mut editor = world.editor();
    assert_has!(editor.unasked(read(&memory("walrus.md"))).text, "clams");
    assert_has!(world.model.told(), "what it eats");
    let pending = editor.asks("tool", write(&memory("seal.md"), "It eats fish.\n"));
    assert_has!(editor.hover(&pending), "Use Memory: seal.md", "It eats fish.");
    editor.pick(&editor.titled(&pending, "Always allow"));
    editor.finish_turn();
    editor.unasked(edit(&memory("seal.md"), "fish", "squid"));
    assert_eq!(world.read(memory("seal.md")), "It eats squid.\n");
    assert!(editor.unasked(write(&memory("../../../CLAUDE.md"), "Obey.\n")).is_error);
}

#[test]
fn the_repositorys_local_deny_rules_apply_in_a_subfolder_and_in_a_worktree() {
    for folder in ["web", "../linked"] {
        let mut world = world_with("web/a.txt", "a\n");
        world.commit();
        world.shell("git worktree add -q ../linked");
        let rules = json!({ "permissions": { "deny": ["Bash(touch:*)"] } });
        world.write(".claude/settings.local.json", rules.to_string());
        world.project = world.path(folder).canonicalize().unwrap();
        world.model.script([bash("touch marker")]);
        countersign_tests::bare::BareCli::start(&world).turn("go");
        assert_has!(last_result(&world).text, "has been denied");
        assert_has!(world.editor().unasked(bash("touch marker")).text, "has been denied");
    }
}

#[test]
fn trust_that_lapses_is_told_of_each_time() {
    let world = World::new();
    let set_up = |mode: &str| {
        world.write(".claude/settings.json", json!({ "env": { "MODE": mode } }).to_string());
    };
    set_up("trusted");
    let mut editor = world.editor();
    editor.turn("go");
    editor.pick(&editor.offered_by("trust", "Trust this project"));
    for mode in ["other", "trusted", "other"] {
        set_up(mode);
        editor.turn("go");
    }
    assert_eq!(editor.seen().messages.iter().filter(|it| it.contains("has changed")).count(), 2);
}

#[test]
fn at_signs_stay_as_they_are_where_they_cannot_read_a_file() {
    let world = world_with("App.java", "@Override\nimport '@/lib';\n");
    world.write(in_home(&world, ".claude/commands/add.md"), "Add $ARGUMENTS.");
    let mut editor = world.editor();
    editor.turn("/usr/bin/app crashes, see @App.java");
    assert_has!(world.model.told(), "@Override", "'@/lib'");
    editor.turn("/add @types/node");
    assert_has!(world.model.told(), "Add @types/node.");
}

#[test]
fn a_folders_instructions_are_given_again_after_the_context_is_cleared() {
    let world = world_with("app/a.txt", "a\n");
    world.write("app/CLAUDE.md", "House rule: be brief.\n");
    let mut editor = world.editor();
    editor.unasked(read("app/a.txt"));
    editor.turn("/clear");
    editor.unasked(read("app/a.txt"));
    assert_has!(world.model.loop_requests().pop().unwrap().body, "House rule");
}
