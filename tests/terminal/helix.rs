//! Helix with no plugin, set up exactly as the docs say.

use crate::support::*;

#[test]
fn a_turn_starts_from_a_comment_and_is_decided_with_code_actions() {
    let mut world = World::new();
    let runtime = tools::pinned("helix/libexec/helix/runtime");
    world.set_env("HELIX_RUNTIME", runtime);
    world.write(
        world.home.join(".config/helix/languages.toml"),
        documented("other-editors.md", "[language-server.countersign]"),
    );
    let source = "# agent: shout twice\n".to_owned() + &lines(&[]).replace("line ", "line_");
    let shouted =
        |text: &str, line: &str| text.replace(&format!("line_{line}\n"), &format!("LINE_{line}\n"));
    let path = "[id] é/notes.py";
    world.write(path, &source);
    world.commit();
    world.model.script([
        read(path),
        write(path, &shouted(&shouted(&source, "2"), "14")),
        bash("touch marker"),
        say("All done here."),
    ]);
    let helix = Terminal::start(&world, (100, 30), &tools::helix(), &[path]);
    let act = |first: &str, wanted: &str| {
        // Helix drops the request if the server has not started yet.
        helix.retries(" a", first);
        helix.keep_screen("helix");
        let screen = helix.screen();
        let row =
            |title: &str| screen.lines().position(|line| line.contains(title)).expect(&screen);
        (row(first)..row(wanted)).for_each(|_| helix.presses("Down"));
        helix.presses("Enter");
    };

    helix.sees("shout twice");
    act("Ask the agent", "Ask the agent");
    helix.sees("● 2");
    assert_has!(world.model.told(), "shout twice");
    helix.types("]d k");
    helix.sees("@@ -1,");
    helix.presses("Escape");
    helix.no_longer_sees("@@ -1,");
    act("Review the diff", "Reject hunk");
    helix.sees("● 1");
    assert_eq!(world.read(path), source);
    helix.types("]d");
    act("Review the diff", "Approve");
    helix.sees("[+]");
    assert_eq!(world.read(path), shouted(&source, "14"));
    helix.types(":reload\n");
    assert_has!(helix.sees("notes.py   "), "LINE_14");
    wait_until_told(&world, &["+LINE_2"]);

    // The picker lists only what there was when it opened.
    helix.retries(" D", "claude: Run");
    helix.presses("Enter");
    helix.no_longer_sees("notes.py");
    assert!(!world.exists("marker"));
    act("Approve", "Approve");
    eventually("the command", || world.exists("marker"));
    helix.sees("claude: All done here.");
    helix.keep_screen("helix-answer");

    helix.types(":lsp-workspace-command countersign.startTurn \"Remember the walrus\"\n");
    wait_until_told(&world, &["Remember the walrus"]);
    // Undo is refused until the turn has ended.
    wait_for("the undo", || {
        helix.types(":lsp-workspace-command countersign.undo\n");
        std::thread::sleep(std::time::Duration::from_secs(1));
        if world.read(path) == source { Ok(()) } else { Err(helix.screen()) }
    });
    eventually("the command's file to go", || !world.exists("marker"));

    helix.types(":lsp-workspace-command countersign.rewind {\"turn\":1}\n");
    helix.sees("# Your prompt");
    let requests = world.model.loop_requests().len();
    act("Send this prompt", "Send this prompt");
    eventually("the prompt to be sent again", || world.model.loop_requests().len() > requests);
    assert_lacks!(world.model.told(), "LINE_2");
}
