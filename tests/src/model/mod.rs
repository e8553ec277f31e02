//! A model server on loopback that follows a script and records what it is told.
//!
//! Each dialect is a module, chosen by the request's path. Paths under `/control/` drive the server from
//! another process.

mod anthropic;
mod chat;
mod dialect;
mod gemini;
mod http;
mod responses;
mod script;

use std::collections::BTreeMap;
use std::io;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Instant;

use dialect::Dialect;
pub use http::Request;
pub use script::*;
use serde::Serialize;
use serde_json::json;

/// What the agent reported to the model about one tool call.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolResult {
    pub id: String,
    pub text: String,
    /// Only the Anthropic and Gemini dialects mark a failure.
    pub is_error: bool,
}

pub struct ModelServer {
    address: SocketAddr,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    released: Condvar,
}

#[derive(Default)]
struct State {
    script: Vec<Reply>,
    routes: Vec<String>,
    requests: Vec<Request>,
    releases: usize,
    stopped: bool,
}

impl ModelServer {
    /// Starts with an empty script. Whenever the script is empty, the model says "done".
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a loopback port");
        let server =
            Self { address: listener.local_addr().expect("a bound port"), shared: Arc::default() };
        let shared = Arc::clone(&server.shared);
        thread::spawn(move || {
            for socket in listener.incoming().flatten().take_while(|_| !shared.state().stopped) {
                let shared = Arc::clone(&shared);
                // An error here is an agent that hung up, as it does when interrupted.
                thread::spawn(move || shared.serve(&socket));
            }
        });
        server
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Adds replies to the end of the script.
    pub fn script(&self, replies: impl IntoIterator<Item = Reply>) {
        self.shared.state().add(replies);
    }

    /// Drops the replies not yet used, sticky ones included.
    pub fn clear_script(&self) {
        self.shared.state().script.clear();
    }

    /// Lets one held reply go.
    pub fn release(&self) {
        self.shared.release();
    }

    /// Every request so far, oldest first.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.state().requests.clone()
    }

    /// The requests of the agent's loop.
    pub fn loop_requests(&self) -> Vec<Request> {
        self.shared.state().loop_requests().map(|(_, request)| request.clone()).collect()
    }

    /// When each of the loop's requests was received.
    pub fn loop_times(&self) -> Vec<Instant> {
        self.shared.state().loop_requests().map(|(_, request)| request.received).collect()
    }

    /// The text of the loop's latest request, without what the model itself wrote.
    pub fn told(&self) -> String {
        self.shared.state().told()
    }

    /// The result of every tool call so far, in the order of the calls.
    pub fn tool_results(&self) -> Vec<ToolResult> {
        self.shared.state().tool_results()
    }
}

impl Drop for ModelServer {
    fn drop(&mut self) {
        self.shared.state().stopped = true;
        self.shared.released.notify_all();
        // Wakes the listener, so that it sees the flag.
        let _ = TcpStream::connect(self.address);
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn release(&self) {
        self.state().releases += 1;
        self.released.notify_all();
    }

    fn serve(&self, socket: &TcpStream) -> io::Result<()> {
        socket.set_nodelay(true)?;
        let request = http::read_request(socket)?;
        if let Some(operation) = request.path.strip_prefix("/control/") {
            return self.control(socket, operation, &request);
        }
        self.state().requests.push(request.clone());
        if request.path == anthropic::COUNT_TOKENS {
            return http::send_ok(socket, &json!({ "input_tokens": 100 }));
        }
        match Dialect::of(&request) {
            Some(dialect) if (dialect.is_loop)(&request) => {
                (dialect.send)(socket, &request, &self.next_reply(&(dialect.opening)(&request)))
            }
            Some(dialect) => (dialect.send)(socket, &request, &say("aside")),
            None => (anthropic::DIALECT.send)(socket, &request, &Reply::error(404)),
        }
    }

    fn next_reply(&self, opening: &str) -> Reply {
        let mut state = self.state();
        let route = state.routes.iter().find(|marker| opening.contains(*marker));
        let reply = match state.script.iter().position(|reply| reply.route.as_ref() == route) {
            Some(index) if state.script[index].sticky => state.script[index].clone(),
            Some(index) => state.script.remove(index),
            None => say("done"),
        };
        if reply.held {
            let waited =
                self.released.wait_while(state, |state| state.releases == 0 && !state.stopped);
            let mut state = waited.unwrap_or_else(PoisonError::into_inner);
            state.releases = state.releases.saturating_sub(1);
        }
        reply
    }

    fn control(&self, socket: &TcpStream, operation: &str, request: &Request) -> io::Result<()> {
        let answer = match operation {
            "script" => serde_json::from_value::<Vec<Reply>>(request.body.clone())
                .map(|replies| json!(self.state().add(replies)))
                .map_err(|error| error.to_string()),
            "clear" => Ok(json!(self.state().script.drain(..).count())),
            "release" => Ok(json!(self.release())),
            "requests" => Ok(json!(self.state().requests)),
            "told" => Ok(json!(self.state().told())),
            "results" => Ok(json!(self.state().tool_results())),
            _ => Err(format!("no such operation: {operation}")),
        };
        match answer {
            Ok(answer) => http::send_ok(socket, &answer),
            Err(error) => {
                http::send_json(socket, 400, &BTreeMap::new(), &json!({ "error": error }))
            }
        }
    }
}

impl State {
    fn add(&mut self, replies: impl IntoIterator<Item = Reply>) {
        for reply in replies {
            self.routes.extend(reply.route.clone());
            self.script.push(reply);
        }
    }

    fn loop_requests(&self) -> impl DoubleEndedIterator<Item = (&Dialect, &Request)> {
        let spoken =
            self.requests.iter().filter_map(|request| Some((Dialect::of(request)?, request)));
        spoken.filter(|(dialect, request)| (dialect.is_loop)(request))
    }

    fn told(&self) -> String {
        let latest = self.loop_requests().next_back();
        latest.map(|(dialect, request)| (dialect.told)(request)).unwrap_or_default()
    }

    fn tool_results(&self) -> Vec<ToolResult> {
        let results =
            self.loop_requests().flat_map(|(dialect, request)| (dialect.tool_results)(request));
        let serial = |result: &ToolResult| result.id.rsplit('_').next().map(str::to_owned);
        let in_order: BTreeMap<_, _> = results.map(|result| (serial(&result), result)).collect();
        in_order.into_values().collect()
    }
}
