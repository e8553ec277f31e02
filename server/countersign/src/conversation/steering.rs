//! A turn's prompts, until the model has them.

use std::collections::{BTreeMap, BTreeSet};

use countersign_agents::{Order, Prompt, is_command};
use countersign_core::event::{Event, ItemId, TurnOutcome};
use countersign_core::state::Queued;
use countersign_protocol::{Attachment, Level};

use super::agent::Agent;
use super::context::Context;
use crate::editor::Notice;
use crate::failure::{Result, fail};
use crate::wire;

const TOO_LATE: &str = "That prompt has already reached the agent, so it cannot be withdrawn. Send another to correct it.";

#[derive(Default)]
pub struct Steering {
    /// With their attachments, which the journal does not have.
    whole: BTreeMap<ItemId, Prompt>,
    /// Those that this turn has taken on.
    in_turn: BTreeSet<ItemId>,
    /// The prompt that began this turn, until an agent has started and taken it.
    pub first: Option<Prompt>,
    /// One that no agent took. The journal has its text, and its attachments go with the next prompt.
    untaken: Option<Prompt>,
}

impl Steering {
    /// What was attached to prompts that have waited since before a restart, and so must be read again.
    pub fn unread(&self, cx: &Context) -> Vec<Attachment> {
        let is_unread = |item| !self.whole.contains_key(item) && !self.in_turn.contains(item);
        let waiting = cx.state().queued.iter().filter(|(item, _)| is_unread(*item));
        waiting.flat_map(|(_, it)| it.attached.clone()).map(wire::attachment).collect()
    }

    /// Takes a prompt that has been journalled. A turn's first carries those that an earlier turn left waiting.
    pub fn take(&mut self, cx: &Context, prompt: &mut Prompt) {
        self.whole.retain(|item, _| cx.state().queued.contains_key(item));
        if let Some(item) = prompt.ids.first() {
            self.whole.insert(*item, prompt.clone());
        } else if is_command(&prompt.text) {
            self.first = Some(prompt.clone());
        } else {
            let Prompt { context, images, .. } = self.untaken.take().unwrap_or_default();
            prompt.context.extend(context);
            prompt.images.extend(images);
            self.first = Some(prompt.clone());
            for (item, Queued { text, .. }) in &cx.state().queued {
                let Prompt { context, images, .. } = self.whole.remove(item).unwrap_or_default();
                prompt.context.extend(context);
                prompt.context.push(format!(
                    "The user also said this earlier, and it did not reach you then:\n{text}"
                ));
                prompt.images.extend(images);
                prompt.ids.push(*item);
            }
        }
        self.in_turn.extend(&prompt.ids);
    }

    /// `unsent` are the prompts that the agent has not been given yet.
    pub fn withdraw(
        &mut self,
        cx: &mut Context,
        agent: &mut Agent,
        unsent: &mut Vec<Prompt>,
        item: ItemId,
    ) -> Result<()> {
        let Some(Queued { text, .. }) = cx.state().queued.get(&item) else { fail!("{TOO_LATE}") };
        let is_it = |prompt: &mut Prompt| prompt.ids == [item] && prompt.text.ends_with(text);
        if !self.in_turn.contains(&item) || unsent.extract_if(.., is_it).count() > 0 {
            return cx.commit(Event::Recalled { item }.into());
        }
        // One that a later prompt carries cannot be parted from that.
        if !self.whole.contains_key(&item) {
            fail!("{TOO_LATE}");
        }
        agent.tell(Order::Recall(item));
        Ok(())
    }

    pub fn on_recalled(&self, cx: &mut Context, item: ItemId, was_in_time: bool) {
        match was_in_time {
            true => cx.record(Event::Recalled { item }),
            false => cx.editor.tell(Notice::new(Level::Warning, TOO_LATE)),
        }
    }

    /// The turn is ending before the agent was given these, so they wait for the next.
    pub fn keep_back(&mut self, cx: &mut Context, unsent: Vec<Prompt>) {
        for item in unsent.into_iter().flat_map(|prompt| prompt.ids) {
            if self.in_turn.remove(&item) {
                drop_if_command(cx, item);
            }
        }
    }

    /// The slash command that began this turn, if no agent has taken it.
    pub fn untaken_command(&self) -> Option<&str> {
        self.first.as_ref().map(|it| it.text.as_str()).filter(|it| is_command(it))
    }

    /// An agent completes a turn only when it has no prompt left. Otherwise they wait, and a command among them is dropped.
    pub fn end_turn(&mut self, cx: &mut Context, outcome: TurnOutcome) {
        // "Try again" says only that, so the model must get the task along with it.
        let first = self.first.take().filter(|it| !is_command(&it.text));
        if let (Some(first), TurnOutcome::Failed) = (first, outcome) {
            let text = &self.untaken.insert(first).text;
            let text = format!(
                "You could not be started when the user said this. It stands, unless they now replace it:\n{text}"
            );
            cx.record(Event::News { text });
        }
        for item in std::mem::take(&mut self.in_turn) {
            if outcome == TurnOutcome::Completed {
                cx.record(Event::Delivered { item });
            } else {
                drop_if_command(cx, item);
            }
        }
    }
}

/// A later prompt could carry a command only as text.
fn drop_if_command(cx: &mut Context, item: ItemId) {
    if cx.state().queued.get(&item).is_some_and(|it| is_command(&it.text)) {
        cx.record(Event::Recalled { item });
    }
}
