//! `countersign run`: a small terminal client of `countersign serve`.

use std::collections::{HashSet, VecDeque};
use std::io::{self, BufReader, IsTerminal, Write};
use std::process::{ChildStdin, ChildStdout, Command, ExitCode, Stdio};

use countersign_core::{diff, visible};
use countersign_host::programs::Program;
use countersign_policy::files::is_secret;
use countersign_protocol::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, from_value, json};

use super::printer::Printer;
use super::{exit_code, print, say};
use crate::failure::{Result, fail};
use crate::lsp::framing;

#[derive(clap::Args)]
pub struct Options {
    /// The default is `default_agent`. `demo` needs no account.
    #[arg(long)]
    agent: Option<String>,
    #[arg(long)]
    model: Option<String>,
    #[arg(long, value_parser = ["plan", "confirm", "draft", "dangerous"])]
    mode: Option<String>,
    /// Go on with this folder's latest conversation.
    #[arg(long = "continue")]
    resume: bool,
    /// Approve whatever asks with no warning, reject the rest, and take the first option of a question.
    #[arg(long)]
    yes: bool,
    #[arg(required = true)]
    prompt: Vec<String>,
}

pub fn run(options: Options) -> Result<ExitCode> {
    let mut server = Command::new(Program::this_executable()?.path())
        .arg("serve")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let (Some(input), Some(output)) = (server.stdin.take(), server.stdout.take()) else {
        fail!("The server has no pipes.")
    };
    let (output, unread) = (BufReader::new(output), VecDeque::new());
    // Dropping the client closes the server's input, which ends it and the agent.
    let outcome =
        Client { input, output, requests: 0, unread, printer: Printer::default() }.play(&options);
    server.wait()?;
    outcome
}

struct Client {
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    requests: u64,
    /// Notifications that came while a reply was awaited.
    unread: VecDeque<Value>,
    printer: Printer,
}

impl Client {
    fn play(mut self, options: &Options) -> Result<ExitCode> {
        let hello = json!({ "capabilities": {}, "initializationOptions": { "extension": true } });
        self.request::<Value>("initialize", hello)?;
        self.send(json!({ "method": "initialized", "params": {} }))?;
        if options.resume {
            self.resume()?;
        }
        let Options { agent, model, mode, .. } = options;
        let turn = json!({ "prompt": options.prompt.join(" "), "agent": agent, "model": model, "mode": mode });
        let ConversationRef { conversation } = self.command(methods::START_TURN, turn)?;

        let is_ours = |id: &String| Some(id) == conversation.as_ref();
        let is_our_draft =
            |it: &Approval| it.kind == ApprovalKind::Draft && is_ours(&it.conversation);
        // A draft is decided as a whole, and one that waits in another conversation is not ours to decide.
        let is_to_decide = |it: &&Approval| match it.kind {
            ApprovalKind::Draft => is_our_draft(it),
            _ => it.edit.as_ref().is_none_or(|edit| edit.draft.is_none()),
        };
        let mut asked = HashSet::new();
        let mut status: Status = self.request(methods::STATUS, json!({}))?;
        loop {
            // Only the newest status is acted on.
            if self.unread.is_empty() {
                // An edit that was approved early comes back if it cannot be written.
                asked.retain(|id| status.approvals.iter().any(|it| it.id == *id));
                let mut waiting = status.approvals.iter().filter(is_to_decide);
                if let Some(approval) = waiting.find(|it| asked.insert(it.id.clone())) {
                    match self.ask(approval, options.yes) {
                        Ok(Asked::Done) => {}
                        Ok(Asked::Again) => _ = asked.remove(&approval.id),
                        Err(why) => self.printer.line(&why.message),
                    }
                    let is_draft = is_our_draft(approval);
                    status = self.request(methods::STATUS, json!({}))?;
                    if is_draft && status.approvals.iter().any(is_our_draft) {
                        self.printer.line("The draft is kept. Resume it in your editor, or go on with `--continue`.");
                        return Ok(ExitCode::FAILURE);
                    }
                    continue;
                }
                let ours = status.conversations.iter().find(|it| is_ours(&it.id));
                if let Some(ended) = ours.filter(|it| it.activity == Activity::Idle) {
                    self.printer.end_line();
                    for RunningCommand { title, .. } in &ended.commands {
                        say!("`{title}` was running in the background, and stops now.");
                    }
                    let query = json!({ "conversation": ended.id, "turn": ended.turns });
                    list_beyond_files(&self.request(methods::CHANGES, query)?);
                    return Ok(exit_code(ended.outcome == Some(TurnOutcome::Completed)));
                }
            }
            let mut message = self.unread.pop_front().map_or_else(|| self.receive(), Ok)?;
            let params = message["params"].take();
            match message["method"].as_str().unwrap_or_default() {
                methods::TEXT => self.printer.delta(from_value(params)?),
                methods::ITEM => self.printer.item(from_value::<ItemUpdate>(params)?.item),
                methods::NOTICE => self.printer.notice(from_value::<Notice>(params)?.message),
                methods::DID_CHANGE_STATUS => status = from_value(params)?,
                _ => {}
            }
        }
    }

    /// The server passes over a conversation that is open elsewhere, and the prompt is not meant for an older one.
    fn resume(&mut self) -> Result<()> {
        let history: Vec<HistoryEntry> = self.request(methods::HISTORY, json!({}))?;
        let resumed = self.command::<ConversationRef>(methods::RESUME, json!({}));
        let id = resumed.as_ref().ok().and_then(|it| it.conversation.as_ref());
        let mut newer = history.iter().take_while(|it| Some(&it.id) != id);
        if let Some(HistoryEntry { title, .. }) = newer.find(|it| it.open_elsewhere) {
            fail!(
                "The latest conversation, \"{title}\", is open in an editor. Go on with it there, or close it first."
            );
        }
        resumed.map(drop)
    }

    fn ask(&mut self, approval: &Approval, yes: bool) -> Result<Asked> {
        self.printer.line(&format!("\n── {}: {}", approval.asker, approval.title));
        if let Some(EditSummary { path, .. }) = &approval.edit {
            let review: Review =
                self.request(methods::REVIEW, ApprovalRef { id: approval.id.clone() })?;
            review.edit.iter().for_each(|edit| show(path, &edit.current, &edit.proposed));
        } else if approval.kind == ApprovalKind::Draft {
            let query = json!({ "conversation": approval.conversation, "draft": true });
            let changes: Changes = self.request(methods::CHANGES, query)?;
            changes.files.iter().for_each(|file| show(&file.path, &file.before, &file.after));
            list_beyond_files(&changes);
        }
        if !approval.title.contains(&approval.detail) {
            say!("{}", approval.detail);
        }
        approval.model_description.iter().for_each(|claim| say!("The model says: {claim}"));
        approval.warnings.iter().for_each(|warning| say!("Take care: {warning}"));
        approval.access.iter().for_each(|access| say!("{access}"));

        let (id, digest) = (approval.id.clone(), approval.digest.clone());
        let mut decision = Decision { id, digest, ..Decision::default() };
        if approval.kind == ApprovalKind::Draft {
            // Only a typed answer throws a whole turn's work away.
            let scripted = yes.then_some(if approval.warnings.is_empty() { "y" } else { "keep" });
            let typed = read_line("Land it? y, discard, or anything else to keep it: ", scripted);
            return match typed.unwrap_or_default().to_lowercase().as_str() {
                "y" | "yes" => self.command(methods::APPROVE, &decision),
                "discard" => self.command(methods::REJECT, &decision),
                _ => Ok(()),
            }
            .map(|()| Asked::Done);
        }
        let command = if approval.kind == ApprovalKind::Question {
            decision.answers =
                approval.questions.iter().map(|question| answer(question, yes)).collect();
            if decision.answers.is_some() { methods::ANSWER } else { methods::REJECT }
        } else {
            let scripted = yes.then_some(if approval.warnings.is_empty() { "y" } else { "n" });
            let typed = match read_decision(approval, scripted) {
                Typed::Offer(offer) => {
                    return self.decide(&offer.command, &offer.argument, &decision, yes);
                }
                Typed::Text(typed) => typed,
            };
            let is = |words: [&str; 2]| words.contains(&typed.to_lowercase().as_str());
            decision.reason = (!is(["y", "yes"]) && !is(["n", "no"])).then(|| typed.clone());
            if is(["y", "yes"]) { methods::APPROVE } else { methods::REJECT }
        };
        self.decide(command, &decision, &decision, yes)
    }

    /// A failed approval is not the user's "no", so it is asked again. With `yes`, that would only fail again.
    fn decide(
        &mut self,
        command: &str,
        argument: impl Serialize,
        decision: &Decision,
        yes: bool,
    ) -> Result<Asked> {
        let Err(failure) = self.command::<()>(command, argument) else { return Ok(Asked::Done) };
        if command == methods::REJECT {
            return Err(failure);
        }
        self.printer.line(&failure.message);
        if !yes {
            return Ok(Asked::Again);
        }
        let rejection = Decision { reason: Some(failure.message), ..decision.clone() };
        self.command(methods::REJECT, rejection).map(|()| Asked::Done)
    }

    fn command<T: DeserializeOwned>(
        &mut self,
        command: &str,
        argument: impl Serialize,
    ) -> Result<T> {
        let params = json!({ "command": command, "arguments": [argument] });
        self.request("workspace/executeCommand", params)
    }

    fn request<T: DeserializeOwned>(&mut self, method: &str, params: impl Serialize) -> Result<T> {
        self.requests += 1;
        self.send(json!({ "id": self.requests, "method": method, "params": params }))?;
        loop {
            let mut message = self.receive()?;
            match message["error"]["message"].as_str() {
                _ if message.get("method").is_some() => self.unread.push_back(message),
                Some(error) => fail!("{error}"),
                None => return Ok(from_value(message["result"].take())?),
            }
        }
    }

    fn send(&mut self, mut message: Value) -> Result<()> {
        message["jsonrpc"] = "2.0".into();
        Ok(self.input.write_all(&framing::frame(&message.to_string()))?)
    }

    fn receive(&mut self) -> Result<Value> {
        let Some(body) = framing::read(&mut self.output)? else {
            fail!("The server ended unexpectedly. `countersign doctor` names its log.")
        };
        let message: Value = serde_json::from_slice(&body?)?;
        if message["method"] == methods::DIAGNOSTICS {
            self.send(json!({ "id": message["id"], "result": [] }))?;
        }
        Ok(message)
    }
}

enum Asked {
    Done,
    Again,
}

/// The output often ends up in a log, so a secret file's own lines are left out.
fn show(path: &str, old: &str, new: &str) {
    if !is_secret(path.as_ref()) {
        return print(&format!("--- {path}\n{}", diff::between(old, new)));
    }
    let (hunks, lines) = (diff::hunks(old, new), diff::lines(new));
    let removed = visible::count(hunks.iter().map(|it| it.old.len()).sum(), "line");
    say!("--- {path} (it may hold secrets, so only new lines are shown; {removed} removed)");
    for line in hunks.iter().flat_map(|hunk| &lines[hunk.new.clone()]) {
        say!("+{}", line.trim_end_matches('\n'));
    }
}

enum Typed<'a> {
    Offer(&'a OfferedAction),
    Text(String),
}

/// Lists the rules on offer, and reads one of them or any other answer.
fn read_decision<'a>(approval: &'a Approval, scripted: Option<&str>) -> Typed<'a> {
    let is_rule = |it: &&OfferedAction| it.command == methods::ALLOW_ALWAYS && scripted.is_none();
    let offers = Vec::from_iter(approval.actions.iter().filter(is_rule));
    // A wide rule is only ever taken by its number.
    let narrow = offers.first().copied().filter(|it| it.argument["wide"] != true);
    for (offer, number) in offers.iter().zip(1..) {
        let word = if number == 1 && narrow.is_some() { " (always)" } else { "" };
        say!("  {number}. {}{word}", offer.title);
    }
    let choices = match narrow {
        Some(_) => "y, n, always, a number",
        None if offers.is_empty() => "y, n",
        None => "y, n, a number",
    };
    loop {
        let prompt = format!("Approve? {choices}, or a reason to reject: ");
        let typed = read_line(&prompt, scripted).unwrap_or_default();
        let chosen = match (typed.to_lowercase().as_str(), typed.parse::<usize>()) {
            ("a" | "always", _) => narrow,
            (_, Ok(number)) => number.checked_sub(1).and_then(|at| offers.get(at)).copied(),
            _ => return Typed::Text(typed),
        };
        match chosen {
            Some(offer) => return Typed::Offer(offer),
            None => say!("That is not on offer here."),
        }
    }
}

fn list_beyond_files(changes: &Changes) {
    changes.git.iter().for_each(|change| say!("In git: {change}"));
    changes.left_out.iter().for_each(|entry| say!("Not covered: {entry}"));
}

fn answer(question: &Question, yes: bool) -> Option<Vec<String>> {
    say!("{}", question.text);
    for (option, number) in question.options.iter().zip(1..) {
        say!("  {number}. {}: {}", option.label, option.description);
    }
    let hint = if question.multiple { "Numbers" } else { "A number" };
    let typed = read_line(&format!("{hint}, or your own answer: "), yes.then_some("1"))
        .filter(|typed| !typed.is_empty())?;
    let option = |number: &str| {
        Some(question.options.get(number.parse::<usize>().ok()?.checked_sub(1)?)?.label.clone())
    };
    let chosen: Option<Vec<String>> =
        typed.split([',', ' ']).filter(|word| !word.is_empty()).map(option).collect();
    Some(chosen.unwrap_or(vec![typed]))
}

/// `None` at the end of the input.
fn read_line(prompt: &str, scripted: Option<&str>) -> Option<String> {
    print(prompt);
    let _ = io::stdout().flush();
    if scripted.is_none() {
        // What was typed before the question appeared is no answer to it.
        countersign_host::terminal::discard_typed_ahead();
    }
    let line = scripted.map(String::from).or_else(|| io::stdin().lines().next()?.ok());
    if scripted.is_some() || line.is_none() || !io::stdin().is_terminal() {
        say!("{}", line.as_deref().unwrap_or("(no input, so it is rejected)"));
    }
    line.map(|line| line.trim().to_owned())
}
