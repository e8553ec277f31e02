//! Asks about each of one command's destinations once, however many connections wait for it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use countersign_core::destination::Destination;
use countersign_core::limits::{COMMAND_HOSTS, WAITING_HOSTS};

use super::{Event, Request};

/// Dropping it refuses.
pub struct Answer(Arc<OnceLock<bool>>);

impl Answer {
    pub fn allow(self) {
        let _ = self.0.set(true);
    }
}

impl Drop for Answer {
    fn drop(&mut self) {
        let _ = self.0.set(false);
    }
}

pub(super) struct Answers {
    tell: Box<dyn Fn(Event) + Send + Sync>,
    asked: Mutex<HashMap<Destination, Arc<OnceLock<bool>>>>,
    flooded: OnceLock<()>,
    ended: OnceLock<()>,
}

#[cfg_attr(not(target_os = "linux"), expect(dead_code))]
impl Answers {
    pub fn new(tell: Box<dyn Fn(Event) + Send + Sync>) -> Self {
        Self { tell, asked: Mutex::default(), flooded: OnceLock::new(), ended: OnceLock::new() }
    }

    /// Nothing is asked after this.
    pub fn end(&self) {
        let _asked = self.asked.lock();
        self.ended.get_or_init(|| (self.tell)(Event::Ended));
    }

    /// Blocks until there is an answer. While many wait for one, another waits to be asked.
    pub fn allows(&self, request: Request) -> bool {
        loop {
            let mut asked = self.asked.lock().unwrap_or_else(PoisonError::into_inner);
            let waiting: Vec<_> = asked.values().filter(|it| it.get().is_none()).cloned().collect();
            let answer = match asked.get(&request.to) {
                Some(answer) => answer.clone(),
                None if self.ended.get().is_some() => return false,
                None if asked.len() >= COMMAND_HOSTS => {
                    self.flooded.get_or_init(|| (self.tell)(Event::Flooded));
                    return false;
                }
                None if waiting.len() >= WAITING_HOSTS => {
                    drop(asked);
                    waiting[0].wait();
                    continue;
                }
                None => {
                    let answer = asked.entry(request.to.clone()).or_default().clone();
                    (self.tell)(Event::Wants(request, Answer(answer.clone())));
                    answer
                }
            };
            drop(asked);
            return *answer.wait();
        }
    }
}
