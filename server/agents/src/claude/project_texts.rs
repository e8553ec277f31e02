//! A project's commands, skills and subagents as a plugin, for where the CLI must not load the project's own folder.
//!
//! Only their Markdown is copied. The CLI ignores the hooks and MCP servers of a plugin's subagents.

use std::path::{Path, PathBuf};

use countersign_core::limits;

use crate::Setting;

/// Starts the name of each, to the CLI.
pub const PREFIX: &str = "project:";

/// In a file's header, these keys run programs or write files.
const POWERS: [&str; 3] = ["hooks", "isolation", "memory"];
/// So does this one, which no description has a use for. The escapes could spell it.
const SERVERS: [&str; 5] = ["mcpServers", "\\x", "\\u", "\\U", "\\\n"];

/// How inline shell starts, on one line or as a block.
const INLINE_SHELL: [&str; 2] = ["!`", "```!"];

/// The YAML that a command, skill or subagent starts with.
pub fn header(text: &str) -> Option<String> {
    let text =
        text.trim_start_matches('\u{feff}').trim_start().replace("\r\n", "\n").replace('\r', "\n");
    Some(text.strip_prefix("---")?.split("\n---").next()?.into())
}

/// A "!" at the end of a word is prose.
pub fn has_inline_shell(text: &str) -> bool {
    text.contains(INLINE_SHELL[1])
        || text.split_whitespace().any(|it| it.starts_with(INLINE_SHELL[0]))
}

/// The header, if it asks for more than giving the model text.
pub fn powers(text: &str) -> Option<String> {
    let header = header(text)?;
    let mut keys = header.split(['\n', '{', ',']).filter_map(|it| Some(it.split_once(':')?.0));
    (keys.any(|key| POWERS.contains(&key.trim_matches([' ', '\t', '"', '\''])))
        || SERVERS.iter().any(|it| header.contains(it)))
    .then(|| Vec::from_iter(header.split_whitespace()).join(" "))
}

/// The files of the plugin at `plugin`. There are none if the project has nothing to load.
pub fn as_plugin(setting: &Setting, plugin: &Path) -> Vec<(PathBuf, String)> {
    let (own, mut files) = (setting.origin.join(".claude"), Vec::new());
    let mut unseen = Vec::from(["commands", "skills", "agents"].map(|it| own.join(it)));
    // In the home folder, these are the user's own, which load anyway.
    unseen.retain(|_| setting.origin != setting.home);
    for _ in 0..limits::IMPORTS {
        let Some(path) = unseen.pop() else { break };
        unseen.extend((setting.list)(&path));
        let bytes = path.extension().filter(|it| *it == "md").and_then(|_| (setting.read)(&path));
        let (Some(bytes), Ok(relative)) = (bytes, path.strip_prefix(&own)) else { continue };
        let mut text = String::from_utf8_lossy(&bytes).into_owned();
        if !setting.trusts_origin && (powers(&text).is_some() || !is_projects_own(setting, &path)) {
            continue;
        }
        if relative.ends_with("SKILL.md") {
            // Commands cannot see the copy, and a skill may have scripts.
            let folder = setting.workspace.join(".claude").join(relative.with_file_name(""));
            let folder = folder.display().to_string();
            text = text.replace("${CLAUDE_SKILL_DIR}", folder.trim_end_matches('/'));
            text += &format!("\n\nThis skill's other files are in {folder}\n");
        }
        if !setting.trusts_origin {
            text = without_imports(setting, &text);
            // With a hair space in it, the model must ask to run the command.
            if has_inline_shell(&text) {
                text = text
                    .replace(INLINE_SHELL[0], "!\u{200A}`")
                    .replace(INLINE_SHELL[1], "```\u{200A}sh");
            }
        }
        files.push((plugin.join(relative), text));
    }
    if !files.is_empty() {
        files.push((plugin.join(".claude-plugin/plugin.json"), r#"{"name":"project"}"#.into()));
    }
    files
}

/// A link could lead to any of the user's files.
fn is_projects_own(setting: &Setting, path: &Path) -> bool {
    (setting.resolve)(path).is_some_and(|real| {
        let is_withheld =
            |glob: &String| glob::Pattern::new(glob).is_ok_and(|it| it.matches_path(&real));
        real.starts_with(&setting.origin)
            && real.extension() == path.extension()
            && !setting.unreadable.iter().any(is_withheld)
    })
}

/// The CLI reads an `@path` behind the gate. With a hair space between the two, the model must ask for the file.
pub fn without_imports(setting: &Setting, text: &str) -> String {
    let mut parts = text.split('@');
    let mut quiet = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let word = part.split(char::is_whitespace).next().unwrap_or_default();
        let name = word
            .strip_suffix('.')
            .unwrap_or(word)
            .trim_end_matches([',', ';', ')', '`', '"', '\'']);
        // A package's name, such as `@types/node`, must stay as it is.
        let is_no_file = name.starts_with(|it: char| it.is_ascii_alphabetic())
            && name.chars().all(|it| it.is_ascii_alphanumeric() || "/-_".contains(it))
            && name
                .split('/')
                .next()
                .is_some_and(|first| (setting.resolve)(&setting.workspace.join(first)).is_none());
        // A placeholder such as `$ARGUMENTS` may come to nothing.
        let before =
            quiet.trim_end_matches(|it: char| it.is_ascii_alphanumeric() || "_-.".contains(it));
        let is_inside_a_word = quiet.ends_with(|it: char| it.is_ascii_alphanumeric())
            && before
                .chars()
                .next_back()
                .is_none_or(|it| it.is_whitespace() || "`\"'(</".contains(it));
        quiet += if is_no_file || is_inside_a_word { "@" } else { "@\u{200A}" };
        quiet += part;
    }
    quiet
}
