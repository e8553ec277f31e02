//! One version of a file, with its bytes.

use std::sync::Arc;

use crate::change::{Content, Digest};
use crate::{text, visible};

/// The default is no file. Only an ordinary file has bytes, unless it [is large](Self::is_large).
#[derive(Clone, Debug, Default)]
pub struct Version {
    pub content: Option<Content>,
    pub bytes: Arc<[u8]>,
}

impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        self.content == other.content
    }
}

impl Version {
    /// The mode that is recorded for a file that does not exist yet.
    pub const USUAL_MODE: u32 = 0o644;

    pub fn file(bytes: impl Into<Arc<[u8]>>, mode: u32) -> Self {
        let bytes = bytes.into();
        Self { content: Some(Content::File { digest: Digest::of(&bytes), mode }), bytes }
    }

    pub fn is_present(&self) -> bool {
        self.content.is_some()
    }

    pub fn digest(&self) -> Option<&Digest> {
        self.content.as_ref().and_then(Content::digest)
    }

    pub fn mode(&self) -> Option<u32> {
        self.content.as_ref().and_then(Content::mode)
    }

    /// Whether it is a file that is too large for its bytes to be here.
    pub fn is_large(&self) -> bool {
        self.bytes.is_empty() && self.digest().is_some_and(|it| *it != Digest::of(&[]))
    }

    /// The reviewable text, which is empty for no file. A symlink, or a binary or large file, has none.
    pub fn text(&self) -> Option<String> {
        match self.content {
            Some(Content::Symlink { .. }) => None,
            _ if self.is_large() => None,
            _ => text::decode(&self.bytes).ok(),
        }
    }

    /// Whatever their modes.
    pub fn has_bytes_of(&self, other: &Self) -> bool {
        self.digest() == other.digest() && self.is_present() == other.is_present()
    }

    /// The same file with other text, in its own line endings, encoding and mode.
    pub fn with_text(&self, text: &str) -> Self {
        Self::file(text::encode_like(&self.bytes, text), self.mode().unwrap_or(Self::USUAL_MODE))
    }

    /// Whether the line endings or the encoding differ from those of `earlier`.
    pub fn is_restyled_from(&self, earlier: &Self) -> bool {
        self.text().is_some_and(|text| text::encode_like(&earlier.bytes, &text) != *self.bytes)
    }

    /// This version after the change from `before` to `after`, whose lines have been merged into `text` already.
    ///
    /// The change's bits of the mode apply. So do its line endings and encoding, unless this version has its own.
    pub fn merged(&self, before: &Self, after: &Self, text: &str) -> Self {
        let is_changes_style =
            !self.is_present() || after.is_restyled_from(before) && !self.is_restyled_from(before);
        let style = if is_changes_style { after } else { self };
        Self::file(text::encode_like(&style.bytes, text), self.merged_mode(before, after))
    }

    pub fn merged_mode(&self, before: &Self, after: &Self) -> u32 {
        match (before.mode(), after.mode(), self.mode()) {
            (Some(before), Some(after), Some(own)) => {
                own & !(before ^ after) | after & (before ^ after)
            }
            (_, after, own) => own.or(after).unwrap_or(Self::USUAL_MODE),
        }
    }

    /// The text, or a description of what is there instead.
    pub fn shown(&self) -> String {
        self.text().unwrap_or_else(|| match &self.content {
            Some(Content::File { digest, .. }) if self.is_large() => {
                format!("(a file too large to show; content {digest:.8})\n")
            }
            Some(Content::File { digest, .. }) => {
                let size = visible::count(self.bytes.len(), "byte");
                format!("(a binary file of {size}; content {digest:.8})\n")
            }
            Some(Content::Symlink { target }) => {
                format!("(a symlink to {})\n", visible::path(target))
            }
            None => String::new(),
        })
    }
}

/// Two texts that differ wherever the versions do, even if only in mode or line endings.
pub fn shown_apart(before: &Version, after: &Version) -> (String, String) {
    let (old, new) = (before.shown(), after.shown());
    let describe = |version: &Version| match &version.content {
        None => String::new(),
        Some(Content::Symlink { .. }) => "(a symlink)\n".into(),
        Some(_) if before.is_present() != after.is_present() => "(an empty file)\n".into(),
        Some(Content::File { mode, .. }) if before.digest() == after.digest() => {
            format!("(the same content, with mode {mode:o})\n")
        }
        Some(Content::File { digest, .. }) => {
            format!("(the same text, in other line endings or encoding; content {digest:.8})\n")
        }
    };
    if old == new && before != after { (describe(before), describe(after)) } else { (old, new) }
}
