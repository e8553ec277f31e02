//! The editor as the supervisor sees it: its buffers, its names for files, and the ways to tell the user something.

mod buffers;
mod notices;
mod prompt_page;
mod span;
mod tasks;

use std::cell::{Cell, RefCell};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

pub use buffers::{Buffers, Change, Edited};
use countersign_core::text::{self, PositionEncoding};
use countersign_core::{diff, limits};
use countersign_host::{file_facts, paths};
use countersign_protocol::{EditorDiagnostic, FilesChanged, Level, methods};
pub use notices::{Notice, Notices};
pub use prompt_page::PromptPage;
use serde_json::json;
pub use span::{Point, Span};
pub use tasks::task_in;
use url::Url;

use crate::failure::{Result, fail};
use crate::lsp::Outbox;
use crate::setup::Setup;

/// The `source` of our diagnostics.
pub const SOURCE: &str = "countersign";

/// What the editor said of itself in `initialize`.
#[derive(Clone, Copy)]
pub struct Traits {
    pub encoding: PositionEncoding,
    pub creates_progress: bool,
    pub applies_edits: bool,
    pub refreshes_lenses: bool,
}

/// A diagnostic of ours.
#[derive(Clone, Debug, PartialEq)]
pub struct Marker {
    pub path: PathBuf,
    pub span: Span,
    pub level: Level,
    pub code: &'static str,
    pub message: String,
    /// The approval's or the notice's.
    pub id: String,
    pub hunk: Option<usize>,
}

pub enum Progress<'a> {
    Begin(&'a str),
    Report(&'a str),
    End(&'a str),
}

pub struct Editor {
    pub outbox: Rc<Outbox>,
    pub traits: Traits,
    pub is_extension: bool,
    pub buffers: RefCell<Buffers>,
    pub notices: RefCell<Notices>,
    /// The user has done something, or files were written, since the drafts were last set to be checked.
    pub disk_may_differ: Cell<bool>,
    /// Each root's real path, and the path that the editor knows it by.
    root_names: RefCell<Vec<(PathBuf, PathBuf)>>,
    /// The progress tokens to end, each with its last message.
    ended: RefCell<Vec<(String, String)>>,
    setup: Arc<Setup>,
}

impl Editor {
    pub fn new(outbox: Rc<Outbox>, traits: Traits, is_extension: bool, setup: Arc<Setup>) -> Self {
        let buffers = RefCell::new(Buffers::new(traits.encoding));
        let (notices, disk_may_differ, root_names, ended) = Default::default();
        Self {
            outbox,
            traits,
            is_extension,
            buffers,
            notices,
            disk_may_differ,
            root_names,
            ended,
            setup,
        }
    }

    pub fn name_root(&self, real: &Path, named: &Path) {
        self.root_names.borrow_mut().push((real.into(), named.into()));
    }

    /// The URI that the editor knows a real path by.
    pub fn uri_of(&self, path: &Path) -> String {
        if let Some(buffer) = self.buffers.borrow().get(path) {
            return buffer.uri.clone();
        }
        let roots = self.root_names.borrow();
        let renamed =
            roots.iter().find_map(|(real, named)| Some(named.join(path.strip_prefix(real).ok()?)));
        let path: PathBuf = renamed.as_deref().unwrap_or(path).components().collect();
        Url::from_file_path(path).map(String::from).unwrap_or_default()
    }

    pub fn progress(&self, token: &str, progress: Progress) {
        if self.traits.creates_progress && matches!(progress, Progress::Begin(_)) {
            self.outbox.create_progress(token);
        }
        self.outbox.progress(token, progress);
    }

    /// Ends a turn's progress, but only once the editor has been told how the turn left things.
    pub fn end_progress(&self, token: String, message: String) {
        self.ended.borrow_mut().push((token, message));
    }

    pub fn flush_progress(&self) {
        for (token, message) in self.ended.take() {
            self.progress(&token, Progress::End(&message));
        }
    }

    /// Has open buffers follow files that were just written. One with unsaved changes is left alone.
    pub fn files_changed(&self, paths: impl IntoIterator<Item = PathBuf>) {
        let paths: Vec<PathBuf> = paths.into_iter().collect();
        self.disk_may_differ.set(true);
        paths.iter().for_each(|path| self.buffers.borrow_mut().written(path));
        if self.is_extension && !paths.is_empty() {
            let uris = paths.iter().map(|path| self.uri_of(path)).collect();
            self.outbox.notify(methods::FILES_CHANGED, FilesChanged { uris });
        } else {
            paths.iter().for_each(|path| self.mirror(path).unwrap_or_default());
        }
    }

    /// An editor with no plugin keeps showing the old text of a file that was rewritten.
    pub fn mirror(&self, path: &Path) -> Option<()> {
        let buffers = self.buffers.borrow();
        let can_edit = self.traits.applies_edits && !self.is_extension;
        let buffer = buffers.get(path).filter(|buffer| can_edit && !buffer.is_edited())?;
        let bytes =
            file_facts::contents(path).filter(|bytes| !self.setup.redactor().finds(bytes))?;
        let (old, new) = (text::normalize(&buffer.text), text::decode(&bytes).ok()?);
        let hunks = diff::hunks(&old, &new);
        let (first, last) = (hunks.first()?, hunks.last()?);
        let line_end = if buffer.text.contains("\r\n") { "\r\n" } else { "\n" };
        let replacement =
            diff::lines(&new)[first.new.start..last.new.end].concat().replace('\n', line_end);
        let replaced = first.old.start..last.old.end;
        let span = Span::with_line_ends(&diff::lines(&old), replaced, self.traits.encoding);
        self.outbox.edit_buffer(&buffer.uri, buffer.version, span, &replacement);
        Some(())
    }

    pub fn shares_diagnostics(&self) -> bool {
        self.is_extension
    }

    /// What other tools report right now. Only an extension can tell.
    pub async fn diagnostics(&self) -> Result<Vec<EditorDiagnostic>> {
        if !self.shares_diagnostics() {
            fail!("this editor does not share its diagnostics");
        }
        let answer = self.outbox.request(methods::DIAGNOSTICS, Some(json!({})));
        let Ok(Ok(answer)) = tokio::time::timeout(limits::EDITOR_ANSWER_TIME, answer).await else {
            fail!("the editor did not answer");
        };
        // Lua cannot tell an empty list from an empty object.
        let all: Vec<EditorDiagnostic> =
            if answer == json!({}) { Vec::new() } else { serde_json::from_value(answer)? };
        Ok(all.into_iter().filter(|it| it.source.as_deref() != Some(SOURCE)).collect())
    }
}

/// The path in a file URI, as the editor spells it.
pub fn named_path(uri: &str) -> Result<PathBuf> {
    match Url::parse(uri).ok().and_then(|uri| uri.to_file_path().ok()) {
        Some(path) => Ok(path),
        None => fail!("`{uri}` is not a file URI."),
    }
}

/// Where a file URI really leads. Editors spell URIs differently, so everything is keyed by this.
pub fn real_path(uri: &str) -> Result<PathBuf> {
    Ok(paths::resolve(&named_path(uri)?)?)
}
