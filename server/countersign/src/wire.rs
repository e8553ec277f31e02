//! Conversions between the core's types and the protocol's, so that an internal rename cannot break a client.

use std::path::Path;

use countersign_core::action::{Action, Choice, Mode};
use countersign_core::event::{Attached, AttachedKind, HunkState, TurnOutcome};
use countersign_core::tasks::{Task, TaskState, checklist};
use countersign_core::transcript::{Body, Delivery, Item, Progress, ToolState};
use countersign_core::visible;
use countersign_protocol as wire;
use serde::Serialize;

use crate::conversation::Subject;
use crate::editor::Editor;

/// Declares a conversion between two enums whose variants have the same names.
macro_rules! convert {
    ($name:ident: $from:ty => $to:ty: $($variant:ident)+) => {
        pub fn $name(value: $from) -> $to {
            type From = $from;
            type To = $to;
            match value { $(From::$variant => To::$variant),+ }
        }
    };
}

convert!(mode: Mode => wire::Mode: Plan Confirm Draft Dangerous);
convert!(mode_from: wire::Mode => Mode: Plan Confirm Draft Dangerous);
convert!(attached_kind: wire::AttachmentKind => AttachedKind: File Selection OpenFiles Diagnostics Image);
convert!(attachment_kind: AttachedKind => wire::AttachmentKind: File Selection OpenFiles Diagnostics Image);
convert!(outcome: TurnOutcome => wire::TurnOutcome: Completed Interrupted Expired Failed);
convert!(hunk_state: HunkState => wire::HunkState: Undecided Accepted Rejected);
convert!(tool_state: ToolState => wire::ToolState: Pending Running Background Done Failed Interrupted Ended Rejected Refused Expired Withdrawn Unknown);
convert!(delivery: Delivery => wire::Delivery: Waiting Delivered Withdrawn);
convert!(task_state: TaskState => wire::TaskState: Pending Active Done);

pub fn tasks(tasks: &[Task]) -> Vec<wire::Task> {
    tasks
        .iter()
        .map(|it| wire::Task { text: it.text.clone(), state: task_state(it.state) })
        .collect()
}

pub fn kind(action: &Action) -> wire::ApprovalKind {
    match action {
        Action::Edit { .. } => wire::ApprovalKind::Edit,
        Action::Command { .. } => wire::ApprovalKind::Command,
        Action::Question { .. } => wire::ApprovalKind::Question,
        Action::Plan { .. } => wire::ApprovalKind::Plan,
        Action::Draft { .. } => wire::ApprovalKind::Draft,
        _ => wire::ApprovalKind::Tool,
    }
}

pub fn choice(choice: &Choice) -> wire::Choice {
    wire::Choice {
        label: visible::text(&choice.label),
        description: visible::text(&choice.description),
    }
}

pub fn lines(lines: &std::ops::Range<usize>) -> wire::Lines {
    wire::Lines { start: lines.start as u32, end: lines.end as u32 }
}

pub fn attached(attachment: &wire::Attachment) -> Attached {
    let lines = attachment.lines.map(|it| it.start..it.end);
    Attached { kind: attached_kind(attachment.kind), uri: attachment.uri.clone(), lines }
}

pub fn attachment(Attached { kind, uri, lines }: Attached) -> wire::Attachment {
    let lines = lines.map(|it| wire::Lines { start: it.start, end: it.end });
    wire::Attachment {
        kind: attachment_kind(kind),
        uri,
        lines,
        text: None,
        data: None,
        insist: None,
    }
}

/// The word for it, and its command.
pub fn reversal(direction: wire::Direction) -> (&'static str, &'static str) {
    match direction {
        wire::Direction::Undo => ("undo", wire::methods::UNDO),
        wire::Direction::Redo => ("redo", wire::methods::REDO),
        wire::Direction::Rewind => ("rewind", wire::methods::REWIND),
    }
}

pub fn item(item: Item, conversation: &str, root: &Path, editor: &Editor) -> wire::Item {
    let Item { id, turn, within, body } = item;
    let plain = |kind, text| wire::Item {
        id,
        turn,
        kind,
        text,
        attachments: Vec::new(),
        tool: None,
        rewinds_from: None,
        within,
        role: None,
        delivery: None,
        tasks: None,
    };
    let acting = |role, kind, text| wire::Item { role: Some(role), ..plain(kind, text) };
    match body {
        Body::Prompt { text, attachments, delivery: state } => wire::Item {
            attachments,
            delivery: state.map(delivery),
            ..plain(wire::ItemKind::Prompt, text)
        },
        Body::Text(text) => plain(wire::ItemKind::Text, text),
        Body::Thinking(text) => acting(wire::ItemRole::Thinking, wire::ItemKind::Text, text),
        Body::Notice(text) => plain(wire::ItemKind::Notice, text),
        Body::Failure(text) => acting(wire::ItemRole::Failure, wire::ItemKind::Notice, text),
        Body::Tasks(list) => wire::Item {
            tasks: Some(tasks(&list)),
            ..plain(wire::ItemKind::Notice, checklist(&list))
        },
        Body::Subagent { title, state } => {
            let call = wire::ToolCall {
                kind: wire::ApprovalKind::Tool,
                state: tool_state(state),
                approval: None,
                uri: None,
                decision: None,
                notable_decision: false,
                output: String::new(),
                progress: None,
                changed_files: 0,
            };
            wire::Item {
                tool: Some(call),
                ..acting(wire::ItemRole::Subagent, wire::ItemKind::Tool, title)
            }
        }
        Body::Rewind { from, summary } => {
            wire::Item { rewinds_from: Some(from), ..plain(wire::ItemKind::Notice, summary) }
        }
        Body::Tool(tool) => {
            let uri = match &tool.action {
                Action::Edit { path, .. } | Action::Read { path, .. } => Some(editor.uri_of(path)),
                _ => None,
            };
            let call = wire::ToolCall {
                kind: kind(&tool.action),
                state: tool_state(tool.state),
                approval: (tool.state == ToolState::Pending)
                    .then(|| Subject::Call(id).id(conversation)),
                uri,
                decision: tool.decision,
                notable_decision: tool.is_decision_notable,
                output: tool.output,
                progress: tool
                    .progress
                    .map(|Progress { seconds, lines }| wire::CommandProgress { seconds, lines }),
                changed_files: tool.changed_files as u32,
            };
            wire::Item { tool: Some(call), ..plain(wire::ItemKind::Tool, tool.action.title(root)) }
        }
    }
}

/// The action that shows a document about these changes, or about their conversation.
pub fn show(title: &str, what: wire::Document, changes: wire::ChangesQuery) -> wire::OfferedAction {
    offer(title, wire::methods::SHOW, wire::Show { what, id: None, changes })
}

pub fn offer(
    title: impl Into<String>,
    command: &str,
    argument: impl Serialize,
) -> wire::OfferedAction {
    let (title, command) = (title.into(), command.into());
    let argument = serde_json::to_value(argument).unwrap_or_default();
    wire::OfferedAction { title, command, argument, ..Default::default() }
}
