//! What the editor was last sent, so that it is sent only what changes.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::time::Instant;

use countersign_core::change::Digest;
use countersign_core::limits;
use countersign_protocol::{self as protocol, EditSummary, HunkState, Level, Status, methods};

use super::{Approval, pages};
use crate::conversation::{Conversation, Subject};
use crate::editor::{Editor, Marker, Notice};

/// A large draft's diagnostics and pages go out this many files at a time, with other messages handled in between.
const PUBLISHED_AT_ONCE: usize = 100;

/// A conversation's id, and an approval in it.
type Key = (String, Subject);

#[derive(Default)]
pub struct Shown {
    /// Every approval but the files of drafts.
    requests: HashMap<Key, Summary>,
    files: HashMap<Key, Summary>,
    /// The approvals that have their diagnostics or their page at each real path.
    at: HashMap<PathBuf, BTreeSet<Key>>,
    /// By real path: the URI used, and the diagnostics.
    published: HashMap<PathBuf, (String, Vec<Marker>)>,
    /// The paths whose diagnostics may be out of date. Those of drafts' files, marked true, come last.
    outdated: BTreeSet<(bool, PathBuf)>,
    /// Names the text of each page that has been written.
    pages: HashMap<PathBuf, Digest>,
    notices: Vec<Marker>,
    /// The approvals that have changed, or whose text has, since the last notification.
    changed: BTreeSet<Key>,
    /// The last notification, without its approvals.
    status: Status,
}

struct Summary {
    approval: protocol::Approval,
    order: (Instant, usize),
    /// Its anchor and its page.
    paths: [PathBuf; 2],
}

impl Shown {
    /// Nothing may be sent before the reply to `initialize`, so the first status counts as sent.
    pub fn new(status: Status) -> Self {
        Self { status, ..Self::default() }
    }

    /// Neovim drops a buffer's diagnostics when it reloads, so they are sent again.
    pub fn publish_again(&mut self, path: PathBuf) {
        if let Some((_, markers)) = self.published.get_mut(&path) {
            markers.clear();
            self.outdated.insert((false, path));
        }
    }

    pub fn is_behind(&self) -> bool {
        !self.outdated.is_empty()
    }

    /// Takes in what changed. With `thorough`, every file under review is checked against the disk.
    pub fn update(&mut self, editor: &Editor, conversations: &mut [Conversation], thorough: bool) {
        let touched = std::mem::take(&mut editor.buffers.borrow_mut().touched);
        for conversation in conversations.iter_mut() {
            for subject in conversation.look((!thorough).then_some(&touched)) {
                let key = (conversation.cx.id.clone(), subject);
                self.set(key, Approval::of(conversation, subject));
            }
        }
        let is_closed = |id: &String| conversations.iter().all(|it| it.cx.id != *id);
        // A draft's files are here only as long as the draft is.
        if self.requests.keys().any(|(id, _)| is_closed(id)) {
            let all = self.requests.keys().chain(self.files.keys());
            for key in all.filter(|(id, _)| is_closed(id)).cloned().collect::<Vec<_>>() {
                self.set(key, None);
            }
        }
    }

    /// The approvals with diagnostics or a page at a real path, oldest first.
    pub fn at<'a>(&self, conversations: &'a [Conversation], path: &Path) -> Vec<Approval<'a>> {
        let find = |(id, subject): &Key| {
            Approval::of(conversations.iter().find(|it| it.cx.id == *id)?, *subject)
        };
        let mut here: Vec<_> = self.at.get(path).into_iter().flatten().filter_map(find).collect();
        here.sort_by_key(|approval| approval.order);
        here
    }

    /// Those of them with their diagnostics there.
    pub fn anchored_at<'a>(&self, all: &'a [Conversation], path: &Path) -> Vec<Approval<'a>> {
        self.at(all, path).into_iter().filter(|it| it.anchor() == path).collect()
    }

    /// `status` with every approval.
    pub fn whole(&self, status: Status) -> Status {
        self.with_approvals(status, self.files.values())
    }

    /// Sends what has changed. `status` has no approvals.
    pub fn send(&mut self, editor: &Editor, conversations: &[Conversation], status: Status) {
        let has_published = self.publish(editor, conversations);
        if (has_published || !self.changed.is_empty()) && editor.traits.refreshes_lenses {
            editor.outbox.refresh_lenses();
        }
        let changed = std::mem::take(&mut self.changed);
        if changed.is_empty() && status == self.status {
            return;
        }
        self.status = status.clone();
        let status = if self.files.len() > limits::STATUS_FILES {
            let files = changed.iter().filter(|(_, subject)| matches!(subject, Subject::File(_)));
            let (present, gone): (Vec<_>, Vec<_>) =
                files.partition(|key| self.files.contains_key(key));
            let removed = Some(gone.into_iter().map(|(id, subject)| subject.id(id)).collect());
            let present = present.into_iter().map(|key| &self.files[key]);
            self.with_approvals(Status { removed, ..status }, present)
        } else {
            self.whole(status)
        };
        editor.outbox.notify(methods::DID_CHANGE_STATUS, status);
    }

    /// Writes an approval's page, unless it is there as it should be.
    pub fn write_page(&mut self, approval: Approval) -> crate::failure::Result<PathBuf> {
        let (path, text) = (approval.page(), pages::page(approval));
        let name = Digest::of(text.as_bytes());
        if self.pages.get(&path) != Some(&name) || !path.exists() {
            approval.cx.project.setup.write_page(&path, &text)?;
            approval.cx.editor.mirror(&path);
            self.pages.insert(path.clone(), name);
        }
        Ok(path)
    }

    fn with_approvals<'a>(
        &'a self,
        status: Status,
        files: impl Iterator<Item = &'a Summary>,
    ) -> Status {
        let mut all: Vec<_> = self.requests.values().chain(files).collect();
        all.sort_by_key(|summary| summary.order);
        let is_decided =
            |edit: &EditSummary| edit.draft.is_some() && edit.state != HunkState::Undecided;
        let all = all.into_iter().map(|it| it.approval.clone());
        let (decided, approvals) = all.partition(|it| it.edit.as_ref().is_some_and(is_decided));
        Status { approvals, decided, ..status }
    }

    fn set(&mut self, key: Key, approval: Option<Approval>) {
        let is_file = matches!(key.1, Subject::File(_));
        let summaries = if is_file { &mut self.files } else { &mut self.requests };
        let earlier = summaries.remove(&key);
        for path in earlier.iter().flat_map(|it| it.paths.clone()) {
            if self.at.get_mut(&path).is_some_and(|keys| keys.remove(&key) && keys.is_empty()) {
                self.at.remove(&path);
            }
            if self.published.contains_key(&path) {
                self.outdated.insert((is_file, path));
            } else if approval.is_none() {
                self.pages.remove(&path);
            }
        }
        if let Some(approval) = approval {
            let paths = [approval.anchor(), approval.page()];
            for path in &paths {
                self.at.entry(path.clone()).or_default().insert(key.clone());
            }
            self.outdated.insert((is_file, paths[0].clone()));
            let summary = Summary { approval: approval.summary(), order: approval.order, paths };
            summaries.insert(key.clone(), summary);
        }
        if earlier.is_some() || approval.is_some() {
            self.changed.insert(key);
        }
    }

    /// Says whether anything was sent.
    fn publish(&mut self, editor: &Editor, conversations: &[Conversation]) -> bool {
        let notices: Vec<Marker> = editor.notices.borrow().markers().collect();
        if notices != self.notices {
            self.outdated
                .extend(self.notices.iter().chain(&notices).map(|it| (false, it.path.clone())));
            self.notices = notices;
        }
        let (mut room, mut wanted) = (PUBLISHED_AT_ONCE, BTreeMap::new());
        while room > 0
            && let Some((is_file, path)) = self.outdated.pop_first()
        {
            room -= usize::from(is_file);
            let mut markers: Vec<Marker> =
                self.notices.iter().filter(|it| it.path == path).cloned().collect();
            for approval in self.anchored_at(conversations, &path) {
                if let Some(Err(failure)) = approval.needs_page().then(|| self.write_page(approval))
                {
                    editor.tell(Notice::new(Level::Error, failure.message));
                }
                markers.extend(approval.markers());
            }
            wanted.insert(path, markers);
        }
        let mut has_published = false;
        for (path, markers) in wanted {
            let (earlier, now) = (self.published.remove(&path), (editor.uri_of(&path), markers));
            if let Some((uri, _)) = earlier.as_ref().filter(|it| now.1.is_empty() || it.0 != now.0)
            {
                editor.outbox.publish(uri, &[]);
                has_published = true;
            }
            if now.1.is_empty() {
                self.pages.remove(&path);
                continue;
            }
            if earlier.as_ref() != Some(&now) {
                editor.outbox.publish(&now.0, &now.1);
                has_published = true;
            }
            self.published.insert(path, now);
        }
        has_published
    }
}
