//! Commands and file tools share one `/tmp`, and leave the user's own files there alone.

use std::os::unix::fs::PermissionsExt;

use crate::support::*;

on_every_machine!(file_tools_and_commands_share_it_unasked_and_it_ends_with_them);
under_each_sandbox!(the_users_own_files_there_can_be_read_and_are_changed_only_by_consent);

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
