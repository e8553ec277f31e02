//! Takes one conversation's checkpoints in turn, and finds what changed from each to the next.

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use countersign_core::change::{Content, FileChange, LeftOut, Why};
use countersign_host::checkpoint::{Snapshot, SnapshotId, StoreError};
use countersign_host::paths::is_in_git;
use countersign_host::sandbox::SteeringFiles;
use countersign_host::writers;
use countersign_policy::files::steers;

use crate::conversation::context::Context;
use crate::failure::Result;
use crate::mailbox::Mailbox;
use crate::project::Project;
use crate::setup::lock;

/// `Then` is what waits for a checkpoint.
pub struct Checkpoints<Then> {
    mailbox: Mailbox<Taken>,
    last: Option<(Snapshot, SystemTime)>,
    /// As of the last checkpoint.
    steering: Arc<Mutex<SteeringFiles>>,
    /// What approved edits and undo have left in files since the last checkpoint, and when.
    expected: HashMap<PathBuf, (Option<Content>, SystemTime)>,
    /// The first is being taken. Each waiter gets a checkpoint that began after it asked.
    queue: VecDeque<Then>,
}

pub struct Taken {
    began: SystemTime,
    result: Attempt<(Snapshot, Found)>,
}

/// The inner error is a workspace that is past the limits, which must not stop all work in it.
type Attempt<T> = Result<Result<T, StoreError>>;

/// What changed since the last checkpoint, and is not accounted for.
pub struct Found {
    pub files: Vec<FileChange>,
    pub left_out: Vec<LeftOut>,
    pub since: SystemTime,
    /// Another conversation was writing meanwhile.
    pub was_shared: bool,
}

impl<Then> Checkpoints<Then> {
    pub fn new(mailbox: Mailbox<Taken>) -> Self {
        let (steering, expected, queue) = Default::default();
        Self { mailbox, last: None, steering, expected, queue }
    }

    pub fn has_one(&self) -> bool {
        self.last.is_some()
    }

    /// When an edit was last written, if one has been since the last checkpoint, or else that checkpoint.
    pub fn last_change(&self) -> Option<SystemTime> {
        let edits = self.expected.values().map(|(_, time)| *time);
        edits.chain(self.last.as_ref().map(|(_, time)| *time)).max()
    }

    pub fn expect(&mut self, path: PathBuf, content: Option<Content>) {
        self.expected.insert(path, (content, SystemTime::now()));
    }

    /// What happens between turns is the user's, so nothing is compared across that time.
    pub fn forget(&mut self) {
        self.last = None;
        self.expected.clear();
    }

    pub fn request(&mut self, cx: &Context, then: Then) {
        self.queue.push_back(then);
        if self.queue.len() == 1 {
            self.take(cx);
        }
    }

    /// Returns what waited for this checkpoint, and begins the next.
    pub fn absorb(
        &mut self,
        cx: &Context,
        Taken { began, result }: Taken,
    ) -> (Option<Then>, Attempt<(SnapshotId, Found)>) {
        let mut absorb = |(snapshot, mut found): (Snapshot, Found)| {
            found.files.retain_mut(|change| match self.expected.get(&change.path) {
                Some((content, _)) if *content == change.after => false,
                Some((content, time)) if *time < began => {
                    change.before.clone_from(content);
                    true
                }
                _ => true,
            });
            self.expected.retain(|_, (_, time)| *time >= began);
            (self.last.insert((snapshot, began)).0.id(), found)
        };
        let result = result.map(|taken| taken.map(&mut absorb));
        let then = self.queue.pop_front();
        if !self.queue.is_empty() {
            self.take(cx);
        }
        (then, result)
    }

    fn take(&self, cx: &Context) {
        let (project, id, began) = (cx.project.clone(), cx.id.clone(), SystemTime::now());
        let (last, steering) = (self.last.clone(), self.steering.clone());
        self.mailbox.offload(move || Taken {
            began,
            result: take(&project, &id, last, began, &mut lock(&steering)),
        });
    }
}

/// Blocks.
fn take(
    project: &Project,
    conversation: &str,
    last: Option<(Snapshot, SystemTime)>,
    began: SystemTime,
    steering: &mut SteeringFiles,
) -> Attempt<(Snapshot, Found)> {
    let snapshot = match project.store()?.snapshot() {
        Err(too_large @ StoreError::LeftOut(_)) => return Ok(Err(too_large)),
        snapshot => snapshot?,
    };
    let (files, mut left_out) =
        last.as_ref().map(|(earlier, _)| snapshot.changes_since(earlier)).unwrap_or_default();
    let now =
        SteeringFiles::find(project.root(), &project.setup.folders.home, |it| steers(it).is_some());
    let earlier = std::mem::replace(steering, now);
    for path in steering.changed_since(&earlier).filter(|_| last.is_some()) {
        let why = if is_in_git(path) { Why::InGit } else { Why::Ignored };
        let is_covered = why == Why::Ignored && snapshot.content(path) != Err(why);
        if !is_covered && left_out.iter().all(|file| file.path != path) {
            left_out.push(LeftOut { path: path.into(), why });
        }
    }
    let since = last.map(|(_, since)| since);
    let was_shared =
        since.is_some_and(|it| writers::others_since(&project.folder, conversation, it));
    Ok(Ok((snapshot, Found { files, left_out, since: since.unwrap_or(began), was_shared })))
}
