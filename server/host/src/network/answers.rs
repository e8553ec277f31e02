//! Asks about each of one command's destinations once, however many connections wait for it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use countersign_core::destination::Destination;
use countersign_core::limits::{COMMAND_HOSTS, WAITING_HOSTS};

use super::{Event, Request};

/// An answer by a rule is journalled within this.
const RULING_TIME: Duration = Duration::from_millis(250);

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

#[derive(Clone)]
struct Asked {
    answer: Arc<OnceLock<bool>>,
    at: Instant,
}

pub(super) struct Answers {
    tell: Box<dyn Fn(Event) + Send + Sync>,
    asked: Mutex<HashMap<Destination, Asked>>,
    flooded: OnceLock<()>,
    ended: OnceLock<()>,
}

#[cfg_attr(not(target_os = "linux"), expect(dead_code))]
impl Answers {
    pub fn new(tell: Box<dyn Fn(Event) + Send + Sync>) -> Self {
        Self { tell, asked: Mutex::default(), flooded: OnceLock::new(), ended: OnceLock::new() }
    }

    pub fn note_listening(&self, port: u16) {
        (self.tell)(Event::Listens(port));
    }

    /// Nothing is asked after this.
    pub fn end(&self) {
        let _asked = self.asked.lock();
        self.ended.get_or_init(|| (self.tell)(Event::Ended));
    }

    /// Blocks until there is an answer. While many wait for one, another waits to be asked.
    ///
    /// `is_slow` is called once it is plain that the user is being asked.
    pub fn allows(&self, request: Request, is_slow: &dyn Fn()) -> bool {
        let wait = |Asked { answer, at }: &Asked| {
            while answer.get().is_none() && at.elapsed() < RULING_TIME {
                std::thread::sleep(Duration::from_millis(1));
            }
            if answer.get().is_none() {
                is_slow();
            }
            *answer.wait()
        };
        loop {
            let mut asked = self.asked.lock().unwrap_or_else(PoisonError::into_inner);
            let waiting: Vec<_> =
                asked.values().filter(|it| it.answer.get().is_none()).cloned().collect();
            let answer = match asked.get(&request.to) {
                Some(answer) => answer.clone(),
                None if self.ended.get().is_some() => return false,
                None if asked.len() >= COMMAND_HOSTS => {
                    self.flooded.get_or_init(|| (self.tell)(Event::Flooded));
                    return false;
                }
                None if waiting.len() >= WAITING_HOSTS => {
                    drop(asked);
                    wait(&waiting[0]);
                    continue;
                }
                None => {
                    let new = Asked { answer: Arc::default(), at: Instant::now() };
                    asked.insert(request.to.clone(), new.clone());
                    (self.tell)(Event::Wants(request, Answer(new.answer.clone())));
                    new
                }
            };
            drop(asked);
            return wait(&answer);
        }
    }
}
