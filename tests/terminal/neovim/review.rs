//! Reviewing an edit in its diff tab and inline.

use std::path::Path;

use crate::support::*;

on_each_neovim!(
    hunks_are_decided_one_by_one_and_the_users_own_diff_windows_are_untouched,
    saving_and_closing_leave_it_pending_and_the_amendment_lands_on_approval,
    a_rejected_new_file_leaves_nothing_and_an_odd_name_works_from_mention_to_undo,
    a_proposal_that_goes_away_turns_read_only_under_the_cursor,
    an_amendment_is_previewed_and_outlasts_its_approval,
    a_request_that_came_while_approve_was_typed_is_opened_instead,
    the_inline_preview_decides_hunks_without_touching_the_buffer,
);

fn hunks_are_decided_one_by_one_and_the_users_own_diff_windows_are_untouched(
    world: &World,
    nvim: &Path,
) {
    world.write("other.txt", "other\n");
    let editor = Neovim::with_proposal(world, nvim, &[2, 14, 26]);
    editor.keys(":vertical diffsplit other.txt<CR>:vertical resize 30<CR>:tabnew<CR>gT");
    let own = "{ T.layout(), vim.wo.diff, vim.wo.foldmethod, vim.o.scrollopt, vim.o.diffopt }";
    let before = editor.lua(own);

    editor.review();
    assert_has!(editor.sees("3 hunks"), "\\a accept hunk", "\\A approve", "notes.txt");
    assert_eq!(
        editor.lua("{ vim.wo.diff, vim.bo.filetype, vim.fn.line('.') }"),
        json!([true, "text", 3])
    );
    editor.keys("\\a");
    editor.wait("vim.fn.line('.') == 15");
    editor.run("reject-hunk Too loud there");
    editor.wait("vim.fn.line('.') == 27");
    assert_has!(editor.sees("1 accepted, 1 rejected"), "@2 1/3 accepted", "@14 2/3 rejected");
    assert_eq!(editor.string("T.text(0)"), lines(&[2, 26]));
    assert_eq!(world.read(NOTES), lines(&[]));

    editor.keys("gg\\a");
    editor.is_told("not on a hunk");
    editor.keys("27G\\a");
    editor.is_told("Approved");
    assert_eq!(world.read(NOTES), lines(&[2, 26]));
    editor.finish_turn(1);
    assert_eq!(editor.lua(own), before);
    assert_lacks!(editor.lua("T.buffer_names()"), "proposed", "current", "review");
    wait_until_told(world, &["Too loud there", "+LINE 14"]);
}

fn saving_and_closing_leave_it_pending_and_the_amendment_lands_on_approval(
    world: &World,
    nvim: &Path,
) {
    let editor = Neovim::with_proposal(world, nvim, &[2, 14]);
    editor.wait("#vim.diagnostic.get(0) == 2");
    let before = editor.lua("T.layout()");
    editor.keys(":write<CR>");
    for close in [":q<CR>", ":tabclose<CR>", "<C-w>hq", "A,<Esc>:q!<CR>", "A saved<Esc>:wq<CR>"] {
        editor.review();
        editor.keys(close);
        editor.wait("vim.fn.tabpagenr('$') == 1");
        assert_eq!(editor.lua("T.layout()"), before, "after {close}");
        assert_has!(editor.string("require('countersign').statusline()"), "1 waiting");
    }
    assert_eq!(world.read(NOTES), lines(&[]));

    editor.review();
    editor.keys("15GA, typed<Esc>:w copy.txt<CR>");
    editor.is_told("not written to a file");
    editor.keys(":q<CR>");
    editor.wait("vim.fn.tabpagenr('$') == 1");
    editor.review();
    editor.keys("15G\\c");
    editor.answer("Mind the comma");
    editor.sees("@14 ◂ Mind the comma");
    editor.keys("\\A");
    editor.is_told("Approved");

    let amended =
        lines(&[2, 14]).replace("LINE 2\n", "LINE 2, saved\n").replace("LINE 14", "LINE 14, typed");
    assert_eq!(world.read(NOTES), amended);
    assert!(!world.exists("copy.txt"));
    wait_until_told(world, &["+LINE 14, typed", "Mind the comma"]);
}

fn a_rejected_new_file_leaves_nothing_and_an_odd_name_works_from_mention_to_undo(
    world: &World,
    nvim: &Path,
) {
    let path = "[id] é/$HOME %{1+1} #|x.py";
    let editor = Neovim::start(world, nvim, &[]);
    editor.lua("require('countersign').setup({ open_transcript = false })");
    let buffers = editor.lua("T.buffer_names()");
    editor.propose([write(path, "first = 1\n"), write(path, "second = 2")]);
    editor.review();
    assert_has!(editor.sees("No file yet"), path);
    assert_eq!(editor.lua("vim.bo.filetype"), "python");
    editor.keys("\\R");
    editor.answer("Not that one");
    editor.is_told("Rejected");
    wait_until_told(world, &["Not that one"]);
    assert!(!world.exists("[id] é"));

    editor.wait_for_pending(1);
    editor.review();
    assert_has!(editor.sees("second = 2"), "no final newline");
    editor.keys("A2<Esc>\\A");
    editor.finish_turn(1);
    assert_eq!(world.read(path), "second = 22");
    editor.wait(&format!("#T.buffer_names() == {}", buffers.as_array().unwrap().len()));

    editor.run("changes");
    editor.wait("#vim.fn.getqflist() == 1");
    editor.keys("<CR>");
    assert_eq!(editor.string("T.text(0)"), "second = 22\n");
    editor.run("ask");
    editor.keys("See @x.p");
    editor.wait("vim.fn.pumvisible() == 1");
    editor.keys("<C-n><C-y>");
    editor.sees(&format!("+ {path}"));
    editor.keys("<Esc>q");

    editor.run("undo");
    eventually("the undo", || !world.exists(path));
}

fn a_proposal_that_goes_away_turns_read_only_under_the_cursor(world: &World, nvim: &Path) {
    let editor = Neovim::with_proposal(world, nvim, &[2]);
    editor.review();
    editor.keys("A typed<Esc>");
    editor.lua("require('countersign').interrupt()");
    assert_has!(editor.sees("No longer pending"), "LINE 2 typed");
    assert_eq!(editor.lua("vim.bo.modifiable"), false);
    editor.keys(":w<CR>");
    editor.is_told("cannot be saved");
    editor.keys("\\A");
    editor.is_told("no longer pending");
    editor.keys(":q<CR>");
    editor.wait("vim.fn.tabpagenr('$') == 1");
    assert_eq!((world.read(NOTES), editor.buffer(NOTES)), (lines(&[]), lines(&[])));
    assert_lacks!(editor.lua("T.buffer_names()"), "proposed");
}

fn an_amendment_is_previewed_and_outlasts_its_approval(world: &World, nvim: &Path) {
    let editor = Neovim::with_proposal(world, nvim, &[2]);
    editor.review();
    editor.keys("A typed<Esc>");
    editor.run("preview");
    editor.sees("@2 LINE 2 typed");
    editor.run("interrupt");
    editor.finish_turn(1);
    editor.run("ask Go on");
    wait_until_told(world, &["Go on", "LINE 2 typed"]);
}

fn a_request_that_came_while_approve_was_typed_is_opened_instead(world: &World, nvim: &Path) {
    world.model.script([bash("touch made").held()]);
    let editor = Neovim::start(world, nvim, &[]);
    editor.run("ask go");
    editor.keys(":Countersign approve");
    world.model.release();
    editor.wait_for_pending(1);
    editor.keys("<CR>");
    editor.wait("vim.api.nvim_win_get_config(0).relative ~= ''");
    assert!(!world.exists("made"));
    editor.run("approve");
    eventually("the command", || world.exists("made"));
}

fn the_inline_preview_decides_hunks_without_touching_the_buffer(world: &World, nvim: &Path) {
    let editor = Neovim::with_proposal(world, nvim, &[2, 14]);
    editor.keys("<Plug>(countersign-preview)");
    assert_has!(editor.sees("@2 LINE 2"), "@14 LINE 14");
    assert_eq!((editor.buffer(NOTES), editor.lua("vim.bo.modified")), (lines(&[]), json!(false)));

    editor.keys("\\r");
    editor.wait("vim.fn.line('.') == 15");
    assert_lacks!(editor.sees("1/2 rejected"), "@2 LINE 2");
    editor.keys("<Plug>(countersign-accept-hunk)");
    editor.is_told("Approved");
    editor.wait_for_buffer(NOTES, &lines(&[14]));
    assert_lacks!(editor.string("T.page()"), "@14");
    assert_eq!(editor.lua("vim.fn.maparg('\\\\a', 'n')"), "");
}

#[test]
fn a_huge_diff_opens_and_interrupt_still_answers() {
    let numbered = |step: usize| {
        (0..100_000).map(|line| format!("{}\n", line * step % 100_003)).collect::<String>()
    };
    let world = World::new();
    world.write("big.txt", numbered(1));
    let editor = Neovim::start(&world, &tools::nvim(), &["big.txt"]);
    editor.propose([write("big.txt", &numbered(7919))]);
    editor.review();
    assert_eq!(editor.lua("vim.fn.line('$')"), 100_000);
    editor.run("interrupt");
    editor.finish_turn(1);
    assert!(world.read("big.txt") == numbered(1));
}
