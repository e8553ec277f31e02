//! Runs a program on paper: asks its model what it does, and follows each effect.

use std::path::{Path, PathBuf};

use countersign_core::verdict::Risk;

use super::parse;
use super::simple::as_glob;
use super::state::{ARGUMENTS, resolve_from};
use super::walk::Walker;
use super::zones::{self, Zone};
use crate::paths::{base_name, listed};
use crate::programs::read_only::Reading;
use crate::programs::{
    self, Damage, Effect, Guess, Invocation, Language, Machine, Options, read_only,
};
use crate::text::{self, DOWNLOAD, FILE, NAME};

/// Besides the greps, the usual programs that print what is in the files that they are given.
const PRINTERS: &str = "rg ag ack cat tac head tail sed awk nl sort uniq cut strings jq yq bat less more xxd od base64";

impl Walker<'_> {
    pub(super) fn run(&mut self, words: &[String], input: &str) -> String {
        let Some((program, args)) = words.split_first() else { return String::new() };
        let bytes = words.iter().map(|word| word.len() + 8).sum::<usize>()
            + input.len()
            + self.state.cwd.len();
        self.descend(bytes, |walker| walker.run_program(program, args, input))
    }

    fn run_program(&mut self, program: &str, args: &[String], input: &str) -> String {
        let name = base_name(program);
        if text::has_marks(name) || name.is_empty() && text::has_marks(program) {
            // A glob in the workspace, or a match of a search, picks the project's own programs.
            let in_workspace = program.contains('/')
                && self.state.resolve(program).starts_with(&self.place.workspace);
            if name.is_empty() || text::is_unknown(name) || !in_workspace && !name.contains(NAME) {
                self.flag_computed_code(name);
            }
            return text::derived_from(input);
        }
        let words: Vec<String> =
            [name.to_owned()].into_iter().chain(args.iter().cloned()).collect();
        self.analysis.invocations.push(words.iter().map(|word| text::plain(word)).collect());
        self.analysis.folders.push(match text::is_unknown(&self.state.cwd) {
            true => self.place.cwd.clone(),
            false => text::plain(&self.state.cwd).into(),
        });
        self.analysis.are_local.push(self.machine == Machine::This);
        if let Some(output) = self.builtin(program, args, input) {
            return output;
        }

        let lower = name.to_ascii_lowercase();
        // WSL runs Windows programs too.
        let lower = lower.strip_suffix(".exe").unwrap_or(&lower);
        let mut effects = programs::effects(&Invocation { program: lower, args, input });
        if program.contains('/') {
            effects.push(Effect::RunFile { language: Language::Shell, path: program.to_owned() });
        }
        // A wrapper's words belong to the program that it wraps.
        if !effects.iter().any(|effect| matches!(effect, Effect::Run(_) | Effect::Code { .. })) {
            let reading = read_only::reading_with_input(&words, input);
            let named = reading.as_ref().map_or(args, |reading| &reading.paths);
            named.iter().for_each(|word| self.mention(word));
            self.note_search(name, reading.as_ref(), args);
        }
        let in_this_shell = matches!(name, "source" | "." | "command" | "builtin");
        let follow = |walker: &mut Self| walker.follow(effects, input);
        let output = if in_this_shell { follow(self) } else { self.subshell(follow) };
        output.unwrap_or_else(|| text::derived_from(input))
    }

    fn note_search(&mut self, name: &str, reading: Option<&Reading>, args: &[String]) {
        let here = [".".to_owned()];
        let recurses = Options::parse(args, "").has("-r -R -d --recursive --dereference-recursive");
        let is_fed = (listed(PRINTERS, name) || name.ends_with("grep"))
            && args.iter().any(|it| text::has_marks(it));
        if is_fed && reading.is_none() && self.machine == Machine::This {
            let paths = Vec::from_iter(args.iter().map(|it| self.state.resolve(it)));
            if self.spend(paths.iter().map(|it| it.as_os_str().len()).sum()) {
                self.analysis.printed_globs.extend(paths.iter().filter_map(|it| as_glob(it)));
            }
        }
        let found_in = if is_fed { self.roots_of_finds() } else { Vec::new() };
        let is_git_grep = name == "git" && args.iter().any(|it| it == "grep");
        let roots = match reading {
            _ if self.machine != Machine::This => return,
            _ if !found_in.is_empty() => found_in,
            Some(Reading { searches: false, .. }) => return,
            Some(Reading { paths, .. }) if !paths.is_empty() => paths.clone(),
            Some(_) => here.to_vec(),
            // With an option that is not known, any word may be a path.
            None if listed("rg ag ack", name)
                || is_git_grep
                || name.ends_with("grep") && recurses =>
            {
                let words = args.iter().filter(|arg| !arg.starts_with('-'));
                words.chain(&here).cloned().collect()
            }
            None => return,
        };
        for root in roots {
            let path = Path::new(&self.state.cwd).join(root);
            let is_known = !text::is_unknown(&path.to_string_lossy());
            let fixed =
                path.iter().take_while(|it| is_known && !text::has_marks(&it.to_string_lossy()));
            if self.spend(path.as_os_str().len()) {
                self.analysis.searched.push(Path::new("/").join(fixed.collect::<PathBuf>()));
            }
        }
    }

    /// The folders that the line's `find`s have looked through so far, whose files a later program may be given.
    fn roots_of_finds(&self) -> Vec<String> {
        let all = self.analysis.invocations.iter().zip(&self.analysis.folders);
        let roots = all.filter(|(words, _)| listed("find fd fdfind", &words[0])).flat_map(
            |(words, folder)| {
                let named = words[1..]
                    .iter()
                    .take_while(|it| words[0] == "find" && !it.starts_with(['-', '(', '!']));
                let named = Vec::from_iter(named.map(|it| folder.join(it)));
                if named.is_empty() { vec![folder.clone()] } else { named }
            },
        );
        roots.map(|it| it.to_string_lossy().into()).collect()
    }

    /// What the effects print, if any of them says.
    fn follow(&mut self, effects: Vec<Effect>, input: &str) -> Option<String> {
        let machine = self.machine;
        let mut input = input;
        let mut output: Option<String> = None;
        for effect in effects {
            if let Some(printed) = self.apply(effect, &mut input) {
                output.get_or_insert_default().push_str(&printed);
            }
        }
        self.machine = machine;
        output
    }

    fn apply(&mut self, effect: Effect, input: &mut &str) -> Option<String> {
        match effect {
            Effect::Harm(risk, consequence) => self.flag(risk, consequence),
            Effect::DiscardsUncommitted => {
                self.analysis.discards_uncommitted |= self.machine == Machine::This
            }
            Effect::MayCheckOut(word) => {
                if self.machine == Machine::This && self.spend(self.state.cwd.len() + word.len()) {
                    let path = self.state.resolve(&word);
                    self.analysis.may_check_out.push(text::plain(&path.to_string_lossy()).into());
                }
            }
            Effect::Damage(damage, path) => self.damage(damage, &path),
            Effect::DeleteInHome(rest) => {
                self.damage(Damage::DeleteTree, &(self.state.value("HOME") + &rest))
            }
            Effect::Move { from, to } => self.relocate(&from, &to),
            Effect::ForeignShell(code) => {
                if self.spend(code.len()) && parse::program(&code).is_ok() {
                    self.code(Language::Shell, &code, "");
                }
            }
            Effect::Store { path, contents } => {
                self.spend(contents.len());
                self.written.insert(self.state.resolve(&path), contents);
            }
            Effect::ChangeFolder(folder) => self.state.change_folder(&folder),
            Effect::Set(name, value) => self.state.set(&name, value),
            Effect::Arguments(values) => self.state.set_all(ARGUMENTS, values),
            Effect::TakeInput => *input = "",
            Effect::MoveTo(machine) => {
                self.machine = machine;
                self.state.change_folder(text::TEMPORARY);
                self.state.stranded.clear();
            }
            Effect::Print(text) => return Some(text),
            Effect::PrintFile(path) => {
                return Some(self.contents(&path).unwrap_or_else(|| text::UNKNOWN.into()));
            }
            Effect::PrintPath(path) => {
                return Some(format!("{}\n", self.state.resolve(&path).display()));
            }
            Effect::PrintWorkspace => return Some(format!("{}\n", self.place.workspace.display())),
            Effect::PrintUser => return Some(self.state.value("USER") + "\n"),
            Effect::Run(words) => return Some(self.run(&words, input)),
            Effect::Guess(guess) => return self.guess(guess, input),
            Effect::Code { language, code } => return Some(self.code(language, &code, input)),
            Effect::RunFile { language, path } => {
                self.mention(&path);
                let code = self.contents(&path)?;
                if path.starts_with("/dev/fd/") {
                    return Some(self.code(language, &code, input));
                }
                // Saving a script first leaves something to inspect, so it is the user's call.
                if code.contains(DOWNLOAD) {
                    self.flag(
                        Risk::Warn,
                        "run a file that was just downloaded and that nobody has read",
                    );
                } else if !text::is_unknown(&code) && is_in(language, &code) {
                    return Some(self.code(language, &code, input));
                }
            }
        }
        None
    }

    /// Follows a command that a program may run. That can add to the risk, but not to what a rule has to cover.
    fn guess(&mut self, guess: Guess, input: &str) -> Option<String> {
        let Guess { command, doubtful, gets_input } = guess;
        if doubtful && self.state.doubtful {
            return None;
        }
        let before = std::mem::take(&mut self.analysis);
        self.analysis.complete = true;
        let output = self.subshell(|walker| {
            walker.state.doubtful |= doubtful;
            walker.follow(vec![*command], if gets_input { input } else { "" })
        });
        let guessed = std::mem::replace(&mut self.analysis, before);
        self.analysis.complete &= guessed.complete;
        self.analysis.literal &= guessed.complete;
        self.analysis.discards_uncommitted |= guessed.discards_uncommitted;
        self.analysis.mentions.extend(guessed.mentions);
        self.analysis.may_check_out.extend(guessed.may_check_out);
        if doubtful {
            return None;
        }
        self.analysis.searched.extend(guessed.searched);
        self.analysis.invocations.extend(guessed.invocations);
        self.analysis.folders.extend(guessed.folders);
        self.analysis.are_local.extend(guessed.are_local);
        self.analysis.writes.extend(guessed.writes);
        self.analysis.written_globs.extend(guessed.written_globs);
        self.analysis.printed_globs.extend(guessed.printed_globs);
        // The wrapper may change what is printed, but not where it came from.
        output.filter(|output| output.contains(DOWNLOAD)).map(|_| DOWNLOAD.into())
    }

    fn code(&mut self, language: Language, code: &str, input: &str) -> String {
        if code.trim().chars().eq([FILE]) {
            return text::derived_from(input);
        }
        if language == Language::Shell {
            if code.contains(DOWNLOAD) {
                self.flag(Risk::Warn, "put downloaded text into shell code");
            }
            if text::plain(code).chars().all(|c| c == '…' || c.is_whitespace())
                && text::is_unknown(code)
            {
                self.flag_computed_code(code);
                return text::derived_from(code);
            }
            return self.quoting(|walker| walker.script(code, input));
        }
        if code.trim_start().starts_with([DOWNLOAD, text::UNKNOWN]) {
            self.flag_computed_code(code);
        }
        self.follow(programs::inline_code::effects(code), "");
        text::derived_from(input)
    }

    pub(super) fn flag_computed_code(&mut self, code: &str) {
        if code.contains(DOWNLOAD) {
            self.flag(Risk::Deny, "run code straight from the network, which nobody has read");
        } else {
            self.flag(
                Risk::Warn,
                "run code that is only known when it runs, so it could do anything",
            );
        }
    }

    /// What is moved into the workspace is not lost, though keys and system files are still missed.
    fn relocate(&mut self, from: &str, to: &str) {
        let zone = zones::zone(&self.state.resolve(from), self.place);
        let kept = matches!(zone, Zone::Elsewhere | Zone::WorkspaceContents)
            && self.state.resolve(to).starts_with(&self.place.workspace);
        self.damage(if kept { Damage::Write } else { Damage::Move }, from);
        if let Some(contents) = self.contents(from) {
            self.written.insert(self.state.resolve(to), contents);
        }
    }

    pub(super) fn damage(&mut self, damage: Damage, path: &str) {
        if path.is_empty()
            || self.machine == Machine::Container
            || !self.spend(self.state.cwd.len() + path.len())
        {
            return;
        }
        let target = self.state.resolve(path);
        if self.machine == Machine::This {
            self.analysis.writes.push(text::plain(&target.to_string_lossy()).into());
            self.analysis.written_globs.extend(as_glob(&target));
        }
        let (risk, consequence) = zones::assess(damage, &target, self.place);
        self.flag(risk, &consequence);

        let wipes = |folder: &String| {
            let target = resolve_from(folder, path);
            matches!(
                zones::zone(&target, self.place),
                Zone::Workspace | Zone::WorkspaceContents | Zone::History
            )
        };
        let relative = Path::new(path).is_relative();
        if risk == Risk::Ok
            && damage == Damage::DeleteTree
            && relative
            && self.state.stranded.iter().any(wipes)
        {
            self.flag(Risk::Warn, "delete the workspace's own files if the `cd` before it failed; join them with `&&`");
        }
    }
}

/// Whether a file that is run as `language` holds that language, going by its `#!` line.
fn is_in(language: Language, code: &str) -> bool {
    let interpreter = code.lines().next().filter(|line| line.starts_with("#!"));
    let names_shell = |line: &str| line.split_whitespace().any(|word| word.ends_with("sh"));
    language != Language::Shell || interpreter.is_none_or(names_shell)
}
