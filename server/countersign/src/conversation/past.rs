//! What a rewind or a fork reads from the journal: the prompt that it gives back, and the turns before that.

use std::collections::BTreeMap;
use std::path::PathBuf;

use countersign_core::event::{Attached, AttachedKind, Event};
use countersign_core::tasks::checklist;
use countersign_core::timeline::{RECAP, Start};
use countersign_core::transcript::{Body, Delivery};
use countersign_core::{limits, visible};
use countersign_host::journal;
use countersign_protocol::{Reverted, Rewound};

use super::context::Context;
use crate::failure::{Result, fail};
use crate::{transcript, wire};

/// The moment just before a turn.
pub struct Moment {
    pub turn: u32,
    pub start: Start,
    pub journal: PathBuf,
}

#[derive(Default)]
pub struct Past {
    /// The transcript of the earlier turns, for the model.
    pub recap: Option<String>,
    prompts: Vec<String>,
    attached: Vec<Attached>,
}

impl Moment {
    pub fn before(cx: &Context, turn: u32) -> Result<Self> {
        let state = cx.state();
        let start = match (state.timeline.start(turn), state.timeline.latest_turn()) {
            (Some(start), _) => start.clone(),
            _ if (1..=state.turn).contains(&turn) => {
                fail!(
                    "Turn {turn} has been rewound already. Choose one that the transcript still shows."
                )
            }
            (_, Some(latest)) => {
                fail!(
                    "There is no turn {turn}. Turns are numbered from 1, and the latest is {latest}."
                )
            }
            (_, None) => fail!("This conversation has no turn to go back to. Send a prompt first."),
        };
        Ok(Self { turn, start, journal: cx.project.folder.journal(&cx.id) })
    }

    /// Blocks.
    pub fn read(&self) -> Result<Past> {
        // The turn's own prompts, and those that an earlier turn left waiting for it.
        let (mut sent, mut turn) = (BTreeMap::new(), 0);
        journal::read(&self.journal, |record| match record.event {
            Event::TurnStarted => turn += 1,
            Event::Prompted { item, text, attached, is_queued, .. }
                if turn == self.turn || is_queued && turn < self.turn =>
            {
                sent.insert(item, (text, attached));
            }
            Event::Delivered { item } if turn < self.turn => _ = sent.remove(&item),
            Event::RevertFinished { rewinds_from: Some(_), .. } | Event::Forked { .. }
                if turn < self.turn =>
            {
                sent.clear()
            }
            Event::Recalled { item } => _ = sent.remove(&item),
            _ => {}
        })?;
        let (prompts, attached): (_, Vec<_>) = sent.into_values().unzip();
        Ok(Past { recap: self.recap()?, prompts, attached: attached.concat() })
    }

    fn recap(&self) -> Result<Option<String>> {
        let page = transcript::page(&self.journal, self.start.first_item, usize::MAX)?;
        let items = page
            .items
            .into_iter()
            .filter(|it| it.id > self.start.cleared_to && it.within.is_none())
            .skip_while(|it| !matches!(it.body, Body::Prompt { .. }));
        let entries = items.filter_map(|item| match item.body {
            Body::Prompt { delivery: Some(Delivery::Withdrawn), .. } => None,
            Body::Prompt { text, attachments, .. } if attachments.is_empty() => {
                Some(format!("User: {text}"))
            }
            Body::Prompt { text, attachments, .. } => {
                Some(format!("User, attaching {}: {text}", attachments.join(", ")))
            }
            Body::Text(text) => Some(format!("You: {text}")),
            Body::Notice(text) | Body::Failure(text) => Some(format!("Countersign: {text}")),
            Body::Tasks(tasks) => Some(format!("Your task list:\n{}", checklist(&tasks))),
            Body::Subagent { title, state } => Some(format!("Your call: {title} ({state})")),
            Body::Rewind { .. } | Body::Thinking(_) => None,
            Body::Tool(tool) => Some(format!(
                "Your call: {} ({}, {})\n{}",
                tool.action.title(&page.root),
                tool.state,
                tool.decision.as_deref().unwrap_or("undecided"),
                visible::shorten(&tool.output, limits::RECAP_OUTPUT_BYTES)
            )),
        });
        Ok(visible::joined(entries, "\n\n").map(|all| {
            let all = visible::fenced("text", &visible::shorten(&all, limits::RECAP_BYTES));
            format!("{RECAP} It is a record: do not carry it out again, and read a file before you change it.\n{all}")
        }))
    }
}

impl Past {
    /// The answer that hands the prompt back, to go on with in the conversation of `cx`.
    pub fn give_back(self, cx: &mut Context, mut files: Reverted) -> Rewound {
        let is_pasted = |it: &Attached| it.kind == AttachedKind::Image && it.uri.is_none();
        let (pasted, kept): (Vec<_>, Vec<_>) = self.attached.into_iter().partition(is_pasted);
        if !pasted.is_empty() {
            files.message += " Pasted images are not kept, so paste them again.";
        }
        let rewound = Rewound {
            files,
            conversation: cx.id.clone(),
            prompt: self.prompts.join("\n\n"),
            attachments: kept.into_iter().map(wire::attachment).collect(),
        };
        cx.editor.sum_up_for_plain_editor(&cx.id, &rewound.files.message);
        cx.prompt_page =
            cx.editor.compose_for_plain_editor(&cx.project.folder.pages(&cx.id), &rewound);
        rewound
    }
}
