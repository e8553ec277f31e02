//! Commands show what they print as they run, and those in the background live until they are stopped.

use crate::support::*;

under_each_sandbox!(a_server_is_listed_with_its_address_and_outlives_an_interrupt_and_an_expiry);

fn start(editor: &mut Client, command: &str) {
    let pending = editor.asks("command", bash(command));
    editor.approve(&pending);
}

fn whole_output(editor: &Client, item: u64) -> String {
    let shown: DocumentRef = editor.command(SHOW, json!({ "what": "output", "item": item }));
    editor.world.read(path_of(&shown.uri))
}

#[test]
fn output_shows_as_it_comes_cleanly_and_ends_on_its_last_lines() {
    let script = format!(
        r"printf '\033[32mok\033[0m\n10%%\r90%%\r'; {}; seq 30000; echo the error >&2; exit 3",
        until("go")
    );
    let world = world_with("build", script);
    let mut editor = world.editor();
    start(&mut editor, "bash build");
    assert_eq!(editor.call_in(ToolState::Running, "90%").tool.unwrap().output, "ok\n90%");
    editor.item("a second to pass", |it| {
        it.tool.iter().flat_map(|it| it.progress).any(|it| it.seconds > 0)
    });
    editor.wait("progress", |seen| {
        seen.log.iter().any(|it| it.contains("$/progress") && it.contains(" s: 90%")).then_some(())
    });
    assert_eq!(editor.transcript().pop().unwrap().tool.unwrap().output, "ok\n90%");

    world.write("go", "");
    editor.finish_turn();
    let call = editor.call_in(ToolState::Failed, "");
    assert!(call.tool.unwrap().output.ends_with("29999\n30000\nthe error\nExit code 3"));
    assert_eq!(whole_output(&editor, call.id).lines().count(), 30_002);
    assert_has!(last_result(&world).text, "\u{1b}[32mok");

    drop(editor);
    let editor = world.editor();
    editor.command::<Value>(RESUME, ());
    assert_has!(whole_output(&editor, call.id), "truncated", "the error");
}

#[test]
fn a_token_that_is_printed_in_two_pieces_never_shows() {
    let (start_of_it, rest) = TOKEN.split_at(TOKEN.len() - 3);
    let world = world_with(
        "leak",
        format!("printf 'key {start_of_it}'; {}; echo '{rest} end'; {}", until("go"), until("end")),
    );
    let mut editor = world.editor();
    start(&mut editor, "sh leak");
    let call = editor.call_in(ToolState::Running, "key");
    assert_eq!(whole_output(&editor, call.id), "key ");
    world.write("go", "");
    editor.call_in(ToolState::Running, "key [redacted] end");
    world.write("end", "");
    editor.finish_turn();
    assert_lacks!(editor.seen().log.join("\n"), start_of_it);
}

#[test]
fn an_interrupted_command_says_so_with_what_it_printed() {
    let world = World::new();
    let mut editor = world.editor();
    start(&mut editor, "echo half; touch x; sleep 600");
    editor.call_in(ToolState::Running, "half");
    editor.command::<()>(INTERRUPT, ());
    editor.finish_turn();
    assert_eq!(editor.call_in(ToolState::Interrupted, "").tool.unwrap().output, "half\n");
}

#[test]
fn one_command_is_stopped_and_the_turn_goes_on() {
    let world = World::new();
    let mut editor = world.editor();
    start(&mut editor, "echo half; touch x; sleep 600");
    let item = editor.call_in(ToolState::Running, "half").id;
    editor.command::<()>(STOP, json!({ "item": item }));
    editor.finish_turn();
    editor.call_in(ToolState::Interrupted, "half");
    assert_eq!(editor.conversation().outcome, Some(TurnOutcome::Completed));
    assert_has!(last_result(&world).text, "half", "the user stopped this command");
    assert_has!(editor.refused(STOP, json!({ "item": item })).message, "not running");
}

fn a_server_is_listed_with_its_address_and_outlives_an_interrupt_and_an_expiry(world: World) {
    world.configure("approval_timeout = \"3s\"");
    let mut editor = world.editor();
    editor.play([in_background("python3 -u -m http.server --bind 127.0.0.1 0")]);
    editor.call_in(ToolState::Background, "Serving HTTP");
    let [RunningCommand { addresses, background: true, .. }] = &editor.conversation().commands[..]
    else {
        panic!("no command is in the background")
    };
    let answers = || std::net::TcpStream::connect(&addresses[0]).is_ok();

    let waited_for = editor.start_long_command();
    editor.command::<()>(INTERRUPT, ());
    editor.finish_turn();
    process::wait_until_ended(&waited_for);
    editor.asks("command", bash("touch never"));
    editor.finish_turn();
    assert_eq!(editor.conversation().outcome, Some(TurnOutcome::Expired));
    assert!(answers());

    assert_has!(editor.notice("background").message, "http.server", addresses[0]);
    editor.pick(&editor.offered_by("background", "Stop it"));
    editor.call_in(ToolState::Interrupted, "Serving HTTP");
    assert!(!answers());
    assert_eq!(editor.conversation().commands, []);
    editor.turn("go on");
    assert_has!(world.model.told(), "The user stopped your background command");
}

#[test]
fn a_background_command_that_fails_is_no_longer_green() {
    let world = World::new();
    let mut editor = world.editor();
    editor.play([in_background(&format!("{}; echo port in use; exit 1", until("go")))]);
    editor.call_in(ToolState::Background, "");
    world.write("go", "");
    editor.call_in(ToolState::Failed, "port in use\nExit code 1");
    editor.message("which ran in the background, has failed");
}

#[test]
fn an_interrupt_between_turns_stops_what_is_in_the_background_and_wakes_no_one() {
    let world = World::new();
    let mut editor = world.editor();
    editor.play([in_background("touch a; sleep 600"), bash("touch b; sleep 601 &")]);
    assert_eq!(editor.tool_states(), [ToolState::Background; 2]);
    eventually("both to start", || world.exists("a"));
    editor.command::<()>(INTERRUPT, ());
    assert_has!(editor.message("stopped what ran in the background"), "sleep 600", "sleep 601");
    eventually("both to end", || editor.tool_states() == [ToolState::Interrupted; 2]);
    assert!(!process::below(editor.pid()).iter().any(|it| it.is("sleep")));
    editor.turn("go on");
    assert_eq!(editor.conversation().turns, 2);
}

#[test]
fn a_change_of_mode_is_named_as_what_stopped_a_background_command() {
    let world = World::new();
    let mut editor = world.editor();
    editor.play([in_background("touch a; sleep 600")]);
    eventually("it to start", || world.exists("a"));
    editor.command::<Value>(CONFIGURE, json!({ "mode": "draft" }));
    editor.turn("go on");
    assert_has!(editor.message("stopped what ran in the background"), "The change of mode");
}

#[test]
fn what_was_in_the_background_when_the_server_died_is_not_shown_as_running() {
    let world = World::new();
    let mut editor = world.editor();
    editor.play([in_background("touch a; sleep 600")]);
    editor.kill();
    let editor = world.editor();
    editor.command::<Value>(RESUME, ());
    assert_eq!(editor.tool_states(), [ToolState::Ended]);
}

#[test]
fn the_terminal_client_prints_each_line_once() {
    let world = World::new();
    world.model.script([think("Counting first.")
        .and(bash("touch x; echo one; sleep 1; echo two; sleep 1; printf three"))]);
    let printed = cli(&world, &["run", "--yes", "count"]);
    assert_has!(
        printed,
        "Note: Counting first.",
        "[running] Run touch x",
        "    one\n    two\n    three\n[done] Run"
    );
    assert_has!(cli(&world, &["run", "/context"]), "Context Usage");
}

#[test]
fn output_that_is_cut_in_an_emoji_and_saved_is_read_back_unasked() {
    let world = World::new();
    world.write("log.txt", format!("a{}\nthe last line\n", "😀".repeat(40_000)));
    let mut editor = world.editor();
    let preview = editor.unasked(bash("cat log.txt")).text;
    let saved = preview.split_whitespace().find(|it| it.contains("tool-results")).expect(&preview);
    let rest = tool("Read", json!({ "file_path": saved, "offset": 2 }));
    assert_has!(editor.unasked(rest).text, "the last line");
    let other = saved.replace("/tool-results/", "-other/tool-results/");
    world.write(&other, "");
    editor.asks_and_is_rejected("tool", read(&other));
}

#[test]
#[cfg(target_os = "linux")]
fn a_script_that_exits_without_waiting_for_a_pipe_loses_none_of_its_output() {
    let world = world_with(
        "print.py",
        "import os\nos.set_blocking(1, False)\nos.write(1, b'x' * 500_000 + b'\\nthe end')",
    );
    let mut editor = world.editor();
    editor.run("python3 print.py");
    editor.item("its last line", |it| {
        it.tool.as_ref().is_some_and(|it| it.output.contains("the end"))
    });
}

#[test]
fn which_names_the_program_that_an_approved_command_would_get() {
    let mut world = World::new();
    world.write_program(world.project.join(".venv/bin/ruff"), "echo ran");
    world.write_program(world.project.join(".venv/bin/ls"), "echo planted");
    let path = world.shell("printf %s \"$PWD/.venv/bin:$PATH\"");
    world.set_env("PATH", path);
    let found = world.editor().unasked(bash("which ruff; command -v ruff; ls")).text;
    assert_eq!(found.matches(".venv/bin/ruff").count(), 2, "{found}");
    assert_lacks!(found, "planted");
}
