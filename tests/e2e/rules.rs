//! Rules that the user makes: narrow, applied at once, kept outside the project, listed and revocable.

use crate::support::*;

as_every_user!(
    always_allow_offers_a_narrow_rule_that_applies_at_once_and_to_this_conversation,
    every_part_of_a_command_must_be_covered,
    allowed_parts_run_unasked_and_a_push_is_still_a_push,
    a_project_rule_lasts_is_named_in_the_log_and_can_be_revoked,
    a_rule_for_edits_covers_one_folder_and_no_file_that_steers_a_tool,
    a_deny_rule_beats_an_allow_rule,
);

fn allow_always(editor: &mut Client, pending: &Pending, scope: RuleScope) -> String {
    let in_scope = |action: &OfferedAction| {
        let decision: Decision =
            serde_json::from_value(action.argument.clone()).unwrap_or_default();
        action.command == ALLOW_ALWAYS && decision.scope.unwrap_or(RuleScope::Conversation) == scope
    };
    let action =
        editor.actions(pending).into_iter().find(in_scope).expect("an action for the scope");
    editor.pick(&action);
    editor.finish_turn();
    action.title
}

fn always_allow_offers_a_narrow_rule_that_applies_at_once_and_to_this_conversation(world: World) {
    world.write_program(world.bin.join("cargo"), "echo \"cargo ran $*\"");
    let mut editor = world.editor();
    let pending = editor.asks("command", bash("cargo test --lib"));
    assert_has!(
        allow_always(&mut editor, &pending, RuleScope::Conversation),
        "Always allow",
        "cargo test"
    );
    assert_has!(last_result(&world).text, "cargo ran test --lib");

    assert_has!(editor.unasked(bash("cargo test parser")).text, "cargo ran test parser");
    editor.asks_and_is_rejected("command", bash("cargo install ripgrep"));
    editor.command::<Value>(NEW_CONVERSATION, ());
    editor.asks_and_is_rejected("command", bash("cargo test --lib"));
}

fn every_part_of_a_command_must_be_covered(world: World) {
    cli(&world, &["rules", "allow", "command", "ls"]);
    let mut editor = world.editor();
    assert!(!editor.unasked(bash("ls -a")).is_error);
    for command in [
        "ls; touch marker",
        "ls\ntouch marker",
        "ls && touch marker",
        "ls $(touch marker)",
        "ls > marker",
        "$(echo ls)",
        "PATH=. ls",
        "ls 'unclosed",
    ] {
        editor.asks_and_is_rejected("command", bash(command));
    }
    assert!(!world.exists("marker"));
}

fn allowed_parts_run_unasked_and_a_push_is_still_a_push(world: World) {
    world.write("app/notes.txt", "old\n");
    world.commit();
    world.write("app/notes.txt", "new\n");
    for pattern in ["git diff", "head"] {
        cli(&world, &["rules", "allow", "command", pattern]);
    }
    let mut editor = world.editor();
    editor.asks_and_is_rejected("command", bash("git -C app push"));
    cli(&world, &["rules", "deny", "command", "git push"]);
    assert_has!(editor.unasked(bash("git -C app push")).text, "rule");
    assert_has!(editor.unasked(bash("cd app && git diff | head")).text, "+new");
}

fn a_project_rule_lasts_is_named_in_the_log_and_can_be_revoked(world: World) {
    world.write_program(world.bin.join("cargo"), "echo passed");
    let mut editor = world.editor();
    let pending = editor.asks("command", bash("cargo test"));
    allow_always(&mut editor, &pending, RuleScope::Project);
    drop(editor);
    assert!(world.files(".").is_empty(), "rules are kept outside the project");

    let mut editor = world.editor();
    assert_has!(editor.unasked(bash("cargo test --doc")).text, "passed");
    let log = cli(&world, &["log"]);
    assert_has!(
        log.lines().find(|line| line.contains("allowed by")).expect(&log),
        "rule",
        "cargo test"
    );

    let rules: Vec<Rule> = editor.call(RULES, json!({}));
    assert_eq!(rules.len(), 1);
    assert_has!(cli(&world, &["rules"]), rules[0].id, "cargo test");
    cli(&world, &["rules", "revoke", &rules[0].id]);
    editor.asks_and_is_rejected("command", bash("cargo test"));
}

fn a_rule_for_edits_covers_one_folder_and_no_file_that_steers_a_tool(world: World) {
    let mut editor = world.editor();
    let pending = editor.asks("edit", write("src/a.rs", "a\n"));
    assert_has!(allow_always(&mut editor, &pending, RuleScope::Conversation), "src");

    editor.unasked(write("src/deep/b.rs", "b\n"));
    assert_eq!(world.read("src/deep/b.rs"), "b\n");
    for path in
        ["src-old/c.rs", "src/../d.rs", "src/CLAUDE.md", "src/.vscode/tasks.json", "src/.env"]
    {
        editor.asks_and_is_rejected("edit", write(path, "x\n"));
    }
}

fn a_deny_rule_beats_an_allow_rule(world: World) {
    world.write("private/plans.txt", "world domination\n");
    world.configure("deny = [{ edit = \"vendor\" }]");
    cli(&world, &["rules", "allow", "edit", "vendor"]);
    let mut editor = world.editor();
    editor.turn("Hello");
    editor
        .command::<()>(ADD_RULE, json!({ "effect": "deny", "kind": "read", "pattern": "private" }));

    assert!(editor.unasked(write("vendor/lib.rs", "x\n")).is_error);
    assert!(editor.unasked(read("private/plans.txt")).is_error);
    assert!(!world.exists("vendor"));
    assert_lacks!(world.model.told(), "world domination");
}

#[test]
fn a_rule_covers_output_to_the_agents_own_tmp_and_to_no_other_file() {
    let world = World::new();
    cli(&world, &["rules", "allow", "command", "expr"]);
    let mut editor = world.editor();
    let own = "expr 40 + 2 > /tmp/the-agents-own.log; cat /tmp/the-agents-own.log";
    assert_has!(editor.unasked(bash(own)).text, "42");
    editor
        .asks_and_is_rejected("command", bash(&format!("expr 1 > {}", world.path("a").display())));
}

#[test]
fn a_rule_made_in_one_project_does_nothing_in_another() {
    let world = world_with("../other/notes.txt", "");
    cli(&world, &["rules", "allow", "command", "touch"]);
    let mut editor = Client::start(
        &world,
        Options { roots: vec![world.root.join("other")], ..Options::default() },
    );
    editor.asks_and_is_rejected("command", bash("touch marker"));
}

#[test]
fn a_rule_does_not_write_over_unsaved_typing_without_asking() {
    let world = world_with("src/notes.txt", lines(&[]));
    cli(&world, &["rules", "allow", "edit", "src"]);
    let mut editor = world.editor();
    editor.open("src/notes.txt");
    editor.type_over("src/notes.txt", "line 0", "LINE 0");
    editor.asks_and_is_rejected("edit", edit("src/notes.txt", "line 12", "LINE 12"));
    assert_eq!(world.read("src/notes.txt"), lines(&[]));
}

#[test]
fn a_new_rule_settles_what_waits_but_not_what_the_user_has_amended() {
    let world = World::new();
    world.model.script([
        subagent("first errand").and(subagent("second errand")),
        write("src/a.rs", "a\n").route("first errand"),
        write("src/b.rs", "b\n").route("second errand"),
    ]);
    let mut editor = world.editor();
    editor.start_turn("go");
    let (amended, other) = (editor.pending("edit"), editor.pending("edit"));
    let text = Some("mine\n".into());
    editor.command::<Review>(AMEND, Decision { text, ..editor.decision(&amended, APPROVE) });
    editor.command::<()>(ADD_RULE, json!({ "effect": "allow", "kind": "edit", "pattern": "src" }));

    editor.gone(&other);
    eventually("the other edit to land", || world.exists("src/a.rs") || world.exists("src/b.rs"));
    assert_eq!(
        editor.status().approvals.iter().map(|it| &it.id).collect::<Vec<_>>(),
        [&amended.id]
    );
}

#[test]
fn the_demo_makes_no_rule() {
    let world = World::new();
    let mut editor = world.editor();
    editor.start_turn(json!({ "prompt": "Show me", "agent": "demo" }));
    let pending = editor.pending("edit");
    for scope in [RuleScope::Project, RuleScope::Conversation] {
        let always = Decision { scope: Some(scope), ..editor.decision(&pending, APPROVE) };
        assert_has!(editor.refused(ALLOW_ALWAYS, always).message, "Approve it once");
    }
    assert!(!offers(&editor.actions(&pending), ALLOW_ALWAYS));
    editor.approve(&pending);
    let pending = editor.pending("command");
    assert!(!offers(&editor.actions(&pending), ALLOW_ALWAYS));
    assert_has!(cli(&world, &["rules"]), "There are no rules");
}

#[test]
fn the_list_has_the_configs_rules_too() {
    let world = World::new();
    world.configure("deny = [{ command = \"git push\" }]");
    let editor = world.editor();
    let [rule] = &editor.call::<Vec<Rule>>(RULES, ())[..] else { panic!("there is not one rule") };
    assert_has!(rule.text, "git push", "config file");
    assert_has!(editor.refused(REVOKE_RULE, json!({ "id": rule.id })).message, "Remove it there");
}
