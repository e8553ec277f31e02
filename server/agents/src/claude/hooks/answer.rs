//! Reads what a hook printed. The CLI's answer is built afresh, from only the fields that cannot approve a call.

use countersign_core::hook::{Hindrance, Outcome};
use countersign_core::visible;
use serde_json::{Value, json};

use super::{ASKING, BEFORE_TOOL, BLOCKS, PROMPT, START};
use crate::settings::text;

/// The events at which an objection has no effect.
const CANNOT_BLOCK: [&str; 3] = [START, "SubagentStart", "Notification"];
const TOLD_CHARACTERS: usize = 600;

#[derive(Default)]
pub struct Read {
    pub response: Value,
    /// Why the hook blocked what was to happen.
    pub objection: Option<String>,
    /// Why it wants the user to decide.
    pub asks: Option<String>,
    /// For the user.
    pub message: Option<String>,
    /// How it failed, as the end of a sentence about the hook.
    pub problem: Option<String>,
    /// That failure was Countersign's doing.
    pub is_hindered: bool,
}

pub fn read(event: &str, Outcome { code, output, errors, hindrance }: Outcome) -> Read {
    let (output, errors) = (String::from_utf8_lossy(&output), String::from_utf8_lossy(&errors));
    let said = serde_json::from_str(&output).ok().filter(Value::is_object).unwrap_or_default();
    let own = &said["hookSpecificOutput"];
    // Dash exits with the same code when it cannot open a file to write.
    let is_stopped_shell = hindrance.is_some()
        && errors.trim().lines().last().is_some_and(|it| it.contains(": cannot create "));
    let objection = match () {
        () if CANNOT_BLOCK.contains(&event) => None,
        () if own["permissionDecision"] == "deny" => Some(text(&own["permissionDecisionReason"])),
        () if own["decision"]["behavior"] == "deny" => Some(text(&own["decision"]["message"])),
        () if said["decision"] == "block" => Some(text(&said["reason"])),
        () => (code == BLOCKS && !is_stopped_shell).then(|| errors.trim()),
    };
    let objection = objection.map(|it| if it.is_empty() { "It gave no reason." } else { it });

    let (mut response, mut specific) = (json!({}), json!({}));
    if said["continue"] == false {
        response = json!({ "continue": false, "stopReason": text(&said["stopReason"]) });
    }
    let is_plain_context = said.is_null() && code == 0 && [START, PROMPT].contains(&event);
    let context = if is_plain_context { output.trim() } else { text(&own["additionalContext"]) };
    if !context.is_empty() && event != ASKING {
        specific["additionalContext"] = context.into();
    }
    match (event, objection) {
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

    let shown = |text: &str| visible::headline(text, TOLD_CHARACTERS);
    let problem = match &hindrance {
        _ if objection.is_some() => None,
        Some(Hindrance::NotRun(why)) => Some(format!("did not do its work, as {why}.")),
        Some(Hindrance::Blocked(explanation)) => {
            Some(format!("may not have done its work. {explanation}"))
        }
        None if code == 0 => None,
        None => {
            let last = shown(errors.trim().lines().last().unwrap_or_default());
            Some(format!("failed with status {code}. {last}").trim_end().into())
        }
    };
    let message = [&said["systemMessage"], &response["stopReason"]]
        .map(text)
        .into_iter()
        .find(|it| !it.is_empty());
    Read {
        objection: objection.map(shown),
        asks: (own["permissionDecision"] == "ask")
            .then(|| shown(text(&own["permissionDecisionReason"]))),
        message: message.map(shown),
        is_hindered: hindrance.is_some(),
        problem,
        response,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_that_approves_or_stores_a_rule_is_passed_on() {
        let decision = json!({ "behavior": "allow", "updatedPermissions": [], "updatedInput": {} });
        for event in [BEFORE_TOOL, ASKING, "PostToolUse", PROMPT, "Stop"] {
            for verdict in ["allow", "defer"] {
                let own = json!({ "hookEventName": event, "permissionDecision": verdict, "decision": decision });
                let output =
                    json!({ "decision": "approve", "hookSpecificOutput": own }).to_string().into();
                assert_eq!(
                    read(event, Outcome { output, ..Outcome::default() }).response,
                    json!({})
                );
            }
        }
    }
}
