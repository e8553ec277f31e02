//! What trusting a project would let Claude Code run or obey, for the user to read first.

use std::path::Path;

use countersign_core::change::Digest;
use countersign_core::limits;
use serde_json::Value;

use super::{project_texts, settings_files};
use crate::settings::{fields, in_file, list, text};
use crate::{ListFolder, ReadFile};

/// The settings that trust changes nothing about.
const UNAFFECTED: [&str; 2] = ["$schema", "permissions"];

const SCRIPTS: &str = "sh bash zsh py js cjs mjs ts mts rb pl php lua jar";
/// A hook that kept a log or its state among its scripts would otherwise end its own trust.
const OUTPUTS: &str = "log jsonl json txt db lock pid pyc";
const PLUGIN_FILES: [&str; 4] =
    [".claude-plugin/plugin.json", ".mcp.json", ".lsp.json", "hooks/hooks.json"];

#[derive(Default)]
pub struct ProjectSetup {
    /// One sentence for each thing. With none, there is nothing to trust.
    pub items: Vec<String>,
    /// Of all that the sentences stand for.
    digests: Vec<String>,
}

impl ProjectSetup {
    pub fn of((root, home): (&Path, &Path), read: ReadFile, paths_in: ListFolder) -> Self {
        let mut setup = Self::default();
        // What is in the home folder is the user's own.
        for folder in root.ancestors().filter(|it| !home.starts_with(it)) {
            for settings in settings_files::of_project(read, folder) {
                for (key, value) in
                    fields(&settings).filter(|it| !UNAFFECTED.contains(&it.0.as_str()))
                {
                    setup.add(describe_setting(key, value), format!("{key}{value}").as_bytes());
                    setup.add_scripts(folder, value, read);
                }
            }
            for (name, server) in fields(&in_file(read, &folder.join(".mcp.json"))["mcpServers"]) {
                setup.add(describe_server(name, server), server.to_string().as_bytes());
                setup.add_scripts(folder, server, read);
            }
            let mut unseen = Vec::from(
                ["hooks", "commands", "skills", "agents"].map(|it| folder.join(".claude").join(it)),
            );
            for _ in 0..limits::IMPORTS {
                let Some(path) = unseen.pop() else { break };
                let mut inside = paths_in(&path);
                inside.sort();
                unseen.extend(inside);
                setup.add_file(path.strip_prefix(folder).unwrap_or(&path), || read(&path));
            }
            if !unseen.is_empty() {
                setup.add(
                    [format!("Whatever is in `.claude` past its first {} files.", limits::IMPORTS)],
                    b"",
                );
            }
        }
        setup
    }

    /// It changes when any of those things does.
    pub fn digest(&self) -> String {
        Digest::of(format!("{:?}{:?}", self.items, self.digests).as_bytes()).to_string()
    }

    fn add(&mut self, items: impl IntoIterator<Item = String>, content: &[u8]) {
        self.items.extend(items);
        self.digests.push(Digest::of(content).to_string());
    }

    /// The project's scripts that a command line in `value` names.
    fn add_scripts(&mut self, folder: &Path, value: &Value, read: ReadFile) {
        let text = value.to_string().replace("\\\"", "");
        for word in text.split(|it: char| it.is_whitespace() || "\"';&|()=".contains(it)) {
            let relative = word
                .split_once("CLAUDE_PROJECT_DIR")
                .map_or(word, |it| it.1.trim_start_matches(['}', '/']));
            let path = folder.join(relative);
            let bytes = path.starts_with(folder).then(|| read(&path)).flatten();
            // A server may also be given a file to keep its data in.
            let is_script = |bytes: &Vec<u8>| bytes.starts_with(b"#!") || ends_in(&path, SCRIPTS);
            bytes.filter(is_script).inspect(|bytes| self.add([], bytes));
        }
    }

    fn add_file(&mut self, path: &Path, read: impl FnOnce() -> Option<Vec<u8>>) {
        let (name, is_markdown) = (path.display(), path.extension().is_some_and(|it| it == "md"));
        let is_script = path.starts_with(".claude/hooks") && !ends_in(path, OUTPUTS);
        let is_config = PLUGIN_FILES.iter().any(|it| path.ends_with(it));
        let Some(bytes) = (is_script || is_config || is_markdown).then(read).flatten() else {
            return;
        };
        let content = String::from_utf8_lossy(&bytes);
        let item = match is_config {
            true => Some(format!("A plugin, with `{name}`: {}", crate::settings::parse(&content))),
            false => project_texts::powers(&content)
                .filter(|_| !is_script)
                .map(|it| format!("`{name}`, which is more than text: {it}")),
        };
        // With trust, an `@path` reads a file unasked.
        if item.is_some() || is_script || content.contains('@') {
            self.add(item, &[path.as_os_str().as_encoded_bytes(), b"\0", &bytes].concat());
        }
    }
}

fn ends_in(path: &Path, extensions: &str) -> bool {
    path.extension().is_some_and(|it| extensions.split(' ').any(|known| it == known))
}

fn describe_setting(key: &str, value: &Value) -> Vec<String> {
    match key {
        "hooks" => fields(value)
            .flat_map(|(event, groups)| {
                let hooks = list(groups).iter().flat_map(|it| list(&it["hooks"]));
                hooks.map(move |hook| {
                    format!("A {event} hook, in the sandbox: {}", command_line(hook))
                })
            })
            .collect(),
        "env" => fields(value)
            .map(|it| format!("A variable for the agent: {}", assignment(it)))
            .collect(),
        _ => vec![format!("The setting `{key}`: {value}")],
    }
}

fn describe_server(name: &str, server: &Value) -> Vec<String> {
    let variables = fields(&server["env"]).map(|it| format!(", with {}", assignment(it)));
    let helper = server["headersHelper"].as_str().map(|it| format!(", which runs {it}"));
    let others = variables.chain(helper).collect::<String>();
    vec![format!("The MCP server `{name}`, outside the sandbox: {}{others}", command_line(server))]
}

/// The user's own local settings may hold keys.
fn assignment((name, value): (&String, &Value)) -> String {
    let is_key = ["KEY", "TOKEN", "SECRET", "PASSWORD"].iter().any(|it| name.ends_with(it));
    if is_key { name.clone() } else { format!("{name}={value}") }
}

fn command_line(entry: &Value) -> String {
    let words = [&entry["command"]]
        .into_iter()
        .chain(list(&entry["args"]))
        .chain([&entry["url"], &entry["prompt"]]);
    Vec::from_iter(words.map(text).filter(|it| !it.is_empty())).join(" ")
}
