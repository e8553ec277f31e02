//! The editor's side of the session: what the server has sent, and how the editor answers.

use std::collections::{BTreeMap, HashSet};
use std::error::Error;
use std::path::PathBuf;

use countersign_protocol::{
    Approval, EditorDiagnostic, FilesChanged, ItemUpdate, Notice, Status, TextDelta, methods,
};
use lsp_types::{Diagnostic, PositionEncodingKind, PublishDiagnosticsParams, Url};
use serde::Deserialize;
use serde_json::{Value, from_value, json};

use super::buffers::Buffer;

const REPORTED_LINES: usize = 60;
const REPORTED_WIDTH: usize = 700;

#[derive(Clone, Debug, Deserialize)]
pub struct RpcError {
    pub code: i64,
    pub message: String,
    #[serde(default)]
    pub data: Value,
}

#[derive(Default)]
pub struct Seen {
    /// Every message in both directions, and the server's stderr.
    pub log: Vec<String>,
    pub diagnostics: BTreeMap<PathBuf, Vec<Diagnostic>>,
    /// What the user was told, by `window/showMessage` or, in an extension, by a notice.
    pub messages: Vec<String>,
    pub notices: Vec<Notice>,
    pub status: Status,
    pub items: Vec<ItemUpdate>,
    pub deltas: Vec<TextDelta>,
    pub changed_files: Vec<PathBuf>,
    pub shown_documents: Vec<PathBuf>,
    pub turns_begun: usize,
    pub turns_ended: usize,
    /// Errors that answer no request, such as for a malformed frame.
    pub stray_errors: Vec<RpcError>,
    /// What other tools report in this editor, for `countersign/diagnostics`.
    pub editor_diagnostics: Vec<EditorDiagnostic>,
    pub(super) buffers: BTreeMap<PathBuf, Buffer>,
    pub(super) encoding: Option<PositionEncodingKind>,
    pub(super) responses: BTreeMap<u64, Result<Value, RpcError>>,
    pub(super) objections: Vec<String>,
    pub(super) ended: bool,
    extension: bool,
}

pub(super) type Objection = Box<dyn Error>;

impl Seen {
    pub(super) fn new(extension: bool) -> Self {
        Self { extension, ..Self::default() }
    }

    pub fn response(&self, request: u64) -> Option<Result<Value, RpcError>> {
        self.responses.get(&request).cloned()
    }

    #[track_caller]
    pub fn fail(&self, why: &str) -> ! {
        let recent = &self.log[self.log.len().saturating_sub(REPORTED_LINES)..];
        let lines: Vec<String> =
            recent.iter().map(|line| line.chars().take(REPORTED_WIDTH).collect()).collect();
        panic!("{why}\nThe latest messages:\n{}", lines.join("\n"));
    }

    #[track_caller]
    pub(super) fn check(&self) {
        if !self.objections.is_empty() {
            self.fail(&self.objections.join("\n"));
        }
    }

    /// Takes one message in, and returns the messages to send back.
    pub(super) fn receive(&mut self, message: Value) -> Vec<Value> {
        self.log.push(format!("<- {message}"));
        let mut replies = Vec::new();
        let handled = match (message["method"].as_str(), message.get("id")) {
            (Some(method), Some(id)) => {
                self.answer(method, &message["params"], &mut replies).map(|result| {
                    replies.push(json!({ "jsonrpc": "2.0", "id": id, "result": result }))
                })
            }
            (Some(method), None) => self.note(method, message["params"].clone()),
            (None, _) => self.settle(&message),
        };
        if let Err(objection) = handled {
            self.objections.push(format!("{}: {objection}", message["method"]));
        }
        replies
    }

    /// With a large draft, a status lists only the files that changed.
    fn take_status(&mut self, mut status: Status) {
        if let Some(removed) = status.removed.take() {
            let sent = status.approvals.iter().chain(&status.decided).map(|it| it.id.clone());
            let outdated: HashSet<String> = sent.chain(removed).collect();
            let is_kept = |it: &Approval| {
                it.edit.as_ref().is_some_and(|edit| edit.draft.is_some())
                    && !outdated.contains(&it.id)
            };
            status.approvals.extend(self.status.approvals.drain(..).filter(is_kept));
            status.decided.extend(self.status.decided.drain(..).filter(is_kept));
        }
        self.status = status;
    }

    fn settle(&mut self, response: &Value) -> Result<(), Objection> {
        let error = response.get("error").cloned().map(from_value::<RpcError>).transpose()?;
        match response["id"].as_u64() {
            Some(id) => {
                let outcome = error.map_or_else(|| Ok(response["result"].clone()), Err);
                if self.responses.insert(id, outcome).is_some() {
                    return Err("a request was answered twice".into());
                }
            }
            None => self.stray_errors.push(error.ok_or("a result that answers no request")?),
        }
        Ok(())
    }

    fn answer(
        &mut self,
        method: &str,
        params: &Value,
        notifications: &mut Vec<Value>,
    ) -> Result<Value, Objection> {
        match (method, self.extension) {
            (
                "window/workDoneProgress/create"
                | "workspace/codeLens/refresh"
                | "client/registerCapability",
                _,
            ) => Ok(Value::Null),
            ("window/showDocument", false) => {
                self.shown_documents.push(path_of(params["uri"].as_str().ok_or("no URI")?));
                Ok(json!({ "success": true }))
            }
            ("workspace/applyEdit", false) => {
                let applied =
                    self.apply_edit(from_value(params["edit"].clone())?, notifications)?;
                Ok(json!({ "applied": applied }))
            }
            (methods::DIAGNOSTICS, true) => Ok(json!(self.editor_diagnostics)),
            ("window/showMessageRequest", _) => {
                Err("a prompt that takes the focus must never be used".into())
            }
            _ => Err("this client must not be sent that request".into()),
        }
    }

    fn note(&mut self, method: &str, params: Value) -> Result<(), Objection> {
        match method {
            "textDocument/publishDiagnostics" => {
                let published: PublishDiagnosticsParams = from_value(params)?;
                if published
                    .diagnostics
                    .iter()
                    .any(|diagnostic| diagnostic.source.as_deref() != Some("countersign"))
                {
                    return Err("a diagnostic has another source".into());
                }
                self.diagnostics.insert(path_of(published.uri.as_str()), published.diagnostics);
            }
            "$/progress"
                if params["token"]
                    .as_str()
                    .is_some_and(|token| token.starts_with("countersign/turn/")) =>
            {
                self.turns_begun += usize::from(params["value"]["kind"] == "begin");
                self.turns_ended += usize::from(params["value"]["kind"] == "end");
                if self.turns_ended > self.turns_begun {
                    return Err("a turn ended that had not begun".into());
                }
            }
            "window/showMessage" if !self.extension => {
                self.messages.push(from_value(params["message"].clone())?)
            }
            methods::NOTICE => {
                let notice: Notice = from_value(params)?;
                self.messages.extend(self.extension.then(|| notice.message.clone()));
                self.notices.push(notice);
            }
            methods::DID_CHANGE_STATUS => self.take_status(from_value(params)?),
            methods::ITEM => self.items.push(from_value(params)?),
            methods::TEXT => self.deltas.push(from_value(params)?),
            methods::FILES_CHANGED => {
                self.changed_files.extend(
                    from_value::<FilesChanged>(params)?.uris.iter().map(|uri| path_of(uri)),
                );
            }
            "$/progress" | "window/logMessage" => {}
            _ => return Err("this client must not be sent that notification".into()),
        }
        Ok(())
    }
}

/// Editors spell URIs differently, so tests compare paths.
pub fn path_of(uri: &str) -> PathBuf {
    let path = Url::parse(uri).ok().and_then(|uri| uri.to_file_path().ok());
    path.unwrap_or_else(|| panic!("{uri} is not a file URI"))
}
