//! Subcommands whose name says that something is lost, whatever the program.

use countersign_core::verdict::Risk;

use super::{Operand, operands};
use crate::paths::listed;
use crate::programs::{Call, Effect, is_in_a_table, table};

const VERBS: &str = "delete purge destroy wipe erase nuke drop";
/// Options whose value is what the program is to do.
const ACTION_OPTIONS: &str = "--action --operation --op --method";
/// What can be made again, so that a verb after it loses nothing.
const DISPOSABLE: &str = "cache caches config";
/// Subcommands nest no deeper than this.
const DEPTH: usize = 4;

pub(super) fn effect(call: &Call) -> Option<Effect> {
    let asks_for_help = call.args.last().is_some_and(|last| listed("-h help", last));
    let destroys = has_verb(&table::with_values_joined(call))
        || !is_in_a_table(call.program) && has_option(call.args);
    (destroys && !asks_for_help && !table::is_rehearsal(call.args)).then_some(Effect::Harm(
        Risk::Warn,
        "delete something, going by its own words, and undo may not bring that back",
    ))
}

fn has_verb(args: &[String]) -> bool {
    let operands: Vec<Operand> = operands(args).collect();
    let last_harmless = operands.iter().rposition(Operand::is_harmless_subcommand);
    let mut depth = 0;
    for (position, operand) in operands.iter().enumerate() {
        if let Some(option) = operand.option {
            // `--insecure delete x` has a subcommand, where `--filter delete` and `--name delete list` have a value.
            let has_object = args.get(operand.index + 1).is_some_and(|next| !next.starts_with('-'));
            let is_subcommand = has_object && last_harmless.is_none_or(|last| last < position);
            if listed(VERBS, operand.word) && (is_subcommand || listed(ACTION_OPTIONS, option)) {
                return true;
            }
        } else if depth == DEPTH || operand.is_harmless_subcommand() || is_disposable(operand.word)
        {
            return false;
        } else if operand.word != "run" && !operand.word.contains(['.', '/']) {
            if is_verb(operand.word, depth) {
                return true;
            }
            depth += 1;
        }
    }
    false
}

fn is_disposable(word: &str) -> bool {
    word.split([':', '-']).any(|part| listed(DISPOSABLE, part))
}

/// Deeper down, a word such as `delete-me` is more likely a name than a subcommand.
fn is_verb(word: &str, depth: usize) -> bool {
    let word = word.to_ascii_lowercase();
    let is_compound = |part: &str| {
        let names: Vec<&str> = part.split(['-', '_']).collect();
        matches!(names[..], [first, ..] if depth <= 1 && listed(VERBS, first))
            || matches!(names[..], [.., last] if depth == 0 && listed(VERBS, last))
    };
    !word.contains(char::is_whitespace)
        && word.split(':').any(|part| listed(VERBS, part) || is_compound(part))
}

fn has_option(args: &[String]) -> bool {
    let is_verb = |arg: &String| {
        let name = arg.strip_prefix("--").unwrap_or_default();
        listed(VERBS, name.strip_suffix("-all").unwrap_or(name))
    };
    args.iter().any(is_verb) && !operands(args).any(|operand| operand.is_harmless_subcommand())
}
