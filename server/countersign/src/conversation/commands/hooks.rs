//! The user's hooks, each of which runs as a command does: confined, watched, and undone with its turn.

use std::collections::BTreeMap;

use countersign_agents::{Hook, Order, RequestId};
use countersign_core::event::{Confinement, ItemId};
use countersign_core::hook::{Hindrance, Outcome};
use countersign_core::visible;
use countersign_host::shell::{HookRun, HookScript};
use countersign_policy::blocked;
use countersign_policy::gate::Sandboxing;

use super::run::{Run, for_broker};
use crate::conversation::agent::{Agent, Process};
use crate::conversation::context::Context;
use crate::conversation::lending::Lending;
use crate::mailbox::Mailbox;

pub struct Hooks {
    mailbox: Mailbox<(ItemId, Outcome)>,
    /// With the call that each follows. An edit is checked first, or a formatter's work would pass for a wrong write.
    waiting: Vec<(Option<ItemId>, Hook)>,
    /// By the number of each one's run.
    running: BTreeMap<ItemId, RequestId>,
}

impl Hooks {
    pub fn new(mailbox: Mailbox<(ItemId, Outcome)>) -> Self {
        Self { mailbox, waiting: Vec::new(), running: BTreeMap::new() }
    }

    pub fn add(&mut self, after: Option<ItemId>, hook: Hook) {
        self.waiting.push((after, hook));
    }

    /// Returns the number of its run, if it has one.
    pub fn withdraw(&mut self, id: &RequestId) -> Option<ItemId> {
        self.waiting.retain(|(_, hook)| hook.id != *id);
        self.running.extract_if(.., |_, it| it == id).next().map(|(call, _)| call)
    }

    pub fn forget_all(&mut self) {
        self.waiting.clear();
        self.running.clear();
    }

    /// Those that need wait no longer, with the number that each is to run under.
    pub fn take_ready(&mut self, cx: &mut Context) -> Vec<(ItemId, Hook)> {
        let is_written = |call| !cx.state().transactions().any(|it| it.is_edit(call));
        let ready =
            Vec::from_iter(self.waiting.extract_if(.., |(after, _)| after.is_none_or(is_written)));
        let number = |(_, hook): (_, Hook)| {
            let call = cx.next_item();
            self.running.insert(call, hook.id.clone());
            (call, hook)
        };
        ready.into_iter().map(number).collect()
    }

    /// With no `run`, the hook starts outside the sandbox, in the home folder.
    pub fn start(
        &self,
        cx: &Context,
        process: &Process,
        (call, hook): (ItemId, Hook),
        run: Option<&Run>,
    ) {
        let mut env = cx.project.setup.environment.clone();
        env.extend(hook.variables.into_iter().map(|(name, value)| (name.into(), value.into())));
        // Python would write beside a hook's script, and the sandbox stopping that would cast doubt on the hook.
        env.insert("PYTHONDONTWRITEBYTECODE".into(), "1".into());
        if run.is_none() {
            // The user's PATH may begin with a folder of the project, such as its virtual environment's.
            env.insert("PATH".into(), cx.project.setup.finder().search_path());
        }
        let job = HookRun {
            script: run
                .and_then(|it| it.grant.clone())
                .map_or(HookScript::Unconfined(hook.script), HookScript::Granted),
            cwd: if run.is_some() { hook.cwd } else { cx.project.setup.folders.home.clone() },
            env: env.into_iter().collect(),
            input: hook.input,
            patience: hook.patience,
            explain_blocked: match run.map(|it| it.confinement) {
                None | Some(Confinement::Unconfined) => None,
                Some(Confinement::Workspace) => Some(blocked::explain_blocked_hook),
                Some(_) => Some(blocked::explain_blocked_hook_in_draft),
            },
        };
        let ended = job.start(&process.broker);
        self.mailbox.when(async move { (call, ended.await) });
    }

    pub fn answer(&mut self, agent: &mut Agent, call: ItemId, outcome: Outcome) {
        if let Some(id) = self.running.remove(&call) {
            agent.tell(Order::HookEnded(id, outcome));
        }
    }
}

/// `Err` says why the hook cannot run.
pub fn run_of(cx: &Context, process: &Process, call: ItemId, hook: &Hook) -> Result<Run, String> {
    let confinement = match *process.sandboxing {
        Sandboxing::Off => Confinement::Unconfined,
        _ => cx.workplace.confinement("", true),
    };
    let grant =
        process.broker.grant(&hook.script, for_broker(confinement)).map_err(|it| it.to_string())?;
    let mut lending = Lending::of_hook(process.closing(), &cx.policy);
    lending.loan.unguarded.is_watched = process.watched.is_some();
    lending.loan.is_hook = true;
    process.broker.grants().lend(grant.id, lending.loan.clone());
    let mut run = Run::of_tool(cx, call);
    (run.line, run.cwd, run.hook) =
        (hook.script.clone(), hook.cwd.clone(), Some(hook.title.clone()));
    (run.confinement, run.grant, run.lending) = (confinement, Some(grant), lending);
    Ok(run)
}

/// A hook may swallow the error of a write or a connection that was `refused`, and skip its check.
pub fn note_hindrance(run: &Run, refused: Option<String>, outcome: &mut Outcome) {
    let stopped = run.lending.loan.fence.stopped();
    let stopped = stopped.first().map(|path| blocked::explain_hooks_write(&visible::path(path)));
    let seen = stopped.or(refused.filter(|_| outcome.code != 0));
    outcome.hindrance = outcome.hindrance.take().or(seen.map(Hindrance::Blocked));
}
