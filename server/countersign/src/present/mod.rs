//! What the editor is shown of the conversations: status, diagnostics, code actions, lenses, hovers and pages.
//!
//! All of it is derived from their state, and made again only for the approvals that changed.

mod approval;
pub mod changes;
mod offers;
pub mod pages;
mod shown;

pub use approval::Approval;
use countersign_protocol::{self as protocol, Activity};
pub use shown::Shown;

use crate::conversation::{Conversation, gauge};
use crate::wire;

pub fn conversation(conversation: &Conversation) -> protocol::Conversation {
    let cx = &conversation.cx;
    let (state, usage) = (cx.state(), cx.state().usage);
    protocol::Conversation {
        id: cx.id.clone(),
        title: state.title.clone(),
        root: cx.editor.uri_of(cx.project.root()),
        agent: state.agent.clone(),
        model: state.model.clone(),
        mode: wire::mode(state.mode),
        activity: match (state.pending().next(), conversation.is_working()) {
            (Some(_), _) => Activity::Waiting,
            (None, true) => Activity::Working,
            (None, false) => Activity::Idle,
        },
        turns: state.turn,
        changed: state.timeline.latest_turn().and_then(|turn| {
            let changes = state
                .history
                .turn(turn)
                .filter(|it| !it.made.is_empty() || !it.git.is_empty() || !it.moves.is_empty())?;
            Some(protocol::ChangedTurn { turn, undone: changes.is_undone })
        }),
        outcome: state.outcome.map(wire::outcome),
        usage: protocol::Usage {
            input_tokens: usage.input_tokens,
            output_tokens: usage.output_tokens,
            cost_usd: usage.cost_usd,
        },
        context: gauge(cx),
        tasks: wire::tasks(&state.tasks),
        commands: conversation.commands(),
        delegated: conversation.is_worker(),
        works_for: conversation.cx.works_for.clone(),
        detail: cx.detail.clone(),
        transcript: cx.editor.uri_of(&cx.page("transcript")),
    }
}
