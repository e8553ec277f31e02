//! The hooks in the user's settings, plugins, skills and subagents, and in a trusted project's.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use countersign_core::limits;
use serde_json::{Value, json};

use super::{BEFORE_TOOL, START, env_file, kinds};
use crate::Setting;
use crate::claude::launch::own_folder;
use crate::claude::plugins::{self, Plugin};
use crate::claude::{project_texts, settings_files};
use crate::hooks::{self, Configured, Entry};
use crate::own_setup::{Files, ends_in};
use crate::settings::{self, fields, text};

const NOTIFICATION: &str = "Notification";
/// The events that have no callback, or whose hook does the CLI's work or answers in the user's place.
const NOT_RUN: [&str; 6] = [
    "Elicitation",
    "ElicitationResult",
    "FileChanged",
    "Setup",
    "WorktreeCreate",
    "WorktreeRemove",
];
/// The type of a stand-in for hooks that cannot be read. As a guard that cannot run, it leaves each call to the user.
const UNREADABLE: &str = "unreadable";
const PROJECT_FOLDER: &str = "CLAUDE_PROJECT_DIR";

pub struct ClaudeHook {
    pub common: Configured,
    /// Its `if`.
    pub condition: Option<String>,
    /// For the model to judge, in place of a script.
    pub prompt: Option<String>,
    pub in_force: InForce,
    pub runs_once: bool,
}

/// When a hook is in force.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum InForce {
    Always,
    /// Once the skill or command has been used, by the name of its file or the one in its header.
    Skill([String; 2]),
    /// Within the subagent with this name.
    Subagent(String),
}

impl ClaudeHook {
    pub fn can_run(&self) -> bool {
        !NOT_RUN.contains(&&*self.common.event)
            && (self.common.script.is_ok() || self.prompt.is_some())
    }

    /// A guard that cannot run leaves its calls to the user.
    pub fn has_callback(&self) -> bool {
        self.can_run() || self.common.event == BEFORE_TOOL
    }
}

/// A `hooks` object, and where it came from.
#[derive(Clone)]
struct Source {
    hooks: Value,
    owner: &'static str,
    is_users: bool,
    plugin: Option<Plugin>,
    in_force: InForce,
}

pub fn all(setting: &Setting) -> Vec<ClaudeHook> {
    let mut files = vec![settings_files::of_user(setting)];
    let mut folders = vec![own_folder(&setting.home, &setting.environment)];
    if setting.trusts_origin {
        files.extend(settings_files::of_project(&Files::of(setting)));
        folders.extend(Some(setting.origin.join(".claude")).filter(|it| *it != folders[0]));
    }
    // A later file overrules an earlier one.
    if files.iter().rev().find_map(|it| it["disableAllHooks"].as_bool()) == Some(true) {
        return Vec::new();
    }

    let source = |place: usize, hooks: &Value| Source {
        hooks: hooks.clone(),
        owner: if place == 0 { "your" } else { "the project's" },
        is_users: place == 0,
        plugin: None,
        in_force: InForce::Always,
    };
    let mut sources =
        Vec::from_iter(files.iter().enumerate().map(|(place, it)| source(place, &it["hooks"])));
    for (place, folder) in folders.iter().enumerate() {
        sources.extend(in_headers(setting, folder, source(place, &Value::Null)));
    }
    for plugin in plugins::enabled(setting, &files, &folders) {
        let is_users = !plugin.root.starts_with(&setting.origin);
        let of_plugin = Source {
            owner: "a plugin's",
            is_users,
            plugin: Some(plugin.clone()),
            ..source(0, &Value::Null)
        };
        let configs = plugins::declared(setting, &plugin.root, "hooks", "hooks/hooks.json");
        sources.extend(configs.map(|it| Source {
            hooks: it.get("hooks").unwrap_or(&it).clone(),
            ..of_plugin.clone()
        }));
        // The CLI ignores the hooks of a plugin's subagents.
        sources.extend(
            in_headers(setting, &plugin.root, of_plugin)
                .into_iter()
                .filter(|it| matches!(it.in_force, InForce::Skill(_))),
        );
    }
    let env = files.iter().flat_map(|it| fields(&it["env"]));
    let mut variables =
        Vec::from_iter(env.filter_map(|(name, it)| Some((name.clone(), it.as_str()?.into()))));
    variables.push((PROJECT_FOLDER.into(), setting.workspace.to_string_lossy().into()));

    let (mut all, mut seen) = (Vec::new(), HashSet::new());
    for source in &sources {
        // The same hook in several files runs once.
        let is_new = |(event, matcher, entry): &Entry| {
            seen.insert((format!("{event} {matcher} {entry}"), &source.plugin, &source.in_force))
        };
        all.extend(
            hooks::entries(&source.hooks)
                .filter(is_new)
                .map(|it| configure(source, it, variables.clone())),
        );
    }
    all
}

/// The hooks in the headers of the skills, commands and subagents in `folder`.
fn in_headers(setting: &Setting, folder: &Path, like: Source) -> Vec<Source> {
    let inside = |name| (setting.list)(&folder.join(name));
    let below = |name| {
        let mut all = inside(name);
        for place in 0..limits::IMPORTS {
            let Some(path) = all.get(place) else { break };
            all.extend((setting.list)(path));
        }
        all.into_iter().filter(|it| ends_in(it, "md"))
    };
    let stem = |path: &PathBuf| path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let skills = inside("skills").into_iter().map(|it| (stem(&it), it.join("SKILL.md"), false));
    let commands = below("commands").map(|it| (stem(&it), it, false));
    let subagents = below("agents").map(|it| (stem(&it), it, true));
    let source = |(name, file, is_subagent): (String, PathBuf, bool)| {
        let header = project_texts::header(&settings::text_in(setting.read, &file))
            .filter(|it| it.contains("hooks"))?;
        let unreadable =
            json!({ BEFORE_TOOL: [{ "hooks": [{ "type": UNREADABLE, "in": name }] }] });
        let hooks = field(&header, "hooks").unwrap_or(unreadable);
        let declared = field(&header, "name").and_then(|it| Some(it.as_str()?.to_owned()));
        let declared = declared.unwrap_or_else(|| name.clone());
        let in_force = if is_subagent {
            InForce::Subagent(declared)
        } else {
            InForce::Skill([name, declared])
        };
        Some(Source { hooks, in_force, ..like.clone() })
    };
    skills.chain(commands).chain(subagents).filter_map(source).collect()
}

/// Null if the header lacks it, and `None` if it is not YAML. The CLI forgives mistakes in other fields, such as an
/// unquoted colon, so the field's own lines are then read alone.
fn field(header: &str, name: &str) -> Option<Value> {
    let read = |text: &str| Some(serde_norway::from_str::<Value>(text).ok()?[name].clone());
    read(header).or_else(|| {
        let is_start = |line: &str| line.split_once(':').is_some_and(|it| it.0 == name);
        let mut lines = header.lines().skip_while(|line| !is_start(line));
        let Some(start) = lines.next() else { return Some(Value::Null) };
        let rest = lines.take_while(|line| !line.starts_with(|it: char| it.is_alphanumeric()));
        read(&Vec::from_iter([start].into_iter().chain(rest)).join("\n"))
    })
}

fn configure(
    source: &Source,
    (mut event, matcher, entry): Entry,
    mut variables: Vec<(String, String)>,
) -> ClaudeHook {
    if let Some(Plugin { root, data }) = &source.plugin {
        let folders = [("CLAUDE_PLUGIN_ROOT", root), ("CLAUDE_PLUGIN_DATA", data)];
        variables.extend(folders.map(|(name, it)| (name.into(), it.to_string_lossy().into())));
    }
    if event == "Stop" && matches!(source.in_force, InForce::Subagent(_)) {
        event = "SubagentStop";
    }
    let (kind, mut common) =
        (text(&entry["type"]), Configured::of(source.owner, (event, matcher, entry)));
    match kind {
        "command" if entry["args"].is_array() => {
            common.script = kinds::without_shell(entry, &variables)
        }
        "http" => {
            common.script = kinds::posting(entry);
            let host = url::Url::parse(text(&entry["url"])).ok();
            common.title = hooks::title(
                source.owner,
                event,
                &format!(
                    "for `{}`",
                    host.as_ref().and_then(|it| it.host_str()).unwrap_or_default()
                ),
            );
        }
        UNREADABLE => {
            let name = format!("in `{}`, whose header is not valid YAML", text(&entry["in"]));
            common.title = hooks::title(source.owner, event, &name);
        }
        _ => {}
    }
    if event == START {
        common.script = common.script.map(|it| env_file::around(&it));
    }
    common.is_in_background |= entry["asyncRewake"] == true;
    common.only_notifies =
        event == NOTIFICATION && source.is_users && !entry.to_string().contains(PROJECT_FOLDER);
    ClaudeHook {
        common: Configured { variables, ..common },
        condition: entry["if"].as_str().map(Into::into),
        prompt: entry["prompt"].as_str().filter(|_| kind == "prompt").map(Into::into),
        in_force: source.in_force.clone(),
        runs_once: entry["once"] == true && matches!(source.in_force, InForce::Skill(_)),
    }
}
