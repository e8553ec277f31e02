//! Finds the test runs in a command line, and has the shell note the exit status of each.
//!
//! A line's own status says little: `pytest | tail` has that of `tail`. So each run `RUN` becomes
//! `{ RUN && NOTE || NOTE; }`, where `NOTE` appends the status to a file and then ends with it. The pipe, `&&`, `set -e`
//! and `$?` around it see what they would have seen.

use std::ops::Range;
use std::path::Path;

use brush_parser::ast::{
    self, AndOr, Command, CommandPrefixOrSuffixItem as Item, CompoundCommand, SeparatorOperator,
};
use brush_parser::word::{WordPiece, WordPieceWithSource};
use countersign_core::limits::COMMAND_WORD_NESTING;
use serde::{Deserialize, Serialize};

use super::parse;
use super::test_programs::{launched, proves_little, runs_tests, shell_script_at};

/// A program that a closed pipe ended, as under `| head`, did not get to its verdict.
const CUT_OFF: i32 = 128 + 13;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TestRuns {
    runs: Vec<TestRun>,
    /// Tests may also run, or fail to, where no status shows it: in the background, under `xargs`, in a container.
    has_unseen: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct TestRun {
    /// In bytes of the line.
    span: Range<usize>,
    /// The run is part of a script that a shell is given in double quotes.
    is_in_double_quotes: bool,
}

impl TestRuns {
    /// `invocations` gives every program that a line would run.
    pub(super) fn find(
        line: &str,
        known: &[Vec<String>],
        invocations: impl FnOnce(&str) -> Vec<Vec<String>>,
    ) -> Self {
        let runs = Search { source: line, ..Search::default() }.run();
        let mut found = Self { runs, has_unseen: false };
        let others = if found.runs.is_empty() {
            known
        } else {
            &invocations(&found.surround(line, |_, _| (": ".into(), String::new())))
        };
        found.has_unseen = known.iter().any(|words| proves_little(words))
            || others.iter().any(|words| runs_tests(words));
        found
    }

    pub fn is_empty(&self) -> bool {
        self.runs.is_empty() && !self.has_unseen
    }

    /// The line, made to note each run's status in `record`, whose path must need no quoting.
    pub fn noting(&self, line: &str, record: &Path) -> String {
        self.surround(line, |number, run| {
            // The pause lets file times tell what changed after the run, though their clock is coarse.
            let note = format!(
                "(s=$?; set +e; echo {number} $s >>{}; sleep 0.02; exit $s) 2>/dev/null",
                record.display()
            );
            let note = if run.is_in_double_quotes { note.replace('$', "\\$") } else { note };
            ("{ ".into(), format!(" && {note} || {note}; }} "))
        })
    }

    /// The first failure in `record`, or 0 if every run is known to have passed.
    pub fn status(&self, record: &str) -> Option<i32> {
        let parse = |line: &str| {
            let (number, status) = line.split_once(' ')?;
            Some((number.parse::<usize>().ok()?, status.parse::<i32>().ok()?))
        };
        let noted: Vec<_> = record.lines().filter_map(parse).collect();
        let mut statuses = noted.iter().map(|(_, status)| *status);
        let is_whole = !self.has_unseen
            && !statuses.clone().any(|status| status == CUT_OFF)
            && (0..self.runs.len()).all(|run| noted.iter().any(|(number, _)| *number == run));
        statuses.find(|status| ![0, CUT_OFF].contains(status)).or(is_whole.then_some(0))
    }

    fn surround(&self, line: &str, with: impl Fn(usize, &TestRun) -> (String, String)) -> String {
        let (mut text, mut done) = (String::new(), 0);
        for (number, run) in self.runs.iter().enumerate() {
            let (Some(between), Some(own)) =
                (line.get(done..run.span.start), line.get(run.span.clone()))
            else {
                continue;
            };
            let (before, after) = with(number, run);
            text.extend([between, &before, own, &after]);
            done = run.span.end;
        }
        text + &line[done..]
    }
}

/// The search of a script that stands in the line exactly as it will run.
#[derive(Default)]
struct Search<'a> {
    source: &'a str,
    offset: usize,
    is_in_double_quotes: bool,
    depth: usize,
    /// Where each character starts, since the parser counts those.
    starts: Vec<usize>,
    runs: Vec<TestRun>,
}

impl Search<'_> {
    fn run(mut self) -> Vec<TestRun> {
        if self.depth < COMMAND_WORD_NESTING
            && let Ok(program) = parse::program(self.source)
        {
            self.starts =
                self.source.char_indices().map(|(at, _)| at).chain([self.source.len()]).collect();
            program.complete_commands.iter().for_each(|list| self.list(list));
        }
        self.runs
    }

    fn nested(&mut self, span: Range<usize>, is_in_double_quotes: bool) {
        let (offset, depth) = (self.offset + span.start, self.depth + 1);
        let Some(source) = self.source.get(span) else { return };
        let search = Search { source, offset, is_in_double_quotes, depth, ..Search::default() };
        self.runs.extend(search.run());
    }

    fn list(&mut self, list: &ast::CompoundList) {
        // Braces around a background job would change which process `$!` is.
        for item in list.0.iter().filter(|item| matches!(item.1, SeparatorOperator::Sequence)) {
            let links = item.0.additional.iter().map(|(AndOr::And(it) | AndOr::Or(it))| it);
            for command in [&item.0.first].into_iter().chain(links).flat_map(|it| &it.seq) {
                match command {
                    Command::Simple(simple) => self.simple(simple),
                    Command::Compound(compound, _) => self.compound(compound),
                    Command::Function(definition) => self.compound(&definition.body.0),
                    Command::ExtendedTest(..) => {}
                }
            }
        }
    }

    fn compound(&mut self, compound: &CompoundCommand) {
        let lists: Vec<&ast::CompoundList> = match compound {
            CompoundCommand::BraceGroup(group) => vec![&group.list],
            CompoundCommand::Subshell(group) => vec![&group.list],
            CompoundCommand::ForClause(clause) => vec![&clause.body.list],
            CompoundCommand::ArithmeticForClause(clause) => vec![&clause.body.list],
            CompoundCommand::WhileClause(it) | CompoundCommand::UntilClause(it) => {
                vec![&it.0, &it.1.list]
            }
            CompoundCommand::CaseClause(clause) => {
                clause.cases.iter().flat_map(|it| &it.cmd).collect()
            }
            CompoundCommand::IfClause(clause) => {
                let others = clause.elses.iter().flatten();
                let others = others.flat_map(|it| it.condition.iter().chain([&it.body]));
                [&clause.condition, &clause.then].into_iter().chain(others).collect()
            }
            CompoundCommand::Arithmetic(_) | CompoundCommand::Coprocess(_) => Vec::new(),
        };
        lists.into_iter().for_each(|list| self.list(list));
    }

    fn simple(&mut self, command: &ast::SimpleCommand) {
        let prefix: Vec<_> = command.prefix.iter().flat_map(|prefix| &prefix.0).collect();
        let suffix: Vec<_> = command.suffix.iter().flat_map(|suffix| &suffix.0).collect();
        let assignments: Vec<_> = prefix.iter().copied().filter_map(word_of).collect();
        let arguments = suffix.iter().copied().filter_map(word_of);
        let words: Vec<_> = command.word_or_name.iter().chain(arguments).collect();
        let values: Vec<_> = words.iter().map(|word| word.value.replace(['"', '\''], "")).collect();

        // Redirections after the last word apply to the braces just as well. Others, and `<(…)`, have no known place.
        let can_surround = assignments.len() == prefix.len()
            && !suffix.iter().any(|item| matches!(item, Item::ProcessSubstitution(..)));
        let all = || assignments.iter().chain(&words);
        if can_surround && runs_tests(&values) {
            if let Some(first) = all().next().and_then(|it| self.span(it))
                && let Some(last) = words.last().and_then(|it| self.span(it))
            {
                let span = self.offset + first.start..self.offset + last.end;
                self.runs.push(TestRun { span, is_in_double_quotes: self.is_in_double_quotes });
            }
            return;
        }
        let inner = launched(&values);
        let script = shell_script_at(inner).map(|at| words[values.len() - inner.len() + at]);
        for word in all() {
            let (Some(span), Ok(pieces)) = (self.span(word), parse::word(&word.value)) else {
                continue;
            };
            match script.filter(|script| std::ptr::eq(*script, *word)) {
                Some(_) => self.quoted_script(span, &pieces),
                None => self.substitutions(span.start, &pieces),
            }
        }
    }

    fn quoted_script(&mut self, span: Range<usize>, pieces: &[WordPieceWithSource]) {
        let [only] = pieces else { return };
        let is_in_double_quotes = match &only.piece {
            WordPiece::SingleQuotedText(_) => self.is_in_double_quotes,
            // Twice in double quotes, the note would need escaping twice.
            WordPiece::DoubleQuotedSequence(inner)
                if !self.is_in_double_quotes
                    && inner.iter().all(|it| matches!(it.piece, WordPiece::Text(_))) =>
            {
                true
            }
            _ => return,
        };
        self.nested(span.start + 1..span.end - 1, is_in_double_quotes);
    }

    fn substitutions(&mut self, word_start: usize, pieces: &[WordPieceWithSource]) {
        for WordPieceWithSource { piece, start_index, end_index } in pieces {
            match piece {
                WordPiece::DoubleQuotedSequence(inner) => self.substitutions(word_start, inner),
                WordPiece::CommandSubstitution(source) => {
                    let span =
                        word_start + start_index + "$(".len()..word_start + end_index - ")".len();
                    if self.source.get(span.clone()) == Some(source) {
                        self.nested(span, self.is_in_double_quotes);
                    }
                }
                _ => {}
            }
        }
    }

    /// `None` unless the word stands in the text just as the parser gives it.
    fn span(&self, word: &ast::Word) -> Option<Range<usize>> {
        let end = *self.starts.get(word.loc.as_ref()?.end.index)?;
        let span = end.checked_sub(word.value.len())?..end;
        (self.source.get(span.clone()) == Some(&word.value)).then_some(span)
    }
}

fn word_of(item: &Item) -> Option<&ast::Word> {
    match item {
        Item::Word(word) | Item::AssignmentWord(_, word) => Some(word),
        Item::IoRedirect(_) | Item::ProcessSubstitution(..) => None,
    }
}
