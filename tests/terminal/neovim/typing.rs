//! What the user types in a review: amendments, comments and reasons.

use std::path::Path;

use crate::headless::quoted;
use crate::support::*;

on_each_neovim!(
    typing_is_sent_after_a_pause_without_touching_the_cursor_or_the_undo_history,
    a_comment_follows_its_line_when_an_earlier_hunk_is_rejected,
    label_and_text_agree_when_a_rejection_is_undone_or_reopened,
    work_on_an_approval_that_expires_comes_back_with_the_proposal,
    a_reason_or_a_comment_outlasts_its_request,
    typing_that_the_server_refuses_is_never_approved_or_lost,
);

fn typing_is_sent_after_a_pause_without_touching_the_cursor_or_the_undo_history(
    world: &World,
    nvim: &Path,
) {
    let editor = Neovim::with_proposal(world, nvim, &[2]);
    editor.review();
    editor.keys("zR21Goone");
    editor.sees("2 hunks");
    editor.keys("<CR>two");
    editor.sees("(+3 -1)");
    let state = "{ vim.fn.mode(), vim.fn.line('.'), vim.fn.col('.'), vim.bo.modified }";
    editor.wait("not vim.bo.modified");
    assert_eq!(editor.lua(state), json!(["i", 23, 4, false]));
    editor.keys("<Esc>u");
    assert_eq!(editor.string("T.text(0)"), lines(&[2]));
    editor.sees("1 hunk");
    assert_eq!(world.read(NOTES), lines(&[]));
}

fn a_comment_follows_its_line_when_an_earlier_hunk_is_rejected(world: &World, nvim: &Path) {
    world.write(NOTES, lines(&[]));
    let editor = Neovim::start(world, nvim, &[NOTES]);
    let proposed = lines(&[20]).replace("line 2\n", "line 2\none\ntwo\n");
    editor.propose([read(NOTES), write(NOTES, &proposed)]);
    editor.review();
    editor.keys("23G\\c");
    editor.answer("Why so loud?");
    editor.sees("@22 ◂ Why so loud?");
    editor.keys("4G\\r");
    assert_has!(editor.sees("@20 ◂ Why so loud?"), "Line 21: Why so loud?");
    editor.keys("\\A");
    wait_until_told(world, &["Why so loud?"]);
    assert_has!(world.model.told().to_lowercase(), "line 21");
}

fn label_and_text_agree_when_a_rejection_is_undone_or_reopened(world: &World, nvim: &Path) {
    let editor = Neovim::with_proposal(world, nvim, &[2, 14]);
    editor.review();
    for take_back in ["u", "3G\\u"] {
        editor.keys("3G\\r");
        editor.sees("1/2 rejected");
        assert_eq!(editor.string("T.text(0)"), lines(&[14]));
        editor.keys(take_back);
        editor.wait("not T.page():find('rejected')");
        assert_eq!(editor.string("T.text(0)"), lines(&[2, 14]));
    }
    editor.keys("3G\\r");
    editor.sees("1/2 rejected");
    editor.keys("u\\A");
    editor.is_told("Approved");
    assert_eq!(world.read(NOTES), lines(&[2, 14]));
}

fn work_on_an_approval_that_expires_comes_back_with_the_proposal(world: &World, nvim: &Path) {
    world.configure("approval_timeout = \"6s\"");
    let editor = Neovim::with_proposal(world, nvim, &[2]);
    editor.review();
    editor.keys("3G\\c");
    editor.answer("Why so loud?");
    editor.sees("◂ Why so loud?");
    editor.keys("3GA mine<Esc>");
    editor.finish_turn(1);
    editor.keys(":q<CR>");
    editor.wait("vim.fn.tabpagenr('$') == 1");

    world.configure("");
    editor.propose([read(NOTES), write(NOTES, &lines(&[2]))]);
    assert_has!(world.model.told(), " mine", "Why so loud?");
    editor.review();
    editor.sees("◂ Why so loud?");
    editor.keys("\\A");
    editor.is_told("Approved");
    assert_has!(world.read(NOTES), " mine\n");
}

fn a_reason_or_a_comment_outlasts_its_request(world: &World, nvim: &Path) {
    world.write(NOTES, lines(&[]));
    let editor = Neovim::start(world, nvim, &[NOTES]);
    for (turn, key) in [(1, "\\R"), (2, "\\c")] {
        editor.propose([read(NOTES), write(NOTES, &lines(&[turn]))]);
        editor.review();
        editor.keys(key);
        editor.wait("T.dialog ~= nil");
        editor.run("interrupt");
        editor.finish_turn(turn);
        editor.answer("A long thought");
        editor.is_told("This was not sent: A long thought");
        editor.keys(":q<CR>");
        editor.wait("vim.fn.tabpagenr('$') == 1");
    }
}

fn typing_that_the_server_refuses_is_never_approved_or_lost(world: &World, nvim: &Path) {
    world.write(NOTES, lines(&[]));
    let editor = Neovim::start(world, nvim, &[]);
    editor.lua("require('countersign').setup({ mode = 'draft' })");
    editor.propose([bash("rm notes.txt")]);
    editor.finish_turn(1);
    editor.run("review");
    editor.sees("D notes.txt");
    editor.keys("<CR>");
    editor.sees("Deleted");
    editor.keys("iMy text<Esc>\\A");
    editor.is_told("cannot be amended");
    assert_eq!(world.read(NOTES), lines(&[]));
    editor.keys("\\U");
    editor.wait(&format!("T.text(0) == {} and vim.bo.modifiable", quoted("\n")));
    editor.keys("iMy text<Esc>");
    editor.run("reject");
    let told = editor.is_told("Your text is in buffer ");
    let buffer: String = told.rsplit("buffer ").next().unwrap().split('.').take(1).collect();
    assert_eq!(editor.string(&format!("T.text({buffer})")), "My text\n");
}
