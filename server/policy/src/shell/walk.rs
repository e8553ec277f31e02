//! Follows a command's control flow. Each step takes what is known of its input and returns what is known of its output.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::rc::Rc;

use brush_parser::ast::{
    self, AndOr, Command, CompoundCommand, ExtendedTestExpr, SeparatorOperator,
};
use countersign_core::limits::{COMMAND_EXPANDED_BYTES, COMMAND_NESTING};
use countersign_core::verdict::Risk;

use super::state::{ARGUMENTS, State};
use super::{Analysis, Misreading, Place, old_bash, parse, unchecked};
use crate::programs::Machine;
use crate::text::{self, UNKNOWN};

const REASONS: usize = 8;
const QUOTED_CHARACTERS: usize = 80;

pub(super) struct Walker<'a> {
    pub place: &'a Place,
    pub state: State,
    pub analysis: Analysis,
    /// The simple command being followed, for reasons to quote.
    pub current: String,
    pub machine: Machine,
    /// What the command itself has put in files.
    pub written: BTreeMap<PathBuf, String>,
    pub messages: Vec<parse::Message>,
    /// The text being followed is an argument or a here-document, rather than the command line itself.
    pub quoted: bool,
    /// The functions being called, outermost first.
    pub calls: Vec<String>,
    reasons: Vec<(Risk, String)>,
    depth: usize,
    spent: usize,
}

impl<'a> Walker<'a> {
    pub fn new(place: &'a Place, messages: Vec<parse::Message>) -> Self {
        Self {
            place,
            state: State::new(place),
            analysis: Analysis { literal: true, complete: true, ..Analysis::default() },
            current: String::new(),
            machine: Machine::This,
            written: BTreeMap::new(),
            messages,
            quoted: false,
            calls: Vec::new(),
            reasons: Vec::new(),
            depth: 0,
            spent: 0,
        }
    }

    /// `None` if a lifted message turns out not to have been a real substitution.
    pub fn analyse(mut self, source: &str) -> Option<Analysis> {
        self.script(source, "");
        if self.messages.iter().any(|message| !message.met) {
            return None;
        }
        let mut analysis = self.analysis;
        analysis.misreading.in_messages = !self.messages.is_empty();
        let mut expanding = self.messages.iter().filter(|message| message.expands);
        analysis.misreading.in_line |= expanding.any(|it| old_bash::may_misread(&it.command));
        self.reasons.sort_by_key(|(risk, _)| std::cmp::Reverse(*risk));
        analysis.risk = self.reasons.first().map_or(Risk::Ok, |(risk, _)| *risk);
        analysis.reasons =
            self.reasons.into_iter().take(REASONS).map(|(_, reason)| reason).collect();
        for paths in [
            &mut analysis.reads,
            &mut analysis.searched,
            &mut analysis.mentions,
            &mut analysis.writes,
        ] {
            paths.sort();
            paths.dedup();
        }
        Some(analysis)
    }

    /// Records that the current command "would `consequence`".
    pub fn flag(&mut self, risk: Risk, consequence: &str) {
        let (risk, place) = match (self.machine, risk) {
            (_, Risk::Ok) | (Machine::Container, Risk::Deny) => return,
            (Machine::Remote, _) => (Risk::Warn, "On the other machine, "),
            _ if self.state.doubtful => (Risk::Warn, "If it runs its arguments, "),
            _ => (risk, ""),
        };
        let line = self.current.lines().next().unwrap_or_default();
        let mut command: String = line.chars().take(QUOTED_CHARACTERS).collect();
        if command.len() < self.current.len() {
            command.push('…');
        }
        self.add_reason(risk, text::plain(&format!("{place}`{command}` would {consequence}.")));
    }

    pub fn give_up(&mut self, why: &str) {
        self.analysis.complete = false;
        self.analysis.literal = false;
        self.add_reason(Risk::Warn, unchecked(text::plain(why)));
    }

    fn add_reason(&mut self, risk: Risk, reason: String) {
        let as_grave = self.reasons.iter().filter(|(known, _)| *known == risk).count();
        if as_grave < REASONS && !self.reasons.iter().any(|(_, known)| *known == reason) {
            self.reasons.push((risk, reason));
        }
    }

    /// Charges for handling `bytes` of text, which bounds both time and memory. False once the budget is gone.
    pub fn spend(&mut self, bytes: usize) -> bool {
        let within = self.spent <= COMMAND_EXPANDED_BYTES;
        self.spent = self.spent.saturating_add(bytes + 16);
        if within && self.spent > COMMAND_EXPANDED_BYTES {
            self.give_up("it expands to too much text");
        }
        self.spent <= COMMAND_EXPANDED_BYTES
    }

    /// Takes a step that may recurse, unless the depth or the budget is used up.
    pub fn descend<T: Default>(&mut self, bytes: usize, step: impl FnOnce(&mut Self) -> T) -> T {
        if self.depth >= 2 * COMMAND_NESTING {
            self.give_up(parse::TOO_DEEP);
            return T::default();
        }
        if !self.spend(bytes) {
            return T::default();
        }
        self.depth += 1;
        let result = step(self);
        self.depth -= 1;
        result
    }

    fn snapshot(&mut self) -> State {
        self.spend(self.state.weight());
        self.state.clone()
    }

    pub fn subshell<T>(&mut self, step: impl FnOnce(&mut Self) -> T) -> T {
        let (state, current) = (self.snapshot(), self.current.clone());
        let result = step(self);
        (self.state, self.current) = (state, current);
        result
    }

    pub fn quoting<T>(&mut self, step: impl FnOnce(&mut Self) -> T) -> T {
        let quoted = std::mem::replace(&mut self.quoted, true);
        let result = step(self);
        self.quoted = quoted;
        result
    }

    /// Follows a step that may or may not be taken.
    fn perhaps(&mut self, step: impl FnOnce(&mut Self) -> String) -> String {
        let skipped = self.snapshot();
        let output = step(self);
        self.state.merge(&skipped);
        output
    }

    fn fork(&mut self, step: impl FnOnce(&mut Self) -> String) -> String {
        self.subshell(|walker| {
            walker.state.forked = true;
            step(walker)
        })
    }

    pub fn script(&mut self, source: &str, input: &str) -> String {
        self.descend(source.len(), |walker| {
            let Misreading { in_line, in_script, .. } = &mut walker.analysis.misreading;
            *(if walker.quoted { in_script } else { in_line }) |= old_bash::may_misread(source);
            match parse::program(source) {
                Ok(program) => {
                    program.complete_commands.iter().map(|list| walker.list(list, input)).collect()
                }
                Err(why) => {
                    walker.give_up(&why);
                    UNKNOWN.into()
                }
            }
        })
    }

    pub fn list(&mut self, list: &ast::CompoundList, input: &str) -> String {
        let mut output = String::new();
        for ast::CompoundListItem(chain, separator) in &list.0 {
            if !self.spend(0) {
                break;
            }
            output += &match separator {
                SeparatorOperator::Async => self.fork(|walker| walker.chain(chain, input)),
                SeparatorOperator::Sequence => self.chain(chain, input),
            };
        }
        output
    }

    fn chain(&mut self, chain: &ast::AndOrList, input: &str) -> String {
        // Where the shell is left if the chain stops early.
        let mut passed = vec![self.state.cwd.clone()];
        let mut output = self.pipeline(&chain.first, input);
        for link in &chain.additional {
            if !self.spend(self.state.cwd.len()) {
                break;
            }
            match link {
                AndOr::And(pipeline) => {
                    passed.push(self.state.cwd.clone());
                    output += &self.pipeline(pipeline, input);
                }
                AndOr::Or(pipeline) if leaves(pipeline) => {
                    self.subshell(|walker| {
                        walker.strand(&std::mem::take(&mut passed));
                        walker.pipeline(pipeline, input)
                    });
                }
                AndOr::Or(pipeline) => {
                    self.strand(&std::mem::take(&mut passed));
                    output += &self.perhaps(|walker| walker.pipeline(pipeline, input));
                }
            }
        }
        if !self.state.exits_on_error {
            self.strand(&passed);
        }
        output
    }

    fn strand(&mut self, folders: &[String]) {
        folders.iter().for_each(|folder| self.state.may_be_stranded_in(folder));
    }

    fn pipeline(&mut self, pipeline: &ast::Pipeline, input: &str) -> String {
        // `! cd x && ...` goes on precisely when the `cd` fails.
        let before = pipeline.bang.then(|| self.state.cwd.clone());
        let output = match &pipeline.seq[..] {
            [command] => self.command(command, input),
            stages => stages.iter().fold(input.to_owned(), |piped, stage| {
                self.fork(|walker| walker.command(stage, &piped))
            }),
        };
        self.strand(before.as_slice());
        output
    }

    fn command(&mut self, command: &Command, input: &str) -> String {
        self.descend(input.len(), |walker| match command {
            Command::Simple(simple) => walker.simple(simple, input),
            Command::Compound(compound, redirects) => {
                walker.redirected(compound, redirects.as_ref(), input)
            }
            Command::Function(definition) => {
                walker.analysis.literal = false;
                walker.spend(definition.body.to_string().len());
                let body = Rc::new(definition.body.clone());
                walker.state.functions.insert(definition.fname.value.clone(), body);
                String::new()
            }
            Command::ExtendedTest(test, redirects) => {
                walker.analysis.literal = false;
                walker.test(&test.expr);
                let streams = walker.redirect_all(redirects.as_ref(), input);
                walker.deliver(&streams, String::new())
            }
        })
    }

    pub fn redirected(
        &mut self,
        compound: &CompoundCommand,
        redirects: Option<&ast::RedirectList>,
        input: &str,
    ) -> String {
        let streams = self.redirect_all(redirects, input);
        self.analysis.literal &= !streams.inline_input;
        let output = self.compound(compound, &streams.input);
        self.deliver(&streams, output)
    }

    fn compound(&mut self, compound: &CompoundCommand, input: &str) -> String {
        self.analysis.literal &=
            matches!(compound, CompoundCommand::BraceGroup(_) | CompoundCommand::Subshell(_));
        match compound {
            CompoundCommand::BraceGroup(group) => self.list(&group.list, input),
            CompoundCommand::Subshell(group) => {
                self.subshell(|walker| walker.list(&group.list, input))
            }
            CompoundCommand::Coprocess(coprocess) => {
                self.fork(|walker| walker.command(&coprocess.body, ""))
            }
            CompoundCommand::IfClause(clause) => self.if_clause(clause, input),
            CompoundCommand::ForClause(clause) => self.for_clause(clause, input),
            CompoundCommand::CaseClause(clause) => self.case_clause(clause, input),
            CompoundCommand::WhileClause(clause) | CompoundCommand::UntilClause(clause) => {
                // A turn for each line of input, as `while read` takes.
                // Otherwise there are two, so that what one turn changes is seen by the next.
                let repeats =
                    input.is_empty() || text::is_unknown(input) && input.lines().count() == 1;
                let again = std::iter::repeat_n(input.trim_end(), if repeats { 2 } else { 0 });
                let lines = input.lines().filter(|_| !repeats).chain(again);
                let turn = |walker: &mut Self, line| {
                    walker.list(&clause.0, line);
                    walker.list(&clause.1.list, line)
                };
                self.perhaps(|walker| lines.map(|line| turn(walker, line)).collect())
            }
            CompoundCommand::Arithmetic(command) => {
                self.document(&command.expr.value);
                String::new()
            }
            CompoundCommand::ArithmeticForClause(clause) => {
                for expression in
                    [&clause.initializer, &clause.condition, &clause.updater].into_iter().flatten()
                {
                    self.document(&expression.value);
                }
                if let Some((counter, _)) =
                    clause.initializer.as_ref().and_then(|first| first.value.split_once('='))
                {
                    self.state.set(counter.trim(), text::NAME);
                }
                self.perhaps(|walker| walker.list(&clause.body.list, input))
            }
        }
    }

    fn if_clause(&mut self, clause: &ast::IfClauseCommand, input: &str) -> String {
        let stranded = self.state.stranded.clone();
        self.list(&clause.condition, input);
        let untaken = self.snapshot();
        // The branch only runs if a `cd` in the condition worked.
        self.state.stranded = stranded;
        let mut output = self.list(&clause.then, input);
        let mut taken = std::mem::replace(&mut self.state, untaken);
        for branch in clause.elses.iter().flatten() {
            if let Some(condition) = &branch.condition {
                self.list(condition, input);
            }
            let untaken = self.snapshot();
            output += &self.list(&branch.body, input);
            taken.merge(&self.state);
            self.state = untaken;
        }
        self.state.merge(&taken);
        output
    }

    fn for_clause(&mut self, clause: &ast::ForClauseCommand, input: &str) -> String {
        let values = match &clause.values {
            Some(words) => words.iter().flat_map(|word| self.fields(&word.value)).collect(),
            None => self.state.values(ARGUMENTS),
        };
        let turn = |value| {
            self.state.set(&clause.variable_name, value);
            self.list(&clause.body.list, input)
        };
        values.into_iter().map(turn).collect()
    }

    fn case_clause(&mut self, clause: &ast::CaseClauseCommand, input: &str) -> String {
        self.joined(&clause.value.value);
        let mut output = String::new();
        for case in &clause.cases {
            for pattern in &case.patterns {
                self.joined(&pattern.value);
            }
            if let Some(body) = &case.cmd {
                output += &self.perhaps(|walker| walker.list(body, input));
            }
        }
        output
    }

    fn test(&mut self, test: &ExtendedTestExpr) {
        match test {
            ExtendedTestExpr::And(left, right) | ExtendedTestExpr::Or(left, right) => {
                self.test(left);
                self.test(right);
            }
            ExtendedTestExpr::Not(inner) | ExtendedTestExpr::Parenthesized(inner) => {
                self.test(inner)
            }
            ExtendedTestExpr::UnaryTest(_, word) => drop(self.joined(&word.value)),
            ExtendedTestExpr::BinaryTest(_, left, right) => {
                self.joined(&left.value);
                self.joined(&right.value);
            }
        }
    }
}

/// Whether the pipeline ends the script or the turn of a loop, as in `cd build || exit`.
fn leaves(pipeline: &ast::Pipeline) -> bool {
    match &pipeline.seq[..] {
        [Command::Simple(simple)] => simple.word_or_name.as_ref().is_some_and(|name| {
            matches!(name.value.as_str(), "exit" | "return" | "continue" | "break")
        }),
        [Command::Compound(CompoundCommand::BraceGroup(group), _)] => {
            group.list.0.last().is_some_and(|last| leaves(&last.0.first))
        }
        _ => false,
    }
}
