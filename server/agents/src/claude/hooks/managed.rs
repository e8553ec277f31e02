//! An administrator's hooks, which survive `disableAllHooks`. They may block a call, and never approve one.
//!
//! A `PreToolUse` hook needs no watching: our own callback overrules its `allow`, and the gate sees the input that it
//! changed. A `PermissionRequest` hook answers in the gate's place.

use countersign_core::hook::{Hindrance, Outcome, Protocol};
use serde_json::Value;

use super::BLOCKS;
use crate::claude::wire::Settings;
use crate::settings::list;

pub const PROTOCOL: Protocol = Protocol { event, review };

const GUARDS: [&str; 2] = ["PreToolUse", "UserPromptSubmit"];
const APPROVES: &str = "PermissionRequest";

fn event(input: &[u8]) -> Option<String> {
    let input = String::from_utf8_lossy(input);
    let (_, rest) = input.split_once(r#""hook_event_name":""#)?;
    Some(rest.split_once('"')?.0.into())
}

fn review(event: &str, mut outcome: Outcome) -> Outcome {
    if event == APPROVES {
        outcome.output = denial(&outcome.output).unwrap_or_default();
    }
    if let Some(hindrance) =
        outcome.hindrance.take().filter(|_| ![0, BLOCKS].contains(&outcome.code))
    {
        let why = match hindrance {
            Hindrance::NotRun(error) => format!("It was not run: {error}."),
            Hindrance::Blocked(explanation) => explanation,
        };
        let told = format!("Your administrator's hook could not do its work. {why}\n");
        outcome.errors = told.into_bytes();
        if GUARDS.contains(&event) {
            outcome.code = BLOCKS;
        }
    }
    outcome
}

/// A hook's denial is printed afresh, so that the CLI cannot read the output in another way.
fn denial(output: &[u8]) -> Option<Vec<u8>> {
    let output: Value = serde_json::from_slice(output).ok()?;
    (output["hookSpecificOutput"]["decision"]["behavior"] == "deny")
        .then(|| output.to_string().into_bytes())
}

/// Whether a hook that can approve would miss the wrapper. Only a shell command goes through it.
pub fn can_approve_unseen(all: &Settings) -> bool {
    managed(all)
        .filter(|settings| settings["disableAllHooks"] != true)
        .flat_map(|settings| list(&settings["hooks"][APPROVES]))
        .flat_map(|matcher| list(&matcher["hooks"]))
        .any(|hook| hook["type"] != "command" || !hook["args"].is_null())
}

/// Whether the administrator lets no other hooks run.
pub fn forbids_others(all: &Settings) -> bool {
    managed(all).any(|it| it["disableAllHooks"] == true || it["allowManagedHooksOnly"] == true)
}

fn managed(all: &Settings) -> impl Iterator<Item = &Value> {
    all.sources.iter().flatten().filter(|it| it.source == "policySettings").map(|it| &it.settings)
}

/// The reason in a tool's error, if a hook blocked the call.
pub fn block_reason(error: &str) -> Option<&str> {
    let (_, reason) = error.strip_prefix("PreToolUse:")?.split_once(" hook error: ")?;
    // The hook's command comes first, in brackets.
    let after_command = reason.strip_prefix('[').and_then(|rest| rest.split_once("]: "));
    Some(after_command.map_or(reason, |(_, reason)| reason).trim())
}
