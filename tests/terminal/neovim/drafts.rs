//! Reviewing a draft, sending it back and landing it.

use std::path::Path;

use crate::support::*;

on_each_neovim!(
    a_draft_lands_all_but_one_hunk_beside_the_users_own_edit,
    a_draft_is_tried_sent_back_with_comments_and_discarded,
);

const FILES: [&str; 5] = ["a.txt", "b.txt", "c.txt", "d.txt", "e.txt"];

fn in_draft_mode<'a>(world: &'a World, nvim: &Path, file: &str) -> Neovim<'a> {
    let editor = Neovim::start(world, nvim, &[file]);
    editor.lua("require('countersign').setup({ mode = 'draft' })");
    editor
}

fn a_draft_lands_all_but_one_hunk_beside_the_users_own_edit(world: &World, nvim: &Path) {
    FILES.iter().for_each(|file| world.write(file, lines(&[])));
    world.write("test.sh", "grep -q 'LINE 2' e.txt\n");
    world.commit();
    let before = world.files(".");
    let editor = in_draft_mode(world, nvim, "b.txt");
    let edits = FILES.map(|file| edit(file, "line 2\n", "LINE 2\n"));
    world.model.script([bash("sh test.sh")].into_iter().chain(edits));
    editor.propose([edit("a.txt", "line 20\n", "LINE 20\n"), bash("sh test.sh")]);
    editor.finish_turn(1);
    let failed: Vec<_> = world.model.tool_results().iter().map(|result| result.is_error).collect();
    assert_eq!(failed, [true, false, false, false, false, false, false, false]);
    assert!(world.files(".") == before);
    assert_eq!(editor.lua("require('countersign').statusline()"), "claude (draft): 1 waiting");

    editor.keys("10GgUU");
    editor.run("changes draft");
    editor.wait("#vim.fn.getqflist() == 5");
    editor.keys(":cclose<CR>1<C-w>w");
    editor.run("review");
    assert_has!(editor.sees("has finished a draft"), "M a.txt  +2 -2", "M e.txt", "sh test.sh");
    editor.keys("<CR>");
    editor.sees("draft file 1 of 5");
    editor.keys("\\a");
    editor.wait("vim.fn.line('.') == 21");
    editor.keys("\\r");
    assert_has!(editor.sees("draft file 1 of 4"), "b.txt", "1 hunk");
    assert_eq!(editor.string("T.text(0)"), lines(&[2, 9]));
    editor.keys("A, amended<Esc>");
    assert!(world.files(".") == before);

    editor.run("draft");
    editor.sees("has finished a draft");
    editor.keys("\\A");
    editor.choose("Save");
    editor.wait_for_pending(0);
    let merged = lines(&[2, 9]).replace("LINE 2\n", "LINE 2, amended\n");
    editor.wait_for_buffer("b.txt", &merged);
    for file in FILES {
        assert_eq!(world.read(file), if file == "b.txt" { merged.clone() } else { lines(&[2]) });
    }
    editor.wait("vim.fn.tabpagenr('$') == 1 and vim.fn.bufname() == 'b.txt'");

    editor.run("undo");
    editor.wait_for_buffer("b.txt", &lines(&[9]));
    assert_eq!(world.read("a.txt"), lines(&[]));
}

fn a_draft_is_tried_sent_back_with_comments_and_discarded(world: &World, nvim: &Path) {
    world.write(NOTES, lines(&[]));
    let editor = in_draft_mode(world, nvim, NOTES);
    editor.propose([edit(NOTES, "line 2\n", "LINE 2\n")]);
    editor.finish_turn(1);
    editor.run("run grep LINE notes.txt; exit 3");
    assert_has!(editor.sees("Exit status 3"), "\nLINE 2\n");
    editor.keys("q");

    editor.run("review");
    editor.sees("has finished a draft");
    editor.keys("<CR>");
    editor.sees("last file");
    editor.run("comment Shout on line 7 too");
    editor.run("draft");
    editor.sees("has finished a draft");
    editor.keys("\\A");
    editor.choose("Cancel");
    world.model.script([edit(NOTES, "line 7\n", "LINE 7\n")]);
    editor.keys("\\v");
    editor.answer("Nearly there");
    editor.finish_turn(2);
    assert_has!(world.model.told(), "Nearly there", "Shout on line 7 too");
    assert_eq!(editor.lua("vim.fn.tabpagenr('$')"), 1);

    editor.wait("T.pending() > 0");
    editor.run("review");
    editor.sees("M notes.txt  +2 -2");
    editor.keys("\\R");
    editor.answer("");
    editor.wait_for_pending(0);
    assert_eq!(world.read(NOTES), lines(&[]));
}
