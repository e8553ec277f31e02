//! Going back: rewind, fork, and what an undo shows on its way.

use std::path::Path;

use crate::support::*;

on_each_neovim!(commands_rewind_and_fork_and_give_the_prompt_back);

/// Plays a turn in which one call is approved.
fn play(editor: &Neovim, world: &World, (turn, prompt): (usize, &str), call: Reply) {
    world.model.script([call]);
    editor.run(&format!("ask {prompt}"));
    editor.wait_for_pending(1);
    editor.run("review");
    editor.sees("\\R reject");
    editor.run("approve");
    editor.finish_turn(turn);
}

fn commands_rewind_and_fork_and_give_the_prompt_back(world: &World, nvim: &Path) {
    world.write(NOTES, lines(&[]));
    world.write("old", "old\n");
    world.commit();
    let editor = Neovim::start(world, nvim, &[NOTES]);
    play(&editor, world, (1, "Add apple"), write("apple", "x\n"));
    editor.run("attach notes.txt");
    play(&editor, world, (2, "Add banana | %s"), bash("git branch fix; touch banana; rm old"));
    editor.run("changes");
    editor.sees("In git: branch fix created");
    editor.keys(":cclose<CR>");
    editor.run("rewind two");
    editor.is_told("Expected `preview` or a turn's number");

    world.write("old/mine", "in the way\n");
    editor.run("rewind preview 2");
    assert_has!(editor.sees("What a rewind to before turn 2"), "In git: branch fix removed");
    editor.keys("\\A");
    editor.wait("T.dialog and T.dialog.prompt:find('cannot restore old', 1, true)");
    assert!(world.exists("banana"));
    editor.choose("Go on");
    assert_has!(editor.sees("@0 + notes.txt"), "Add banana | %s");
    assert_eq!(world.shell("ls; git branch --list fix"), "apple\nnotes.txt\nold\n");
    editor.keys("<Esc>ccAdd cherry<C-s>");
    editor.finish_turn(3);
    assert_has!(world.model.told(), "Add apple", "Add cherry");
    assert_lacks!(world.model.told(), "banana");
    assert_lacks!(editor.sees("turn 3"), "turn 2\n");

    editor.run("fork");
    editor.choose("Turn 3: Add cherry");
    assert_lacks!(editor.sees("Forked from"), "You · turn 3");
    editor.wait("T.text(0) == 'Add cherry\\n'");
    editor.keys("<Esc>ccAdd damson<C-s>");
    wait_until_told(world, &["Add damson", "Add apple"]);
    assert_lacks!(world.model.told(), "cherry");
}

#[test]
fn a_key_on_a_prompt_rewinds_and_a_large_undo_shows_its_progress() {
    let world = World::new();
    world.write(NOTES, lines(&[]));
    let terminal = Terminal::neovim(&world, (130, 32), &tools::nvim(), NOTES);
    let many = "mkdir many; for n in $(seq 4000); do echo $n > many/$n; done";
    for (word, command) in [("apple", "touch apple"), ("many", many)] {
        world.model.script([bash(command), say(&format!("Added {word}."))]);
        terminal.types(&format!(":Countersign ask Add {word}\n"));
        terminal.sees("waiting for you");
        terminal.types(":Countersign review\n");
        terminal.sees("approve");
        terminal.types("\\A");
        terminal.sees(&format!("Added {word}."));
        terminal.sees("claude: idle");
    }
    terminal.presses("C-w");
    terminal.types("l");
    terminal.sees_twice("\\b rewind");
    terminal.types("\\b");
    terminal.sees("Go back to before turn 2?");
    terminal.keep_screen("rewind-question");
    terminal.types("2\n");
    terminal.sees("Countersign: Writing files");
    terminal.keep_screen("rewind-progress");
    terminal.sees("Ask in project");
    assert_has!(terminal.no_longer_sees("Added many."), "Added apple.");
    terminal.sees("Rewound to before turn 2");
    terminal.types(" more");
    terminal.sees("Add many more");
    terminal.keep_screen("rewound");
    assert_eq!(world.shell("ls"), "apple\nnotes.txt\n");
}
