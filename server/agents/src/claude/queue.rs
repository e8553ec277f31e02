//! The prompts that wait in the CLI's own queue.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use crate::{Heard, Output};

#[derive(Default)]
pub struct Queue {
    /// By the UUID of their message.
    waiting: HashMap<String, Vec<u64>>,
}

impl Queue {
    /// The UUID for a message with these prompts, if they are waited for.
    pub fn add(&mut self, ids: Vec<u64>) -> Option<String> {
        // The CLI drops a message whose UUID its session has seen, perhaps in an earlier process.
        let hash = RandomState::new().hash_one(ids.first()?);
        let uuid = format!("{:08x}-0000-4000-8000-{:012x}", hash >> 32, hash & 0xffff_ffff);
        self.waiting.insert(uuid.clone(), ids);
        Some(uuid)
    }

    pub fn uuid_of(&self, prompt: u64) -> Option<String> {
        self.waiting.iter().find(|(_, ids)| **ids == [prompt]).map(|(uuid, _)| uuid.clone())
    }

    pub fn on_state(&mut self, uuid: &str, state: &str, out: &mut Output) {
        if state != "queued" {
            let ids = self.waiting.remove(uuid).into_iter().flatten();
            out.heard.extend(ids.filter(|_| state != "cancelled").map(Heard::Delivered));
        }
    }
}
