//! What the model and its subagents say: streamed as it comes, within limits, and journalled when a block is whole.

use std::collections::HashMap;

use countersign_agents::SubagentNews;
use countersign_core::event::{CallOutcome, Event, ItemId};
use countersign_core::tasks::{Task, TaskState};
use countersign_core::transcript::{Body, Item};
use countersign_core::{limits, visible};
use countersign_protocol::{ItemRole, TextDelta, methods};

use super::context::Context;

const NOTE_CHARS: usize = 400;
const TITLE_CHARS: usize = 160;

/// One turn's.
#[derive(Default)]
pub struct Speech {
    streaming: Block,
    bytes_in_turn: usize,
    /// By the agent's name for each.
    subagents: HashMap<String, Subagent>,
    /// The end of what the agent said last, and of what each subagent did.
    notes: HashMap<Option<ItemId>, String>,
    task_list: Option<ItemId>,
    /// The agent's latest whole text, which is its answer.
    pub last_block: String,
}

#[derive(Default)]
struct Block {
    item: Option<ItemId>,
    is_thinking: bool,
    shown: String,
    /// Held back, because it may be the start of a token.
    unsent: String,
}

struct Subagent {
    item: ItemId,
    title: String,
    outcome: Option<CallOutcome>,
}

/// Who makes a call.
#[derive(Default)]
pub struct Caller {
    /// A subagent's item.
    pub within: Option<ItemId>,
    pub note: Option<String>,
}

impl Speech {
    /// The block that is streaming, which the journal does not have yet.
    pub fn streaming(&self, cx: &Context) -> Option<Item> {
        let Block { item, is_thinking, shown, .. } = &self.streaming;
        let body = if *is_thinking { Body::Thinking } else { Body::Text };
        Some(Item { id: (*item)?, turn: cx.state().turn, within: None, body: body(shown.clone()) })
    }

    pub fn add(&mut self, cx: &mut Context, text: &str, is_thinking: bool) {
        self.switch_to(cx, is_thinking);
        if self.streaming.shown.len() + text.len() > limits::TEXT_BLOCK_BYTES
            || self.is_past_limit()
        {
            return;
        }
        let block = &mut self.streaming;
        block.unsent += text;
        let text = cx.project.setup.redactor().release(&mut block.unsent);
        if text.is_empty() {
            return;
        }
        let item = *block.item.get_or_insert_with(|| cx.next_item());
        block.shown += &text;
        let role = is_thinking.then_some(ItemRole::Thinking);
        let delta =
            TextDelta { conversation: cx.id.clone(), item, turn: cx.state().turn, text, role };
        cx.editor.outbox.notify(methods::TEXT, delta);
    }

    /// Closes the block with its whole text. With none, whatever was streaming is dropped.
    pub fn end(&mut self, cx: &mut Context, whole: &str, is_thinking: bool) {
        if !whole.is_empty() {
            self.switch_to(cx, is_thinking);
        }
        let streamed = std::mem::take(&mut self.streaming).item;
        if let (false, Some(id)) = (self.record(cx, streamed, whole, is_thinking, None), streamed) {
            cx.send_item(Item {
                id,
                turn: cx.state().turn,
                within: None,
                body: Body::Text(String::new()),
            });
        }
    }

    /// Keeps what was shown of a block, and ends the subagents.
    pub fn cut_off(&mut self, cx: &mut Context) {
        self.keep_shown(cx);
        for subagent in self.subagents.values_mut().filter(|it| it.outcome.is_none()) {
            subagent.outcome = Some(CallOutcome::Interrupted);
            subagent.record(cx);
        }
    }

    pub fn on_subagent(&mut self, cx: &mut Context, name: String, news: SubagentNews) {
        match news {
            SubagentNews::Titled(task) => {
                let task = cx.project.setup.redactor().redact(&task).into_owned();
                let subagent = self.subagent(cx, name);
                subagent.title = visible::headline(&format!("Subagent: {task}"), TITLE_CHARS);
                subagent.record(cx);
            }
            SubagentNews::Said { text, is_thinking } => {
                let within = self.caller(cx, Some(name)).within;
                self.record(cx, None, &text, is_thinking, within);
            }
            SubagentNews::Ended(outcome) => {
                if let Some(subagent) = self.subagents.get_mut(&name) {
                    subagent.outcome = Some(outcome);
                    subagent.record(cx);
                }
            }
        }
    }

    pub fn drop_note(&mut self) {
        self.notes.remove(&None);
    }

    pub fn caller(&mut self, cx: &mut Context, subagent: Option<String>) -> Caller {
        let within = subagent.map(|name| self.subagent(cx, name).item);
        Caller { within, note: self.notes.get(&within).cloned() }
    }

    pub fn on_tasks(&mut self, cx: &mut Context, mut tasks: Vec<Task>) {
        tasks.truncate(limits::TASKS);
        for Task { text, .. } in &mut tasks {
            *text = visible::headline(&cx.project.setup.redactor().redact(text), NOTE_CHARS);
        }
        if let Some(active) = tasks.iter().find(|it| it.state == TaskState::Active) {
            cx.report_to_plain_editor(&active.text);
        }
        let item = *self.task_list.get_or_insert_with(|| cx.next_item());
        cx.record(Event::Listed { item, tasks });
    }

    fn subagent(&mut self, cx: &mut Context, name: String) -> &mut Subagent {
        self.subagents.entry(name).or_insert_with(|| {
            let new = Subagent { item: cx.next_item(), title: "Subagent".into(), outcome: None };
            new.record(cx);
            new
        })
    }

    fn switch_to(&mut self, cx: &mut Context, is_thinking: bool) {
        if self.streaming.is_thinking != is_thinking {
            self.keep_shown(cx);
            self.streaming.is_thinking = is_thinking;
        }
    }

    fn keep_shown(&mut self, cx: &mut Context) {
        let Block { item, is_thinking, shown, .. } = std::mem::take(&mut self.streaming);
        self.record(cx, item, &shown, is_thinking, None);
    }

    /// Says whether there was anything to record.
    fn record(
        &mut self,
        cx: &mut Context,
        item: Option<ItemId>,
        text: &str,
        is_thinking: bool,
        within: Option<ItemId>,
    ) -> bool {
        // Redacting comes first, or a cut could leave half a token.
        let text = cx.project.setup.redactor().redact(text);
        let text = visible::shorten(&text, limits::TEXT_BLOCK_BYTES).into_owned();
        if text.is_empty() || self.is_past_limit() {
            return false;
        }
        self.bytes_in_turn += text.len();
        let note = visible::headline(
            text.trim_end().rsplit("\n\n").next().unwrap_or_default(),
            NOTE_CHARS,
        );
        cx.report_to_plain_editor(&note);
        self.notes.insert(within, note);
        if !is_thinking && within.is_none() {
            self.last_block.clone_from(&text);
        }
        let item = item.unwrap_or_else(|| cx.next_item());
        cx.record(Event::Said { item, text, is_thinking, within });
        if self.is_past_limit() {
            let most = limits::TURN_OUTPUT_BYTES >> 20;
            cx.note(format!(
                "The agent has said over {most} MiB in this turn, so the rest of its text is truncated."
            ));
        }
        true
    }

    fn is_past_limit(&self) -> bool {
        self.bytes_in_turn > limits::TURN_OUTPUT_BYTES
    }
}

impl Subagent {
    fn record(&self, cx: &mut Context) {
        cx.record(Event::Subagent {
            item: self.item,
            title: self.title.clone(),
            outcome: self.outcome,
        });
    }
}
