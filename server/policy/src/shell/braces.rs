//! Brace expansion, bounded. The parser's own takes exponential time on unclosed braces.

use brush_parser::word::{WordPiece, WordPieceWithSource};
use countersign_core::limits::{COMMAND_BRACE_WORDS, COMMAND_EXPANDED_BYTES};

use crate::text::NAME;

/// A longer range of numbers stands as one word, since no number is more dangerous than another.
const RANGE_WORDS: u64 = 16;

/// A character of the word's source, and whether it is outside all quotes and expansions.
type SourceChar = (char, bool);

/// The source of each word that `source` expands to, or `None` if there are too many.
pub(super) fn expand(source: &str, pieces: &[WordPieceWithSource]) -> Option<Vec<String>> {
    let letters = pieces.iter().flat_map(|piece| {
        let bare = matches!(piece.piece, WordPiece::Text(_));
        let text = source.get(piece.start_index..piece.end_index).unwrap_or_default();
        text.chars().map(move |c| (c, bare))
    });
    let mut pending: Vec<Vec<SourceChar>> = vec![letters.collect()];
    let mut words = Vec::new();
    let mut copied = 0;
    while let Some(word) = pending.pop() {
        let Some((open, close, choices)) = first_group(&word) else {
            words.push(word.iter().map(|(c, _)| c).collect());
            continue;
        };
        copied += word.len() * choices.len();
        if words.len() + pending.len() + choices.len() > COMMAND_BRACE_WORDS
            || copied > COMMAND_EXPANDED_BYTES
        {
            return None;
        }
        pending.extend(
            choices.iter().rev().map(|choice| [&word[..open], choice, &word[close + 1..]].concat()),
        );
    }
    Some(words)
}

/// The first group to close: the positions of its braces, and its choices.
fn first_group(word: &[SourceChar]) -> Option<(usize, usize, Vec<Vec<SourceChar>>)> {
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for (index, letter) in word.iter().enumerate() {
        match (letter, groups.last_mut()) {
            (('{', true), _) => groups.push(vec![index]),
            ((',', true), Some(cuts)) => cuts.push(index),
            (('}', true), Some(cuts)) => {
                cuts.push(index);
                let choices = match cuts[..] {
                    [open, close] => range(&word[open + 1..close]),
                    _ => {
                        Some(cuts.windows(2).map(|cut| word[cut[0] + 1..cut[1]].to_vec()).collect())
                    }
                };
                if let Some(choices) = choices {
                    return Some((cuts[0], index, choices));
                }
                groups.pop();
            }
            _ => {}
        }
    }
    None
}

fn range(inside: &[SourceChar]) -> Option<Vec<Vec<SourceChar>>> {
    let text: String = inside.iter().take(64).map(|(c, _)| c).collect();
    let (first, rest) = text.split_once("..")?;
    let (last, stepped) = rest.split_once("..").map_or((rest, false), |(last, _)| (last, true));
    let choices: Vec<String> = match (first.parse::<i64>(), last.parse::<i64>()) {
        (Ok(a), Ok(b))
            if stepped || a > b || a.abs_diff(b) > RANGE_WORDS || first != a.to_string() =>
        {
            vec![NAME.to_string()]
        }
        (Ok(a), Ok(b)) => (a..=b).map(|number| number.to_string()).collect(),
        _ => {
            let letter = |text: &str| text.parse::<char>().ok().filter(char::is_ascii_alphabetic);
            let (a, b) = (letter(first)?, letter(last)?);
            (a.min(b)..=a.max(b)).filter(char::is_ascii_alphabetic).map(String::from).collect()
        }
    };
    Some(choices.iter().map(|choice| choice.chars().map(|c| (c, false)).collect()).collect())
}
