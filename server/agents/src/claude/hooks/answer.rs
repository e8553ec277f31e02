//! The CLI's answer for a hook, which is built afresh from only what cannot approve a call.

use serde_json::{Value, json};

use super::{ASKING, BEFORE_TOOL, PROMPT, START};
use crate::hooks::Reply;

pub fn response(event: &str, reply: &Reply) -> Value {
    let (mut response, mut specific, own) = (json!({}), json!({}), &reply.specific);
    if let Some(reason) = &reply.stops {
        response = json!({ "continue": false, "stopReason": reason });
    }
    let takes_plain_text = [START, PROMPT].contains(&event) && !reply.plain.is_empty();
    let context = if takes_plain_text { &reply.plain } else { &reply.context };
    if !context.is_empty() && event != ASKING {
        specific["additionalContext"] = json!(context);
    }
    match (event, reply.objection.as_deref()) {
        (BEFORE_TOOL, Some(reason)) => {
            specific["permissionDecision"] = "deny".into();
            specific["permissionDecisionReason"] = reason.into();
        }
        // The gate sees the call as it has been changed.
        (BEFORE_TOOL, None) if own["updatedInput"].is_object() => {
            specific["permissionDecision"] = "ask".into();
            specific["updatedInput"] = own["updatedInput"].clone();
        }
        (ASKING, Some(reason)) => {
            specific["decision"] = json!({ "behavior": "deny", "message": reason });
        }
        (_, Some(reason)) => {
            (response["decision"], response["reason"]) = ("block".into(), reason.into())
        }
        (_, None) => {}
    }
    for field in ["updatedToolOutput", "updatedMCPToolOutput"] {
        if event == "PostToolUse" && !own[field].is_null() {
            specific[field] = own[field].clone();
        }
    }
    if specific != json!({}) {
        specific["hookEventName"] = if event == START { PROMPT } else { event }.into();
        response["hookSpecificOutput"] = specific;
    }
    response
}

#[cfg(test)]
mod tests {
    use countersign_core::hook::Outcome;

    use super::*;

    #[test]
    fn nothing_that_approves_or_stores_a_rule_is_passed_on() {
        let decision = json!({ "behavior": "allow", "updatedPermissions": [], "updatedInput": {} });
        for event in [BEFORE_TOOL, ASKING, "PostToolUse", PROMPT, "Stop"] {
            for verdict in ["allow", "defer"] {
                let own = json!({ "hookEventName": event, "permissionDecision": verdict, "decision": decision });
                let output =
                    json!({ "decision": "approve", "hookSpecificOutput": own }).to_string().into();
                let reply = Reply::read(Outcome { output, ..Outcome::default() }, true);
                assert_eq!(response(event, &reply), json!({}));
            }
        }
    }
}
