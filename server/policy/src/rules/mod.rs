//! The user's allow and deny rules. Their serialised form is stored.

pub(crate) mod matching;
pub(crate) mod plain;
mod prefix;
mod pushes;
mod suggest;

use std::fmt;
use std::path::{Path, PathBuf};

use countersign_core::any_path;
use countersign_core::destination::SOCKET_PREFIX;
use countersign_core::verdict::Decider;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::paths::{normalise, shown};
pub use pushes::may_push_shared_branch;
pub use suggest::{is_too_wide, suggest, widest};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rule {
    pub effect: Effect,
    pub pattern: Pattern,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    Allow,
    Deny,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum Pattern {
    /// A command that starts with these words, any `NAME=value` before the program included.
    Command {
        words: Vec<String>,
    },
    /// A command of these words and no more.
    ExactCommand {
        words: Vec<String>,
    },
    /// Any command that has no warning, and needs nothing beyond a sandbox that closes the network.
    Confined {},
    /// `folder` is absolute. It may also be one file.
    Edit {
        #[serde(with = "any_path")]
        folder: PathBuf,
    },
    Read {
        #[serde(with = "any_path")]
        folder: PathBuf,
    },
    /// `host` is in lower case, with its port if that is not the default. It may also be `unix:` and a socket's path.
    Fetch {
        host: String,
    },
    /// A host that commands may reach if they run this package manager.
    Registry {
        tool: String,
        host: String,
    },
    /// Lets rules cover commands on a system that cannot close the network to them.
    OpenNetwork {},
    Tool {
        name: String,
    },
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum PatternError {
    #[error("`{0}` is not a kind of rule. Use one of: {kinds}.", kinds = Pattern::KINDS.join(", "))]
    UnknownKind(String),
    #[error("The rule is empty. Say which command, folder, host or tool it is for.")]
    Empty,
    #[error("`confined` takes no pattern: it covers every command that stays in the sandbox.")]
    NeedsNoPattern,
    #[error("`confined` can only allow. To be asked again, revoke that rule.")]
    OnlyAllows,
    #[error("`{0}` has an unclosed quote. Close it, or escape it with a backslash.")]
    UnclosedQuote(String),
    #[error(
        "`{0}` is more than one plain command. Make a rule for each part, without redirections or `$`."
    )]
    Compound(String),
    #[error(
        "`{0}` has a wildcard. Leave it out: a rule already covers whatever follows its words or is in its folder."
    )]
    Wildcard(String),
    #[error("`{0}` starts with `~`, which is not expanded here. Give the full path.")]
    Tilde(String),
    #[error("`{0}` is not a host. Give a name such as `docs.example.com`.")]
    Host(String),
}

impl Rule {
    pub fn allow(pattern: Pattern) -> Self {
        Self { effect: Effect::Allow, pattern }
    }

    pub fn deny(pattern: Pattern) -> Self {
        Self { effect: Effect::Deny, pattern }
    }

    /// For a rule that a person typed.
    pub fn checked(effect: Effect, pattern: Pattern) -> Result<Self, PatternError> {
        match (effect, &pattern) {
            (Effect::Deny, Pattern::Confined {}) => Err(PatternError::OnlyAllows),
            _ => Ok(Self { effect, pattern }),
        }
    }
}

/// Whether a command was let through by `confined`, which grants it no host.
pub fn is_by_confined(by: &Decider) -> bool {
    let confined = Rule::allow(Pattern::Confined {}).to_string();
    matches!(by, Decider::Rule { rules } if rules.contains(&confined))
}

impl Pattern {
    /// What [`Pattern::parse`] accepts as a kind.
    pub const KINDS: [&str; 7] = ["command", "exact", "confined", "edit", "read", "fetch", "tool"];

    /// Reads a pattern that a person typed. A relative folder is taken from `workspace`; symlinks are left as they are.
    pub fn parse(kind: &str, text: &str, workspace: &Path) -> Result<Self, PatternError> {
        let text = text.trim();
        let pattern = match kind {
            _ if !Self::KINDS.contains(&kind) => {
                return Err(PatternError::UnknownKind(kind.to_owned()));
            }
            "confined" if text.is_empty() => Self::Confined {},
            "confined" => return Err(PatternError::NeedsNoPattern),
            _ if text.is_empty() => return Err(PatternError::Empty),
            "exact" => Self::ExactCommand { words: parse_words(text)? },
            _ if text.ends_with('*') || kind != "command" && text.contains('*') => {
                return Err(PatternError::Wildcard(text.to_owned()));
            }
            "command" => Self::Command { words: parse_words(text)? },
            _ if text.starts_with('~') => return Err(PatternError::Tilde(text.to_owned())),
            "edit" => Self::Edit { folder: normalise(&workspace.join(text)) },
            "read" => Self::Read { folder: normalise(&workspace.join(text)) },
            "fetch" if text.starts_with(SOCKET_PREFIX) => Self::Fetch { host: text.to_owned() },
            "fetch" => {
                let url =
                    if text.contains("://") { text.to_owned() } else { format!("https://{text}") };
                Self::Fetch {
                    host: host_of(&url).ok_or_else(|| PatternError::Host(text.to_owned()))?,
                }
            }
            _ => Self::Tool { name: text.to_owned() },
        };
        Ok(pattern)
    }

    /// The kind and the text from which [`Self::parse`] makes this pattern. `None` if only an approval makes it.
    pub fn typed(&self) -> Option<(&'static str, String)> {
        Some(match self {
            Self::Command { words } if words.last().is_some_and(|it| it.ends_with('*')) => {
                ("command", shlex::try_join(words.iter().map(String::as_str)).ok()?)
            }
            Self::Command { words } => ("command", join(words)),
            Self::ExactCommand { words } => ("exact", join(words)),
            Self::Confined {} => ("confined", String::new()),
            Self::Edit { folder } => ("edit", folder.to_str()?.into()),
            Self::Read { folder } => ("read", folder.to_str()?.into()),
            Self::Fetch { host } => ("fetch", host.clone()),
            Self::Tool { name } => ("tool", name.clone()),
            Self::Registry { .. } | Self::OpenNetwork {} => return None,
        })
    }

    /// Folders inside the workspace are given relative to it.
    pub fn describe(&self, workspace: &Path) -> String {
        let folder = |folder: &Path| {
            if folder == workspace {
                "the workspace".to_owned()
            } else {
                format!("`{}`", shown(folder, workspace))
            }
        };
        match self {
            Self::Command { words } => format!("command `{}`", join(words)),
            Self::ExactCommand { words } => format!("exact command `{}`", join(words)),
            Self::Confined {} => "all commands that stay in the sandbox".into(),
            Self::Edit { folder: path } => format!("edits under {}", folder(path)),
            Self::Read { folder: path } => format!("reads under {}", folder(path)),
            Self::Fetch { host } => format!("fetches from `{host}`"),
            Self::Registry { tool, host } => format!("fetches from `{host}` for {tool}"),
            Self::OpenNetwork {} => "the whole network where it cannot be closed".into(),
            Self::Tool { name } => format!("tool `{name}`"),
        }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let effect = match self.effect {
            Effect::Allow => "allow",
            Effect::Deny => "deny",
        };
        write!(f, "{effect} {}", self.pattern.describe(Path::new("")))
    }
}

fn parse_words(text: &str) -> Result<Vec<String>, PatternError> {
    let words = shlex::split(text).ok_or_else(|| PatternError::UnclosedQuote(text.to_owned()))?;
    if has_shell_syntax(text) {
        return Err(PatternError::Compound(text.to_owned()));
    }
    if words.is_empty() { Err(PatternError::Empty) } else { Ok(words) }
}

/// Whether an operator or an expansion stands outside quotes.
fn has_shell_syntax(text: &str) -> bool {
    let (mut quote, mut characters) = (None, text.chars());
    while let Some(character) = characters.next() {
        match (quote, character) {
            (None | Some('"'), '\\') => _ = characters.next(),
            (None, '\'' | '"') => quote = Some(character),
            (Some(open), _) if open == character => quote = None,
            (None, ';' | '&' | '|' | '<' | '>' | '$' | '`' | '\n') => return true,
            _ => {}
        }
    }
    false
}

fn join(words: &[String]) -> String {
    let quote = |word: &String| {
        let bare = !word.is_empty()
            && word.chars().all(|c| c.is_alphanumeric() || "-_./=:,+@%*".contains(c));
        shlex::try_quote(word).ok().filter(|_| !bare).map_or_else(|| word.clone(), String::from)
    };
    words.iter().map(quote).collect::<Vec<_>>().join(" ")
}

/// The host of a web address, in the form that a rule holds.
pub(crate) fn host_of(url: &str) -> Option<String> {
    let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    let host = url.host_str()?.trim_end_matches('.');
    Some(url.port().map_or_else(|| host.to_owned(), |port| format!("{host}:{port}")))
}
