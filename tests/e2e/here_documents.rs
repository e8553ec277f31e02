//! `cat > FILE <<EOF` is reviewed as the edit that it is.

use crate::support::*;

fn overwrite(changed: &[usize]) -> String {
    format!("cat > a.txt <<'EOF'\n{}EOF", lines(changed))
}

#[test]
fn its_hunks_are_decided_and_undone_like_any_edits() {
    let world = world_with("a.txt", lines(&[]));
    let mut editor = world.editor();
    let first = editor.asks("edit", bash(&overwrite(&[2, 20])));
    let decision = editor.decision(&first, APPROVE);
    editor.command::<()>(REJECT_HUNK, Decision { hunk: Some(1), ..decision.clone() });
    editor.command::<()>(APPROVE, decision);
    editor.finish_turn();
    assert_eq!(world.read("a.txt"), lines(&[2]));
    assert!(!last_result(&world).is_error);
    assert_has!(world.model.told(), "rejected");

    editor.command::<Reverted>(UNDO, ());
    assert_eq!(world.read("a.txt"), lines(&[]));
}

#[test]
fn the_rest_of_the_line_is_a_command_of_its_own() {
    let world = world_with("a.txt", "one\n");
    let line = "cat >> a.txt <<EOF\ntwo\nEOF\nmkdir -p s && cat > s/b.txt <<'EOF'\n$three\nEOF\ncat a.txt s/b.txt | tee all";
    world.model.script([bash(line)]);
    let mut editor = world.editor();
    editor.start_turn("go");
    let codes = Vec::from_iter(editor.approve_all().into_iter().map(|it| it.code));
    assert_eq!(codes, ["edit", "edit", "command"]);
    assert_eq!(last_result(&world).text, "one\ntwo\n$three");

    let edit = editor.asks("edit", bash(&format!("{}\ntouch ran", overwrite(&[]))));
    editor.approve(&edit);
    let command = editor.pending("command");
    editor.reject(&command, "Not that");
    editor.finish_turn();
    assert_has!(last_result(&world).text, "start wrote a.txt", "Not that");
    assert!(!world.exists("ran"));

    let edit = editor.asks("edit", bash("cat >> a.txt <<E\nmore\nE\ntouch ran"));
    editor.approve(&edit);
    editor.pending("command");
    editor.command::<Value>(INTERRUPT, ());
    editor.finish_turn();
    editor.turn("Go on");
    assert_has!(world.model.told(), "last command wrote a.txt, and the rest of it did not run");
}

#[test]
fn a_rejected_or_denied_write_runs_nothing_and_any_other_stays_a_command() {
    let world = world_with("a.txt", "one\n");
    let mut editor = world.editor();
    let edit = editor.asks("edit", bash(&format!("{}\ntouch ran", overwrite(&[]))));
    editor.reject(&edit, "No");
    editor.finish_turn();
    cli(&world, &["rules", "deny", "edit", "a.txt"]);
    assert_has!(editor.unasked(bash(&format!("{}\ntouch ran", overwrite(&[])))).text, "refused");
    assert_eq!((world.read("a.txt"), world.exists("ran")), ("one\n".into(), false));

    let command = editor.asks("command", bash("cat > b.txt <<EOF\n$((6 * 7))\nEOF"));
    editor.approve(&command);
    editor.finish_turn();
    assert_eq!(world.read("b.txt"), "42\n");
}
