//! Every stored format, as saved in `tests/fixtures/stored`, opens whole through today's code.

mod record;

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use countersign_core::event::Event;
use countersign_host::folders::Folders;
use countersign_host::paths::Workspace;

use crate::drafts::on;
use crate::support::*;

/// Stands for the folder of the world that recorded the fixture.
const NEUTRAL_ROOT: &str = "/machine";
const EVERYTHING: &str = "Every kind of event";
const WAITING_DRAFT: &str = "A draft that waits";
const GOING_BACK: &str = "A fork after a rewind, in format 2";

fn fixture(name: &str) -> PathBuf {
    tools::repository().join("tests/fixtures/stored").join(name)
}

fn project_folder(world: &World, root: &Path) -> PathBuf {
    let (home, config, state) = (world.home.clone(), world.config_folder(), world.state_folder());
    let folder = Folders { home, config, state }.project(&Workspace::new(root).unwrap());
    folder.journals().parent().unwrap().to_owned()
}

/// Each folder of the fixture, and where it is on a machine.
fn places(world: &World) -> [(&'static str, PathBuf); 3] {
    [
        ("tokens", world.state_folder().join("tokens")),
        ("state", project_folder(world, &world.project)),
        ("workspace", world.project.clone()),
    ]
}

fn copy_replacing(world: &World, from: &Path, to: &Path, old: &str, new: &str) {
    for (path, bytes) in world.files(from) {
        let copy = to.join(path.strip_prefix(from).unwrap());
        match String::from_utf8(bytes) {
            Ok(text) => world.write(&copy, text.replace(old, new)),
            Err(binary) => world.write(&copy, binary.into_bytes()),
        }
        // The journal records modes, and git does not.
        fs::set_permissions(copy, fs::Permissions::from_mode(0o644)).unwrap();
    }
}

fn restored() -> World {
    let world = World::new();
    for (name, place) in places(&world) {
        copy_replacing(&world, &fixture(name), &place, NEUTRAL_ROOT, world.root.to_str().unwrap());
    }
    world
}

fn resume(editor: &Client, title: &str) {
    let history: Vec<HistoryEntry> = editor.call(HISTORY, json!({}));
    let entry = history.iter().find(|entry| entry.title == title).expect(title);
    editor.command::<ConversationRef>(RESUME, json!({ "conversation": entry.id }));
}

/// The names that serde lists when it meets one that it does not know.
fn expected_names(complaint: &str) -> BTreeSet<String> {
    let (_, list) = complaint.split_once("expected one of").expect(complaint);
    list.split('`').skip(1).step_by(2).map(String::from).collect()
}

/// Whether `now` has all that `stored` has. A field may be added to a format, but none may be dropped.
fn keeps(now: &Value, stored: &Value) -> bool {
    match (now, stored) {
        (_, Value::Object(fields)) => fields.iter().all(|(name, field)| keeps(&now[name], field)),
        (Value::Array(now), Value::Array(stored)) => {
            now.len() == stored.len() && now.iter().zip(stored).all(|(a, b)| keeps(a, b))
        }
        _ => now == stored,
    }
}

#[test]
fn the_journals_hold_every_kind_of_event_and_reading_one_loses_nothing() {
    let mut missing =
        expected_names(&serde_json::from_value::<Event>(json!("?")).unwrap_err().to_string());
    for journal in fs::read_dir(fixture("state/conversations")).unwrap() {
        for line in fs::read_to_string(journal.unwrap().path()).unwrap().lines() {
            let stored = serde_json::from_str::<Value>(line).unwrap()["event"].take();
            let event: Event = serde_json::from_value(stored.clone()).expect(line);
            assert!(keeps(&json!(event), &stored), "{line}\nis read as\n{}", json!(event));
            let tag = stored.as_object().and_then(|it| it.keys().next()).map(String::as_str);
            missing.remove(tag.or(stored.as_str()).unwrap());
        }
    }
    assert!(missing.is_empty(), "add {missing:?}, as tests/fixtures/stored/README.md says");
}

#[test]
fn a_journal_replays_to_its_transcript_and_its_checkpoints_undo_a_turn() {
    let world = restored();
    let editor = world.editor();
    resume(&editor, EVERYTHING);
    let transcript = editor.transcript();
    assert_eq!(transcript[0].text, "Edit the notes");
    assert_eq!(transcript.last().unwrap().text, "That is everything.");
    let states = editor.tool_states();
    for state in [ToolState::Done, ToolState::Rejected, ToolState::Refused, ToolState::Expired] {
        assert!(states.contains(&state), "{state:?} is not in {states:?}");
    }
    let log = cli(&world, &["log", &editor.conversation().id]);
    assert_has!(log, "Too loud", "rule revoked", "without asking", "max_permission_mode");

    let undone: Reverted = editor.command(UNDO, ());
    assert_eq!((undone.restored.len(), undone.left), (3, vec![]));
    assert_eq!([world.read("edited.txt"), world.read("src/removed.txt")], ["before\n", "kept\n"]);
    assert!(!world.exists("made.txt"));
}

#[test]
fn a_journal_of_format_1_is_rewound_by_its_transcript() {
    let world = restored();
    let editor = world.editor();
    resume(&editor, EVERYTHING);
    assert_eq!(editor.command::<Rewound>(REWIND, json!({ "turn": 6 })).prompt, "go");
    assert_eq!(world.read("edited.txt"), "before\n");
    editor.start_turn(json!({ "prompt": "And now?", "mode": "confirm" }));
    eventually("the prompt to be sent", || world.model.told().contains("And now?"));
    assert_has!(world.model.told(), "User: Edit the notes", "Too loud");
    assert_lacks!(world.model.told(), "That is everything");
}

#[test]
fn a_fork_after_a_rewind_has_what_was_kept() {
    let world = restored();
    let editor = world.editor();
    resume(&editor, GOING_BACK);
    editor.start_turn("And now?");
    eventually("the prompt to be sent", || world.model.told().contains("And now?"));
    assert_has!(world.model.told(), "attaching notes.txt: Kept");
    assert_lacks!(world.model.told(), "Cleared", "Rewound", "Left out");
    eventually("the turn to end", || editor.conversation().activity == Activity::Idle);
    let rewound: Rewound = editor.command(REWIND, json!({ "turn": 3 }));
    assert_eq!(rewound.attachments[0].uri, Some(world.uri("notes.txt").into()));
}

#[test]
fn a_draft_comes_back_for_review_and_lands() {
    let world = restored();
    let editor = world.editor();
    resume(&editor, WAITING_DRAFT);
    let whole = crate::drafts::whole(&editor);
    assert_eq!(whole.title, "Draft of 3 files (+2 -2)");
    assert_has!(whole.detail, "rm dropped.txt");

    editor.command::<()>(APPROVE, on(&whole));
    assert_eq!([world.read("drafted.txt"), world.read("added.txt")], ["after\n", "added\n"]);
    assert!(!world.exists("dropped.txt"));
}

#[test]
fn decisions_on_a_draft_of_format_1_still_hold() {
    let world = restored();
    let journal = project_folder(&world, &world.project).join("conversations/1366200326.jsonl");
    let rejection = r#"{"hunk_decided":{"call":8,"hunk":0,"state":"rejected","reason":"Keep it"}}"#;
    world.write(
        &journal,
        format!("{}{{\"at\":\"\",\"event\":{rejection}}}\n", world.read(&journal)),
    );
    crate::drafts::whole(&world.editor());

    let editor = world.editor();
    editor.command::<()>(APPROVE, on(&crate::drafts::whole(&editor)));
    assert!(world.exists("dropped.txt") && world.exists("added.txt"));
    assert_has!(world.read(&journal).lines().last().unwrap(), "Keep it");
}

#[test]
fn the_rules_are_listed_and_the_token_reaches_the_model() {
    let mut world = restored();
    world.env.remove("ANTHROPIC_AUTH_TOKEN");
    let listed = cli(&world, &["rules"]);
    for (effect, kind, pattern) in record::RULES {
        let has_all = |line: &str| [effect, kind, pattern].iter().all(|part| line.contains(part));
        assert!(listed.lines().any(has_all), "{effect} {kind} {pattern} is not in:\n{listed}");
    }
    assert_lacks!(listed, "backup");

    world.model.script([bash("git push")]);
    assert!(world.cli(&["run", "go"], "").success);
    assert_has!(last_result(&world).text, "rule");
    assert!(world.model.loop_requests()[0].headers.values().any(|value| value.contains(TOKEN)));
}

#[test]
fn the_config_has_every_key_and_each_is_read() {
    let world = World::new();
    let text = world.read(fixture("later.toml")) + &world.read(fixture("config.toml"));
    let stored: Value = toml::from_str(&text).unwrap();
    for (header, table) in [("", &stored), ("[agents.other]", &stored["agents"]["other"])] {
        world.configure(&format!("{header}\nunknown = 1"));
        let keys = table.as_object().unwrap().keys().cloned().collect();
        assert_eq!(expected_names(&world.cli(&["config"], "").stderr), keys);
    }

    world.configure(&text);
    let in_force = || toml::from_str::<Value>(&cli(&world, &["config"])).unwrap();
    assert!(keeps(&in_force(), &stored), "{}", in_force());

    world.write(".countersign.toml", world.read(fixture("project.toml")));
    assert_eq!(in_force()["agents"]["other"]["max_permission_mode"], "safe");
    assert_has!(cli(&world, &["rules"]), "git push", "example.com", "make deploy");
}

#[test]
fn a_projects_state_is_looked_for_where_it_was_left() {
    let world = World::new();
    let folder = project_folder(&world, Path::new("/usr"));
    assert_eq!(folder, world.state_folder().join("projects/usr-d08f273c8864c980"));
}
