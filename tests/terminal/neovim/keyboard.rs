//! Neovim in a terminal, with its own prompts and real keys.

use crate::support::*;

const CART: &str = r#""""A shopping cart."""

TAX = 0.2


def subtotal(items):
    return sum(item.price for item in items)


def total(items):
    return subtotal(items) * (1 + TAX)


def receipt(items):
    lines = [item.name for item in items]
    return "\n".join(lines)
"#;

fn proposed_cart() -> String {
    CART.replace("item.price for", "item.price * item.count for")
        .replace("TAX = 0.2", "TAX = 0.25")
        .replace("[item.name for", "[f\"{item.count} x {item.name}\" for")
}

#[test]
fn a_whole_turn_at_80_columns() {
    whole_turn((80, 24), &tools::oldest_nvim());
}

#[test]
fn tab_completes_a_mention() {
    for nvim in [tools::nvim(), tools::oldest_nvim()] {
        let world = World::new();
        world.write("cart.py", CART);
        let terminal = Terminal::neovim(&world, (80, 24), &nvim, "cart.py");
        terminal.types(":Countersign ask\n");
        terminal.sees("Ask in project");
        terminal.types("See @car");
        terminal.sees_twice("cart.py");
        terminal.presses("Tab");
        terminal.sees("See @cart.py");
    }
}

#[test]
fn a_whole_turn_on_a_wide_screen() {
    whole_turn((156, 26), &tools::nvim());
}

/// A partial accept, an amendment, a command and an undo.
fn whole_turn(size: (u16, u16), nvim: &std::path::Path) {
    let world = World::new();
    world.write("cart.py", CART);
    world.model.script([
        say("I'll read the cart first.").and(read("cart.py")),
        say("`subtotal` ignores **quantities**, and so does the receipt.").and(write("cart.py", &proposed_cart())),
        tool("Bash", json!({ "command": "grep -n count cart.py | tee found.txt", "description": "Check the uses" })),
        say("Quantities now count. I left the tax rate as you wanted it."),
    ]);
    let terminal = Terminal::neovim(&world, size, nvim, "cart.py");
    terminal.types(":Countersign ask\n");
    terminal.sees("Ask in project");
    terminal.types("Count quantities in @car");
    terminal.sees_twice("cart.py");
    terminal.keep_screen("completion");
    terminal.presses("C-n");
    terminal.types(" please");
    terminal.sees("+ cart.py");
    terminal.keep_screen("prompt");
    terminal.presses("C-s");
    terminal.sees("(:Countersign review)");
    terminal.sees("<M-y> approve");
    terminal.keep_screen("arrival");

    terminal.types(":Countersign preview\n");
    terminal.sees("TAX = 0.25");
    terminal.keep_screen("inline");
    terminal.types(":Countersign review\n");
    terminal.sees("3 hunks");
    terminal.types("\\r");
    terminal.sees("1 rejected");
    terminal.decides("\\a");
    terminal.sees("1 accepted");
    terminal.keep_screen("review");
    terminal.types("g?");
    terminal.sees("Comment on this line");
    terminal.keep_screen("keys");
    terminal.types("q0fxr*\\c");
    terminal.sees("Comment on line 15");
    terminal.types("I prefer a star\n");
    terminal.sees("Line 15: I prefer a star");
    terminal.keep_screen("comment");
    terminal.types("\\A");
    assert_has!(terminal.sees("asks to run a command"), "grep -n count cart.py | tee found.txt");
    let landed = proposed_cart().replace("0.25", "0.2").replace("} x {", "} * {");
    assert_eq!(world.read("cart.py"), landed);
    assert_has!(world.model.told(), "-TAX = 0.25", "} * {", "I prefer a star");

    terminal.keep_screen("command");
    assert!(!world.exists("found.txt"));
    terminal.decides("\\A");
    terminal.sees("Quantities now count");
    terminal.sees("claude: idle");
    terminal.keep_screen("transcript");
    assert_has!(world.read("found.txt"), "item.count");

    terminal.types(":Countersign undo preview\n");
    terminal.sees("would do");
    terminal.keep_screen("undo");
    terminal.types("\\A");
    eventually("the undo", || world.read("cart.py") == CART && !world.exists("found.txt"));
    terminal.types("7G");
    assert_lacks!(terminal.sees("sum(item.price for item"), "Press ENTER");

    let processes = terminal.processes();
    terminal.types(":q\n");
    process::wait_until_ended(&processes);
}

#[test]
fn requests_that_arrive_during_typing_take_no_key_and_approve_nothing() {
    let world = World::new();
    world.write(NOTES, "first\n");
    let long = format!("touch marker # {}", "a long remark ".repeat(20));
    world.model.script([bash(&long).held(), write("new.txt", "x\n").held()]);
    let terminal = Terminal::neovim(&world, (80, 24), &tools::nvim(), NOTES);
    terminal.types(":Countersign ask go\n");
    terminal.sees("claude: working");
    terminal.types("obefore ");
    terminal.sees("before");
    world.model.release();
    terminal.sees("asks: Run");
    terminal.keep_screen("toast");
    terminal.types("1\n y\\A\n");
    terminal.presses("Escape");
    terminal.no_longer_sees("INSERT");
    terminal.types("\n :w\n");
    eventually("the save", || world.read(NOTES) != "first\n");
    assert_eq!(world.read(NOTES), "first\nbefore 1\n y\\A\n\n");
    assert_has!(terminal.screen(), "1 waiting");

    terminal.types(":Countersign reject No\n");
    terminal.sees("claude: working");
    terminal.types(":call setline(1, 'half");
    terminal.sees("'half");
    world.model.release();
    eventually("the second request", || {
        world
            .files(world.state_folder())
            .values()
            .any(|bytes| String::from_utf8_lossy(bytes).contains("new.txt"))
    });
    terminal.types(" typed')\n");
    assert_lacks!(terminal.sees("1 waiting"), "Press ENTER");
    terminal.types(":w\n");
    eventually("the save", || world.read(NOTES).starts_with("half typed\n"));
    assert!(!world.exists("marker") && !world.exists("new.txt"));
}

#[test]
fn a_draft_with_a_rename_and_a_conflict_at_80_columns() {
    let world = World::new();
    world.write("cart.py", CART);
    world.write("old.txt", lines(&[]));
    world.write("stale.txt", "stale\n");
    world.model.script([
        bash("mv old.txt new.txt; rm stale.txt; mkdir pkg; echo x > pkg/__init__.py 2>&1"),
        read("cart.py"),
        write("cart.py", &proposed_cart()),
    ]);
    let terminal = Terminal::neovim(&world, (80, 24), &tools::nvim(), "cart.py");
    terminal.types(":lua require('countersign').setup({ mode = 'draft' })\n:Countersign ask go\n");
    terminal.sees("1 waiting");
    terminal.types(":3s/0.2/0.1/ | write\n:Countersign review\n");
    terminal.sees("overlaps your changes");
    terminal.types("j\\a");
    terminal.sees("✓ R old.txt → new.txt");
    terminal.types("jj\\r");
    assert_has!(terminal.sees("✗ D stale.txt"), "Draft of 3 files", "A pkg/__init__.py", "2>&1");
    terminal.keep_screen("draft");
    terminal.types("kkk\n");
    terminal.sees("\\k Keep mine · \\t Take theirs");
    terminal.keep_screen("conflict");
    terminal.types("\\k");
    terminal.no_longer_sees("Keep mine");
    terminal.types("\\A");
    terminal.sees("Approve, and land the draft");
    terminal.keep_screen("last-file");
    terminal.types("[f");
    terminal.sees("This file is accepted");
    terminal.keep_screen("decided");
    terminal.types("]f");
    terminal.sees("Approve, and land the draft");
    terminal.decides("\\A");
    terminal.no_longer_sees("draft file");
    assert_eq!(world.read("cart.py"), proposed_cart().replace("0.25", "0.1"));
    assert!(world.exists("new.txt") && world.exists("stale.txt") && !world.exists("old.txt"));
}
