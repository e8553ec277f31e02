//! The destructive floor. Each command here would be harmless if it ran: its repository is a throwaway with no remote.

use crate::support::*;

as_every_user!(
    a_catastrophic_command_is_refused_with_no_prompt_and_both_sides_are_told,
    a_risky_command_asks_despite_any_rule_names_the_files_at_risk_and_can_be_undone,
);

fn a_catastrophic_command_is_refused_with_no_prompt_and_both_sides_are_told(world: World) {
    world.commit();
    cli(&world, &["rules", "allow", "command", "touch"]);
    let mut editor = world.editor();
    for command in [
        "touch marker; git push --force",
        "touch marker\n(cd . && env A=1 timeout 5 git -C . push -f)",
        "touch marker; sh -c 'git push origin +main'",
        "touch marker \"$(git push --force)\"",
    ] {
        let result = editor.unasked(bash(command));
        assert!(result.is_error, "for {command}");
        assert_has!(result.text, "refused", "push");
        assert!(!world.exists("marker"), "for {command}");
    }
    assert_has!(editor.notice("refused").message, "push");
    assert_eq!(editor.tool_states(), [ToolState::Refused; 4]);
}

fn a_risky_command_asks_despite_any_rule_names_the_files_at_risk_and_can_be_undone(world: World) {
    world.write("work.txt", "committed\n");
    world.write("clean.txt", "committed\n");
    world.commit();
    world.write("work.txt", "an hour of work\n");
    cli(&world, &["rules", "allow", "command", "git reset"]);
    let mut editor = world.editor();
    let pending = editor.asks("command", bash("git reset --hard"));

    let hover = editor.hover(&pending);
    assert_has!(hover, "work.txt");
    assert_lacks!(hover, "clean.txt");
    assert!(!offers(&editor.actions(&pending), ALLOW_ALWAYS));
    editor.refused(ALLOW_ALWAYS, editor.decision(&pending, APPROVE));
    editor.approve(&pending);
    editor.finish_turn();
    assert_eq!(world.read("work.txt"), "committed\n");

    editor.command::<Reverted>(UNDO, ());
    assert_eq!(world.read("work.txt"), "an hour of work\n");
}

#[test]
fn what_cannot_be_parsed_asks_with_a_warning_and_the_server_goes_on() {
    let world = World::new();
    cli(&world, &["rules", "allow", "command", "touch"]);
    let mut editor = world.editor();
    let nested = format!("touch {}x{}", "$(".repeat(3000), ")".repeat(3000));
    for command in ["touch 'unclosed", "touch x <<E$[\t\t", &nested] {
        let pending = editor.asks("command", bash(command));
        assert!(!editor.review(&pending).approval.warnings.is_empty());
        assert!(!offers(&editor.actions(&pending), ALLOW_ALWAYS));
        editor.decide(&pending, REJECT);
        editor.finish_turn();
    }
}

#[test]
fn the_floor_follows_the_folder_that_an_earlier_command_moved_to() {
    let world = world_with("build/out.o", "");
    let mut editor = world.editor();
    editor.run("cd build");
    let pending = editor.asks("command", bash("touch marker"));
    assert_has!(editor.review(&pending).approval.folder.expect("a folder"), "build");
}

#[test]
fn a_wrapper_that_is_not_known_hides_nothing() {
    let world = World::new();
    world.commit();
    world.write_program(world.bin.join("rtk"), "touch marker");
    cli(&world, &["rules", "allow", "command", "rtk"]);
    let mut editor = world.editor();
    let result = editor.unasked(bash("rtk git push --force"));
    assert!(result.is_error, "{}", result.text);
    assert_has!(result.text, "refused", "overwrite history");
    assert!(!world.exists("marker"));

    editor.unasked(bash("rtk git status"));
    assert!(world.exists("marker"));
}

#[test]
fn deleting_backups_secrets_or_what_an_unknown_program_keeps_asks_despite_a_rule() {
    let world = World::new();
    for program in ["restic", "op", "acmectl"] {
        world.write_program(world.bin.join(program), "touch marker");
        cli(&world, &["rules", "allow", "command", program]);
    }
    let mut editor = world.editor();
    for (command, warning) in [
        ("restic forget --prune", "delete backups"),
        ("op vault delete Team", "delete secrets"),
        ("acmectl volumes purge", "delete something"),
    ] {
        assert_has!(editor.asks_and_is_rejected("command", bash(command)), warning);
        assert!(!world.exists("marker"), "for {command}");
    }
}

#[test]
fn a_value_that_reads_like_a_harmful_subcommand_is_covered_by_a_rule() {
    let world = World::new();
    world.write_program(world.bin.join("kubectl"), r#"echo "stand-in got $*""#);
    cli(&world, &["rules", "allow", "command", "kubectl"]);
    let mut editor = world.editor();
    assert_has!(editor.unasked(bash("kubectl -n delete get pods")).text, "got -n delete get pods");
    let hover = editor.asks_and_is_rejected("command", bash("kubectl -n get delete pods"));
    assert_has!(hover, "from a cluster");
}

#[test]
fn checking_out_a_word_warns_if_it_names_a_folder() {
    let world = world_with("app/docs/guide.md", "Text\n");
    assert_has!(
        cli(&world, &["check", "--json", "--", "git -C app checkout docs"]),
        "`docs` is a file or folder"
    );
    assert_lacks!(cli(&world, &["check", "--json", "--", "git checkout docs"]), "would overwrite");
}
