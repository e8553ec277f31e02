//! The user keeps typing, saving and switching branches while a proposal waits.

use crate::support::*;

const NOTES: &str = "notes.txt";

/// Opens the notes, and has the agent propose capitals on line 20.
fn propose(editor: &mut Client) -> Pending {
    editor.world.write(NOTES, lines(&[]));
    editor.open(NOTES);
    editor.asks("edit", edit(NOTES, "line 20\n", "LINE 20\n"))
}

#[test]
fn diagnostics_follow_typing_and_both_changes_land_in_the_buffer_and_the_file() {
    let world = World::new();
    let mut editor = world.editor();
    let pending = propose(&mut editor);
    let made_while_clean = editor.decision(&pending, APPROVE);
    editor.type_over(NOTES, "line 0\n", "typed\ntwice\nline 0\n");
    let moved = editor.hunks_at(&pending, &[22]).remove(0);

    editor.refused(APPROVE, made_while_clean);
    assert_eq!(world.read(NOTES), lines(&[]), "nothing is saved silently");
    assert!(editor.action(&moved, APPROVE).title.starts_with("Save and approve"));
    editor.approve(&moved);

    let merged = format!("typed\ntwice\n{}", lines(&[20]));
    assert_eq!(world.read(NOTES), merged);
    editor.wait_for_buffer(NOTES, &merged);
    editor.finish_turn();
    assert_has!(world.model.told(), "+typed");
}

#[test]
fn an_extension_saves_first_and_is_told_to_reload() {
    let world = World::new();
    let mut editor = world.extension();
    let pending = propose(&mut editor);
    editor.type_over(NOTES, "line 3", "LINE 3");
    editor.wait("the unsaved flag", |seen| {
        seen.status.approvals.first()?.edit.as_ref()?.unsaved.then_some(())
    });
    let approval = editor.decision(&pending, APPROVE);
    editor.save(NOTES);
    editor.command::<()>(APPROVE, approval);

    assert_eq!(world.read(NOTES), lines(&[3, 20]));
    editor.wait("the reload", |seen| seen.changed_files.contains(&world.path(NOTES)).then_some(()));
}

#[test]
fn an_overlap_shows_the_conflict_and_writes_nothing_until_it_is_resolved() {
    let world = World::new();
    let mut editor = world.editor();
    let pending = propose(&mut editor);
    let approval = Decision { save: Some(true), ..editor.decision(&pending, APPROVE) };
    editor.type_over(NOTES, "line 20", "mine");

    let conflict = editor.wait("a conflict", |seen| {
        seen.pending()
            .find(|pending| pending.diagnostic.message.to_lowercase().contains("conflict"))
    });
    assert_has!(editor.hover(&conflict), "mine", "LINE 20");
    assert!(!offers(&editor.actions(&conflict), APPROVE));
    editor.refused(APPROVE, &approval);
    assert_eq!(world.read(NOTES), lines(&[]));
    assert_has!(editor.buffer(NOTES), "mine");

    editor.type_over(NOTES, "mine", "line 20");
    editor.command::<()>(APPROVE, approval);
    assert_eq!(world.read(NOTES), lines(&[20]));
}

#[test]
fn rejecting_neither_saves_nor_discards_typing() {
    let world = World::new();
    let mut editor = world.editor();
    let pending = propose(&mut editor);
    editor.type_over(NOTES, "line 3", "LINE 3");
    editor.decide(&pending, REJECT);
    editor.finish_turn();
    assert_eq!((editor.buffer(NOTES), world.read(NOTES)), (lines(&[3]), lines(&[])));
}

#[test]
fn when_another_program_changes_an_open_clean_file_the_disk_wins() {
    let world = World::new();
    let mut editor = world.editor();
    let pending = propose(&mut editor);
    world.write(NOTES, lines(&[3]));
    assert!(editor.action(&pending, APPROVE).title.starts_with("Approve"));
    editor.approve(&pending);
    editor.finish_turn();
    assert_eq!(world.read(NOTES), lines(&[3, 20]));

    world.write(NOTES, lines(&[5]));
    assert_has!(editor.unasked(read(NOTES)).text, "\tLINE 5\n");
    editor.play([edit(NOTES, "line 9\n", "LINE 9\n")]);
    assert_eq!(world.read(NOTES), lines(&[5, 9]));
}

#[test]
fn the_base_is_checked_again_at_approval() {
    let world = world_with(NOTES, "old\n");
    let mut editor = world.editor();
    for (path, meanwhile) in
        [(NOTES, Some("theirs\n")), ("new.txt", Some("theirs\n")), (NOTES, None)]
    {
        let pending = editor.asks("edit", write(path, "the agent's\n"));
        let approval = editor.decision(&pending, APPROVE);
        match meanwhile {
            Some(text) => world.write(path, text),
            None => std::fs::remove_file(world.path(path)).unwrap(),
        }
        editor.refused(APPROVE, approval);
        assert_eq!(world.exists(path).then(|| world.read(path)).as_deref(), meanwhile);
        editor.command::<()>(INTERRUPT, ());
        editor.finish_turn();
    }
}

#[test]
fn the_agent_reads_unsaved_changes() {
    let world = world_with(NOTES, "saved words\n");
    let mut editor = world.editor();
    editor.open(NOTES);
    editor.type_over(NOTES, "saved words", "freshly typed");
    let result = editor.unasked(read(NOTES)).text;
    assert_has!(result, "freshly typed");
    assert_lacks!(result, "saved words");
    assert_eq!(world.read(NOTES), "saved words\n");
}

#[test]
fn the_agent_can_edit_text_that_is_only_in_the_buffer_or_is_told_why_not() {
    let world = world_with(NOTES, "saved words\n");
    let mut editor = world.editor();
    editor.open(NOTES);
    editor.type_over(NOTES, "saved words", "freshly typed");
    editor.play([read(NOTES), edit(NOTES, "freshly", "well")]);
    if last_result(&world).is_error {
        assert_has!(world.model.told(), "unsaved");
        assert_eq!(
            (editor.buffer(NOTES), world.read(NOTES)),
            ("freshly typed\n".into(), "saved words\n".into())
        );
    } else {
        assert_eq!(world.read(NOTES), "well typed\n");
    }
}

#[test]
fn a_plain_editors_clean_buffer_follows_an_approved_edit() {
    let world = World::new();
    let mut editor = world.editor();
    let pending = propose(&mut editor);
    editor.approve(&pending);
    editor.wait_for_buffer(NOTES, &lines(&[20]));
    editor.finish_turn();

    let next = editor.asks("edit", edit(NOTES, "line 9\n", "LINE 9\n"));
    assert!(
        editor.action(&next, APPROVE).title.starts_with("Approve"),
        "the buffer matches the file"
    );
}

#[test]
fn typing_is_seen_when_the_file_is_also_open_under_another_name() {
    let world = World::new();
    let mut editor = world.editor();
    let pending = propose(&mut editor);
    editor.type_over(NOTES, "line 3\n", "LINE 3\n");
    world.shell("ln -s notes.txt link.txt");
    editor.open("link.txt");
    assert!(editor.action(&pending, APPROVE).title.starts_with("Save and approve"));
}
