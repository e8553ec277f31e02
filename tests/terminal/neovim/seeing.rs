//! Seeing and steering a turn, with real keys in a terminal of 80 columns.

use std::path::Path;

use countersign_tests::model::subagent;

use crate::support::*;

on_each_neovim!(
    notes_output_and_the_background_are_in_view_and_can_be_stopped,
    quitting_asks_and_an_unsent_prompt_comes_back_with_its_conversation,
    a_turn_that_ends_without_focus_has_the_terminal_notify,
    a_folder_is_taken_in_and_a_held_hook_is_reviewed,
    a_project_is_trusted_and_rules_are_imported,
    a_retry_and_a_prompt_that_was_left_waiting_are_told,
    an_offer_that_the_next_request_replaced_comes_back_after_the_turn,
    a_file_that_the_model_names_or_links_to_opens,
    a_file_opens_by_the_end_of_its_path_or_from_a_traceback,
);

/// Has each decision lead back to the user's own window.
fn review_one_at_a_time(neovim: &Terminal) {
    neovim.types(":lua require('countersign').setup({ keep_reviewing = false })\n");
}

fn approve(neovim: &Terminal, title: &str) {
    neovim.sees(&format!("{title} · waiting for you"));
    neovim.types(":Countersign review\n");
    neovim.sees("asks to run");
    neovim.types("\\A");
    neovim.no_longer_sees("asks to run");
}

fn notes_output_and_the_background_are_in_view_and_can_be_stopped(world: &World, nvim: &Path) {
    world.write(NOTES, lines(&[]));
    world.write("serve", "python3 -u -m http.server --bind 127.0.0.1 0");
    world.write("build", r"seq 20; printf '\033[31mnotes.txt:7: too long\033[0m\n'; sleep 600");
    world.model.script([
        think("The server comes first.")
            .and(tool("Bash", json!({ "command": "sh serve", "run_in_background": true }))),
        bash("sh build"),
        Reply::error(400).sticky(),
    ]);
    let neovim = Terminal::on_notes(world, (80, 60), nvim);
    review_one_at_a_time(&neovim);
    neovim.types(":Countersign ask Build it\n");
    neovim.sees("┊ The server comes first.");
    approve(&neovim, "Run sh serve");
    approve(&neovim, "Run sh build");
    neovim.sees("    notes.txt:7: too long");
    neovim.sees(" s · 15 more lines");
    neovim.types(":Countersign ask Use tabs\n");
    assert_has!(neovim.sees("turn 1 · waiting"), "1 in the background", "withdraw");
    neovim.keep_screen("running");

    neovim.types("\x17j?Use tabs\n\\s");
    neovim.sees("turn 1 · withdrawn");
    neovim.types("?txt:7\n\n");
    neovim.sees("7,1");
    neovim.types("\x17j\\s");
    neovim.sees("■ Run sh build · interrupted");
    neovim.types("G");
    neovim.sees("✗ The turn failed.");
    neovim.keep_screen("failed");
    world.model.clear_script();
    world
        .model
        .script([subagent("the errand"), say("Looked.").and(read(NOTES)).route("the errand")]);
    neovim.types("?turn failed\n\nG");
    assert_has!(neovim.sees("✓ Subagent: Help out"), "│ Looked.", "│ ✓ Read notes.txt");
    neovim.keep_screen("subagent");

    neovim.types(":Countersign running\n");
    neovim.sees("2: Open localhost:");
    neovim.types("3\n");
    neovim.no_longer_sees("1 in the background");
}

fn quitting_asks_and_an_unsent_prompt_comes_back_with_its_conversation(world: &World, nvim: &Path) {
    world.model.script([say("Later.").held()]);
    let neovim = Terminal::on_notes(world, (80, 40), nvim);
    neovim.types(":Countersign ask The first\n");
    neovim.sees("claude: working");
    neovim.types(":Countersign ask\n");
    neovim.sees("-- INSERT");
    neovim.types("half a thought");
    neovim.presses("Escape");
    neovim.types("q:qa\n");
    neovim.sees("A turn is running. End it and quit?");
    neovim.types("s");
    neovim.no_longer_sees("End it and quit?");
    neovim.types(":set statusline=%{v:lua.require'countersign'.statusline()}\n:Countersign new\n");
    neovim.sees("another conversation is working");
    neovim.types(":Countersign ask\n");
    assert_lacks!(neovim.sees("-- INSERT"), "half a thought");
    neovim.presses("Up");
    neovim.sees("The first");
    neovim.presses("Down");
    neovim.no_longer_sees("The first");
    neovim.presses("Escape");
    let processes = neovim.processes();
    neovim.types(":qa\n");
    neovim.sees("End it and quit?");
    neovim.types("q");
    process::wait_until_ended(&processes);
    drop(neovim);

    let neovim = Terminal::on_notes(world, (80, 40), nvim);
    neovim.types(":Countersign resume\n");
    neovim.sees("> The first");
    neovim.types(":Countersign ask\n");
    neovim.sees("half a thought");
}

fn a_turn_that_ends_without_focus_has_the_terminal_notify(world: &World, nvim: &Path) {
    world.model.script([say("Seen."), say("Unseen.").held()]);
    let neovim = Terminal::on_notes(world, (80, 30), nvim);
    let printed = neovim.record();
    neovim.types(":Countersign ask One\n");
    neovim.sees("Seen.");
    neovim.sees("claude: idle");
    neovim.types(":Countersign ask Two\n");
    neovim.sees("claude: working");
    assert_lacks!(printed(), "\x1b]9;C");
    neovim.types("\x1b[O:echo 'a' .. 'way'\n");
    neovim.sees("away");
    world.model.release();
    eventually("a notification", || {
        printed().contains("\x1b]9;Countersign: claude has finished\x07")
    });
}

fn a_folder_is_taken_in_and_a_held_hook_is_reviewed(world: &World, nvim: &Path) {
    world.write(NOTES, "");
    world.write("../lib/a.txt", "one\n");
    world.write("setup", "echo two > ../lib/a.txt; git config core.hooksPath own");
    world.commit();
    world.model.script([say("Ready."), bash("sh setup")]);
    let neovim = Terminal::on_notes(world, (80, 40), nvim);
    review_one_at_a_time(&neovim);
    neovim.types(":Countersign ask Hello\n");
    neovim.sees("Ready.");
    neovim.types(":Countersign include ../lib\n");
    neovim.sees("now takes in");
    neovim.types(":Countersign ask Set up\n");
    approve(&neovim, "Run sh setup");
    neovim.sees("Edit .git/config");
    neovim.types(":Countersign review\n");
    assert_has!(neovim.sees("Proposed"), "hooksPath = own", "held back");
    neovim.keep_screen("held");
    neovim.types("\\A");
    eventually("the setting", || world.read(".git/config").contains("hooksPath"));
    assert_eq!(world.read("../lib/a.txt"), "two\n");
}

fn a_project_is_trusted_and_rules_are_imported(world: &World, nvim: &Path) {
    world.write(NOTES, lines(&[]));
    let hook =
        json!([{ "hooks": [{ "type": "command", "command": "echo Mind the gap >&2; exit 2" }] }]);
    let settings = json!({ "hooks": { "PreToolUse": hook }, "permissions": { "allow": ["Bash(npm test:*)", "Bash"] } });
    world.write(".claude/settings.local.json", settings.to_string());
    world.model.script([bash(&format!("echo {}", "word ".repeat(20))), say("Hello"), bash("ls")]);
    let neovim = Terminal::on_notes(world, (80, 30), nvim);
    neovim.types(":Countersign ask Hi\n");
    neovim.sees(":Countersign import");
    neovim.sees(":Countersign trust");
    neovim.sees("idle");
    for (command, listed, action, done) in [
        ("import", "- allow command `npm test`", "Import 1 rule", "Imported 1 rule"),
        ("trust", "A PreToolUse hook", "Trust this project", "is trusted"),
    ] {
        neovim.types(&format!(":Countersign {command}\n"));
        neovim.sees(listed);
        neovim.keep_screen(command);
        assert_lacks!(neovim.sees(&format!("\\A {action}")), "```", "code action");
        neovim.decides("\\A");
        neovim.sees(done);
    }
    neovim.sees("… · 1 line ▸");
    neovim.types(":Countersign ask Look\n");
    neovim.sees("blocked Bash ls");
    neovim.sees("done");
    neovim.no_longer_sees("working");
    neovim.types(":Countersign continue\n");
    neovim.sees("--resume");
}

fn a_retry_and_a_prompt_that_was_left_waiting_are_told(world: &World, nvim: &Path) {
    world.write(NOTES, "");
    world.model.script([Reply::error(529), say("Never said.").held()]);
    let editor = Neovim::start(world, nvim, &[NOTES]);
    editor.run("ask go");
    editor.is_told("The model service");
    editor.run("ask and then this");
    editor.sees("turn 1 · waiting");
    editor.run("interrupt");
    editor.is_told("The waiting prompt will go with your next one.");
}

fn an_offer_that_the_next_request_replaced_comes_back_after_the_turn(world: &World, nvim: &Path) {
    let replies = [bash("mkdir ~/outside"), bash("touch next"), say("That is all.").held()];
    let terminal = Terminal::in_turn(world, (130, 40), nvim, replies);
    terminal.reviews("│ mkdir");
    terminal.decides("\\A");
    terminal.sees("│ touch next");
    terminal.decides("\\A");
    terminal.sees("Decided: Run touch next");
    world.model.release();
    terminal.sees("palette: Run outside the sandbox");
}

fn a_file_that_the_model_names_or_links_to_opens(world: &World, nvim: &Path) {
    world.write("docs/guide.md", lines(&[]));
    world.write(NOTES, "");
    world.model.script([say("See [guide.md:4](docs/guide.md#L4), and **`notes.txt`**.")]);
    let editor = Neovim::start(world, nvim, &[]);
    editor.run("ask go");
    editor.sees("notes.txt");
    editor.keys("<C-w>l?guide<CR><CR>");
    editor.wait("vim.fn.expand('%:.') == 'docs/guide.md' and vim.fn.line('.') == 4");
    editor.keys("<C-w>l/notes<CR><CR>");
    editor.wait("vim.fn.expand('%:.') == 'notes.txt'");
}

fn a_file_opens_by_the_end_of_its_path_or_from_a_traceback(world: &World, nvim: &Path) {
    for name in ["src/cart.py", "src/my_cart.py", "src/util.py", "tests/util.py"] {
        world.write(name, lines(&[]));
    }
    let frame = format!("  File \"{}\", line 9, in total", world.path("src/util.py").display());
    world.model.script([say(&format!("See `cart.py:4` and util.py:6.\n\n{frame}"))]);
    let editor = Neovim::start(world, nvim, &[]);
    editor.run("ask go");
    editor.sees("in total");
    let is_at = |place: &str| {
        editor.wait(&format!("vim.fn.expand('%:.') .. ':' .. vim.fn.line('.') == '{place}'"));
    };
    editor.keys("<C-w>l?cart<CR><CR>");
    is_at("src/cart.py:4");
    editor.keys("<C-w>l/util<CR><CR>");
    editor.choose("tests/util.py");
    is_at("tests/util.py:6");
    editor.keys("<C-w>l/in total<CR><CR>");
    is_at("src/util.py:9");
}
