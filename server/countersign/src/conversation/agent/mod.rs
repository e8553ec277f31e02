//! A conversation's agent: its process, what it has said, and the requests that it waits on.

mod imports;
mod instructions;
mod launch;
mod pipes;
pub mod reads;

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::path::PathBuf;
use std::sync::Arc;

use countersign_agents::{Adapter, Answer, COMPACT, Call, Heard, Order, Output, Prompt, RequestId};
use countersign_core::action::Action;
use countersign_core::change::Digest;
use countersign_core::event::{self, ItemId};
use countersign_core::hook::Outcome;
use countersign_core::{limits, visible};
use countersign_host::{shell, watch};
use countersign_policy::gate::Sandboxing;
use countersign_protocol::Level;
pub use instructions::Instructions;
pub use launch::{Launcher, Process};
use pipes::{FromProcess, Gone, Pipes};
use tokio::sync::oneshot;

use super::context::Context;
use crate::editor::Notice;
use crate::failure::Result;
use crate::mailbox::Mailbox;
use crate::setup::{Menu, lock};

pub struct Agent {
    mailbox: Mailbox<Message>,
    /// Tells a process's messages from those of one that it replaced.
    generation: u64,
    running: Option<Running>,
    is_starting: bool,
    /// Of the latest process that was ended. Until then it may hold its session, which Codex would not resume.
    previous: Option<Gone>,
    /// What the agent has said and the conversation has yet to act on.
    heard: VecDeque<Heard>,
    requests: BTreeMap<ItemId, Asked>,
    /// See [`Heard::Coming`].
    coming: HashSet<RequestId>,
    /// The files that were written for a command whose rest has yet to be answered.
    written: Vec<(RequestId, String)>,
    /// How those edits differ from their proposals.
    notes: Vec<(RequestId, String)>,
    /// For the main agent's model, with its next call's result.
    remarks: Vec<String>,
    /// As of the latest prompt.
    pub root_instructions: Option<Instructions>,
}

struct Asked {
    id: RequestId,
    subagent: Option<String>,
    /// For its file, once the gate has read them.
    instructions: Vec<Instructions>,
    rest: Option<Rest>,
}

/// What is left of a command once the file that it opens by writing is written.
pub struct Rest {
    /// That file's name.
    pub written: String,
    pub line: String,
    pub cwd: PathBuf,
    pub description: Option<String>,
}

/// Dropping it ends the agent and everything it started.
struct Running {
    process: Process,
    pipes: Pipes,
    is_ready: bool,
    is_logging_in: bool,
    /// This turn's prompts, to send again if the agent turns out to have lost its session.
    prompts: Vec<Prompt>,
    /// The instructions that the model has now. Each subagent has a context of its own, and gets them once more.
    instructed: HashSet<(Digest, Option<String>)>,
    /// Scripts that came with no grant, by the ticket under which the adapter was asked about them.
    scripts: HashMap<u64, shell::Reply>,
    /// The same for the hooks that the agent has started itself.
    hooks: HashMap<u64, oneshot::Sender<Outcome>>,
}

pub struct Message(u64, Event);

enum Event {
    Started(Result<Box<launch::Started>>),
    StartTimeUp,
    Process(FromProcess),
    Diagnostics(RequestId, String),
    Wrote(watch::Event),
}

/// What the conversation must act on at once.
pub enum News {
    Started(Result<()>),
    Command(shell::Event),
    /// From the watch on the agent's own process, or on one that it replaced.
    Wrote(watch::Event),
}

impl Agent {
    pub fn new(mailbox: Mailbox<Message>) -> Self {
        let (heard, requests, written, remarks, root_instructions) = Default::default();
        Self {
            mailbox,
            generation: 0,
            running: None,
            is_starting: false,
            previous: None,
            heard,
            requests,
            coming: HashSet::new(),
            written,
            notes: Vec::new(),
            remarks,
            root_instructions,
        }
    }

    pub fn process(&self) -> Option<&Process> {
        self.running.as_ref().map(|running| &running.process)
    }

    pub fn is_starting(&self) -> bool {
        self.is_starting
    }

    pub fn is_ready(&self) -> bool {
        self.running.as_ref().is_some_and(|running| running.is_ready)
    }

    /// Whether the running agent is the one that `launcher` would start. One that found no sandbox gets another try.
    pub fn fits(&self, launcher: &Launcher) -> bool {
        self.process().is_some_and(|process| {
            process.recipe == launcher.recipe
                && !matches!(*process.sandboxing, Sandboxing::Unavailable { .. })
        })
    }

    /// [`News::Started`] follows, unless the agent is ended first.
    pub fn start(&mut self, launcher: Launcher) {
        self.end();
        self.is_starting = true;
        let writes = self.events().of(Event::Wrote);
        let previous = self.previous.take();
        self.events().offload(move || {
            if let Some(previous) = previous {
                previous.wait();
            }
            Event::Started(launcher.start(writes).map(Box::new))
        });
    }

    pub fn end(&mut self) {
        self.generation += 1;
        self.previous = self.running.take().map(|it| it.pipes.end()).or(self.previous.take());
        self.is_starting = false;
        self.heard.clear();
    }

    pub fn handle(
        &mut self,
        cx: &mut Context,
        Message(generation, event): Message,
    ) -> Option<News> {
        match event {
            Event::Wrote(event) => return Some(News::Wrote(event)),
            _ if generation != self.generation => {}
            Event::Started(started) => {
                self.is_starting = false;
                return Some(News::Started(started.map(|it| self.connect(cx, *it))));
            }
            Event::StartTimeUp
                if self.running.as_ref().is_some_and(|it| it.is_ready || it.is_logging_in) => {}
            Event::StartTimeUp => self.heard.push_back(Heard::Broken(format!(
                "did not answer within {} seconds. Check `countersign doctor`",
                limits::AGENT_START_TIME.as_secs()
            ))),
            Event::Diagnostics(id, text) => self.tell(Order::Diagnostics { id, text }),
            Event::Process(FromProcess::Line(line, _room)) => {
                self.drive(|it, out| it.hear(&line, out))
            }
            Event::Process(FromProcess::Oversized(start)) => {
                let most = limits::AGENT_LINE_BYTES >> 20;
                let message = format!(
                    "The agent sent a message over the limit of {most} MiB, which was dropped."
                );
                cx.tell_user("failed", Notice::new(Level::Warning, &message));
                cx.note(message);
                self.drive(|adapter, output| adapter.skip(&start, output));
            }
            Event::Process(FromProcess::Exited { status, complaint }) => {
                let printed = match complaint.is_empty() {
                    true => complaint,
                    false => format!(" It printed: {complaint}\n"),
                };
                self.heard.push_back(Heard::Broken(format!(
                    "stopped unexpectedly ({status}).{printed} Send a prompt to go on, or check `countersign doctor`"
                )));
            }
            Event::Process(FromProcess::Shell(shell::Event::Ungranted { script, cwd, reply })) => {
                let ticket = cx.next_item();
                self.running.as_mut()?.scripts.insert(ticket, reply);
                self.tell(Order::VetService { ticket, script, cwd });
            }
            Event::Process(FromProcess::Shell(shell::Event::Hook { hook, reply })) => {
                let ticket = cx.next_item();
                self.running.as_mut()?.hooks.insert(ticket, reply);
                self.tell(Order::HookStarted(ticket, hook));
            }
            Event::Process(FromProcess::Shell(event)) => return Some(News::Command(event)),
        }
        None
    }

    /// The next thing that the agent said, unless it concerns the process alone.
    pub fn next_heard(&mut self, cx: &Context) -> Option<Heard> {
        loop {
            let (heard, running) = (self.heard.pop_front()?, self.running.as_mut()?);
            match heard {
                Heard::Ready { version, models, commands } => {
                    running.is_ready = true;
                    if let Err(error) = running.process.broker.withhold_from_own_shells() {
                        return Some(Heard::Broken(format!(
                            "cannot be kept from passing on its token: {error}"
                        )));
                    }
                    note_version(cx, &running.process, &version, Menu { models, commands });
                }
                Heard::ServiceVetted { ticket, users_own } => {
                    // In the workspace, `npx` or `python -m` would run the project's code in place of the user's server.
                    let is_trusted =
                        cx.policy.trusts(running.process.profile.kind) && cx.workplace.is_real();
                    let folder = (!is_trusted).then(|| cx.project.setup.folders.home.clone());
                    // Dropping the reply refuses the script.
                    if let Some((reply, named)) = running.scripts.remove(&ticket).zip(users_own) {
                        reply.run_as_server(folder, named);
                    }
                }
                Heard::ScriptSettled { ticket, outcome } => {
                    match (running.scripts.remove(&ticket), outcome) {
                        (Some(reply), Ok(placeholder)) => {
                            cx.syncs.release(|| reply.run_instead(placeholder))
                        }
                        (Some(reply), Err(message)) => cx.syncs.release(|| reply.refuse(message)),
                        (None, _) => {}
                    }
                }
                Heard::HookSettled { ticket, outcome } => {
                    // The agent may have stopped waiting.
                    let _ = running.hooks.remove(&ticket).map(|reply| reply.send(outcome));
                }
                Heard::Variables(variables) => {
                    Arc::make_mut(&mut running.process.shell).set(variables)
                }
                Heard::Coming(id, call) => {
                    self.coming.insert(id.clone());
                    return Some(Heard::request(id, call, None));
                }
                Heard::Confirmed(ref id) => {
                    self.coming.remove(id);
                    return Some(heard);
                }
                Heard::LoggingIn => running.is_logging_in = true,
                Heard::Cleared | Heard::Compacted => {
                    running.instructed.clear();
                    return Some(heard);
                }
                heard => return Some(heard),
            }
        }
    }

    pub fn tell(&mut self, order: Order) {
        self.drive(|adapter, output| adapter.tell(order, output));
    }

    pub fn prompt(&mut self, mut prompt: Prompt) {
        let Some(running) = &mut self.running else { return };
        running.prompts.push(prompt.clone());
        let instructions =
            running.process.instructions.clone().into_iter().chain(self.root_instructions.clone());
        // Not every agent says when it has compacted.
        if prompt.text.trim() == COMPACT {
            running.instructed.clear();
        } else if !running.process.profile.kind.is_local_command(&prompt.text) {
            prompt.standing.splice(..0, running.not_given_yet(instructions, None));
        }
        self.tell(Order::Prompt(prompt));
    }

    /// The running agent has changed to this model, so it needs no restart for that.
    pub fn note_model(&mut self, model: &str) {
        self.running.iter_mut().for_each(|it| it.process.recipe.model = Some(model.into()));
    }

    pub fn was_prompted(&self) -> bool {
        self.running.as_ref().is_some_and(|running| !running.prompts.is_empty())
    }

    /// Tells the model something: with its next call's result, or else with the next prompt.
    pub fn remark(&mut self, cx: &mut Context, text: String) {
        self.remarks.push(text);
        self.keep_remarks(cx);
    }

    /// Journals the remarks that no call is left to carry.
    pub fn keep_remarks(&mut self, cx: &mut Context) {
        if !cx.state().running {
            let half_done = |(_, name)| {
                format!(
                    "The start of your last command wrote {name}, and the rest of it did not run."
                )
            };
            self.remarks.extend(self.notes.drain(..).map(|(_, note)| note));
            self.remarks.extend(self.written.drain(..).map(half_done));
            self.remarks.drain(..).for_each(|text| cx.record(event::Event::News { text }));
        }
    }

    /// Forgets the turn's requests, and returns its prompts.
    pub fn end_turn(&mut self) -> Vec<Prompt> {
        self.requests.clear();
        self.coming.clear();
        self.running.as_mut().map(|it| std::mem::take(&mut it.prompts)).unwrap_or_default()
    }

    /// Numbers a request as a call.
    pub fn take_request(
        &mut self,
        cx: &mut Context,
        id: RequestId,
        subagent: Option<String>,
    ) -> ItemId {
        let call = cx.next_item();
        self.requests.insert(call, Asked { id, subagent, instructions: Vec::new(), rest: None });
        call
    }

    pub fn call_of(&self, id: &RequestId) -> Option<ItemId> {
        self.requests.iter().find(|(_, asked)| asked.id == *id).map(|(call, _)| *call)
    }

    /// Whether the agent may yet refuse this call by itself, in which case Countersign must not have written anything.
    pub fn is_coming(&self, call: ItemId) -> bool {
        self.requests.get(&call).is_some_and(|asked| self.coming.contains(&asked.id))
    }

    /// The calls whose result the agent has yet to report.
    pub fn calls(&self) -> Vec<ItemId> {
        self.requests.keys().copied().collect()
    }

    pub fn note_shown(&mut self, call: ItemId) {
        if let Some(id) = self.requests.get(&call).map(|it| it.id.clone()) {
            self.tell(Order::Shown(id));
        }
    }

    pub fn forget(&mut self, call: ItemId) {
        self.requests.remove(&call);
    }

    /// The decision must be in the journal by now. `note` reaches the model with the call's result.
    pub fn answer(&mut self, call: ItemId, mut answer: Answer, note: Option<String>) {
        let is_final = matches!(answer, Answer::Deny { .. } | Answer::Written);
        if let Some(Asked { id, subagent, .. }) = self.requests.get(&call) {
            let (id, is_main) = (id.clone(), subagent.is_none());
            let remarks = self.remarks.extract_if(.., |_| is_main);
            let own = self.notes.extract_if(.., |it| it.0 == id).map(|it| it.1);
            let mut note = visible::joined(remarks.chain(own).chain(note), "\n\n");
            let written =
                visible::list(self.written.extract_if(.., |it| it.0 == id).map(|it| it.1));
            // A denial has no result for a note to go with.
            if let Answer::Deny { message } = &mut answer {
                if !written.is_empty() {
                    message.insert_str(
                        0,
                        &format!("This command's start wrote {written}. As for the rest of it: "),
                    );
                }
                message.extend(note.take().map(|it| format!("\n\n{it}")));
            }
            self.tell(Order::Answer { id, answer, note });
        }
        if is_final {
            self.forget(call);
        }
    }

    /// Answers an approved edit. `is_written` keeps the agent's tool from writing it.
    pub fn answer_edit(&mut self, call: ItemId, is_written: bool, mut notes: Vec<String>) {
        if let Some(asked) = self.requests.get_mut(&call)
            && let Some(rest) = asked.rest.take()
        {
            self.notes.extend(notes.into_iter().map(|note| (asked.id.clone(), note)));
            return self.go_on_with(call, rest);
        }
        let written =
            "Countersign wrote the file for you. Read it again before you next change it.";
        notes.extend(is_written.then(|| written.to_owned()));
        let answer = if is_written { Answer::Written } else { Answer::Allow };
        self.answer(call, answer, visible::joined(notes, "\n\n"));
    }

    /// Has the rest of a command meet the gate. If there is none, the agent's tool runs a command that does nothing.
    fn go_on_with(&mut self, call: ItemId, Rest { written, line, cwd, description }: Rest) {
        let Some(process) = self.process() else { return };
        if line.is_empty() {
            let confinement = match process.sandbox {
                Some(_) => shell::Confinement::Workspace,
                None => shell::Confinement::Unconfined,
            };
            let answer = match process.broker.grant(":", confinement) {
                Ok(grant) => Answer::Run { placeholder: grant.placeholder },
                Err(_) => Answer::Deny { message: format!("Countersign wrote {written} for you.") },
            };
            self.answer(call, answer, None);
        }
        let Some(Asked { id, subagent, .. }) =
            self.requests.remove(&call).filter(|_| !line.is_empty())
        else {
            return;
        };
        self.written.push((id.clone(), written));
        let call = Call::Other(Action::Command { line, cwd, description });
        self.heard.push_front(Heard::request(id, call, subagent));
    }

    /// Keeps what the gate found out that the call's answer needs.
    pub fn keep(&mut self, call: ItemId, instructions: Vec<Instructions>, rest: Option<Rest>) {
        self.requests
            .entry(call)
            .and_modify(|it| (it.instructions, it.rest) = (instructions, rest));
    }

    /// The instructions for the file of a call that the agent has not been given yet.
    pub fn instructions_for(&mut self, call: ItemId) -> Vec<String> {
        match (&mut self.running, self.requests.get_mut(&call)) {
            (Some(running), Some(Asked { instructions, subagent, .. })) => {
                running.not_given_yet(std::mem::take(instructions), subagent.clone())
            }
            _ => Vec::new(),
        }
    }

    pub fn deny(&mut self, call: ItemId, message: String) {
        self.answer(call, Answer::Deny { message }, None);
    }

    /// Ends a call that was allowed but cannot go ahead.
    pub fn give_up(&mut self, cx: &mut Context, call: ItemId, why: String) {
        let message = format!("The call was approved, but it failed. {why}");
        cx.record(event::Event::failed(call, why));
        self.deny(call, message);
    }

    pub fn send_diagnostics(&self, id: RequestId, text: impl Future<Output = String> + 'static) {
        self.events().when(async { Event::Diagnostics(id, text.await) });
    }

    fn events(&self) -> Mailbox<Event> {
        let generation = self.generation;
        self.mailbox.of(move |event| Message(generation, event))
    }

    fn connect(&mut self, cx: &Context, started: launch::Started) {
        let launch::Started { process, child, adapter, from_broker } = started;
        self.running = Some(Running {
            pipes: Pipes::connect(
                child,
                adapter,
                from_broker,
                self.events().of(Event::Process),
                cx,
            ),
            instructed: HashSet::new(),
            process,
            is_ready: false,
            prompts: Vec::new(),
            scripts: HashMap::new(),
            hooks: HashMap::new(),
            is_logging_in: false,
        });
        self.drive(|adapter, output| adapter.start(output));
        self.events().after(limits::AGENT_START_TIME, Event::StartTimeUp);
    }

    fn drive(&mut self, act: impl FnOnce(&mut dyn Adapter, &mut Output)) {
        if let Some(running) = &mut self.running {
            self.heard.extend(running.pipes.step(act));
        }
    }
}

impl Running {
    fn not_given_yet(
        &mut self,
        found: impl IntoIterator<Item = Instructions>,
        subagent: Option<String>,
    ) -> Vec<String> {
        let is_new = |it: &Instructions| {
            self.instructed.insert((Digest::of(it.text.as_bytes()), subagent.clone()))
        };
        found.into_iter().filter(is_new).map(|it| it.text).collect()
    }
}

fn note_version(cx: &Context, process: &Process, version: &str, menu: Menu) {
    let (name, tested) = (&process.profile.name, process.profile.kind.tested_instead_of(version));
    let is_first_start = lock(&cx.project.setup.menus).insert(name.clone(), menu).is_none();
    if let Some(tested) = tested.filter(|_| is_first_start) {
        let message =
            format!("{name} {version} is untested; Countersign was tested with {tested}.");
        cx.editor.tell(Notice::new(Level::Warning, message));
    }
}
