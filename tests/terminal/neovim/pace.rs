//! One key for each decision: the next request in place, the guard against stray keys, and small edits in the transcript.

use std::path::Path;

use crate::support::*;

on_each_neovim!(
    the_review_waits_for_the_next_request_until_the_user_leaves_it,
    a_key_that_is_held_down_decides_only_what_was_there,
    hunk_keys_go_round_and_a_proposal_is_named_as_one,
    a_small_edit_is_decided_in_the_transcript_and_a_large_one_is_opened,
    the_edits_that_wait_are_approved_where_they_are_shown,
    the_review_goes_on_after_a_prompt_from_its_float,
    the_review_goes_on_after_a_question,
);

/// Alt+Y, as a terminal sends it.
const YES: &str = "\u{1b}y";
const FILES: [&str; 5] = ["a.txt", "b.txt", "c.txt", "d.txt", "e.txt"];
const COMMANDS: [&str; 8] = [
    "sh build.sh one",
    "sh test.sh two",
    "git add a.txt",
    "git commit -qm First",
    "sh build.sh three",
    "sh test.sh four",
    "git add -u",
    "git commit -qm Second",
];

fn project() -> World {
    let world = World::new();
    for file in FILES {
        world.write(file, lines(&[]));
    }
    world.write("build.sh", "echo $1 >> ran.log\n");
    world.write("test.sh", "echo $1 >> ran.log\n");
    world.commit();
    world.shell("git config user.name Ada; git config user.email ada@example.invalid");
    world
}

#[test]
fn the_offers_settle_the_edits_of_one_message_and_then_the_whole_turn() {
    let world = project();
    let raise =
        |line: usize| edit(FILES[line % 5], &format!("line {line}\n"), &format!("LINE {line}\n"));
    world.model.script([raise(2).and(raise(3)).and(raise(22))]);
    world.model.script((10..).zip(COMMANDS).flat_map(|(line, it)| [raise(line), bash(it)]));
    let editor = Neovim::start(&world, &tools::nvim(), &[]);
    editor.run("ask go");
    for (shown, offer) in [
        ("3 waiting", "Approve all 3 edits"),
        ("LINE 10", "Allow all edits for this turn"),
        ("sh build.sh one", "Allow all sandboxed commands for this turn"),
    ] {
        editor.sees(shown);
        editor.run("review");
        editor.wait("vim.fn.maparg('\\\\m', 'n') ~= ''");
        editor.run("actions");
        editor.choose(offer);
    }
    editor.finish_turn(1);
    assert_eq!(world.read("c.txt"), lines(&[2, 12, 17, 22]));
    assert_has!(world.shell("git log --format=%s"), "Second\nFirst\n");
}

#[test]
fn eight_edits_and_eight_commands_take_one_key_each() {
    let (world, mut expected) = (project(), Vec::new());
    for (index, command) in COMMANDS.into_iter().enumerate() {
        let (file, line) = (FILES[index % 5], index + 10);
        let change = edit(file, &format!("line {line}\n"), &format!("LINE {line}\n"));
        world.model.script([say(&format!("Step {index} is next.")).and(change), bash(command)]);
        expected.push((format!("The model's note: Step {index}"), format!("LINE {line}")));
        expected.push(("asks to run a command".into(), format!("│ {command}")));
    }
    world.model.script([say("All done.").held()]);
    let terminal = Terminal::neovim(&world, (130, 30), &tools::nvim(), "a.txt");
    terminal.types(":Countersign ask go\n");
    terminal.sees("+LINE 10");
    terminal.keep_screen("card");
    terminal.types(":Countersign review\n");
    for (step, (heading, content)) in expected.iter().enumerate() {
        assert_has!(terminal.sees(heading), content.as_str());
        if step < 2 {
            terminal.keep_screen(&format!("pace-{step}"));
        }
        terminal.decides(YES);
    }
    terminal.sees("The next request comes up here");
    terminal.keep_screen("waiting");
    world.model.release();
    terminal.sees("claude: idle");
    assert_lacks!(terminal.no_longer_sees("comes up here"), "Press ENTER");

    let changed: [&[usize]; 5] = [&[10, 15], &[11, 16], &[12, 17], &[13], &[14]];
    assert_eq!(FILES.map(|file| world.read(file)), changed.map(lines));
    assert_eq!(world.read("ran.log"), "one\ntwo\nthree\nfour\n");
    assert_has!(world.shell("git log --format=%s"), "Second\nFirst\n");
}

fn the_review_waits_for_the_next_request_until_the_user_leaves_it(world: &World, nvim: &Path) {
    let editor = Neovim::start(world, nvim, &[NOTES]);
    let held = ["two", "three"].map(|name| bash(&format!("touch {name}")).held());
    editor.propose([bash("touch one")].into_iter().chain(held));
    editor.run("review");
    editor.sees("asks to run");
    editor.keys("<M-y>");
    assert_has!(editor.sees("The next request comes up here"), "claude is working");

    editor.keys("<M-y>\\A:let g:typed = 'half");
    world.model.release();
    editor.wait_for_pending(1);
    assert_lacks!(editor.string("T.page()"), "asks to run");
    editor.keys(" and half'<CR>");
    assert_has!(editor.sees("asks to run"), "\ntouch two\n");
    assert_eq!(editor.lua("vim.g.typed"), "half and half");
    editor.keys("<M-n>");
    editor.sees("The next request comes up here");

    editor.keys(":edit other.txt<CR>");
    editor.wait("vim.api.nvim_win_get_config(0).relative == ''");
    world.model.release();
    editor.is_told("touch three");
    assert_eq!(editor.lua("vim.fn.bufname()"), "other.txt");

    editor.lua("require('countersign').setup({ keep_reviewing = false })");
    world.model.script([say("done").held()]);
    editor.run("review");
    editor.sees("asks to run");
    editor.keys("<M-y>");
    editor.is_told("Approved");
    assert_eq!(editor.lua("vim.fn.bufname()"), "other.txt");
    eventually("the last command", || world.exists("three"));
    assert!(world.exists("one") && !world.exists("two"));
}

fn a_key_that_is_held_down_decides_only_what_was_there(world: &World, nvim: &Path) {
    let editor = Neovim::start(world, nvim, &[]);
    editor.propose([bash("touch seen"), bash("touch unseen")]);
    editor.run("review");
    editor.sees("asks to run");
    editor.keys("<M-y>");
    editor.is_told("Approved");
    editor.lua(
        "T.repeats = vim.fn.timer_start(30, function() vim.api.nvim_input('<M-y>') end, { ['repeat'] = -1 })",
    );
    // That many repeats last longer than the guard does by itself.
    editor.wait("select(2, table.concat(T.messages):gsub('only just come up', '')) > 25");
    editor.lua("vim.fn.timer_stop(T.repeats)");
    assert_has!(editor.sees("asks to run"), "\ntouch unseen\n");
    assert_eq!(editor.lua("T.pending()"), 1);
    assert!(world.exists("seen") && !world.exists("unseen"));
}

fn hunk_keys_go_round_and_a_proposal_is_named_as_one(world: &World, nvim: &Path) {
    let editor = Neovim::with_proposal(world, nvim, &[2, 14, 26]);
    editor.review();
    assert_eq!(editor.lua("vim.fn.expand('%:t')"), "notes.txt (proposed)");
    for (keys, line) in [("]h", 15), ("]h", 27), ("]h", 3), ("[h", 27), ("[h", 15), ("k<M-y>", 15)]
    {
        editor.keys(keys);
        assert_eq!(editor.lua("vim.fn.line('.')"), line, "after {keys}");
    }
    editor.keys("<M-n>");
    editor.wait("vim.fn.line('.') == 27");
    editor.sees("3 hunks: 1 rejected, 2 left");
    editor.keys("<M-y>");
    editor.wait("vim.fn.line('.') == 3");
    editor.keys("<M-y>");
    editor.finish_turn(1);
    assert_eq!(world.read(NOTES), lines(&[2, 26]));
    assert_eq!(editor.lua("{ vim.fn.bufname(), vim.fn.tabpagenr('$') }"), json!([NOTES, 1]));
}

fn a_small_edit_is_decided_in_the_transcript_and_a_large_one_is_opened(world: &World, nvim: &Path) {
    let editor = Neovim::start(world, nvim, &[]);
    editor.propose([
        write("a.txt", "yes\u{202e}\n"),
        write("b.txt", "no\n"),
        write(NOTES, &lines(&[])),
    ]);
    editor.keys("<C-w>w");
    editor.sees("+yes⟨U+202E⟩");
    editor.keys("<M-y>");
    editor.sees("Create b.txt (+1 -0)");
    editor.keys("<M-n>");
    assert_lacks!(editor.sees("notes.txt · waiting"), "+line 0");
    editor.keys("<M-y>");
    editor.sees("No file yet");
    assert!(world.exists("a.txt") && !world.exists("b.txt") && !world.exists(NOTES));
}

fn the_edits_that_wait_are_approved_where_they_are_shown(world: &World, nvim: &Path) {
    let editor = Neovim::start(world, nvim, &[]);
    editor.propose([write("a.txt", "a\n").and(write("b.txt", "b\n")), bash("touch next")]);
    editor.wait_for_pending(2);
    editor.review();
    let show_all = || {
        editor.run("actions");
        editor.choose("Show all the edits that wait");
        editor.sees("file 1 of 2");
    };
    show_all();
    editor.keys("<CR>");
    editor.wait("vim.fn.bufname():find('^countersign://proposed/')");
    assert!(!world.exists("a.txt"));

    show_all();
    editor.keys("]f");
    editor.sees("file 2 of 2");
    editor.keys("\\A");
    assert_has!(editor.sees("asks to run"), "\ntouch next\n");
    assert_eq!(["a.txt", "b.txt"].map(|file| world.read(file)), ["a\n", "b\n"]);
}

fn the_review_goes_on_after_a_prompt_from_its_float(world: &World, nvim: &Path) {
    let editor = Neovim::start(world, nvim, &[NOTES]);
    editor.propose([bash("touch one"), bash("touch two").held()]);
    editor.run("review");
    editor.sees("asks to run");
    editor.keys("<M-y>");
    editor.sees("The next request comes up here");
    editor.keys("i");
    editor.wait("vim.fn.bufname() == 'countersign://prompt' and vim.fn.mode() == 'i'");
    editor.keys("be brief<C-s>");
    editor.sees("The next request comes up here");
    world.model.release();
    assert_has!(editor.sees("asks to run"), "\ntouch two\n");
    editor.keys("q");
    assert_eq!(editor.lua("vim.fn.bufname()"), NOTES);
}

fn the_review_goes_on_after_a_question(world: &World, nvim: &Path) {
    world.write(NOTES, "");
    let options =
        json!([{ "label": "Red", "description": "" }, { "label": "Blue", "description": "" }]);
    let question = json!({ "question": "Which colour?", "header": "Colour", "multiSelect": false, "options": options });
    let editor = Neovim::start(world, nvim, &[NOTES]);
    editor
        .propose([tool("AskUserQuestion", json!({ "questions": [question] })), bash("touch blue")]);
    editor.run("review");
    editor.choose("Blue");
    editor.sees("asks to run a command");
    editor.keys("<M-y>");
    editor.finish_turn(1);
    assert!(world.exists("blue"));
}
