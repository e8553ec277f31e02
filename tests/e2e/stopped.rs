//! A write that the sandbox stops, or keeps to itself, never passes for a success.

use crate::support::*;
use crate::toolchains::add_rust_to_path;

under_each_sandbox!(a_silenced_failure_is_told_and_the_same_command_asks_next_time);

fn a_silenced_failure_is_told_and_the_same_command_asks_next_time(world: World) {
    let line = "touch ~/marker 2> /dev/null || true";
    cli(&world, &["rules", "allow", "command", "touch"]);
    cli(&world, &["rules", "allow", "command", "true"]);
    let mut editor = world.editor();
    assert_has!(editor.run(line), "the sandbox stopped", "/marker");
    assert_has!(editor.notice("blocked").message, "stopped `touch", "/marker");
    let again = editor.asks("command", bash(line));
    assert_has!(again.diagnostic.message, "Last time, the sandbox stopped it");
    editor.decide(&again, RUN_UNSANDBOXED);
    editor.finish_turn();
    assert!(world.exists(in_home(&world, "marker")));
}

#[test]
fn running_again_approves_that_command_once_and_no_other() {
    let world = World::new();
    let line = "echo once >> ~/marker";
    let mut editor = world.editor();
    editor.play([bash(line)]);
    let action = editor.offered_by("blocked", "Run outside the sandbox");
    world.model.script([bash("touch ~/other"), bash(line), bash(line)]);
    editor.pick(&action);
    assert_eq!(editor.approve_all().len(), 2);
    assert_eq!(world.read(in_home(&world, "marker")), "once\n");
    assert!(!world.exists(in_home(&world, "other")));
    assert_has!(world.model.told(), "Run this again, exactly as it was");
}

#[test]
fn cargo_install_warns_fails_and_is_offered_outside_the_sandbox() {
    for sandbox in [Sandbox::Best, Sandbox::WithoutOverlays] {
        let mut world = machine(false, sandbox);
        add_rust_to_path(&mut world);
        world.write("Cargo.toml", "[package]\nname = 'app'\nversion = '0.1.0'\nedition = '2021'\n");
        world.write("src/main.rs", "fn main() {}\n");
        world.shell("mkdir ~/.cargo");
        cli(&world, &["rules", "allow", "command", "cargo install"]);
        let mut editor = world.editor();
        let pending = editor.asks("command", bash("cargo install --debug --path ."));
        assert_has!(pending.diagnostic.message, "which the sandbox stops");
        editor.approve(&pending);
        editor.finish_turn();
        assert_lacks!(last_result(&world).text, "Installed package");
        assert_has!(last_result(&world).text, "the sandbox stopped", ".cargo/");
        editor.offered_by("blocked", "Run outside the sandbox");
    }
}

#[test]
fn a_change_to_a_private_cache_is_said_to_be_that() {
    let mut world = World::new();
    crate::toolchains::add_to_path(&mut world, tools::system("npm").parent().unwrap());
    world.write(in_home(&world, ".npm/_cacache/kept"), "");
    let mut editor = world.editor();
    assert_has!(editor.run("npm cache clean --force --no-update-notifier"), "private copy");
    assert_has!(editor.notice("blocked").message, "Yours is as it was");
    assert!(world.exists(in_home(&world, ".npm/_cacache/kept")));
}

#[test]
fn with_no_overlays_a_tool_keeps_its_users_settings() {
    for sandbox in [Sandbox::WithoutOverlays, Sandbox::Landlock] {
        let world = machine(false, sandbox);
        world.write(in_home(&world, ".gradle/gradle.properties"), "own=setting\n");
        let printed = world
            .editor()
            .run("touch $GRADLE_USER_HOME/lock; cat $GRADLE_USER_HOME/gradle.properties");
        assert_eq!(printed, "own=setting");
    }
}
