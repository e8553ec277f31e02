//! A command's changes to git's settings and hooks: the harmless ones are written, and the others are offered as edits.

use crate::support::*;

under_each_sandbox!(
    harmless_settings_are_written_and_undone_with_the_turn,
    a_setting_that_runs_a_program_is_offered_before_the_next_command,
    a_hook_is_held_at_any_depth_and_keeps_its_mode,
    a_remote_that_the_user_has_not_seen_is_held,
    a_background_commands_change_does_not_stay_in_effect,
    taking_a_hook_away_is_held,
    a_pointer_to_settings_that_nothing_guards_is_held,
    a_setting_of_the_users_made_meanwhile_is_kept,
);

fn harmless_settings_are_written_and_undone_with_the_turn(world: World) {
    world.commit();
    let before = world.read(".git/config");
    let mut editor = world.editor();
    let pending = editor
        .asks("command", bash("git switch -c topic --track main && git config user.name Other"));
    editor.approve(&pending);
    editor.finish_turn();
    assert_eq!(
        world.shell("git config branch.topic.merge; git config user.name"),
        "refs/heads/main\nOther\n"
    );
    assert!(editor.status().approvals.is_empty());
    editor.command::<Reverted>(UNDO, ());
    assert_eq!(world.read(".git/config"), before);
}

fn a_setting_that_runs_a_program_is_offered_before_the_next_command(world: World) {
    world.write(
        "setup",
        "git config user.name Other; git config core.hooksPath own; git config core.hooksPath",
    );
    world.commit();
    cli(&world, &["rules", "allow", "command", "touch"]);
    let mut editor = world.editor();
    for (decision, hooks) in [(REJECT, ""), (APPROVE, "own\n")] {
        world.model.script([bash("sh setup"), bash("touch next")]);
        editor.start_turn("go");
        editor.approve_next("command");
        let held = editor.pending("edit");
        assert_eq!(held.path, world.path(".git/config"));
        assert_has!(
            held.diagnostic.message,
            "`sh setup` made this change",
            "core.hookspath",
            "run a program",
            "+\thooksPath = own"
        );
        assert_eq!(
            world.shell("git config user.name; git config core.hooksPath || true"),
            "Other\n"
        );
        eventually("the command's result", || {
            world.model.tool_results().last().is_some_and(|it| it.text == "own")
        });
        // Another decision has the rules applied to whatever waits.
        editor.command::<()>(
            ADD_RULE,
            json!({ "effect": "allow", "kind": "command", "pattern": decision }),
        );
        assert!(!world.exists("next"));

        editor.decide(&held, decision);
        editor.finish_turn();
        assert_eq!(world.shell("rm next; git config core.hooksPath || true"), hooks);
    }
    assert_has!(
        world.model.told(),
        "The user did not take the change that your command made to `.git/config`"
    );
}

fn a_hook_is_held_at_any_depth_and_keeps_its_mode(world: World) {
    world.shell("git init -q a/b/c/d/deep");
    let hook = "a/b/c/d/deep/.git/hooks/pre-commit";
    let mut editor = world.editor();
    let command = editor.asks(
        "command",
        bash(&format!(
            "echo true > {hook}; chmod +x {hook}; touch made; until rm go; do sleep 0.05; done"
        )),
    );
    editor.approve(&command);
    eventually("the hook to be written", || world.exists("made"));
    assert_eq!(world.exists(hook), world.sandbox() == Sandbox::Landlock);
    world.write("go", "");
    editor.approve_all_but_edits();

    let Approval { id, digest, title, warnings, .. } = editor.status().approvals.remove(0);
    assert_has!(title + &warnings.join(" "), hook, "git would run it");
    assert!(!world.exists(hook));
    editor.command::<()>(APPROVE, Decision { id, digest, ..Decision::default() });
    assert_eq!(world.shell(&format!("test -x {hook}; cat {hook}")), "true\n");
}

fn a_remote_that_the_user_has_not_seen_is_held(world: World) {
    world.commit();
    world.write("redirect", "git remote set-url origin https://elsewhere.invalid/a");
    let mut editor = world.editor();
    editor.run("git remote add origin https://forge.invalid/a");
    assert!(editor.status().approvals.is_empty());
    world.model.script([bash("sh redirect")]);
    editor.start_turn("go");
    editor.approve_all_but_edits();
    assert_has!(
        editor.status().approvals[0].warnings.join(" "),
        "where git fetches from and pushes to"
    );
    assert_eq!(world.shell("git remote get-url origin"), "https://forge.invalid/a\n");
}

/// The repository is new, so no mount guards it.
fn a_background_commands_change_does_not_stay_in_effect(world: World) {
    let later = "git init -q new; until test -e go; do sleep 0.05; done; git -C new config core.fsmonitor ./x; touch set; sleep 600";
    let mut editor = world.editor();
    editor.play([tool("Bash", json!({ "command": later, "run_in_background": true }))]);
    world.write("go", "");
    eventually("the change to be offered", || !editor.status().approvals.is_empty());
    assert_lacks!(world.read("new/.git/config"), "fsmonitor");
}

fn taking_a_hook_away_is_held(world: World) {
    world.commit();
    world.write_program(".git/hooks/pre-push", "false");
    world.write("tidy", "rm .git/hooks/pre-push");
    world.model.script([bash("sh tidy")]);
    let mut editor = world.editor();
    editor.start_turn("go");
    editor.approve_all_but_edits();
    assert_has!(editor.status().approvals[0].warnings.join(" "), "work without that hook");
    world.shell("test -x .git/hooks/pre-push");
}

fn a_pointer_to_settings_that_nothing_guards_is_held(world: World) {
    world.commit();
    world.write("plant", "mkdir sub .git/objects/x; echo 'gitdir: ../.git/objects/x' > sub/.git");
    world.model.script([bash("sh plant")]);
    let mut editor = world.editor();
    editor.start_turn("go");
    editor.approve_all_but_edits();
    assert_has!(editor.status().approvals[0].warnings.join(" "), "from somewhere else");
    assert!(!world.exists("sub/.git"));
}

fn a_setting_of_the_users_made_meanwhile_is_kept(world: World) {
    world.commit();
    let mut editor = world.editor();
    let line = "git config pull.rebase true; touch set; until rm go; do sleep 0.05; done";
    let command = editor.asks("command", bash(line));
    editor.approve(&command);
    eventually("the setting", || world.exists("set"));
    world.shell("git config push.default current; touch go");
    editor.finish_turn();
    assert_eq!(world.shell("git config pull.rebase; git config push.default"), "true\ncurrent\n");
    assert!(editor.status().approvals.is_empty());
}

#[test]
fn where_writes_are_not_watched_git_itself_can_still_change_its_settings() {
    for sandbox in [Sandbox::Best, Sandbox::Landlock] {
        let world = machine(false, sandbox);
        world.configure("watch_writes = \"off\"");
        world.commit();
        world
            .model
            .script([bash("git switch -c topic --track main && git config alias.x '!true'")]);
        let mut editor = world.editor();
        editor.start_turn("go");
        editor.approve_all_but_edits();
        assert_has!(editor.status().approvals[0].warnings.join(" "), "alias.x");
        assert_has!(world.read(".git/config"), "topic");
        assert_lacks!(world.read(".git/config"), "alias");
    }
}

trait LeavesEdits {
    /// Approves commands until the turn ends.
    fn approve_all_but_edits(&mut self);
}

impl LeavesEdits for Client<'_> {
    fn approve_all_but_edits(&mut self) {
        while let Some(pending) = self.next_stop() {
            if pending.code != "edit" {
                self.approve(&pending);
            }
        }
        eventually("an edit to be offered", || !self.status().approvals.is_empty());
    }
}

#[test]
fn a_config_too_large_to_read_for_its_hooks_stops_a_command() {
    let world = world_with("a.txt", "a\n");
    world.commit();
    let padding = "# Padding\n".repeat(110_000);
    world.write(
        ".git/config",
        format!("{}{padding}[core]\nhooksPath = hooks\n", world.read(".git/config")),
    );
    assert_has!(
        world.editor().play([bash("mkdir hooks")]).text,
        "config is too large",
        ".git/config"
    );
    assert!(!world.exists("hooks"));
}

#[test]
fn ending_the_agent_under_a_background_command_offers_only_what_that_changed() {
    let world = world_with("a.txt", "a\n");
    world.commit();
    let mut editor = world.editor();
    let line = "sleep 0.5; git config core.pager mine; touch set; tail -f /dev/null";
    editor.play([tool("Bash", json!({ "command": line, "run_in_background": true }))]);
    eventually("the setting", || world.exists("set"));
    editor.command::<Value>(CONTINUE_IN_TERMINAL, json!({}));
    eventually("the held change", || !editor.status().approvals.is_empty());
    let titles = Vec::from_iter(editor.status().approvals.into_iter().map(|it| it.title));
    assert_eq!(titles, ["Edit .git/config (+1 -0)"]);
}
