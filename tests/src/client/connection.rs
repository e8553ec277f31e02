//! JSON-RPC over the server's pipes. Threads keep both directions moving while a test does other things.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Instant;

use serde_json::{Value, json};

use super::{RpcError, Seen};
use crate::DEADLINE;

pub struct Connection {
    shared: Arc<Shared>,
    next_id: AtomicU64,
}

struct Shared {
    seen: Mutex<Seen>,
    changed: Condvar,
    outbox: Mutex<Option<Sender<Vec<u8>>>>,
}

impl Connection {
    pub fn open(command: &mut Command, extension: bool) -> (Child, Self) {
        let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut server = piped.spawn().expect("the server starts");
        let mut stdin = server.stdin.take().expect("piped");
        let stdout = BufReader::new(server.stdout.take().expect("piped"));
        let stderr = BufReader::new(server.stderr.take().expect("piped"));

        let (outbox, outgoing) = mpsc::channel::<Vec<u8>>();
        let seen = Mutex::new(Seen::new(extension));
        let shared =
            Arc::new(Shared { seen, changed: Condvar::new(), outbox: Mutex::new(Some(outbox)) });
        let (for_stdout, for_stderr) = (Arc::clone(&shared), Arc::clone(&shared));
        thread::spawn(move || outgoing.iter().try_for_each(|bytes| stdin.write_all(&bytes)));
        thread::spawn(move || for_stdout.read_all(stdout));
        thread::spawn(move || {
            stderr
                .lines()
                .map_while(Result::ok)
                .for_each(|line| lock(&for_stderr.seen).log.push(format!("!! {line}")));
        });
        (server, Self { shared, next_id: AtomicU64::new(1) })
    }

    pub fn seen(&self) -> MutexGuard<'_, Seen> {
        lock(&self.shared.seen)
    }

    pub fn is_open(&self) -> bool {
        lock(&self.shared.outbox).is_some()
    }

    pub fn close(&self) {
        lock(&self.shared.outbox).take();
    }

    pub fn send(&self, message: &Value) {
        self.shared.send(message);
    }

    pub fn send_raw(&self, bytes: Vec<u8>) {
        self.shared.send_raw(bytes);
    }

    #[track_caller]
    pub fn request(&self, method: &str, params: Value) -> Result<Value, RpcError> {
        let id = self.send_request(method, params);
        self.wait(&format!("the response to {method}"), |seen| seen.response(id))
    }

    pub fn send_request(&self, method: &str, params: Value) -> u64 {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let mut message = json!({ "jsonrpc": "2.0", "id": id, "method": method });
        if !params.is_null() {
            message["params"] = params;
        }
        self.send(&message);
        id
    }

    #[track_caller]
    pub fn wait<T>(&self, what: &str, mut find: impl FnMut(&Seen) -> Option<T>) -> T {
        let start = Instant::now();
        let mut seen = self.seen();
        loop {
            seen.check();
            if let Some(found) = find(&seen) {
                return found;
            }
            if seen.ended {
                seen.fail(&format!("the server ended before {what}"));
            }
            let Some(left) = DEADLINE.checked_sub(start.elapsed()) else {
                seen.fail(&format!("timed out waiting for {what}"));
            };
            seen = self
                .shared
                .changed
                .wait_timeout(seen, left)
                .unwrap_or_else(PoisonError::into_inner)
                .0;
        }
    }
}

impl Shared {
    fn send(&self, message: &Value) {
        let body = message.to_string();
        self.send_raw(format!("Content-Length: {}\r\n\r\n{body}", body.len()).into_bytes());
        lock(&self.seen).log.push(format!("-> {body}"));
    }

    fn send_raw(&self, bytes: Vec<u8>) {
        // A server that has ended shows up as a wait that fails.
        let _ = lock(&self.outbox).as_ref().map(|outbox| outbox.send(bytes));
    }

    fn read_all(&self, mut stdout: impl BufRead) {
        loop {
            match read_message(&mut stdout) {
                Ok(message) => {
                    let replies = lock(&self.seen).receive(message);
                    replies.iter().for_each(|reply| self.send(reply));
                    self.changed.notify_all();
                }
                Err(error) => {
                    let mut seen = lock(&self.seen);
                    if error.kind() != io::ErrorKind::UnexpectedEof {
                        seen.objections.push(format!("the server wrote a bad frame: {error}"));
                    }
                    seen.ended = true;
                    return self.changed.notify_all();
                }
            }
        }
    }
}

fn read_message(stdout: &mut impl BufRead) -> io::Result<Value> {
    let mut length = 0;
    loop {
        let mut line = String::new();
        stdout.read_line(&mut line)?;
        match line.trim_end().split_once(": ") {
            _ if !line.ends_with('\n') => return Err(io::ErrorKind::UnexpectedEof.into()),
            Some(("Content-Length", value)) => length = value.parse().map_err(io::Error::other)?,
            Some(("Content-Type", _)) => {}
            None if line == "\r\n" => break,
            _ => return Err(io::Error::other(line)),
        }
    }
    let mut body = vec![0; length];
    Read::read_exact(stdout, &mut body)?;
    serde_json::from_slice(&body).map_err(io::Error::other)
}

/// A failed test may hold a lock, and the report still needs what is behind it.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
