//! Calls brush-parser, keeping from it the input that it is known to mishandle.

use brush_parser::word::WordPieceWithSource;
use brush_parser::{ParserOptions, Token, ast};
use countersign_core::limits::{COMMAND_NESTING, COMMAND_WORD_NESTING};

use crate::paths::listed;

/// The start of the name of a variable that stands for a lifted message.
pub(super) const MESSAGE_VARIABLE: &str = "__countersign_message_";
pub(super) const TOO_DEEP: &str = "it is nested too deeply";

/// Each `&&`, `||` or `!` in `[[ ]]` adds a level to the parser's tree.
const TEST_TOKENS: usize = 256;

pub(super) fn tokens(source: &str) -> Result<Vec<Token>, String> {
    if expansion_depth(source) > 2 * COMMAND_NESTING {
        return Err(TOO_DEEP.to_owned());
    }
    // The tokenizer loops for ever if input ends on the line of a here-document with an empty tag.
    // One newline could be taken by a final backslash.
    let source = format!("{source}\n\n");
    brush_parser::uncached_tokenize_str(&source, &ParserOptions::default().tokenizer_options())
        .map_err(invalid)
}

pub(super) fn program(source: &str) -> Result<ast::Program, String> {
    let mut tokens = tokens(source)?;
    read_select_as_for(&mut tokens);
    if is_too_deep(&tokens) {
        return Err(TOO_DEEP.to_owned());
    }
    brush_parser::parse_tokens(&part_nested_subshells(&tokens), &ParserOptions::default())
        .map_err(invalid)
}

/// The parser takes any two opening brackets for arithmetic, which would hide the command in `( ( rm a ) )`.
/// A shell needs both pairs to touch. Where they do not, a newline goes between.
fn part_nested_subshells(tokens: &[Token]) -> Vec<Token> {
    let closers = closers(tokens);
    let touches_next = |index: usize, bracket: &str| {
        tokens.get(index + 1).is_some_and(|next| {
            next.to_str() == bracket
                && next.location().start.index == tokens[index].location().end.index
        })
    };
    let mut parted = Vec::new();
    let mut arithmetic_end = 0;
    let mut in_test = false;
    for (index, token) in tokens.iter().enumerate() {
        parted.push(token.clone());
        let opens = |index: usize| tokens.get(index).is_some_and(|token| token.to_str() == "(");
        in_test = token.to_str() == "[[" && starts_command(&tokens[..index])
            || in_test && token.to_str() != "]]";
        if in_test || index < arithmetic_end || !opens(index) || !opens(index + 1) {
            continue;
        }
        match closers[index + 1] {
            Some(end) if touches_next(index, "(") && touches_next(end, ")") => arithmetic_end = end,
            _ => parted.push(Token::Operator("\n".to_owned(), token.location().clone())),
        }
    }
    parted
}

/// For each token that opens a bracket, the token that closes it.
pub(super) fn closers(tokens: &[Token]) -> Vec<Option<usize>> {
    let mut closers = vec![None; tokens.len()];
    let mut open = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        if token.to_str() == "(" {
            open.push(index);
        } else if token.to_str() == ")"
            && let Some(opener) = open.pop()
        {
            closers[opener] = Some(index);
        }
    }
    closers
}

/// The parser lacks `select`, whose body may run for any of its words, as that of `for` does.
fn read_select_as_for(tokens: &mut [Token]) {
    for index in 0..tokens.len().saturating_sub(2) {
        if starts_command(&tokens[..index])
            && tokens[index + 2].to_str() == "in"
            && let Token::Word(word, _) = &mut tokens[index]
            && word == "select"
        {
            *word = "for".to_owned();
        }
    }
}

/// Whether a command can come straight after these tokens.
fn starts_command(before: &[Token]) -> bool {
    let previous = before.last().map_or("\n", Token::to_str);
    previous == "\n" || listed("; && || | ( { ! if then else elif do while until", previous)
}

pub(super) fn word(source: &str) -> Result<Vec<WordPieceWithSource>, String> {
    check_word(source)?;
    brush_parser::word::parse(source, &ParserOptions::default())
        .map_err(|_| invalid("a malformed word"))
}

pub(super) fn here_document(source: &str) -> Result<Vec<WordPieceWithSource>, String> {
    check_word(source)?;
    brush_parser::word::parse_heredoc(source, &ParserOptions::default())
        .map_err(|_| invalid("a malformed here-document"))
}

fn invalid(error: impl std::fmt::Display) -> String {
    format!("it is not valid shell syntax ({error})")
}

/// The word grammar backtracks, so its time is exponential in the depth of an expansion.
fn check_word(source: &str) -> Result<(), String> {
    if expansion_depth(source) > COMMAND_WORD_NESTING { Err(TOO_DEEP.to_owned()) } else { Ok(()) }
}

/// How deep brackets go inside `$(`, `${` and `$[`. Quotes are ignored, so this is an estimate.
fn expansion_depth(source: &str) -> usize {
    let mut open: Vec<(char, usize)> = Vec::new();
    let mut deepest = 0;
    let mut previous = ' ';
    for c in source.chars() {
        let (awaited, depth) = open.last().copied().unwrap_or(('\0', 0));
        let counts = previous == '$' || depth > 0;
        match c {
            '(' if counts => open.push((')', depth + 1)),
            '{' if counts => open.push(('}', depth + 1)),
            // The grammar parses a subscript again for each form that `${` can take.
            '[' if counts => open.push((']', depth + if awaited == '}' { 4 } else { 2 })),
            _ if c == awaited => drop(open.pop()),
            _ => {}
        }
        deepest = deepest.max(depth);
        previous = c;
    }
    deepest
}

fn is_too_deep(tokens: &[Token]) -> bool {
    let mut depth: usize = 0;
    let mut backtracking: usize = 0;
    let mut test_start = None;
    let mut starts_command = true;
    for (index, token) in tokens.iter().enumerate() {
        let text = token.to_str();
        match text {
            "(" => backtracking += 1,
            "case" if starts_command => backtracking += 1,
            ")" if depth + backtracking > 0 && !follows_pattern(&tokens[..index]) => {
                backtracking = backtracking.saturating_sub(1);
            }
            "esac" if starts_command => backtracking = backtracking.saturating_sub(1),
            "{" | "if" | "do" | "coproc" | "while" | "until" if starts_command => depth += 1,
            "}" | "fi" if starts_command => depth = depth.saturating_sub(1),
            "done" if starts_command => depth = depth.saturating_sub(2),
            "[[" => test_start = test_start.or(Some(index)),
            "]]" => test_start = None,
            _ => {}
        }
        let long_test = test_start.is_some_and(|start| index - start > TEST_TOKENS);
        if depth > COMMAND_NESTING || backtracking > COMMAND_WORD_NESTING || long_test {
            return true;
        }
        starts_command = matches!(token, Token::Operator(..))
            || listed("{ } ! if then else elif do while until time coproc", text)
            || index > 0 && tokens[index - 1].to_str() == "function";
    }
    false
}

/// Whether a `)` after these tokens ends a pattern of `case`.
fn follows_pattern(before: &[Token]) -> bool {
    let previous = before.iter().rev().skip(1).map(Token::to_str).find(|text| *text != "\n");
    matches!(previous, Some("in" | ";;"))
}

#[derive(Clone)]
pub(super) struct Message {
    pub text: String,
    /// The `cat` that prints it, with its here-document.
    pub command: String,
    /// The here-document's tag was not quoted.
    pub expands: bool,
    /// The message's variable has been met as a real expansion.
    pub met: bool,
}

/// Replaces each `$(cat <<'EOF' ... EOF)` with a variable, and returns their values.
///
/// Models write commit messages this way, and the parser rejects a stray quote or bracket in one. The search knows
/// nothing of quoting, so the result only counts if each variable is then met as a real expansion.
pub(super) fn lift_messages(source: &str) -> (String, Vec<Message>) {
    let mut lifted = String::new();
    let mut messages = Vec::new();
    let mut rest = source;
    if !source.contains(MESSAGE_VARIABLE) {
        while let Some((before, opened)) = rest.split_once("$(cat <<")
            && let Some((message, after)) = split_message(opened)
        {
            lifted.push_str(&format!("{before}${{{MESSAGE_VARIABLE}{}}}", messages.len()));
            messages.push(message);
            rest = after;
        }
    }
    (lifted + rest, messages)
}

fn split_message(opened: &str) -> Option<(Message, &str)> {
    let written_tag = opened.split_once('\n')?.0;
    let body = &opened[written_tag.len()..];
    let written_tag = written_tag.trim_matches(' ');
    let unquote = |quote| written_tag.strip_prefix(quote)?.strip_suffix(quote);
    let tag = unquote('\'').or_else(|| unquote('"')).unwrap_or(written_tag);
    if tag.is_empty() || !tag.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        return None;
    }
    // Bash also ends the document at `EOF)`, so the first line that starts with the tag must be the end.
    let (message, after) = body.split_once(&format!("\n{tag}"))?;
    let after =
        after.strip_prefix('\n').map_or(after, |line| line.trim_start_matches([' ', '\t', '\n']));
    let expands = tag == written_tag;
    // A continued line could hide the tag, or spell it.
    if expands && (message.contains("\\\n") || message.ends_with('\\')) {
        return None;
    }
    let text = message.strip_prefix('\n').unwrap_or(message).trim_end_matches('\n').to_owned();
    let command = format!("cat <<{written_tag}{message}\n{tag}");
    Some((Message { text, command, expands, met: false }, after.strip_prefix(')')?))
}
