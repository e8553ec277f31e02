use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{KIND, shell};
use crate::testing::{Rig, WRAPPER, deny, setting};
use crate::{Answer, Order};

fn at_hooks() -> Rig {
    let mut rig = Rig::start(&KIND, setting());
    rig.prompt("go")
        .respond(json!({ "userAgent": "countersign/9.9.9 (Linux)" }))
        .respond(json!({}));
    rig
}

fn at_thread() -> Rig {
    let ours = json!({ "key": "ours", "source": "sessionFlags", "command": shell::hook_command(&setting()) });
    let mut rig = at_hooks();
    rig.respond(json!({ "data": [{ "hooks": [ours] }] }))
        .respond(json!({ "config": {} }))
        .respond(json!({}));
    rig
}

fn working() -> Rig {
    let mut rig = at_thread();
    rig.respond(json!({ "thread": { "id": "t" }, "approvalPolicy": "untrusted", "approvalsReviewer": "user" }));
    rig.shows(&[r#"version: "9.9.9""#, "turn/start"]);
    rig.notify("turn/started", json!({ "threadId": "t", "turn": { "id": "1" } }));
    rig
}

fn ask(rig: &mut Rig, method: &str, mut params: Value) {
    (params["threadId"], params["itemId"]) = ("t".into(), "i".into());
    rig.hear(json!({ "method": method, "id": 0, "params": params }));
}

fn propose(rig: &mut Rig, paths: &[&str]) {
    let add = |path| json!({ "path": path, "kind": { "type": "add" }, "diff": "x\n" });
    let item = json!({ "type": "fileChange", "id": "i", "changes": paths.iter().map(add).collect::<Vec<_>>() });
    rig.notify("item/started", json!({ "threadId": "t", "item": item }));
    ask(rig, "item/fileChange/requestApproval", json!({}));
}

#[test]
fn a_handshake_that_shows_no_gate_sends_no_prompt() {
    at_hooks().respond(json!({ "data": [] })).shows(&["Broken", "hook"]).lacks("turn/start");
    for (policy, reviewer) in [("on-request", "user"), ("untrusted", "auto_review")] {
        let thread = json!({ "thread": { "id": "t" }, "approvalPolicy": policy, "approvalsReviewer": reviewer });
        at_thread().respond(thread).shows(&["Broken"]).lacks("turn/start").lacks("Ready");
    }
    let settings = json!({ "threadSettings": { "approvalPolicy": "never" } });
    working().notify("thread/settings/updated", settings).shows(&["Broken"]);
}

#[test]
fn only_our_hook_is_left_on() {
    let ours = json!({ "key": "ours", "source": "sessionFlags", "command": shell::hook_command(&setting()), "currentHash": "h" });
    let users =
        json!({ "key": "users", "source": "user", "command": ours["command"], "currentHash": "h" });
    let hooks = [ours, users].map(|hook| serde_json::from_value(hook).unwrap());
    let config =
        super::launch::thread_config(&setting(), &hooks, &Value::Null, &mut Default::default());
    assert_eq!(
        config["hooks.state"],
        json!({ "ours": { "enabled": true, "trusted_hash": "h" }, "users": { "enabled": false } })
    );
}

#[test]
fn a_command_that_would_miss_the_wrapper_is_declined() {
    let payload = BASE64_STANDARD.encode(r#"{"tool_input":{"command":"ls"}}"#);
    for (command, is_wrapped) in [
        (format!("/bin/zsh -c 'exec {WRAPPER} {payload}'"), true),
        ("/bin/bash -c ls".into(), false),
        (format!("/w/bash -c 'exec {WRAPPER} {payload}'"), false),
        (format!("/bin/bash -c 'exec {WRAPPER} {payload}; ls'"), false),
        (format!("/bin/bash -lc 'exec {WRAPPER} {payload}'"), false),
    ] {
        let mut rig = working();
        ask(&mut rig, "item/commandExecution/requestApproval", json!({ "command": command }));
        if is_wrapped {
            rig.shows(&[r#"line: "ls""#]);
        } else {
            rig.lacks("Request").shows(&["was not run"]).respond(json!({})).shows(&["decline"]);
        }
    }
}

#[test]
fn a_patch_is_accepted_only_if_every_file_was_allowed() {
    let mut rig = working();
    propose(&mut rig, &["/w/a", "/w/b", "/w/c"]);
    let [a, b, c] = rig.shows(&["One of 3 files in the same request: a, b, c"]).requests();
    rig.answer(&a, Answer::Written)
        .shows(&["succeeded: true"])
        .answer(&b, Answer::Allow)
        .lacks("decision");
    rig.answer(&c, deny("Not this one.")).lacks("decision");
    rig.shows(&[
        "/w/a: The change was approved, and",
        "/w/b: The change was approved but not",
        "/w/c: Not this one.",
    ]);
    rig.respond(json!({})).shows(&["decline"]);
}

#[test]
fn a_reason_that_cannot_be_steered_in_gets_a_prompt_of_its_own() {
    let mut rig = working();
    propose(&mut rig, &["/w/a"]);
    let [id] = rig.requests();
    rig.answer(&id, deny("Use tabs.")).fail(-32600, "not steerable").shows(&["decline"]);
    rig.notify("turn/completed", json!({ "threadId": "t", "turn": { "status": "completed" } }));
    rig.shows(&["turn/start", "Use tabs."]).lacks("TurnEnded");
}

#[test]
fn a_file_written_before_an_interrupt_is_reported_with_the_next_prompt() {
    let mut rig = working();
    propose(&mut rig, &["/w/a", "/w/b"]);
    let [a, _] = rig.requests();
    rig.answer(&a, Answer::Written).tell(Order::Interrupt).shows(&["Withdrawn", "turn/interrupt"]);
    rig.notify("turn/completed", json!({ "threadId": "t", "turn": { "status": "interrupted" } }));
    rig.shows(&["TurnEnded(Interrupted)"])
        .prompt("again")
        .shows(&["/w/a: The change was approved"]);
}

#[test]
fn what_ran_unasked_is_reported() {
    for item in [
        json!({ "type": "commandExecution", "command": "/bin/bash -c ls", "exitCode": 1, "status": "failed" }),
        json!({ "type": "fileChange", "status": "completed", "changes": [{ "path": "/w/a" }] }),
        json!({ "type": "webSearch" }),
    ] {
        working()
            .notify("item/completed", json!({ "threadId": "t", "item": item }))
            .shows(&["Unasked"]);
    }
}

#[test]
fn a_request_that_cannot_be_shown_is_refused() {
    let mut rig = working();
    ask(&mut rig, "item/fileChange/requestApproval", json!({}));
    rig.respond(json!({})).shows(&["decline"]);
    ask(&mut rig, "item/permissions/requestApproval", json!({}));
    rig.shows(&["error"]).lacks("Request {");
    rig.step(|adapter, out| {
        adapter.skip(br#"{"method":"item/tool/call","id":7,"params":{"a"#, out)
    });
    rig.shows(&[r#""id":7,"error""#]);
    rig.step(|adapter, out| adapter.skip(br#"{"id":7,"result":{"a"#, out)).shows(&["Broken"]);
    rig.step(|adapter, out| adapter.hear(b"Segmentation fault", out)).shows(&["Broken"]);
}

#[test]
fn a_malformed_request_is_denied_with_its_cause() {
    for (method, params, cause) in [
        (
            "item/commandExecution/requestApproval",
            json!({ "threadId": "t", "command": ["ls"] }),
            "expected a string",
        ),
        ("item/fileChange/requestApproval", json!({ "thread": "t" }), "missing field `threadId`"),
        ("mcpServer/elicitation/request", json!({ "threadId": "t" }), "missing field `serverName`"),
        (
            "item/tool/requestUserInput",
            json!({ "threadId": "t", "questions": [{}] }),
            "missing field `question`",
        ),
        ("item/tool/call", json!(null), "invalid type: null"),
    ] {
        working()
            .hear(json!({ "method": method, "id": 7, "params": params }))
            .shows(&[r#""id":7,"error""#, cause])
            .lacks("Request {")
            .lacks("Broken");
    }
}

#[test]
fn an_unknown_notification_is_ignored_and_a_malformed_one_stops_the_agent() {
    let mut rig = working();
    rig.notify("new/method", json!(1)).lacks("Broken");
    rig.notify("item/completed", json!({ "item": { "type": "new", "text": 1 } })).lacks("Broken");
    rig.notify("turn/completed", json!({ "threadId": "t" }))
        .shows(&["Broken", "missing field `turn`"]);
}

#[test]
fn an_explanation_that_an_interrupt_dropped_goes_with_the_next_prompt() {
    for was_read in [false, true] {
        let mut rig = working();
        propose(&mut rig, &["/w/a"]);
        let [id] = rig.requests();
        rig.answer(&id, deny("Use tabs.")).shows(&["explanation-1"]).respond(json!({}));
        if was_read {
            let item = json!({ "type": "userMessage", "id": "m", "clientId": "explanation-1" });
            rig.notify("item/completed", json!({ "threadId": "t", "item": item }));
        }
        rig.tell(Order::Interrupt);
        rig.notify(
            "turn/completed",
            json!({ "threadId": "t", "turn": { "status": "interrupted" } }),
        );
        match was_read {
            true => rig.prompt("again").lacks("Use tabs."),
            false => rig.prompt("again").shows(&["Use tabs."]),
        };
    }
}
