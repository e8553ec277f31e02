//! Other tools' problems, in words for the model.

use std::path::Path;

use countersign_core::scope::Scope;
use countersign_core::{limits, visible};
use countersign_policy::files::is_secret;
use countersign_protocol::EditorDiagnostic;

use crate::denied::Denied;
use crate::editor::real_path;
use crate::failure::Result;
use crate::project::Project;

/// One line for each problem in `scope`, the gravest first. Those of secret and denied files may quote them, and stay out.
pub fn describe_diagnostics(
    all: &[EditorDiagnostic],
    only: Option<&Path>,
    project: &Project,
    scope: &Scope,
) -> Result<String> {
    let denied = Denied::load(project)?;
    let mut all: Vec<_> = all.iter().collect();
    all.sort_by_key(|it| std::cmp::Reverse(it.level as u8));
    let line = |it: &EditorDiagnostic| {
        let path = real_path(&it.uri)
            .ok()
            .filter(|path| only.is_none_or(|only| only == path))
            .filter(|path| !is_secret(path) && denied.rule_against(path, path).is_none())?;
        let (level, source) =
            (format!("{:?}", it.level).to_lowercase(), it.source.as_deref().unwrap_or("editor"));
        let place = format!("{}:{}", scope.name_of(&path)?.display(), it.line.saturating_add(1));
        Some(format!("{place}: {level} ({source}): {}", visible::headline(&it.message, 500)))
    };
    let mut lines: Vec<_> =
        all.into_iter().filter_map(line).take(limits::ATTACHED_DIAGNOSTICS + 1).collect();
    if let Some(surplus) = lines.get_mut(limits::ATTACHED_DIAGNOSTICS) {
        *surplus = "There are more.".into();
    }
    Ok(if lines.is_empty() { "The editor reports no problems.".into() } else { lines.join("\n") })
}
