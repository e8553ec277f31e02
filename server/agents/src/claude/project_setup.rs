//! What trusting a project would let Claude Code run or obey.

use std::path::Path;

use countersign_core::limits;
use serde_json::Value;

use super::{project_texts, settings_files};
use crate::own_setup::{Files, ProjectSetup, ends_in};
use crate::settings::fields;

pub const WITH_TRUST: &str = "With trust, Claude Code also runs `git status` with this repository's settings, your plugins' language servers start, \
    and your own MCP servers start in the project. All of that can run the project's code outside the sandbox. \
    An `@path` in one of its commands or skills reads that file unasked.";

/// The settings that trust changes nothing about.
const UNAFFECTED: [&str; 2] = ["$schema", "permissions"];
/// A hook that kept a log or its state among its scripts would otherwise end its own trust.
const OUTPUTS: &str = "log jsonl json txt db lock pid pyc";
const PLUGIN_FILES: [&str; 4] =
    [".claude-plugin/plugin.json", ".mcp.json", ".lsp.json", "hooks/hooks.json"];

pub fn read(files: &Files) -> ProjectSetup {
    let (mut setup, read) = (ProjectSetup::default(), files.read);
    let add_settings = |setup: &mut ProjectSetup, folder: &Path, settings: Value| {
        for (key, value) in fields(&settings).filter(|it| !UNAFFECTED.contains(&it.0.as_str())) {
            setup.add_setting((folder, read), key, value);
        }
    };
    if let Some(main) = settings_files::repository(files).filter(|it| !files.root.starts_with(it)) {
        add_settings(&mut setup, files.root, files.json(&main.join(settings_files::LOCAL)));
    }
    // What is in the home folder is the user's own.
    for folder in files.root.ancestors().filter(|it| !files.home.starts_with(it)) {
        for settings in settings_files::in_folder(read, folder) {
            add_settings(&mut setup, folder, settings);
        }
        setup.add_setting(
            (folder, read),
            "mcpServers",
            &files.json(&folder.join(".mcp.json"))["mcpServers"],
        );
        let mut unseen = Vec::from(
            ["hooks", "commands", "skills", "agents"].map(|it| folder.join(".claude").join(it)),
        );
        for _ in 0..limits::IMPORTS {
            let Some(path) = unseen.pop() else { break };
            let mut inside = (files.list)(&path);
            inside.sort();
            unseen.extend(inside);
            add_file(&mut setup, path.strip_prefix(folder).unwrap_or(&path), || read(&path));
        }
        if !unseen.is_empty() {
            setup.add(
                ".claude",
                [format!("Whatever is in `.claude` past its first {} files.", limits::IMPORTS)],
                b"",
            );
        }
    }
    setup
}

fn add_file(setup: &mut ProjectSetup, path: &Path, read: impl FnOnce() -> Option<Vec<u8>>) {
    let (name, is_markdown) = (path.display(), ends_in(path, "md"));
    let is_script = path.starts_with(".claude/hooks") && !ends_in(path, OUTPUTS);
    let is_config = PLUGIN_FILES.iter().any(|it| path.ends_with(it));
    let Some(bytes) = (is_script || is_config || is_markdown).then(read).flatten() else { return };
    let content = String::from_utf8_lossy(&bytes);
    let item = match () {
        () if is_config => {
            Some(format!("A plugin, with `{name}`: {}", crate::settings::parse(&content)))
        }
        () if is_script => None,
        () => project_texts::powers(&content)
            .map(|it| format!("`{name}`, which is more than text: {it}")),
    };
    let has_shell = !is_script && project_texts::has_inline_shell(&content);
    let shell = has_shell
        .then(|| format!("The inline shell in `{name}`, which needs approval like any command."));
    // With trust, an `@path` reads a file unasked.
    if item.is_some() || is_script || has_shell || content.contains('@') {
        setup.add(
            path.display(),
            item.into_iter().chain(shell),
            &[path.as_os_str().as_encoded_bytes(), b"\0", &bytes].concat(),
        );
    }
}
