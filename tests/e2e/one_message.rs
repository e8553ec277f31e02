//! The edits that the model sends in one message are one review.

use crate::drafts::on;
use crate::support::*;

fn raise(file: &str, line: usize) -> Reply {
    edit(file, &format!("line {line}\n"), &format!("LINE {line}\n"))
}

fn world() -> World {
    let world = World::new();
    ["a.txt", "b.txt"].iter().for_each(|name| world.write(name, lines(&[])));
    world
}

fn waiting(editor: &Client, count: usize) -> Vec<Approval> {
    eventually("the edits", || editor.status().approvals.len() == count);
    editor.status().approvals
}

fn all(approval: &Approval) -> OfferedAction {
    approval.actions.iter().find(|it| it.title.starts_with("Approve all")).unwrap().clone()
}

#[test]
fn they_wait_together_and_one_decision_approves_them() {
    let world = world();
    let edits = raise("a.txt", 2)
        .and(raise("b.txt", 2))
        .and(raise("a.txt", 20))
        .and(write("new.txt", "new\n"));
    world.model.script([edits.and(bash("cat a.txt > seen")).and(raise("b.txt", 20))]);
    let mut editor = world.editor();
    editor.start_turn("go");
    let approvals = waiting(&editor, 4);
    let shown: Changes = editor.call(CHANGES, json!({ "waiting": true }));
    assert_eq!(
        Vec::from_iter(shown.files.iter().map(|it| &*it.path)),
        ["a.txt", "b.txt", "a.txt", "new.txt"]
    );
    assert_eq!(all(&approvals[2]).title, "Approve all 4 edits, in 3 files");
    editor.pick(&all(&approvals[2]));

    let command = editor.pending("command");
    assert_eq!(
        ["a.txt", "b.txt", "new.txt"].map(|it| world.read(it)),
        [lines(&[2, 20]), lines(&[2]), "new\n".into()]
    );
    editor.approve(&command);
    editor.approve_next("edit");
    editor.finish_turn();
    assert_eq!([world.read("seen"), world.read("b.txt")], [lines(&[2, 20]), lines(&[2, 20])]);
    assert!(world.model.tool_results().iter().all(|it| !it.is_error), "{}", world.model.told());
    assert_lacks!(world.model.told(), "not exactly what you proposed", "wrote the file for you");
}

#[test]
fn each_can_be_decided_alone_in_any_order_and_none_is_written_before_its_turn() {
    let world = world();
    world.model.script([raise("a.txt", 2).and(raise("a.txt", 20)).and(raise("b.txt", 2))]);
    let mut editor = world.editor();
    editor.start_turn("go");
    let approvals = waiting(&editor, 3);
    editor.command::<()>(REJECT, Decision { reason: Some("Leave b".into()), ..on(&approvals[2]) });
    assert_has!(editor.refused(APPROVE, all(&approvals[0]).argument).message, "changed");
    editor.command::<()>(APPROVE, on(&approvals[1]));
    assert_eq!(
        (waiting(&editor, 1)[0].id == approvals[0].id, world.read("a.txt")),
        (true, lines(&[]))
    );
    let rows = editor.transcript().into_iter().filter_map(|it| it.tool);
    let states = Vec::from_iter(rows.map(|it| it.state));
    assert_eq!(states, [ToolState::Pending, ToolState::Running, ToolState::Rejected]);
    let shown: Changes = editor.call(CHANGES, json!({ "waiting": true }));
    assert_eq!(shown.files.len(), 1);

    editor.command::<()>(REJECT, on(&approvals[0]));
    editor.finish_turn();
    assert_eq!([world.read("a.txt"), world.read("b.txt")], [lines(&[20]), lines(&[])]);
    let results = world.model.tool_results();
    assert_eq!(Vec::from_iter(results.iter().map(|it| it.is_error)), [true, false, true]);
    assert_has!(results[2].text, "Leave b");
}

#[test]
fn one_that_builds_on_another_or_has_a_warning_is_decided_by_itself() {
    let world = world();
    let edits = [
        edit("a.txt", "LINE 2\n", "Line two\n"),
        write(".vscode/tasks.json", "{}\n"),
        raise("b.txt", 2),
        edit("b.txt", "nowhere", "x"),
    ];
    world.model.script([edits.into_iter().fold(raise("a.txt", 2), Reply::and)]);
    let mut editor = world.editor();
    editor.start_turn("go");
    let action = all(&waiting(&editor, 3)[0]);
    assert_eq!(action.title, "Approve all 2 edits, in 2 files");
    editor.pick(&action);
    assert_eq!(editor.approve_all().len(), 2);
    assert_has!(world.read("a.txt"), "Line two");
    assert_eq!(
        [world.read("b.txt"), world.read(".vscode/tasks.json")],
        [lines(&[2]), "{}\n".into()]
    );
}

#[test]
fn an_interrupt_writes_none_that_was_approved_early() {
    let world = world();
    world.model.script([raise("a.txt", 2).and(raise("b.txt", 2))]);
    let mut editor = world.editor();
    editor.start_turn("go");
    editor.command::<()>(APPROVE, on(&waiting(&editor, 2)[1]));
    editor.command::<Value>(INTERRUPT, ());
    editor.finish_turn();
    editor.turn("Never mind");
    assert_eq!([world.read("a.txt"), world.read("b.txt")], [lines(&[]), lines(&[])]);
}

#[test]
fn one_that_was_approved_early_asks_again_after_a_switch_of_branch() {
    let world = world();
    world.commit();
    world.model.script([raise("a.txt", 2).and(raise("b.txt", 2))]);
    let editor = world.editor();
    editor.start_turn("go");
    let approvals = waiting(&editor, 2);
    editor.command::<()>(APPROVE, on(&approvals[1]));
    world.shell("git switch -qc other");
    editor.command::<()>(REJECT, on(&approvals[0]));
    assert_has!(waiting(&editor, 1)[0].warnings.join(" "), "switched to branch other");
    assert_eq!(world.read("b.txt"), lines(&[]));
}

#[test]
fn a_plain_editors_buffer_follows_quick_writes_to_the_last() {
    let world = world();
    let numbers = [2, 5, 8, 11, 14, 17, 20];
    world.model.script([numbers
        .map(|it| raise("a.txt", it))
        .into_iter()
        .reduce(Reply::and)
        .unwrap()]);
    let mut editor = world.editor();
    editor.open("a.txt");
    editor.start_turn("go");
    editor.pick(&all(&waiting(&editor, numbers.len())[0]));
    // The editor applies no edit meanwhile, so all but the first that it is sent are for an old version.
    let busy = editor.seen();
    eventually("the writes", || world.read("a.txt") == lines(&numbers));
    drop(busy);
    editor.finish_turn();
    editor.wait_for_buffer("a.txt", &lines(&numbers));
}

#[test]
fn none_is_approved_with_one_whose_file_has_come_into_conflict() {
    let world = world();
    world.model.script([raise("a.txt", 2).and(raise("b.txt", 2))]);
    let editor = world.editor();
    editor.start_turn("go");
    let action = all(&waiting(&editor, 2)[0]);
    world.write("a.txt", lines(&[]).replace("line 2\n", "mine\n"));
    editor.refused(&action.command, &action.argument);
    assert_eq!(editor.status().approvals.len(), 2);
}

#[test]
fn one_that_was_approved_early_is_not_written_if_the_agent_refuses_it() {
    let world = world();
    world.shell("ln -s b.txt link.txt");
    world.model.script([raise("a.txt", 2).and(write("link.txt", "new\n"))]);
    let mut editor = world.editor();
    editor.start_turn("go");
    for approval in waiting(&editor, 2).iter().rev() {
        editor.command::<()>(APPROVE, on(approval));
    }
    editor.finish_turn();
    assert!(last_result(&world).is_error);
    assert_eq!(world.read("b.txt"), lines(&[]));
}
