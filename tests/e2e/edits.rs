//! An edit waits in the editor, and only a deliberate approval writes it.

use lsp_types::Range;

use crate::support::*;

#[test]
fn a_file_is_untouched_while_pending_and_changed_after_approval() {
    let world = world_with("notes.txt", lines(&[]));
    let mut editor = world.editor();
    let pending = editor.asks("edit", edit("notes.txt", "line 12\n", "LINE 12\n"));

    assert_eq!(
        pending.path,
        world.path("notes.txt"),
        "the diagnostic is on the file, although it is not open"
    );
    assert_eq!(pending.diagnostic.range.start.line, 12);
    assert_has!(editor.hover(&pending), "-line 12", "+LINE 12");
    let lenses = editor.lenses("notes.txt");
    assert!(offers(&lenses, APPROVE) && offers(&lenses, REJECT), "{lenses:#?}");
    assert_eq!(world.read("notes.txt"), lines(&[]));

    editor.approve(&pending);
    assert_eq!(world.read("notes.txt"), lines(&[12]));
    editor.gone(&pending);
    editor.finish_turn();
    assert!(!last_result(&world).is_error);
    assert!(!offers(&editor.lenses("notes.txt"), APPROVE));
}

#[test]
fn a_rejection_leaves_the_file_and_its_reason_reaches_the_model() {
    let world = world_with("notes.txt", "old\n");
    let mut editor = world.editor();
    let pending = editor.asks("edit", edit("notes.txt", "old", "new"));
    editor.reject(&pending, "Keep the old wording, please");
    editor.gone(&pending);
    editor.finish_turn();

    assert_eq!(world.read("notes.txt"), "old\n");
    assert!(last_result(&world).is_error);
    assert_has!(last_result(&world).text, "Keep the old wording, please");
    assert_eq!(editor.tool_states(), [ToolState::Rejected]);
}

#[test]
fn an_arriving_approval_takes_no_focus_and_typing_decides_nothing() {
    let world = world_with("notes.txt", lines(&[]));
    let mut editor = world.editor();
    editor.open("notes.txt");
    let pending = editor.asks("edit", edit("notes.txt", "line 12\n", "LINE 12\n"));
    editor.type_over("notes.txt", "line 0", "\n line 0");

    editor.hunks_at(&pending, &[13]);
    assert!(editor.seen().shown_documents.is_empty());
    assert_eq!(world.read("notes.txt"), lines(&[]));
}

#[test]
fn saving_and_the_actions_that_run_on_save_approve_nothing() {
    let world = world_with("notes.txt", "old\n");
    let mut editor = world.editor();
    editor.open("notes.txt");
    let pending = editor.asks("edit", edit("notes.txt", "old", "new"));

    for kind in ["quickfix", "source", "source.fixAll", "source.organizeImports"] {
        let context =
            json!({ "diagnostics": [pending.diagnostic], "only": [kind], "triggerKind": 2 });
        assert_eq!(
            editor.actions_at("notes.txt", pending.diagnostic.range, context),
            [],
            "for {kind}"
        );
    }
    editor.save("notes.txt");
    assert_eq!(editor.status().approvals.len(), 1);
    assert_eq!(world.read("notes.txt"), "old\n");
}

#[test]
fn a_left_over_or_altered_action_is_refused_as_stale() {
    let world = world_with("notes.txt", "one\n");
    world.model.script([edit("notes.txt", "one", "two"), edit("notes.txt", "two", "three")]);
    let mut editor = world.editor();
    editor.start_turn("go");
    let first = editor.pending("edit");
    let left_over = editor.decision(&first, APPROVE);
    editor.approve(&first);

    let second = editor.pending("edit");
    assert_has!(editor.refused(APPROVE, &left_over).message, "stale");
    let other_content = Decision { id: second.id.clone(), ..left_over };
    assert_has!(editor.refused(APPROVE, other_content).message, "stale");
    assert_eq!(world.read("notes.txt"), "two\n");
    assert_eq!(editor.status().approvals.len(), 1);
}

#[test]
fn each_of_several_edits_to_a_file_is_shown_against_its_content_at_that_moment() {
    let world = world_with("notes.txt", "one\n");
    let steps = [("one", "two"), ("two", "three"), ("three", "four")];
    world.model.script(steps.map(|(old, new)| edit("notes.txt", old, new)));
    let mut editor = world.editor();
    editor.start_turn("go");
    for (old, new) in steps {
        let pending = editor.pending("edit");
        assert_has!(editor.hover(&pending), format!("-{old}\n"), format!("+{new}\n"));
        editor.approve(&pending);
        assert_eq!(world.read("notes.txt"), format!("{new}\n"));
    }
    editor.finish_turn();
}

#[test]
fn a_rejected_new_file_leaves_nothing_behind_and_can_be_proposed_again() {
    let world = World::new();
    let proposal = write("deep/er/new.txt", "fresh\n");
    world.model.script([proposal.clone(), proposal]);
    let mut editor = world.editor();
    editor.start_turn("go");

    let first = editor.pending("edit");
    assert!(
        first.path.starts_with(world.state_folder()),
        "a file that does not exist cannot hold a diagnostic"
    );
    assert_has!(world.read(&first.path), "deep/er/new.txt", "+fresh");
    editor.decide(&first, REJECT);

    let second = editor.pending("edit");
    assert_ne!(second.path, first.path, "an editor would keep showing the old page");
    assert!(!world.exists("deep"));
    editor.approve(&second);
    editor.finish_turn();
    assert_eq!(world.read("deep/er/new.txt"), "fresh\n");
}

#[test]
fn a_pending_edit_is_published_again_when_its_file_is_reopened() {
    let world = world_with("notes.txt", "old\n");
    let mut editor = world.editor();
    editor.open("notes.txt");
    let pending = editor.asks("edit", edit("notes.txt", "old", "new"));
    editor.close("notes.txt");
    editor.status();
    editor.seen().diagnostics.clear();

    editor.open("notes.txt");
    editor.hunks_at(&pending, &[0]);
    let without_context =
        editor.actions_at("notes.txt", Range::default(), json!({ "diagnostics": [] }));
    assert!(offers(&without_context, APPROVE));
}

#[test]
fn a_notebook_edit_waits_and_shows_the_cell() {
    let cell = json!({
        "cell_type": "code", "id": "first", "metadata": {}, "source": ["print('old')"],
        "outputs": [], "execution_count": null,
    });
    let notebook = format!(
        "{:#}",
        json!({ "cells": [cell], "metadata": {}, "nbformat": 4, "nbformat_minor": 5 })
    );
    let world = world_with("book.ipynb", &notebook);
    let change = json!({ "notebook_path": world.path("book.ipynb"), "cell_id": "first", "new_source": "print('new')" });
    world.model.script([read("book.ipynb")]);
    let mut editor = world.editor();
    let pending = editor.asks("edit", tool("NotebookEdit", change));

    assert_has!(editor.hover(&pending), "print('old')", "print('new')");
    assert_eq!(world.read("book.ipynb"), notebook);
    let shown = editor.review(&pending).edit.expect("an edit").proposed;
    editor.approve(&pending);
    editor.finish_turn();
    assert_eq!(world.read("book.ipynb"), shown);
    assert_has!(
        serde_json::from_str::<Value>(&shown).unwrap()["cells"][0]["source"],
        "print('new')"
    );
}

#[test]
fn the_preview_is_what_lands_where_the_agents_edit_is_no_plain_replacement() {
    let world = World::new();
    let mut editor = world.editor();
    let every = json!({ "file_path": "every.txt", "old_string": "x", "new_string": "$&y", "replace_all": true });
    for (path, before, call) in [
        ("curly.txt", "say “hello”\n", edit("curly.txt", "say \"hello\"", "say \"bye\"")),
        ("removed.txt", "a\nb\nc\n", edit("removed.txt", "b", "")),
        ("spaces.txt", "a\n", edit("spaces.txt", "a", "b  \nc")),
        ("every.txt", "x\nx\n", tool("Edit", every)),
    ] {
        world.write(path, before);
        let pending = editor.asks("edit", call);
        let shown = editor.review(&pending).edit.expect("an edit").proposed;
        editor.approve(&pending);
        editor.finish_turn();
        assert_ne!(shown, before);
        assert_eq!(world.read(path), shown, "for {path}");
    }
}
