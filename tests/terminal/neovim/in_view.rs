//! A command acts on the text and the conversation that the user is looking at.

use std::path::Path;

use crate::support::*;

on_each_neovim!(
    attached_lines_are_sent_as_they_were_selected,
    an_export_is_saved_where_the_user_chooses_and_outlives_its_conversation,
    a_review_names_its_conversation_if_that_is_not_in_view,
);

fn attached_lines_are_sent_as_they_were_selected(world: &World, nvim: &Path) {
    world.write(NOTES, lines(&[]));
    let editor = Neovim::start(world, nvim, &[NOTES]);
    editor.keys("11GVj<Plug>(countersign-attach)");
    editor.is_told("next prompt");
    editor.lua(
        "local lines = { start = 20, ['end'] = 21 }
         require('countersign').ask(nil, { { kind = 'selection', uri = vim.uri_from_bufnr(0), lines = lines } })",
    );
    editor.sees("+ notes.txt:21");
    editor.keys("Explain<Esc>q");
    editor.keys("21Gccrewritten<Esc>gg5Oabove<Esc>");
    editor.run("ask");
    editor.keys("<C-s>");
    editor.finish_turn(1);
    assert_has!(world.model.told(), "notes.txt:16-17", "line 10\nline 11", "line 20");
    assert_lacks!(world.model.told(), "line 5", "line 15", "rewritten");
}

#[test]
fn lines_that_are_not_text_cannot_be_attached() {
    let world = World::new();
    world.write("binary", b"caf\xe9\n");
    let editor = Neovim::start(&world, &tools::nvim(), &[]);
    editor.keys(":edit ++bin binary<CR>V<Plug>(countersign-attach)");
    editor.is_told("not text");
}

fn an_export_is_saved_where_the_user_chooses_and_outlives_its_conversation(
    world: &World,
    nvim: &Path,
) {
    world.write("taken.md", "mine\n");
    let editor = Neovim::start(world, nvim, &[]);
    editor.run("ask Describe the walrus");
    editor.finish_turn(1);
    editor.run("export my\\ talk.md");
    editor.is_told("is saved");
    assert_eq!(editor.string("vim.fn.expand('%:t')"), "my talk.md");
    editor.run("export taken.md");
    editor.choose("Cancel");
    assert_eq!(world.read("taken.md"), "mine\n");
    editor.run("export taken.md");
    editor.choose("Overwrite");
    editor.is_told("is saved");
    editor.run("export");
    editor.is_told("chooses where");
    let by_default = editor.string("vim.fn.expand('%:p')");

    editor.run("new");
    editor.run("export");
    editor.is_told("Nothing has happened");
    editor.run("delete");
    editor.choose("walrus");
    editor.choose("Delete it");
    editor.is_told("is deleted");
    for file in ["my talk.md", "taken.md", &by_default] {
        assert_has!(world.read(file), "Describe the walrus");
    }
}

#[test]
fn with_no_conversation_open_undo_asks_which() {
    let world = World::new();
    world.model.script([write("new.txt", "x\n")]);
    assert!(world.cli(&["run", "--yes", "Make a file"], "").success);
    let editor = Neovim::start(&world, &tools::nvim(), &[]);
    editor.run("undo");
    editor.choose("Make a file");
    eventually("the undo", || !world.exists("new.txt"));
}

#[test]
fn another_conversations_draft_is_not_revised_unseen() {
    let world = World::new();
    let editor = Neovim::start(&world, &tools::nvim(), &[]);
    editor.run("mode draft");
    editor.is_told("The mode is now draft");
    editor.propose([write("new.txt", "x\n")]);
    editor.run("new");
    editor.is_told("A new conversation");
    editor.wait("require('countersign.status').conversation().turns == 0");
    editor.run("revise Start over");
    editor.is_told("This conversation has no draft");
    editor.run("draft");
    editor.sees("new.txt");
}

#[test]
fn the_demo_offers_no_rule_and_the_next_prompt_goes_to_the_real_agent() {
    let world = World::new();
    world.write(NOTES, lines(&[]));
    let terminal = Terminal::neovim(&world, (110, 30), &tools::nvim(), NOTES);
    terminal.types(":Countersign agent demo\n");
    terminal.sees("The agent is now demo");
    terminal.types(":Countersign ask Show me\n");
    terminal.sees("demo asks");
    terminal.types(":Countersign review\n");
    terminal.sees("You approved this line");
    terminal.types("\\m");
    assert_lacks!(terminal.sees("2: Reject"), "Always allow");
    terminal.presses("Escape");
    terminal.no_longer_sees("2: Reject");
    terminal.types(":Countersign interrupt\n");
    terminal.no_longer_sees("1 waiting");
    terminal.types(":tabfirst | tabonly\n");
    terminal.sees("demo: interrupted");

    terminal.types(":Countersign ask Describe the walrus\n");
    terminal.sees("claude: idle");
    wait_until_told(&world, &["Describe the walrus"]);
    terminal.types(":Countersign export\n");
    terminal.sees("chooses where");
    terminal.keep_screen("export");
}

fn a_review_names_its_conversation_if_that_is_not_in_view(world: &World, nvim: &Path) {
    world.write(NOTES, lines(&[]));
    let editor = Neovim::start(world, nvim, &[NOTES]);
    editor.propose([read(NOTES), edit(NOTES, "line 2\n", "LINE 2\n"), bash("touch made")]);
    editor.review();
    assert_lacks!(editor.sees("Proposed"), "From another");
    editor.run("new");
    editor.sees("From another conversation: go");
    editor.keys("\\A");
    assert_has!(editor.sees("asks to run a command"), "From another conversation: go");
}
