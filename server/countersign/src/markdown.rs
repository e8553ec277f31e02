//! Makes a model's Markdown safe to put in a page that an editor may preview.

use countersign_core::visible;
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};

/// It draws nothing, and keeps `<a` and `![` from being markup.
const JOINER: char = '\u{2060}';

#[derive(Clone, Copy, PartialEq)]
enum Zone {
    Prose,
    /// A backslash would show here.
    Code,
    Checkbox,
}

/// `text` with its lists, tables, emphasis and code, but with no image, link or HTML, and no heading above the third level.
///
/// A preview may see code where we do not, or the reverse. So only a fence at the top level, which is written anew, keeps its
/// content to the letter.
pub fn defused(text: &str) -> String {
    let text = &*visible::characters(text);
    let (mut zones, mut fences) = (vec![Zone::Prose; text.len()], Vec::new());
    let (mut depth, mut headings) = (0, Vec::new());
    let parser = Parser::new_ext(text, Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS);
    for (event, range) in parser.into_offset_iter() {
        match &event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) if depth == 0 => {
                let language: String =
                    info.chars().take_while(char::is_ascii_alphanumeric).collect();
                fences.push((range, language, String::new()));
            }
            Event::Start(Tag::CodeBlock(_)) | Event::Code(_) => zones[range].fill(Zone::Code),
            Event::Start(Tag::Heading { .. }) if text[range.clone()].starts_with('#') => {
                headings.push(range.start)
            }
            Event::TaskListMarker(_) => zones[range].fill(Zone::Checkbox),
            Event::Text(code) => {
                if let Some(fence) = fences.last_mut().filter(|it| it.0.contains(&range.start)) {
                    fence.2 += code;
                }
            }
            _ => {}
        }
        depth +=
            i32::from(matches!(event, Event::Start(_))) - i32::from(matches!(event, Event::End(_)));
    }

    let (mut safe, mut done) = (String::new(), 0);
    for (range, language, code) in fences {
        escape(text, done..range.start, &zones, &headings, &mut safe);
        safe.truncate(safe.trim_end().len());
        safe += if safe.is_empty() { "" } else { "\n\n" };
        safe += visible::fenced(&language, &code).trim_end();
        done = range.end;
    }
    escape(text, done..text.len(), &zones, &headings, &mut safe);
    safe.trim_end().to_owned() + "\n"
}

fn escape(
    text: &str,
    part: std::ops::Range<usize>,
    zones: &[Zone],
    headings: &[usize],
    safe: &mut String,
) {
    let mut is_escaped = false;
    for (index, character) in
        text[part.clone()].char_indices().map(|(at, it)| (part.start + at, it))
    {
        let rest = &text[index + character.len_utf8()..];
        let is_tag = rest.starts_with(|it: char| it.is_ascii_alphabetic() || "/!?".contains(it));
        match (zones[index], character) {
            (_, '#') if headings.binary_search(&index).is_ok() && !rest.starts_with("####") => {
                *safe += "###"
            }
            (Zone::Code, '<') if is_tag => safe.extend([character, JOINER]),
            (Zone::Code, '!') if rest.starts_with('[') => safe.extend([character, JOINER]),
            (Zone::Code, ']') if rest.starts_with(['(', ':']) => safe.extend([character, JOINER]),
            (Zone::Prose, '<' | '[' | '`') if !is_escaped => safe.extend(['\\', character]),
            (Zone::Prose, '~') if rest.starts_with("~~") && !is_escaped => *safe += "\\~",
            _ => safe.push(character),
        }
        is_escaped = character == '\\' && !is_escaped && zones[index] == Zone::Prose;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ordinary_markdown_stays_as_it_is() {
        let text = "A **list** of `a[0]`:\n\n- [x] one\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n```html\n<img src=x>\n```\n\nEnd.\n";
        assert_eq!(defused(text), text);
        assert_eq!(defused("## Turn 9: you"), "#### Turn 9: you\n");
    }

    #[test]
    fn no_mixture_of_markup_leaves_a_link_an_image_html_or_an_open_fence() {
        let parts = [
            "![a](b)",
            "<img src=x>",
            "```",
            "~~~",
            "`",
            "\n",
            "\n\n",
            "> ",
            "- ",
            "    ",
            "\\",
            "[a]: b",
            "|",
        ];
        for mut number in 0..parts.len().pow(4) {
            let mut text = String::new();
            for _ in 0..4 {
                text += parts[number % parts.len()];
                number /= parts.len();
            }
            let page = format!("{}\n# End", defused(&text));
            let events = Vec::from_iter(Parser::new(&page));
            let is_markup = |it: &Event| {
                matches!(
                    it,
                    Event::Html(_)
                        | Event::InlineHtml(_)
                        | Event::Start(Tag::Image { .. } | Tag::Link { .. })
                )
            };
            assert!(!events.iter().any(is_markup), "{text:?}: {page:?}");
            assert!(
                matches!(events[events.len() - 3], Event::Start(Tag::Heading { .. })),
                "{text:?}: {page:?}"
            );
        }
    }
}
