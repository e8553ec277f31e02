//! A broken set-up gets one clear message with the way out. Nothing hangs, and nothing is written.

use std::fs;

use crate::support::*;

/// Tries a turn that cannot work, and returns the one thing that the user is told.
#[track_caller]
fn the_one_message(world: &World) -> String {
    let mut editor = world.editor();
    let mut told = match editor.try_command(START_TURN, "go") {
        Err(error) => vec![error.message],
        Ok(_) => {
            editor.finish_turn();
            editor.message("");
            assert_eq!(editor.conversation().outcome, Some(TurnOutcome::Failed));
            Vec::new()
        }
    };
    told.extend(editor.seen().messages.clone());
    assert_eq!(told.len(), 1, "{told:#?}");
    assert!(world.files(".").is_empty());
    told.remove(0)
}

#[test]
fn a_missing_claude_lists_the_places_searched_and_the_setting() {
    let world = World::new();
    // No machine has this name, whereas the usual folders of this one may hold a `claude`.
    world.configure("[agents.claude]\ncommand = \"claude-not-installed\"");
    let bin = world.bin.display().to_string();
    assert_has!(the_one_message(&world), "not found", bin, ".local/bin", "command", "install");

    let doctor = world.cli(&["doctor"], "");
    assert!(!doctor.success);
    assert_has!(doctor.stdout, "not found");
}

#[test]
fn not_being_logged_in_says_how_to_log_in() {
    let mut world = World::new();
    world.env.remove("ANTHROPIC_AUTH_TOKEN");
    assert_has!(the_one_message(&world), "not logged in", "countersign auth set");
    assert_has!(world.cli(&["doctor"], "").stdout, "not logged in");

    let mut extension = world.extension();
    extension.turn("go");
    let problem =
        extension.wait("a notice", |seen| seen.notices.iter().find_map(|notice| notice.problem));
    assert_eq!(problem, Problem::NotLoggedIn);
}

#[test]
fn a_rejected_token_is_reported_without_minutes_of_retries() {
    let world = World::new();
    world.model.script([Reply::error(401).sticky()]);
    assert_has!(the_one_message(&world), "countersign auth set");
}

#[test]
fn a_rate_limit_is_named() {
    let mut world = World::new();
    world.set_env("CLAUDE_CODE_MAX_RETRIES", "1");
    world.model.script([Reply::error(429).sticky()]);
    assert_has!(the_one_message(&world), "limit", "again");
}

#[test]
fn a_crash_at_start_shows_the_status_and_what_the_agent_printed() {
    let world = World::new();
    world.write_program(world.bin.join("claude"), "echo 'libfoo.so is missing' >&2; exit 127");
    assert_has!(the_one_message(&world), "claude", "127", "libfoo.so is missing");
}

#[test]
fn an_agent_that_prints_garbage_is_stopped_and_quoted() {
    let world = World::new();
    world.write_program(
        world.bin.join("claude"),
        r"printf 'Welcome to \377 something else\n{{{\n'; exec sleep 600",
    );
    assert_has!(the_one_message(&world), "claude", "something else");
}

#[test]
fn a_message_of_an_unknown_type_does_not_disturb_a_turn() {
    let world = World::new();
    add_to_agent_output(&world, r#"echo '{"type":"from_the_future","payload":[1]}'"#);
    world.editor().run("touch marker");
    assert!(world.exists("marker"));
}

#[test]
fn a_malformed_config_names_the_file_line_and_key() {
    let world = World::new();
    for (config, line, key) in [
        ("# Mine\nsandbox = \"maybe\"\n", "2", "sandbox"),
        ("\n\napproval_timeout = \"soon\"\n", "3", "approval_timeout"),
        (
            "[agents.claude]\nmodel = \"x\"\n\nmax_permision_mode = \"safe\"\n",
            "4",
            "max_permision_mode",
        ),
        ("default_agent = \n", "1", "default_agent"),
    ] {
        world.configure(config);
        let doctor = world.cli(&["doctor"], "");
        assert!(!doctor.success);
        for message in [the_one_message(&world), doctor.stdout] {
            assert_has!(message, "config.toml", key);
            assert!(
                [format!("line {line}"), format!(".toml:{line}")]
                    .iter()
                    .any(|at| message.contains(at)),
                "{message}"
            );
        }
    }
    assert!(world.model.requests().is_empty());
}

#[test]
fn mending_the_config_needs_no_restart_and_any_editor_may_have_saved_it() {
    let world = World::new();
    world.configure("sandbox = 3");
    let mut editor = world.editor();
    editor.refused(START_TURN, "go");
    world.configure("\u{feff}[agents.claude]\r\nmodel = \"haiku\"");
    editor.turn("go");
    assert_has!(world.model.loop_requests()[0].body["model"], "haiku");
}

#[test]
fn bad_arguments_are_refused_by_name() {
    let world = World::new();
    let editor = world.editor();
    assert_has!(editor.refused(START_TURN, " ").message, "prompt");
    assert_has!(
        editor.refused(START_TURN, json!({ "prompt": "go", "agent": "hal" })).message,
        "hal",
        "claude"
    );
    assert_has!(
        editor.refused(START_TURN, json!({ "prompt": "go", "mode": "yolo" })).message,
        "yolo"
    );
    assert_has!(editor.refused(APPROVE, json!({ "id": "1" })).message, "digest");
    assert_has!(editor.refused("countersign.fly", ()).message, "countersign.fly");
    assert!(world.model.requests().is_empty());
}

#[test]
fn a_workspace_that_has_gone_is_named() {
    let world = world_with("../other/notes.txt", "");
    let root = world.root.join("other");
    let mut editor =
        Client::start(&world, Options { roots: vec![root.clone()], ..Options::default() });
    fs::remove_dir_all(&root).unwrap();
    let message = editor.try_command(START_TURN, "go").map_or_else(
        |error| error.message,
        |_| {
            editor.finish_turn();
            editor.message("")
        },
    );
    assert_has!(message, root.display().to_string());
}
