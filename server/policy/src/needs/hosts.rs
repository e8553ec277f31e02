//! The hosts that programs are known to reach. No registry is named here: its host comes from the tool's own settings.

use std::path::Path;

use countersign_core::destination::Destination;
use url::Url;

use super::{Host, Machine, Origin, ssh};
use crate::paths::listed;
use crate::programs::{Options, table};

/// Programs that are there to reach the address that they are given.
const FETCHERS: &str = "curl wget http https xh aria2c";

/// Programs, their service's hosts, and a variable that may name another. A leading dot stands for any name that ends so.
const SERVICES: &[(&str, &str, &str)] = &[
    ("gh hub", "github.com api.github.com uploads.github.com .githubusercontent.com", "GH_HOST"),
    ("glab", "gitlab.com", "GITLAB_HOST"),
    ("aws", ".amazonaws.com", "AWS_ENDPOINT_URL"),
    ("gcloud gsutil bq", ".googleapis.com", ""),
    ("az", "management.azure.com login.microsoftonline.com", ""),
    ("vault", "", "VAULT_ADDR"),
];

/// Where a family of tools is told its registry.
struct Registry {
    /// This is stored in rules.
    tool: &'static str,
    /// Programs, each with a form of its arguments that downloads.
    forms: &'static [(&'static str, &'static str)],
    variables: &'static str,
    /// Relative to the home folder.
    users_files: &'static str,
    projects_files: &'static str,
}

const REGISTRIES: &[Registry] = &[
    Registry {
        tool: "npm",
        forms: &[
            ("npm pnpm yarn bun", super::programs::REGISTRY_VERBS),
            ("yarn", "!*"),
            ("npx bunx pnpx", ""),
            ("npm pnpm yarn bun", "exec|x|create|init"),
        ],
        variables: "npm_config_registry NPM_CONFIG_REGISTRY YARN_REGISTRY YARN_NPM_REGISTRY_SERVER",
        users_files: ".npmrc .yarnrc .yarnrc.yml .bunfig.toml",
        projects_files: ".npmrc .yarnrc .yarnrc.yml bunfig.toml",
    },
    Registry {
        tool: "pip",
        forms: &[
            ("pip pip3", "install|download|wheel"),
            ("python python3", "-m pip install|download|wheel"),
            ("uv uvx pipx", ""),
            ("poetry pdm", "install|add|lock|update|sync"),
        ],
        variables: "PIP_INDEX_URL PIP_EXTRA_INDEX_URL UV_INDEX_URL UV_EXTRA_INDEX_URL UV_DEFAULT_INDEX UV_INDEX",
        users_files: ".config/pip/pip.conf .pip/pip.conf /etc/pip.conf .config/uv/uv.toml",
        projects_files: "uv.toml requirements.txt pyproject.toml",
    },
    Registry {
        tool: "cargo",
        forms: &[(
            "cargo",
            "build|b|check|c|clippy|test|t|run|r|doc|add|fetch|update|install|publish|vendor",
        )],
        variables: "",
        users_files: ".cargo/config.toml .cargo/config",
        projects_files: ".cargo/config.toml .cargo/config",
    },
    Registry {
        tool: "go",
        forms: &[("go", "build|test|run|vet|get|install|mod")],
        variables: "GOPROXY",
        users_files: ".config/go/env",
        projects_files: "",
    },
];
/// A line of settings with one of these in it says where packages come from.
const REGISTRY_WORDS: [&str; 3] = ["registry", "index", "goproxy"];

const SSH_VALUED: &str = "-b -c -D -E -e -F -I -i -J -L -l -m -O -o -p -P -R -S -W -w";
/// Among the others' options, `-p` and rsync's `-P` take no value.
const SCP_VALUED: &str = "-b -c -D -F -i -J -l -o -P -S -X";
const RSYNC_VALUED: &str = "-B -e -f -M -T";

/// `words` are a program's name and its arguments, and `folder` is where it runs.
pub(super) fn of_program(words: &[String], folder: &Path, machine: &impl Machine) -> Vec<Host> {
    let Some((program, args)) = words.split_first() else { return Vec::new() };
    let mut hosts = Vec::new();
    let mut add = |origin, names: Vec<String>| {
        hosts.extend(names.into_iter().map(|name| Host { name, origin }))
    };

    let given = args.iter().map(|arg| {
        arg.strip_prefix("--").and_then(|it| it.split_once('=')).map_or(&**arg, |it| it.1)
    });
    let given = given.filter(|it| !it.contains(char::is_whitespace)).filter_map(of_url).collect();
    match listed(FETCHERS, program) {
        true => add(Origin::Tool, given),
        false if !listed("git echo printf grep rg sed", program) => add(Origin::Line, given),
        false => {}
    }
    for (_, names, variable) in SERVICES.iter().filter(|(programs, ..)| listed(programs, program)) {
        let other = machine
            .variable(variable)
            .and_then(|it| of_url(&it).or_else(|| of_url(&format!("https://{it}"))));
        add(Origin::Tool, names.split_whitespace().map(Into::into).chain(other).collect());
    }
    for registry in REGISTRIES.iter().filter(|it| table::has_any_form(it.forms, program, args)) {
        let in_files = |folder: &Path, files: &str| -> Vec<String> {
            let texts: Vec<_> =
                files.split_whitespace().map(|it| machine.text(&folder.join(it))).collect();
            texts.iter().flat_map(|it| in_settings(it)).collect()
        };
        let values = registry.variables.split_whitespace().filter_map(|it| machine.variable(it));
        add(Origin::Settings, values.flat_map(|it| in_text(&it)).collect());
        add(Origin::Settings, in_files(machine.home(), registry.users_files));
        add(Origin::Project, in_files(folder, registry.projects_files));
    }
    if listed("ssh sftp scp rsync", program) {
        let (valued, port) = match &**program {
            "ssh" => (SSH_VALUED, "-p"),
            "rsync" => (RSYNC_VALUED, "-P"),
            _ => (SCP_VALUED, "-P"),
        };
        // After the destination and its options comes the command to run there, with options of its own.
        let remote = match (&**program, Options::leading(args, valued).1) {
            ("ssh", [_, rest @ ..]) => Options::leading(rest, valued).1.len(),
            _ => 0,
        };
        let options = Options::parse(&args[..args.len() - remote], valued);
        let port = options.value(port).and_then(|it| it.parse().ok());
        let targets: Vec<&str> = match listed("ssh sftp", program) {
            true => options.operands.first().copied().into_iter().collect(),
            false => options.operands.iter().copied().filter(|it| it.contains(':')).collect(),
        };
        let host = |target| match options.value("-J").filter(|_| program != "rsync") {
            Some(jumps) => ssh::first_jump(jumps, machine),
            None => ssh::host(target, port, machine),
        };
        add(Origin::Tool, targets.into_iter().filter_map(host).collect());
    }
    hosts
}

/// The registries that a file of settings names: on a line that says so, or in a table whose heading does.
fn in_settings(text: &str) -> Vec<String> {
    let (mut in_table, mut hosts) = (false, Vec::new());
    for line in text.lines().map(str::trim).filter(|it| !it.starts_with(['#', ';'])) {
        // An address may have such a word in it too, as a link to a page of documentation does.
        let key = line.split("://").next().unwrap_or_default().to_ascii_lowercase();
        let says_so = REGISTRY_WORDS.iter().any(|it| key.contains(it));
        if line.starts_with('[') {
            in_table = line.starts_with("[[") && (says_so || line.contains("source"));
        } else if says_so || in_table && line.starts_with("url") {
            hosts.extend(in_text(line));
        }
    }
    hosts
}

/// The package manager that a program is, in a form that downloads.
pub(super) fn package_manager(words: &[String]) -> Option<&'static str> {
    let (program, args) = words.split_first()?;
    Some(REGISTRIES.iter().find(|it| table::has_any_form(it.forms, program, args))?.tool)
}

/// The hosts of the addresses in a text.
pub(super) fn in_text(text: &str) -> Vec<String> {
    text.split(|it: char| it.is_whitespace() || "\"'=,|".contains(it)).filter_map(of_url).collect()
}

/// The host of a web address, as a rule has it. A tool may put its own prefix on the scheme, as in `git+https`.
pub(super) fn of_url(text: &str) -> Option<String> {
    let (scheme, rest) = text.split_once("://")?;
    let scheme = scheme.rsplit('+').next().filter(|it| listed("http https", it))?;
    let url = Url::parse(&format!("{scheme}://{rest}")).ok()?;
    plain(url.host_str()?, url.port_or_known_default()?)
}

/// `None` for a name that is only known when the command runs. A leading dot would stand for many.
pub(super) fn plain(name: &str, port: u16) -> Option<String> {
    let is_plain = name.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_.:[]".contains(&it));
    (is_plain && !name.is_empty() && !name.starts_with('.'))
        .then(|| Destination::host(name, port).for_rule())
}
