//! Syncs one journal off the loop, and holds back each effect until the decisions before it are on the disk.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use countersign_host::journal::OpenFile;
use tokio::sync::{mpsc, oneshot};

use crate::failure::{Failure, Result};
use crate::mailbox::{Mailbox, off_loop};

/// A queue of syncs and of what waits for them, taken in order.
#[derive(Clone)]
pub struct Syncs {
    steps: mpsc::UnboundedSender<Step>,
    /// What a new sync must wait behind: those that are unfinished, and one more while the queue is closed.
    ahead: Arc<AtomicUsize>,
}

enum Step {
    Open(Mailbox<Failure>),
    Sync(Pin<Box<dyn Future<Output = Result<()>> + Send>>),
    Then(Box<dyn FnOnce(Result<()>) + Send>),
}

impl Syncs {
    /// Whatever waits fails until [`Self::open`].
    pub fn closed() -> Self {
        let (sender, mut steps) = mpsc::unbounded_channel();
        let syncs = Self { steps: sender, ahead: Arc::new(AtomicUsize::new(1)) };
        let ahead = syncs.ahead.clone();
        tokio::task::spawn_local(async move {
            let mut open = Err(Failure::new("The conversation is not open."));
            while let Some(step) = steps.recv().await {
                match (step, &open) {
                    (Step::Open(failures), _) => {
                        ahead.fetch_sub(open.is_err().into(), Relaxed);
                        open = Ok(failures);
                    }
                    (Step::Then(effect), _) => effect(open.clone().map(drop)),
                    (Step::Sync(synced), Ok(failures)) => {
                        if let Err(failure) = synced.await {
                            failures.send(failure.clone());
                            open = Err(failure);
                        }
                        ahead.fetch_sub(open.is_ok().into(), Relaxed);
                    }
                    // The system reports a lost write only once, so a second sync would prove nothing.
                    (Step::Sync(_), Err(_)) => _ = ahead.fetch_sub(1, Relaxed),
                }
            }
        });
        syncs
    }

    /// A sync that fails is sent to `failures`, and fails all that is queued before this is called again.
    pub fn open(&self, failures: Mailbox<Failure>) {
        let _ = self.steps.send(Step::Open(failures));
    }

    /// It begins at once, unless an earlier one is unfinished: of two at a time, either might be told of a lost write.
    pub fn sync(&self, journal: Arc<OpenFile>) {
        let begin = || off_loop(move || Ok(journal.sync()?));
        let synced: Pin<Box<dyn Future<Output = _> + Send>> = match self.ahead.fetch_add(1, Relaxed)
        {
            0 => Box::pin(begin()),
            _ => Box::pin(async { begin().await }),
        };
        let _ = self.steps.send(Step::Sync(synced));
    }

    /// Runs `next` on the loop, with the result of the syncs that are queued now.
    pub fn then(&self, next: impl FnOnce(Result<()>) + Send + 'static) {
        let _ = self.steps.send(Step::Then(Box::new(next)));
    }

    /// Runs `effect` on the loop once every decision so far is synced, and otherwise drops it.
    pub fn release(&self, effect: impl FnOnce() + Send + 'static) {
        self.then(|synced| synced.map(|()| effect()).unwrap_or_default());
    }

    /// For work off the loop. What it returns blocks until every decision so far is synced.
    pub fn waiter(&self) -> impl FnOnce() -> Result<()> + Send + use<> {
        let (sender, receiver) = oneshot::channel();
        self.then(|synced| drop(sender.send(synced)));
        || receiver.blocking_recv()?
    }
}
