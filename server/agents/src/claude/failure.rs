//! Retries, usage limits and failed turns, in words that say what to do.

use std::time::{Duration, UNIX_EPOCH};

use super::wire::{Limit, Retry, TurnResult};
use crate::Ending;

/// The last second that RFC 3339 can write.
const END_OF_TIME: u64 = 253_402_300_799;

const LOGIN_RETRIES: u64 = 2;

#[derive(Default)]
pub struct Failures {
    pub last_error: String,
    /// The usage limit that the service last reported as reached.
    limit: Option<String>,
    /// How many of the latest request's retries in a row had their login refused.
    refusals: u64,
}

impl Failures {
    /// A warning for the user, when a limit is near.
    pub fn note_limit(&mut self, limit: Limit) -> Option<String> {
        let name = limit.rate_limit_type.map(|it| it.replace('_', "-") + " ").unwrap_or_default();
        let reset = limit.resets_at.map(|seconds| {
            let time = UNIX_EPOCH + Duration::from_secs(seconds.min(END_OF_TIME));
            format!(" It resets at {}.", humantime::format_rfc3339_seconds(time))
        });
        let reset = reset.unwrap_or_default();
        self.limit = (limit.status == "rejected")
            .then(|| format!("You have reached the {name}usage limit.{reset}"));
        (limit.status == "allowed_warning")
            .then(|| format!("You are close to the {name}usage limit.{reset}"))
    }

    /// The CLI retries a refused login for minutes. The first retries may refresh it, and the rest cannot help.
    pub fn note_retry(&mut self, retry: &Retry) -> Option<Ending> {
        let earlier = if *retry.attempt > 1 { self.refusals } else { 0 };
        self.refusals = if *retry.error_status == Some(401) { earlier + 1 } else { 0 };
        (self.refusals > LOGIN_RETRIES)
            .then(|| Ending::NotLoggedIn("the service refused its token".into()))
    }

    /// A failed request arrives as a "success" with `is_error`, and an interrupt as an error.
    pub fn ending(&mut self, result: TurnResult) -> Ending {
        let error = std::mem::take(&mut self.last_error);
        if result.terminal_reason.starts_with("aborted") {
            return Ending::Interrupted;
        }
        if !result.is_error {
            return Ending::Completed;
        }
        let said = Vec::from_iter(result.result.0.into_iter().chain(result.errors.0)).join(" ");
        match *result.api_error_status {
            status if status == Some(401) || error == "authentication_failed" => {
                Ending::NotLoggedIn(said)
            }
            status if status == Some(429) || error == "rate_limit" => {
                let limit = self.limit.as_deref().unwrap_or("The rate limit was reached.");
                Ending::Failed(format!("{limit} ({said}) Nothing more runs until you try again."))
            }
            _ => Ending::Failed(format!(
                "{}. Send another prompt to try again.",
                said.trim_end().trim_end_matches('.')
            )),
        }
    }
}

impl Retry {
    pub fn describe(&self) -> String {
        let cause = match *self.error_status {
            Some(401) => "The login was refused (401)".into(),
            Some(429) => "Rate limited (429)".into(),
            Some(status) => format!("The model service answered {status}"),
            None => "The model service cannot be reached".into(),
        };
        let seconds = *self.retry_delay_ms / 1000.0;
        format!("{cause}; retry {} of {} in {seconds:.0} s", *self.attempt, *self.max_retries)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::message::Lenient;

    #[test]
    fn only_refusals_in_a_row_mean_that_the_user_is_logged_out() {
        let mut failures = Failures::default();
        let ends = (1..).zip([529, 529, 401, 401, 401]).map(|(attempt, status)| {
            let (attempt, error_status) = (Lenient(attempt), Lenient(Some(status)));
            failures.note_retry(&Retry { attempt, error_status, ..Retry::default() }).is_some()
        });
        assert_eq!(Vec::from_iter(ends), [false, false, false, false, true]);
    }
}
