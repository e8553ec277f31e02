//! Says whose each change to the workspace is: a run's, the agent's own, or the user's.
//!
//! A watch says so exactly. Where writes are not watched, what changes between two checkpoints is put down to the command
//! that was running. With none, a change is the user's, unless this agent can act without asking or has been seen to.

use std::time::SystemTime;

use countersign_core::change::Changes;
use countersign_core::event::ItemId;
use countersign_core::limits::OPEN_FILE_SETTLE_TIME;
use countersign_core::structure::{Structure, describe_git};
use countersign_core::visible;
use countersign_host::watch::Source;

use super::checkpoints::Found;
use super::report::{self, Reports};
use super::run::Run;
use super::runs::Runs;
use crate::conversation::context::Context;

#[derive(Default)]
pub struct Attribution {
    pub reports: Reports,
    /// The item that this turn's unasked changes belong to.
    pub unasked: Option<ItemId>,
    /// For this turn: the agent is not watched, and can act without asking or has been seen to.
    pub suspects_agent: bool,
    /// The latest hook that changed something. The transcript tells of a run's first changes only.
    told_of_hook: ItemId,
}

impl Attribution {
    /// `began` is when the watch did.
    pub fn of_watch(
        &mut self,
        cx: &mut Context,
        runs: &Runs,
        source: Source,
        began: SystemTime,
        mut changes: Changes,
    ) {
        // The user may have saved a file while the command had it open.
        let since =
            if source == Source::Agent { SystemTime::now() - OPEN_FILE_SETTLE_TIME } else { began };
        for change in &mut changes.files {
            let path = cx.project.root().join(&change.path);
            change.certain &= !cx.editor.buffers.borrow().was_saved_since(&path, since);
        }
        let agents_run = runs.iter().rfind(|run| run.may_write() && run.grant.is_none());
        let Structure { git, moves, .. } = &changes.structure;
        let is_only_folders = changes.files.is_empty() && git.is_empty() && moves.is_empty();
        let (call, turn) = match (source, agents_run) {
            _ if changes.is_empty() => return,
            (Source::Command { call, turn }, _) => (call, turn),
            (Source::Agent, Some(run)) => (run.call, run.turn),
            (Source::Agent, None) if is_only_folders => return,
            (Source::Agent, None) => {
                let item = self.unasked.get_or_insert_with(|| report::unasked(cx, &changes));
                (*item, cx.state().turn)
            }
        };
        self.record(cx, runs, (call, turn), changes);
    }

    fn record(
        &mut self,
        cx: &mut Context,
        runs: &Runs,
        (call, turn): (ItemId, u32),
        changes: Changes,
    ) {
        let hook = runs.of_call(call).and_then(|it| it.hook.as_ref());
        if let Some(title) = hook.filter(|_| self.told_of_hook != call) {
            let files = changes.files.iter().map(|it| visible::path(&it.path));
            let names = Vec::from_iter(files.chain(describe_git(&changes.structure.git)));
            if !names.is_empty() {
                self.told_of_hook = call;
                cx.note(format!("Changed by {title}: {}", visible::list(names)));
            }
        }
        self.reports.record(cx, call, turn, changes);
    }

    pub fn of_checkpoint(
        &mut self,
        cx: &mut Context,
        runs: &Runs,
        Found { mut changes, since }: Found,
    ) {
        let mut unwatched = runs.iter().filter(|run| run.needs_checkpoints());
        let is_awaited = |run: &&Run| {
            run.grant.is_none() || run.hook.is_some() || run.was_cut_off || cx.is_allowed(run.call)
        };
        let foreground = unwatched.clone().rfind(is_awaited);
        changes.files.retain(|change| {
            let path = cx.project.root().join(&change.path);
            foreground.is_some() || !cx.editor.buffers.borrow().was_saved_since(&path, since)
        });
        let (call, turn) = match foreground.or(unwatched.next_back()) {
            Some(run) if !changes.is_empty() => (run.call, run.turn),
            None if !changes.files.is_empty() && self.suspects_agent => {
                changes.left_out.clear();
                (report::unasked(cx, &changes), cx.state().turn)
            }
            _ => return,
        };
        self.record(cx, runs, (call, turn), changes);
    }
}
