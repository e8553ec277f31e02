//! The runs that have been let go ahead, and are not over yet.

use countersign_core::draft::Ran;
use countersign_core::event::ItemId;
use countersign_host::shell::GrantId;
use countersign_host::watch::Source;

use super::run::Run;
use crate::conversation::agent::Agent;
use crate::conversation::context::Context;
use crate::conversation::test_runs;

/// In the order in which they began.
#[derive(Default)]
pub struct Runs(Vec<Run>);

impl Runs {
    pub fn add(&mut self, run: Run) {
        self.0.push(run);
    }

    pub fn take(&mut self, call: ItemId) -> Option<Run> {
        self.0.extract_if(.., |it| it.call == call).next()
    }

    pub fn retain(&mut self, is_kept: impl FnMut(&Run) -> bool) {
        self.0.retain(is_kept);
    }

    pub fn iter(&self) -> std::slice::Iter<'_, Run> {
        self.0.iter()
    }

    pub fn of_call(&self, call: ItemId) -> Option<&Run> {
        self.iter().find(|it| it.call == call)
    }

    pub fn of_grant(&self, grant: GrantId) -> Option<&Run> {
        self.iter().find(|it| it.grant_id() == Some(grant))
    }

    /// The agent's own writes are those of the last call that it runs itself.
    pub fn of_source(&self, source: Source) -> Option<&Run> {
        self.iter().rfind(|run| match source {
            Source::Command { call, .. } => run.call == call,
            Source::Agent => run.grant.is_none(),
        })
    }

    /// Whether any can change the real workspace.
    pub fn may_write(&self) -> bool {
        self.iter().any(Run::may_write)
    }

    pub fn need_checkpoints(&self) -> bool {
        self.iter().any(Run::needs_checkpoints)
    }

    /// Forgets a call's run if its command has not started, and sees that it never does.
    pub fn revoke(&mut self, agent: &Agent, call: ItemId) {
        let revokes = |grant| agent.process().is_some_and(|it| it.broker.grants().revoke(grant));
        self.retain(|run| run.call != call || !run.grant_id().is_some_and(revokes));
    }

    /// The same for every run but those in the background, whose calls it returns. An agent answers for such a command
    /// before that has started.
    pub fn revoke_foreground(&mut self, cx: &Context, agent: &Agent) -> Vec<ItemId> {
        let spared = self.iter().filter(|run| !cx.is_allowed(run.call) && cx.workplace.is_real());
        let (calls, kept): (Vec<_>, Vec<_>) =
            spared.filter_map(|run| Some((run.call, run.grant_id()?))).unzip();
        let unused =
            agent.process().map(|it| it.broker.grants().revoke_all(&kept)).unwrap_or_default();
        self.retain(|run| run.grant_id().is_none_or(|grant| !unused.contains(&grant)));
        calls
    }

    /// Marks those that the agent is waiting for.
    pub fn cut_off(&mut self, cx: &Context) {
        for run in &mut self.0 {
            run.was_cut_off |= cx.is_allowed(run.call);
        }
    }

    /// As a draft would record them if they were stopped now.
    pub fn unfinished(&self, cx: &Context) -> Vec<Ran> {
        let record =
            |run: &Run| test_runs::record(&run.line, run.folder(cx), run.began, test_runs::KILLED);
        self.iter().filter(|it| it.hook.is_none()).map(record).collect()
    }
}
