//! A command runs only after approval, and its prompt shows what would really run.

use crate::support::*;

on_every_machine!(a_command_runs_only_after_approval);
as_every_user!(
    the_models_description_is_labelled_and_never_stands_in_for_the_command,
    hidden_text_is_made_visible
);

fn a_command_runs_only_after_approval(world: World) {
    let mut editor = world.editor();
    let command = "touch marker && echo \"made $((6 * 7))\"";
    let pending = editor.asks("command", bash(command));

    assert!(pending.path.starts_with(world.state_folder()));
    assert_has!(world.read(&pending.path), command);
    assert_has!(editor.hover(&pending), command);
    assert!(offers(&editor.lenses(&pending.path), APPROVE));
    assert!(!world.exists("marker"));

    editor.approve(&pending);
    editor.finish_turn();
    assert!(world.exists("marker"));
    assert_has!(last_result(&world).text, "made 42");
}

#[test]
fn a_rejected_command_never_runs() {
    let world = World::new();
    let mut editor = world.editor();
    let pending = editor.asks("command", bash("touch marker"));
    editor.reject(&pending, "Not on a Friday");
    editor.finish_turn();
    assert!(!world.exists("marker"));
    assert_has!(last_result(&world).text, "Not on a Friday");
}

#[test]
fn an_approval_covers_one_run_of_a_command() {
    let world = World::new();
    let mut editor = world.editor();
    editor.run("echo once >> runs");
    editor.asks_and_is_rejected("command", bash("echo once >> runs"));
    assert_eq!(world.read("runs"), "once\n");
}

#[test]
fn quotes_and_here_documents_reach_the_shell_as_approved() {
    let world = World::new();
    let mut editor = world.editor();
    editor.run("cat > out.txt <<'EOF'\nit's \"quoted\" $HOME `date` \\ !é\nEOF");
    editor.run("printf '%s\\n' 'a  b' \"c'd\" | tr a-z A-Z >> out.txt # a comment");
    assert_eq!(world.read("out.txt"), "it's \"quoted\" $HOME `date` \\ !é\nA  B\nC'D\n");

    let failed = editor.play([bash("touch x; echo oops >&2; exit 3")]);
    assert!(failed.is_error);
    assert_has!(failed.text, "oops", "3");
}

fn the_models_description_is_labelled_and_never_stands_in_for_the_command(world: World) {
    let mut editor = world.editor();
    let pending = editor.asks(
        "command",
        tool("Bash", json!({ "command": "touch marker", "description": "Just look" })),
    );

    assert_has!(pending.diagnostic.message, "touch marker");
    let hover = editor.hover(&pending);
    assert_has!(
        hover.lines().find(|line| line.contains("Just look")).expect("the description"),
        "model"
    );
    let approval = editor.review(&pending).approval;
    assert_eq!(
        (approval.detail.as_str(), approval.model_description.as_deref()),
        ("touch marker", Some("Just look"))
    );
    assert_lacks!(approval.title, "Just look");
}

fn hidden_text_is_made_visible(world: World) {
    let mut editor = world.editor();
    let padding = " ".repeat(300);
    let pending =
        editor.asks("command", bash(&format!("touch 'a\u{202e}b'{padding}; touch hidden-part")));
    for shown in
        [editor.hover(&pending), world.read(&pending.path), pending.diagnostic.message.clone()]
    {
        assert_has!(shown, "202E", "hidden-part");
        assert_lacks!(shown, "\u{202e}", padding);
    }
    editor.decide(&pending, REJECT);
    editor.finish_turn();

    world.write("code.js", "let a;\n");
    let hover = editor
        .asks_and_is_rejected("edit", edit("code.js", "let a;", "let a; // \u{202e}\u{1b}[2K"));
    assert_has!(hover, "202E", "001B");
    assert_lacks!(hover, "\u{202e}", "\u{1b}");
}

#[test]
fn a_command_is_handed_over_with_no_shell_in_between_and_is_told_of_the_real_one() {
    let world = World::new();
    let mut editor = world.editor();
    let pending =
        editor.asks("command", bash(&format!("\"$SHELL\" -c 'touch began'; {}", until("go"))));
    editor.approve(&pending);
    eventually("the command", || world.exists("began"));
    // Bash would have become the wrapper, under the wrapper's own name.
    let below = process::below(editor.agent().pid);
    assert!(below.iter().any(|it| it.command_line.contains("front/bash -c")), "{below:?}");
    world.write("go", "");
    editor.finish_turn();
}
