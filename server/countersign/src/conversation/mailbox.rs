//! How slow work, timers and agents get back to the one loop that owns the state.

use std::time::{Duration, Instant};

use serde_json::Value;
use tokio::sync::mpsc;

use super::{Conversation, Errand};
use crate::failure::Reply;

/// Runs on the loop, unless its conversation has been closed by then.
pub type Job = Box<dyn FnOnce(&mut Conversation)>;

pub enum Mail {
    For(String, Job),
    /// Start a worker.
    Errand(Errand),
    /// Close this conversation: a worker that is done, or one that could not start.
    Retire(String),
    /// A request of the editor's that found what it needs busy.
    Retry(Request),
}

pub struct Request {
    pub method: String,
    pub params: Value,
    pub reply: Reply,
    pub received: Instant,
}

#[derive(Clone)]
pub struct Post {
    pub mail: mpsc::UnboundedSender<Mail>,
    /// What agents print. It is bounded, and not read while the editor lags, which makes the agents wait.
    pub output: mpsc::Sender<Mail>,
}

#[derive(Clone)]
pub struct Mailbox {
    conversation: String,
    post: Post,
}

impl Mailbox {
    pub fn new(conversation: &str, post: &Post) -> Self {
        Self { conversation: conversation.into(), post: post.clone() }
    }

    pub fn send(&self, job: impl FnOnce(&mut Conversation) + 'static) {
        let _ = self.post.mail.send(Mail::For(self.conversation.clone(), Box::new(job)));
    }

    pub async fn send_output(&self, job: impl FnOnce(&mut Conversation) + 'static) {
        let _ = self.post.output.send(Mail::For(self.conversation.clone(), Box::new(job))).await;
    }

    pub fn await_then<T: 'static>(
        &self,
        future: impl Future<Output = T> + 'static,
        then: impl FnOnce(&mut Conversation, T) + 'static,
    ) {
        let mailbox = self.clone();
        tokio::task::spawn_local(async move {
            let value = future.await;
            mailbox.send(|conversation| then(conversation, value));
        });
    }

    pub fn after(&self, delay: Duration, job: impl FnOnce(&mut Conversation) + 'static) {
        self.await_then(tokio::time::sleep(delay), |conversation, ()| job(conversation));
    }

    /// Runs blocking `work` on another thread. Should it panic, so does the loop, which ends everything.
    pub fn offload<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
        then: impl FnOnce(&mut Conversation, T) + 'static,
    ) {
        self.await_then(tokio::task::spawn_blocking(work), |conversation, done| {
            then(conversation, done.expect("work off the loop does not panic"))
        });
    }
}
