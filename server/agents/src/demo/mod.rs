//! The `demo` agent: a script that stands in for `claude` and its model, so that it needs no account.
//!
//! The demo agent is a separate process that speaks stream-json, so it goes through the real adapter, gate and sandbox. This
//! makes it the one part of the crate that does I/O.

mod cli;
mod script;

pub use cli::run;

use crate::{Footprint, Kind, Launch, Setting, claude};

/// The first argument that makes Countersign's executable act as the demo agent.
pub const ROLE: &str = "__demo-agent";

pub(crate) const KIND: Kind = Kind {
    name: "demo",
    description: "A scripted demonstration with no model and no account",
    program: None,
    tested_version: None,
    oldest_version: None,
    login_check: &[],
    find_credentials: |_| {},
    switched_off: &[],
    models: &[],
    footprint: |_, _| Footprint::default(),
    launch,
    own_setup: None,
    sessions: None,
    ..claude::KIND
};

fn launch(setting: Setting) -> Launch {
    Launch { arguments: vec![ROLE.into()], ..claude::launch(setting) }
}
