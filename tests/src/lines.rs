//! One JSON value a line, in both directions.

use std::fmt::Display;
use std::io::{BufRead, BufReader, Read, Write};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use serde_json::Value;

use crate::DEADLINE;

pub struct Lines {
    output: Box<dyn Write + Send>,
    input: Receiver<String>,
}

impl Lines {
    pub fn new(input: impl Read + Send + 'static, output: impl Write + Send + 'static) -> Self {
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || {
            BufReader::new(input).lines().map_while(Result::ok).try_for_each(|it| sender.send(it))
        });
        Self { output: Box::new(output), input: receiver }
    }

    pub fn send(&mut self, line: impl Display) {
        self.output.write_all(format!("{line}\n").as_bytes()).expect("the other side reads");
    }

    #[track_caller]
    pub fn receive(&self) -> Value {
        let line = self.input.recv_timeout(DEADLINE).expect("the other side sends a line");
        serde_json::from_str(&line).expect("a line of JSON")
    }
}
