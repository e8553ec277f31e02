//! What a program that has no model may do, going by the conventions that command lines share.

mod commands;
mod verbs;

pub(crate) use self::commands::is_program as is_command;
use super::{Effect, Invocation};
use crate::paths::listed;

/// Programs whose arguments are only text, paths and names, or whose own model tells the whole story.
const PLAIN: &str = ": [ test true false echo printf export declare typeset local readonly type hash which whereis
    whatis apropos man info help tldr compgen complete history cat bat less more head tail nl tac rev wc od xxd
    hexdump strings file stat du df ls eza tree basename dirname realpath readlink diff cmp comm patch sort uniq cut
    tr paste column fold fmt tee sed gsed awk gawk mawk jq yq grep egrep fgrep zgrep rg ag ack ast-grep fzf locate
    find gfind fd fdfind parallel rm grm rmdir mv gmv cp ln install touch mkdir mktemp chmod chown tar zip unzip gzip rsync scp
    command git hub curl wget http https xh xhs ps pgrep pkill killall pidof lsof id last who groups getent journalctl logger
    say notify-send vi vim nvim nano emacs code open xdg-open apt apt-get apt-cache dpkg dnf yum apk pacman brew
    pytest py.test unittest jest vitest mocha ava playwright rspec phpunit ctest shellcheck shfmt hadolint
    cc c++ gcc g++ clang clang++ rustc tsc eslint prettier ruff countersign analyse analyze explain";

/// Subcommands that lose nothing, and whose operands are names or text.
const HARMLESS_SUBCOMMANDS: &str = "help man doc docs explain show view get list ls describe info inspect status log
    logs search query grep read cat print echo diff why which can-i completion check lint test t nextest bench plan
    preview add install i uninstall update upgrade download create new init generate open select switch checkout merge rename
    comment note ask append build output config use";

/// Options that by convention take no value.
const SWITCHES: &str =
    "-f -q -r -v -vv -y --all --debug --force --json --quiet --silent --verbose --yes";

/// A command that may be among a program's arguments.
#[derive(Debug)]
pub(crate) struct Guess {
    pub command: Box<Effect>,
    /// The words could as well be the program's own, so nothing is refused for them.
    pub doubtful: bool,
    pub gets_input: bool,
}

/// An argument that is not an option.
struct Operand<'a> {
    index: usize,
    word: &'a str,
    /// The option just before it, if this may be its value.
    option: Option<&'a str>,
}

impl Operand<'_> {
    fn is_harmless_subcommand(&self) -> bool {
        // `test:unit` is a kind of `test`.
        let name = self.word.split(':').next().unwrap_or_default();
        self.option.is_none() && listed(HARMLESS_SUBCOMMANDS, name)
    }
}

fn operands(args: &[String]) -> impl Iterator<Item = Operand<'_>> {
    let may_take_value = |arg: &&str| {
        arg.starts_with('-')
            && !arg.contains('=')
            && !arg.starts_with("--no-")
            && !listed("- --", arg)
            && !listed(SWITCHES, arg)
    };
    args.iter().enumerate().filter(|(_, word)| !word.starts_with('-')).map(move |(index, word)| {
        let option = args[..index].last().map(String::as_str).filter(may_take_value);
        Operand { index, word, option }
    })
}

pub(super) fn is_listed(program: &str) -> bool {
    listed(PLAIN, program) || is_command(program) || commands::runs_others(program)
}

pub(super) fn effects(call: &Invocation) -> Vec<Effect> {
    if listed(PLAIN, call.program) {
        return Vec::new();
    }
    let found = commands::search(call);
    let own = Invocation { args: &call.args[..found.own_arguments], ..*call };
    verbs::effect(&own).into_iter().chain(found.effects).collect()
}
