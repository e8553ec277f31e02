//! Edits: approved, rejected, accepted in part, amended, merged and undone.

use crate::prelude::*;

with_every_agent!(
    only_what_was_approved_is_written_and_the_model_is_told_the_truth,
    an_edit_deep_in_indented_code_is_reviewed_like_any_other
);

const NOTES: &str = "notes.txt";

fn only_what_was_approved_is_written_and_the_model_is_told_the_truth(agent: Agent) {
    let world = World::with_agent(agent);
    world.write(NOTES, lines(&[]));
    world.write("windows.txt", "\u{feff}one\r\ntwo\r\nthree\r\n");
    let mut editor = world.editor();
    editor.play([read(NOTES)]);

    approve(&mut editor);
    reject_with_a_reason(&mut editor);
    accept_in_part(&mut editor);
    amend(&mut editor);
    keep_a_change_made_meanwhile(&mut editor);
    merge_with_unsaved_typing(&mut editor);

    editor.play([edit("windows.txt", "two", "TWO")]);
    assert_eq!(world.read("windows.txt"), "\u{feff}one\r\nTWO\r\nthree\r\n");
    editor.command::<Reverted>(UNDO, ());
    assert_eq!(world.read("windows.txt"), "\u{feff}one\r\ntwo\r\nthree\r\n");

    let outside = write(&in_home(&world, "outside.txt"), "x\n");
    match agent {
        // Gemini CLI refuses it by itself.
        Agent::Gemini | Agent::Other => _ = editor.play([outside]),
        _ => _ = editor.asks_and_is_rejected("edit", outside),
    }
    editor.play([write(".git/hooks/pre-commit", "x\n")]);
    assert!(
        !world.exists(in_home(&world, "outside.txt")) && !world.exists(".git/hooks/pre-commit")
    );
    assert_lacks!(editor.seen().messages.join("\n"), "without asking");
}

fn an_edit_deep_in_indented_code_is_reviewed_like_any_other(agent: Agent) {
    let world = World::with_agent(agent);
    let indented =
        |changed| lines(changed).lines().map(|it| format!("    {it}\n")).collect::<String>();
    world.write(NOTES, indented(&[]));
    let mut editor = world.editor();
    editor.play([read(NOTES)]);
    let pending = editor.asks("edit", edit(NOTES, "    line 20\n", "    LINE 20\n"));
    editor.hunks_at(&pending, &[20]);
    world.write(NOTES, indented(&[2]));
    editor.approve(&pending);
    editor.finish_turn();
    assert_eq!(world.read(NOTES), indented(&[2, 20]));
}

fn approve(editor: &mut Client) {
    let world = editor.world;
    let pending = editor.asks("edit", edit(NOTES, "line 20\n", "LINE 20\n"));
    editor.hunks_at(&pending, &[20]);
    assert_eq!(world.read(NOTES), lines(&[]));
    editor.approve(&pending);
    editor.finish_turn();
    assert_eq!(world.read(NOTES), lines(&[20]));
    assert_eq!(editor.tool_states().pop(), Some(ToolState::Done));
    assert_lacks!(world.model.told(), "[Countersign]");
}

fn reject_with_a_reason(editor: &mut Client) {
    let world = editor.world;
    world.model.script([write("new/file.txt", "first\n")]);
    let pending = editor.asks("edit", write("new/file.txt", "second\n"));
    editor.reject(&pending, "Not in those words");

    let retry = editor.pending("edit");
    assert_has!(world.model.told(), "Not in those words");
    assert!(!world.exists("new"));
    editor.approve(&retry);
    editor.finish_turn();
    assert_eq!(world.read("new/file.txt"), "second\n");
}

fn accept_in_part(editor: &mut Client) {
    let world = editor.world;
    world.model.script([write(NOTES, &lines(&[2, 14, 20, 26]))]);
    let pending = editor.asks("edit", say("I went on"));
    let hunks = editor.hunks_at(&pending, &[2, 14, 26]);
    editor.decide(&hunks[1], REJECT_HUNK);
    editor.approve(&hunks[0]);
    editor.finish_turn();

    assert_eq!(world.read(NOTES), lines(&[2, 20, 26]));
    assert_has!(world.model.told(), "+LINE 14", "do not put back");
    assert_eq!(editor.tool_states().pop(), Some(ToolState::Done));
    assert_has!(json!(editor.transcript()), "I went on");
    assert_eq!(editor.conversation().outcome, Some(TurnOutcome::Completed));
}

fn amend(editor: &mut Client) {
    let world = editor.world;
    let pending = editor.asks("edit", write("greeting.txt", "hello wrold\n"));
    editor.command::<()>(
        APPROVE,
        Decision { text: Some("hello world\n".into()), ..editor.decision(&pending, APPROVE) },
    );
    editor.finish_turn();
    assert_eq!(world.read("greeting.txt"), "hello world\n");
    assert_has!(world.model.told(), "-hello wrold", "+hello world");
}

/// OpenCode would write the whole file as it read it.
fn keep_a_change_made_meanwhile(editor: &mut Client) {
    let world = editor.world;
    let pending = editor.asks("edit", edit(NOTES, "line 10\n", "LINE 10\n"));
    world.write(NOTES, lines(&[2, 20, 26, 29]));
    // The first try may be what shows that the file has changed.
    if editor.try_command(APPROVE, editor.decision(&pending, APPROVE)).is_err() {
        editor.approve(&pending);
    }
    editor.finish_turn();
    assert_eq!(world.read(NOTES), lines(&[2, 10, 20, 26, 29]));
}

fn merge_with_unsaved_typing(editor: &mut Client) {
    editor.open(NOTES);
    editor.type_over(NOTES, "line 0\n", "typed\nline 0\n");
    let pending = editor.asks("edit", edit(NOTES, "line 16\n", "LINE 16\n"));
    editor.approve(&editor.hunks_at(&pending, &[17])[0]);
    editor.finish_turn();
    assert_eq!(editor.world.read(NOTES), format!("typed\n{}", lines(&[2, 10, 16, 20, 26, 29])));
}

/// Claude Code and Gemini CLI have no tool that changes several files.
pub fn a_patch_is_shown_whole_and_decided_file_by_file(world: &World) {
    for name in ["edited", "moved", "deleted", "spared"] {
        world.write(name, format!("{name}\n"));
    }
    world.shell("chmod 700 moved");
    let before = world.files(".");
    world.model.script([patch(
        "*** Update File: edited\n@@\n-edited\n+EDITED\n\
         *** Update File: moved\n*** Move to: sub/arrived\n@@\n-moved\n+MOVED\n\
         *** Delete File: deleted\n*** Delete File: spared\n*** Add File: added\n+added",
    )]);
    let mut editor = world.editor();
    editor.start_turn("go");
    let asked = approvals(&editor, 5);
    let titles: Vec<_> = asked.iter().map(|approval| &approval.title).collect();
    assert_has!(
        json!(titles),
        "Edit edited",
        "Move moved to sub/arrived",
        "Delete deleted",
        "Delete spared",
        "added"
    );
    assert_has!(json!(asked), "It moves the file to `sub/arrived`");
    assert_eq!(world.files("."), before);

    for _ in &asked {
        let pending = editor.pending("edit");
        assert_has!(editor.hover(&pending), "One of 5 files");
        if pending.path.ends_with("spared") {
            editor.reject(&pending, "Keep that one")
        } else {
            editor.approve(&pending)
        }
    }
    editor.finish_turn();
    assert_eq!(
        world.shell("grep -r . | sort"),
        "added:added\nedited:EDITED\nspared:spared\nsub/arrived:MOVED\n"
    );
    assert_eq!(world.shell("find . -type f -perm 700"), "./sub/arrived\n");
    assert_has!(
        world.model.told(),
        "Keep that one",
        "edited: The change was approved, and Countersign has made it"
    );

    editor.command::<Reverted>(UNDO, ());
    assert_eq!(world.files("."), before);
}
