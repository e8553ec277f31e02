//! The narrowest useful allow rules for an action, for "Always allow".

use std::path::Path;

use countersign_core::action::{Action, ReadExtent};
use countersign_core::destination::Destination;
use countersign_core::verdict::Verdict;

use super::matching::without_timeout;
use super::{Pattern, Rule, host_of};
use crate::gate::{self, Context};
use crate::paths::{base_name, listed, normalise};
use crate::shell::{Access, Analysis, Part};

/// Programs that do one job, whatever their arguments.
const SINGLE_PURPOSE: &str = "pytest unittest mypy pyright black isort flake8 pylint tsc eslint prettier jest vitest
    mocha stylelint rustfmt gofmt rspec rubocop phpunit phpstan shellcheck stylua luacheck ctest mkdir touch sleep";

/// Programs, and the subcommands that do one job whatever follows. `*` is any name. Every other command gets an
/// exact rule: it may run or reach anything, or, as `make` does, take more tasks.
const SUBCOMMANDS: &[(&str, &str)] = &[
    ("cargo", "test|build|check|clippy|fmt|doc|bench|run|tree|metadata|clean"),
    ("cargo", "nextest run"),
    ("go", "test|build|vet|fmt|list|doc"),
    ("go", "mod tidy|download|verify"),
    ("npm pnpm yarn bun composer", "run|run-script *"),
    ("npm pnpm yarn bun", "test|build|lint|format|typecheck|check|dev|start|ci|ls|outdated"),
    ("deno", "task *"),
    (
        "deno dotnet swift zig mix flutter dart bazel playwright",
        "test|build|check|compile|fmt|format|lint|analyze",
    ),
    ("rails", "test|routes"),
    ("ruff biome", "check|format|lint"),
    ("golangci-lint", "run"),
    ("pip pip3", "list|show|freeze|check"),
    ("uv poetry pdm", "sync|lock"),
    (
        "git",
        "status|diff|log|show|blame|add|commit|switch|checkout|merge|cherry-pick|revert|mv|rev-parse|ls-files",
    ),
    ("git", "stash push|pop|apply|list|show"),
    ("docker podman", "ps|images|logs|build"),
    ("docker podman", "compose ps|logs|build|up|stop|restart"),
    ("docker-compose", "ps|logs|build|up|stop|restart"),
    ("kubectl", "get|describe pods|pod|deployments|deployment|services|service|svc|nodes|events"),
    ("kubectl", "logs"),
    ("terraform tofu", "fmt|validate|plan"),
    ("helm", "lint|template|list"),
    ("gh glab", "pr|mr|issue|run|release|workflow list|view|diff|checks|status|watch"),
];

/// The words with which a program runs a tool. The rule then goes on to name the tool.
const LAUNCHERS: &[&str] =
    &["npx", "bunx", "pnpm exec", "uv run", "poetry run", "bundle exec", "python -m", "python3 -m"];

/// Programs that run whatever they are piped, so that even an exact rule would cover anything.
const RUN_THEIR_INPUT: &str =
    "sh bash zsh dash ksh fish python node nodejs deno perl ruby php lua xargs parallel
    psql mysql sqlite ssh patch";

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

/// Nothing as wide as the home folder, or as a top-level folder such as `/etc`, is offered.
fn for_reading(path: &Path, context: &Context) -> Option<Pattern> {
    let folder = normalise(path);
    let too_wide = context.home.starts_with(&folder)
        || context.workspace.starts_with(&folder)
        || folder.iter().count() <= 2;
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
    let command = without_timeout(&part.words);
    let with_assignments = |words: &[String]| [part.assignments.as_slice(), words].concat();
    let length = match (part.access, command) {
        (Access::Searches, _) => None,
        (Access::Reads, [program, ..]) if !listed("git sed command printf", program) => Some(1),
        _ => prefix_length(command),
    };
    let prefix =
        length.map(|length| Pattern::Command { words: with_assignments(&command[..length]) });
    match prefix.filter(|prefix| prefix.covers_part(part)) {
        Some(prefix) => Some(prefix),
        None if runs_its_input(command) => None,
        None => Some(Pattern::ExactCommand { words: with_assignments(command) }),
    }
}

/// How many words say what the command does, if the rest cannot change that.
fn prefix_length(command: &[String]) -> Option<usize> {
    for launcher in LAUNCHERS {
        let length = launcher.split(' ').count();
        if command.iter().take(length).eq(launcher.split(' ')) {
            return Some(length + prefix_length(&command[length..])?);
        }
    }
    let program = base_name(command.first()?);
    if listed(SINGLE_PURPOSE, program) {
        return Some(1);
    }
    let is_name = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_alphabetic())
            && word.chars().all(|c| c.is_alphanumeric() || "-_:".contains(c))
    };
    let fits = |(term, word): (&&str, &String)| {
        *term == "*" && is_name(word) || term.split('|').any(|name| name == word)
    };
    SUBCOMMANDS.iter().filter(|(programs, _)| listed(programs, program)).find_map(|(_, form)| {
        let terms: Vec<&str> = form.split(' ').collect();
        terms.iter().zip(command.get(1..=terms.len())?).all(fits).then_some(1 + terms.len())
    })
}

/// Whether some interpreter in the command is given no script, or is told to read one from its input.
fn runs_its_input(command: &[String]) -> bool {
    command.iter().enumerate().any(|(index, word)| {
        let program = base_name(word).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        let rest = &command[index + 1..];
        let takes_input = listed("xargs parallel psql mysql sqlite ssh patch", program)
            || rest.iter().all(|arg| arg.starts_with('-'))
            || rest.iter().any(|arg| listed("- -s /dev/stdin", arg));
        let only_describes = matches!(rest, [only] if listed("--version --help -V", only));
        listed(RUN_THEIR_INPUT, program) && takes_input && !only_describes
    })
}
