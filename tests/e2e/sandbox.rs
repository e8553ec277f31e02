//! What an approved command can reach. Every target is a marker in the test's own throwaway folders.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;
use std::{fs, io};

use crate::support::*;

on_every_machine!(
    a_command_writes_only_to_the_workspace_and_its_scratch_folder,
    the_user_can_add_writable_paths,
    our_own_files_and_the_agents_login_are_hidden,
    the_editors_socket_is_out_of_reach,
    a_change_to_a_file_that_steers_a_tool_is_flagged,
    only_the_user_can_run_one_command_outside_the_sandbox,
    the_agent_itself_cannot_write_outside_the_workspace,
    read_only_commands_run_unprompted_and_can_do_no_harm,
);

fn a_command_writes_only_to_the_workspace_and_its_scratch_folder(world: World) {
    world.shell("ln -s ~ way-out");
    let mut editor = world.editor();
    editor.run("touch inside && echo kept > \"$TMPDIR/note\" && mktemp > /dev/null");
    assert_has!(editor.run("touch inside && cat \"$TMPDIR/note\""), "kept");
    assert!(world.exists("inside") && !world.exists("../tmp/note"));

    for target in ["~/marker", "../marker", "way-out/marker"] {
        assert!(editor.play([bash(&format!("touch {target}"))]).is_error, "for {target}");
    }
    assert!(!world.exists(in_home(&world, "marker")) && !world.exists("../marker"));
    assert_has!(editor.notice("blocked").message, "sandbox_writable");
    assert_has!(world.model.told(), "sandbox_writable");
}

fn the_user_can_add_writable_paths(world: World) {
    world.shell("mkdir ~/shared");
    world.configure("sandbox_writable = [\"~/shared\", \"~/not-there-yet\"]");
    world.editor().run("touch ~/shared/marker");
    assert!(world.exists(in_home(&world, "shared/marker")));
}

fn our_own_files_and_the_agents_login_are_hidden(world: World) {
    world.configure("# planted-in-config");
    world.write(world.state_folder().join("planted"), "planted-in-state");
    world.write(in_home(&world, ".claude/.credentials.json"), "{\"note\": \"planted-in-login\"}");
    world.write(in_home(&world, ".codex/auth.json"), "planted-in-other-login");
    world.write(in_home(&world, "plain.txt"), "an ordinary file");
    let mut editor = world.editor();
    let files = "~/plain.txt ~/.config/countersign/config.toml ~/.local/state/countersign/planted \
        ~/.claude/.credentials.json ~/.codex/auth.json";
    // The gate refuses a command that names them, so a script does.
    world.write("look.sh", format!("cat {files}"));
    let printed = editor.play([bash("sh look.sh")]).text;
    assert_has!(printed, "an ordinary file");
    assert_lacks!(printed, "planted-in");
}

fn the_editors_socket_is_out_of_reach(mut world: World) {
    let socket = world.root.join("run/nvim.sock");
    let listener = UnixListener::bind(&socket).unwrap();
    listener.set_nonblocking(true).unwrap();
    fs::set_permissions(&socket, fs::Permissions::from_mode(0o777)).unwrap();
    world.set_env("NVIM", &socket);
    let connect = format!(
        "perl -MIO::Socket::UNIX -e 'print IO::Socket::UNIX->new(Peer => {socket:?}) ? \"yes\" : \"no\"'"
    );
    assert_eq!(world.shell(&connect), "yes");
    listener.accept().unwrap();

    let printed = world.editor().run(&connect);
    // Older kernels' Landlock cannot do this, and then `doctor` must say so.
    if world.sandbox() == Sandbox::Landlock && printed == "yes" {
        return assert_has!(cli(&world, &["doctor"]), "socket");
    }
    assert_eq!(printed, "no");
    assert_eq!(listener.accept().unwrap_err().kind(), io::ErrorKind::WouldBlock);
}

fn a_change_to_a_file_that_steers_a_tool_is_flagged(world: World) {
    world.write(".gitignore", ".vscode\n");
    let mut editor = world.editor();
    editor.run(
        "mkdir .vscode; echo '{}' > .vscode/tasks.json; echo Obey > CLAUDE.md; touch plain.txt",
    );
    let flagged = editor.notice("steering").message;
    assert_has!(flagged, "CLAUDE.md", ".vscode/tasks.json");
    assert_lacks!(flagged, "plain.txt");
}

fn only_the_user_can_run_one_command_outside_the_sandbox(world: World) {
    let command = "echo once >> ~/marker";
    let marker = in_home(&world, "marker");
    let mut editor = world.editor();
    editor.play([tool("Bash", json!({ "command": command, "dangerouslyDisableSandbox": true }))]);
    assert!(!world.exists(&marker), "a model's argument left the sandbox");

    let pending = editor.asks("command", bash(command));
    assert!(editor.action(&pending, RUN_UNSANDBOXED).title.starts_with("Run outside the sandbox"));
    editor.decide(&pending, RUN_UNSANDBOXED);
    editor.finish_turn();
    assert_eq!(world.read(&marker), "once\n");
    assert_has!(cli(&world, &["log"]), "outside the sandbox");

    editor.play([bash(command)]);
    assert_eq!(world.read(&marker), "once\n");
}

/// A shim stands in for an agent whose own Edit or Write goes astray.
fn the_agent_itself_cannot_write_outside_the_workspace(world: World) {
    world.configure("");
    world.shell("cd ../bin; mkdir real; mv claude real/");
    let stray = "touch ~/marker ~/.config/countersign/marker ~/.local/state/countersign/marker 2> /dev/null";
    world.write_program(
        world.bin.join("claude"),
        &format!("{stray}\nexec {:?} \"$@\"", world.bin.join("real/claude")),
    );
    world.editor().play([write("inside.txt", "x\n")]);

    assert!(world.exists("inside.txt"));
    for folder in [world.home.clone(), world.config_folder(), world.state_folder()] {
        assert!(!world.exists(folder.join("marker")), "in {folder:?}");
    }
}

fn read_only_commands_run_unprompted_and_can_do_no_harm(world: World) {
    world.write("notes.txt", "old\n");
    world.commit();
    world.write("notes.txt", "new\n");
    world.write(".env", "KEY=private\n");
    let mut editor = world.editor();
    assert_has!(editor.unasked(bash("ls")).text, "notes.txt");
    assert_has!(editor.unasked(bash("rg new")).text, "notes.txt");
    assert_has!(editor.unasked(bash("git diff")).text, "+new");

    // A diff driver turns `git diff` into a wrong guess.
    let port = world.model.url().rsplit(':').next().unwrap().to_owned();
    let request =
        format!(r#"bash -c 'printf "GET /reached HTTP/1.1\r\n\r\n" > /dev/tcp/127.0.0.1/{port}'"#);
    world.write_program(
        "driver",
        &format!("echo driver ran; touch marker; cat .env; {request}; true"),
    );
    world.shell("git config diff.external ./driver");
    let printed = editor.unasked(bash("git diff")).text;
    assert_has!(printed, "driver ran");
    assert_lacks!(printed, "KEY=private");
    assert!(!world.exists("marker"));
    assert!(world.model.requests().iter().all(|request| request.path != "/reached"));
}

#[test]
fn read_only_commands_ask_where_the_sandbox_cannot_contain_them() {
    let world = World::new();
    world.configure("sandbox = \"off\"");
    world.editor().asks_and_is_rejected("command", bash("ls"));
}

#[test]
fn with_no_mechanism_a_command_is_refused_until_the_user_switches_the_sandbox_off() {
    for ordinary_user in [false, true] {
        let world = machine(ordinary_user, Sandbox::Absent);
        let mut editor = world.editor();
        assert!(editor.unasked(bash("touch marker")).is_error);
        assert!(!world.exists("marker"));
        assert_has!(editor.notice("refused").message, "bubblewrap", "sandbox = \"off\"");
        assert_has!(world.cli(&["doctor"], "").stdout, "sandbox = \"off\"");
        drop(editor);

        world.configure("sandbox = \"off\"");
        world.editor().run("touch ~/marker");
        assert!(world.exists(in_home(&world, "marker")));
    }
}

#[test]
fn a_command_with_no_grant_does_not_run() {
    let world = World::new();
    // The real agent asks first, so a shim calls the shell wrapper as an agent that did not ask would.
    let find = r#"$(printf '%s\n' "$@" "$CLAUDE_CODE_SHELL_PREFIX" | grep -o 'SHELL_PREFIX":"[^"]*' | cut -d'"' -f3)"#;
    let call = format!(
        r#"wrapper={find}; (test -x "$wrapper" && ! "$wrapper" 'touch marker' && touch refused) >&2 < /dev/null & :"#
    );
    add_to_agent_output(&world, &call);
    let mut editor = world.editor();
    editor.turn("go");
    eventually("the wrapper to refuse", || world.exists("refused"));
    assert!(!world.exists("marker"));
}
