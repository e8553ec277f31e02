//! Settles what was cut off by a crash or an exit. No call is repeated: the disk is only looked at.
//!
//! A landing, an undo or a redo is finished, since its steps are safe to write again.

use countersign_core::change::{FileChange, LeftOut};
use countersign_core::event::{Event, ItemId, TurnOutcome};
use countersign_core::state::State;
use countersign_core::transaction::{Purpose, Transaction};
use countersign_host::checkpoint::SnapshotId;
use countersign_host::transaction::{self, Outcome};
use countersign_host::write_lock::WriteLock;
use countersign_protocol::Level;

use super::context::Context;
use super::writer;
use crate::editor::Notice;
use crate::failure::Result;
use crate::project::Project;

pub struct Found {
    transactions: Vec<(Transaction, Outcome)>,
    /// What changed since the checkpoint of the first command that was running.
    command: Option<(ItemId, Result<Changes>)>,
}

type Changes = (Vec<FileChange>, Vec<LeftOut>);

pub fn is_needed(state: &State) -> bool {
    state.running || state.transactions().next().is_some()
}

/// The work that it returns blocks.
pub fn look(cx: &Context) -> impl FnOnce() -> Found + Send + use<> {
    let (project, is_staging_suffix) = (cx.project.clone(), writer::staging_test(cx));
    let transactions: Vec<_> = cx.state().transactions().collect();
    let started = cx.state().calls.iter().find_map(|(call, open)| {
        Some((*call, serde_json::from_value::<SnapshotId>(open.checkpoint.clone()?).ok()?))
    });
    move || {
        let resume = |it: &Transaction| {
            let lock = || WriteLock::every_file(&project.setup.folders);
            let resumed = project
                .store()
                .and_then(|store| Ok(transaction::resume(&store, it, is_staging_suffix, lock)?));
            // It ends all the same, or the conversation could take no other request.
            resumed.unwrap_or_else(|failure| {
                let failed =
                    it.steps().iter().map(|step| (step.path.clone(), failure.message.clone()));
                Outcome { done: Vec::new(), failed: failed.collect() }
            })
        };
        Found {
            transactions: transactions.into_iter().map(|it| (it.clone(), resume(&it))).collect(),
            command: started.map(|(call, checkpoint)| (call, changes_since(&project, &checkpoint))),
        }
    }
}

pub fn settle(cx: &mut Context, Found { transactions, command }: Found) {
    for (transaction, outcome) in transactions {
        let ended =
            writer::end(cx, &transaction, outcome, "The turn ended first.", Default::default());
        cx.editor.tell(match (transaction.purpose(), ended) {
            (Purpose::Edit(_), _) => continue,
            (_, Ok(ended)) => Notice::new(Level::Info, format!("Finished what was cut off. {}", ended.message)),
            (_, Err(failure)) => Notice::new(
                Level::Warning,
                format!("A landing was cut off, and could not be finished. {failure} A file named here may hold the draft's change."),
            ),
        });
    }
    let turn = cx.state().turn;
    match command {
        Some((call, Ok((mut files, left_out)))) => {
            let recorded = cx.state().history.latest_contents(turn);
            files.retain(|change| recorded.get(change.path.as_path()) != Some(&&change.after));
            // The user may have worked on since, so undo asks about each of these.
            files.iter_mut().for_each(|change| change.certain = false);
            if !files.is_empty() || !left_out.is_empty() {
                cx.record(Event::Changed { call, turn, files, left_out });
            }
        }
        Some((_, Err(failure))) => {
            cx.note(format!(
                "What a command changed before it was cut off cannot be undone: {failure}."
            ));
        }
        None => {}
    }
    cx.record(Event::TurnEnded { outcome: TurnOutcome::Interrupted });
}

fn changes_since(project: &Project, checkpoint: &SnapshotId) -> Result<Changes> {
    let store = project.store()?;
    Ok(store.snapshot()?.changes_since(&store.load(checkpoint)?))
}
