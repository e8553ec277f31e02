//! Draft mode: the agent works unprompted on a private version of the workspace, and the user reviews the result once.
//!
//! `round` gives a turn its draft, and `calls` carries out edits and commands there. When the turn ends, `review` offers
//! each of the `files` and a `summary`. Then `decisions` stages what the user says, and `landing` writes it all at once.

mod calls;
mod decisions;
mod earlier;
mod files;
mod gate;
mod landing;
mod review;
mod round;
mod summary;
mod testing;
mod trial;

use std::collections::HashMap;
use std::sync::Arc;

pub use calls::Drafted;
use countersign_agents::{Environment, Prompt};
use countersign_core::decide::Refusal;
use countersign_core::event::ItemId;
use countersign_core::limits;
use countersign_host::draft::{self, Draft};
use countersign_host::sandbox::WorkspaceSandbox;
use countersign_host::shell;
use countersign_policy::gate::Sandboxing;
use countersign_protocol::Problem;
pub use files::Source;
pub use gate::{analyse, asking_for_network, locate};
use tokio::sync::oneshot;

use super::Conversation;
use crate::agents::Agent;
use crate::config::DraftBackend;
use crate::failure::{Failure, Result};

/// What a conversation's draft needs besides its place in the state.
#[derive(Default)]
pub struct Desk {
    pub open: Option<Arc<Draft>>,
    /// While the draft is being made ready for a turn: the prompts that wait for it.
    preparing: Option<Vec<Prompt>>,
    /// The commands that have been allowed and have not ended.
    commands: HashMap<ItemId, calls::Running>,
    /// The changes of a turn that is about to end.
    collected: Option<Result<review::Collected>>,
    /// The approval of the whole, while the draft is under review.
    offer: Option<Offer>,
    /// It was reopened, and its review has yet to be brought back.
    awaits_review: bool,
    /// Dropping it stops the user's own command.
    trial: Option<oneshot::Sender<()>>,
}

struct Offer {
    call: ItemId,
    left_out: Vec<String>,
    /// Why its changes could not be collected.
    failure: Option<Failure>,
    /// The user has amended a file since its summary was written.
    is_amended: bool,
}

impl Conversation {
    /// Fails if there is no sandbox to keep a draft apart.
    fn draft_options(&self) -> Result<draft::Options> {
        let agent = Agent::named(&self.state().agent, &self.policy.config)?;
        let refusal = |why: &str| {
            Failure::of(Problem::Sandbox, format!("Draft mode needs a sandbox, and {why}"))
        };
        let sandbox = match self.choose_sandbox(
            &agent,
            self.state().mode,
            &agent.footprint(&self.project.setup),
        ) {
            (Some(sandbox), _) => sandbox,
            (None, Sandboxing::Unavailable { why }) => {
                return Err(refusal(&format!("there is none: {why}")));
            }
            (None, _) => {
                return Err(refusal(
                    "your config has `sandbox = \"off\"`. Remove that, or use confirm mode.",
                ));
            }
        };
        Ok(draft::Options {
            folder: self.project.folder.draft(&self.id),
            sandbox,
            store: self.project.store()?,
            always_copy: self.policy.config.draft_backend == DraftBackend::Copy,
            copy_bytes: limits::DRAFT_COPY_BYTES as u64,
        })
    }

    pub(super) fn draft_sandbox(&self) -> Result<WorkspaceSandbox> {
        Ok(self.draft.open.as_ref().ok_or(Refusal::NoDraft)?.sandbox().clone())
    }

    /// Ends everything that works in the draft, and removes its files.
    pub(super) fn clear_draft(&mut self) {
        self.end_agent();
        self.draft = Desk::default();
        self.remove_draft_files();
    }

    fn remove_draft_files(&self) {
        if let Err(error) = draft::discard(&self.project.folder.draft(&self.id)) {
            tracing::warn!(%error, "a draft's folder was not removed");
        }
    }
}

/// An agent runs `git status` by itself, with its token and the network. A command could make that run anything, by way of a
/// repository's config, so only commands get to find one.
pub fn hide_repository(of_agent: &mut Environment, of_commands: &mut shell::Environment) {
    const NAME: &str = "GIT_DIR";
    let users = of_agent.insert(NAME.into(), "/dev/null".into());
    of_commands.unset.push(NAME.into());
    of_commands.set.extend(users.map(|value| (NAME.into(), value)));
}

fn unusable(error: draft::Error) -> Failure {
    Failure::new(format!("The draft cannot be used: {error}."))
}
