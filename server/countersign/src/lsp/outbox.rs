//! Everything sent to the editor. Sending never waits, and no token gets through.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::io::{self, Write};
use std::sync::{Arc, mpsc};

use countersign_core::limits;
use countersign_protocol::Level;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::{oneshot, watch};

use super::{framing, service};
use crate::editor::{Marker, Progress, Span};
use crate::setup::Setup;

pub struct Outbox {
    setup: Arc<Setup>,
    frames: mpsc::Sender<Vec<u8>>,
    /// How many bytes the editor has yet to read.
    unread: watch::Sender<usize>,
    requests_sent: Cell<u64>,
    awaited: RefCell<HashMap<u64, oneshot::Sender<Value>>>,
}

#[derive(Serialize)]
struct Message<'a, P> {
    jsonrpc: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<u64>,
    method: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    params: Option<P>,
}

impl Outbox {
    pub(super) fn start(setup: Arc<Setup>) -> Self {
        let (frames, queue) = mpsc::channel::<Vec<u8>>();
        let unread = watch::Sender::new(0);
        let for_writer = unread.clone();
        std::thread::spawn(move || {
            let mut output = io::stdout().lock();
            while let Ok(mut batch) = queue.recv() {
                queue.try_iter().for_each(|frame| batch.extend(frame));
                // An editor that has gone also closes our input, which ends the server.
                let _ = output.write_all(&batch).and_then(|()| output.flush());
                for_writer.send_modify(|unread| *unread -= batch.len());
            }
        });
        Self { setup, frames, unread, requests_sent: Cell::new(0), awaited: RefCell::default() }
    }

    pub fn is_congested(&self) -> bool {
        *self.unread.borrow() > limits::UNREAD_OUTPUT_BYTES
    }

    pub async fn unread_at_most(&self, bytes: usize) {
        let _ = self.unread.subscribe().wait_for(|unread| *unread <= bytes).await;
    }

    pub(super) fn send(&self, message: &impl Serialize) {
        match self.setup.redactor().to_json(message) {
            Ok(body) => {
                let frame = framing::frame(&body);
                self.unread.send_modify(|unread| *unread += frame.len());
                let _ = self.frames.send(frame);
            }
            Err(error) => tracing::error!(%error, "a message to the editor could not be encoded"),
        }
    }

    pub fn notify(&self, method: &str, params: impl Serialize) {
        self.send(&Message { jsonrpc: "2.0", id: None, method, params: Some(params) });
    }

    /// The receiver gets the result, or null for an error. It may be dropped.
    pub fn request(&self, method: &str, params: Option<Value>) -> oneshot::Receiver<Value> {
        let id = self.requests_sent.replace(self.requests_sent.get() + 1);
        let (sender, receiver) = oneshot::channel();
        let mut awaited = self.awaited.borrow_mut();
        awaited.retain(|_, sender| !sender.is_closed());
        awaited.insert(id, sender);
        self.send(&Message { jsonrpc: "2.0", id: Some(id), method, params });
        receiver
    }

    pub(super) fn answered(&self, mut response: Value) {
        if let Some(sender) =
            response["id"].as_u64().and_then(|id| self.awaited.borrow_mut().remove(&id))
        {
            let _ = sender.send(response["result"].take());
        }
    }

    pub fn publish(&self, uri: &str, markers: &[Marker]) {
        let diagnostics: Vec<_> = markers.iter().map(service::diagnostic).collect();
        let params = json!({ "uri": uri, "diagnostics": diagnostics });
        self.notify("textDocument/publishDiagnostics", params);
    }

    pub fn refresh_lenses(&self) {
        self.request("workspace/codeLens/refresh", None);
    }

    pub fn create_progress(&self, token: &str) {
        self.request("window/workDoneProgress/create", Some(json!({ "token": token })));
    }

    pub fn progress(&self, token: &str, progress: Progress) {
        let value = match progress {
            Progress::Begin(message) => {
                json!({ "kind": "begin", "title": "Countersign", "message": message })
            }
            Progress::Report(message) => json!({ "kind": "report", "message": message }),
            Progress::End(message) => json!({ "kind": "end", "message": message }),
        };
        self.notify("$/progress", json!({ "token": token, "value": value }));
    }

    pub fn show_message(&self, level: Level, message: &str) {
        let params = json!({ "type": service::severity(level), "message": message });
        self.notify("window/showMessage", params);
    }

    pub fn show_document(&self, uri: &str) {
        self.request("window/showDocument", Some(json!({ "uri": uri, "takeFocus": true })));
    }

    /// An editor skips this if the buffer has moved on from `version`.
    pub fn edit_buffer(&self, uri: &str, version: i32, span: Span, text: &str) {
        let edits = [json!({ "range": service::range(span), "newText": text })];
        let change = json!({ "textDocument": { "uri": uri, "version": version }, "edits": edits });
        let params = json!({ "label": "Countersign", "edit": { "documentChanges": [change] } });
        self.request("workspace/applyEdit", Some(params));
    }
}
