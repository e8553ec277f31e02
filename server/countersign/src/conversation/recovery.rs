//! Settles what was cut off by a crash or an exit. Nothing is repeated: the disk is only looked at.
//!
//! The exception is an undo or redo, whose steps are safe to run again.

use countersign_core::decide::Input;
use countersign_core::event::{Event, ItemId, TurnOutcome};
use countersign_host::checkpoint::SnapshotId;
use countersign_protocol::Level;

use super::Conversation;
use super::turn::Phase;
use crate::editor::Notice;
use crate::failure::Result;

impl Conversation {
    /// Ends the agent and the turn at once, because the server is exiting.
    pub fn shut_down(&mut self) {
        self.process = None;
        if self.state().running {
            self.editor().end_progress(self.progress_token(), "interrupted".into());
            self.end_speech(None);
            self.close_cut_off_turn();
        }
    }

    pub(super) fn recover(&mut self) {
        if self.state().running {
            self.close_cut_off_turn();
            let message = format!(
                "The last turn of \"{}\" was cut off. Its pending approvals are void, and nothing was repeated.",
                self.state().title
            );
            self.editor().tell(Notice::new(Level::Info, &message));
            self.note(message);
        }
        if let Some(revert) = self.state().reverting.clone() {
            match self.project.store_for_writing() {
                Ok((store, _held)) => {
                    let reverted = self.finish_revert(
                        &revert,
                        store.apply(&revert.steps),
                        Default::default(),
                        Vec::new(),
                    );
                    self.editor().tell(Notice::new(
                        Level::Info,
                        format!("Finished what was cut off. {}", reverted.message),
                    ));
                }
                Err(failure) => self.editor().tell(Notice::new(
                    Level::Error,
                    format!("An undo was cut off, and cannot be finished: {failure}."),
                )),
            }
        }
        self.recover_draft();
    }

    fn close_cut_off_turn(&mut self) {
        self.phase = Phase::Busy;
        self.check_writes();
        let started = self.state().calls.iter().find_map(|(call, open)| {
            Some((*call, serde_json::from_value(open.checkpoint.clone()?).ok()?))
        });
        if let Some(Err(failure)) =
            started.map(|(call, checkpoint)| self.find_changes_of(call, &checkpoint))
        {
            self.note(format!(
                "What a command changed before it was cut off cannot be undone: {failure}."
            ));
        }
        self.record(Input::EndTurn { outcome: TurnOutcome::Interrupted });
        self.phase = Phase::Free;
    }

    /// The user may have worked on since, so undo asks about each of these.
    fn find_changes_of(&mut self, call: ItemId, checkpoint: &SnapshotId) -> Result<()> {
        let (store, turn) = (self.project.store()?, self.state().turn);
        let (mut files, left_out) = store.snapshot()?.changes_since(&store.load(checkpoint)?);
        let recorded = self.state().history.latest_contents(turn);
        files.retain(|change| recorded.get(change.path.as_path()) != Some(&&change.after));
        files.iter_mut().for_each(|change| change.certain = false);
        if !files.is_empty() || !left_out.is_empty() {
            self.record(Input::Record(Event::Changed { call, turn, files, left_out }));
        }
        Ok(())
    }
}
