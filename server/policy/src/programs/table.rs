//! Tables of harmful subcommands, for programs whose options are too many to list.
//!
//! A form is a list of terms. Each term is a choice of words, `a|b`, and a word may start and end with `*`.
//!
//! | Term | Matches |
//! |---|---|
//! | `word` | The next operand. Options, and words that may be their values, are passed over. |
//! | `..` | Any number of operands. |
//! | `?` | An operand that is only known when the command runs. |
//! | `-f` | That option, anywhere. |
//! | `!term` | Only if no argument matches the term. |

use countersign_core::verdict::Risk;

use super::{Effect, Invocation};
use crate::paths::listed;
use crate::text;

/// Programs, and a form of their arguments.
type Forms = &'static [(&'static str, &'static str)];

/// Forms that do the same harm.
pub(super) struct HarmfulForms {
    risk: Risk,
    /// Words that complete "would".
    consequence: &'static str,
    forms: Forms,
}

pub(super) const fn warn(consequence: &'static str, forms: Forms) -> HarmfulForms {
    HarmfulForms { risk: Risk::Warn, consequence, forms }
}

pub(super) const fn deny(consequence: &'static str, forms: Forms) -> HarmfulForms {
    HarmfulForms { risk: Risk::Deny, consequence, forms }
}

const DRY_RUN_OPTIONS: &str =
    "--help -help --dry-run --dryrun -dry-run --dry --pretend --what-if --preview-only";

/// Options that take a value in whichever program has them.
const VALUED: &str = "--account --app --cluster --config --configuration --context --env --environment --filter --format
    --host --kube-context --kubeconfig --location --name --namespace --org --output --profile --project --query
    --region --repo --resource-group --selector --server --stack --subscription --tag --user --vault --zone";
/// Programs, and their other options that take a value.
const OWN_VALUED: &[(&str, &str)] = &[
    ("kubectl oc k helm helmfile flux velero", "-n -l -o -s"),
    ("docker podman nerdctl", "-c -H"),
    ("docker-compose podman-compose", "-p"),
    ("az", "-g -n -o"),
    ("pulumi", "-s -C"),
    ("heroku fly flyctl", "-a"),
    ("gh glab", "-R"),
    ("restic rustic", "-r"),
    ("npm", "-w --workspace --prefix"),
    ("pnpm", "-F -C --dir"),
    ("cargo", "-p --package"),
    ("make", "-C -f"),
];

pub(super) fn look_up(table: &[HarmfulForms], call: &Invocation) -> Vec<Effect> {
    if !lists(table, call.program) || is_rehearsal(call.args) {
        return Vec::new();
    }
    let args = with_values_joined(call);
    let harms = table.iter().filter(|harm| has_any_form(harm.forms, call.program, &args));
    harms.map(|harm| Effect::Harm(harm.risk, harm.consequence)).collect()
}

pub(super) fn lists(table: &[HarmfulForms], program: &str) -> bool {
    table.iter().flat_map(|harm| harm.forms).any(|(programs, _)| names(programs, program))
}

fn names(programs: &str, program: &str) -> bool {
    programs.split_ascii_whitespace().any(|name| fits(name, program))
}

/// The arguments with `-n x` written as `-n=x`, so that a value is not taken for a subcommand.
pub(crate) fn with_values_joined(call: &Invocation) -> Vec<String> {
    let own = OWN_VALUED.iter().find(|(programs, _)| listed(programs, call.program));
    let takes_value =
        |arg: &str| listed(VALUED, arg) || own.is_some_and(|(_, valued)| listed(valued, arg));
    let mut joined = Vec::new();
    let mut args = call.args.iter().peekable();
    while let Some(arg) = args.next() {
        let value =
            args.next_if(|next| arg.starts_with('-') && !next.starts_with('-') && takes_value(arg));
        joined.push(value.map_or_else(|| arg.clone(), |value| format!("{arg}={value}")));
    }
    joined
}

pub(crate) fn is_rehearsal(args: &[String]) -> bool {
    args.iter().any(|arg| {
        let (name, value) = arg.split_once('=').unwrap_or((arg, ""));
        listed(DRY_RUN_OPTIONS, name) && !matches!(value, "false" | "none")
    })
}

pub(crate) fn has_any_form(forms: &[(&str, &str)], program: &str, args: &[String]) -> bool {
    forms.iter().any(|(programs, form)| names(programs, program) && has_form(args, form))
}

fn has_form(args: &[String], form: &str) -> bool {
    let mut operands = Vec::new();
    for term in form.split_whitespace() {
        let present =
            |term: &str| args.iter().any(|arg| term.split('|').any(|word| is_argument(word, arg)));
        match term.strip_prefix('!') {
            Some(unwanted) if present(unwanted) => return false,
            None if term.starts_with('-') && !present(term) => return false,
            None if !term.starts_with('-') => operands.push(term),
            _ => {}
        }
    }
    after_operands(args, &operands, fits_term).is_some()
}

/// The arguments that follow a form that has only operands.
pub(super) fn after<'a>(args: &'a [String], form: &str) -> Option<&'a [String]> {
    after_operands(args, &Vec::from_iter(form.split_whitespace()), fits_term)
}

/// The arguments that follow `terms`, if the operands start with them.
pub(crate) fn after_operands<'a>(
    args: &'a [String],
    terms: &[&str],
    matches: impl Fn(&str, &str) -> bool,
) -> Option<&'a [String]> {
    // How many terms can have been matched so far. There may be several answers, as a word after an option is
    // either its value or an operand.
    let mut reached = vec![0];
    let mut follows_option = false;
    for (index, arg) in args.iter().enumerate() {
        if reached.contains(&terms.len()) {
            return Some(&args[index..]);
        }
        if !arg.starts_with(['-', '+']) {
            let mut next = if follows_option { reached.clone() } else { Vec::new() };
            for mut count in reached {
                if terms[count] == ".." {
                    next.push(count);
                    count += 1;
                }
                if terms.get(count).is_some_and(|term| matches(term, arg)) {
                    next.push(count + 1);
                }
            }
            next.sort_unstable();
            next.dedup();
            reached = next;
        }
        follows_option = arg.starts_with('-') && !arg.contains('=') && arg != "--";
    }
    reached.contains(&terms.len()).then_some(&[])
}

/// Whether `arg` is `word`. An option may have a value attached, or be one letter of several.
pub(crate) fn is_argument(word: &str, arg: &str) -> bool {
    if !word.starts_with('-') {
        return fits(word, arg);
    }
    let in_cluster = word.len() == 2
        && arg.strip_prefix('-').is_some_and(|letters| {
            letters.len() <= 5
                && letters.chars().all(|c| c.is_ascii_alphabetic())
                && letters.contains(&word[1..])
        });
    in_cluster
        || fits(word, arg)
        || arg.split_once('=').is_some_and(|(name, value)| name == word && value != "false")
}

fn fits_term(term: &str, arg: &str) -> bool {
    term.split('|').any(|word| fits(word, arg))
}

fn fits(word: &str, arg: &str) -> bool {
    match (word.strip_prefix('*'), word.strip_suffix('*')) {
        _ if word == "?" => text::is_unknown(arg),
        (Some(""), _) => true,
        (Some(end), Some(_)) => arg.contains(end.trim_end_matches('*')),
        (Some(end), _) => arg.ends_with(end),
        (_, Some(start)) => arg.starts_with(start),
        _ => word == arg,
    }
}
