//! Serves the commands that show a user's set-up for an agent, and that agree to it.

use countersign_core::event::Event;
use countersign_core::visible;
use countersign_protocol::{Level, SetupChoice, methods};

use crate::agents::Profile;
use crate::editor::{Editor, Notice};
use crate::failure::Result;
use crate::own_setup::{Offer, allow_rules, trust};
use crate::project::Project;

pub enum Served {
    Show(Offer),
    /// With the code of the page that it settles.
    Done {
        code: &'static str,
        message: String,
        events: Vec<Event>,
    },
}

/// Blocks.
pub fn serve(project: &Project, method: &str, choice: SetupChoice) -> Result<Served> {
    let config = project.configured()?.config;
    let agent =
        Profile::named(choice.agent.as_ref().unwrap_or(&config.default_agent), &config)?.kind;
    let of_trust = |message| Served::Done { code: trust::CODE, message, events: Vec::new() };
    Ok(match (method == methods::TRUST_PROJECT, choice.digest) {
        (true, _) if choice.revoke == Some(true) => of_trust(trust::revoke(project, agent)?),
        (true, Some(digest)) => of_trust(trust::grant(project, agent, digest)?),
        (true, None) => Served::Show(trust::review(project, agent)?),
        (false, None) => Served::Show(allow_rules::review(project, agent)?),
        (false, Some(digest)) => {
            let rules = allow_rules::import(project, agent, &digest)?;
            Served::Done {
                code: allow_rules::CODE,
                message: format!("Imported {}.", visible::count(rules.len(), "rule")),
                events: rules.iter().map(|it| Event::RuleAdded { rule: it.to_string() }).collect(),
            }
        }
    })
}

impl Served {
    /// Returns the changes to the rules.
    pub fn tell(self, editor: &Editor, project: &Project) -> Vec<Event> {
        match self {
            Self::Show(offer) => {
                offer.show(editor, project);
                Vec::new()
            }
            Self::Done { code, message, events } => {
                editor.notices.borrow_mut().dismiss_all(code);
                editor.tell(Notice::new(Level::Info, message));
                events
            }
        }
    }
}
