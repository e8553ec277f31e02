//! Keeps an old bash from running text that the analyser took for data.
//!
//! Bash 5.2 parses what is inside `$(…)`, as the analyser does. Earlier versions only scan it for the closing bracket.
//! So they can take a `)` in a here-document, a comment or a pattern of `case` for the end, and run what follows.

use brush_parser::Token;
use brush_parser::word::{WordPiece, WordPieceWithSource};
use serde::{Deserialize, Serialize};

use super::parse::{self, MESSAGE_VARIABLE};

/// What an old bash could misread in a command.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Misreading {
    /// The command has `$(cat <<EOF …)`, which [`with_messages_apart`] makes safe.
    pub in_messages: bool,
    /// Elsewhere in the line itself.
    pub in_line: bool,
    /// In a script that it hands to a shell.
    pub in_script: bool,
}

/// Moves each `cat <<EOF …` out of its brackets, into a variable that `eval` reads in its place.
pub fn with_messages_apart(line: &str) -> String {
    let (mut lifted, messages) = parse::lift_messages(line);
    let mut assignments = String::new();
    for (number, message) in messages.iter().enumerate() {
        let name = format!("{MESSAGE_VARIABLE}{number}");
        assignments += &format!("{name}={}; ", super::quoted(&message.command));
        lifted = lifted.replacen(&format!("${{{name}}}"), &format!("$(eval \"${name}\")"), 1);
    }
    assignments + &lifted
}

/// Whether a script has a substitution whose end an old bash may not find.
pub(super) fn may_misread(source: &str) -> bool {
    if !["$(", "<(", ">("].iter().any(|opener| source.contains(opener)) {
        return false;
    }
    let Ok(tokens) = parse::tokens(source) else { return true };
    let before =
        |index: usize, steps: usize| index.checked_sub(steps).map_or("", |at| tokens[at].to_str());
    let closers = parse::closers(&tokens);
    let characters: Vec<char> = source.chars().collect();
    let written = |start: usize, end: usize| -> String {
        characters.get(start..end.min(characters.len())).unwrap_or(&characters).iter().collect()
    };
    tokens.iter().enumerate().any(|(index, token)| match token {
        Token::Operator(bracket, at) if bracket == "(" && matches!(before(index, 1), "<" | ">") => {
            let end = closers[index].map_or(usize::MAX, |it| tokens[it].location().end.index);
            is_hard(&written(at.start.index, end))
        }
        Token::Word(body, _) if matches!(before(index, 2), "<<" | "<<-") => {
            let expands = body.contains("$(") && !before(index, 1).contains(['\'', '"', '\\']);
            expands && parse::here_document(body).map_or(true, |it| has_hard_piece(body, &it))
        }
        Token::Word(word, at) if word.contains("$(") => {
            // The tokenizer leaves a substitution's comments out of the word.
            let as_written = written(at.start.index, at.end.index);
            !as_written.ends_with(word) && is_hard(&as_written)
                || parse::word(word).map_or(true, |pieces| has_hard_piece(word, &pieces))
        }
        _ => false,
    })
}

fn has_hard_piece(word: &str, pieces: &[WordPieceWithSource]) -> bool {
    pieces.iter().any(|it| match &it.piece {
        WordPiece::DoubleQuotedSequence(inner) => has_hard_piece(word, inner),
        WordPiece::CommandSubstitution(source) => is_hard(source),
        WordPiece::Text(_) | WordPiece::SingleQuotedText(_) | WordPiece::AnsiCQuotedText(_) => {
            false
        }
        // A substitution may be nested in it. `$((1 << 2))` is none.
        _ => (word.get(it.start_index + 1..it.end_index).unwrap_or(word).split_once("$("))
            .is_some_and(|(_, inner)| is_hard(inner)),
    })
}

/// Errs towards yes, as it ignores quoting.
fn is_hard(inside: &str) -> bool {
    let mut words = inside.split(|c: char| c.is_whitespace() || "();&|".contains(c));
    inside.replace("<<<", "").contains("<<")
        || words.any(|word| word == "case" || word.starts_with('#'))
}
