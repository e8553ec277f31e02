//! What each of Claude Code's tools does, in the gate's terms. A tool that is not listed here asks.

use std::path::{Path, PathBuf};

use countersign_core::action::{Action, Mode, ReadExtent};
use serde_json::{Value, json};

use super::edits::{Overwrite, Replace};
use super::notebook::CellEdit;
use super::{editor_tools, launch};
use crate::json::{list, question};
use crate::{Call, Rewrite, Setting, paths};

/// Tools that touch nothing but the conversation itself. Whatever they lead to meets the gate in turn.
const BOOKKEEPING: &[&str] = &[
    "Agent",
    "EnterPlanMode",
    "ListAgents",
    "ReportFindings",
    "Skill",
    "Task",
    "TaskCreate",
    "TaskGet",
    "TaskList",
    "TaskOutput",
    "TaskStop",
    "TaskUpdate",
    "TodoWrite",
    "ToolSearch",
];
const READ_LINES: u64 = 2000;

pub struct Tools {
    home: PathBuf,
    plans: PathBuf,
}

impl Tools {
    pub fn new(setting: &Setting) -> Self {
        let plans = launch::own_folder(&setting.home, &setting.environment).join("plans");
        Self { home: setting.home.clone(), plans }
    }

    pub fn translate(&self, tool: &str, input: &Value, mcp_server: &Value, cwd: &Path) -> Call {
        let is_ours = tool == editor_tools::DIAGNOSTICS && mcp_server["source"] == "sdk";
        // A subagent with `isolation` gets a git worktree, which writes to the repository.
        if is_ours || (BOOKKEEPING.contains(&tool) && input["isolation"].is_null()) {
            let tool = if is_ours { "Check the editor's diagnostics" } else { tool };
            let action = Action::Bookkeeping { tool: tool.into(), summary: subject(input).into() };
            return match input["mode"] == "bypassPermissions" {
                true => Call::Elevated { action, mode: Mode::Dangerous },
                false => Call::Other(action),
            };
        }
        self.known(tool, input, cwd).unwrap_or_else(|| {
            Call::Other(Action::Tool {
                name: tool.into(),
                input: serde_json::to_string_pretty(input).unwrap_or_default(),
            })
        })
    }

    fn known(&self, tool: &str, input: &Value, cwd: &Path) -> Option<Call> {
        let string = |field: &str| input[field].as_str().map(String::from);
        let path = |field: &str| input[field].as_str().map(|path| self.locate(path, cwd));
        let folder = || path("path").unwrap_or_else(|| cwd.to_owned());
        Some(match tool {
            "Edit" => self.edit(path("file_path")?, Box::new(Replace::new(input)?)),
            "Write" => self.edit(path("file_path")?, Box::new(Overwrite::new(input)?)),
            "NotebookEdit" => Call::Edit {
                path: path("notebook_path")?,
                rewrite: Box::new(CellEdit::new(input)?),
            },
            "Read" => Call::Read { path: path("file_path")?, extent: ReadExtent::File },
            "Grep" => Call::Read { path: folder(), extent: ReadExtent::Search },
            "Glob" => {
                let path = self.locate(fixed_part(input["pattern"].as_str()?)?, &folder());
                Call::Read { path, extent: ReadExtent::Names }
            }
            "Bash" | "Monitor" => Call::Other(Action::Command {
                line: string("command")?,
                cwd: cwd.into(),
                description: string("description"),
            }),
            "WebFetch" => Call::Other(Action::Fetch { url: string("url")? }),
            "AskUserQuestion" => Call::Other(Action::Question {
                questions: list(&input["questions"]).iter().map(question).collect(),
            }),
            "ExitPlanMode" => Call::Other(Action::Plan {
                text: string("plan").unwrap_or_else(|| "The agent wrote no plan.".into()),
            }),
            _ => return None,
        })
    }

    fn edit(&self, path: PathBuf, rewrite: Box<dyn Rewrite>) -> Call {
        if path.parent() == Some(&self.plans)
            && path.extension().is_some_and(|extension| extension == "md")
        {
            return Call::Other(Action::Bookkeeping {
                tool: "Draft the plan".into(),
                summary: String::new(),
            });
        }
        Call::Edit { path, rewrite }
    }

    /// The path that the CLI would use: it trims, expands `~`, and removes `..` without looking at symlinks.
    fn locate(&self, path: &str, cwd: &Path) -> PathBuf {
        let path = Path::new(path.trim());
        let whole =
            path.strip_prefix("~").map_or_else(|_| cwd.join(path), |rest| self.home.join(rest));
        paths::locate(whole, cwd)
    }
}

/// The folder that a glob starts from, or `None` when the rest of it could climb out of there.
fn fixed_part(pattern: &str) -> Option<&str> {
    let wild = pattern.find(['*', '?', '[', '{']).unwrap_or(pattern.len());
    let (fixed, rest) = pattern.split_at(pattern[..wild].rfind('/').map_or(0, |slash| slash + 1));
    (!rest.contains("..")).then_some(fixed)
}

/// The argument that says most about a call.
pub fn subject(input: &Value) -> &str {
    let fields = [
        "command",
        "file_path",
        "notebook_path",
        "url",
        "skill",
        "subject",
        "description",
        "query",
        "path",
    ];
    fields.into_iter().find_map(|field| input[field].as_str()).unwrap_or_default()
}

/// What Read would have returned had the file held `whole`.
pub fn read_result(input: &Value, whole: &str) -> Value {
    let first = input["offset"].as_u64().unwrap_or(1).max(1);
    let most = input["limit"].as_u64().unwrap_or(READ_LINES);
    let lines: Vec<&str> = whole.split('\n').skip(first as usize - 1).take(most as usize).collect();
    json!({ "type": "text", "file": {
        "filePath": input["file_path"],
        "content": lines.join("\n"),
        "numLines": lines.len(),
        "startLine": first,
        "totalLines": whole.split('\n').count(),
    } })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn translate(tool: &str, input: Value) -> Call {
        let tools = Tools { home: "/home/dev".into(), plans: "/home/dev/.claude/plans".into() };
        tools.translate(tool, &input, &Value::Null, Path::new("/w/sub"))
    }

    #[test]
    fn a_search_names_the_folder_that_it_really_reads() {
        for (tool, input, folder) in [
            ("Grep", json!({"pattern": "x"}), "/w/sub"),
            ("Grep", json!({"pattern": "x", "path": " ~/.ssh"}), "/home/dev/.ssh"),
            ("Glob", json!({"pattern": "**/*.rs", "path": "../src"}), "/w/src"),
            ("Glob", json!({"pattern": "/etc/*.conf"}), "/etc"),
            ("Glob", json!({"pattern": "../../*"}), "/"),
        ] {
            assert!(
                matches!(translate(tool, input), Call::Read { path, .. } if path == Path::new(folder)),
                "{folder}"
            );
        }
    }

    #[test]
    fn what_cannot_be_understood_is_an_unknown_tool() {
        for (tool, input) in [
            ("Teleport", json!({})),
            ("Bash", json!({"command": 1})),
            ("Glob", json!({"pattern": "*/../../*"})),
            ("Agent", json!({"isolation": "worktree"})),
            (editor_tools::DIAGNOSTICS, json!({})),
        ] {
            assert!(matches!(translate(tool, input), Call::Other(Action::Tool { .. })), "{tool}");
        }
    }
}
