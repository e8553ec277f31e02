//! Retries, usage limits and failed turns, in words that say what to do.

use std::time::{Duration, UNIX_EPOCH};

use serde_json::Value;

use super::wire::Line;
use crate::Ending;
use crate::json::{list, text};

/// The last second that RFC 3339 can write.
const END_OF_TIME: u64 = 253_402_300_799;

const LOGIN_RETRIES: u64 = 2;

#[derive(Default)]
pub struct Failures {
    last_error: String,
    /// The usage limit that the service last reported as reached.
    limit: Option<String>,
}

impl Failures {
    pub fn note_error(&mut self, error: &str) {
        self.last_error = error.into();
    }

    /// A warning for the user, when a limit is near.
    pub fn note_limit(&mut self, info: &Value) -> Option<String> {
        let name = info["rateLimitType"]
            .as_str()
            .map(|name| format!("{} ", name.replace('_', "-")))
            .unwrap_or_default();
        let reset = info["resetsAt"].as_u64().map(|seconds| {
            let time = UNIX_EPOCH + Duration::from_secs(seconds.min(END_OF_TIME));
            format!(" It resets at {}.", humantime::format_rfc3339_seconds(time))
        });
        let reset = reset.unwrap_or_default();
        self.limit = (info["status"] == "rejected")
            .then(|| format!("You have reached the {name}usage limit.{reset}"));
        (info["status"] == "allowed_warning")
            .then(|| format!("You are close to the {name}usage limit.{reset}"))
    }

    /// The CLI retries a refused login for minutes. The first retries may refresh it, and the rest cannot help.
    pub fn hopeless(&self, retry: &Line) -> Option<Ending> {
        (retry.error_status == 401 && retry.attempt.as_u64() > Some(LOGIN_RETRIES))
            .then(|| Ending::NotLoggedIn("the service refused its token".into()))
    }

    pub fn retrying(&self, line: &Line) -> String {
        let cause = match line.error_status.as_u64() {
            Some(401) => "The login was refused (401)".into(),
            Some(429) => "Rate limited (429)".into(),
            Some(status) => format!("The model service answered {status}"),
            None => "The model service cannot be reached".into(),
        };
        let seconds = line.retry_delay_ms.as_f64().unwrap_or_default() / 1000.0;
        format!("{cause}; retry {} of {} in {seconds:.0} s", line.attempt, line.max_retries)
    }

    /// A failed request arrives as a "success" with `is_error`, and an interrupt as an error.
    pub fn ending(&mut self, result: &Line) -> Ending {
        let error = std::mem::take(&mut self.last_error);
        if text(&result.terminal_reason).starts_with("aborted") {
            return Ending::Interrupted;
        }
        if result.is_error != true {
            return Ending::Completed;
        }
        let said: Vec<&str> = [&result.result]
            .into_iter()
            .chain(list(&result.errors))
            .filter_map(Value::as_str)
            .collect();
        let said = said.join(" ");
        match result.api_error_status.as_u64() {
            status if status == Some(401) || error == "authentication_failed" => {
                Ending::NotLoggedIn(said)
            }
            status if status == Some(429) || error == "rate_limit" => {
                let limit = self.limit.as_deref().unwrap_or("The rate limit was reached.");
                Ending::Failed(format!("{limit} ({said}) Nothing more runs until you try again."))
            }
            _ => Ending::Failed(format!("{said} Send another prompt to try again.")),
        }
    }
}
