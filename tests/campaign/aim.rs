//! Choosing the moment of a kill.

use std::thread::sleep;
use std::time::{Duration, Instant};

use countersign_tests::Client;
use fastrand::Rng;
use serde::Serialize;
use serde_json::Value;

/// Sleeps for up to `longest`. Each of three orders of magnitude is as likely, as a turn's steps differ that much.
pub fn pause(random: &mut Rng, longest: Duration) {
    sleep(longest.mul_f64(1000f64.powf(-random.f64())));
}

/// How long an operation takes on this machine at present, so that a kill can fall anywhere within the next one.
#[derive(Default)]
pub struct Pace(Duration);

impl Pace {
    /// Runs a command to its end, and times it.
    pub fn finish(&mut self, editor: &Client, command: &str, argument: impl Serialize) {
        let start = Instant::now();
        editor.command::<Value>(command, argument);
        self.0 = start.elapsed();
    }

    /// Sends a command and kills the server partway. Returns whether the command was acknowledged all the same.
    pub fn cut_off(
        &self,
        mut editor: Client,
        random: &mut Rng,
        command: &str,
        argument: impl Serialize,
    ) -> bool {
        let request = editor.send_command(command, argument);
        self.wait_partway(random);
        crate::aftermath::kill_server(&mut editor);
        let response = editor.seen().response(request);
        response.map(|response| response.expect("the command is not refused")).is_some()
    }

    /// For when a kill came before the first write, and the operation cannot be timed again.
    pub fn lengthen(&mut self) {
        self.0 = self.0.mul_f64(1.4);
    }

    pub fn shorten(&mut self) {
        self.0 /= 2;
    }

    pub fn wait_partway(&self, random: &mut Rng) {
        sleep(self.0.mul_f64(random.f64()));
    }
}
