//! The one loop that owns the state. Every input arrives as a message, and what the editor shows is derived afterwards.

mod catalogue;
mod conversations;
mod documents;
mod lookups;
mod own_setup;
mod requests;
mod surface;

use std::collections::{HashSet, VecDeque};
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use countersign_core::event::{Event, TurnOutcome};
use countersign_core::limits;
use countersign_host::paths;
use countersign_protocol::{InitializationOptions, OfferedAction, methods};
use lookups::{Found, Lookups};
use requests::is_decision;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use crate::config::Policy;
use crate::conversation::{self, Context, Conversation, Fork, Log, Mail};
use crate::editor::{Change, Editor, Span, Traits, named_path, real_path};
use crate::failure::{Cause, Failure, Reply, Result};
use crate::lsp::Outbox;
use crate::mailbox::Mailbox;
use crate::present::Shown;
use crate::project::Project;
use crate::setup::Setup;

/// How many messages are handled before the editor is brought up to date.
const BATCH: usize = 64;
const PROMPTING: [&str; 2] = [methods::START_TURN, methods::REVISE_DRAFT];
const SLOW: Duration = Duration::from_millis(250);

pub enum FromEditor {
    Initialize { options: InitializationOptions, traits: Traits, roots: Vec<String> },
    Initialized,
    Shutdown(oneshot::Sender<()>),
    Exit,
    Roots { added: Vec<String>, removed: Vec<String> },
    Opened { uri: String, version: i32, text: String },
    Changed { uri: String, version: i32, changes: Vec<Change> },
    Saved { uri: String },
    Closed { uri: String },
    DiskChanged,
    Actions { spot: Spot, problems: Vec<OtherProblem>, reply: oneshot::Sender<Vec<OfferedAction>> },
    Lenses { uri: String, reply: oneshot::Sender<Vec<(Span, OfferedAction)>> },
    Hover { spot: Spot, reply: oneshot::Sender<Option<String>> },
    Request { method: String, params: Value, reply: Reply },
}

pub struct Spot {
    pub uri: String,
    pub span: Span,
}

/// Another tool's diagnostic.
pub struct OtherProblem {
    pub line: u32,
    pub message: String,
}

/// What comes back to the loop.
enum Message {
    Mail(Mail),
    Retry,
    /// The stored conversations that may have something to settle or to show.
    Unsettled(Vec<(Arc<Project>, String)>),
    Replayed(Arc<Project>, String, Box<Result<(Log, Policy)>>),
    LookedUp(Result<Found>),
    Forked(Box<Result<Fork>>, Reply),
    /// A rule has been stored or revoked.
    RuleChanged(Result<Event>, Reply),
    OwnSetup(Arc<Project>, Result<own_setup::Served>, Reply),
}

struct Request {
    method: String,
    params: Value,
    reply: Reply,
    received: Instant,
}

struct Supervisor {
    setup: Arc<Setup>,
    editor: Rc<Editor>,
    mailbox: Mailbox<Message>,
    defaults: InitializationOptions,
    /// Real paths.
    roots: Vec<PathBuf>,
    /// The editor's names for them, which every status holds.
    root_uris: Vec<String>,
    projects: Vec<Arc<Project>>,
    /// The most recently chosen last.
    conversations: Vec<Conversation>,
    current: Option<String>,
    /// The real agent that was chosen when the demonstration began, and is again after it.
    agent_before_demo: Option<String>,
    /// The conversations that were opened only to be recovered, or to show a waiting draft.
    unchosen: HashSet<String>,
    /// How many journals are being looked for or replayed. Requests wait for them, in order.
    opening: usize,
    held: VecDeque<Request>,
    /// While it reads, that is for the first of the held requests.
    lookups: Lookups,
    /// The requests that found what they need busy. They are tried again ahead of any later one.
    busy: Vec<Request>,
    shown: Shown,
}

pub async fn run(
    setup: Arc<Setup>,
    outbox: Rc<Outbox>,
    mut from_editor: mpsc::UnboundedReceiver<FromEditor>,
) {
    let (options, traits, roots) = loop {
        match from_editor.recv().await {
            Some(FromEditor::Initialize { options, traits, roots }) => {
                break (options, traits, roots);
            }
            Some(FromEditor::Request { reply, .. }) => {
                reply.fail(Failure::new("Send `initialize` first."))
            }
            Some(FromEditor::Exit) | None => return,
            Some(_) => {}
        }
    };
    let (sender, mut inbox) = mpsc::unbounded_channel();
    let mailbox = Mailbox::new(move |message| drop(sender.send(message)));
    let editor =
        Editor::new(outbox.clone(), traits, options.extension == Some(true), setup.clone());
    let mut supervisor = Supervisor {
        setup,
        editor: Rc::new(editor),
        lookups: Lookups::new(mailbox.of(Message::LookedUp)),
        mailbox,
        defaults: options,
        roots: Vec::new(),
        root_uris: Vec::new(),
        projects: Vec::new(),
        conversations: Vec::new(),
        current: None,
        agent_before_demo: None,
        unchosen: HashSet::new(),
        opening: 0,
        held: VecDeque::new(),
        busy: Vec::new(),
        shown: Shown::default(),
    };
    supervisor.change_roots(&roots, &[]);
    supervisor.look_at_machine();
    supervisor.shown = Shown::new(supervisor.bare_status());

    let mut handled = 0;
    loop {
        let is_congested = outbox.is_congested();
        // The editor comes first, so that an interrupt gets through a flood of output.
        tokio::select! {
            biased;
            message = from_editor.recv() => match message {
                Some(FromEditor::Exit) | None => return supervisor.close_all(),
                Some(message) => timed(|| supervisor.on_editor(message)),
            },
            Some(message) = inbox.recv() => timed(|| supervisor.on_message(message)),
            () = tokio::task::yield_now(), if supervisor.shown.is_behind() && !is_congested => {}
            () = outbox.unread_at_most(limits::UNREAD_OUTPUT_BYTES), if is_congested => {}
        }
        handled += 1;
        let is_quiet = from_editor.is_empty() && inbox.is_empty();
        if (is_quiet || handled >= BATCH) && !outbox.is_congested() {
            timed(|| supervisor.refresh());
            handled = 0;
        }
    }
}

fn timed(step: impl FnOnce()) {
    let start = Instant::now();
    step();
    if start.elapsed() > SLOW {
        tracing::warn!(took = ?start.elapsed(), "one turn of the loop was slow");
    }
}

impl Supervisor {
    fn on_editor(&mut self, message: FromEditor) {
        let editor = self.editor.clone();
        let buffers = &editor.buffers;
        editor.disk_may_differ.set(true);
        match message {
            FromEditor::Initialized => self.find_unsettled(&self.roots.clone()),
            FromEditor::Shutdown(done) => {
                self.close_all();
                self.refresh();
                let _ = done.send(());
            }
            FromEditor::Roots { added, removed } => {
                let known = self.roots.clone();
                self.change_roots(&added, &removed);
                let new = self.roots.iter().filter(|it| !known.contains(it)).cloned();
                self.find_unsettled(&Vec::from_iter(new));
            }
            FromEditor::Opened { uri, version, text } => {
                if let Ok(path) = real_path(&uri) {
                    self.shown.publish_again(path);
                }
                buffers.borrow_mut().opened(uri, version, text);
            }
            FromEditor::Changed { uri, version, changes } => {
                let outdated = buffers.borrow_mut().changed(&uri, version, changes);
                outdated.and_then(|path| editor.mirror(&path));
            }
            FromEditor::Saved { uri } => buffers.borrow_mut().saved(&uri),
            FromEditor::Closed { uri } => buffers.borrow_mut().closed(&uri),
            FromEditor::Actions { spot, problems, reply } => {
                drop(reply.send(self.actions(&spot, &problems)))
            }
            FromEditor::Lenses { uri, reply } => drop(reply.send(self.lenses(&uri))),
            FromEditor::Hover { spot, reply } => drop(reply.send(self.hover(&spot))),
            FromEditor::Request { method, params, reply } => {
                self.retry();
                self.try_request(Request { method, params, reply, received: Instant::now() })
            }
            FromEditor::DiskChanged | FromEditor::Initialize { .. } | FromEditor::Exit => {}
        }
    }

    fn try_request(&mut self, mut request: Request) {
        if self.must_wait(&request.method) {
            return self.held.push_back(request);
        }
        if request.method == methods::INTERRUPT && self.holds(|it| PROMPTING.contains(&it)) {
            // It is also for the prompt that it has overtaken.
            let (method, params) = (request.method.clone(), request.params.clone());
            self.held.push_back(Request { method, params, reply: Reply::default(), ..request });
        }
        let was_reading = self.lookups.is_reading();
        let handled = self.on_request(&request.method, &request.params, &mut request.reply);
        if !was_reading {
            if self.lookups.is_reading() {
                return self.held.push_front(request);
            }
            self.lookups.forget();
        }
        let Err(failure) = handled else { return request.reply.send(Ok(())) };
        match failure.cause {
            Cause::Busy if self.opening > 0 => self.held.push_front(request),
            Cause::Busy if request.received.elapsed() < limits::WRITE_LOCK_TIME => {
                self.busy.push(request);
                if self.busy.len() == 1 {
                    self.mailbox.after(limits::WRITE_RETRY_TIME, Message::Retry);
                }
            }
            _ => request.reply.fail(failure),
        }
    }

    /// A decision names its approval, so no lookup for another request can bear on it.
    fn must_wait(&self, method: &str) -> bool {
        let may_overtake = || is_decision(method) && !self.holds(is_decision);
        method != methods::INTERRUPT
            && (self.is_opening() || self.lookups.is_reading() && !may_overtake())
    }

    fn holds(&self, is_wanted: impl Fn(&str) -> bool) -> bool {
        self.held.iter().any(|request| is_wanted(&request.method))
    }

    fn retry(&mut self) {
        for request in std::mem::take(&mut self.busy) {
            self.try_request(request);
        }
    }

    fn on_message(&mut self, message: Message) {
        match message {
            Message::Mail(mail) => self.on_mail(mail),
            Message::Retry => self.retry(),
            Message::RuleChanged(changed, reply) => {
                reply.send(changed.and_then(|it| self.on_rule_changed(it)))
            }
            Message::OwnSetup(project, served, reply) => {
                let events = served.map(|it| it.tell(&self.editor, &project));
                reply.send(
                    events.and_then(|all| {
                        all.into_iter().try_for_each(|it| self.on_rule_changed(it))
                    }),
                )
            }
            Message::Forked(fork, reply) => {
                self.opening -= 1;
                let rewound = fork.and_then(|fork| self.open_fork(fork));
                // The editor must know the conversation by the time that it has the prompt for it.
                self.refresh();
                reply.send(rewound);
            }
            Message::Unsettled(found) => {
                self.opening -= 1;
                for (project, id) in found {
                    self.unchosen.insert(id.clone());
                    self.replay(project, id);
                }
            }
            Message::LookedUp(found) => {
                if let Err(failure) = self.lookups.take_in(found)
                    && let Some(request) = self.held.pop_front()
                {
                    request.reply.fail(failure);
                }
            }
            Message::Replayed(project, id, replayed) => {
                self.opening -= 1;
                let opened = replayed.map(|(log, policy)| {
                    let mut cx = Context::new(id.clone(), &project, &self.editor, log);
                    cx.policy = Arc::new(policy);
                    Conversation::open(cx, &self.mail())
                });
                if let Err(failure) = opened.and_then(|conversation| self.admit(conversation)) {
                    self.current.take_if(|current| *current == id);
                    if self.unchosen.remove(&id) {
                        tracing::warn!(%failure, "a conversation could not be recovered");
                    } else if let Some(request) = self.held.pop_front() {
                        request.reply.fail(failure);
                    }
                }
            }
        }
        self.close_recovered();
        while !self.is_opening()
            && !self.lookups.is_reading()
            && let Some(request) = self.held.pop_front()
        {
            self.try_request(request);
        }
    }

    fn on_mail(&mut self, mail: Mail) {
        match mail {
            Mail::For(id, message) => {
                if let Some(conversation) = self.opened_mut(&id) {
                    conversation.handle(message);
                }
            }
            Mail::StartWorker(task) => {
                match Context::create(
                    &task.project,
                    &self.editor,
                    task.agent.clone(),
                    None,
                    task.mode,
                ) {
                    Ok(cx) => self.conversations.push(Conversation::worker(cx, &self.mail(), task)),
                    Err(failure) => task.delegator.report(TurnOutcome::Failed, Err(failure)),
                }
            }
            Mail::Close(id) => {
                let was_current = self.current.as_ref() == Some(&id);
                self.close(&id);
                if was_current {
                    let latest = self.chosen().next_back().map(|it| it.cx.id.clone());
                    self.current = latest;
                }
            }
            Mail::RulesChanged => self.apply_rules(),
        }
    }

    /// The first status after a restart must have the drafts that wait.
    fn is_opening(&self) -> bool {
        let is_unread = |it: &Conversation| it.is_reading() && self.unchosen.contains(&it.cx.id);
        self.opening > 0 || self.conversations.iter().any(is_unread)
    }

    fn apply_rules(&mut self) {
        for conversation in &mut self.conversations {
            let _ = conversation.request(conversation::Request::ApplyRules, &mut Reply::default());
        }
    }

    fn mail(&self) -> Mailbox<Mail> {
        self.mailbox.of(Message::Mail)
    }

    fn change_roots(&mut self, added: &[String], removed: &[String]) {
        let locate = |uri: &String| {
            named_path(uri).ok().and_then(|named| Some((paths::resolve(&named).ok()?, named)))
        };
        let removed: Vec<_> = removed.iter().filter_map(locate).map(|(real, _)| real).collect();
        self.roots.retain(|root| !removed.contains(root));
        for (real, named) in added.iter().filter_map(locate) {
            self.editor.name_root(&real, &named);
            self.roots.retain(|root| *root != real);
            self.roots.push(real);
        }
        if self.roots.is_empty() {
            self.roots.extend(std::env::current_dir());
        }
        self.root_uris = self.roots.iter().map(|root| self.editor.uri_of(root)).collect();
        // A conversation in a root that was removed may still be running.
        let in_use = self.projects.iter().map(|project| project.root().to_owned());
        self.setup.set_roots(&self.roots.iter().cloned().chain(in_use).collect::<Vec<_>>());
    }

    fn close_all(&mut self) {
        self.conversations.drain(..).for_each(|mut conversation| conversation.shut_down());
        self.current = None;
    }
}
