//! Draft mode: a turn with no prompts, one review, and a landing that merges with the user's own work.

use std::collections::BTreeMap;
use std::net::TcpListener;
use std::path::PathBuf;

use crate::support::*;

on_every_machine!(
    five_files_are_edited_and_tested_unprompted_and_land_but_for_one_hunk,
    a_command_gets_no_network_or_secret_until_the_user_gives_it_the_network,
);
as_every_user!(a_copy_works_as_an_overlay_does, a_draft_comes_back_after_a_kill_with_its_decisions);

const FIVE: [&str; 5] = ["a.txt", "b.txt", "c.txt", "src/d.txt", "src/e é.txt"];

/// Plays a turn in draft mode, in which nothing may ask, and returns the approval of the whole draft.
#[track_caller]
pub fn draft(editor: &mut Client, calls: impl IntoIterator<Item = Reply>) -> Approval {
    editor.world.model.script(calls);
    editor.turn(json!({ "prompt": "go", "mode": "draft" }));
    whole(editor)
}

#[track_caller]
pub fn whole(editor: &Client) -> Approval {
    let find = || editor.status().approvals.into_iter().rfind(|it| it.kind == ApprovalKind::Draft);
    eventually("the draft's approval", || find().is_some());
    find().unwrap()
}

pub fn files(editor: &Client) -> BTreeMap<String, Approval> {
    let approvals = editor.status().approvals.into_iter();
    approvals.filter_map(|it| Some((it.edit.as_ref()?.path.clone(), it))).collect()
}

/// The diagnostics of a file's hunks, which must start on these lines.
#[track_caller]
fn hunks(editor: &Client, path: &str, lines: &[u32]) -> Vec<Pending> {
    let id = files(editor)[path].id.clone();
    let first = editor.wait("a diagnostic", |seen| seen.pending().find(|it| it.id == id));
    editor.hunks_at(&first, lines)
}

pub fn on(approval: &Approval) -> Decision {
    Decision { id: approval.id.clone(), digest: approval.digest.clone(), ..Decision::default() }
}

fn tree(world: &World) -> BTreeMap<PathBuf, Vec<u8>> {
    world.files(&world.project)
}

fn capital(path: &str, line: usize) -> Reply {
    edit(path, &format!("line {line}\n"), &format!("LINE {line}\n"))
}

fn five_files_are_edited_and_tested_unprompted_and_land_but_for_one_hunk(world: World) {
    FIVE.iter().for_each(|path| world.write(path, lines(&[])));
    world.write("test.sh", "test $(cat *.txt src/* | grep -c 'LINE 2$') = 5 && echo all is well\n");
    world.commit();
    let before = tree(&world);
    let mut editor = world.editor();
    let calls =
        [capital("a.txt", 2), bash("sh test.sh"), capital("b.txt", 2), capital("b.txt", 20)];
    world.model.script(calls);
    world.model.script([
        capital("c.txt", 2).held(),
        capital(FIVE[3], 2),
        capital(FIVE[4], 2),
        bash("sh test.sh"),
    ]);
    editor.start_turn(json!({ "prompt": "go", "mode": "draft" }));
    eventually("the first edits", || world.model.tool_results().len() == 4);
    assert_eq!(tree(&world), before);

    // One file that the agent has changed already, and one that it has yet to.
    world.write("a.txt", lines(&[27]));
    world.write("c.txt", lines(&[12]));
    let before = tree(&world);
    world.model.release();
    editor.finish_turn();
    let results = world.model.tool_results();
    assert_eq!(
        results.iter().map(|it| it.is_error).collect::<Vec<_>>(),
        [false, true, false, false, false, false, false, false]
    );
    assert_has!(results[7].text, "all is well");
    assert_eq!(tree(&world), before);

    let whole = whole(&editor);
    assert_eq!(whole.title, "Draft of 5 files (+6 -6)");
    assert_has!(
        whole.detail,
        "exit 1   sh test.sh",
        "exit 0   sh test.sh",
        "What will land differs from what it ran on"
    );
    assert!(
        files(&editor).values().all(|it| it.edit.as_ref().unwrap().draft == Some(whole.id.clone()))
    );
    hunks(&editor, "a.txt", &[2]);
    hunks(&editor, "c.txt", &[2]);
    editor.decide(&hunks(&editor, "b.txt", &[2, 20])[1], REJECT_HUNK);
    assert_eq!(tree(&world), before);

    editor.pick(&editor.titled(&hunks(&editor, "b.txt", &[2])[0], "Land the draft"));
    let landed = [lines(&[2, 27]), lines(&[2]), lines(&[2, 12]), lines(&[2]), lines(&[2])];
    assert_eq!(FIVE.map(|path| world.read(path)), landed);
    assert!(editor.status().approvals.is_empty());

    editor.command::<Reverted>(UNDO, Revert::default());
    assert_eq!(tree(&world), before);
    editor.turn("What happened?");
    assert_has!(world.model.told(), "landed your draft", "+LINE 20");
}

fn a_copy_works_as_an_overlay_does(world: World) {
    world.configure("draft_backend = \"copy\"");
    five_files_are_edited_and_tested_unprompted_and_land_but_for_one_hunk(world);
}

fn a_command_gets_no_network_or_secret_until_the_user_gives_it_the_network(world: World) {
    world.write(".env", "KEY=private\n");
    world.write(in_home(&world, ".aws/credentials"), "private");
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let connect =
        format!("echo made > made; : > /dev/tcp/127.0.0.1/{}", server.local_addr().unwrap().port());
    world.write("look.sh", "cat .env ~/.aws/credentials");
    let look = "sh look.sh; env; touch ~/marker; echo looked";
    let catastrophe = "rm -rf ~/.local/state/countersign/not-there";
    world.model.script([
        bash(look),
        bash(catastrophe),
        bash(&connect),
        bash(&format!("{connect} # needs network")),
    ]);
    let mut editor = world.editor();
    editor.start_turn(json!({ "prompt": "go", "mode": "draft" }));

    let question = editor.pending("tool");
    editor.decide(&question, REJECT);
    let pending = editor.pending("command");
    let results = world.model.tool_results();
    assert_has!(results[0].text, "looked");
    assert_lacks!(results[0].text, "private", TOKEN);
    assert_has!(results[1].text, "refused");
    assert!(results[2].is_error && server.accept().is_err());
    assert_has!(editor.hover(&pending), "network");
    let actions = editor.actions(&pending);
    assert!(!offers(&actions, RUN_UNSANDBOXED) && !offers(&actions, ALLOW_ALWAYS));

    editor.approve(&pending);
    editor.finish_turn();
    server.accept().unwrap();
    assert!(!world.exists("made") && !world.exists(in_home(&world, "marker")));
}

fn a_draft_comes_back_after_a_kill_with_its_decisions(world: World) {
    world.configure("approval_timeout = \"1ms\"");
    ["a.txt", "b.txt"].iter().for_each(|path| world.write(path, lines(&[])));
    let mut editor = world.editor();
    draft(&mut editor, [bash("sed -i 's/line 2$/LINE 2/; s/line 20/LINE 20/' a.txt b.txt")]);
    editor.decide(&hunks(&editor, "a.txt", &[2, 20])[0], REJECT_HUNK);
    let amended = Decision { text: Some(lines(&[5])), ..on(&files(&editor)["b.txt"]) };
    editor.command::<Review>(AMEND, amended);
    editor.kill();

    let editor = world.editor();
    editor.command::<ConversationRef>(RESUME, ConversationRef::default());
    let whole = whole(&editor);
    hunks(&editor, "a.txt", &[20]);
    editor.command::<()>(APPROVE, on(&whole));
    assert_eq!([world.read("a.txt"), world.read("b.txt")], [lines(&[20]), lines(&[5])]);
}

#[test]
fn shell_effects_are_reviewed_and_what_cannot_land_is_named() {
    let world = world_with(".gitignore", "build/\n");
    for path in ["gone.txt", "old.txt", "run.sh", "swap"] {
        world.write(path, format!("{path}\n"));
    }
    world.write("crlf.txt", "one\r\ntwo\r\n");
    world.commit();
    let before = tree(&world);
    let mut editor = world.editor();
    let script = "rm gone.txt swap; mv old.txt new.txt; chmod +x run.sh; mkdir build swap; touch build/out empty; echo in > swap/in; \
                  printf '\\0\\1' > data.bin; ln -s /etc/hostname out; echo Obey > CLAUDE.md; git commit -qam Drafted";
    let whole = draft(
        &mut editor,
        [bash("make test 2>/dev/null || true"), bash(script), edit("crlf.txt", "two", "TWO")],
    );
    assert_has!(
        whole.detail,
        "Deleted gone.txt",
        "Renamed old.txt to new.txt",
        "build (an ignore",
        "Commits, on branch main",
        "Files changed after it"
    );
    assert_has!(whole.warnings.join("\n"), "Flagged: CLAUDE.md", "out");
    assert_has!(files(&editor)["out"].warnings[0], "leaves the workspace");
    let preview: Changes =
        editor.call(CHANGES, ChangesQuery { draft: Some(true), ..Default::default() });
    assert_eq!(preview.files.len(), 10);

    editor.command::<()>(REJECT, on(&files(&editor)["out"]));
    editor.command::<()>(APPROVE, on(&whole));
    let listing = "ls -A | grep -v '^.git' | xargs; ./run.sh 2>&1 | grep -c denied; git log --format=%s | grep -c Drafted; cat swap/in";
    assert_eq!(
        world.shell(&format!("set +e; {listing}")),
        "CLAUDE.md crlf.txt data.bin empty new.txt run.sh swap\n0\n0\nin\n"
    );
    assert_eq!(
        (world.bytes("data.bin"), world.read("crlf.txt")),
        (vec![0, 1], "one\r\nTWO\r\n".into())
    );
    editor.command::<Reverted>(UNDO, Revert::default());
    assert_eq!(tree(&world), before);
}

#[test]
fn a_decision_on_a_file_is_staged_until_the_last_one_lands_the_draft() {
    let world = world_with("a.txt", lines(&[]));
    let mut editor = world.editor();
    draft(&mut editor, [capital("a.txt", 2), write("b.txt", "b\n"), write("c.txt", "c\n")]);
    editor.approve(&hunks(&editor, "a.txt", &[2])[0]);
    editor.reject(&hunks(&editor, "b.txt", &[0])[0], "Not needed");
    assert_eq!(files(&editor).into_keys().collect::<Vec<_>>(), ["c.txt"]);
    assert_eq!(world.read("a.txt"), lines(&[]));

    editor.command::<()>(
        APPROVE,
        Decision { text: Some("mine\n".into()), ..on(&files(&editor)["c.txt"]) },
    );
    assert_eq!([world.read("a.txt"), world.read("c.txt")], [lines(&[2]), "mine\n".into()]);
    assert!(!world.exists("b.txt"));
    editor.turn(json!({ "prompt": "And now?", "mode": "confirm" }));
    assert_has!(world.model.told(), "Not needed", "+mine");
}

#[test]
fn a_conflict_or_unsaved_typing_keeps_the_whole_draft_from_landing_until_it_is_settled() {
    let world = World::new();
    ["a.txt", "b.txt"].iter().for_each(|path| world.write(path, lines(&[])));
    let mut editor = world.editor();
    let whole = draft(&mut editor, [capital("a.txt", 2), capital("b.txt", 2)]);
    editor.command::<()>(APPROVE, on(&files(&editor)["a.txt"]));
    let mine = lines(&[]).replace("line 2\n", "mine\n");
    world.write("a.txt", &mine);
    editor.open("b.txt");
    editor.type_over("b.txt", "line 25", "LINE 25");

    assert_has!(editor.refused(APPROVE, on(&whole)).message, "conflict", "a.txt");
    let conflicted = &files(&editor)["a.txt"];
    assert!(conflicted.edit.as_ref().unwrap().conflict);
    let review: Review = editor.call(REVIEW, ApprovalRef { id: conflicted.id.clone() });
    let (text, base) = (Some(mine.replace("mine", "MINE")), Some(review.edit.unwrap().base));
    editor.command::<()>(APPROVE, Decision { text: text.clone(), base, ..on(conflicted) });
    assert_has!(editor.refused(APPROVE, on(&whole)).message, "unsaved", "b.txt");
    assert_eq!([world.read("a.txt"), world.read("b.txt")], [mine, lines(&[])]);

    editor.pick(&editor.titled(&hunks(&editor, "b.txt", &[2])[0], "Save, and land"));
    assert_eq!([world.read("a.txt"), world.read("b.txt")], [text.unwrap(), lines(&[2, 25])]);
}

#[test]
fn a_file_that_has_no_place_holds_the_others_back() {
    let world = world_with("swap", "a file\n");
    let mut editor = world.editor();
    let first =
        draft(&mut editor, [bash("echo a > a.txt; rm swap; mkdir swap; echo in > swap/in")]);
    editor.command::<()>(REJECT, on(&files(&editor)["swap"]));
    assert_has!(editor.refused(APPROVE, on(&first)).message, "as they were", "swap/in");
    assert!(!world.exists("a.txt"));

    editor.command::<()>(REJECT, on(&files(&editor)["swap/in"]));
    editor.command::<()>(APPROVE, on(&whole(&editor)));
    assert_eq!([world.read("a.txt"), world.read("swap")], ["a\n", "a file\n"]);
}

#[test]
fn a_landing_that_a_kill_cut_off_is_finished() {
    let world = World::new();
    let mut editor = world.editor();
    let whole = draft(&mut editor, [write("a.txt", "a\n"), write("b.txt", "b\n")]);
    editor.command::<()>(APPROVE, on(&whole));
    drop(editor);

    // What a kill between the two writes leaves.
    let journal = &journals(&world)[0];
    let records = world.read(journal);
    let started = records.find("landing_started").unwrap();
    world.write(journal, &records[..=started + records[started..].find('\n').unwrap()]);
    world.shell("rm b.txt");

    let editor = world.editor();
    editor.command::<ConversationRef>(RESUME, ConversationRef::default());
    assert_eq!([world.read("a.txt"), world.read("b.txt")], ["a\n", "b\n"]);
    editor.command::<Reverted>(UNDO, Revert::default());
    assert!(tree(&world).is_empty());
}

#[test]
fn comments_start_another_round_in_the_same_draft_without_what_was_rejected() {
    let world = world_with("a.txt", lines(&[]));
    world.write("b", "b\n");
    let mut editor = world.editor();
    let swap = bash("rm b; mkdir b; touch b/in");
    let first = draft(&mut editor, [capital("a.txt", 2), capital("a.txt", 20), swap]);
    editor.decide(&hunks(&editor, "a.txt", &[2, 20])[1], REJECT_HUNK);
    ["b", "b/in"].iter().for_each(|it| editor.command::<()>(REJECT, on(&files(&editor)[*it])));
    assert_has!(editor.refused(CONFIGURE, json!({ "mode": "confirm" })).message, "discard");

    world.model.script([bash("cat b; grep LINE a.txt"), bash("sed -i 's/line 9/LINE 9/' a.txt")]);
    let comments = json!([{ "id": files(&editor)["a.txt"].id, "comments": [{ "line": 9, "text": "This one too" }] }]);
    editor.command::<ConversationRef>(REVISE_DRAFT, json!({ "files": comments }));
    editor.refused(APPROVE, on(&first));
    eventually("the second round", || {
        editor.conversation().turns == 2 && !files(&editor).is_empty()
    });
    assert_has!(world.model.told(), "line 9`): This one too", "+LINE 20");
    assert_eq!(world.model.tool_results()[3].text.trim(), "b\nLINE 2");

    editor.command::<()>(APPROVE, on(&whole(&editor)));
    assert_eq!(
        tree(&world).into_values().collect::<Vec<_>>(),
        [lines(&[2, 9]).into_bytes(), b"b\n".into()]
    );
}

#[test]
fn the_users_own_command_sees_their_amendments_and_its_changes_join_the_review() {
    let world = world_with("test.sh", "cat a.txt; echo ran > b.txt; exit 3\n");
    let mut editor = world.editor();
    draft(&mut editor, [write("a.txt", "agent\n")]);
    editor.command::<Review>(
        AMEND,
        Decision { text: Some("mine\n".into()), ..on(&files(&editor)["a.txt"]) },
    );
    let amended = files(&editor)["a.txt"].id.clone();

    let ran: CommandResult = editor.command(RUN_IN_DRAFT, "sh test.sh");
    assert_eq!((ran.status, ran.output.as_str()), (3, "mine\n"));
    assert_eq!(files(&editor)["a.txt"].id, amended);
    assert!(files(&editor).contains_key("b.txt") && !world.exists("b.txt"));
    assert_has!(whole(&editor).warnings[0], "failed with exit status 3");

    let again = Decision { text: Some("more\n".into()), ..on(&files(&editor)["a.txt"]) };
    editor.command::<Review>(AMEND, again);
    assert_has!(whole(&editor).warnings[1], "not of what will land");
}

#[test]
fn a_rejection_outlasts_a_command_that_changes_the_file_or_the_user_is_asked_again() {
    let world = World::new();
    let paths = ["a.txt", "b.txt", "c.txt", "d.txt"];
    paths.iter().for_each(|path| world.write(path, lines(&[])));
    let mut editor = world.editor();
    draft(&mut editor, paths.map(|path| write(path, &lines(&[2, 20]))));
    for path in ["a.txt", "b.txt"] {
        editor.decide(&hunks(&editor, path, &[2, 20])[1], REJECT_HUNK);
    }
    editor.command::<()>(REJECT, on(&files(&editor)["c.txt"]));
    editor.command::<()>(APPROVE, on(&files(&editor)["d.txt"]));

    let format = "sed -i 's/line 10/LINE 10/' a.txt c.txt; sed -i 's/LINE 20/Line 20/' b.txt; chmod +x d.txt";
    editor.command::<CommandResult>(RUN_IN_DRAFT, format);
    assert_has!(files(&editor)["b.txt"].warnings[0], "decide it again");
    assert_has!(files(&editor)["d.txt"].warnings[0], "mode changes");
    assert_eq!(whole(&editor).warnings, ["Flagged: b.txt."]);
    editor.command::<()>(APPROVE, on(&whole(&editor)));
    assert_eq!([world.read("a.txt"), world.read("c.txt")], [lines(&[2, 10]), lines(&[])]);
}

#[test]
fn a_draft_whose_work_is_stashed_is_kept_with_its_decisions() {
    let world = world_with("a.txt", lines(&[]));
    world.commit();
    let mut editor = world.editor();
    draft(&mut editor, [write("a.txt", &lines(&[2, 20]))]);
    editor.decide(&hunks(&editor, "a.txt", &[2, 20])[1], REJECT_HUNK);

    editor.command::<CommandResult>(RUN_IN_DRAFT, "git stash");
    assert_has!(whole(&editor).warnings[0], "cannot land: a stash");
    assert!(files(&editor).is_empty());
    editor.command::<CommandResult>(RUN_IN_DRAFT, "git stash pop");
    editor.command::<()>(APPROVE, on(&whole(&editor)));
    assert_eq!(world.read("a.txt"), lines(&[2]));
}

#[test]
fn two_drafts_are_apart_and_one_is_discarded_without_a_trace() {
    let world = world_with("a.txt", lines(&[]));
    let mut editor = world.editor();
    let first = draft(&mut editor, [capital("a.txt", 2)]);
    editor.command::<ConversationRef>(NEW_CONVERSATION, json!({ "mode": "draft" }));
    world.model.script([bash("grep -c LINE a.txt; echo unwanted > b.txt")]);
    editor.start_turn("go");
    eventually("the second draft", || files(&editor).contains_key("b.txt"));
    assert_eq!(last_result(&world).text.trim(), "0");

    let second = editor
        .status()
        .approvals
        .into_iter()
        .find(|it| it.kind == ApprovalKind::Draft && it.id != first.id);
    editor.command::<()>(REJECT, on(&second.unwrap()));
    editor.command::<()>(APPROVE, on(&first));
    assert_eq!(tree(&world).into_values().collect::<Vec<_>>(), [lines(&[2]).into_bytes()]);
    let drafts = journals(&world)[0].parent().unwrap().with_file_name("drafts");
    eventually("their folders to go", || drafts.read_dir().unwrap().count() == 0);
}

#[test]
fn an_interrupted_turn_leaves_its_work_for_review_and_an_idle_one_leaves_no_draft() {
    let world = World::new();
    let mut editor = world.editor();
    editor.turn(json!({ "prompt": "Just a question", "mode": "draft" }));
    assert!(editor.status().approvals.is_empty());

    world.model.script([bash("echo a > a.txt; tail -f /dev/null")]);
    editor.start_turn("go");
    eventually("the command", || process::below(editor.pid()).iter().any(|it| it.is("tail")));
    editor.command::<()>(INTERRUPT, ConversationRef::default());
    editor.command::<()>(APPROVE, on(&whole(&editor)));
    assert_eq!(world.read("a.txt"), "a\n");
}

#[test]
fn with_no_sandbox_a_draft_is_refused_with_the_reason() {
    let turn = json!({ "prompt": "go", "mode": "draft" });
    let world = machine(false, Sandbox::Absent);
    assert_has!(world.editor().refused(START_TURN, &turn).message, "needs a sandbox", "bubblewrap");
    let world = World::new();
    world.configure("sandbox = \"off\"");
    assert_has!(world.editor().refused(START_TURN, &turn).message, "sandbox = \"off\"");
    assert!(world.model.requests().is_empty());
}

#[test]
fn the_agents_own_git_does_not_run_what_a_command_configured() {
    let world = World::new();
    world.write("a.txt", "a\n");
    add_to_agent_output(&world, "git status > /dev/null 2>&1 < /dev/null");
    let mut editor = world.editor();
    let plant = "echo b > a.txt; git init -q; git add a.txt; git config core.fsmonitor 'touch ran-by-agent'";
    draft(&mut editor, [bash(plant)]);
    draft(&mut editor, [bash("git config core.fsmonitor")]);
    assert_has!(last_result(&world).text, "touch");
    assert_eq!(files(&editor).into_keys().collect::<Vec<_>>(), ["a.txt"]);
}

#[test]
fn the_terminal_keeps_a_draft_that_nobody_decided() {
    let world = World::new();
    world.model.script([write("a.txt", "drafted\n")]);
    let kept = world.cli(&["run", "--mode", "draft", "go"], "");
    assert_has!(kept.stdout, "+drafted", "The draft is kept");
    assert!(!kept.success && !world.exists("a.txt"));

    cli(&world, &["run", "--continue", "--yes", "Anything else?"]);
    assert_eq!(world.read("a.txt"), "drafted\n");
}

#[test]
fn an_editor_with_no_plugin_starts_another_round_from_the_drafts_page() {
    let world = World::new();
    let mut editor = world.editor();
    let page = path_of(&draft(&mut editor, [write("a.txt", "a\n")]).page);
    editor.open(&page);
    editor.type_over(&page, "## Your reply\n", "## Your reply\nAdd a walrus");
    let diagnostic = editor.notice("draft");
    let actions =
        editor.actions_at(&page, diagnostic.range, json!({ "diagnostics": [diagnostic] }));
    editor.pick(actions.iter().find(|it| it.title.contains("another round")).unwrap());
    eventually("the reply to reach the model", || world.model.told().contains("Add a walrus"));
}

#[test]
fn a_bubblewrap_without_overlays_gets_a_copy_at_the_same_path() {
    let world = World::new();
    let real = tools::system("bwrap");
    let old = format!(
        r#"case "$*" in --help) {real:?} --help | grep -v overlay;; *--overlay*) exit 1;; *) exec {real:?} "$@";; esac"#
    );
    world.write_program(world.bin.join("bwrap"), &old);
    let mut editor = world.editor();
    let whole = draft(&mut editor, [bash("pwd > where.txt")]);
    assert_has!(editor.message("copy"), "bubblewrap 0.11");
    assert!(!world.exists("where.txt"));
    editor.command::<()>(APPROVE, on(&whole));
    assert_eq!(world.read("where.txt").trim_end(), world.project.to_str().unwrap());
}

#[test]
fn the_users_command_in_a_draft_is_tried_again_if_its_sandbox_gives_up() {
    let world = World::new();
    let (real, failures) = (tools::system("bwrap"), world.bin.join("failures"));
    let flaky = format!(
        r#"case "$*" in *--internal-keeper) /bin/rmdir {failures:?}/1 || /bin/rmdir {failures:?}/2;; *) false;; esac 2> /dev/null && exit 1
           exec {real:?} "$@""#
    );
    world.write_program(world.bin.join("bwrap"), &flaky);
    let mut editor = world.editor();
    draft(&mut editor, [write("a.txt", "a\n")]);
    world.shell(&format!("mkdir -p {failures:?}/1 {failures:?}/2"));
    let ran = editor.command::<CommandResult>(RUN_IN_DRAFT, "cat a.txt");
    assert_eq!((ran.status, &*ran.output), (0, "a\n"));
    assert!(!failures.join("2").exists());
}

#[test]
fn a_turn_that_is_interrupted_before_its_draft_is_ready_does_not_hold_up_the_next() {
    let world = World::new();
    world.configure("draft_backend = \"copy\"");
    world.shell("echo many > .gitignore; mkdir many; cd many; seq 5000 | xargs touch");
    let mut editor = world.editor();
    editor.start_turn(json!({ "prompt": "Never mind", "mode": "draft" }));
    editor.command::<()>(INTERRUPT, ConversationRef::default());
    editor.finish_turn();
    assert_eq!(editor.conversation().outcome, Some(TurnOutcome::Interrupted));

    draft(&mut editor, [write("a.txt", "a\n")]);
    assert_lacks!(world.model.told(), "Never mind");
}

#[test]
fn a_write_that_fails_takes_the_others_back() {
    let world = machine(true, Sandbox::Best);
    world.write("locked/kept.txt", "kept\n");
    let mut editor = world.editor();
    let first = draft(&mut editor, [bash("mkdir new; echo a > new/a.txt; echo b > locked/b.txt")]);
    world.shell("chmod a-w locked");
    assert_has!(editor.refused(APPROVE, on(&first)).message, "as they were", "locked/b.txt");
    assert_eq!(world.shell("ls"), "locked\n");

    world.shell("chmod u+w locked");
    editor.command::<()>(APPROVE, on(&whole(&editor)));
    assert!(world.exists("new/a.txt") && world.exists("locked/b.txt"));
}

#[test]
fn a_landing_removes_only_the_folders_that_the_draft_did_and_names_its_empty_ones() {
    for backend in ["", "draft_backend = 'copy'"] {
        let world = World::new();
        world.configure(backend);
        world.shell("mkdir -p uploads private/in; touch uploads/a; echo b > private/in/b; chmod 700 private");
        let mut editor = world.editor();
        let whole = draft(&mut editor, [bash("rm -r uploads/a private; mkdir -p data/cache")]);
        assert_has!(whole.detail, "data/cache", "an empty folder");
        editor.command::<()>(APPROVE, on(&whole));
        assert_eq!(world.shell("find . -mindepth 1"), "./uploads\n");

        editor.command::<Reverted>(UNDO, ());
        assert_eq!(world.shell("ls -ld private | cut -c-10; cat private/in/b"), "drwx------\nb\n");
    }
}

#[test]
fn an_invisible_character_in_one_file_is_a_warning_on_the_whole() {
    let world = World::new();
    let mut editor = world.editor();
    let whole = draft(&mut editor, [write("a.js", "if (admin\u{202e}) {}\n")]);
    assert_has!(whole.warnings.concat(), "Flagged: a.js");
    assert_has!(whole.detail, "invisible character");
}
