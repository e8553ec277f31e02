//! Finds the user's logins on this machine.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use countersign_core::logins::{LOGINS, Login, Logins};

use crate::file_facts;

/// A shorter value, such as `1`, is no token, and would match by chance.
const SHORTEST_TOKEN: usize = 8;
/// Where these folders of the home are, when their variable is set.
const MOVABLE: [(&str, &str); 3] = [
    (".config", "XDG_CONFIG_HOME"),
    (".cache", "XDG_CACHE_HOME"),
    (".local/share", "XDG_DATA_HOME"),
];

type Variable = (OsString, OsString);

/// What says where logins are.
#[derive(Clone, Copy)]
pub struct Whereabouts<'a> {
    pub home: &'a Path,
    pub workspace: &'a Path,
    pub env: &'a [Variable],
}

impl Whereabouts<'_> {
    /// The login's files, folders and sockets that exist.
    pub fn places(&self, login: &Login) -> Vec<PathBuf> {
        let mut places = self.possible_places(login);
        places.retain(|place| place.exists() && !self.workspace.starts_with(place));
        places.retain(|place| login.name != "npm" || holds_npm_token(place));
        places.dedup();
        places
    }

    /// Whether or not anything is there.
    pub(crate) fn possible_places(&self, login: &Login) -> Vec<PathBuf> {
        let mut places = Vec::new();
        for place in login.places.split_whitespace() {
            let Some(place) = place.strip_prefix('$') else {
                places.push(self.home.join(place));
                places.extend(MOVABLE.iter().flat_map(|(usual, variable)| {
                    let rest = Path::new(place).strip_prefix(usual).ok();
                    self.paths_in(variable).filter_map(move |folder| Some(folder.join(rest?)))
                }));
                continue;
            };
            let (variable, rest) = place.split_once('/').unwrap_or((place, ""));
            let paths = self.paths_in(variable);
            places.extend(
                paths.map(|it| it.components().chain(Path::new(rest).components()).collect()),
            );
        }
        places
    }

    /// Whether the user has this login at all.
    pub fn has(&self, login: &Login) -> bool {
        self.tokens(login).next().is_some() || !self.places(login).is_empty()
    }

    /// Whether `gh` is logged in, and keeps its token in the keyring.
    pub fn gh_uses_keyring(&self, gh: &Login) -> bool {
        let hosts = self
            .places(gh)
            .into_iter()
            .filter_map(|it| file_facts::contents(&it.join("hosts.yml")));
        let hosts: String = hosts.map(|it| String::from_utf8_lossy(&it).into_owned()).collect();
        hosts.contains("github.com")
            && !hosts.contains("oauth_token")
            && self.tokens(gh).next().is_none()
    }

    /// The text of the login's `config` files.
    pub fn settings(&self, login: &Login) -> String {
        let files = self.places(login).into_iter();
        let texts = files.filter_map(|it| {
            file_facts::contents(&if it.is_dir() { it.join("config") } else { it })
        });
        texts.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).collect()
    }

    /// Empties each variable that has the token of a login that is not `lent`. One that was missing would stop some tools
    /// from reading settings that name it.
    pub(crate) fn emptied(&self, lent: &Logins) -> Vec<Variable> {
        let is_lent = |name: &OsStr| lent.iter().any(|it| it.has_variable(&name.to_string_lossy()));
        let hidden = LOGINS.iter().filter(|login| !lent.contains(login));
        let tokens: Vec<&Variable> = hidden.flat_map(|login| self.tokens(login)).collect();
        let holds_token = |(name, value): &&Variable| {
            tokens.iter().any(|(own, token)| {
                let is_inside =
                    || value.as_bytes().windows(token.len()).any(|it| it == token.as_bytes());
                name == own || token.len() >= SHORTEST_TOKEN && !is_lent(name) && is_inside()
            })
        };
        self.env
            .iter()
            .filter(holds_token)
            .map(|(name, _)| (name.clone(), OsString::new()))
            .collect()
    }

    fn tokens(&self, login: &Login) -> impl Iterator<Item = &Variable> {
        let is_token = |(name, value): &&Variable| {
            !value.is_empty() && login.has_variable(&name.to_string_lossy())
        };
        self.env.iter().filter(is_token)
    }

    /// A path in the project is the project's own, and one that holds the home is more than a login.
    fn paths_in(&self, variable: &str) -> impl Iterator<Item = PathBuf> {
        let values = self.env.iter().filter(move |(name, _)| name == variable);
        values.flat_map(|(_, value)| std::env::split_paths(value)).filter(|path| {
            let is_projects =
                path.starts_with(self.workspace) && !self.home.starts_with(self.workspace);
            path.is_absolute()
                && !is_projects
                && !path.starts_with("/dev")
                && !self.home.starts_with(path)
        })
    }
}

/// Most people's `.npmrc` has only settings.
fn holds_npm_token(file: &Path) -> bool {
    let text =
        String::from_utf8_lossy(&file_facts::contents(file).unwrap_or_default()).into_owned();
    ["_auth", "_password"].iter().any(|key| text.contains(key))
}
