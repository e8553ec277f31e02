//! The hooks in the user's settings and plugins, and in a trusted project's.

use std::path::PathBuf;
use std::time::Duration;

use countersign_core::{limits, visible};
use serde_json::Value;

use super::{ASKING, BEFORE_TOOL, PROMPT, START};
use crate::Setting;
use crate::claude::plugins::{self, Plugin};
use crate::claude::settings_files;
use crate::settings::{fields, list, text};

const NOTIFICATION: &str = "Notification";
const EVENTS: [&str; 11] = [
    START,
    PROMPT,
    BEFORE_TOOL,
    ASKING,
    "PostToolUse",
    "PostToolUseFailure",
    NOTIFICATION,
    "SubagentStart",
    "SubagentStop",
    "PreCompact",
    "Stop",
];
const PROJECT_FOLDER: &str = "CLAUDE_PROJECT_DIR";

pub struct Configured {
    pub event: String,
    pub matcher: String,
    /// Its `if`.
    pub condition: Option<String>,
    /// Names it inside a sentence.
    pub title: String,
    /// `Err` says why it cannot be run.
    pub script: Result<String, String>,
    pub variables: Vec<(String, String)>,
    pub home: PathBuf,
    pub patience: Duration,
    pub is_in_background: bool,
    pub only_notifies: bool,
}

impl Configured {
    pub fn has_callback(&self) -> bool {
        EVENTS.contains(&&*self.event) && (self.script.is_ok() || self.event == BEFORE_TOOL)
    }
}

/// A `hooks` object, and where it came from.
struct Source {
    hooks: Value,
    owner: &'static str,
    is_users: bool,
    plugin: Option<Plugin>,
}

pub fn all(setting: &Setting) -> Vec<Configured> {
    let mut files = vec![settings_files::of_user(setting)];
    if setting.trusts_origin {
        files.extend(settings_files::of_project(setting.read, &setting.origin));
    }
    // A later file overrules an earlier one.
    if files.iter().rev().find_map(|it| it["disableAllHooks"].as_bool()) == Some(true) {
        return Vec::new();
    }

    let mut sources = Vec::from_iter(files.iter().enumerate().map(|(place, file)| Source {
        hooks: file["hooks"].clone(),
        owner: if place == 0 { "your" } else { "the project's" },
        is_users: place == 0,
        plugin: None,
    }));
    for plugin in plugins::enabled(setting, &files) {
        sources.extend(plugins::declared(setting, &plugin.root, "hooks", "hooks/hooks.json").map(
            |config| Source {
                hooks: config.get("hooks").unwrap_or(&config).clone(),
                owner: "a plugin's",
                is_users: !plugin.root.starts_with(&setting.origin),
                plugin: Some(plugin.clone()),
            },
        ));
    }
    let env = files.iter().flat_map(|it| fields(&it["env"]));
    let mut variables =
        Vec::from_iter(env.filter_map(|(name, it)| Some((name.clone(), it.as_str()?.into()))));
    variables.push((PROJECT_FOLDER.into(), setting.workspace.to_string_lossy().into()));

    let (mut all, mut seen) = (Vec::new(), std::collections::HashSet::new());
    for source in &sources {
        for (event, groups) in fields(&source.hooks) {
            for group in list(groups) {
                // The same hook in several files runs once.
                let matcher = text(&group["matcher"]);
                let is_new =
                    |it: &&Value| seen.insert((event, matcher, it.to_string(), &source.plugin));
                let entries = list(&group["hooks"]).iter().filter(is_new);
                all.extend(
                    entries.map(|it| {
                        configure(setting, source, (event, matcher), it, variables.clone())
                    }),
                );
            }
        }
    }
    all
}

fn configure(
    setting: &Setting,
    source: &Source,
    (event, matcher): (&str, &str),
    entry: &Value,
    mut variables: Vec<(String, String)>,
) -> Configured {
    if let Some(Plugin { root, data }) = &source.plugin {
        let folders = [("CLAUDE_PLUGIN_ROOT", root), ("CLAUDE_PLUGIN_DATA", data)];
        variables.extend(folders.map(|(name, it)| (name.into(), it.to_string_lossy().into())));
    }
    let (kind, command) = (text(&entry["type"]), text(&entry["command"]));
    let script = match entry["args"].as_array() {
        _ if kind != "command" || command.is_empty() => {
            Err("Countersign runs only commands".into())
        }
        Some(arguments) => {
            without_shell([command].into_iter().chain(arguments.iter().map(text)), &variables)
        }
        None => Ok(command.into()),
    };
    let name = match &script {
        Ok(script) => format!("`{}`", visible::headline(script, 80)),
        Err(_) => format!("of type `{}`", visible::headline(kind, 20)),
    };
    let seconds = entry["timeout"].as_f64().and_then(|it| Duration::try_from_secs_f64(it).ok());
    Configured {
        event: event.into(),
        matcher: matcher.into(),
        condition: entry["if"].as_str().map(Into::into),
        title: format!("{} {} hook {name}", source.owner, visible::headline(event, 40)),
        script,
        variables,
        home: setting.home.clone(),
        patience: seconds.filter(|it| !it.is_zero()).unwrap_or(limits::HOOK_TIME),
        is_in_background: entry["async"] == true || entry["asyncRewake"] == true,
        only_notifies: event == NOTIFICATION
            && source.is_users
            && !entry.to_string().contains(PROJECT_FOLDER),
    }
}

/// A hook with `args` is a program and its arguments, in which only the CLI's own placeholders are filled in.
fn without_shell<'a>(
    words: impl Iterator<Item = &'a str>,
    variables: &[(String, String)],
) -> Result<String, String> {
    let own = || variables.iter().filter(|(name, _)| name.starts_with("CLAUDE_"));
    let fill = |word: &str| {
        own().fold(word.to_owned(), |word, (name, value)| {
            word.replace(&format!("${{{name}}}"), value)
        })
    };
    let words = Vec::from_iter(words.map(fill));
    shlex::try_join(words.iter().map(String::as_str)).map_err(|_| "it holds a NUL character".into())
}
