//! Bytes to reviewable text and back, and columns in the editor's encoding.
//!
//! Reviewable text has no BOM and ends its lines with LF. A lone CR is a line ending, as it is in LSP, so
//! line numbers agree with the editor's.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use crate::diff;

const BOM: &str = "\u{feff}";

/// Why some bytes cannot be reviewed as text.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum NotText {
    #[error(
        "it is not valid {0}, so it is binary or in another encoding; convert it to UTF-8 to edit it as text"
    )]
    Invalid(&'static str),
    #[error(
        "it holds NUL bytes, so it is binary, UTF-32, or UTF-16 with no BOM; convert it to UTF-8 to edit it as text"
    )]
    Nul,
}

/// The reviewable text of a file in UTF-8, or in UTF-16 with a BOM.
pub fn decode(bytes: &[u8]) -> Result<String, NotText> {
    Ok(with_lf(&Saved::read(bytes)?.text).into_owned())
}

/// The reviewable form of an editor's buffer or a model's text.
pub fn normalize(text: &str) -> Cow<'_, str> {
    with_lf(text.strip_prefix(BOM).unwrap_or(text))
}

/// Whether a buffer and a file agree. Neovim and Helix end a buffer with a newline that its file may lack.
pub fn same(one: &str, other: &str) -> bool {
    one == other || one.strip_suffix('\n') == Some(other) || other.strip_suffix('\n') == Some(one)
}

/// Reviewable `text` as bytes, with the encoding, BOM and line endings of `original`.
///
/// An `original` that is empty or not text gives UTF-8 with LF.
pub fn encode_like(original: &[u8], text: &str) -> Vec<u8> {
    let Ok(saved) = Saved::read(original) else { return text.into() };
    let text = with_endings_of(&saved.text, text);
    let body = if saved.encoding == UTF_16LE {
        text.encode_utf16().flat_map(u16::to_le_bytes).collect()
    } else if saved.encoding == UTF_16BE {
        text.encode_utf16().flat_map(u16::to_be_bytes).collect()
    } else {
        text.into_bytes()
    };
    [saved.bom, &body].concat()
}

/// A file's text with the line endings it was saved with.
struct Saved<'a> {
    encoding: &'static Encoding,
    bom: &'a [u8],
    text: Cow<'a, str>,
}

impl<'a> Saved<'a> {
    fn read(bytes: &'a [u8]) -> Result<Self, NotText> {
        let (encoding, bom_length) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
        let (bom, body) = bytes.split_at(bom_length);
        let text = encoding
            .decode_without_bom_handling_and_without_replacement(body)
            .ok_or(NotText::Invalid(encoding.name()))?;
        if text.contains('\0') { Err(NotText::Nul) } else { Ok(Self { encoding, bom, text }) }
    }
}

fn with_lf(text: &str) -> Cow<'_, str> {
    if text.contains('\r') {
        text.replace("\r\n", "\n").replace('\r', "\n").into()
    } else {
        text.into()
    }
}

fn line_endings(text: &str) -> Vec<&'static str> {
    let bytes = text.as_bytes();
    let ending = |(at, byte): (usize, &u8)| match byte {
        b'\n' if at > 0 && bytes[at - 1] == b'\r' => Some("\r\n"),
        b'\n' => Some("\n"),
        b'\r' if bytes.get(at + 1) != Some(&b'\n') => Some("\r"),
        _ => None,
    };
    bytes.iter().enumerate().filter_map(ending).collect()
}

fn with_endings_of(saved: &str, text: &str) -> String {
    if !saved.contains('\r') {
        return text.to_owned();
    }
    let old = line_endings(saved);
    if old.iter().all(|ending| *ending == old[0]) {
        return text.replace('\n', old[0]);
    }

    // In a mixed file a lone CR is a stray, so new lines do not copy it.
    let is_usual = |ending: &&&str| **ending != "\r";
    let mut neighbour = old.iter().find(is_usual).copied().unwrap_or("\n");
    let mut endings = Vec::with_capacity(old.len());
    let mut next = 0;
    for hunk in diff::hunks(&with_lf(saved), text) {
        // A rewritten line keeps the ending of the line it replaces.
        let reused = hunk.old.start + hunk.old.len().min(hunk.new.len());
        let kept = &old[next..reused.min(old.len())];
        neighbour = kept.iter().rfind(is_usual).copied().unwrap_or(neighbour);
        endings.extend_from_slice(kept);
        endings.resize(hunk.new.end, neighbour);
        next = hunk.old.end.min(old.len());
    }
    endings.extend_from_slice(&old[next..]);

    let mut result = String::with_capacity(text.len() + endings.len());
    for (index, line) in text.split_inclusive('\n').enumerate() {
        let body = line.strip_suffix('\n');
        result.push_str(body.unwrap_or(line));
        if body.is_some() {
            let ending = endings.get(index).copied().unwrap_or(neighbour);
            // A lone CR followed by an empty line's LF would read back as one ending.
            result.push_str(if ending == "\n" && result.ends_with('\r') { "\r\n" } else { ending });
        }
    }
    result
}

/// The unit in which an editor counts columns.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum PositionEncoding {
    Utf8,
    #[default]
    Utf16,
    Utf32,
}

impl PositionEncoding {
    fn width(self, character: char) -> u32 {
        match self {
            Self::Utf8 => character.len_utf8() as u32,
            Self::Utf16 => character.len_utf16() as u32,
            Self::Utf32 => 1,
        }
    }
}

/// The column of a byte offset in `line`, rounded down to a character and to the end of the line.
pub fn column(line: &str, byte_offset: usize, encoding: PositionEncoding) -> u32 {
    characters(line)
        .take_while(|(at, character)| at + character.len_utf8() <= byte_offset)
        .map(|(_, character)| encoding.width(character))
        .sum()
}

/// The inverse of [`column`], rounded in the same way.
pub fn byte_offset(line: &str, column: u32, encoding: PositionEncoding) -> usize {
    let mut reached = 0;
    characters(line)
        .take_while(|(_, character)| {
            reached += encoding.width(*character);
            reached <= column
        })
        .map(|(_, character)| character.len_utf8())
        .sum()
}

fn characters(line: &str) -> impl Iterator<Item = (usize, char)> {
    line.char_indices().take_while(|(_, character)| !matches!(character, '\r' | '\n'))
}

#[cfg(test)]
mod tests;
