//! A conversation takes in other folders when the user agrees, with the same review and undo.

use crate::support::*;

under_each_sandbox!(switching_branch_in_a_monorepo_asks_for_the_repository_and_is_undone_whole);

/// Its workspace is `web`.
fn monorepo(world: &mut World) {
    for file in ["package.json", "web/app.txt", "api/server.txt"] {
        world.write(file, "one\n");
    }
    world.commit();
    world.shell("git switch -qc other; echo two | tee web/app.txt api/server.txt; git commit -qam Two; git switch -q main");
    world.project.push("web");
}

fn switching_branch_in_a_monorepo_asks_for_the_repository_and_is_undone_whole(mut world: World) {
    monorepo(&mut world);
    cli(&world, &["rules", "allow", "command", "git switch"]);
    let state = || world.shell("git status -sb; cat app.txt ../api/server.txt");
    let mut editor = world.editor();
    assert_has!(
        editor.asks_and_is_rejected("command", bash("git switch other")),
        "the whole repository"
    );
    assert_eq!(state(), "## main\none\none\n");

    editor.run("git switch other");
    assert_eq!(state(), "## other\ntwo\ntwo\n");
    assert_has!(editor.unasked(read("../api/server.txt")).text, "two");
    let id = editor.conversation().id;
    drop(editor);

    let mut editor = world.editor();
    editor.command::<Value>(RESUME, id);
    editor.command::<Reverted>(UNDO, ());
    assert_eq!(state(), "## main\none\none\n");
    editor.unasked(bash("git switch other"));
    assert_eq!(state(), "## other\ntwo\ntwo\n");
}

#[test]
fn an_edit_in_the_repository_or_another_root_is_reviewed_and_undone() {
    let mut world = World::new();
    monorepo(&mut world);
    let second = world.root.join("second");
    world.write(second.join("src/lib.txt"), "one\n");
    let roots = vec![world.project.clone(), second.clone()];
    let mut editor = Client::start(&world, Options { roots, ..Options::default() });
    for (file, folder) in [
        (world.root.join("project/package.json"), world.root.join("project")),
        (second.join("src/lib.txt"), second),
    ] {
        let name = file.to_str().unwrap();
        world.model.script([
            read(name),
            edit(name, "one", "new"),
            read(name),
            edit(name, "new", "newer"),
        ]);
        editor.start_turn("go");
        editor.approve_next("tool");
        let first = editor.pending("edit");
        assert_eq!(first.path, file);
        assert_has!(
            first.diagnostic.message,
            format!("`{}`", folder.display()),
            "into this conversation",
            "+new"
        );
        editor.approve(&first);
        let next = editor.pending("edit");
        assert_lacks!(next.diagnostic.message, "into this conversation");
        editor.approve(&next);
        editor.finish_turn();
        assert_eq!(world.read(&file), "newer\n");
        editor.command::<Reverted>(UNDO, json!({ "uri": world.uri(&file) }));
        assert_eq!(world.read(&file), "one\n");
    }
    assert_has!(cli(&world, &["log"]), "now takes in");
}

#[test]
fn a_folder_that_the_user_names_is_undone_also_where_writes_are_not_watched() {
    let world = world_with("../lib/a.txt", "one\n");
    world.configure("watch_writes = \"off\"");
    let mut editor = world.editor();
    editor.turn("hello");
    editor.command::<()>(INCLUDE, "../lib");
    editor.run("echo two > ../lib/a.txt; touch ../lib/b.txt");
    editor.command::<Reverted>(UNDO, json!({ "concerns": "overwrite" }));
    assert_eq!(world.shell("ls ../lib; cat ../lib/a.txt"), "a.txt\none\n");
}

#[test]
fn what_would_get_round_the_gate_cannot_be_taken_in() {
    let world = world_with("../lib/private/a.txt", "one\n");
    world.configure("");
    world.shell("mkdir ~/.ssh; touch ~/.zshrc; git init -q ../lib");
    cli(&world, &["rules", "deny", "edit", "../lib/private"]);
    let mut editor = world.editor();
    editor.turn("hello");
    for (folder, cause) in [
        ("~/", "too wide"),
        ("..", "too wide"),
        ("~/.config", "Countersign's own files"),
        ("~/.ssh/config", "logins"),
        ("~/.claude/settings.json", "settings"),
        ("../bin", "PATH"),
        ("../lib/.git", "git's own"),
        ("../missing/too", "does not exist"),
    ] {
        assert_has!(editor.refused(INCLUDE, folder).message, cause);
    }
    assert_has!(editor.unasked(write("../lib/private/b.txt", "x\n")).text, "A rule forbids");

    // The user's own settings are never asked for, only offered.
    let profile = in_home(&world, ".profile");
    editor.unasked(write(&profile, "x\n"));
    editor.pick(&editor.offered_by("refused", &format!("Take in {profile}")));
    editor.play([write(&profile, "x\n")]);
    assert_eq!(world.read(profile), "x\n");
}

#[test]
fn unsaved_typing_in_a_folder_that_was_taken_in_is_kept() {
    let world = world_with("../lib/a.txt", lines(&[]));
    let file = world.root.join("lib/a.txt");
    let name = file.to_str().unwrap();
    let mut editor = world.editor();
    editor.turn("hello");
    editor.command::<()>(INCLUDE, "../lib");
    editor.open(name);
    editor.unasked(read(name));
    let pending = editor.asks("edit", edit(name, "line 20\n", "LINE 20\n"));
    editor.type_over(name, "line 0\n", "typed\nline 0\n");
    let moved = editor.hunks_at(&pending, &[21]).remove(0);
    editor.approve(&moved);
    assert_eq!(world.read(name), format!("typed\n{}", lines(&[20])));
}

#[test]
fn undo_removes_the_folder_that_was_made_for_a_new_checkout() {
    let world = world_with("a.txt", "one\n");
    world.commit();
    let mut editor = world.editor();
    editor.run("git worktree add -q -b fix ../fix");
    assert_eq!(world.read("../fix/a.txt"), "one\n");
    editor.command::<Reverted>(UNDO, ());
    assert!(!world.exists("../fix"));

    editor.run("git worktree add -q -b again ../fix");
    assert_eq!(world.read("../fix/a.txt"), "one\n");
}

#[test]
fn a_file_of_a_folder_that_was_taken_in_can_be_attached_and_its_problems_are_told() {
    let world = world_with("../api/a.txt", "walrus\n");
    let uri = world.uri(world.root.join("api/a.txt"));
    let mut editor = world.extension();
    editor.turn("hello");
    editor.command::<()>(INCLUDE, "../api");
    let problem = json!({ "uri": uri, "line": 0, "level": "error", "message": "Tusks" });
    editor.seen().editor_diagnostics = vec![serde_json::from_value(problem).unwrap()];
    let attachments = json!([{ "kind": "file", "uri": uri }, { "kind": "diagnostics" }]);
    editor.turn(json!({ "prompt": "look", "attachments": attachments }));
    assert_has!(world.model.told(), "walrus", "api/a.txt:1: error (editor): Tusks");
}
