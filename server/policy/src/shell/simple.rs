//! Follows one simple command: its assignments, words and redirections, and the files it names.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use brush_parser::ast::{
    self, AssignmentName, AssignmentValue, CommandPrefixOrSuffixItem as Item,
    IoFileRedirectKind as Kind, IoFileRedirectTarget as Target, IoRedirect,
    ProcessSubstitutionKind,
};

use super::walk::Walker;
use super::{Access, Part};
use crate::paths::{listed, normalise};
use crate::programs::{Damage, Machine, read_only};
use crate::rules::plain::{Plain, is_harmless};
use crate::text::{self, FILE, UNKNOWN};

const DECLARATIONS: &str = "export declare typeset local readonly";
const HARMLESS_SINKS: &str = "/dev/null /dev/stdout /dev/stderr";
/// No path is longer, so a longer word is not one.
const PATH_BYTES: usize = 4096;

/// Where a command's input comes from and its output goes.
#[derive(Default)]
pub(super) struct Streams {
    pub input: String,
    pub inline_input: bool,
    /// The file that takes standard output, and whether it is appended to.
    file: Option<(String, bool)>,
    /// The commands in `>(...)`.
    readers: Vec<ast::CompoundList>,
}

impl Walker<'_> {
    pub(super) fn simple(&mut self, command: &ast::SimpleCommand, input: &str) -> String {
        let prefix = command.prefix.iter().flat_map(|prefix| &prefix.0);
        let suffix = command.suffix.iter().flat_map(|suffix| &suffix.0);
        let name = command.word_or_name.as_ref().map(|word| word.value.as_str());
        self.current = written(name, suffix.clone());

        let mut streams = Streams { input: input.to_owned(), ..Streams::default() };
        let mut words = name.map(|name| self.fields(name)).unwrap_or_default();
        let declares = name.is_some_and(|name| listed(DECLARATIONS, name));
        for item in suffix {
            match item {
                Item::AssignmentWord(assignment, _) if declares => {
                    let word = self.assign(assignment);
                    // With `-n` the name stands for another variable, and takes whatever value that gets.
                    if name != Some("export") && words.iter().any(|word| word == "-n") {
                        self.state.set(variable(assignment), UNKNOWN);
                    }
                    words.push(word)
                }
                Item::Word(word) if declares => {
                    for word in self.fields(&word.value) {
                        if let Some((name, value)) = word.split_once('=') {
                            self.state.set(name, value);
                        }
                        words.push(word);
                    }
                }
                // Bash expands the tilde in `of=~/disk.img`, though it is no assignment.
                Item::AssignmentWord(_, word) if word.value.contains("=~/") => {
                    words.extend(self.fields(&word.value.replacen("=~/", "=\"$HOME\"/", 1)));
                }
                Item::Word(word) | Item::AssignmentWord(_, word) => {
                    words.extend(self.fields(&word.value))
                }
                Item::IoRedirect(redirect) => self.redirect(redirect, &mut streams),
                Item::ProcessSubstitution(kind, body) => {
                    words.push(self.process(kind, body, &mut streams))
                }
            }
        }

        let mut assignments = Vec::new();
        let mut shadowed = Vec::new();
        for item in prefix {
            match item {
                Item::AssignmentWord(assignment, _) => {
                    let name = variable(assignment);
                    shadowed.push((name, self.state.get(name)));
                    assignments.push(self.assign(assignment));
                }
                Item::IoRedirect(redirect) => self.redirect(redirect, &mut streams),
                Item::Word(_) | Item::ProcessSubstitution(..) => {
                    self.give_up("a word comes before its program")
                }
            }
        }
        if words.is_empty() {
            self.analysis.literal = false;
            return self.deliver(&streams, String::new());
        }

        self.record_part(&assignments, &words, &streams);
        let output = match self.state.functions.get(&words[0]).cloned() {
            Some(body) => self.call_function(&words, &body, &streams.input),
            None => self.run(&words, &streams.input),
        };
        for (name, values) in shadowed.into_iter().rev() {
            self.state.restore(name, values);
        }
        self.deliver(&streams, output)
    }

    /// Sets the variable, and returns the assignment as one word.
    fn assign(&mut self, assignment: &ast::Assignment) -> String {
        let name = variable(assignment);
        let mut values = if assignment.append { self.state.values(name) } else { Vec::new() };
        match &assignment.value {
            AssignmentValue::Scalar(word) => {
                values = vec![values.concat() + &self.joined(&word.value)]
            }
            AssignmentValue::Array(elements) => {
                self.analysis.literal = false;
                for (key, word) in elements {
                    if let Some(key) = key {
                        self.joined(&key.value);
                    }
                    values.extend(self.fields(&word.value));
                }
            }
        }
        if let AssignmentName::ArrayElementName(_, index) = &assignment.name {
            self.analysis.literal = false;
            self.document(index);
            values = vec![UNKNOWN.into()];
        }
        self.analysis.literal &= !assignment.append;
        let word = format!("{name}={}", values.join(" "));
        self.spend(word.len());
        self.state.set_all(name, values);
        word
    }

    fn record_part(&mut self, assignments: &[String], words: &[String], streams: &Streams) {
        assignments.iter().for_each(|assignment| self.mention(assignment));
        self.analysis.literal &= !text::is_glob(&words[0]) && !words[0].contains('=');
        let reading = read_only::reading_with_input(words, &streams.input);
        let paths = reading.iter().flat_map(|reading| &reading.paths);
        paths.map(String::as_str).chain(["."]).for_each(|path| self.read(path));
        if self.quoted {
            return;
        }
        Plain::of(assignments, words).folders.iter().for_each(|folder| self.read(folder));
        let access = Access::of(reading.filter(|_| assignments.iter().all(|it| is_harmless(it))));
        let plain = |words: &[String]| words.iter().map(|word| text::plain(word)).collect();
        self.analysis.parts.push(Part {
            assignments: plain(assignments),
            words: plain(words),
            access,
            inline_input: streams.inline_input,
            is_elsewhere: normalise(self.state.cwd.as_ref()) != self.place.workspace,
            may_gain_options: words.iter().any(|word| {
                text::is_glob(&word.trim_start_matches('-').chars().take(1).collect::<String>())
            }),
        });
    }

    fn read(&mut self, path: &str) {
        if self.machine != Machine::This || listed("/dev/null /dev/stdin -", path) {
            return;
        }
        let folders = [&self.state.cwd].into_iter().chain(&self.state.stranded);
        let paths: Vec<PathBuf> =
            folders.map(|folder| Path::new(folder).join(path).components().collect()).collect();
        for path in paths {
            let whole = path.to_string_lossy();
            if !self.spend(whole.len()) || text::is_unknown(&whole) {
                self.analysis.literal = false;
            } else if text::is_glob(&whole) {
                let (fixed, rest) = split_at_glob(&path);
                // In older shells `.*` matches `..`, so either may lead anywhere.
                let climbs = Path::new(&rest).parent().is_some_and(|folders| {
                    folders.iter().any(|name| text::may_match(&name.to_string_lossy(), ".."))
                });
                self.analysis.literal &= !climbs;
                self.analysis.read_globs.extend(as_glob(&path));
                self.analysis.reads.push(fixed);
            } else {
                self.analysis.reads.push(path);
            }
        }
    }

    /// Notes the file that a word may name, also as in `--file=x`, `@x` and `HEAD:x`.
    pub(super) fn mention(&mut self, word: &str) {
        if self.machine != Machine::This || word.len() > PATH_BYTES || word.contains("://") {
            return;
        }
        let is_prose =
            word.contains(char::is_whitespace) && !word.contains('/') || word.contains('\n');
        let tail = word.rsplit(['=', '@', ':']).next().filter(|tail| tail.len() < word.len());
        for name in
            [word].into_iter().chain(tail).filter(|name| !is_prose && !name.starts_with('-'))
        {
            let path = normalise(&Path::new(&self.state.cwd).join(name));
            let last = path.file_name().unwrap_or_default().to_string_lossy();
            if last.starts_with(".e") && text::may_match(&last, ".env") {
                self.analysis.mentions.push(path.with_file_name(".env"));
            }
            if self.spend(path.as_os_str().len()) {
                self.analysis.mentions.push(text::plain(&path.to_string_lossy()).into());
            }
        }
    }

    pub(super) fn redirect_all(
        &mut self,
        redirects: Option<&ast::RedirectList>,
        input: &str,
    ) -> Streams {
        let mut streams = Streams { input: input.to_owned(), ..Streams::default() };
        for redirect in redirects.iter().flat_map(|list| &list.0) {
            self.current = redirect.to_string();
            self.redirect(redirect, &mut streams);
        }
        streams
    }

    fn redirect(&mut self, redirect: &IoRedirect, streams: &mut Streams) {
        let (descriptor, kind, paths) = match redirect {
            IoRedirect::HereDocument(_, document) => {
                let body = &document.doc.value;
                streams.input =
                    if document.requires_expansion { self.document(body) } else { body.clone() };
                streams.inline_input = true;
                return;
            }
            IoRedirect::HereString(_, word) => {
                streams.input = self.joined(&word.value) + "\n";
                streams.inline_input = true;
                return;
            }
            IoRedirect::OutputAndError(word, append) => {
                (None, if *append { &Kind::Append } else { &Kind::Write }, self.fields(&word.value))
            }
            IoRedirect::File(descriptor, kind, target) if is_descriptor(target) => {
                // The input may no longer be a pipe, but what was piped may still get through.
                if matches!(kind, Kind::DuplicateInput) || *descriptor == Some(0) {
                    streams.input.push(FILE);
                }
                return;
            }
            IoRedirect::File(_, _, Target::Fd(_)) => return,
            IoRedirect::File(
                descriptor,
                kind,
                Target::Filename(word) | Target::Duplicate(word),
            ) => (*descriptor, kind, self.fields(&word.value)),
            IoRedirect::File(descriptor, kind, Target::ProcessSubstitution(direction, body)) => {
                (*descriptor, kind, vec![self.process(direction, body, streams)])
            }
        };
        for path in paths {
            self.mention(&path);
            if matches!(kind, Kind::Read | Kind::DuplicateInput) {
                self.read(&path);
                streams.input = self.contents(&path).unwrap_or_else(|| FILE.into());
                continue;
            }
            let append = matches!(kind, Kind::Append | Kind::ReadAndWrite);
            if !listed(HARMLESS_SINKS, &path) {
                match path.starts_with("/tmp/") && !path.contains("..") && !text::has_marks(&path) {
                    true => self.analysis.temporary_outputs.push(PathBuf::from(&path)),
                    false => self.analysis.literal = false,
                }
                self.damage(if append { Damage::Write } else { Damage::Overwrite }, &path);
            }
            if matches!(descriptor, None | Some(1)) && path != "/dev/stdout" {
                streams.file = Some((path, append));
            }
        }
    }

    /// Follows `<(...)` or `>(...)`, and returns the path that stands for it.
    fn process(
        &mut self,
        kind: &ProcessSubstitutionKind,
        body: &ast::SubshellCommand,
        streams: &mut Streams,
    ) -> String {
        self.analysis.literal = false;
        let path = format!("/dev/fd/{}", 63 + self.written.len());
        match kind {
            ProcessSubstitutionKind::Read => {
                let output = self.subshell(|walker| walker.list(&body.list, ""));
                self.written.insert(PathBuf::from(&path), output);
            }
            ProcessSubstitutionKind::Write => streams.readers.push(body.list.clone()),
        }
        path
    }

    /// Sends `output` where the redirections say, and returns what is left for the pipe.
    pub(super) fn deliver(&mut self, streams: &Streams, output: String) -> String {
        self.spend(output.len());
        for reader in &streams.readers {
            self.subshell(|walker| walker.list(reader, &output));
        }
        let Some((path, append)) = &streams.file else { return output };
        if path != "/dev/null" {
            let kept = self.contents(path).filter(|_| *append).unwrap_or_default();
            self.written.insert(self.state.resolve(path), kept + &output);
        }
        String::new()
    }

    /// What the command itself has put in the file.
    pub(super) fn contents(&mut self, path: &str) -> Option<String> {
        let contents = self.written.get(&self.state.resolve(path))?.clone();
        self.spend(contents.len()).then_some(contents)
    }
}

fn is_descriptor(target: &Target) -> bool {
    match target {
        Target::Fd(_) => true,
        Target::Duplicate(word) => word.value.chars().all(|c| c.is_ascii_digit() || c == '-'),
        _ => false,
    }
}

fn variable(assignment: &ast::Assignment) -> &str {
    match &assignment.name {
        AssignmentName::VariableName(name) | AssignmentName::ArrayElementName(name, _) => name,
    }
}

/// The command much as it was written, without any here-document.
fn written<'a>(name: Option<&str>, suffix: impl Iterator<Item = &'a Item>) -> String {
    let items =
        suffix.filter(|item| !matches!(item, Item::IoRedirect(IoRedirect::HereDocument(..))));
    let shown = items.map(|item| match item {
        Item::ProcessSubstitution(kind, _) => format!("{kind}(…)"),
        other => other.to_string(),
    });
    let words: Vec<String> = name.map(str::to_owned).into_iter().chain(shown).collect();
    if words.is_empty() { "a redirection".to_owned() } else { words.join(" ") }
}

/// The folders before a path's first wildcard, and the rest.
fn split_at_glob(path: &Path) -> (PathBuf, String) {
    let is_fixed = |name: &&OsStr| !text::is_glob(&name.to_string_lossy());
    let fixed: PathBuf = path.iter().take_while(is_fixed).collect();
    let rest = path.strip_prefix(&fixed).unwrap_or(path).to_string_lossy().into();
    (fixed, rest)
}

/// The pattern for the caller to expand, if the path has wildcards and nothing unknown.
pub(super) fn as_glob(path: &Path) -> Option<String> {
    let whole = path.to_string_lossy();
    let (fixed, rest) =
        (text::is_glob(&whole) && !text::is_unknown(&whole)).then(|| split_at_glob(path))?;
    let folder = glob::Pattern::escape(&fixed.to_string_lossy());
    Some(format!("{}/{}", folder.trim_end_matches('/'), text::plain(&rest)))
}
