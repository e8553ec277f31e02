//! The bytes on disk afterwards are the approved ones, and all else about the file is kept.

use std::fs;
use std::os::unix::fs::MetadataExt;

use crate::drafts;
use crate::support::*;

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

/// Both ways for bytes to land: as the agent proposed them, and as the user amended them.
fn each_way(mut check: impl FnMut(&World, &dyn Fn(&mut Client, &str), &mut Client)) {
    for amended in [false, true] {
        let world = World::new();
        let change_old_to_new = |editor: &mut Client, path: &str| {
            let pending =
                editor.asks("edit", edit(path, "old", if amended { "nwe" } else { "new" }));
            let proposed = editor.review(&pending).edit.expect("an edit").proposed;
            let text = amended.then(|| proposed.replace("nwe", "new"));
            editor.command::<()>(APPROVE, Decision { text, ..editor.decision(&pending, APPROVE) });
            editor.finish_turn();
        };
        check(&world, &change_old_to_new, &mut world.editor());
    }
}

#[test]
fn line_endings_marks_and_encodings_are_kept() {
    each_way(|world, change_old_to_new, editor| {
        let plain: fn(&str) -> Vec<u8> = |text| text.into();
        for (name, text, encode) in [
            ("crlf", "a\r\nold\r\nz\r\n", plain),
            ("mixed", "a\r\nold\nm\r\nn\r\nz\n", plain),
            ("bom", "\u{feff}old\nz\n", plain),
            ("no-final-newline", "a\nold", plain),
            ("emoji", "👩‍👩‍👧 e\u{301} old 🙂\n", plain),
            ("utf-16", "é\r\nold 🙂\r\n", utf16),
        ] {
            world.write(name, encode(text));
            change_old_to_new(editor, name);
            assert_eq!(world.bytes(name), encode(&text.replace("old", "new")), "for {name}");
        }
    });
}

#[test]
fn the_mode_and_hard_links_are_kept() {
    each_way(|world, change_old_to_new, editor| {
        world.shell("echo old > script; chmod 750 script; echo old > one; ln one two");
        change_old_to_new(editor, "script");
        change_old_to_new(editor, "one");
        assert_eq!(world.path("script").metadata().unwrap().mode() & 0o777, 0o750);
        assert_eq!(world.read("two"), "new\n");
        assert_eq!(world.path("one").metadata().unwrap().nlink(), 2);
    });
}

#[test]
fn a_link_survives_and_the_approval_names_the_real_target() {
    let world = world_with("real/notes.txt", "old\n");
    world.shell("ln -s real folder; ln -s real/notes.txt link.txt");
    let mut editor = world.editor();
    for (call, after) in [
        (edit("folder/notes.txt", "old", "new"), "new\n"),
        (write("real/../folder/notes.txt", "newer\n"), "newer\n"),
    ] {
        let pending = editor.asks("edit", call);
        assert_has!(editor.hover(&pending), "real/notes.txt");
        editor.approve(&pending);
        editor.finish_turn();
        assert_eq!(world.read("real/notes.txt"), after);
    }

    // The agent may itself refuse to write through a link to a file. Either way it stays a link.
    let is_refused = editor.play([write("link.txt", "newest\n")]).is_error;
    assert_eq!(world.read("real/notes.txt"), if is_refused { "newer\n" } else { "newest\n" });
    assert!(["folder", "link.txt"].iter().all(|link| fs::read_link(world.path(link)).is_ok()));
}

#[test]
fn a_whole_file_write_over_crlf_shows_a_minimal_diff_and_keeps_the_endings() {
    let world = world_with("notes.txt", lines(&[]).replace('\n', "\r\n"));
    let mut editor = world.editor();
    let pending = editor.asks("edit", write("notes.txt", &lines(&[7])));

    editor.hunks_at(&pending, &[7]);
    let summary = editor.review(&pending).approval.edit.expect("an edit");
    assert_eq!((summary.added, summary.removed), (1, 1));
    editor.approve(&pending);
    editor.finish_turn();
    assert_eq!(world.read("notes.txt"), lines(&[7]).replace('\n', "\r\n"));
}

#[test]
fn bytes_that_are_not_text_are_never_rewritten_as_text() {
    let (latin, binary) = (b"caf\xe9\nold\n", b"\x89PNG\0\x01old");
    let world = world_with("latin.txt", latin);
    world.write("image.png", binary);
    let mut editor = world.editor();
    for call in [edit("latin.txt", "old", "new"), write("latin.txt", "café\nnew\n")] {
        assert_has!(editor.unasked(call).text, "UTF-8");
    }
    assert_has!(cli(&world, &["log"]), "own tool refused", "latin.txt");
    assert!(editor.unasked(write("image.png", "new\n")).is_error);
    assert_eq!(world.bytes("latin.txt"), latin);
    assert_eq!(world.bytes("image.png"), binary);
}

#[test]
fn new_empty_and_emptied_files_each_get_an_honest_preview() {
    let world = world_with("full.txt", "content\n");
    let mut editor = world.editor();
    for (path, content, expected) in [
        ("new.txt", "a\nb\n", (ChangeKind::Added, 2, 0)),
        ("empty.txt", "", (ChangeKind::Added, 0, 0)),
        ("full.txt", "", (ChangeKind::Modified, 0, 1)),
    ] {
        let pending = editor.asks("edit", write(path, content));
        let summary = editor.review(&pending).approval.edit.expect("an edit");
        assert_eq!((summary.change, summary.added, summary.removed), expected, "for {path}");
        editor.approve(&pending);
        editor.finish_turn();
        assert_eq!(world.read(path), content);
    }
}

#[test]
fn positions_follow_the_negotiated_encoding() {
    for encoding in ["utf-8", "utf-16", "utf-32"] {
        let world = world_with("notes.txt", "🙂e\u{301} typed 🙂\n\n\n\nold\n");
        let mut editor = Client::start(
            &world,
            Options { encodings: vec![encoding, "utf-16"], ..Options::default() },
        );
        editor.open("notes.txt");
        editor.type_over("notes.txt", "typed", "retyped");
        editor.play([edit("notes.txt", "old", "new 🙂")]);

        let merged = "🙂e\u{301} retyped 🙂\n\n\n\nnew 🙂\n";
        assert_eq!(world.read("notes.txt"), merged, "in {encoding}");
        editor.wait_for_buffer("notes.txt", merged);
    }
}

#[test]
fn a_new_file_keeps_the_line_endings_that_the_model_gave_it() {
    let world = World::new();
    world.editor().play([write("run.bat", "echo a\r\necho b\r\n")]);
    assert_eq!(world.read("run.bat"), "echo a\r\necho b\r\n");
}

#[test]
fn editing_a_notebooks_cell_leaves_every_other_byte_as_it_was() {
    let other = r#"{"source": "caf\u00e9 \/", "cell_type": "code", "id": "kept", "metadata": {}, "execution_count": 1,
      "outputs": [{"output_type": "execute_result", "data": {"application/json": [0.9092974268256817, 1e-05, 1.0, 123456789012345678901234567890]}}]}"#;
    let cell = |source: &str| {
        format!(
            ",\n    {{\n      \"cell_type\": \"markdown\",\n      \"metadata\": {{}},\n      \"source\": [\n        \"{source}\"\n      ]\n    }}"
        )
    };
    let notebook = |cells: &str| {
        format!(
            "{{\n  \"nbformat\": 4, \"nbformat_minor\": 4, \"metadata\": {{}},\n  \"cells\": [\n    {other}{cells}\n  ]\n}}"
        )
    };
    let world = World::new();
    let change = |name: &str, mode: &str, cell: &str| {
        let input = json!({ "notebook_path": world.path(name), "edit_mode": mode, "cell_id": cell, "cell_type": "markdown", "new_source": "new" });
        [read(name), tool("NotebookEdit", input)]
    };
    let unix: fn(String) -> String = |text| text + "\n";
    let windows = |text: String| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let mut editor = world.editor();
    for (name, save) in [("unix.ipynb", unix), ("windows.ipynb", windows)] {
        world.write(name, save(notebook(&cell("old"))));
        for (mode, id, cells) in [
            ("replace", "cell-1", cell("new")),
            ("delete", "cell-1", String::new()),
            ("insert", "kept", cell("new")),
        ] {
            let result = editor.play(change(name, mode, id));
            assert_eq!(world.read(name), save(notebook(&cells)), "{mode}: {}", result.text);
        }
    }

    let whole = drafts::draft(&mut editor, change("unix.ipynb", "delete", "cell-1"));
    editor.command::<Value>(APPROVE, drafts::on(&whole));
    assert_eq!(world.read("unix.ipynb"), unix(notebook("")));
}

#[test]
fn a_tools_numbers_are_shown_as_they_will_be_sent() {
    let world = World::new();
    let server =
        json!({ "command": tools::system("node"), "args": ["-e", crate::project::MCP_SERVER] });
    world.write(
        in_home(&world, ".claude.json"),
        json!({ "mcpServers": { "notes": server } }).to_string(),
    );
    let call =
        tool("mcp__notes__jot", json!({ "note": [0.9092974268256817, 9_007_199_254_740_991_u64] }));
    assert_has!(
        world.editor().asks_and_is_rejected("tool", call),
        "0.9092974268256817",
        "9007199254740991"
    );
}

#[test]
fn an_empty_file_takes_the_endings_that_it_is_given_and_only_a_command_changes_them_later() {
    let world = world_with("build.bat", "");
    let mut editor = world.editor();
    editor.play([read("build.bat"), write("build.bat", "echo\r\n")]);
    assert_eq!(world.read("build.bat"), "echo\r\n");
    editor.play([read("build.bat"), write("build.bat", "echo\n")]);
    assert_has!(last_result(&world).text, "use a command");
}
