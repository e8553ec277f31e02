//! The transcript's folds and scrolling, as its text changes.

use std::path::Path;

use crate::support::*;

on_each_neovim!(
    output_that_comes_while_the_user_types_is_folded,
    folds_stay_with_items_that_come_and_change_in_any_order,
    the_transcript_fills_its_window_after_a_rewind,
    an_amendment_and_a_reason_stay_out_of_the_fold,
    the_top_of_a_long_conversation_says_that_there_is_more,
);

fn output_that_comes_while_the_user_types_is_folded(world: &World, nvim: &Path) {
    world.write(NOTES, lines(&[]));
    world.write("own.txt", "");
    world.model.script([read(NOTES).held(), say("That is all.")]);
    let terminal = Terminal::neovim(world, (130, 50), nvim, "own.txt");
    terminal.types(":Countersign ask go\n");
    terminal.sees("turn 1");
    terminal.types("ityping");
    terminal.sees("-- INSERT --");
    world.model.release();
    let screen = terminal.sees("That is all.");
    assert_has!(screen, "lines ▸", "-- INSERT --");
    assert_lacks!(screen, "line 29");
}

fn folds_stay_with_items_that_come_and_change_in_any_order(world: &World, nvim: &Path) {
    let editor = Neovim::start(world, nvim, &[]);
    let levels = editor.string(
        "local buffer = require('countersign.ui.scratch').buffer()
         vim.api.nvim_set_current_buf(buffer)
         local page = require('countersign.conversation.page').new(buffer)
         for _, step in ipairs({ { 2, 'running', 7 }, { 2, 'running', 8 }, { 1, 'done', 4 }, { 1, 'done', 1 } }) do
           local tool = { kind = 'command', state = step[2], output = ('out\\n'):rep(step[3]), changedFiles = 0 }
           page:put({ id = step[1], turn = 1, kind = 'tool', text = 'Run', attachments = {}, tool = tool })
         end
         return table.concat(vim.tbl_map(vim.fn.foldlevel, vim.fn.range(1, vim.fn.line('$'))))",
    );
    // A fold holds the title and the fenced output. The running command's last six lines are outside it.
    assert_eq!(levels, concat!("11110", "111110000000", "0"));
}

fn the_transcript_fills_its_window_after_a_rewind(world: &World, nvim: &Path) {
    world.model.script([say("The first answer."), say(&"More.\n\n".repeat(40))]);
    world.write(NOTES, "");
    let terminal = Terminal::neovim(world, (130, 30), nvim, NOTES);
    terminal.types(":Countersign ask one\n");
    terminal.sees("The first answer.");
    terminal.sees("claude: idle");
    terminal.types(":Countersign ask two\n");
    terminal.no_longer_sees("The first answer.");
    terminal.sees("claude: idle");
    terminal.types(":Countersign rewind 2\n");
    terminal.sees("The first answer.");
}

fn an_amendment_and_a_reason_stay_out_of_the_fold(world: &World, nvim: &Path) {
    world.write(NOTES, lines(&[]));
    world.model.script([
        read(NOTES),
        edit(NOTES, "line 2\n", "LINE 2\n"),
        bash("touch plain"),
        bash("touch other"),
        say("That is all."),
    ]);
    let terminal = Terminal::neovim(world, (130, 40), nvim, NOTES);
    terminal.types(":Countersign ask go\n");
    terminal.sees("1 waiting");
    terminal.types(":Countersign review\n");
    terminal.sees("Proposed");
    terminal.types("A, amended");
    terminal.presses("Escape");
    terminal.decides("\\A");
    terminal.sees("│ touch plain");
    terminal.decides("\\A");
    terminal.sees("│ touch other");
    terminal.decides("\\R");
    terminal.sees("Tell the agent why");
    terminal.types("One is enough\n");
    terminal.sees("That is all.");
    let screen = terminal.no_longer_sees("is working");
    assert_has!(screen, "by the user, with changes", "rejected by the user: One is enough");
    assert_eq!(screen.matches(" by the ").count(), 2, "{screen}");
}

fn the_top_of_a_long_conversation_says_that_there_is_more(world: &World, nvim: &Path) {
    world.write(NOTES, "");
    let notes = (0..110).map(|note| think(&format!("Note {note}.")).and(say("And so on.")));
    world.model.script([notes.fold(say("The start."), Reply::and).and(say("The end."))]);
    let terminal = Terminal::neovim(world, (130, 30), nvim, NOTES);
    terminal.types(":lua require('countersign').setup({ open_transcript = false })\n");
    terminal.types(":Countersign ask go\n");
    terminal.sees("claude has finished");
    terminal.types(":Countersign transcript\n");
    terminal.sees("The end.");
    terminal.types("gg");
    assert_lacks!(terminal.sees("\\o loads older messages."), "The start.");
    terminal.retries("\\ogg", "The start.");
}
