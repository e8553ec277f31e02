//! Untrusted text made safe to show: nothing in it can hide, and nothing in it is markup.

use std::borrow::Cow;
use std::fmt::{Display, Write};
use std::path::Path;

use unicode_properties::{GeneralCategory, UnicodeGeneralCategory};

/// Longer runs of blanks or blank lines could push the rest of a command out of sight.
const LONGEST_PADDING: usize = 32;
const MOST_BLANK_LINES: usize = 3;
const LISTED: usize = 20;
/// Room for the longest file name with every byte spelled out.
const LISTED_CHARS: usize = 2400;

/// Characters that draw nothing, move the cursor, reorder text or pass for a space.
pub fn is_hidden(character: char) -> bool {
    use GeneralCategory::*;
    match character {
        '\n' | '\t' | ' '..='~' => false,
        // Letters and marks that fonts leave blank.
        '\u{115F}'
        | '\u{1160}'
        | '\u{3164}'
        | '\u{FFA0}'
        | '\u{2800}'
        | '\u{034F}'
        | '\u{E0100}'..='\u{E01EF}' => true,
        _ => matches!(
            character.general_category(),
            Control | Format | LineSeparator | ParagraphSeparator | SpaceSeparator
        ),
    }
}

/// `text` with each hidden character spelled out, as in `⟨U+202E⟩`.
pub fn characters(text: &str) -> Cow<'_, str> {
    if !text.chars().any(is_hidden) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_hidden(character) {
            spell_out(character, &mut shown);
        } else {
            shown.push(character);
        }
    }
    Cow::Owned(shown)
}

fn spell_out(character: char, shown: &mut String) {
    let _ = write!(shown, "⟨U+{:04X}⟩", u32::from(character));
}

/// A path on one line, spelled as no other path is. A byte that is not UTF-8 reads `\xE9`, and a backslash `\\`.
pub fn path(path: impl AsRef<Path>) -> String {
    let mut shown = String::new();
    for chunk in path.as_ref().as_os_str().as_encoded_bytes().utf8_chunks() {
        let mut rest = chunk.valid().chars().peekable();
        while let Some(character) = rest.next() {
            let is_unclear = match character {
                // Only a single space inside a name can be seen, and survives trimming and Markdown.
                ' ' => {
                    let is_last =
                        rest.peek().map_or(chunk.invalid().is_empty(), |next| *next == '/');
                    is_last || shown.is_empty() || shown.ends_with([' ', '/'])
                }
                '\n' | '\t' | '⟨' => true,
                _ => is_hidden(character),
            };
            match character {
                _ if is_unclear => spell_out(character, &mut shown),
                '\\' => shown.push_str(r"\\"),
                _ => shown.push(character),
            }
        }
        for byte in chunk.invalid() {
            let _ = write!(shown, r"\x{byte:02X}");
        }
    }
    shown
}

/// As [`characters`], with long padding replaced by a count of it.
pub fn text(text: &str) -> String {
    const BLANKS: [char; 3] = [' ', '\t', '\n'];
    let text = characters(text);
    let mut shown = String::with_capacity(text.len());
    let mut rest = text.as_ref();
    while let Some(start) = rest.find(BLANKS) {
        let after = rest[start..].trim_start_matches(BLANKS);
        let gap = &rest[start..rest.len() - after.len()];
        shown.push_str(&rest[..start]);
        let breaks = gap.matches('\n').count();
        let width = gap.len() + 3 * gap.matches('\t').count();
        let _ = match breaks {
            _ if breaks > MOST_BLANK_LINES + 1 => write!(shown, "\n⟨{} blank lines⟩\n", breaks - 1),
            0 if width > LONGEST_PADDING => write!(shown, " ⟨{} blanks⟩ ", gap.len()),
            _ if width > LONGEST_PADDING => write!(shown, "\n⟨{} blanks⟩ ", gap.len() - 1),
            _ => write!(shown, "{gap}"),
        };
        rest = after;
    }
    shown + rest
}

/// All of `whole` on one line, cut to `most` characters with a mark.
pub fn headline(whole: &str, most: usize) -> String {
    let line = text(whole.trim()).replace('\n', " ⏎ ").replace('\t', " ");
    match line.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}

/// The start and the end of `text` within `most` bytes, with a mark that says what was cut.
pub fn shorten(text: &str, most: usize) -> Cow<'_, str> {
    if text.len() <= most {
        return Cow::Borrowed(text);
    }
    let head = text.floor_char_boundary(most / 2);
    let tail = text.ceil_char_boundary(text.len() - most / 2);
    let cut = tail - head;
    Cow::Owned(format!("{}\n[… {cut} bytes truncated …]\n{}", &text[..head], &text[tail..]))
}

/// The last lines of `text` within `most` bytes. A mark says that more came before, as it also does if `is_cut`.
pub fn ending(text: &str, most: usize, is_cut: bool) -> String {
    if text.len() <= most && !is_cut {
        return text.into();
    }
    let end = &text[text.ceil_char_boundary(text.len().saturating_sub(most))..];
    let lines = end.split_once('\n').filter(|(_, rest)| end.len() < text.len() && !rest.is_empty());
    format!("[… earlier output truncated …]\n{}", lines.map_or(end, |(_, rest)| rest))
}

/// The first few names, and a count of the rest.
pub fn list(names: impl IntoIterator<Item = impl Display>) -> String {
    let mut names = names.into_iter();
    let first: Vec<String> =
        names.by_ref().take(LISTED).map(|name| headline(&name.to_string(), LISTED_CHARS)).collect();
    match names.count() {
        0 => first.join(", "),
        more => format!("{} and {more} more", first.join(", ")),
    }
}

/// A [`list`] of files.
pub fn paths(files: impl IntoIterator<Item = impl AsRef<Path>>) -> String {
    list(files.into_iter().map(path))
}

/// `None` if there are no parts.
pub fn joined(parts: impl IntoIterator<Item = String>, separator: &str) -> Option<String> {
    parts.into_iter().reduce(|all, next| all + separator + &next)
}

/// A file with the reason that it is named, as an entry of a list.
pub fn because(file: &Path, why: impl Display) -> String {
    headline(&format!("{} ({why})", path(file)), usize::MAX)
}

/// A number with its noun, as in "1 file" and "2 files".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A Markdown code block that no content can close.
pub fn fenced(language: &str, content: &str) -> String {
    let longest = content.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}\n", content.strip_suffix('\n').unwrap_or(content))
}

/// One line of Markdown that renders as `line`, with no link, image or HTML.
pub fn markdown(line: &str) -> String {
    let mut escaped = String::with_capacity(line.len());
    let line = headline(line, usize::MAX);
    for (place, character) in line.char_indices() {
        // A page is also read as it is written, so `&&` and `2>&1` are left alone.
        let starts_entity = || {
            line[place + 1..]
                .trim_start_matches(|it: char| it.is_ascii_alphanumeric() || it == '#')
                .starts_with(';')
        };
        if "\\`*[]<".contains(character) || character == '&' && starts_entity() {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

#[cfg(test)]
mod tests {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;

    use super::*;

    #[test]
    fn no_path_passes_for_another() {
        for (given, shown) in [
            ("src/my café.rs".as_bytes(), "src/my café.rs"),
            (b"a \xe9 b\xf0\x9f", r"a \xE9 b\xF0\x9F"),
            (br"a\xE9", r"a\\xE9"),
            (b"a\nb", "a⟨U+000A⟩b"),
            ("a⟨U+000A⟩b".as_bytes(), "a⟨U+27E8⟩U+000A⟩b"),
            (b" a /b  c ", "⟨U+0020⟩a⟨U+0020⟩/b ⟨U+0020⟩c⟨U+0020⟩"),
        ] {
            assert_eq!(path(OsStr::from_bytes(given)), shown);
            assert_eq!(headline(shown, usize::MAX), shown);
        }
    }

    #[test]
    fn nothing_in_a_command_can_hide() {
        for (given, shown) in [
            ("ls -l\n\tcafé 🙂".to_owned(), "ls -l\n\tcafé 🙂"),
            ("ls\r\u{1b}[2Kx".to_owned(), "ls⟨U+000D⟩⟨U+001B⟩[2Kx"),
            ("a\u{202e}b\u{200b}\u{a0}".to_owned(), "a⟨U+202E⟩b⟨U+200B⟩⟨U+00A0⟩"),
            (format!("ls{}; x", " ".repeat(200)), "ls ⟨200 blanks⟩ ; x"),
            (format!("ls{}x", " \n".repeat(50)), "ls\n⟨49 blank lines⟩\nx"),
        ] {
            assert_eq!(text(&given), shown);
        }
    }

    #[test]
    fn text_cannot_leave_its_markdown() {
        assert_eq!(fenced("sh", "```\n# x"), "````sh\n```\n# x\n````\n");
        assert_eq!(markdown("![a](b)\n<i>"), "!\\[a\\](b) ⏎ \\<i>");
    }

    #[test]
    fn shortening_keeps_both_ends_and_whole_characters() {
        assert_eq!(shorten("aéééééz", 4), "a\n[… 10 bytes truncated …]\nz");
    }
}
