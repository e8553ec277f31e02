//! What commands have done to git's settings and hooks, on its way to being written or put before the user.

use std::collections::{BTreeMap, VecDeque};
use std::path::PathBuf;

use countersign_core::change::{Changes, Content};
use countersign_core::event::ItemId;
use countersign_core::state::Stage;
use countersign_core::visible;
use countersign_host::sandbox::Shadows;
use countersign_host::shell;

use super::sorting::{Author, Sorter, Step};
use crate::conversation::context::Context;
use crate::mailbox::Mailbox;

/// Lets the agent hear of a command's end, with a remark.
pub type Release = (shell::Release, Option<String>);

pub struct Held {
    mailbox: Mailbox<Vec<Step>>,
    /// Those of the latest agent. They outlive it, for what its commands left.
    pub shadows: Option<Shadows>,
    /// The real files of git's that a watch has seen change, with what they held.
    watched: BTreeMap<PathBuf, Option<Content>>,
    /// How many searches for changes are under way.
    searches: usize,
    /// Those that need no decision come first.
    queue: VecDeque<Step>,
    /// The steps that are calls by now, each with what the model is told if the user does not take it.
    open: BTreeMap<ItemId, Option<String>>,
    /// These wait until the real files are harmless.
    releases: Vec<Release>,
}

impl Held {
    pub fn new(mailbox: Mailbox<Vec<Step>>) -> Self {
        let (watched, queue, open, releases) = Default::default();
        Self { mailbox, shadows: None, watched, searches: 0, queue, open, releases }
    }

    /// No other command may start until this is over.
    pub fn is_busy(&self) -> bool {
        self.searches > 0 || !self.queue.is_empty() || !self.open.is_empty()
    }

    /// Says whether any of a watch's changes are to such files.
    pub fn note(&mut self, cx: &Context, changes: &Changes) -> bool {
        let (Some(shadows), known) = (&self.shadows, self.watched.len()) else { return false };
        for change in &changes.files {
            let path = cx.project.root().join(&change.path);
            if shadows.guards(&path, change.after.as_ref()) {
                self.watched.entry(path).or_insert_with(|| change.before.clone());
            }
        }
        self.watched.len() > known
    }

    /// Looks for what has changed, off the loop. [`Self::found`] follows.
    pub fn search(&mut self, cx: &Context, author: Author, release: Option<Release>) {
        self.releases.extend(release);
        let Some(shadows) = self.shadows.clone() else { return };
        let (project, watched) = (cx.project.clone(), std::mem::take(&mut self.watched));
        let scope = cx.scope();
        self.searches += 1;
        self.mailbox.offload(move || {
            // A version that is gone from the store counts as no file, so all that is there now is offered.
            let earlier = |content| project.store().ok()?.version(&content).ok();
            let watched =
                watched.into_iter().map(|(path, it)| (path, earlier(it).unwrap_or_default()));
            let sorter =
                Sorter { project: &project, scope: &scope, shadows: &shadows, author: &author };
            shadows.collect(watched).into_iter().flat_map(|it| sorter.steps(it)).collect()
        });
    }

    pub fn found(&mut self, steps: Vec<Step>) {
        self.searches -= 1;
        self.queue.extend(steps);
        self.queue.make_contiguous().sort_by_key(|step| step.warning.is_some());
    }

    /// Lets go of the calls that are over. Returns what the model must be told of them.
    pub fn follow(&mut self, cx: &Context) -> Vec<String> {
        let over = self.open.extract_if(.., |call, _| !cx.state().calls.contains_key(call));
        let refused = over.filter(|(call, _)| cx.state().history.turn_of(*call).is_none());
        let remarks = refused.filter_map(|(_, remark)| remark).collect();
        let is_harmless =
            self.queue.front().is_none_or(|it| it.warning.is_some()) && !self.is_writing(cx);
        if is_harmless && self.searches == 0 {
            for (release, remark) in self.releases.drain(..) {
                release.with_remark(remark);
            }
        }
        remarks
    }

    /// The next step that can become a call. One that asks waits for the harmless ones, whose result it starts from.
    pub fn next(&mut self, cx: &mut Context) -> Option<(ItemId, Step)> {
        self.queue.front().filter(|it| it.warning.is_none() || !self.is_writing(cx))?;
        let (step, call) = (self.queue.pop_front()?, cx.next_item());
        let name = visible::path(&step.file.path);
        let remark = format!(
            "The user did not take the change that your command made to `{name}`, so git works without it. Do not make it another way."
        );
        self.open.insert(call, step.warning.as_ref().map(|_| remark));
        Some((call, step))
    }

    /// A harmless step that could not be written waits for the user, as the others do.
    fn is_writing(&self, cx: &Context) -> bool {
        let asks = |call| {
            cx.state().calls.get(call).is_some_and(|it| matches!(it.stage, Stage::Pending(_)))
        };
        self.open.iter().any(|(call, remark)| remark.is_none() && !asks(call))
    }
}
