//! Takes the agent's requests to the gate, off the loop.

use countersign_agents::{Call, RequestId};
use countersign_core::action::Action;
use countersign_core::event::ItemId;
use countersign_core::verdict::Verdict;
use countersign_host::paths;

use super::agent::Agent;
use super::context::Context;
use super::gate::{Case, Gate};
use super::speech::Caller;
use crate::editor::Edited;
use crate::mailbox::Mailbox;

pub struct Request {
    pub id: RequestId,
    pub call: Call,
    /// The agent's name for the subagent that asks.
    pub subagent: Option<String>,
    pub caller: Caller,
    pub caveats: Vec<String>,
    /// A rule or a hook in the agent's own settings leaves it to the user.
    pub must_ask: bool,
}

pub struct Examined {
    pub call: ItemId,
    pub within: Option<ItemId>,
    pub action: Action,
    pub verdict: Verdict,
    pub case: Case,
    pub must_ask: bool,
}

impl Request {
    pub fn foreseen(id: RequestId, call: Call) -> Self {
        Self {
            id,
            call,
            subagent: None,
            caller: Caller::default(),
            caveats: Vec::new(),
            must_ask: false,
        }
    }
}

/// The verdicts come in the order of the requests.
pub fn examine(
    cx: &Context,
    agent: &Agent,
    mailbox: &Mailbox<Vec<Examined>>,
    requests: Vec<(ItemId, Request)>,
) {
    let Some(process) = agent.process().filter(|_| !requests.is_empty()) else { return };
    let prepare = |(call, request): (ItemId, Request)| {
        let Request { call: asked, caller: Caller { within, note }, caveats, must_ask, .. } =
            request;
        let edited =
            if let Call::Edit { path, .. } = &asked { paths::resolve(path).ok() } else { None };
        let edited = edited.and_then(|path| cx.editor.buffers.borrow().edited(&path));
        let mut gate = Gate::new(cx, process);
        move || {
            let (action, verdict, case) =
                gate.examine(asked, edited.and_then(Edited::unsaved), must_ask);
            Examined {
                call,
                within,
                action,
                verdict,
                must_ask,
                case: Case { caveats, note, ..case },
            }
        }
    };
    let all = Vec::from_iter(requests.into_iter().map(prepare));
    mailbox.offload(|| all.into_iter().map(|examine| examine()).collect());
}
