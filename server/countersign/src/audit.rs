//! The audit trail: what was asked, who or which rule decided, and what came of it.

use countersign_core::action::Action;
use countersign_core::change::FileChange;
use countersign_core::event::{CallOutcome, Event, HunkState, ItemId};
use countersign_core::state::State;
use countersign_core::structure::describe_git;
use countersign_core::transcript::{self, ToolState};
use countersign_core::visible;
use countersign_host::journal::Record;

/// Turns a journal's records into lines, in order.
#[derive(Default)]
pub struct Audit {
    state: State,
}

impl Audit {
    pub fn line(&mut self, record: &Record) -> Option<String> {
        let text = self.describe(&record.event);
        self.state.apply(&record.event);
        Some(format!("{}  {}", record.at, visible::characters(&text?).replace('\n', "\n    ")))
    }

    fn describe(&self, event: &Event) -> Option<String> {
        Some(match event {
            Event::Opened { root, agent } => {
                format!("opened with {agent} in {}", visible::path(root))
            }
            Event::Configured { model, mode } => {
                format!("mode {mode}, model {}", model.as_deref().unwrap_or("default"))
            }
            Event::ModeRefused { mode, reason } => {
                format!("mode {mode} refused: {reason}")
            }
            Event::Forked { from, turn, .. } => {
                format!("forked from {from} before turn {turn}; all above happened there")
            }
            Event::TurnStarted => {
                format!("turn {} started", self.state.turn + 1)
            }
            Event::FollowedUp => "the draft's commands are offered in the workspace".into(),
            Event::TurnEnded { outcome } => {
                format!("turn {} {outcome}", self.state.turn)
            }
            Event::Prompted { text, attachments, .. } if attachments.is_empty() => {
                format!("prompt: {text}")
            }
            Event::Prompted { text, attachments, .. } => {
                format!("prompt: {text}\nwith {}", attachments.join(", "))
            }
            Event::Recalled { .. } => "a prompt was withdrawn before the model got it".into(),
            Event::Noted { text, .. }
            | Event::Failed { text, .. }
            | Event::RevertFinished { summary: text, .. } => text.clone(),
            Event::Included { folder, .. } => transcript::included(folder),
            Event::Unasked { what, .. } => transcript::unasked(what),
            Event::Called { call, action, subagent, .. } => {
                let asker = if *subagent { "a subagent" } else { "the agent" };
                format!("#{call} {asker} asks: {}", self.in_full(action))
            }
            Event::Asked { call, warnings, .. } => {
                format!("#{call} waits for the user. {}", warnings.join(" "))
            }
            Event::Marked { call, file: Some(path), what, .. } => {
                format!("#{call} {}: {what}", visible::path(path))
            }
            Event::Marked { call, what, .. } => format!("#{call} {what}"),
            Event::Amended { call, .. } => format!("#{call} amended by the user"),
            Event::HunkDecided { call, hunk, state, reason } => {
                let verb = if *state == HunkState::Rejected { "rejected" } else { "accepted" };
                let reason = reason.as_deref().unwrap_or_default();
                format!("#{call} hunk {} {verb}. {reason}", hunk + 1)
            }
            Event::Allowed { call, by, grant } => {
                self.settle(*call, transcript::allowed(by, grant))
            }
            Event::Denied { call, by, reason } => {
                self.settle(*call, transcript::denied(by, reason.as_deref()))
            }
            Event::Expired { call } => self.settle(*call, "expired".into()),
            Event::Withdrawn { call } => self.settle(*call, "withdrawn".into()),
            Event::Finished { call, outcome, output }
            | Event::BackgroundEnded { call, outcome, output } => match outcome {
                CallOutcome::Failed => {
                    format!("#{call} failed: {}", visible::headline(output, 200))
                }
                CallOutcome::Unknown => format!("#{call} was cut off; its outcome is unknown"),
                _ => format!("#{call} {}", ToolState::from(*outcome)),
            },
            Event::Connected { call, to, is_allowed, .. } => {
                format!(
                    "#{call} was {}allowed to reach {to}",
                    if *is_allowed { "" } else { "not " }
                )
            }
            Event::Changed { call, changes, .. } => {
                let left_out = changes.left_out.iter().map(|file| visible::path(&file.path));
                let moves = changes.structure.moves.iter();
                let moves = moves.map(|it| {
                    format!("{} (moved to {})", visible::path(&it.from), visible::path(&it.to))
                });
                let folders = changes
                    .structure
                    .folders
                    .iter()
                    .map(|it| format!("{}/", visible::path(&it.path)));
                let files =
                    changes.files.iter().map(name).chain(moves).chain(left_out).chain(folders);
                let names: Vec<_> = files.chain(describe_git(&changes.structure.git)).collect();
                format!("#{call} changed {}", names.join(", "))
            }
            Event::RuleAdded { rule } => format!("rule added: {rule}"),
            Event::RuleRevoked { rule } => format!("rule revoked: {rule}"),
            _ => return None,
        })
    }

    /// A decision's line says what it is about.
    fn settle(&self, call: ItemId, outcome: String) -> String {
        let title = self.state.calls.get(&call).map(|it| it.action.title(&self.state.root));
        format!("#{call} {outcome} ({})", title.unwrap_or_default())
    }

    fn in_full(&self, action: &Action) -> String {
        match action {
            Action::Command { line, .. } => format!("Run {line}"),
            Action::Fetch { url } => format!("Fetch {url}"),
            Action::Tool { name, input } => format!("Use {name} {input}"),
            other => other.title(&self.state.root),
        }
    }
}

fn name(file: &FileChange) -> String {
    let remark = match (&file.before, &file.after) {
        (None, _) => " (new)",
        (_, None) => " (deleted)",
        _ => "",
    };
    format!("{}{remark}", visible::path(&file.path))
}
