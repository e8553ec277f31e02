//! What a user of Vim or of plain `claude` does without thinking.

use std::path::Path;

use crate::headless::quoted;
use crate::support::*;

on_each_neovim!(
    writing_the_prompt_sends_it,
    no_other_write_sends_the_prompt,
    a_dropped_image_is_attached,
    a_double_click_opens_and_closes_a_fold,
    an_offer_comes_first_in_the_palette,
    a_session_file_brings_back_no_empty_transcript,
    the_keys_for_yes_and_no_decide_a_preview,
    the_transcript_outlasts_a_quit_that_is_called_off,
);

fn writing_the_prompt_sends_it(world: &World, nvim: &Path) {
    world.write(NOTES, "");
    let editor = Neovim::start(world, nvim, &[NOTES]);
    for (turn, command) in [(1, "w"), (2, "wq"), (3, "x")] {
        world.model.script([say("Noted.")]);
        editor.run("ask");
        editor.keys(&format!("Sent by {command}.<Esc>:{command}<CR>"));
        wait_until_told(world, &[&format!("Sent by {command}.")]);
        editor.finish_turn(turn);
        editor.wait("vim.fn.bufname() == 'notes.txt' and vim.fn.winnr('$') == 2");
    }
}

fn no_other_write_sends_the_prompt(world: &World, nvim: &Path) {
    world.model.script([say("Noted.")]);
    let editor = Neovim::start(world, nvim, &[]);
    editor.run("ask");
    editor.keys("Half<Esc>:wall<CR>:w copy.txt<CR>");
    editor.lua("vim.cmd('silent! write') vim.v.errmsg = ''");
    editor.keys(":q<CR>");
    editor.run("ask");
    editor.keys(" and whole<C-s>");
    wait_until_told(world, &["Half and whole"]);
    editor.finish_turn(1);
    assert_eq!(world.read("copy.txt"), "Half\n");
}

fn a_dropped_image_is_attached(world: &World, nvim: &Path) {
    let image = std::fs::read(tools::repository().join("docs/images/neovim.png")).unwrap();
    for name in ["shot 1.png", "shot 2.PNG", "../outside.png"] {
        world.write(name, &image);
    }
    world.model.script([say("I see.")]);
    let editor = Neovim::start(world, nvim, &[]);
    editor.run("ask");
    let (project, root) = (world.project.display(), world.root.display());
    let dropped = format!(
        "'{project}/shot 1.png' {project}/shot\\ 2.PNG, \"{project}/shot 1.png\" /gone.png {root}/outside.png"
    );
    editor.lua(&format!("vim.api.nvim_paste({}, false, -1)", quoted(&dropped)));
    editor.keys(" ");
    assert_lacks!(editor.sees("+ shot 2.PNG"), "withheld");
    editor.keys("<C-s>");
    editor.finish_turn(1);
    assert_has!(editor.sees("I see."), "> + shot 1.png", "> + shot 2.PNG");
    assert_eq!(world.model.loop_requests()[0].body.to_string().matches("image/png").count(), 3);
}

fn a_double_click_opens_and_closes_a_fold(world: &World, nvim: &Path) {
    world.write(NOTES, lines(&[]));
    world.write("own.txt", "");
    world.model.script([read(NOTES), say("That is all.")]);
    let terminal = Terminal::neovim(world, (130, 50), nvim, "own.txt");
    terminal.types(":Countersign ask go\n");
    let screen = terminal.sees("That is all.");
    let double_click = |text: &str, screen: &str| {
        let row = screen.lines().position(|line| line.contains(text)).unwrap() + 1;
        // `decides` would not wait out 'mousetime', within which a click counts as a third.
        std::thread::sleep(std::time::Duration::from_millis(600));
        terminal.types(&format!("\x1b[<0;85;{row}M\x1b[<0;85;{row}m").repeat(2));
    };
    double_click("lines ▸", &screen);
    double_click("lines ▸", &terminal.sees("line 29"));
    double_click("That is all.", &terminal.no_longer_sees("line 29"));
    terminal.sees("-- VISUAL --");
}

fn an_offer_comes_first_in_the_palette(world: &World, nvim: &Path) {
    let editor =
        Neovim::with_approved_command(world, nvim, [bash("mkdir ~/outside"), say("That failed.")]);
    editor.is_told("In the :Countersign palette");
    editor.run("");
    editor.wait("T.dialog ~= nil");
    assert_has!(editor.string("T.dialog.labels[1]"), "(notice)");
}

fn a_session_file_brings_back_no_empty_transcript(world: &World, nvim: &Path) {
    let editor = Neovim::with_proposal(world, nvim, &[2]);
    editor.review();
    editor.lua("vim.cmd.mksession('../layout.vim')");
    drop(editor);

    let editor = Neovim::start(world, nvim, &[]);
    editor.lua("vim.cmd.source('../layout.vim')");
    editor.wait("#vim.api.nvim_list_wins() == 1 and vim.fn.expand('%:t') == 'notes.txt'");
    assert_lacks!(editor.lua("T.buffer_names()"), "countersign://");
}

fn the_keys_for_yes_and_no_decide_a_preview(world: &World, nvim: &Path) {
    let editor = Neovim::with_proposal(world, nvim, &[2, 14]);
    editor.run("preview");
    editor.sees("1/2 undecided");
    editor.keys("<M-n>");
    editor.sees("1/2 rejected");
    editor.wait("vim.fn.line('.') == 15");
    editor.keys("<M-y>");
    editor.wait_for_buffer(NOTES, &lines(&[14]));
}

fn the_transcript_outlasts_a_quit_that_is_called_off(world: &World, nvim: &Path) {
    let terminal = Terminal::in_turn(world, (130, 30), nvim, [bash("touch made")]);
    terminal.sees("1 waiting");
    let processes = terminal.processes();
    terminal.types(":q\n");
    terminal.sees("End it and quit?");
    terminal.types("s");
    terminal.no_longer_sees("End it and quit?");
    terminal.sees("waiting for you");
    terminal.types(":q\n");
    terminal.sees("End it and quit?");
    terminal.types("q");
    process::wait_until_ended(&processes);
}
