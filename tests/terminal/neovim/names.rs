//! Files whose names or text are not UTF-8, or not plain. macOS allows only UTF-8 in names.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::support::*;

on_each_neovim!(
    a_draft_of_odd_names_is_reviewed_landed_and_undone_by_file,
    a_buffer_that_is_not_utf8_is_opened_and_its_unsaved_typing_is_known,
    an_amendment_that_is_not_utf8_is_refused,
    a_workspace_whose_path_is_not_utf8_is_refused_in_words,
);

fn a_draft_of_odd_names_is_reviewed_landed_and_undone_by_file(world: &World, nvim: &Path) {
    let names = [&b"caf\xe8.txt"[..], b"caf\xe9.txt", b"two\nlines %41#? "].map(OsStr::from_bytes);
    names.iter().for_each(|name| world.write(name, "old\n"));
    let editor = Neovim::start(world, nvim, &[]);
    editor.lua("require('countersign').setup({ mode = 'draft' })");
    editor.lua(r"vim.cmd.edit('caf\233.txt')");
    editor.propose([bash("sed -i s/old/new/ ./*")]);
    editor.finish_turn(1);
    editor.wait("#vim.diagnostic.get(0) == 1");

    editor.run("changes draft");
    editor.wait("#vim.fn.getqflist() == 3");
    editor.keys(":cclose<CR>1<C-w>w");
    editor.run("draft");
    assert_has!(
        editor.sees("has finished a draft"),
        r"M caf\xE8.txt",
        r"M caf\xE9.txt",
        "M two⟨U+000A⟩lines %41#?⟨U+0020⟩"
    );
    editor.keys("<CR>");
    assert_has!(editor.sees("draft file 1 of 3"), r"caf\xE8.txt");
    editor.keys("\\r");
    assert_has!(editor.sees("draft file 2 of 3"), r"caf\xE9.txt");
    editor.run("draft");
    editor.sees("has finished a draft");
    editor.keys("\\A");
    editor.is_told("Approved");
    assert_eq!(names.map(|name| world.read(name)), ["old\n", "new\n", "new\n"]);
    editor.wait(r"vim.fn.bufname() == 'caf\233.txt' and vim.fn.getline(1) == 'new'");

    editor.run("undo file");
    editor.wait("vim.fn.getline(1) == 'old'");
    assert_eq!(names.map(|name| world.read(name)), ["old\n", "old\n", "new\n"]);
}

fn a_buffer_that_is_not_utf8_is_opened_and_its_unsaved_typing_is_known(world: &World, nvim: &Path) {
    world.write(OsStr::from_bytes(b"caf\xe9.txt"), b"caf\xe9 \xc0\x80 \xed\xa0\x80 \0\n");
    let editor = Neovim::with_proposal(world, nvim, &[20]);
    editor.lua(r"vim.cmd('split ++bin caf\233.txt | close')");
    editor.lua(r"vim.fn.setline(1, 'caf\233 é 日 🙂')");
    editor.review();
    assert_has!(editor.sees("unsaved changes"), "caf\u{fffd} é 日 🙂");
}

fn an_amendment_that_is_not_utf8_is_refused(world: &World, nvim: &Path) {
    let editor = Neovim::with_proposal(world, nvim, &[2]);
    editor.review();
    editor.lua(r"vim.fn.setline(1, 'caf\233')");
    editor.keys("\\A");
    editor.is_told("not UTF-8");
    assert_eq!(world.read(NOTES), lines(&[]));
}

fn a_workspace_whose_path_is_not_utf8_is_refused_in_words(world: &World, nvim: &Path) {
    world.write(OsStr::from_bytes(b"caf\xe9/notes.txt"), "text\n");
    let editor = Neovim::start(world, nvim, &[]);
    editor.lua(r"vim.cmd.cd('caf\233')");
    editor.run("ask go");
    editor.is_told("its path is not UTF-8");
}
