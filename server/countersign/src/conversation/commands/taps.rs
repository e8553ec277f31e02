//! Has the kernel report what a run writes, and where it connects.

use std::sync::Arc;
use std::time::SystemTime;

use countersign_core::event::Confinement;
use countersign_host::watch::{Source, Tap};

use super::questions::Asker;
use super::{Message, Run};
use crate::conversation::agent::Process;
use crate::conversation::context::Context;
use crate::mailbox::Mailbox;

/// Starts a run's watch and its network's gate.
pub fn listen_to(
    reports: &Mailbox<Message>,
    cx: &Context,
    process: &Process,
    run: &mut Run,
) -> std::io::Result<()> {
    let watched = process.watched.as_ref().filter(|_| run.confinement == Confinement::Workspace);
    let Some(grant) = run.grant_id() else {
        run.watch = watched.map(|(_, of_agent)| of_agent.clone());
        return Ok(());
    };
    let source = Source::Command { call: run.call, turn: run.turn };
    let (mailbox, began) = (reports.clone(), SystemTime::now());
    let tell = move |event| mailbox.send(Message::Watched(source, began, event));
    let bounds = (process.watched_scope(cx.scope()), run.lending.loan.fence.clone());
    let started = watched.and_then(|(watcher, _)| watcher.start(source, bounds, tell).ok());
    let writes;
    (run.watch, writes) = started.unzip();
    let gate = process.network.as_ref().filter(|_| run.needs_gate()).map(|network| {
        let (mailbox, hosts) = (reports.clone(), run.lending.hosts(run.is_users_decision));
        let asker = Arc::new(Asker {
            source,
            line: run.line.clone(),
            hosts,
            users_own_hosts: run.lending.users_own_hosts(),
            tool: run.lending.tool,
        });
        let tell = move |event| mailbox.send(Message::Network(asker.clone(), event));
        network.gate(run.lending.places.clone(), tell)
    });
    if writes.is_some() || gate.is_some() {
        process.broker.grants().watch(grant, Tap::new(writes, gate)?);
    }
    Ok(())
}
