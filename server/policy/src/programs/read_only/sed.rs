//! The `sed` scripts that only print, drop or replace text. Others can read and write files, and run commands.

use super::{Reading, files};
use crate::programs::Options;
use crate::text;

pub(super) fn reading(args: &[String]) -> Option<Reading> {
    let options = Options::parse(args, "");
    let (script, paths) = options.operands.split_first()?;
    let mut rest = *script;
    while !rest.is_empty() {
        rest = after_command(rest)?;
    }
    (options.only("-n -E -r --quiet") && !text::has_marks(script)).then(|| files(paths))
}

fn after_command(script: &str) -> Option<&str> {
    let mut rest = after_address(script.trim_start_matches(' '))?;
    if let Some(second) = rest.strip_prefix(',') {
        rest = after_address(second)?;
    }
    rest = rest.trim_start_matches([' ', '!']);
    let mut letters = rest.chars();
    rest = match (letters.next()?, letters.next()) {
        ('p' | 'd' | 'q' | '=', _) => &rest[1..],
        ('s', Some(delimiter @ ('/' | '|' | '#'))) => {
            let flags = after_text(after_text(&rest[2..], delimiter)?, delimiter)?;
            flags.trim_start_matches(['g', 'p', 'I'])
        }
        _ => return None,
    };
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix(';') }
}

fn after_address(script: &str) -> Option<&str> {
    match script.strip_prefix('/') {
        Some(pattern) => after_text(pattern, '/'),
        None => Some(script.trim_start_matches(|c: char| c.is_ascii_digit() || "$+".contains(c))),
    }
}

/// A backslash or a bracket can make the delimiter plain text, and then where the text ends is not certain.
fn after_text(script: &str, delimiter: char) -> Option<&str> {
    let (text, rest) = script.split_once(delimiter)?;
    let closes = |class: &str| {
        class.trim_start_matches('^').find(']').is_some_and(|at| at > 0)
            && !class.starts_with([':', '.', '='])
    };
    (!text.ends_with('\\') && !text.contains('\n') && text.split('[').skip(1).all(closes))
        .then_some(rest)
}
