//! Takes edits, landings and undo to the disk, one at a time: prepared off the loop, journalled on it, written off it.

mod ending;
mod landing;
mod structure;
mod task;
mod undo;

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use countersign_core::change::{Digest, FileChange};
use countersign_core::event::{Direction, ItemId};
use countersign_core::review::Hindrance;
use countersign_core::transaction::{Purpose, Transaction};
use countersign_core::visible;
use countersign_host::transaction::{self, Outcome};
use countersign_host::watch::{Excuse, Watch};
use countersign_host::write_lock::WriteLock;
pub use ending::end;
pub use landing::{ChosenCommits, LandingTask};
pub use task::{EditTask, Task, makes_writable};
use task::{NotReady, Ready, Sequel, Typed};
pub use undo::Undo;

use super::agent::Agent;
use super::commands::Commands;
use super::context::{Context, Effect};
use crate::editor::Progress;
use crate::failure::{Failure, Reply, Result};
use crate::mailbox::Mailbox;

/// A write of fewer files is over before its progress could be read.
const STEPS_WITH_PROGRESS: usize = 100;
const CHECKING: &str = "Checking files";

pub struct Writer {
    mailbox: Mailbox<Message>,
    queue: VecDeque<(Task, Reply)>,
    /// Edits that turned out to be Countersign's to write, until the agent has asked about them.
    coming: Vec<(Task, Reply)>,
    /// What is being prepared or written.
    current: Option<Purpose>,
    /// The edits that the agent's own tool is writing.
    by_agent: BTreeMap<ItemId, (WriteLock, Option<Excuse>, Reply)>,
    /// How many transactions are being written or checked off the loop.
    in_flight: usize,
    /// What each undo or redo last asked whether to overwrite.
    asked: HashMap<(u32, Direction), HashSet<Digest>>,
}

pub enum Message {
    /// What background commands have written is in the journal.
    CaughtUp(Box<Undo>, Reply),
    Prepared(Box<Task>, Reply, Typed, Box<Result<Ready, NotReady>>),
    Progress(usize),
    Ended(Box<Ended>),
}

pub struct Ended {
    transaction: Transaction,
    outcome: Outcome,
    reply: Reply,
    said: String,
    /// For a transaction that Countersign wrote itself.
    own: Option<Sequel>,
}

/// A task that was refused before anything was journalled.
pub struct Refused {
    pub task: Task,
    pub failure: Failure,
    /// No decision of the user's can change that.
    pub is_final: bool,
}

impl Writer {
    pub fn new(mailbox: Mailbox<Message>) -> Self {
        let (queue, coming, by_agent) = Default::default();
        Self {
            mailbox,
            queue,
            coming,
            current: None,
            by_agent,
            in_flight: 0,
            asked: HashMap::new(),
        }
    }

    /// Whether a landing or an undo is under way.
    pub fn is_exclusive(&self) -> bool {
        let queued = self.queue.iter().map(|(task, _)| task.purpose());
        queued.chain(self.current).any(|purpose| !matches!(purpose, Purpose::Edit(_)))
    }

    /// Whether the end of a transaction is about to be known.
    pub fn is_writing(&self) -> bool {
        self.in_flight > 0
    }

    /// `reply` is answered when the bytes are on disk.
    pub fn submit(&mut self, cx: &mut Context, mut task: Task, reply: Reply) {
        if let Task::Revert(undo) = &mut task {
            undo.shown = self.asked.get(&(undo.turn, undo.direction)).cloned();
        }
        self.queue.push_back((task, reply));
        self.prepare_next(cx);
    }

    /// Takes up the edits that the agent has now asked about, or never will.
    pub fn follow(&mut self, cx: &mut Context, agent: &Agent) {
        self.queue.extend(self.coming.extract_if(.., |(task, _)| !is_coming(task, agent)));
        self.prepare_next(cx);
    }

    pub fn handle(
        &mut self,
        cx: &mut Context,
        agent: &mut Agent,
        commands: &mut Commands,
        message: Message,
    ) -> Option<Refused> {
        let mut refused = None;
        if let Message::Prepared(task, ..) = &message
            && is_slow_to_check(task)
        {
            cx.editor.progress(&checking_token(cx), Progress::End("done"));
            cx.detail = None;
        }
        match message {
            Message::CaughtUp(undo, reply) => {
                self.current = None;
                match undo.again(cx) {
                    Ok(undo) => self.submit(cx, Task::Revert(Box::new(undo)), reply),
                    Err(failure) => reply.fail(failure),
                }
            }
            // The user typed while it was being prepared.
            Message::Prepared(task, reply, typed, _) if task.typed(cx) != typed => {
                self.queue.push_front((*task, reply));
                self.current = None;
            }
            Message::Prepared(task, reply, _, prepared)
                if is_coming(&task, agent)
                    && !matches!(&*prepared, Ok(ready) if ready.by_agent) =>
            {
                self.coming.push((*task, reply));
                self.current = None;
            }
            Message::Prepared(task, mut reply, _, prepared) => {
                self.current = None;
                if let Err(NotReady::Outdated(failure)) = &*prepared {
                    cx.effects.push_back(Effect::ReviewAgain(reply.defer(), failure.clone()));
                }
                let is_final = matches!(*prepared, Err(NotReady::Hindered(Hindrance::Barred(_))));
                let ready = prepared.map_err(|stopped| self.explain(cx, &task, stopped));
                let begun = ready.and_then(|ready| {
                    task.journal(cx, &ready)?;
                    commands.expect(&ready.plan.steps);
                    self.begin(cx, agent, task.purpose(), ready, &mut reply)
                });
                if let Err(failure) = begun {
                    reply.fail(failure.clone());
                    refused = Some(Refused { task: *task, failure, is_final });
                }
            }
            Message::Progress(percent) if self.is_writing() => {
                let detail = format!("Writing files: {percent}%");
                cx.editor.progress(&progress_token(cx), Progress::Report(&detail));
                cx.detail = Some(detail);
            }
            Message::Progress(_) => {}
            Message::Ended(ended) => self.finish(cx, agent, commands, *ended),
        }
        self.prepare_next(cx);
        refused
    }

    /// Checks an edit that the agent was to write, or all of them. Says whether there was one. `said` is the agent's own account.
    pub fn verify(&mut self, cx: &Context, only: Option<ItemId>, said: &str) -> bool {
        let (before, is_staging_suffix) = (self.in_flight, cx.kind().is_staging_suffix);
        for (call, (lock, excuse, reply)) in
            self.by_agent.extract_if(.., |call, _| only.is_none_or(|it| it == *call))
        {
            let transaction = cx.state().transaction(Purpose::Edit(call));
            let (Some(transaction), Ok(store)) = (transaction, cx.project.store()) else {
                continue;
            };
            let said = said.to_owned();
            self.in_flight += 1;
            self.mailbox.offload(move || {
                let outcome = transaction::verify(&store, &transaction, is_staging_suffix);
                drop((lock, excuse));
                Message::Ended(Box::new(Ended { transaction, outcome, reply, said, own: None }))
            });
        }
        self.in_flight > before
    }

    fn prepare_next(&mut self, cx: &mut Context) {
        let next = self.current.is_none().then(|| self.queue.pop_front()).flatten();
        let Some((task, reply)) = next else { return };
        self.current = Some(task.purpose());
        let task = match task {
            Task::Revert(undo) if !undo.watches.is_empty() => {
                return self.mailbox.offload(move || {
                    undo.watches.iter().for_each(Watch::flush);
                    Message::CaughtUp(undo, reply)
                });
            }
            task => task,
        };
        if is_slow_to_check(&task) {
            cx.editor.progress(&checking_token(cx), Progress::Begin(CHECKING));
            cx.detail = Some(CHECKING.into());
        }
        // An agent may hold back its write until this call is decided too, so waiting for that file's lock could never end.
        let others =
            self.by_agent.keys().filter_map(|call| cx.state().transaction(Purpose::Edit(*call)));
        let is_its_file = |path: &_| matches!(&task, Task::Edit(edit) if edit.file.path == *path);
        let held = others.flat_map(|it| it.steps().to_vec()).find(|step| is_its_file(&step.path));
        let (project, typed) = (cx.project.clone(), task.typed(cx));
        self.mailbox.offload(move || {
            let prepared = match held.map(|step| visible::path(step.path)) {
                Some(name) => Err(NotReady::Failed(Failure::new(format!(
                    "Another edit to `{name}` is being written. Approve this one in a moment."
                )))),
                None => task.prepare(&project, &typed),
            };
            Message::Prepared(Box::new(task), reply, typed, Box::new(prepared))
        });
    }

    fn explain(&mut self, cx: &Context, task: &Task, stopped: NotReady) -> Failure {
        match (stopped, task) {
            (NotReady::Failed(failure) | NotReady::Outdated(failure), _) => failure,
            (NotReady::Hindered(hindrance), _) => task.refusal(cx, &hindrance),
            (NotReady::Asks(question), Task::Revert(undo)) => {
                let failure = undo.ask(cx, &question);
                self.asked.insert((undo.turn, undo.direction), question.shown);
                failure
            }
            (NotReady::Asks(_), _) => Failure::new("Nothing was written."),
        }
    }

    fn begin(
        &mut self,
        cx: &mut Context,
        agent: &mut Agent,
        purpose: Purpose,
        ready: Ready,
        reply: &mut Reply,
    ) -> Result<()> {
        let transaction =
            cx.state().transaction(purpose).ok_or_else(|| Failure::new("Nothing was written."))?;
        let (store, reply) = (cx.project.store()?, reply.defer());
        let Ready { kept, lock, by_agent, sequel, .. } = ready;
        if let (Purpose::Edit(call), true) = (purpose, by_agent) {
            let notes = agent.instructions_for(call).into_iter().chain(sequel.note).collect();
            let watched = agent.process().and_then(|it| it.watched.as_ref());
            let excuse = watched
                .zip(transaction.steps().first())
                .map(|((watcher, _), step)| watcher.excuse(step.path.clone()));
            agent.answer_edit(call, false, notes);
            self.by_agent.insert(call, (lock, excuse, reply));
            return Ok(());
        }
        let (total, mailbox, is_staging_suffix) =
            (transaction.steps().len(), self.mailbox.clone(), cx.kind().is_staging_suffix);
        if total >= STEPS_WITH_PROGRESS {
            cx.editor.progress(&progress_token(cx), Progress::Begin("Writing files"));
            cx.detail = Some("Writing files".into());
        }
        (self.current, self.in_flight) = (Some(purpose), self.in_flight + 1);
        let synced = cx.syncs.waiter();
        self.mailbox.offload(move || {
            let report = |done: usize| {
                if total >= STEPS_WITH_PROGRESS && done.is_multiple_of(total / 10) {
                    mailbox.send(Message::Progress(done * 100 / total));
                }
            };
            let mut outcome = match synced() {
                Ok(()) => transaction::write(&store, &transaction, &kept, &lock, &report),
                Err(failure) => unwritten(&transaction, &failure),
            };
            let said =
                visible::list(outcome.failed.iter().map(|(_, why)| format!("The cause: {why}.")));
            if matches!(purpose, Purpose::Edit(_)) && !outcome.failed.is_empty() {
                outcome = transaction::verify(&store, &transaction, is_staging_suffix);
            }
            Message::Ended(Box::new(Ended { transaction, outcome, reply, said, own: Some(sequel) }))
        });
        Ok(())
    }

    fn finish(
        &mut self,
        cx: &mut Context,
        agent: &mut Agent,
        commands: &mut Commands,
        ended: Ended,
    ) {
        let Ended { transaction, outcome, reply, said, own } = ended;
        let (purpose, is_own) = (transaction.purpose(), own.is_some());
        let Sequel { typed, note, leftovers, past } = own.unwrap_or_default();
        self.in_flight -= 1;
        self.current.take_if(|current| *current == purpose);
        if transaction.steps().len() >= STEPS_WITH_PROGRESS {
            cx.editor.progress(&progress_token(cx), Progress::End("done"));
            cx.detail = None;
        }
        let done: HashSet<_> = outcome.done.iter().map(|step| &step.path).collect();
        let undone = transaction.steps().iter().filter(|step| !done.contains(&step.path));
        let as_it_was =
            |step: &_| FileChange { after: transaction.on_disk(step).clone(), ..step.clone() };
        let on_disk: Vec<_> = undone.map(as_it_was).chain(outcome.done.iter().cloned()).collect();
        commands.expect(&on_disk);
        for (path, typing) in typed.into_iter().filter(|(path, _)| done.contains(path)) {
            let path = cx.project.root().join(path);
            cx.editor.buffers.borrow_mut().saved_for_user(&path, typing.text);
        }

        let mut notes = Vec::new();
        if let (Purpose::Edit(call), true) = (purpose, is_own) {
            notes = agent.instructions_for(call).into_iter().chain(note).collect();
        }
        match (purpose, end(cx, &transaction, outcome, &said, leftovers)) {
            (Purpose::Edit(call), result) => {
                match &result {
                    _ if !is_own => agent.forget(call),
                    Ok(_) => agent.answer_edit(call, true, notes),
                    Err(failure) => agent
                        .deny(call, [vec![failure.message.clone()], notes].concat().join("\n\n")),
                }
                reply.send(result.map(drop));
            }
            (Purpose::Landing(_), Ok(_)) => reply.send(Ok(())),
            (Purpose::Landing(_), Err(failure)) => {
                cx.effects.push_back(Effect::ReviewAgain(reply, failure))
            }
            (Purpose::Revert { .. }, result) => match past {
                Some(past) => reply.send(result.map(|files| past.give_back(cx, files))),
                None => reply.send(
                    result.inspect(|it| cx.editor.sum_up_for_plain_editor(&cx.id, &it.message)),
                ),
            },
        }
    }
}

/// How a transaction ends that could not begin. One with no files fails for the workspace as a whole.
pub fn unwritten(transaction: &Transaction, failure: &Failure) -> Outcome {
    let paths = transaction.steps().iter().map(|step| step.path.clone());
    let paths = paths.chain(transaction.steps().is_empty().then(|| ".".into()));
    let failed = paths.map(|path| (path, failure.message.clone())).collect();
    Outcome { failed, ..Outcome::default() }
}

fn progress_token(cx: &Context) -> String {
    format!("countersign/write/{}", cx.id)
}

fn checking_token(cx: &Context) -> String {
    format!("countersign/check/{}", cx.id)
}

fn is_coming(task: &Task, agent: &Agent) -> bool {
    matches!(task, Task::Edit(edit) if agent.is_coming(edit.call))
}

fn is_slow_to_check(task: &Task) -> bool {
    matches!(task, Task::Revert(undo) if undo.changes.len() >= STEPS_WITH_PROGRESS)
}
