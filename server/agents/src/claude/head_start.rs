//! Whether the gate may begin on a call at its `PreToolUse` callback, some milliseconds before the CLI asks about it.
//!
//! In between, the CLI applies the user's rules and hooks, so there must be none. The head start ends when a settings file
//! changes, of which the CLI tells before it applies the change.

use serde_json::{Value, json};

use super::hooks::managed;
use super::launch::ALWAYS_ASK;
use super::project_rules::ON_COMMAND_LINE;
use super::wire::{self, Settings};
use crate::Output;
use crate::settings::list;

/// The tools whose request has the same input as their callback.
pub const TOOLS: [&str; 6] = ["Bash", "Edit", "Write", "Read", "Grep", "Glob"];

/// For the model, if the request is not as its callback foretold after all.
pub const RETRY: &str = "This call changed while it was being checked. Make the same call again.";

/// Whether no rule but Countersign's own, and no administrator's hook, can come between a callback and its request.
pub fn is_possible(all: &Settings) -> bool {
    let has_only_our_rules = |it: &wire::SettingsSource| {
        let rules = |kind| list(&it.settings["permissions"][kind]);
        let is_ours = |rule: &Value| {
            it.source == ON_COMMAND_LINE && ALWAYS_ASK.iter().any(|tool| rule == tool)
        };
        rules("deny").is_empty() && rules("ask").iter().all(is_ours)
    };
    all.sources.as_ref().is_some_and(|it| it.iter().all(has_only_our_rules))
        && !managed::has_hooks(all)
}

/// Adds or removes an ask rule for every path. With it, the CLI skips its own checks of an edit's path, which only decide
/// whether to ask. It also names this rule in place of some others that cover the edit, so there must be none.
pub fn set_rule_for_every_path(is_on: bool, out: &mut Output) {
    let ask = Vec::from_iter(ALWAYS_ASK.into_iter().chain(is_on.then_some("Edit(//**)")));
    let request =
        json!({ "subtype": "apply_flag_settings", "settings": { "permissions": { "ask": ask } } });
    wire::request(&format!("head-start-{is_on}"), request, out);
}
