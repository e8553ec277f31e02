//! The commands inside a skill or a slash command. The CLI runs them with no tool call, so they meet the gate at the wrapper.

use std::path::PathBuf;

use countersign_core::action::Action;

use super::launch::split_cwd_file;
use crate::{Answer, Call, Heard, Output, RequestId};

#[derive(Default)]
pub struct InlineShell {
    /// With the ticket of each that waits for an answer.
    open: Vec<(RequestId, Option<u64>)>,
}

/// The command in the CLI's script, which sets its shell up first. Only the command is granted, and only that runs.
pub fn command_in(script: &str) -> Option<String> {
    let (_, quoted) = split_cwd_file(script)?.0.split_once("&& eval ")?;
    shlex::split(quoted)?.into_iter().next()
}

impl InlineShell {
    pub fn on_command(&mut self, ticket: u64, line: String, cwd: PathBuf, out: &mut Output) {
        let id = RequestId(format!("inline-{ticket}"));
        self.open.push((id.clone(), Some(ticket)));
        let caveats = vec!["This is inline shell in a skill or a slash command.".into()];
        let call = Call::Other(Action::Command { line, cwd, description: None });
        out.heard.push(Heard::Request { id, call, subagent: None, caveats, must_ask: false });
    }

    pub fn is_waiting(&self, id: &RequestId) -> bool {
        self.open.iter().any(|it| it.0 == *id)
    }

    pub fn answer(&mut self, id: &RequestId, answer: Answer, out: &mut Output) {
        let Some(ticket) = self.open.iter_mut().find(|it| it.0 == *id).and_then(|it| it.1.take())
        else {
            return;
        };
        let outcome = match answer {
            Answer::Run { placeholder } => Ok(placeholder),
            Answer::Deny { message } => Err(message),
            _ => Err("the command has no grant".into()),
        };
        out.heard.push(Heard::ScriptSettled { ticket, outcome });
    }

    /// The main agent has gone on, so the commands that were granted are over. At the turn's end, so are the others.
    pub fn finish(&mut self, is_turn_over: bool, out: &mut Output) {
        for (id, ticket) in self.open.extract_if(.., |it| is_turn_over || it.1.is_none()) {
            let outcome = Err("the command was not run, because its turn is over".into());
            out.heard.extend(ticket.map(|ticket| Heard::ScriptSettled { ticket, outcome }));
            out.heard.push(match ticket {
                Some(_) => Heard::Withdrawn(id),
                None => Heard::Finished { id, succeeded: true, output: String::new() },
            });
        }
    }
}
