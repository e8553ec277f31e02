//! The private version of the workspace that an agent works on in draft mode: making it, reading it, and removing it.

mod collect;
mod repeats;
mod summary;
mod trial;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub use collect::{Collected, Rewrites};
use countersign_core::decide::Refusal;
use countersign_core::draft::Ran;
use countersign_core::event::Event;
use countersign_core::{limits, visible};
use countersign_host::draft::{self, Draft};
use countersign_host::watch;
use countersign_policy::gate::Sandboxing;
use countersign_policy::needs::NETWORK_MARK;
use countersign_policy::shell::quoted;
use countersign_protocol::{CommandResult, DraftTerminal, Level, Problem};
use serde_json::{Value, json};
pub use summary::Summary;
use tokio::sync::oneshot;
use trial::WaitingShell;
pub use trial::{Rehearsal, Trial};

use super::agent::Launcher;
use super::context::{Context, Effect};
use super::workplace::Workplace;
use crate::config::DraftBackend;
use crate::editor::Notice;
use crate::failure::{Failure, Reply, Result, fail};
use crate::mailbox::Mailbox;

pub struct Drafts {
    mailbox: Mailbox<Message>,
    /// While the draft is being made ready for a round: whether to give up copying.
    is_stopped: Option<Arc<AtomicBool>>,
    /// Dropping it stops the user's own command.
    trial: Option<oneshot::Sender<()>>,
    /// The same for each of their shells.
    shells: Vec<oneshot::Sender<()>>,
}

pub enum Message {
    /// A draft can be had, and its tree holds what the user amended.
    Checked(Result<()>),
    Copying(u64),
    /// For a round. `None` if it was given up.
    Ready(Result<Option<Arc<Draft>>>),
    Collected(Option<Arc<Draft>>, Result<Box<Collected>>),
    Tried(Result<(Ran, CommandResult)>, Reply),
    ShellReady(Result<Box<WaitingShell>>, Reply),
    /// A server in one of the user's shells can be reached at this port.
    Serving(u16),
    ShellEnded(Result<()>),
}

/// What the conversation must act on.
pub enum News {
    Checked(Result<()>),
    /// For [`Drafts::enter`].
    Ready(Result<Option<Arc<Draft>>>),
    Collected(Result<Box<Collected>>),
    /// The user's own command or shell may have changed the draft. The reply waits until the review shows that.
    Touched(Reply, Result<Value>),
}

impl Drafts {
    pub fn new(mailbox: Mailbox<Message>) -> Self {
        Self { mailbox, is_stopped: None, trial: None, shells: Vec::new() }
    }

    pub fn handle(&mut self, cx: &mut Context, message: Message) -> Option<News> {
        match message {
            Message::Checked(checked) => return Some(News::Checked(checked)),
            Message::Ready(ready) => return Some(News::Ready(ready)),
            Message::Copying(percent) => {
                cx.report_progress(format!("Copying the workspace: {percent}%"))
            }
            Message::Collected(draft, collected) => {
                cx.workplace = draft.map_or(Workplace::Real, Workplace::Draft);
                return Some(News::Collected(collected));
            }
            Message::Tried(tried, reply) => {
                let result = tried.map(|(ran, result)| {
                    record_trial(cx, ran, &result);
                    json!(result)
                });
                return Some(News::Touched(reply, result));
            }
            Message::ShellReady(_, reply) if cx.state().draft.is_none() => {
                reply.fail(Refusal::NoDraft.into())
            }
            Message::ShellReady(shell, reply) => {
                return Some(News::Touched(reply, shell.map(|it| json!(self.open_shell(cx, *it)))));
            }
            Message::Serving(port) => {
                let message =
                    format!("The server in the draft's terminal is at http://localhost:{port}");
                cx.announce(Level::Info, message);
            }
            Message::ShellEnded(ended) => {
                if let Err(failure) = ended {
                    let message = format!("The draft's shell could not run: {failure}.");
                    cx.editor.tell(Notice::new(Level::Error, message));
                }
                cx.effects.push_back(Effect::DraftChanged);
            }
        }
        None
    }

    /// Finds out what can be known before a draft is made, so that the request itself is refused, and rewrites `files`.
    pub fn check(&self, cx: &Context, files: Rewrites, for_round: bool) -> Result<()> {
        let (options, launcher, open) =
            (options(cx)?, Launcher::new(cx)?, cx.workplace.draft().cloned());
        let synced = cx.syncs.waiter();
        let check = move || {
            synced()?;
            if for_round {
                launcher.profile.program(&launcher.project.setup)?;
            }
            options()?;
            open.map_or(Ok(()), |draft| collect::rewrite(&draft, files, for_round))
        };
        self.mailbox.offload(|| Message::Checked(check()));
        Ok(())
    }

    /// Makes the draft, or has it catch up with the workspace. One that was being made for an earlier turn will do.
    pub fn begin_round(&mut self, cx: &Context) -> Result<()> {
        if self.is_stopped.is_some() {
            return Ok(());
        }
        let (options, open, is_new) =
            (options(cx)?, cx.workplace.draft().cloned(), cx.state().draft.is_none());
        let (is_stopped, mailbox) =
            (self.is_stopped.insert(Arc::default()).clone(), self.mailbox.clone());
        let prepare = move || {
            let options = options()?;
            let earlier = match open {
                None if !is_new => Draft::reopen(options.clone()).map_err(unusable)?.map(Arc::new),
                open => open,
            };
            if let Some(draft) = earlier {
                return draft.begin_round().map(|()| Some(draft)).map_err(unusable);
            }
            let mut reported = 0;
            let created = Draft::create(options, &mut |now| {
                let percent = now.copied_bytes * 100 / now.total_bytes.max(1);
                if std::mem::replace(&mut reported, percent / 10) != percent / 10 {
                    mailbox.send(Message::Copying(percent));
                }
                !is_stopped.load(Ordering::Relaxed)
            });
            match created {
                Err(draft::Error::Stopped) => Ok(None),
                Err(error) => fail!("No draft could be made: {error}."),
                Ok(draft) => Ok(Some(Arc::new(draft))),
            }
        };
        self.mailbox.offload(|| Message::Ready(prepare()));
        Ok(())
    }

    /// Takes up the draft of [`News::Ready`], and returns what the model must know of it. `None` if there is none yet.
    pub fn enter(
        &mut self,
        cx: &mut Context,
        ready: Result<Option<Arc<Draft>>>,
        is_wanted: bool,
    ) -> Result<Option<String>> {
        (self.is_stopped, cx.detail) = (None, None);
        let is_new = cx.state().draft.is_none();
        if !is_wanted {
            if is_new {
                cx.workplace = Workplace::Real;
                let _ = draft::discard(&cx.project.folder.draft(&cx.id));
            }
            return Ok(None);
        }
        let Some(draft) = ready? else { return self.begin_round(cx).map(|()| None) };
        cx.workplace = Workplace::Draft(draft.clone());
        if is_new {
            cx.commit(Event::DraftOpened.into())?;
            if let caveats @ [_, ..] = &draft.caveats()[..] {
                cx.announce(Level::Info, caveats.join(" "));
            }
        }
        let is_offline = Launcher::new(cx)?.profile.kind.wraps_commands;
        Ok(Some(briefing(&draft, cx.project.root(), is_offline)))
    }

    pub fn collect(&self, cx: &Context, unfinished: Vec<Ran>) {
        let (options, open, project) =
            (options(cx), cx.workplace.draft().cloned(), cx.project.clone());
        let commands = cx.state().draft.as_ref().map(|it| it.commands.clone()).unwrap_or_default();
        let reopen = move || match Draft::reopen(options?()?).map_err(unusable)? {
            Some(draft) => Ok(Arc::new(draft)),
            None => fail!("The draft's files are no longer in Countersign's state folder."),
        };
        self.mailbox.offload(move || {
            let draft = open.map_or_else(reopen, Ok);
            let collected = draft
                .clone()
                .and_then(|draft| collect::collect(&project, &draft, &commands, &unfinished));
            Message::Collected(draft.ok(), collected.map(Box::new))
        });
    }

    pub fn is_trying(&self) -> bool {
        self.trial.as_ref().is_some_and(|running| !running.is_closed())
    }

    pub fn has_shell(&self) -> bool {
        self.shells.iter().any(|running| !running.is_closed())
    }

    pub fn run(&mut self, cx: &Context, trial: Trial, reply: &mut Reply) -> Result<()> {
        let (running, stopped) = oneshot::channel();
        let (trial, reply) = (trial::run(Launcher::new(cx)?, opened(cx)?, trial), reply.defer());
        self.trial = Some(running);
        self.mailbox.when(async {
            let tried = tokio::select! {
                tried = trial => tried,
                _ = stopped => Err(Failure::new("The command was stopped.")),
            };
            Message::Tried(tried, reply)
        });
        Ok(())
    }

    /// [`Message::ShellReady`] follows.
    pub fn prepare_shell(&self, cx: &Context, reply: &mut Reply) -> Result<()> {
        let (launcher, draft, mailbox) = (Launcher::new(cx)?, opened(cx)?, self.mailbox.clone());
        let (on_server, reply) = (move |port| mailbox.send(Message::Serving(port)), reply.defer());
        self.mailbox.offload(move || {
            Message::ShellReady(WaitingShell::new(&launcher, draft, on_server).map(Box::new), reply)
        });
        Ok(())
    }

    fn open_shell(&mut self, cx: &Context, shell: WaitingShell) -> DraftTerminal {
        let (command, (running, stopped)) = (shell.command(), oneshot::channel());
        self.shells.retain(|it| !it.is_closed());
        self.shells.push(running);
        self.mailbox.when(async {
            tokio::select! {
                ended = shell.run() => Message::ShellEnded(ended),
                _ = stopped => Message::ShellEnded(Ok(())),
            }
        });
        let line = Vec::from_iter(command.iter().map(|it| quoted(it))).join(" ");
        let notice = Notice::new(
            Level::Info,
            format!("For a shell in the draft, run this in a terminal:\n{line}"),
        );
        if !cx.editor.is_extension {
            cx.tell_user("terminal", notice);
        }
        DraftTerminal { command }
    }

    /// Stops the user's own command, and any copying.
    pub fn stop(&mut self) {
        self.trial = None;
        if let Some(is_stopped) = &self.is_stopped {
            is_stopped.store(true, Ordering::Relaxed);
        }
    }

    /// The work that it returns blocks. It removes the folder once the decision to do so is synced.
    pub fn remove(&mut self, cx: &mut Context) -> impl FnOnce() + Send + use<> {
        (self.trial, cx.workplace) = (None, Workplace::Real);
        self.shells.clear();
        let (synced, folder) = (cx.syncs.waiter(), cx.project.folder.draft(&cx.id));
        move || {
            if let Err(failure) = synced().and_then(|()| Ok(draft::discard(&folder)?)) {
                tracing::warn!(%failure, "a draft's folder was not removed");
            }
        }
    }
}

/// Journals the user's own command. An editor with no plugin has nowhere else to show the result of a test.
fn record_trial(cx: &mut Context, ran: Ran, result: &CommandResult) {
    if ran.is_of_landing && !cx.editor.is_extension {
        let output = visible::ending(&result.output, limits::TOOL_OUTPUT_BYTES, false);
        let message =
            format!("The tests of what will land ended with status {}.\n{output}", result.status);
        cx.tell_user("tested", Notice::new(Level::Info, message));
    }
    cx.record(Event::DraftRan(ran));
}

fn opened(cx: &Context) -> Result<Arc<Draft>> {
    cx.workplace.draft().cloned().ok_or_else(|| Failure::new("The draft cannot be opened."))
}

/// The work that it returns blocks, and fails if there is no sandbox to keep a draft apart.
fn options(cx: &Context) -> Result<impl FnOnce() -> Result<draft::Options> + Send + use<>> {
    let (launcher, folder) = (Launcher::new(cx)?, cx.project.folder.draft(&cx.id));
    Ok(move || {
        let why = match launcher.sandbox() {
            (Some(sandbox), _) => {
                return Ok(draft::Options {
                    folder,
                    sandbox,
                    store: launcher.project.store()?,
                    always_copy: launcher.recipe.policy.config.draft_backend == DraftBackend::Copy,
                    copy_bytes: limits::DRAFT_COPY_BYTES as u64,
                });
            }
            (None, Sandboxing::Unavailable { why }) => format!("there is none: {why}"),
            (None, _) => {
                "your config has `sandbox = \"off\"`. Remove that, or use confirm mode.".into()
            }
        };
        Err(Failure::of(Problem::Sandbox, format!("Draft mode needs a sandbox, and {why}")))
    })
}

fn briefing(draft: &Draft, workspace: &Path, is_offline: bool) -> String {
    let mut text = "You are working in a private draft of the workspace. Edit, build and test freely: the user reviews all \
                    of your changes once, when your turn ends. You may branch and commit. The commits of the branch that you end on \
                    land with the files, without any uncommitted work of the user's; stashes and other branches do not, and \
                    nothing can be pushed. Ignored and secret files never leave the draft, so the user is offered your \
                    install and build commands after landing. A server that you leave running in the background is theirs \
                    to look at."
        .to_owned();
    if draft.root() != workspace {
        let (draft, workspace) = (draft.root().display(), workspace.display());
        text += &format!(" The draft is at {draft}; {workspace} is read-only.");
    }
    match is_offline {
        true if watch::is_possible() => {
            text += " Commands cannot read secret files or use the user's logins, and the user is asked about each host that one connects to."
        }
        true => {
            text += &format!(
                " Commands have no network and cannot read secret files. If one needs the network, run it again with the \
                 comment `{NETWORK_MARK}` at its end, and the user will be asked."
            )
        }
        false => return text,
    }
    text + " Variables that look like secrets are empty, unless the user lists them under `unmasked_variables` in Countersign's config."
}

fn unusable(error: draft::Error) -> Failure {
    Failure::new(format!("The draft cannot be used: {error}."))
}
