//! The composer of an editor with no plugin: a page that holds a prompt, and a code action that sends it.

use std::path::{Path, PathBuf};

use countersign_core::change::Digest;
use countersign_core::visible;
use countersign_protocol::{OfferedAction, Rewound, Settings, StartTurn, methods};

use super::Editor;
use crate::wire;

pub struct PromptPage {
    path: PathBuf,
    /// With no prompt, since that is whatever the page holds by then.
    turn: StartTurn,
}

impl Editor {
    /// Shows the prompt that a rewind or a fork gave back.
    pub fn compose_for_plain_editor(&self, folder: &Path, rewound: &Rewound) -> Option<PromptPage> {
        if self.is_extension {
            return None;
        }
        let help = "Edit it between the fences, and send it with a code action on this page.";
        let text =
            format!("# Your prompt\n\n{help}\n\n{}", visible::fenced("text", &rewound.prompt));
        let path = folder.join(format!("prompt-{:.6}.md", Digest::of(text.as_bytes())));
        let written = self.setup.write_page(&path, &text);
        written.inspect_err(|failure| tracing::warn!(%failure, "a prompt has no page")).ok()?;
        self.outbox.show_document(&self.uri_of(&path));
        let conversation = Some(rewound.conversation.clone());
        let turn = StartTurn {
            settings: Settings { conversation, ..Settings::default() },
            attachments: Some(rewound.attachments.clone()),
            ..StartTurn::default()
        };
        Some(PromptPage { path, turn })
    }
}

impl PromptPage {
    /// The code action for a buffer, if that is this page.
    pub fn action(&self, path: &Path, text: &str) -> Option<OfferedAction> {
        let (_, fenced) = text.split_once("```").filter(|_| path == self.path)?;
        let (prompt, _) = fenced.split_once('\n')?.1.rsplit_once("\n```")?;
        let turn = StartTurn { prompt: prompt.trim().into(), ..self.turn.clone() };
        Some(wire::offer("Send this prompt", methods::START_TURN, turn))
    }
}
