//! Settles what was cut off by a crash or an exit. No call is repeated: the disk is only looked at.
//!
//! A landing, an undo or a redo is finished, since its steps are safe to write again.

use std::collections::HashSet;
use std::path::PathBuf;

use countersign_core::change::Changes;
use countersign_core::event::{Event, ItemId, TurnOutcome};
use countersign_core::transaction::{Purpose, Transaction};
use countersign_host::checkpoint::SnapshotId;
use countersign_host::transaction::{self, Outcome};
use countersign_host::watch::{self, Source};
use countersign_host::write_lock::WriteLock;
use countersign_protocol::Level;

use super::commands::report;
use super::context::Context;
use super::writer;
use crate::editor::Notice;
use crate::failure::Result;
use crate::project::Project;

pub struct Found {
    transactions: Vec<(Transaction, Outcome)>,
    /// What changed since the last checkpoint, and whose work that was.
    unwatched: Option<(ItemId, Result<Changes>)>,
    watched: Vec<watch::Recovered>,
}

pub fn is_needed(cx: &Context) -> bool {
    let (state, logs) = (cx.state(), cx.project.folder.watched(&cx.id));
    state.running
        || state.transactions().next().is_some()
        || state.checkpoint.is_some()
        || state.pending().any(|(_, call, _)| call.action.is_a_commands())
        || logs.read_dir().is_ok_and(|mut it| it.next().is_some())
}

/// The work that it returns blocks. `reads_logs` needs the conversation's watches to have ended.
pub fn look(cx: &Context, reads_logs: bool) -> impl FnOnce() -> Found + Send + use<> {
    let (project, is_staging_suffix) = (cx.project.clone(), cx.kind().is_staging_suffix);
    let transactions: Vec<_> = cx.state().transactions().collect();
    let started = cx
        .state()
        .checkpoint
        .clone()
        .and_then(|it| Some((it.call, serde_json::from_value::<SnapshotId>(it.id).ok()?)));
    let logs = reads_logs.then(|| project.folder.watched(&cx.id));
    move || {
        let resume = |it: &Transaction| {
            let lock = || WriteLock::every_file(&project.setup.folders);
            let resumed = project
                .store()
                .and_then(|store| Ok(transaction::resume(&store, it, is_staging_suffix, lock)?));
            // It ends all the same, or the conversation could take no other request.
            resumed.unwrap_or_else(|failure| writer::unwritten(it, &failure))
        };
        let recover = |logs: PathBuf| Some(watch::recover(&*project.store().ok()?, &logs));
        Found {
            watched: logs.and_then(recover).unwrap_or_default(),
            transactions: transactions.into_iter().map(|it| (it.clone(), resume(&it))).collect(),
            unwatched: started
                .map(|(call, checkpoint)| (call, changes_since(&project, &checkpoint))),
        }
    }
}

pub fn settle(cx: &mut Context, Found { transactions, unwatched, watched }: Found) {
    for (transaction, outcome) in transactions {
        let ended =
            writer::end(cx, &transaction, outcome, "The turn ended first.", Default::default());
        cx.editor.tell(match (transaction.purpose(), ended) {
            (Purpose::Edit(_), _) => continue,
            (_, Ok(ended)) => Notice::new(Level::Info, format!("Finished what was cut off. {}", ended.message)),
            (Purpose::Revert { .. }, Err(failure)) => Notice::new(Level::Warning, failure.message),
            (_, Err(failure)) => Notice::new(
                Level::Warning,
                format!("A landing was cut off, and could not be finished. {failure} A file named here may hold the draft's change."),
            ),
        });
    }
    let turn = cx.state().turn;
    for mut recovered in watched {
        let (call, turn) = match recovered.source {
            Source::Command { call, turn } => (call, turn),
            Source::Agent => (agents_command(cx), turn),
        };
        let mut changes = std::mem::take(&mut recovered.changes);
        // The kill may have come between the journal's record and the log's note of that.
        let made = cx.state().history.turn(turn).into_iter().flat_map(|it| &it.made);
        let recorded: HashSet<_> =
            made.filter(|it| call == 0 || it.0 == call).map(|it| &it.1).collect();
        changes.files.retain(|change| !recorded.contains(change));
        record(cx, call, turn, changes);
        if cx.log.is_written() {
            recovered.journalled();
        }
    }
    match unwatched {
        Some((call, Ok(mut changes))) => {
            let recorded = cx.state().history.latest_contents(turn);
            changes
                .files
                .retain(|change| recorded.get(change.path.as_path()) != Some(&&change.after));
            changes.make_uncertain();
            record(cx, call, turn, changes);
        }
        Some((_, Err(failure))) => {
            cx.note(format!(
                "What a command changed before it was cut off cannot be undone: {failure}."
            ));
        }
        None => {}
    }
    if cx.state().checkpoint.is_some() {
        cx.record(Event::Checkpointed {
            call: 0,
            checkpoint: Default::default(),
            outlasts_call: false,
        });
    }
    let questions = cx.state().pending().filter(|(_, call, _)| call.action.is_a_commands());
    for call in Vec::from_iter(questions.map(|(call, ..)| call)) {
        cx.record(Event::Withdrawn { call });
    }
    cx.record(Event::TurnEnded { outcome: TurnOutcome::Interrupted });
}

/// The command that an agent which runs its own was in the middle of, or else 0.
fn agents_command(cx: &Context) -> ItemId {
    let runs_its_own = !cx.kind().wraps_commands;
    let mut running =
        cx.state().calls.iter().filter(|(_, call)| runs_its_own && call.confinement().is_some());
    running.next_back().map_or(0, |(call, _)| *call)
}

/// A `call` of 0 is the agent's own process.
fn record(cx: &mut Context, call: ItemId, turn: u32, changes: Changes) {
    let mut reports = report::Reports::default();
    match call {
        _ if changes.is_empty() => {}
        0 if changes.files.is_empty() => {}
        0 => {
            let item = report::unasked(cx, &changes);
            reports.record(cx, item, turn, changes);
        }
        call => {
            reports.record(cx, call, turn, changes);
            reports.tell(cx);
            if let Some(changed) = report::sum_up(cx, call, turn).filter(|_| !cx.state().running) {
                cx.announce(
                    Level::Info,
                    format!(
                        "{changed} It ran in the background, and can be undone with turn {turn}."
                    ),
                );
            }
        }
    }
}

fn changes_since(project: &Project, checkpoint: &SnapshotId) -> Result<Changes> {
    let store = project.store()?;
    Ok(store.snapshot()?.changes_since(&store.load(checkpoint)?))
}
