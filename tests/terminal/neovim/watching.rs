//! Watching a command or a subagent at work.

use std::path::Path;

use crate::support::*;

on_each_neovim!(
    the_float_that_waits_leaves_the_transcript_uncovered,
    a_commands_float_leaves_the_transcript_uncovered,
    the_output_of_a_running_command_says_that_it_is_not_all,
    a_closed_fold_leaves_its_subagents_name_whole,
    a_failed_commands_fold_keeps_its_marker,
    the_transcript_follows_again_once_the_wheel_is_back_at_its_end,
    the_end_of_a_turn_in_another_conversation_is_told,
);

#[track_caller]
fn assert_float_is_beside_the_transcript(editor: &Neovim) {
    let gap = editor.lua(
        "local transcript = require('countersign.conversation.transcript').window()
         local float = vim.api.nvim_win_get_config(0)
         return vim.api.nvim_win_get_position(transcript)[2] - (float.col + float.width + 2)",
    );
    assert!(gap.as_f64().unwrap() >= 0.0, "{gap}");
}

fn the_float_that_waits_leaves_the_transcript_uncovered(world: &World, nvim: &Path) {
    let editor =
        Neovim::with_approved_command(world, nvim, [bash("touch made"), say("Done.").held()]);
    editor.sees("The next request comes up here.");
    assert_float_is_beside_the_transcript(&editor);
}

fn a_commands_float_leaves_the_transcript_uncovered(world: &World, nvim: &Path) {
    let editor = Neovim::start(world, nvim, &[]);
    editor.propose([bash("touch made")]);
    editor.run("review");
    editor.sees("asks to run a command");
    assert_float_is_beside_the_transcript(&editor);
}

fn the_output_of_a_running_command_says_that_it_is_not_all(world: &World, nvim: &Path) {
    let editor =
        Neovim::with_approved_command(world, nvim, [bash("touch made; seq 41 42; sleep 600")]);
    editor.sees("    42");
    editor.run("running");
    editor.choose("Show the output");
    editor.is_told("This is the output so far.");
    assert_eq!(editor.string("T.text(0)"), "41\n42\n");
}

fn a_closed_fold_leaves_its_subagents_name_whole(world: &World, nvim: &Path) {
    let terminal = Terminal::on_notes(world, (50, 20), nvim);
    world.write(
        "show.lua",
        "local buffer = require('countersign.ui.scratch').buffer()
         vim.api.nvim_set_current_buf(buffer)
         local page = require('countersign.conversation.page').new(buffer)
         for id, title in ipairs({ 'Survey the signers', 'Survey the tests', 'Read src/itsdangerous/signer.py' }) do
           local tool = { kind = 'read', state = 'done', output = 'hidden\\n', changedFiles = 0 }
           page:put({ id = id, turn = 1, kind = 'tool', text = title, tool = tool, within = id == 3 and 1 or nil })
         end",
    );
    terminal.types(":source show.lua\n");
    assert_lacks!(terminal.sees("(Survey the signers)"), "hidden");
}

fn a_failed_commands_fold_keeps_its_marker(world: &World, nvim: &Path) {
    let replies = [bash("touch notes.txt; seq 40; seq 40; false"), say("It failed.")];
    let terminal = Terminal::in_turn(world, (130, 30), nvim, replies);
    terminal.reviews("asks to run a command");
    terminal.decides("\\A");
    assert_has!(terminal.sees("It failed."), "more lines ▸");
}

fn the_transcript_follows_again_once_the_wheel_is_back_at_its_end(world: &World, nvim: &Path) {
    let long = |end: &str| say(&format!("{}{end}", "More.\n\n".repeat(40)));
    world.model.script([long("The first end."), long("The second end.")]);
    let terminal = Terminal::on_notes(world, (130, 30), nvim);
    terminal.types(":Countersign ask one\n");
    terminal.sees("The first end.");
    terminal.sees("claude: idle");
    terminal.types(&"\x1b[<64;100;10M".repeat(3));
    terminal.no_longer_sees("The first end.");
    terminal.types(&"\x1b[<65;100;10M".repeat(4));
    terminal.sees("The first end.");
    terminal.types(":Countersign ask two\n");
    terminal.sees("The second end.");
}

fn the_end_of_a_turn_in_another_conversation_is_told(world: &World, nvim: &Path) {
    world.model.script([say("Done.").held()]);
    let editor = Neovim::start(world, nvim, &[]);
    editor.run("ask The slow one");
    wait_until_told(world, &["The slow one"]);
    editor.run("new");
    editor.sees("another conversation is");
    world.model.release();
    editor.is_told("claude has finished \"The slow one\".  (:Countersign history)");
}
