//! The rules for all edits and all confined commands, and the rules that last for one turn.

use crate::support::*;

under_each_sandbox!(
    a_turn_of_eight_edits_and_eight_commands_takes_two_decisions,
    confined_covers_scripts_and_loops_but_nothing_that_reaches_further,
);

const ALL_COMMANDS: &str = "Allow all sandboxed commands";

fn titles(editor: &Client, pending: &Pending) -> Vec<String> {
    let approval = editor.review(pending).approval;
    approval.actions.into_iter().map(|action| action.title).collect()
}

fn a_turn_of_eight_edits_and_eight_commands_takes_two_decisions(world: World) {
    let files = ["src/a.txt", "src/b.txt", "lib/c.txt", "tests/d.txt", "README.md"];
    files.iter().for_each(|file| world.write(file, "one\ntwo\n"));
    world.write("Makefile", "build:\n\tcat src/*.txt > built\ntest:\n\tgrep -c ONE built\n");
    world.commit();
    let first = files.map(|file| edit(file, "one", "ONE"));
    let second = files[..3].iter().map(|file| edit(file, "two", "TWO"));
    let checks = [
        "make build",
        "make test 2>&1 | tail -5",
        "python3 - <<'EOF'\nassert 'ONE' in open('built').read()\nEOF",
        "for file in src/*.txt; do wc -l \"$file\"; done > counts",
    ];
    let commit = [
        "make build test",
        "git switch -c topic",
        "git add -A",
        "git -c user.name=Dev -c user.email=dev@example.invalid commit -m 'Use capitals'",
    ];
    world
        .model
        .script(first.into_iter().chain(checks.map(bash)).chain(second).chain(commit.map(bash)));
    let mut editor = world.editor();
    editor.start_turn("go");
    let mut taken = Vec::new();
    while let Some(pending) = editor.next_stop() {
        let offer = editor.titled(&pending, "for this turn");
        editor.pick(&offer);
        taken.push(offer.title);
    }

    assert_eq!(
        taken,
        ["Allow all edits for this turn", "Allow all sandboxed commands for this turn"]
    );
    assert_eq!(editor.tool_states(), [ToolState::Done; 16]);
    assert_eq!(world.shell("git show topic:built").trim(), "ONE\nTWO\nONE\nTWO");
    assert_has!(cli(&world, &["log"]), "all commands that stay in the sandbox, for this turn");

    assert!(editor.call::<Vec<Rule>>(RULES, ()).is_empty());
    editor.asks_and_is_rejected("edit", write("src/e.txt", ""));
    editor.asks_and_is_rejected("command", bash("make build"));
}

fn confined_covers_scripts_and_loops_but_nothing_that_reaches_further(world: World) {
    world.write(".env", "KEY=hunter2\n");
    world.write("src/a.txt", "KEY\n");
    world.write(in_home(&world, ".aws/credentials"), "planted\n");
    cli(&world, &["rules", "allow", "confined"]);
    cli(&world, &["rules", "deny", "command", "mkdir"]);
    let mut editor = world.editor();
    editor
        .unasked(bash("for n in 1 2; do python3 -c \"print($n)\" > out$n; done; grep -r KEY src"));
    assert_eq!(world.read("out2"), "2\n");
    assert_has!(editor.unasked(bash("sh -c 'mkdir made'")).text, "A rule forbids");

    for command in [
        "git reset --hard",
        "python3 a.py .env",
        "touch a; grep -r KEY .",
        "echo x > CLAUDE.md",
        "echo x > ~/notes",
        "curl https://example.invalid/",
        "git push",
        "./deploy # needs login aws",
        "./ping # needs network",
    ] {
        let pending = editor.asks("command", bash(command));
        assert_lacks!(titles(&editor, &pending).join("\n"), ALL_COMMANDS);
        editor.decide(&pending, REJECT);
        editor.finish_turn();
    }
    editor.command::<Value>(UNDO, json!({ "turn": 1 }));
    assert!(!world.exists("out2"));
}

#[test]
fn all_edits_settles_the_rest_of_a_message_and_covers_a_here_document() {
    let world = World::new();
    world.model.script([
        write("src/a.txt", "a\n").and(write("lib/b.txt", "b\n")).and(write("docs/c.txt", "c\n")),
        bash("cat > d.txt <<'EOF'\nd\nEOF"),
    ]);
    let mut editor = world.editor();
    editor.start_turn("go");
    let waiting = [(); 3].map(|()| editor.pending("edit"));
    editor.pick(&editor.titled(&waiting[1], "all edits for this turn"));
    editor.finish_turn();
    let texts = ["src/a.txt", "lib/b.txt", "docs/c.txt", "d.txt"].map(|path| world.read(path));
    assert_eq!(texts.concat(), "a\nb\nc\nd\n");
}

#[test]
fn a_confined_command_is_granted_no_host_not_even_its_registry() {
    let mut world = World::new();
    world.set_env("GOPROXY", "https://registry.example");
    let connect = "python3 -c 'import http.client as h; h.HTTPConnection(\"registry.example:443\").request(\"GET\", \"/\")'";
    world.write_program(world.bin.join("go"), connect);
    cli(&world, &["rules", "allow", "confined"]);
    let hover = world.editor().asks_and_is_rejected("tool", bash("go build ./..."));
    assert_has!(hover, "wants to reach registry.example");
}

#[test]
fn the_narrow_offers_come_first_and_a_wide_one_lasts_as_long_as_it_says() {
    let world = World::new();
    let mut editor = world.editor();
    let pending = editor.asks("command", bash("touch a"));
    assert_eq!(
        titles(&editor, &pending),
        [
            "Approve",
            "Reject",
            "Always allow command `touch` in this conversation",
            "Always allow command `touch` in this project",
            "Allow all sandboxed commands for this turn",
            "Allow all sandboxed commands in this conversation",
            "Allow all sandboxed commands in this project",
            "Run outside the sandbox, this once",
        ]
    );
    editor.pick(&editor.titled(&pending, "sandboxed commands in this conversation"));
    editor.finish_turn();
    editor.unasked(bash("cp a b"));
    assert!(world.exists("b"));

    editor.command::<Value>(NEW_CONVERSATION, ());
    editor.asks_and_is_rejected("command", bash("cp a c"));
    let pending = editor.asks("edit", write("src/a.rs", ""));
    editor.pick(&editor.titled(&pending, "all edits in this project"));
    editor.finish_turn();
    drop(editor);

    let mut editor = world.editor();
    editor.unasked(write("docs/a.md", ""));
    for path in ["AGENTS.md", ".env"] {
        let pending = editor.asks("edit", write(path, "x\n"));
        let wide = Decision { wide: Some(true), ..editor.decision(&pending, APPROVE) };
        assert_has!(editor.refused(ALLOW_ALWAYS, wide).message, "Approve it once");
        editor.decide(&pending, REJECT);
        editor.finish_turn();
    }
}

#[test]
fn a_rule_for_the_turn_is_listed_can_be_revoked_and_does_not_survive_a_crash() {
    let world = World::new();
    let mut editor = world.editor();
    let wait = format!("touch started; {}", until("go-on"));
    world.model.script([bash(&wait), bash("touch second"), bash("git reset --hard")]);
    editor.start_turn("go");
    let pending = editor.pending("command");
    editor.pick(&editor.titled(&pending, "for this turn"));
    eventually("the command to start", || world.exists("started"));
    let rules: Vec<Rule> = editor.call(RULES, ());
    assert_eq!(Vec::from_iter(rules.iter().map(|it| it.scope)), [RuleScope::Turn]);
    editor.command::<()>(REVOKE_RULE, json!({ "id": rules[0].id }));
    world.write("go-on", "");

    let pending = editor.pending("command");
    assert_has!(editor.hover(&pending), "touch second");
    editor.pick(&editor.titled(&pending, "for this turn"));
    editor.pending("command");
    editor.kill();

    let mut editor = world.editor();
    editor.command::<Value>(RESUME, json!({}));
    editor.asks_and_is_rejected("command", bash("touch third"));
}

#[test]
fn confined_is_neither_offered_nor_applied_unless_the_network_is_closed() {
    let (mut unclosable, off, open) = (World::new(), World::new(), World::new());
    unclosable.take_the_listener();
    off.configure("sandbox = \"off\"");
    open.configure("sandbox_hosts = [\"*\"]");
    for world in [unclosable, off, open] {
        cli(&world, &["rules", "allow", "confined"]);
        let mut editor = world.editor();
        let pending = editor.asks("command", bash("touch a"));
        assert_lacks!(titles(&editor, &pending).join("\n"), ALL_COMMANDS);
    }
}

#[test]
fn a_new_wide_rule_does_not_settle_a_command_that_waits_with_a_warning() {
    let world = world_with(".gitignore", "data\n");
    world.configure("watch_writes = \"off\"");
    world.commit();
    world.shell("seq 400000 > data");
    world.model.script([
        subagent("first errand").and(subagent("second errand")),
        bash("rm data").route("first errand"),
        bash("cp .gitignore copy").route("second errand"),
    ]);
    let mut editor = world.editor();
    editor.start_turn("go");
    let both = [editor.pending("command"), editor.pending("command")];
    let warned = both.iter().find(|it| editor.hover(it).contains("could not bring back")).unwrap();
    editor.command::<()>(ADD_RULE, json!({ "effect": "allow", "kind": "confined", "pattern": "" }));

    eventually("the other command to run", || world.exists("copy"));
    editor.decide(warned, REJECT);
    assert!(world.exists("data"));
}

#[test]
fn confined_does_not_cover_a_search_that_find_leads_to_a_secret_file() {
    let world = world_with(".env", "KEY=private\n");
    world.write("src/a.rs", "KEY\n");
    cli(&world, &["rules", "allow", "confined"]);
    for (outcome, line) in [
        ("ask", "find . -type f | xargs grep KEY"),
        ("ask", "find . -type f -exec grep -n KEY {} +"),
        ("ask", "grep KEY $(find . -type f)"),
        ("ask", "find . -name '.env*' | xargs cat"),
        ("ask", "git grep --no-index KEY; make"),
        ("allow", "find src -type f | xargs grep KEY"),
        ("allow", "find . -type f | xargs wc -l | head"),
    ] {
        assert!(cli(&world, &["check", "--", line]).starts_with(outcome), "{line}");
    }
}

#[test]
fn no_rule_lets_a_diff_or_a_glob_reach_a_secret_or_steering_file_unasked() {
    let world = world_with(".env.development", "PORT=1\n");
    world.write("CLAUDE.md", "");
    world.commit();
    cli(&world, &["rules", "allow", "confined"]);
    let check = |outcome: &str, commands: &[&str]| {
        for command in commands {
            let printed = world.cli(&["check", "--json", "--", command], "").stdout;
            assert_eq!(
                serde_json::from_str::<Value>(&printed).unwrap()["outcome"],
                outcome,
                "{command}"
            );
        }
    };
    let (diff, added) = ("make && git diff", "git add -A && git diff --cached");
    check("allow", &[diff, added, "sed -i 's/config.env/process.env/' a.js", "pytest -k api.key"]);

    world.write("config/secrets.yml", "key: hunter2\n");
    check("allow", &[diff, "sed -i s/a/b/ *.rs", "git add CLAUDE.md && git diff --cached"]);
    check("ask", &[added, "awk '{print}' config/*", "sed -i s/a/b/ *.md"]);
    world.write(".gitignore", "config/\n");
    check("allow", &[added]);

    world.write(".env.development", "PORT=1\nKEY=hunter2\n");
    check("ask", &[diff, "make && git status -vv", "git add -p"]);
    check("allow", &["git diff", "make && git diff --stat", "make && git diff CLAUDE.md"]);
    check("allow", &["make && git diff main...HEAD", "git commit -m A -m '- validate'"]);
}

#[test]
fn a_rule_covers_no_push_of_a_shared_branch_that_goes_unnamed_and_no_edit_of_a_hard_link() {
    let world = world_with("a.txt", "old\n");
    world.commit();
    cli(&world, &["rules", "allow", "exact", "git push"]);
    cli(&world, &["rules", "allow", "command", "git switch"]);
    let check = |command| world.cli(&["check", "--", command], "").stdout;
    assert_has!(check("git push"), "not a topic branch");
    assert_has!(check("git switch -c fix && git push"), "allow");
    world.shell("git switch -qc 12-node-20.1; ln a.txt ../other.txt");
    assert_has!(check("git push"), "allow");
    assert_has!(check("git switch main && git push"), "not a topic branch");

    cli(&world, &["rules", "allow", "edit", "."]);
    assert_has!(
        world.editor().asks_and_is_rejected("edit", edit("a.txt", "old", "new")),
        "hard links"
    );
}
