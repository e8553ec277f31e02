//! What trusting a project would let Claude Code run or obey, for the user to read first.

use std::path::{Path, PathBuf};

use countersign_core::change::Digest;
use countersign_core::limits;
use serde_json::Value;

use super::project_texts;
use crate::settings::{fields, in_file, list, text};

/// The settings that trust changes nothing about.
const UNAFFECTED: [&str; 2] = ["$schema", "permissions"];

#[derive(Default)]
pub struct ProjectSetup {
    /// One sentence for each thing. With none, there is nothing to trust.
    pub items: Vec<String>,
    /// Of all that the sentences stand for.
    digests: Vec<String>,
}

impl ProjectSetup {
    pub fn of(
        (root, home): (&Path, &Path),
        read: fn(&Path) -> Option<Vec<u8>>,
        paths_in: fn(&Path) -> Vec<PathBuf>,
    ) -> Self {
        let mut setup = Self::default();
        // What is in the home folder is the user's own.
        for folder in root.ancestors().filter(|it| !home.starts_with(it)) {
            for name in ["settings.json", "settings.local.json"] {
                let settings = in_file(read, &folder.join(".claude").join(name));
                for (key, value) in
                    fields(&settings).filter(|it| !UNAFFECTED.contains(&it.0.as_str()))
                {
                    setup.add(describe_setting(key, value), format!("{key}{value}").as_bytes());
                }
            }
            for (name, server) in fields(&in_file(read, &folder.join(".mcp.json"))["mcpServers"]) {
                setup.add(describe_server(name, server), server.to_string().as_bytes());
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

    fn add_file(&mut self, path: &Path, read: impl FnOnce() -> Option<Vec<u8>>) {
        let (name, extension) = (path.display(), path.extension().unwrap_or_default());
        let is_of_hooks = path.iter().any(|it| it == "hooks");
        let is_config = [".claude-plugin/plugin.json", ".mcp.json", ".lsp.json"]
            .iter()
            .any(|it| path.ends_with(it));
        let Some(bytes) = (is_of_hooks || is_config || extension == "md").then(read).flatten()
        else {
            return;
        };
        let content = String::from_utf8_lossy(&bytes);
        if is_config {
            let config = crate::settings::parse(&content);
            self.add([format!("A plugin, with `{name}`: {config}")], &bytes);
        } else if is_of_hooks {
            self.add([], &bytes);
        } else if let Some(header) = project_texts::powers(&content) {
            self.add([format!("`{name}`, which is more than text: {header}")], &bytes);
        }
    }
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
