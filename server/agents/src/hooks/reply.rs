//! Reads what a hook printed. Nothing that approves a call is kept.

use countersign_core::hook::{Hindrance, Outcome};
use countersign_core::visible;
use serde_json::Value;

use super::Configured;
use crate::settings::text;

/// The exit code of a hook that objects. After any other failure, things go ahead.
pub const BLOCKS: i32 = 2;
const TOLD_CHARACTERS: usize = 600;

#[derive(Default)]
pub struct Reply {
    /// Why the hook blocks what was to happen, for the model.
    pub objection: Option<String>,
    /// Why it wants the user to decide.
    asks: Option<String>,
    /// Why it ends the turn.
    pub stops: Option<String>,
    /// For the model.
    pub context: String,
    /// What a hook that succeeded printed, if that is not JSON.
    pub plain: String,
    /// Its `hookSpecificOutput`, for the fields that are particular to one agent.
    pub specific: Value,
    /// For the user.
    pub message: Option<String>,
    /// How it failed, as the end of a sentence about the hook.
    pub problem: Option<String>,
    /// That failure was Countersign's doing.
    is_hindered: bool,
}

impl Reply {
    pub fn read(Outcome { code, output, errors, hindrance }: Outcome, can_block: bool) -> Self {
        let (output, errors) = (String::from_utf8_lossy(&output), String::from_utf8_lossy(&errors));
        let said = serde_json::from_str(&output).ok().filter(Value::is_object).unwrap_or_default();
        let own = &said["hookSpecificOutput"];
        let last_error = errors.trim().lines().last().unwrap_or_default();
        // Dash exits with the same code when it cannot open a file to write.
        let is_stopped_shell = hindrance.is_some() && last_error.contains(": cannot create ");
        let reason_to = |verbs: &[&str]| {
            let decisions = [
                (&own["permissionDecision"], &own["permissionDecisionReason"]),
                (&own["decision"]["behavior"], &own["decision"]["message"]),
                (&said["decision"], &said["reason"]),
            ];
            decisions.into_iter().find(|it| verbs.contains(&text(it.0))).map(|it| text(it.1))
        };
        let objection = reason_to(&["deny", "block"])
            .or((code == BLOCKS && !is_stopped_shell).then(|| errors.trim()))
            .filter(|_| can_block)
            .map(|it| if it.is_empty() { "It gave no reason." } else { it });
        let problem = match &hindrance {
            _ if objection.is_some() => None,
            Some(Hindrance::NotRun(why)) => Some(format!("did not do its work, as {why}.")),
            Some(Hindrance::Blocked(explanation)) => {
                Some(format!("may not have done its work. {explanation}"))
            }
            None if code == 0 => None,
            None => {
                Some(format!("failed with status {code}. {}", shown(last_error)).trim_end().into())
            }
        };
        let stops = (said["continue"] == false).then(|| text(&said["stopReason"]));
        let messages = [text(&said["systemMessage"]), stops.unwrap_or_default()];
        Self {
            objection: objection.map(Into::into),
            asks: reason_to(&["ask"]).map(shown),
            stops: stops.map(Into::into),
            context: text(&own["additionalContext"]).into(),
            plain: if said.is_null() && code == 0 { output.trim().into() } else { String::new() },
            specific: own.clone(),
            message: messages.into_iter().find(|it| !it.is_empty()).map(shown),
            problem,
            is_hindered: hindrance.is_some(),
        }
    }

    /// Why the user must decide on the call that `hook` guards. So they must if the guard could not do its work.
    pub fn doubt(&self, hook: &Configured) -> Option<String> {
        let asked = self.asks.as_ref().map(|why| format!("wants you to decide this. {why}"));
        let doubt = asked.or(self.problem.clone().filter(|_| self.is_hindered))?;
        Some(format!("{} {}", hook.subject(), doubt.trim_end()))
    }

    /// The transcript's line on an objection. `blocked` names what it stopped, if anything.
    pub fn notice(&self, hook: &Configured, blocked: Option<&str>) -> Option<String> {
        let what = blocked.map_or("objected".into(), |it| format!("blocked {it}"));
        Some(format!("{} {what}: {}", hook.subject(), shown(self.objection.as_ref()?)))
    }
}

fn shown(text: &str) -> String {
    visible::headline(text, TOLD_CHARACTERS)
}
