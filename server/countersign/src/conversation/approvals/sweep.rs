//! Checks a draft's files against the disk, off the loop, for the changes that no editor reports.

use std::time::Duration;

use super::draft::DraftReview;
use crate::conversation::context::Context;
use crate::conversation::entry::Reading;
use crate::mailbox::Mailbox;

/// One sweep serves all that happens within this time.
const DELAY: Duration = Duration::from_millis(250);
/// How many changed files one sweep brings back, so that no message costs more in a larger draft.
const READ_AT_ONCE: usize = 64;

pub struct Sweep {
    mailbox: Mailbox<Message>,
    is_under_way: bool,
    /// Something has happened since the last sweep began to look.
    is_wanted: bool,
}

pub enum Message {
    Due,
    /// Each with its place among the files.
    Found(Vec<(usize, Reading)>),
}

impl Sweep {
    pub fn new(mailbox: Mailbox<Message>) -> Self {
        Self { mailbox, is_under_way: false, is_wanted: false }
    }

    pub fn request(&mut self, draft: &DraftReview) {
        self.is_wanted = !draft.entries().is_empty();
        if self.is_wanted && !self.is_under_way {
            self.is_under_way = true;
            self.mailbox.after(DELAY, Message::Due);
        }
    }

    pub fn handle(&mut self, cx: &Context, draft: &mut DraftReview, message: Message) {
        let Message::Found(found) = message else { return self.begin(cx, draft) };
        let may_be_more = found.len() == READ_AT_ONCE;
        for (place, reading) in found {
            draft.take_reading(cx, place, reading);
        }
        self.is_under_way = may_be_more;
        if may_be_more {
            self.begin(cx, draft);
        } else if self.is_wanted {
            self.request(draft);
        }
    }

    fn begin(&mut self, cx: &Context, draft: &DraftReview) {
        self.is_wanted = false;
        let known: Vec<_> = draft.entries().iter().map(|entry| entry.known()).collect();
        let project = cx.project.clone();
        self.mailbox.offload(move || {
            let changed = (known.into_iter().enumerate())
                .filter_map(|(place, known)| Some((place, known?.read_if_changed(&project)?)));
            Message::Found(changed.take(READ_AT_ONCE).collect())
        });
    }
}
