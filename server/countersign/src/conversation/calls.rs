//! Routes a tool call from the agent's request, through the gate and the user, to being allowed or refused.

use std::time::UNIX_EPOCH;

use countersign_agents::{Answer, Call, Hook, Order};
use countersign_core::action::{Action, Fate, Mode};
use countersign_core::decide::Seen;
use countersign_core::event::{Event, ItemId, TurnOutcome};
use countersign_core::verdict::{Decider, Verdict};
use countersign_core::{limits, terminal, visible};
use countersign_host::watch;
use countersign_policy::rules::Rule;
use countersign_protocol::{Decision, Level};
use serde_json::Value;

use super::agent::Agent;
use super::ahead::{self, Ahead};
use super::allowing::{self, Allowed, include};
use super::always;
use super::approvals::{self, Approvals, Consent, Outcome, Subject, Verb};
use super::commands::{self, Commands, Question, Step};
use super::context::{Context, Effect};
use super::delegation::{self, Delegation};
use super::edit::Edit;
use super::examining::{Examined, Request, examine};
use super::gate::{Case, Gate};
use super::refusing::{Target, refuse};
use super::writer::{self, Refused, Task, Writer};
use crate::failure::{Reply, Result};
use crate::mailbox::Mailbox;
use crate::rule_book;

pub struct Calls {
    mailbox: Mailbox<Message>,
    pub approvals: Approvals,
    pub commands: Commands,
    pub writer: Writer,
    pub delegation: Delegation,
    pub ahead: Ahead,
    /// The commands that wait until what another did to git's settings is settled.
    put_off: Vec<(ItemId, Request)>,
    /// Coming edits that the agent's own tool would not write, such as one through a symlink, which it may well refuse.
    coming: Vec<Examined>,
}

pub enum Message {
    Examined(Vec<Examined>),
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
    /// The same for an edit that the agent has yet to ask about, and that is approved already.
    EarlyRulesStored(Result<Vec<rule_book::Entry>>),
    MayHaveExpired(ItemId),
    Approvals(approvals::Message),
    Allowing(allowing::Message),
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
            ahead: Ahead::default(),
            put_off: Vec::new(),
            coming: Vec::new(),
            mailbox,
        }
    }

    /// Does what the calls that have ended make possible.
    pub fn follow(&mut self, cx: &mut Context, agent: &mut Agent) {
        for examined in std::mem::take(&mut self.coming) {
            self.on_examined(cx, agent, examined);
        }
        self.writer.follow(cx, agent);
        self.commands.follow(cx, agent);
        loop {
            for remark in self.commands.held.follow(cx) {
                agent.remark(cx, remark);
            }
            let Some((call, step)) = self.commands.held.next(cx) else { break };
            self.on_held(cx, agent, call, step);
        }
        self.approvals.follow(cx);
        self.ahead.keep_only(&agent.calls());
        if self.approvals.draft.offer().is_some() {
            self.approvals.draft.set_servers(self.commands.live.servers());
        }
        if !self.commands.held.is_busy() {
            for (call, request) in std::mem::take(&mut self.put_off) {
                examine(cx, agent, &self.mailbox.of(Message::Examined), vec![(call, request)]);
            }
        }
        let foreseen = self.ahead.take_foreseen(cx).into_iter().map(|(id, asked)| {
            let call = agent.take_request(cx, id.clone(), None);
            self.ahead.add(call);
            (call, Request::foreseen(id, asked))
        });
        let foreseen = foreseen.collect();
        examine(cx, agent, &self.mailbox.of(Message::Examined), foreseen);
    }

    pub fn handle(&mut self, cx: &mut Context, agent: &mut Agent, message: Message) {
        match message {
            Message::Examined(all) => {
                all.into_iter().for_each(|it| self.on_examined(cx, agent, it))
            }
            Message::JudgedAgain(verdicts) => {
                for (seen, verdict) in verdicts {
                    if always::settles(cx, &self.approvals, seen, &verdict) {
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
            Message::EarlyRulesStored(rules) => {
                if let Err(failure) = rules.and_then(|rules| cx.note_rules(&rules)) {
                    cx.announce(Level::Warning, failure.message);
                }
            }
            Message::MayHaveExpired(call)
                if self.approvals.time_left(cx, call).is_some_and(|it| it.is_zero()) =>
            {
                // A command's unanswered question is a refusal, and no reason to stop other commands or the turn.
                let stops =
                    !cx.state().calls.get(&call).is_some_and(|it| it.action.is_a_commands());
                agent.forget(call);
                cx.record(Event::Expired { call });
                cx.effects.extend(stops.then_some(Effect::Interrupt(TurnOutcome::Expired)));
            }
            Message::MayHaveExpired(call) => self.expire_in_time(cx, call),
            Message::Allowing(message) => allowing::handle(cx, agent, message),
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

    fn on_examined(&mut self, cx: &mut Context, agent: &mut Agent, examined: Examined) {
        if agent.is_coming(examined.call)
            && examined.case.edit.as_ref().is_some_and(|it| !it.is_exact)
        {
            return self.coming.push(examined);
        }
        let Examined { call, within, action, verdict, mut case, must_ask } = examined;
        // The call may have been withdrawn meanwhile.
        if !agent.calls().contains(&call) {
            return;
        }
        // An early edit that cannot be put before the user yet meets the gate again in its turn.
        let is_for_review = || {
            matches!(verdict, Verdict::Ask { .. })
                && case
                    .edit
                    .as_ref()
                    .is_some_and(|it| ahead::is_apart(cx, &self.approvals, &it.file))
        };
        if self.ahead.is_early(call) && !is_for_review() {
            self.ahead.remove(call);
            return agent.forget(call);
        }
        agent.keep(call, std::mem::take(&mut case.instructions), case.rest.take());
        let stopped = &mut self.commands.stopped;
        let (cleared, warning) = (stopped.take_clearance(&action), stopped.take_warning(&action));
        if cx
            .commit(Event::Called { call, action, subagent: within.is_some(), within }.into())
            .is_err()
        {
            return;
        }
        if matches!(verdict, Verdict::Allow { .. }) && !cx.workplace.is_real() {
            // In a draft, the user decides on an edit only when it lands.
            case.caveats.iter().filter(|_| must_ask).for_each(|caveat| cx.note(caveat));
        }
        self.approvals.admit(call, case);
        let consent = |is_outside| {
            if is_outside { Consent::OutsideSandbox } else { Consent::AsAsked }
        };
        let cleared = cleared.filter(|_| !matches!(verdict, Verdict::Refuse { .. })).map(consent);
        if cleared.is_none_or(|it| {
            self.allow(cx, agent, (call, None), (Decider::User, it), None).is_err()
        }) {
            let is_confined = cx.workplace.is_real() && cx.state().mode != Mode::Dangerous;
            let warning = warning.filter(|_| is_confined);
            if let (Some(_), Ok(waiting)) = (&warning, self.approvals.waiting_mut(call)) {
                waiting.case.wide = None;
            }
            self.follow_verdict(
                cx,
                agent,
                (call, None),
                warning.into_iter().fold(verdict, Verdict::asking),
            );
        }
    }

    fn on_question(&mut self, cx: &mut Context, agent: &Agent, question: Question) {
        let Question { call, action, warnings, is_named } = question;
        let Some(gate) = agent.process().map(|it| Gate::new(cx, it)) else { return };
        if cx
            .commit(
                Event::Called { call, action: action.clone(), subagent: false, within: None }
                    .into(),
            )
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

    fn on_held(
        &mut self,
        cx: &mut Context,
        agent: &mut Agent,
        call: ItemId,
        Step { file, warning }: Step,
    ) {
        let fate = match (file.before.is_present(), file.deletes()) {
            (false, _) => Fate::Created,
            (true, false) => Fate::Stays,
            (true, true) => Fate::Deleted,
        };
        let action = Action::Edit {
            path: cx.project.root().join(&file.path),
            named: None,
            fate,
            is_held: true,
        };
        if cx.commit(Event::Called { call, action, subagent: false, within: None }.into()).is_ok() {
            let edit = Some(Edit { file, is_exact: false, is_temporary: false });
            self.approvals.admit(call, Case { edit, ..Case::default() });
            let harmless = Verdict::Allow { by: Decider::HarmlessSettings };
            self.follow_verdict(
                cx,
                agent,
                (call, None),
                warning.into_iter().fold(harmless, Verdict::asking),
            );
        }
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
        let id = request.id.clone();
        if !is_wanted || agent.process().is_none() {
            let answer = Answer::Deny { message: "The turn was stopped. Do nothing more.".into() };
            return agent.tell(Order::Answer { id, answer, note: None });
        }
        self.ahead.forget(&id);
        if let Some(call) = agent.call_of(&id).filter(|call| self.ahead.is_early(*call)) {
            let mut approved = self.ahead.remove(call);
            self.approvals.look(cx, Some(&[]));
            let waiting = self.approvals.waiting_mut(call);
            let stands =
                waiting.is_ok_and(|it| ahead::catch_up(it, approved.as_deref_mut(), &request.call));
            let is_users = approved.as_ref().is_some_and(|it| it.by == Decider::User);
            match (stands && (is_users || !request.must_ask), approved) {
                // The user has switched branch or mode since they approved it.
                (true, Some(_)) if cx.mode() == Mode::Plan || self.approvals.has_switched(call) => {
                    self.set_settling(call, false);
                    return self.approvals.put_off(cx, call, false);
                }
                (true, Some(task)) => {
                    return self.write(cx, Task::Edit(task), cx.editor.reply_to_user());
                }
                (true, None) => return,
                (false, _) => self.on_withdrawn(cx, agent, call),
            }
        }
        let call = agent.take_request(cx, id, request.subagent.clone());
        match request.call {
            Call::Other(Action::Command { .. }) if self.commands.held.is_busy() => {
                self.put_off.push((call, request))
            }
            _ => examine(cx, agent, &self.mailbox.of(Message::Examined), vec![(call, request)]),
        }
    }

    pub fn on_withdrawn(&mut self, cx: &mut Context, agent: &mut Agent, call: ItemId) {
        if !cx.is_allowed(call) {
            agent.forget(call);
            cx.record(Event::Withdrawn { call });
        }
    }

    pub fn on_hook(&mut self, cx: &Context, agent: &mut Agent, hook: Hook) {
        let after = hook.after.as_ref().and_then(|(id, error)| Some((agent.call_of(id)?, error)));
        if let Some((call, error)) = after {
            self.writer.verify(cx, Some(call), &cx.project.setup.redactor().redact(error));
        }
        self.commands.hooks.add(after.map(|(call, _)| call), hook);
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
        let output = redactor.redact(output);
        let output =
            terminal::plain(visible::shorten(&output, limits::TOOL_OUTPUT_BYTES).as_bytes());
        agent.forget(call);
        // An approved edit ends by what is on the disk, whatever the agent says.
        if self.writer.verify(cx, Some(call), &output)
            || cx.state().transactions().any(|it| it.is_edit(call))
        {
            return;
        }
        let (outcome, output) = self.commands.on_finished(cx, agent, call, succeeded, output);
        self.delegation.stop(call);
        cx.record(Event::Finished { call, outcome, output });
    }

    /// Voids what waits, for the gate or for the user, and what was granted but has not started.
    pub fn withdraw_all(&mut self, cx: &mut Context, agent: &mut Agent, cuts_off: bool) {
        self.commands.stop(cx, agent, cuts_off);
        self.delegation.stop_all();
        self.ahead = Ahead::default();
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
        if let (Some(others), Verb::Approve) = (&decision.along, verb) {
            // A conflict in one file must be known before another is decided.
            self.approvals.look(cx, Some(&[]));
            let all = self.approvals.along(cx, subject, decision, others)?;
            for (place, (call, decision)) in all.into_iter().enumerate() {
                // The answer comes when the first is written. The others are out of sight by then.
                let mut own = if place == 0 { reply.defer() } else { cx.editor.reply_to_user() };
                self.approvals.put_off(cx, call, place > 0);
                let done = self.decide(cx, agent, (Subject::Call(call), verb), &decision, &mut own);
                own.send(done.inspect_err(|_| self.approvals.put_off(cx, call, false)));
            }
            return Ok(());
        }
        let call = if let (Subject::Call(call), Verb::AllowAlways) = (subject, verb) {
            Some(call)
        } else {
            None
        };
        let waiting = call.and_then(|call| self.approvals.waiting(call));
        let mut entries =
            waiting.map_or(Ok(Vec::new()), |it| always::entries(cx, &it.case, decision))?;
        let mut outcome = self.approvals.decide(cx, subject, verb, decision)?;
        if let Outcome::Denied { call, .. } = outcome {
            self.commands.questions.keep_reason(call, decision.reason.as_deref());
        }
        if let Outcome::Write(Task::Edit(edit)) = &outcome {
            let waiting = self.approvals.waiting_mut(edit.call)?;
            waiting.case.includes.drain(..).try_for_each(|it| include(cx, agent, it))?;
        }
        if let Outcome::Write(Task::Edit(edit)) = &mut outcome {
            let entries = std::mem::take(&mut entries);
            // An early edit is written after those before it, which the rules are meant to settle.
            if self.ahead.is_early(edit.call) && !entries.is_empty() {
                let project = cx.project.clone();
                self.mailbox.offload(move || {
                    Message::EarlyRulesStored(project.rules.add(&entries).map(|()| entries))
                });
            } else {
                edit.rules = entries;
            }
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
        let Some(process) = agent.process() else { return };
        let judge = always::judge_again(cx, &self.approvals, Gate::new(cx, process));
        self.mailbox.offload(|| Message::JudgedAgain(judge()));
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
        agent.note_shown(call);
        if let Some(open) = cx.state().calls.get(&call).filter(|_| !self.ahead.is_early(call)) {
            cx.editor.point_out(&open.action.title(cx.project.root()));
        }
    }

    fn allow(
        &mut self,
        cx: &mut Context,
        agent: &mut Agent,
        target: Target,
        (by, consent): (Decider, Consent),
        note: Option<String>,
    ) -> Result<()> {
        let (call, _) = target;
        let case = &mut self.approvals.waiting_mut(call)?.case;
        let allowed = Allowed { target, by, consent, case, note };
        let mailbox = self.mailbox.of(Message::Allowing);
        let parts = (&mut self.commands, &mut self.delegation);
        if let Some(edit) = allowing::carry_out(cx, agent, parts, &mailbox, allowed)? {
            self.write(cx, Task::Edit(edit), Reply::default());
        }
        Ok(())
    }

    fn write(&mut self, cx: &mut Context, task: Task, reply: Reply) {
        if let Task::Edit(edit) = &task {
            self.set_settling(edit.call, true);
        }
        match task {
            Task::Edit(edit) if self.ahead.is_early(edit.call) => {
                self.approvals.put_off(cx, edit.call, true);
                self.ahead.put_off(edit);
                reply.send(Ok(Value::Null));
            }
            task => self.writer.submit(cx, task, reply),
        }
    }

    fn on_write_refused(&mut self, cx: &mut Context, agent: &mut Agent, refused: Refused) {
        self.approvals.look(cx, None);
        let Refused { task: Task::Edit(edit), failure, is_final } = refused else { return };
        self.set_settling(edit.call, false);
        self.approvals.put_off(cx, edit.call, false);
        // The user's work on an edit stays theirs until they have cleared the way, or rejected it.
        let is_final =
            is_final && edit.file.report(&edit.file.kept()).or(edit.file.remarks("")).is_none();
        match edit.seen {
            _ if !agent.calls().contains(&edit.call) && !edit.is_held => {}
            // What was to be put back stays in effect, so the user must hear of it.
            None if edit.is_held => self.ask(cx, agent, edit.call, vec![failure.message]),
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
