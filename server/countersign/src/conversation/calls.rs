//! A tool call's way from the agent's request, through the gate and the user, to being carried out or denied.

use std::time::UNIX_EPOCH;

use countersign_agents::{Answer, Call, Order, RequestId};
use countersign_core::action::Action;
use countersign_core::change::Digest;
use countersign_core::decide::{Input, Refusal, Seen};
use countersign_core::event::{CallOutcome, Event, Grant, ItemId, TurnOutcome};
use countersign_core::verdict::{Decider, Verdict};
use countersign_core::{limits, visible};
use countersign_host::{paths, watch};
use countersign_policy::rules::Rule;
use countersign_protocol::{Decision, Level, Problem, RuleScope};

use super::agent::{Agent, reads};
use super::approvals::{self, Approvals, Consent, Outcome, Subject, Verb};
use super::commands::{self, Commands, Question, Run};
use super::context::{Context, Effect};
use super::delegation::{self, Delegation};
use super::edit::Edit;
use super::gate::{Case, Gate};
use super::writer::{self, EditTask, Refused, Task, Writer};
use crate::editor::{Edited, Notice};
use crate::failure::{Reply, Result, fail};
use crate::mailbox::Mailbox;
use crate::rule_book;

pub struct Calls {
    mailbox: Mailbox<Message>,
    pub approvals: Approvals,
    pub commands: Commands,
    pub writer: Writer,
    pub delegation: Delegation,
}

pub enum Message {
    Examined {
        call: ItemId,
        subagent: bool,
        action: Action,
        verdict: Verdict,
        case: Box<Case>,
    },
    /// What the gate says of a running command's question, and the rules that would cover it.
    Judged(ItemId, Verdict, Vec<Rule>),
    /// What the rules say now of calls that were waiting.
    JudgedAgain(Vec<(Seen, Verdict)>),
    /// The rules of an "Always allow" are stored, and its approval can go ahead.
    RulesStored {
        call: ItemId,
        rules: Result<Vec<rule_book::Entry>>,
        outcome: Outcome,
        reply: Reply,
    },
    MayHaveExpired(ItemId),
    Approvals(approvals::Message),
    /// The answer to an allowed read, and a note for the model.
    Read(ItemId, Answer, Option<String>),
    /// An edit was made in the draft. The notes are for the model.
    Drafted(ItemId, Result<Vec<String>>),
    Commands(commands::Message),
    Writer(writer::Message),
    Delegation(delegation::Message),
}

impl Calls {
    pub fn new(mailbox: Mailbox<Message>, tasks: Mailbox<delegation::Task>) -> Self {
        Self {
            approvals: Approvals::new(mailbox.of(Message::Approvals)),
            commands: Commands::new(mailbox.of(Message::Commands)),
            writer: Writer::new(mailbox.of(Message::Writer)),
            delegation: Delegation::new(mailbox.of(Message::Delegation), tasks),
            mailbox,
        }
    }

    pub fn handle(&mut self, cx: &mut Context, agent: &mut Agent, message: Message) {
        match message {
            // The call may have been withdrawn meanwhile.
            Message::Examined { call, .. } if !agent.calls().contains(&call) => {}
            Message::Examined { call, subagent, action, verdict, mut case } => {
                agent.keep_instructions(call, std::mem::take(&mut case.instructions));
                if cx.commit(Event::Called { call, action, subagent }.into()).is_ok() {
                    self.approvals.admit(call, *case);
                    self.follow_verdict(cx, agent, (call, None), verdict);
                }
            }
            Message::JudgedAgain(verdicts) => {
                for (seen, verdict) in verdicts {
                    if self.approvals.untouched(cx).iter().any(|(untouched, ..)| *untouched == seen)
                    {
                        self.follow_verdict(cx, agent, (seen.call, Some(seen.digest)), verdict);
                    }
                }
            }
            Message::RulesStored { call, rules, outcome, mut reply } => {
                self.set_settling(call, false);
                let noted = rules.and_then(|rules| cx.note_rules(&rules));
                let done = noted.and_then(|()| self.carry_out(cx, agent, outcome, &mut reply));
                reply.send(done);
            }
            Message::MayHaveExpired(call)
                if self.approvals.time_left(cx, call).is_some_and(|it| it.is_zero()) =>
            {
                // A dev server's unanswered call home is no reason to stop it, or the turn.
                let open = cx.state().calls.get(&call);
                let stops = !open.is_some_and(|it| matches!(it.action, Action::Connect { .. }));
                agent.forget(call);
                cx.record(Event::Expired { call });
                cx.effects.extend(stops.then_some(Effect::Interrupt(TurnOutcome::Expired)));
            }
            Message::MayHaveExpired(call) => self.expire_in_time(cx, call),
            Message::Read(call, answer, note) => agent.answer(call, answer, note),
            Message::Drafted(call, Err(failure)) => agent.give_up(cx, call, failure.message),
            Message::Drafted(call, Ok(notes)) => {
                cx.record(Event::Finished {
                    call,
                    outcome: CallOutcome::Done,
                    output: String::new(),
                });
                agent.answer_edit(call, true, notes);
            }
            Message::Approvals(message) => self.approvals.handle(cx, message),
            Message::Commands(message) => {
                if let Some(question) = self.commands.handle(cx, agent, message) {
                    self.on_question(cx, agent, question);
                }
            }
            // It may have been withdrawn meanwhile.
            Message::Judged(call, ..)
                if self.approvals.waiting(call).is_none()
                    || !cx.state().calls.contains_key(&call) => {}
            Message::Judged(call, verdict, rules) => {
                if let Ok(waiting) = self.approvals.waiting_mut(call) {
                    waiting.case.rules = rules;
                }
                self.follow_verdict(cx, agent, (call, None), verdict);
            }
            Message::Delegation(message) => {
                self.delegation.handle(cx, agent, &mut self.commands, message)
            }
            Message::Writer(message) => {
                if let Some(refused) = self.writer.handle(cx, agent, &mut self.commands, message) {
                    self.on_write_refused(cx, agent, refused);
                }
            }
        }
    }

    fn on_question(&mut self, cx: &mut Context, agent: &Agent, question: Question) {
        let Question { call, action, warnings, is_named } = question;
        let Some(gate) = agent.process().map(|it| Gate::new(cx, it)) else { return };
        if cx
            .commit(Event::Called { call, action: action.clone(), subagent: false }.into())
            .is_err()
        {
            return;
        }
        self.approvals.admit(call, Case::default());
        self.mailbox.offload(move || {
            let (verdict, rules) = match gate.judge(&action, None, &Default::default()) {
                Ok((Verdict::Ask { .. }, _)) if is_named => {
                    (Verdict::Allow { by: Decider::CommandsApproval }, Vec::new())
                }
                Ok((Verdict::Ask { .. }, rules)) => (Verdict::Ask { warnings }, rules),
                Ok(judged) => judged,
                Err(why) => {
                    (Verdict::Refuse { by: Decider::Failure, reason: why.message }, Vec::new())
                }
            };
            Message::Judged(call, verdict, rules)
        });
    }

    pub fn on_agent_wrote(&mut self, cx: &mut Context, agent: &mut Agent, event: watch::Event) {
        let message = commands::Message::Watched(watch::Source::Agent, UNIX_EPOCH, event);
        self.handle(cx, agent, Message::Commands(message));
    }

    /// Sends a call to the gate. With `is_wanted` false, the turn is over or being stopped.
    pub fn on_request(
        &mut self,
        cx: &mut Context,
        agent: &mut Agent,
        request: Request,
        is_wanted: bool,
    ) {
        let Request { id, call: asked, subagent, caveats } = request;
        let Some(gate) = agent.process().filter(|_| is_wanted).map(|it| Gate::new(cx, it)) else {
            let answer = Answer::Deny { message: "The turn was stopped. Do nothing more.".into() };
            return agent.tell(Order::Answer { id, answer, note: None });
        };
        let edited =
            if let Call::Edit { path, .. } = &asked { paths::resolve(path).ok() } else { None };
        let edited = edited.and_then(|path| cx.editor.buffers.borrow().edited(&path));
        let call = agent.take_request(cx, id);
        self.mailbox.offload(move || {
            let (action, verdict, case) = gate.examine(asked, edited.and_then(Edited::unsaved));
            Message::Examined {
                call,
                subagent,
                action,
                verdict,
                case: Box::new(Case { caveats, ..case }),
            }
        });
    }

    pub fn on_withdrawn(&mut self, cx: &mut Context, agent: &mut Agent, call: ItemId) {
        if !cx.is_allowed(call) {
            agent.forget(call);
            cx.record(Event::Withdrawn { call });
        }
    }

    pub fn on_finished(
        &mut self,
        cx: &mut Context,
        agent: &mut Agent,
        call: ItemId,
        succeeded: bool,
        output: &str,
    ) {
        self.on_withdrawn(cx, agent, call);
        let redactor = cx.project.setup.redactor();
        let output =
            visible::shorten(&redactor.redact(output), limits::TOOL_OUTPUT_BYTES).into_owned();
        agent.forget(call);
        // An approved edit ends by what is on the disk, whatever the agent says.
        if self.writer.verify(cx, Some(call), &output)
            || cx.state().transactions().any(|it| it.is_edit(call))
        {
            return;
        }
        self.commands.on_finished(cx, agent, call, succeeded, &output);
        self.delegation.stop(call);
        let outcome = if succeeded { CallOutcome::Done } else { CallOutcome::Failed };
        cx.record(Event::Finished { call, outcome, output });
    }

    /// Voids what waits, for the gate or for the user, and what was granted but has not started.
    pub fn withdraw_all(&mut self, cx: &mut Context, agent: &mut Agent, cuts_off: bool) {
        self.commands.stop(cx, agent, cuts_off);
        self.delegation.stop_all();
        for call in agent.calls() {
            self.on_withdrawn(cx, agent, call);
        }
    }

    pub fn decide(
        &mut self,
        cx: &mut Context,
        agent: &mut Agent,
        (subject, verb): (Subject, Verb),
        decision: &Decision,
        reply: &mut Reply,
    ) -> Result<()> {
        let call = if let (Subject::Call(call), Verb::AllowAlways) = (subject, verb) {
            Some(call)
        } else {
            None
        };
        let rules =
            call.and_then(|call| self.approvals.waiting(call)).map(|it| it.case.rules.clone());
        if rules.as_ref().is_some_and(Vec::is_empty) {
            fail!("No rule can cover this call, so it asks every time. Approve it once instead.");
        }
        let mut outcome = self.approvals.decide(cx, subject, verb, decision)?;
        if let Outcome::Denied { call, .. } = outcome {
            self.commands.questions.keep_reason(call, decision.reason.as_deref());
        }
        let conversation = (decision.scope != Some(RuleScope::Project)).then(|| cx.id.clone());
        let entry = |rule| rule_book::Entry { rule, conversation: conversation.clone() };
        let mut entries = Vec::from_iter(rules.into_iter().flatten().map(entry));
        if let Outcome::Write(Task::Edit(edit)) = &mut outcome {
            edit.rules = std::mem::take(&mut entries);
        }
        let Some(call) = call.filter(|_| matches!(outcome, Outcome::Allowed { .. })) else {
            return self.carry_out(cx, agent, outcome, reply);
        };
        let (project, reply) = (cx.project.clone(), reply.defer());
        self.set_settling(call, true);
        self.mailbox.offload(move || {
            let rules = project.rules.add(&entries).map(|()| entries);
            Message::RulesStored { call, rules, outcome, reply }
        });
        Ok(())
    }

    /// Settles whatever waits that the rules now speak for.
    pub fn apply_rules(&self, cx: &Context, agent: &Agent) {
        let waiting = self.approvals.untouched(cx).into_iter();
        let waiting: Vec<_> = waiting
            .map(|(seen, action, case)| (seen, action, case.analysis.clone(), case.lending.clone()))
            .collect();
        let Some(gate) = agent.process().map(|it| Gate::new(cx, it)) else {
            return;
        };
        self.mailbox.offload(move || {
            let judged = waiting.into_iter().filter_map(|(seen, action, analysis, lending)| {
                let (verdict, _) = gate.judge(&action, analysis.as_deref(), &lending).ok()?;
                matches!(
                    verdict,
                    Verdict::Allow { by: Decider::Rule { .. } } | Verdict::Refuse { .. }
                )
                .then_some((seen, verdict))
            });
            Message::JudgedAgain(judged.collect())
        });
    }

    fn carry_out(
        &mut self,
        cx: &mut Context,
        agent: &mut Agent,
        outcome: Outcome,
        reply: &mut Reply,
    ) -> Result<()> {
        // The writer answers for itself, by what reached the disk.
        if !matches!(outcome, Outcome::Write(_)) {
            reply.after(&cx.syncs);
        }
        match outcome {
            Outcome::Waits => {}
            Outcome::Denied { call, message } => agent.deny(call, message),
            Outcome::Write(task) => self.write(cx, task, reply.defer()),
            Outcome::Allowed { seen, consent, remarks } => {
                let note = remarks.map(|said| format!("The user approved this, and said:\n{said}"));
                self.allow(
                    cx,
                    agent,
                    (seen.call, Some(seen.digest)),
                    (Decider::User, consent),
                    note,
                )?;
            }
        }
        Ok(())
    }

    /// `seen` is the approval's digest, or `None` for a call that is at the gate.
    fn follow_verdict(
        &mut self,
        cx: &mut Context,
        agent: &mut Agent,
        (call, seen): Target,
        verdict: Verdict,
    ) {
        let warnings = match verdict {
            Verdict::Refuse { by, reason } => return refuse(cx, agent, (call, seen), by, reason),
            Verdict::Ask { warnings } => warnings,
            Verdict::Allow { by } => {
                match self.allow(cx, agent, (call, seen), (by, Consent::AsAsked), None) {
                    Ok(()) => return,
                    Err(failure) => vec![failure.message],
                }
            }
        };
        if seen.is_none() {
            self.ask(cx, agent, call, warnings);
        }
    }

    fn ask(&mut self, cx: &mut Context, agent: &mut Agent, call: ItemId, warnings: Vec<String>) {
        if let Err(failure) = self.approvals.ask(cx, call, warnings) {
            return refuse(cx, agent, (call, None), Decider::Failure, failure.message);
        }
        self.expire_in_time(cx, call);
        if let Some(open) = cx.state().calls.get(&call) {
            cx.editor.point_out(&open.action.title(cx.project.root()));
        }
    }

    /// Journals exactly what a call may do, and only then does it.
    fn allow(
        &mut self,
        cx: &mut Context,
        agent: &mut Agent,
        (call, seen): Target,
        (by, consent): (Decider, Consent),
        note: Option<String>,
    ) -> Result<()> {
        let action = cx.state().calls.get(&call).ok_or(Refusal::NotPending)?.action.clone();
        let case = &mut self.approvals.waiting_mut(call)?.case;
        let commit =
            |cx: &mut Context, grant| cx.commit(Input::Allow { call, seen, by: by.clone(), grant });
        match (action, consent, case.edit.clone()) {
            (_, _, Some(Edit { file, is_exact })) if cx.workplace.is_real() => {
                let task = EditTask {
                    call,
                    seen,
                    by,
                    file,
                    is_exact,
                    may_save: false,
                    last_hunk: None,
                    rules: Vec::new(),
                };
                self.write(cx, Task::Edit(Box::new(task)), Reply::default());
            }
            (_, _, Some(edit)) => {
                commit(cx, Grant::Drafted)?;
                self.write_in_draft(cx, agent, call, edit);
            }
            (Action::Command { line, .. }, consent, _) => {
                let Some(process) = agent.process() else { fail!("The agent has stopped.") };
                let is_outside = matches!(consent, Consent::OutsideSandbox);
                let mut run = Run::of_command(cx, process, (call, line), case, is_outside)?;
                run.is_users_decision = by == Decider::User;
                let (logins, has_network) = (run.lending.names(), run.lending.has_network);
                commit(cx, Grant::Run { confinement: run.confinement, logins, has_network })?;
                self.commands.start(cx, agent, run, note);
            }
            (_, Consent::Answers(answers), _) => {
                commit(cx, Grant::Answers { answers: answers.clone() })?;
                agent.answer(call, Answer::Answers(answers), note);
            }
            (_, Consent::Plan(amended), _) => {
                commit(cx, Grant::Plan { amended: amended.clone() })?;
                agent.answer(call, Answer::Plan { amended }, note);
            }
            (Action::Read { path, extent, .. }, ..) => {
                commit(cx, Grant::AsAsked)?;
                let (project, workplace) = (cx.project.clone(), cx.workplace.clone());
                let edited = cx.editor.buffers.borrow().edited(&path);
                let (names, notes) = (case.secret_names.take(), agent.instructions_for(cx, call));
                self.mailbox.offload(move || {
                    let (answer, own) =
                        reads::answer((&project, &workplace), (&path, extent), edited, names);
                    let notes = notes.into_iter().chain(own.map(Into::into)).chain(note);
                    Message::Read(call, answer, visible::joined(notes, "\n\n"))
                });
            }
            (Action::Delegate { agent: worker, task, mode }, ..) => {
                commit(cx, Grant::AsAsked)?;
                if let Err(why) = self.delegation.delegate(cx, call, worker, task, mode) {
                    agent.give_up(cx, call, why);
                }
            }
            (Action::Loss { .. } | Action::Connect { .. }, ..) => {
                commit(cx, Grant::AsAsked)?;
                self.commands.questions.allow(cx, call);
                cx.record(Event::done(call));
            }
            (Action::Tool { .. }, ..) => {
                commit(cx, Grant::AsAsked)?;
                self.commands.start(cx, agent, Run::of_tool(cx, call), note);
            }
            _ => {
                commit(cx, Grant::AsAsked)?;
                agent.answer(call, Answer::Allow, note);
            }
        }
        Ok(())
    }

    fn write(&mut self, cx: &mut Context, task: Task, reply: Reply) {
        if let Task::Edit(edit) = &task {
            self.set_settling(edit.call, true);
        }
        self.writer.submit(cx, task, reply);
    }

    fn write_in_draft(
        &self,
        cx: &Context,
        agent: &mut Agent,
        call: ItemId,
        Edit { file, is_exact }: Edit,
    ) {
        let notes = agent.instructions_for(cx, call);
        let Some(draft) = cx.workplace.draft().filter(|_| !is_exact).cloned() else {
            return agent.answer_edit(call, false, notes);
        };
        let synced = cx.syncs.waiter();
        let write = move || {
            synced()?;
            draft.edit(&file.path, &file.before, &file.after, file.renamed_to.as_deref())?;
            Ok(notes)
        };
        self.mailbox.offload(move || Message::Drafted(call, write()));
    }

    fn on_write_refused(&mut self, cx: &mut Context, agent: &mut Agent, refused: Refused) {
        self.approvals.look(cx, None);
        let Refused { task: Task::Edit(edit), failure, is_final } = refused else { return };
        self.set_settling(edit.call, false);
        // The user's work on an edit stays theirs until they have cleared the way, or rejected it.
        let is_final =
            is_final && edit.file.report(&edit.file.kept()).or(edit.file.remarks("")).is_none();
        match edit.seen {
            _ if !agent.calls().contains(&edit.call) => {}
            seen if is_final => {
                refuse(cx, agent, (edit.call, seen), Decider::Failure, failure.message)
            }
            // Only the user can decide it, as over unsaved changes.
            None => self.ask(cx, agent, edit.call, vec![failure.message]),
            Some(_) => {}
        }
    }

    fn expire_in_time(&self, cx: &Context, call: ItemId) {
        if let Some(left) = self.approvals.time_left(cx, call) {
            self.mailbox.after(left, Message::MayHaveExpired(call));
        }
    }

    fn set_settling(&mut self, call: ItemId, is_settling: bool) {
        if let Ok(waiting) = self.approvals.waiting_mut(call) {
            waiting.is_settling = is_settling;
        }
    }
}

/// A call, with its approval's digest if the user has been asked.
type Target = (ItemId, Option<Digest>);

pub struct Request {
    pub id: RequestId,
    pub call: Call,
    pub subagent: bool,
    pub caveats: Vec<String>,
}

fn refuse(cx: &mut Context, agent: &mut Agent, (call, seen): Target, by: Decider, reason: String) {
    let title = cx
        .state()
        .calls
        .get(&call)
        .map(|it| it.action.title(cx.project.root()))
        .unwrap_or_default();
    if cx.commit(Input::Deny { call, seen, by: by.clone(), reason: Some(reason.clone()) }).is_err()
    {
        return;
    }
    // These two are for the model to sort out, and the transcript shows them.
    if !matches!(by, Decider::PlanMode | Decider::Failure) {
        let notice = Notice::new(Level::Warning, format!("Refused by {by}: {title}. {reason}"));
        cx.tell_user(
            "refused",
            Notice { problem: (by == Decider::Sandbox).then_some(Problem::Sandbox), ..notice },
        );
    }
    agent.deny(call, format!("Countersign refused this call, and it did not run. {reason}"));
}
