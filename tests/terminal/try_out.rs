//! `cargo xtask try` in a terminal, and with the real agent. The xtask crate tests its build and the demo turn.

use std::os::unix::fs::symlink;

use crate::support::*;

/// The arguments of `env` that run the task with the server that is already built.
fn task(more: &[&str]) -> Vec<String> {
    let server = tools::countersign().display().to_string();
    let xtask = tools::countersign().with_file_name("xtask");
    assert!(xtask.exists(), "Run `cargo build --package xtask`.");
    let words = [xtask.to_str().unwrap(), "try", "--server", &server];
    words.iter().chain(more).map(|word| word.to_string()).collect()
}

#[test]
fn neovim_opens_with_the_plugin_and_leaves_the_users_set_up_alone() {
    let world = World::new();
    symlink(tools::oldest_nvim(), world.bin.join("nvim")).unwrap();
    world.write(world.home.join(".config/nvim/init.lua"), "vim.cmd.cquit()");
    let before = world.files(world.home.join(".config"));

    let task = task(&[]);
    let task: Vec<_> = task.iter().map(String::as_str).collect();
    let terminal = Terminal::start(&world, (100, 28), &tools::system("env"), &task);
    terminal.sees(":Countersign ask TEXT");
    terminal.keep_screen("try");
    terminal.types(":Countersign ask Show me\n");
    terminal.sees("(:Countersign review)");
    terminal.types(":Countersign review\n");
    terminal.sees("2 hunks");
    terminal.keep_screen("try-review");
    terminal.types("\\A");
    assert_has!(terminal.sees("asks to run a command"), "python3 greet.py");

    assert_eq!(world.files(world.home.join(".config")), before);
    assert!(world.files(world.home.join(".local/share")).is_empty());
    assert!(world.model.requests().is_empty());
}

#[test]
fn a_real_agent_is_never_approved_unseen() {
    let world = World::new();
    world.model.script([bash("touch unseen"), say("Stopped there.")]);
    let output = world.command("env").args(task(&["--agent", "claude"])).output().unwrap();

    assert!(output.status.success(), "{output:?}");
    let printed = String::from_utf8_lossy(&output.stdout);
    assert_has!(printed, "touch unseen", "it is rejected", "Stopped there.");
    assert!(!world.files(&world.root).keys().any(|path| path.ends_with("unseen")));
}

#[test]
fn a_remote_vscode_is_left_alone_as_it_would_keep_the_extension() {
    let mut world = World::new();
    world.write_program(world.bin.join("code"), "touch \"$HOME/started\"");
    world.set_env("DISPLAY", ":0");
    world.set_env("WSL_DISTRO_NAME", "Debian");
    let output = world.command("env").args(task(&["--editor", "vscode"])).output().unwrap();

    assert!(!output.status.success() && !world.exists(world.home.join("started")));
    assert_has!(String::from_utf8_lossy(&output.stderr), "your own set-up", "docs/install.md");
}
