//! Picking up after a kill, a damaged file, a disk that cannot be written, or a user who walked away.

use std::path::PathBuf;
use std::thread::sleep;
use std::time::Duration;

use crate::support::*;

/// Plays one turn, closes the editor, and returns the journal with its text.
fn stored_journal(world: &World) -> (PathBuf, String) {
    world.editor().turn("Remember the walrus");
    let journal = journals(world).pop().expect("a journal");
    let text = world.read(&journal);
    (journal, text)
}

#[test]
fn a_turn_cut_off_by_a_crash_is_interrupted_and_its_approvals_are_void() {
    let world = world_with("notes.txt", "old\n");
    let mut editor = world.editor();
    let pending = editor.asks("edit", edit("notes.txt", "old", "new"));
    let late = editor.decision(&pending, APPROVE);
    editor.kill();

    let mut editor = world.editor();
    editor.command::<Value>(RESUME, ());
    assert_eq!(editor.conversation().outcome, Some(TurnOutcome::Interrupted));
    assert_eq!(editor.tool_states(), [ToolState::Withdrawn]);
    editor.refused(APPROVE, late);
    editor.turn("Go on");
    assert_eq!(editor.conversation().outcome, Some(TurnOutcome::Completed));
    assert_eq!(world.read("notes.txt"), "old\n");
}

#[test]
fn a_command_with_an_unknown_outcome_is_reported_and_never_repeated() {
    let world = World::new();
    let mut editor = world.editor();
    editor.start_long_command();
    editor.kill();

    let mut editor = world.editor();
    editor.command::<Value>(RESUME, ());
    assert_eq!(editor.tool_states(), [ToolState::Unknown]);
    editor.turn("Go on");
    assert_has!(world.model.told(), "outcome is unknown");
    assert_eq!(world.read("started"), "once\n");
}

/// The moment is too short to aim a kill at, so the journal and the folder are put back as it leaves them.
#[test]
fn the_agents_staged_copy_of_a_cut_off_write_is_removed_and_nothing_else() {
    let world = world_with("docs/notes.txt", "old\n");
    let mut editor = world.editor();
    let pending = editor.asks("edit", edit("docs/notes.txt", "old", "new"));
    editor.approve(&pending);
    editor.finish_turn();
    drop(editor);

    let journal = journals(&world).pop().expect("a journal");
    let text = world.read(&journal);
    let approval = text.find("\"allowed\"").expect("the approval is on record");
    world.write(&journal, &text[..=approval + text[approval..].find('\n').unwrap()]);
    world.write("docs/notes.txt", "old\n");
    world.write("docs/notes.txt.tmp.7.5c70edfdd35d", "the user's\n");
    world.write("docs/notes.txt.tmp.mine.txt", "new\n");
    world.write("docs/other.txt.tmp.7.5c70edfdd35e", "new\n");
    let users_files = world.files(".");
    world.write("docs/notes.txt.tmp.7.5c70edfdd35a", "new\n");
    world.write("docs/notes.txt.tmp.7.5c70edfdd35b", "ne");
    world.write("docs/notes.txt.tmp.7.5c70edfdd35c", "");

    let editor = world.editor();
    editor.command::<Value>(RESUME, ());
    assert_eq!(editor.tool_states(), [ToolState::Failed]);
    assert_eq!(world.files("."), users_files);
}

#[test]
fn a_torn_last_record_is_dropped() {
    let world = World::new();
    let (journal, text) = stored_journal(&world);
    world.write(&journal, text + "{\"half a rec");

    let mut editor = world.editor();
    editor.command::<Value>(RESUME, ());
    editor.turn("And now?");
    assert_eq!(editor.conversation().turns, 2);
    assert!(world.read(&journal).lines().all(|line| serde_json::from_str::<Value>(line).is_ok()));
}

#[test]
fn earlier_damage_is_reported_and_the_file_is_kept() {
    let world = World::new();
    let (journal, text) = stored_journal(&world);
    let damaged = text.replacen('\n', "\nnot a record\n", 1);
    world.write(&journal, &damaged);

    let mut editor = world.editor();
    let name = journal.display().to_string();
    assert_has!(editor.refused(RESUME, ()).message, name, "line 2");
    editor.turn("A new conversation still works");
    assert_eq!(world.read(&journal), damaged);
}

#[test]
fn a_newer_format_is_refused_and_left_alone() {
    let world = World::new();
    let (journal, text) = stored_journal(&world);
    let (header, records) = text.split_once('\n').unwrap();
    let mut header: Value = serde_json::from_str(header).unwrap();
    *header.get_mut("format_version").expect("the first record holds the format") = 999.into();
    let newer = format!("{header}\n{records}");
    world.write(&journal, &newer);

    assert_has!(world.editor().refused(RESUME, ()).message, "newer", "999");
    assert_eq!(world.read(&journal), newer);
}

#[test]
fn damaged_rules_fall_back_to_their_backup_and_never_to_defaults() {
    let world = World::new();
    cli(&world, &["rules", "deny", "command", "touch"]);
    cli(&world, &["rules", "deny", "command", "mkdir"]);
    let holds_rule = |bytes: &[u8]| String::from_utf8_lossy(bytes).contains("touch");
    let mut copies: Vec<_> = world
        .files(&world.home)
        .into_iter()
        .filter(|file| holds_rule(&file.1))
        .map(|file| file.0)
        .collect();
    copies.sort_by_key(|path| path.as_os_str().len());
    let [rules, backup] = &copies[..] else {
        panic!("expected the rules and a backup: {copies:?}")
    };

    world.write(rules, "{ damaged");
    let mut editor = world.editor();
    assert!(editor.unasked(bash("touch marker")).is_error);
    editor.message("backup");
    drop(editor);

    world.write(rules, "{ damaged");
    world.write(backup, "{ damaged too");
    let name = rules.display().to_string();
    assert_has!(world.editor().refused(START_TURN, "go").message, name);
    assert!(!world.cli(&["rules", "allow", "command", "ls"], "").success);
    assert_eq!(
        (world.read(rules), world.read(backup)),
        ("{ damaged".into(), "{ damaged too".into())
    );
}

#[test]
fn a_read_only_state_folder_stops_a_turn_and_says_why() {
    let world = machine(true, Sandbox::Best);
    world.shell("mkdir -p ~/.local/state; chmod a-w ~/.local/state");
    assert_has!(
        world.editor().refused(START_TURN, "go").message,
        ".local/state",
        "permission denied"
    );
    assert!(world.model.requests().is_empty());
}

/// A limit on file size fails the journal's next write, as a full disk would.
#[cfg(target_os = "linux")]
#[test]
fn a_decision_that_cannot_be_journalled_has_no_effect() {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};

    let world = World::new();
    world.write_program(
        world.bin.join("countersign"),
        &format!("trap '' XFSZ; exec {:?} \"$@\"", tools::countersign()),
    );
    let mut editor = world.editor();
    let pending = editor.asks("command", bash("touch marker"));
    let approval = editor.decision(&pending, APPROVE);
    let size = Some(world.bytes(&journals(&world)[0]).len() as u64);
    prlimit(
        Pid::from_raw(editor.pid() as i32),
        Resource::Fsize,
        Rlimit { current: size, maximum: size },
    )
    .unwrap();

    assert_has!(editor.refused(APPROVE, approval).message, ".jsonl", "too large");
    editor.finish_turn();
    assert!(!world.exists("marker"));
}

#[test]
fn an_approval_left_alone_expires_stops_the_turn_and_offers_to_go_on() {
    let world = World::new();
    world.configure("approval_timeout = \"1s\"");
    world.model.script([bash("touch marker"), write("workaround.txt", "x\n")]);
    let mut editor = world.editor();
    editor.start_turn("go");
    let pending = editor.pending("command");
    editor.finish_turn();

    editor.gone(&pending);
    assert_eq!(editor.tool_states(), [ToolState::Expired]);
    assert_eq!(editor.conversation().outcome, Some(TurnOutcome::Expired));
    assert_eq!(world.model.loop_requests().len(), 1);
    assert_has!(cli(&world, &["log"]), "expired");

    let diagnostic = editor.notice("expired");
    let path = editor
        .seen()
        .diagnostics
        .iter()
        .find(|(_, list)| list.contains(&diagnostic))
        .unwrap()
        .0
        .clone();
    world.model.clear_script();
    editor.decide(&Pending { path, diagnostic, ..pending }, START_TURN);
    editor.finish_turn();
    assert_has!(world.model.told(), "expired");
    assert!(world.files(".").is_empty());
}

#[test]
fn reviewing_restarts_the_clock() {
    let world = World::new();
    world.configure("approval_timeout = \"4s\"");
    let mut editor = world.editor();
    let pending = editor.asks("command", bash("touch marker"));
    for _ in 0..10 {
        sleep(Duration::from_millis(500));
        editor.review(&pending);
    }
    editor.approve(&pending);
    editor.finish_turn();
    assert!(world.exists("marker"));
}

#[test]
fn the_timeout_can_be_switched_off() {
    let world = World::new();
    world.configure("approval_timeout = \"off\"");
    world.editor().run("touch marker");
    assert!(world.exists("marker"));
}

#[test]
fn news_for_the_model_outlasts_a_turn_that_never_reached_it() {
    let world = World::new();
    let mut editor = world.editor();
    editor.run("touch marker");
    editor.command::<Reverted>(UNDO, ());
    drop(editor);

    let mut editor = world.editor();
    editor.command::<Value>(RESUME, ());
    editor.start_turn("go");
    editor.command::<()>(INTERRUPT, ());
    editor.finish_turn();
    editor.turn("Go on");
    assert_has!(world.model.told(), "undid", "marker");
}
