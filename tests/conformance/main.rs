//! The same promises, held against each real agent. What one cannot do is asserted as the limit that it declares.
//!
//! Starting an agent is slow, so each test plays several turns.

#![expect(clippy::unwrap_used, reason = "a panic is how a test fails")]

#[macro_use]
#[path = "../e2e/support.rs"]
#[expect(unused, reason = "it also serves the other suite")]
mod support;

/// Makes tests of functions that take an agent.
macro_rules! with_every_agent {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            with_every_agent!(@cases $test: claude Claude, codex Codex, gemini Gemini, opencode OpenCode, other Other);
        }
    )+};
    (@cases $test:ident: $($name:ident $agent:ident),+) => {$(
        #[test]
        fn $name() {
            super::$test(crate::prelude::Agent::$agent);
        }
    )+};
}

mod capabilities;
mod codex;
mod commands;
mod delegation;
mod drafts;
mod hooks;
mod lifetime;
mod mentions;
mod opencode;
mod own_setup;
mod project;
mod review;
mod rewind;
mod self_started;
mod visibility;

mod prelude {
    pub use countersign_tests::Agent;
    pub use countersign_tests::model::patch;

    pub use crate::support::*;

    /// What Countersign declares about the agent.
    pub fn kind(agent: Agent) -> &'static countersign_agents::Kind {
        countersign_agents::kind(agent.name()).unwrap_or(countersign_agents::ACP)
    }

    /// Waits for `count` approvals at once, and returns them in the order that they were asked.
    #[track_caller]
    pub fn approvals(editor: &Client, count: usize) -> Vec<Approval> {
        eventually(&format!("{count} approvals"), || editor.status().approvals.len() == count);
        editor.status().approvals
    }
}
