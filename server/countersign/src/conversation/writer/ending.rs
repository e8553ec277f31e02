//! Journals how a transaction ended, going by what was read back from the disk.

use countersign_core::any_path::AnyPath;
use countersign_core::change::{Changes, FileChange};
use countersign_core::draft;
use countersign_core::event::{Direction, Event, Grant, ItemId};
use countersign_core::state::Stage;
use countersign_core::structure::{FolderChange, describe_git};
use countersign_core::transaction::{Purpose, Transaction};
use countersign_core::visible::{self, because};
use countersign_host::transaction::Outcome;
use countersign_protocol::{Level, Reverted};

use super::undo::Leftovers;
use crate::conversation::context::{Context, Effect};
use crate::failure::{Failure, Result};

/// Succeeds unless an edit, a landing or a rewind was not written. `said` is an edit's writer's own account of that.
pub fn end(
    cx: &mut Context,
    transaction: &Transaction,
    outcome: Outcome,
    said: &str,
    leftovers: Leftovers,
) -> Result<Reverted> {
    let moved = outcome.structure.moves.iter().map(|step| &step.to);
    let written = outcome.done.iter().map(|step| &step.path).chain(moved);
    cx.editor.files_changed(written.clone().map(|path| cx.project.root().join(path)));
    let restored: Vec<_> = written.map(visible::path).collect();
    let mut left: Vec<_> = outcome.failed.iter().map(|(path, why)| because(path, why)).collect();
    let message = match transaction.purpose() {
        Purpose::Edit(call) => end_edit(cx, call, outcome, said).map(|()| String::new())?,
        Purpose::Landing(call) => end_landing(cx, call, outcome, &left)?,
        Purpose::Revert { turn, direction } => {
            let Leftovers { left: unwritten, mut passed_over, to_try_again, is_of_one_file } =
                leftovers;
            let rewind = cx.state().reverting.as_ref().and_then(|it| it.rewind.as_ref());
            let is_rewind = rewind.is_some();
            // After a restart, only the journal knows what a rewind left.
            left.splice(..0, rewind.map_or(unwritten, |it| it.left.clone()));
            let did_nothing = outcome.done.is_empty() && outcome.structure.is_empty();
            let goes_back = is_rewind && (!did_nothing || outcome.failed.is_empty());
            let start = cx.state().timeline.start(turn).filter(|_| goes_back);
            let rewinds_from = start.map(|it| it.first_item);
            let files = visible::count(restored.len(), "file");
            let in_files = if restored.is_empty() { String::new() } else { format!(" in {files}") };
            let mut summary = match direction {
                _ if goes_back && restored.is_empty() => {
                    format!("Rewound to before turn {turn}.")
                }
                _ if goes_back => format!("Rewound to before turn {turn}, and restored {files}."),
                _ if is_rewind => {
                    "Nothing could be written, so the conversation was not rewound.".into()
                }
                _ if did_nothing => format!("The {direction} of turn {turn} changed nothing."),
                Direction::Undo => format!("Undid turn {turn}{in_files}."),
                Direction::Redo => format!("Redid turn {turn}{in_files}."),
            };
            let git = describe_git(&outcome.structure.git);
            if !git.is_empty() {
                summary += &format!(" In git: {}.", visible::list(&git));
            }
            if !left.is_empty() {
                summary += &format!(" Not restored: {}.", visible::list(&left));
            }
            if is_rewind {
                passed_over.extend(to_try_again);
            } else if did_nothing {
                summary += &format!(" The next {direction} goes on to another turn.");
                passed_over.extend(to_try_again);
            }
            let passed_over = passed_over.into_iter().map(Into::into).collect();
            let (item, applied) = (cx.next_item(), outcome.done);
            cx.record(Event::RevertFinished {
                item,
                applied,
                passed_over,
                structure: Some(outcome.structure).filter(|_| !is_of_one_file),
                summary: summary.clone(),
                rewinds_from,
            });
            if is_rewind && !goes_back {
                return Err(Failure::new(summary));
            }
            cx.effects.extend(goes_back.then_some(Effect::EndAgent));
            summary
        }
    };
    Ok(Reverted { restored, left, message })
}

fn end_edit(
    cx: &mut Context,
    call: ItemId,
    Outcome { done, failed, .. }: Outcome,
    said: &str,
) -> Result<()> {
    let files = changes_among(done);
    let name = failed.last().map(|(path, _)| visible::path(path));
    let result = match name {
        None => Ok(()),
        Some(name) if files.is_empty() => {
            Err(format!("`{name}` was not written, and is as it was. {said}"))
        }
        Some(name) => {
            let message = format!(
                "`{name}` does not hold the approved bytes. The agent or another program wrote something else."
            );
            cx.tell_user("unasked", cx.undoable(Level::Warning, &message, Some(call)));
            Err(message)
        }
    };
    let turn = cx.state().turn;
    if !files.is_empty() && cx.state().history.turn_of(call).is_none() {
        let mut changes = Changes::to_files(files);
        if let Some(Stage::Allowed(Grant::Write { new_folders: Some(folders), .. })) =
            cx.state().calls.get(&call).map(|it| &it.stage)
        {
            // Undo only removes these, so their modes do not matter.
            let made = |it: &AnyPath| FolderChange {
                path: it.0.clone(),
                before: None,
                after: Some(0o755),
            };
            (changes.structure.folders, changes.is_exact) =
                (folders.iter().map(made).collect(), true);
        }
        cx.record(Event::Changed { call, turn, changes });
    }
    cx.record(result.clone().map_or_else(|why| Event::failed(call, why), |()| Event::done(call)));
    result.map_err(Failure::new)
}

/// After a failure, `done` is what could not be put back.
fn end_landing(
    cx: &mut Context,
    call: ItemId,
    Outcome { done, structure, .. }: Outcome,
    failed: &[String],
) -> Result<String> {
    if !failed.is_empty() {
        let rest = match visible::paths(done.iter().map(|step| &step.path)) {
            stuck if stuck.is_empty() => "Your other files are as they were.".into(),
            stuck => format!("These files were written, and could not be put back: {stuck}."),
        };
        let why = format!("The draft did not land: {}. {rest}", visible::list(failed));
        cx.record(draft::Input::NotLanded { why: why.clone() });
        return Err(Failure::new(why));
    }
    let mut message = format!("Landed the draft in {}.", visible::count(done.len(), "file"));
    if !structure.git.is_empty() {
        message += &format!(" In git: {}.", visible::list(describe_git(&structure.git)));
    }
    cx.record(draft::Input::Landed { changed: changes_among(done), structure });
    cx.effects.push_back(Effect::ClearDraft);
    let landed = cx.undoable(Level::Info, &message, Some(call));
    cx.editor.pin_for_plain_editor(cx.anchored("changed", landed));
    Ok(message)
}

/// A step may have done no more than save the user's typing.
fn changes_among(mut steps: Vec<FileChange>) -> Vec<FileChange> {
    steps.retain(|step| step.before != step.after);
    steps
}
