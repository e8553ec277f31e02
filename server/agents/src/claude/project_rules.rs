//! A project's deny and ask rules. They can only tighten, so they apply even where its other settings do not.

use super::launch::ALWAYS_ASK;
use super::settings_files;
use super::wire::ToolRequest;
use crate::Setting;
use crate::own_setup::Files;
use crate::settings::list;

/// The source of Countersign's own rules, and of an untrusted project's.
pub const ON_COMMAND_LINE: &str = "flagSettings";
/// The tools whose rules name paths.
const OF_FILES: [&str; 6] = ["Read", "Edit", "Write", "NotebookEdit", "Glob", "Grep"];

#[derive(Default)]
pub struct ProjectRules {
    pub deny: Vec<String>,
    pub ask: Vec<String>,
}

impl ProjectRules {
    /// There are none where the CLI loads the project's settings itself.
    pub fn of(setting: &Setting) -> Self {
        if setting.trusted {
            return Self::default();
        }
        let files = settings_files::of_project(&Files::of(setting));
        let rules = |kind: &str| {
            let all = files.iter().flat_map(|it| list(&it["permissions"][kind]));
            all.filter_map(|it| it.as_str()).map(from_working_folder).collect()
        };
        Self { deny: rules("deny"), ask: rules("ask") }
    }

    pub fn bytes(&self) -> usize {
        serde_json::json!([self.deny, self.ask]).to_string().len()
    }

    /// Whether an ask rule covers a call, other than those by which every call reaches the gate.
    pub fn is_behind(&self, request: &ToolRequest, has_rule_for_every_path: bool) -> bool {
        let (tool, for_tool) = (&request.tool_name, request.matched_ask_rule.as_ref());
        // The CLI names a rule for the whole tool apart when a narrower one has decided.
        let is_ours = *request.decision_reason_rule_source == ON_COMMAND_LINE
            && ALWAYS_ASK.contains(&tool.as_str())
            && (for_tool.is_none() || has_rule_for_every_path);
        *request.decision_reason_type == "rule" && !is_ours
            || for_tool.is_some_and(|it| *it.source != ON_COMMAND_LINE)
            || self.ask.contains(tool)
    }
}

/// In a project's file, one leading slash stands for the project. On the command line it does not.
fn from_working_folder(rule: &str) -> String {
    match rule.split_once("(/") {
        Some((tool, path)) if OF_FILES.contains(&tool) && !path.starts_with('/') => {
            format!("{tool}(./{path}")
        }
        _ => rule.into(),
    }
}
