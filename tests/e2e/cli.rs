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
fn run_takes_always_for_the_narrow_rule_and_a_number_for_any_other() {
    let world = World::new();
    let commands = ["touch a", "touch b", "echo 1 > c", "echo 2 > d", "git reset --hard"];
    world.model.script(commands.map(bash));
    let printed = world.cli(&["run", "go"], "always\nalways\n9\n1\nalways\nn\n").stdout;

    assert_has!(printed, "1. Always allow command `touch` in this conversation (always)");
    assert_has!(printed, "1. Allow all sandboxed commands for this turn\n");
    assert_eq!(printed.matches("not on offer").count(), 3, "{printed}");
    assert_eq!(world.files(".").len(), 4);
    assert_eq!(cli(&world, &["rules"]).lines().count(), 1);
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
fn doctor_opens_with_its_verdict_and_fails_on_a_version_that_would_be_refused() {
    let world = World::new();
    let brief = cli(&world, &["doctor"]);
    assert!(brief.starts_with("info    Countersign: All is well.\n"), "{brief}");
    assert_lacks!(brief, "codex");
    assert_has!(cli(&world, &["doctor", "--all"]), "codex");

    std::fs::remove_file(world.bin.join("claude")).unwrap();
    world.write_program(world.bin.join("claude"), "echo '2.1.99 (Claude Code)'");
    let doctor = world.cli(&["doctor"], "");
    assert!(
        !doctor.success
            && doctor.stdout.starts_with("error   Countersign: It needs 1 problem fixed.")
    );
    assert_has!(doctor.stdout, "Update it to 2.1.345");
}

#[test]
fn doctor_and_config_describe_a_working_set_up() {
    let mut world = World::new();
    world.set_env("SHELL", "/bin/zsh");
    assert_has!(cli(&world, &["doctor"]), "~/.zshrc");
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
fn check_gives_the_outcome_and_the_rules_that_would_change_it() {
    let world = World::new();
    let check = |command| -> Value {
        serde_json::from_str(&cli(&world, &["check", "--json", "--", command])).unwrap()
    };
    let line = "git -C . add a && python3 -c 'print(\"a;b\")' && cat /opt/sdk/a.h";
    let verdict = check(line);
    assert_eq!(verdict["outcome"], "ask");
    assert_eq!(verdict["rules"][1], json!({ "kind": "command", "pattern": "git add" }));
    assert_has!(cli(&world, &["check", line]), "ask:", "command `git add`", "allow confined");
    for rule in verdict["rules"].as_array().unwrap() {
        let [kind, pattern] = ["kind", "pattern"].map(|key| rule[key].as_str().unwrap());
        cli(&world, &["rules", "allow", kind, pattern]);
    }
    assert_eq!(check(line)["outcome"], "allow");

    let written = "cat > src/a.txt <<'EOF'\na\nEOF\ncargo test";
    let rules = check(written)["rules"].take();
    assert_eq!([&rules[0]["kind"], &rules[1]["pattern"]], ["edit", "cargo test"]);
    cli(&world, &["rules", "allow", "confined"]);
    assert_eq!(check(written)["outcome"], "ask");
    cli(&world, &["rules", "allow", "edit", rules[0]["pattern"].as_str().unwrap()]);
    assert_eq!(check(written)["outcome"], "allow");

    cli(&world, &["rules", "deny", "command", "mkdir"]);
    for (command, outcome) in [
        ("ls", "allow"),
        ("for a in b; do make $a; done", "allow"),
        ("cat .env", "ask"),
        ("git reset --hard", "ask"),
        ("mkdir a", "refuse"),
        ("git push --force", "refuse"),
    ] {
        let verdict = check(command);
        assert_eq!(
            (&verdict["outcome"], &verdict["rules"]),
            (&json!(outcome), &json!([])),
            "{command}"
        );
    }
    assert_has!(
        cli(&world, &["check", "curl https://example.invalid"]),
        "ask:",
        "can reach example.invalid"
    );
    assert_has!(world.cli(&["rules", "deny", "confined"], "").stderr, "can only allow");
    assert_has!(world.cli(&["rules", "allow", "command"], "").stderr, "The rule is empty");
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

#[test]
fn continuing_does_not_pass_over_a_conversation_that_is_open_in_an_editor() {
    let world = World::new();
    cli(&world, &["run", "An older one"]);
    let mut editor = world.editor();
    editor.turn("The latest");
    let ran = world.cli(&["run", "--continue", "Commit that"], "");
    assert!(!ran.success);
    assert_has!(ran.stderr, "The latest", "open in an editor");
    assert_lacks!(world.model.told(), "Commit that");
}

#[test]
fn run_prints_none_of_a_secret_files_own_lines() {
    let world = world_with(".env", "TOKEN=planted\n");
    world.model.script([bash("cat >> .env <<'EOF'\nDEBUG=1\nEOF")]);
    let printed = cli(&world, &["run", "--yes", "go"]);
    assert_has!(printed, "+DEBUG=1");
    assert_lacks!(printed, "planted");
}

#[test]
fn run_asks_again_when_an_approval_fails() {
    let world = world_with("notes.txt", "old\n");
    world.commit();
    world.model.script([edit("notes.txt", "old", "new")]);
    // The first "y" is refused, as the branch has changed since the edit was shown.
    world.shell(
        "(until grep -q 'Approve?' ../printed; do sleep 0.05; done; git switch -qc other; printf 'y\\ny\\n') \
         | countersign run go > ../printed",
    );
    assert_eq!(world.read("../printed").matches("Approve?").count(), 2);
    assert_eq!(world.read("notes.txt"), "new\n");
}
