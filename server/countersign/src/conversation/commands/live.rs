//! Shows what commands print as they run, and follows those that go on in the background.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::{Duration, Instant};

use countersign_core::event::{CallOutcome, Confinement, Event, ItemId};
use countersign_core::transcript::Progress;
use countersign_core::{limits, terminal, visible};
use countersign_host::process::CANNOT_RUN;
use countersign_host::shell::{self, Grant, GrantId, Output};
use countersign_protocol::{
    ChangesQuery, Document, ItemRef, Level, OfferedAction, RunningCommand, methods,
};

use super::run::Run;
use super::runs::Runs;
use crate::conversation::agent::Process;
use crate::conversation::context::Context;
use crate::editor::Notice;
use crate::failure::{Result, fail};
use crate::mailbox::Mailbox;
use crate::wire;

const SECOND: Duration = Duration::from_secs(1);
const SHOWN_PORTS: usize = 4;
const TITLE_CHARS: usize = 80;
const STOPPED: &str = "the user stopped this command. Do not run it again unless they ask.";

pub struct Live {
    mailbox: Mailbox<Message>,
    commands: BTreeMap<ItemId, Command>,
    /// Of the latest commands that are over.
    outputs: VecDeque<(ItemId, Arc<Output>)>,
    /// When the user last stopped one in the background.
    stopped_at: Option<Instant>,
}

pub enum Message {
    Printed(ItemId),
    UpdateDue(ItemId),
    SecondPassed(ItemId),
}

struct Command {
    title: String,
    grant: Grant,
    output: Arc<Output>,
    began: Instant,
    /// Of its own process. With `lingers`, something that this started is, or was, still running.
    status: Option<ExitStatus>,
    lingers: bool,
    is_over: bool,
    is_stopped: bool,
    /// The agent has had its call's result, and that was this.
    answered: Option<CallOutcome>,
    ports: BTreeSet<u16>,
    ports_from: PortSource,
    /// The diagnostic that lists it in an editor with no plugin.
    notice: Option<String>,
}

#[derive(PartialEq)]
enum PortSource {
    Gate,
    Output,
    /// With no gate, a draft has no network that the user could reach.
    Nowhere,
}

impl Live {
    pub fn new(mailbox: Mailbox<Message>) -> Self {
        Self { mailbox, commands: BTreeMap::new(), outputs: VecDeque::new(), stopped_at: None }
    }

    pub fn list(&self) -> Vec<RunningCommand> {
        let running = self.commands.iter().filter(|(_, it)| !it.is_over);
        let describe = |(item, it): (&ItemId, &Command)| RunningCommand {
            item: *item,
            title: it.title.clone(),
            background: it.answered.is_some(),
            addresses: it.addresses(),
        };
        running.map(describe).collect()
    }

    /// A sentence for each server in the background.
    pub fn servers(&self) -> Vec<String> {
        let running = self.commands.values().filter(|it| !it.is_over && it.answered.is_some());
        let sentence = |it: &Command| {
            let at = visible::joined(
                it.addresses().into_iter().map(|it| format!("http://{it}")),
                " and ",
            )?;
            Some(format!("`{}` is running in the draft, at {at}", it.title))
        };
        running.filter_map(sentence).collect()
    }

    pub fn calls(&self) -> impl Iterator<Item = ItemId> {
        self.commands.keys().copied()
    }

    /// The calls whose results the agent has yet to get, and whether each is a server.
    pub fn waited_for(&self) -> impl Iterator<Item = (ItemId, bool)> {
        let is_open = |it: &Command| it.answered.is_none() && !it.is_over && it.status.is_none();
        let open = self.commands.iter().filter(move |(_, it)| is_open(it));
        open.map(|(call, it)| (*call, !it.ports.is_empty()))
    }

    pub fn in_background(&self) -> Vec<ItemId> {
        self.commands
            .iter()
            .filter(|(_, it)| it.answered.is_some())
            .map(|(call, _)| *call)
            .collect()
    }

    pub fn output(&self, call: ItemId) -> Option<Arc<Output>> {
        let earlier = || self.outputs.iter().find(|it| it.0 == call).map(|it| &it.1);
        self.commands.get(&call).map(|it| &it.output).or_else(earlier).cloned()
    }

    /// The end of a command wakes its agent, which the user does not want if they stopped it.
    pub fn was_just_stopped(&self) -> bool {
        self.stopped_at.is_some_and(|it| it.elapsed() < limits::AGENT_STOP_TIME)
    }

    /// For a run whose grant the agent is about to get.
    pub fn begin(&mut self, cx: &Context, process: &Process, run: &Run) {
        let (Some(grant), call, mailbox) = (run.grant.clone(), run.call, self.mailbox.clone())
        else {
            return;
        };
        let tell = move || mailbox.send(Message::Printed(call));
        let output = Arc::new(Output::new(&cx.project.setup.folders.state, tell));
        process.broker.grants().copy_output(grant.id, output.clone());
        let ports_from = match run.confinement {
            _ if run.needs_gate() && process.network.is_some() => PortSource::Gate,
            Confinement::Draft => PortSource::Nowhere,
            _ => PortSource::Output,
        };
        let (status, lingers, is_over, is_stopped, answered, ports, notice) = Default::default();
        let (title, began) = (visible::headline(&run.line, TITLE_CHARS), Instant::now());
        let command = Command {
            title,
            grant,
            output,
            began,
            status,
            lingers,
            is_over,
            is_stopped,
            answered,
            ports,
            ports_from,
            notice,
        };
        self.commands.insert(call, command);
        self.mailbox.after(SECOND, Message::SecondPassed(call));
    }

    pub fn handle(&mut self, cx: &mut Context, message: Message) {
        match message {
            Message::Printed(call) => {
                self.mailbox.after(limits::OUTPUT_UPDATE_TIME, Message::UpdateDue(call))
            }
            Message::UpdateDue(call) if cx.editor.outbox.is_congested() => {
                self.handle(cx, Message::Printed(call))
            }
            Message::UpdateDue(call) => self.show(cx, call),
            Message::SecondPassed(call) => {
                let Some(command) = self.commands.get(&call).filter(|it| it.answered.is_none())
                else {
                    return;
                };
                let (text, seconds) = (command.text(cx).0, command.began.elapsed().as_secs());
                let last = text.lines().rfind(|it| !it.trim().is_empty()).unwrap_or(&command.title);
                cx.report_to_plain_editor(&format!("{seconds} s: {last}"));
                self.handle(cx, Message::UpdateDue(call));
                self.mailbox.after(SECOND, Message::SecondPassed(call));
            }
        }
    }

    pub fn on_listening(&mut self, cx: &Context, call: ItemId, port: u16) {
        if let Some(command) =
            self.commands.get_mut(&call).filter(|it| it.ports_from == PortSource::Gate)
        {
            command.add_port(cx, call, port);
        }
    }

    /// With no `exit`, what lingered from it has ended.
    pub fn on_end(&mut self, grant: GrantId, exit: Option<(ExitStatus, bool)>) {
        if let Some(command) = self.commands.values_mut().find(|it| it.grant.id == grant) {
            match exit {
                Some((status, lingers)) => {
                    (command.status, command.lingers, command.is_over) =
                        (Some(status), lingers, !lingers)
                }
                None => command.is_over = true,
            }
        }
    }

    /// The agent has a call's result. Returns what the transcript is to say instead, for a command that ran here.
    pub fn on_answered(
        &mut self,
        cx: &Context,
        call: ItemId,
        succeeded: bool,
    ) -> Option<(CallOutcome, String)> {
        let command = self.commands.get_mut(&call)?;
        let text = command.text(cx).0;
        let outcome = match (succeeded, command.is_over, command.status) {
            _ if command.is_stopped => CallOutcome::Interrupted,
            (true, false, _) => CallOutcome::Background,
            (true, true, _) => CallOutcome::Done,
            (false, ..) => CallOutcome::Failed,
        };
        // Only the agent knows why it gave up, as after a time limit.
        let has_own_end =
            command.status.is_some_and(|it| it.code().is_some_and(|it| it != CANNOT_RUN));
        let text = match outcome {
            CallOutcome::Failed => has_own_end.then(|| command.with_status(text)),
            _ => Some(text),
        };
        command.answered = Some(outcome);
        if command.is_over || command.is_stopped || !succeeded && !command.lingers {
            self.retire(cx, call);
        } else {
            command.pin(cx, call);
        }
        Some((outcome, text?))
    }

    /// Journals the ends of those in the background, and lets go of any whose call or run has gone.
    pub fn follow(&mut self, cx: &mut Context, runs: &Runs) {
        let is_gone = |(call, command): &(&ItemId, &Command)| match command.answered {
            None => !cx.is_allowed(**call),
            Some(_) => {
                command.is_over || command.status.is_none() && runs.of_call(**call).is_none()
            }
        };
        for call in Vec::from_iter(self.commands.iter().filter(is_gone).map(|(call, _)| *call)) {
            let Some(command) =
                self.retire(cx, call).filter(|it| it.answered == Some(CallOutcome::Background))
            else {
                continue;
            };
            let (outcome, text) = match command.status {
                _ if command.is_stopped => (CallOutcome::Interrupted, command.text(cx).0),
                Some(status) if !status.success() => {
                    (CallOutcome::Failed, command.with_status(command.text(cx).0))
                }
                Some(_) if !command.lingers => (CallOutcome::Done, command.text(cx).0),
                _ => (CallOutcome::Ended, command.text(cx).0),
            };
            cx.record(Event::BackgroundEnded { call, outcome, output: text });
            let ending = match outcome {
                CallOutcome::Failed => "has failed",
                CallOutcome::Ended if !command.ports.is_empty() => "has ended",
                _ => continue,
            };
            let message = format!("`{}`, which ran in the background, {ending}.", command.title);
            cx.tell_user(
                "failed",
                Notice::new(Level::Warning, message).offering(show_output(cx, call)),
            );
        }
    }

    pub fn stop(&mut self, cx: &mut Context, call: ItemId) -> Result<()> {
        let Some(command) = self.commands.get_mut(&call).filter(|it| !it.is_over) else {
            fail!("That command is not running any more.")
        };
        command.grant.stop(STOPPED);
        if !std::mem::replace(&mut command.is_stopped, true) && command.answered.is_some() {
            self.stopped_at = Some(Instant::now());
            let text = format!("The user stopped your background command `{}`.", command.title);
            cx.record(Event::News { text });
        }
        Ok(())
    }

    /// Stops those that the turn waits for.
    pub fn interrupt(&mut self) {
        for command in
            self.commands.values_mut().filter(|it| it.answered.is_none() && it.status.is_none())
        {
            command.grant.stop("");
            command.is_stopped = true;
        }
    }

    /// Stops those in the background, and tells the user, beginning with `opening`.
    pub fn stop_background(&mut self, cx: &mut Context, opening: &str) {
        let running = self
            .commands
            .iter()
            .filter(|(_, it)| it.answered.is_some() && !it.is_over && !it.is_stopped);
        let (calls, titles): (Vec<_>, Vec<_>) =
            running.map(|(call, it)| (*call, format!("`{}`", it.title))).unzip();
        for command in self.commands.iter_mut().filter(|it| calls.contains(it.0)).map(|it| it.1) {
            command.grant.stop("");
            command.is_stopped = true;
        }
        if !calls.is_empty() {
            let titles = visible::list(titles);
            self.stopped_at = Some(Instant::now());
            cx.record(Event::News {
                text: format!("These background commands of yours were stopped: {titles}."),
            });
            cx.announce(
                Level::Info,
                format!("{opening} stopped what ran in the background: {titles}."),
            );
        }
    }

    /// The agent has gone, and its commands with it.
    pub fn end_all(&mut self, cx: &mut Context) {
        self.stop_background(cx, "The end of the agent's process");
        self.commands.values_mut().for_each(|command| command.is_over = true);
    }

    fn show(&mut self, cx: &mut Context, call: ItemId) {
        let Some(command) = self.commands.get_mut(&call) else { return };
        let ((text, lines), seconds) = (command.text(cx), command.began.elapsed().as_secs());
        if command.ports_from == PortSource::Output {
            ports_in(&text).for_each(|port| command.add_port(cx, call, port));
        }
        if command.answered.is_none_or(|it| it == CallOutcome::Background) {
            cx.show_progress(call, text, Progress { seconds, lines });
        }
    }

    fn retire(&mut self, cx: &Context, call: ItemId) -> Option<Command> {
        let command = self.commands.remove(&call)?;
        command.notice.iter().for_each(|id| cx.editor.notices.borrow_mut().dismiss(id));
        self.outputs.truncate(limits::KEPT_OUTPUTS - 1);
        self.outputs.push_front((call, command.output.clone()));
        Some(command)
    }
}

impl Command {
    /// Its last lines, and how many it has printed.
    fn text(&self, cx: &Context) -> (String, u64) {
        let (tail, redactor) = (self.output.tail(), cx.project.setup.redactor());
        let mut printed = terminal::plain(&tail.bytes);
        // More may follow, so what could be the start of a token is held back.
        let text = if self.is_over {
            redactor.redact(&printed).into()
        } else {
            redactor.release(&mut printed)
        };
        (
            visible::ending(&visible::characters(&text), limits::TOOL_OUTPUT_BYTES, tail.is_cut),
            tail.lines,
        )
    }

    fn with_status(&self, text: String) -> String {
        let code = self.status.map(shell::exit_code).filter(|code| *code != 0);
        let parts = [text.trim_end().to_owned()]
            .into_iter()
            .chain(code.map(|it| format!("Exit code {it}")));
        visible::joined(parts.filter(|it| !it.is_empty()), "\n").unwrap_or_default()
    }

    fn addresses(&self) -> Vec<String> {
        self.ports.iter().map(|port| format!("localhost:{port}")).collect()
    }

    fn add_port(&mut self, cx: &Context, call: ItemId, port: u16) {
        if self.ports.len() < SHOWN_PORTS && self.ports.insert(port) && self.answered.is_some() {
            self.pin(cx, call);
        }
    }

    fn pin(&mut self, cx: &Context, item: ItemId) {
        self.notice.iter().for_each(|id| cx.editor.notices.borrow_mut().dismiss(id));
        let at = visible::joined(self.addresses(), ", ")
            .map(|it| format!(", at {it}"))
            .unwrap_or_default();
        let notice =
            Notice::new(Level::Info, format!("`{}` is running in the background{at}.", self.title))
                .offering(wire::offer(
                    "Stop it",
                    methods::STOP,
                    ItemRef { conversation: Some(cx.id.clone()), item },
                ))
                .offering(show_output(cx, item));
        // With no conversation, it outlasts the turn.
        self.notice = cx.editor.pin_for_plain_editor(Notice {
            conversation: None,
            ..cx.anchored("background", notice)
        });
    }
}

fn show_output(cx: &Context, call: ItemId) -> OfferedAction {
    wire::show(
        "Show its output",
        Document::Output,
        ChangesQuery { item: Some(call), ..cx.changes() },
    )
}

/// Those that a server names as it starts.
fn ports_in(text: &str) -> impl Iterator<Item = u16> {
    let hosts = ["://localhost:", "://127.0.0.1:", "://0.0.0.0:", "://[::]:"].into_iter();
    let after = hosts.flat_map(|host| text.split(host).skip(1));
    after.filter_map(|rest| rest.split(|it: char| !it.is_ascii_digit()).next()?.parse().ok())
}
