//! The host that SSH connects to, going by the user's `~/.ssh/config`.

use std::path::{Path, PathBuf};

use url::Url;

use super::{Machine, hosts};

/// Of `Include` files, and of hosts that are reached by way of one another.
const DEPTH: usize = 3;

/// The first value that the settings give, as SSH takes it.
#[derive(Default)]
struct Found {
    name: Option<String>,
    port: Option<u16>,
    jumps: Option<String>,
}

/// For `ssh://host/path`, `user@host:path` or `host`.
pub(super) fn host(target: &str, port: Option<u16>, machine: &impl Machine) -> Option<String> {
    resolve(target, port, machine, DEPTH)
}

/// For a list such as `user@gate:2222,inner`.
pub(super) fn first_jump(jumps: &str, machine: &impl Machine) -> Option<String> {
    host(&url_of_first(jumps), None, machine)
}

fn url_of_first(jumps: &str) -> String {
    format!("ssh://{}", jumps.split(',').next().unwrap_or(jumps).trim_start_matches("ssh://"))
}

fn resolve(
    target: &str,
    port: Option<u16>,
    machine: &impl Machine,
    depth: usize,
) -> Option<String> {
    let url = target.contains("://").then(|| Url::parse(target).ok()).flatten();
    let (alias, port) = match &url {
        Some(url) => (url.host_str()?, url.port().or(port)),
        None => (target.split(':').next()?.rsplit('@').next()?, port),
    };
    let mut found = Found { port, ..Found::default() };
    found.read(&machine.home().join(".ssh/config"), alias, machine, DEPTH);
    if let Some(jumps) = found.jumps.filter(|it| it != "none") {
        return resolve(&url_of_first(&jumps), None, machine, depth.checked_sub(1)?);
    }
    let name = found.name.as_deref().unwrap_or(alias).replace("%h", alias);
    hosts::plain(&name, found.port.unwrap_or(22))
}

impl Found {
    fn read(&mut self, file: &Path, alias: &str, machine: &impl Machine, depth: usize) {
        let mut applies = true;
        for line in machine.text(file).lines() {
            let mut words = line.split([' ', '\t', '=', '"']).filter(|it| !it.is_empty());
            match words.next().unwrap_or_default().to_ascii_lowercase().as_str() {
                "host" => {
                    let mut excepted = words.clone().filter_map(|it| it.strip_prefix('!'));
                    let is_it = |pattern| matches(pattern, alias);
                    applies = words.any(is_it) && !excepted.any(is_it);
                }
                "match" => applies = words.eq(["all"]),
                _ if !applies => {}
                "hostname" => self.name = self.name.take().or(words.next().map(Into::into)),
                "port" => self.port = self.port.or_else(|| words.next()?.parse().ok()),
                "proxyjump" => self.jumps = self.jumps.take().or(words.next().map(Into::into)),
                "include" if depth > 0 => {
                    for file in words.flat_map(|pattern| included(pattern, machine)) {
                        self.read(&file, alias, machine, depth - 1);
                    }
                }
                _ => {}
            }
        }
    }
}

/// Only the last part of `pattern` may have wildcards.
fn included(pattern: &str, machine: &impl Machine) -> Vec<PathBuf> {
    let path = match pattern.strip_prefix("~/") {
        Some(rest) => machine.home().join(rest),
        None => machine.home().join(".ssh").join(pattern),
    };
    let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let mut files = path.parent().map(|folder| machine.paths_in(folder)).unwrap_or_default();
    files.retain(|file| matches(&name(&path), &name(file)));
    files.sort();
    files
}

fn matches(pattern: &str, name: &str) -> bool {
    glob::Pattern::new(pattern).is_ok_and(|it| it.matches(name))
}
