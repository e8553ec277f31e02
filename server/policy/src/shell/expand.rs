//! Expands a word as the shell would, as far as its value can be known.

use brush_parser::word::{
    Parameter, ParameterExpr, SpecialParameter, SubstringMatchKind, TildeExpr, WordPiece,
    WordPieceWithSource,
};

use super::braces;
use super::parse::{self, MESSAGE_VARIABLE};
use super::state::ARGUMENTS;
use super::trim::{Trim, is_plain};
use super::walk::Walker;
use crate::text::{self, NAME, STAR, UNKNOWN};

/// How much of `IFS` counts.
const SEPARATORS: usize = 16;

/// The words that one written word is turning into.
#[derive(Default)]
struct Fields {
    done: Vec<String>,
    open: Option<String>,
}

impl Fields {
    fn push(&mut self, text: &str) {
        self.open.get_or_insert_default().push_str(text);
    }

    fn close(&mut self) {
        self.done.extend(self.open.take());
    }

    /// Adds the value of an expansion. Unquoted, it is split at blanks and `separators`, and its wildcards count.
    fn push_value(&mut self, value: &str, quoted: bool, separators: &str) {
        if quoted {
            return self.push(value);
        }
        for (index, field) in
            value.split(|c| " \t\n".contains(c) || separators.contains(c)).enumerate()
        {
            if index > 0 {
                self.close();
            }
            if !field.is_empty() {
                self.push(&text::unquoted(field).replace(UNKNOWN, &format!("{UNKNOWN}{STAR}")));
            }
        }
    }

    fn finish(mut self) -> Vec<String> {
        self.close();
        self.done
    }
}

impl Walker<'_> {
    /// The arguments that a word becomes.
    pub(super) fn fields(&mut self, source: &str) -> Vec<String> {
        if source.chars().all(|c| c.is_ascii_alphanumeric() || "-_./=:,+@%".contains(c)) {
            return if self.spend(source.len()) { vec![source.to_owned()] } else { Vec::new() };
        }
        let pieces = self.pieces(source, parse::word);
        if !source.contains('{') {
            return self.assemble(&pieces, false);
        }
        let Some(words) = braces::expand(source, &pieces) else {
            self.give_up("its braces expand to too many words");
            return vec![UNKNOWN.into()];
        };
        let mut fields = Vec::new();
        for word in words {
            self.analysis.literal &= !word.contains(NAME);
            let pieces = self.pieces(&word, parse::word);
            fields.extend(self.assemble(&pieces, false));
        }
        fields
    }

    /// The value of a word where the shell neither splits nor globs, as in an assignment.
    pub(super) fn joined(&mut self, source: &str) -> String {
        let pieces = self.pieces(source, parse::word);
        self.assemble(&pieces, true).join(" ")
    }

    /// The value of text in which only `$` and backticks are special.
    pub(super) fn document(&mut self, source: &str) -> String {
        if !source.contains(['$', '`']) {
            return source.to_owned();
        }
        let pieces = self.pieces(&source.replace("\\\n", ""), parse::here_document);
        self.quoting(|walker| walker.assemble(&pieces, true).join(" "))
    }

    fn pieces(
        &mut self,
        source: &str,
        parse: fn(&str) -> Result<Vec<WordPieceWithSource>, String>,
    ) -> Vec<WordPieceWithSource> {
        if !self.spend(source.len()) {
            return Vec::new();
        }
        parse(source).unwrap_or_else(|why| {
            self.give_up(&why);
            let piece = WordPiece::SingleQuotedText(UNKNOWN.into());
            vec![WordPieceWithSource { piece, start_index: 0, end_index: 0 }]
        })
    }

    fn assemble(&mut self, pieces: &[WordPieceWithSource], quoted: bool) -> Vec<String> {
        let mut fields = Fields::default();
        self.descend(0, |walker| {
            pieces.iter().for_each(|piece| walker.piece(&piece.piece, quoted, &mut fields))
        });
        fields.finish()
    }

    fn piece(&mut self, piece: &WordPiece, quoted: bool, fields: &mut Fields) {
        let values = match piece {
            WordPiece::Text(text) if !quoted => {
                // The parser passes over an expansion that it does not understand. In zsh, `*(e:code:)` runs code.
                self.analysis.literal &= !text.contains(['$', '(']);
                return fields.push(&text::unquoted(text));
            }
            WordPiece::Text(text) => {
                self.analysis.literal &=
                    !["${", "$(", "$[", "`"].iter().any(|opener| text.contains(opener));
                return fields.push(text);
            }
            WordPiece::SingleQuotedText(text) => return fields.push(text),
            WordPiece::AnsiCQuotedText(text) => {
                let text = text::unescape(text);
                // A NUL ends the string, and escapes that are not modelled keep their backslash.
                self.analysis.literal &= !text.contains(['\0', '\\']) && !text::has_marks(&text);
                return fields.push(text.split('\0').next().unwrap_or_default());
            }
            WordPiece::EscapeSequence(text) => {
                return fields.push(text.strip_prefix('\\').unwrap_or(text));
            }
            WordPiece::TildeExpansion(tilde) => return fields.push(&self.tilde(tilde)),
            WordPiece::DoubleQuotedSequence(inner)
            | WordPiece::GettextDoubleQuotedSequence(inner) => {
                if inner.is_empty() {
                    fields.push("");
                }
                return inner.iter().for_each(|piece| self.piece(&piece.piece, true, fields));
            }
            WordPiece::ParameterExpansion(expression) => match self.message(expression) {
                Some(message) => {
                    self.analysis.literal &= quoted;
                    vec![message]
                }
                None => {
                    // An exit status is a number, and printing one changes nothing that a rule is about.
                    let is_printed =
                        ["echo ", "printf "].iter().any(|it| self.current.starts_with(it));
                    self.analysis.literal &= is_printed && is_exit_status(expression);
                    self.parameter(expression)
                }
            },
            WordPiece::CommandSubstitution(source) => vec![self.substitute(source)],
            WordPiece::BackquotedCommandSubstitution(source) => {
                let source = if quoted { source.replace("\\\"", "\"") } else { source.clone() };
                let source = source.replace("\\$", "$").replace("\\\\", "\\");
                vec![self.quoting(|walker| walker.substitute(&source))]
            }
            WordPiece::ArithmeticExpression(expression) => {
                self.analysis.literal = false;
                self.document(&expression.value);
                vec![NAME.into()]
            }
        };
        let separators = self.state.value("IFS");
        let separators: String =
            separators.chars().take(SEPARATORS).filter(char::is_ascii).collect();
        for (index, value) in values.iter().enumerate() {
            if index > 0 {
                fields.close();
            }
            if self.spend(value.len()) {
                fields.push_value(value, quoted, &separators);
            }
        }
    }

    fn substitute(&mut self, source: &str) -> String {
        self.analysis.literal = false;
        let output = self.subshell(|walker| walker.script(source, ""));
        // Nothing printed more likely means that it was not modelled, as with `$(< file)`.
        if output.is_empty() { UNKNOWN.into() } else { output.trim_end_matches('\n').to_owned() }
    }

    fn tilde(&mut self, tilde: &TildeExpr) -> String {
        self.analysis.literal &= matches!(tilde, TildeExpr::Home);
        match tilde {
            TildeExpr::Home => self.state.value("HOME"),
            TildeExpr::WorkingDir => self.state.value("PWD"),
            TildeExpr::OldWorkingDir => self.state.value("OLDPWD"),
            TildeExpr::UserHome(user) => {
                self.place.home.with_file_name(user).to_string_lossy().into_owned()
            }
            _ => UNKNOWN.into(),
        }
    }

    fn message(&mut self, expression: &ParameterExpr) -> Option<String> {
        let ParameterExpr::Parameter { parameter: Parameter::Named(name), .. } = expression else {
            return None;
        };
        let index: usize = name.strip_prefix(MESSAGE_VARIABLE)?.parse().ok()?;
        let message = self.messages.get_mut(index)?;
        message.met |= !self.quoted;
        let parse::Message { text, expands, .. } = message.clone();
        Some(if expands { self.document(&text) } else { text })
    }

    fn parameter(&mut self, expression: &ParameterExpr) -> Vec<String> {
        use ParameterExpr::*;
        let (parameter, nested) = match expression {
            Parameter { parameter, indirect: false } => return self.lookup(parameter),
            IndicateErrorIfNullOrUnset { parameter, indirect: false, error_message, .. } => {
                self.operand(error_message);
                return self.lookup(parameter);
            }
            UseDefaultValues { parameter, indirect: false, default_value, .. }
            | AssignDefaultValues { parameter, indirect: false, default_value, .. } => {
                let (values, default) = (self.lookup(parameter), self.operand(default_value));
                return if values.concat().is_empty() { vec![default] } else { values };
            }
            RemoveSmallestSuffixPattern { parameter, indirect: false, pattern }
            | RemoveLargestSuffixPattern { parameter, indirect: false, pattern }
            | RemoveSmallestPrefixPattern { parameter, indirect: false, pattern }
            | RemoveLargestPrefixPattern { parameter, indirect: false, pattern } => {
                let (value, pattern) = (self.lookup(parameter).join(" "), self.operand(pattern));
                let trim = match expression {
                    RemoveSmallestSuffixPattern { .. } => Trim::ShortestSuffix,
                    RemoveLargestSuffixPattern { .. } => Trim::LongestSuffix,
                    RemoveSmallestPrefixPattern { .. } => Trim::ShortestPrefix,
                    _ => Trim::LongestPrefix,
                };
                return vec![trim.apply(&value, &pattern)];
            }
            ReplaceSubstring { parameter, indirect: false, pattern, replacement, match_kind } => {
                let value = self.lookup(parameter).join(" ");
                let (pattern, replacement) = (self.joined(pattern), self.operand(replacement));
                let count = match match_kind {
                    SubstringMatchKind::FirstOccurrence => Some(1),
                    SubstringMatchKind::Anywhere => Some(usize::MAX),
                    _ => None,
                };
                let affordable = self.spend(value.len().saturating_mul(replacement.len()));
                return vec![match count.filter(|_| affordable && is_plain(&pattern)) {
                    Some(count) if !pattern.is_empty() => {
                        value.replacen(&pattern, &replacement, count)
                    }
                    _ => text::derived_from(&value),
                }];
            }
            ParameterLength { parameter, .. } => {
                self.lookup(parameter);
                return vec![NAME.into()];
            }
            UseDefaultValues { parameter, default_value: word, .. }
            | AssignDefaultValues { parameter, default_value: word, .. }
            | IndicateErrorIfNullOrUnset { parameter, error_message: word, .. }
            | UseAlternativeValue { parameter, alternative_value: word, .. }
            | RemoveSmallestSuffixPattern { parameter, pattern: word, .. }
            | RemoveLargestSuffixPattern { parameter, pattern: word, .. }
            | RemoveSmallestPrefixPattern { parameter, pattern: word, .. }
            | RemoveLargestPrefixPattern { parameter, pattern: word, .. }
            | UppercaseFirstChar { parameter, pattern: word, .. }
            | UppercasePattern { parameter, pattern: word, .. }
            | LowercaseFirstChar { parameter, pattern: word, .. }
            | LowercasePattern { parameter, pattern: word, .. } => {
                (parameter, [word.clone(), None])
            }
            ReplaceSubstring { parameter, pattern, replacement, .. } => {
                (parameter, [Some(pattern.clone()), replacement.clone()])
            }
            Substring { parameter, offset, length, .. } => (
                parameter,
                [Some(offset.value.clone()), length.as_ref().map(|it| it.value.clone())],
            ),
            Parameter { parameter, .. } | Transform { parameter, .. } => (parameter, [None, None]),
            VariableNames { .. } | MemberKeys { .. } => return vec![UNKNOWN.into()],
        };
        let value = self.lookup(parameter).concat();
        for word in &nested {
            self.operand(word);
        }
        vec![text::derived_from(&value)]
    }

    fn operand(&mut self, word: &Option<String>) -> String {
        let Some(word) = word else { return String::new() };
        // If the whole expansion is in double quotes, single ones here protect nothing.
        if word.contains('\'') {
            self.document(word);
        }
        self.joined(word)
    }

    fn lookup(&mut self, parameter: &Parameter) -> Vec<String> {
        let (name, index) = match parameter {
            Parameter::Named(name) => (name.as_str(), Some(0)),
            Parameter::Positional(position) => {
                (ARGUMENTS, Some((*position as usize).saturating_sub(1)))
            }
            Parameter::NamedWithAllIndices { name, .. } => (name.as_str(), None),
            Parameter::NamedWithIndex { name, index } => match self.document(index).parse() {
                Ok(index) => (name.as_str(), Some(index)),
                Err(_) => return vec![UNKNOWN.into()],
            },
            Parameter::Special(SpecialParameter::AllPositionalParameters { .. }) => {
                (ARGUMENTS, None)
            }
            Parameter::Special(SpecialParameter::ShellName) => ("0", Some(0)),
            Parameter::Special(_) => return vec![NAME.into()],
        };
        match (self.state.get(name), index) {
            (None, _) => vec![UNKNOWN.into()],
            (Some(values), None) => values.to_vec(),
            (Some(values), Some(index)) => vec![values.get(index).cloned().unwrap_or_default()],
        }
    }
}

fn is_exit_status(expression: &ParameterExpr) -> bool {
    matches!(
        expression,
        ParameterExpr::Parameter {
            parameter: Parameter::Special(SpecialParameter::LastExitStatus),
            indirect: false
        }
    )
}
