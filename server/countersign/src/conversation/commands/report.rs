//! Journals what a command or the agent changed, and tells the user.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::PathBuf;

use countersign_core::change::{Changes, Why};
use countersign_core::event::{Event, ItemId};
use countersign_core::review::undo::runs_by_file;
use countersign_core::structure::{describe_git, net_moves};
use countersign_core::visible;
use countersign_host::paths::is_in_git;
use countersign_policy::files::steers;
use countersign_protocol::Level;

use crate::conversation::context::Context;

/// Reports changes that no approval covers. Returns the item that they belong to.
pub fn unasked(cx: &mut Context, changes: &Changes) -> ItemId {
    let git = describe_git(&changes.structure.git);
    let names = visible::list(changes.paths().map(visible::path).chain(git));
    let has_own_commands = !cx.kind().wraps_commands;
    let doubt = match changes.is_exact {
        true if has_own_commands => " The agent made them, or a command that it left running.",
        true => "",
        false => " If they are your own, ignore this.",
    };
    cx.report_unasked(format!("no approval covers the changes to {names}.{doubt}"))
}

/// A watch reports a command's changes in pieces, and the user is told of them together.
#[derive(Default)]
pub struct Reports {
    /// By call, with its turn: the files that steer a tool, among the changes that the user has not been told of.
    untold: BTreeMap<(ItemId, u32), BTreeSet<PathBuf>>,
    /// The commands that the user knows to be changing files in the background.
    in_background: HashSet<ItemId>,
}

impl Reports {
    pub fn record(&mut self, cx: &mut Context, call: ItemId, turn: u32, changes: Changes) {
        cx.editor.files_changed(changes.paths().map(|path| cx.project.root().join(path)));
        // What steers git from its own folder is held back instead.
        let files = changes.files.iter().map(|it| &it.path);
        let files = files.filter(|path| !is_in_git(path) && steers(path).is_some());
        let left_out = changes.left_out.iter().map(|it| &it.path);
        let left_out = left_out.filter(|it| steers(it).is_some() || is_in_git(it));
        let steering = self.untold.entry((call, turn)).or_default();
        steering.extend(files.chain(left_out).cloned());
        // Nothing else may happen for hours.
        let is_urgent =
            !cx.is_allowed(call) && (self.in_background.insert(call) || !steering.is_empty());
        cx.record(Event::Changed { call, turn, changes });
        if is_urgent {
            self.tell(cx);
        }
    }

    pub fn tell(&mut self, cx: &Context) {
        for ((call, turn), steering) in std::mem::take(&mut self.untold) {
            if !steering.is_empty() {
                let message = format!(
                    "A command changed {}, which can steer an agent, an editor or git later, without asking.",
                    visible::paths(steering)
                );
                cx.tell_user("steering", cx.undoable(Level::Warning, &message, Some(call)));
            }
            if let Some(message) = sum_up(cx, call, turn) {
                let notice = cx.undoable(Level::Info, &message, Some(call));
                cx.editor.pin_for_plain_editor(cx.anchored("changed", notice));
            }
        }
    }
}

/// All that a call has changed so far, if that is more than folders that tools rebuild.
pub fn sum_up(cx: &Context, call: ItemId, turn: u32) -> Option<String> {
    let changes = cx.state().history.turn(turn)?;
    let made = Vec::from_iter(changes.made.iter().filter(|it| it.0 == call).map(|it| it.1.clone()));
    let left_out = changes.left_out.iter().filter(|(by, it)| *by == call && it.why != Why::Rebuilt);
    let moves = net_moves(changes.moves.iter().filter(|it| it.0 == call).map(|it| &it.1));
    let others = left_out.map(|it| &*it.1.path).chain(moves.iter().map(|it| &*it.from));
    let paths: BTreeSet<_> = runs_by_file(&made).into_keys().chain(others).collect();
    let files = format!("{}: {}", visible::count(paths.len(), "file"), visible::paths(&paths));
    let git = Vec::from_iter(changes.git.iter().filter(|it| it.0 == call).map(|it| it.1.clone()));
    let in_git = format!("git: {}", visible::list(describe_git(&git)));
    let parts = [(!paths.is_empty()).then_some(files), (!git.is_empty()).then_some(in_git)];
    visible::joined(parts.into_iter().flatten(), ", and ")
        .map(|it| format!("A command changed {it}."))
}
