//! Finds the commands among the arguments of a program that may be a wrapper.

use super::{Guess, operands};
use crate::paths::{base_name, listed};
use crate::programs::{Effect, Invocation, Machine, Options, disks, interpreters, is_in_a_table};

/// Programs that are recognised at the start of a command, besides interpreters and those in a table. Wrappers need
/// no place here, as the search goes on past them.
const COMMANDS: &str = "git curl wget sudo doas pkexec find fd xargs parallel rimraf shred chmod chown chgrp dd rsync
    tar tee sed awk grep rg psql mysql mariadb sqlite3 mongosh go pip pytest jest vitest mocha rspec phpunit ctest";
/// Programs whose names are also common as subcommands.
const AMBIGUOUS: &str = "rm mv cp ln unlink truncate reboot poweroff scrub http https";
/// Programs whose names are so common as subcommands that they mean nothing without more evidence.
const MOSTLY_SUBCOMMANDS: &str = "init halt shutdown";
const TASK_RUNNERS: &str = "just task";
const CODE_OPTIONS: &str = "--cmd --command --exec --execute --run --script --shell";
/// Options that take code in some programs, and a comment or a name in others.
const SHORT_CODE_OPTIONS: &str = "-c -e -x";
/// Programs whose commands run on another machine, as do those of any subcommand called `ssh`.
const REMOTE: &str =
    "adb ansible autossh mosh pdsh pssh parallel-ssh clush limactl lima multipass lxc incus orb
    distrobox toolbox devcontainer";

/// Each guess copies the arguments, so their number is bounded.
const GUESSES: usize = 16;

pub(super) struct Found {
    pub effects: Vec<Effect>,
    /// How many arguments come before the command, if there plainly is one.
    pub own_arguments: usize,
}

pub(super) fn search(call: &Invocation) -> Found {
    let args = call.args;
    let remote = listed(REMOTE, call.program) || operands(args).any(|it| it.word == "ssh");
    let has_model = !remote && has_model(call);
    let mut guesses = Vec::from_iter(args.iter().find_map(|arg| joined_code(arg)));
    let mut own_arguments = args.len();
    // What follows a harmless subcommand, or a command that was already found, is most likely its own arguments.
    let mut is_taken = false;
    for (position, operand) in operands(args).enumerate() {
        let is_marked = args[..operand.index].last().is_some_and(|previous| previous == "--")
            || operand.option.is_some_and(|option| listed(CODE_OPTIONS, option));
        is_taken |= operand.is_harmless_subcommand();
        if guesses.len() == GUESSES || has_model && !is_marked {
            continue;
        }
        let command = &args[operand.index..];
        if operand.word.contains(char::is_whitespace) {
            // The value of most options is prose, such as a title.
            let may_be_code = operand.option.is_none_or(|it| listed(SHORT_CODE_OPTIONS, it));
            if is_marked || remote || may_be_code && !is_taken {
                guesses.extend(shell(operand.word));
            }
            continue;
        }
        let is_first = position == 0 && operand.option.is_none();
        let Some(guess) = words(command, is_marked, is_first) else { continue };
        if guess.doubtful {
            guesses.extend((!is_taken).then_some(guess));
        } else if is_taken || has_model {
            guesses.push(Guess { doubtful: true, ..guess });
        } else if operand.option.is_some() {
            guesses.push(guess);
            is_taken = true;
        } else {
            guesses.push(guess);
            own_arguments = own_arguments.min(operand.index);
            if !remote && !may_name_a_profile(command) {
                break;
            }
        }
    }
    let moves = (remote && !guesses.is_empty()).then_some(Effect::MoveTo(Machine::Remote));
    let effects = moves.into_iter().chain(guesses.into_iter().map(Effect::Guess)).collect();
    Found { effects, own_arguments }
}

/// Whether the arguments go to a known program, rather than through it to a script or task of the project.
fn has_model(call: &Invocation) -> bool {
    let first = operands(call.args).find(|operand| operand.option.is_none());
    let passes_on = listed(TASK_RUNNERS, call.program)
        || first
            .is_some_and(|first| listed("run exec", first.word) || first.word.contains(['.', '/']));
    !passes_on && (is_in_a_table(call.program) || listed(COMMANDS, call.program))
}

/// Whether a tool's name is followed at once by another program's, as in `with-keys aws bash`.
fn may_name_a_profile(command: &[String]) -> bool {
    matches!(command, [name, next, ..] if is_in_a_table(name) && is_program(base_name(next)))
}

/// A command that is given as separate words. `is_marked` says that `--` or the like comes before them.
fn words(command: &[String], is_marked: bool, is_first: bool) -> Option<Guess> {
    let (program, args) = command.split_first()?;
    let name = base_name(program);
    let is_installed = program.contains("bin/");
    // A name with nothing after it is most often a value, as in `--language python`, and `src/node` is a folder.
    let is_value = args.is_empty() && !is_first || program.contains('/') && !is_installed;
    if is_value && !is_marked || !is_program(name) {
        return None;
    }
    let is_evident = is_marked || is_installed || has_telling_arguments(name, args);
    (is_evident || !listed(MOSTLY_SUBCOMMANDS, name)).then(|| Guess {
        command: Box::new(Effect::Run(command.to_vec())),
        doubtful: !is_evident && listed(AMBIGUOUS, name),
        gets_input: is_marked || is_first,
    })
}

/// Whether the arguments are those of the program, rather than of a subcommand with the same name.
fn has_telling_arguments(name: &str, args: &[String]) -> bool {
    match name {
        "rm" => {
            let options = Options::parse(args, "");
            options.has("-r -R --recursive") && options.has("-f --force")
        }
        "shutdown" => args.iter().any(|arg| arg == "now" || arg.starts_with('+')),
        _ => false,
    }
}

/// The command in `--command=CODE`.
fn joined_code(arg: &str) -> Option<Guess> {
    let (_, code) = arg.split_once('=').filter(|(option, _)| listed(CODE_OPTIONS, option))?;
    shell(code)
}

/// A command that is given as one string, which the program may as well only show or store.
fn shell(code: &str) -> Option<Guess> {
    let starts_command = |part: &str| {
        let first = part.split_whitespace().find(|word| !word.contains('='));
        first.is_some_and(|first| is_program(base_name(first)))
    };
    // Prose has lines and semicolons too, so only the first line's chain counts.
    let line = code.trim_start().lines().next()?;
    (line.starts_with("cd ") || line.split("&&").any(starts_command)).then(|| Guess {
        command: Box::new(Effect::ForeignShell(code.to_owned())),
        doubtful: true,
        gets_input: false,
    })
}

pub(super) fn runs_others(name: &str) -> bool {
    listed(TASK_RUNNERS, name) || listed(REMOTE, name)
}

pub(crate) fn is_program(name: &str) -> bool {
    listed(COMMANDS, name)
        || listed(AMBIGUOUS, name)
        || is_in_a_table(name)
        || interpreters::is_interpreter(name)
        || disks::is_writer(name)
}
