//! Brings the journal up to date with the workspace, one request at a time: by flushing watches, and where writes are not
//! watched, by comparing a checkpoint with the one before.

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use countersign_core::change::{Changes, Content, FileChange, LeftOut, Why};
use countersign_host::checkpoint::{Snapshot, SnapshotId, StoreError};
use countersign_host::git;
use countersign_host::paths::is_in_git;
use countersign_host::sandbox::SteeringFiles;
use countersign_host::watch::Watch;
use countersign_policy::files::steers;

use crate::conversation::context::Context;
use crate::failure::Result;
use crate::mailbox::Mailbox;
use crate::project::Project;
use crate::setup::lock;

/// `Then` is what waits for a checkpoint.
pub struct Checkpoints<Then> {
    mailbox: Mailbox<Taken>,
    last: Option<Checkpoint>,
    /// As of the last checkpoint.
    steering: Arc<Mutex<SteeringFiles>>,
    /// What approved edits and undo have left in files since the last checkpoint, and when.
    expected: HashMap<PathBuf, (Option<Content>, SystemTime)>,
    /// The first is being taken. Each waiter gets a checkpoint that began after it asked.
    queue: VecDeque<(Then, Means)>,
    /// When a watch last reported a change.
    last_watched: Option<SystemTime>,
}

/// How changes are to be found.
#[derive(Clone)]
pub struct Means {
    pub watches: Vec<Watch>,
    pub takes_checkpoint: bool,
}

#[derive(Clone)]
struct Checkpoint {
    files: Snapshot,
    /// Of the other folders that the conversation has taken in.
    included: HashMap<PathBuf, Snapshot>,
    git: Option<Arc<git::State>>,
    began: SystemTime,
}

/// `None` if no checkpoint was asked for.
pub struct Taken(Option<Attempt<(Checkpoint, Found)>>);

/// The inner error is a workspace that is past the limits, which must not stop all work in it.
type Attempt<T> = Result<Result<T, StoreError>>;

/// What changed since the last checkpoint, and is not accounted for.
pub struct Found {
    pub changes: Changes,
    pub since: SystemTime,
}

impl<Then> Checkpoints<Then> {
    pub fn new(mailbox: Mailbox<Taken>) -> Self {
        let (steering, expected, queue) = Default::default();
        Self { mailbox, last: None, steering, expected, queue, last_watched: None }
    }

    pub fn has_one(&self) -> bool {
        self.last.is_some()
    }

    /// When the workspace was last known to change, or else the last checkpoint.
    pub fn last_change(&self) -> Option<SystemTime> {
        let edits = self.expected.values().map(|(_, time)| *time);
        edits.chain(self.last.as_ref().map(|it| it.began)).chain(self.last_watched).max()
    }

    pub fn expect(&mut self, path: PathBuf, content: Option<Content>) {
        self.expected.insert(path, (content, SystemTime::now()));
    }

    pub fn expect_watched(&mut self, changes: &Changes) {
        self.last_watched = Some(SystemTime::now());
        if self.has_one() {
            changes.files.iter().for_each(|it| self.expect(it.path.clone(), it.after.clone()));
        }
    }

    /// What happens between turns is the user's, so nothing is compared across that time.
    pub fn forget(&mut self) {
        self.last = None;
        self.expected.clear();
    }

    pub fn request(&mut self, cx: &Context, then: Then, means: Means) {
        self.queue.push_back((then, means));
        if self.queue.len() == 1 {
            self.take(cx);
        }
    }

    /// Returns what waited, and what its checkpoint found if it had one. Then it begins on the next request.
    pub fn absorb(
        &mut self,
        cx: &Context,
        Taken(result): Taken,
    ) -> (Option<Then>, Option<Attempt<(SnapshotId, Found)>>) {
        let mut absorb = |(checkpoint, mut found): (Checkpoint, Found)| {
            found.changes.files.retain_mut(|change| match self.expected.get(&change.path) {
                Some((content, _)) if *content == change.after => false,
                Some((content, time)) if *time < checkpoint.began => {
                    change.before.clone_from(content);
                    true
                }
                _ => true,
            });
            self.expected.retain(|_, (_, time)| *time >= checkpoint.began);
            (self.last.insert(checkpoint).files.id(), found)
        };
        let result = result.map(|result| result.map(|taken| taken.map(&mut absorb)));
        let then = self.queue.pop_front().map(|(then, _)| then);
        self.take(cx);
        (then, result)
    }

    fn take(&self, cx: &Context) {
        let Some((_, means)) = self.queue.front() else { return };
        let (project, means, scope) = (cx.project.clone(), means.clone(), cx.scope());
        let (last, steering) = (self.last.clone(), self.steering.clone());
        self.mailbox.offload(move || {
            means.watches.iter().for_each(Watch::flush);
            Taken(
                means
                    .takes_checkpoint
                    .then(|| take(&project, &scope.included, last, &mut lock(&steering))),
            )
        });
    }
}

/// Blocks.
fn take(
    project: &Project,
    included: &[PathBuf],
    last: Option<Checkpoint>,
    steering: &mut SteeringFiles,
) -> Attempt<(Checkpoint, Found)> {
    let (store, began) = (project.store()?, SystemTime::now());
    let files = match store.snapshot() {
        Err(too_large @ StoreError::LeftOut(_)) => return Ok(Err(too_large)),
        snapshot => snapshot?,
    };
    let earlier = |folder| last.as_ref().and_then(|it| it.included.get(folder));
    let mut snapshots = HashMap::new();
    for folder in included.iter().filter(|it| it.is_dir()) {
        match store.snapshot_of(folder, earlier(folder)) {
            Err(too_large @ StoreError::LeftOut(_)) => return Ok(Err(too_large)),
            snapshot => snapshots.insert(folder.clone(), snapshot?),
        };
    }
    let now = Checkpoint {
        files,
        included: snapshots,
        git: store.git().state(project.root(), "".as_ref()),
        began,
    };
    let steers = |path: &_| steers(path).is_some();
    let earlier = std::mem::replace(
        steering,
        SteeringFiles::find(project.root(), &project.setup.folders.home, steers),
    );
    let Some(last) = last else {
        return Ok(Ok((now, Found { changes: Changes::default(), since: began })));
    };
    let mut changes = now.files.changes_since(&last.files);
    for (folder, snapshot) in &now.included {
        let Some(found) = last.included.get(folder).map(|it| snapshot.changes_since(it)) else {
            continue;
        };
        // The workspace may be inside it, and so may another such folder.
        let inner = now.included.keys().filter(|it| *it != folder && it.starts_with(folder));
        let inner = Vec::from_iter(inner.map(PathBuf::as_path).chain([project.root()]));
        let name = |path: &PathBuf| {
            Some(folder.join(path)).filter(|it| !inner.iter().any(|inner| it.starts_with(inner)))
        };
        changes.files.extend(
            found
                .files
                .into_iter()
                .filter_map(|it| Some(FileChange { path: name(&it.path)?, ..it })),
        );
        changes.left_out.extend(
            found
                .left_out
                .into_iter()
                .filter_map(|it| Some(LeftOut { path: name(&it.path)?, ..it })),
        );
    }
    for path in steering.changed_since(&earlier) {
        let why = if is_in_git(path) { Why::InGit } else { Why::Ignored };
        let is_covered = why == Why::Ignored && now.files.content(path) != Err(why);
        if !is_covered && changes.left_out.iter().all(|file| file.path != path) {
            changes.left_out.push(LeftOut { path: path.into(), why });
        }
    }
    if let Some(earlier) = last.git {
        changes.structure.git = store.git().changes_since(&earlier, project.root(), "".as_ref());
    }
    // Two checkpoints cannot tell a command's work from what the user did meanwhile.
    changes.make_uncertain();
    Ok(Ok((now, Found { changes, since: last.began })))
}
