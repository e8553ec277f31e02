//! The text of the editor's open files, and which of them have changes that are not on disk.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use countersign_core::review::Typing;
use countersign_core::scope::Scope;
use countersign_core::text::{self, PositionEncoding, same};
use countersign_host::file_facts::{self, Stamp};

use super::tasks::Untyped;
use super::{Point, Span, real_path};

/// How many versions of a file its editor may be behind.
const VERSIONS_REMEMBERED: usize = 4;

#[derive(Default)]
pub struct Buffers {
    encoding: PositionEncoding,
    /// By real path. Through a symlink, one file can be open under several names.
    open: HashMap<PathBuf, Vec<Buffer>>,
    saves: HashMap<PathBuf, SystemTime>,
    edits_seen: u64,
    /// The files whose buffers have changed since they were last taken.
    pub touched: Vec<PathBuf>,
}

#[derive(Default)]
pub struct Buffer {
    pub uri: String,
    pub version: i32,
    /// As the editor has it, line endings included.
    pub text: String,
    /// Differs after any change to any buffer of this file, which `version` does not across a reopening.
    pub revision: u64,
    /// The reviewable text at the last moment when buffer and file agreed.
    pub saved: String,
    /// The file's other texts since `saved`, oldest first. News of a reload can come after the file has changed again.
    newer: Vec<String>,
    stamp: Option<Stamp>,
    pub untyped: Untyped,
}

/// A copy of a buffer that has been typed in, for work off the loop.
#[derive(Clone)]
pub struct Edited {
    path: PathBuf,
    text: String,
}

impl Edited {
    /// Its reviewable text, if that holds changes which the file lacks. Blocks.
    pub fn unsaved(self) -> Option<String> {
        Some(self.text).filter(|text| !same(text, &on_disk(&self.path).unwrap_or_default()))
    }
}

/// With no span, `text` replaces everything.
pub struct Change {
    pub span: Option<Span>,
    pub text: String,
}

impl Buffers {
    pub fn new(encoding: PositionEncoding) -> Self {
        Self { encoding, ..Self::default() }
    }

    /// Of several buffers of one file, one with changes matters most.
    pub fn get(&self, path: &Path) -> Option<&Buffer> {
        match &self.open.get(path)?[..] {
            [only] => Some(only),
            several => several.iter().max_by_key(|buffer| (buffer.is_edited(), buffer.revision)),
        }
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.open.keys()
    }

    pub fn edited(&self, path: &Path) -> Option<Edited> {
        Some(Edited { path: path.into(), text: self.typing(path)?.text })
    }

    pub fn typing(&self, path: &Path) -> Option<Typing> {
        let buffer = self.get(path).filter(|buffer| buffer.is_edited())?;
        Some(Typing { text: text::normalize(&buffer.text).into(), saved: buffer.saved.clone() })
    }

    /// Of the files in `scope`, by the names that it gives them.
    pub fn typing_in(
        &self,
        scope: &Scope,
        wanted: impl Fn(&Path) -> bool,
    ) -> HashMap<PathBuf, Typing> {
        let typing = |path: &PathBuf| {
            let name = scope.name_of(path).filter(|it| wanted(it))?;
            Some((name.into(), self.typing(path)?))
        };
        self.open.keys().filter_map(typing).collect()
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
        self.closed(&uri);
        let revision = self.edits_seen;
        let mut buffer = Buffer { uri, version, text, revision, saved, stamp, ..Buffer::default() };
        buffer.untyped.note(&buffer.text, "");
        buffer.untyped.note(&buffer.saved, "");
        self.touched.push(path.clone());
        self.open.entry(path).or_default().push(buffer);
    }

    /// Returns the file's path if this was a reload, and the file has changed again since.
    pub fn changed(&mut self, uri: &str, version: i32, changes: Vec<Change>) -> Option<PathBuf> {
        let (path, buffer) = named(&mut self.open, uri)?;
        buffer.look_at_the_file(path);
        self.touched.push(path.clone());
        for Change { span, text } in changes {
            let range = span.map_or(0..buffer.text.len(), |span| {
                let start = offset(&buffer.text, span.start, self.encoding);
                start..offset(&buffer.text, span.end, self.encoding).max(start)
            });
            buffer.text.replace_range(range, &text);
        }
        self.edits_seen += 1;
        (buffer.version, buffer.revision) = (version, self.edits_seen);
        buffer.notice_a_reload(path).then(|| path.clone())
    }

    pub fn saved(&mut self, uri: &str) {
        if let Some((path, buffer)) = named(&mut self.open, uri) {
            self.edits_seen += 1;
            if buffer.stamp == file_facts::stamp(path) {
                buffer.untyped.latest_was_a_save();
            }
            // The file says what was saved, as typing may have gone on between the write and this news of it.
            buffer.agree_on(on_disk(path), self.edits_seen);
            self.touched.push(path.clone());
        }
        self.saves.extend(real_path(uri).map(|path| (path, SystemTime::now())));
    }

    /// Countersign has written `typed`, which this file's buffer held a moment ago.
    pub fn saved_for_user(&mut self, path: &Path, typed: String) {
        let uri = self.get(path).map(|buffer| buffer.uri.clone()).unwrap_or_default();
        if let Some((_, buffer)) = named(&mut self.open, &uri) {
            self.edits_seen += 1;
            buffer.agree_on(Some(typed), self.edits_seen);
            self.touched.push(path.into());
        }
        self.saves.insert(path.into(), SystemTime::now());
    }

    pub fn written(&mut self, path: &Path) {
        for buffer in self.open.get_mut(path).into_iter().flatten() {
            buffer.remember(on_disk(path).filter(|text| *text != buffer.saved));
        }
    }

    pub fn closed(&mut self, uri: &str) {
        self.open.retain(|path, buffers| {
            let closed = buffers.extract_if(.., |buffer| buffer.uri == uri);
            self.touched.extend(closed.map(|_| path.clone()));
            !buffers.is_empty()
        });
    }
}

impl Buffer {
    pub fn is_edited(&self) -> bool {
        !same(&text::normalize(&self.text), &self.saved)
    }

    /// Buffer and file agree on `text`, or on the buffer's own.
    fn agree_on(&mut self, text: Option<String>, revision: u64) {
        self.saved = text.unwrap_or_else(|| text::normalize(&self.text).into());
        self.untyped.note(&self.saved, &self.text);
        (self.revision, self.stamp) = (revision, None);
        self.newer.clear();
    }

    fn remember(&mut self, newer: Option<String>) {
        self.newer.extend(newer);
        self.newer.dedup();
        // The oldest stays, as a busy editor may have yet to apply the edit that it was sent for that one.
        if self.newer.len() > VERSIONS_REMEMBERED {
            self.newer.remove(1);
        }
    }

    /// To be called before a change is applied, since that change may be the file's new text arriving.
    fn look_at_the_file(&mut self, path: &Path) {
        let stamp = file_facts::stamp(path);
        if std::mem::replace(&mut self.stamp, stamp) != stamp {
            let newer = on_disk(path).filter(|text| *text != self.saved);
            self.untyped.note(newer.as_deref().unwrap_or_default(), &self.text);
            self.remember(newer);
        }
    }

    /// An editor reports a reload as an ordinary change, so it shows only as the text coming to match the file.
    /// Says whether it was one, of a text that the file no longer holds.
    fn notice_a_reload(&mut self, path: &Path) -> bool {
        let is_loaded = |text: &String| same(text, &text::normalize(&self.text));
        let Some(index) = self.newer.iter().rposition(is_loaded) else { return false };
        self.saved = self.newer.drain(..=index).next_back().unwrap_or_default();
        // A file that has changed again is to be compared again, with what is now saved.
        let is_outdated = on_disk(path).as_ref() != Some(&self.saved);
        self.stamp.take_if(|_| is_outdated);
        is_outdated
    }
}

fn named<'a>(
    open: &'a mut HashMap<PathBuf, Vec<Buffer>>,
    uri: &str,
) -> Option<(&'a PathBuf, &'a mut Buffer)> {
    open.iter_mut().find_map(|(path, buffers)| {
        Some((path, buffers.iter_mut().find(|buffer| buffer.uri == uri)?))
    })
}

fn on_disk(path: &Path) -> Option<String> {
    text::decode(&file_facts::contents(path)?).ok()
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_late_reload_is_not_typing_whoever_wrote_the_file() {
        for is_ours in [true, false] {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().canonicalize().unwrap().join("file");
            let uri = url::Url::from_file_path(&path).unwrap().to_string();
            let is_typing = |buffers: &mut Buffers, text: &str| {
                buffers.changed(&uri, 1, vec![Change { span: None, text: text.into() }]);
                buffers.typing(&path).is_some()
            };
            let mut buffers = Buffers::default();
            std::fs::write(&path, "first\n").unwrap();
            buffers.opened(uri.clone(), 0, "first\n".into());

            std::fs::write(&path, "the second\n").unwrap();
            match is_ours {
                true => buffers.written(&path),
                false => assert!(is_typing(&mut buffers, "typed\n")),
            }
            std::fs::write(&path, "first\n").unwrap();
            assert!(!is_typing(&mut buffers, "the second\n"));
            assert!(!is_typing(&mut buffers, "first\n"));
            assert!(is_typing(&mut buffers, "the second\n"));
        }
    }
}
