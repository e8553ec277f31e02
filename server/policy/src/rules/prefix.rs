//! How many of a command's first words fix its job, and which later words would make it another job.

use crate::paths::{base_name, listed};
use crate::programs::table::{is_argument, is_rehearsal};
use crate::programs::{self, requests};

/// A project's own test and lint tools, which do one job whatever their arguments.
const PROJECT_TOOLS: &str = "pytest unittest mypy pyright black isort flake8 pylint tsc eslint prettier jest vitest mocha
    stylelint markdownlint rustfmt gofmt goimports staticcheck rspec rubocop phpunit phpstan shellcheck stylua luacheck ctest";
const OTHER_SINGLE_PURPOSE: &str = "mkdir touch sleep lsof pgrep";

/// Programs, and the subcommands that do one job whatever follows. `*` is any name, `*:*` any with a colon, and
/// `./*` a folder of the project.
const SUBCOMMANDS: &[(&str, &str)] = &[
    ("cargo", "test|build|check|clippy|fmt|doc|bench|run|tree|metadata|clean"),
    ("cargo", "nextest run"),
    ("go", "test|build|vet|fmt|list|doc|version"),
    ("go", "run ./*"),
    ("go", "mod tidy|download|verify|why|graph"),
    ("npm pnpm yarn bun composer", "run|run-script *"),
    ("npm pnpm yarn bun", "test|build|lint|format|typecheck|check|dev|start|ci|ls|outdated"),
    ("pnpm yarn bun", "*:*"),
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
        "status|diff|log|show|blame|add|commit|switch|checkout|merge|cherry-pick|revert|mv|rev-parse|ls-files|\
         fetch|pull|ls-remote|rebase|restore|rm",
    ),
    ("git", "stash push|pop|apply|list|show"),
    ("git", "branch -m"),
    ("git", "config --get|--get-all"),
    ("tmux", "list-sessions|list-windows|list-panes|capture-pane|display-message"),
    ("docker podman", "ps|images|logs|build"),
    ("docker podman", "compose ps|logs|build|up|stop|restart"),
    ("docker-compose", "ps|logs|build|up|stop|restart"),
    ("kubectl", "get|describe pods|pod|deployments|deployment|services|service|svc|nodes|events"),
    ("kubectl", "logs"),
    ("terraform tofu", "fmt|validate|plan"),
    ("helm", "lint|template|list"),
    ("gh glab", "pr|mr|issue|run|release|workflow|repo list|view|diff|checks|status|watch"),
    ("gh glab", "pr|mr|issue create|edit|comment|close|reopen|ready|checkout|merge"),
];

/// The words with which a program runs a tool. The rule then goes on to name the tool.
const LAUNCHERS: &[&str] = &[
    "npx",
    "bunx",
    "pnpm exec",
    "uv run",
    "poetry run",
    "bundle exec",
    "mise exec --",
    "python -m",
    "python3 -m",
];

/// Beyond [`SUBCOMMANDS`], these get a rule only for a subcommand that lists or describes.
const SERVICE_CLIENTS: &str =
    "aws az gcloud doctl heroku fly flyctl vercel netlify wrangler gh glab docker podman
    helm npm pnpm yarn cargo brew systemctl";
/// Programs whose first operand is no subcommand: it is a host, a command, or one task of several.
const WITHOUT_SUBCOMMANDS: &str = "make gmake ninja rake gradle gradlew mvn mvnw ant sbt turbo nx gulp grunt invoke tox nox
    env genv watch flock script sg at batch concurrently hyperfine tmux entr watchexec nodemon nix nix-shell gdb lldb
    bwrap su runuser eval source trap alias kill wait deno java ssh sftp ftp nc ncat socat telnet ping dig openssl gpg";

/// Verbs that list or describe, and print no stored value.
const LISTING_VERBS: &str = "list ls describe status view info inspect search whoami";
const OTHER_READING_VERBS: &str = "log logs version show get read cat diff find count stats check validate verify lint test help explain wait";
const WRITING_VERBS: &str = "add create new open init set unset put post patch update upgrade edit write append apply import
    delete del remove rm drop clear clean reset prune purge destroy close reopen resolve merge move mv rename copy cp
    push publish deploy release upload send sync install uninstall start stop restart kill cancel enable disable
    approve reject revoke grant rotate restore rollback migrate login logout link unlink save submit bump assign comment";
/// Subcommands whose operands are a command, a query or a request, which may do anything.
const OPEN_ENDED: &str =
    "exec execute x dlx do with env eval sh shell console repl ssh spawn launch watch each foreach
    call invoke api rest request raw query sql cmd command proxy";

/// Branches that others build on, or that are deployed.
pub(super) const SHARED_BRANCHES: &str =
    "head main master trunk default dev develop development next stable release releases
    prod production staging live deploy gh refs heads tag tags";

/// A rule names no more subcommands than this.
const DEPTH: usize = 3;

/// `None` if no first words do, so that only an exact rule is safe.
pub(super) fn length(command: &[String]) -> Option<usize> {
    // Asking for help or a rehearsal says nothing of whether the real thing is welcome.
    match is_rehearsal(command) || command.last().is_some_and(|it| it == "-h") {
        true => known_length(command).filter(|length| !command[..*length].iter().any(writes)),
        false => known_length(command).or_else(|| by_convention(command)),
    }
}

/// Whether the words that follow a rule's own turn a command that it was made for into one that changes something.
pub(super) fn changes_job(rule: &[String], added: &[String]) -> bool {
    if let Some(length) = launcher_length(rule).filter(|it| *it < rule.len()) {
        return changes_job(&rule[length..], added);
    }
    let whole = [rule, added].concat();
    let is_api = |pair: &[String]| listed("gh glab", base_name(&pair[0])) && pair[1] == "api";
    match (rule, rule.windows(2).position(is_api)) {
        _ if push_length(rule) == Some(rule.len()) => {
            !added.iter().all(|it| is_topic_branch(it)) || added.is_empty()
        }
        // Tmux chains its commands, and a format can run one.
        ([program, _, ..], _) if program == "tmux" => {
            added.iter().any(|it| it.ends_with(';') || it.contains("#("))
        }
        (_, Some(at)) => at + 2 == rule.len() && !requests::api_call_only_reads(&whole[at + 2..]),
        // Any other rule's job is known from a table, or the user wrote it.
        _ if known_length(rule).is_some() || by_convention(rule) != Some(rule.len()) => false,
        // `tool config` may be a group of subcommands, and `tool run lint` may take more tasks.
        ([.., last], _) if !is_verb(last) || rule.iter().any(|it| it == "run") => {
            added.iter().any(|it| writes(it) || starts_a_command(it) || sets_method(it))
        }
        // Even a verb may be a group, as in `tool logs clear`, or run what follows, as in `tool test bash`.
        ([.., last], _) => {
            let is_option_that_writes =
                |it: &String| it.starts_with('-') && writes(it) || sets_method(it);
            added.first().is_some_and(|it| programs::is_command(it))
                || !writes(last)
                    && (added.first().is_some_and(writes)
                        || added.iter().any(is_option_that_writes))
        }
        _ => false,
    }
}

pub(super) fn is_project_tool(name: &str) -> bool {
    listed(PROJECT_TOOLS, name) || listed("python python3 ruff biome playwright", name)
}

fn launcher_length(command: &[String]) -> Option<usize> {
    let words = LAUNCHERS.iter().map(|it| Vec::from_iter(it.split(' ')));
    words.into_iter().find(|it| command.iter().take(it.len()).eq(it)).map(|it| it.len())
}

fn known_length(command: &[String]) -> Option<usize> {
    let (program, args) = command.split_first()?;
    let program = base_name(program);
    if let Some(length) = launcher_length(command) {
        let tool = &command[length..];
        let ends_in_verb = |it: &usize| is_verb(&tool[it - 1]);
        return Some(
            length + known_length(tool).or_else(|| by_convention(tool).filter(ends_in_verb))?,
        );
    }
    match args {
        _ if listed(PROJECT_TOOLS, program) || listed(OTHER_SINGLE_PURPOSE, program) => Some(1),
        [tool, ..] if listed("pnpm yarn bun", program) && listed(PROJECT_TOOLS, tool) => Some(2),
        [api, rest @ ..] if listed("gh glab", program) && api == "api" => api_length(rest),
        [push, .., branch] if program == "git" && push == "push" => {
            push_length(command).filter(|it| it + 1 == command.len() && is_topic_branch(branch))
        }
        _ => in_table(program, args).or_else(|| of_service_client(program, args)),
    }
}

/// One rule covers every request that only reads. One that writes gets a rule for its endpoint alone.
fn api_length(args: &[String]) -> Option<usize> {
    match args.first() {
        _ if requests::api_call_only_reads(args) => Some(2),
        _ if !requests::api_call_visibly_writes(args) => None,
        Some(endpoint) if !endpoint.starts_with('-') && !endpoint.contains("graphql") => Some(3),
        _ => None,
    }
}

/// The length of `git push REMOTE` or `git push -u REMOTE`. As a rule, those cover only a topic branch.
fn push_length(command: &[String]) -> Option<usize> {
    let [git, push, args @ ..] = command else { return None };
    let options = args.iter().take_while(|it| listed("-u --set-upstream", it)).count();
    let is_push = base_name(git) == "git" && push == "push";
    (is_push && is_name(args.get(options)?)).then_some(3 + options)
}

/// A refspec, a version's tag and a shared branch are none.
fn is_topic_branch(word: &str) -> bool {
    let first = word.split(['/', '-', '_', '.']).next().unwrap_or_default().to_ascii_lowercase();
    word.chars().all(|c| c.is_alphanumeric() || "/-_".contains(c))
        && first.trim_start_matches('v').starts_with(char::is_alphabetic)
        && !listed(SHARED_BRANCHES, &first)
}

fn in_table(program: &str, args: &[String]) -> Option<usize> {
    let fits = |(term, word): (&&str, &String)| match *term {
        "*" => is_name(word),
        "*:*" => is_name(word) && word.contains(':'),
        "./*" => word.starts_with("./") && !word.contains(".."),
        _ => term.split('|').any(|name| name == word),
    };
    SUBCOMMANDS.iter().filter(|(programs, _)| listed(programs, program)).find_map(|(_, form)| {
        let terms: Vec<&str> = form.split(' ').collect();
        terms.iter().zip(args.get(..terms.len())?).all(fits).then_some(1 + terms.len())
    })
}

fn of_service_client(program: &str, args: &[String]) -> Option<usize> {
    if let ("aws", [service, operation, ..]) = (program, args) {
        return (is_name(service) && listed("ls list describe", stem(operation))).then_some(3);
    }
    let is_group = |it: &&String| is_name(it) && *it != "run" && !listed("auth config", it);
    let path = args.iter().take(DEPTH).take_while(|it| is_group(it) && !listed(OPEN_ENDED, it));
    let (at, verb) = path.enumerate().find(|(_, it)| is_verb(it))?;
    (listed(SERVICE_CLIENTS, program) && listed(LISTING_VERBS, verb)).then_some(at + 2)
}

/// For a program that no table has: its name, and its subcommands as far as their verb.
fn by_convention(command: &[String]) -> Option<usize> {
    let (program, args) = command.split_first()?;
    if is_known(base_name(program)) {
        return None;
    }
    let switches = args.iter().take_while(|it| it.starts_with("--") && it.len() > 2).count();
    let (rest, start) = (&args[switches..], 1 + switches);
    let path = Vec::from_iter(rest.iter().take(DEPTH).take_while(|it| is_name(it)));
    let first = *path.first()?;
    let verb = path.iter().position(|it| is_verb(it) || listed(OPEN_ENDED, it) || *it == "run");
    match verb {
        // `tool git status` is a wrapper's, so the rule goes on to name the job of what it runs.
        _ if is_known(first) && !is_verb(first) => Some(start + known_length(rest)?),
        Some(at) if listed(OPEN_ENDED, path[at]) => None,
        Some(at) if path[at] == "run" => match path.get(at + 1)? {
            task if runs_others(task) && !is_verb(task) => None,
            _ => Some(start + at + 2),
        },
        // A verb may name a group, as in `tool migrate status`.
        Some(at) if path.get(at + 1).is_some_and(|it| is_verb(it)) => Some(start + at + 2),
        Some(at) => Some(start + at + 1),
        // The word may be the value of the option before it.
        None if switches > 0 => None,
        // A plain word may be another subcommand, whereas one with digits or hyphens is more likely a name.
        None => {
            let more = path[1..].iter().take_while(|it| it.chars().all(char::is_alphabetic));
            (!path.iter().any(|it| is_known(it))).then(|| 2 + more.count())
        }
    }
}

/// Whether the command only asks a program that no table has about one of its subcommands.
pub(super) fn asks_for_help(command: &[String]) -> bool {
    let [program, topics @ .., last] = command else { return false };
    // A project's own script may take no notice of the option.
    last == "--help"
        && is_name(program)
        && !is_known(program)
        && topics.len() <= DEPTH
        && topics.iter().all(|it| is_name(it) && *it != "run" && (is_verb(it) || !runs_others(it)))
}

fn runs_others(word: &str) -> bool {
    starts_a_command(word) || programs::is_wrapper(word) || listed(WITHOUT_SUBCOMMANDS, word)
}

fn is_known(program: &str) -> bool {
    programs::is_known(program)
        || listed(WITHOUT_SUBCOMMANDS, program)
        || listed(SERVICE_CLIENTS, program)
        || listed(PROJECT_TOOLS, program)
}

fn is_name(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_alphabetic())
        && word.chars().all(|c| c.is_alphanumeric() || "-_:".contains(c))
}

/// The verb of `describe-instances` or `test:unit`.
fn stem(word: &str) -> &str {
    word.split(['-', ':']).next().unwrap_or(word)
}

fn is_verb(word: &str) -> bool {
    [LISTING_VERBS, OTHER_READING_VERBS, WRITING_VERBS].iter().any(|it| listed(it, stem(word)))
}

/// As a subcommand, or as an option such as `--delete`.
pub(super) fn writes(word: impl AsRef<str>) -> bool {
    let word = word.as_ref();
    let name = word.strip_prefix("--").unwrap_or(word).split('=').next().unwrap_or_default();
    is_name(name) && listed(WRITING_VERBS, stem(name))
}

fn starts_a_command(word: &str) -> bool {
    listed("-- :::", word) || listed(OPEN_ENDED, word) || programs::is_command(word)
}

fn sets_method(word: &str) -> bool {
    word.starts_with("-X") || ["--method", "--request"].iter().any(|it| is_argument(it, word))
}
