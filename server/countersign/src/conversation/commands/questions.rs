//! What running commands wait to be allowed: destroying what undo cannot keep, or connecting somewhere.

use std::collections::BTreeMap;

use countersign_core::action::Action;
use countersign_core::change::LeftOut;
use countersign_core::destination::{Destination, LOCALHOST};
use countersign_core::event::{Event, ItemId};
use countersign_core::limits::COMMAND_HOSTS;
use countersign_core::visible;
use countersign_host::network::{Answer, Request};
use countersign_host::watch::{Permission, Source};

use crate::conversation::context::Context;

/// Whoever can talk to one of these can start a container that has the whole machine mounted.
const CONTAINER_ENGINES: [&str; 3] = ["docker", "podman", "containerd"];
const DOCKERS_PORTS: [u16; 2] = [2375, 2376];

/// By the call that each was given, so that it is an approval like any other.
#[derive(Default)]
pub struct Questions {
    waiting: BTreeMap<ItemId, Waiting>,
    /// What was not allowed, for the model to hear when that command ends.
    refused: Vec<(Source, String)>,
    /// The same for where a command was still waiting to connect to when it ended.
    unanswered: Vec<(Source, Destination)>,
}

struct Waiting {
    source: Source,
    /// For the model, if it is not allowed.
    refusal: String,
    to: Option<Destination>,
    /// What the user said as they rejected it.
    reason: Option<String>,
    /// Dropping it refuses.
    allow: Box<dyn FnOnce() + Send>,
}

/// What the gate, and perhaps the user, is to be asked.
pub struct Question {
    pub call: ItemId,
    pub action: Action,
    pub warnings: Vec<String>,
    /// What let the command run named this too.
    pub is_named: bool,
}

/// A command whose connections are asked about.
pub struct Asker {
    pub source: Source,
    pub line: String,
    /// Those that it was allowed when it began.
    pub hosts: Vec<String>,
    /// Those of them that may lead to a private address.
    pub users_own_hosts: Vec<String>,
    pub tool: Option<&'static str>,
}

impl Questions {
    /// `title` names the command.
    pub fn about_loss(
        &mut self,
        cx: &mut Context,
        source: Source,
        title: String,
        file: LeftOut,
        permission: Permission,
    ) -> Question {
        let (call, name) = (cx.next_item(), visible::path(&file.path));
        let mut warning = format!(
            "It is about to remove or overwrite `{name}`, which undo could not bring back: {}.",
            file.why
        );
        let folder = file.why.covers(&file.path);
        if folder != file.path {
            warning += &format!(
                " Approving also covers whatever else it removes in `{}` that cannot be kept.",
                visible::path(folder)
            );
        }
        let refusal = format!(
            "the user did not let this command remove or overwrite `{name}`, which undo could not bring back."
        );
        self.waiting.insert(
            call,
            Waiting {
                source,
                refusal,
                to: None,
                reason: None,
                allow: Box::new(|| permission.give()),
            },
        );
        let action = Action::Loss { title, path: cx.project.root().join(file.path) };
        Question { call, action, warnings: vec![warning], is_named: false }
    }

    pub fn about_connection(
        &mut self,
        cx: &mut Context,
        asker: &Asker,
        request: Request,
        answer: Answer,
    ) -> Question {
        let (call, Request { to, by_way_of }) = (cx.next_item(), request);
        let is_engine = match &to {
            Destination::Socket(path) => {
                CONTAINER_ENGINES.iter().any(|it| path.to_string_lossy().contains(it))
            }
            Destination::Host { port, .. } => DOCKERS_PORTS.contains(port),
        };
        let is_users_own = match (&to, &by_way_of) {
            (Destination::Host { name, port }, Some(named)) if name != LOCALHOST => {
                asker.users_own_hosts.iter().any(|host| Destination::host(named, *port).is(host))
            }
            _ => false,
        };
        let warnings = [
            by_way_of.map(|name| format!("`{name}` leads to this address, which is on your own machine or network.")),
            is_engine.then(|| "That amounts to leaving the sandbox, as a container can read and write any of your files.".into()),
        ];
        let refusal = format!(
            "this command was not allowed to reach {to}, which is no fault of the network's."
        );
        self.waiting.insert(
            call,
            Waiting {
                source: asker.source,
                refusal,
                to: Some(to.clone()),
                reason: None,
                allow: Box::new(|| answer.allow()),
            },
        );
        Question {
            call,
            is_named: !is_engine && (is_users_own || asker.hosts.iter().any(|host| to.is(host))),
            action: Action::Connect {
                title: asker.line.clone(),
                to,
                tool: asker.tool.map(Into::into),
            },
            warnings: warnings.into_iter().flatten().collect(),
        }
    }

    pub fn note_flood(&mut self, cx: &mut Context, asker: &Asker) {
        let what = format!("tried more than {COMMAND_HOSTS} hosts, and the rest were refused.");
        cx.note(format!("`{}` {what}", visible::headline(&asker.line, 80)));
        self.refused.insert(0, (asker.source, format!("this command {what}")));
    }

    pub fn allow(&mut self, cx: &mut Context, call: ItemId) {
        if let Some(waiting) = self.waiting.remove(&call) {
            waiting.note(cx, true);
            cx.syncs.release(waiting.allow);
        }
    }

    pub fn keep_reason(&mut self, call: ItemId, reason: Option<&str>) {
        if let Some(waiting) = self.waiting.get_mut(&call) {
            waiting.reason = reason.filter(|it| !it.trim().is_empty()).map(Into::into);
        }
    }

    /// Refuses each whose approval was rejected or has gone.
    pub fn follow(&mut self, cx: &mut Context) {
        let gone = self.waiting.extract_if(.., |call, _| !cx.state().calls.contains_key(call));
        for (_, waiting) in gone.collect::<Vec<_>>() {
            waiting.note(cx, false);
            let said =
                waiting.reason.map(|it| format!(" The user said: {it}\n")).unwrap_or_default();
            self.refused.push((waiting.source, waiting.refusal + &said));
        }
    }

    /// For the model, whose command saw no more than an error's number.
    pub fn take_remark(&mut self, source: Source) -> Option<String> {
        let refused = self.refused.extract_if(.., |it| it.0 == source).map(|it| it.1);
        let refusals: Vec<_> = refused.collect();
        let refusals = visible::joined(refusals.into_iter().take(3), " Also, ");
        let waiting =
            self.waiting.values().filter(|it| it.source == source).filter_map(|it| it.to.as_ref());
        let unanswered =
            self.unanswered.extract_if(.., |it| it.0 == source).map(|it| it.1.to_string());
        let unanswered =
            visible::list(waiting.map(ToString::to_string).chain(unanswered).collect::<Vec<_>>());
        let remarks = [
            refusals.map(|it| format!("{it} Do not try it another way unless the user asks.")),
            (!unanswered.is_empty()).then(|| format!("this command has not reached {unanswered}, even if it seemed to: the user had not answered.")),
        ];
        visible::joined(remarks.into_iter().flatten(), " Also, ")
    }

    /// The processes that asked have ended.
    pub fn withdraw(&mut self, cx: &mut Context, source: Source) {
        for (call, waiting) in self.waiting.extract_if(.., |_, it| it.source == source) {
            self.unanswered.extend(waiting.to.map(|to| (source, to)));
            cx.record(Event::Withdrawn { call });
        }
    }
}

impl Waiting {
    fn note(&self, cx: &mut Context, is_allowed: bool) {
        if let (Source::Command { call, .. }, Some(to)) = (self.source, self.to.clone()) {
            cx.record(Event::Connected { call, to, is_allowed, reason: self.reason.clone() });
        }
    }
}
