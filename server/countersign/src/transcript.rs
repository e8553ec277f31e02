//! Reads a transcript out of a journal, as a page of items or as Markdown. Both block.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use countersign_core::event::ItemId;
use countersign_core::transcript::{Body, Item, Transcript};
use countersign_core::visible;
use countersign_host::journal;

use crate::failure::Result;

/// The end of a journal, which usually fills a page by itself.
const LATEST_BYTES: u64 = 1 << 20;

#[derive(Debug, Default, PartialEq)]
pub struct Page {
    pub root: PathBuf,
    pub items: Vec<Item>,
    /// Whether there are older items.
    pub more: bool,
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

/// With the turns that were rewound. The model's words are fenced, since a preview would otherwise load their images and links.
pub fn markdown(journal: &Path, title: &str) -> Result<String> {
    let (Page { root, items, .. }, rewound) = match journal.exists() {
        true => read(journal, u64::MAX, usize::MAX, |_| true)?,
        false => Default::default(),
    };
    let mut text =
        format!("# {}\n", visible::markdown(if title.is_empty() { "Conversation" } else { title }));
    let block = |language, content: &str| visible::fenced(language, &visible::characters(content));
    for item in items {
        match item.body {
            Body::Prompt { text: prompt, attachments } => {
                let is_rewound = rewound.iter().any(|items| items.contains(&item.id));
                let remark = if is_rewound { " (rewound)" } else { "" };
                text +=
                    &format!("\n## Turn {}: you{remark}\n\n{}", item.turn, block("text", &prompt));
                for label in attachments {
                    text += &format!("- Attached: {}\n", visible::markdown(&label));
                }
            }
            Body::Text(said) => text += &format!("\n{}", block("markdown", &said)),
            Body::Notice(notice) | Body::Rewind { summary: notice, .. } => {
                text += &format!("\n> {}\n", visible::markdown(&notice))
            }
            Body::Tool(tool) => {
                let title = visible::markdown(&tool.action.title(&root));
                let decision = tool.decision.map(|it| format!(" ({})", visible::markdown(&it)));
                text += &format!("\n**{title}**: {}{}\n", tool.state, decision.unwrap_or_default());
                if !tool.output.is_empty() {
                    text += &format!("\n{}", block("text", &tool.output));
                }
            }
        }
    }
    Ok(text)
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
