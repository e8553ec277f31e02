//! Reads a transcript out of a journal, as a page of items or as Markdown. Both block.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use countersign_core::event::ItemId;
use countersign_core::transcript::{Body, Item, Transcript};
use countersign_core::visible;
use countersign_host::journal;

use crate::failure::Result;

#[derive(Default)]
pub struct Page {
    pub root: PathBuf,
    pub items: Vec<Item>,
    /// Whether there are older items.
    pub more: bool,
}

/// The newest `limit` items with an id below `before`. A conversation with no journal yet has none.
pub fn page(journal: &Path, before: ItemId, limit: usize) -> Result<Page> {
    let (mut transcript, mut items, mut more) = (Transcript::default(), BTreeMap::new(), false);
    if journal.exists() {
        journal::read(journal, |record| {
            if let Some(item) = transcript.apply(&record.event).filter(|item| item.id < before) {
                items.insert(item.id, item);
                more |= items.len() > limit && items.pop_first().is_some();
            }
        })?;
    }
    Ok(Page { root: transcript.root, items: items.into_values().collect(), more })
}

/// The model's words are fenced, since a preview would otherwise load their images and links.
pub fn markdown(journal: &Path, title: &str) -> Result<String> {
    let Page { root, items, .. } = page(journal, ItemId::MAX, usize::MAX)?;
    let mut text =
        format!("# {}\n", visible::markdown(if title.is_empty() { "Conversation" } else { title }));
    let block = |language, content: &str| visible::fenced(language, &visible::characters(content));
    for item in items {
        let _ = match item.body {
            Body::Prompt { text: prompt, attachments } => {
                let attached = attachments
                    .iter()
                    .map(|label| format!("- Attached: {}\n", visible::markdown(label)));
                write!(
                    text,
                    "\n## Turn {}: you\n\n{}{}",
                    item.turn,
                    block("text", &prompt),
                    attached.collect::<String>()
                )
            }
            Body::Text(said) => write!(text, "\n{}", block("markdown", &said)),
            Body::Notice(notice) => {
                write!(text, "\n> {}\n", visible::markdown(&visible::headline(&notice, usize::MAX)))
            }
            Body::Tool(tool) => {
                let decision = tool
                    .decision
                    .map(|it| format!(" ({})", visible::headline(&it, usize::MAX)))
                    .unwrap_or_default();
                let (title, outcome) =
                    (tool.action.title(&root), format!("{}{decision}", tool.state.name()));
                let output = if tool.output.is_empty() {
                    String::new()
                } else {
                    format!("\n{}", block("text", &tool.output))
                };
                write!(
                    text,
                    "\n**{}**: {}\n{output}",
                    visible::markdown(&title),
                    visible::markdown(&outcome)
                )
            }
        };
    }
    Ok(text)
}
