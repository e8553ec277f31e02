//! Open buffers: typing, saving, and edits that the server applies.

use std::path::Path;

use lsp_types::{
    DocumentChanges, OneOf, Position, PositionEncodingKind, Range, TextDocumentSyncCapability,
    TextDocumentSyncKind, TextEdit, Url, WorkspaceEdit,
};
use serde_json::{Value, json};

use super::seen::Objection;
use super::{Client, Seen, path_of};

pub struct Buffer {
    text: String,
    version: i32,
}

impl Client<'_> {
    /// Opens a file, or an empty buffer where there is none. As in an editor, the buffer has no byte order mark.
    pub fn open(&self, path: impl AsRef<Path>) {
        let text = if self.world.exists(&path) { self.world.read(&path) } else { String::new() };
        let text = text.trim_start_matches('\u{feff}').to_owned();
        let document =
            json!({ "uri": self.world.uri(&path), "languageId": "", "version": 1, "text": text });
        self.seen().buffers.insert(self.world.path(path), Buffer { text, version: 1 });
        self.notify("textDocument/didOpen", json!({ "textDocument": document }));
    }

    pub fn close(&self, path: impl AsRef<Path>) {
        self.seen().buffers.remove(&self.world.path(&path));
        self.notify(
            "textDocument/didClose",
            json!({ "textDocument": { "uri": self.world.uri(path) } }),
        );
    }

    pub fn buffer(&self, path: impl AsRef<Path>) -> String {
        self.seen().buffers[&self.world.path(path)].text.clone()
    }

    /// Waits until the server's edits have made the buffer hold `text`.
    #[track_caller]
    pub fn wait_for_buffer(&self, path: impl AsRef<Path>, text: &str) {
        let path = self.world.path(path);
        self.wait(&format!("the buffer to hold {text:?}"), |seen| {
            (seen.buffers[&path].text == text).then_some(())
        });
    }

    /// Types `new` over the first `old` in the buffer, without saving.
    #[track_caller]
    pub fn type_over(&self, path: impl AsRef<Path>, old: &str, new: &str) {
        let mut seen = self.seen();
        let encoding = seen.encoding.clone();
        let buffer = seen.buffers.get_mut(&self.world.path(&path)).expect("an open buffer");
        let start = buffer.text.find(old).expect("the text to type over");
        let [from, to] = [start, start + old.len()]
            .map(|offset| position(&buffer.text[..offset], encoding.as_ref()));
        buffer.text.replace_range(start..start + old.len(), new);
        let change = match self.sync_kind() {
            Some(TextDocumentSyncKind::INCREMENTAL) => {
                json!({ "range": Range::new(from, to), "text": new })
            }
            _ => json!({ "text": buffer.text }),
        };
        let notification = buffer.changed(&self.world.uri(path), change);
        drop(seen);
        self.connection.send(&notification);
    }

    pub fn save(&self, path: impl AsRef<Path>) {
        self.world.write(&path, self.buffer(&path));
        self.notify(
            "textDocument/didSave",
            json!({ "textDocument": { "uri": self.world.uri(path) } }),
        );
    }

    fn sync_kind(&self) -> Option<TextDocumentSyncKind> {
        match self.capabilities.text_document_sync.as_ref()? {
            TextDocumentSyncCapability::Kind(kind) => Some(*kind),
            TextDocumentSyncCapability::Options(options) => options.change,
        }
    }
}

impl Buffer {
    fn changed(&mut self, uri: &Url, change: Value) -> Value {
        self.version += 1;
        let params = json!({ "textDocument": { "uri": uri, "version": self.version }, "contentChanges": [change] });
        json!({ "jsonrpc": "2.0", "method": "textDocument/didChange", "params": params })
    }
}

impl Seen {
    /// Like a real editor, it changes the buffer and not the file, and refuses an edit to an older version.
    pub(super) fn apply_edit(
        &mut self,
        edit: WorkspaceEdit,
        notifications: &mut Vec<Value>,
    ) -> Result<bool, Objection> {
        let Some(DocumentChanges::Edits(documents)) = edit.document_changes else {
            return Err("an edit must name the version of the buffer that it is for".into());
        };
        for document in documents {
            let uri = document.text_document.uri;
            let buffer =
                self.buffers.get_mut(&path_of(uri.as_str())).ok_or("the file is not open")?;
            if document.text_document.version != Some(buffer.version) {
                return Ok(false);
            }
            let plain = |edit| match edit {
                OneOf::Left(edit) => edit,
                OneOf::Right(lsp_types::AnnotatedTextEdit { text_edit, .. }) => text_edit,
            };
            let mut edits: Vec<TextEdit> = document.edits.into_iter().map(plain).collect();
            edits.sort_by_key(|edit| edit.range.start);
            for edit in edits.iter().rev() {
                let [start, end] = [edit.range.start, edit.range.end]
                    .map(|at| offset(&buffer.text, at, self.encoding.as_ref()));
                buffer.text.replace_range(start..end, &edit.new_text);
            }
            let whole = json!({ "text": buffer.text });
            notifications.push(buffer.changed(&uri, whole));
        }
        Ok(true)
    }
}

fn width(character: char, encoding: Option<&PositionEncodingKind>) -> u32 {
    match encoding.map(PositionEncodingKind::as_str) {
        Some("utf-8") => character.len_utf8() as u32,
        Some("utf-32") => 1,
        _ => character.len_utf16() as u32,
    }
}

/// The position at the end of `before`.
fn position(before: &str, encoding: Option<&PositionEncodingKind>) -> Position {
    let last_line = before.rsplit('\n').next().unwrap_or_default();
    Position::new(
        before.matches('\n').count() as u32,
        last_line.chars().map(|c| width(c, encoding)).sum(),
    )
}

fn offset(text: &str, position: Position, encoding: Option<&PositionEncodingKind>) -> usize {
    let line_start: usize =
        text.split_inclusive('\n').take(position.line as usize).map(str::len).sum();
    let mut column = 0;
    let before = text[line_start..].chars().take_while(|&character| {
        column += width(character, encoding);
        column <= position.character && !matches!(character, '\r' | '\n')
    });
    line_start + before.map(char::len_utf8).sum::<usize>()
}
