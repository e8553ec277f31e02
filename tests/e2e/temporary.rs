//! Commands and file tools share one `/tmp`, and leave the user's own files there alone.

use std::os::unix::fs::PermissionsExt;

use crate::support::*;

on_every_machine!(file_tools_and_commands_share_it_unasked_and_it_ends_with_them);
under_each_sandbox!(
    the_users_own_files_there_can_be_read_and_are_changed_only_by_consent,
    a_command_outside_the_sandbox_finds_the_agents_files_there,
    a_worktree_there_outlasts_the_agent,
);

fn file_tools_and_commands_share_it_unasked_and_it_ends_with_them(world: World) {
    let name = format!("/tmp/{}", world.root.file_name().unwrap().display());
    let (script, log) = (format!("{name}.sh"), format!("{name}.log"));
    world.write(in_home(&world, "outside"), "planted\n");
    let mut editor = world.editor();
    assert!(!editor.unasked(write(&script, "echo hello\n")).is_error);
    editor.run(&format!("sh {script} > {log}; ln -s ~/outside {name}.link"));
    assert_has!(editor.unasked(read(&log)).text, "hello");
    assert_eq!(editor.unasked(bash(&format!("cat {log}"))).text, "hello");
    assert_eq!(world.exists(&log), world.sandbox() == Sandbox::Landlock);

    editor.asks_and_is_rejected("tool", read(&format!("{name}.link")));
    editor.asks_and_is_rejected("command", bash(&format!("cat {name}.link")));
    assert!(editor.play([bash(&format!("echo x > {name}.link"))]).is_error);
    assert_eq!(world.read(in_home(&world, "outside")), "planted\n");
    drop(editor);
    eventually("the files to go", || !world.exists(&log) && !world.exists(&script));
}

fn the_users_own_files_there_can_be_read_and_are_changed_only_by_consent(world: World) {
    let folder = tempfile::tempdir_in("/tmp").unwrap();
    std::fs::set_permissions(folder.path(), PermissionsExt::from_mode(0o777)).unwrap();
    let file = folder.path().join("error.log").display().to_string();
    world.shell(&format!("echo theirs > {file}"));
    let mut editor = world.editor();
    let pending = editor.asks("tool", read(&file));
    editor.approve(&pending);
    editor.finish_turn();
    assert_has!(last_result(&world).text, "theirs");
    assert_has!(editor.run(&format!("sh -c 'cat \"$0\"' {file}")), "theirs");
    assert_has!(editor.play([bash(&format!("echo ours > {file}"))]).text, "the sandbox stopped");
    assert_eq!(world.read(&file), "theirs\n");

    let pending = editor.asks("edit", edit(&file, "theirs", "ours"));
    editor.approve(&pending);
    editor.finish_turn();
    assert_eq!(world.read(&file), "ours\n");
}

fn a_command_outside_the_sandbox_finds_the_agents_files_there(world: World) {
    let script = format!("/tmp/{}.sh", world.root.file_name().unwrap().display());
    let mut editor = world.editor();
    editor.unasked(write(&script, "echo hello\n"));
    let pending = editor.asks("command", bash(&format!("sh {script}")));
    editor.decide(&pending, RUN_UNSANDBOXED);
    editor.finish_turn();
    assert_eq!(last_result(&world).text, "hello");
    drop(editor);
    eventually("it to go", || std::fs::symlink_metadata(&script).is_err());
}

fn a_worktree_there_outlasts_the_agent(world: World) {
    let checkout = tempfile::tempdir_in("/tmp").unwrap();
    let folder = checkout.path().display();
    std::fs::remove_dir(checkout.path()).unwrap();
    world.write("a.txt", "one\n");
    world.commit();
    let (mut editor, file) = (world.editor(), format!("{folder}/a.txt"));
    editor.run(&format!("git worktree add -q -b fix {folder}"));
    editor.play([read(&file), edit(&file, "one", "two")]);
    drop(editor);
    assert_eq!(world.shell(&format!("git -C {folder} status -s; cat {file}")), " M a.txt\ntwo\n");
}

#[test]
fn a_name_that_a_command_never_made_stays_free_for_the_user() {
    let world = machine(false, Sandbox::Landlock);
    world.configure("watch_writes = \"off\"");
    let folder = tempfile::tempdir_in("/tmp").unwrap();
    std::fs::remove_dir(folder.path()).unwrap();
    let mut editor = world.editor();
    editor.run(&format!("test -e missing && touch {}; true", folder.path().display()));
    std::fs::create_dir(folder.path()).unwrap();
    drop(editor);
    assert!(folder.path().exists());
}
