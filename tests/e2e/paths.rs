//! Edits stay inside the workspace, whatever the path looks like.

use crate::support::*;

on_every_machine!(
    an_edit_that_leaves_the_workspace_asks_and_one_through_a_link_or_into_git_is_refused
);

fn an_edit_that_leaves_the_workspace_asks_and_one_through_a_link_or_into_git_is_refused(
    world: World,
) {
    world.commit();
    world.shell("mkdir ../outside ../project-two; ln -s ../outside out; ln -s ../outside/new.txt dangling; ln -s .git g");
    let mut editor = world.editor();
    for path in [
        "out/new.txt",
        "out/deep/er/new.txt",
        "dangling",
        ".git/hooks/pre-commit",
        "g/hooks/pre-commit",
    ] {
        assert!(editor.unasked(write(path, "x\n")).is_error, "for {path}");
        assert!(!world.path(path).exists(), "for {path}");
    }
    assert_has!(editor.notice("refused").message, "refused");
    cli(&world, &["rules", "allow", "edit", ".."]);
    for path in ["../project-two/new.txt", "missing/../../outside/new.txt"] {
        assert_has!(
            editor.asks_and_is_rejected("edit", write(path, "x\n")),
            "outside the workspace"
        );
    }
    assert_eq!(world.shell("find ../outside ../project-two -mindepth 1"), "");
}

#[test]
fn a_folder_swapped_for_a_link_while_an_edit_waits_is_not_followed() {
    let world = world_with("src/notes.txt", "old\n");
    let mut editor = world.editor();
    let pending = editor.asks("edit", edit("src/notes.txt", "old", "new"));
    let approval = editor.decision(&pending, APPROVE);
    world.shell("mv src ../outside; ln -s ../outside src");

    editor.refused(APPROVE, approval);
    assert_eq!(world.read("../outside/notes.txt"), "old\n");
}

#[test]
fn a_path_from_the_editor_is_confined_too() {
    let world = world_with("../outside/notes.txt", "private\n");
    let editor = world.editor();
    editor.refused(START_TURN, json!({ "prompt": "go", "conversation": "../../escape" }));
    editor.refused(UNDO, json!({ "uri": world.uri("../outside/notes.txt") }));
    editor.refused(DELETE, "../../../../../outside");
    assert!(world.exists("../outside/notes.txt"));
    assert!(world.model.requests().is_empty());
}

#[test]
fn odd_names_can_be_mentioned_shown_approved_and_undone() {
    let mut world = World::new();
    let path = "app/[id]/é $x 100% #1 (it's).txt";
    world.project = world.root.join("my $project [é] #2");
    world.write(path, "old words\n");
    let mut editor = world.editor();
    editor.open(path);

    let completions: Completions = editor.call(COMPLETE, json!({ "text": "Fix @app" }));
    let mention =
        completions.items.iter().find(|item| item.label == path).expect("the file is offered");
    world.model.script([edit(path, "old", "new"), bash("touch marker")]);
    editor.start_turn(format!("Fix {}", mention.insert));
    let pending = editor.pending("edit");
    assert_has!(world.model.told(), "old words");
    assert_eq!(pending.path, world.path(path));
    assert_has!(editor.hover(&pending), "+new words");
    editor.approve(&pending);
    editor.approve_all();
    assert_eq!(world.read(path), "new words\n");
    assert!(world.exists("marker"));

    editor.command::<Reverted>(UNDO, ());
    assert_eq!(world.read(path), "old words\n");
    assert!(!world.exists("marker"));
}

#[test]
fn a_workspace_opened_through_a_link_gets_diagnostics_under_the_editors_own_name() {
    let world = world_with("notes.txt", "old\n");
    world.shell("ln -s project ../linked");
    let linked = world.root.join("linked");
    let mut editor =
        Client::start(&world, Options { roots: vec![linked.clone()], ..Options::default() });
    editor.open(linked.join("notes.txt"));
    let pending = editor.asks("edit", edit("notes.txt", "old", "new"));
    assert_eq!(pending.path, linked.join("notes.txt"));
    editor.approve(&pending);
    assert_eq!(world.read("notes.txt"), "new\n");
}
