//! What stays on the screen when the terminal is small, or changes its size.

use std::path::Path;

use crate::support::*;

on_each_neovim!(the_keys_that_stop_and_send_stay_in_a_narrow_winbar,);

fn the_keys_that_stop_and_send_stay_in_a_narrow_winbar(world: &World, nvim: &Path) {
    world.write(NOTES, "");
    world.model.script([read(NOTES), say("Never said.").held()]);
    let terminal = Terminal::neovim(world, (120, 40), nvim, NOTES);
    terminal.types(":Countersign ask go\n");
    terminal.sees("Read notes.txt");
    terminal.sees("<C-c> stop");
    terminal.types(":Countersign ask\n");
    assert_has!(terminal.sees("Ask in project · claude"), "<C-s> send", "<C-c> stop");

    terminal.presses("Escape");
    terminal.no_longer_sees("-- INSERT --");
    terminal.presses("C-c");
    assert_lacks!(terminal.sees("claude: interrupted"), "<C-c> stop");
}
