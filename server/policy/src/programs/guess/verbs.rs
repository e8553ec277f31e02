//! Subcommands whose name says that something is lost, whatever the program.

use super::{Operand, operands};
use crate::paths::listed;
use crate::programs::{Effect, Invocation, is_in_a_table, table};

const VERBS: &str = "delete purge destroy wipe erase nuke drop terminate";
/// Verbs that mostly tidy up, and so only count beside something precious.
const MILD_VERBS: &str = "remove rm del clear prune forget expire revoke";
/// In the singular.
const PRECIOUS: &str =
    "backup snapshot secret vault key token credential bucket object volume database db
    index indice message user account";
/// What can be made again, so that a verb beside it loses nothing.
const DISPOSABLE: &str = "cache caches";
/// Harmless subcommands that may instead be the thing to delete, as in `comment delete 12`.
const ALSO_NOUNS: &str =
    "build check comment config doc list log logs note output plan preview query test view";
/// Options whose value is what the program is to do.
const ACTION_OPTIONS: &str = "--action --operation --op --method";
/// Subcommands nest no deeper than this.
const DEPTH: usize = 4;

pub(super) fn effect(call: &Invocation) -> Option<Effect> {
    let asks_for_help = call.args.last().is_some_and(|last| listed("-h help", last));
    let is_unknown = !is_in_a_table(call.program);
    let destroys = has_verb(&table::with_values_joined(call), is_unknown)
        || is_unknown && has_option(call.args);
    (destroys && !asks_for_help && !table::is_rehearsal(call.args)).then_some(Effect::warn(
        "delete something, going by its own words, and undo may not bring that back",
    ))
}

fn has_verb(args: &[String], is_unknown: bool) -> bool {
    let operands: Vec<Operand> = operands(args).collect();
    let is_verb_with_object = |index: usize| match args.get(index..) {
        Some([verb, object, ..]) => listed(VERBS, verb) && !object.starts_with('-'),
        _ => false,
    };
    let last_harmless = operands.iter().rposition(Operand::is_harmless_subcommand);
    let mut subcommands = Vec::new();
    for (position, operand) in operands.iter().enumerate() {
        if let Some(option) = operand.option {
            // `--insecure delete x` has a subcommand, where `-k delete` and `-n delete list` have a value.
            let is_subcommand = is_verb_with_object(operand.index)
                && last_harmless.is_none_or(|last| last < position);
            if is_subcommand || listed(ACTION_OPTIONS, option) && listed(VERBS, operand.word) {
                return true;
            }
        } else if operand.is_harmless_subcommand() {
            return is_unknown
                && listed(ALSO_NOUNS, operand.word)
                && is_verb_with_object(operand.index + 1);
        } else if operand.word != "run" && !operand.word.contains(['.', '/', ' ', '\n']) {
            let names = names(operand.word);
            if subcommands.len() == DEPTH || has(&names, DISPOSABLE) {
                return false;
            }
            let object = subcommands.last().map_or(&[][..], Vec::as_slice);
            if is_verb(operand.word, subcommands.len()) || removes_precious(&names, object) {
                return true;
            }
            subcommands.push(names);
        }
    }
    false
}

/// The names in a word such as `db:drop`, `delete-bucket` or `deleteAccount`, in lower case.
fn names(word: &str) -> Vec<String> {
    let characters: Vec<char> = word.chars().collect();
    let humps = characters.chunk_by(|a, b| !(a.is_lowercase() && b.is_uppercase()));
    let joined = humps.map(String::from_iter).collect::<Vec<_>>().join("-").to_lowercase();
    joined.split([':', '-', '_']).map(str::to_owned).collect()
}

fn has(names: &[String], list: &str) -> bool {
    names.iter().any(|name| listed(list, name))
}

/// Deeper down, a word such as `delete-me` is more likely a name than a subcommand.
fn is_verb(word: &str, depth: usize) -> bool {
    word.split(':').any(|part| match &names(part)[..] {
        [only] => listed(VERBS, only),
        [first, .., last] => {
            depth <= 1 && listed(VERBS, first) || depth == 0 && listed(VERBS, last)
        }
        [] => false,
    })
}

/// As in `snapshot remove` and `prune-backups`. `object` is the subcommand before.
fn removes_precious(names: &[String], object: &[String]) -> bool {
    let is_precious = |name: &String| listed(PRECIOUS, name.strip_suffix('s').unwrap_or(name));
    (has(names, MILD_VERBS) || has(names, VERBS)) && names.iter().chain(object).any(is_precious)
}

fn has_option(args: &[String]) -> bool {
    let is_verb = |name: &str| {
        listed(VERBS, name.strip_suffix("-all").unwrap_or(name))
            || !name.starts_with("no-")
                && !name.contains('=')
                && removes_precious(&names(name), &[])
    };
    args.iter().filter_map(|arg| arg.strip_prefix("--")).any(is_verb)
        && !operands(args).any(|operand| operand.is_harmless_subcommand())
}
