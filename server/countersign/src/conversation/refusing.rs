//! Refuses a call, and tells the agent and the user why.

use countersign_core::action::Action;
use countersign_core::change::Digest;
use countersign_core::decide::Input;
use countersign_core::event::ItemId;
use countersign_core::verdict::Decider;
use countersign_core::visible;
use countersign_protocol::{Include, Level, Problem, methods};

use super::agent::Agent;
use super::context::Context;
use super::scope;
use crate::editor::Notice;
use crate::wire;

/// A call, with its approval's digest if the user has been asked.
pub type Target = (ItemId, Option<Digest>);

pub fn refuse(
    cx: &mut Context,
    agent: &mut Agent,
    (call, seen): Target,
    by: Decider,
    reason: String,
) {
    let action = cx.state().calls.get(&call).map(|it| it.action.clone());
    let title = action.as_ref().map(|it| it.title(cx.project.root())).unwrap_or_default();
    if cx.commit(Input::Deny { call, seen, by: by.clone(), reason: Some(reason.clone()) }).is_err()
    {
        return;
    }
    // These are for the model to sort out, and the transcript shows them.
    if !matches!(by, Decider::PlanMode | Decider::DraftMode | Decider::Failure) {
        let mut notice = Notice::new(Level::Warning, format!("Refused by {by}: {title}. {reason}"));
        if let (Decider::Containment, Some(Action::Edit { path, .. }), true) =
            (&by, &action, cx.workplace.is_real())
            && !cx.scope().holds(path)
            && let Some(folder) = scope::offer(&cx.project, path)
                .and_then(|it| it.into_os_string().into_string().ok())
        {
            let title = format!("Take in {}", visible::path(&folder));
            notice.actions.push(wire::offer(
                title,
                methods::INCLUDE,
                Include { conversation: Some(cx.id.clone()), folder },
            ));
        }
        cx.tell_user(
            "refused",
            Notice { problem: (by == Decider::Sandbox).then_some(Problem::Sandbox), ..notice },
        );
    }
    agent.deny(call, format!("Countersign refused this call, and it did not run. {reason}"));
}
