//! Why a request was refused, in words for the user, and the way to answer one.

use std::fmt;

use countersign_protocol::Problem;
use serde::Serialize;
use serde_json::Value;
use tokio::sync::oneshot;

use crate::syncs::Syncs;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

#[derive(Clone, Debug, derive_more::Display)]
#[display("{message}")]
pub struct Failure {
    pub message: String,
    pub cause: Cause,
    /// The URIs of the buffers that an extension should save before it tries again.
    pub unsaved: Vec<String>,
    /// An undo asks only whether to go on, and has nothing to skip or overwrite.
    pub only_losses: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    Refused,
    /// Nothing was done, and the same request may work in a moment.
    Busy,
    BadArgument,
    UnknownMethod,
    /// Something that an extension can offer a button for.
    Problem(Problem),
}

impl Failure {
    pub fn new(message: impl fmt::Display) -> Self {
        Self::because(Cause::Refused, message)
    }

    pub fn because(cause: Cause, message: impl fmt::Display) -> Self {
        Self { message: message.to_string(), cause, unsaved: Vec::new(), only_losses: false }
    }

    pub fn busy(message: impl fmt::Display) -> Self {
        Self::because(Cause::Busy, message)
    }

    pub fn of(problem: Problem, message: impl fmt::Display) -> Self {
        Self::because(Cause::Problem(problem), message)
    }

    pub fn problem(&self) -> Option<Problem> {
        match self.cause {
            Cause::Problem(problem) => Some(problem),
            _ => None,
        }
    }
}

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::new(error)
    }
}

/// Returns a [`Failure`] with a formatted message.
macro_rules! fail {
    ($($message:tt)+) => { return Err($crate::failure::Failure::new(format!($($message)+))) };
}
pub(crate) use fail;

/// The one answer to a request. The default answers nobody.
#[derive(Default)]
pub struct Reply {
    sender: Option<oneshot::Sender<Result<Value>>>,
    syncs: Option<Syncs>,
}

impl Reply {
    pub fn new() -> (Self, oneshot::Receiver<Result<Value>>) {
        let (sender, receiver) = oneshot::channel();
        (Self { sender: Some(sender), syncs: None }, receiver)
    }

    pub fn send(self, result: Result<impl Serialize>) {
        let Some(sender) = self.sender else { return };
        let result = result.and_then(|value| Ok(serde_json::to_value(value)?));
        match self.syncs {
            Some(syncs) => syncs.then(|synced| drop(sender.send(synced.and(result)))),
            None => drop(sender.send(result)),
        }
    }

    pub fn fail(self, failure: Failure) {
        self.send(Err::<(), _>(failure));
    }

    /// Answers now, for a handler that has nothing else to do.
    pub fn with(&mut self, value: impl Serialize) -> Result<()> {
        self.defer().send(Ok(value));
        Ok(())
    }

    /// The same, once `answer` is ready.
    pub fn when<T: Serialize>(
        &mut self,
        answer: impl Future<Output = Result<T>> + 'static,
    ) -> Result<()> {
        let reply = self.defer();
        tokio::task::spawn_local(async { reply.send(answer.await) });
        Ok(())
    }

    /// Holds the answer back until the decisions before it are synced. It fails if they cannot be.
    pub fn after(&mut self, syncs: &Syncs) {
        self.syncs = Some(syncs.clone());
    }

    /// Hands the duty to answer to work that ends later.
    pub fn defer(&mut self) -> Self {
        std::mem::take(self)
    }
}
