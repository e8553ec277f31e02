//! Undo and redo cover edits and the shell, and keep the user's own work.

use crate::support::*;

fn undo(editor: &Client) -> Reverted {
    editor.command(UNDO, ())
}

fn changes(editor: &Client, query: Value) -> Vec<ChangedFile> {
    editor.call::<Changes>(CHANGES, query).files
}

#[track_caller]
fn undo_asks_first(editor: &Client, path: &str) {
    let before = editor.world.files(".");
    let refusal = editor.refused(UNDO, ());
    assert_eq!(refusal.data["problem"], "undoConcerns");
    assert_has!(refusal.message, path);
    assert!(editor.world.files(".") == before, "a refused undo wrote something");
}

#[test]
fn a_script_that_rewrites_twelve_files_is_shown_as_a_diff_and_can_be_undone() {
    let world = World::new();
    (0..12).for_each(|number| world.write(format!("src/{number}.txt"), "old\n"));
    let before = world.files(".");
    let mut editor = world.editor();
    editor.run("for file in src/*; do echo new > $file; done");

    assert_has!(editor.notice("changed").message, "12 files");
    let call =
        editor.transcript().into_iter().find(|item| item.tool.is_some()).expect("the command");
    assert_eq!(call.tool.unwrap().changed_files, 12);
    let files = changes(&editor, json!({ "item": call.id }));
    assert_eq!(
        files.iter().filter(|file| file.before == "old\n" && file.after == "new\n").count(),
        12
    );
    let page: DocumentRef = editor.command(SHOW, json!({ "what": "changes" }));
    assert_has!(world.read(path_of(&page.uri)), "src/11.txt", "-old", "+new");

    assert_eq!(undo(&editor).restored.len(), 12);
    assert_eq!(world.files("."), before);
    editor.turn("What now?");
    assert_has!(world.model.told(), "undid", "src/0.txt");
}

#[test]
fn a_whole_turn_is_one_diff_that_can_be_previewed_undone_and_redone_across_a_restart() {
    let world = world_with("edited.txt", "one\r\n");
    world.shell("echo gone > deleted.txt; printf '\\0\\1' > image.bin; echo x > script; ln -s edited.txt link");
    let listing = || {
        (
            world.files("."),
            world.shell("find . -type l -o -type f -perm -u+x -o -type d | sort; readlink link"),
        )
    };
    let before = listing();
    let mut editor = world.editor();
    let shell = "rm deleted.txt; printf '\\0\\2' > image.bin; chmod +x script; ln -sf script link; mkdir d; echo x > d/made";
    editor.play([
        edit("edited.txt", "one", "two"),
        edit("edited.txt", "two", "three"),
        bash(shell),
    ]);
    let after = listing();

    let files = changes(&editor, json!({}));
    let of = |path: &str| files.iter().find(|file| file.path == path).expect(path);
    assert_eq!((of("edited.txt").before.trim(), of("edited.txt").after.trim()), ("one", "three"));
    assert_eq!(
        (of("deleted.txt").change, of("d/made").change),
        (ChangeKind::Deleted, ChangeKind::Added)
    );
    assert_has!(of("image.bin").after, "binary");
    let preview = changes(&editor, json!({ "preview": "undo" }));
    assert!(
        preview.iter().any(|file| file.path == "deleted.txt" && file.change == ChangeKind::Added)
    );
    assert_eq!(listing(), after);
    editor.kill();

    let editor = world.editor();
    undo(&editor);
    assert_eq!(listing(), before);
    editor.kill();

    let editor = world.editor();
    assert_eq!(changes(&editor, json!({ "preview": "redo" })).len(), files.len());
    editor.command::<Reverted>(REDO, ());
    assert_eq!(listing(), after);
}

#[test]
fn undo_takes_one_file_or_goes_back_turn_by_turn() {
    let world = World::new();
    let mut editor = world.editor();
    editor.run("touch first");
    editor.run("touch second third");
    editor.turn("This turn changes nothing");

    editor.command::<Reverted>(UNDO, json!({ "uri": world.uri("second") }));
    assert_eq!(world.shell("ls"), "first\nthird\n");
    undo(&editor);
    assert_eq!(world.shell("ls"), "first\n");
    undo(&editor);
    assert_eq!(world.shell("ls"), "");
    assert_has!(editor.refused(UNDO, ()).message, "undo");
}

#[test]
fn the_users_edits_before_during_and_after_the_turn_survive_and_git_is_untouched() {
    let world = world_with("notes.txt", lines(&[]));
    world.commit();
    world.write("notes.txt", lines(&[0]));
    world.model.script([
        edit("notes.txt", "line 10\n", "LINE 10\n"),
        bash("perl -pi -e 's/line 20/LINE 20/' notes.txt"),
    ]);
    let mut editor = world.editor();
    editor.start_turn("go");
    editor.approve_next("edit");
    let command = editor.pending("command");
    world.write("notes.txt", lines(&[0, 10, 15]));
    world.write("mine.txt", "mine\n");
    editor.approve(&command);
    editor.finish_turn();
    world.write("notes.txt", lines(&[0, 10, 15, 20, 29]));
    world.commit();
    let git = world.files(".git");

    undo(&editor);
    assert_eq!(world.read("notes.txt"), lines(&[0, 15, 29]));
    assert!(world.exists("mine.txt"));
    assert!(world.files(".git") == git);
}

#[test]
fn an_overlap_with_later_work_asks_first() {
    let world = world_with("notes.txt", "old\n");
    let mut editor = world.editor();
    editor.run("echo new > notes.txt; touch other");
    world.write("notes.txt", "newer, by hand\n");
    undo_asks_first(&editor, "notes.txt");

    let skipped: Reverted = editor.command(UNDO, json!({ "concerns": "skip" }));
    assert_eq!((skipped.restored, skipped.left.len()), (vec!["other".to_owned()], 1));
    editor.command::<Reverted>(UNDO, json!({ "concerns": "overwrite" }));
    assert_eq!(world.read("notes.txt"), "old\n");
    editor.command::<Reverted>(REDO, ());
    assert_eq!(world.read("notes.txt"), "newer, by hand\n");
}

#[test]
fn a_save_made_while_a_command_had_the_file_open_asks_first() {
    let world = world_with("mine.txt", "old\n");
    let mut editor = world.editor();
    editor.open("mine.txt");
    let pending = editor.asks(
        "command",
        bash("exec 3>> mine.txt; touch started; while ! grep -q typed mine.txt; do sleep 0.1; done; sleep 0.5"),
    );
    editor.approve(&pending);
    eventually("the command to start", || world.exists("started"));
    editor.type_over("mine.txt", "old", "typed");
    editor.save("mine.txt");
    editor.finish_turn();
    undo_asks_first(&editor, "mine.txt");
}

#[test]
fn another_conversations_change_made_while_a_command_ran_stays() {
    let world = World::new();
    let mut editor = world.editor();
    let pending =
        editor.asks("command", bash("touch started; while ! test -e finish; do sleep 0.1; done"));
    editor.approve(&pending);
    eventually("the command to start", || world.exists("started"));
    let first = editor.conversation().id;
    editor.command::<Value>(NEW_CONVERSATION, ());
    editor.play([write("theirs.txt", "x\n")]);
    world.write("finish", "");
    editor.finish_turn();

    editor.command::<Value>(RESUME, first);
    assert_eq!(undo(&editor).restored, ["started"]);
}

#[test]
fn undo_does_not_discard_unsaved_typing() {
    let world = world_with("notes.txt", lines(&[]));
    let mut editor = world.editor();
    editor.play([edit("notes.txt", "line 20\n", "LINE 20\n")]);
    editor.open("notes.txt");
    editor.type_over("notes.txt", "line 3\n", "LINE 3\n");
    undo_asks_first(&editor, "notes.txt");
    assert_eq!(editor.buffer("notes.txt"), lines(&[3, 20]));
}

#[test]
fn a_change_that_the_user_took_back_only_in_the_buffer_is_undone_on_disk() {
    let world = world_with("notes.txt", lines(&[]));
    let mut editor = world.editor();
    editor.play([edit("notes.txt", "line 20\n", "LINE 20\n")]);
    editor.open("notes.txt");
    editor.type_over("notes.txt", "LINE 20\n", "line 20\n");
    undo_asks_first(&editor, "notes.txt");
    editor.command::<Reverted>(UNDO, json!({ "concerns": "overwrite" }));
    assert_eq!(world.read("notes.txt"), lines(&[]));
}

#[test]
fn a_reload_that_is_reported_after_the_next_change_is_not_typing() {
    let world = world_with("a.txt", "first\n");
    let mut editor = world.extension();
    editor.open("a.txt");
    editor.play([edit("a.txt", "first", "second")]);
    world.write("a.txt", "third\n");
    editor.type_over("a.txt", "first", "second");

    let refusal = editor.refused(UNDO, ());
    assert_has!(refusal.message, "a later edit overlaps");
    assert_lacks!(refusal.data.to_string(), "a.txt");
}

#[test]
fn a_buffer_at_odds_with_its_file_stops_an_undo_and_the_next_is_of_the_same_turn() {
    let world = world_with("notes.txt", lines(&[]));
    let mut editor = world.extension();
    editor.play([write("older.txt", "kept\n")]);
    editor.play([edit("notes.txt", "line 20\n", "LINE 20\n")]);
    editor.open("notes.txt");
    editor.type_over("notes.txt", "line 3\n", "LINE 3\n");
    // The answer shows that the server has the typing.
    editor.status();
    world.write("notes.txt", lines(&[20]).replace("line 3\n", "other\n"));
    assert_has!(editor.refused(UNDO, ()).message, "notes.txt", "Save or reload");

    editor.save("notes.txt");
    assert_eq!(undo(&editor).restored, ["notes.txt"]);
    assert_eq!(world.read("notes.txt"), lines(&[3]));
    assert!(world.exists("older.txt"));
}

#[test]
fn nothing_is_kept_of_what_lies_behind_a_link() {
    let world = world_with("../outside/notes.txt", "outside words\n");
    world.shell("mkdir folder; ln -s ../../outside folder/out; ln -s ../outside/notes.txt link");
    let mut editor = world.editor();
    editor.run("mv folder moved; rm link; ! echo x > moved/out/notes.txt");

    assert_eq!(undo(&editor).restored, ["folder/out", "link", "moved/out"]);
    world
        .files(world.state_folder())
        .values()
        .for_each(|bytes| assert_lacks!(String::from_utf8_lossy(bytes), "outside words"));
}

#[test]
fn a_file_that_could_not_be_written_is_not_reported_as_restored() {
    let world = machine(true, Sandbox::Best);
    world.write("locked/notes.txt", "old\n");
    let mut editor = world.editor();
    editor.run("echo new > locked/notes.txt; touch free");
    world.shell("chmod a-w locked/notes.txt locked");

    let reverted: Reverted = editor.command(UNDO, json!({ "concerns": "overwrite" }));
    assert_eq!(reverted.restored, ["free"]);
    assert_has!(reverted.left.join("\n"), "locked/notes.txt");
    world.shell("chmod u+w locked/notes.txt locked");
    undo(&editor);
    assert_eq!(world.read("locked/notes.txt"), "old\n");
}

#[test]
fn a_command_cut_off_by_a_kill_can_still_be_undone() {
    let world = World::new();
    let mut editor = world.editor();
    editor.start_long_command();
    editor.kill();
    world.editor().command::<Reverted>(UNDO, json!({ "concerns": "overwrite" }));
    assert!(!world.exists("started"));
}

#[test]
fn undoing_an_edit_that_was_saved_with_typing_keeps_the_typing() {
    let world = world_with("notes.txt", lines(&[]));
    let mut editor = world.editor();
    editor.open("notes.txt");
    editor.type_over("notes.txt", "line 3\n", "LINE 3\n");
    editor.play([edit("notes.txt", "line 20\n", "LINE 20\n")]);
    editor.wait_for_buffer("notes.txt", &lines(&[3, 20]));

    undo(&editor);
    assert_eq!(world.read("notes.txt"), lines(&[3]));
    editor.wait_for_buffer("notes.txt", &lines(&[3]));
}

#[test]
fn undo_tries_a_file_again_once_its_way_is_clear() {
    let world = world_with("notes", "old\n");
    let mut editor = world.editor();
    editor.run("touch first");
    editor.run("rm notes; touch second");
    world.write("notes/mine.txt", "in the way\n");
    undo_asks_first(&editor, "notes");
    assert_eq!(
        editor.command::<Reverted>(UNDO, json!({ "concerns": "skip" })).restored,
        ["second"]
    );

    world.shell("mv notes moved");
    assert_eq!(undo(&editor).restored, ["notes"]);
    assert!(world.exists("first"));
}
