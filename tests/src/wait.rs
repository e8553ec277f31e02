//! Waiting for something that sends no message.

use std::thread::sleep;
use std::time::{Duration, Instant};

/// Long enough that only a hang reaches it, even on a busy machine.
pub const DEADLINE: Duration = Duration::from_secs(60);

/// Polls until `holds` does, and fails at the deadline.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < DEADLINE, "timed out waiting for {what}");
        sleep(Duration::from_millis(50));
    }
}
