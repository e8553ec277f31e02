//! The agent's questions are answered like any approval.

use crate::support::*;

fn question(text: &str, labels: [&str; 3], multiple: bool) -> Value {
    let options =
        labels.map(|label| json!({ "label": label, "description": format!("Use {label}") }));
    json!({ "question": text, "header": "Choice", "options": options, "multiSelect": multiple })
}

fn which_colour() -> Value {
    question("Which colour?", ["Crimson", "Teal", "Ochre"], false)
}

fn ask(questions: &[Value]) -> Reply {
    tool("AskUserQuestion", json!({ "questions": questions }))
}

#[test]
fn each_option_is_a_code_action_and_the_choice_reaches_the_model() {
    let world = World::new();
    let mut editor = world.editor();
    let pending = editor.asks("question", ask(&[which_colour()]));
    assert_has!(world.read(&pending.path), "Which colour?", "Use Ochre");
    assert!(!offers(&editor.actions(&pending), APPROVE));

    editor.pick(&editor.titled(&pending, "Teal"));
    editor.finish_turn();
    assert_has!(last_result(&world).text, "Teal");
    assert_lacks!(last_result(&world).text, "Crimson");
}

#[test]
fn several_questions_take_several_choices_and_free_text() {
    let world = World::new();
    let mut editor = world.editor();
    let pending = editor.asks(
        "question",
        ask(&[which_colour(), question("Which days?", ["Mon", "Tue", "Wed"], true)]),
    );
    let answer = |answers: Value| Decision {
        answers: serde_json::from_value(answers).unwrap(),
        partial: None,
        ..editor.decision(&pending, ANSWER)
    };

    editor.refused(ANSWER, answer(json!([["Teal"]])));
    editor.command::<()>(ANSWER, answer(json!([["None of these: mauve"], ["Mon", "Wed"]])));
    editor.finish_turn();
    assert_has!(last_result(&world).text, "None of these: mauve", "Mon, Wed");
}

#[test]
fn a_question_can_be_declined() {
    let world = World::new();
    let mut editor = world.editor();
    let pending = editor.asks("question", ask(&[which_colour()]));
    editor.reject(&pending, "You choose");
    editor.finish_turn();
    assert_has!(last_result(&world).text, "You choose");
}
