//! Reads a transcript out of a journal, as a page of items or as Markdown. Both block.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use countersign_core::event::{Event, ItemId};
use countersign_core::tasks::{Task, TaskState};
use countersign_core::transcript::{Body, Delivery, Item, ToolState, ToolUse, Transcript};
use countersign_core::visible;
use countersign_host::journal;

use crate::failure::Result;
use crate::markdown::defused;

/// The end of a journal, which usually fills a page by itself.
const LATEST_BYTES: u64 = 1 << 20;

#[derive(Debug, Default, PartialEq)]
pub struct Page {
    pub root: PathBuf,
    pub items: Vec<Item>,
    /// Whether there are older items.
    pub more: bool,
}

impl Page {
    /// Takes in the items that are `live`. Whatever else the journal has as running ended with an earlier server.
    pub fn catch_up(&mut self, live: impl Iterator<Item = Item>, running_turn: Option<u32>) {
        for Item { turn, body, .. } in &mut self.items {
            match body {
                Body::Tool(ToolUse { state: state @ ToolState::Background, .. }) => {
                    *state = ToolState::Ended
                }
                Body::Subagent { state: state @ ToolState::Running, .. }
                    if running_turn != Some(*turn) =>
                {
                    *state = ToolState::Interrupted
                }
                _ => {}
            }
        }
        for item in live {
            match self.items.binary_search_by_key(&item.id, |it| it.id) {
                Err(0) if self.more => {}
                Err(place) => self.items.insert(place, item),
                // The journal may have got further meanwhile.
                Ok(place) => {
                    if let Body::Tool(ToolUse {
                        state: ToolState::Pending | ToolState::Running | ToolState::Ended,
                        ..
                    }) = self.items[place].body
                    {
                        self.items[place] = item;
                    }
                }
            }
        }
    }
}

/// The newest `limit` items with an id below `before`, without those that were rewound. A conversation with no journal yet has none.
pub fn page(journal: &Path, before: ItemId, limit: usize) -> Result<Page> {
    if !journal.exists() {
        return Ok(Page::default());
    }
    match page_within(journal, LATEST_BYTES, before, limit)? {
        full @ Page { more: true, .. } => Ok(full),
        _ => page_within(journal, u64::MAX, before, limit),
    }
}

/// A rewind comes after what it takes back, so a journal that has one is read twice.
fn page_within(journal: &Path, last_bytes: u64, before: ItemId, limit: usize) -> Result<Page> {
    let (page, rewound) = read(journal, last_bytes, limit, |id| id < before)?;
    if rewound.is_empty() {
        return Ok(page);
    }
    let stands = |id| id < before && !rewound.iter().any(|items| items.contains(&id));
    Ok(read(journal, last_bytes, limit, stands)?.0)
}

/// Also returns the items that each rewind took back.
fn read(
    journal: &Path,
    last_bytes: u64,
    limit: usize,
    is_wanted: impl Fn(ItemId) -> bool,
) -> Result<(Page, Vec<Range<ItemId>>)> {
    let (mut transcript, mut items, mut more) = (Transcript::default(), BTreeMap::new(), false);
    let mut rewound = Vec::new();
    journal::read_latest(journal, last_bytes, |record| {
        let Some(item) = transcript.apply(&record.event) else { return };
        if let Body::Rewind { from, .. } = item.body {
            rewound.push(from..item.id);
        }
        if is_wanted(item.id) {
            items.insert(item.id, item);
            more |= items.len() > limit && items.pop_first().is_some();
        }
    })?;
    Ok((Page { root: transcript.root, items: items.into_values().collect(), more }, rewound))
}

/// The turn whose prompt is the last to begin by this zero-based line of [`markdown`].
pub fn turn_at(markdown: &str, line: usize) -> Option<u32> {
    let turn = |line: &str| line.strip_prefix("## Turn ")?.split_once(": you")?.0.parse().ok();
    markdown.lines().take(line.saturating_add(1)).filter_map(turn).last()
}

/// With the turns that were rewound.
pub fn markdown(journal: &Path, title: &str) -> Result<String> {
    let (Page { root, mut items, .. }, rewound) = match journal.exists() {
        true => read(journal, u64::MAX, usize::MAX, |_| true)?,
        false => Default::default(),
    };
    items.sort_by_key(|item| (item.within.unwrap_or(item.id), item.id));
    let mut text =
        format!("# {}\n", visible::markdown(if title.is_empty() { "Conversation" } else { title }));
    for item in items {
        let (is_subagents, is_rewound) =
            (item.within.is_some(), rewound.iter().any(|it| it.contains(&item.id)));
        let section = section(item, &root, is_rewound);
        text += &format!("\n{}", if is_subagents { quoted(&section) } else { section });
    }
    Ok(text)
}

fn section(item: Item, root: &Path, is_rewound: bool) -> String {
    let line = visible::markdown;
    match item.body {
        Body::Prompt { text, attachments, delivery } => {
            let remark = match delivery {
                _ if is_rewound => " (rewound)",
                Some(Delivery::Waiting) => " (not delivered yet)",
                Some(Delivery::Withdrawn) => " (withdrawn)",
                _ => "",
            };
            let attached: String =
                attachments.iter().map(|it| format!("\nAttached: {}\n", line(it))).collect();
            format!(
                "## Turn {}: you{remark}\n\n{}",
                item.turn,
                quoted(&(defused(&text) + &attached))
            )
        }
        Body::Text(said) => defused(&said),
        Body::Thinking(note) => quoted(&format!("*The model's note:*\n\n{}", defused(&note))),
        Body::Notice(notice) | Body::Rewind { summary: notice, .. } => {
            format!("> {}\n", line(&notice))
        }
        Body::Failure(why) => format!("**The turn failed.** {}\n", line(&why)),
        Body::Tasks(tasks) => {
            let mark = |task: &Task| if task.state == TaskState::Done { 'x' } else { ' ' };
            tasks.iter().map(|it| format!("- [{}] {}\n", mark(it), line(&it.text))).collect()
        }
        Body::Subagent { title, state } => format!("**{}**: {state}\n", line(&title)),
        Body::Tool(tool) => {
            let decision = tool.decision.map(|it| format!(" ({})", line(&it))).unwrap_or_default();
            let output = match &*tool.output {
                "" => String::new(),
                output => format!("\n{}", visible::fenced("text", &visible::characters(output))),
            };
            format!("**{}**: {}{decision}\n{output}", line(&tool.action.title(root)), tool.state)
        }
    }
}

fn quoted(text: &str) -> String {
    text.lines().map(|line| format!("{}\n", format!("> {line}").trim_end())).collect()
}

/// The latest prompts in a journal, the newest last.
pub fn prompts(journal: &Path) -> Result<Vec<String>> {
    let mut prompts = Vec::new();
    journal::read_latest(journal, LATEST_BYTES, |record| {
        if let Event::Prompted { text, .. } = record.event {
            prompts.push(text);
        }
    })?;
    Ok(prompts)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_page_is_the_same_whether_or_not_the_end_of_the_journal_fills_it() {
        let opened = json!({ "opened": { "root": "/project", "agent": "claude" } });
        let mut text = format!("{}\n", json!({ "format_version": 1, "at": "", "event": opened }));
        for item in 1..=300 {
            let said = json!({ "said": { "item": item, "text": "word ".repeat(2000) } });
            let events = (item % 7 == 1).then(|| json!("turn_started")).into_iter().chain([said]);
            text.extend(events.map(|event| format!("{}\n", json!({ "at": "", "event": event }))));
        }
        let journal = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&journal, text).unwrap();
        let path = journal.path();

        assert!(page_within(path, LATEST_BYTES, ItemId::MAX, 20).unwrap().more);
        assert!(page_within(path, LATEST_BYTES, 100, 20).unwrap().items.is_empty());
        for (before, limit) in [(ItemId::MAX, 20), (ItemId::MAX, 300), (210, 20), (100, 20)] {
            let whole = page_within(path, u64::MAX, before, limit).unwrap();
            assert_eq!(whole.items.len(), limit);
            assert!(page(path, before, limit).unwrap() == whole, "{before} {limit}");
        }
    }
}
