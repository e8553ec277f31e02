//! An administrator's hooks, which survive `disableAllHooks`. They may block a call, and never approve one.
//!
//! A `PreToolUse` hook needs no watching: our own callback overrules its `allow`, and the gate sees the input that it
//! changed. A `PermissionRequest` hook answers in the gate's place.

use std::collections::HashMap;

use countersign_core::hook::{Hindrance, Outcome};
use serde_json::Value;

use crate::claude::wire::Settings;
use crate::hooks::{self, BLOCKS};
use crate::settings::{list, text};
use crate::{Heard, Hook, Output, RequestId, StartedHook};

const GUARDS: [&str; 2] = ["PreToolUse", "UserPromptSubmit"];
const APPROVES: &str = "PermissionRequest";

/// Those that the CLI has started, and waits for at the wrapper, with the ticket and the event of each.
#[derive(Default)]
pub struct ManagedHooks(HashMap<RequestId, (u64, String)>);

/// The event is named ahead of anything long.
pub fn is_input(start: &[u8]) -> bool {
    String::from_utf8_lossy(start).contains(r#""hook_event_name":""#)
}

impl ManagedHooks {
    pub fn on_started(
        &mut self,
        ticket: u64,
        StartedHook { script, input, cwd, variables }: StartedHook,
        out: &mut Output,
    ) {
        let (id, said) = (
            RequestId(format!("managed-{ticket}")),
            serde_json::from_str::<Value>(&input).unwrap_or_default(),
        );
        let event = text(&said["hook_event_name"]);
        self.0.insert(id.clone(), (ticket, event.into()));
        out.heard.push(Heard::Hook(Hook {
            id,
            title: hooks::title("your administrator's", event, &format!("`{script}`")),
            only_notifies: event == "Notification" && !script.contains("CLAUDE_PROJECT_DIR"),
            after: event.starts_with("PostToolUse").then(|| {
                (RequestId(text(&said["tool_use_id"]).into()), text(&said["error"]).into())
            }),
            patience: hooks::patience(None),
            script,
            input,
            cwd,
            variables,
        }));
    }

    pub fn is_running(&self, id: &RequestId) -> bool {
        self.0.contains_key(id)
    }

    pub fn on_ended(&mut self, id: &RequestId, outcome: Outcome, out: &mut Output) {
        if let Some((ticket, event)) = self.0.remove(id) {
            out.heard.push(Heard::HookSettled { ticket, outcome: review(&event, outcome) });
        }
    }
}

/// What the CLI is to get in place of the hook's own outcome.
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

/// Whether the administrator has put another program in the wrapper's place, so that commands would miss it.
pub fn replaces_wrapper(all: &Settings) -> bool {
    managed(all).any(|it| !it["env"]["CLAUDE_CODE_SHELL_PREFIX"].is_null())
}

/// Whether the administrator has the CLI run in its simple mode, in which it never calls back.
pub fn stops_callbacks(all: &Settings) -> bool {
    let is_off = |value: &Value| {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_lowercase);
        ["null", "", "0", "false", "no", "off"].contains(&text.trim())
    };
    managed(all).any(|it| !is_off(&it["env"]["CLAUDE_CODE_SIMPLE"]))
}

/// Whether the administrator lets no other hooks run.
pub fn forbids_others(all: &Settings) -> bool {
    managed(all).any(|it| it["disableAllHooks"] == true || it["allowManagedHooksOnly"] == true)
}

pub fn has_hooks(all: &Settings) -> bool {
    managed(all).any(|it| !it["hooks"].is_null() || !it["enabledPlugins"].is_null())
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
