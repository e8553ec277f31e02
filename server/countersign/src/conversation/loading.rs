//! What a request needs from the disk, which is read off the loop before the request is served.

use countersign_protocol::Settings;

use super::agent::Instructions;
use super::context::Context;
use super::drafts::Trial;
use super::prompts::Outgoing;
use crate::config::Policy;
use crate::failure::Result;
use crate::{own_setup, terminal_sessions};

pub struct Loaded {
    pub(super) settings: Settings,
    pub(super) is_first: bool,
    /// `None` if there are only the settings.
    pub(super) next: Result<Option<Next>>,
    pub(super) policy: Result<Policy>,
    pub(super) offers: Vec<own_setup::Offer>,
    pub(super) rules_warning: Result<Option<String>>,
    pub(super) instructions: Option<Instructions>,
    /// Where the agent's session now ends, if the user has had it in a terminal.
    pub(super) reached: Option<String>,
}

/// What follows once the agent or the draft is ready.
pub(super) enum Next {
    Nothing,
    Prompt { prompt: Box<Outgoing>, is_first: bool },
    Trial(Trial),
    Terminal,
    FollowUp(String),
}

/// The work that it returns blocks. It reads the config, the rules and whatever `next` needs.
pub(super) fn reader<F: FnOnce() -> Result<Option<Next>>>(
    cx: &Context,
    settings: Settings,
    is_first: bool,
    next: F,
) -> impl FnOnce() -> Loaded + use<F> {
    let (project, kind, state) = (cx.project.clone(), cx.kind(), cx.state());
    let handed_over = state.agent_session.clone().filter(|_| state.is_handed_over);
    move || {
        let (next, policy) = (next(), project.policy());
        let offers = match (&next, &policy) {
            (Ok(Some(Next::Prompt { .. })), Ok(policy)) if kind.own_setup.is_some() => {
                // A file that cannot be read or written fails the prompt in its own way.
                own_setup::news(&project, kind, policy.trusts(kind)).unwrap_or_default()
            }
            _ => Vec::new(),
        };
        Loaded {
            settings,
            is_first,
            next,
            policy,
            offers,
            rules_warning: project.rules.warning(),
            instructions: Instructions::of_root(&project, kind),
            reached: handed_over.and_then(|it| terminal_sessions::last_mark(&project, kind, &it)),
        }
    }
}
