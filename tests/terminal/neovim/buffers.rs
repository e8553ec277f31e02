//! The user's buffers: unsaved typing, reloads, and taking a turn back.

use std::path::Path;

use crate::support::*;

on_each_neovim!(
    unsaved_typing_is_saved_only_with_consent_and_an_overlap_is_shown,
    an_approved_edit_keeps_the_cursor_marks_undo_history_and_line_endings,
    a_turn_is_listed_previewed_undone_and_redone,
    a_file_that_goes_while_it_is_open_is_told,
    each_conflict_is_marked_where_it_is_until_it_is_resolved,
    an_action_whose_title_says_that_it_saves_asks_nothing_more,
    undo_over_unsaved_typing_saves_it_first,
    a_hidden_buffer_that_is_older_than_its_file_is_not_typing,
    hunks_that_are_one_line_apart_are_decided_in_turn_also_from_another_tab,
);

fn unsaved_typing_is_saved_only_with_consent_and_an_overlap_is_shown(world: &World, nvim: &Path) {
    let editor = Neovim::with_proposal(world, nvim, &[20]);
    editor.keys(":autocmd BufWritePre * call setline(1, 'formatted')<CR>4GgUU");
    editor.review();
    editor.sees("unsaved changes");
    assert_eq!(editor.string("T.text(0)"), lines(&[3, 20]));
    editor.keys("\\A");
    editor.choose("Cancel");
    assert_eq!((world.read(NOTES), editor.buffer(NOTES)), (lines(&[]), lines(&[3])));
    editor.keys("\\a");
    editor.choose("Save");
    editor.is_told("Approved");
    assert_eq!(world.read(NOTES), lines(&[3, 20]));
    editor.wait_for_buffer(NOTES, &lines(&[3, 20]));
    editor.finish_turn(1);

    editor.propose([read(NOTES), edit(NOTES, "line 9\n", "theirs\n")]);
    editor.keys("10Gccmine<Esc>");
    editor.review();
    assert_has!(editor.sees("Conflict"), "<<<<<<<", "mine", "theirs");
    editor.keys("\\A");
    editor.is_told("was not written");
    assert_eq!(world.read(NOTES), lines(&[3, 20]));
    editor.keys(":/^<lt><lt><lt>/,/^>>>/d<CR>Oboth<Esc>\\A");
    editor.choose("Save");
    editor.is_told("Approved");
    editor.wait_for_buffer(NOTES, &lines(&[3, 20]).replace("line 9\n", "both\n"));
}

fn an_approved_edit_keeps_the_cursor_marks_undo_history_and_line_endings(
    world: &World,
    nvim: &Path,
) {
    let saved = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    world.write(NOTES, saved(&lines(&[])));
    let editor = Neovim::start(world, nvim, &["new.txt", NOTES]);
    editor.keys(":set noautoread<CR>:next<CR>30GgUU:w<CR>11Gma21G3|");
    editor.propose([edit(NOTES, "line 2\n", "one\ntwo\nline 2\n"), write("new.txt", "made\n")]);

    editor.wait("#vim.diagnostic.get(0) == 1");
    editor.keys("3G");
    editor.lua("vim.lsp.buf.code_action()");
    editor.keys("21G3|");
    editor.choose("Approve");
    let edited = lines(&[29]).replace("line 2\n", "one\ntwo\nline 2\n");
    editor.wait_for_buffer(NOTES, &edited);
    assert_eq!(world.read(NOTES), saved(&edited));
    let places =
        "{ vim.fn.getline('.'), vim.fn.col('.'), vim.fn.getline(\"'a\"), vim.bo.modified }";
    assert_eq!(editor.lua(places), json!(["line 20", 3, "line 10", false]));
    editor.keys("u");
    assert_eq!(editor.buffer(NOTES), lines(&[29]));
    editor.keys("u");
    assert_eq!(editor.buffer(NOTES), lines(&[]));

    editor.is_told("new.txt");
    editor.run("approve");
    editor.wait_for_buffer("new.txt", "made\n");
}

fn a_turn_is_listed_previewed_undone_and_redone(world: &World, nvim: &Path) {
    world.write(NOTES, lines(&[]));
    let editor = Neovim::start(world, nvim, &[NOTES]);
    editor.propose([bash("sed -i 's/line 7/LINE 7/' notes.txt; echo made > made.txt")]);
    editor.run("approve");
    editor.finish_turn(1);
    editor.wait_for_buffer(NOTES, &lines(&[7]));

    editor.run("diff 1");
    editor.sees("Turn 1 · notes.txt (modified, +1 -1) · file 2 of 2");
    editor.keys("q");
    editor.run("changes");
    assert_has!(editor.sees("notes.txt|8"), "modified, +1 -1", "made.txt|1");
    editor.keys(":cclose<CR>1<C-w>w");
    editor.run("undo preview");
    assert_has!(editor.sees("What undo of turn 1 would do"), "notes.txt (modified");
    editor.keys("]f");
    editor.sees("made.txt (deleted");
    editor.keys("\\a");
    eventually("one file's undo", || !world.exists("made.txt"));
    assert_eq!(world.read(NOTES), lines(&[7]));
    editor.run("redo");
    eventually("the redo", || world.exists("made.txt"));

    editor.keys("8GA, mine<Esc>:w<CR>");
    editor.run("undo");
    editor.choose("Overwrite");
    editor.wait_for_buffer(NOTES, &lines(&[]));
    assert_eq!(editor.lua("vim.fn.tabpagenr('$')"), 1);
}

fn a_file_that_goes_while_it_is_open_is_told(world: &World, nvim: &Path) {
    world.write(NOTES, lines(&[]));
    let editor = Neovim::start(world, nvim, &[NOTES]);
    editor.propose([bash("mv notes.txt moved.txt")]);
    editor.run("approve");
    editor.is_told("Deleted or moved on disk, but still open here: notes.txt");
    assert_eq!(editor.buffer(NOTES), lines(&[]));
}

fn each_conflict_is_marked_where_it_is_until_it_is_resolved(world: &World, nvim: &Path) {
    let editor = Neovim::with_proposal(world, nvim, &[2, 9, 20]);
    editor.keys("10Gccmine 9<Esc>21Gccmine 20<Esc>:w<CR>");
    editor.review();
    let offers = "\\k Keep mine · \\t Take theirs";
    let page = editor.sees(&format!("@9 {offers}"));
    assert_eq!(page.matches(offers).count(), 2, "{page}");
    assert_has!(editor.string("vim.fn.getline('.')"), "<<<<<<<");
    editor.keys("\\k");
    editor.sees(&format!("@20 {offers}"));
    assert_lacks!(editor.string("T.page()"), "@9 \\k");

    editor.keys(":/^=======/d<CR>:g/^<lt><lt><lt>/d<CR>");
    editor.sees("Remove this marker");
    editor.keys("\\A");
    editor.is_told("conflict markers");
    editor.keys("uu");
    editor.sees(&format!("@20 {offers}"));
    editor.run("take-theirs");
    editor.wait("not T.page():find('Conflict')");
    assert_lacks!(editor.string("T.page()"), "Keep mine", "<<<<<<<", ">>>>>>>");
    editor.keys("\\A");
    editor.is_told("Approved");
    assert_eq!(world.read(NOTES), lines(&[2, 20]).replace("line 9\n", "mine 9\n"));
}

fn an_action_whose_title_says_that_it_saves_asks_nothing_more(world: &World, nvim: &Path) {
    let editor = Neovim::with_proposal(world, nvim, &[20]);
    editor.keys("4GgUU");
    editor.review();
    editor.sees("unsaved changes");
    editor.keys("\\m");
    editor.choose("Save and approve");
    editor.is_told("Approved");
    editor.wait_for_buffer(NOTES, &lines(&[3, 20]));
    assert_eq!(world.read(NOTES), lines(&[3, 20]));
}

fn undo_over_unsaved_typing_saves_it_first(world: &World, nvim: &Path) {
    let editor = Neovim::with_proposal(world, nvim, &[2]);
    editor.review();
    editor.keys("\\A");
    editor.finish_turn(1);
    editor.wait_for_buffer(NOTES, &lines(&[2]));
    editor.keys("21GgUU");
    editor.run("undo");
    editor.choose("Save your changes, and overwrite");
    editor.wait_for_buffer(NOTES, &lines(&[20]));
    assert_eq!((world.read(NOTES), editor.lua("vim.bo.modified")), (lines(&[20]), json!(false)));
    editor.keys("26GgUU:w<CR>");
    eventually("the next save", || world.read(NOTES) == lines(&[20, 25]));
}

fn a_hidden_buffer_that_is_older_than_its_file_is_not_typing(world: &World, nvim: &Path) {
    world.write(NOTES, lines(&[]));
    let editor = Neovim::start(world, nvim, &[NOTES]);
    editor.keys(":enew<CR>");
    editor.wait("vim.fn.bufname() == ''");
    world.write(NOTES, lines(&[3]) + "pulled\n");
    editor.propose([read(NOTES), edit(NOTES, "line 20\n", "LINE 20\n")]);
    editor.review();
    editor.keys("\\A");
    editor.is_told("Approved");
    assert_eq!(world.read(NOTES), lines(&[3, 20]) + "pulled\n");
}

fn hunks_that_are_one_line_apart_are_decided_in_turn_also_from_another_tab(
    world: &World,
    nvim: &Path,
) {
    world.write(NOTES, "a\nb\nc\nd\ne\n");
    let editor = Neovim::start(world, nvim, &[NOTES]);
    editor.propose([read(NOTES), write(NOTES, "a\nc\ne\n")]);
    editor.review();
    editor.keys("gT");
    editor.wait("not vim.fn.bufname():find('^countersign:')");
    editor.review();
    editor.keys("\\a");
    editor.wait("vim.fn.line('.') == 3");
    editor.keys("\\r");
    editor.finish_turn(1);
    assert_eq!(world.read(NOTES), "a\nc\nd\ne\n");
}
