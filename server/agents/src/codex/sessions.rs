//! Codex's session files, which are kept by date for all projects together.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::launch::own_folder;
use crate::sessions::{Heading, Records, Sessions, Step};
use crate::settings::{list, text};
use crate::{Environment, ListFolder};

pub const SESSIONS: Sessions = Sessions { files, heading, steps, resume: "resume" };

fn files(
    (_, home): (&Path, &Path),
    environment: &Environment,
    paths_in: ListFolder,
) -> Vec<PathBuf> {
    let inside = |folders: Vec<PathBuf>, _| folders.iter().flat_map(|it| paths_in(it)).collect();
    ["years", "months", "days", "files"]
        .iter()
        .fold(vec![own_folder(home, environment).join("sessions")], inside)
}

fn heading(mut records: Records, root: &Path) -> Option<Heading> {
    let about = records.next()?["payload"].take();
    // The copy that a rewind makes keeps its originator. Codex calls any client of its server `vscode`.
    let is_ours = about["originator"] == "countersign"
        || about["source"] == "vscode" && about["forked_from_id"].is_string();
    // A subagent's source names its parent.
    if Path::new(text(&about["cwd"])) != root || is_ours || !about["source"].is_string() {
        return None;
    }
    let first_prompt = (&mut records)
        .find_map(|it| if let Step::Prompt(text) = step(&it)? { Some(text) } else { None })?;
    Some(Heading { token: text(&about["id"]).into(), first_prompt })
}

fn steps(records: Records) -> Vec<Step> {
    records.filter_map(|it| step(&it)).collect()
}

fn step(record: &Value) -> Option<Step> {
    let event = Some(&record["payload"]).filter(|_| record["type"] == "event_msg")?;
    let item = &event["item"];
    let said = || match event["message"].as_str() {
        Some(message) => message.into(),
        None => Vec::from_iter(list(&item["content"]).iter().filter_map(|it| it["text"].as_str()))
            .join("\n"),
    };
    Some(match (text(&event["type"]), text(&item["type"])) {
        ("user_message", _) | ("item_completed", "UserMessage") => Step::Prompt(said()),
        ("agent_message", _) | ("item_completed", "AgentMessage") => Step::Text(said()),
        ("task_complete", _) => Step::Reached(event["turn_id"].as_str()?.into()),
        ("item_completed", "CommandExecution") => {
            Step::Call(format!("Run {}", text(list(&item["command"]).last()?)))
        }
        ("item_completed", "FileChange") => Step::Call(format!(
            "Edit {}",
            Vec::from_iter(item["changes"].as_object()?.keys().cloned()).join(", ")
        )),
        _ => return None,
    })
}
