//! The model's text: streamed as it comes, within limits, and journalled when a block is whole.

use countersign_core::decide::Input;
use countersign_core::event::{Event, ItemId};
use countersign_core::transcript::{Body, Item};
use countersign_core::{limits, visible};
use countersign_protocol::{TextDelta, methods};

use super::Conversation;

/// One turn's text.
#[derive(Default)]
pub struct Speech {
    /// The block that is streaming.
    item: Option<ItemId>,
    shown: String,
    /// Held back, because it may be the start of a token.
    unsent: String,
    bytes_in_turn: usize,
    /// The latest whole block, which is a worker's answer.
    pub last_block: String,
}

impl Conversation {
    /// The block that is streaming, which the journal does not have yet.
    pub fn streaming_item(&self) -> Option<Item> {
        Some(Item {
            id: self.speech.item?,
            turn: self.state().turn,
            body: Body::Text(self.speech.shown.clone()),
        })
    }

    pub(super) fn speak(&mut self, text: &str) {
        let Speech { shown, bytes_in_turn, .. } = &self.speech;
        if shown.len() + text.len() > limits::TEXT_BLOCK_BYTES
            || *bytes_in_turn > limits::TURN_OUTPUT_BYTES
        {
            return;
        }
        self.speech.unsent += text;
        let text = self.project.setup.redactor().release(&mut self.speech.unsent);
        if text.is_empty() {
            return;
        }
        let item = self.speech.item.unwrap_or_else(|| self.next_item());
        self.speech.item = Some(item);
        self.speech.shown += &text;
        let delta =
            TextDelta { conversation: self.id.clone(), item, turn: self.state().turn, text };
        self.editor().outbox.notify(methods::TEXT, delta);
    }

    /// Closes the block with its `whole` text, or with what was shown if it was cut off.
    pub(super) fn end_speech(&mut self, whole: Option<&str>) {
        let (streamed, shown) = (self.speech.item.take(), std::mem::take(&mut self.speech.shown));
        self.speech.unsent.clear();
        // Redacting comes first, or a cut could leave half a token.
        let redactor = self.project.setup.redactor();
        let text =
            visible::shorten(&redactor.redact(whole.unwrap_or(&shown)), limits::TEXT_BLOCK_BYTES)
                .into_owned();
        if text.is_empty() || self.speech.bytes_in_turn > limits::TURN_OUTPUT_BYTES {
            let removal = streamed.map(|id| Item {
                id,
                turn: self.state().turn,
                body: Body::Text(String::new()),
            });
            return removal.into_iter().for_each(|item| self.send_item(item));
        }
        self.speech.bytes_in_turn += text.len();
        self.speech.last_block.clone_from(&text);
        let item = streamed.unwrap_or_else(|| self.next_item());
        self.record(Input::Record(Event::Said { item, text }));
        if self.speech.bytes_in_turn > limits::TURN_OUTPUT_BYTES {
            self.note(format!("The agent has said over {} MiB in this turn, so the rest of its text is truncated.", limits::TURN_OUTPUT_BYTES >> 20));
        }
    }
}
