//! Text as far as it is known before a command runs.
//!
//! A Unicode noncharacter stands for each stretch that is not known, so that what is known about it follows it
//! through variables, pipes and nested scripts.

use glob::{MatchOptions, Pattern};

/// Any text at all.
pub(crate) const UNKNOWN: char = '\u{FDD0}';
/// Text from the network.
pub(crate) const DOWNLOAD: char = '\u{FDD1}';
/// The contents of a file, redirected to standard input.
pub(crate) const FILE: char = '\u{FDD2}';
/// Part of a name that cannot lead to another folder: a process id, a date, some of the matches of a search.
pub(crate) const NAME: char = '\u{FDD3}';
/// An unquoted `*`.
pub(crate) const STAR: char = '\u{FDD4}';
const QUESTION_MARK: char = '\u{FDD5}';
const BRACKET: char = '\u{FDD6}';

/// Stands for `$TMPDIR` and what `mktemp` makes. What lies in it is temporary, but where it lies is not known.
pub(crate) const TEMPORARY: &str = "/tmp/\u{FDD3}";

pub(crate) fn is_unknown(text: &str) -> bool {
    text.contains([UNKNOWN, DOWNLOAD, FILE])
}

pub(crate) fn is_glob(text: &str) -> bool {
    text.contains([STAR, QUESTION_MARK, BRACKET])
}

pub(crate) fn has_marks(text: &str) -> bool {
    text.contains(|c| (UNKNOWN..=BRACKET).contains(&c))
}

/// Whether `word` is in `text`, other than as the end of a longer name.
pub(crate) fn has_word(text: &str, word: &str) -> bool {
    let is_in_name = |c: char| c.is_alphanumeric() || c == '_';
    text.match_indices(word).any(|(at, _)| !text[..at].ends_with(is_in_name))
}

/// What a program that is not modelled makes of `input`.
pub(crate) fn derived_from(input: &str) -> String {
    String::from(if input.contains(DOWNLOAD) { DOWNLOAD } else { UNKNOWN })
}

/// Marks the wildcards of unquoted text.
pub(crate) fn unquoted(text: &str) -> String {
    // An extended glob such as `!(keep)` can match nearly anything.
    if let Some((before, rest)) = text.split_once("!(") {
        let after = rest.rsplit_once(')').map_or("", |(_, after)| after);
        return format!("{before}{STAR}{after}").replace('*', &STAR.to_string());
    }
    let closes = text.contains(']');
    let mark = |c| match c {
        '*' | '(' => STAR,
        '?' => QUESTION_MARK,
        '[' if closes => BRACKET,
        other => other,
    };
    text.chars().map(mark).collect()
}

/// The text for a person, or for comparing with a rule.
pub(crate) fn plain(text: &str) -> String {
    let unmark = |c| match c {
        STAR => '*',
        QUESTION_MARK => '?',
        BRACKET => '[',
        UNKNOWN | DOWNLOAD | FILE | NAME => '…',
        other => other,
    };
    text.chars().map(unmark).collect()
}

/// Whether one component of a path, which may hold wildcards, can stand for `name`.
pub(crate) fn may_match(component: &str, name: &str) -> bool {
    if !is_glob(component) {
        return component.eq_ignore_ascii_case(name);
    }
    let mut glob: Vec<char> = plain(component).chars().collect();
    glob.dedup_by(|a, b| *a == '*' && *b == '*');
    let options = MatchOptions {
        case_sensitive: false,
        require_literal_separator: true,
        require_literal_leading_dot: true,
    };
    Pattern::new(&String::from_iter(glob)).is_ok_and(|glob| glob.matches_with(name, options))
}

/// Interprets the backslash escapes of `$'...'`, `printf` and `echo -e`.
pub(crate) fn unescape(text: &str) -> String {
    let mut result = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('\\') {
        result.push_str(before);
        let (c, length) = match after.chars().next() {
            None => ('\\', 0),
            Some('n') => ('\n', 1),
            Some('t') => ('\t', 1),
            Some('r') => ('\r', 1),
            Some('x') => byte(code_point(after, 1, 2, 16)),
            Some('u') => code_point(after, 1, 4, 16),
            Some('U') => code_point(after, 1, 8, 16),
            Some('0'..='7') => byte(code_point(after, 0, 3, 8)),
            Some(c @ ('\\' | '\'' | '"')) => (c, 1),
            Some(_) => ('\\', 0),
        };
        result.push(c);
        rest = &after[length..];
    }
    result + rest
}

/// A byte beyond ASCII is not the character of the same number, and a larger number wraps around.
fn byte((c, length): (char, usize)) -> (char, usize) {
    match c {
        '\0'..='\x7F' => (c, length),
        '\u{80}'..='\u{FF}' => (NAME, length),
        _ => (UNKNOWN, length),
    }
}

/// The character whose digits start at `skip`, and where they end.
fn code_point(text: &str, skip: usize, most_digits: usize, radix: u32) -> (char, usize) {
    let digits = text[skip..].chars().take(most_digits).take_while(|c| c.is_digit(radix)).count();
    let code = u32::from_str_radix(&text[skip..skip + digits], radix).ok();
    (code.and_then(char::from_u32).unwrap_or(UNKNOWN), skip + digits)
}
