//! What each of Claude Code's tools does, in the gate's terms. A tool that is not listed here asks.

use std::path::{Path, PathBuf};

use countersign_core::action::{Action, Mode, ReadExtent};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Result, Value, json};

use super::edits::{Overwrite, Replace};
use super::notebook::CellEdit;
use super::{editor_tools, launch};
use crate::message::{self, Asked, Lenient, structs, variant};
use crate::own_setup::ends_in;
use crate::settings::fields;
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
/// Those of them that show as a subagent, or in the task list.
const WITH_OWN_ITEMS: [&str; 7] =
    ["Agent", "Task", "TaskCreate", "TaskGet", "TaskList", "TaskUpdate", "TodoWrite"];
const READ_LINES: u64 = 2000;

/// What Countersign reads of each tool's input.
#[derive(Deserialize)]
pub enum Input {
    Edit(Replace),
    Write(Overwrite),
    NotebookEdit(CellEdit),
    Read(Excerpt),
    Grep { path: Option<String>, glob: Option<String>, pattern: Lenient<Option<String>> },
    Glob { path: Option<String>, pattern: String },
    Bash { command: String, description: Option<String> },
    Monitor { command: Option<String>, description: Option<String> },
    WebFetch { url: String },
    AskUserQuestion { questions: Vec<Asked> },
    ExitPlanMode { plan: Option<String> },
}

structs! { "snake_case":
    struct Excerpt { file_path: String, offset: Lenient<u64>, limit: Lenient<Option<u64>> }
    struct BookkeepingInput { isolation: Option<IgnoredAny>, mode: Lenient<String> }
}

pub struct Tools {
    home: PathBuf,
    /// The CLI's own folder.
    own: PathBuf,
    /// Where the model keeps its notes on this project.
    memory: Option<PathBuf>,
    /// Where the CLI saves this session's output that is too long for the model.
    saved_output: Option<PathBuf>,
}

impl Tools {
    pub fn new(setting: &Setting) -> Self {
        let own = launch::own_folder(&setting.home, &setting.environment);
        Self { home: setting.home.clone(), own, memory: None, saved_output: None }
    }

    /// A setting can move the memory anywhere, and then it is read like any other folder.
    pub fn set_memory(&mut self, folder: Option<String>) {
        self.memory = folder
            .map(|it| paths::locate(it, &self.own))
            .filter(|it| it.starts_with(self.own.join("projects")));
    }

    pub fn set_transcript(&mut self, file: &Path) {
        self.saved_output = Some(file.with_extension("").join("tool-results"));
    }

    /// `is_ours` says that Countersign serves the tool.
    pub fn translate(&self, tool: &str, input: &Value, is_ours: bool, cwd: &Path) -> Result<Call> {
        let is_diagnostics = is_ours && tool == editor_tools::DIAGNOSTICS;
        let BookkeepingInput { isolation, mode } = BookkeepingInput::deserialize(input)?;
        // A subagent with `isolation` gets a git worktree, which writes to the repository.
        if is_diagnostics || (BOOKKEEPING.contains(&tool) && isolation.is_none()) {
            let tool = if is_diagnostics { "Check the editor's diagnostics" } else { tool };
            let (summary, has_own_item) = (subject(input).into(), WITH_OWN_ITEMS.contains(&tool));
            let action = Action::Bookkeeping { tool: tool.into(), summary, has_own_item };
            return Ok(match mode.as_str() {
                "bypassPermissions" => Call::Elevated { action, mode: Mode::Dangerous },
                _ => Call::Other(action),
            });
        }
        let unknown =
            || Call::Other(Action::Tool { name: tool.into(), input: format!("{input:#}") });
        let call = variant(tool, input)?.and_then(|input| self.known(input, cwd));
        Ok(call.map_or_else(unknown, |it| {
            self.read_back(&it).unwrap_or_else(|| self.in_memory(it, input))
        }))
    }

    fn known(&self, input: Input, cwd: &Path) -> Option<Call> {
        let locate = |path: &str| self.locate(path, cwd);
        let folder = |path: Option<String>| path.as_deref().map_or_else(|| cwd.to_owned(), locate);
        let run =
            |line, description| Call::Other(Action::Command { line, cwd: cwd.into(), description });
        Some(match input {
            Input::Edit(edit) => self.edit(locate(&edit.file_path), Box::new(edit)),
            Input::Write(write) => self.edit(locate(&write.file_path), Box::new(write)),
            Input::NotebookEdit(edit) => {
                Call::Edit { path: locate(&edit.notebook_path), rewrite: Box::new(edit) }
            }
            Input::Read(it) => {
                Call::Read { path: locate(&it.file_path), extent: ReadExtent::File, pattern: None }
            }
            Input::Grep { path, pattern, .. } => {
                Call::Read { path: folder(path), extent: ReadExtent::Search, pattern: pattern.0 }
            }
            Input::Glob { path, pattern } => {
                let path = self.locate(fixed_part(&pattern)?, &folder(path));
                Call::Read { path, extent: ReadExtent::Names, pattern: Some(pattern) }
            }
            Input::Bash { command, description } => run(command, description),
            Input::Monitor { command, description } => run(command?, description),
            Input::WebFetch { url } => Call::Other(Action::Fetch { url }),
            Input::AskUserQuestion { questions } => Call::Other(message::question(questions)),
            Input::ExitPlanMode { plan } => Call::Other(Action::Plan {
                text: plan.unwrap_or_else(|| "The agent wrote no plan.".into()),
            }),
        })
    }

    /// Saved output is outside the workspace, and holds only what a call that was allowed has returned.
    fn read_back(&self, call: &Call) -> Option<Call> {
        let Call::Read { path, .. } = call else { return None };
        let (tool, summary) = ("Read a long output".into(), String::new());
        let action = Action::Bookkeeping { tool, summary, has_own_item: false };
        path.starts_with(self.saved_output.as_ref()?).then_some(Call::Other(action))
    }

    /// The model's notes are outside the workspace, where no edit may go. Writing one asks, as it steers later conversations.
    fn in_memory(&self, call: Call, input: &Value) -> Call {
        let note =
            call.path().filter(|it| it.parent() == self.memory.as_deref() && ends_in(it, "md"));
        let Some(name) = note.and_then(Path::file_name) else { return call };
        Call::Other(match call {
            Call::Read { .. } => Action::Bookkeeping {
                tool: "Recall".into(),
                summary: name.to_string_lossy().into(),
                has_own_item: false,
            },
            _ => {
                let mut shown = json!({ "title": name.to_string_lossy() });
                for (field, value) in fields(input).filter(|it| it.0 != "file_path") {
                    // JSON would spell a text's line ends out.
                    shown[field] = value.as_str().map_or(value.clone(), |it| it.lines().collect());
                }
                Action::Tool { name: "Memory".into(), input: format!("{shown:#}") }
            }
        })
    }

    fn edit(&self, path: PathBuf, rewrite: Box<dyn Rewrite>) -> Call {
        if path.parent() == Some(&self.own.join("plans")) && ends_in(&path, "md") {
            let tool = "Draft the plan".into();
            return Call::Other(Action::Bookkeeping {
                tool,
                summary: String::new(),
                has_own_item: false,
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
pub fn read_result(excerpt: &Excerpt, whole: &str) -> Value {
    let first = excerpt.offset.0.max(1);
    let most = excerpt.limit.unwrap_or(READ_LINES);
    let lines: Vec<&str> = whole.split('\n').skip(first as usize - 1).take(most as usize).collect();
    json!({ "type": "text", "file": {
        "filePath": excerpt.file_path,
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
        let tools = Tools {
            home: "/home/dev".into(),
            own: "/home/dev/.claude".into(),
            memory: None,
            saved_output: None,
        };
        tools.translate(tool, &input, false, Path::new("/w/sub")).unwrap()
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
            ("Monitor", json!({})),
            ("Glob", json!({"pattern": "*/../../*"})),
            ("Agent", json!({"isolation": "worktree"})),
            (editor_tools::DIAGNOSTICS, json!({})),
        ] {
            assert!(matches!(translate(tool, input), Call::Other(Action::Tool { .. })), "{tool}");
        }
    }
}
