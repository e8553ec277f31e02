//! Large and malformed input: real use fits, and the rest is refused without stopping anything.

use crate::support::*;

#[test]
fn a_five_megabyte_write_over_another_works() {
    let [before, after] =
        ["a line of the old text\n", "a line of the new text\n"].map(|line| line.repeat(220_000));
    let world = world_with("big.txt", before);
    let mut editor = world.editor();
    editor.play([write("big.txt", &after)]);
    assert!(world.read("big.txt") == after);
    assert_eq!(editor.tool_states(), [ToolState::Done]);
}

#[test]
fn a_malformed_frame_gets_an_error_and_the_server_goes_on() {
    let world = World::new();
    let editor = world.editor();
    let too_large = 65 << 20;
    for (count, frame) in [
        b"Content-Length: 9\r\n\r\n{not json".to_vec(),
        b"Content-Length: 2\r\n\r\n\xff\xfe".to_vec(),
        b"Content-Length: 2\r\n\r\n42".to_vec(),
        b"Content-Length: many\r\n\r\n".to_vec(),
        format!("X-Padding: {}\r\n\r\n", "x".repeat(1 << 20)).into_bytes(),
        format!("Content-Length: {too_large}\r\n\r\n{}", " ".repeat(too_large)).into_bytes(),
    ]
    .iter()
    .enumerate()
    {
        editor.send_raw(frame);
        editor.wait(&format!("an error for frame {count}"), |seen| {
            (seen.stray_errors.len() > count).then_some(())
        });
        editor.status();
    }
    assert_eq!(editor.request("countersign/nonsense", json!({})).unwrap_err().code, -32601);
    assert_eq!(editor.request(REVIEW, json!({ "id": 7 })).unwrap_err().code, -32602);
}

#[test]
fn an_oversized_prompt_is_refused_and_names_the_limit() {
    let world = World::new();
    assert_has!(world.editor().refused(START_TURN, "x".repeat(2 << 20)).message, "prompt", "1 MiB");
    assert!(world.model.requests().is_empty());
}

#[test]
fn long_output_is_cut_and_marked_and_the_agent_lives_on() {
    let world = World::new();
    let mut editor = world.editor();
    editor.play([say(&"word ".repeat(200_000)).and(bash("touch ran; seq 5000"))]);
    let agent = editor.agent();

    let transcript = editor.transcript();
    assert!(transcript[1].text.len() < 500_000 && transcript[1].text.contains("truncated"));
    assert_has!(transcript[2].tool.as_ref().expect("the command").output, "truncated", "5000");
    editor.turn("Still there?");
    assert_eq!(editor.agent(), agent);
}

#[test]
fn an_oversized_line_from_the_agent_never_leaves_it_waiting() {
    let world = World::new();
    let start = r#"{"type":"control_request","request_id":"big","request":{"subtype":"can_use_tool","input":""#;
    add_to_agent_output(
        &world,
        &format!(r#"printf '%s' '{start}'; head -c 70000000 /dev/zero | tr '\0' x; echo '"}}}}'"#),
    );
    let mut editor = world.editor();
    editor.turn("go");
    editor.message("64 MiB");
}

#[test]
fn a_flood_on_the_agents_stderr_does_not_block_it() {
    let world = World::new();
    add_to_agent_output(&world, "head -c 20000000 /dev/zero >&2");
    world.editor().run("touch marker");
    assert!(world.exists("marker"));
}

#[test]
fn a_file_past_the_limit_is_neither_attached_nor_edited_blind() {
    let world = world_with("huge.txt", format!("old\n{}", "filler text\n".repeat(1_500_000)));
    let mut editor = world.editor();
    let preview: Vec<AttachmentPreview> =
        editor.call(CONTEXT, json!({ "prompt": "See @huge.txt" }));
    assert!(preview[0].withheld.is_some(), "{preview:?}");
    assert_has!(editor.unasked(edit("huge.txt", "old", "new")).text, "16 MiB");
    assert!(world.read("huge.txt").starts_with("old\n"));
}
