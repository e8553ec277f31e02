//! Edits, landings and undo meet the same checks, and writers of one file take turns.

use std::thread;

use crate::drafts::{draft, files, on, whole};
use crate::support::*;

const WRITERS: usize = 4;
const EDITS: usize = 20;

/// Each writer has every fourth entry, and entries are apart so that their edits can be merged.
fn entries(state: &str) -> String {
    (0..WRITERS * EDITS).map(|entry| format!("entry {entry}: {state}\n\n\n")).collect()
}

fn world_of_writers() -> World {
    let world = world_with("shared.txt", entries("open"));
    for writer in 0..WRITERS {
        let own = (0..EDITS).map(|round| round * WRITERS + writer);
        world.model.script(own.map(|entry| {
            edit("shared.txt", &format!("entry {entry}: open"), &format!("entry {entry}: done"))
                .route(&format!("writer {writer}"))
        }));
    }
    world
}

#[test]
fn every_approved_edit_survives_when_four_windows_edit_one_file() {
    let world = world_of_writers();
    thread::scope(|scope| {
        for writer in 0..WRITERS {
            let world = &world;
            scope.spawn(move || {
                let mut editor = world.editor();
                editor.start_turn(format!("writer {writer}"));
                assert_eq!(editor.approve_all().len(), EDITS);
            });
        }
    });
    assert_eq!(world.read("shared.txt").matches("done").count(), WRITERS * EDITS);
}

#[test]
fn every_edit_that_a_rule_allows_survives_when_four_conversations_edit_one_file() {
    let world = world_of_writers();
    cli(&world, &["rules", "allow", "edit", "shared.txt"]);
    let mut editor = world.editor();
    for writer in 0..WRITERS {
        editor.command::<ConversationRef>(NEW_CONVERSATION, ());
        editor.start_turn(format!("writer {writer}"));
    }
    (0..WRITERS).for_each(|_| editor.finish_turn());
    assert_eq!(world.read("shared.txt").matches("done").count(), WRITERS * EDITS);
}

#[derive(Clone, Copy, Debug)]
enum Way {
    Edit,
    Landing,
    Undo,
}

const WAYS: [Way; 3] = [Way::Edit, Way::Landing, Way::Undo];

/// Tries to change `a.txt` this way once `obstruct` has run. Returns what the user or the model was told.
fn try_writing(way: Way, obstruct: fn(&World)) -> String {
    let world = world_with("a.txt", "old\n");
    let mut editor = world.editor();
    let (told, kept) = match way {
        Way::Edit => {
            obstruct(&world);
            world.model.script([edit("a.txt", "old", "new")]);
            editor.start_turn("go");
            let is_settled = || !world.model.tool_results().is_empty();
            eventually("an approval or a refusal", || {
                is_settled() || !editor.status().approvals.is_empty()
            });
            if let Some(approval) = editor.status().approvals.first() {
                editor.refused(APPROVE, on(approval));
            }
            eventually("the refusal", is_settled);
            (last_result(&world).text, "old\n")
        }
        Way::Landing => {
            world.write("script.sh", "sed -i s/old/new/ a.txt; echo b > b.txt");
            obstruct(&world);
            let first = draft(&mut editor, [bash("sh script.sh")]);
            assert_has!(files(&editor)["a.txt"].warnings[0], "cannot land");
            let told = editor.refused(APPROVE, on(&first)).message;
            assert!(!world.exists("b.txt"));
            editor.command::<()>(REJECT, on(&files(&editor)["a.txt"]));
            editor.command::<()>(APPROVE, on(&whole(&editor)));
            assert!(world.exists("b.txt"));
            (told, "old\n")
        }
        Way::Undo => {
            editor.run("echo new > a.txt");
            obstruct(&world);
            (editor.command::<Reverted>(UNDO, json!({ "concerns": "overwrite" })).message, "new\n")
        }
    };
    assert_eq!(world.read("a.txt"), kept, "{way:?}");
    told
}

#[test]
fn a_read_only_file_is_never_written() {
    for way in WAYS {
        assert_has!(
            try_writing(way, |world| drop(world.shell("chmod 444 a.txt"))),
            "a.txt",
            "read-only"
        );
    }
}

#[test]
fn a_denied_file_is_never_written() {
    for way in WAYS {
        let told = try_writing(way, |world| drop(cli(world, &["rules", "deny", "edit", "a.txt"])));
        assert_has!(told, "a rule forbids", "a.txt");
    }
}

/// Brings `a.txt` to where one command would put capitals on its line 20. Returns that command and its argument.
fn about_to_write(way: Way, editor: &mut Client) -> (&'static str, Value) {
    let change = |from, to| edit("a.txt", &format!("{from} 20"), &format!("{to} 20"));
    editor.world.write("a.txt", if let Way::Undo = way { lines(&[20]) } else { lines(&[]) });
    match way {
        Way::Edit => {
            let pending = editor.asks("edit", change("line", "LINE"));
            (APPROVE, json!(editor.decision(&pending, APPROVE)))
        }
        Way::Landing => (APPROVE, json!(on(&draft(editor, [change("line", "LINE")])))),
        Way::Undo => {
            editor.play([change("LINE", "line")]);
            (UNDO, json!({}))
        }
    }
}

/// With the user's consent to save, or their choice to overwrite.
fn insisting(mut argument: Value) -> Value {
    (argument["save"], argument["concerns"]) = (true.into(), "overwrite".into());
    argument
}

#[test]
fn unsaved_typing_is_written_only_with_consent_and_then_buffer_and_disk_agree() {
    for way in WAYS {
        let world = World::new();
        let mut editor = world.editor();
        let (command, argument) = about_to_write(way, &mut editor);
        editor.open("a.txt");
        editor.type_over("a.txt", "line 3\n", "LINE 3\n");
        let refusal = editor.refused(command, &argument);
        assert_eq!(refusal.data["unsaved"], json!([world.uri("a.txt")]), "{way:?}");
        assert_eq!(world.read("a.txt"), lines(&[]), "{way:?}");

        editor.command::<Value>(command, insisting(argument));
        assert_eq!(world.read("a.txt"), lines(&[3, 20]), "{way:?}");
        editor.wait_for_buffer("a.txt", &lines(&[3, 20]));
    }
}

#[test]
fn the_users_later_edits_are_merged_and_an_overlap_writes_nothing() {
    for way in WAYS {
        let world = World::new();
        let mut editor = world.editor();
        let (command, argument) = about_to_write(way, &mut editor);
        let mine = lines(&[]).replace("line 20", "mine");
        world.write("a.txt", &mine);
        assert_has!(editor.refused(command, &argument).message, "a.txt");
        assert_eq!(world.read("a.txt"), mine, "{way:?}");

        world.write("a.txt", lines(&[3]));
        editor.command::<Value>(command, argument);
        assert_eq!(world.read("a.txt"), lines(&[3, 20]), "{way:?}");
    }
}

#[test]
fn a_decision_on_what_is_no_longer_shown_writes_nothing() {
    for way in WAYS {
        let world = World::new();
        let mut editor = world.editor();
        let (command, argument) = about_to_write(way, &mut editor);
        match way {
            Way::Edit => {
                let amendment = Decision {
                    text: Some(lines(&[5])),
                    ..serde_json::from_value(argument.clone()).unwrap()
                };
                editor.command::<Review>(AMEND, amendment);
            }
            Way::Landing => {
                drop(editor.command::<CommandResult>(RUN_IN_DRAFT, "echo more >> a.txt"))
            }
            Way::Undo => {
                world.write("a.txt", "mine\n");
                editor.refused(command, &argument);
                world.write("a.txt", "mine, later\n");
            }
        }
        let before = world.read("a.txt");
        editor.refused(command, insisting(argument));
        assert_eq!(world.read("a.txt"), before, "{way:?}");
    }
}

/// Each moment is too short to aim a kill at, so the journal and the file are put back as it leaves them.
#[test]
fn a_kill_at_each_step_leaves_the_write_undone_or_done_and_on_record() {
    for way in WAYS {
        let world = World::new();
        let mut editor = world.editor();
        let (command, argument) = about_to_write(way, &mut editor);
        let journal = &journals(&world)[0];
        let before = world.read(journal).len();
        editor.command::<Value>(command, argument);
        editor.kill();
        let records = world.read(journal);
        // A late word of the agent's may come before the record that names the change.
        let change = before + records[before..].find(r#""after""#).unwrap();
        let begun = change + records[change..].find('\n').unwrap() + 1;

        for (length, was_written) in [(begun, false), (begun, true), (records.len(), true)] {
            world.write(journal, &records[..length]);
            world.write("a.txt", lines(if was_written { &[20] } else { &[] }));
            let editor = world.editor();
            editor.command::<Value>(RESUME, ());
            // The agent was never told that a cut-off edit had succeeded, so that alone is not finished.
            if !was_written && matches!(way, Way::Edit) {
                assert_eq!(
                    (world.read("a.txt"), editor.tool_states()),
                    (lines(&[]), vec![ToolState::Failed])
                );
                continue;
            }
            assert_eq!(world.read("a.txt"), lines(&[20]), "{way:?} {length} {was_written}");
            editor.command::<Reverted>(if command == UNDO { REDO } else { UNDO }, ());
            assert_eq!(world.read("a.txt"), lines(&[]), "{way:?} {length} {was_written}");
        }
    }
}

#[test]
fn what_a_turn_made_read_only_can_be_undone_and_a_draft_can_make_a_file_writable() {
    let world = world_with("a.txt", "old\n");
    let mut editor = world.editor();
    editor.run("echo new | tee a.txt b.txt; chmod 444 a.txt b.txt");
    assert_eq!(editor.command::<Reverted>(UNDO, ()).restored, ["a.txt", "b.txt"]);

    world.shell("chmod 444 a.txt");
    let whole = draft(&mut editor, [bash("chmod 644 a.txt; echo new > a.txt")]);
    editor.command::<()>(APPROVE, on(&whole));
    assert_eq!(world.read("a.txt"), "new\n");
}

#[test]
fn a_choice_to_overwrite_covers_only_what_was_shown() {
    let world = World::new();
    let mut editor = world.editor();
    editor.run("echo agent | tee a.txt b.txt");
    world.write("a.txt", "mine\n");
    assert_lacks!(editor.refused(UNDO, ()).message, "b.txt");

    let overwrite = json!({ "concerns": "overwrite" });
    for path in ["b.txt", "a.txt"] {
        world.write(path, "mine, later\n");
        assert_has!(editor.refused(UNDO, &overwrite).message, "a.txt", "b.txt");
        assert_eq!(world.read(path), "mine, later\n");
    }
    assert_eq!(editor.command::<Reverted>(UNDO, &overwrite).restored, ["a.txt", "b.txt"]);
}

#[test]
fn no_conflict_marker_of_ours_is_written() {
    let world = world_with("a.txt", "old\n");
    let mut editor = world.editor();
    let pending = editor.asks("edit", edit("a.txt", "old", "agent"));
    world.write("a.txt", "mine\n");
    let review = editor.review(&pending);
    let base = review.edit.map(|edit| edit.base);
    let amended = |text: &str| Decision {
        text: Some(text.into()),
        base: base.clone(),
        ..on(&review.approval)
    };
    for text in ["mine\nagent\n>>>>>>> proposed\n", "mine\n=======\nagent\n"] {
        assert_has!(editor.refused(APPROVE, amended(text)).message, "conflict markers");
    }
    editor.command::<()>(APPROVE, amended("mine\nagent\n"));
    assert_eq!(world.read("a.txt"), "mine\nagent\n");
}

#[test]
fn an_always_allow_that_is_refused_stores_no_rule() {
    let world = world_with("a.txt", "old\n");
    let mut editor = world.editor();
    let pending = editor.asks("edit", edit("a.txt", "old", "new"));
    let always = editor.decision(&pending, ALLOW_ALWAYS);
    editor.refused(
        ALLOW_ALWAYS,
        Decision {
            text: Some("<<<<<<< yours\n".into()),
            scope: Some(RuleScope::Project),
            ..always
        },
    );
    world.shell("chmod 444 a.txt");
    let amended =
        Decision { text: Some("mine\n".into()), ..editor.decision(&pending, ALLOW_ALWAYS) };
    assert_has!(editor.refused(ALLOW_ALWAYS, &amended).message, "read-only");
    assert_lacks!(cli(&world, &["rules", "list"]), "allow");

    world.shell("chmod 644 a.txt");
    editor.command::<()>(APPROVE, amended);
    assert_eq!(world.read("a.txt"), "mine\n");
}

#[test]
fn edits_work_after_the_workspace_is_cloned_again_at_the_same_path() {
    let world = world_with("a.txt", "old\n");
    world.commit();
    let mut editor = world.editor();
    editor.turn("go");
    world.shell("cd ..; mv project earlier; git clone -q earlier project; rm -rf earlier");
    editor.play([edit("a.txt", "old", "new")]);
    assert_eq!(world.read("a.txt"), "new\n");
}

#[test]
fn deleting_a_conversation_waits_for_its_landing() {
    let world = World::new();
    let mut editor = world.editor();
    let whole = draft(&mut editor, [bash("seq 200 | xargs touch")]);
    let landing = editor.send_command(APPROVE, on(&whole));
    editor.command::<()>(DELETE, ConversationRef::default());
    assert_eq!(world.files(".").len(), 200);
    editor.wait("the landing's answer", |seen| seen.response(landing)).unwrap();
}
