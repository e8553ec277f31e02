//! Turns and approvals, through the surface that every editor has: progress, diagnostics, actions, hovers and lenses.

use std::path::{Path, PathBuf};

use countersign_protocol::{Decision, OfferedAction, methods};
use lsp_types::{CodeActionOrCommand, CodeLens, Command, Diagnostic, NumberOrString, Range};
use serde::Serialize;
use serde_json::{Value, json};

use super::{Client, Seen};

const APPROVAL_CODES: [&str; 5] = ["edit", "command", "question", "plan", "tool"];

/// One diagnostic of a pending approval.
#[derive(Clone, Debug)]
pub struct Pending {
    pub id: String,
    pub code: String,
    /// The file that the diagnostic is on.
    pub path: PathBuf,
    pub diagnostic: Diagnostic,
}

impl Seen {
    /// Every diagnostic of every pending approval.
    pub fn pending(&self) -> impl Iterator<Item = Pending> {
        let all = self
            .diagnostics
            .iter()
            .flat_map(|(path, list)| list.iter().map(move |each| (path, each)));
        all.filter_map(|(path, diagnostic)| match &diagnostic.code {
            Some(NumberOrString::String(code)) if APPROVAL_CODES.contains(&code.as_str()) => {
                let data = diagnostic.data.as_ref().expect("an approval's diagnostic has data");
                let id =
                    data.get("id").unwrap_or(data).as_str().expect("the data holds an id").into();
                Some(Pending {
                    id,
                    code: code.clone(),
                    path: path.clone(),
                    diagnostic: diagnostic.clone(),
                })
            }
            _ => None,
        })
    }
}

impl Client<'_> {
    /// Sends a prompt, or a whole `StartTurn`.
    #[track_caller]
    pub fn start_turn(&self, prompt: impl Serialize) {
        self.command::<Value>(methods::START_TURN, prompt);
    }

    /// Waits for the next turn to end. It fails if the turn stops at an approval that the test did not expect.
    #[track_caller]
    pub fn finish_turn(&mut self) {
        if let Some(pending) = self.next_stop() {
            self.seen()
                .fail(&format!("the turn waits for an approval: {}", pending.diagnostic.message));
        }
    }

    /// Approves whatever is asked until the turn ends, and returns what was asked.
    #[track_caller]
    pub fn approve_all(&mut self) -> Vec<Pending> {
        let mut asked = Vec::new();
        while let Some(pending) = self.next_stop() {
            self.approve(&pending);
            asked.push(pending);
        }
        asked
    }

    /// Waits for a new approval, or returns `None` when the turn ends.
    #[track_caller]
    pub fn next_stop(&mut self) -> Option<Pending> {
        let next = self.wait("an approval or the end of the turn", |seen| {
            if seen.turns_ended > self.finished_turns {
                return Some(None);
            }
            seen.pending().find(|pending| !self.taken.contains(&pending.id)).map(Some)
        });
        match &next {
            Some(pending) => self.taken.push(pending.id.clone()),
            None => self.finished_turns += 1,
        }
        next
    }

    /// Plays a turn that must need no approval.
    #[track_caller]
    pub fn turn(&mut self, prompt: impl Serialize) {
        self.start_turn(prompt);
        self.finish_turn();
    }

    /// Waits for an approval that this has not returned before, which must have this diagnostic code.
    #[track_caller]
    pub fn pending(&mut self, code: &str) -> Pending {
        match self.next_stop() {
            Some(pending) if pending.code == code => pending,
            Some(other) => self.seen().fail(&format!("expected a pending {code}, not {other:?}")),
            None => self.seen().fail(&format!(
                "the turn ended with no pending {code}: {:?}",
                self.world.model.tool_results()
            )),
        }
    }

    /// Waits until the approval's diagnostics start on exactly these lines, and returns them.
    #[track_caller]
    pub fn hunks_at(&self, approval: &Pending, lines: &[u32]) -> Vec<Pending> {
        self.wait(&format!("diagnostics on lines {lines:?}"), |seen| {
            let hunks: Vec<_> = seen.pending().filter(|hunk| hunk.id == approval.id).collect();
            hunks.iter().map(|hunk| &hunk.diagnostic.range.start.line).eq(lines).then_some(hunks)
        })
    }

    /// Waits until the approval has no diagnostic left.
    #[track_caller]
    pub fn gone(&self, approval: &Pending) {
        self.hunks_at(approval, &[]);
    }

    /// The code actions at a range, with a `CodeActionContext`.
    #[track_caller]
    pub fn actions_at(
        &self,
        path: impl AsRef<Path>,
        range: Range,
        context: Value,
    ) -> Vec<OfferedAction> {
        let params = json!({ "textDocument": { "uri": self.world.uri(path) }, "range": range, "context": context });
        let actions: Option<Vec<CodeActionOrCommand>> =
            self.call("textDocument/codeAction", params);
        let command = |action| match action {
            CodeActionOrCommand::Command(command) => command,
            CodeActionOrCommand::CodeAction(action) => {
                assert_ne!(
                    action.is_preferred,
                    Some(true),
                    "auto-fix would run {:?}",
                    action.title
                );
                assert!(action.edit.is_none(), "{:?} edits without the server", action.title);
                Command { title: action.title, ..action.command.expect("an action has a command") }
            }
        };
        actions.into_iter().flatten().map(command).map(|command| self.offered(command)).collect()
    }

    #[track_caller]
    pub fn actions(&self, pending: &Pending) -> Vec<OfferedAction> {
        self.actions_at(
            &pending.path,
            pending.diagnostic.range,
            json!({ "diagnostics": [pending.diagnostic] }),
        )
    }

    /// The first code action that runs this command.
    #[track_caller]
    pub fn action(&self, pending: &Pending, command: &str) -> OfferedAction {
        match self.actions(pending).into_iter().find(|action| action.command == command) {
            Some(action) => action,
            None => self.seen().fail(&format!("no code action runs {command}")),
        }
    }

    /// The argument of that code action, for a client to add to.
    #[track_caller]
    pub fn decision(&self, pending: &Pending, command: &str) -> Decision {
        serde_json::from_value(self.action(pending, command).argument).expect("a decision")
    }

    #[track_caller]
    pub fn pick(&self, action: &OfferedAction) {
        self.command::<Value>(&action.command, &action.argument);
    }

    /// Picks the first code action that runs this command.
    #[track_caller]
    pub fn decide(&self, pending: &Pending, command: &str) {
        self.pick(&self.action(pending, command));
    }

    #[track_caller]
    pub fn approve(&self, pending: &Pending) {
        self.decide(pending, methods::APPROVE);
    }

    /// Waits for the next approval and approves it.
    #[track_caller]
    pub fn approve_next(&mut self, code: &str) {
        let pending = self.pending(code);
        self.approve(&pending);
    }

    #[track_caller]
    pub fn reject(&self, pending: &Pending, reason: &str) {
        let decision =
            Decision { reason: Some(reason.into()), ..self.decision(pending, methods::REJECT) };
        self.command::<()>(methods::REJECT, decision);
    }

    #[track_caller]
    pub fn hover(&self, pending: &Pending) -> String {
        let document = json!({ "uri": self.world.uri(&pending.path) });
        let params =
            json!({ "textDocument": document, "position": pending.diagnostic.range.start });
        let hover: Value = self.call("textDocument/hover", params);
        hover["contents"]["value"].as_str().expect("a hover with markup").into()
    }

    #[track_caller]
    pub fn lenses(&self, path: impl AsRef<Path>) -> Vec<OfferedAction> {
        let params = json!({ "textDocument": { "uri": self.world.uri(path) } });
        let lenses: Option<Vec<CodeLens>> = self.call("textDocument/codeLens", params);
        lenses
            .into_iter()
            .flatten()
            .map(|lens| self.offered(lens.command.expect("a resolved lens")))
            .collect()
    }

    fn offered(&self, Command { title, command, arguments }: Command) -> OfferedAction {
        let advertised = self.capabilities.execute_command_provider.as_ref();
        assert!(
            advertised.is_some_and(|provider| provider.commands.contains(&command)),
            "{command} is not advertised"
        );
        OfferedAction {
            title,
            command,
            argument: arguments.into_iter().flatten().next().unwrap_or_default(),
            ..OfferedAction::default()
        }
    }
}
