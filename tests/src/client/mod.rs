//! A strict LSP client. It shuts the server down when dropped, and fails the test if the server broke a promise.

mod approvals;
mod buffers;
mod connection;
mod seen;

use std::path::PathBuf;
use std::process::{Child, ExitStatus};
use std::thread;

pub use approvals::Pending;
use connection::Connection;
use countersign_protocol::{InitializationOptions, Status, methods};
use lsp_types::{InitializeResult, ServerCapabilities};
pub use seen::{RpcError, Seen, path_of};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{World, eventually};

#[derive(Default)]
pub struct Options {
    pub initialization: InitializationOptions,
    /// The workspace folders. The default is the project alone.
    pub roots: Vec<PathBuf>,
    /// The position encodings on offer. The default is UTF-16 alone.
    pub encodings: Vec<&'static str>,
}

impl Options {
    pub fn extension() -> Self {
        let initialization = InitializationOptions { extension: Some(true), ..Default::default() };
        Self { initialization, ..Self::default() }
    }
}

pub struct Client<'world> {
    pub world: &'world World,
    server: Child,
    connection: Connection,
    pub capabilities: ServerCapabilities,
    /// The approvals that `pending` has returned.
    taken: Vec<String>,
    /// How many ends of turns `finish_turn` has returned for.
    finished_turns: usize,
}

impl<'world> Client<'world> {
    pub fn start(world: &'world World, options: Options) -> Self {
        let mut command = world.command(world.bin.join("countersign"));
        let (server, connection) =
            Connection::open(command.arg("serve"), options.initialization.extension == Some(true));
        let mut client = Self {
            world,
            server,
            connection,
            capabilities: Default::default(),
            taken: vec![],
            finished_turns: 0,
        };

        let roots =
            if options.roots.is_empty() { vec![world.project.clone()] } else { options.roots };
        let folders: Vec<_> =
            roots.iter().map(|root| json!({ "uri": world.uri(root), "name": "root" })).collect();
        let encodings =
            if options.encodings.is_empty() { vec!["utf-16"] } else { options.encodings };
        let params = json!({
            "processId": std::process::id(),
            "rootUri": folders[0]["uri"],
            "workspaceFolders": folders,
            "initializationOptions": options.initialization,
            "capabilities": client_capabilities(&encodings),
        });
        client.capabilities = client.call::<InitializeResult>("initialize", params).capabilities;
        client.seen().encoding = client.capabilities.position_encoding.clone();
        client.notify("initialized", json!({}));
        client
    }

    pub fn pid(&self) -> u32 {
        self.server.id()
    }

    /// Everything the server has sent. Holding it stops the client from reading more.
    pub fn seen(&self) -> std::sync::MutexGuard<'_, Seen> {
        self.connection.seen()
    }

    /// Waits until `find` finds something. At the deadline it fails, and shows what the server sent.
    #[track_caller]
    pub fn wait<T>(&self, what: &str, find: impl FnMut(&Seen) -> Option<T>) -> T {
        self.connection.wait(what, find)
    }

    /// Waits for a message or notice that holds `text`, in either case, and returns all of it.
    #[track_caller]
    pub fn message(&self, text: &str) -> String {
        let text = text.to_lowercase();
        let holds = |message: &&String| message.to_lowercase().contains(&text);
        self.wait(&format!("a message with {text:?}"), |seen| {
            seen.messages.iter().find(holds).cloned()
        })
    }

    pub fn notify(&self, method: &str, params: impl Serialize) {
        self.connection.send(&json!({ "jsonrpc": "2.0", "method": method, "params": params }));
    }

    /// Sends bytes with no framing.
    pub fn send_raw(&self, bytes: &[u8]) {
        self.connection.send_raw(bytes.to_vec());
    }

    #[track_caller]
    pub fn request(&self, method: &str, params: impl Serialize) -> Result<Value, RpcError> {
        self.connection.request(method, json!(params))
    }

    /// A request that must succeed.
    #[track_caller]
    pub fn call<T: DeserializeOwned>(&self, method: &str, params: impl Serialize) -> T {
        self.expect(method, self.request(method, params))
    }

    #[track_caller]
    pub fn try_command(&self, command: &str, argument: impl Serialize) -> Result<Value, RpcError> {
        let arguments: Vec<_> =
            Some(json!(argument)).into_iter().filter(|argument| !argument.is_null()).collect();
        self.request(
            "workspace/executeCommand",
            json!({ "command": command, "arguments": arguments }),
        )
    }

    /// Does not wait. Returns the request's id, for [`Seen::response`].
    pub fn send_command(&self, command: &str, argument: impl Serialize) -> u64 {
        let params = json!({ "command": command, "arguments": [argument] });
        self.connection.send_request("workspace/executeCommand", params)
    }

    /// A command that must succeed. `()` stands for no argument.
    #[track_caller]
    pub fn command<T: DeserializeOwned>(&self, command: &str, argument: impl Serialize) -> T {
        self.expect(command, self.try_command(command, argument))
    }

    /// A command that must be refused.
    #[track_caller]
    pub fn refused(&self, command: &str, argument: impl Serialize) -> RpcError {
        match self.try_command(command, argument) {
            Ok(result) => self.seen().fail(&format!("{command} was not refused: {result}")),
            Err(error) => error,
        }
    }

    #[track_caller]
    fn expect<T: DeserializeOwned>(&self, what: &str, response: Result<Value, RpcError>) -> T {
        match response.map(serde_json::from_value) {
            Ok(Ok(result)) => result,
            Ok(Err(error)) => {
                self.seen().fail(&format!("{what} returned the wrong shape: {error}"))
            }
            Err(error) => self.seen().fail(&format!("{what} failed: {}", error.message)),
        }
    }

    #[track_caller]
    pub fn status(&self) -> Status {
        self.call(methods::STATUS, json!({}))
    }

    /// Ends the server with SIGKILL.
    pub fn kill(mut self) {
        self.server.kill().expect("the server is ours to kill");
        self.connection.close();
        self.exit_status();
    }

    /// As `kill`, and then reads all that the server had sent.
    pub fn cut_off(&mut self) {
        self.server.kill().expect("the server is ours to kill");
        self.connection.close();
        self.server.wait().expect("the server has exited");
        self.wait("the end of the server's output", |seen| seen.ended.then_some(()));
    }

    /// Closes the server's stdin with no `shutdown`, as a killed editor does.
    pub fn hang_up(mut self) {
        self.connection.close();
        self.exit_status();
    }

    fn exit_status(&mut self) -> ExitStatus {
        eventually("the server to exit", || !matches!(self.server.try_wait(), Ok(None)));
        self.server.wait().expect("the server has exited")
    }
}

impl Drop for Client<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            let _ = self.server.kill();
            let _ = self.server.wait();
            return;
        }
        // `kill` and `hang_up` have waited for the server. One that ended by itself fails the shutdown.
        if self.connection.is_open() {
            self.call::<()>("shutdown", ());
            self.connection.send(&json!({ "jsonrpc": "2.0", "method": "exit" }));
            let status = self.exit_status();
            assert!(status.success(), "the server ended with {status}");
        }
        self.seen().check();
    }
}

fn client_capabilities(encodings: &[&str]) -> Value {
    json!({
        "general": { "positionEncodings": encodings },
        "window": { "workDoneProgress": true, "showDocument": { "support": true } },
        "workspace": {
            "applyEdit": true,
            "workspaceEdit": { "documentChanges": true },
            "workspaceFolders": true,
            "codeLens": { "refreshSupport": true },
        },
        "textDocument": {
            "synchronization": { "didSave": true },
            "publishDiagnostics": { "dataSupport": true },
            "hover": { "contentFormat": ["markdown"] },
            "codeAction": {
                "isPreferredSupport": true,
                "codeActionLiteralSupport": { "codeActionKind": { "valueSet": ["quickfix", "source"] } },
            },
        },
    })
}
