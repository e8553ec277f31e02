//! Journals what a command or the agent changed, and tells the user.

use std::collections::BTreeSet;
use std::path::Path;

use countersign_core::change::{Changes, Why};
use countersign_core::event::{Event, ItemId};
use countersign_core::review::undo::runs_by_file;
use countersign_core::structure::describe_git;
use countersign_core::visible;
use countersign_host::paths::is_in_git;
use countersign_policy::files::steers;
use countersign_protocol::Level;

use crate::conversation::context::Context;

/// Reports changes that no approval covers. Returns the item that they belong to.
pub fn unasked(cx: &mut Context, changes: &Changes) -> ItemId {
    let git = describe_git(&changes.structure.git);
    let names = visible::list(changes.paths().map(visible::path).chain(git));
    let doubt = if changes.is_watched { "" } else { " If they are your own, ignore this." };
    cx.report_unasked(format!("no approval covers the changes to {names}.{doubt}"))
}

pub fn changed(cx: &mut Context, call: ItemId, turn: u32, changes: Changes) {
    cx.editor.files_changed(changes.paths().map(|path| cx.project.root().join(path)));
    // Undo restores a repository that was removed, whose files steer nothing any more.
    let files = changes.files.iter().filter(|it| it.after.is_some() || !is_in_git(&it.path));
    let steers_git = |path: &Path| path.iter().any(|it| it == "hooks" || it == "config");
    let files = files.map(|it| &it.path).filter(|it| match is_in_git(it) {
        true => steers_git(it) && it.extension().is_none_or(|it| it != "sample"),
        false => steers(it).is_some(),
    });
    let left_out = changes.left_out.iter().map(|it| &it.path);
    let steering =
        visible::paths(files.chain(left_out.filter(|it| steers(it).is_some() || is_in_git(it))));
    if !steering.is_empty() {
        let message = format!(
            "A command changed {steering}, which can steer an agent, an editor or git later, without asking."
        );
        cx.tell_user("steering", cx.undoable(Level::Warning, &message, Some(call)));
    }
    cx.record(Event::Changed { call, turn, changes });
    if let Some(message) = sum_up(cx, call, turn) {
        let notice = cx.undoable(Level::Info, &message, Some(call));
        cx.editor.pin_for_plain_editor(cx.anchored("changed", notice));
    }
}

/// All that a call has changed so far, if that is more than folders that tools rebuild.
pub fn sum_up(cx: &Context, call: ItemId, turn: u32) -> Option<String> {
    let changes = cx.state().history.turn(turn)?;
    let made = Vec::from_iter(changes.made.iter().filter(|it| it.0 == call).map(|it| it.1.clone()));
    let left_out = changes.left_out.iter().filter(|(by, it)| *by == call && it.why != Why::Rebuilt);
    let paths: BTreeSet<_> =
        runs_by_file(&made).into_keys().chain(left_out.map(|it| &*it.1.path)).collect();
    let files = format!("{}: {}", visible::count(paths.len(), "file"), visible::paths(&paths));
    let git = Vec::from_iter(changes.git.iter().filter(|it| it.0 == call).map(|it| it.1.clone()));
    let in_git = format!("git: {}", visible::list(describe_git(&git)));
    let parts = [(!paths.is_empty()).then_some(files), (!git.is_empty()).then_some(in_git)];
    visible::joined(parts.into_iter().flatten(), ", and ")
        .map(|it| format!("A command changed {it}."))
}
