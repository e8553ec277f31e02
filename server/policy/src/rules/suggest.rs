//! The allow rules that an approval offers: the narrowest useful ones, and a wide one.

use std::path::Path;

use countersign_core::action::{Action, ReadExtent};
use countersign_core::destination::Destination;
use countersign_core::verdict::Verdict;

use super::matching::site_rule;
use super::plain::Plain;
use super::{Pattern, Rule, host_of, prefix};
use crate::gate::{self, Context};
use crate::paths::{base_name, listed, normalise};
use crate::shell::{Access, Analysis, Part};

/// Programs that run whatever they are piped, so that even an exact rule would cover anything.
const RUN_THEIR_INPUT: &str =
    "sh bash zsh dash ksh fish python node nodejs deno bun tsx perl ruby php lua redis-cli";
/// The same, whatever their arguments.
const ALWAYS_RUN_THEIR_INPUT: &str =
    "xargs parallel psql mysql mariadb sqlite duckdb mongo mongosh ssh patch";

/// Empty when the action needs no rule, or when no rule may cover it.
pub fn suggest(action: &Action, analysis: Option<&Analysis>, context: &Context) -> Vec<Rule> {
    if gate::judge(action, analysis, context) != (Verdict::Ask { warnings: Vec::new() }) {
        return Vec::new();
    }
    let patterns = match (action, analysis) {
        (Action::Command { .. }, Some(analysis)) => for_command(analysis, context),
        (Action::Edit { .. }, _) => gate::edited(action)
            .filter(|path| context.cover_for_editing(path).is_none())
            .filter_map(|path| Some(Pattern::Edit { folder: path.parent()?.into() }))
            .collect(),
        (Action::Read { path, extent, .. }, _) => {
            let folder = path.parent().filter(|_| *extent == ReadExtent::File);
            let for_folder = folder.and_then(|folder| for_reading(folder, context));
            Vec::from_iter(for_folder.or_else(|| for_reading(path, context)))
        }
        (Action::Fetch { url }, _) => {
            Vec::from_iter(host_of(url).map(|host| Pattern::Fetch { host }))
        }
        (Action::Connect { to: to @ Destination::Host { .. }, tool: Some(tool), .. }, _) => {
            vec![Pattern::Registry { tool: tool.clone(), host: to.for_rule() }]
        }
        (Action::Connect { to, .. }, _) => vec![Pattern::Fetch { host: to.for_rule() }],
        (Action::Tool { name, .. }, _) => vec![Pattern::Tool { name: name.clone() }],
        _ => Vec::new(),
    };
    let rules: Vec<Rule> = gate::distinct(patterns).into_iter().map(Rule::allow).collect();
    // The gate has the last word on whether they are enough.
    let together = [context.rules, &rules].concat();
    let verdict = gate::judge(action, analysis, &Context { rules: &together, ..*context });
    if matches!(verdict, Verdict::Allow { .. }) { rules } else { Vec::new() }
}

/// The one rule for every action of this kind. Whether it would cover this one is for the gate to say.
pub fn widest(action: &Action, workspace: &Path) -> Option<Rule> {
    match action {
        Action::Command { .. } => Some(Rule::allow(Pattern::Confined {})),
        Action::Edit { .. } => Some(Rule::allow(Pattern::Edit { folder: workspace.into() })),
        _ => None,
    }
}

/// Whether a rule covers more than any that an approval would offer.
pub fn is_too_wide(pattern: &Pattern, workspace: &Path, home: &Path) -> bool {
    match pattern {
        Pattern::Command { words } => {
            let start = words.iter().take_while(|it| it.contains('=')).count();
            let length = prefix::length(&[&words[start..], &["more".into()]].concat());
            length.is_none_or(|it| it > words.len() - start)
        }
        Pattern::ExactCommand { words } => runs_its_input(words),
        Pattern::Read { folder } => is_wide_to_read(folder, workspace, home) && folder != workspace,
        Pattern::Edit { folder } => !folder.starts_with(workspace),
        _ => false,
    }
}

fn is_wide_to_read(folder: &Path, workspace: &Path, home: &Path) -> bool {
    home.starts_with(folder) || workspace.starts_with(folder) || folder.iter().count() <= 2
}

/// Nothing as wide as the home folder, or as a top-level folder such as `/etc`, is offered.
fn for_reading(path: &Path, context: &Context) -> Option<Pattern> {
    let folder = normalise(path);
    let too_wide = is_wide_to_read(&folder, context.workspace, context.home);
    (!too_wide).then_some(Pattern::Read { folder })
}

fn for_command(analysis: &Analysis, context: &Context) -> Vec<Pattern> {
    let reads = analysis.reads.iter().filter(|path| context.cover_for_reading(path).is_none());
    let mut patterns: Vec<Pattern> = reads.filter_map(|path| for_reading(path, context)).collect();
    let uncovered = analysis.parts.iter().filter(|part| context.cover_for_part(part).is_none());
    patterns.extend(uncovered.filter_map(for_part));
    // Without the read-only sandbox, readers only run beside something that the user has allowed.
    if patterns.is_empty() {
        patterns.extend(analysis.parts.iter().filter_map(for_part));
    }
    patterns
}

fn for_part(part: &Part) -> Option<Pattern> {
    let plain = Plain::of(&part.assignments, &part.words);
    let length = match (part.access, &plain.words[..]) {
        (Access::Searches, _) => None,
        (Access::Reads, [program, ..]) if !listed("git sed command printf", program) => Some(1),
        (_, command) => prefix::length(command),
    };
    let words = length.map(|length| [&plain.assignments, &plain.words[..length]].concat());
    let prefix =
        words.or_else(|| site_rule(&plain.whole())).map(|words| Pattern::Command { words });
    match prefix.filter(|prefix| prefix.covers_part(part)) {
        Some(prefix) => Some(prefix),
        None if runs_its_input(&plain.words) => None,
        None => Some(Pattern::ExactCommand { words: plain.whole() }),
    }
}

/// Whether some interpreter in the command is given no script, or is told to read one from its input.
fn runs_its_input(command: &[String]) -> bool {
    let is_told_to = match command {
        [git, subcommand] if git == "git" => listed("apply am", subcommand),
        [program, .., last] => last == "-" && !listed("git cd", program),
        _ => false,
    };
    is_told_to
        || command.iter().enumerate().any(|(index, word)| {
            let program =
                base_name(word).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
            let rest = &command[index + 1..];
            let takes_input = rest.iter().all(|arg| arg.starts_with('-'))
                || rest.iter().any(|arg| listed("- -s /dev/stdin", arg));
            let only_describes = matches!(rest, [only] if listed("--version --help -V", only));
            (listed(ALWAYS_RUN_THEIR_INPUT, program)
                || listed(RUN_THEIR_INPUT, program) && takes_input)
                && !only_describes
        })
}
