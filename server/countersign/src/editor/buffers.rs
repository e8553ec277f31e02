//! The text of the editor's open files, and which of them have changes that are not on disk.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use countersign_core::text::{self, PositionEncoding};
use countersign_host::file_facts::{self, Stamp};

use super::{Point, Span, real_path};

pub struct Buffers {
    encoding: PositionEncoding,
    open: HashMap<PathBuf, Buffer>,
    saves: HashMap<PathBuf, SystemTime>,
    edits_seen: u64,
}

pub struct Buffer {
    pub uri: String,
    pub version: i32,
    /// As the editor has it, line endings included.
    pub text: String,
    /// Differs after any change to any buffer of this file, which `version` does not across a reopening.
    pub revision: u64,
    /// The reviewable text at the last moment when buffer and file agreed.
    pub saved: String,
    /// The file's text, while it is newer than `saved`.
    newer_on_disk: Option<String>,
    stamp: Option<Stamp>,
}

/// With no span, `text` replaces everything.
pub struct Change {
    pub span: Option<Span>,
    pub text: String,
}

impl Buffers {
    pub fn new(encoding: PositionEncoding) -> Self {
        Self { encoding, open: HashMap::new(), saves: HashMap::new(), edits_seen: 0 }
    }

    pub fn get(&self, path: &Path) -> Option<&Buffer> {
        self.open.get(path)
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.open.keys()
    }

    /// The reviewable text of a buffer that holds changes which the file lacks.
    pub fn unsaved(&self, path: &Path) -> Option<String> {
        let text = text::normalize(&self.get(path).filter(|buffer| buffer.is_edited())?.text);
        (!same(&text, &on_disk(path).unwrap_or_default())).then(|| text.into_owned())
    }

    pub fn was_saved_since(&self, path: &Path, time: SystemTime) -> bool {
        self.saves.get(path).is_some_and(|saved| *saved >= time)
    }

    pub fn opened(&mut self, uri: String, version: i32, text: String) {
        let Ok(path) = real_path(&uri) else { return };
        self.edits_seen += 1;
        let stamp = file_facts::stamp(&path);
        // A file that is not text to us has nothing to be compared with, and counts as saved.
        let saved = on_disk(&path).unwrap_or_else(|| {
            if stamp.is_some() { text::normalize(&text).into() } else { String::new() }
        });
        self.open.insert(
            path,
            Buffer {
                uri,
                version,
                text,
                revision: self.edits_seen,
                saved,
                newer_on_disk: None,
                stamp,
            },
        );
    }

    pub fn changed(&mut self, uri: &str, version: i32, changes: Vec<Change>) {
        let Some((path, buffer)) = self.open.iter_mut().find(|(_, buffer)| buffer.uri == uri)
        else {
            return;
        };
        for Change { span, text } in changes {
            let range = span.map_or(0..buffer.text.len(), |span| {
                let start = offset(&buffer.text, span.start, self.encoding);
                start..offset(&buffer.text, span.end, self.encoding).max(start)
            });
            buffer.text.replace_range(range, &text);
        }
        self.edits_seen += 1;
        (buffer.version, buffer.revision) = (version, self.edits_seen);
        buffer.notice_a_reload(path);
    }

    pub fn saved(&mut self, uri: &str) {
        let Ok(path) = real_path(uri) else { return };
        self.mark_as_saved(&path);
        self.saves.insert(path, SystemTime::now());
    }

    /// The file now holds all that was typed in its buffer.
    pub fn mark_as_saved(&mut self, path: &Path) {
        if let Some(buffer) = self.open.get_mut(path) {
            self.edits_seen += 1;
            (buffer.saved, buffer.revision) =
                (text::normalize(&buffer.text).into(), self.edits_seen);
            (buffer.newer_on_disk, buffer.stamp) = (None, None);
        }
    }

    pub fn closed(&mut self, uri: &str) {
        self.open.retain(|_, buffer| buffer.uri != uri);
    }
}

impl Buffer {
    pub fn is_edited(&self) -> bool {
        !same(&text::normalize(&self.text), &self.saved)
    }

    /// An editor reports a reload as an ordinary change, so it shows only as the text coming to match the file.
    fn notice_a_reload(&mut self, path: &Path) {
        let stamp = file_facts::stamp(path);
        if std::mem::replace(&mut self.stamp, stamp) != stamp {
            self.newer_on_disk = on_disk(path).filter(|text| *text != self.saved);
        }
        if let Some(text) =
            self.newer_on_disk.take_if(|text| same(text, &text::normalize(&self.text)))
        {
            self.saved = text;
        }
    }
}

fn on_disk(path: &Path) -> Option<String> {
    text::decode(&file_facts::contents(path)?).ok()
}

/// Neovim and Helix end a buffer with a newline that its file may lack.
pub fn same(one: &str, other: &str) -> bool {
    one == other || one.strip_suffix('\n') == Some(other) || other.strip_suffix('\n') == Some(one)
}

fn offset(text: &str, point: Point, encoding: PositionEncoding) -> usize {
    let mut start = 0;
    for _ in 0..point.line {
        let Some(end) = text[start..].find(['\r', '\n']) else { return text.len() };
        start += end + if text[start + end..].starts_with("\r\n") { 2 } else { 1 };
    }
    let line = text[start..].split(['\r', '\n']).next().unwrap_or_default();
    start + text::byte_offset(line, point.column, encoding)
}
