//! Things to tell the user that need no decision. Those with a code also stay as a diagnostic, on a page of their own.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use countersign_core::{limits, visible};
use countersign_protocol::{self as protocol, IdRef, Level, OfferedAction, Problem, methods};

use super::{Editor, Marker, Span};
use crate::failure::Reply;
use crate::wire;

/// A longer message would make Neovim ask for Enter.
const MESSAGE_CHARS: usize = 50;

#[derive(Clone)]
pub struct Notice {
    pub level: Level,
    pub message: String,
    pub problem: Option<Problem>,
    pub actions: Vec<OfferedAction>,
    pub conversation: Option<String>,
    /// The diagnostic's code, and the folder for its page.
    pub anchor: Option<(&'static str, PathBuf)>,
}

#[derive(Default)]
pub struct Notices {
    posted: u64,
    standing: VecDeque<(Marker, Notice)>,
}

impl Notice {
    pub fn new(level: Level, message: impl AsRef<str>) -> Self {
        let message = visible::text(&visible::shorten(message.as_ref(), limits::TOOL_OUTPUT_BYTES));
        Self {
            level,
            message,
            problem: None,
            actions: Vec::new(),
            conversation: None,
            anchor: None,
        }
    }

    pub fn offering(mut self, action: OfferedAction) -> Self {
        self.actions.push(action);
        self
    }
}

impl Editor {
    /// For work that no request waits for. If it fails, the user is told.
    pub fn reply_to_user(self: &Rc<Self>) -> Reply {
        let ((reply, answer), editor) = (Reply::new(), self.clone());
        tokio::task::spawn_local(async move {
            if let Ok(Err(failure)) = answer.await {
                editor.tell(Notice::new(Level::Error, failure.message));
            }
        });
        reply
    }

    pub fn tell(&self, notice: Notice) {
        let Notice { conversation, level, message, problem, actions, .. } = notice.clone();
        if !self.is_extension {
            self.outbox.show_message(level, &message);
        }
        let told = protocol::Notice { conversation, level, message, problem, actions };
        self.outbox.notify(methods::NOTICE, told);
        self.pin(notice);
    }

    /// For what an extension shows in its own way, in a transcript or a dialog.
    pub fn pin_for_plain_editor(&self, notice: Notice) -> Option<String> {
        (!self.is_extension).then(|| self.pin(notice))?
    }

    /// Shows the model's answer, or its start and where the rest is.
    pub fn answer_in_plain_editor(&self, notice: Notice) {
        let line = visible::headline(&notice.message, MESSAGE_CHARS);
        let line = match line == notice.message {
            true => line,
            false => {
                format!("{} (see the diagnostics)", visible::headline(&line, MESSAGE_CHARS / 2))
            }
        };
        if self.pin_for_plain_editor(notice).is_some() {
            self.outbox.show_message(Level::Info, &line);
        }
    }

    /// Tells the result of a command, which an extension shows itself, in place of the conversation's notices.
    pub fn sum_up_for_plain_editor(&self, conversation: &str, result: &str) {
        if !self.is_extension {
            self.notices.borrow_mut().clear(conversation);
            self.tell(Notice::new(Level::Info, result));
        }
    }

    /// With no plugin, a diagnostic in a file that is not open is easy to miss. One short line takes no keys.
    pub fn point_out(&self, title: &str) {
        if !self.is_extension {
            let message = format!("Waiting in the diagnostics: {title}");
            self.outbox.show_message(Level::Info, &visible::headline(&message, MESSAGE_CHARS));
        }
    }

    /// Opens a notice's page, in place of any other with its code.
    pub fn pin_and_show(&self, notice: Notice) {
        notice.anchor.iter().for_each(|(code, _)| self.notices.borrow_mut().dismiss_all(code));
        if self.pin(notice).is_some() {
            let notices = self.notices.borrow();
            notices
                .standing
                .back()
                .inspect(|(marker, _)| self.outbox.show_document(&self.uri_of(&marker.path)));
        }
    }

    /// Shows a notice as a diagnostic alone, and returns its id.
    pub fn pin(&self, notice: Notice) -> Option<String> {
        let (code, folder) = notice.anchor.as_ref()?;
        let mut notices = self.notices.borrow_mut();
        notices.posted += 1;
        let id = format!("notice-{}", notices.posted);
        let path = folder.join(format!("{id}.md"));
        let page = format!("# Countersign: {code}\n\n{}", visible::fenced("text", &notice.message));
        if let Err(failure) = self.setup.write_page(&path, &page) {
            tracing::warn!(%failure, "a notice has no page");
            return None;
        }
        let (level, message) = (notice.level, notice.message.clone());
        let marker =
            Marker { path, span: Span::HEADING, level, code, message, id: id.clone(), hunk: None };
        notices.standing.push_back((marker, notice));
        if notices.standing.len() > limits::NOTICES {
            notices.standing.pop_front();
        }
        Some(id)
    }
}

impl Notices {
    pub fn markers(&self) -> impl Iterator<Item = Marker> {
        self.standing.iter().map(|(marker, _)| marker.clone())
    }

    /// The actions of the notice on this page.
    pub fn actions(&self, page: &Path) -> Vec<OfferedAction> {
        let Some((marker, notice)) = self.standing.iter().find(|(marker, _)| marker.path == page)
        else {
            return Vec::new();
        };
        let dismiss = wire::offer("Dismiss", methods::DISMISS, IdRef { id: marker.id.clone() });
        notice.actions.iter().cloned().chain([dismiss]).collect()
    }

    pub fn dismiss_all(&mut self, code: &str) {
        self.standing.retain(|(marker, _)| marker.code != code);
    }

    pub fn dismiss(&mut self, id: &str) {
        self.standing.retain(|(marker, _)| marker.id != id);
    }

    /// Removes those with a page in this folder.
    pub fn clear_folder(&mut self, folder: &Path) {
        self.standing.retain(|(marker, _)| !marker.path.starts_with(folder));
    }

    pub fn clear(&mut self, conversation: &str) {
        self.standing.retain(|(_, notice)| notice.conversation.as_deref() != Some(conversation));
    }
}
