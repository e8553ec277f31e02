//! Any name that the file system allows is journalled, shown and restored. macOS allows only UTF-8.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use countersign_tests::Agent;

use crate::drafts::{draft, files, on, whole};
use crate::support::*;

/// Changes each file of `changed`, renames those of `old` into `new`, deletes those of `gone`, and fills `added`.
const SHUFFLE: &str = r#"mkdir added new; cd changed; for name in *; do echo changed >> "./$name"; echo "added $name" | cksum > "../added/$name"; done; cd ..; mv old/* new; rm gone/*"#;

fn raw(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// Each name, and how it is shown.
fn names() -> Vec<(PathBuf, String)> {
    let short: [(&[u8], &str); 11] = [
        (b"caf\xe9.txt", r"caf\xE9.txt"),
        (b"caf\xe8.txt", r"caf\xE8.txt"),
        (br"caf\xE9.txt", r"caf\\xE9.txt"),
        (b"caf%E9.txt", "caf%E9.txt"),
        (b"two\nlines\t\x1b[2K", "two⟨U+000A⟩lines⟨U+0009⟩⟨U+001B⟩[2K"),
        ("a\u{202e}txt.sh".as_bytes(), "a⟨U+202E⟩txt.sh"),
        (b"'it' \"is\" `#1`?", "'it' \"is\" `#1`?"),
        (b"-rf", "-rf"),
        (b"end", "end"),
        (b"end ", "end⟨U+0020⟩"),
        (b"end:", "end:"),
    ];
    let long = [0xe8, 0xe9].map(|last| {
        let name = [&[b'n'; 254][..], &[last]].concat();
        (raw(&name).into(), format!(r"{}\x{last:X}", "n".repeat(254)))
    });
    short.map(|(name, shown)| (raw(name).into(), shown.into())).into_iter().chain(long).collect()
}

fn world_of_names() -> World {
    let world = World::new();
    for folder in ["changed", "old", "gone"] {
        for (index, (name, _)) in names().iter().enumerate() {
            world.write(Path::new(folder).join(name), format!("{folder} {index}\n"));
        }
    }
    world.commit();
    world
}

fn tree(world: &World) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = world.files(&world.project);
    files.retain(|path, _| !path.starts_with(world.path(".git")));
    files
}

/// What the user gets by running [`SHUFFLE`] themselves.
fn shuffled(world: &World) -> BTreeMap<PathBuf, Vec<u8>> {
    let other = world_of_names();
    other.shell(SHUFFLE);
    let moved = |path: PathBuf| world.path(path.strip_prefix(&other.project).unwrap());
    tree(&other).into_iter().map(|(path, bytes)| (moved(path), bytes)).collect()
}

/// A rename in a review goes by its old name alone.
fn reviewed_paths() -> BTreeSet<String> {
    every_shown_path().into_iter().filter(|path| !path.starts_with("new/")).collect()
}

fn every_shown_path() -> BTreeSet<String> {
    let within = |folder| names().into_iter().map(move |(_, shown)| format!("{folder}/{shown}"));
    ["added", "changed", "gone", "new", "old"].into_iter().flat_map(within).collect()
}

/// Undoes and redoes the turn, and then each changed file alone, by the URI that the server gave for it.
fn undo_and_redo(editor: &Client, before: &BTreeMap<PathBuf, Vec<u8>>) {
    let (world, after) = (editor.world, tree(editor.world));
    editor.command::<Reverted>(UNDO, Revert::default());
    assert_eq!(tree(world), *before);
    editor.command::<Reverted>(REDO, Revert::default());
    assert_eq!(tree(world), after);

    let changes: Changes = editor.call(CHANGES, ChangesQuery::default());
    for (name, shown) in names() {
        let (path, shown) = (world.path("changed").join(name), format!("changed/{shown}"));
        let file = changes.files.iter().find(|file| file.path == shown).expect(&shown);
        let only = Revert { uri: Some(file.uri.clone()), ..Revert::default() };
        assert_eq!(editor.command::<Reverted>(UNDO, &only).restored, [shown]);
        let mut expected = after.clone();
        expected.insert(path.clone(), before[&path].clone());
        assert_eq!(tree(world), expected);
        editor.command::<Reverted>(REDO, &only);
        assert_eq!(tree(world), after);
    }
}

#[test]
fn a_draft_of_odd_names_is_reviewed_across_a_restart_landed_and_undone() {
    a_draft_lands(&world_of_names());
}

#[test]
fn a_draft_that_is_a_copy_takes_odd_names_too() {
    let world = world_of_names();
    world.configure("draft_backend = \"copy\"");
    a_draft_lands(&world);
}

fn a_draft_lands(world: &World) {
    let before = tree(world);
    let mut editor = world.editor();
    let summary = draft(&mut editor, [bash(SHUFFLE)]).detail;
    assert_has!(summary, r"Renamed old/caf\xE9.txt to new/caf\xE9.txt");
    let approvals = files(&editor);
    assert_eq!(approvals.keys().cloned().collect::<BTreeSet<_>>(), reviewed_paths());
    let preview: Changes =
        editor.call(CHANGES, ChangesQuery { draft: Some(true), ..Default::default() });
    assert_eq!(
        preview.files.into_iter().map(|it| it.path).collect::<BTreeSet<_>>(),
        reviewed_paths()
    );
    for (name, shown) in names() {
        let id = &approvals[&format!("changed/{shown}")].id;
        let hunk = editor.wait("a diagnostic", |seen| seen.pending().find(|it| it.id == *id));
        assert_eq!(hunk.path, world.path("changed").join(name));
        assert_has!(hunk.diagnostic.message, format!("Edit changed/{shown} (+1 -0)"));
        assert_eq!(editor.decision(&hunk, REJECT).id, *id);
        if shown == r"caf\xE9.txt" {
            assert_has!(editor.hover(&hunk), r"caf\\xE9.txt");
        }
    }
    editor.command::<()>(REJECT, on(&approvals[r"gone/caf\xE8.txt"]));
    editor.kill();

    let editor = world.editor();
    editor.command::<ConversationRef>(RESUME, ConversationRef::default());
    editor.command::<()>(APPROVE, on(&whole(&editor)));
    let (mut expected, kept) = (shuffled(world), world.path(raw(b"gone/caf\xe8.txt")));
    expected.insert(kept.clone(), before[&kept].clone());
    assert_eq!(tree(world), expected);
    undo_and_redo(&editor, &before);

    let log = cli(world, &["log"]);
    assert_has!(log, r"gone/caf\xE8.txt: the file rejected", r"gone/caf\xE9.txt (deleted)");
    assert_lacks!(log, "\u{fffd}", "\u{1b}", "\u{202e}");
    assert_has!(cli(world, &["log", "--json"]), "99,97,102,233");
}

#[test]
fn a_command_on_odd_names_is_shown_and_undone_after_a_restart() {
    let world = world_of_names();
    let before = tree(&world);
    let mut editor = world.editor();
    editor.run(SHUFFLE);
    assert_eq!(tree(&world), shuffled(&world));
    assert_has!(editor.notice("changed").message, r"added/caf\xE8.txt", r"added/caf\xE9.txt");
    drop(editor);

    let editor = world.editor();
    editor.command::<ConversationRef>(RESUME, ConversationRef::default());
    let changes: Changes = editor.call(CHANGES, ChangesQuery::default());
    assert_eq!(
        changes.files.into_iter().map(|it| it.path).collect::<BTreeSet<_>>(),
        every_shown_path()
    );
    undo_and_redo(&editor, &before);
    assert_has!(cli(&world, &["log"]), r"added/caf\xE9.txt (new)");
}

#[test]
fn a_symlink_is_turned_from_one_odd_target_to_another() {
    let world = World::new();
    symlink(raw(b"caf\xe8"), world.path("link")).unwrap();
    let mut editor = world.editor();
    let whole = draft(&mut editor, [bash(r"ln -sfn $'caf\xe9' link")]);
    let review: Review = editor.call(REVIEW, ApprovalRef { id: files(&editor)["link"].id.clone() });
    let EditReview { current, proposed, .. } = review.edit.unwrap();
    assert_eq!([current, proposed], ["(a symlink to caf\\xE8)\n", "(a symlink to caf\\xE9)\n"]);

    editor.command::<()>(APPROVE, on(&whole));
    assert_eq!(fs::read_link(world.path("link")).unwrap(), raw(b"caf\xe9"));
    editor.command::<Reverted>(UNDO, Revert::default());
    assert_eq!(fs::read_link(world.path("link")).unwrap(), raw(b"caf\xe8"));
}

/// `one` and `two` lead to folders whose names differ in a byte that is not UTF-8. Each holds `notes`.
/// The agent is Codex, since `claude` refuses by itself to follow such a link.
fn world_of_links() -> World {
    let world = World::with_agent(Agent::Codex);
    for (link, folder) in [("one", raw(b"d\xe8")), ("two", raw(b"d\xe9"))] {
        world.write(folder.join("notes"), "old\n");
        symlink(folder, world.path(link)).unwrap();
    }
    world
}

#[test]
fn an_edit_reaches_an_odd_name_through_a_symlink() {
    let world = world_of_links();
    symlink(raw(b"d\xe9/notes"), world.path("link")).unwrap();
    let mut editor = world.editor();
    let pending = editor.asks("edit", edit("link", "old\n", "new\n"));
    assert_has!(pending.diagnostic.message, r"Edit d\xE9/notes", r"a link to `d\xE9/notes`");
    editor.approve(&pending);
    editor.finish_turn();
    assert_eq!([world.read("one/notes"), world.read("two/notes")], ["old\n", "new\n"]);
    editor.command::<Reverted>(UNDO, Revert::default());
    assert_eq!(world.read("two/notes"), "old\n");

    let whole = draft(&mut editor, [edit("one/notes", "old\n", "drafted\n")]);
    editor.command::<()>(APPROVE, on(&whole));
    assert_eq!([world.read("one/notes"), world.read("two/notes")], ["drafted\n", "old\n"]);
    assert_eq!(tree(&world).len(), 2);
}

#[test]
fn rules_for_folders_that_differ_in_one_byte_stay_apart() {
    let world = world_of_links();
    let mut editor = world.editor();
    for folder in ["one", "two"] {
        cli(&world, &["rules", "deny", "edit", folder]);
    }
    let listed = cli(&world, &["rules"]);
    let line = listed.lines().find(|line| line.contains(r"d\xE9")).expect(&listed);
    cli(&world, &["rules", "revoke", line.split_whitespace().next().unwrap()]);
    editor.unasked(write("one/new", "text\n"));
    editor.play([write("two/new", "text\n")]);
    assert_eq!([world.exists("one/new"), world.exists("two/new")], [false, true]);
}

#[test]
fn the_agents_own_tool_writes_the_very_name_that_was_approved() {
    let world = World::new();
    let mut editor = world.editor();
    let long = "n".repeat(255);
    for name in ["two\nlines", "a\u{202e}b", "'\"\\%41#?", "-rf", "end ", "cafe\u{301}", &long] {
        let pending = editor.asks("edit", write(name, "one\n"));
        let approved = editor.review(&pending).approval.edit.unwrap().uri;
        let approved = path_of(&approved);
        editor.approve(&pending);
        editor.finish_turn();
        assert_eq!(tree(&world), [(approved.clone(), b"one\n".into())].into(), "{name:?}");
        assert!(!editor.play([edit(name, "one", "two")]).is_error, "{name:?}");
        assert_eq!(tree(&world), [(approved.clone(), b"two\n".into())].into(), "{name:?}");
        fs::remove_file(approved).unwrap();
    }
}

#[test]
fn an_odd_name_does_not_hide_where_a_read_leads() {
    let world = World::new();
    world.write(world.root.join("outside"), "private\n");
    symlink(world.root.join("outside"), world.path(raw(b"l\xe9"))).unwrap();
    let mut editor = world.editor();
    for command in ["cat *", r"cat $'l\xe9'", r"cat $'l\351'"] {
        editor.asks_and_is_rejected("command", bash(command));
    }
}

#[test]
fn a_glob_among_odd_names_reads_unasked_unless_a_match_leads_outside() {
    let world = world_with("src/deep/plain.txt", "plain\n");
    world.write(raw(b"src/d\xe9/caf\xe9.txt"), "odd\n");
    world.write(world.root.join("outside"), "private\n");
    symlink(world.root.join("outside"), world.path("src/deep/out.md")).unwrap();
    let mut editor = world.editor();
    assert_has!(editor.unasked(bash("cat src/*/*.txt")).text, "plain", "odd");
    for command in ["cat src/*/*.md", "cat s?c/*/out.md"] {
        editor.asks_and_is_rejected("command", bash(command));
    }
}

#[test]
fn a_draft_takes_an_edit_of_the_longest_name() {
    let (world, name) = (World::new(), "n".repeat(255));
    let mut editor = world.editor();
    let whole = draft(&mut editor, [write(&name, "one\n"), edit(&name, "one", "two")]);
    editor.command::<()>(APPROVE, on(&whole));
    assert_eq!(tree(&world), [(world.path(name), b"two\n".into())].into());
}

#[test]
fn a_command_that_starts_in_an_odd_folder_is_checked_shown_and_undone() {
    let world = world_of_links();
    let in_two = |line| tool("exec_command", json!({ "cmd": line, "workdir": world.path("two") }));
    let mut editor = world.editor();
    editor.unasked(in_two("rm -rf ~/.local/state/countersign/not-there"));
    assert_eq!(editor.tool_states(), [ToolState::Refused]);

    let pending = editor.asks("command", in_two("echo made > made"));
    let hover = editor.hover(&pending);
    assert_has!(hover, r"d\\xE9");
    assert_lacks!(hover, "could not be checked");
    editor.approve(&pending);
    editor.finish_turn();
    assert_eq!(world.read(raw(b"d\xe9/made")), "made\n");
    editor.command::<Reverted>(UNDO, Revert::default());
    assert_eq!(tree(&world).len(), 2);
}

#[test]
fn the_command_line_lands_an_odd_name_and_spells_it_out() {
    let world = World::new();
    world.model.script([bash(r"echo text > $'caf\xe9\e[2K'")]);
    let shown = cli(&world, &["run", "--mode", "draft", "--yes", "go"]);
    assert_has!(shown, r"--- caf\xE9⟨U+001B⟩[2K");
    assert_eq!(world.read(raw(b"caf\xe9\x1b[2K")), "text\n");
}

#[test]
fn a_workspace_whose_path_is_not_utf8_is_refused_with_the_cause() {
    let mut world = World::new();
    world.project = world.root.join(raw(b"caf\xe9"));
    fs::create_dir(&world.project).unwrap();
    let ran = world.cli(&["run", "go"], "");
    assert!(!ran.success);
    for message in [world.editor().refused(START_TURN, "go").message, ran.stderr] {
        assert_has!(message, r"caf\xE9", "not UTF-8", "Rename");
        assert_lacks!(message, "disk");
    }
}
