//! The one loop that owns the state. Every input arrives as a message, and what the editor shows is derived afterwards.

mod catalogue;
mod conversations;
mod documents;
mod requests;
mod surface;

use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use countersign_core::limits;
use countersign_host::paths;
use countersign_protocol::{InitializationOptions, OfferedAction};
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use crate::conversation::{Conversation, Mail, Post, Request, Window};
use crate::editor::{Change, Editor, Span, Traits, named_path};
use crate::failure::{Cause, Failure, Reply};
use crate::lsp::Outbox;
use crate::project::Project;
use crate::setup::Setup;

/// How many of the agents' lines may wait for the loop.
const OUTPUT_QUEUE: usize = 8;
/// How many messages are handled before the editor is brought up to date.
const BATCH: usize = 64;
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

struct Supervisor {
    setup: Arc<Setup>,
    window: Rc<Window>,
    defaults: InitializationOptions,
    /// Real paths.
    roots: Vec<PathBuf>,
    projects: Vec<Arc<Project>>,
    /// The most recently chosen last.
    conversations: Vec<Conversation>,
    current: Option<String>,
    /// The real agent that was chosen when the demonstration began, and is again after it.
    agent_before_demo: Option<String>,
    shown: surface::Shown,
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
    let ((mail, mut inbox), (output, mut printed)) =
        (mpsc::unbounded_channel(), mpsc::channel(OUTPUT_QUEUE));
    let editor =
        Editor::new(outbox.clone(), traits, options.extension == Some(true), setup.clone());
    let window = Rc::new(Window { editor, post: Post { mail, output }, menus: Default::default() });
    let mut supervisor = Supervisor {
        setup,
        window,
        defaults: options,
        roots: Vec::new(),
        projects: Vec::new(),
        conversations: Vec::new(),
        current: None,
        agent_before_demo: None,
        shown: Default::default(),
    };
    supervisor.change_roots(&roots, &[]);
    // Nothing may be sent before the reply to `initialize`.
    supervisor.shown.status = supervisor.status();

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
            Some(mail) = inbox.recv() => timed(|| supervisor.on_mail(mail)),
            Some(mail) = printed.recv(), if !is_congested => timed(|| supervisor.on_mail(mail)),
            () = outbox.unread_at_most(limits::UNREAD_OUTPUT_BYTES), if is_congested => {}
        }
        handled += 1;
        let is_quiet = from_editor.is_empty() && inbox.is_empty() && printed.is_empty();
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
        let window = self.window.clone();
        let buffers = &window.editor.buffers;
        match message {
            FromEditor::Initialized => self.recover_cut_off_turns(),
            FromEditor::Shutdown(done) => {
                self.close_all();
                self.refresh();
                let _ = done.send(());
            }
            FromEditor::Roots { added, removed } => self.change_roots(&added, &removed),
            FromEditor::Opened { uri, version, text } => {
                self.shown.forget(&uri);
                buffers.borrow_mut().opened(uri, version, text);
            }
            FromEditor::Changed { uri, version, changes } => {
                buffers.borrow_mut().changed(&uri, version, changes)
            }
            FromEditor::Saved { uri } => buffers.borrow_mut().saved(&uri),
            FromEditor::Closed { uri } => buffers.borrow_mut().closed(&uri),
            FromEditor::Actions { spot, problems, reply } => {
                drop(reply.send(self.actions(&spot, &problems)))
            }
            FromEditor::Lenses { uri, reply } => drop(reply.send(self.lenses(&uri))),
            FromEditor::Hover { spot, reply } => drop(reply.send(self.hover(&spot))),
            FromEditor::Request { method, params, reply } => {
                self.try_request(Request { method, params, reply, received: Instant::now() })
            }
            // The refresh that follows every message looks at the disk.
            FromEditor::DiskChanged | FromEditor::Initialize { .. } | FromEditor::Exit => {}
        }
    }

    fn try_request(&mut self, mut request: Request) {
        let Err(failure) = self.on_request(&request.method, &request.params, &mut request.reply)
        else {
            return;
        };
        if failure.cause != Cause::Busy || request.received.elapsed() > limits::WRITE_LOCK_TIME {
            return request.reply.fail(failure);
        }
        let mail = self.window.post.mail.clone();
        tokio::task::spawn_local(async move {
            tokio::time::sleep(limits::WRITE_RETRY_TIME).await;
            let _ = mail.send(Mail::Retry(request));
        });
    }

    fn on_mail(&mut self, mail: Mail) {
        match mail {
            Mail::Retry(request) => self.try_request(request),
            Mail::For(id, job) => {
                self.conversations.iter_mut().find(|it| it.id == id).map_or((), job)
            }
            Mail::Errand(errand) => {
                let worker = Conversation::create(
                    &self.window,
                    &errand.project,
                    errand.agent.clone(),
                    None,
                    errand.mode,
                );
                self.conversations.extend(errand.give_to(worker));
            }
            Mail::Retire(id) => {
                let was_current = self.current.as_ref() == Some(&id);
                self.close(&id);
                if was_current {
                    self.current = self
                        .conversations
                        .iter()
                        .rfind(|it| !it.is_worker())
                        .map(|it| it.id.clone());
                }
            }
        }
    }

    fn editor(&self) -> &Editor {
        &self.window.editor
    }

    fn change_roots(&mut self, added: &[String], removed: &[String]) {
        let locate = |uri: &String| {
            named_path(uri).ok().and_then(|named| Some((paths::resolve(&named).ok()?, named)))
        };
        let removed: Vec<_> = removed.iter().filter_map(locate).map(|(real, _)| real).collect();
        self.roots.retain(|root| !removed.contains(root));
        for (real, named) in added.iter().filter_map(locate) {
            self.editor().name_root(&real, &named);
            self.roots.retain(|root| *root != real);
            self.roots.push(real);
        }
        if self.roots.is_empty() {
            self.roots.extend(std::env::current_dir());
        }
        // A conversation in a root that was removed may still be running.
        let in_use = self.projects.iter().map(|project| project.root().to_owned());
        self.setup.set_roots(&self.roots.iter().cloned().chain(in_use).collect::<Vec<_>>());
    }

    fn close_all(&mut self) {
        self.conversations.drain(..).for_each(|mut conversation| conversation.shut_down());
        self.current = None;
    }
}
