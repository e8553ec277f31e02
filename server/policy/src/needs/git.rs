//! The hosts and logins that git needs, going by the remote that it talks to and by how it signs.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use countersign_core::logins::Logins;
use url::Url;

use super::{Host, Machine, Origin, hosts, named, programs, ssh};
use crate::paths::{listed, normalise};
use crate::programs::git::GLOBAL_VALUED;
use crate::programs::{Options, table};
use crate::shell::Analysis;

const TALKS: &str = "push pull fetch clone ls-remote request-pull subtree";
/// With a partial clone or LFS, these fetch what they lack.
const MAY_FETCH: &str =
    "checkout switch restore reset merge rebase cherry-pick stash worktree sparse-checkout";
const SIGNS: &str = "commit merge pull rebase cherry-pick revert am commit-tree";
/// Other programs that run git against the project's remotes.
const RUN_GIT: &[(&str, &str)] =
    &[("gh glab", "pr|mr create|checkout|merge"), ("gh glab", "repo sync|fork|create")];

const KEYRING_HELPERS: [&str; 5] = ["keychain", "keyring", "libsecret", "manager", "oauth"];

/// Each repository costs a run of git.
const MOST_FOLDERS: usize = 4;

type Settings = [(String, String)];

pub(super) struct Git<'a, M> {
    machine: &'a M,
    /// Where the command's programs may start.
    folders: Vec<PathBuf>,
    settings: HashMap<PathBuf, Vec<(String, String)>>,
    /// See [`super::Needs::in_keyring`].
    pub in_keyring: BTreeMap<String, String>,
    /// The remotes that the line itself has set up so far, as git's settings.
    added: Vec<(String, String)>,
}

impl<'a, M: Machine> Git<'a, M> {
    pub fn new(cwd: &Path, analysis: &Analysis, machine: &'a M) -> Self {
        let changes = analysis.invocations.iter().filter_map(|words| match &words[..] {
            [program, .., folder] if listed("cd pushd", program) => Some(folder),
            _ => None,
        });
        let mut folders = vec![cwd.to_owned()];
        for change in changes.take(MOST_FOLDERS - 1) {
            folders.extend(folders.last().map(|it| normalise(&it.join(change))));
        }
        Self {
            machine,
            folders,
            settings: HashMap::new(),
            in_keyring: BTreeMap::new(),
            added: Vec::new(),
        }
    }

    /// `words` are a program's name and its arguments.
    pub fn needs(&mut self, words: &[String]) -> (Logins, Vec<Host>) {
        let Some((program, args)) = words.split_first() else { return Default::default() };
        let (globals, rest) = Options::leading(args, GLOBAL_VALUED);
        let on_github = ["git@github.com:".to_owned()];
        let (subcommand, args) = match rest.split_first() {
            Some((subcommand, args)) if program == "git" => (subcommand.as_str(), args),
            _ if table::has_any_form(&[("gh", "repo clone")], program, args)
                && gh_uses_ssh(self.machine) =>
            {
                ("clone", &on_github[..])
            }
            _ if table::has_any_form(RUN_GIT, program, args) => ("fetch", &[][..]),
            _ => return Default::default(),
        };
        if ![TALKS, MAY_FETCH, SIGNS, "remote submodule lfs tag"]
            .iter()
            .any(|it| listed(it, subcommand))
        {
            return Default::default();
        }
        if let ("remote", ["add" | "set-url", name, url]) =
            (subcommand, &Options::parse(args, "-t -m").operands[..])
        {
            self.added.push((format!("remote.{name}.url"), (*url).into()));
        }
        let (mut logins, mut remotes) = (Logins::new(), Vec::new());
        for folder in &self.folders {
            let folder = globals.values("-C").iter().fold(folder.clone(), |it, next| it.join(next));
            if self.settings.len() >= MOST_FOLDERS && !self.settings.contains_key(&folder) {
                continue;
            }
            let settings = self.settings.entry(folder);
            let settings = settings.or_insert_with_key(|it| self.machine.git_settings(it));
            let settings = &[&settings[..], &self.added].concat();
            let (of_remotes, urls) = for_remotes(subcommand, args, settings);
            logins.extend(of_remotes);
            if helpers(settings).any(|it| KEYRING_HELPERS.iter().any(|name| it.contains(name))) {
                let secure = urls.iter().filter(|url| url.starts_with("https://"));
                // Parsing drops a line break, which would end the address where git is given it.
                let with_host =
                    |url: &&str| Some((hosts::of_url(url)?, Url::parse(url).ok()?.into()));
                self.in_keyring.extend(secure.filter_map(with_host));
            }
            remotes.extend(urls.into_iter().filter_map(|url| {
                let name = if is_ssh(url) {
                    ssh::host(url, None, self.machine)
                } else {
                    hosts::of_url(url)
                }?;
                // A rule for `git push` is about the repository's own remotes.
                let mut given = args.iter().chain(self.added.iter().map(|it| &it.1));
                let origin =
                    if given.any(|it| it == url) { Origin::Line } else { Origin::Settings };
                Some(Host { name, origin })
            }));
            logins.extend(named(for_signing(subcommand, args, settings, self.machine)));
        }
        (logins, remotes)
    }
}

/// Whether the program is there to talk to a remote, even one whose address cannot be told.
pub(super) fn talks(words: &[String]) -> bool {
    let Some((program, args)) = words.split_first() else { return false };
    let subcommand = Options::leading(args, GLOBAL_VALUED).1.first();
    program == "git" && subcommand.is_some_and(|it| listed(TALKS, it))
}

/// Also returns the addresses that git talks to.
fn for_remotes<'a>(
    subcommand: &str,
    args: &'a [String],
    settings: &'a Settings,
) -> (Logins, Vec<&'a str>) {
    let has = |words: &str| args.iter().any(|arg| listed(words, arg));
    let is_partial = settings.iter().any(|(key, _)| {
        key.ends_with(".promisor") || key.starts_with("lfs.") && key.ends_with(".access")
    });
    // The addresses of submodules that are yet to be cloned are not known.
    let with_submodules = subcommand == "submodule" && has("update add")
        || listed(TALKS, subcommand) && has("--recurse-submodules --recursive");
    let talks = match subcommand {
        "remote" => has("update show prune set-head -f --fetch"),
        "lfs" => has("push pull fetch lock locks unlock"),
        _ => {
            with_submodules
                || listed(TALKS, subcommand)
                || is_partial && listed(MAY_FETCH, subcommand)
        }
    };
    if !talks {
        return Default::default();
    }
    let remotes = settings.iter().filter_map(|(key, url)| {
        let (name, field) = key.strip_prefix("remote.")?.rsplit_once('.')?;
        listed("url pushurl", field).then_some((name, url.as_str()))
    });
    let is_address = |arg: &&str| {
        arg.contains("://") || arg.contains('@') && arg.contains(':') && !arg.contains("@{")
    };
    let mut urls: Vec<&str> = args.iter().map(String::as_str).filter(is_address).collect();
    urls.extend(
        remotes.clone().filter(|(name, _)| args.iter().any(|it| it == name)).map(|it| it.1),
    );
    if subcommand == "clone" {
        urls.extend(args.iter().map(String::as_str).filter(|it| !it.starts_with('-')));
    } else if urls.is_empty() {
        urls.extend(remotes.map(|it| it.1));
    }
    let rewrites = settings.iter().filter_map(|(key, start)| {
        let (base, field) = key.strip_prefix("url.")?.rsplit_once('.')?;
        let applies = listed("insteadof pushinsteadof", field)
            && urls.iter().any(|url| url.starts_with(start.as_str()));
        applies.then_some(base)
    });
    let urls: Vec<&str> = rewrites.collect::<Vec<_>>().into_iter().chain(urls).collect();

    let mut logins = Logins::new();
    if with_submodules || urls.iter().any(|url| is_ssh(url)) {
        logins.extend(named("ssh"));
    }
    if with_submodules || urls.iter().any(|url| url.starts_with("http")) {
        logins.extend(named("git netrc"));
        logins.extend(helpers(settings).flat_map(programs::helpers_in));
    }
    (logins, urls)
}

/// The setting for a host comes before the general one.
fn gh_uses_ssh(machine: &impl Machine) -> bool {
    let folders = named("gh").flat_map(|login| machine.places(login));
    let files = folders.flat_map(|it| ["hosts.yml", "config.yml"].map(|name| it.join(name)));
    let text: String = files.map(|file| machine.text(&file) + "\n").collect();
    let protocol = text.lines().find_map(|line| line.trim().strip_prefix("git_protocol:"));
    protocol.is_some_and(|it| it.trim() == "ssh")
}

fn helpers(settings: &Settings) -> impl Iterator<Item = &str> {
    let named = settings
        .iter()
        .filter(|(key, _)| key.starts_with("credential.") && key.ends_with(".helper"));
    named.map(|(_, helper)| helper.as_str())
}

fn is_ssh(url: &str) -> bool {
    match url.split_once("://") {
        Some((scheme, _)) => scheme.contains("ssh"),
        None => url.split_once(':').is_some_and(|(host, _)| !host.contains('/')),
    }
}

fn for_signing(
    subcommand: &str,
    args: &[String],
    settings: &Settings,
    machine: &impl Machine,
) -> &'static str {
    let value = |name: &str| settings.iter().rfind(|(key, _)| key == name).map(|it| it.1.as_str());
    let is_on = |name| value(name).is_some_and(|it| !listed("false no off 0", &it.to_lowercase()));
    let has = |option: &str| args.iter().any(|arg| table::is_argument(option, arg));
    let signs = match subcommand {
        "tag" => is_on("tag.gpgsign") || ["-s", "--sign", "-u", "-v"].into_iter().any(has),
        _ if has("--no-gpg-sign") || !listed(SIGNS, subcommand) => false,
        _ => is_on("commit.gpgsign") || has("-S*") || has("-S") || has("--gpg-sign"),
    };
    // A key that is given as text can only be an agent's.
    let key_file = value("user.signingkey").filter(|it| it.starts_with(['/', '~']));
    let key_file = key_file.map(|it| machine.home().join(it.strip_prefix("~/").unwrap_or(it)));
    match value("gpg.format") {
        _ if !signs => "",
        Some("ssh") if key_file.is_none_or(|it| machine.ssh_agent_has(&it)) => "ssh-agent",
        Some("ssh") => "ssh",
        _ => "gpg",
    }
}
