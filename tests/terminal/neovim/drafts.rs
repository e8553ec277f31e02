//! Reviewing a draft, sending it back and landing it.

use std::path::Path;

use crate::headless::quoted;
use crate::support::*;

on_each_neovim!(
    a_draft_lands_all_but_one_hunk_beside_the_users_own_edit,
    a_draft_is_tried_sent_back_with_comments_and_discarded,
    a_decision_on_a_file_can_be_changed_until_the_draft_lands,
    a_rename_is_one_entry_and_every_kind_of_change_is_decided_where_it_is_shown,
    a_prompt_takes_the_comments_and_the_typing_of_a_draft_along,
    a_draft_waits_after_quitting_with_its_comments_and_the_last_typing,
    closing_a_result_goes_back_to_the_same_file_of_the_list,
    a_page_closes_back_to_the_list_where_the_quick_keys_open_a_file,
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
    assert_has!(editor.sees("draft file 2 of 5"), "b.txt", "1 hunk");
    assert_eq!(editor.string("T.text(0)"), lines(&[2, 9]));
    editor.keys("A, amended<Esc>");
    assert!(world.files(".") == before);

    editor.run("draft");
    assert_has!(editor.sees("has finished a draft"), "✓ M a.txt  +1 -1", "5 files (+5 -5)");
    editor.keys("\\A");
    editor.choose("Save");
    editor.is_told("Approved");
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
    editor.run("revise");
    editor.answer("");
    editor.is_told("Say what the agent should change");
    assert_eq!(editor.lua("require('countersign').status().conversations[1].turns"), 1);

    editor.run("review");
    editor.sees("has finished a draft");
    editor.keys("<CR>");
    editor.sees("\\A Approve, and land the draft · \\R Reject, and discard the draft");
    editor.run("comment Shout on line 7 too");
    editor.sees("◂ Shout on line 7 too");
    editor.run("draft");
    editor.sees("has finished a draft");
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

/// Has the agent run a command in a draft, and opens the draft's list.
fn with_draft<'a>(world: &'a World, nvim: &Path, command: &str) -> Neovim<'a> {
    let editor = in_draft_mode(world, nvim, NOTES);
    editor.propose([bash(command)]);
    editor.finish_turn(1);
    editor.run("review");
    editor.sees("has finished a draft");
    editor
}

fn a_decision_on_a_file_can_be_changed_until_the_draft_lands(world: &World, nvim: &Path) {
    FILES[..3].iter().for_each(|file| world.write(file, lines(&[])));
    let editor = with_draft(world, nvim, "sed -i 's/line 2$/LINE 2/' *.txt");
    editor.keys("<CR>");
    editor.sees("draft file 1 of 3");
    editor.run("reject By mistake");
    editor.sees("draft file 2 of 3");
    editor.keys("A, amended<Esc>\\A");
    editor.sees("draft file 3 of 3");
    editor.keys("[f");
    editor.sees("This file is accepted");
    editor.run("reset");
    editor.wait(&format!("T.text(0) == {}", quoted(&lines(&[2]))));
    assert_lacks!(editor.string("T.page()"), "This file is");

    editor.run("draft");
    assert_has!(editor.sees("✗ M a.txt  rejected: will not land"), "Draft of 2 files", "? M b.txt");
    editor.keys("<CR>");
    editor.sees("This file is rejected");
    editor.run("reopen");
    editor.wait(&format!("T.text(0) == {}", quoted(&lines(&[2]))));
    editor.run("draft");
    editor.sees("Draft of 3 files");
    editor.keys("\\A");
    editor.is_told("Approved");
    FILES[..3].iter().for_each(|file| assert_eq!(world.read(file), lines(&[2])));
}

fn a_rename_is_one_entry_and_every_kind_of_change_is_decided_where_it_is_shown(
    world: &World,
    nvim: &Path,
) {
    world.write("gone.txt", "to be deleted\n");
    world.write("old.txt", lines(&[]));
    let command = "rm gone.txt; mv old.txt new.txt; mkdir pkg; echo x > pkg/__init__.py 2>&1";
    let editor = with_draft(world, nvim, command);
    let page = editor.sees("R old.txt → new.txt");
    assert_has!(page, "Draft of 3 files", "D gone.txt", "A pkg/__init__.py", command);
    assert_eq!(
        page.lines().filter(|line| line.contains("gone.txt") && !line.contains("rm ")).count(),
        1,
        "{page}"
    );
    assert_eq!(editor.lua("{ vim.bo.syntax, vim.bo.filetype }"), json!(["", ""]));

    editor.keys("j\\a");
    editor.sees("✓ R old.txt");
    editor.keys("\\u");
    editor.sees("? R old.txt");
    editor.keys("<CR>");
    editor.sees("Renamed to new.txt");
    editor.keys("\\r");
    editor.sees("Delete gone.txt");
    editor.keys("\\a");
    editor.sees("Create pkg/__init__.py");
    editor.keys("\\a");
    editor.is_told("the draft is settled");
    assert_eq!(world.read("old.txt"), lines(&[]));
    assert!(!world.exists("new.txt") && !world.exists("gone.txt"));
    assert_eq!(world.read("pkg/__init__.py"), "x\n");
}

fn a_prompt_takes_the_comments_and_the_typing_of_a_draft_along(world: &World, nvim: &Path) {
    world.write(NOTES, lines(&[]));
    let editor = with_draft(world, nvim, "sed -i 's/line 2$/LINE 2/' notes.txt");
    editor.keys("<CR>");
    editor.sees("draft file 1 of 1");
    editor.run("comment Too loud");
    editor.sees("◂ Too loud");
    editor.keys("A, amended<Esc>:Countersign ask Go on<CR>");
    editor.finish_turn(2);
    assert_has!(world.model.told(), "Go on", "Too loud", "LINE 2, amended");

    editor.wait("vim.bo.modifiable and not T.page():find('No longer pending')");
    editor.keys("A twice<Esc>:tabclose<CR>:Countersign run grep LINE notes.txt<CR>");
    assert_has!(editor.sees("Exit status 0"), "\nLINE 2, amended twice\n");
    editor.keys("q");
    editor.run("draft");
    editor.sees("has finished a draft");
    editor.keys("\\A");
    editor.is_told("Approved");
    assert_has!(world.read(NOTES), "LINE 2, amended twice\n");
}

fn a_draft_waits_after_quitting_with_its_comments_and_the_last_typing(world: &World, nvim: &Path) {
    world.write(NOTES, lines(&[]));
    let with_plugin = Terminal::neovim(world, (100, 30), nvim, NOTES);
    world.model.script([bash("sed -i 's/line 2$/LINE 2/' notes.txt")]);
    with_plugin.types(":lua require('countersign').setup({ mode = 'draft' })\n");
    with_plugin.types(":Countersign ask go\n");
    with_plugin.sees("1 waiting");
    with_plugin.types(":Countersign review\n");
    with_plugin.sees("has finished a draft");
    with_plugin.types("\n");
    with_plugin.sees("draft file 1 of 1");
    with_plugin.types(":Countersign comment Too loud\n");
    with_plugin.sees("◂ Too loud");
    let processes = with_plugin.processes();
    with_plugin.types("A, amended\u{1c}\u{e}:qall\n");
    process::wait_until_ended(&processes);

    let editor = Neovim::start(world, nvim, &[]);
    editor.run("review");
    editor.sees("has finished a draft");
    assert_lacks!(editor.lua("T.messages"), "Nothing is waiting");
    editor.keys("<CR>");
    assert_has!(editor.sees("@2 ◂ Too loud"), "LINE 2, amended");
    editor.keys("\\A");
    editor.is_told("the draft is settled");
    assert_has!(world.read(NOTES), "LINE 2, amended\n");
}

#[test]
fn a_large_draft_is_kept_whole_and_in_order_from_partial_statuses() {
    let world = World::new();
    let command = "mkdir many; for n in $(seq 1000 2999); do echo $n > many/$n.txt; done";
    let editor = with_draft(&world, &tools::nvim(), command);
    editor.wait_for_pending(2001);
    editor.lua(
        "local server = require('countersign.server')
         local request = server.try_request
         T.asked = {}
         function server.try_request(method, params)
           table.insert(T.asked, method)
           return request(method, params)
         end",
    );
    editor.keys("j\\rj\\a");
    editor.sees("✗ A many/1001.txt");
    editor.wait_for_pending(1999);
    editor.keys("k\\u");
    editor.wait_for_pending(2000);
    let paths = "local status = require('countersign').status()
                 return vim.tbl_map(function(file) return file.edit.path end,
                   { status.approvals[1], status.approvals[2], status.approvals[3], status.decided[1] })";
    let expected = [1000, 1001, 1003, 1002].map(|name| format!("many/{name}.txt"));
    assert_eq!(editor.lua(paths), json!(expected));
    assert_lacks!(editor.lua("T.asked"), "countersign/status");
    editor.run("draft");
    editor.sees("has finished a draft");
    editor.run("reject");
    editor.wait_for_pending(0);
    assert_eq!(editor.lua("#require('countersign').status().decided"), 0);
}

fn closing_a_result_goes_back_to_the_same_file_of_the_list(world: &World, nvim: &Path) {
    world.write(NOTES, lines(&[]));
    let editor = with_draft(world, nvim, "echo a > a.txt; echo b > b.txt");
    editor.keys("j\\x");
    editor.answer("echo first > 0.txt");
    editor.sees("Exit status 0");
    editor.keys("q");
    editor.sees("A 0.txt");
    editor.wait("vim.fn.getline('.'):find('A b.txt')");
}

fn a_page_closes_back_to_the_list_where_the_quick_keys_open_a_file(world: &World, nvim: &Path) {
    world.write(NOTES, lines(&[]));
    world.commit();
    let editor = with_draft(world, nvim, "echo a > a.txt; git add -A; git commit -qm 'Add a'");
    editor.keys("\\g");
    editor.sees("+++ b/a.txt");
    editor.keys("q");
    assert_has!(editor.sees("has finished a draft"), "--- notes.txt");
    assert_lacks!(editor.lua("T.buffer_names()"), "commits-");
    editor.keys("<M-y>");
    editor.sees("draft file 1 of 1");
    assert!(!world.exists("a.txt"));
}
