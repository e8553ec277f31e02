//! How slow work, timers and agents get back to the one loop that owns the state.

use std::sync::Arc;
use std::time::Duration;

use crate::failure::Result;

/// Starts blocking `work` on another thread, for a request that waits for it.
pub fn off_loop<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> impl Future<Output = Result<T>> {
    let done = tokio::task::spawn_blocking(work);
    async { done.await? }
}

/// Delivers one part's messages. They are dropped if that part has gone by then.
pub struct Mailbox<M>(Arc<dyn Fn(M) + Send + Sync>);

impl<M> Clone for Mailbox<M> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<M: Send + 'static> Mailbox<M> {
    pub fn new(deliver: impl Fn(M) + Send + Sync + 'static) -> Self {
        Self(Arc::new(deliver))
    }

    /// A mailbox for a part, whose messages `wrap` turns into ours.
    pub fn of<N: Send + 'static>(
        &self,
        wrap: impl Fn(N) -> M + Send + Sync + 'static,
    ) -> Mailbox<N> {
        let outer = self.clone();
        Mailbox::new(move |message| outer.send(wrap(message)))
    }

    pub fn send(&self, message: M) {
        self.0(message);
    }

    pub fn when(&self, ready: impl Future<Output = M> + 'static) {
        let mailbox = self.clone();
        tokio::task::spawn_local(async move { mailbox.send(ready.await) });
    }

    pub fn after(&self, delay: Duration, message: M) {
        self.when(async move {
            tokio::time::sleep(delay).await;
            message
        });
    }

    /// Runs blocking `work` on another thread. Should it panic, so does the loop, which ends everything.
    pub fn offload(&self, work: impl FnOnce() -> M + Send + 'static) {
        let done = tokio::task::spawn_blocking(work);
        self.when(async { done.await.expect("work off the loop does not panic") });
    }
}
