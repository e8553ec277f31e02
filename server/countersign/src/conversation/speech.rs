//! The model's text: streamed as it comes, within limits, and journalled when a block is whole.

use countersign_core::event::{Event, ItemId};
use countersign_core::transcript::{Body, Item};
use countersign_core::{limits, visible};
use countersign_protocol::{TextDelta, methods};

use super::context::Context;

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

impl Speech {
    /// The block that is streaming, which the journal does not have yet.
    pub fn streaming(&self, cx: &Context) -> Option<Item> {
        Some(Item { id: self.item?, turn: cx.state().turn, body: Body::Text(self.shown.clone()) })
    }

    pub fn add(&mut self, cx: &mut Context, text: &str) {
        if self.shown.len() + text.len() > limits::TEXT_BLOCK_BYTES || self.is_past_limit() {
            return;
        }
        self.unsent += text;
        let text = cx.project.setup.redactor().release(&mut self.unsent);
        if text.is_empty() {
            return;
        }
        let item = *self.item.get_or_insert_with(|| cx.next_item());
        self.shown += &text;
        let delta = TextDelta { conversation: cx.id.clone(), item, turn: cx.state().turn, text };
        cx.editor.outbox.notify(methods::TEXT, delta);
    }

    /// Closes the block with its `whole` text, or with what was shown if it was cut off.
    pub fn end(&mut self, cx: &mut Context, whole: Option<&str>) {
        let (streamed, shown) = (self.item.take(), std::mem::take(&mut self.shown));
        self.unsent.clear();
        // Redacting comes first, or a cut could leave half a token.
        let redactor = cx.project.setup.redactor();
        let text = redactor.redact(whole.unwrap_or(&shown));
        let text = visible::shorten(&text, limits::TEXT_BLOCK_BYTES).into_owned();
        if text.is_empty() || self.is_past_limit() {
            if let Some(id) = streamed {
                cx.send_item(Item { id, turn: cx.state().turn, body: Body::Text(String::new()) });
            }
            return;
        }
        self.bytes_in_turn += text.len();
        self.last_block.clone_from(&text);
        let item = streamed.unwrap_or_else(|| cx.next_item());
        cx.record(Event::Said { item, text });
        if self.is_past_limit() {
            let most = limits::TURN_OUTPUT_BYTES >> 20;
            cx.note(format!(
                "The agent has said over {most} MiB in this turn, so the rest of its text is truncated."
            ));
        }
    }

    fn is_past_limit(&self) -> bool {
        self.bytes_in_turn > limits::TURN_OUTPUT_BYTES
    }
}
