//! What stays on the screen when the terminal is small, or changes its size.

use std::path::Path;

use crate::support::*;

on_each_neovim!(
    the_keys_that_stop_and_send_stay_in_a_narrow_winbar,
    the_transcript_and_a_request_follow_the_size_of_the_terminal,
    a_diff_wraps_only_if_its_change_is_beyond_the_edge,
    a_narrow_review_still_hints_at_always_allow,
    a_preview_scrolls_to_its_new_lines,
    a_float_has_room_for_lines_that_only_just_wrap,
    the_users_splits_share_the_room_that_the_transcript_leaves,
    a_new_file_has_the_room_of_its_empty_side,
    a_file_that_takes_the_transcripts_window_shares_the_room,
);

fn the_keys_that_stop_and_send_stay_in_a_narrow_winbar(world: &World, nvim: &Path) {
    let replies = [read(NOTES), say("Never said.").held()];
    let terminal = Terminal::in_turn(world, (120, 40), nvim, replies);
    terminal.sees("Read notes.txt");
    terminal.sees("<C-c> stop");
    terminal.types(":Countersign ask\n");
    assert_has!(terminal.sees("Ask in project · claude"), "<C-s> send", "<C-c> stop");

    terminal.presses("Escape");
    terminal.no_longer_sees("-- INSERT --");
    terminal.presses("C-c");
    assert_lacks!(terminal.sees("claude: interrupted"), "<C-c> stop");
}

fn the_transcript_and_a_request_follow_the_size_of_the_terminal(world: &World, nvim: &Path) {
    let long = "0123456789".repeat(7);
    world.write(NOTES, &long);
    let terminal = Terminal::in_turn(world, (200, 40), nvim, [bash("touch made")]);
    terminal.sees("│ ? Run touch made");
    terminal.resize((120, 40));
    terminal.sees(&format!("{long} │"));
    terminal.resize((80, 40));
    assert_has!(terminal.sees("\n ? Run touch made"), long);
    terminal.resize((200, 40));
    terminal.sees("│ ? Run touch made");

    terminal.types(":Countersign review\n");
    terminal.sees("]a next");
    terminal.resize((60, 40));
    terminal.no_longer_sees("]a next");
    terminal.sees("<M-y> yes");
}

fn a_diff_wraps_only_if_its_change_is_beyond_the_edge(world: &World, nvim: &Path) {
    let middle = "word ".repeat(30);
    world.write(NOTES, format!("First {middle}scales better.\n"));
    let replies = [read(NOTES), edit(NOTES, "First", "Second"), edit(NOTES, "better", "worse")];
    let terminal = Terminal::in_turn(world, (130, 30), nvim, replies);
    assert_lacks!(terminal.reviews("Proposed"), "better.");
    terminal.decides("\\A");
    terminal.sees_twice("1 Second word");
    assert_has!(terminal.sees("worse."), "better.", "Proposed");

    let cut = "require('countersign.text').cut('日本\\0語', 6)";
    assert_eq!(Neovim::start(world, nvim, &[]).string(cut), "日本 ");
}

fn a_narrow_review_still_hints_at_always_allow(world: &World, nvim: &Path) {
    world.write(NOTES, lines(&[]));
    let replies = [read(NOTES), edit(NOTES, "line 2\n", "LINE 2\n")];
    let terminal = Terminal::in_turn(world, (80, 24), nvim, replies);
    assert_has!(terminal.reviews("Proposed"), "<M-y> yes", "\\m more", "g? keys");
}

fn a_preview_scrolls_to_its_new_lines(world: &World, nvim: &Path) {
    world.write(NOTES, lines(&[]));
    world.model.script([read(NOTES), edit(NOTES, "line 21\n", "LINE 21\n")]);
    let terminal = Terminal::on_notes(world, (80, 24), nvim);
    terminal.types(":lua require('countersign').setup({ open_transcript = false })\n");
    terminal.types(":Countersign ask go\n");
    terminal.sees("claude asks");
    terminal.types(":Countersign preview\n");
    assert_has!(terminal.sees("1/1 undecided"), "LINE 21");
}

fn a_float_has_room_for_lines_that_only_just_wrap(world: &World, nvim: &Path) {
    let terminal = Terminal::on_notes(world, (130, 40), nvim);
    // The row of zeros is as wide as the float, and so one column wider than its text.
    let rows = "{ { ('0'):rep(90) }, { 'Line ' .. 6 * 7 } }";
    terminal.types(&format!(":lua require('countersign.ui.float').show('Text', {rows})\n"));
    assert_has!(terminal.sees("q close"), "Line 42");
}

fn the_users_splits_share_the_room_that_the_transcript_leaves(world: &World, nvim: &Path) {
    world.write(NOTES, "");
    let editor = Neovim::start(world, nvim, &[NOTES]);
    editor.keys(":vsplit<CR>");
    editor.run("ask go");
    editor.finish_turn(1);
    assert_eq!(editor.lua("vim.tbl_map(vim.fn.winwidth, { 1, 2, 3 })"), json!([47, 47, 64]));
}

fn a_new_file_has_the_room_of_its_empty_side(world: &World, nvim: &Path) {
    let text = format!("{}edge.\n{}The end.\n", "word ".repeat(12), "More.\n".repeat(10));
    let terminal = Terminal::in_turn(world, (80, 24), nvim, [write("new.txt", &text)]);
    terminal.reviews("No file yet");
    terminal.sees("12 The end.");
    terminal.types(":q\n");
    terminal.no_longer_sees("No file yet");

    terminal.resize((110, 24));
    terminal.reviews("No file yet");
    terminal.sees("word edge.");

    world.write("new.txt", "The user has made it meanwhile.\n");
    terminal.decides("\\A");
    assert_lacks!(terminal.sees("1 The user has made it meanwhile."), "No file yet");
}

fn a_file_that_takes_the_transcripts_window_shares_the_room(world: &World, nvim: &Path) {
    let editor = Neovim::start(world, nvim, &[]);
    editor.run("ask go");
    editor.finish_turn(1);
    editor.keys("<C-w>l:edit notes.txt<CR>");
    editor.run("transcript");
    assert_eq!(editor.lua("vim.tbl_map(vim.fn.winwidth, { 1, 2, 3 })"), json!([47, 47, 64]));
}
