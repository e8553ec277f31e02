//! Whether a pattern applies. An allow rule is read narrowly and a deny rule broadly.

use std::path::{Path, PathBuf};

use countersign_core::action::Action;

use super::plain::{Plain, is_assignment};
use super::{Pattern, host_of, prefix};
use crate::gate::edited;
use crate::paths::{base_name, listed, may_be_under};
use crate::programs::table::{after_operands, is_argument};
use crate::programs::{read_only, requests};
use crate::shell::{Access, Analysis, Part};

/// Options by which a tool or subcommand runs a program, takes settings from the command line, or overrides a check.
const PROGRAM_OPTIONS: &[(&str, &str)] = &[
    ("cargo", "--config -Z"),
    (
        "go",
        "-exec --exec -toolexec --toolexec -vettool --vettool -overlay --overlay -ldflags --ldflags",
    ),
    ("git", "--upload-pack --receive-pack --exec --output --ext-diff --open-files-in-pager"),
    ("rebase", "-x"),
    ("checkout", "-B -f --force"),
    ("switch", "-C --force-create"),
    ("rm fetch", "-f -rf -fr --force"),
    ("gh glab", "--admin --web --editor --delete-branch --delete-last"),
    ("close merge", "-d"),
    ("docker podman docker-compose", "--push"),
    ("kubectl", "--raw"),
    ("npm pnpm yarn bun", "--script-shell --node-options --userconfig --config.* --preload"),
    ("make", "-f -E --file --makefile --eval"),
    ("mocha", "--import --loader --node-option"),
    ("ctest", "-S --script --test-command --build-and-test"),
];
/// The same, by convention, in any program.
const CODE_OPTIONS: &str = "--cmd --command --exec --execute --eval";

impl Pattern {
    /// For every action but a command, an edit or a read, which are covered a part or a path at a time.
    pub(crate) fn covers(&self, action: &Action) -> bool {
        match (self, action) {
            (Self::Fetch { host }, Action::Fetch { url }) => host_of(url).as_ref() == Some(host),
            (Self::Fetch { host }, Action::Connect { to, .. }) => to.is(host),
            (Self::Registry { tool, host }, Action::Connect { to, tool: Some(own), .. }) => {
                tool == own && to.is(host)
            }
            (Self::Tool { name }, Action::Tool { name: tool, .. }) => name == tool,
            _ => false,
        }
    }

    pub(crate) fn covers_part(&self, part: &Part) -> bool {
        let covers = |command: &[String]| match self {
            // One option turns these programs' reads into writes.
            Self::Command { words }
                if part.may_gain_options
                    && words.iter().any(|it| listed("curl gh glab", base_name(it))) =>
            {
                false
            }
            // `curl` and a site's address stands for reading any page of that site.
            Self::Command { words } if site_rule(words).as_ref() == Some(words) => {
                site_rule(command).as_ref() == Some(words)
            }
            Self::Command { words } => {
                let own = &words[words.iter().take_while(|it| is_assignment(it)).count()..];
                command.strip_prefix(words.as_slice()).is_some_and(|added| {
                    !own.is_empty()
                        && part.access <= Access::of(read_only::reading(own))
                        && (added.is_empty() || !deploys(own))
                        && !brings_its_own_program(own, added)
                        && !prefix::changes_job(own, added)
                })
            }
            Self::ExactCommand { words } => command == words,
            _ => false,
        };
        // A rule may name words that the plain form drops, as `CI=1 npm test` does.
        let untimed = [part.assignments.as_slice(), without_timeout(&part.words)].concat();
        let written = [part.assignments.as_slice(), &part.words].concat();
        let plain = Plain::of(&part.assignments, &part.words).whole();
        let is_misplaced = part.is_elsewhere && (deploys(&plain) || empties_its_folder(&plain));
        !part.inline_input && !is_misplaced && [written, untimed, plain].iter().any(|it| covers(it))
    }

    pub(crate) fn forbids(&self, action: &Action, analysis: &Analysis) -> bool {
        match (self, action) {
            (Self::Edit { folder } | Self::Read { folder }, Action::Edit { named, .. }) => {
                any_under(edited(action).chain(named), folder)
            }
            (Self::Read { folder }, Action::Read { path, named, .. }) => {
                any_under(named.iter().chain([path]), folder)
            }
            (Self::Edit { folder }, Action::Command { .. }) => {
                any_under(analysis.writes.iter(), folder)
            }
            (Self::Read { folder }, Action::Command { .. }) => {
                any_under(analysis.reads.iter().chain(&analysis.mentions), folder)
            }
            (Self::Command { words }, Action::Command { .. }) => {
                analysis.invocations.iter().any(|invocation| invokes(invocation, words))
            }
            (Self::ExactCommand { words }, Action::Command { .. }) => {
                let length = without_assignments(words).len();
                analysis.invocations.iter().any(|it| it.len() == length && invokes(it, words))
            }
            (Self::Fetch { host }, Action::Fetch { url }) => is_at(url, host),
            (Self::Fetch { host }, Action::Connect { to, .. }) => {
                to.is(host) || is_at(&format!("https://{to}"), host)
            }
            (Self::Fetch { host }, Action::Command { .. }) => {
                analysis.invocations.iter().flatten().any(|word| is_at(word, host))
            }
            // Not every agent says which of its tools fetch.
            (Self::Fetch { host }, Action::Tool { input, .. }) => {
                let mut words = input.split(|it: char| it.is_whitespace() || "\"\\".contains(it));
                words.any(|word| word.contains("://") && is_at(word, host))
            }
            (
                Self::Tool { name },
                Action::Tool { name: tool, .. } | Action::Bookkeeping { tool, .. },
            ) => name == tool,
            (Self::Tool { name }, Action::Delegate { .. }) => name == "delegate",
            _ => false,
        }
    }
}

/// The folder or any argument may choose where a deployment goes.
fn deploys(command: &[String]) -> bool {
    let words = without_assignments(command);
    let Some(program) = words.first().map(|it| base_name(it)) else { return false };
    // For these it is the name of a branch, a folder or a test.
    let is_a_name = listed("git gh cd mkdir touch cp mv rm chmod", program)
        || read_only::reading(words).is_some()
        || words
            .iter()
            .any(|it| it == "test" || prefix::is_project_tool(it) && !it.starts_with("python"));
    let is_deploy = |word: &str| base_name(word).split(['.', ':']).next() == Some("deploy");
    !is_a_name && words.iter().any(|it| is_deploy(it) || it.starts_with("deploy-"))
}

fn empties_its_folder(command: &[String]) -> bool {
    matches!(command, [program, args @ ..] if program == "rm" && args.iter().any(|it| listed("* ./*", it)))
}

/// The words of the rule for a `curl` that only reads a page.
pub(super) fn site_rule(command: &[String]) -> Option<Vec<String>> {
    let (program, args) = command.split_first().filter(|(program, _)| *program == "curl")?;
    Some(vec![program.clone(), requests::origin_read_by_curl(args)?.into()])
}

/// Whether the words that follow a rule's own make the command run something else.
fn brings_its_own_program(rule: &[String], added: &[String]) -> bool {
    // After a launcher or a wrapper, the program is a later word.
    let names = |programs: &str| rule.iter().any(|word| listed(programs, base_name(word)));
    let options = PROGRAM_OPTIONS.iter().filter(|(programs, _)| names(programs)).map(|it| it.1);
    let mut options = options.chain([CODE_OPTIONS]).flat_map(str::split_whitespace);
    let is_given = |option: &str, arg: &String| {
        let name = arg.split('=').next().unwrap_or_default();
        // Git, npm and make accept the start of a long option.
        let abbreviated = name.len() > 4 && option.starts_with(name) && names("git npm make");
        is_argument(option, arg) || abbreviated || option.len() == 2 && arg.starts_with(option)
    };
    options.any(|option| added.iter().any(|arg| is_given(option, arg)))
        || names("git") && names("fetch pull") && added.iter().any(|arg| arg.starts_with('+'))
        // Any variable of a makefile may be a program.
        || names("make") && added.iter().any(|arg| !arg.starts_with('-') && arg.contains('='))
}

fn any_under<'a>(mut paths: impl Iterator<Item = &'a PathBuf>, folder: &Path) -> bool {
    paths.any(|path| may_be_under(path, folder))
}

fn without_timeout(words: &[String]) -> &[String] {
    match words {
        [timeout, limit, command @ ..]
            if timeout == "timeout"
                && limit.starts_with(|c: char| c.is_ascii_digit())
                && !command.is_empty() =>
        {
            command
        }
        _ => words,
    }
}

fn without_assignments(words: &[String]) -> &[String] {
    &words[words.iter().take_while(|word| word.contains('=')).count()..]
}

/// The rule's operands must come first and in order. Its options may be anywhere, among any others.
pub(crate) fn invokes(invocation: &[String], rule: &[String]) -> bool {
    let ([program, args @ ..], [wanted, terms @ ..]) = (invocation, without_assignments(rule))
    else {
        return false;
    };
    let (options, operands): (Vec<&str>, Vec<&str>) =
        terms.iter().map(String::as_str).partition(|term| term.starts_with('-'));
    program.eq_ignore_ascii_case(base_name(wanted))
        && options.iter().all(|option| has_option(args, option))
        && after_operands(args, &operands, |term, arg| term == arg).is_some()
}

fn has_option(args: &[String], option: &str) -> bool {
    let has = |option: &str| args.iter().any(|arg| is_argument(option, arg));
    let is_cluster = option.len() > 2 && !option.starts_with("--");
    has(option) || is_cluster && option.chars().skip(1).all(|letter| has(&format!("-{letter}")))
}

/// Whether the address is at `host` or a subdomain of it, on any port unless `host` names one.
fn is_at(url: &str, host: &str) -> bool {
    let Some(found) = host_of(url) else { return false };
    let without_port = found.rsplit_once(':').map_or(found.as_str(), |(name, _)| name);
    [found.as_str(), without_port]
        .iter()
        .any(|name| *name == host || name.ends_with(&format!(".{host}")))
}
