//! A draft's commits, tests, terminal and follow-up, with real keys in a terminal of 80 columns.

use std::path::Path;

use crate::support::*;

on_each_neovim!(a_draft_is_tried_in_a_terminal_and_lands_as_one_commit_with_what_it_installed);

fn a_draft_is_tried_in_a_terminal_and_lands_as_one_commit_with_what_it_installed(
    world: &World,
    nvim: &Path,
) {
    world.write(NOTES, lines(&[]));
    world.write(".gitignore", "node_modules\n");
    world.write("test.sh", "echo Saw *.txt\n");
    world.commit();
    world.configure("default_mode = \"draft\"");
    let work = "mkdir node_modules && touch node_modules/left && echo a > a.txt && echo b > b.txt";
    world.model.script([
        bash(work),
        bash("sh test.sh && git switch -qc feature && git add -A && git commit -qm 'Add two'"),
    ]);
    let neovim = Terminal::neovim(world, (80, 44), nvim, NOTES);
    neovim.types(":Countersign ask Add them\n");
    neovim.sees("Draft of 2 files");
    neovim.types(":Countersign commits\n");
    neovim.sees("+++ b/a.txt");

    neovim.types(":Countersign terminal\n");
    neovim.sees("This shell is inside the draft");
    // The transcript and a page's random name share the screen, so each wait is for text that only the shell prints.
    neovim.types("sh -c 'echo up $((6 * 7)); sleep 600'\n");
    neovim.sees("up 42");
    neovim.presses("C-c");
    neovim.sees("^C");
    neovim.types("tty > /dev/null && echo named $((6 * 8))\n");
    neovim.sees("named 48");
    neovim.types("echo c > c.txt; stty size; echo has $(ls node_modules)\n");
    assert_has!(neovim.sees("has left"), " 80");
    neovim.keep_screen("draft-terminal");
    neovim.types("exit\n");
    neovim.sees("Draft of 3 files");
    assert!(!world.exists("c.txt"));

    neovim.types(":Countersign draft\n");
    assert_has!(neovim.sees("with 1 commit on the new branch feature"), "Add two", "asked to run:");
    neovim.keep_screen("draft-commits");
    neovim.types("j\\r");
    neovim.sees("as one commit");
    neovim.types("\\T");
    assert_has!(neovim.sees("Saw a.txt c.txt notes.txt"), "Ran its tests", "q back");
    neovim.types("q");
    neovim.sees("exactly what will land");
    neovim.types("\\A");
    neovim.sees("The commit's message: Add two");
    neovim.types("\x17one\n");
    neovim.sees("node_modules/left · waiting");
    neovim.types(":Countersign review\n");
    neovim.sees("Countersign asks to run");
    neovim.types("\\A");
    eventually("the follow-up", || world.exists("node_modules/left"));
    assert_eq!(
        world.shell("git status -sb; git log -1 --format=%s --name-only"),
        "## feature\n?? c.txt\nAdd one\n\na.txt\n"
    );
}
