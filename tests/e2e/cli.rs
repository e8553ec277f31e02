//! The command line: `run`, `doctor`, `config`, `check`, `log` and `export`.

use crate::support::*;

#[test]
fn the_demo_agent_needs_no_account_and_goes_through_the_gate() {
    let mut world = World::new();
    world.env.retain(|name, _| !name.starts_with("ANTHROPIC"));
    let unanswered = world.cli(&["run", "--agent", "demo", "Show me"], "");
    assert_has!(unanswered.stdout, "scripted", "countersign-demo.md");
    assert!(world.files(".").is_empty());

    assert_has!(
        cli(&world, &["run", "--agent", "demo", "--yes", "Show me"]),
        "countersign-demo.md"
    );
    assert!(world.exists("countersign-demo.md"));
    assert!(world.model.requests().is_empty());
}

#[test]
fn run_prints_each_approval_and_takes_answers_from_stdin() {
    let world = world_with("notes.txt", "old\n");
    world.model.script([
        edit("notes.txt", "old", "new"),
        bash("touch refused"),
        bash("touch unanswered"),
        say("Finished."),
    ]);
    let ran = world.cli(&["run", "go"], "y\nn\n");

    assert_has!(ran.stdout, "-old", "+new", "touch refused", "touch unanswered", "Finished.");
    assert_eq!(world.read("notes.txt"), "new\n");
    assert_eq!(world.files(".").len(), 1);
}

#[test]
fn run_lists_what_the_turn_did_to_git_and_what_undo_does_not_cover() {
    let world = world_with("notes.txt", "old\n");
    world.commit();
    world.model.script([bash("git branch fix; mkdir node_modules; touch node_modules/a")]);
    world.write(".gitignore", "node_modules/\n");
    let printed = cli(&world, &["run", "--yes", "go"]);
    assert_has!(printed, "In git: branch fix created", "Not covered: node_modules");
}

#[test]
fn run_keeps_the_models_escape_codes_off_the_terminal_and_fails_when_the_turn_does() {
    let world = World::new();
    world
        .model
        .script([say("plain \u{1b}[2J\u{1b}]0;title\u{7} text"), Reply::error(400).sticky()]);
    let printed = cli(&world, &["run", "go"]);
    assert_has!(printed, "plain", "text");
    assert_lacks!(printed, "\u{1b}", "\u{7}");
    assert!(!world.cli(&["run", "go"], "").success);
}

#[test]
fn doctor_and_config_describe_a_working_set_up() {
    let world = World::new();
    world.configure("");
    assert_has!(
        cli(&world, &["doctor"]),
        world.bin.join("claude").display().to_string(),
        "sandbox"
    );
    assert_has!(cli(&world, &["config"]), "config.toml", "default_agent", "approval_timeout");
    assert!(world.model.loop_requests().is_empty());
}

#[test]
fn check_explains_a_verdict_and_runs_nothing() {
    let world = world_with("src/lib.rs", "");
    for (command, risk) in [
        ("git push --force", "deny"),
        ("git reset --hard", "warn"),
        ("echo 'open", "warn"),
        ("touch x", "ok"),
    ] {
        let verdict: Value =
            serde_json::from_str(&world.cli(&["check", "--json", "--", command], "").stdout)
                .unwrap();
        assert_eq!(verdict["risk"], risk, "for {command}");
        assert!(risk == "ok" || verdict["reasons"][0].is_string(), "{verdict}");
    }
    assert!(!world.exists("x"));
}

#[test]
fn the_log_says_what_was_asked_who_decided_and_what_came_of_it() {
    let world = world_with("old", "text");
    let mut editor = world.editor();
    editor.run("touch approved; rm old");
    let pending = editor.asks("command", bash("touch rejected"));
    editor.reject(&pending, "Not that one");
    editor.finish_turn();

    assert_has!(
        cli(&world, &["log"]),
        "touch approved",
        "approved by",
        "changed approved (new), old (deleted)",
        "touch rejected",
        "rejected by",
        "Not that one"
    );
    let records = cli(&world, &["log", "--json"]);
    assert_has!(records, "touch approved", "Not that one");
    assert!(
        serde_json::Deserializer::from_str(&records)
            .into_iter::<Value>()
            .all(|record| record.is_ok())
    );
}

#[test]
fn continuing_after_the_demo_goes_on_with_the_real_conversation() {
    let world = World::new();
    cli(&world, &["run", "Remember the walrus"]);
    cli(&world, &["run", "--agent", "demo", "--yes", "Show me"]);
    assert_lacks!(cli(&world, &["run", "--continue", "--yes", "And now?"]), "demo agent");
    assert_has!(world.model.told(), "Remember the walrus", "And now?");
}

#[test]
fn export_prints_a_conversation_or_saves_it_in_a_new_file() {
    let world = World::new();
    assert_has!(world.cli(&["export"], "").stderr, "no conversation");
    world.model.script([say("A fine animal.")]);
    cli(&world, &["run", "Describe the walrus"]);
    let printed = cli(&world, &["export"]);
    assert_has!(printed, "# Describe the walrus", "A fine animal.");
    cli(&world, &["export", "--output", "talk.md"]);
    assert_eq!(world.read("talk.md"), printed);
    assert_has!(world.cli(&["export", "-o", "talk.md"], "").stderr, "exists already");
}
