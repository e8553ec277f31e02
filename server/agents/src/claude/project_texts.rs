//! A project's commands, skills and subagents as a plugin, for where the CLI must not load the project's own folder.
//!
//! Only their Markdown is copied. The CLI ignores the hooks and MCP servers of a plugin's subagents.

use std::path::{Path, PathBuf};

use countersign_core::limits;

use crate::Setting;

/// Starts the name of each, to the CLI.
pub const PREFIX: &str = "project:";

/// The files of the plugin at `plugin`, from the project at `origin`. There are none if it has nothing to load.
pub fn as_plugin(setting: &Setting, origin: &Path, plugin: &Path) -> Vec<(PathBuf, String)> {
    let (own, mut files) = (origin.join(".claude"), Vec::new());
    let mut unseen = Vec::from(["commands", "skills", "agents"].map(|it| own.join(it)));
    for _ in 0..limits::IMPORTS {
        let Some(path) = unseen.pop() else { break };
        unseen.extend((setting.list)(&path));
        let bytes = path.extension().filter(|it| *it == "md").and_then(|_| (setting.read)(&path));
        let (Some(bytes), Ok(relative)) = (bytes, path.strip_prefix(&own)) else { continue };
        let mut text = String::from_utf8_lossy(&bytes).into_owned();
        if relative.ends_with("SKILL.md") {
            // Commands cannot see the copy, and a skill may have scripts.
            let folder = setting.workspace.join(".claude").join(relative.with_file_name(""));
            let folder = folder.display().to_string();
            text = text.replace("${CLAUDE_SKILL_DIR}", folder.trim_end_matches('/'));
            text += &format!("\n\nThis skill's other files are in {folder}\n");
        }
        files.push((plugin.join(relative), text));
    }
    if !files.is_empty() {
        files.push((plugin.join(".claude-plugin/plugin.json"), r#"{"name":"project"}"#.into()));
    }
    files
}
