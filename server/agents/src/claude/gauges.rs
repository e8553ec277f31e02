//! Which model answers, how full its context is, and which MCP servers are missing.

use std::collections::HashSet;

use super::wire::{ContextUsage, Message, ServerState};
use crate::{Heard, Output};

/// Below this many tokens, the context's size can wait until the turn is over.
const WORTH_ASKING: u64 = 50_000;

#[derive(Default)]
pub struct Gauges {
    /// The one that the CLI means to use, and the one that answered last.
    chosen: String,
    answering: String,
    /// `None` until the model has answered in this context.
    used: Option<u64>,
    size: Option<u64>,
    has_asked: bool,
    failed_servers: HashSet<String>,
}

impl Gauges {
    pub fn on_init(&mut self, model: String, servers: Vec<ServerState>, out: &mut Output) {
        // A suffix such as `[1m]` is the CLI's own.
        self.chosen = model.split('[').next().unwrap_or_default().into();
        for ServerState { name, status } in servers {
            let why = match status.as_str() {
                "failed" => "did not start",
                "needs-auth" => "needs you to log in",
                _ => continue,
            };
            out.heard.extend(
                self.failed_servers.insert(name.clone()).then(|| Heard::server_failed(&name, why)),
            );
        }
    }

    /// Takes a message of the main agent's. Says whether to ask for the context's size now.
    pub fn on_message(&mut self, Message { model, usage, .. }: &Message, out: &mut Output) -> bool {
        // The CLI's own answers, as to a slash command, use nothing.
        if usage.all_input() == 0 {
            return false;
        }
        // A provider may add a date to the name, or take off its own prefix.
        let is_chosen = model.contains(&self.chosen) || self.chosen.contains(&**model);
        if std::mem::replace(&mut self.answering, model.0.clone()) != **model && !is_chosen {
            out.heard.push(Heard::swapped(&self.chosen, model));
        }
        let used = *self.used.insert(usage.all_input());
        out.heard.extend(self.size.map(|size| Heard::Filled { used, size }));
        used > WORTH_ASKING && self.size.is_none() && !std::mem::replace(&mut self.has_asked, true)
    }

    /// The context has been summarised or cleared.
    pub fn on_emptied(&mut self) {
        self.used = None;
    }

    pub fn on_usage(&mut self, usage: ContextUsage, out: &mut Output) {
        self.size = Some(*usage.max_tokens).filter(|size| *size > 0);
        let used = self.used.unwrap_or(*usage.total_tokens);
        out.heard.extend(self.size.map(|size| Heard::Filled { used, size }));
    }
}
