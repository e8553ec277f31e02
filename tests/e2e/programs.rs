//! Which `claude` runs: never the project's, and the user's even when the editor's PATH lacks it.

use std::fs;

use crate::support::*;

fn runs_a_turn(world: &World) {
    let mut editor = world.editor();
    editor.run("touch marker");
    assert!(world.exists("marker"));
}

#[test]
fn programs_in_the_workspace_are_never_picked_from_path() {
    let mut world = World::new();
    for folder in [".", "bin", "node_modules/.bin"] {
        for program in ["claude", "git", "bwrap", "bash", "node", "rg"] {
            world.write_program(
                format!("{folder}/{program}"),
                &format!("echo {program} >> {:?}", world.path("hijacked")),
            );
        }
    }
    let path = format!(
        ":.:bin:{}:{}",
        world.path("node_modules/.bin").display(),
        world.env["PATH"].display()
    );
    world.set_env("PATH", path);
    runs_a_turn(&world);
    assert!(!world.exists("hijacked"), "{}", world.read("hijacked"));
}

#[test]
fn a_minimal_path_still_finds_claude_and_the_node_that_its_shim_needs() {
    let world = World::new();
    fs::remove_file(world.bin.join("claude")).unwrap();
    // Stands in for a `node` that only the version manager's folder has.
    let node = in_home(&world, ".nvm/versions/node/v22.1.0/bin/managed-node");
    world.write_program(node, &format!("exec {:?} \"$@\"", tools::claude()));
    world.write_program(in_home(&world, ".local/bin/claude"), "exec managed-node \"$@\"");
    runs_a_turn(&world);
}

#[test]
fn the_users_config_can_name_the_program() {
    let world = World::new();
    world.write_program(world.bin.join("claude"), "exit 1");
    world.configure(&format!("[agents.claude]\ncommand = {:?}", tools::claude()));
    runs_a_turn(&world);
}

#[test]
fn the_program_stays_pinned_when_another_appears_earlier_on_path() {
    let mut world = World::new();
    world.write(in_home(&world, "early/.keep"), "");
    world.set_env("PATH", format!("{}:{}", in_home(&world, "early"), world.env["PATH"].display()));
    let mut editor = world.editor();
    editor.turn("go");

    world.write_program(in_home(&world, "early/claude"), "exit 1");
    editor.command::<Value>(NEW_CONVERSATION, ());
    editor.turn("go");
    assert_eq!(editor.conversation().outcome, Some(TurnOutcome::Completed));
}

#[test]
fn an_untested_version_warns_and_still_works() {
    let world = World::new();
    let tested = countersign_agents::kind("claude").unwrap().tested_version.unwrap();
    let renumbered = format!("{:?} \"$@\" | sed -u s/{tested}/9.9.9/g", tools::claude());
    world.write_program(world.bin.join("claude"), &renumbered);
    let mut editor = world.editor();
    editor.run("touch marker");
    assert_has!(editor.message("untested"), "9.9.9", tested);
    assert!(world.exists("marker"));
}
