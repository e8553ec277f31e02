//! The questions of running commands that are about to destroy what undo cannot keep.

use std::collections::BTreeMap;

use countersign_core::action::Action;
use countersign_core::change::LeftOut;
use countersign_core::event::{Event, ItemId};
use countersign_core::visible;
use countersign_host::watch::{Permission, Source};

use crate::conversation::context::Context;

/// By the call that each was given, so that it is an approval like any other.
#[derive(Default)]
pub struct Losses {
    waiting: BTreeMap<ItemId, Waiting>,
    /// What the user would not give up, for the model to hear when that command ends.
    refused: Vec<(Source, String)>,
}

struct Waiting {
    source: Source,
    name: String,
    permission: Permission,
}

/// What the user is to be asked.
pub struct Loss {
    pub call: ItemId,
    pub action: Action,
    pub warning: String,
}

impl Losses {
    /// `title` names the command.
    pub fn add(
        &mut self,
        cx: &mut Context,
        source: Source,
        title: String,
        file: LeftOut,
        permission: Permission,
    ) -> Loss {
        let (call, name) = (cx.next_item(), visible::path(&file.path));
        let warning = format!(
            "It is about to remove or overwrite `{name}`, which undo could not bring back: {}. Your answer also covers whatever \
             else it removes that cannot be kept.",
            file.why
        );
        self.waiting.insert(call, Waiting { source, name, permission });
        Loss {
            call,
            action: Action::Loss { title, path: cx.project.root().join(file.path) },
            warning,
        }
    }

    pub fn permit(&mut self, cx: &Context, call: ItemId) {
        if let Some(waiting) = self.waiting.remove(&call) {
            cx.syncs.release(|| waiting.permission.give());
        }
    }

    /// Refuses each whose approval was rejected or has gone.
    pub fn follow(&mut self, cx: &Context) {
        let gone = self.waiting.extract_if(.., |call, _| !cx.state().calls.contains_key(call));
        self.refused.extend(gone.map(|(_, it)| (it.source, it.name)));
    }

    /// For the model, whose command saw no more than "Operation not permitted".
    pub fn take_remark(&mut self, source: Source) -> Option<String> {
        let (_, name) = self.refused.extract_if(.., |it| it.0 == source).last()?;
        Some(format!(
            "the user did not let this command remove or overwrite `{name}`, which undo could not bring back. Do not try it \
             another way unless they ask."
        ))
    }

    /// The processes that asked have ended.
    pub fn withdraw(&mut self, cx: &mut Context, source: Source) {
        for (call, _) in self.waiting.extract_if(.., |_, it| it.source == source) {
            cx.record(Event::Withdrawn { call });
        }
    }
}
