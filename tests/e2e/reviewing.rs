//! The review holds all of the user's work on it, and says what each decision would do.

use std::fs::File;
use std::time::Duration;

use crate::drafts::{draft, files, on, whole};
use crate::support::*;

fn review(editor: &Client, approval: &Approval) -> EditReview {
    editor.call::<Review>(REVIEW, ApprovalRef { id: approval.id.clone() }).edit.unwrap()
}

fn comment(editor: &Client, approval: &Approval, line: u32, text: &str) {
    let comments = Some(vec![LineComment { line, text: text.into() }]);
    editor.command::<Review>(COMMENT, Decision { comments, ..on(approval) });
}

fn amend(editor: &Client, approval: &Approval, text: String) -> Approval {
    editor.command::<Review>(AMEND, Decision { text: Some(text), ..on(approval) }).approval
}

fn decide_hunk(editor: &Client, approval: &Approval, hunk: usize, command: &str) {
    editor.command::<Value>(command, Decision { hunk: Some(hunk), ..on(approval) });
}

fn states(editor: &Client, approval: &Approval) -> Vec<HunkState> {
    review(editor, approval).hunks.iter().map(|hunk| hunk.state).collect()
}

/// Has the agent propose this for `a.txt`.
fn propose(editor: &mut Client, text: &str) -> Approval {
    editor.world.model.script([read("a.txt")]);
    let pending = editor.asks("edit", write("a.txt", text));
    editor.review(&pending).approval
}

#[test]
fn a_rename_is_one_decision_even_when_the_file_was_edited_too() {
    let world = world_with("old.txt", lines(&[]));
    world.write("kept.txt", "one\ntwo\n");
    let mut editor = world.editor();
    let script = "sed 's/line 2$/LINE 2/' old.txt > new.txt; rm old.txt; mv kept.txt moved.txt";
    let whole = draft(&mut editor, [bash(script)]);
    assert_eq!(whole.title, "Draft of 2 files (+1 -1)");
    assert_has!(
        whole.detail,
        "Renamed old.txt to new.txt (+1 -1)",
        "Renamed kept.txt to moved.txt"
    );

    world.write("old.txt", lines(&[20]));
    editor.command::<()>(REJECT, on(&files(&editor)["kept.txt"]));
    editor.command::<()>(APPROVE, on(&files(&editor)["old.txt"]));
    assert_eq!(
        (world.shell("ls"), world.read("new.txt")),
        ("kept.txt\nnew.txt\n".into(), lines(&[2, 20]))
    );
}

#[test]
fn a_rename_counts_once_against_the_limit() {
    let world = World::new();
    world.shell("mkdir old; for n in $(seq 1100); do echo $n > old/$n; done");
    let mut editor = world.editor();
    assert_eq!(draft(&mut editor, [bash("mv old new")]).title, "Draft of 1100 files (+0 -0)");
}

#[test]
fn work_on_an_edit_that_expires_or_is_cut_off_reaches_the_model_and_comes_back() {
    for is_killed in [false, true] {
        let world = world_with("a.txt", lines(&[]));
        world.configure(if is_killed { "" } else { "approval_timeout = \"2s\"" });
        let mut editor = world.editor();
        let first = propose(&mut editor, &lines(&[2, 20]));
        decide_hunk(&editor, &first, 0, REJECT_HUNK);
        comment(&editor, &amend(&editor, &first, lines(&[10, 20])), 20, "Why shout?");
        if is_killed {
            editor.kill();
            editor = world.editor();
            editor.command::<Value>(RESUME, ());
        } else {
            editor.finish_turn();
        }

        world.configure("");
        let again = propose(&mut editor, &lines(&[2, 20]));
        assert_has!(world.model.told(), "+LINE 10", "`LINE 20`): Why shout?");
        assert_eq!(review(&editor, &again).comments[0].line, 20);
        editor.command::<()>(APPROVE, on(&again));
        assert_eq!(world.read("a.txt"), lines(&[10, 20]));
    }
}

#[test]
fn work_on_a_draft_outlasts_a_restart_and_goes_with_any_prompt() {
    let world = world_with("a.txt", lines(&[]));
    let mut editor = world.editor();
    draft(&mut editor, [write("a.txt", &lines(&[2, 20])), write("b.txt", "b\n")]);
    editor.command::<()>(APPROVE, on(&files(&editor)["b.txt"]));
    comment(
        &editor,
        &amend(&editor, &files(&editor)["a.txt"], lines(&[2, 10, 20])),
        2,
        "Why shout?",
    );
    editor.kill();

    let mut editor = world.editor();
    assert_eq!(editor.status().approvals.len(), 2, "the very first status has the draft");
    assert_eq!(editor.status().current, None, "a new prompt is not taken for another round");
    assert_eq!(review(&editor, &files(&editor)["a.txt"]).comments[0].text, "Why shout?");
    world.model.script([bash("grep -c LINE a.txt")]);
    editor.turn("Go on");
    assert_has!(world.model.told(), "`LINE 2`): Why shout?", "+LINE 10");
    assert_eq!(last_result(&world).text.trim(), "3");

    whole(&editor);
    assert_eq!(editor.status().decided[0].edit.as_ref().unwrap().path, "b.txt");
    assert_eq!(review(&editor, &files(&editor)["a.txt"]).comments, []);
}

#[test]
fn the_terminal_leaves_another_conversations_draft_alone() {
    let world = World::new();
    draft(&mut world.editor(), [write("a.txt", "a\n")]);
    cli(&world, &["run", "--yes", "Just a question"]);
    assert!(!world.exists("a.txt"));
}

#[test]
fn a_comment_follows_its_line_when_an_earlier_hunk_is_rejected() {
    let world = world_with("a.txt", lines(&[]));
    let mut editor = world.editor();
    let approval = propose(&mut editor, &format!("one\ntwo\n{}", lines(&[20])));
    comment(&editor, &approval, 22, "Why shout?");
    decide_hunk(&editor, &approval, 0, REJECT_HUNK);
    assert_eq!(review(&editor, &approval).comments[0].line, 20);
    editor.command::<()>(APPROVE, on(&approval));
    editor.finish_turn();
    assert_has!(world.model.told(), "On line 21 (`LINE 20`): Why shout?");
}

#[test]
fn a_conflict_is_marked_on_its_own_hunk_and_offers_mine_and_theirs() {
    let world = world_with("a.txt", lines(&[]));
    let mut editor = world.editor();
    world.model.script([read("a.txt")]);
    let pending = editor.asks("edit", write("a.txt", &lines(&[2, 10, 20])));
    world.write("a.txt", lines(&[]).replace("line 10", "mine").replace("line 20", "mine too"));
    let conflicts = |editor: &Client| {
        editor.status();
        let all = editor.seen().pending().collect::<Vec<_>>();
        Vec::from_iter(all.into_iter().filter(|it| it.diagnostic.message.contains("Conflict")))
    };
    assert_eq!(
        Vec::from_iter(conflicts(&editor).iter().map(|it| it.diagnostic.range.start.line)),
        [10, 20]
    );

    let outdated = editor.titled(&conflicts(&editor)[1], "Keep mine");
    editor.pick(&editor.titled(&conflicts(&editor)[0], "Take theirs"));
    editor.refused(RESOLVE, outdated.argument);
    editor.pick(&editor.titled(&conflicts(&editor)[0], "Keep mine"));
    assert!(conflicts(&editor).is_empty());
    editor.approve(&editor.hunks_at(&pending, &[2, 10])[0]);
    assert_eq!(world.read("a.txt"), lines(&[2, 10]).replace("line 20", "mine too"));
}

#[test]
fn keeping_ones_own_side_of_the_only_hunk_tells_the_model_so() {
    let world = world_with("a.txt", lines(&[]));
    let mut editor = world.editor();
    propose(&mut editor, &lines(&[2]));
    let mine = lines(&[]).replace("line 2\n", "mine\n");
    world.write("a.txt", &mine);
    let conflict = || editor.seen().pending().find(|it| it.diagnostic.message.contains("Conflict"));
    eventually("the conflict", || (editor.status(), conflict()).1.is_some());
    editor.pick(&editor.titled(&conflict().unwrap(), "Keep mine"));
    editor.command::<()>(APPROVE, crate::drafts::on(&editor.status().approvals[0]));
    editor.finish_turn();
    assert_eq!(world.read("a.txt"), mine);
    assert_has!(last_result(&world).text, "I keep the file as I have it.");
}

#[test]
fn a_hunk_that_is_typed_back_is_no_longer_rejected_and_one_that_is_not_can_be_accepted() {
    let world = world_with("a.txt", lines(&[]));
    let mut editor = world.editor();
    let approval = propose(&mut editor, &lines(&[2, 10, 20]));
    [0, 1].into_iter().for_each(|hunk| decide_hunk(&editor, &approval, hunk, REJECT_HUNK));
    let amended = amend(&editor, &approval, lines(&[2, 20]));
    assert_eq!(
        states(&editor, &amended),
        [HunkState::Undecided, HunkState::Rejected, HunkState::Undecided]
    );
    decide_hunk(&editor, &amended, 1, ACCEPT_HUNK);
    editor.command::<()>(APPROVE, on(&amended));
    assert_eq!(world.read("a.txt"), lines(&[2, 10, 20]));
}

#[test]
fn a_drafts_card_follows_its_decisions_and_a_plain_editor_can_change_them() {
    let world = World::new();
    let mut editor = world.editor();
    let first =
        draft(&mut editor, [bash("mkdir pkg; echo a > pkg/__init__.py 2>&1; echo b > b.py")]);
    assert_has!(first.detail, "Added pkg/__init__.py (+1 -0)", "2>&1");
    editor.command::<()>(REJECT, on(&files(&editor)["b.py"]));
    let (now, page) = (whole(&editor), path_of(&first.page));
    assert_eq!(now.title, "Draft of 1 file (+1 -0)");
    assert_lacks!(now.detail + &world.read(&page), "Added b.py");
    let last = &files(&editor)["pkg/__init__.py"].actions;
    assert_eq!([last[0].lands, last[1].lands], [true, false]);
    assert_eq!(
        [&last[0].title, &last[1].title],
        ["Approve, and land the draft", "Reject, and discard the draft"]
    );

    let actions = editor.actions_at(&page, Default::default(), json!({ "diagnostics": [] }));
    editor.pick(actions.iter().find(|it| it.title == "Decide b.py again").unwrap());
    assert!(files(&editor).values().all(|file| !file.actions[0].lands));
    editor.command::<()>(APPROVE, on(&first));
    assert!(world.exists("b.py"));
}

#[test]
fn a_plans_card_follows_the_users_edit() {
    let world = World::new();
    let mut editor = world.editor();
    editor.turn(json!({ "prompt": "Look around", "mode": "plan" }));
    world.model.script(crate::modes::plan(&world, "Paint it red"));
    editor.start_turn("go");
    let pending = editor.pending("plan");
    let amended = amend(&editor, &editor.review(&pending).approval, "Paint it blue".into());
    assert_eq!([&amended.title, &amended.detail], ["Plan: Paint it blue", "Paint it blue"]);
    editor.command::<()>(APPROVE, on(&amended));
    editor.finish_turn();
    assert_has!(world.model.told(), "Paint it blue");
}

#[test]
fn a_decision_in_a_large_draft_sends_only_what_it_changed() {
    let world = World::new();
    let mut editor = world.extension();
    draft(&mut editor, [bash("for n in $(seq 300); do echo $n > $n; done")]);
    editor.wait("every diagnostic", |seen| (seen.pending().count() == 300).then_some(()));
    let (decision, earlier) = (on(&files(&editor)["150"]), editor.seen().log.len());
    editor.command::<()>(REJECT, decision);
    editor.wait("the decision", |seen| (seen.status.decided.len() == 1).then_some(()));

    let sent: usize = editor.seen().log[earlier..].iter().map(String::len).sum();
    assert!(sent < 20_000, "{sent} bytes");
    assert_eq!(editor.seen().status.approvals.len(), 300);
}

#[test]
fn a_locked_store_holds_up_only_the_write_that_needs_it() {
    let world = world_with("a.txt", "old\n");
    let mut editor = world.editor();
    editor.run("touch checkpointed");
    let pending = editor.asks("edit", edit("a.txt", "old", "new"));
    let store = journals(&world)[0].parent().unwrap().with_file_name("checkpoints");
    let lock = File::open(store.join("lock")).unwrap();
    lock.lock().unwrap();

    let approval = editor.send_command(APPROVE, editor.decision(&pending, APPROVE));
    std::thread::sleep(Duration::from_millis(200));
    editor.command::<()>(INTERRUPT, ());
    editor.finish_turn();
    assert!(editor.seen().response(approval).is_none());
    drop(lock);
    editor.wait("the approval's answer", |seen| seen.response(approval)).unwrap_err();
    assert_eq!(world.read("a.txt"), "old\n");
}

#[test]
fn what_the_user_types_into_a_secret_file_reaches_neither_the_model_nor_the_journal() {
    let world = World::new();
    let mut editor = world.editor();
    let pending = editor.asks("edit", write(".env", "KEY=put-it-here\n"));
    let amended = amend(&editor, &editor.review(&pending).approval, "KEY=walrus\n".into());
    comment(&editor, &amended, 0, "Filled in");
    editor.command::<()>(APPROVE, on(&amended));
    editor.finish_turn();
    assert_eq!(world.read(".env"), "KEY=walrus\n");
    assert_has!(world.model.told(), "amended", "Filled in");
    assert_lacks!(world.model.told() + &world.read(&journals(&world)[0]), "walrus");
}

#[test]
fn a_rejected_rename_stays_rejected_when_a_command_takes_it_apart() {
    let world = world_with("old.txt", lines(&[]));
    let mut editor = world.editor();
    draft(&mut editor, [bash("mv old.txt new.txt; echo b > b.txt")]);
    world.write("new.txt", "in the way\n");
    assert_has!(files(&editor)["old.txt"].warnings[0], "is taken");
    world.shell("rm new.txt");
    editor.command::<()>(REJECT, on(&files(&editor)["old.txt"]));

    editor.command::<CommandResult>(RUN_IN_DRAFT, "sed -i s/line/LINE/ new.txt");
    editor.command::<()>(APPROVE, on(&whole(&editor)));
    assert_eq!(world.shell("ls"), "b.txt\nold.txt\n");
}
