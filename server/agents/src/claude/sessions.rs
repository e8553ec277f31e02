//! Claude Code's session files. Their records form a tree, as a rewind starts a new branch.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::launch::own_folder;
use super::{tools, wire};
use crate::sessions::{Heading, Records, Sessions, Step};
use crate::settings::{list, text};
use crate::{Environment, ListFolder};

pub const SESSIONS: Sessions = Sessions { files, heading, steps, resume: "--resume" };

/// A longer folder name is cut here, and gets a hash.
const NAME_CHARACTERS: usize = 200;

fn files(
    (root, home): (&Path, &Path),
    environment: &Environment,
    paths_in: ListFolder,
) -> Vec<PathBuf> {
    let plain =
        |unit| char::from_u32(u32::from(unit)).filter(char::is_ascii_alphanumeric).unwrap_or('-');
    let name = String::from_iter(root.to_string_lossy().encode_utf16().map(plain));
    let is_its = |folder: &PathBuf| {
        let found = folder.file_name().unwrap_or_default().to_string_lossy();
        found == name || name.get(..NAME_CHARACTERS).is_some_and(|it| found.starts_with(it))
    };
    let folders =
        paths_in(&own_folder(home, environment).join("projects")).into_iter().filter(is_its);
    folders.flat_map(|it| paths_in(&it)).collect()
}

fn heading(mut records: Records, root: &Path) -> Option<Heading> {
    let (record, first_prompt) =
        (&mut records).find_map(|it| prompt(&it).map(|text| (it, text)))?;
    // Countersign marks each prompt but a slash command as one that is not to be expanded. In the copy that a rewind
    // makes of a terminal's session, only later prompts have the mark.
    let is_marked = |record: &Value| record["queueSkipSlashCommands"] == true;
    let is_ours = text(&record["entrypoint"]).starts_with("sdk")
        && (is_marked(&record)
            || first_prompt.starts_with('/')
            || (&mut records).any(|it| is_marked(&it)));
    (!is_ours && Path::new(text(&record["cwd"])).starts_with(root))
        .then(|| Heading { token: text(&record["sessionId"]).into(), first_prompt })
}

/// What the user typed, if the record is that.
fn prompt(record: &Value) -> Option<String> {
    let is_the_clis =
        ["isMeta", "isSidechain", "isCompactSummary"].iter().any(|it| record[it] == true);
    if record["type"] != "user" || is_the_clis {
        return None;
    }
    let typed = wire::content_text(Some(record["message"]["content"].clone()));
    let inside = |tag: &str| {
        Some(typed.split_once(&format!("<{tag}>"))?.1.split_once(&format!("</{tag}>"))?.0)
    };
    // What was attached to a command comes ahead of it.
    let last_block = list(&record["message"]["content"]).last().map(|it| text(&it["text"]));
    if last_block.unwrap_or(&typed).starts_with("<command-") {
        return Some(
            format!("{} {}", inside("command-name")?, inside("command-args").unwrap_or_default())
                .trim()
                .into(),
        );
    }
    let is_notice = ["<local-command-", "<task-notification>", "<bash-std", "[Request interrupted"]
        .iter()
        .any(|it| typed.starts_with(it));
    (!is_notice && !typed.is_empty()).then_some(typed)
}

fn steps(records: Records) -> Vec<Step> {
    let (mut tree, mut leaf) = (HashMap::new(), None);
    // Each block of a message has a record, and those of parallel calls branch apart. So all count as the first's.
    let mut first_records = HashMap::new();
    for record in records.filter(|it| it["isSidechain"] != true) {
        let Some(id) = record["uuid"].as_str().map(String::from) else { continue };
        // Compacting starts a new tree, which names the end of the old one.
        let parent = record["parentUuid"]
            .as_str()
            .or(record["logicalParentUuid"].as_str())
            .map(String::from);
        let mut steps = Vec::from_iter(prompt(&record).map(Step::Prompt));
        for block in
            list(&record["message"]["content"]).iter().filter(|_| record["type"] == "assistant")
        {
            steps.extend(match text(&block["type"]) {
                "text" => Some(Step::Text(text(&block["text"]).into())),
                "tool_use" => Some(Step::Call(format!(
                    "{} {}",
                    text(&block["name"]),
                    tools::subject(&block["input"])
                ))),
                _ => None,
            });
        }
        let first = record["message"]["id"]
            .as_str()
            .map(|it| first_records.entry(it.to_owned()).or_insert(id.clone()));
        if let Some((_, earlier)) = first.and_then(|it| tree.get_mut(it)) {
            Vec::append(earlier, &mut steps);
        }
        if record["type"] == "user" || record["type"] == "assistant" {
            steps.push(Step::Reached(id.clone()));
            leaf = Some(id.clone());
        }
        tree.insert(id, (parent, steps));
    }
    let mut backwards = Vec::new();
    while let Some((parent, steps)) = leaf.and_then(|it| tree.remove(&it)) {
        backwards.extend(steps.into_iter().rev());
        leaf = parent;
    }
    backwards.reverse();
    backwards
}
