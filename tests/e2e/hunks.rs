//! Reviewing a proposal hunk by hunk, amending it and commenting on it.

use crate::support::*;

/// Proposes capitals on lines 2, 14 and 26 of `notes.txt`.
fn three_hunks(editor: &mut Client) -> Vec<Pending> {
    editor.world.write("notes.txt", lines(&[]));
    editor.world.model.script([read("notes.txt")]);
    let pending = editor.asks("edit", write("notes.txt", &lines(&[2, 14, 26])));
    editor.hunks_at(&pending, &[2, 14, 26])
}

#[test]
fn only_accepted_hunks_land_and_the_model_learns_which_was_dropped() {
    let world = World::new();
    let mut editor = world.editor();
    let hunks = three_hunks(&mut editor);
    editor.decide(&hunks[0], ACCEPT_HUNK);
    editor.hunks_at(&hunks[0], &[14, 26]);
    let dropped = Decision {
        reason: Some("Too loud there".into()),
        ..editor.decision(&hunks[1], REJECT_HUNK)
    };
    editor.command::<()>(REJECT_HUNK, dropped);
    editor.hunks_at(&hunks[0], &[26]);
    assert_eq!(
        world.read("notes.txt"),
        lines(&[]),
        "nothing is written until the last hunk is decided"
    );

    editor.decide(&hunks[2], ACCEPT_HUNK);
    assert_eq!(world.read("notes.txt"), lines(&[2, 26]));
    editor.finish_turn();
    assert_has!(world.model.told(), "+LINE 14", "Too loud there", "do not put back");

    editor.play([edit("notes.txt", "line 5\n", "LINE 5\n")]);
    assert_eq!(world.read("notes.txt"), lines(&[2, 5, 26]), "the agent can go on editing the file");
}

#[test]
fn approve_takes_every_hunk_not_rejected() {
    let world = World::new();
    let mut editor = world.editor();
    let hunks = three_hunks(&mut editor);
    editor.decide(&hunks[0], REJECT_HUNK);
    editor.approve(&hunks[1]);
    editor.finish_turn();
    assert_eq!(world.read("notes.txt"), lines(&[14, 26]));
}

#[test]
fn rejecting_every_hunk_rejects_the_edit() {
    let world = World::new();
    let mut editor = world.editor();
    three_hunks(&mut editor).iter().for_each(|hunk| editor.decide(hunk, REJECT_HUNK));
    editor.finish_turn();
    assert_eq!(world.read("notes.txt"), lines(&[]));
    assert_eq!(editor.tool_states(), [ToolState::Done, ToolState::Rejected]);
}

#[test]
fn amended_text_lands_and_the_model_is_told_what_changed() {
    let world = world_with("notes.txt", "hello\n");
    let mut editor = world.editor();
    let pending = editor.asks("edit", edit("notes.txt", "hello", "hello wrold"));
    editor.command::<()>(
        APPROVE,
        Decision { text: Some("hello world  \n".into()), ..editor.decision(&pending, APPROVE) },
    );
    editor.finish_turn();

    assert_eq!(world.read("notes.txt"), "hello world  \n");
    assert_has!(world.model.told(), "-hello wrold", "+hello world");
    assert_eq!(editor.tool_states(), [ToolState::Done]);
}

#[test]
fn amending_keeps_an_edit_pending_and_makes_earlier_actions_stale() {
    let world = World::new();
    let mut editor = world.extension();
    let hunks = three_hunks(&mut editor);
    let earlier = editor.decision(&hunks[0], APPROVE);
    let review: Review =
        editor.command(AMEND, Decision { text: Some(lines(&[2, 8])), ..earlier.clone() });

    assert_eq!(review.edit.expect("an edit").proposed, lines(&[2, 8]));
    assert_has!(editor.refused(APPROVE, earlier).message, "stale");
    assert_eq!(world.read("notes.txt"), lines(&[]));
    editor.approve(&editor.hunks_at(&hunks[0], &[2, 8])[0]);
    editor.finish_turn();
    assert_eq!(world.read("notes.txt"), lines(&[2, 8]));
}

#[test]
fn a_comment_alone_is_not_called_a_change() {
    let world = world_with("notes.txt", lines(&[]));
    let mut editor = world.editor();
    let pending = editor.asks("edit", write("notes.txt", &lines(&[14])));
    let comments = Some(vec![LineComment { line: 14, text: "Why shout?".into() }]);
    editor.command::<()>(APPROVE, Decision { comments, ..editor.decision(&pending, APPROVE) });
    editor.finish_turn();
    assert_has!(json!(editor.transcript()), "approved by the user, with a comment");
}

#[test]
fn comments_on_a_rejection_reach_the_model_with_their_lines() {
    let world = World::new();
    let mut editor = world.editor();
    let hunks = three_hunks(&mut editor);
    let comments = Some(vec![LineComment { line: 14, text: "Why shout?".into() }]);
    editor.command::<()>(REJECT, Decision { comments, ..editor.decision(&hunks[0], REJECT) });
    editor.finish_turn();
    assert_has!(last_result(&world).text, "LINE 14", "Why shout?");
}

#[test]
fn a_huge_diff_is_still_reviewable_and_interrupt_answers() {
    let numbered = |step: usize| {
        (0..100_000).map(|line| format!("{}\n", line * step % 100_003)).collect::<String>()
    };
    let world = world_with("big.txt", numbered(1));
    let mut editor = world.editor();
    editor.open("big.txt");
    let pending = editor.asks("edit", write("big.txt", &numbered(7919)));

    assert!(editor.seen().pending().count() <= 500);
    assert!(editor.hover(&pending).len() < 200_000);
    editor.command::<()>(INTERRUPT, ());
    editor.finish_turn();
    editor.gone(&pending);
    assert!(world.read("big.txt") == numbered(1));
}
