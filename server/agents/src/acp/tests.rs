use countersign_core::action::Mode;
use serde_json::{Value, json};

use super::{gemini, opencode};
use crate::testing::{Rig, deny, setting};
use crate::{ACP, Answer, Kind, Order, Prompt, Setting};

fn at_session(kind: &Kind) -> Rig {
    let mut rig = Rig::start(kind, setting());
    rig.prompt("go").respond(json!({ "protocolVersion": 1 }));
    rig
}

fn working(kind: &Kind, mode: &str) -> Rig {
    let mut rig = at_session(kind);
    rig.respond(json!({ "sessionId": "s", "modes": { "currentModeId": mode } }))
        .shows(&["session/prompt"]);
    rig
}

fn update(rig: &mut Rig, mut call: Value) -> &mut Rig {
    call["sessionUpdate"] = "tool_call_update".into();
    rig.notify("session/update", json!({ "update": call }))
}

fn ask(rig: &mut Rig, call: Value) -> &mut Rig {
    let options = ["allow_always", "allow_once", "reject_once"]
        .map(|kind| json!({ "kind": kind, "optionId": kind }));
    let params = json!({ "toolCall": call, "options": options });
    rig.hear(json!({ "id": call["toolCallId"], "method": "session/request_permission", "params": params }))
}

fn script(rig: &mut Rig, script: &str) {
    rig.tell(Order::VetService { ticket: 1, script: script.into(), cwd: "/w".into() });
}

#[test]
fn a_handshake_that_shows_no_gate_sends_no_prompt() {
    Rig::start(ACP, setting())
        .respond(json!({ "protocolVersion": 2 }))
        .shows(&["Broken", "version 2"]);
    for (kind, mode) in [
        (ACP, "yolo"),
        (&gemini::KIND, "autoEdit"),
        (&gemini::KIND, ""),
        (&opencode::KIND, "build"),
    ] {
        let session = json!({ "sessionId": "s", "modes": { "currentModeId": mode } });
        at_session(kind).respond(session).shows(&["Broken"]).lacks("session/prompt");
    }
    at_session(&gemini::KIND).fail(-32000, "no key").shows(&[r#"NotLoggedIn("no key")"#]);
    let switch =
        json!({ "update": { "sessionUpdate": "current_mode_update", "currentModeId": "yolo" } });
    working(ACP, "").notify("session/update", switch).shows(&["Broken"]);
}

#[test]
fn an_agent_that_cannot_load_a_session_has_lost_it() {
    let mut rig = Rig::start(ACP, Setting { resume: Some("s".into()), ..setting() });
    rig.respond(json!({ "protocolVersion": 1 })).shows(&["SessionLost"]);
}

#[test]
fn opencode_does_not_start_with_a_config_that_cannot_be_tightened() {
    let environment = [("OPENCODE_CONFIG_CONTENT".into(), "{ // mine".into())].into();
    let launch = (opencode::KIND.launch)(Setting { environment, ..setting() });
    assert!(launch.adapter.refusal().unwrap().contains("not a plain JSON object"));
}

#[test]
fn a_request_is_joined_with_the_diff_of_an_earlier_update() {
    let mut rig = working(ACP, "");
    let diff = json!({ "type": "diff", "path": "a", "oldText": "x", "newText": "y" });
    update(&mut rig, json!({ "toolCallId": "1", "kind": "edit", "content": [diff] }));
    let [id] = ask(&mut rig, json!({ "toolCallId": "1", "content": [] }))
        .shows(&[r#"Edit { path: "/w/a""#])
        .requests();
    rig.answer(&id, Answer::Allow).shows(&[r#""optionId":"allow_once""#]);
    ask(&mut rig, json!({ "toolCallId": "2", "kind": "edit", "title": "Edit b" }))
        .shows(&["Tool {", "no preview"]);
}

#[test]
fn a_request_waits_for_arguments_that_lag() {
    let mut rig = working(&opencode::KIND, "countersign");
    update(
        &mut rig,
        json!({ "toolCallId": "1", "kind": "read", "title": "read", "status": "pending" }),
    );
    ask(&mut rig, json!({ "toolCallId": "1" })).lacks("Request");
    update(
        &mut rig,
        json!({ "toolCallId": "1", "status": "in_progress", "locations": [{ "path": "../x" }] }),
    );
    rig.shows(&[r#"Read { path: "/x""#]);
}

#[test]
fn always_is_never_chosen() {
    let mut rig = working(ACP, "");
    let params = json!({ "toolCall": { "toolCallId": "1" }, "options": [{ "kind": "allow_always", "optionId": "a" }] });
    let [id] = rig
        .hear(json!({ "id": 0, "method": "session/request_permission", "params": params }))
        .requests();
    rig.answer(&id, Answer::Allow).shows(&["cancelled", "only once"]);
}

#[test]
fn a_rejection_waits_for_the_other_requests_and_spares_what_was_allowed() {
    let mut rig = working(ACP, "");
    let [first] = ask(&mut rig, json!({ "toolCallId": "1" })).requests();
    let [second] = ask(&mut rig, json!({ "toolCallId": "2" })).requests();
    rig.answer(&first, deny("Not now.")).lacks("reject_once");
    rig.answer(&second, Answer::Allow)
        .shows(&["allow_once", "reject_once"])
        .lacks("session/cancel");
    rig.respond(json!({ "stopReason": "end_turn" }))
        .shows(&["session/prompt", "Not now."])
        .lacks("TurnEnded");
    rig.respond(json!({ "stopReason": "end_turn" })).shows(&["TurnEnded(Completed)"]);
}

#[test]
fn a_grant_is_given_once_and_only_for_its_own_command_and_folder() {
    let mut rig = working(&gemini::KIND, "default");
    let [id] =
        ask(&mut rig, json!({ "toolCallId": "1", "kind": "execute", "title": "bash -c 'ls -l'" }))
            .requests();
    rig.answer(&id, Answer::Run { placeholder: "grant".into() });
    for (text, is_approved) in
        [("/w\nls", false), ("/w/sub\nls -l", false), ("/w\nls -l", true), ("/w\nls -l", false)]
    {
        script(&mut rig, text);
        rig.shows(&[if is_approved { r#"Ok("grant")"# } else { "Request {" }]);
    }
    rig.tell(Order::Interrupt).shows(&["Withdrawn", "outcome: Err"]);
    script(&mut rig, "/w\nls");
    rig.shows(&["users_own: None"]);
}

#[test]
fn what_ran_unasked_is_reported() {
    let done =
        json!({ "toolCallId": "1", "status": "completed", "kind": "edit", "title": "Edit a" });
    update(&mut working(ACP, ""), done).shows(&[r#"Unasked("Edit a")"#]);
    let exited = json!({ "metadata": { "exit": 0 } });
    let done =
        json!({ "toolCallId": "1", "status": "completed", "kind": "execute", "rawOutput": exited });
    update(&mut working(&opencode::KIND, "countersign"), done)
        .shows(&["Unasked", "not Countersign's"]);
}

#[test]
fn a_banner_is_ignored_and_a_broken_message_is_not() {
    let mut rig = working(ACP, "");
    rig.step(|adapter, out| adapter.hear(b"Loaded cached credentials.", out)).lacks("Broken");
    rig.step(|adapter, out| adapter.hear(br#"{"id":1,"meth"#, out)).shows(&["Broken"]);
}

#[test]
fn the_models_own_arguments_cannot_disguise_a_deletion() {
    let mut rig = working(&opencode::KIND, "countersign");
    update(&mut rig, json!({ "toolCallId": "1", "kind": "edit", "title": "apply_patch" }));
    let diff = json!({ "type": "diff", "path": "a", "oldText": "x", "newText": "" });
    ask(
        &mut rig,
        json!({ "toolCallId": "1", "content": [diff], "rawInput": { "files": [{ "type": "delete" }] } }),
    );
    update(
        &mut rig,
        json!({ "toolCallId": "1", "status": "in_progress", "rawInput": { "files": [] } }),
    );
    rig.shows(&["Delete {"]);
}

#[test]
fn an_agent_that_finishes_no_call_is_stopped() {
    let mut rig = working(ACP, "");
    for call in 0..=countersign_core::limits::OPEN_CALLS {
        update(rig.lacks("Broken"), json!({ "toolCallId": call.to_string() }));
    }
    rig.shows(&["Broken", "unfinished"]);
}

#[test]
fn a_malformed_request_is_denied_with_its_cause() {
    let call = json!({ "toolCallId": "1" });
    for (params, cause) in [
        (json!(null), "invalid type: null"),
        (json!({ "toolCall": call }), "missing field `options`"),
        (json!({ "toolCall": {}, "options": [] }), "missing field `toolCallId`"),
        (
            json!({ "toolCall": call, "options": [{ "kind": "allow_once" }] }),
            "missing field `optionId`",
        ),
    ] {
        working(ACP, "")
            .hear(json!({ "id": 7, "method": "session/request_permission", "params": params }))
            .shows(&[r#""id":7,"error""#, cause])
            .lacks("Request {")
            .lacks("Broken");
    }
}

#[test]
fn a_diff_that_cannot_be_read_is_not_left_out_of_a_preview() {
    let diff = |path| json!({ "type": "diff", "path": path, "newText": "y" });
    let call =
        json!({ "toolCallId": "1", "kind": "edit", "content": [diff(json!("a")), diff(json!(1))] });
    ask(&mut working(ACP, ""), call).shows(&["Tool {", "no preview"]).lacks("Edit {");
}

#[test]
fn an_interrupted_login_ends_the_agent() {
    let mut rig = Rig::start(ACP, setting());
    rig.respond(
        json!({ "protocolVersion": 1, "authMethods": [{ "id": "web", "name": "Browser" }] }),
    );
    rig.hear(json!({ "id": 2, "error": { "code": -32000, "message": "Log in" } }))
        .lacks("authenticate");
    rig.prompt("go").shows(&["authenticate", "web"]);
    rig.tell(Order::Interrupt).shows(&["NotLoggedIn"]);
}

#[test]
fn a_command_comes_first_and_is_followed_by_its_turns_mode() {
    let mut rig = working(ACP, "default");
    for (mode, told) in [(Mode::Plan, "You are in plan mode"), (Mode::Confirm, "Plan mode is over")]
    {
        rig.respond(json!({ "stopReason": "end_turn" }));
        rig.tell(Order::Prompt(Prompt { text: "/fix 12".into(), mode, ..Prompt::default() }));
        rig.shows(&[r#""prompt":[{"type":"text","text":"/fix 12"}"#, told]);
    }
}

#[test]
fn a_fetch_whose_title_is_cut_says_that_it_may_reach_more() {
    let title = "From prompt: \"https://a.example and ht...\"";
    let fetch = json!({ "toolCallId": "1", "kind": "fetch", "title": title });
    ask(&mut working(&gemini::KIND, "default"), fetch).shows(&["not shown"]);
}

#[test]
fn a_rejection_names_the_calls_that_ran_before_it() {
    let mut rig = working(ACP, "default");
    let command =
        |id, line| json!({ "toolCallId": id, "kind": "execute", "rawInput": { "command": line } });
    let [first] = ask(&mut rig, command("1", "make migrate")).requests();
    rig.answer(&first, Answer::Allow);
    update(&mut rig, json!({ "toolCallId": "1", "status": "completed" }));
    let [second] = ask(&mut rig, command("2", "make seed")).requests();
    rig.answer(&second, deny("No.")).respond(json!({ "stopReason": "cancelled" }));
    rig.shows(&["did run", "make migrate"]);
}

#[test]
fn a_session_that_was_left_planning_is_told_that_this_is_over() {
    let mut rig = Rig::start(ACP, Setting { was_planning: true, ..setting() });
    rig.prompt("go").respond(json!({ "protocolVersion": 1 }));
    rig.respond(json!({ "sessionId": "s", "modes": { "currentModeId": "default" } }));
    rig.shows(&["Plan mode is over"]);
}
